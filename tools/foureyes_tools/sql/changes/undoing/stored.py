"""Finding stored rows by their images, with or without a key."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.undoing.writes import content_of, key_of
from foureyes_tools.sql.dialects.mysql.restoring import MySQLRestoring
from foureyes_tools.sql.dialects.postgres.restoring import PostgresRestoring
from foureyes_tools.sql.dialects.restoring import Restoring
from foureyes_tools.sql.dialects.sqlite.restoring import SQLiteRestoring
from foureyes_tools.sql.tables import Image, Table, Values

_COMPARABLE = re.compile(r"(?i)(tiny|small|medium|big)?int(eger|\d)?|(var|bp)?char(\(\d+\))?|text|uuid")
_DIALECTS: dict[str, type[Restoring]] = {
    "mysql": MySQLRestoring,
    "postgres": PostgresRestoring,
    "sqlite": SQLiteRestoring,
}


class StoredRows:
    def __init__(self, session: ChangeSession, *, locking: bool = False) -> None:
        self.session = session
        self.dialect = _DIALECTS[session.target.dialect](session)
        self._lock = session.lock("t") if locking else ""

    def conditions(self, table: Table, images: Collection[Image]) -> Iterator[str]:
        """Conditions of a size that the server takes, which together match these rows and their duplicates."""
        for keys in rows.batches(key for image in images if (key := key_of(table, image))):
            yield rows.among(self.session, table, table.key, keys)
        alike = {self.identical(table, image): image for image in images if not key_of(table, image)}
        for batch in rows.batches(alike):
            yield f"({self._sieve(table, [alike[each] for each in batch])}(({') OR ('.join(batch)})))"

    def _sieve(self, table: Table, images: Sequence[Image]) -> str:
        """A cheap test that most other rows fail, and that can use an index."""
        plain = (name for name in table.stored_columns if _COMPARABLE.fullmatch(table.columns[name].type))
        values = {name: {(image[name],) for image in images} for name in plain}
        best = max((name for name in values if (None,) not in values[name]), key=lambda n: len(values[n]), default=None)
        return f"{rows.among(self.session, table, [best], values[best])} AND " if best else ""

    def identical(self, table: Table, image: Image) -> str:
        tests = [
            f"{self.session.quote(name)} IS NULL"
            if (value := image[name]) is None
            else self.dialect.identical(table.columns[name], value)
            for name in table.stored_columns
        ]
        return rows.chained("AND", tests)

    def like(self, table: Table, images: Collection[Image]) -> list[Image]:
        """The rows with the keys of these images, or where there is no key, with their values."""
        return [image for condition in self.conditions(table, images) for image in self._select(table, condition)]

    def copies(self, table: Table, images: Collection[Image]) -> Counter[Values]:
        columns = table.stored_columns
        return Counter(content_of(image, columns) for image in self.like(table, images))

    def holding(self, table: Table, columns: Sequence[str], values: Iterable[Values]) -> Iterator[Values]:
        """These columns, of each row in which they have one of the values."""
        session = self.session
        for batch in rows.batches(values):
            found = session.rows(
                f"SELECT {rows.reading(session, table, columns)} FROM {self.dialect.alone(table)} "
                f"WHERE {rows.among(session, table, columns, batch)}"
            )
            yield from (rows.decoded(session, row) for row in found)

    def _select(self, table: Table, condition: str) -> list[Image]:
        session, source = self.session, self.dialect.alone(table)
        found = session.rows(
            f"SELECT {rows.reading(session, table, table.columns)} FROM {source} AS t WHERE {condition} {self._lock}"
        )
        return [rows.image_of(session, table, row) for row in found]
