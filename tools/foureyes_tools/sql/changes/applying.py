"""Applying an approved request, and rehearsing one."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from foureyes_tools.errors import Drifted, ToolError, Unavailable
from foureyes_tools.preview import Preview
from foureyes_tools.results import Approved, Outcome
from foureyes_tools.sql import schema
from foureyes_tools.sql.changes import counting, display, previewing, promises, receipts, scripts, undoable, volatility
from foureyes_tools.sql.changes.capture import base
from foureyes_tools.sql.changes.execution import Mismatch
from foureyes_tools.sql.changes.inexact_execution import PastBound, run_unprotected
from foureyes_tools.sql.changes.performing import NotSimulated, bound_on, perform
from foureyes_tools.sql.changes.rehearsed import Rehearsed
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.changes.written import written_by
from foureyes_tools.sql.ddl import applying as ddl_applying
from foureyes_tools.sql.ddl.commands import is_schema_change
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.connection import Purpose
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target


def apply(target: Target, approved: Approved) -> Outcome:
    """Run the statement that the card showed. A `ToolError` or `Drifted` means that this call changed nothing."""
    shown = approved.preview
    seconds = target.limits.write_timeout if shown.exact else target.limits.long_timeout
    statements = _Statements(target, shown)
    if statements.change_schema:
        return ddl_applying.apply(target, approved, statements.get())
    stop_requested = approved.stop_requested if shown.stoppable else lambda: False
    purpose: Purpose | None = "transaction" if shown.exactly_once else None
    try:
        with _asking_again(target, shown), connect(target, seconds, stop_requested, purpose=purpose) as session:
            session.sealed = shown.plan.get("sealed", False)
            work = partial(_change, session, statements, shown)
            if shown.exactly_once:
                return receipts.once(session, approved, partial(receipts.require_same_place, target, shown), work)
            receipts.require_same_place(target, shown)
            if not shown.exact and not shown.plan["atomic"]:
                return run_unprotected(session, statements.get()[0], approved)
            session.begin()
            outcome, _ = work()
            receipts.commit(session, approved)
            return outcome
    finally:
        if any("schema" in touch.kinds for touch in shown.touches):
            schema.forget(target)


def rehearse(target: Target, approved: Approved) -> Preview:
    """Run the statement, capture it and roll back. The card may be old, so it starts from a new preview."""
    receipts.require_same_place(target, approved.preview)
    sql = approved.preview.statement or ""
    shown = previewing.preview(target, sql, unsure=approved.preview.plan.get("unsure"))
    try:
        return _rehearse(target, approved, shown)
    except (Mismatch, NotSimulated) as error:
        return _rehearse(target, approved, previewing.preview(target, sql, unsure=str(error)))
    except Drifted as error:
        raise ToolError(f"{error} The rehearsal changed nothing. Rehearse it again.") from None


class _Statements:
    """Loaded before any lock is taken. A refusal waits, because what has run already must be reported as run."""

    def __init__(self, target: Target, shown: Preview) -> None:
        self._loaded: Sequence[Statement] | ToolError
        try:
            self._loaded = scripts.load(target, shown.statement or "")
        except Unavailable:
            raise
        except ToolError as error:
            self._loaded = error
        loaded = () if isinstance(self._loaded, ToolError) else self._loaded
        self.change_schema = any(is_schema_change(each, DIALECTS[target.dialect]) for each in loaded)

    def get(self) -> Sequence[Statement]:
        if isinstance(self._loaded, ToolError):
            raise self._loaded
        return self._loaded


def _rehearse(target: Target, approved: Approved, shown: Preview) -> Preview:
    if not shown.rehearsable:
        return shown
    statements = scripts.load(target, shown.statement or "")
    with connect(target, target.limits.write_timeout, approved.stop_requested) as session:
        approved.confirm()
        session.begin()
        try:
            performed = perform(session, statements, shown, None if shown.exact else base.MAX_ROWS)
        except PastBound as error:
            return _with_bound(shown, error.rows)
        finally:
            session.rollback()
        card = Rehearsed(shown, performed).preview(statements)
        if not shown.exactly_once or target.keeps_nothing:
            return card
        session.forbid_writes()
        return replace(card, no_undo=undoable.foreseen_by_rehearsal(session, performed))


def _change(session: ChangeSession, statements: _Statements, shown: Preview) -> tuple[Outcome, str | None]:
    performed = perform(session, statements.get(), shown, bound_on(shown))
    if shown.rehearsed and performed.captured:
        run = Rehearsed(shown, performed)
        if difference := run.difference():
            raise Drifted(difference, preview=run.preview(statements.get()))
    no_undo, packed = (None, None) if shown.no_undo else undoable.packed(performed)
    if no_undo:
        raise Drifted(f"It could not be undone after all. {no_undo}", preview=replace(shown, no_undo=no_undo))
    changes, cut = display.cut_for_outcome(performed.changes)
    notes = [*(display.notes_on(performed.captured) if performed.captured else ()), *cut]
    if not performed.changes:
        notes += [each for each in shown.warnings if each.startswith("Row-level security")]
    written = written_by(performed.captured, performed.changes) if performed.captured else None
    outcome = Outcome(performed.summary, changes=changes, notes=notes, results=performed.results, written=written)
    if performed.captured and not performed.changes and not shown.no_undo:
        return replace(outcome, no_undo="No row changed, so there is nothing to undo."), None
    return outcome, packed


@contextmanager
def _asking_again(target: Target, shown: Preview) -> Iterator[None]:
    """Once the transaction is rolled back. The next card must differ in what went wrong, or it would ask for ever."""
    sql = shown.statement or ""
    try:
        yield
    except PastBound as error:
        # What the clock picks keeps growing while people decide.
        growing = volatility.reads_clock(sql)
        card = _with_bound(shown, error.rows, growing=growing) if error.ran or growing else None
        raise Drifted(str(error), preview=card) from None
    except (Mismatch, NotSimulated) as error:
        said = f"The database changed after the preview. {error}"
        try:
            fresh = previewing.preview(target, sql, salt=shown.plan["salt"])
        except Unavailable:
            raise
        except ToolError:
            raise Drifted(said) from None
        if not fresh.exact or fresh.plan["digests"] != shown.plan["digests"]:
            raise Drifted(said) from None
        if isinstance(error.__cause__, ToolError):
            raise error.__cause__ from None
        raise Drifted(str(error), preview=previewing.preview(target, sql, unsure=str(error))) from None


def _with_bound(shown: Preview, rows: int, *, growing: bool = False) -> Preview:
    bound = 2 * rows if growing else counting.bound_of(rows)
    plan = {name: value for name, value in shown.plan.items() if name != "rehearsal"}
    too_many = promises.too_many() if bound > base.MAX_ROWS else None
    earlier = shown.plan.get("rehearsal", {}).get("warnings", ())
    return replace(
        shown,
        changes=(),
        touches=[replace(touch, rows=None) for touch in shown.touches],
        warnings=[each for each in shown.warnings if each not in earlier],
        estimate=rows,
        bound=bound,
        no_undo=shown.no_undo or too_many,
        rehearsable=(shown.rehearsable or shown.rehearsed) and not too_many,
        rehearsed=False,
        plan=plan,
    )
