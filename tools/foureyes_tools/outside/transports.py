"""Reaching an MCP server: as a child process, or over HTTP."""

import codecs
import json
import os
import threading
from collections.abc import AsyncIterator, Callable, Collection, Mapping, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

import httpx2
from mcp.client.stdio import StdioServerParameters, stdio_client
from mcp.client.streamable_http import streamable_http_client

from foureyes_tools.https import tls

LARGEST_MESSAGE = 16 * 2**20
_CONNECT_SECONDS = 10
_LONGEST_LINE = 65536
_LIMITED_UTF_8 = "foureyes_limited_utf_8"


@dataclass(frozen=True)
class Address:
    command: Sequence[str] = ()
    folder: Path = Path()
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    url: str | None = field(default=None, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    secrets: Collection[str] = field(default=(), repr=False)

    def without_secrets(self, text: str) -> str:
        for secret in sorted({each for whole in self.secrets for each in _spellings(whole)}, key=len, reverse=True):
            text = text.replace(secret, "[hidden]")
        return text


def _spellings(secret: str) -> set[str]:
    """As it is, and as it stands in JSON, in a traceback and in an address."""
    quoted = (json.dumps(secret), json.dumps(secret, ensure_ascii=False), repr(secret))
    return {secret, quote(secret, safe="", errors="surrogateescape"), *(each[1:-1] for each in quoted)}


@dataclass
class Clues:
    """What the SDK's errors leave out."""

    last_line: str = ""
    """Of the child's standard error. It can hold anything, so it is never logged or posted."""
    status: int | None = None
    """Of the last reply to a POST."""


@asynccontextmanager
async def child(address: Address, clues: Clues) -> AsyncIterator[Any]:
    """The SDK hands on only HOME, PATH and four more variables, and ends the process when this is left."""
    program, *arguments = address.command
    parameters = StdioServerParameters(
        command=program, args=arguments, env=dict(address.env), cwd=address.folder, encoding=_LIMITED_UTF_8
    )
    reading, writing = os.pipe()
    threading.Thread(target=_keep_last_line, args=(reading, address.without_secrets, clues), daemon=True).start()
    with os.fdopen(writing, "w") as errors:
        async with stdio_client(parameters, errors) as streams:
            yield streams


@asynccontextmanager
async def http(address: Address, clues: Clues) -> AsyncIterator[Any]:
    async def on_response(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            clues.status = response.status_code
        # The SDK limits each event of a stream, but not a plain body.
        if not response.headers.get("content-type", "").lower().startswith("text/event-stream"):
            response.stream = _Limited(response.stream)

    client = httpx2.AsyncClient(
        headers={"Accept-Encoding": "identity", **address.headers},
        timeout=httpx2.Timeout(None, connect=_CONNECT_SECONDS),
        verify=tls(),
        event_hooks={"response": [on_response]},
    )
    transport = streamable_http_client(
        address.url or "", http_client=client, max_sse_event_size=LARGEST_MESSAGE, keep_open_on_network_error=True
    )
    async with client, transport as streams:
        yield streams


class TooLarge(httpx2.RequestError):
    """Of this kind, so that the SDK fails the one call and keeps the others."""


class _Limited(httpx2.AsyncByteStream):
    def __init__(self, stream: Any) -> None:
        self._stream = stream

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._stream:
            if (size := size + len(chunk)) > LARGEST_MESSAGE:
                raise TooLarge("The reply is too large.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


class _LimitedLines(codecs.getincrementaldecoder("utf-8")):  # type: ignore[misc]
    """The SDK keeps a child's line however long it grows, and its encoding is the one place where we see the bytes."""

    _length = 0

    def decode(self, data: bytes, final: bool = False) -> Any:
        end, newline, rest = data.partition(b"\n")
        self._length += len(end)
        if self._length > LARGEST_MESSAGE:
            # Of this kind, so that the SDK closes the session.
            raise ConnectionError("The reply is too large.")
        if newline:
            self._length = len(rest.rpartition(b"\n")[2])
        return super().decode(data, final)


def _find_codec(name: str) -> codecs.CodecInfo | None:
    if name != _LIMITED_UTF_8:
        return None
    plain = codecs.lookup("utf-8")
    return codecs.CodecInfo(plain.encode, plain.decode, incrementaldecoder=_LimitedLines)


codecs.register(_find_codec)


def _keep_last_line(descriptor: int, without_secrets: Callable[[str], str], clues: Clues) -> None:
    with os.fdopen(descriptor, errors="replace") as errors:
        while line := errors.readline(_LONGEST_LINE):
            clues.last_line = without_secrets(line).strip()[:300] or clues.last_line
