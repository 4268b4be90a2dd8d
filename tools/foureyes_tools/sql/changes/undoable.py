"""Whether a change can be undone: what its card says beforehand, and whether the capture bears that out."""

from dataclasses import replace

from foureyes_tools.preview import Preview
from foureyes_tools.sql.changes import images, promises
from foureyes_tools.sql.changes.capture import Captured, Change
from foureyes_tools.sql.changes.capture.reach import Reach
from foureyes_tools.sql.changes.performing import Performed
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.simulation import Simulation
from foureyes_tools.sql.changes.undoing import foresight
from foureyes_tools.sql.tables import Event, Table


def foreseen_by_rows(simulation: Simulation, shown: Preview) -> Preview:
    session = simulation.session
    if session.target.keeps_nothing:
        return shown
    changes: dict[Table, list[Change]] = {}
    for row in dict.fromkeys(
        row for prediction in simulation.predictions for row in prediction.effects if row.changed_columns
    ):
        changes.setdefault(row.table, []).append(Change(row.original, row.current))
    rows = [(table, *change) for table, members in changes.items() for change in members]
    events: dict[Table, set[Event]] = {table: {each.event for each in members} for table, members in changes.items()}
    too_large = promises.TOO_LARGE if len(images.pack(Captured(changes))) > images.MAX_STORED else None
    return _with(shown, too_large or foresight.no_undo(session, rows), session, events, *foresight.lossy(session, rows))


def foreseen_by_tables(session: ChangeSession, shown: Preview, reach: Reach) -> Preview:
    if session.target.keeps_nothing:
        return shown
    events = {table: each for table, each in reach.events.items() if table in reach.own and each}
    return _with(shown, shown.no_undo or foresight.no_undo_of_tables(session, events), session, events)


def foreseen_by_rehearsal(session: ChangeSession, performed: Performed) -> str | None:
    """After its rollback."""
    captured = performed.captured or Captured()
    own = [table for table in captured.rows if table not in captured.by_triggers]
    return packed(performed)[0] or foresight.no_undo(session, [(t, *each) for t in own for each in captured.rows[t]])


def packed(performed: Performed) -> tuple[str | None, str | None]:
    """Why there can be no undo, or else its images."""
    if performed.captured is None:
        return "foureyes keeps no copy of what it changes.", None
    if gap := performed.captured.gap:
        return gap, None
    stored = images.pack(performed.captured, performed.written, performed.siblings)
    return (promises.TOO_LARGE, None) if len(stored) > images.MAX_STORED else (None, stored)


def _with(
    shown: Preview, no_undo: str | None, session: ChangeSession, events: foresight.Events, *warnings: str
) -> Preview:
    more = [] if no_undo else [*foresight.warnings(session, events), *warnings]
    return replace(shown, no_undo=no_undo, warnings=[*shown.warnings, *more])
