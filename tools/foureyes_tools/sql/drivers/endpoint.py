"""One server and account, and whether it answers."""

import logging
import threading
import time
from collections.abc import Callable
from contextlib import closing, suppress
from typing import Any, Literal, NamedTuple

from foureyes_tools.errors import ToolError, Unavailable
from foureyes_tools.sql.slots import ConnectionSlots

CONNECT_SECONDS = 5
_PROBE_SECONDS = 1.0
_log = logging.getLogger(__name__)

Encryption = Literal["none", "unverified", "verified"]


class Cut(NamedTuple):
    """A value of which only the start was fetched."""

    start: str | bytes
    size: int
    """In bytes."""


class Endpoint:
    """Once it has left a call unanswered, others fail at once, until a probe in the background gets an answer."""

    def __init__(self, database: str, slots: ConnectionSlots, answer_within: float) -> None:
        self.database, self.slots, self.answer_within = database, slots, answer_within
        self._silent = False
        self._silences = 0
        self._lock = threading.Lock()
        self._probe: threading.Thread | None = None
        self._probed_at = 0.0

    def went_silent(self) -> None:
        if not self._silent:
            _log.warning("The database %s does not answer.", self.database)
        self._silent = True
        self._silences += 1

    def require_answering(self, connect: Callable[[], Any]) -> None:
        if not self._silent:
            return
        with self._lock:
            if not (self._probe and self._probe.is_alive()):
                self._probe = threading.Thread(target=self._try, args=[connect], name="foureyes-probe", daemon=True)
                self._probed_at = time.monotonic()
                self._probe.start()
            probe, seconds = self._probe, self._probed_at + _PROBE_SECONDS - time.monotonic()
        probe.join(max(0, seconds))
        if self._silent:
            raise Unavailable(
                f"{self.database} could not be reached: it has stopped answering. Nothing was changed. "
                "Try again shortly."
            )

    def require_version(self, product: str, version: tuple[int, ...], oldest: tuple[int, ...]) -> None:
        if version < oldest:
            found, needed = (".".join(map(str, each)) for each in (version, oldest))
            raise ToolError(
                f"{self.database} says that it is {product} {found}, and foureyes needs {needed} or newer. "
                "Nothing was changed. Upgrade the server."
            )

    def _try(self, connect: Callable[[], Any]) -> None:
        silences = self._silences
        # A refusal is an answer too, and the next caller is told its cause.
        with suppress(Exception), closing(connect()) as connection:
            connection.answer_within(CONNECT_SECONDS)
            connection.cursor().execute("SELECT 1")  # A pooler accepts a login without asking the server.
            silences = self._silences
        self._silent = self._silences != silences
