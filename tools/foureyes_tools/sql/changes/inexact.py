"""Requests whose rows cannot be shown: what can still be said about them, and running them."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from sqlglot import exp

from foureyes_tools.errors import OutcomeUnknown, ToolError
from foureyes_tools.preview import Kind, Preview, Touch
from foureyes_tools.results import Approved, Outcome
from foureyes_tools.sql import lexer
from foureyes_tools.sql.changes import display, warnings
from foureyes_tools.sql.changes.cascades import PASSIVE
from foureyes_tools.sql.changes.sessions import Session
from foureyes_tools.sql.changes.simulation import limit_of, search_of
from foureyes_tools.sql.changes.tables import Event, Inexact, Table, TableId
from foureyes_tools.sql.changes.writes import Write, references_in
from foureyes_tools.sql.statements import Statement

_EVENTS: tuple[Event, ...] = ("insert", "update", "delete")
_NEEDS_ITS_TABLE = r"(ALTER TABLE|DROP TABLE|TRUNCATE|CREATE (UNIQUE )?INDEX)\b(?!.*\bIF EXISTS\b)"
_OPENING = r"WITH|.*?\b(TABLES?|INDEX|VIEW|TRIGGER|FUNCTION|PROCEDURE|SEQUENCE|EVENT|USER|ROLE|GLOBAL|TYPE|SCHEMA)\b"


def preview(session: Session, statements: Sequence[Statement], reason: str, *, count: bool) -> Preview:
    """`count`: there is time to count the rows."""
    _require_table(session, statements[0])
    written = [(statement, _written(session, statement)) for statement in statements]
    atomic = all(_is_atomic(session, *each) for each in written)
    if len(statements) > 1 and not atomic:
        raise ToolError(
            "These statements cannot run as one transaction, because one of them cannot be rolled back. "
            "Nothing ran. Ask for them one at a time."
        )
    fired: dict[Table, set[Event]] = {}
    for statement, tables in written:
        for table in tables if statement.category == "write" else ():
            fired.setdefault(table, set()).update(event for event in _EVENTS if event in statement.kinds)
    estimates = [_estimate(session, *each) if count else None for each in written]
    touches, cascaded = _touches(session, written)
    return Preview(
        display.listing([_summary(session, *each) for each in written], "; "),
        touches=touches + reads(statements, touches),
        warnings=[
            *([f"Foreign keys may carry it on to {', '.join(cascaded)}."] if cascaded else []),
            *warnings.about_triggers(session, fired),
        ],
        inexact=reason,
        estimate=None if None in estimates else sum(each or 0 for each in estimates),
        no_undo="Without an exact preview there are no undo images.",
        exactly_once=atomic,
        stoppable=True,
        plan={"atomic": atomic},
    )


def reads(statements: Sequence[Statement], written: Sequence[Touch]) -> list[Touch]:
    """The tables that are only read, so that a rule about reading one also covers copying from it. No row changes."""
    changed = {touch.table.casefold() for touch in written if touch.table}
    named = dict.fromkeys(name for statement in statements for name in statement.tables)
    return [Touch(name, ["read"], 0) for name in named if name.casefold() not in changed]


def run(session: Session, statements: Sequence[Statement]) -> str:
    """Inside a transaction. Gives the summary."""
    affected = [session.run_original(statement.text).affected for statement in statements]
    if any(statement.category != "write" for statement in statements):
        return "The statement ran." if len(statements) == 1 else f"All {len(statements)} statements ran."
    return f"The database reports {display.count_of(sum(affected))} affected."


def run_unprotected(session: Session, statement: Statement, approved: Approved) -> Outcome:
    """What cannot be rolled back. If it fails, part of it may have happened."""
    approved.confirm()
    try:
        return Outcome(run(session, [statement]))
    except session.driver_error as error:
        name = session.target.name
        if session.trouble(error) == "connection":
            raise OutcomeUnknown(f"The connection to {name} was lost, and the statement may still finish.") from None
        if session.fails_whole(statement, _shape(session, statement), error):
            raise
        said = str(session.explain(error)).replace(" Nothing was changed.", "")
        raise OutcomeUnknown(
            f"{said} It cannot be rolled back, so part of it may have happened. Check {name}."
        ) from None


def _shape(session: Session, statement: Statement) -> str:
    return lexer.shape_of(lexer.tokens_of(statement.text, session.dialect.grammar))


def _require_table(session: Session, statement: Statement) -> None:
    shape = _shape(session, statement)
    # A name that has a schema before it is left to the server.
    if statement.tables and re.match(_NEEDS_ITS_TABLE, shape) and " . " not in shape:
        session.require_table(TableId("", statement.tables[0]))


def _written(session: Session, statement: Statement) -> list[Table]:
    """The existing tables that it may change."""
    if statement.category == "write" and statement.tree:
        with suppress(Inexact):
            return [Write(session, statement).table]
    if statement.tree:
        found = references_in(session, statement.tree)
        outer = (each for each in found if isinstance(each.node.find_ancestor(exp.Select, exp.DML), exp.DML | None))
        if tables := list(dict.fromkeys(each.table for each in outer)):
            return tables
    return [table for name in statement.tables if (table := session.table(TableId("", name)))]


def _is_atomic(session: Session, statement: Statement, tables: Sequence[Table]) -> bool:
    if statement.category == "write":
        return all(table.transactional for table in tables)
    concurrent = " CONCURRENTLY" in _shape(session, statement)
    return statement.category == "schema" and session.transactional_ddl and not concurrent


def _summary(session: Session, statement: Statement, tables: Sequence[Table]) -> str:
    if statement.category == "write":
        verbs = " or ".join(kind for kind in statement.kinds).capitalize() or "Change"
        return f"{verbs} rows in {display.listing([table.name for table in tables] or statement.tables)}"
    shape = _shape(session, statement)
    words = re.findall(r"[A-Z_]+", shape)
    opening = re.match(_OPENING, " ".join(words[:5]))
    named = f" on {display.listing(statement.tables)}" if statement.tables else ""
    return f"Run {opening[0] if opening else words[0]}{named}"


def _touches(session: Session, written: Sequence[tuple[Statement, Sequence[Table]]]) -> tuple[list[Touch], list[str]]:
    """Every table that could be changed, and those of them that only a foreign key leads to."""
    kinds: dict[str | None, list[Kind]] = {}
    reached: dict[str | None, list[Kind]] = {}
    for statement, tables in written:
        named = [table.name for table in tables] if statement.category == "write" else statement.tables
        names: Sequence[str | None] = named or statement.tables
        for name in names or [None]:
            kinds.setdefault(name, []).extend(statement.kinds)
        for table in tables:
            with suppress(Inexact):
                for name, kind in _descendants(session, statement, table):
                    reached.setdefault(name, []).append(kind)
    touches = [
        Touch(name, list(dict.fromkeys([*kinds.get(name, ()), *reached.get(name, ())]))) for name in kinds | reached
    ]
    return touches, [name for name in reached if name and name not in kinds]


def _descendants(session: Session, statement: Statement, table: Table) -> Iterator[tuple[str, Kind]]:
    words = lexer.names_in(statement.text)
    everything = statement.category == "schema" and "delete" in statement.kinds and "cascade" in words
    # SQLite deletes a table's rows, cascades and all, before it drops it.
    acts = statement.category == "write" or everything or session.target.dialect == "sqlite"
    waiting = [(table, kind) for kind in statement.kinds if kind in ("update", "delete") and acts]
    seen = set(waiting)
    while waiting:
        parent, event = waiting.pop()
        for key in session.children(parent):
            rule = "CASCADE" if everything else key.on_delete if event == "delete" else key.on_update
            untouched = event == "update" and parent == table and not _may_assign(statement, key.referenced)
            if rule in PASSIVE or untouched:
                continue
            step = (session.require_table(key.child), event if rule == "CASCADE" else "update")
            yield key.child.name, step[1]
            if step not in seen:
                seen.add(step)
                waiting.append(step)


def _may_assign(statement: Statement, columns: Sequence[str]) -> bool:
    owners = statement.tree.find_all(exp.Update, exp.OnConflict) if statement.tree else ()
    targets = (each.this for owner in owners for each in owner.expressions if isinstance(each, exp.EQ))
    assigned = {name.name.casefold() for target in targets for name in target.find_all(exp.Identifier)}
    return not assigned or any(column.casefold() in assigned for column in columns)


def _estimate(session: Session, statement: Statement, tables: Sequence[Table]) -> int | None:
    try:
        if statement.category == "write":
            return _count(Write(session, statement))
        sizes = [session.estimate(table) for table in tables if statement.category == "schema"]
        return sum(each or 0 for each in sizes) if sizes and None not in sizes else None
    except (Inexact, session.driver_error):
        return None


def _count(write: Write) -> int | None:
    """The rows that match now. The session is read-only, so a function that writes fails here."""
    session, source = write.session, write.tree.expression
    if write.event == "insert" and isinstance(source, exp.Values):
        return len(source.expressions)
    if write.event == "insert":
        query = write.query({})
    else:
        search = search_of(write, {})
        key = ", ".join(f"{write.alias}.{session.quote(name)}" for name in write.table.key)
        query = replace(search, prefix="", limit=limit_of(write), joined=write.joined and bool(key)).select(
            key or "1", None
        )
    return int(session.rows(f"{write.prefix({})}SELECT COUNT(*) FROM ({query}) AS counted")[0][0]) if query else None
