"""The saver that the graph sees. It reads once in a job, and stores only what a repeated job could not do without."""

import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import (
    BaseCheckpointSaver,
    ChannelVersions,
    Checkpoint,
    CheckpointMetadata,
    CheckpointTuple,
    copy_checkpoint,
)
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.serde.types import INTERRUPT
from langgraph.constants import START
from langgraph.types import Interrupt

from foureyes.storage.checkpoints.accepted import Checkpoints, Found
from foureyes.storage.checkpoints.in_store import config_of
from foureyes.storage.checkpoints.langgraph_internals import next_node

# These would add only the job's input, which the job brings again.
_NEVER_BEFORE = (START, "begin")
# These nodes open no request and post no answer, so nothing outside depends on how the graph came to them.
_NOT_YET_BEFORE = ("model", "call", "review")
# A read may have been slow, and its result is on show.
_ALWAYS_AFTER = "call"


class Bookmark:
    """One job's hold on a conversation's place."""

    def __init__(self, checkpoints: Checkpoints, conversation: str) -> None:
        self._checkpoints, self._conversation = checkpoints, conversation
        self._unstored: tuple[Checkpoint, CheckpointMetadata] | None = None
        self._interrupt: str | None = None
        self._running = False
        self._node: str | None = None

    @property
    def config(self) -> RunnableConfig:
        return {"configurable": {"thread_id": self._conversation, "bookmark": self}}

    @cached_property
    def _found(self) -> Found | None:
        return self._checkpoints.read(self._conversation)

    @property
    def is_empty(self) -> bool:
        return not (self._found and self._found.saved)

    @property
    def lost(self) -> str | None:
        """The id of the accepted checkpoint, if its saver no longer has it."""
        return self._found.row.checkpoint if self._found and self.is_empty else None

    def start_afresh(self) -> None:
        if lost := self.lost:
            self._checkpoints.clear(self._conversation, lost)
            self._found = None

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around a run of the graph. Where it ends, pauses or fails is stored."""
        self._running = True
        try:
            yield
        except Exception:
            self._store()
            raise
        else:
            self._store()
        finally:
            self._running = False

    def get(self) -> CheckpointTuple | None:
        if not (self._found and (saved := self._found.saved)):
            return None
        # Only earlier releases left pending writes with the saver.
        writes = list(saved.pending_writes or ())
        if self._found.row.interrupt:
            task, interrupts = json.loads(self._found.row.interrupt)
            writes.append((task, INTERRUPT, [Interrupt(**each) for each in interrupts]))
        self._node = next_node(saved.checkpoint)
        config = config_of(self._conversation, saved.checkpoint["id"])
        return CheckpointTuple(config, copy_checkpoint(saved.checkpoint), saved.metadata, None, writes)

    def put(self, checkpoint: Checkpoint, metadata: CheckpointMetadata) -> None:
        last, self._node = self._node, next_node(checkpoint)
        if self._node in _NEVER_BEFORE:
            return
        self._unstored, self._interrupt = (checkpoint, metadata), None
        if not self._running or last == _ALWAYS_AFTER or self._node not in _NOT_YET_BEFORE:
            self._store()

    def pause(self, task: str, interrupts: Sequence[Interrupt]) -> None:
        self._interrupt = json.dumps([task, [{"id": each.id, "value": each.value} for each in interrupts]])
        # The run began at the node that paused.
        if not self._unstored and self._found and (saved := self._found.saved):
            self._unstored = (saved.checkpoint, saved.metadata)
        self._store()

    def _store(self) -> None:
        unstored, self._unstored = self._unstored, None
        if unstored:
            self._found = self._checkpoints.replace(self._conversation, self._found, *unstored, self._interrupt)


class GraphSaver(BaseCheckpointSaver[str]):
    """A call whose config has no bookmark reads afresh, and stores at once."""

    def __init__(self, checkpoints: Checkpoints) -> None:
        super().__init__()
        self._checkpoints = checkpoints
        self._versions = InMemorySaver()

    def get_tuple(self, config: RunnableConfig) -> CheckpointTuple | None:
        return self._bookmark(config).get()

    def put(
        self,
        config: RunnableConfig,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        new_versions: ChannelVersions,
    ) -> RunnableConfig:
        self._bookmark(config).put(checkpoint, metadata)
        return config_of(config["configurable"]["thread_id"], checkpoint["id"])

    def put_writes(
        self, config: RunnableConfig, writes: Sequence[tuple[str, Any]], task_id: str, task_path: str = ""
    ) -> None:
        # One node runs at a time, so its output is in the checkpoint that follows. A decision is in its request's
        # row, and an exception could quote a secret. That leaves interrupts.
        for channel, interrupts in writes:
            if channel == INTERRUPT:
                self._bookmark(config).pause(task_id, interrupts)

    def get_next_version(self, current: str | None, channel: None) -> str:
        """As the SQL savers number them. The random part keeps two replicas' values apart."""
        return self._versions.get_next_version(current, channel)

    def _bookmark(self, config: RunnableConfig) -> Bookmark:
        given = config["configurable"]
        return given.get("bookmark") or Bookmark(self._checkpoints, given["thread_id"])
