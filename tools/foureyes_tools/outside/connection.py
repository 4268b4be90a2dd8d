"""Keeping one MCP server connected. Listing its tools is repeated freely, and a call is sent once."""

import asyncio
import math
import threading
from collections.abc import Callable, Coroutine, Mapping
from contextlib import suppress
from typing import Any, TypeVar

import anyio
import structlog
from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError, MCPError
from pydantic import ValidationError

from foureyes_tools import event_loop
from foureyes_tools.errors import Busy, OutcomeUnknown, ToolError, Unavailable
from foureyes_tools.outside import transports
from foureyes_tools.outside.transports import Address, Clues

Returned = TypeVar("Returned")
_log = structlog.get_logger()
REACH_SECONDS = 15.0
"""How long a caller waits for the server to start, and then for its list."""
_START_SECONDS = 120
"""A command such as npx may first have to download the server."""
_LIST_EVERY = 60
_SHORTEST_PAUSE, _LONGEST_PAUSE_FOR_URL, _LONGEST_PAUSE_FOR_COMMAND = 0.5, 5, 30
_CLOSE_SECONDS = 10
_MOST_PAGES = 200
MOST_CALLERS = 16
"""Each holds a job's slot, and a server that hangs must not take them all."""
_NEVER_BEGUN = (types.METHOD_NOT_FOUND, types.INVALID_PARAMS)


class _Session:
    """One process, or one HTTP session. The SDK must be entered and left in the same task."""

    def __init__(self, address: Address, clues: Clues, on_message: Any, after: "_Session | None") -> None:
        self.client: Client | None = None
        self.error: BaseException = TimeoutError()
        self.settled = asyncio.Event()
        self.calls = 0
        self.retired = False
        self.scope = anyio.CancelScope()
        self.task = asyncio.create_task(self._hold(address, clues, on_message, after))

    def retire(self) -> None:
        """It ends once the calls that it carries have."""
        self.retired = True
        if not self.calls:
            self.scope.cancel()

    async def _hold(self, address: Address, clues: Clues, on_message: Any, after: "_Session | None") -> None:
        try:
            with self.scope:
                # Two copies of a server could get in each other's way.
                if after and address.command:
                    await asyncio.wait([after.task])
                self.scope.deadline = anyio.current_time() + _START_SECONDS
                transport = (transports.child if address.command else transports.http)(address, clues)
                client = Client(transport, cache=None, validate_tool_results=False, message_handler=on_message)
                async with client:
                    self.scope.deadline, self.client = math.inf, client
                    self.settled.set()
                    await anyio.sleep_forever()
        except Exception as error:
            self.error = error
        finally:
            self.client, self.retired = None, True
            self.settled.set()


