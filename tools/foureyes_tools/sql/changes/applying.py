"""Applying an approved request."""

from collections.abc import Sequence
from functools import partial

from foureyes_tools.errors import Drifted, ToolError, Unavailable
from foureyes_tools.preview import Preview
from foureyes_tools.results import Approved, Outcome
from foureyes_tools.sql import schema
from foureyes_tools.sql.changes import display, drift, images, inexact, receipts, warnings
from foureyes_tools.sql.changes.execution import Execution
from foureyes_tools.sql.changes.previewing import parse_changes
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.changes.simulation import Simulation
from foureyes_tools.sql.dialects.connection import Interrupted
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Inexact
from foureyes_tools.sql.target import Target


def apply(target: Target, approved: Approved) -> Outcome:
    """Run the statement that the card showed. A `ToolError` or `Drifted` means that this call changed nothing."""
    shown = approved.preview
    seconds = target.limits.write_timeout if shown.exact else target.limits.long_timeout
    try:
        with connect(target, seconds, approved.stop_requested if shown.stoppable else lambda: False) as session:
            work = partial(_change, session, shown)
            if shown.exactly_once:
                return receipts.once(session, approved, partial(require_same_place, target, shown), work)
            require_same_place(target, shown)
            if not shown.exact and not shown.plan["atomic"]:
                return inexact.run_unprotected(session, _statements(target, shown)[0], approved)
            session.begin()
            summary, _ = work()
            receipts.commit(session, approved)
            return Outcome(summary)
    finally:
        if any("schema" in touch.kinds for touch in shown.touches):
            schema.forget(target)


def require_same_place(target: Target, shown: Preview) -> None:
    if target.location != shown.location:
        raise Drifted(f"{target.name} is now at {target.location}, not at {shown.location}.")


def _statements(target: Target, shown: Preview) -> Sequence[Statement]:
    return parse_changes(target, shown.statement or "")


def _change(session: ChangeSession, shown: Preview) -> tuple[str, str | None]:
    statements = _statements(session.target, shown)
    if not shown.exact:
        return inexact.run(session, statements), None
    simulation = _simulate_again(session, statements)
    drift.require_same(simulation.overlay, shown)
    triggers = warnings.about_triggers(session, warnings.fired_by(session, simulation.steps))
    if triggers != shown.plan["triggers"]:
        raise Drifted("The triggers on its tables changed after the preview.")
    entries = Execution(simulation).run()
    return f"{display.summary_of(shown.changes, done=True)}.", None if shown.no_undo else images.pack(entries)


def _simulate_again(session: ChangeSession, statements: Sequence[Statement]) -> Simulation:
    try:
        return Simulation(session, statements, locking=True)
    except (Unavailable, Interrupted):
        raise
    except (Inexact, ToolError) as error:
        raise Drifted(f"The database changed after the preview. {error}") from None
