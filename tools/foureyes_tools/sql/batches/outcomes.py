"""What a run's receipts say that it has done."""

from collections.abc import Iterator, Sequence
from contextlib import suppress

from foureyes_tools.errors import OutcomeUnknown, ToolError
from foureyes_tools.past import Written, range_of
from foureyes_tools.preview import Cell, Preview, RowChange
from foureyes_tools.results import Approved, Outcome, Progress, Table
from foureyes_tools.sql.batches.dialects import batching_of
from foureyes_tools.sql.batches.images import ImageTable
from foureyes_tools.sql.batches.plan import Plan
from foureyes_tools.sql.batches.receipts import Overtaken, Position, Receipts, run_of
from foureyes_tools.sql.changes import display, rows
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.dialects.batches import BATCH, LEFT, Batching
from foureyes_tools.sql.tables import REVERSE
from foureyes_tools.sql.target import Target

_MOST_LISTED = 50_000


def start_of(shown: Preview) -> Position:
    nothing = [0] * len(shown.plan["batches"]["parts"])
    return Position(counts=nothing, left=nothing if "reverses" in shown.plan else [])


def progress_of(shown: Preview, position: Position) -> Progress:
    return Progress(done=sum(position.counts) + sum(position.left), total=shown.rows)


def summary_of(plan: Plan, counts: Sequence[int], *, done: bool = False, undo: bool = False) -> str:
    phrases: dict[bool, list[str]] = {False: [], True: []}
    for part, count in zip(plan.parts, counts, strict=True):
        if count or not part.cascade:
            event = REVERSE[part.event] if undo else part.event
            phrases[part.cascade and not undo].append(display.phrase_of(event, count, part.table.name, done=done))
    text = "; by cascade, ".join(display.listing(each) for each in phrases.values() if each)
    return text[:1].upper() + text[1:]


def find_receipt(target: Target, approved: Approved) -> Outcome | None:
    """What has run under the key, once any batch that is still in flight has ended. It changes nothing."""
    with connect(target, target.limits.write_timeout) as session:
        batching, receipts = batching_of(session), Receipts(session, run_of(approved.key))
        while True:
            position = receipts.latest_if_any()
            if (position and position.finished) or not _is_overtaken(batching, receipts, position):
                break
        if position:
            return outcome_of(batching, approved, position)
    if approved.preview.location != target.location:
        raise OutcomeUnknown(f"{target.name} is no longer at {approved.preview.location}, where its receipts would be.")
    return None


def _is_overtaken(batching: Batching, receipts: Receipts, position: Position | None) -> bool:
    session = batching.session
    try:
        if batching.has_other_attempts:
            session.begin()
            receipts.claim(position.number + 1 if position else 1)
    except Overtaken:
        return True
    except session.driver_error as error:
        if not session.is_missing_table(error):
            raise
    finally:
        session.rollback()
    return False


def outcome_of(batching: Batching, approved: Approved, position: Position) -> Outcome:
    shown = approved.preview
    plan, undo = Plan.of(shown), "reverses" in shown.plan
    progress, left = progress_of(shown, position), sum(position.left)
    said = [f"{summary_of(plan, position.counts, done=True, undo=undo)}, in batches."]
    if left:
        said.append(f"Left alone: {display.count_of(left)}, changed since or in the way of newer rows.")
    if not position.finished:
        said.append(f"That is {progress.done:,} of the {progress.total:,} rows on its card.")
    if position.outside:
        said.append("Newer rows match too. They are past the approved range, and were not changed.")
    by_triggers = [Written(None, list(REVERSE), "trigger")] if shown.fires_triggers and any(position.counts) else []
    return Outcome(
        " ".join(said),
        no_undo=None if undo or any(position.counts) else "No row changed, so there is nothing to undo.",
        undone=position.undone,
        left_alone=_left_alone(batching, approved, plan) if left else None,
        unfinished=None if position.finished else progress,
        written=[*_written(batching.session, plan, position, undo=undo), *by_triggers],
    )


def _written(session: ChangeSession, plan: Plan, position: Position, *, undo: bool) -> Iterator[Written]:
    """No key leaves the server, so the most that can be said is the range that its own table's batches covered."""
    for part, count in zip(plan.parts, position.counts, strict=True):
        between, table = None, session.table(part.table)
        if table and part.key and part.key[0] in table.columns and not (undo or part.cascade or part.event == "insert"):
            with suppress(ToolError):
                ends = (plan.reveal(session.target, each)[0] for each in (plan.first, position.after or plan.last))
                cells, name = display.Cells(session, table), part.key[0]
                between = range_of(cells.of({name: end}, [name])[name] for end in ends)
        if count:
            event, schema = REVERSE[part.event] if undo else part.event, part.table.schema
            yield Written(part.table.name, [event], "cascade" if part.cascade else "", schema, between=between)


def _left_alone(batching: Batching, approved: Approved, plan: Plan) -> Table | None:
    session, run = batching.session, approved.preview.plan["reverses"]
    first, last = Receipts(session, run).undone_by(approved.key)
    present, found = batching.image_tables(), list[Sequence[Cell]]()
    for index, part in enumerate(plan.parts):
        images = ImageTable(batching, plan, run, index) if session.table(part.table) else None
        if images is None or images.name not in present:
            continue
        where = f"{BATCH} BETWEEN {first} AND {last} AND {LEFT} = 1"
        named = part.key or [name for name in part.columns if name not in part.encrypted]
        for cells in cells_of(batching, images, images.name, where, named, _MOST_LISTED + 1 - len(found)):
            found.append(
                [part.table.name, f"not {display.DONE[REVERSE[part.event]].split()[0]}", display.label_of(cells)]
            )
    cut = f"Only the first {_MOST_LISTED:,} are listed." if len(found) > _MOST_LISTED else None
    return Table(["table", "outcome", "row"], found[:_MOST_LISTED], cut) if found else None


def cells_of(
    batching: Batching, images: ImageTable, name: str, where: str, columns: Sequence[str], most: int
) -> list[dict[str, Cell]]:
    """Some images as people may see them."""
    session, table = batching.session, images.table
    shown = display.Cells(session, table)
    listed = ", ".join(session.read(table.columns[each], images.readable(each)) for each in columns) or "1"
    order = ", ".join([BATCH, *(f"i.{session.quote(each)}" for each in images.kept.key)])
    found = session.rows(f"SELECT {listed} FROM {name} AS i WHERE {where} ORDER BY {order} LIMIT {most}")
    return [shown.of(dict(zip(columns, rows.decoded(session, row), strict=False)), columns) for row in found]


def changes_in(images: ImageTable, sides: Sequence[Sequence[dict[str, Cell]]]) -> list[RowChange]:
    """`sides` has the same rows' cells from each of the image tables."""
    kept, changes = images.kept, []
    for first, *then in zip(*sides, strict=False):
        key = {name: first[name] for name in kept.key}
        if then:
            before, after = ({n: v for n, v in side.items() if n not in key} for side in (first, then[0]))
            changes.append(RowChange(key, before, after))
        else:
            changes.append(RowChange(key, before=first) if kept.event == "delete" else RowChange(key, after=first))
    return changes
