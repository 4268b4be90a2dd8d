"""Changes in batches on SQLite."""

from collections.abc import Sequence

from foureyes_tools.sql.dialects.batches import BATCH, IMAGES, Batching, Insertion, Purpose
from foureyes_tools.sql.tables import Column, Table


class SQLiteBatching(Batching):
    # There is one write lock, and whoever waits for it looks again every 50 to 100 ms.
    rest = 0.1
    has_other_attempts = False
    on_clash = "OR ABORT"
    clock = "CURRENT_(DATE|TIME|TIMESTAMP)|DATE|TIME|DATETIME|JULIANDAY|UNIXEPOCH"

    def begin(self, purpose: Purpose) -> None:
        self.session.begin()

    def time_now(self, call: str) -> str:
        value = self.session.rows(f"SELECT {call}")[0][0]
        return self.session.text(value) if isinstance(value, str) else repr(value)

    def create_images(self, name: str, query: str, key: Sequence[Column], encrypted: Sequence[str]) -> None:
        session = self.session
        indexed = session.listed([BATCH, *(column.name for column in key)])
        session.begin()
        session.run(f"CREATE TABLE IF NOT EXISTS {name} AS {query}")
        session.run(f"CREATE INDEX IF NOT EXISTS {name}_key ON {name} ({indexed})")
        session.run("COMMIT")

    def image_tables(self) -> list[str]:
        found = self.session.rows(f"SELECT name FROM sqlite_master WHERE type = 'table' AND name GLOB '{IMAGES}*'")
        return [name for (name,) in found]

    def same(self, column: Column, one: str, other: str) -> str:
        return f"{one} IS {other} COLLATE BINARY AND typeof({one}) = typeof({other})"

    def delete_using(self, table: Table, images: str, where: str) -> str:
        key = ", ".join(f"t.{self.session.quote(name)}" for name in table.key)
        found = f"SELECT {key} FROM {images} AS i CROSS JOIN {table.sql} AS t WHERE {where}"
        return f"DELETE FROM {table.sql} WHERE ({self.session.listed(table.key)}) IN ({found})"

    def insert_and_copy(self, insertion: Insertion) -> tuple[int, int]:
        session = self.session
        session.run(
            f"CREATE TEMPORARY TRIGGER foureyes_copy AFTER INSERT ON {insertion.table.sql} "
            f"BEGIN {insertion.values}; END"
        )
        inserted = session.run_original(insertion.sql).affected
        session.run("DROP TRIGGER temp.foureyes_copy")
        return inserted, inserted
