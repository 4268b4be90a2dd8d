"""An order of writes that unique and foreign keys allow."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter

from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.undoing.writes import RowWrite, gained, lost
from foureyes_tools.sql.tables import Table, Values

_Numbered = Sequence[tuple[int, RowWrite]]


def in_order(session: ChangeSession, writes: Sequence[RowWrite]) -> Iterator[list[RowWrite]]:
    """Groups whose writes wait only for earlier groups. Writes that wait for each other come last, together.

    A write that ON UPDATE CASCADE is about to make is left out.
    """
    tables: defaultdict[Table, list[tuple[int, RowWrite]]] = defaultdict(list)
    for number, write in enumerate(writes):
        tables[write.table].append((number, write))
    order: TopologicalSorter[int] = TopologicalSorter(dict.fromkeys(range(len(writes)), ()))
    following = set()

    def add(later: int, earlier: int | None) -> None:
        if earlier not in (None, later):
            order.add(later, earlier or 0)

    for table, members in tables.items():
        for columns in {tuple(table.key), *(tuple(unique.columns) for unique in table.uniques)} - {()}:
            freeing = _losing(members, columns)
            for values, number in _gaining(members, columns).items():
                add(number, freeing.get(values))
        for key in table.parents:
            parent = session.table(key.parent)
            parents = tables.get(parent, []) if parent else []
            providing, withdrawing = _gaining(parents, key.referenced), _losing(parents, key.referenced)
            for number, write in members if parents else ():
                add(number, providing.get(gained(write, key.columns) or ()))
                if (leaving := withdrawing.get(lost(write, key.columns) or ())) in (None, number):
                    continue
                if key.on_update == "CASCADE" and writes[leaving or 0].after and write.after:
                    following.add(number)
                else:
                    add(leaving or 0, number)

    with suppress(CycleError):
        order.prepare()
    left = dict(enumerate(writes))
    while ready := order.get_ready():
        yield [left.pop(number) for number in sorted(ready) if number not in following]
        order.done(*ready)
    yield [write for number, write in left.items() if number not in following]


def _gaining(members: _Numbered, columns: Sequence[str]) -> dict[Values, int]:
    return {values: number for number, write in members if (values := gained(write, columns))}


def _losing(members: _Numbered, columns: Sequence[str]) -> dict[Values, int]:
    return {values: number for number, write in members if (values := lost(write, columns))}
