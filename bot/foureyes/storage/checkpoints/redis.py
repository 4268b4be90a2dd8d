"""Checkpoints in Redis. LangGraph's own saver needs two modules, which most hosted servers lack."""

import json
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    WRITES_IDX_MAP,
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    get_checkpoint_id,
    get_checkpoint_metadata,
)
from redis import Redis, exceptions
from redis.backoff import NoBackoff
from redis.retry import Retry

from foureyes.storage.checkpoints.in_store import SERIALIZER
from foureyes.storage.checkpoints.servers import TIMEOUT_SECONDS, Server
from foureyes.storage.server_url import ServerUrl

_PREFIX = "foureyes:"


class RedisSaver(BaseCheckpointSaver[int]):
    """A thread is one hash, so Redis keeps, evicts or loses it whole. It is read whole too, and so must be pruned.

    A field's name is JSON: `[namespace, id]` for a checkpoint, and `[namespace, id, task, index]` for a pending write.
    """

    def __init__(self, client: Redis) -> None:
        super().__init__(serde=SERIALIZER)
        self._client: Any = client

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        thread, namespace = _thread_and_namespace(config)
        record = [checkpoint, get_checkpoint_metadata(config, metadata), get_checkpoint_id(config)]
        self._client.hset(_PREFIX + thread, json.dumps([namespace, checkpoint["id"]]), self._pack(record))
        return _config(thread, namespace, checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        thread, namespace = _thread_and_namespace(config)
        with self._client.pipeline() as batch:
            for index, (channel, value) in enumerate(writes):
                name = [namespace, get_checkpoint_id(config), task_id, WRITES_IDX_MAP.get(channel, index)]
                # An error or an interrupt replaces the last one. A task's output is written once.
                write = batch.hset if channel in WRITES_IDX_MAP else batch.hsetnx
                write(_PREFIX + thread, json.dumps(name), self._pack([task_path, channel, value]))
            batch.execute()

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        thread, namespace = _thread_and_namespace(config)
        return next(self._newest_first(thread, namespace, get_checkpoint_id(config)), None)

    def list(
        self,
        config: RunnableConfig | None,
        *,
        filter: dict[str, Any] | None = None,
        before: RunnableConfig | None = None,
        limit: int | None = None,
    ) -> Iterator[CheckpointTuple]:
        wanted = config["configurable"] if config else {}
        threads = [str(wanted["thread_id"])] if "thread_id" in wanted else self._threads()
        below = get_checkpoint_id(before) if before else None
        found = (
            each
            for thread in threads
            for each in self._newest_first(thread, wanted.get("checkpoint_ns"), wanted.get("checkpoint_id"))
            if (not below or each.checkpoint["id"] < below)
            and all(each.metadata.get(name) == value for name, value in (filter or {}).items())
        )
        return islice(found, limit)

    def delete_thread(self, thread_id: str) -> None:
        self._client.delete(f"{_PREFIX}{thread_id}")

    def ids(self, thread: str) -> set[str]:
        return {json.loads(name)[1] for name in self._client.hkeys(_PREFIX + thread)}

    def delete_checkpoints(self, thread: str, ids: Collection[str]) -> None:
        if names := [name for name in self._client.hkeys(_PREFIX + thread) if json.loads(name)[1] in ids]:
            self._client.hdel(_PREFIX + thread, *names)

    def _threads(self) -> Sequence[str]:
        return sorted({key.decode().removeprefix(_PREFIX) for key in self._client.scan_iter(f"{_PREFIX}*")})

    def _newest_first(self, thread: str, namespace: str | None, only: str | None) -> Iterator[CheckpointTuple]:
        fields = {tuple(json.loads(name)): value for name, value in self._client.hgetall(_PREFIX + thread).items()}
        names = [name for name in fields if len(name) == 2 and namespace in (None, name[0]) and only in (None, name[1])]
        for name in sorted(names, key=lambda each: each[1], reverse=True):
            checkpoint, metadata, parent = self._unpack(fields[name])
            written = {key[2:]: self._unpack(value) for key, value in fields.items() if key[2:] and key[:2] == name}
            in_order = sorted(written, key=lambda key: (written[key][0], key))
            writes = [(key[0], written[key][1], written[key][2]) for key in in_order]
            parent_config = _config(thread, name[0], parent) if parent else None
            yield CheckpointTuple(_config(thread, *name), checkpoint, metadata, parent_config, writes)

    def _pack(self, value: Any) -> bytes:
        encoding, data = self.serde.dumps_typed(value)
        return encoding.encode() + b":" + data

    def _unpack(self, packed: bytes) -> Any:
        encoding, data = packed.split(b":", 1)
        return self.serde.loads_typed((encoding.decode(), data))


class RedisServer(Server):
    errors = (exceptions.RedisError, OSError)

    def __init__(self, url: ServerUrl) -> None:
        super().__init__(url)
        # Options in the URL take the place of these. Every server speaks protocol 2.
        self._client = Redis.from_url(
            url.text,
            socket_timeout=TIMEOUT_SECONDS,
            socket_connect_timeout=TIMEOUT_SECONDS,
            retry=Retry(NoBackoff(), 0),
            protocol=2,
        )
        pool = self._client.connection_pool
        # An option meant for another program, which would otherwise fail at the first turn.
        pool.connection_class(**pool.connection_kwargs)
        if pool.connection_kwargs.get("decode_responses"):
            raise ValueError("checkpoints are not text")
        self._saver = RedisSaver(self._client)

    @property
    def saver(self) -> RedisSaver:
        return self._saver

    def ids(self, thread: str) -> set[str]:
        return self._saver.ids(thread)

    def delete(self, thread: str, ids: Collection[str]) -> None:
        if ids:
            self._saver.delete_checkpoints(thread, ids)

    def denies(self, error: Exception) -> bool:
        return isinstance(error, exceptions.AuthenticationError | exceptions.NoPermissionError)

    def risks(self) -> Iterator[tuple[str, str]]:
        # From INFO, because hosted servers refuse CONFIG. Some accounts may not ask even that.
        with suppress(exceptions.ResponseError):
            info: Any = self._client.info()
            if info.get("aof_enabled") == 0:
                yield "keeps no append-only file, so a crash loses recent conversations", "Set appendonly yes."
            if info.get("maxmemory") and str(info.get("maxmemory_policy")).startswith("allkeys"):
                yield "evicts conversations when it is full", "Set maxmemory-policy noeviction."

    def close(self) -> None:
        self._client.close()


def _thread_and_namespace(config: RunnableConfig) -> tuple[str, str]:
    return str(config["configurable"]["thread_id"]), config["configurable"].get("checkpoint_ns", "")


def _config(thread: str, namespace: str, checkpoint: str) -> RunnableConfig:
    return {"configurable": {"thread_id": thread, "checkpoint_ns": namespace, "checkpoint_id": checkpoint}}
