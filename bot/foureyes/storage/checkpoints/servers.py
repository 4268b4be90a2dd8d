"""A server outside the store that keeps checkpoints: what Redis and MongoDB have in common."""

import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from typing import Any

from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, empty_checkpoint

from foureyes.common.errors import SettingsError
from foureyes.storage.checkpoints.in_store import config_of
from foureyes.storage.server_url import NAMES, ServerUrl

TIMEOUT_SECONDS = 2
"""Short enough for a listener, which has three seconds to open a form."""
_REST_SECONDS = 5
_UNDECODABLE = (ValueError, KeyError, TypeError, NotImplementedError)


class CheckpointsUnavailable(Exception):
    """Trying again later may work. The message holds no secret."""

    conversation = ""
    """Whose checkpoint was to be read."""
    denied = False
    """The server answered, and did not accept the account."""


class Server(ABC):
    """Making one does not connect."""

    errors: tuple[type[Exception], ...]

    def __init__(self, url: ServerUrl) -> None:
        self.url = url
        self._rests_until = 0.0
        self._last_read_failed, self._one_reader = False, threading.Lock()

    @property
    @abstractmethod
    def saver(self) -> BaseCheckpointSaver[Any]: ...

    @abstractmethod
    def ids(self, thread: str) -> set[str]: ...

    @abstractmethod
    def delete(self, thread: str, ids: Collection[str]) -> None: ...

    @abstractmethod
    def close(self) -> None: ...

    @abstractmethod
    def denies(self, error: Exception) -> bool: ...

    def risks(self) -> Iterator[tuple[str, str]]:
        """How its settings could lose checkpoints, each with the remedy."""
        yield from ()

    @property
    def has_just_failed(self) -> bool:
        return time.monotonic() < self._rests_until

    @contextmanager
    def reached(self) -> Iterator[None]:
        try:
            yield
        except self.errors as error:
            self._rests_until = time.monotonic() + _REST_SECONDS
            denied = self.denies(error)
            # Not the driver's message, which can quote the URL or a command's arguments.
            what = "did not accept the account" if denied else "is out of reach or refuses the work"
            unavailable = CheckpointsUnavailable(f"{self.url} {what} ({type(error).__name__})")
            unavailable.denied = denied
            raise unavailable from None

    def get(self, thread: str, checkpoint: str) -> CheckpointTuple | None:
        try:
            with self._reading(), self.reached():
                found = self.saver.get_tuple(config_of(thread, checkpoint))
        # What cannot be decoded is as lost as what is missing.
        except _UNDECODABLE:
            return None
        self._rests_until = 0.0
        return found if found and isinstance(found.checkpoint, dict) else None

    @contextmanager
    def _reading(self) -> Iterator[None]:
        """After a failure one reader tries at a time, or a server that hangs would keep every slot busy."""
        alone = self._last_read_failed
        if alone and not self._one_reader.acquire(blocking=False):
            raise CheckpointsUnavailable(f"{self.url} has just failed")
        failed = False
        try:
            yield
        except CheckpointsUnavailable:
            failed = True
            raise
        finally:
            self._last_read_failed = failed
            if alone:
                self._one_reader.release()

    def try_out(self) -> None:
        """All that the bot does there, on a thread that is no conversation's."""
        checkpoint = empty_checkpoint()
        thread = f"probe:{checkpoint['id']}"
        with self.reached():
            self.saver.put(config_of(thread), checkpoint, {}, {})
            self.saver.get_tuple(config_of(thread, checkpoint["id"]))
            self.delete(thread, self.ids(thread))


def server_at(url: ServerUrl, setting: str) -> Server:
    try:
        kind = _class_for(url.kind)
    except ModuleNotFoundError:
        raise SettingsError(
            f"{setting} names {NAMES[url.kind]}, whose packages are not installed. "
            f"Run pip install 'foureyes[{url.kind}]', or in a checkout pip install '.[{url.kind}]'."
        ) from None
    refusals: tuple[type[Exception], ...] = (ValueError, TypeError, OSError, *kind.errors)
    try:
        return kind(url)
    except refusals as error:
        raise SettingsError(
            f"The client for {url} does not accept the URL ({type(error).__name__}). "
            f"Check the port, the account and the options after ? in {setting}."
        ) from None


def _class_for(kind: str) -> type[Server]:
    if kind == "redis":
        from foureyes.storage.checkpoints.redis import RedisServer

        return RedisServer
    from foureyes.storage.checkpoints.mongodb import MongoServer

    return MongoServer
