"""What a card says beforehand about capture, undo and rehearsal."""

from collections.abc import Iterator
from dataclasses import replace

from foureyes_tools.preview import Preview
from foureyes_tools.sql.changes import display, erasing
from foureyes_tools.sql.changes.capture import Capture, base

TOO_LARGE = "Its rows are too large to keep for an undo."
UNSHOWN = "Its triggers may also change "


def too_many() -> str:
    return f"It may change over {base.MAX_ROWS:,} rows, the most that foureyes keeps for an undo."


def completed(shown: Preview, capture: Capture) -> Preview:
    """`capture` is the one that apply will use. It is not started."""
    reach, gaps = capture.reach, capture.foreseen_gaps()
    logs = [table for table, gap in gaps.items() if gap.only_added and table not in reach.own]
    lost = [
        f"{table.name} {gap.why}, so its changes will only be counted."
        for table, gap in gaps.items()
        if table not in logs
    ]
    counted = [f"{table.name} {gaps[table].why}, so what is added to it may only be counted." for table in logs]
    shows_more = not shown.exact or reach.triggers_write or (reach.hidden and shown.fires_triggers)
    return replace(
        shown,
        warnings=[*shown.warnings, *_about_reach(capture), *counted],
        no_undo=shown.no_undo or next(iter(lost), None),
        rehearsable=shows_more and capture.can_roll_back(),
    )


def _about_reach(capture: Capture) -> Iterator[str]:
    tables = [table.name for table in capture.reach.by_triggers]
    if capture.session.target.keeps_nothing:
        yield from erasing.about_copies(tables)
    elif tables:
        yield f"{UNSHOWN}{display.listing(tables)}. Those rows are not shown here, and are recorded when it runs."
