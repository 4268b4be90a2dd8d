"""Carrying out an undo: put the rows back, look at what that really did, mend it, and look again.

Nothing here predicts what a trigger, cascade or rule will do. The undo ends when its own capture shows the rows that
it wanted and no other difference, or else it is rolled back.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Sequence
from typing import NamedTuple

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.capture import Captured
from foureyes_tools.sql.changes.undoing import timestamps
from foureyes_tools.sql.changes.undoing.reversal import Place, Reversal
from foureyes_tools.sql.changes.undoing.triggers import may_fire
from foureyes_tools.sql.changes.undoing.writer import Writer, as_updates
from foureyes_tools.sql.changes.undoing.writes import (
    Identity,
    RowWrite,
    by_table,
    content_of,
    events_of,
    gained,
    key_of,
    lost,
    net,
)
from foureyes_tools.sql.tables import Table, Values

_MOST_ROUNDS = 16
"""Each round mends one more link of a chain of triggers. Triggers that undo each other's work never end."""

Spot = tuple[Table, Values, str | None]
"""A column of the row with this key, or without a column, the whole row with these values."""
Effects = dict[Spot, object]
"""For a column of an updated row, its new value. For a whole row, how many copies were added or taken away."""


class Restored(NamedTuple):
    captured: Captured
    done: Sequence[RowWrite]
    set_again: Sequence[RowWrite]
    """From the value that a trigger insisted on to the one that was wanted."""


class _Look(NamedTuple):
    captured: Captured
    done: Sequence[RowWrite]
    """What the undo has changed so far, apart from what triggers have added to logs."""
    complete: bool
    """Deferred triggers have run, and deferred checks have passed."""


class _Unrestorable(ToolError):
    def __init__(self, reason: str) -> None:
        super().__init__(
            f"The undo was rolled back, because {reason}. Nothing was changed. Ask for the change you want."
        )


