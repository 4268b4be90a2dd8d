"""Undo images, in tables of their own beside the rows that they copy. No row leaves the server for them."""

from collections.abc import Collection
from datetime import timedelta
from itertools import groupby

from foureyes_tools.sql.batches.dialects import batching_of
from foureyes_tools.sql.batches.plan import Plan
from foureyes_tools.sql.batches.receipts import Overtaken, Receipts, run_of
from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.receipt_table import time_text
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.dialects.batches import BATCH, IMAGES, LEFT, Batching
from foureyes_tools.sql.target import Target


class ImageTable:
    """Of one part. `name` has deleted and inserted rows whole, and updated columns as they were before."""

    def __init__(self, batching: Batching, plan: Plan, run: str, index: int) -> None:
        self._batching, self._session, self._secret = batching, batching.session, plan.secret
        self.kept = plan.parts[index]
        self.table = self._session.require_table(self.kept.table)
        self.name = f"{IMAGES}{run}_{plan.shape}_{index}"
        self.after = f"{self.name}_after" if self.kept.event == "update" else None

    @property
    def names(self) -> list[str]:
        return list(filter(None, [self.name, self.after]))

    def create(self) -> None:
        quote = self._session.quote
        listed = ", ".join(f"{self.stored(name, 't')} AS {quote(name)}" for name in self.kept.columns)
        query = f"SELECT 0 AS {BATCH}, 0 AS {LEFT}, {listed} FROM {self.table.sql} AS t WHERE 1 = 0"
        key = [self.table.columns[name] for name in self.kept.key]
        try:
            for name in self.names:
                self._batching.create_images(name, query, key, self.kept.encrypted)
        except self._session.driver_error as error:
            # On PostgreSQL, another attempt that creates it at the same moment makes this one fail.
            if self._session.is_violation(error) or "already exists" in str(error):
                raise Overtaken from None
            raise

    def into(self, name: str) -> str:
        return f"INSERT INTO {name} ({self._session.listed([BATCH, LEFT, *self.kept.columns])})"

    def listed(self, number: int, alias: str) -> str:
        """A row of the table as its image."""
        return ", ".join([str(number), "0", *(self.stored(name, alias) for name in self.kept.columns)])

    def stored(self, column: str, alias: str) -> str:
        value = f"{alias}.{self._session.quote(column)}"
        return self._batching.encrypted(value, self._secret) if column in self.kept.encrypted else value

    def value(self, column: str, alias: str = "i") -> str:
        """What an image says that the column held."""
        value = f"{alias}.{self._session.quote(column)}"
        if column in self.kept.encrypted:
            return self._batching.decrypted(self.table.columns[column], value, self._secret)
        return value

    def readable(self, column: str) -> str:
        """Like `value`, for people."""
        value = self.value(column)
        return self._batching.as_text(self.table, column, value) if column in self.kept.encrypted else value

    def has_after(self) -> str:
        """The condition that the row of the image i outlived its batch."""
        return f"EXISTS (SELECT 1 FROM {self.after} AS a WHERE a.{BATCH} = i.{BATCH} AND {self.same_key('a', 'i')})"

    def same_key(self, one: str, other: str) -> str:
        return " AND ".join(f"{one}.{name} = {other}.{name}" for name in map(self._session.quote, self.kept.key))

    def same_values(self, row: str, image: str) -> str:
        conditions = []
        for name in self.kept.columns:
            one, other = self.stored(name, row), f"{image}.{self._session.quote(name)}"
            encrypted = name in self.kept.encrypted
            conditions.append(
                f"{one} <=> {other}" if encrypted else self._batching.same(self.table.columns[name], one, other)
            )
        return rows.chained("AND", conditions)

    def has(self, number: int, alias: str) -> str:
        """The condition that the batch has an image of this row."""
        key = ", ".join(f"{alias}.{self._session.quote(name)}" for name in self.kept.key)
        return f"({key}) IN (SELECT {self._session.listed(self.kept.key)} FROM {self.name} WHERE {BATCH} = {number})"


def images_of(batching: Batching, plan: Plan, run: str) -> list[ImageTable]:
    return [ImageTable(batching, plan, run, index) for index in range(len(plan.parts))]


def drop_images(batching: Batching, run: str) -> None:
    for name in batching.image_tables():
        if _run_in(name) == run:
            batching.session.run(f"DROP TABLE IF EXISTS {name}")


def prune_images(target: Target, older_than: timedelta, keep: Collection[str] = ()) -> int:
    """Drop the images of old runs, and say of how many. `keep` has the keys of steps that may still need theirs."""
    kept, pruned = set(map(run_of, keep)), 0
    with connect(target, target.limits.write_timeout) as session:
        batching, due = batching_of(session), time_text(older_than)
        for run, _ in groupby(sorted(batching.image_tables()), _run_in):
            if run not in kept and Receipts(session, run).last_written() <= due:
                drop_images(batching, run)
                pruned += 1
    return pruned


def _run_in(name: str) -> str:
    return name.removeprefix(IMAGES).partition("_")[0]
