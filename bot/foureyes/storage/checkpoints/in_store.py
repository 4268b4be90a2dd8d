"""The fenced row that names a conversation's accepted checkpoint, and LangGraph's savers on the store's connections."""

import time
from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.checkpoint.sqlite import SqliteSaver
from sqlalchemy import Connection, bindparam, select

from foureyes.storage import fence
from foureyes.storage.checkpoints.langgraph_internals import POSTGRES_PRUNING, SQLITE_PRUNING
from foureyes.storage.store import Store
from foureyes.storage.tables import conversations

STORE = "store"
SERIALIZER = JsonPlusSerializer(allowed_msgpack_modules=None)
"""It builds no class that stored bytes name, so write access to a saver's server runs no code here."""

_COLUMNS = "foureyes_conversations (id, active_at, checkpoint, kept_in, interrupt)"
_REPLACING = """ON CONFLICT (id) DO UPDATE SET active_at = excluded.active_at, checkpoint = excluded.checkpoint,
    kept_in = excluded.kept_in, interrupt = excluded.interrupt"""
_SQLITE_ACCEPTING = f"INSERT INTO {_COLUMNS} VALUES (:id, :now, :checkpoint, :kept_in, :interrupt) {_REPLACING}"
_ROW = select(conversations.c.checkpoint, conversations.c.kept_in, conversations.c.interrupt).where(
    conversations.c.id == bindparam("id"), conversations.c.checkpoint.is_not(None)
)


class Accepted(NamedTuple):
    checkpoint: str
    kept_in: str
    """`STORE`, or a kind of server."""
    interrupt: str | None
    """As JSON. It is the only pending write, and is here so that it is fenced too."""


def config_of(thread: str, checkpoint: str | None = None) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": "", "checkpoint_id": checkpoint}}


def accepted(store: Store, conversation: str) -> Accepted | None:
    with store.read() as connection:
        row = connection.execute(_ROW, {"id": conversation}).first()
    return Accepted(*row) if row else None


def get(store: Store, conversation: str, checkpoint: str) -> CheckpointTuple | None:
    with store.read() as connection:
        return _saver(connection).get_tuple(config_of(conversation, checkpoint))


def accept(
    store: Store, conversation: str, row: Accepted, put: Callable[[BaseCheckpointSaver[Any]], object] | None = None
) -> None:
    """Move the conversation, and prune its other checkpoints from the store. `put` adds one that is to be kept here."""
    if (claim := fence.current_claim.get()) is None:
        raise RuntimeError("a checkpoint may be written only inside a job")
    values = {"id": conversation, "now": time.time(), "kept": row.checkpoint, **row._asdict()}
    if store.is_sqlite:
        with store.write() as connection:
            for statement in (_SQLITE_ACCEPTING, *SQLITE_PRUNING):
                connection.exec_driver_sql(statement, values)
            # Last, because the saver commits.
            if put:
                put(_saver(connection))
        return
    with store.write_one() as connection:
        # Needs no fence: nobody reads a checkpoint until the row names it.
        if put:
            put(_saver(connection))
        values |= {"job": claim.job, "token": claim.token}
        if not connection.exec_driver_sql(_postgres_accepting(claim.still_held), values).first():
            raise fence.LostClaim(claim.job)


def clear(store: Store, conversation: str, lost: str) -> None:
    """Unless it has moved on: a question under a card is answered outside the conversation's line."""
    same = conversations.update().filter_by(id=conversation, checkpoint=lost)
    with store.write() as connection:
        connection.execute(same.values(checkpoint=None, kept_in=None, interrupt=None))


def delete(store: Store, conversation: str) -> None:
    with store.write() as connection:
        connection.execute(conversations.delete().filter_by(id=conversation))
        for statement in SQLITE_PRUNING if store.is_sqlite else POSTGRES_PRUNING:
            connection.exec_driver_sql(statement, {"id": conversation, "kept": None})


@cache
def _postgres_accepting(still_held: str) -> str:
    """One statement, so that it takes one round trip, and a frozen replica holds no lock."""
    steps = [f"held AS ({still_held % ('%(job)s', '%(token)s')})"]
    steps += [f"prune_{n} AS ({each} AND EXISTS (SELECT FROM held))" for n, each in enumerate(POSTGRES_PRUNING)]
    row = "SELECT %(id)s, %(now)s, %(checkpoint)s, %(kept_in)s, %(interrupt)s FROM held"
    return f"WITH {', '.join(steps)} INSERT INTO {_COLUMNS} {row} {_REPLACING} RETURNING 1"


def _saver(connection: Connection) -> BaseCheckpointSaver[Any]:
    driver: Any = connection.connection.driver_connection
    if connection.dialect.name == "postgresql":
        return PostgresSaver(driver, serde=SERIALIZER)
    saver = SqliteSaver(driver, serde=SERIALIZER)
    saver.is_setup = True
    return saver
