"""Changes in batches on MySQL and MariaDB."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager

from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.dialects.batches import BATCH, IMAGES, LOCK_SECONDS, Batching, Insertion, Purpose
from foureyes_tools.sql.dialects.mysql import values
from foureyes_tools.sql.dialects.mysql.changing import MySQLChangeSession
from foureyes_tools.sql.tables import Column, Table

_STRINGS = {*values.TEXTS, "binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob"}
_SAME_AS_TEXT = {"tinyint", "smallint", "mediumint", "int", "bigint", "decimal", "double", "date", "datetime", "json"}
_ABOUT_DATES = ("TRADITIONAL", "NO_ZERO_")
_GRANTS = {"CREATE", "DROP", "SELECT", "INSERT", "UPDATE"}


class MySQLBatching(Batching):
    session: MySQLChangeSession
    clock = "NOW|SYSDATE|CUR(DATE|TIME)|(CURRENT|UTC)_(DATE|TIME|TIMESTAMP)|LOCALTIME(STAMP)?|UNIX_TIMESTAMP"

    def prepare(self) -> None:
        # The cipher is the only one that MariaDB had before 11.2. A skip scan reads a whole index for a range of keys.
        cipher = "block_encryption_mode = 'aes-128-ecb'"
        self.session.run(
            f"SET innodb_lock_wait_timeout = {LOCK_SECONDS}, lock_wait_timeout = {LOCK_SECONDS} "
            f"/*!50700 , {cipher} */ /*M!110200 , {cipher} */ /*!80013 , optimizer_switch = 'skip_scan=off' */"
        )

    def begin(self, purpose: Purpose) -> None:
        session = self.session
        # READ COMMITTED locks no gaps, and no row that does not match. It cannot be logged as a statement.
        repeatable = purpose == "insert" or session.logs_statements
        session.run(f"SET TRANSACTION ISOLATION LEVEL {'REPEATABLE READ' if repeatable else 'READ COMMITTED'}")
        session.run(f"START TRANSACTION{' WITH CONSISTENT SNAPSHOT' * (purpose == 'insert')}")

    def compare(self, columns: Sequence[str], operator: str, values: Sequence[str]) -> str:
        """Spelt out, because a comparison of rows uses no index here."""
        first = f"{columns[0]} {operator if len(columns) == 1 else operator[0]} {values[0]}"
        if len(columns) == 1:
            return first
        return f"({first} OR {columns[0]} = {values[0]} AND {self.compare(columns[1:], operator, values[1:])})"

    def can_order_by(self, column: Column) -> bool:
        return column.type not in ("enum", "set")

    def time_now(self, call: str) -> str:
        [(value, text)] = self.session.rows(f"SELECT {call}, CAST({call} AS CHAR)")
        kind = {"datetime": "TIMESTAMP", "date": "DATE", "timedelta": "TIME"}.get(type(value).__name__)
        return f"{kind} '{text}'" if kind else str(text)

    def can_encrypt(self, column: Column, *, masked: bool) -> bool:
        return column.type in _STRINGS or (masked and column.type in _SAME_AS_TEXT)

    def encrypted(self, value: str, key: str) -> str:
        return f"AES_ENCRYPT({value}, X'{key[:32]}')"

    def decrypted(self, column: Column, value: str, key: str) -> str:
        plain = f"AES_DECRYPT({value}, X'{key[:32]}')"
        return plain if column.type in _STRINGS else f"CONVERT({plain} USING utf8mb4)"

    def as_text(self, table: Table, column: str, decrypted: str) -> str:
        if table.columns[column].type not in values.TEXTS:
            return decrypted
        session = self.session
        [(charset,)] = session.rows(f"SELECT CHARSET(MAX({session.quote(column)})) FROM {table.sql} WHERE 1 = 0")
        return f"CONVERT({decrypted} USING {charset})"

    def why_no_images(self, name: str) -> str | None:
        if self.session.has_grants(_GRANTS, name):
            return None
        return "This account cannot create and drop the tables that would hold its undo images."

    def why_inserts_unseen(self, table: Table, given: Sequence[str], *, repeatable: bool) -> str | None:
        if _is_numbered(table, given) or (repeatable and set(table.key) <= set(given)):
            return None
        return f"This server cannot say which rows it adds to {table.name}."

    @contextmanager
    def copying(self) -> Iterator[None]:
        modes = self.session.modes
        lenient = [mode for mode in modes.split(",") if mode and not mode.startswith(_ABOUT_DATES)]
        self.session.run(f"SET sql_mode = '{','.join([*lenient, 'ALLOW_INVALID_DATES'])}'")
        try:
            yield
        finally:
            self.session.run(f"SET sql_mode = '{modes}'")

    def create_images(self, name: str, query: str, key: Sequence[Column], encrypted: Sequence[str]) -> None:
        session = self.session
        # Only the start of a long text can be in an index.
        whole = key and not any(column.type.endswith(("text", "blob")) for column in key)
        index = f"PRIMARY KEY ({session.listed([BATCH, *(each.name for each in key)])})" if whole else f"KEY ({BATCH})"
        # Left to itself, MariaDB makes room for an encrypted LONGTEXT of no bytes at all.
        declared = ", ".join([*(f"{session.quote(each)} LONGBLOB" for each in encrypted), index])
        with self.copying():
            session.run(f"CREATE TABLE IF NOT EXISTS {name} ({declared}) ENGINE=InnoDB {query}")

    def image_tables(self) -> list[str]:
        found = self.session.rows(
            "SELECT table_name FROM information_schema.tables "
            f"WHERE table_schema = DATABASE() AND LEFT(table_name, {len(IMAGES)}) = '{IMAGES}'"
        )
        return [name for (name,) in found]

    def same(self, column: Column, one: str, other: str) -> str:
        by_bytes = column.type in values.TEXTS or column.type in values.BINARY
        return f"CAST({one} AS BINARY) <=> CAST({other} AS BINARY)" if by_bytes else f"{one} <=> {other}"

    def update_from(self, table: Table, images: str, values: Mapping[str, str], where: str) -> str:
        assignments = ", ".join(f"t.{self.session.quote(name)} = {value}" for name, value in values.items())
        return f"UPDATE {images} AS i STRAIGHT_JOIN {table.sql} AS t SET {assignments} WHERE {where}"

    def delete_using(self, table: Table, images: str, where: str) -> str:
        return f"DELETE t FROM {images} AS i STRAIGHT_JOIN {table.sql} AS t WHERE {where}"

    def insert_and_copy(self, insertion: Insertion) -> tuple[int, int]:
        session, table = self.session, insertion.table
        reply = session.run_original(insertion.sql)
        if not reply.affected:
            return 0, 0
        key = ", ".join(f"t.{session.quote(name)}" for name in table.key)
        if _is_numbered(table, insertion.given):
            # Other writers' numbers may lie between ours. They were drawn after our snapshot, which hides their rows.
            ours = f"FROM {table.sql} AS t WHERE {key} >= {reply.first_id}"
            [(count, last)] = session.rows(f"SELECT COUNT(*), MAX({key}) {ours}")
            if count and last - (reply.first_id or 0) + 1 == count:
                found = f"{key} BETWEEN {reply.first_id} AND {last}"
            else:
                found = f"{key} IN ({', '.join(str(row[0]) for row in session.rows(f'SELECT {key} {ours}')) or 'NULL'})"
        else:
            named = f"foureyes_new ({session.listed(insertion.given)})"
            found = f"({key}) IN (WITH {named} AS ({insertion.query}) "
            found += f"SELECT {session.listed(table.key)} FROM foureyes_new)"
        with self.copying():
            return reply.affected, session.run(f"{insertion.into} FROM {table.sql} AS t WHERE {found}").affected

    @staticmethod
    def lag(replica: ReadSession) -> float | None:
        query = replica.replication()
        assert query
        with replica.stream(query[0]) as (columns, rows):
            at = next((at for at, name in enumerate(columns) if name.startswith("Seconds_Behind_")), 0)
            lags = [row[at] for row in rows]
        return None if not lags or None in lags else max(map(float, lags))


def _is_numbered(table: Table, given: Sequence[str]) -> bool:
    return len(table.key) == 1 and table.columns[table.key[0]].serial and table.key[0] not in given
