"""Reading from SQLite, and what it says of its schema and its connections."""

import re
import sqlite3
import time
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress

from foureyes_tools.sql.dialects.base import (
    KEPT,
    ReadSession,
    Row,
    Stream,
    single_quoted,
)
from foureyes_tools.sql.dialects.sqlite.comments import comments_in
from foureyes_tools.sql.drivers.endpoint import Cut
from foureyes_tools.sql.target import Limits

REPORTS = (
    "TABLE_X?INFO|TABLE_LIST|INDEX_X?INFO|INDEX_LIST|FOREIGN_KEY_(?:LIST|CHECK)|INTEGRITY_CHECK|QUICK_CHECK"
    "|(?:DATABASE|COLLATION|FUNCTION|MODULE|PRAGMA)_LIST|COMPILE_OPTIONS|PAGE_COUNT|FREELIST_COUNT"
)
STORED_SETTINGS = "JOURNAL_MODE|USER_VERSION|APPLICATION_ID|AUTO_VACUUM|PAGE_SIZE"
OTHER_SETTINGS = (
    "SCHEMA_VERSION|DATA_VERSION|ENCODING|FOREIGN_KEYS|SYNCHRONOUS|CACHE_SIZE|BUSY_TIMEOUT|QUERY_ONLY|LOCKING_MODE"
    "|MAX_PAGE_COUNT|MMAP_SIZE|TEMP_STORE|WAL_AUTOCHECKPOINT|JOURNAL_SIZE_LIMIT|SECURE_DELETE|RECURSIVE_TRIGGERS"
)
# The file is opened read-only, which stops row changes. They are prepared all the same: by EXPLAIN and virtual tables.
_ALLOWED_ACTIONS = {
    *(sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION, sqlite3.SQLITE_RECURSIVE),
    *(sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_DELETE),
}
_LARGEST_VALUE = 150_000_000
_TABLES = "SELECT name, type, sql FROM sqlite_master WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'"


class SQLiteReadSession(ReadSession):
    def __init__(self, driver: sqlite3.Connection, limits: Limits) -> None:
        self._driver, self._limits = driver, limits
        driver.text_factory = lambda stored: stored.decode(errors="replace")
        driver.execute("PRAGMA query_only = ON")
        driver.set_authorizer(_authorize)

    @contextmanager
    def stream(self, sql: str, most: int | None = None) -> Iterator[Stream]:
        deadline = time.monotonic() + self._limits.read_timeout
        self._driver.set_progress_handler(lambda: time.monotonic() > deadline, 10_000)
        with closing(self._driver.execute(sql)) as cursor:
            yield [column[0] for column in cursor.description or ()], cursor

    @contextmanager
    def stream_within(self, sql: str, most: int, row_bytes: int) -> Iterator[Stream]:
        # SQLite runs in this process and loads a value whole, so all that can be saved is the copies.
        def text(stored: bytes) -> Cut | str:
            whole = len(stored) <= row_bytes
            return stored.decode(errors="replace") if whole else Cut(stored[:KEPT].decode(errors="ignore"), len(stored))

        self._driver.text_factory = text
        self._driver.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, max(_LARGEST_VALUE, row_bytes))
        with self.stream(sql) as result:
            yield result

    def product(self) -> str:
        return f"SQLite {sqlite3.sqlite_version}"

    def tables(self) -> Iterable[Row]:
        return [("main", name, True, sql if kind == "view" else None) for name, kind, sql in self.rows(_TABLES)]

    def columns(self) -> Iterable[Row]:
        # SQLite does not give a generated column's expression, so the whole definition stands for it.
        return [
            ("main", table, name, declared, not (required or key), hidden != 1, sql if hidden else None)
            for table, sql, (_, name, declared, required, _, key, hidden) in self._pragma("table_xinfo")
        ]

    def indexes(self) -> Iterable[Row]:
        keys: dict[str, list[str]] = {}
        for table, _, column in sorted(self._pragma("table_info"), key=lambda found: found[2][5]):
            if column[5]:
                keys.setdefault(table, []).append(column[1])
        yield from (("main", table, "PRIMARY", "primary key", ", ".join(names)) for table, names in keys.items())
        for table, _, (_, name, unique, origin, _) in self._pragma("index_list"):
            parts = [part or "(expression)" for _, _, part in self.rows(f"PRAGMA index_info({single_quoted(name)})")]
            if origin != "pk":
                yield "main", table, name, "unique" if unique else "index", ", ".join(parts)

    def references(self) -> Iterable[Row]:
        for table, _, (_, place, parent, column, referred, *_) in self._pragma("foreign_key_list"):
            key = self.rows(f"SELECT name FROM pragma_table_info({single_quoted(parent)}) WHERE pk = {place + 1}")
            yield "main", table, column, "main", parent, referred or (key[0][0] if key else "rowid")

    def comments(self) -> Iterable[Row]:
        return [("main", table, *each) for table, _, sql in self.rows(_TABLES) for each in comments_in(sql or "")]

    def table_sizes(self) -> str:
        return """SELECT m.tbl_name AS "table",
            sum(CASE WHEN m.type = 'table' AND s.pagetype = 'leaf' THEN s.ncell ELSE 0 END) AS estimated_rows,
            round(sum(s.pgsize * (m.type = 'table')) / 1048576.0, 1) AS data_mb,
            round(sum(s.pgsize * (m.type = 'index')) / 1048576.0, 1) AS index_mb
            FROM dbstat s JOIN sqlite_master m ON m.name = s.name
            WHERE m.tbl_name NOT GLOB 'sqlite_*' AND m.tbl_name NOT GLOB 'foureyes_*'
            GROUP BY 1 ORDER BY sum(s.pgsize) DESC, 1"""

    def _pragma(self, pragma: str) -> Iterator[tuple[str, str, Row]]:
        for table, _, sql in self.rows(_TABLES):
            with suppress(sqlite3.OperationalError):  # A view over a dropped table must not hide the others.
                yield from ((table, sql, row) for row in self.rows(f"PRAGMA {pragma}({single_quoted(table)})"))


def _authorize(action: int, subject: str | None, argument: str | None, *_: str | None) -> int:
    if action == sqlite3.SQLITE_PRAGMA:
        known = REPORTS if argument else f"{REPORTS}|{STORED_SETTINGS}|{OTHER_SETTINGS}"
        return sqlite3.SQLITE_OK if re.fullmatch(known, str(subject).upper()) else sqlite3.SQLITE_DENY
    return sqlite3.SQLITE_OK if action in _ALLOWED_ACTIONS else sqlite3.SQLITE_DENY
