"""Checkpoints in MongoDB, through LangGraph's saver."""

from collections.abc import Collection
from typing import Any

from bson.errors import BSONError
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.checkpoint.mongodb import MongoDBSaver
from pymongo import MongoClient, ReadPreference
from pymongo.errors import ConfigurationError, OperationFailure, PyMongoError
from pymongo.uri_parser import split_options

from foureyes.storage.checkpoints.in_store import SERIALIZER
from foureyes.storage.checkpoints.servers import TIMEOUT_SECONDS, Server
from foureyes.storage.server_url import ServerUrl

_UNAUTHORIZED, _AUTHENTICATION_FAILED, _ATLAS_REFUSAL = 13, 18, 8000


class MongoServer(Server):
    errors = (PyMongoError, BSONError)

    def __init__(self, url: ServerUrl) -> None:
        super().__init__(url)
        # The client itself only warns of an option that it cannot read, and goes on without it.
        written = url.text.partition("?")[2]
        options = split_options(written) if written else {}
        self._client: MongoClient[dict[str, Any]] = MongoClient(
            url.text,
            connect=False,
            timeoutMS=1000 * options.get("timeoutMS", TIMEOUT_SECONDS),
            # A secondary that is behind would look like lost data.
            read_preference=ReadPreference.PRIMARY,
        )
        if not self._client.write_concern.acknowledged:
            raise ConfigurationError("w=0 would accept a checkpoint that may never be written")
        self._saver: MongoDBSaver | None = None

    @property
    def saver(self) -> MongoDBSaver:
        """Made at first use, because it creates its indexes."""
        if (saver := self._saver) is None:
            database = self._client.get_default_database("foureyes").name
            collections = ("foureyes_checkpoints", "foureyes_pending_writes")
            saver = self._saver = MongoDBSaver(self._client, database, *collections, serde=SERIALIZER)
        return saver

    def get(self, thread: str, checkpoint: str) -> CheckpointTuple | None:
        if (found := super().get(thread, checkpoint)) is None:
            # The indexes may have been lost with it.
            self._saver = None
        return found

    def ids(self, thread: str) -> set[str]:
        found = self.saver.checkpoint_collection.find({"thread_id": thread}, {"checkpoint_id": True})
        return {each["checkpoint_id"] for each in found}

    def delete(self, thread: str, ids: Collection[str]) -> None:
        if ids:
            self.saver.checkpoint_collection.delete_many({"thread_id": thread, "checkpoint_id": {"$in": list(ids)}})

    def denies(self, error: Exception) -> bool:
        codes = (_UNAUTHORIZED, _AUTHENTICATION_FAILED, _ATLAS_REFUSAL)
        return isinstance(error, OperationFailure) and error.code in codes

    def close(self) -> None:
        self._client.close()
