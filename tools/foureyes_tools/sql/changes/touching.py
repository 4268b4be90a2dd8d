"""Which tables a request without an exact preview may change, and which any request reads. Policy judges by these."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import cached_property

from sqlglot import exp

from foureyes_tools.preview import Kind, Touch
from foureyes_tools.sql import lexer, names, unparsed
from foureyes_tools.sql.changes.capture import capture_of
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.unknowns import may_write, triggers_on
from foureyes_tools.sql.changes.writes import Write, functions_in, references_in, targets_of
from foureyes_tools.sql.lineage import Lineage
from foureyes_tools.sql.statements import Statement, kinds_of
from foureyes_tools.sql.tables import EVENTS, PASSIVE, Event, Inexact, Table, TableId

_FILLED_BY_QUERY = (
    r"(CREATE|ALTER) ((?!TRIGGER |FUNCTION |PROCEDURE |EVENT |POLICY ).)*?\b(TABLE|VIEW) "
    r".*(\bSELECT|\bAS (\( )?TABLE)\b"
)
_SCHEDULES_CODE = r"(CREATE|ALTER) ((?!TABLE |VIEW ).)*?\bEVENT .*\bDO\b"


def shape_of(session: ChangeSession, statement: Statement) -> str:
    return lexer.shape_of(lexer.tokens_of(statement.text, session.dialect.grammar))


def read_by(session: ChangeSession, writes: Sequence[Write]) -> list[Touch]:
    """Beside an exact preview, so that a rule about reading a table also covers copying from it. No row changes."""
    read = [each.table for write in writes for each in write.references if each.table != write.table]
    found: Sequence[str | None] = list(dict.fromkeys(table.name for table in read))
    if any(table.flaw for table in read):
        found = Lineage.of(session.target, writer=True).read_through(table.name for table in read)
    if around := [name for write in writes for name in _read_around(write.statement)]:
        found = [*found, *Lineage.of(session.target, writer=True).read_through(around)]
    return [Touch(name, ["read"], 0) for name in dict.fromkeys(found)]


def _read_around(statement: Statement) -> list[str]:
    """By a script's checking queries and variables."""
    around = statement.around
    return [name for each in (*around.leading, *around.trailing) for name in each.tables] if around else []


