"""A script as the rest of the package sees it: its changes, each carrying the statements that stand around it."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foureyes_tools.sql import lexer, masking
from foureyes_tools.sql.attached.stand_ins import with_stand_ins
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.touching import existing_tables, is_atomic, named_by
from foureyes_tools.sql.changes.writes import functions_in
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.scripting import Setting
from foureyes_tools.sql.functions import check_functions
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.routines import Routines
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import Statement, Surroundings, only_reads, parse
from foureyes_tools.sql.substitution import with_rows
from foureyes_tools.sql.tables import PASSIVE, Inexact
from foureyes_tools.sql.target import Target

Need = tuple[Statement, tuple[Statement, ...]]

_ONLY_KNOWN_AT_APPLY = (
    r"now|sysdate|cur(date|time)|(current|utc)_(date|time|timestamp)|local(time|timestamp)|unix_timestamp|rand"
    r"|random_bytes|uuid\w*|sys_guid|last_insert_id|row_count|found_rows|connection_id|(next|last)val"
)


def parse_with_files(target: Target, sql: str) -> list[Statement]:
    """With a stand-in for each attached file that it names."""
    return parse(target, with_stand_ins(target, sql))


def load(target: Target, sql: str, parsed: Sequence[Statement] = ()) -> list[Statement]:
    """The changes in `sql`, which the caller may have `parsed`. It may connect, so call it before taking locks."""
    statements = resolve(target, parsed or parse_with_files(target, sql), thorough=False)
    return statements if len(statements) == 1 and not statements[0].uses else list(_surrounded(statements))


def resolve(target: Target, statements: Sequence[Statement], *, thorough: bool) -> list[Statement]:
    """Add what only the database can tell: what routines do, and which returned columns are masked.

    Unless `thorough`, a change that calls only familiar functions costs no connection.
    """
    may_change = not only_reads(statements) or any(each.calls for each in statements)
    if may_change and any(_needs_database(each, thorough=thorough) for each in statements):
        statements = list(_resolved(target, statements))
    if only_reads(statements):
        raise Refused("That only reads, so it needs no request: use query_database, for one statement at a time.")
    return list(statements)


def check_masks(target: Target, statements: Sequence[Statement]) -> None:
    masking.check_script(target, list(in_order(statements)))


def have_checked(session: ChangeSession, statements: Sequence[Statement]) -> None:
    """Have the server check syntax, names and grants, as far as it can without running anything."""
    for statement in in_order(statements):
        if statement.category == "setting" and not statement.assigns:
            _try_settings(session, [each for each in statement.settings if each.is_passing and each.sql])
            continue
        plain = not any(table.is_view for table in named_by(session, statement))
        # Only a row change can be explained, which is how a server checks one.
        checked = replace(statement, category="read") if statement.opaque else statement
        session.check(
            replace(checked, text=with_rows(checked.text)), plain=plain and not functions_in(session, statement)
        )
        if statement.category in ("schema", "admin"):
            return  # What follows may name things that do not exist yet.


def foresee(session: ChangeSession, statement: Statement) -> None:
    """Before the statement's rows are simulated or counted. Raises `Inexact` if they cannot be."""
    around = statement.around
    if statement.opaque:
        raise Inexact("It runs code, whose changes cannot be worked out beforehand.")
    if statement.tree is None:
        raise Inexact("foureyes cannot take this statement apart, so its rows cannot be worked out beforehand.")
    if statement.assigns or (around and around.unforeseen):
        raise Inexact((around and around.unforeseen) or "It sets a variable as it goes from row to row.")
    if around is None or not around.needs:
        return
    clear_variables(session, around)
    for needed, earlier in around.needs:
        if needed.assigns:
            _require_foreseeable(session, needed, earlier)
        for sql in [each.sql for each in needed.settings] or [needed.text]:
            session.run(sql)


def clear_variables(session: ChangeSession, around: Surroundings) -> None:
    """What was set to work rows out must not reach a statement that finds no row to set it from."""
    if around.variables:
        session.run("SET " + ", ".join(f"@{session.quote(name)} = NULL" for name in sorted(around.variables)))


def in_order(changes: Sequence[Statement]) -> Iterator[Statement]:
    """The whole script again."""
    for change in changes:
        around = change.around
        yield from (*around.leading, change, *around.trailing) if around else (change,)


def runs_alone(session: ChangeSession, statement: Statement) -> bool:
    """A schema or admin statement that no transaction can hold."""
    return statement.category in ("schema", "admin") and not is_atomic(session, statement)


def _try_settings(session: ChangeSession, settings: Sequence[Setting]) -> None:
    if not settings:
        return
    scripting = session.dialect.scripting
    ours = scripting.current(session.rows, [each.name for each in settings])
    for setting in settings:
        session.run(setting.sql)
    scripting.restore(session.rows, ours)


