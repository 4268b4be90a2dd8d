"""Undoing a change in batches: its batches one by one, last first, each with a receipt of the undo's own."""

from contextlib import suppress
from dataclasses import replace

from foureyes_tools.errors import Drifted, ToolError, cannot_undo
from foureyes_tools.preview import NO_UNDO_OF_UNDO, Preview, TableChange, Touch
from foureyes_tools.results import Applied, Approved, Outcome
from foureyes_tools.sql.batches import outcomes
from foureyes_tools.sql.batches.dialects import batching_of
from foureyes_tools.sql.batches.images import ImageTable, drop_images, images_of
from foureyes_tools.sql.batches.plan import Plan
from foureyes_tools.sql.batches.previewing import SAMPLE_ROWS, why_triggers_prevent_undo
from foureyes_tools.sql.batches.receipts import Position, Receipts, run_of
from foureyes_tools.sql.batches.restoring import Restorer
from foureyes_tools.sql.batches.running import StretchRunner
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.dialects.batches import BATCH, Batching, Purpose
from foureyes_tools.sql.tables import REVERSE
from foureyes_tools.sql.target import Target


def preview_undo(target: Target, applied: Applied) -> Preview:
    plan, run = Plan.of(applied.preview), run_of(applied.key)
    with connect(target, target.limits.write_timeout) as session:
        session.forbid_writes()
        session.require_writable()
        receipts = Receipts(session, run)
        standing = receipts.latest_if_any(standing=True)
        if standing is None:
            gone = f"its receipts are no longer in {target.name}"
            raise cannot_undo("it has been undone already" if receipts.latest_if_any() else gone)
        batching = batching_of(session)
        changed = [pair for pair in zip(_usable(batching, plan, run), standing.counts, strict=True) if pair[1]]
        return Preview(
            f"Undo: {outcomes.summary_of(plan, standing.counts, undo=True)}, in batches",
            database=target.name,
            location=target.location,
            changes=[_sample(batching, images, standing.number) for images, _ in changed],
            touches=[Touch(images.table.name, [REVERSE[images.kept.event]], count) for images, count in changed],
            inexact="It is not atomic: it reverses the batches one by one, last first. Rows that have changed since "
            "are left alone, counted and attached.",
            no_undo=NO_UNDO_OF_UNDO,
            exactly_once=True,
            stoppable=True,
            resumable=True,
            sampled=True,
            plan={**plan.stored(), "reverses": run, "batch": standing.number},
        )


def undo(target: Target, approved: Approved) -> Outcome:
    """Reverse batches for some seconds. Raises `Unfinished` while more remain."""
    return StretchRunner(target, approved).work(lambda batching, position: _Undo(batching, approved, position))


class _Undo:
    purpose: Purpose = "undo"

    def __init__(self, batching: Batching, approved: Approved, position: Position) -> None:
        shown = approved.preview
        self._batching, self._key, self._run = batching, approved.key, shown.plan["reverses"]
        self._receipts, self._top = Receipts(batching.session, self._run), shown.plan["batch"]
        standing = self._receipts.latest(standing=True)
        # Its own receipts may be newer than `position`, which its first claim will then find.
        if not position.number and (standing is None or standing.number > self._top):
            raise Drifted("The change that it reverses is no longer as its card showed.")
        self._images = _usable(batching, Plan.of(shown), self._run)

    def choose(self, position: Position, rows: int) -> bool:
        """Each batch was sized when it ran."""
        return False

    def run(self, position: Position) -> Position:
        number = self._top + 1 - position.number
        if not self._receipts.mark_undone(number, self._key):
            raise ToolError("Another undo has reversed the rest of this change. Nothing was changed.")
        with self._batching.session.verbatim():
            done = [Restorer(self._batching, each, self._images, number).restore() for each in self._images]
        counts = [before + now[0] for before, now in zip(position.counts, done, strict=True)]
        left = [before + now[1] for before, now in zip(position.left, done, strict=True)]
        return position.model_copy(update={"counts": counts, "left": left, "finished": number == 1})

    def finish(self, position: Position) -> None:
        """Images of rows that were left alone stay until retention drops them."""
        if not any(position.left):
            with suppress(self._batching.session.driver_error):
                drop_images(self._batching, self._run)


def _usable(batching: Batching, plan: Plan, run: str) -> list[ImageTable]:
    if not plan.keeps_images:
        raise cannot_undo("no undo images were kept of it")
    found, present = images_of(batching, plan, run), set(batching.image_tables())
    for images in found:
        table, kept = images.table, images.kept
        if not present.issuperset(images.names):
            raise cannot_undo("its undo images have been pruned")
        now = {name: table.columns[name].type for name in table.stored_columns if name in kept.columns}
        # Deleting an inserted row would lose what a newer column holds.
        wider = kept.event == "insert" and len(table.stored_columns) > len(now)
        if now != kept.columns or list(table.key) != kept.key or table.flaw or wider:
            raise cannot_undo(f"the columns or the key of {table.name} have changed since")
    if why := why_triggers_prevent_undo(batching.session, [(each.table, each.kept.event) for each in found]):
        raise ToolError(f"This cannot be undone. {why} Nothing was changed.")
    return found


def _sample(batching: Batching, images: ImageTable, up_to: int) -> TableChange:
    kept, columns = images.kept, list(images.kept.columns)
    sides = [
        outcomes.cells_of(batching, images, name, f"{BATCH} <= {up_to}{only}", columns, SAMPLE_ROWS)
        for name, only in zip(images.names, [_still_there(images), ""], strict=False)
    ]
    rows = [replace(row, before=row.after, after=row.before) for row in outcomes.changes_in(images, sides)]
    return TableChange(kept.table.name, REVERSE[kept.event], rows)


def _still_there(images: ImageTable) -> str:
    return f" AND {images.has_after()}" if images.after else ""
