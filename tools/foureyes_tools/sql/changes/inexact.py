"""Requests whose rows cannot be shown: what can still be said about them, and running them."""

import re
from collections.abc import Sequence
from dataclasses import replace

from sqlglot import exp

from foureyes_tools.errors import OutcomeUnknown, ToolError
from foureyes_tools.preview import Preview
from foureyes_tools.results import Approved, Outcome
from foureyes_tools.sql.changes import display, warnings
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.simulation import limit_of, search_of
from foureyes_tools.sql.changes.touching import TouchedTables, existing, shape_of
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Inexact, Table, TableId

_NEEDS_ITS_TABLE = r"(ALTER TABLE|DROP TABLE|TRUNCATE|CREATE (UNIQUE )?INDEX)\b(?!.*\bIF EXISTS\b)"
_OPENING = r"WITH|.*?\b(TABLES?|INDEX|VIEW|TRIGGER|FUNCTION|PROCEDURE|SEQUENCE|EVENT|USER|ROLE|GLOBAL|TYPE|SCHEMA)\b"


def preview(session: ChangeSession, statements: Sequence[Statement], reason: str, *, count: bool) -> Preview:
    """`count`: there is time to count the rows."""
    _require_table(session, statements[0])
    written = [(statement, existing(session, statement)) for statement in statements]
    atomic = all(_is_atomic(session, *each) for each in written)
    if len(statements) > 1 and not atomic:
        raise ToolError(
            "These statements cannot run as one transaction, because one of them cannot be rolled back. "
            "Nothing ran. Ask for them one at a time."
        )
    estimates = [_estimate(session, *each) if count else None for each in written]
    reach = TouchedTables(session, statements)
    return Preview(
        display.listing([_summary(session, *each) for each in written], "; "),
        touches=reach.touches,
        warnings=[
            *([f"Foreign keys may carry it on to {', '.join(reach.cascaded)}."] if reach.cascaded else []),
            *warnings.about_triggers(session, reach.fired),
        ],
        fires_triggers=warnings.any_known(session, reach.fired),
        inexact=reason,
        estimate=None if None in estimates else sum(each or 0 for each in estimates),
        no_undo="foureyes keeps no copy of what it changes.",
        exactly_once=atomic,
        stoppable=True,
        plan={"atomic": atomic},
    )


def run(session: ChangeSession, statements: Sequence[Statement]) -> str:
    """Inside a transaction. Gives the summary."""
    affected = [session.run_original(statement.text).affected for statement in statements]
    if any(statement.category != "write" for statement in statements):
        return "The statement ran." if len(statements) == 1 else f"All {len(statements)} statements ran."
    return f"The database reports {display.count_of(sum(affected))} affected."


def run_unprotected(session: ChangeSession, statement: Statement, approved: Approved) -> Outcome:
    """What cannot be rolled back. If it fails, part of it may have happened."""
    approved.confirm()
    try:
        return Outcome(run(session, [statement]))
    except session.driver_error as error:
        name = session.target.name
        if session.trouble(error) == "connection":
            raise OutcomeUnknown(f"The connection to {name} was lost, and the statement may still finish.") from None
        if session.fails_whole(statement, shape_of(session, statement), error):
            raise
        said = str(session.explain(error)).replace(" Nothing was changed.", "")
        raise OutcomeUnknown(
            f"{said} It cannot be rolled back, so part of it may have happened. Check {name}."
        ) from None


def _require_table(session: ChangeSession, statement: Statement) -> None:
    shape = shape_of(session, statement)
    # A name that has a schema before it is left to the server.
    if statement.tables and re.match(_NEEDS_ITS_TABLE, shape) and " . " not in shape:
        session.require_table(TableId("", statement.tables[0]))


def _is_atomic(session: ChangeSession, statement: Statement, tables: Sequence[Table]) -> bool:
    if statement.category == "write":
        return all(table.transactional for table in tables)
    concurrent = " CONCURRENTLY" in shape_of(session, statement)
    return statement.category == "schema" and session.transactional_ddl and not concurrent


def _summary(session: ChangeSession, statement: Statement, tables: Sequence[Table]) -> str:
    if statement.category == "write":
        verbs = " or ".join(kind for kind in statement.kinds).capitalize() or "Change"
        return f"{verbs} rows in {display.listing([table.name for table in tables] or statement.tables[:1])}"
    shape = shape_of(session, statement)
    words = re.findall(r"[A-Z_]+", shape)
    opening = re.match(_OPENING, " ".join(words[:5]))
    named = f" on {display.listing(statement.tables)}" if statement.tables else ""
    return f"Run {opening[0] if opening else words[0]}{named}"


def _estimate(session: ChangeSession, statement: Statement, tables: Sequence[Table]) -> int | None:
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