def _needs_database(statement: Statement, *, thorough: bool) -> bool:
    if statement.category in ("write", "schema", "admin") and not statement.opaque:
        return bool(statement.calls if thorough else statement.unfamiliar)
    named = any(each.sort == "names" for each in statement.settings)
    return statement.category == "read" or statement.opaque or bool(statement.assigns) or named


def _resolved(target: Target, statements: Sequence[Statement]) -> Iterator[Statement]:
    with read_session(target, writer=True) as session:
        routines = Routines(target, session)
        for statement in statements:
            for setting in (each for each in statement.settings if each.sort == "names"):
                DIALECTS[target.dialect].scripting.check_path(session, setting)
            if statement.category in ("schema", "admin"):
                routines.check_command(statement, last=statement is statements[-1])
            if statement.category in ("schema", "admin") or (statement.category == "setting" and not statement.assigns):
                yield statement
                continue
            if statement.explains_write:
                raise Refused("A script cannot hold the EXPLAIN of a change. Send that by itself.")
            check_functions(session, statement)
            found = routines.resolved(statement)
            if statement.category == "read" and target.masked:
                found = replace(found, masked_at=masking.mask_for(target, session, found).positions)
            yield found


def _surrounded(statements: Sequence[Statement]) -> Iterator[Statement]:
    places = [at for at, each in enumerate(statements) if each.is_change]
    variables = frozenset(name for each in statements for name in each.assigns)
    state = _State()
    for start, at, end in zip([0, *(at + 1 for at in places)], places, [*places[1:], len(statements)], strict=False):
        for statement in statements[start:at]:
            state.take(statement)
        change = statements[at]
        leading, trailing = tuple(statements[:at] if at == places[0] else ()), tuple(statements[at + 1 : end])
        around = Surroundings(leading, trailing, state.needs_of(change), state.unforeseen, variables)
        warnings = tuple(warning for each in (*leading, change, *trailing) for warning in each.warnings)
        yield replace(change, around=around, warnings=warnings)
        state.take(change)
    for statement in statements[places[-1] + 1 :]:
        state.take(statement)


class _State:
    """What the statements so far have set."""

    def __init__(self) -> None:
        self.unforeseen: str | None = None
        self._changes: list[Statement] = []
        self._needs: list[Need] = []
        self._context: set[int] = set()
        self._variables: dict[str, set[int]] = {}

    def needs_of(self, statement: Statement) -> tuple[Need, ...]:
        return tuple(self._needs[at] for at in sorted(self._context | self._behind(statement.uses)))

    def take(self, statement: Statement) -> None:
        unset = statement.uses - statement.assigns - set(self._variables)
        if unset and not any(each.opaque for each in self._changes):
            raise Refused(f"@{min(unset)} has no value: each request has a new connection. Set it in the script.")
        sorts = {each.sort: each.name for each in statement.settings}
        if name := sorts.get("meaning") or sorts.get("order") or (self._changes and sorts.get("context")):
            self.unforeseen = f"The script sets {name}, which a preview cannot follow."
        elif "context" in sorts or statement.assigns:
            if "context" in sorts:
                self._context.add(len(self._needs))
            # A query that finds no row leaves its variables as they were.
            kept = statement.assigns if statement.text[:3].upper() != "SET" else frozenset()
            behind = {len(self._needs), *self._behind(statement.uses | kept)}
            self._variables |= dict.fromkeys(statement.assigns, behind)
            self._needs.append((statement, tuple(self._changes)))
        if statement.opaque:
            self.unforeseen = "It follows code whose changes cannot be worked out beforehand."
        if statement.is_change:
            self._changes.append(statement)

    def _behind(self, names: frozenset[str]) -> set[int]:
        return {at for name in names for at in self._variables.get(name, ())}


def _require_foreseeable(session: ChangeSession, assignment: Statement, earlier: Sequence[Statement]) -> None:
    """That setting the variable now gives the value that it will get in its place in the script."""
    words = {token.name.casefold() for token in lexer.tokens_of(assignment.text, session.dialect.grammar)}
    variable = f"@{min(assignment.assigns)}"
    changing = any(re.fullmatch(_ONLY_KNOWN_AT_APPLY, word) for word in words - assignment.assigns - assignment.uses)
    functions = functions_in(session, assignment)
    if assignment.category != "setting" or changing or not all(functions.values()) or {"for", "lock"} & words:
        raise Inexact(f"{variable} gets its value only when the script runs.")
    read = named_by(session, assignment)
    written = {table for each in earlier for table in existing_tables(session, each)} if read or functions else set()
    cascades = any(set(each.kinds) != {"insert"} for each in earlier) and any(
        {key.on_delete, key.on_update} - set(PASSIVE) for table in read for key in table.parents
    )
    unseen = functions or any(table.is_view for table in read) or any(session.triggers(table) for table in written)
    if written and (written.intersection(read) or cascades or unseen):
        raise Inexact(f"{variable} is read from rows that the statements before it may change.")
