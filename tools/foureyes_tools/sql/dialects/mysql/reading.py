"""Reading from MySQL and MariaDB, and what it says of its schema and its connections."""

import re
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from typing import Any

import pymysql
from pymysql.constants import ER
from pymysql.cursors import SSCursor

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.dialects.base import (
    ReadSession,
    Row,
    Stream,
    kept_of,
)
from foureyes_tools.sql.dialects.mysql import settings
from foureyes_tools.sql.drivers.endpoint import Encryption
from foureyes_tools.sql.drivers.mysql import SERVER_IDENTITY
from foureyes_tools.sql.target import Limits

# The built-in functions that sqlglot does not know. Any other name is a stored function or a loaded library's.
BUILT_IN = (
    r"(st_|json_|mbr|column_|inet6?_|is_ipv|uuid_|gtid_|regexp_|wsrep_last_)\w+|(multi)?(point|linestring|polygon)"
    "|geom(etry)?(collection|fromtext)|astext|(add|sub)(date|time)|aes_(de|en)crypt|bin|bin_to_uuid|binlog_gtid_pos"
    "|charset|coercibility|connection_id|conv|crc32c?|current_role|decode_histogram|default|export_set|extractvalue"
    "|field|find_in_set|format_(bytes|pico_time|time|statement|path)|found_rows|from_days|get_format|icu_version"
    "|interval|is_(free|used)_lock|is_uuid|last_insert_id|lastval|lengthb|make_set|makedate|microsecond|mid|name_const"
    "|natural_sort_key|nextval|now|oct|octet_length|ord|period_(add|diff)|ps_(current_)?thread_id|quote|random_bytes"
    "|row|row_count|rownum|sec_to_time|sformat|statement_digest(_text)?|std|strcmp|sys_guid|sysdate|system_user"
    "|time_format|time_to_sec|timediff|timestampadd|to_seconds|uncompress(ed_length)?|unix_timestamp|updatexml|user"
    "|values?|weekday|weight_string|yearweek|any|some|all"
)
# These change where a string ends or what an operator means, and the checks assume that they are off.
_SYNTAX_MODES = {
    *("ANSI", "ANSI_QUOTES", "NO_BACKSLASH_ESCAPES", "PIPES_AS_CONCAT", "HIGH_NOT_PRECEDENCE"),
    *("DB2", "MAXDB", "MSSQL", "ORACLE", "POSTGRESQL"),
}
_HARMLESS_PRIVILEGES = {
    *("USAGE", "SELECT", "SHOW VIEW", "SHOW DATABASES", "SHOW_ROUTINE", "PROCESS", "EXECUTE", "REFERENCES"),
    *("REPLICATION CLIENT", "BINLOG MONITOR", "SLAVE MONITOR", "REPLICA MONITOR", "CREATE TEMPORARY TABLES"),
}
_CONNECTIONS = """information_schema.processlist p
    LEFT JOIN information_schema.innodb_trx t ON t.trx_mysql_thread_id = p.id"""


