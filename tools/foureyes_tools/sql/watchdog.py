"""Stopping a statement on the server when its time is up or someone asks."""

import logging
import threading
import time
from collections.abc import Callable

_TICK = 0.5
_GRACES_ONCE_HEARD = 6
"""A server that has taken the cancel may be rolling back. But a pooler takes one too, and one connection can hang."""
_log = logging.getLogger(__name__)


class Watchdog:
    """MySQL has no time limit for writes, and no server has one for a series of statements."""

    def __init__(
        self,
        cancel: Callable[[], None],
        abandon: Callable[[], None],
        seconds: float,
        grace: float,
        stop_requested: Callable[[], bool],
    ) -> None:
        self.seconds = seconds
        self.stopped = False
        self.timed_out = False
        self.heard = False
        """The server has taken a cancel, so it is alive."""
        self._cancel, self._abandon = cancel, abandon
        self._grace = grace
        self._stop_requested = stop_requested
        self._deadline = time.monotonic() + seconds
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._watch, name="foureyes-watchdog", daemon=True)
        self._thread.start()

    @property
    def fired(self) -> bool:
        return self.stopped or self.timed_out

    def close(self) -> None:
        """Once this returns, nothing more is cancelled."""
        self._closed.set()
        self._thread.join()

    def _watch(self) -> None:
        last_in_time = time.monotonic()
        while not self._closed.wait(min(_TICK, self.seconds)):
            try:
                self.timed_out = time.monotonic() >= self._deadline
                self.stopped = self.stopped or (not self.timed_out and self._stop_requested())
                # Again on every tick: a cancel that arrives between two statements stops neither.
                if self.fired:
                    self._cancel()
                    self.heard = True
            except Exception as error:
                _log.warning("The watchdog failed and will try again: %s", type(error).__name__)
            if not self.fired:
                last_in_time = time.monotonic()
            elif time.monotonic() - last_in_time > self._grace * (_GRACES_ONCE_HEARD if self.heard else 1):
                self._abandon()
                return