class Connection:
    """Its public methods block, and any thread may call them."""

    def __init__(
        self, name: str, address: Address, timeout: float, on_list: Callable[[list[types.Tool]], None]
    ) -> None:
        self.name, self.address, self.clues = name, address, Clues()
        self.problem: str | None = "has not answered yet"
        self.tried = threading.Event()
        self._timeout, self._on_list = timeout, on_list
        self._callers = threading.BoundedSemaphore(MOST_CALLERS)
        self._session: _Session | None = None
        self._sessions: set[_Session] = set()
        self._watcher: asyncio.Task[None] | None = None
        self._news = asyncio.Event()
        self._closed = False

    def start(self) -> None:
        self._run(self._start())

    def close(self) -> None:
        self._run(self._close())

    def refresh(self, patience: float | None = None) -> None:
        """Hand the present tools to `on_list`. Raises `Unavailable`."""
        self._as_caller(lambda: self._list(patience))

    def call(self, tool: str, arguments: Mapping[str, Any]) -> types.CallToolResult:
        """Just after `refresh`. Raises `ToolError` if the call was not begun, and otherwise `OutcomeUnknown`."""
        return self._as_caller(lambda: self._call(tool, dict(arguments)))

    def _as_caller(self, work: Callable[[], Coroutine[Any, Any, Returned]]) -> Returned:
        if not self._callers.acquire(timeout=1):
            raise Busy(f"The MCP server {self.name} has {MOST_CALLERS} calls waiting, so nothing ran. Try again later.")
        try:
            return self._run(work())
        finally:
            self._callers.release()

    def _run(self, work: Coroutine[Any, Any, Returned]) -> Returned:
        # Not the loop of a team's own tools, which any of them can block.
        return asyncio.run_coroutine_threadsafe(work, event_loop.named("mcp-servers")).result()

    async def _start(self) -> None:
        self._watcher = asyncio.create_task(self._watch())

    async def _close(self) -> None:
        self._closed = True
        if self._watcher:
            self._watcher.cancel()
        for each in self._sessions:
            each.scope.cancel()
        if self._sessions:
            await asyncio.wait([each.task for each in self._sessions], timeout=_CLOSE_SECONDS)

    async def _watch(self) -> None:
        pause = _SHORTEST_PAUSE
        longest = _LONGEST_PAUSE_FOR_COMMAND if self.address.command else _LONGEST_PAUSE_FOR_URL
        while True:
            self._news.clear()
            with suppress(Unavailable):
                await self._list(None)
            self.tried.set()
            pause = min(2 * pause, longest) if self.problem else _SHORTEST_PAUSE
            await asyncio.sleep(pause)
            with anyio.move_on_after(0 if self.problem else _LIST_EVERY):
                await self._news.wait()

    async def _on_message(self, message: Any) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            self._news.set()

    async def _list(self, patience: float | None, *, again: bool = False) -> None:
        if self._closed:
            raise Unavailable("foureyes is stopping, so nothing ran.")
        session = self._current()
        was_open = session.client is not None
        try:
            with anyio.fail_after(patience or REACH_SECONDS):
                await session.settled.wait()
            if session.client is None:
                raise session.error
            with anyio.fail_after(patience or min(self._timeout, REACH_SECONDS)):
                listed = await _all_tools(session.client)
        except Exception as error:
            slow = isinstance(error, TimeoutError)
            # One that is silent may be starting, or busy with a call.
            if not slow or (session.client and not session.calls and not patience):
                session.retire()
            # A process that has ended, or a session that a restarted server has forgotten.
            if was_open and not slow and not again:
                return await self._list(patience, again=True)
            problem = self._explained(error)
            if problem != self.problem:
                _log.warning("mcp_server_down", server=self.name, cause=problem)
            self.problem = problem
            advice = "Try again in a minute. `foureyes doctor` checks it."
            raise Unavailable(f"The MCP server {self.name} {problem}, so nothing ran. {advice}") from None
        # Checking the schemas takes long enough to hold up the other servers' deadlines.
        await asyncio.to_thread(self._on_list, listed)
        if self.problem:
            _log.info("mcp_server_up", server=self.name, tools=len(listed))
        self.problem = None
        return None

    def _current(self) -> _Session:
        if self._session is None or self._session.retired:
            self._session = session = _Session(self.address, self.clues, self._on_message, self._session)
            self._sessions.add(session)
            session.task.add_done_callback(lambda _: self._sessions.discard(session))
        return self._session

    async def _call(self, tool: str, arguments: dict[str, Any]) -> types.CallToolResult:
        session, who = self._session, f"The MCP server {self.name}"
        if session is None or session.client is None or session.retired or self._closed:
            raise Unavailable(f"{who} has just gone, so nothing ran. Try again in a minute.")
        session.calls += 1
        try:
            with anyio.fail_after(self._timeout):
                # Not `Client.call_tool`, which sends a call again when the server asks it to.
                result = await session.client.session.call_tool(tool, arguments, allow_input_required=True)
        except TimeoutError:
            raise OutcomeUnknown(f"{who} did not answer within {self._timeout:g} seconds.") from None
        except Exception as error:
            if not isinstance(error, MCPError) or error.code == types.CONNECTION_CLOSED:
                self._news.set()
                raise OutcomeUnknown(f"{who} was sent the call, and then {_lost(error, self.address)}.") from None
            said = self.address.without_secrets(error.message)[:500]
            if error.code in _NEVER_BEGUN:
                raise ToolError(f"{who} refused the call: {said}") from None
            raise OutcomeUnknown(f"{who} reported an error: “{said}”.") from None
        finally:
            session.calls -= 1
            if session.retired:
                session.retire()
        if not isinstance(result, types.CallToolResult):
            raise OutcomeUnknown(f"{who} asked for more input, which foureyes cannot give.")
        return result

    def _explained(self, error: BaseException) -> str:
        """In our own words, since the error's can hold an address with a key in it."""
        while isinstance(error, BaseExceptionGroup):
            error = error.exceptions[0]
        if isinstance(error, TimeoutError):
            return "does not answer"
        if isinstance(error, OSError) and self.address.command:
            return f"could not be started ({error.strerror})"
        if isinstance(error, ConnectionClosedError):
            return "has exited" if self.address.command else "cannot be reached"
        if (status := self.clues.status) and status >= 300:
            return f"refused access (HTTP {status})" if status in (401, 403) else f"answered HTTP {status}"
        return f"gave no list of tools ({type(error).__name__})"


def _lost(error: Exception, address: Address) -> str:
    too_large = f"replied with over {transports.LARGEST_MESSAGE // 2**20} MB"
    if isinstance(error.__cause__, transports.TooLarge):
        return too_large
    if isinstance(error, ValidationError):
        return "sent a reply that cannot be read"
    return f"its reply was lost: it exited, or {too_large}" if address.command else "its reply was lost"


async def _all_tools(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if not (cursor := page.next_cursor):
            return tools
    raise OverflowError
