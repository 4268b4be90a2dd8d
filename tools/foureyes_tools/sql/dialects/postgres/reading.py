"""Reading from PostgreSQL, and what it says of its schema and its connections."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice
from typing import Any, NoReturn

import psycopg
from psycopg.adapt import AdaptersMap
from psycopg.pq import TransactionStatus
from psycopg.pq.abc import PGresult
from psycopg.types.string import TextLoader

from foureyes_tools.sql.dialects.base import (
    ReadSession,
    Row,
    Stream,
    kept_of,
)
from foureyes_tools.sql.drivers.endpoint import Cut, Encryption
from foureyes_tools.sql.target import Limits

# PostgreSQL says of most functions that they change nothing. These are volatile and change nothing either.
_HARMLESS_VOLATILE = (
    r"random\w*|clock_timestamp|timeofday|gen_random_\w+|gen_salt|uuid_generate_\w+|uuidv\d|currval|lastval|nextval"
    r"|array_(sample|shuffle)|current_query|bernoulli|system|pg_\w+_size|pg_(safe_snapshot_)?blocking_pids"
    r"|pg_(current|last)_(wal|xact|committed|logfile)\w*|pg_is_\w+|pg_get_\w+|pg_stat_get_\w+|pg_control_\w+"
    r"|pg_partition_\w+|pg_ls_(wal|log|tmp|archive_status)dir|(pg_xact|txid)_(status|commit_timestamp)|pg_lock_status"
    r"|pg_sequence_last_value|pg_\w+_actual_version|pg_jit_available|pgstat\w+|pg_relpages|pg_stat_statements(_info)?"
    r"|pg_buffercache_(pages|summary|usage_counts)|pg_notification_queue_usage"
)
_RELATIONS = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
_READABLE = "c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND n.nspname !~ '^pg_(toast|temp)'"
_OF_USERS = "n.nspname NOT IN ('pg_catalog', 'information_schema')"
_FUNCTIONS = "pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang"
_STORED = f"{_OF_USERS} AND l.lanname NOT IN ('c', 'internal')"
# The locks that a statement holds name every table that it reads, also through views and functions.
_FILTERED = """WITH used AS (SELECT c.* FROM pg_locks l JOIN pg_class c ON c.oid = l.relation
        WHERE l.pid = pg_backend_pid() AND EXISTS (SELECT FROM pg_class WHERE relrowsecurity))
    SELECT t.oid::regclass::text FROM used t WHERE t.relrowsecurity AND (row_security_active(t.oid) OR EXISTS (
        SELECT FROM used v JOIN pg_roles owner ON owner.oid = v.relowner
        WHERE v.relkind = 'v' AND NOT (owner.rolsuper OR owner.rolbypassrls)
        AND (t.relforcerowsecurity OR NOT pg_has_role(owner.oid, t.relowner, 'USAGE'))))"""
_TYPES = psycopg.postgres.types
_TEXTS = {_TYPES[name].oid for name in ("text", "varchar")}


def load_as_text(adapters: AdaptersMap) -> None:
    """Values stay as the server prints them: Python has no date for `infinity`."""
    for known in _TYPES:
        for oid in (known.array_oid,) if known.name == "bool" else (known.oid, known.array_oid):
            adapters.register_loader(oid, TextLoader)


class PostgresReadSession(ReadSession):
    def __init__(self, driver: Any, limits: Limits) -> None:
        self._driver = driver
        self._filtered: set[str] = set()
        load_as_text(driver.adapters)
        driver.read_only = True
        # LOCAL, so that nothing stays on a connection that a pooler hands on.
        driver.start(
            "",
            f"SET LOCAL statement_timeout = {limits.read_timeout * 1000:.0f};"
            f"SET LOCAL lock_timeout = {limits.lock_timeout * 1000:.0f};"
            f"SET LOCAL idle_in_transaction_session_timeout = {limits.idle_transaction_timeout * 1000:.0f};"
            "SET LOCAL standard_conforming_strings = on",
        )

    @contextmanager
    def stream(self, sql: str, most: int | None = None) -> Iterator[Stream]:
        cursor = self._driver.cursor()
        # Unlike execute(), stream() makes the server refuse a second statement.
        with closing(cursor.stream(sql)) as rows:
            first = list(islice(rows, 1))
            # With no row there is no description, but the server still has the unnamed statement.
            yield self._names(cursor.pgresult if first else self._driver.describe()), chain(first, rows)

    @contextmanager
    def stream_within(self, sql: str, most: int, row_bytes: int) -> Iterator[Stream]:
        described = self._driver.describe(sql)
        self.filtered_tables()  # Now too, because a result that is cut short ends the transaction.
        names = self._names(described)
        long = {at: described.ftype(at) for at in range(len(names)) if described.fsize(at) < 0}
        if not long:
            with self.stream(sql) as result:
                yield result
            return
        with self.stream(_cutting(sql, len(names), long, row_bytes)) as (_, rows):
            yield names, ([_value_of(cell) if at in long else cell for at, cell in enumerate(row)] for row in rows)

    def filtered_tables(self) -> Sequence[str]:
        if self._driver.info.transaction_status == TransactionStatus.INTRANS:
            self._filtered |= {name for (name,) in self.rows(_FILTERED)}
        return sorted(self._filtered)

    def tables_with_policies(self) -> Sequence[str]:
        found = self.rows(f"""SELECT c.oid::regclass::text FROM {_RELATIONS}
            WHERE c.relrowsecurity AND row_security_active(c.oid) AND has_any_column_privilege(c.oid, 'SELECT')
            AND has_schema_privilege(n.oid, 'USAGE') AND c.relname !~ '^foureyes_' ORDER BY 1""")
        return [name for (name,) in found]

    def encryption(self) -> Encryption:
        found: Encryption = self._driver.encryption()
        return found

    def _names(self, result: PGresult) -> list[str]:
        return [(result.fname(at) or b"").decode(self._driver.info.encoding) for at in range(result.nfields)]

    def rows(self, sql: str) -> list[Row]:
        return list(self._driver.execute(sql))

    def product(self) -> str:
        return f"PostgreSQL {self._driver.info.server_version // 10_000}"

    def tables(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, pg_table_is_visible(c.oid),
            CASE WHEN c.relkind IN ('v', 'm') AND {_OF_USERS} THEN pg_get_viewdef(c.oid) END
            FROM {_RELATIONS} WHERE {_READABLE} AND c.relkind <> 'S'""")

    def columns(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, a.attname, format_type(a.atttypid, a.atttypmod),
            NOT a.attnotnull, true, CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, d.adrelid) END
            FROM {_RELATIONS} JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
            LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (c.oid, a.attnum) WHERE {_READABLE} ORDER BY a.attnum""")

    def indexes(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, x.relname,
            CASE WHEN i.indisprimary THEN 'primary key' WHEN i.indisunique THEN 'unique' ELSE 'index' END,
            (SELECT string_agg(pg_get_indexdef(x.oid, k, true), ', ' ORDER BY k)
                FROM generate_series(1, i.indnkeyatts) k)
            FROM {_RELATIONS} JOIN pg_index i ON i.indrelid = c.oid JOIN pg_class x ON x.oid = i.indexrelid
            WHERE {_READABLE} AND {_OF_USERS} ORDER BY 3""")

    def references(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, a.attname, pn.nspname, p.relname, pa.attname
            FROM {_RELATIONS} JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'f' AND k.conparentid = 0
            JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
            CROSS JOIN unnest(k.conkey, k.confkey) pair(child, parent)
            JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, pair.child)
            JOIN pg_attribute pa ON (pa.attrelid, pa.attnum) = (p.oid, pair.parent)""")

    def comments(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, a.attname, left(d.description, 2000)
            FROM {_RELATIONS} JOIN pg_description d ON d.objoid = c.oid AND d.classoid = 'pg_class'::regclass
            LEFT JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, d.objsubid)
            WHERE {_READABLE} AND {_OF_USERS} AND has_schema_privilege(n.oid, 'USAGE') AND CASE WHEN d.objsubid = 0
            THEN has_any_column_privilege(c.oid, 'SELECT') ELSE has_column_privilege(c.oid, a.attnum, 'SELECT') END""")

    def inheritance(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, pn.nspname, p.relname
            FROM {_RELATIONS} JOIN pg_inherits i ON i.inhrelid = c.oid JOIN pg_class p ON p.oid = i.inhparent
            JOIN pg_namespace pn ON pn.oid = p.relnamespace WHERE {_READABLE}""")

    def stored_functions(self) -> Iterable[Row]:
        return self.rows(f"""SELECT p.proname,
            CASE WHEN l.lanname IN ('sql', 'plpgsql') THEN pg_get_functiondef(p.oid) ELSE '' END
            FROM {_FUNCTIONS} WHERE {_STORED}""")

    def unknown_functions(self, calls: frozenset[str], unparsed: frozenset[str]) -> set[str]:
        names = ", ".join(f"convert_from(decode('{name.encode().hex()}', 'hex'), 'UTF8')" for name in calls)
        volatile = self.rows(
            f"SELECT lower(proname) FROM {_FUNCTIONS} WHERE lower(proname) = ANY(ARRAY[{names}]::text[]) "
            f"AND provolatile = 'v' AND NOT ({_STORED} AND l.lanpltrusted)"
        )
        return {name for (name,) in volatile if not re.fullmatch(_HARMLESS_VOLATILE, name)}

    def table_sizes(self) -> str:
        return f"""SELECT c.oid::regclass AS table, NULLIF(c.reltuples, -1)::bigint AS estimated_rows,
            round(pg_table_size(c.oid) / 1048576.0, 1) AS data_mb,
            round(pg_indexes_size(c.oid) / 1048576.0, 1) AS index_mb
            FROM {_RELATIONS} WHERE c.relkind IN ('r', 'm') AND {_READABLE} AND {_OF_USERS}
            AND c.relname !~ '^foureyes_' ORDER BY pg_total_relation_size(c.oid) DESC, c.relname"""

    def running_queries(self) -> str:
        return """SELECT pid AS connection, usename AS account, client_addr AS client,
            round(extract(epoch FROM now() - query_start)) AS seconds,
            concat_ws(', ', state, CASE WHEN state = 'active' THEN 'waiting for ' || wait_event END) AS state, query
            FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
            AND state IS DISTINCT FROM 'idle' ORDER BY query_start"""

    def blocking_queries(self) -> str:
        return """SELECT h.pid AS blocking_connection, h.usename AS blocking_account, h.state AS blocking_state,
            h.query AS blocking_query, w.pid AS waiting_connection,
            round(extract(epoch FROM now() - w.query_start)) AS waiting_seconds, w.wait_event AS lock,
            w.query AS waiting_query
            FROM pg_stat_activity w JOIN pg_stat_activity h ON h.pid = ANY(pg_blocking_pids(w.pid))
            WHERE w.datname = current_database() ORDER BY w.query_start"""

    def replication(self) -> tuple[str, Sequence[str]]:
        sql = """SELECT concat_ws(' ', application_name, client_addr) AS replica, state,
            round(extract(epoch FROM replay_lag)::numeric, 1) AS seconds_behind, sent_lsn - replay_lsn AS bytes_behind
            FROM pg_stat_replication
            UNION ALL SELECT 'this server', COALESCE((SELECT status FROM pg_stat_wal_receiver), 'not receiving'),
            CASE WHEN pg_last_wal_receive_lsn() = pg_last_wal_replay_lsn() THEN 0
                ELSE round(extract(epoch FROM now() - pg_last_xact_replay_timestamp())::numeric, 1) END,
            pg_last_wal_receive_lsn() - pg_last_wal_replay_lsn() WHERE pg_is_in_recovery()"""
        return sql, ()

    def connection(self, number: int) -> Mapping[str, Any] | None:
        return self.record(f"""SELECT usename AS account, client_addr AS client, datname AS database,
            extract(epoch FROM backend_start) AS since, xact_start AS transaction, state, query
            FROM pg_stat_activity WHERE pid = {number} AND pid <> pg_backend_pid()""")

    def kill(self, number: int, since: str) -> bool:
        self.rows("SELECT pg_stat_clear_snapshot()")
        ended = self._driver.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE pid = %s AND extract(epoch FROM backend_start)::text = %s",
            [number, since],
        )
        return any(done for (done,) in ended)

    def reads_anything(self) -> bool:
        [(allowed,)] = self.rows(f"""SELECT bool_or(has_any_column_privilege(c.oid, 'SELECT'))
            FROM {_RELATIONS} WHERE {_READABLE} AND {_OF_USERS} AND c.relkind IN ('r', 'p')""")
        return allowed is not False

    def write_privileges(self) -> Sequence[str]:
        rows = self.rows(f"""SELECT 'SUPERUSER' FROM pg_roles WHERE rolname = current_user AND rolsuper
            UNION SELECT privilege FROM {_RELATIONS}, unnest(ARRAY['INSERT', 'UPDATE', 'DELETE', 'TRUNCATE']) privilege
            WHERE {_READABLE} AND {_OF_USERS} AND c.relkind <> 'S' AND CASE WHEN privilege IN ('INSERT', 'UPDATE')
                THEN has_any_column_privilege(c.oid, privilege) ELSE has_table_privilege(c.oid, privilege) END""")
        return sorted(privilege for (privilege,) in rows)


class CatalogSession(PostgresReadSession):
    """Asks about the schema on a connection that a change has open."""

    def __init__(self, driver: Any, rows: Callable[[str], Sequence[Row]]) -> None:
        self._driver, self._rows = driver, rows

    def rows(self, sql: str) -> list[Row]:
        return list(self._rows(sql))

    def stream(self, sql: str, most: int | None = None) -> NoReturn:
        raise RuntimeError("Someone's query must not run on a connection that can write.")


def _cutting(sql: str, count: int, long: Mapping[int, int], row_bytes: int) -> str:
    """The query, with the long values of a large row cut. `long` has the type of each column that can be long.

    Each of those comes as `size:text`, where the size is left out unless the text was cut.
    """
    kept = kept_of(row_bytes, count)
    texts, sizes, shown = [], [], []
    for at in range(count):
        name, is_bytes = f"c{at}", long.get(at) == _TYPES["bytea"].oid
        # A cast would print some types differently, and IS NULL also holds for a row of NULLs.
        as_printed = f"CASE WHEN num_nulls({name}) = 0 THEN concat({name}) END"
        texts.append(f"{name if at not in long or long[at] in _TEXTS or is_bytes else as_printed} AS {name}")
        if at not in long:
            shown.append(name)
            continue
        sizes.append(f"octet_length({name})")
        start = f"substr({name}, 1, {kept})::text"
        shown.append(
            f"CASE WHEN large AND octet_length({name}) > {kept} THEN octet_length({name}) || ':' || {start} "
            f"ELSE ':' || {name}::text END"
        )
    names = ", ".join(f"c{at}" for at in range(count))
    large = f"(SELECT sum(size) FROM unnest(ARRAY[{', '.join(sizes)}]) size) > {row_bytes}"
    # OFFSET 0 keeps the planner from computing a value once for each time that it is named.
    printed = f"SELECT {', '.join(texts)} FROM (SELECT * FROM ({sql}\n) q OFFSET 0) q ({names}) OFFSET 0"
    return f"SELECT {', '.join(shown)} FROM (SELECT *, {large} AS large FROM ({printed}) q OFFSET 0) q"


def _value_of(cell: str | None) -> Cut | str | None:
    if cell is None:
        return None
    size, _, text = cell.partition(":")
    return Cut(text, int(size)) if size else text
