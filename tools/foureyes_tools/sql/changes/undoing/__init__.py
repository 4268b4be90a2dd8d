"""Undo: a request of its own, with its own preview and its own receipt. docs/undo.md describes it.

`reversal` works out from a receipt which rows should become what, `obstacles` what stands in their way, and `card`
shows it. `restoring` writes until the capture says that it is so, and `side_effects` judges what the receipt does not
settle. `foresight` is what a change's own card says of its undo.
"""

from functools import partial

from foureyes_tools.errors import Drifted, ToolError
from foureyes_tools.preview import Preview
from foureyes_tools.results import Applied, Approved, Outcome
from foureyes_tools.sql.changes import display, receipts
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.changes.undoing import card
from foureyes_tools.sql.changes.undoing.obstacles import obstacles_to
from foureyes_tools.sql.changes.undoing.restoring import Restoration
from foureyes_tools.sql.changes.undoing.reversal import Reversal
from foureyes_tools.sql.changes.undoing.triggers import unwatchable
from foureyes_tools.sql.ddl import undoing as ddl_undoing
from foureyes_tools.sql.tables import Inexact
from foureyes_tools.sql.target import Target

__all__ = ["preview_undo", "undo"]

_SECONDS_PER_ROW = 0.02
"""Rows that had different values are restored one by one, so an undo may take longer than its change."""


def preview_undo(target: Target, applied: Applied) -> Preview:
    if applied.preview.no_undo:
        raise ToolError(f"This cannot be undone. {applied.preview.no_undo} Nothing was changed.")
    if ddl_undoing.is_for(applied):
        return ddl_undoing.preview(target, applied)
    with connect(target, target.limits.write_timeout) as session:
        session.forbid_writes()
        return card.preview_of(_reversal(session, applied, ToolError, locking=False))


def undo(target: Target, approved: Approved) -> Outcome:
    if approved.undoes is None:
        raise ToolError("The request does not say what to undo. Nothing was changed.")
    if ddl_undoing.is_for(approved.undoes):
        return ddl_undoing.undo(target, approved)
    seconds = target.limits.write_timeout + _SECONDS_PER_ROW * (approved.preview.rows or 0)
    with connect(target, seconds) as session:
        check = partial(receipts.require_same_place, target, approved.preview)
        return receipts.once(session, approved, check, partial(_take_back, session, approved, approved.undoes))


def _take_back(session: ChangeSession, approved: Approved, applied: Applied) -> tuple[Outcome, None]:
    reversal = _reversal(session, applied, Drifted, locking=True)
    card.require_same(reversal, approved.preview)
    restored = Restoration(reversal).run()
    receipts.mark_undone(session, applied, approved.key)
    return card.outcome_of(reversal, restored), None


def _reversal(session: ChangeSession, applied: Applied, refusal: type[Exception], *, locking: bool) -> Reversal:
    try:
        images = receipts.images_of(session, applied, lock=locking)
        reversal = Reversal(session, images, applied.preview.statement or "", locking=locking)
        obstacles = reversal.obstacles or list(obstacles_to(reversal.stored, reversal.masks, reversal.writes))
    except Inexact as reason:
        raise ToolError(f"This cannot be undone. {reason} Nothing was changed.") from None
    if obstacles:
        raise refusal(
            f"This cannot be undone, because rows changed since: {display.listing([*dict.fromkeys(obstacles)], '; ')}. "
            "Nothing was changed. Put those rows back and undo again, or ask for the change you want."
        )
    if why := reversal.unrecorded() or (None if locking else unwatchable(reversal.capture)):
        raise ToolError(f"This cannot be undone. {why} Nothing was changed. Ask for the change you want instead.")
    return reversal