class Restoration:
    def __init__(self, reversal: Reversal) -> None:
        self._reversal, self._session, self._capture = reversal, reversal.session, reversal.capture
        self._writer = Writer(reversal.stored, self._capture.sent)
        self._wanted = list(reversal.writes)
        self._unsettled = reversal.free | set(reversal.moved)
        self._start = {
            (each.table, each.table.key_of(each.before)): each.before for each in self._wanted if each.before
        }
        self._updated: set[Identity] = set()
        self._seen = _Look(Captured(), [], complete=True)

    def run(self) -> Restored:
        self._name_rows()
        with self._capture:
            self._session.defer_constraints()
            # Rows that triggers wrote come second, so that the triggers have their turn at taking them back.
            self._restore(self._own_rows())
            self._check_moved_numbers()
            self._check_side_effects()
            self._restore(lambda write: True)
            self._try_timestamps()
            if not self._seen.complete:
                self._capture.difference()  # It raises what a deferred constraint has to say.
                raise _Unrestorable("a deferred constraint refused it")
        return Restored(self._seen.captured, self._seen.done, self._remaining())

    def _name_rows(self) -> None:
        capture = self._capture
        for table, writes in by_table(self._wanted).items():
            held = [each.before for each in writes if each.before]
            keys = [key_of(table, image) for each in writes for image in each.images]
            capture.know(table, (image for image in held if key_of(table, image)))
            capture.expect(table, filter(None, keys))
            if None in keys or self._passes_keys_on(table, writes):
                capture.reach.add_unnamed(table, events_of(writes)[table])
            # SQLite has to be told beforehand of every table that a later round may write to, and watches them cheaply.
            if self._session.target.dialect == "sqlite":
                capture.reach.add_unnamed(table, ("insert", "update", "delete"))

    def _passes_keys_on(self, table: Table, writes: Sequence[RowWrite]) -> bool:
        """Whether one row takes over another's key, so that cascades may move rows which the receipt does not name."""
        keys = (
            self._session.children(table) if len(writes) > 1 and any(each.event == "update" for each in writes) else ()
        )
        return any(
            {gained(each, key.referenced) for each in writes} & {lost(each, key.referenced) for each in writes} - {None}
            for key in keys
        )

    def _own_rows(self) -> Callable[[RowWrite], bool]:
        own = {row for each in self._wanted if not self._reversal.is_by_triggers(each.table) for row in each.identities}
        return lambda write: not own.isdisjoint(write.identities)

    def _restore(self, chosen: Callable[[RowWrite], bool]) -> None:
        writer, wanted = self._writer, {row for each in self._wanted for row in each.identities}
        detours = [writer.unlink, writer.vacate, writer.replace] * 2
        widened, earlier = False, None
        for _ in range(_MOST_ROUNDS + len(detours)):
            remaining = [each for each in self._remaining() if not self._is_set_again(each)]
            writes = list(filter(chosen, remaining))
            if not writes:
                return
            if widened:
                writes = [each for each in remaining if chosen(each) or not each.after or wanted & each.identities]
            refused = self._write(writes)
            passed = {id(each) for each in writes} - {id(each) for each in refused}
            self._updated |= {row for each in writes if each.before and id(each) in passed for row in each.identities}
            if len(refused) == len(writes) or writes == earlier:
                if not widened:
                    widened = True  # What a trigger wrote may be in the way.
                elif refused and detours:
                    self._watch_closely(refused)
                    detours.pop(0)(refused)
                else:
                    break
            earlier = writes
            self._look()
        if writer.refusal:
            raise writer.refusal
        raise _Unrestorable(
            f"{_listing(writes)} would not take the earlier value. A trigger or a changed column type may be the cause"
        )

    def _write(self, writes: Sequence[RowWrite]) -> list[RowWrite]:
        for table, events in events_of(writes).items():
            self._capture.reach.add_named(table, events)
        return self._writer.write(writes)

    def _watch_closely(self, writes: Iterable[RowWrite]) -> None:
        """A detour may give rows keys that nobody has named, and cascade from there."""
        for table, members in by_table(each for each in writes if each.event == "update").items():
            self._capture.reach.add_named(table, ("insert", "delete"))
            if self._session.children(table) or any(each.changed.intersection(table.key) for each in members):
                self._capture.reach.add_unnamed(table, ("update", "delete"))

    def _look(self) -> None:
        """Deferred triggers run now, unless a deferred key is not yet satisfied."""
        found: list[Captured] = []
        complete = self._writer.passes(lambda: found.append(self._capture.difference()))
        captured = found[0] if complete else self._capture.difference(final=False)
        self._session.defer_constraints()
        if captured.unseen:
            raise _Unrestorable(f"it could not be checked. {captured.unseen.removesuffix('.')}")
        for table, counted in captured.counted.items():
            if not counted.only_added or any(each.table == table for each in self._wanted):
                raise _Unrestorable(f"it could not be checked: {table.name} {counted.why}")
        restored = {row for each in self._wanted if each.after for row in each.identities}
        done = [
            each
            for each in net(RowWrite(table, *row) for table, rows in captured.rows.items() for row in rows)
            if each.before or each.identities & restored or not self._reversal.is_log(each.table)
        ]
        self._seen = _Look(captured, done, complete)

    def _remaining(self) -> list[RowWrite]:
        left = net([*self._wanted, *(each.reversed() for each in self._seen.done)], follow_keys=True)
        return [write for write in map(self._without_unsettled, as_updates(left)) if write.changed]

    def _without_unsettled(self, write: RowWrite) -> RowWrite:
        table, before, after = write
        if not (before and after and self._unsettled):
            return write
        left = {
            name: before[name] for name in write.changed if Place(table, table.key_of(after), name) in self._unsettled
        }
        return write._replace(after={**after, **left})

    def _is_set_again(self, write: RowWrite) -> bool:
        """Whether the row is right but for values that its update triggers choose."""
        table, now, reversal = write.table, write.images[0], self._reversal
        if write.event != "update" or not may_fire(self._session, table, "update"):
            return False
        tried, start = not write.identities.isdisjoint(self._updated), self._start.get((table, table.key_of(now)), {})
        for name in write.changed:
            shown = reversal.shown(table, name, now)
            # A clock of whole seconds may give the change and its undo the same time.
            anew = start.get(name) != now[name] or (
                tried and not (reversal.is_written(table, name) and "." in str(shown))
            )
            if not (anew if timestamps.is_now(shown) else tried and name in reversal.set_again(table)):
                return False
        return True

    def _try_timestamps(self) -> None:
        """A trigger may set a column only when another changes, or only on insert. So each gets one try by itself."""
        writes = self._remaining()
        if not writes:
            return
        earlier = self._seen
        with self._writer.savepoint() as take_back:
            self._write(writes)
            try:
                self._look()
                self._restore(lambda write: True)
                helped = bool(_places(writes) - _places(self._remaining()))
            except _Unrestorable:
                helped = False
            if not helped:
                take_back()
                self._seen = earlier

    def _check_moved_numbers(self) -> None:
        """Only the triggers know what a change's share of such a number is. Here they must agree with the receipt."""
        if not self._reversal.moved:
            return
        now = {(each.table, each.table.key_of(each.after)): each.after for each in self._seen.done if each.after}
        for (table, key, name), expected in self._reversal.moved.items():
            if (row := now.get((table, key))) is None or self._reversal.number(table, name, row) != expected:
                raise _Unrestorable(
                    f"{table.name}.{name} has changed since, and its triggers did not take back this change's share"
                )
        self._accept({(table, key, name) for table, key, name in self._reversal.moved})
        self._unsettled -= set(self._reversal.moved)

    def _check_side_effects(self) -> None:
        """Triggers have changed something that the receipt does not have. Is that to be mended, or is it right?

        Making the change again tells. If that leaves the value alone, so did the change, and it is mended. If that
        takes it back, the change has a share in it today: one that an older receipt left out, or that it had not then.
        """
        planned = _places(self._wanted) | set(self._unsettled)
        rows = {row for each in self._wanted if each.event != "update" or not each.table.key for row in each.identities}
        rows |= {row for each in self._wanted if len(each.identities) > 1 for row in each.identities}

        def side_effects() -> Effects:
            found = self._effects(each for each in self._seen.done if rows.isdisjoint(each.identities))
            return {place: value for place, value in found.items() if place not in planned}

        found, captured = side_effects(), self._reversal.images.captured
        if captured and (
            gone := [table for (table, _, name), n in found.items() if table.key and not name and n == -1]
        ):
            raise _Unrestorable(f"it would delete rows of {gone[0].name} that the change never touched")
        if captured and not any(name or count != 1 for (_, _, name), count in found.items()):
            return
        if not captured and not self._capture.reach.runs_code and not self._change_ran_code():
            return
        again = self._made_again(side_effects)
        shares = {place for place in found if place not in again and not self._belongs_to_restored_row(place)}
        if captured:
            shares = {place for place in shares if place[2] or found[place] != 1}
            unclear = shares
        else:
            unclear = {place for place in again if again[place] != found.get(place)}
        if unclear:
            names = display.listing(sorted({".".join(filter(None, (table.name, name))) for table, _, name in unclear}))
            why = "other changes have moved it since" if captured else "its receipt, of an older kind, does not have it"
            raise _Unrestorable(f"triggers keep {names}, and the right value cannot be told: {why}")
        self._accept(shares)

    def _change_ran_code(self) -> bool:
        return any(self._session.triggers(table) != [] for table in by_table(self._wanted))

    def _belongs_to_restored_row(self, place: Spot) -> bool:
        """Such as the profile that an insert trigger makes. Had it been there, the receipt would have it."""
        table, _, name = place
        restored = {each.table.id for each in self._wanted if each.before is None}
        return name is None and any(key.parent in restored for key in table.parents)

    def _made_again(self, observe: Callable[[], Effects]) -> Effects:
        earlier = self._seen
        with self._writer.savepoint() as take_back:
            refused = self._write([each.reversed() for each in self._reversal.direct if each.changed])
            if refused and not self._reversal.images.captured:
                raise _Unrestorable("its receipt is of an older kind, and what its triggers did could not be found out")
            self._look()
            observed = observe()
            take_back()
        self._seen = earlier
        return observed

    def _effects(self, writes: Iterable[RowWrite]) -> Effects:
        effects: Effects = {}
        copies: Counter[Spot] = Counter()
        for write in writes:
            table, before, after = write
            if before and after:
                for name in write.changed - table.stamped_columns - self._reversal.set_again(table):
                    if not timestamps.is_now(self._reversal.shown(table, name, after)):
                        effects[table, table.key_of(after), name] = after[name]
            else:
                copies[table, content_of(write.images[0], table.stored_columns), None] += 1 if after else -1
        return {**effects, **copies}

    def _accept(self, places: Collection[Spot]) -> None:
        """What triggers have made of these is right, and so becomes part of what is wanted."""
        wanted = {(each.table, each.table.key_of(each.after)): n for n, each in enumerate(self._wanted) if each.after}
        for write in self._seen.done:
            table, before, after = write
            if not (before and after):
                if (table, content_of(write.images[0], table.stored_columns), None) in places:
                    self._wanted.append(write)
                continue
            key = table.key_of(after)
            if values := {name: after[name] for name in write.changed if (table, key, name) in places}:
                if (number := wanted.get((table, key))) is None:
                    self._wanted.append(RowWrite(table, before, {**before, **values}))
                else:
                    planned = self._wanted[number]
                    self._wanted[number] = planned._replace(after={**(planned.after or {}), **values})


def _places(writes: Iterable[RowWrite]) -> set[Spot]:
    return {(each.table, each.table.key_of(each.after), name) for each in writes if each.after for name in each.changed}


def _listing(writes: Iterable[RowWrite]) -> str:
    names = (
        f"{each.table.name}.{name}" if name else f"a row of {each.table.name}"
        for each in writes
        for name in (sorted(each.changed) if each.event == "update" else [""])
    )
    return display.listing(list(dict.fromkeys(names)))
