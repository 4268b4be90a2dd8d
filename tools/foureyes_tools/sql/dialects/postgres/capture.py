"""Capture on PostgreSQL. The transaction's own statistics say how many row versions it wrote to which tables.

Rows are looked for, in the cheapest places first, until those counts are accounted for. A new version is ours by its
xmin. An old version is ours if a second connection sees it both before and after we have failed to.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import partial
from typing import NamedTuple, cast

from foureyes_tools.errors import Busy
from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.capture.base import Capture, NotKept, Sides, too_many
from foureyes_tools.sql.changes.capture.captured import Counted
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.dialects.connection import RECEIPTS
from foureyes_tools.sql.dialects.postgres.connection import PostgresConnection
from foureyes_tools.sql.dialects.postgres.definitions import EVENT_BITS
from foureyes_tools.sql.tables import EVENTS, Image, Table, TableId

_RULE_EVENTS = {"2": "update", "3": "insert", "4": "delete"}
_TAIL = 1000
"""How many rows, or pages, others may have added after ours."""
_VERSION = "t.tableoid::text || t.ctid::text || t.xmin::text"
_BODY = """CASE WHEN l.lanname NOT IN ('plpgsql', 'sql') THEN NULL WHEN p.prosrc <> '' THEN p.prosrc
                ELSE substring(pg_get_functiondef(p.oid) FROM '(?:BEGIN ATOMIC|RETURN ).*') END"""
# Under whatever name, a transition table holds whole rows, as OLD and NEW do.
_TRIGGERS = f"""
SELECT DISTINCT t.tgtype, CASE WHEN l.lanname = 'internal' OR p.proname = 'moddatetime'
                           THEN replace(encode(t.tgargs, 'escape'), chr(92) || '000', ' ') ELSE {_BODY} END
       || CASE WHEN coalesce(tgoldtable, tgnewtable) IS NULL THEN '' ELSE chr(10) || '; REFERENCING OLD, NEW' END
FROM pg_trigger t JOIN pg_proc p ON p.oid = t.tgfoid JOIN pg_language l ON l.oid = p.prolang
WHERE t.tgrelid IN (SELECT {{table}} UNION SELECT relid FROM pg_partition_tree({{table}}))
  AND NOT t.tgisinternal AND t.tgenabled IN ('O', 'A')"""
_RULES = """
SELECT ev_type::text, substring(pg_get_ruledef(oid) FROM ' DO (.*)') FROM pg_rewrite
WHERE ev_class = {table} AND ev_type <> '1'"""
_ROUTINES = f"""
SELECT lower(p.proname::text), {_BODY} FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
WHERE lower(p.proname) IN ({{names}}) AND p.provolatile = 'v' AND l.lanname NOT IN ('c', 'internal')
  AND p.pronamespace <> 'pg_catalog'::regnamespace"""
_LOCKED = "SELECT relation::bigint FROM pg_locks WHERE pid = pg_backend_pid() AND mode = '{mode}' AND relation > 0"
# A connection's counts also hold those of its earlier transactions, until it gets round to reporting them.
# A foreign table has none, so only its lock shows that it was written to.
_COUNTS = f"""
SELECT * FROM (
    SELECT oid::bigint, pg_stat_get_xact_tuples_inserted(oid) AS i, pg_stat_get_xact_tuples_updated(oid) AS u,
           pg_stat_get_xact_tuples_deleted(oid) AS d
    FROM pg_class WHERE relkind = 'r' AND relpersistence <> 't' AND relname <> '{RECEIPTS}'
      AND (oid >= 16384 OR relname ~ '^pg_(proc|largeobject.*|auth.*|policy|trigger|enum|db_role_setting)$')
) AS counts WHERE i + u + d > 0
UNION ALL SELECT ftrelid::bigint, 0, 0, 0 FROM pg_foreign_table
WHERE EXISTS (SELECT FROM pg_foreign_table) AND ftrelid IN ({_LOCKED.format(mode="RowExclusiveLock")})
UNION ALL SELECT 0, pg_current_xact_id()::text::bigint, current_setting('track_counts')::bool::int, mxid_age('1')"""
_TABLES = f"""
SELECT c.oid::bigint, c.relkind::text, ARRAY(
    SELECT ARRAY[nspname::text, relname::text] FROM pg_class p JOIN pg_namespace n ON n.oid = relnamespace
    WHERE p.oid = c.oid OR p.oid IN (SELECT relid FROM pg_partition_ancestors(c.oid)) ORDER BY relispartition DESC)
