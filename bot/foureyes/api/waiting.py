"""Waiting for requests to end. A waiting caller holds no thread and no connection to the store."""

import asyncio
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress

from foureyes.api.errors import ApiError

_POLL_SECONDS = 0.1


class Waits:
    """Another replica may end a request, so the store is polled: once for all callers, and only while any wait."""

    def __init__(self, still_open: Callable[[Collection[int]], Awaitable[Collection[int]]]) -> None:
        self._still_open = still_open
        self._waiting: dict[asyncio.Event, int] = {}
        self._polling: asyncio.Task[None] | None = None
        self.closed = False

    async def until_ended(self, number: int, seconds: float) -> None:
        ended = asyncio.Event()
        self._waiting[ended] = number
        if self._polling is None or self._polling.done():
            self._polling = asyncio.create_task(self._poll())
        try:
            with suppress(TimeoutError):
                await asyncio.wait_for(ended.wait(), seconds)
        finally:
            del self._waiting[ended]

    def close(self) -> None:
        self.closed = True
        for ended in self._waiting:
            ended.set()

    async def _poll(self) -> None:
        while self._waiting:
            await asyncio.sleep(_POLL_SECONDS)
            asked = dict(self._waiting)
            try:
                still_open = await self._still_open(set(asked.values()))
            except ApiError:
                # Each caller meets the cause itself, and is told.
                still_open = ()
            for ended, number in asked.items():
                if number not in still_open:
                    ended.set()
