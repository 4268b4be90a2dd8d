"""Whether a change can still be taken back, and what the rows would be afterwards."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from foureyes_tools.sql.changes import display, rows
from foureyes_tools.sql.changes.cascades import PASSIVE, may_have_children, missing_parent, needed_parents
from foureyes_tools.sql.changes.images import Entry
from foureyes_tools.sql.changes.overlay import Overlay, Row
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.steps import Effect, by_table
from foureyes_tools.sql.changes.unknowns import beyond_undo
from foureyes_tools.sql.tables import ForeignKey, Image, Table, Values, differing, values_of


@dataclass
class _History:
    """One row over the whole request."""

    number: int
    before: Image | None
    after: Image | None = None
    guarded: set[str] = field(default_factory=set)
    """The columns that must not have changed since."""


class Reversal:
    """Its rows go from `original`, as they are now, to `current`, as the undo would leave them."""

    def __init__(self, session: ChangeSession, steps: Sequence[Sequence[Entry]], *, locking: bool) -> None:
        self.session = session
        self.overlay = Overlay(session, locking=locking)
        self.obstacles: list[str] = []
        self._steps = steps
        self._left: defaultdict[int, set[str]] = defaultdict(set)
        self._restored: dict[Row, set[str]] = {}
        for table, histories in self._histories().items():
            self._compare(table, histories)
        if not self.obstacles:
            effects = [Effect(row, row.original, row.current) for row in self.overlay.all_rows()]
            for table, members in by_table(effects).items():
                self.obstacles += [*self._clashes(table, members), *self._broken_links(table, members)]

    def steps_back(self) -> Iterator[list[Entry]]:
        """The images, last statement first, without the timestamps that later changes have moved on."""
        for step in reversed(self._steps):
            yield [
                entry._replace(before={n: v for n, v in entry.before.items() if n not in self._left[entry.row]})
                if entry.before and entry.after
                else entry
                for entry in step
            ]

    def unrestored(self) -> list[str]:
        """After the undo: the tables and columns that are not as they were."""
        wrong = []
        for table, members in self.overlay.rows.items():
            keys = {row: table.key_of(row.current or row.original or {}) for row in members}
            stored = rows.fetch(self.session, table, keys.values())
            kept = {keys[row] for row in members if row.current}
            for row, key in keys.items():
                if (key in stored) != (key in kept):
                    wrong.append(f"a row of {table.name}")
                elif row.current:
                    names = (differing(row.current, stored[key]) & self._restored[row]) - row.unknown
                    wrong += [f"{table.name}.{name}" for name in sorted(names)]
        return list(dict.fromkeys(wrong))

    def _histories(self) -> dict[Table, list[_History]]:
        found: defaultdict[Table, dict[int, _History]] = defaultdict(dict)
        for entry in (entry for step in self._steps for entry in step):
            table = self.session.require_table(entry.table)
            history = found[table].setdefault(entry.row, _History(entry.row, entry.before))
            history.before = history.before and {**(entry.before or {}), **history.before}
            history.after = entry.after and {**(history.after or {}), **entry.after}
            history.guarded |= set(entry.after or ()) - set(entry.automatic)
        return {table: [h for h in each.values() if h.before or h.after] for table, each in found.items()}

    def _compare(self, table: Table, histories: Sequence[_History]) -> None:
        images = [image for each in histories for image in (each.before, each.after) if image]
        if table.flaw or not table.key or any(not set(table.key) <= set(each) <= set(table.columns) for each in images):
            self.obstacles.append(f"the definition of {table.name} has changed")
            return
        keys = [table.key_of(each.after) for each in histories if each.after]
        stored = rows.fetch(self.session, table, keys, lock=self.overlay.locking)
        on_update = table.derived_from(beyond_undo(self.session, table, "update"))
        on_insert = table.derived_from(beyond_undo(self.session, table, "insert"))
        for history in histories:
            after = history.after or {}
            now = stored.get(table.key_of(after)) if after else None
            moved = differing(after, now or {})
            if after and (now is None or moved & history.guarded):
                self.obstacles.append(self._describe(table, after, now, moved & history.guarded))
                continue
            # Someone changed another column since, so their timestamp must not be turned back.
            left = self._left[history.number] = moved if history.before else set()
            restored = history.before and {name: value for name, value in history.before.items() if name not in left}
            current = None if restored is None else {**dict.fromkeys(table.columns), **(now or {}), **restored}
            unknown = set()
            if restored:
                unknown = left | on_update if now else on_insert | (set(table.columns) - set(restored))
            row = self.overlay.add(Row(table, now, current, touched=True, cascade=False, unknown=unknown))
            self._restored[row] = set(restored or ()).intersection(table.stored_columns)

    def _describe(self, table: Table, after: Image, now: Image | None, moved: set[str]) -> str:
        which = self._label(table, table.key, table.key_of(after))
        if now is None:
            return f"{which} is gone"
        if not self.session.target.share_rows:
            return f"{which} has another {', '.join(sorted(moved))}"
        cells = display.Cells(self.session, table)
        old, new = cells.of(after, sorted(moved)), cells.of(now, sorted(moved))
        changes = [f"{name} = {display.text_of(new[name])} in place of {display.text_of(old[name])}" for name in old]
        return f"{which} now has {display.listing(changes)}"

    def _label(self, table: Table, columns: Sequence[str], values: Values) -> str:
        if not self.session.target.share_rows:
            return f"a row of {table.name}"
        return f"{table.name} ({display.mention(self.session, table, columns, values)})"

    def _clashes(self, table: Table, effects: Sequence[Effect]) -> Iterator[str]:
        for columns in (unique.columns for unique in table.uniques if unique.columns):
            wanted = {values_of(each.after, columns) for each in effects if each.after}
            held = {values_of(each.before, columns) for each in effects if each.before}
            fresh = [each for each in wanted - held if None not in each]
            for values in sorted(self.overlay.stored_values(table, columns, fresh), key=str):
                yield f"{self._label(table, columns, values)} has taken the {', '.join(columns)} of a row to restore"

    def _broken_links(self, table: Table, effects: Sequence[Effect]) -> Iterator[str]:
        for key in table.parents:
            if orphan := missing_parent(self.overlay, key, needed_parents(key, effects)):
                yield f"{self._label(table, key.columns, orphan)} needs a row of {key.parent.name} that is gone"
        for key in self.session.children(table) if any(map(may_have_children, effects)) else ():
            yield from self._new_children(key, effects)

    def _new_children(self, key: ForeignKey, effects: Sequence[Effect]) -> Iterator[str]:
        """An undo must not cascade to rows that the change never touched."""
        child = self.session.require_table(key.child)
        leaving = {
            values_of(each.before, key.referenced)
            for each in effects
            if each.before and (each.after is None or differing(each.before, each.after).intersection(key.referenced))
        }
        leaving = {each for each in leaving if None not in each}
        if not leaving:
            return
        passive = key.on_delete in PASSIVE and key.on_update in PASSIVE
        if not child.readable:
            yield from [] if passive else [f"{child.name} may refer to it, and this account cannot read that table"]
            return
        strangers = set() if passive else self.overlay.stored_values(child, key.columns, leaving)
        orphan = missing_parent(self.overlay, key, self.overlay.holding(child, key.columns, leaving))
        for values in sorted(strangers or ([orphan] if orphan else []), key=str):
            yield f"{self._label(child, key.columns, values)} now refers to a changed row of {key.parent.name}"
