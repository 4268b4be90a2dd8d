"""Putting back one part of one batch from its images, and marking the rows that have to be left alone."""

from collections.abc import Iterator, Sequence

from foureyes_tools.sql.batches.images import ImageTable
from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.dialects.batches import BATCH, LEFT, Batching
from foureyes_tools.sql.tables import ForeignKey, Values


class Restorer:
    """In its SQL, i is an image and t the row that it is of."""

    def __init__(self, batching: Batching, images: ImageTable, others: Sequence[ImageTable], number: int) -> None:
        self._batching, self._session, self._images, self._others = batching, batching.session, images, others
        self._table, self._kept, self._number = images.table, images.kept, number
        self._wanted = f"i.{BATCH} = {number} AND i.{LEFT} = 0"
        if images.after:
            # A row that the same batch went on to delete comes back whole, with its own part.
            self._wanted += f" AND {images.has_after()}" if images.kept.cascade else ""
        self._with_rows = f"FROM {images.name} AS i CROSS JOIN {self._table.sql} AS t"

    def restore(self) -> tuple[int, int]:
        """How many rows were put back, and how many left alone."""
        session, images = self._session, self._images
        if self._kept.event != "delete":
            locked = f"SELECT 1 AS one {self._with_rows} WHERE {self._pairs(self._wanted)} {session.lock('t')}"
            session.run(f"SELECT COUNT(*) FROM ({locked}) AS locked")
        left = sum(self._leave(obstacle) for obstacle in self._obstacles())
        if (restored := self._write(self._wanted)) is not None:
            return restored, left
        if not self._kept.key:
            return 0, left + self._leave("1 = 1")
        listed = rows.reading(session, self._table, self._kept.key, "i")
        # Last first, since a row may have taken the unique value that the one before it gave up.
        order = ", ".join(f"i.{session.quote(name)} DESC" for name in self._kept.key)
        found = session.rows(f"SELECT {listed} FROM {images.name} AS i WHERE {self._wanted} ORDER BY {order}")
        keys = [rows.decoded(session, row) for row in found]
        restored = sum(self._in_halves(batch) for batch in rows.batches(keys))
        return restored, left + len(keys) - restored

    def _in_halves(self, keys: Sequence[Values]) -> int:
        """For what only the server can find, such as a new check or an index on an expression."""
        among = rows.among(self._session, self._table, self._kept.key, keys, "i")
        if (restored := self._write(f"{self._wanted} AND {among}")) is not None:
            return restored
        if len(keys) == 1:
            self._leave(among)
            return 0
        return self._in_halves(keys[: len(keys) // 2]) + self._in_halves(keys[len(keys) // 2 :])

    def _write(self, wanted: str) -> int | None:
        """None if the server refused a row, or stored another value than it was given. Then nothing was written."""
        session = self._session
        session.run("SAVEPOINT foureyes_restore")
        try:
            written: int | None = session.run_original(self._statement(wanted)).affected
            if self._kept.event != "insert" and self._kept.key and written:
                same = f"{self._pairs(wanted)} AND {self._images.same_values('t', 'i')}"
                written = (
                    written
                    if session.rows(f"SELECT COUNT(*) {self._with_rows} WHERE {same}")[0][0] == written
                    else None
                )
        except session.driver_error as error:
            if not session.is_violation(error) and not session.rejection(error):
                raise
            written = None
        if written is None:
            session.run("ROLLBACK TO SAVEPOINT foureyes_restore")
        session.run("RELEASE SAVEPOINT foureyes_restore")
        return written

    def _statement(self, wanted: str) -> str:
        session, images, table, kept = self._session, self._images, self._table, self._kept
        if kept.event == "insert":
            return self._batching.delete_using(table, images.name, self._pairs(wanted))
        if kept.event == "update":
            values = {name: images.value(name) for name in kept.columns if name not in kept.key}
            return self._batching.update_from(table, images.name, values, self._pairs(wanted))
        return (
            f"INSERT {self._batching.on_clash} INTO {table.sql} ({session.listed(kept.columns)}) {session.overriding} "
            f"SELECT {', '.join(map(images.value, kept.columns))} FROM {images.name} AS i WHERE {wanted}"
        )

    def _pairs(self, wanted: str) -> str:
        return f"{wanted} AND {self._images.same_key('t', 'i')}"

    def _leave(self, condition: str) -> int:
        # MySQL copies ON UPDATE along with a column.
        kept = [self._session.quote(name) for name in self._table.stamped_columns if name in self._kept.columns]
        assignments = ", ".join([f"{LEFT} = 1", *(f"{name} = {name}" for name in kept)])
        sql = f"UPDATE {self._images.name} AS i SET {assignments} WHERE {self._wanted} AND {condition}"
        return self._session.run_original(sql).affected

    def _obstacles(self) -> Iterator[str]:
        session, images, table, kept = self._session, self._images, self._table, self._kept
        row = f"SELECT 1 FROM {table.sql} AS t WHERE {images.same_key('t', 'i')}"
        if kept.event == "insert":
            yield f"NOT EXISTS ({row} AND {images.same_values('t', 'i')})"
            for key in session.children(table):
                child, joined = session.require_table(key.child), self._joined(key, "c", "t")
                yield f"EXISTS ({row} AND EXISTS (SELECT 1 FROM {child.sql} AS c WHERE {joined}))"
            return
        if kept.event == "update":
            after = f"SELECT 1 FROM {images.after} AS a WHERE a.{BATCH} = i.{BATCH} AND {images.same_key('a', 'i')}"
            yield f"NOT EXISTS ({row} AND EXISTS ({after} AND {images.same_values('t', 'a')}))"
        elif kept.key:
            yield f"EXISTS ({row})"
        for key in table.parents:
            if set(key.columns) <= set(kept.columns) and (parent := session.table(key.parent)):
                refers = " AND ".join(f"i.{session.quote(name)} IS NOT NULL" for name in key.columns)
                joined = self._joined(key, "i", "p")
                if key.enforced and parent.readable:
                    yield f"{refers} AND NOT EXISTS (SELECT 1 FROM {parent.sql} AS p WHERE {joined})"
                # A parent that was left alone may have lost its key to another row, which must not get its children.
                for other in self._others[: self._others.index(images)]:
                    if (
                        other.table == parent
                        and other.kept.event == "delete"
                        and set(key.referenced) <= set(other.kept.columns)
                    ):
                        left = f"p.{BATCH} >= {self._number} AND p.{LEFT} = 1"
                        referenced = session.listed(key.referenced)
                        columns = ", ".join(f"i.{session.quote(name)}" for name in key.columns)
                        yield f"({columns}) IN (SELECT {referenced} FROM {other.name} AS p WHERE {left})"

    def _joined(self, key: ForeignKey, child: str, parent: str) -> str:
        quote, pairs = self._session.quote, zip(key.referenced, key.columns, strict=True)
        return " AND ".join(f"{parent}.{quote(referenced)} = {child}.{quote(column)}" for referenced, column in pairs)
