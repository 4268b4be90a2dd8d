"""What HTTP and MCP share: who is calling, their limits, the threads that do their work, and waiting."""

import asyncio
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from typing import Any, TypeVar

from anyio import CapacityLimiter, to_thread
from cachetools import TTLCache

from foureyes.api.actions import Actions, Requested
from foureyes.api.errors import ApiError, as_api_errors
from foureyes.api.replies import Call, ReadReply, RequestReply, ToolDescription
from foureyes.api.waiting import Waits
from foureyes.approvals.tokens import Token, Tokens

T = TypeVar("T")
LONGEST_WAIT = 60
_AUTOMATIC_SECONDS = 3
"""What needs nobody's approval has usually run by then."""
_THREADS_FOR_LOOK_UPS, _THREADS_FOR_TOOLS = 3, 32
_TOOLS_AT_ONCE = 4
"""For one person on one database, which leaves half of its connections to Slack."""
_TURN_SECONDS = 20
_OPEN_FOR_A_PERSON, _OPEN_IN_ALL = 200, 600


@dataclass(frozen=True)
class Caller:
    token: Token
    secret: str = field(repr=False)


@dataclass
class _Minute:
    began: float
    calls: int = 0


class ApiService:
    """Runs on the server's event loop, so its counts need no lock. They are those of one replica."""

    def __init__(self, tokens: Tokens, actions: Actions) -> None:
        self._tokens, self._actions = tokens, actions
        # Apart, so that a database that hangs cannot keep anyone from cancelling.
        self._for_look_ups = CapacityLimiter(_THREADS_FOR_LOOK_UPS)
        self._for_tools = CapacityLimiter(_THREADS_FOR_TOOLS)
        self._turns: dict[object, asyncio.Semaphore] = defaultdict(lambda: asyncio.Semaphore(_TOOLS_AT_ONCE))
        self._minutes: TTLCache[str, _Minute] = TTLCache(100_000, ttl=60)
        self._open: Counter[str] = Counter()
        self.waits = Waits(lambda numbers: self._look_up(self._still_open, numbers))

    @asynccontextmanager
    async def admitted(self, authorization: str | None) -> AsyncIterator[Caller]:
        """Around one HTTP request. Raises `ApiError`."""
        scheme, _, secret = (authorization or "").strip().partition(" ")
        if scheme.lower() != "bearer":
            message = "Send the header `Authorization: Bearer fe_…`. Make a token in Slack with `token new <name>`."
            raise ApiError("invalid_token", message)
        caller = Caller(await self._look_up(self._tokens.authenticate, secret.strip()), secret.strip())
        owner = caller.token.owner
        self._count(owner)
        self._open[owner] += 1
        try:
            yield caller
        finally:
            self._open[owner] -= 1

    async def tools(self, caller: Caller) -> list[ToolDescription]:
        return await self._look_up(self._actions.tools, caller.token)

    def only_reads(self, name: str) -> bool:
        tool = self._actions.approvals.tools.get(name)
        return tool is None or tool.risk == "read"

    async def call(self, caller: Caller, call: Call, key: str | None, *, by_agent: bool) -> ReadReply | Requested:
        named = str(call.arguments.get("database"))
        turns = self._turns[caller.token.owner, named if named in self._actions.approvals.access.databases else None]
        try:
            await asyncio.wait_for(turns.acquire(), _TURN_SECONDS)
        except TimeoutError:
            raise ApiError(
                "too_many", "Nothing ran: your earlier calls are still running. Try again shortly."
            ) from None
        try:
            return await _in_thread(self._for_tools, self._actions.call, caller.token, call, key, by_agent)
        finally:
            turns.release()

    async def first_reply(self, caller: Caller, made: Requested) -> RequestReply:
        reply = await self._look_up(self._actions.show, caller.token, made.id)
        if reply.status in ("approved", "applying") and not reply.approved_by and not self.waits.closed:
            await self.waits.until_ended(made.id, _AUTOMATIC_SECONDS)
            reply = await self._look_up(self._actions.show, caller.token, made.id)
        return reply.model_copy(update={"repeated": made.repeated})

    async def get(self, caller: Caller, number: int, wait: float) -> RequestReply:
        deadline, token = time.monotonic() + min(wait, LONGEST_WAIT), caller.token
        while True:
            reply = await self._look_up(self._actions.collect, token, number)
            if reply.done or self.waits.closed or (left := deadline - time.monotonic()) <= 0:
                return reply
            await self.waits.until_ended(number, left)
            # It may have been revoked meanwhile.
            token = await self._look_up(self._tokens.authenticate, caller.secret)

    async def cancel(self, caller: Caller, number: int) -> RequestReply:
        return await self._look_up(self._actions.cancel, caller.token, number)

    def _count(self, owner: str) -> None:
        most, now = self._actions.limits.api_calls_per_minute, time.monotonic()
        minute = self._minutes.setdefault(owner, _Minute(now))
        if minute.calls >= most:
            seconds = int(minute.began + 60 - now) + 1
            problem = f"You have made {most:,} calls in a minute, which is `limits.api_calls_per_minute`."
            raise ApiError("too_many", f"Nothing ran. {problem} Try again in {seconds} s.", seconds)
        if self._open[owner] >= _OPEN_FOR_A_PERSON or self._open.total() >= _OPEN_IN_ALL:
            raise ApiError("too_many", "Nothing ran: too many calls are open at once. Try again shortly.")
        minute.calls += 1

    def _still_open(self, numbers: Collection[int]) -> set[int]:
        with self._actions.approvals.requests.read() as queries:
            return queries.open_among(numbers)

    async def _look_up(self, task: Callable[..., T], *arguments: Any) -> T:
        return await _in_thread(self._for_look_ups, task, *arguments)


async def _in_thread(threads: CapacityLimiter, task: Callable[..., T], *arguments: Any) -> T:
    with as_api_errors():
        return await to_thread.run_sync(task, *arguments, limiter=threads, abandon_on_cancel=True)
