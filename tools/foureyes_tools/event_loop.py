"""Running coroutines from the one synchronous code path."""

import asyncio
import inspect
import threading
from collections.abc import Awaitable
from typing import Any

DEADLINE_SECONDS = 300.0
"""A step that hangs holds its conversation and a job's slot."""
_lock = threading.Lock()
_loops: dict[str, asyncio.AbstractEventLoop] = {}


def named(name: str) -> asyncio.AbstractEventLoop:
    """It lasts as long as the process, because a client that a module keeps is bound to the loop that first used it."""
    with _lock:
        if name not in _loops:
            _loops[name] = asyncio.new_event_loop()
            threading.Thread(target=_loops[name].run_forever, name=name, daemon=True).start()
        return _loops[name]


def awaited(result: Any) -> Any:
    """What a tool's step returned, or what that comes to if the step is `async`. It keeps the caller's context."""
    if not inspect.isawaitable(result):
        return result
    return asyncio.run_coroutine_threadsafe(_within_bounds(result), named("async-tools")).result()


async def _within_bounds(result: Awaitable[Any]) -> Any:
    try:
        async with asyncio.timeout(DEADLINE_SECONDS):
            return await result
    except SystemExit as error:
        # It would stop the loop, and with it every other tool.
        raise RuntimeError("The tool tried to end the process.") from error
