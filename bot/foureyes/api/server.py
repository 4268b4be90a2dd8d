"""The one HTTP server, on uvicorn. It runs in both transports, but has `/slack/events` only over HTTP."""

import asyncio
import socket
import threading
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, ExitStack
from typing import Protocol

import uvicorn
from anyio import CapacityLimiter, to_thread
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from slack_bolt import App, BoltRequest
from slack_bolt.adapter.starlette.handler import to_starlette_response
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import BaseRoute, Route
from uvicorn.protocols.http.h11_impl import H11Protocol

from foureyes.settings import SettingsError
from foureyes.settings.sections import Server

LARGEST_BODY = 2_000_000
_THREADS_FOR_SLACK = 16
_THREADS_FOR_PROBES = 4
_IDLE_CONNECTION_SECONDS = 120
"""Longer than a load balancer keeps one, so that it never sends on a connection that we are closing."""
_LAST_REPLIES_SECONDS = 5


class ApiRoutes(Protocol):
    routes: Sequence[BaseRoute]

    def running(self) -> AbstractAsyncContextManager[None]: ...

    def end_waits(self) -> None:
        """Answer the callers that wait, because the server is stopping."""


def _own_routes(bolt: App | None, not_ready: Callable[[], str | None]) -> list[BaseRoute]:
    """Each kind of caller has threads of its own, so that none can keep Slack's acks waiting."""
    for_slack, for_probes = CapacityLimiter(_THREADS_FOR_SLACK), CapacityLimiter(_THREADS_FOR_PROBES)

    async def health(_: Request) -> Response:
        return PlainTextResponse("ok\n")

    async def readiness(_: Request) -> Response:
        reason = await to_thread.run_sync(not_ready, limiter=for_probes, abandon_on_cancel=True)
        return PlainTextResponse(f"{reason or 'ok'}\n", 503 if reason else 200)

    async def measurements(_: Request) -> Response:
        return Response(generate_latest(), headers={"Content-Type": CONTENT_TYPE_LATEST})

    async def events(request: Request) -> Response:
        assert bolt is not None
        body = (await request.body()).decode(errors="replace")
        event = BoltRequest(body=body, query=request.url.query, headers=dict(request.headers))
        # Bolt's own adapter would dispatch on the event loop, and so take one event at a time.
        ack = await to_thread.run_sync(bolt.dispatch, event, limiter=for_slack, abandon_on_cancel=True)
        return to_starlette_response(ack)

    slack = [Route("/slack/events", events, methods=["POST"], max_body_size=LARGEST_BODY)] if bolt else []
    return [*slack, Route("/healthz", health), Route("/readyz", readiness), Route("/metrics", measurements)]


def routes(bolt: App | None, not_ready: Callable[[], str | None], api: ApiRoutes | None = None) -> Starlette:
    async def hung_up(*_: object) -> Response:
        return Response(status_code=400)

    app = Starlette(
        routes=[*_own_routes(bolt, not_ready), *(api.routes if api else ())],
        lifespan=(lambda _: api.running()) if api else None,
        exception_handlers={ClientDisconnect: hung_up},
    )
    # Behind an HTTPS proxy, its redirect would send a token on to a plain http:// address.
    app.router.redirect_slashes = False
    app.state.api = api
    return app


class _Connection(H11Protocol):
    """uvicorn times only the silence after a reply, so a peer that vanished before one would keep its socket."""

    _silence: asyncio.TimerHandle

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._silence = self.loop.call_later(self.timeout_keep_alive, self._close_unless_answering)

    def data_received(self, data: bytes) -> None:
        self._silence.cancel()
        self._silence = self.loop.call_later(self.timeout_keep_alive, self._close_unless_answering)
        super().data_received(data)

    def connection_lost(self, exc: Exception | None) -> None:
        self._silence.cancel()
        super().connection_lost(exc)

    def _close_unless_answering(self) -> None:
        if self.cycle is None or self.cycle.more_body or self.cycle.response_complete:
            self.transport.close()


class WebServer(uvicorn.Server):
    """Serves from a thread of its own until `stop`."""

    def __init__(self, app: Starlette, settings: Server) -> None:
        super().__init__(
            uvicorn.Config(
                app,
                loop="asyncio",
                http=_Connection,
                ws="none",
                lifespan="on",
                log_config=None,
                access_log=False,
                proxy_headers=False,
                server_header=False,
                timeout_keep_alive=_IDLE_CONNECTION_SECONDS,
                timeout_graceful_shutdown=_LAST_REPLIES_SECONDS,
            )
        )
        self._api: ApiRoutes | None = app.state.api
        listeners = _listen(settings)
        self._loop, self._stopping = asyncio.new_event_loop(), asyncio.Event()
        self.port: int = listeners[0].getsockname()[1]
        self._thread = threading.Thread(target=self._run, args=(listeners,), name="web", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        if self._thread.is_alive():
            self._loop.call_soon_threadsafe(self._stopping.set)
        self._thread.join()

    async def main_loop(self) -> None:
        """uvicorn's own would notice the stop only at its next tick."""
        ticking = asyncio.create_task(super().main_loop())
        await self._stopping.wait()
        ticking.cancel()
        if self._api:
            self._api.end_waits()

    def _run(self, listeners: list[socket.socket]) -> None:
        with asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self.serve(listeners))


def _listen(settings: Server) -> list[socket.socket]:
    """Here and not in uvicorn, which would exit its thread on a port that is taken."""
    host, listeners = None if settings.host == "*" else settings.host.strip("[]"), list[socket.socket]()
    with ExitStack() as opened:
        try:
            found = socket.getaddrinfo(host, settings.port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)
            for family, address in dict.fromkeys((each[0], each[4]) for each in found):
                port = listeners[0].getsockname()[1] if listeners else settings.port
                listener = opened.enter_context(socket.create_server((address[0], port), family=family, backlog=1024))
                # Connections inherit it. Without it, a reply's body waits for the ack of its headers.
                listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                listeners.append(listener)
        except (OSError, ValueError) as error:
            problem = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
            raise SettingsError(
                f"Cannot listen on {settings.host}:{settings.port}: {problem}. Change server.host or server.port."
            ) from None
        opened.pop_all()
    return listeners
