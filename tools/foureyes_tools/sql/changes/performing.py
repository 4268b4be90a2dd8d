"""Running a request's statements under capture, in the open transaction. Apply commits it; a rehearsal does not."""

from collections.abc import Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass

from foureyes_tools.errors import Drifted, ToolError, Unavailable
from foureyes_tools.preview import Preview, TableChange
from foureyes_tools.results import Table as Results
from foureyes_tools.sql.changes import counting, cutoffs, display, drift, warnings
from foureyes_tools.sql.changes.capture import Capture, Captured, base, capture_of
from foureyes_tools.sql.changes.execution import Execution
from foureyes_tools.sql.changes.inexact_execution import InexactExecution, capture_for
from foureyes_tools.sql.changes.leaks import Leaks
from foureyes_tools.sql.changes.running import ScriptRun
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.siblings import Siblings, siblings_of
from foureyes_tools.sql.changes.simulation import Simulation
from foureyes_tools.sql.dialects.connection import Interrupted
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Event, Inexact, Table


@dataclass(frozen=True)
class Performed:
    summary: str
    results: Sequence[Results]
    capture: Capture | None = None
    captured: Captured | None = None
    """None for what is no row change, or is known to be too large."""
    changes: Sequence[TableChange] = ()
    written: Mapping[Table, set[str]] | None = None
    """The columns that the statements assign, for the tables where that is known."""
    siblings: Sequence[Siblings] = ()


class NotSimulated(Exception):
    """The simulation failed at apply. Only a new preview can tell whether that is because the database changed."""


def perform(session: ChangeSession, statements: Sequence[Statement], shown: Preview, bound: int | None) -> Performed:
    """Raises `Drifted`, `NotSimulated`, `Mismatch` or `PastBound` if the card does not hold."""
    return _exact(session, statements, shown) if shown.exact else _inexact(session, statements, shown, bound)


def bound_on(shown: Preview) -> int | None:
    """A card from before there were bounds is held to its estimate."""
    of_rows = not any({"schema", "admin"}.intersection(touch.kinds) for touch in shown.touches)
    if "counted" not in shown.plan and shown.estimate is not None and of_rows:
        return counting.bound_of(shown.estimate)
    return shown.bound


def capture_of_simulation(simulation: Simulation) -> Capture:
    session = simulation.session
    capture = capture_of(session, {})
    for table, events in warnings.fired_by(session, simulation.predictions).items():
        capture.reach.add_named(table, events)
    cascades: dict[tuple[Table, Event], None] = {}
    for prediction in simulation.predictions:
        capture.reach.texts.append(prediction.write.text)
        cascades |= {(each.row.table, each.event): None for each in prediction.effects.values() if each.cascade}
    for table, event in cascades:
        capture.reach.add_named(table, [event], cascade=True)
    return capture


def _exact(session: ChangeSession, statements: Sequence[Statement], shown: Preview) -> Performed:
    try:
        simulation = Simulation(session, statements, locking=True, only=cutoffs.keys_of(session, statements, shown))
    except (Unavailable, Interrupted):
        raise
    except (Inexact, ToolError) as error:
        raise NotSimulated(str(error)) from error
    drift.require_same(simulation.overlay, shown)
    triggers = warnings.about_triggers(session, warnings.fired_by(session, simulation.predictions))
    # Older cards went on to say that what a trigger does is not undone.
    if triggers != [each.partition(" What a trigger does")[0] for each in shown.plan["triggers"]]:
        raise Drifted("The triggers on its tables changed after the preview.")
    script = ScriptRun(session)
    with capture_of_simulation(simulation) as capture:
        execution = Execution(simulation, capture, script)
        captured = execution.run()
        return _performed(capture, captured, script, execution.written)


def _inexact(session: ChangeSession, statements: Sequence[Statement], shown: Preview, bound: int | None) -> Performed:
    execution = InexactExecution(session, statements, shown, bound)
    of_rows = "counted" in shown.plan and all(statement.category == "write" for statement in statements)
    # Without a count of the server's own, only the capture can hold it to its bound.
    worthwhile = of_rows and bound is not None and (bound <= base.MAX_ROWS or not all(shown.plan["counted"]))
    with capture_for(session, statements, shown.plan) if worthwhile else nullcontext() as capture:
        try:
            captured = execution.run(capture)
        except Inexact as error:  # The preview could count it, or it would not be counted now.
            raise Drifted(f"The database changed after the preview. {error}") from None
        if capture is None or captured is None:
            return Performed(execution.summary, execution.script.results)
        return _performed(capture, captured, execution.script, execution.written)


def _performed(capture: Capture, captured: Captured, script: ScriptRun, written: Mapping[Table, set[str]]) -> Performed:
    session = capture.session
    changes = display.captured_changes(session, captured, Leaks(session, capture.reach).columns)
    counted = [
        f"{'added' if each.only_added else 'changed'} {'rows' if each.rows is None else display.count_of(each.rows)} "
        f"in {table.name}"
        for table, each in captured.counted.items()
        if table not in captured.by_triggers
    ]
    summary = "; ".join(filter(None, [display.summary_of(changes, done=True), *counted])) or "No row changed"
    summary = f"{summary[0].upper()}{summary[1:]}."
    return Performed(summary, script.results, capture, captured, changes, written, list(siblings_of(capture, captured)))
