"""Judging what an undo's triggers did to values for which the receipt has no answer."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence

from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.undoing import timestamps
from foureyes_tools.sql.changes.undoing.attempt import Attempt, Unrestorable
from foureyes_tools.sql.changes.undoing.writes import Place, RowWrite, by_table, content_of, places_of
from foureyes_tools.sql.tables import Value

Effects = dict[Place, Value | int]
"""For a column, its new value. For a whole row, how many copies were added, or below zero, taken away."""


def wanted_after_triggers(attempt: Attempt) -> list[RowWrite]:
    """The reversal's writes, with what the triggers have rightly done. Whatever else they did is to be mended.

    Ask once the rows of the statements and their cascades are back, and before anything is mended.
    """
    reversal = attempt.reversal
    _check_moved_numbers(attempt)
    judge = _Judge(attempt)
    right = set(reversal.moved)
    if reversal.images.captured:
        judge.require_mendable()
    elif any(reversal.session.triggers(table) != [] for table in by_table(reversal.writes)):
        right |= judge.taken_back()
    return _including(reversal.writes, attempt.seen.done, right)


def _check_moved_numbers(attempt: Attempt) -> None:
    """Only the triggers know a change's share of a number today. They must agree with what it was then."""
    reversal = attempt.reversal
    rows = {(each.table, each.table.key_of(each.after)): each.after for each in attempt.seen.done if each.after}
    for (table, key, name), expected in reversal.moved.items():
        if (row := rows.get((table, key))) is None or reversal.number(table, name, row) != expected:
            raise Unrestorable(
                f"{table.name}.{name} has changed since, and its triggers did not take back this change's share"
            )


class _Judge:
    """It makes the change again. A value that this leaves alone is one that the change had no share in."""

    def __init__(self, attempt: Attempt) -> None:
        self._attempt, self._reversal = attempt, attempt.reversal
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

    def taken_back(self) -> set[Place]:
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
        with self._attempt.trial() as take_back:
            refused = self._attempt.write([each.reversed() for each in self._reversal.direct if each.changed])
            if refused and not self._reversal.images.captured:
                raise Unrestorable("its receipt is of an older kind, and what its triggers did could not be found out")
            self._attempt.look()
            effects = self._effects()
            take_back()
        return effects

    def _effects(self) -> Effects:
        reversal = self._reversal
        effects: Effects = {}
        copies: Counter[Place] = Counter()
        for write in (each for each in self._attempt.seen.done if self._planned_rows.isdisjoint(each.identities)):
            table, before, after = write
            if not (before and after):
                copies[_whole(write)] += 1 if after else -1
                continue
            for name in write.changed - table.stamped_columns - reversal.set_again(table):
                place = Place(table, table.key_of(after), name)
                if place not in self._planned and not timestamps.is_now(reversal.shown(table, name, after)):
                    effects[place] = after[name]
        return {**effects, **copies}


def _whole(write: RowWrite) -> Place:
    return Place(write.table, content_of(write.images[0], write.table.stored_columns), "")


def _refuse(unclear: Collection[Place], why: str) -> None:
    if unclear:
        names = sorted({f"{table.name}.{name}" if name else table.name for table, _, name in unclear})
        raise Unrestorable(f"triggers keep {display.listing(names)}, and the right value cannot be told: {why}")


def _including(writes: Sequence[RowWrite], done: Iterable[RowWrite], places: Collection[Place]) -> list[RowWrite]:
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
