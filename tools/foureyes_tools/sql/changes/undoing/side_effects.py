"""Judging what an undo's triggers did to values for which the receipt has no answer."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property

from foureyes_tools.sql.changes import display, siblings
from foureyes_tools.sql.changes.undoing import timestamps
from foureyes_tools.sql.changes.undoing.transaction import UndoTransaction, Unrestorable
from foureyes_tools.sql.changes.undoing.writes import RowWrite, ValuePlace, by_table, content_of, places_of
from foureyes_tools.sql.tables import Image, Table, TableId, Value, Values

_AGGREGATE = re.compile(r"(?i)\b(count|sum|min|max|avg|exists|bool_or|bool_and|\w+_agg|group_concat)\s*\(")

Effects = dict[ValuePlace, Value | int]
"""For a column, its new value. For a whole row, how many copies were added, or below zero, taken away."""


def wanted_after_triggers(transaction: UndoTransaction) -> list[RowWrite]:
    """The reversal's writes, with what the triggers have rightly done. Whatever else they did is to be mended.

    Ask once the rows of the statements and their cascades are back, and before anything is mended.
    """
    reversal = transaction.reversal
    _check_moved_numbers(transaction)
    judge = _Judge(transaction)
    right = set(reversal.moved)
    if reversal.images.captured:
        judge.require_mendable()
        judge.require_unshared()
    elif any(reversal.session.triggers(table) != [] for table in by_table(reversal.writes)):
        right |= judge.taken_back()
    return _including(reversal.writes, transaction.seen.done, right)


def _check_moved_numbers(transaction: UndoTransaction) -> None:
    """Only the triggers know a change's share of a number today. They must agree with what it was then."""
    reversal = transaction.reversal
    rows = {(each.table, each.table.key_of(each.after)): each.after for each in transaction.seen.done if each.after}
    for (table, key, name), expected in reversal.moved.items():
        if (row := rows.get((table, key))) is None or reversal.number(table, name, row) != expected:
            raise Unrestorable(
                f"{table.name}.{name} has changed since, and its triggers did not take back this change's share"
            )


