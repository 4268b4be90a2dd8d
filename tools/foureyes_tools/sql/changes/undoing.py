"""Undo: a request of its own, with its own preview and its own receipt."""

from collections import Counter
from functools import partial

from foureyes_tools.errors import Drifted, ToolError
from foureyes_tools.preview import Preview, Touch
from foureyes_tools.results import Applied, Approved, Outcome
from foureyes_tools.sql.changes import display, receipts, warnings
from foureyes_tools.sql.changes.applying import require_same_place
from foureyes_tools.sql.changes.restoring import restore
from foureyes_tools.sql.changes.reversal import Reversal
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.tables import Inexact
from foureyes_tools.sql.target import Target

_RESTORED, _REMOVED = "restored {} in {}", "removed {} from {}"
_SECONDS_PER_ROW = 0.02
"""Rows that had different values are restored one by one, so an undo may take longer than its change."""


def preview_undo(target: Target, applied: Applied) -> Preview:
    if applied.preview.no_undo:
        raise ToolError(f"This cannot be undone. {applied.preview.no_undo} Nothing was changed.")
    with connect(target, target.limits.write_timeout) as session:
        session.forbid_writes()
        reversal = _reversal(session, applied, ToolError, locking=False)
        rows = reversal.overlay.rows
        changes = display.changes_of(session, reversal.overlay.all_rows())
        if not changes:
            raise ToolError("There is nothing to undo: the rows are as they were before. Nothing was changed.")
        summary = display.summary_of(changes)
        fired = {table: {row.event for row in each} for table, each in rows.items()}
        return Preview(
            f"Undo: {summary[0].lower()}{summary[1:]}",
            database=target.name,
            location=target.location,
            changes=changes,
            touches=[Touch(t.name, list(Counter(row.event for row in each)), len(each)) for t, each in rows.items()],
            warnings=warnings.about_triggers(session, fired),
            fires_triggers=warnings.any_known(session, fired),
            no_undo="An undo is not undone. Ask for the change again instead.",
            exactly_once=True,
        )


def undo(target: Target, approved: Approved) -> Outcome:
    if approved.undoes is None:
        raise ToolError("The request does not say what to undo. Nothing was changed.")
    seconds = target.limits.write_timeout + _SECONDS_PER_ROW * (approved.preview.rows or 0)
    with connect(target, seconds) as session:
        check = partial(require_same_place, target, approved.preview)
        return receipts.once(session, approved, check, partial(_take_back, session, approved.undoes, approved.key))


def _take_back(session: ChangeSession, applied: Applied, key: str) -> tuple[str, None]:
    reversal = _reversal(session, applied, Drifted, locking=True)
    session.defer_constraints()
    for entries in reversal.steps_back():
        restore(session, entries)
    if wrong := reversal.unrestored():
        raise ToolError(
            f"The undo could not restore {display.listing(wrong)} exactly, so it was rolled back. "
            "Nothing was changed. A trigger or a changed column type may be the cause."
        )
    receipts.mark_undone(session, applied, key)
    return _outcome_of(reversal), None


def _outcome_of(reversal: Reversal) -> str:
    changed = (row for row in reversal.overlay.all_rows() if row.changed_columns)
    counts = Counter((_RESTORED if row.current else _REMOVED, row.table.name) for row in changed)
    text = display.listing([phrase.format(display.count_of(rows), table) for (phrase, table), rows in counts.items()])
    return f"{text[:1].upper()}{text[1:]}."


def _reversal(session: ChangeSession, applied: Applied, refusal: type[Exception], *, locking: bool) -> Reversal:
    try:
        reversal = Reversal(session, receipts.images_of(session, applied, lock=locking), locking=locking)
    except Inexact as reason:
        raise ToolError(f"This cannot be undone. {reason} Nothing was changed.") from None
    if obstacles := list(dict.fromkeys(reversal.obstacles)):
        raise refusal(
            f"This cannot be undone, because rows changed since: {display.listing(obstacles, '; ')}. "
            "Nothing was changed. Put those rows back and undo again, or ask for the change you want."
        )
    return reversal
