"""What a change leaves behind so that it can be found by table and key, and what finding it gives."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Literal

from foureyes_tools.preview import Cell, Kind, RowChange, TableChange

MOST_KEYS = 10_000
"""For one step. With the next limit, it bounds what a change of any size adds to its receipt and to the store."""
_MOST_KEY_CHARACTERS = 500_000

Key = tuple[str, ...]
"""A row's key, as a card shows its values."""
Cause = Literal["", "cascade", "trigger"]


@dataclass(frozen=True)
class Written:
    """The rows of one table that a step wrote in one way. It has no value but their keys."""

    table: str | None
    """None for tables that cannot be named."""
    kinds: Sequence[Kind]
    cause: Cause = ""
    schema: str = ""
    """Empty where it is not known."""
    keys: Sequence[Key] = ()
    complete: bool = False
    """No other row was written."""
    between: tuple[int, int] | None = None
    """Where it is not complete: the other rows' keys start with a whole number in this range."""
    new_keys: bool = False
    """The key of a row was changed."""


@dataclass(frozen=True)
class PastChange:
    """One step of a request, as far as it concerns the table or row that was asked about."""

    request: int
    at: float
    what: str
    certain: bool
    requester: str
    approvers: Sequence[str]
    """By name."""
    statement: str
    rows: Sequence[RowChange] = ()
    remarks: Sequence[str] = ()
    link: str | None = None


def keys_of(row: RowChange) -> list[Key | None]:
    """Two if the key itself was changed. None stands for one that is not shown."""
    after = {name: row.after.get(name, cell) for name, cell in row.key.items()}
    return list(dict.fromkeys([_key(row.key), _key(after)]))


def written_in(changes: Iterable[TableChange], keyed: Collection[tuple[str, str]] | None = None) -> Iterator[Written]:
    """`keyed` has the schema and name of each table with a key, if known. The smallest tables get their keys first."""
    room, characters = MOST_KEYS, _MOST_KEY_CHARACTERS
    for change in sorted(changes, key=lambda each: len(each.rows)):
        has_key = keyed is None or (change.schema, change.table) in keyed
        found = [key for row in change.rows for key in keys_of(row)] if has_key else [None]
        keys = [key for key in dict.fromkeys(found) if key]
        size = sum(len(value) for key in keys for value in key)
        fits, known = len(keys) <= room and size <= characters, None not in found
        if fits:
            room, characters = room - len(keys), characters - size
        yield Written(
            change.table,
            [change.kind],
            "trigger" if change.by_trigger else "cascade" if change.cascade else "",
            change.schema,
            keys if fits else (),
            complete=fits and known,
            between=range_of([key[0] for key in keys]) if known and not fits else None,
            new_keys=has_key and len(found) > len(change.rows),
        )


def whole_number(cell: Cell) -> int | None:
    """Only in the form that a server gives, so that it sorts as the server's own value does."""
    if isinstance(cell, str) and len(cell) < 30 and cell.removeprefix("-").isdecimal() and str(int(cell)) == cell:
        return int(cell)
    return None


def range_of(cells: Iterable[Cell]) -> tuple[int, int] | None:
    found = list(map(whole_number, cells))
    numbers = [each for each in found if each is not None]
    return (min(numbers), max(numbers)) if numbers and len(numbers) == len(found) else None


def _key(cells: Mapping[str, Cell]) -> Key | None:
    values = tuple(cell for cell in cells.values() if isinstance(cell, str))
    return values if values and len(values) == len(cells) else None