class _Judge:
    """It makes the change again. A value that this leaves alone is one that the change had no share in."""

    def __init__(self, transaction: UndoTransaction) -> None:
        self._transaction, self._reversal = transaction, transaction.reversal
        writes = self._reversal.writes
        self._planned = places_of(writes) | self._reversal.free | set(self._reversal.moved)
        whole = (
            each
            for each in writes
            if each.event != "update" or len(each.identities) > 1 or (each.table, ()) in each.identities
        )
        self._planned_rows = {row for each in whole for row in each.identities}
        self._found = self._effects()

    def require_mendable(self) -> None:
        """The receipt says that the change left these values alone. That has to hold today as well."""
        removed = [place for place, count in self._found.items() if isinstance(count, int) and count < 0]
        if keyed := [place.table.name for place in removed if place.table.key]:
            raise Unrestorable(f"it would delete rows of {keyed[0]} that the change never touched")
        if altered := {*removed, *(place for place in self._found if place.column)}:
            _refuse(altered - self._made_again().keys(), "other changes have moved it since")

    def require_unshared(self) -> None:
        """A maximum or a flag may be as the change left it only because later rows would have made it the same."""
        if doubted := dict(self._doubted()):
            with self._changed_again():
                rows = self._rows_now()
            # A sum would have moved had later rows added to it. It shows itself by taking the change's share again.
            same = [place for place, left in doubted.items() if rows.get(place[:2], {}).get(place.column, left) == left]
            _refuse(same, "other rows that it depends on may have changed since")

    def _doubted(self) -> Iterator[tuple[ValuePlace, Value]]:
        """Values that the undo's triggers have not put back, each as the change left it."""
        reversal, rows = self._reversal, self._rows_now()
        aggregates = _AGGREGATE.search(" ".join(reversal.capture.reach.bodies))
        for write in (each for each in reversal.writes if each.event == "update"):
            table, (left, wanted) = write.table, write.images
            if not reversal.is_by_triggers(table) and table.id not in reversal.images.written:
                continue
            key = table.key_of(wanted)
            now = rows.get((table, key), left)
            for name in write.changed - table.stamped_columns - reversal.set_again(table):
                if now[name] == wanted[name] or reversal.is_written(table, name):
                    continue
                changed = self._siblings_changed.get((table.id, key), aggregates and now[name] != left[name])
                if changed and not timestamps.is_now(reversal.shown(table, name, left)):
                    yield ValuePlace(table, key, name), left[name]

    @cached_property
    def _siblings_changed(self) -> dict[tuple[TableId, Values], bool]:
        reversal, writes = self._reversal, by_table(self._reversal.writes)
        found: dict[tuple[TableId, Values], bool] = {}
        for each in reversal.images.siblings:
            table = reversal.session.require_table(each.table)
            own = {key for write in writes[table] for _, key in write.identities}
            for key, changed in siblings.changed_since(reversal.capture, each, own).items():
                found[each.parent, key] = changed or found.get((each.parent, key), False)
        return found

    def _rows_now(self) -> dict[tuple[Table, Values], Image]:
        done = self._transaction.seen.done
        return {(each.table, each.table.key_of(each.after)): each.after for each in done if each.after}

    def taken_back(self) -> set[ValuePlace]:
        """For a receipt of format 1: the effects that cancel those which the change must have had."""
        again = self._made_again()
        unanswered = [place for place, value in again.items() if value != self._found.get(place)]
        _refuse(unanswered, "its receipt, of an older kind, does not have it")
        # A row that belongs to a restored one, such as a profile, would be in the receipt had it been there.
        restored = {each.table.id for each in self._reversal.writes if each.before is None}
        return {
            place
            for place in self._found.keys() - again.keys()
            if place.column or not any(key.parent in restored for key in place.table.parents)
        }

    def _made_again(self) -> Effects:
        with self._changed_again():
            return self._effects()

    @contextmanager
    def _changed_again(self) -> Iterator[None]:
        with self._transaction.trial() as take_back:
            refused = self._transaction.write([each.reversed() for each in self._reversal.direct if each.changed])
            if refused and not self._reversal.images.captured:
                raise Unrestorable("its receipt is of an older kind, and what its triggers did could not be found out")
            self._transaction.look()
            yield
            take_back()

    def _effects(self) -> Effects:
        reversal = self._reversal
        effects: Effects = {}
        copies: Counter[ValuePlace] = Counter()
        for write in (each for each in self._transaction.seen.done if self._planned_rows.isdisjoint(each.identities)):
            table, before, after = write
            if not (before and after):
                copies[_whole(write)] += 1 if after else -1
                continue
            for name in write.changed - table.stamped_columns - reversal.set_again(table):
                place = ValuePlace(table, table.key_of(after), name)
                if place not in self._planned and not timestamps.is_now(reversal.shown(table, name, after)):
                    effects[place] = after[name]
        return {**effects, **copies}


def _whole(write: RowWrite) -> ValuePlace:
    return ValuePlace(write.table, content_of(write.images[0], write.table.stored_columns), "")


def _refuse(unclear: Collection[ValuePlace], why: str) -> None:
    if unclear:
        names = sorted({f"{table.name}.{name}" if name else table.name for table, _, name in unclear})
        raise Unrestorable(f"triggers keep {display.listing(names)}, and the right value cannot be told: {why}")


def _including(writes: Sequence[RowWrite], done: Iterable[RowWrite], places: Collection[ValuePlace]) -> list[RowWrite]:
    wanted = list(writes)
    numbers = {(each.table, each.table.key_of(each.after)): n for n, each in enumerate(wanted) if each.after}
    for write in done if places else ():
        table, before, after = write
        if not (before and after):
            wanted += [write] * (_whole(write) in places)
            continue
        key = table.key_of(after)
        values = {name: after[name] for name in write.changed if (table, key, name) in places}
        if (number := numbers.get((table, key))) is not None:
            wanted[number] = wanted[number]._replace(after={**(wanted[number].after or {}), **values})
        elif values:
            wanted.append(RowWrite(table, before, {**before, **values}))
    return wanted
