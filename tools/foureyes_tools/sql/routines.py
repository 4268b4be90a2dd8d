"""Reading the code that a statement runs: a DO block, and the stored routines that it reaches."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

from foureyes_tools.errors import ToolError
from foureyes_tools.preview import Kind
from foureyes_tools.sql import lexer, names, unparsed
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.lexer import Token
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import Statement, check_shape, check_writable
from foureyes_tools.sql.tables import EVENTS
from foureyes_tools.sql.target import Target

_CALLS_NOW = r"(SELECT|WITH|CREATE (UNLOGGED )?(TABLE|MATERIALIZED)|ALTER TABLE|REFRESH)\b"
_DEFINES_TRIGGER = r"CREATE (OR REPLACE )?(CONSTRAINT )?TRIGGER\b"
_DEFINES = r"CREATE (OR REPLACE )?(FUNCTION|PROCEDURE|VIEW) "


@dataclass
class ReachedCode:
    """What one statement can run, as far as it can be read."""

    bodies: list[str] = field(default_factory=list)
    hidden: list[str] = field(default_factory=list)
    """The routines whose body cannot be read."""
    dynamic: list[str] = field(default_factory=list)
    """The routines that build SQL as they run."""
    hidden_views: list[str] = field(default_factory=list)
    kinds: list[Kind] = field(default_factory=list)
    tables: list[names.TableName] = field(default_factory=list)


class Routines:
    """Names are followed without their schema, so every routine of one name counts."""

    def __init__(self, target: Target, session: ReadSession) -> None:
        self._target, self._session, self._dialect = target, session, DIALECTS[target.dialect]
        self._scripting = self._dialect.scripting
        self._stored: dict[str, list[str]] = {}
        for name in self._scripting.routine_names(session):
            self._stored.setdefault(name.casefold(), []).append(name)
        self._bodies: dict[str, list[str | None]] = {}

    def check_command(self, statement: Statement, *, last: bool) -> None:
        """For a schema or admin statement. A routine or view that it defines is noted for the statements after it."""
        tokens = lexer.tokens_of(statement.text, self._dialect.grammar)
        shape = lexer.shape_of(tokens)
        if re.match(_CALLS_NOW, shape) or (re.match(_DEFINES_TRIGGER, shape) and not last):
            self.code_of(statement)
        elif defines := re.match(_DEFINES, shape):
            name = names.path_at(tokens, len(defines[0].split()), self._dialect)[0].name.casefold()
            if defines[2] == "VIEW":
                self._views.setdefault(name, []).append(statement.text)
            else:
                self._bodies[name] = [*self._bodies_of(name), self._scripting.body_in(tokens)]

    def resolved(self, statement: Statement) -> Statement:
        """With what its routines do. A query whose functions may write becomes a change."""
        code = self.code_of(statement)
        # A row change is previewed in a read-only session, which would stop whatever hidden code writes.
        is_previewed = statement.category == "write" and not statement.opaque
        unread = [*code.hidden, *code.dynamic, *([] if is_previewed else code.hidden_views)]
        unseen = code.dynamic if is_previewed else unread
        found = replace(statement, code=None if unread else tuple(code.bodies))
        if not (statement.opaque or code.kinds or unseen):
            return found
        defines = [kind for kind in ("schema", "admin") if kind in code.kinds]
        possible = defines if not unread or self._scripting.needs_seal else ["schema", "admin"]
        warnings = [
            f"What {', '.join(dict.fromkeys(unread))} does cannot be read beforehand. It cannot commit early or "
            "outlast the time limit, but it could change settings or any table that the account may."
            + ("" if self._scripting.needs_seal else " An undo restores rows, and takes no schema change back.")
        ]
        return replace(
            found,
            category="schema" if defines else "write",
            kinds=cast(tuple[Kind, ...], (*possible, *EVENTS)),
            tables=tuple(dict.fromkeys([*statement.tables, *(each.label(self._dialect) for each in code.tables)])),
            opaque=True,
            warnings=(*statement.warnings, *(warnings if unread else ())),
        )

    def code_of(self, statement: Statement, *, checked: bool = True) -> ReachedCode:
        """`checked`: refuse code that no request may run."""
        tokens, code = lexer.tokens_of(statement.text, self._dialect.grammar), ReachedCode()
        waiting = [*self._named(tokens)]
        if tokens[0].word == "DO":
            waiting += self._read_block(tokens, code)
        elif tokens[0].word == "CALL" and not self._bodies_of(called := names.procedures_in(tokens, self._dialect)[0]):
            raise Refused(
                f"{self._target.name} has no procedure {called} that this account may call. Check its name, or ask "
                "for it to be created first."
            )
        for name in _each_once(waiting):
            for view in self._views.get(name, ()):
                code.hidden_views += [] if view else [name]
                waiting += self._named(self._tokens(view) or ())
            for body in self._bodies_of(name):
                try:
                    waiting += self._read(name, body, code, checked=checked)
                except Refused as refusal:
                    raise Refused(f"The routine {name} cannot run in a request. {refusal.reason}") from None
        return code

    def _read_block(self, tokens: Sequence[Token], code: ReachedCode) -> list[str]:
        """What a person typed is held to the same refusals as any statement."""
        body = self._scripting.body_in(tokens)
        if body is None:
            raise Refused("Write the DO block in PL/pgSQL, between one pair of $$.")
        self._dialect.check_text(list(lexer.scan(body, self._dialect.grammar)))
        inner = lexer.tokens_of(body, self._dialect.grammar)
        if not inner:
            raise Refused("The DO block is empty.")
        shape, calls = lexer.spelt_out(inner), names.calls_in(inner) - {"set_config"}
        if re.search(self._scripting.builds_sql, shape):
            raise Refused("The DO block builds SQL as it runs, which cannot be checked. Write the statements out.")
        for part in re.split(r"(?:;|\bBEGIN|\bTHEN|\bELSE|\bLOOP) ", shape):
            check_shape(part, self._dialect)
        names.check_calls(calls, self._dialect)
        if unknown := self._session.unknown_functions(calls, frozenset()):
            raise Refused(f"{min(unknown)}() is not known to be harmless, so a DO block may not call it.")
        names.check_reach(self._target, inner, unparsed.tables_in(inner, self._dialect), parsed=True)
        return self._read("", body, code, checked=True)

    def _read(self, name: str, body: str | None, code: ReachedCode, *, checked: bool) -> list[str]:
        """Gives the names that the body leads on to."""
        tokens = self._tokens(body) if body is not None else None
        if body is None or tokens is None:
            code.hidden.append(name)
            return []
        if not tokens:
            return []
        shape, scripting = lexer.spelt_out(tokens), self._scripting
        # Words such as UPDATE count in the strings of code that builds SQL.
        dynamic = re.search(scripting.builds_sql, shape)
        kinds: list[Kind] = [*unparsed.kinds_in(tokens)]
        kinds += [kind for kind in EVENTS if dynamic and kind in lexer.names_in(body)]
        kinds += ["update"] if names.calls_in(tokens) & {"nextval", "setval"} else []
        kinds += ["schema"] if re.search(scripting.changes_schema, shape) else []
        kinds += ["admin"] if re.search(scripting.administers, shape) else []
        tables = unparsed.tables_in(tokens, self._dialect)
        if checked:
            for pattern, deed in scripting.escapes.items():
                if re.search(pattern, shape):
                    raise Refused(f"It {deed}. Send the statements that change rows by themselves.")
            scripting.check_body(self._target, body, tokens)
            names.check_own_tables(tokens, (), in_strings=True)
            written = unparsed.written_in(tokens, self._dialect)
            check_writable(written, self._dialect)
            names.check_reach(self._target, tokens[:1], written, parsed=True)
        code.bodies.append(body)
        code.kinds += kinds
        code.tables += tables
        if dynamic:
            code.dynamic.append(name)
        code.hidden += [each for each in names.procedures_in(tokens, self._dialect) if not self._bodies_of(each)]
        try:
            names.check_reach(self._target, tokens, (), parsed=True)
        except Refused:  # It calls a routine of another database.
            code.hidden.append(name)
        return list(self._named(tokens))

    def _named(self, tokens: Sequence[Token]) -> Iterator[str]:
        if tokens:
            yield from sorted(names.calls_in(tokens))
            yield from names.procedures_in(tokens, self._dialect)
            yield from (table.name.casefold() for table in unparsed.tables_in(tokens, self._dialect))

    def _tokens(self, body: str) -> list[Token] | None:
        try:
            self._dialect.check_text(list(lexer.scan(body, self._dialect.grammar)))
            return lexer.tokens_of(body, self._dialect.grammar)
        except Refused:
            return None

    def _bodies_of(self, name: str) -> list[str | None]:
        if name not in self._bodies:
            spellings = dict.fromkeys(self._stored.get(name, ()))
            self._bodies[name] = [body for each in spellings for body in self._scripting.bodies(self._session, each)]
        return self._bodies[name]

    @cached_property
    def _views(self) -> dict[str, list[str]]:
        views: dict[str, list[str]] = {}
        for _, name, _, query in self._session.tables():
            if query is not None:
                views.setdefault(name.casefold(), []).append(query)
        return views


def writes_through_functions(target: Target, statement: Statement) -> bool | None:
    """Whether a query is a change after all. It connects only for an unfamiliar function; None if that fails."""
    if not statement.is_query or statement.explains or target.dialect == "sqlite":
        return False
    if all(name.startswith("pg_") for name in statement.unfamiliar):
        return False
    try:
        with read_session(target, writer=True) as session:
            code = Routines(target, session).code_of(statement, checked=False)
            scripting = DIALECTS[target.dialect].scripting
            return bool(code.kinds or (code.hidden and scripting.hidden_code_writes(session, statement.text)))
    except ToolError:
        return None


def _each_once(growing: Iterable[str]) -> Iterator[str]:
    seen = set()
    for name in growing:
        if name not in seen:
            seen.add(name)
            yield name