FROM pg_class c
WHERE ({{which}}) AND relkind IN ('r', 'f', 'm') AND relpersistence <> 't' AND relname <> '{RECEIPTS}'"""
_GRANTED = """
SELECT has_table_privilege(oid, 'SELECT') AND has_schema_privilege(relnamespace, 'USAGE')
FROM pg_class WHERE oid = {table}"""
_FIRST_USER_OID = 16384

Versions = dict[str, Image]


class _Counts(NamedTuple):
    """Of row versions, with those that were overwritten again or rolled back to a savepoint."""

    inserted: int = 0
    updated: int = 0
    deleted: int = 0

    @property
    def new(self) -> int:
        return self.inserted + self.updated

    @property
    def old(self) -> int:
        return self.updated + self.deleted

    def plus(self, other: Iterable[int], sign: int = 1) -> "_Counts":
        return _Counts(*(mine + sign * theirs for mine, theirs in zip(self, other, strict=True)))


class PostgresCapture(Capture):
    def __init__(self, session: ChangeSession) -> None:
        super().__init__(session)
        self._partitioned: set[Table] = set()
        self._places: dict[int, Table] = {}
        self._written = 0
        self._refused_second = False

    def trigger_bodies(self, table: Table) -> Sequence[tuple[Collection[str], str | None]]:
        name = self._regclass(table)
        triggers = self.session.rows(_TRIGGERS.format(table=name))
        rules = self.session.rows(_RULES.format(table=name)) if table.has_rules else ()
        return [
            *(([event for event in EVENTS if bits & EVENT_BITS[event]], body) for bits, body in triggers),
            *(([_RULE_EVENTS[kind]], body) for kind, body in rules),
        ]

    def routine_bodies(self, names: Collection[str]) -> Mapping[str, Sequence[str | None]]:
        found = defaultdict(list)
        for name, body in self.session.rows(_ROUTINES.format(names=", ".join(map(self.session.text, names)))):
            found[name].append(body)
        return found

    def view_body(self, view: Table) -> str | None:
        return str(self.session.rows(f"SELECT pg_get_viewdef({self._regclass(view)})")[0][0])

    def _start(self) -> None:
        self._baseline = self._counts()
        self._xid, self._tracked, self._multixacts = self._baseline.pop(0)
        self._exclusive = self._locked("AccessExclusiveLock") if self.reach.runs_code else set()

    def _run_deferred(self) -> None:
        self.session.run("SET CONSTRAINTS ALL IMMEDIATE")

    def _look(self) -> None:
        totals = self._counts()
        now = {oid: counts.plus(self._baseline.get(oid, _Counts()), -1) for oid, counts in totals.items() if oid}
        written = {oid: counts for oid, counts in now.items() if any(counts)}
        if not self._tracked:
            written = {oid: _Counts() for oid in self._locked("RowExclusiveLock") if oid >= _FIRST_USER_OID}
        self._written = sum(counts.new for counts in written.values())
        if any(oid < _FIRST_USER_OID for oid in written):
            self._unseen = "It changes large objects, accounts or the schema, of which no copy is kept."
        tables: defaultdict[Table, _Counts] = defaultdict(_Counts)
        for oid, table in self._tables_of([oid for oid in written if oid >= _FIRST_USER_OID]).items():
            tables[table] = tables[table].plus(written[oid])
        if self.reach.runs_code:
            self._look_for_ddl()
        for table in self._in_order(tables):
            counts = tables[table]
            self._observed[table] = {event for event, count in zip(EVENTS, counts, strict=True) if count}
            if table not in self._counted:
                counted = Counted("", sum(counts), not counts.old) if self._tracked else None
                self._record(table, partial(self._changed_rows, counts=counts), counted)
        for table in self._tables_of([oid for oid, counts in totals.items() if not any(counts)]).values():
            if table.transactional:
                self._unseen = f"It may write to a partition of {table.name} that is a foreign table."
            else:
                self._counted[table] = Counted("is a foreign table")
        for table in (table for table in self.reach.unnamed if not table.transactional):
            self._counted[table] = Counted("is a foreign table", None, self._only_grows(table))

    def _look_for_ddl(self) -> None:
        """TRUNCATE and the like, in a routine. They count no rows, and they would block the second connection."""
        locked = ", ".join(map(str, self._locked("AccessExclusiveLock") - self._exclusive))
        changed = self.session.rows(
            f"SELECT relname::text FROM pg_class t WHERE relpersistence <> 't' AND relkind <> 't' AND {self._ours}"
        )
        earlier = self.second.rows(_TABLES.format(which=f"c.oid IN ({locked})")) if locked else ()
        for name in [*(names[-1][1] for _, _, names in earlier), *(name for (name,) in changed)][:1]:
            self._unseen = f"It empties, redefines or locks all of {name}, and no copy of that is kept."
        for table in self._tables_of([oid for oid, _, _ in earlier]).values():
            self._counted[table] = Counted("was emptied, redefined or locked as a whole")

    def _counts(self) -> dict[int, _Counts]:
        return {oid: _Counts(*counts) for oid, *counts in self.session.rows(_COUNTS)}

    def _locked(self, mode: str) -> set[int]:
        return {oid for (oid,) in self.session.rows(_LOCKED.format(mode=mode))}

    def _tables_of(self, oids: Collection[int]) -> dict[int, Table]:
        """A partition counts as the table that the caller names, or else as its root."""
        unknown = ", ".join(str(oid) for oid in oids if oid not in self._places)
        for oid, _, names in self.session.rows(_TABLES.format(which=f"c.oid IN ({unknown})")) if unknown else ():
            line = [TableId(*name) for name in names]
            known = [table for table in self.reach.events if table.id in line]
            table = self._places[oid] = known[0] if known else self.session.require_table(line[-1])
            if len(line) > 1:
                self._partitioned.add(table)
        return {oid: self._places[oid] for oid in oids if oid in self._places}

    def _changed_rows(self, table: Table, counts: _Counts) -> Sides:
        named = self._named[table]
        if not self._can_read(table):
            raise NotKept("cannot be read by this account")
        if not counts.updated and sum(counts) > 2 * (self._room + len(named)):
            raise too_many()
        if named and self._tracked and (sides := self._as_named(table, counts)):
            return sides
        new = self._new(table, self._among(table, named))
        if len(new) < counts.new and not counts.old and (tail := self._tail(table, counts.new)):
            new |= self._new(table, [tail])
        old = self._old_by_key(table, new, counts)
        if not self._tracked or (len(new), len(old)) != (counts.new, counts.old):
            if (why := self.obstacle(table)) is None:
                new, old = self._scanned(table, counts, new, old)
            elif table in self.reach.unnamed or table in self.doubted or not named or self.reach.hidden:
                raise NotKept(why)
        return old.values(), new.values()

    def _as_named(self, table: Table, counts: _Counts) -> Sides | None:
        """The named rows, if they are all that changed. This needs no second connection."""
        named, session = self._named[table], self.session
        columns = f"{self._ours}, {rows.reading(session, table, table.columns)}"
        found = [row for each in self._among(table, named) for row in self._select(session, table, columns, each)]
        images = [(ours, rows.image_of(session, table, values)) for ours, *values in found]
        untouched = {table.key_of(image) for ours, image in images if not ours}
        new = [image for ours, image in images if ours]
        old = [image for key, image in named.items() if image and key not in untouched]
        if (len(new), len(old)) == (counts.new, counts.old):
            return old, new
        # A script may update one row twice. With no code at work, nothing else can have written.
        kept = sum(bool(named.get(table.key_of(image))) for image in new)
        twice = (len(new) - kept, len(old) - kept) == (counts.inserted, counts.deleted)
        sent = self.sent["update"] >= counts.updated
        return (old, new) if twice and sent and table not in self.reach.unnamed and not self.reach.hidden else None

    def _scanned(self, table: Table, counts: _Counts, new: Versions, old: Versions) -> tuple[Versions, Versions]:
        if len(new) != counts.new or not self._tracked:
            new = self._new(table, ["true"])
            old = self._old_by_key(table, new, counts)
        updated_in_place = not counts.inserted and not counts.deleted and len(old) == len(new)
        if not self._tracked or not (len(old) == counts.old or updated_in_place):
            # Where others hold a lock on the row too, its xmax is a multixact, which has numbers of its own.
            alone = f"age(t.xmax) <= (SELECT age('{self._xid % 2**32}'::xid))"
            shared = f"mxid_age(t.xmax) BETWEEN 0 AND (SELECT mxid_age('1')::bigint - {self._multixacts})"
            old = self._old(table, [f"t.xmax <> 0 AND ({alone} OR {shared})"])
        if self._tracked and (len(new), len(old)) != (counts.new, counts.old) and not table.readable:
            raise NotKept("has row-level security, which may hide some of the rows that changed")
        if self._tracked and len(new) > counts.new:
            raise NotKept("has old rows that cannot be told from new ones")
        return new, old

    def _tail(self, table: Table, count: int) -> str | None:
        """Where the newest rows of a table that only grows are."""
        if len(table.key) and table.columns[table.key[0]].serial:
            key = self.session.quote(table.key[0])
            last = f"SELECT {key} FROM {table.sql} ORDER BY {key} DESC LIMIT {count + _TAIL}"
            return f"t.{key} = ANY (ARRAY({last}))"
        # An undo could not find such rows again without searching the table, so they count as a log's.
        if not table.key and self.obstacle(table):
            return None
        if table in self._partitioned or self.session.connection.info.server_version < 140000:
            return None
        size = f"SELECT pg_relation_size({self._regclass(table)}) / current_setting('block_size')::int"
        return f"t.ctid >= '({max(0, self.session.rows(size)[0][0] - count - _TAIL)},0)'"

    def _new(self, table: Table, conditions: Iterable[str]) -> Versions:
        found = self._versions(self.session, table, [f"{each} AND {self._ours}" for each in conditions])
        return self._images(self.session, table, found)

    def _old_by_key(self, table: Table, new: Versions, counts: _Counts) -> Versions:
        if not table.key or (self._tracked and not counts.old):
            return {}
        return self._old(table, self._among(table, {*self._named[table], *map(table.key_of, new.values())}))

    def _old(self, table: Table, conditions: Iterable[str]) -> Versions:
        if not self._has_second():
            raise NotKept("has changed rows that only a second connection could read, and the pooler gave none")
        seen = self._versions(self.second, table, conditions)
        gone = seen - self._versions(self.session, table, _at(seen))
        return self._images(self.second, table, gone)

    def _has_second(self) -> bool:
        """A pool of one will never give another, so trying again later would not help."""
        if self._refused_second:
            return False
        try:
            return bool(self.second)
        except Busy:
            if self.session.rows("SELECT pg_backend_pid()")[0][0] == self.session.connection.info.backend_pid:
                raise
            self._refused_second = True
            return False

    def _versions(self, session: ChangeSession, table: Table, conditions: Iterable[str]) -> set[str]:
        return {version for each in conditions for (version,) in self._select(session, table, _VERSION, each)}

    def _images(self, session: ChangeSession, table: Table, versions: Collection[str]) -> Versions:
        if len(versions) > self._room + len(self._named[table]):
            raise too_many()
        columns = f"{_VERSION}, {rows.reading(session, table, table.columns)}"
        found = (row for each in _at(versions) for row in self._select(session, table, columns, each))
        return {version: self._image(table, values) for version, *values in found if version in versions}

    def _select(self, session: ChangeSession, table: Table, columns: str, where: str) -> Sequence[Sequence[str]]:
        only = "" if table in self._partitioned else "ONLY "
        return session.rows(f"SELECT {columns} FROM {only}{table.sql} AS t WHERE {where}")

    @property
    def _ours(self) -> str:
        """A row that we can see, whose writer has not finished, is ours or one of our savepoints'."""
        xid = f"({self._xid} - age(t.xmin)::bigint)"
        unfinished = "(SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint)"
        # A frozen row keeps its xmin, which after a wraparound can lie in the future, where it has no status.
        return (
            f"CASE WHEN age(t.xmin) > 0 THEN false WHEN age(t.xmin) = 0 THEN true "
            f"WHEN {xid} >= {unfinished} THEN {xid} < {unfinished} + {self._written + 10_000} "
            f"ELSE pg_xact_status({xid}::text::xid8) = 'in progress' END"
        )

    def _can_read(self, table: Table) -> bool:
        return table.readable or bool(self.session.rows(_GRANTED.format(table=self._regclass(table)))[0][0])

    def _regclass(self, table: Table) -> str:
        return cast(PostgresConnection, self.session).regclass(table.sql)


def _at(versions: Iterable[str]) -> list[str]:
    places = sorted({version[version.index("(") : version.index(")") + 1] for version in versions})
    return [f"t.ctid = ANY ('{{{','.join(batch)}}}'::tid[])" for batch in rows.batches(map('"{}"'.format, places))]
