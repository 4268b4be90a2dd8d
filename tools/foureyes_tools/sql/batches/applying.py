"""The batches of a change: which keys each covers, and copying its rows before it changes them."""

from foureyes_tools.errors import Drifted
from foureyes_tools.results import Approved, Outcome
from foureyes_tools.sql.batches import previewing, running
from foureyes_tools.sql.batches.images import ImageTable, images_of
from foureyes_tools.sql.batches.parts import BatchParts
from foureyes_tools.sql.batches.plan import Plan
from foureyes_tools.sql.batches.receipts import Position
from foureyes_tools.sql.batches.running import CopyMismatch, StretchRunner
from foureyes_tools.sql.batches.splitting import require_one_write
from foureyes_tools.sql.changes import scripts
from foureyes_tools.sql.dialects.batches import BATCH, Batching, Insertion, Purpose
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Inexact, Values
from foureyes_tools.sql.target import Target


class _PastBound(Exception):
    def __init__(self, why: str, *, by_range: bool = False) -> None:
        super().__init__(why)
        self.by_range = by_range


def apply(target: Target, approved: Approved) -> Outcome:
    """Run batches for some seconds. Raises `Unfinished` while more remain, and `Drifted` past the card's bound."""
    shown, stretch = approved.preview, StretchRunner(target, approved)
    plan, statement = Plan.of(shown), require_one_write(scripts.load(target, shown.statement or ""))
    # Policy may forbid the undo, and then no copy is kept.
    plan.keeps_images &= shown.no_undo is None
    try:
        return stretch.work(lambda batching, position: _Change(batching, statement, plan, stretch.run, position))
    except _PastBound as past:
        rest = previewing.preview(target, shown.statement or "", shown, stretch.position)
        rest.plan["batches"]["widened"] |= past.by_range
        raise Drifted(str(past), preview=rest) from None


class _Change:
    def __init__(self, batching: Batching, statement: Statement, plan: Plan, run: str, position: Position) -> None:
        session = self._session = batching.session
        self._batching, self._plan, target = batching, plan, session.target
        try:
            self._split = split = previewing.split_of(batching, statement, plan.times)[0]
            self._parts = BatchParts(split)
        except Inexact as reason:
            raise Drifted(f"The schema has changed since the preview. {reason}") from None
        if self._parts.kept != plan.parts or previewing.triggers_of(self._parts, session) != plan.triggers:
            raise Drifted("The columns, foreign keys or triggers of its tables have changed since the preview.")
        self.purpose: Purpose = "insert" if split.write.event == "insert" else "change"
        self._first, self._last = plan.reveal(target, plan.first), plan.reveal(target, plan.last)
        self._after = plan.reveal(target, position.after) if position.after else None
        self._horizon: Values | None = None
        """The end of the keys that are being looked through."""
        self._upper: Values | None = None
        self._outside = False
        self._images = images_of(batching, plan, run) if plan.keeps_images else []
        if not position.number:
            if split.nth_match(split.compared("<", self._first)):
                raise _PastBound("Rows before its range of keys now match too.")
            for each in self._images:
                each.create()

    def choose(self, position: Position, rows: int) -> bool:
        split = self._split
        if self._after == self._last:
            self._upper, self._outside = None, split.nth_match(split.compared(">", self._last)) is not None
            if self._outside and not self._plan.widened:
                raise _PastBound("Its range of keys is done, and newer rows past it match too.", by_range=True)
            return False
        # In two steps, so that neither a stretch of keys without matches nor one full of them makes a long batch.
        if self._horizon is None or self._horizon == self._after:
            self._horizon = split.nth_row(self._up_to(self._last), running.MOST_ROWS) or self._last
        found = split.nth_match(self._up_to(self._horizon), rows)
        self._upper = found or self._horizon
        return found is not None

    def run(self, position: Position) -> Position:
        if self._upper is None:
            return position.model_copy(update={"finished": True, "outside": self._outside})
        within = self._up_to(self._upper)
        if not self._images:
            changed = self._counted(within)
        elif self.purpose == "insert":
            changed = [self._insert(within, position.number)]
        else:
            changed = self._copied(within, position.number)
        counts = [sum(pair) for pair in zip(position.counts, changed, strict=True)]
        for part, count, most in zip(self._plan.parts, counts, self._plan.counts, strict=True):
            if count > most:
                raise _PastBound(f"More rows of {part.table.name} match than the {most:,} that were approved.")
        self._after = self._upper
        after = self._plan.hide(self._session.target, self._upper)
        return position.model_copy(update={"after": after, "counts": counts})

    def finish(self, position: Position) -> None:
        """The images stay for an undo."""

    def _up_to(self, upper: Values) -> str:
        split = self._split
        lower = split.compared(">", self._after) if self._after else split.compared(">=", self._first)
        return f"{lower} AND {split.compared('<=', upper)}"

    def _counted(self, within: str) -> list[int]:
        parts = self._parts
        cascaded = {part: parts.count(part, within) for part in parts.all if part.ways}
        own = self._session.run_original(self._split.statement(within)).affected
        return [cascaded.get(part, own) for part in parts.all]

    def _insert(self, within: str, number: int) -> int:
        split, [images] = self._split, self._images
        into = images.into(images.name)
        inserted, copied = self._batching.insert_and_copy(
            Insertion(
                split.statement(within),
                split.query(within),
                images.table,
                split.given_columns,
                f"{into} SELECT {images.listed(number, 't')}",
                f"{into} VALUES ({images.listed(number, 'NEW')})",
            )
        )
        if inserted != copied:
            raise CopyMismatch
        return inserted

    def _copied(self, within: str, number: int) -> list[int]:
        """Copying locks each row, parents first, so that nobody can change it or give it a new child."""
        session, split, parts = self._session, self._split, self._parts
        images = dict(zip(parts.all, self._images, strict=True))
        own = images[parts.own]
        with self._batching.copying():
            if split.write.joined:
                counts = {parts.own: self._copy(own, number, parts.matching(within)("t"))}
            else:
                found = f"{split.matches(own.listed(number, split.alias), within)} {session.lock(split.alias)}"
                counts = {parts.own: session.run_original(f"{own.into(own.name)} {found}").affected}
            for part in (each for each in parts.all if each.ways):
                conditions = parts.conditions(part, lambda alias: own.has(number, alias))
                counts[part] = sum(self._copy(images[part], number, each) for each in conditions)
        # Other tables are not locked, so they could make it pick other rows than those just copied.
        if split.others or split.write.functions:
            within += f" AND {own.has(number, split.alias)}"
        if session.run_original(split.statement(within)).affected != counts[parts.own]:
            raise CopyMismatch
        for each in (images[part] for part in parts.all if images[part].after and counts[part]):
            with self._batching.copying():
                session.run(
                    f"{each.into(each.after or '')} SELECT {each.listed(number, 't')} FROM {each.name} AS i "
                    f"CROSS JOIN {each.table.sql} AS t WHERE i.{BATCH} = {number} AND {each.same_key('t', 'i')}"
                )
        return [counts[part] for part in parts.all]

    def _copy(self, images: ImageTable, number: int, condition: str) -> int:
        session = self._session
        found = f"SELECT {images.listed(number, 't')} FROM {images.table.sql} AS t WHERE {condition}"
        return session.run_original(f"{images.into(images.name)} {found} {session.lock('t')}").affected