class TouchedTables:
    """Everything that these statements could do, as far as their text and the schema tell."""

    def __init__(self, session: ChangeSession, statements: Sequence[Statement]) -> None:
        self._session = session
        self._kinds: dict[str | None, list[Kind]] = {}
        self._read: list[str | None] = []
        self._cascaded: dict[str, list[Kind]] = {}
        self.fired: dict[Table, set[Event]] = {}
        for statement in statements:
            self._add(statement)

    @property
    def touches(self) -> list[Touch]:
        kinds: dict[str | None, list[Kind]] = {}
        for name, found in (*self._kinds.items(), *self._cascaded.items()):
            for each in self._lineage.with_parents(name):
                kinds.setdefault(each, []).extend(found)
        changed = [Touch(name, list(dict.fromkeys(found))) for name, found in kinds.items()]
        return changed + [Touch(name, ["read"]) for name in dict.fromkeys(self._read)]

    @property
    def cascaded(self) -> list[str]:
        """The tables that only a foreign key leads to."""
        return [name for name in self._cascaded if name not in self._kinds]

    @cached_property
    def _lineage(self) -> Lineage:
        return Lineage.of(self._session.target, writer=True)

    def _add(self, statement: Statement) -> None:
        tree, shape = statement.tree, shape_of(self._session, statement)
        of_rows = isinstance(tree, exp.Query | exp.DML)
        changed = [name for write in _writes_in(tree) for name in self._add_write(statement, write)]
        if statement.opaque or (statement.category == "write" and tree is None):
            changed += self._add_unparsed(statement)
        elif statement.category != "write":
            changed += self._add_command(statement, shape)
        elif not changed:
            self._note(None, statement.kinds)
        others = [name for name in statement.tables if name.casefold() not in map(str.casefold, changed)]
        self._read += self._lineage.read_through(others) if others else []
        if (tree is None and re.match(_FILLED_BY_QUERY, shape)) or (statement.opaque and statement.code is None):
            self._read.append(None)
        self._read += self._lineage.read_through(around) if (around := _read_around(statement)) else []
        calls_now = of_rows or (isinstance(tree, exp.Create) and tree.kind == "TABLE" and tree.expression)
        # A server takes a function's word for being repeatable, so one that is hidden may write all the same.
        writes = calls_now and (statement.code is None or may_write(functions_in(self._session, statement)))
        if re.match(_SCHEDULES_CODE, shape) or writes:
            self._note(None, EVENTS)

    def _add_unparsed(self, statement: Statement) -> list[str]:
        """Gives the tables that need not count as read too."""
        code = [*(statement.code or ()), statement.text]
        grammar = self._session.dialect.grammar
        kinds = list(dict.fromkeys(kind for text in code for kind in unparsed.kinds_in(lexer.tokens_of(text, grammar))))
        named = [each.label(self._session.dialect) for each in _written_unparsed(self._session, statement)]
        for table in existing_tables(self._session, statement):
            self._change(statement, table, kinds)
        if statement.opaque or not named:
            self._note(None, statement.kinds)
            return []
        for name in named:
            self._note(name, kinds)
        return named[:1]

    def _add_command(self, statement: Statement, shape: str) -> Sequence[str]:
        """Gives the tables that a schema or admin statement is about, without those that it only reads."""
        kinds, tables = statement.kinds, []
        defined: Sequence[str] = statement.tables[:1] if re.match(_FILLED_BY_QUERY, shape) else statement.tables
        if isinstance(statement.tree, exp.Query | exp.DML):
            kinds, defined = kinds[:1], self._labels([each.this for each in statement.tree.find_all(exp.Into)])
        else:
            tables = existing_tables(self._session, statement)
        for name in defined:
            self._note(name, kinds)
        if not defined:
            self._note(None, kinds)
        for table in tables:
            self._follow_keys(statement, table, kinds)
        return defined

    def _add_write(self, statement: Statement, write: exp.Expr) -> list[str]:
        session = self._session
        parts = write.find_all(exp.DML) if isinstance(write, exp.Merge) else [write]
        kinds = list(dict.fromkeys(kind for part in parts for kind in kinds_of(part)))
        tables = [each.table for each in targets_of(session, write)]
        for table in tables:
            self._change(statement, table, kinds)
        # An earlier statement of the request may create it.
        named = [table.name for table in tables] or self._labels([write.this.find(exp.Table)])
        for name in named:
            self._note(name, kinds)
        return named

    def _change(self, statement: Statement, table: Table, kinds: Sequence[Kind]) -> None:
        under = self._lineage.under(table.name) if table.is_view else []
        bases = [each and self._session.table(TableId(each.schema, each.name)) for each in under]
        for each in (table, *bases):
            self._note(each.name if each else None, kinds)
            if each:
                events = [event for event in EVENTS if event in kinds]
                self.fired.setdefault(each, set()).update(events)
                self._follow_keys(statement, each, kinds)
                # Such code stands in for the write, and may go to any table.
                if each.has_rules or (each.is_view and any(triggers_on(self._session, each, e) for e in events)):
                    self._note(None, EVENTS)

    def _follow_keys(self, statement: Statement, table: Table, kinds: Sequence[Kind]) -> None:
        with suppress(Inexact):
            for child, event in _descendants(self._session, statement, table, kinds):
                self._cascaded.setdefault(child.name, []).append(event)
                if statement.category == "write" and self._session.cascades_fire_triggers:
                    self.fired.setdefault(child, set()).add(event)
            return
        # A child's definition is hidden from this account, and so is how far the change goes.
        self._note(None, ["update", "delete"])

    def _note(self, name: str | None, kinds: Sequence[Kind]) -> None:
        self._kinds.setdefault(name, []).extend(kinds)

    def _labels(self, nodes: Sequence[exp.Expr | None]) -> list[str]:
        dialect = self._session.dialect
        found = (names.table_name(node, dialect) for node in nodes if isinstance(node, exp.Table))
        return [each.label(dialect) for each in found if each]


def named_by(session: ChangeSession, statement: Statement) -> list[Table]:
    """The tables and views in its text that are there already."""
    if statement.tree:
        return [each.table for each in references_in(session, statement.tree)]
    return _found(
        session, unparsed.tables_in(lexer.tokens_of(statement.text, session.dialect.grammar), session.dialect)
    )


