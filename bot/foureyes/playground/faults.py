"""Failures and delays injected into the Web API."""

import threading
import time
from collections import defaultdict, deque

Fault = int | str
"""An HTTP status, one of Slack's error codes, `drop` or `lose_reply`."""


class Faults:
    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._queued: dict[str, deque[Fault]] = defaultdict(deque)
        self.delays: dict[str, tuple[float, float]] = {}
        """Seconds, and how many more calls wait that long."""
        self.retry_after = 1
        self._felt_until = float("-inf")

    def add(self, method: str, how: Fault, times: int) -> None:
        with self._lock:
            self._queued[method].extend([how] * times)

    def clear(self) -> None:
        with self._lock:
            self._queued.clear()
            self.delays.clear()

    def take(self, method: str) -> tuple[float, Fault | None]:
        """The delay and the fault for one call."""
        with self._lock:
            seconds, times = self.delays.get(method, (0, 0))
            delay = seconds if times > 0 else 0
            self.delays[method] = seconds, times - 1
            fault = self._queued[method].popleft() if self._queued[method] else None
            if delay or fault:
                self._felt_until = max(self._felt_until, time.monotonic() + delay)
            return delay, fault

    def felt_since(self, moment: float) -> bool:
        """Whether an injected fault may be why the bot missed a deadline that began then."""
        return self._felt_until >= moment
