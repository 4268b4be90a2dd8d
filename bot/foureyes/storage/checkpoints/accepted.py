"""Reading, replacing and deleting a conversation's accepted checkpoint, wherever it is kept.

A checkpoint is written under an id of its own, and counts only once the fenced row names it. On a server, which has
no fence, ids are listed before the fence is passed and deleted after. So a replica that lost its job never deletes what
its successor wrote.
"""

import secrets
from collections.abc import Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import structlog
from langgraph.checkpoint.base import BaseCheckpointSaver, Checkpoint, CheckpointMetadata, CheckpointTuple
from sqlalchemy import select

from foureyes.common.errors import StoreError
from foureyes.storage.checkpoints import in_store
from foureyes.storage.checkpoints.in_store import STORE, Accepted, config_of
from foureyes.storage.checkpoints.servers import CheckpointsUnavailable, Server, server_at
from foureyes.storage.server_url import ServerUrl
from foureyes.storage.store import Store
from foureyes.storage.tables import flags

_log = structlog.get_logger()
_INSTALLATION = "installation"

waits_its_turn: ContextVar[Callable[[], bool] | None] = ContextVar("waits_its_turn", default=None)
"""Whether an earlier job of this one's conversation is still waiting out an outage."""


@dataclass(frozen=True)
class Found:
    row: Accepted
    saved: CheckpointTuple | None
    """None if it is lost."""
    server: Server | None = None


class Checkpoints:
    def __init__(self, store: Store, url: ServerUrl | None = None, previous: ServerUrl | None = None) -> None:
        """Raises `SettingsError` if an extra is missing. `previous` is only read and pruned."""
        self._store = store
        self._server = server_at(url, "state.checkpoints") if url else None
        self._previous = server_at(previous, "state.previous_checkpoints") if previous else None
        self._servers = [each for each in (self._server, self._previous) if each]
        self._installation = ""

    def start(self) -> None:
        """Once the store is migrated. A server that is down does not stop the bot, but a wrong password does."""
        if not self._servers:
            return
        # Two bots can be in one Slack thread, and share a server.
        named = self._store.upsert(flags).values(name=_INSTALLATION, value=secrets.token_hex(8))
        with self._store.write() as connection:
            connection.execute(named.on_conflict_do_nothing())
            self._installation = connection.execute(select(flags.c.value).filter_by(name=_INSTALLATION)).scalar_one()
        for server in self._servers:
            try:
                server.try_out()
            except CheckpointsUnavailable as error:
                if error.denied:
                    raise StoreError(f"{error}. Check its URL under [state], and the account's rights.") from None
                _log.warning("checkpoints_unavailable", cause=str(error))

    def close(self) -> None:
        for server in self._servers:
            server.close()

    def read(self, conversation: str) -> Found | None:
        """Raises `CheckpointsUnavailable`."""
        try:
            if self._servers and (waits := waits_its_turn.get()) and waits():
                raise CheckpointsUnavailable("an earlier message of this conversation is still waiting")
            row = in_store.accepted(self._store, conversation)
            while row:
                found = self._fetch(conversation, row)
                # A reader outside the conversation's line may have met a prune.
                if found.saved or (row := in_store.accepted(self._store, conversation)) == found.row:
                    return found
        except CheckpointsUnavailable as error:
            error.conversation = conversation
            raise
        return None

    def replace(
        self,
        conversation: str,
        old: Found | None,
        checkpoint: Checkpoint,
        metadata: CheckpointMetadata,
        interrupt: str | None,
    ) -> Found:
        """While the server takes no writes, the store does, so that commands, undo and turns under way go on."""
        noted: Any = {**metadata, "channels": " ".join(checkpoint["channel_values"])}
        # PostgresSaver keeps each channel apart, and need not be sent those that it has.
        there = old.saved.checkpoint["channel_versions"] if old and old.saved and old.row.kept_in == STORE else {}
        changed = {name: each for name, each in checkpoint["channel_versions"].items() if there.get(name) != each}

        def put(saver: BaseCheckpointSaver[Any], thread: str = conversation) -> None:
            saver.put(config_of(thread), checkpoint, noted, changed)

        thread, keeper, outdated = self._thread(conversation), None, {}
        for server in self._servers:
            if server.has_just_failed or server not in (self._server, old and old.server):
                continue
            try:
                with server.reached():
                    outdated[server] = server.ids(thread) - {checkpoint["id"]}
                    if server is self._server:
                        put(server.saver, thread)
                        keeper = server
            except CheckpointsUnavailable as error:
                outdated.pop(server, None)
                _log.warning("checkpoints_unavailable", cause=str(error))
        row = Accepted(checkpoint["id"], keeper.url.kind if keeper else STORE, interrupt)
        in_store.accept(self._store, conversation, row, None if keeper else put)
        for server, ids in outdated.items():
            # What is left goes with the next checkpoint, or with the conversation.
            with suppress(CheckpointsUnavailable), server.reached():
                server.delete(thread, ids)
        return Found(row, CheckpointTuple(config_of(conversation, row.checkpoint), checkpoint, noted), keeper)

    def clear(self, conversation: str, lost: str) -> None:
        in_store.clear(self._store, conversation, lost)

    def forget(self, conversation: str) -> None:
        """Raises `CheckpointsUnavailable`. The row goes last, so that retention comes back for what is left."""
        thread = self._thread(conversation)
        for server in self._servers:
            if server.has_just_failed:
                raise CheckpointsUnavailable(f"{server.url} has just failed")
            with server.reached():
                ids = server.ids(thread)
            with self._store.write():
                pass  # The fence, and nothing else.
            with server.reached():
                server.delete(thread, ids)
        in_store.delete(self._store, conversation)

    def _thread(self, conversation: str) -> str:
        return f"{self._installation}:{conversation}"

    def _fetch(self, conversation: str, row: Accepted) -> Found:
        if row.kept_in == STORE:
            return Found(row, _if_whole(in_store.get(self._store, conversation, row.checkpoint)))
        outage = None
        for server in (each for each in self._servers if each.url.kind == row.kept_in):
            try:
                if saved := _if_whole(server.get(self._thread(conversation), row.checkpoint)):
                    return Found(row, saved, server)
            except CheckpointsUnavailable as error:
                outage = error
        if outage:
            raise outage
        return Found(row, None)


def _if_whole(saved: CheckpointTuple | None) -> CheckpointTuple | None:
    """A saver that keeps channels apart leaves out any that it has lost."""
    channels = str(saved.metadata.get("channels", "")).split() if saved else []
    return saved if saved and saved.checkpoint["channel_values"].keys() >= set(channels) else None