def is_atomic(session: ChangeSession, statement: Statement) -> bool:
    """Whether a transaction can take it back."""
    if statement.category == "write" or statement.opaque:
        tables = existing_tables(session, statement)
        if any(table.is_view for table in tables):
            reach = capture_of(session, {}, [statement]).reach
            return not reach.hidden_routine and all(table.transactional for table in reach.own)
        return all(table.transactional for table in tables)
    shape = shape_of(session, statement)
    if statement.category == "admin":
        return bool(re.match(session.dialect.scripting.transactional_admin, shape))
    return session.transactional_ddl and " CONCURRENTLY" not in shape


def summary_of_code(session: ChangeSession, statement: Statement) -> str:
    """For an opaque statement."""
    tokens = lexer.tokens_of(statement.text, session.dialect.grammar)
    called = names.procedures_in(tokens, session.dialect) or sorted(statement.unfamiliar or statement.calls)
    what = "a DO block" if tokens[0].word == "DO" else ", ".join(f"{name}()" for name in called) or "a query"
    return f"Run {what}, which may change any table"


def existing_tables(session: ChangeSession, statement: Statement) -> list[Table]:
    """The tables that it writes to, or for a schema or admin statement is about, if they are there already."""
    tree = statement.tree
    if statement.category == "write" or statement.opaque:
        parsed = [each.table for write in _writes_in(tree) for each in targets_of(session, write)]
        return list(dict.fromkeys([*parsed, *_found(session, _written_unparsed(session, statement))]))
    outer = [each.table for each in references_in(session, tree) if not each.node.parent_select] if tree else []
    named = (session.table(TableId("", name)) for name in statement.tables)
    return list(dict.fromkeys(outer or filter(None, named)))


def _written_unparsed(session: ChangeSession, statement: Statement) -> list[names.TableName]:
    texts = [*([] if statement.tree else [statement.text]), *((statement.code or ()) if statement.opaque else ())]
    dialect = session.dialect
    return [name for text in texts for name in unparsed.written_in(lexer.tokens_of(text, dialect.grammar), dialect)]


def _found(session: ChangeSession, listed: Sequence[names.TableName]) -> list[Table]:
    return [table for each in dict.fromkeys(listed) if (table := session.table(TableId(each.schema, each.name)))]


def _writes_in(tree: exp.Expr | None) -> list[exp.Expr]:
    """A MERGE counts as one. The writes in a definition's body do not run now."""
    found = tree.find_all(exp.DML) if isinstance(tree, exp.Query | exp.DML) else ()
    return [each for each in found if not isinstance(each.parent, exp.When)]


def _descendants(
    session: ChangeSession, statement: Statement, table: Table, kinds: Sequence[Kind]
) -> Iterator[tuple[Table, Event]]:
    of_rows = isinstance(statement.tree, exp.Query | exp.DML) or statement.category == "write"
    everything = not of_rows and "delete" in kinds and "cascade" in lexer.names_in(statement.text)
    # SQLite deletes a table's rows, cascades and all, before it drops it.
    acts = of_rows or everything or session.target.dialect == "sqlite"
    waiting: list[tuple[Table, Event]] = [(table, event) for event in EVENTS[1:] if event in kinds and acts]
    seen = set(waiting)
    # A view may call the column that it assigns by another name.
    direct = table.name.casefold() in map(str.casefold, statement.tables)
    while waiting:
        parent, event = waiting.pop()
        for key in session.children(parent):
            rule = "CASCADE" if everything else key.on_delete if event == "delete" else key.on_update
            assigned = event == "update" and parent == table and direct
            if rule in PASSIVE or (assigned and not _may_assign(statement, key.referenced)):
                continue
            step: tuple[Table, Event] = (session.require_table(key.child), event if rule == "CASCADE" else "update")
            yield step
            if step not in seen:
                seen.add(step)
                waiting.append(step)


def _may_assign(statement: Statement, columns: Sequence[str]) -> bool:
    owners = statement.tree.find_all(exp.Update, exp.OnConflict) if statement.tree else ()
    targets = (each.this for owner in owners for each in owner.expressions if isinstance(each, exp.EQ))
    assigned = {name.name.casefold() for target in targets for name in target.find_all(exp.Identifier)}
    return not assigned or any(column.casefold() in assigned for column in columns)
