"""Carrying out an undo: put the rows back, look at what that really did, mend it, and look again.

Nothing here predicts what a trigger, cascade or rule will do. The undo ends when its own capture shows the rows that
it wanted and no other difference, or else it is rolled back.
"""

from collections.abc import Collection, Iterable, Sequence
from typing import NamedTuple

from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.undoing import timestamps
from foureyes_tools.sql.changes.undoing.reversal import Reversal
from foureyes_tools.sql.changes.undoing.side_effects import wanted_after_triggers
from foureyes_tools.sql.changes.undoing.transaction import Look, UndoTransaction, Unrestorable
from foureyes_tools.sql.changes.undoing.triggers import may_fire
from foureyes_tools.sql.changes.undoing.writer import as_updates
from foureyes_tools.sql.changes.undoing.writes import Identity, RowWrite, ValuePlace, net, places_of

_MOST_ROUNDS = 20
"""Each round mends one more link of a chain of triggers. Triggers that undo each other's work never end."""


class Restored(NamedTuple):
    seen: Look
    set_again: Sequence[RowWrite]
    """From the value that a trigger insisted on to the one that was wanted."""


class Restoration:
    def __init__(self, reversal: Reversal) -> None:
        self._reversal = reversal
        self._transaction = UndoTransaction(reversal)
        self._wanted = reversal.writes
        self._left_to_triggers = reversal.free | set(reversal.moved)
        self._start = {(table, table.key_of(before)): before for table, before, _ in self._wanted if before}
        self._updated: set[Identity] = set()

    def run(self) -> Restored:
        with self._transaction.watching():
            # Rows that triggers wrote come second, so that the triggers have their turn at taking them back.
            self._restore(_identities(each for each in self._wanted if not self._reversal.is_by_triggers(each.table)))
            self._wanted = wanted_after_triggers(self._transaction)
            self._left_to_triggers = self._reversal.free
            self._restore()
            self._try_once_more()
        return Restored(self._transaction.seen, self._remaining())

    def _restore(self, only: Collection[Identity] | None = None) -> None:
        transaction, writer = self._transaction, self._transaction.writer
        detours = [writer.unlink, writer.vacate, writer.replace, transaction.make_room] * 2
        stuck, earlier = False, None
        for _ in range(_MOST_ROUNDS):
            remaining = [each for each in self._remaining() if not self._is_set_again(each)]
            writes = [each for each in remaining if only is None or any(row in only for row in each.identities)]
            if not writes:
                return
            if stuck and only is not None:
                # What a trigger wrote may be in the way. Its updates of other rows have yet to be judged.
                wanted = _identities(self._wanted)
                writes = [each for each in remaining if not each.after or each.identities & wanted]
            refused = transaction.write(writes)
            self._updated |= _identities(each for each in writes if each.before) - _identities(refused)
            in_vain, earlier = len(refused) == len(writes) or writes == earlier, writes
            if in_vain and stuck:
                if not refused or not detours or refused[0].table.narrowed:
                    break
                transaction.watch_closely(refused)
                detours.pop(0)(refused)
                earlier = None
            stuck |= in_vain
            transaction.look()
        raise writer.refusal or Unrestorable(
            f"{_listing(writes)} would not take the earlier value. A trigger or a changed column type may be the cause"
        )

    def _try_once_more(self) -> None:
        """A trigger may set a column only when another changes, or only on insert. So each gets a try by itself."""
        if not (writes := self._remaining()):
            return
        with self._transaction.trial() as take_back:
            self._transaction.write(writes)
            try:
                self._transaction.look()
                self._restore()
                helped = bool(places_of(writes) - places_of(self._remaining()))
            except Unrestorable:
                helped = False
            if not helped:
                take_back()

    def _remaining(self) -> list[RowWrite]:
        left = net([*self._wanted, *(each.reversed() for each in self._transaction.seen.done)], follow_keys=True)
        return [write for write in map(self._sparing, as_updates(left)) if write.changed]

    def _sparing(self, write: RowWrite) -> RowWrite:
        table, before, after = write
        if not (before and after and self._left_to_triggers):
            return write
        names = (
            name for name in write.changed if ValuePlace(table, table.key_of(after), name) in self._left_to_triggers
        )
        return write._replace(after={**after, **{name: before[name] for name in names}})

    def _is_set_again(self, write: RowWrite) -> bool:
        """Whether the row is right but for values that its update triggers choose."""
        table, now, reversal = write.table, write.images[0], self._reversal
        if write.event != "update" or not may_fire(reversal.session, table, "update"):
            return False
        tried, start = not write.identities.isdisjoint(self._updated), self._start.get((table, table.key_of(now)), {})
        for name in write.changed:
            if timestamps.is_now(shown := reversal.shown(table, name, now)):
                # One that stands where a statement put it may be pinned there. But whole seconds can repeat.
                pinned = reversal.is_written(table, name) and "." in str(shown)
                chosen = start.get(name) != now[name] or (tried and not pinned)
            else:
                chosen = tried and name in reversal.may_insist_on(table)
            if not chosen:
                return False
        return True


def _identities(writes: Iterable[RowWrite]) -> set[Identity]:
    return {row for each in writes for row in each.identities}


def _listing(writes: Iterable[RowWrite]) -> str:
    names = (
        f"{each.table.name}.{name}" if name else f"a row of {each.table.name}"
        for each in writes
        for name in (sorted(each.changed) if each.event == "update" else [""])
    )
    return display.listing(list(dict.fromkeys(names)))
