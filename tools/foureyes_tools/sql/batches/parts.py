"""The tables that a batch changes: the statement's own, and those that foreign keys carry a delete on to."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from foureyes_tools.sql.batches.plan import Kept
from foureyes_tools.sql.batches.splitting import Split, refusal
from foureyes_tools.sql.changes import display, warnings
from foureyes_tools.sql.tables import PASSIVE, Event, ForeignKey, Table

RowCondition = Callable[[str], str]
"""Gives the condition that the row with this alias is one of them."""
_MOST_WAYS = 200


@dataclass(eq=False)
class BatchPart:
    table: Table
    event: Event
    ways: list[tuple["BatchPart", ForeignKey]] = field(default_factory=list)
    """The foreign keys that lead here. The statement's own part has none."""
    is_loop: bool = False
    """It leads back to a table on the way to it, so that one batch could change the rows of another."""


class BatchParts:
    """Parents come before their children, and updates last. That is the order in which an undo restores them."""

    def __init__(self, split: Split) -> None:
        self._split, self._session = split, split.session
        self.own = BatchPart(split.write.table, split.write.event)
        self.blockers: list[BatchPart] = []
        """Rows that would make the delete fail."""
        self._deleted, self._others, self._ways = {self.own.table: self.own}, list[BatchPart](), 0
        if self.own.event == "delete":
            self._follow(self.own, [self.own.table])
        self.blockers = [each for each in self.blockers if each.table not in self._deleted or each.is_loop]
        self.all, self.in_order = self._ordered()

    @property
    def fired(self) -> warnings.Fired:
        fired: dict[Table, set[Event]] = {}
        for part in self.all if self._session.cascades_fire_triggers else [self.own]:
            fired.setdefault(part.table, set()).add(part.event)
        return fired

    def conditions(self, part: BatchPart, own: RowCondition, alias: str = "t") -> Iterator[str]:
        """Each picks some of the part's rows, and no row is picked twice. `own` are the statement's rows."""
        if not part.ways:
            yield own(alias)
            return
        parent_alias, quote, earlier = f"{alias}p", self._session.quote, list[str]()
        for parent, key in part.ways:
            columns = [f"{alias}.{quote(name)}" for name in key.columns]
            referenced = [f"{parent_alias}.{quote(name)}" for name in key.referenced]
            for condition in self.conditions(parent, own, parent_alias):
                source = f"FROM {parent.table.sql} AS {parent_alias} WHERE {condition}"
                yield " AND ".join([f"({', '.join(columns)}) IN (SELECT {', '.join(referenced)} {source})", *earlier])
                joined = " AND ".join(map(" = ".join, zip(referenced, columns, strict=True)))
                earlier.append(f"NOT EXISTS (SELECT 1 {source} AND {joined})")

    def count(self, part: BatchPart, condition: str) -> int:
        """Of a cascade from the statement's rows that meet the condition."""
        queries = (
            f"SELECT COUNT(*) FROM {part.table.sql} AS t WHERE {each}"
            for each in self.conditions(part, self.matching(condition))
        )
        return sum(int(self._session.rows(query)[0][0]) for query in queries)

    def matching(self, condition: str) -> RowCondition:
        split = self._split
        return lambda alias: f"({', '.join(split.key(alias))}) IN ({split.matches(', '.join(split.key()), condition)})"

    @cached_property
    def kept(self) -> list[Kept]:
        return list(map(self._kept, self.all))

    def _kept(self, part: BatchPart) -> Kept:
        table, names = part.table, set(part.table.stored_columns)
        if part.event == "update":
            assigned = part.ways[0][1].columns if part.ways else [name for name, _ in self._split.write.assignments]
            names &= {*assigned, *table.stamped_columns}
        columns = list(dict.fromkeys([*table.key, *(name for name in table.columns if name in names)]))
        # An undo joins on these.
        plain = {*table.key, *(name for key in table.parents for name in key.columns)}
        plain |= {name for each in self.all for parent, key in each.ways if parent is part for name in key.referenced}
        masked, batching = display.masked_columns(self._session, table), self._split.batching
        return Kept(
            table=table.id,
            event=part.event,
            cascade=bool(part.ways),
            columns={name: table.columns[name].type for name in columns},
            key=list(table.key),
            encrypted=[
                name
                for name in columns
                if name not in plain and batching.can_encrypt(table.columns[name], masked=name in masked)
            ],
        )

    def _follow(self, parent: BatchPart, path: list[Table]) -> None:
        for key in self._session.children(parent.table):
            child = self._session.require_table(key.child)
            event: Event = "delete" if key.on_delete == "CASCADE" else "update"
            part = BatchPart(child, event, [(parent, key)], is_loop=child in path)
            self._ways += 1
            if self._ways > _MOST_WAYS:
                raise refusal(f"over {_MOST_WAYS} foreign keys lead on from {self.own.table.name}")
            if key.on_delete in PASSIVE:
                self.blockers += [part] * (child.readable and key.enforced and not key.flaw)
            elif not child.readable or key.flaw:
                raise refusal(f"the rows that it would change in {child.name} cannot be counted by this account")
            elif event == "update" or part.is_loop:
                self._others.append(part)
            elif child in self._deleted:
                self._deleted[child].ways += part.ways
            else:
                self._deleted[child] = part
                self._follow(part, [*path, child])

    def _ordered(self) -> tuple[list[BatchPart], bool]:
        """And whether every row's parents are restored before it."""
        parents = {
            table: {self._session.table(key.parent) for key in table.parents} & set(self._deleted)
            for table in self._deleted
        }
        # A row that refers to one of the statement's own is refused.
        parents[self.own.table].discard(self.own.table)
        try:
            ordered = list(TopologicalSorter({t: sorted(p, key=str) for t, p in parents.items()}).static_order())
        except CycleError:
            return [*self._deleted.values(), *self._others], False
        return [*(self._deleted[table] for table in ordered if table), *self._others], True
