"""LangGraph's savers, run on the store's own connections so that every write is fenced, and their pruning.

This is the one file that uses LangGraph's private names or its tables.
"""

import time
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from typing import Any

import psycopg
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, ChannelVersions, Checkpoint, CheckpointMetadata
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.constants import START
from psycopg.rows import dict_row
from sqlalchemy import text

from foureyes.storage import fence, tables
from foureyes.storage.store import Store

# A checkpoint on the way to `begin` is not stored. It would add only the job's input, which the job brings again.
_NOTHING_NEW = frozenset({START, "branch:to:begin"})
_OLDER = """
    thread_id = :id AND checkpoint_id < (SELECT max(checkpoint_id) FROM checkpoints WHERE thread_id = :id)"""
_WRITES = {"sqlite": "writes", "postgresql": "checkpoint_writes"}


class _OnStore(BaseCheckpointSaver[str]):
    def __init__(self, store: Store) -> None:
        super().__init__(None)  # type: ignore[call-arg]
        self._store = store

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        # Ids sort by their writer's clock. A parent from a clock that was ahead would be read in place of this one.
        behind_parent = (config["configurable"].get("checkpoint_id") or "") > checkpoint["id"]
        if not behind_parent and not _NOTHING_NEW.isdisjoint(checkpoint["channel_values"]):
            return config
        saved = super().put(config, checkpoint, metadata, new_versions)
        if behind_parent:
            this = {"id": config["configurable"]["thread_id"], "checkpoint": checkpoint["id"]}
            with self._store.write() as connection:
                for table in (_WRITES[connection.dialect.name], "checkpoints"):
                    later = text(f"DELETE FROM {table} WHERE thread_id = :id AND checkpoint_id > :checkpoint")
                    connection.execute(later, this)
        return saved

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # One node runs at a time, so its output is in the checkpoint that follows. A decision is in its request's
        # row, and an exception could quote a secret. That leaves interrupts.
        if any(channel == INTERRUPT for channel, _ in writes):
            super().put_writes(config, writes, task_id, task_path)


def _claim() -> fence.Claim:
    if (claim := fence.current_claim.get()) is None:
        raise RuntimeError("a checkpoint may be written only inside a job")
    return claim


class _FencedBatch:
    """Stands in for a PostgreSQL cursor, to send independent writes and the fence's check as one statement."""

    def __init__(self, claim: fence.Claim) -> None:
        self._claim = claim
        self._writes: list[str] = []
        self._values: list[Any] = []

    def execute(self, statement: str, values: Sequence[Any]) -> None:
        self._writes.append(f"write_{len(self._writes)} AS ({statement.strip().removesuffix(';')})")
        self._values += values

    def executemany(self, statement: str, rows: Sequence[Sequence[Any]]) -> None:
        for values in rows:
            self.execute(statement, values)

    def send(self, cursor: psycopg.Cursor[Any]) -> None:
        # Plain SQL cannot raise an error, so a lost claim divides by zero, which undoes the writes.
        statement = f"WITH {', '.join(self._writes)} SELECT 1 / count(*) FROM ({self._claim.still_held}) AS held"
        try:
            cursor.execute(statement, [*self._values, self._claim.job, self._claim.token])
        except psycopg.errors.DivisionByZero:
            raise fence.LostClaim(self._claim.job) from None


class _Postgres(_OnStore, PostgresSaver):
    @contextmanager
    def _cursor(self, *, pipeline: bool = False) -> Iterator[Any]:
        """The saver asks for a pipeline when it writes."""
        if pipeline:
            batch = _FencedBatch(_claim())
            yield batch
        with self._store.write_one() if pipeline else self._store.read() as connection:
            driver: Any = connection.connection.driver_connection
            with driver.cursor(binary=True, row_factory=dict_row) as cursor:
                if pipeline:
                    batch.send(cursor)
                else:
                    yield cursor


class _Sqlite(_OnStore, SqliteSaver):
    @contextmanager
    def cursor(self, transaction: bool = True) -> Iterator[Any]:
        if transaction:
            _claim()
        opened = self._store.write() if transaction else self._store.read()
        with opened as connection, closing(connection.connection.cursor()) as cursor:
            yield cursor


def saver(store: Store) -> BaseCheckpointSaver[str]:
    return _Sqlite(store) if store.is_sqlite else _Postgres(store)


def prune(store: Store, conversation: str) -> None:
    """Keep the latest checkpoint alone. It holds the pending interrupt and every turn that `history` offers."""
    now = time.time()
    touch = store.upsert(tables.conversations).values(id=conversation, active_at=now)
    with store.write() as connection:
        connection.execute(touch.on_conflict_do_update(index_elements=["id"], set_={"active_at": now}))
        # SqliteSaver has no `prune`.
        for table in ("writes", "checkpoints") if store.is_sqlite else ():
            connection.execute(text(f"DELETE FROM {table} WHERE {_OLDER}"), {"id": conversation})
    if not store.is_sqlite:
        # Not fenced, since it is safe beside a replica that is adding to the conversation.
        with store.read() as connection:
            driver: Any = connection.connection.driver_connection
            PostgresSaver(driver).prune([conversation])


def forget(store: Store, conversation: str) -> None:
    saver(store).delete_thread(conversation)
    with store.write() as connection:
        connection.execute(tables.conversations.delete().where(tables.conversations.c.id == conversation))
