"""The HTTP routes, on waitress. They are served in both transports, but `/slack/events` only over HTTP."""

import threading
from collections.abc import Callable
from typing import Any

from flask import Flask, Response, request
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from slack_bolt import App
from slack_bolt.adapter.flask import SlackRequestHandler
from waitress import wasyncore
from waitress.server import BaseWSGIServer, create_server

from foureyes.settings import SettingsError
from foureyes.settings.sections import Server

_LARGEST_BODY = 2_000_000
_THREADS = 16


def routes(bolt: App | None, not_ready: Callable[[], str | None]) -> Flask:
    flask = Flask("foureyes", static_folder=None)

    @flask.get("/healthz")
    def health() -> Response:
        return Response("ok\n", mimetype="text/plain")

    @flask.get("/readyz")
    def readiness() -> Response:
        reason = not_ready()
        return Response(f"{reason or 'ok'}\n", 503 if reason else 200, mimetype="text/plain")

    @flask.get("/metrics")
    def measurements() -> Response:
        return Response(generate_latest(), content_type=CONTENT_TYPE_LATEST)

    if bolt:
        handler = SlackRequestHandler(bolt)
        flask.add_url_rule("/slack/events", "slack", lambda: handler.handle(request), methods=["POST"])
    return flask


class WebServer:
    def __init__(self, flask: Flask, settings: Server) -> None:
        self._sockets: dict[int, Any] = {}
        try:
            self._server: Any = create_server(
                flask,
                map=self._sockets,
                host=settings.host,
                port=settings.port,
                threads=_THREADS,
                max_request_body_size=_LARGEST_BODY,
                connection_limit=500,
            )
        except (OSError, ValueError) as error:
            problem = getattr(error, "strerror", None) or error
            raise SettingsError(
                f"Cannot listen on {settings.host}:{settings.port}: {problem}. Change server.host or server.port."
            ) from None
        self.port = int(getattr(self._server, "effective_port", settings.port))
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._serve, name="web", daemon=True)
        self._thread.start()

    def stop(self) -> None:
        self._server.task_dispatcher.shutdown(cancel_pending=False)
        self._stopping.set()
        for listener in list(self._sockets.values()):
            if isinstance(listener, BaseWSGIServer):
                listener.pull_trigger()
        self._thread.join()
        wasyncore.close_all(self._sockets)

    def _serve(self) -> None:
        while not self._stopping.is_set():
            wasyncore.loop(timeout=0.2, map=self._sockets, use_poll=True, count=1)
