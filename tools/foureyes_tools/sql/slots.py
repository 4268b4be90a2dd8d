"""How many connections one process opens to a database, and who gets the next one."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from foureyes_tools.errors import Busy

SlotUse = Literal["read", "change", "urgent"]
"""A change may need a second connection while it holds its first. Urgent is for the on-call tools and Stop."""

STALL_SECONDS = 5.0
"""A read, or a change that holds locks, gives up when no connection has come free for this long."""
LONGEST_WAIT_SECONDS = 20.0
_STALL_SECONDS_PAST_SHARE = 3.0


@dataclass(eq=False)
class _Caller:
    use: SlotUse
    thread: int
    second: bool


class ConnectionSlots:
    """One slot is kept for urgent use. Changes leave one more, so that they never all wait for their second."""

    def __init__(self, database: str, size: int, share: int | None = None) -> None:
        self._database, self._size, self._share = database, size, share
        self._changed = threading.Condition()
        self._holding: list[_Caller] = []
        self._waiting: list[_Caller] = []
        self._last_moved = 0.0

    @property
    def is_awaited(self) -> bool:
        return bool(self._waiting)

    @contextmanager
    def take(self, use: SlotUse) -> Iterator[None]:
        """Raises `Busy`."""
        thread = threading.get_ident()
        with self._changed:
            caller = _Caller(use, thread, second=any(each.thread == thread for each in self._holding))
            self._wait(caller)
            self._holding.append(caller)
            self._note_movement(use)
        try:
            yield
        finally:
            with self._changed:
                self._holding.remove(caller)
                self._note_movement(use)
                self._changed.notify_all()

    def _wait(self, caller: _Caller) -> None:
        first_in_line = caller.second or caller.use == "urgent"
        self._waiting.insert(0 if first_in_line else len(self._waiting), caller)
        start = time.monotonic()
        try:
            while next(filter(self._has_room, self._waiting), None) is not caller:
                deadline = start + LONGEST_WAIT_SECONDS
                if caller.use != "change" or caller.second:
                    deadline = min(deadline, max(start, self._last_moved) + STALL_SECONDS)
                # A burst at a database that keeps up may queue. Behind one that has stalled, only its share may.
                if (
                    not first_in_line
                    and self._share
                    and len(self._holding) + self._waiting.index(caller) >= self._share
                ):
                    deadline = min(deadline, self._last_moved + _STALL_SECONDS_PAST_SHARE)
                if time.monotonic() >= deadline:
                    raise self._refusal()
                self._changed.wait(deadline - time.monotonic())
        finally:
            self._waiting.remove(caller)
            self._changed.notify_all()

    def _note_movement(self, use: SlotUse) -> None:
        if use != "urgent":
            self._last_moved = time.monotonic()

    def _has_room(self, caller: _Caller) -> bool:
        if len(self._holding) >= self._size:
            return False
        # With two slots, a second connection can only be the urgent one.
        if caller.use == "urgent" or (caller.second and self._size == 2):
            return True
        ordinary = [each for each in self._holding if each.use != "urgent"]
        changes = sum(each.use == "change" and not each.second for each in ordinary)
        too_many_changes = caller.use == "change" and not caller.second and changes >= max(1, self._size - 2)
        return len(ordinary) < self._size - 1 and not too_many_changes

    def _refusal(self) -> Busy:
        return Busy(
            f"{self._database} is busy: the connections that foureyes may open to it are in use. Nothing was changed. "
            f"Try again shortly, or raise databases.{self._database}.connections, which is {self._size}."
        )
