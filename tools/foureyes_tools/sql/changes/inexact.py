"""The preview of a request whose rows cannot be shown: what can still be said about it."""

import re
from collections.abc import Sequence

from foureyes_tools.errors import ToolError
from foureyes_tools.preview import Preview
from foureyes_tools.sql.changes import counting, display, promises, undoable, warnings
from foureyes_tools.sql.changes.capture import base
from foureyes_tools.sql.changes.counting import Matches
from foureyes_tools.sql.changes.inexact_execution import capture_for
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.touching import TouchedTables, existing_tables, is_atomic, shape_of, summary_of_code
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Table, TableId

_NEEDS_ITS_TABLE = r"(ALTER TABLE|DROP TABLE|TRUNCATE|CREATE (UNIQUE )?INDEX)\b(?!.*\bIF EXISTS\b)"
_OPENING = r"WITH|.*?\b(TABLES?|INDEX|VIEW|TRIGGER|FUNCTION|PROCEDURE|SEQUENCE|EVENT|USER|ROLE|GLOBAL|TYPE|SCHEMA)\b"
_KEPT_BYTES = 8_000_000
"""What fits into a receipt even if it cannot be compressed."""


def preview(
    session: ChangeSession, statements: Sequence[Statement], reason: str, *, count: bool, later: bool = False
) -> Preview:
    """`count`: there is time to count the rows. `later`: earlier steps may create or change what it names."""
    if not later:
        _require_table(session, statements[0])
    written = [(statement, existing_tables(session, statement)) for statement in statements]
    atomic = all(is_atomic(session, statement) for statement in statements)
    if len(statements) > 1 and not atomic:
        raise ToolError(
            "These statements cannot run as one transaction, because one of them cannot be rolled back. "
            "Nothing ran. Ask for them one at a time."
        )
    of_rows = all(statement.category == "write" for statement in statements)
    countable = of_rows if later else count and (of_rows or len(statements) == 1)
    foreseen = [counting.foreseen(session, statement) if countable else (None, None) for statement in statements]
    matches = [found for _, found in foreseen]
    estimate = None if None in matches else sum(each.count for each in matches if each)
    ahead = not counting.has_settings(statements)
    cascades = ahead and all(each.cascaded is not None for each in matches if each)
    bound = None
    if (of_rows and countable and (atomic or estimate is not None)) or _is_counted_removal(
        session, statements, estimate
    ):
        bound = _bound(session, matches, cascades=cascades, later=later)
    touched = TouchedTables(session, statements)
    shown = Preview(
        display.listing([_summary(session, *each) for each in written], "; "),
        touches=touched.touches,
        warnings=[
            *_about_cascades(touched.cascaded, counted=bound is None or (of_rows and cascades)),
            *warnings.about_triggers(session, touched.fired),
            *warnings.about_row_security(session, statements),
        ],
        fires_triggers=warnings.any_known(session, touched.fired),
        inexact=reason,
        estimate=None if later else estimate,
        bound=bound,
        no_undo=_no_undo(matches, bound) if of_rows and atomic else "foureyes keeps no copy of what it changes.",
        exactly_once=atomic,
        stoppable=True,
        plan={
            "atomic": atomic,
            "sealed": any(each.opaque and each.code is None for each in statements),
            "counted": [each is not None for each in matches],
            "named": [bool(ahead and write and found and _is_named(write, found)) for write, found in foreseen],
            "cascades": cascades,
            "later": later,
        },
    )
    if not of_rows or not atomic or bound is None or bound > base.MAX_ROWS:
        return shown
    events = [(table, event) for each in matches if each for table, event, _ in each.keys]
    capture = capture_for(session, statements, shown.plan, events)
    return promises.completed(undoable.foreseen_by_tables(session, shown, capture.reach), capture)


def _is_named(write: Write, matches: Matches) -> bool:
    return counting.is_nameable(write) and (write.event == "insert" or bool(matches.keys))


def _is_counted_removal(session: ChangeSession, statements: Sequence[Statement], estimate: int | None) -> bool:
    return estimate is not None and counting.empties_tables(session, statements[0])


def _bound(session: ChangeSession, matches: Sequence[Matches | None], *, cascades: bool, later: bool) -> int:
    """What cannot be counted gets as many rows as a preview may show. If it needs more, it asks with the number."""
    counted = sum(each.count + (each.cascaded or 0) * cascades for each in matches if each)
    return counting.bound_of(counted) + session.target.limits.preview_rows * (later or None in matches)


def _no_undo(matches: Sequence[Matches | None], bound: int | None) -> str | None:
    if bound is None:
        return "Its rows could not be counted, so foureyes keeps no copy of them."
    if bound > base.MAX_ROWS:
        return promises.too_many()
    return promises.TOO_LARGE if sum(each.size for each in matches if each) > _KEPT_BYTES else None


def _about_cascades(tables: Sequence[str], *, counted: bool) -> list[str]:
    ending = "" if counted else " Those rows are not counted."
    return [f"Foreign keys may carry it on to {', '.join(tables)}.{ending}"] if tables else []


def _require_table(session: ChangeSession, statement: Statement) -> None:
    shape = shape_of(session, statement)
    # A name that has a schema before it is left to the server.
    if statement.tables and re.match(_NEEDS_ITS_TABLE, shape) and " . " not in shape:
        session.require_table(TableId("", statement.tables[0]))


def _summary(session: ChangeSession, statement: Statement, tables: Sequence[Table]) -> str:
    if statement.opaque:
        return summary_of_code(session, statement)
    if statement.category == "write":
        verbs = " or ".join(kind for kind in statement.kinds).capitalize() or "Change"
        return f"{verbs} rows in {display.listing([table.name for table in tables] or statement.tables[:1])}"
    shape = shape_of(session, statement)
    words = re.findall(r"[A-Z_]+", shape)
    opening = re.match(_OPENING, " ".join(words[:5]))
    named = f" on {display.listing(statement.tables)}" if statement.tables else ""
    return f"Run {opening[0] if opening else words[0]}{named}"