class MySQLReadSession(ReadSession):
    def __init__(self, driver: Any, limits: Limits, *, read_only: bool) -> None:
        self._driver, self._limits = driver, limits
        self._mariadb: bool = driver.is_mariadb
        driver.decoders = {}  # Values stay as the server prints them.
        lock_seconds = max(1, round(limits.lock_timeout))
        self._unsent = [
            "NAMES utf8mb4, autocommit = 0",
            settings.modes_without(_SYNTAX_MODES),
            settings.deadline(driver, limits.read_timeout),
            f"lock_wait_timeout = {lock_seconds}, innodb_lock_wait_timeout = {lock_seconds}",
            # START TRANSACTION READ ONLY would not stop DDL.
            *[f"SESSION {settings.read_only(driver, on=True)}"] * read_only,
        ]
        """They wait for the first statement, whose limit on rows goes into the same SET."""

    @contextmanager
    def stream(self, sql: str, most: int | None = None) -> Iterator[Stream]:
        with self._cursor(sql, most) as (columns, cursor):
            yield columns, iter(cursor.fetchone, None)

    @contextmanager
    def stream_within(self, sql: str, most: int, row_bytes: int) -> Iterator[Stream]:
        with self._cursor(sql, most) as (columns, cursor):
            yield columns, self._driver.fetch_within(cursor, row_bytes, kept_of(row_bytes, len(columns)))

    @contextmanager
    def _cursor(self, sql: str, most: int | None) -> Iterator[tuple[list[str], Any]]:
        if assignments := self._unsent + [f"sql_select_limit = {most}"] * bool(most):
            self._driver.query(f"SET {', '.join(assignments)}")
            self._unsent = []
        with self._in_time():
            cursor = self._driver.cursor(SSCursor)
            try:
                cursor.execute(sql)
                yield [column[0] for column in cursor.description or ()], cursor
            finally:
                self._driver.drop_result()
                cursor.connection = None

    @contextmanager
    def _in_time(self) -> Iterator[None]:
        """MariaDB's own time limit covers every statement, and MySQL's covers SELECT alone."""
        if self._mariadb:
            yield
            return
        if self._driver.server_identity is None:
            with self._driver.cursor() as cursor:
                cursor.execute(f"SELECT {SERVER_IDENTITY}")
                [self._driver.server_identity] = cursor.fetchone()
        watchdog = threading.Timer(self._limits.read_timeout + 1, self._interrupt)
        watchdog.daemon = True
        watchdog.start()
        try:
            yield
        finally:
            watchdog.cancel()

    def _interrupt(self) -> None:
        with suppress(pymysql.Error, ToolError, ConnectionError):
            self._driver.cancel()

    def encryption(self) -> Encryption:
        found: Encryption = self._driver.encryption()
        return found

    def product(self) -> str:
        [(version,)] = self.rows("SELECT SUBSTRING_INDEX(VERSION(), '.', 2)")
        return f"{'MariaDB' if self._mariadb else 'MySQL'} {version}"

    def tables(self) -> Iterable[Row]:
        views = {name: query or "" for name, query in self._own("table_name, view_definition", "views")}
        return [
            (schema, name, True, views.get(name, "") if kind == "VIEW" else None)
            for schema, name, kind in self._own("table_schema, table_name, table_type", "tables")
        ]

    def columns(self) -> Iterable[Row]:
        wanted = "table_schema, table_name, column_name, column_type, is_nullable, extra, generation_expression"
        return [
            (*names, nullable == "YES", "INVISIBLE" not in (extra or ""), generated)
            for *names, nullable, extra, generated in self._own(wanted, "columns", "ORDER BY ordinal_position")
        ]

    def indexes(self) -> Iterable[Row]:
        wanted = """table_schema, table_name, index_name,
            IF(index_name = 'PRIMARY', 'primary key', IF(MIN(non_unique), 'index', 'unique')),
            GROUP_CONCAT(COALESCE(column_name, '(expression)') ORDER BY seq_in_index SEPARATOR ', ')"""
        return self._own(wanted, "statistics", "GROUP BY table_schema, table_name, index_name ORDER BY 3")

    def references(self) -> Iterable[Row]:
        wanted = """table_schema, table_name, column_name,
            referenced_table_schema, referenced_table_name, referenced_column_name"""
        return self._own(wanted, "key_column_usage", "AND referenced_table_name IS NOT NULL")

    def comments(self) -> Iterable[Row]:
        # A view's own comment is the word VIEW, or why it is broken.
        tables = "AND table_comment <> '' AND table_type <> 'VIEW'"
        # A view's column has the comment of the column that it shows, which may be masked there.
        views = {name for (name,) in self._own("table_name", "views")}
        columns = "AND column_comment <> '' AND privileges LIKE '%select%'"
        found = self._own("table_schema, table_name, column_name, column_comment", "columns", columns)
        own = self._own("table_schema, table_name, NULL, table_comment", "tables", tables)
        return [*own, *(row for row in found if row[1] not in views)]

    def stored_functions(self) -> Iterable[Row]:
        return self.rows(
            "SELECT routine_name, COALESCE(routine_definition, '') FROM information_schema.routines "
            "WHERE routine_schema = DATABASE() AND routine_type = 'FUNCTION'"
        )

    def unknown_functions(self, calls: frozenset[str], unparsed: frozenset[str]) -> set[str]:
        unknown = {name for name in unparsed if not re.fullmatch(BUILT_IN, name)}
        return unknown and unknown - {name.casefold() for name, _ in self.stored_functions()}

    def table_sizes(self) -> str:
        return """SELECT table_name AS `table`, table_rows AS estimated_rows,
            ROUND(data_length / 1048576, 1) AS data_mb, ROUND(index_length / 1048576, 1) AS index_mb
            FROM information_schema.tables WHERE table_schema = DATABASE() AND table_type <> 'VIEW'
            AND LEFT(table_name, 9) <> 'foureyes_' ORDER BY data_length + index_length DESC, table_name"""

    def running_queries(self) -> str:
        return f"""SELECT p.id AS connection, p.user AS account, p.host AS client, p.time AS seconds,
            IF(p.command = 'Sleep', 'idle in transaction', p.state) AS state, p.info AS query FROM {_CONNECTIONS}
            WHERE p.id <> CONNECTION_ID() AND (p.db IS NULL OR p.db = DATABASE())
            AND (p.command IN ('Query', 'Execute') OR t.trx_id IS NOT NULL) ORDER BY p.time DESC"""

    def blocking_queries(self) -> str:
        if self._mariadb:
            row_waits = "information_schema.innodb_lock_waits"
            waiter, holder = "requesting_trx_id", "blocking_trx_id"
            # MariaDB does not say who holds a metadata lock, so every older transaction is a suspect.
            table_waits = """SELECT w.id, t.trx_mysql_thread_id, 'table (suspected holder)'
                FROM information_schema.processlist w JOIN information_schema.innodb_trx t
                ON t.trx_mysql_thread_id <> w.id AND t.trx_started <= NOW() - INTERVAL w.time SECOND + INTERVAL 1 SECOND
                WHERE w.state = 'Waiting for table metadata lock'"""
        else:
            row_waits = "performance_schema.data_lock_waits"
            waiter, holder = "requesting_engine_transaction_id", "blocking_engine_transaction_id"
            table_waits = """SELECT wt.processlist_id, ht.processlist_id, 'table'
                FROM performance_schema.metadata_locks w JOIN performance_schema.metadata_locks h
                USING (object_type, object_schema, object_name)
                JOIN performance_schema.threads wt ON wt.thread_id = w.owner_thread_id
                JOIN performance_schema.threads ht ON ht.thread_id = h.owner_thread_id
                WHERE w.lock_status = 'PENDING' AND h.lock_status = 'GRANTED' AND wt.thread_id <> ht.thread_id"""
        return f"""SELECT h.id AS blocking_connection, h.user AS blocking_account,
            IF(h.command = 'Sleep', 'idle in transaction', h.state) AS blocking_state, h.info AS blocking_query,
            w.id AS waiting_connection, w.time AS waiting_seconds, waits.kind AS `lock`, w.info AS waiting_query
            FROM (SELECT wt.trx_mysql_thread_id AS waiter, ht.trx_mysql_thread_id AS holder, 'row' AS kind
                FROM {row_waits} l JOIN information_schema.innodb_trx wt ON wt.trx_id = l.{waiter}
                JOIN information_schema.innodb_trx ht ON ht.trx_id = l.{holder} UNION {table_waits}) waits
            JOIN information_schema.processlist w ON w.id = waits.waiter
            JOIN information_schema.processlist h ON h.id = waits.holder
            WHERE w.db IS NULL OR w.db = DATABASE() ORDER BY w.time DESC"""

    def replication(self) -> tuple[str, Sequence[str]]:
        if self._mariadb:
            shown = ["Master_Host", "Slave_IO_Running", "Slave_SQL_Running", "Seconds_Behind_Master"]
            return "SHOW ALL SLAVES STATUS", [*shown, "Last_IO_Errno", "Last_SQL_Errno"]
        shown = ["Source_Host", "Replica_IO_Running", "Replica_SQL_Running", "Seconds_Behind_Source"]
        return "SHOW REPLICA STATUS", [*shown, "Last_IO_Errno", "Last_SQL_Errno"]

    def connection(self, number: int) -> Mapping[str, Any] | None:
        # Numbers come again only after a restart, and the client's port tells the two apart.
        sql = f"""SELECT p.user AS account, p.host AS client, p.db AS `database`,
            CONCAT_WS(' ', @@hostname, p.user, p.host) AS since, t.trx_started AS `transaction`,
            IF(p.command = 'Sleep', IF(t.trx_id IS NULL, 'idle', 'idle in transaction'), p.state) AS state,
            p.info AS query FROM {_CONNECTIONS} WHERE p.id = {number} AND p.id <> CONNECTION_ID()"""
        return self.record(sql)

    def kill(self, number: int, since: str) -> bool:
        try:
            self.rows(f"KILL CONNECTION {number}")
        except pymysql.Error as error:
            if error.args[0] == ER.NO_SUCH_THREAD:
                return False
            raise
        return True

    def hidden_connections(self) -> str | None:
        sees = r"GRANT .*\b(PROCESS|ALL PRIVILEGES)\b.* ON \*\.\* "
        return None if any(re.match(sees, grant) for (grant,) in self.rows("SHOW GRANTS")) else "PROCESS ON *.*"

    def write_privileges(self) -> Sequence[str]:
        [(database,)] = self.rows("SELECT DATABASE()")
        found = set()
        for (grant,) in self.rows("SHOW GRANTS"):
            parts = re.match(r"GRANT (.+?) ON (?:FUNCTION |PROCEDURE )?`?(.+?)`?\.", grant)
            if parts and _covers(parts[2], database):
                found |= set(re.sub(r" \(.*?\)", "", parts[1]).replace(", ", ",").split(","))
        return sorted(found - _HARMLESS_PRIVILEGES)

    def _own(self, wanted: str, catalog: str, rest: str = "") -> list[Row]:
        rows = self.rows(f"SELECT {wanted} FROM information_schema.{catalog} WHERE table_schema = DATABASE() {rest}")
        # MySQL keeps some of its catalog's text in binary columns.
        return [[cell.decode() if isinstance(cell, bytes) else cell for cell in row] for row in rows]


def _covers(granted: str, database: str) -> bool:
    """A grant names its databases with a LIKE pattern, or `*`."""
    wildcards = {"*": ".*", "%": ".*", "_": "."}
    pieces = (wildcards.get(piece) or re.escape(piece[-1]) for piece in re.findall(r"\\?.", granted))
    return bool(re.fullmatch("".join(pieces), database))
