"""What an undo has to make of each row, given its receipt and what has happened to the row since."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from decimal import Decimal, InvalidOperation, localcontext
from functools import cache, cached_property

from foureyes_tools.preview import Cell
from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.capture import capture_of
from foureyes_tools.sql.changes.capture.reach import Reach
from foureyes_tools.sql.changes.images import Images
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.undoing import logs, timestamps
from foureyes_tools.sql.changes.undoing.masks import Masks
from foureyes_tools.sql.changes.undoing.stored import StoredRows
from foureyes_tools.sql.changes.undoing.triggers import may_fire
from foureyes_tools.sql.changes.undoing.writes import (
    RowWrite,
    ValuePlace,
    by_table,
    content_of,
    events_of,
    gained,
    key_of,
    lost,
)
from foureyes_tools.sql.changes.unknowns import set_by_triggers
from foureyes_tools.sql.tables import PASSIVE, Image, Table, differing, may_mention


class Reversal:
    def __init__(self, session: ChangeSession, images: Images, statement: str, *, locking: bool) -> None:
        self.session, self.images = session, images
        self.stored = StoredRows(session, locking=locking)
        self.writes: list[RowWrite] = []
        """From the whole row as it is now to the row as it should be."""
        self.direct: list[RowWrite] = []
        """Those that take back what the statements themselves wrote, as against cascades and triggers."""
        self.logged: list[RowWrite] = []
        """What triggers added to logs during the change. It stays."""
        self.free: set[ValuePlace] = set()
        """What the server sets at every update, and a later one has set again. It is not turned back."""
        self.moved: dict[ValuePlace, Decimal] = {}
        """Numbers that triggers keep and that have moved on, with what the undo's own triggers must make of them."""
        self.obstacles: list[str] = []
        self._statement = statement
        self.is_log = cache(self._is_log)
        self.set_again = cache(self._set_again)
        self.may_insist_on = cache(self._may_insist_on)

        self._changes = [
            RowWrite(session.require_table(each.table), each.before, each.after) for each in images.entries
        ]
        self._by_table = by_table(self._changes)
        self.obstacles += [
            f"the definition of {each.name} has changed" for each in self._by_table if not self._fits(each)
        ]
        if self.obstacles:
            return
        if all(self._is_plain(table) for table in self._by_table):
            narrowed = {table: self._narrowed(table) for table in self._by_table}
            self._changes = [change._replace(table=narrowed[change.table]) for change in self._changes]
            self._by_table = by_table(self._changes)
        cascaded = self._cascaded()
        sent = (each for each in self._changes if id(each) not in cascaded and not self.is_by_triggers(each.table))
        self._reach = capture_of(session, events_of(sent)).reach
        self._reach.texts.append(statement)
        self.masks = Masks(session, self._reach, images.masked)
        logged = self._logged()
        self.logged = [change for change in self._changes if id(change) in logged]
        for table, changes in by_table(each for each in self._changes if id(each) not in logged).items():
            for change, write in self._compared(table, changes):
                self.writes.append(write)
                if id(change) not in cascaded and not self.is_by_triggers(table):
                    self.direct.append(write)
        self.capture = capture_of(
            session, events_of(each for each in self.writes if not self.is_by_triggers(each.table))
        )
        """Not yet begun."""
        reach = self.capture.reach
        self.obstacles += [
            f"{self.masks.label(table, table.key, key)} has another {name}, and no trigger would take back its share"
            for table, key, name in self.moved
            if table not in reach.unnamed and not reach.hidden
        ]

    def is_by_triggers(self, table: Table) -> bool:
        return table.id in self.images.by_triggers

    def is_written(self, table: Table, name: str) -> bool:
        """Whether the statements assigned this column, as far as is known."""
        written = self.images.written.get(table.id)
        return (
            name in written
            if written is not None
            else not self.is_by_triggers(table) and may_mention(self._statement, name)
        )

    def _set_again(self, table: Table) -> set[str]:
        """The columns that an update trigger may set anew, whatever the undo assigns. The card lists them."""
        return {n for n in set_by_triggers(self.session, table, "update") if not self.is_written(table, n)}

    def _may_insist_on(self, table: Table) -> set[str]:
        """Also those that a hidden trigger set in the rows that the statements updated, such as a version number."""
        if self.session.triggers(table) is not None and all(each.body for each in self.session.triggers(table) or ()):
            return self.set_again(table)
        if table.id not in self.images.written or not may_fire(self.session, table, "update"):
            return self.set_again(table)
        updates = (each for each in self._by_table.get(table, ()) if each.event == "update")
        own = (each.changed for each in updates if any(self.is_written(table, name) for name in each.changed))
        return self.set_again(table) | {name for names in own for name in names if not self.is_written(table, name)}

    def shown(self, table: Table, name: str, image: Image) -> Cell:
        """Not masked, so only for reading what kind of value it is."""
        return None if (value := image[name]) is None else self.session.show(table.columns[name], value)

    def number(self, table: Table, name: str, image: Image) -> Decimal | None:
        try:
            number = Decimal(str(self.shown(table, name, image)))
        except InvalidOperation:
            return None
        return number if number.is_finite() else None

    def unrecorded(self) -> str | None:
        """What a receipt of format 1 leaves out and nothing would take back, as a sentence."""
        if self.images.captured:
            return None
        for table, events in self._reach.unnamed.items():
            if events != {"insert"} and table not in self.capture.reach.unnamed and table not in self._by_table:
                return f"Its receipt is of an older kind, which does not say what its triggers did to {table.name}."
        return None

    def _fits(self, table: Table) -> bool:
        shapes = {frozenset(image) for change in self._by_table[table] for image in change.images}
        needed = set(table.key or table.stored_columns)
        return bool(table.columns) and all(needed <= shape <= set(table.columns) for shape in shapes)

    def _is_plain(self, table: Table) -> bool:
        """Whether its rows were only updated, in columns on which no key and no code depends."""
        changes, session = self._by_table[table], self.session
        if (
            session.triggers(table) != []
            or table.has_rules
            or (table, ()) in {row for each in changes for row in each.identities}
        ):
            return False
        if any(change.event != "update" for change in changes):
            return False
        changed = table.derived_from({name for change in changes for name in differing(*change.images)})
        keys = " ".join([*(each.definition for each in table.uniques), *map(session.quote, table.key)])
        linked = {name for key in table.parents for name in key.columns}
        if any(table.columns[name].referable for name in changed):
            linked |= {name for key in session.children(table) for name in key.referenced}
        return not any(name in linked or may_mention(keys, name) for name in changed)

    def _narrowed(self, table: Table) -> Table:
        """Without the columns that the undo has no use for, which in a wide table are most of its bytes."""
        used = {name for change in self._by_table[table] for name in change.images[0]} | table.stamped_columns
        columns = {name: each for name, each in table.columns.items() if name in used and each.generated is None}
        return replace(table, columns=columns, uniques=(), narrowed=True)

    def _is_log(self, table: Table) -> bool:
        changes = self._by_table.get(table, [])
        refers = any(self.session.table(key.parent) in self._by_table for key in table.parents)
        # A log that refers to its subject is also reached by cascades, and is a log all the same.
        if table.narrowed or (
            changes and not self.is_by_triggers(table) and (not refers or may_mention(self._statement, table.name))
        ):
            return False
        if self._is_rewritten(table):
            return not self.session.may("delete", table)
        if self.images.captured:
            only_added = self.is_by_triggers(table) and all(change.before is None for change in changes)
        else:
            only_added = not refers
        return logs.is_log(self.session, table, records_changes=only_added and self._records_changes(table))

    def _records_changes(self, table: Table) -> bool:
        """What only insert triggers write is more likely a row that belongs to the new one, such as a profile."""
        others = [each for each in self._by_table if each != table]
        reach = capture_of(self.session, dict.fromkeys(others, ("update", "delete"))).reach
        only_inserts = all(change.before is None for each in others for change in self._by_table[each])
        return table in reach.unnamed or (reach.hidden and not (only_inserts and self.images.captured))

    def _is_rewritten(self, table: Table) -> bool:
        """Like a history in which each new row closes the one before. To keep only its new rows would break it."""
        if any({key.on_delete, key.on_update} - set(PASSIVE) for key in table.parents):
            return self.is_by_triggers(table) and any(each.event == "update" for each in self._by_table.get(table, ()))
        return any("update" in reach.unnamed.get(table, ()) for reach in (self._reach, self._reach_back)) or any(
            each.event == "update" for each in self._by_table.get(table, ())
        )

    @cached_property
    def _reach_back(self) -> Reach:
        own = (each.reversed() for each in self._changes if not self.is_by_triggers(each.table))
        return capture_of(self.session, events_of(own)).reach

    def _logged(self) -> set[int]:
        """A log's row goes after all if it refers to a row that goes."""
        logged = set()
        fired = any(self.session.triggers(table) != [] or table.has_rules for table in self._by_table)
        for table in filter(self.is_log, self._by_table if fired or self.images.by_triggers else ()):
            added = [change for change in self._by_table[table] if change.before is None]
            for key in table.parents:
                parents = self._by_table.get(self.session.require_table(key.parent), [])
                going = {gained(change, key.referenced) for change in parents} - {None}
                added = [change for change in added if gained(change, key.columns) not in going]
            logged |= set(map(id, added))
        return logged

    def _cascaded(self) -> set[int]:
        statements = defaultdict(list)
        for entry, change in zip(self.images.entries, self._changes, strict=True):
            statements[entry.statement].append(change)
        cascaded = set()
        for tables in map(by_table, statements.values()):
            for key, changes in ((key, changes) for table, changes in tables.items() for key in table.parents):
                parent = self.session.table(key.parent)
                gone = {
                    lost(each, key.referenced)
                    for each in (tables.get(parent, ()) if parent else ())
                    if (key.on_update if each.after else key.on_delete) not in PASSIVE
                } - {None}
                cascaded |= {id(change) for change in changes if lost(change, key.columns) in gone}
        return cascaded

    def _compared(self, table: Table, changes: Sequence[RowWrite]) -> Iterable[tuple[RowWrite, RowWrite]]:
        """Each change with the write that takes it back, unless something is in the way."""
        found = self.stored.like(table, [change.after for change in changes if change.after])
        by_key, columns = {key_of(table, image): image for image in found}, table.stored_columns
        copies = Counter(content_of(image, columns) for image in found if not key_of(table, image))
        for change in changes:
            before, after = change.before, change.after
            if after is None:
                yield change, change.reversed()
            elif (key := key_of(table, after)) is None:
                copies[content_of(after, columns)] -= 1
                if copies[content_of(after, columns)] < 0:
                    self.obstacles.append(f"a row of {table.name}, which has no key, has other values or is gone")
                yield change, change.reversed()
            elif (now := by_key.get(key)) is None:
                self.obstacles.append(f"{self.masks.label(table, table.key, key)} is gone")
            else:
                moved = differing(after, now).intersection(columns)
                kept = {name for name in moved if before and self._may_move_on(table, name, before, after, now)}
                if moved - kept:
                    self.obstacles.append(self._describe(table, after, now, moved - kept))
                restored = before and {**now, **{name: before[name] for name in before if name not in kept}}
                yield change, RowWrite(table, now, restored)

    def _may_move_on(self, table: Table, name: str, before: Image, after: Image, now: Image) -> bool:
        """Whether the undo can go ahead although a later change has given this column another value."""
        written = self.images.written.get(table.id)
        place = ValuePlace(table, table.key_of(before), name)
        by_triggers = self.is_by_triggers(table)
        if self.is_written(table, name):
            return False
        if name in table.stamped_columns or (not by_triggers and name in self.set_again(table)):
            self.free.add(place)
            return True
        if written is None and not by_triggers:
            return False
        if timestamps.is_time(self.shown(table, name, now)):
            return True
        old, new, current = (self.number(table, name, image) for image in (before, after, now))
        if old is None or new is None or current is None:
            return False
        with localcontext(prec=200):
            self.moved[place] = current - (new - old)
        return True

    def _describe(self, table: Table, after: Image, now: Image, moved: Collection[str]) -> str:
        which = self.masks.label(table, table.key, table.key_of(after))
        if not self.session.target.share_rows:
            return f"{which} has another {', '.join(sorted(moved))}"
        cells = self.masks.cells(table)
        old, new = cells.of(after, sorted(moved)), cells.of(now, sorted(moved))
        changes = [f"{name} = {display.text_of(new[name])} in place of {display.text_of(old[name])}" for name in old]
        return f"{which} now has {display.listing(changes)}"
