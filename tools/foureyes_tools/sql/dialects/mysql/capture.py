"""Capture on MySQL and MariaDB, which do not say what a transaction has written.

The tables come from the text of triggers and routines. A second connection reads each of them with and without
uncommitted changes. Rows that differ are ours if they still differ once we hold their lock.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from foureyes_tools.sql import lexer
from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.capture import base
from foureyes_tools.sql.changes.capture.base import Capture, NotKept, Sides, too_many
from foureyes_tools.sql.changes.capture.captured import Change
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.dialects.connection import RECEIPTS
from foureyes_tools.sql.dialects.mysql.changing import MySQLChangeSession
from foureyes_tools.sql.dialects.mysql.reading import BUILT_IN
from foureyes_tools.sql.names import unfamiliar_calls
from foureyes_tools.sql.tables import PASSIVE, Event, ForeignKey, Image, Inexact, Table, TableId, Values, values_of

_COUNTERS: dict[str, Event] = {"Handler_write": "insert", "Handler_update": "update", "Handler_delete": "delete"}
_INTEGERS = {"tinyint", "smallint", "mediumint", "int", "bigint"}
_KEYWORDS = {"elseif", "while", "until", "return"}
_BUCKETS = 2048
_FEW_ROWS = 2000
"""So few that comparing them one by one is quicker than comparing sums first."""
_TAIL = 1000
"""How many rows others may have added after ours."""
_EVERY_ROW = "1 = 1"


class MySQLCapture(Capture):
    session: MySQLChangeSession

    def __init__(self, session: ChangeSession) -> None:
        super().__init__(session)
        self._tails: dict[Table, str] = {}
        self._handled: Counter[Event] = Counter()

    def trigger_bodies(self, table: Table) -> Sequence[tuple[Collection[str], str | None]]:
        # The names in a trigger of another database are that database's.
        return [(events, None if table.id.schema else body) for events, body in super().trigger_bodies(table)]

    def may_hide_routines(self, names: Collection[str]) -> bool:
        """An account sees no routine that it has no grant on, though a trigger may call it."""
        tokens = lexer.tokens_of(
            ", ".join(f"{name}()" for name in names if name.isidentifier()), self.session.dialect.grammar
        )
        unfamiliar = unfamiliar_calls(self.session.target, None, tokens, ()) - _KEYWORDS if tokens else ()
        return any(not re.fullmatch(BUILT_IN, name) for name in unfamiliar) or not all(map(str.isidentifier, names))

    def routine_bodies(self, names: Collection[str]) -> Mapping[str, Sequence[str | None]]:
        found = defaultdict(list)
        for name, body in self.session.rows(
            "SELECT routine_name, routine_definition FROM information_schema.routines "
            f"WHERE routine_schema = DATABASE() AND routine_name IN ({', '.join(map(self.session.text, names))})"
        ):
            found[name.casefold()].append(body or None)
        return found

    def view_body(self, view: Table) -> str | None:
        found = self.session.rows(
            "SELECT view_definition FROM information_schema.views "
            f"WHERE table_schema = {self.session.schema_of(view)} AND table_name = {self.session.text(view.name)}"
        )
        return (found[0][0] or None) if found else None

    def obstacle(self, table: Table) -> str | None:
        return None if self._has_tail(table) else super().obstacle(table)

    def explained(self) -> None:
        self.sent |= self._handled

    def keys_added(self, table: Table, condition: str) -> list[Values]:
        before, after = self._rows_within(table, condition)
        return list(set(map(table.key_of, after)) - set(map(table.key_of, before)))

    def can_roll_back(self) -> bool:
        # A trigger that cannot be read may write to any table.
        other_engines = (
            "SELECT 1 FROM information_schema.tables WHERE table_schema = DATABASE() AND engine <> 'InnoDB' LIMIT 1"
        )
        return super().can_roll_back() and not (self.reach.hidden and self.session.rows(other_engines))

    def _start(self) -> None:
        for table in filter(self._has_tail, self.reach.unnamed):
            key = self.session.quote(table.key[0])
            last = self.unlocked(f"SELECT MAX({key}) FROM {table.sql}")[0][0]
            self._tails[table] = _EVERY_ROW if last is None else f"{key} > {last}"
        # The server would end it, if it sat idle through a long statement.
        self._resources.close()
        vars(self).pop("second", None)
        self._baseline = self._counters()

    def _look(self) -> None:
        # Our own queries count too, where the server makes temporary tables for them.
        self._handled += self._counters() - self._baseline
        for table in self._in_order([*self._named, *self.reach.unnamed]):
            self._record(table, self._searched if table in self.reach.unnamed else self._named_rows)
        if self._unexplained():
            self._search_everywhere()
        self._baseline = self._counters()

    def _counters(self) -> Counter[Event]:
        """How many rows this connection has written. Only needed to check on hidden code."""
        if not self.reach.hidden:
            return Counter()
        found = self.session.rows(f"SHOW SESSION STATUS WHERE Variable_name IN {tuple(_COUNTERS)}")
        return Counter({_COUNTERS[name]: int(value) for name, value in found})

    def _unexplained(self, matched: int = 0) -> Counter[Event]:
        named: Counter[Event] = Counter()
        others: Counter[Event] = Counter()
        counts_cascades = bool(self._handled) and self.session.cascades_as_statements
        for table, changes in self._rows.items():
            carried = self._carried_on(table) if self._handled and not counts_cascades else {}
            for change in changes:
                key = table.key_of(change.before or change.after or {})
                if counts_cascades and (table, key) in self._cascaded:
                    others[change.event] += 1
                elif key in self._named[table]:
                    named[change.event] += (table, key) not in self._cascaded
                elif not any(_lost(change, columns) in values for columns, values in carried.items()):
                    others[change.event] += 1
        named["update"] = max(named["update"], matched)
        return self._handled - (named | self.sent) - others

    def _search_everywhere(self) -> None:
        """Smallest table first, until the rows found account for the server's counters."""
        found = self.session.rows(
            "SELECT table_name, COALESCE(table_rows, 0) FROM information_schema.tables WHERE table_schema = DATABASE() "
            f"AND table_type IN ('BASE TABLE', 'SYSTEM VERSIONED') AND table_name <> '{RECEIPTS}' ORDER BY 2, 1"
        )
        known, passed_over, budget = sum(map(len, self._rows.values())), [], base.SCAN_ROWS
        sizes = {TableId("", name): size for name, size in found}
        while sizes:
            # The counters may leave out cascades, so a row that is found accounts for nothing until its relatives are.
            relative = next((each for each in self._relatives() if each in sizes), None)
            if not (unexplained := self._unexplained()) and relative is None:
                return
            table = self.session.require_table(relative or next(iter(sizes)))
            name, size = table.name, sizes.pop(relative or next(iter(sizes)))
            if table in self.reach.unnamed and table not in self._tails:
                continue
            budget -= size
            self._observed[table] = set(self._handled)
            if budget >= 0 and not super().obstacle(table):
                self._record(table, partial(self._rows_within, where=_EVERY_ROW))
                continue
            passed_over.append(name)
            if relative:
                self._unseen = f"Code that this account cannot read may change {name}, which could not be searched."
            if unexplained["insert"] and self._is_numbered(table) and table not in self.reach.events:
                self._record(table, partial(self._last_rows, count=unexplained["insert"] + _TAIL))
        blind = passed_over or any(self.session.blind_spots(table) for table in self.reach.events)
        # The server may count a row that an update leaves as it is, and counts twice one that is written twice.
        unexplained = self._unexplained(self.matched)
        found_none = known == sum(map(len, self._rows.values()))
        self._unseen_additions = bool((blind and unexplained) or (found_none and unexplained["update"]))
        lost = unexplained["update"] or (unexplained["insert"] and self.reach.hidden_routine)
        if (blind and lost) or ((blind or found_none) and unexplained["delete"]):
            self._unseen = "Code that this account cannot read changes rows that foureyes could not find."

    def _relatives(self) -> Iterator[TableId]:
        """The tables from which, and to which, a foreign key may have carried on what hidden code did."""
        for table, changes in self._rows.items():
            found = [each for each in changes if each.before and table.key_of(each.before) not in self._named[table]]
            yield from (key.parent for key in table.parents if any(_follows(key, each) for each in found))
            if any(_lost(each, [name]) for each in found for name, column in table.columns.items() if column.referable):
                keys = self._children(table)
                yield from (key.child for key in keys if any(_is_passed_on(key, each) for each in found))

    def _children(self, table: Table) -> Sequence[ForeignKey]:
        try:
            return self.session.children(table)
        except Inexact as reason:
            self._unseen = str(reason)
            return ()

    def _carried_on(self, table: Table) -> dict[tuple[str, ...], set[Values | None]]:
        """By the columns of each of its foreign keys, the values whose rows a cascade has changed."""
        parents = {each.id: changes for each, changes in self._rows.items()}
        return {
            key.columns: {
                _lost(each, key.referenced) for each in parents.get(key.parent, ()) if _is_passed_on(key, each)
            }
            for key in table.parents
        }

    def _searched(self, table: Table) -> Sides:
        if table in self._tails and self._has_tail(table):
            return self._rows_within(table, self._tails[table])
        if why := super().obstacle(table):
            raise NotKept(why)
        return self._rows_within(table, _EVERY_ROW)

    def _last_rows(self, table: Table, count: int) -> Sides:
        key = self.session.quote(table.key[0])
        first = self._dirty(f"SELECT {key} FROM {table.sql} ORDER BY {key} DESC LIMIT 1 OFFSET {count}")
        return self._rows_within(table, f"{key} > {first[0][0]}" if first else _EVERY_ROW)

    def _rows_within(self, table: Table, where: str) -> Sides:
        digest = self._digest(table)
        columns = rows.reading(self.session, table, table.key) + ", " if table.key else ""
        suspects: set[Values] = set()
        for condition in self._parts_that_differ(table, digest, where):
            sql = f"SELECT {columns}{digest} FROM {table.sql} WHERE {condition}"
            now, then = (Counter(map(tuple, found)) for found in (self._dirty(sql), self.unlocked(sql)))
            differing = [*(now - then), *(then - now)]
            suspects |= {rows.decoded(self.session, row[:-1] or row) for row in differing}
            if len(suspects) > 2 * (self._room + len(self._named[table])):
                raise too_many()
        if not suspects:
            return (), ()
        return self._ours_by_key(table, suspects) if table.key else self._ours_by_value(table, digest, suspects)

    def _parts_that_differ(self, table: Table, digest: str, where: str) -> list[str]:
        if not self.unlocked(f"SELECT 1 FROM {table.sql} WHERE {where} LIMIT 1 OFFSET {_FEW_ROWS}"):
            return [where]
        first = self.session.quote(table.key[0]) if table.key else ""
        width = 0
        if table.key and table.columns[table.key[0]].type in _INTEGERS:
            low, high = self.unlocked(f"SELECT MIN({first}), MAX({first}) FROM {table.sql} WHERE {where}")[0]
            width = (high - low) // _BUCKETS + 1
        bucket = f"{first} DIV {width}" if width else f"{self._digest(table, table.key)} % {_BUCKETS}"
        sql = f"SELECT {bucket}, COUNT(*), SUM({digest}) FROM {table.sql} WHERE {where} GROUP BY 1"
        differing = sorted({row[0] for row in {*map(tuple, self._dirty(sql))} ^ {*map(tuple, self.unlocked(sql))}})
        if not width:
            return [f"{where} AND {bucket} IN ({', '.join(map(str, differing))})"] if differing else []
        # DIV rounds towards zero.
        spans = [
            (each * width - (width - 1) * (each <= 0), each * width + (width - 1) * (each >= 0)) for each in differing
        ]
        ranges = rows.batches(f"{first} BETWEEN {low} AND {high}" for low, high in spans)
        return [f"{where} AND ({' OR '.join(batch)})" for batch in ranges]

    def _ours_by_key(self, table: Table, keys: Collection[Values]) -> Sides:
        """A row that someone else has locked is not ours, and need not be waited for."""
        after = self._held(table, self._among(table, keys), wait=False)
        missing = set(keys) - set(map(table.key_of, after))
        listed = f"SELECT {rows.reading(self.session, table, table.key)} FROM {table.sql} WHERE "
        theirs = {
            rows.decoded(self.session, r) for each in self._among(table, missing) for r in self._dirty(listed + each)
        }
        # Only its lock says whose delete it is.
        after += self._held(table, self._among(table, missing - theirs), wait=True)
        held = {table.key_of(image): image for image in after}
        return self._committed(table, self._among(table, {*held, *(missing - theirs)})), held.values()

    def _ours_by_value(self, table: Table, digest: str, digests: Iterable[Values]) -> Sides:
        where = [f"{digest} IN ({', '.join(str(each) for (each,) in digests)})"]
        after, before = self._held(table, where, wait=False), self._committed(table, where)
        held, committed = (Counter(tuple(image.values()) for image in side) for side in (after, before))
        if self._only_grows(table) or not committed - held:
            return (), [dict(zip(table.columns, each, strict=True)) for each in (held - committed).elements()]
        after = self._held(table, where, wait=True)
        return self._committed(table, where), after

    def _held(self, table: Table, conditions: Iterable[str], *, wait: bool) -> list[Image]:
        share = "LOCK IN SHARE MODE" if self.session.is_mariadb else "FOR SHARE"
        return self._read(
            self.session, table, [f"{each} {share}{'' if wait else ' SKIP LOCKED'}" for each in conditions]
        )

    def _committed(self, table: Table, conditions: Iterable[str]) -> list[Image]:
        found = self._read(self.second, table, conditions)
        # A collation may find one row under two keys.
        return list({table.key_of(image): image for image in found}.values()) if table.key else found

    def _read(self, session: ChangeSession, table: Table, conditions: Iterable[str]) -> list[Image]:
        select = f"SELECT {rows.reading(session, table, table.columns)} FROM {table.sql} WHERE "
        return [self._image(table, row) for each in conditions for row in session.rows(select + each)]

    def _digest(self, table: Table, columns: Iterable[str] = ()) -> str:
        """CRC32 is linear, so that two changes could cancel out in a sum. Of the digits of other CRCs it is not."""
        session = self.session
        values = (session.read(table.columns[name], session.quote(name)) for name in columns or table.columns)
        return f"CRC32(CONCAT_WS(',', {', '.join(f'IFNULL(CRC32({each}), -1)' for each in values)}))"

    def _dirty(self, sql: str) -> Sequence[Sequence[Any]]:
        self.second.run("SET TRANSACTION ISOLATION LEVEL READ UNCOMMITTED")
        return self.second.rows(sql)

    def unlocked(self, sql: str) -> Sequence[Sequence[Any]]:
        """In our own transaction, every read locks."""
        return (self.second if self._started else self.session).rows(sql)

    def _is_numbered(self, table: Table) -> bool:
        return bool(table.transactional and table.readable and table.key and table.columns[table.key[0]].serial)

    def _has_tail(self, table: Table) -> bool:
        """Whether all the rows that nobody names are new, and come last."""
        added = self.reach.unnamed.get(table) == {"insert"} and self._only_grows(table)
        return added and self._is_numbered(table) and table not in self.reach.given_keys and not self._named[table]


def _lost(change: Change, columns: Sequence[str]) -> Values | None:
    """The values that the row had in these columns, if it no longer has them."""
    before, after = (image and values_of(image, columns) for image in change)
    return before if before and before != after else None


def _is_passed_on(key: ForeignKey, parent: Change) -> bool:
    return bool(_lost(parent, key.referenced)) and (key.on_update if parent.after else key.on_delete) not in PASSIVE


def _follows(key: ForeignKey, child: Change) -> bool:
    """Whether the key's action could have made this change."""
    rules = {key.on_update, key.on_delete} if child.after else {key.on_delete}
    return bool(_lost(child, key.columns) and rules.difference(PASSIVE))
