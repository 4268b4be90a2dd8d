"""The stand-in's one port on loopback: the Web API, Socket Mode and the page."""

import json
import socket
import sys
import threading
import time
from collections.abc import Mapping
from contextlib import suppress
from http.server import BaseHTTPRequestHandler
from socketserver import ThreadingTCPServer
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from foureyes.playground.delivery import Delivery
from foureyes.playground.faults import Faults
from foureyes.playground.page import Page
from foureyes.playground.reading import Json
from foureyes.playground.sockets import Link
from foureyes.playground.webapi import WebApi
from foureyes.playground.workspace import Call, Workspace

_KEYED_METHODS = {"respond": "response_url", "upload": "files.upload_bytes"}


class Server(ThreadingTCPServer):
    """Not WSGI, because a fault must be able to drop the connection and Socket Mode must keep it."""

    daemon_threads = True
    allow_reuse_address = True
    request_queue_size = 1024

    def __init__(self, port: int, space: Workspace, faults: Faults, delivery: Delivery) -> None:
        super().__init__(("127.0.0.1", port), Handler)
        self.space = space
        self.faults = faults
        self.sockets = delivery.sockets
        self.api = WebApi(space, faults)
        self.page = Page(space, delivery)
        self.connections: set[socket.socket] = set()
        self.port: int = self.server_address[1]
        self._acceptor = threading.Thread(target=self._accept, name="stand-in", daemon=True)

    def start(self) -> None:
        self._acceptor.start()

    def stop(self) -> None:
        with self.space.changing():
            self.space.stopped.set()
        if self._acceptor.is_alive():
            # `serve_forever` would notice only at its next poll. A connection wakes the acceptor at once.
            socket.create_connection(("127.0.0.1", self.port)).close()
            self._acceptor.join()
        self.server_close()
        for connection in self.connections.copy():
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)
        self.sockets.close()

    def _accept(self) -> None:
        while not self.space.stopped.is_set():
            self.handle_request()

    def handle_error(self, request: Any, client_address: Any) -> None:
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Handler(BaseHTTPRequestHandler):
    server: Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    wbufsize = -1

    def handle(self) -> None:
        self.server.connections.add(self.connection)
        try:
            super().handle()
        finally:
            self.server.connections.discard(self.connection)

    def log_message(self, format: str, *args: Any) -> None:
        """`StandIn.calls` is the log."""

    def do_GET(self) -> None:
        address = urlsplit(self.path)
        query = dict(parse_qsl(address.query))
        section, _, rest = address.path[1:].partition("/")
        if not self._is_local():
            self.send_error(403, "The playground answers only its own page, on 127.0.0.1 or localhost")
            return
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        if section == "socket":
            self._upgrade(query)
        elif section == "files-pri":
            self._download(rest.partition("/")[0].rpartition("-")[2])
        elif section == "upload":
            self._call(_KEYED_METHODS[section], {"key": rest, "data": body})
        elif (args := self._arguments(body)) is None:
            self.send_error(400, "The body is not a JSON object")
        elif section == "respond":
            self._call(_KEYED_METHODS[section], args | {"key": rest})
        elif section == "api":
            self._call(rest, query | args)
        else:
            self._reply(*self.server.page.answer(self.command, address.path, query | args))

    do_POST = do_GET

    def _is_local(self) -> bool:
        """Host stops DNS rebinding, and Origin stops other sites' scripts and forms."""
        host = self.headers.get("Host", "")
        own = f"http://{host}"
        return host.partition(":")[0] in ("127.0.0.1", "localhost") and self.headers.get("Origin", own) == own

    def _arguments(self, body: bytes) -> Json | None:
        try:
            if body and self.headers.get_content_type() == "application/json":
                args = json.loads(body)
                return args if isinstance(args, dict) else None
            return dict(parse_qsl(body.decode()))
        except ValueError:
            return None

    def _download(self, file_id: str) -> None:
        """Without the token or its scope, Slack gives no error. It sends the caller to its login page."""
        space = self.server.space
        with space.changing():
            space.calls.append(Call("files.download", {"file": file_id}, time.time()))
        if self.headers.get("Authorization") != f"Bearer {space.bot_token}" or "files:read" not in space.scopes:
            self._reply(302, {"Location": f"{space.url}/?redir=files-pri", "Content-Type": "text/html"}, b"")
        elif file := space.files.get(file_id):
            self._reply(200, {"Content-Type": "application/octet-stream"}, file.data)
        else:
            self.send_error(404)

    def _upgrade(self, query: dict[str, str]) -> None:
        if f"xapp-{query.get('ticket')}" != self.server.space.app_token:
            self.send_error(401)
            return
        self.close_connection = True
        headers = [(name.encode(), value.encode()) for name, value in self.headers.items()]
        self.server.sockets.serve(Link(self.connection, headers, self.path))

    def _call(self, method: str, args: Json) -> None:
        space, faults = self.server.space, self.server.faults
        token = self.headers.get("Authorization", "").removeprefix("Bearer ") or args.pop("token", "")
        with space.changing():
            space.calls.append(Call(method, args, time.time()))
        delay, fault = faults.take(method)
        if delay:
            space.stopped.wait(delay)
        if fault in (None, "lose_reply"):
            result = self.server.api.call(method, args, token)
        else:
            result = {"ok": False, "error": "ratelimited" if fault == 429 else fault}
        if fault in ("drop", "lose_reply"):
            self.close_connection = True
        elif isinstance(fault, int) and fault != 429:
            self._reply(fault, {"Content-Type": "text/html"}, b"<h1>Server Error</h1>")
        else:
            headers = {"Content-Type": "application/json; charset=utf-8", "x-oauth-scopes": ",".join(space.scopes)}
            if fault == 429:
                headers["Retry-After"] = str(faults.retry_after)
            refused = 404 if method in _KEYED_METHODS.values() and not result["ok"] else 200
            self._reply(429 if fault == 429 else refused, headers, json.dumps(result).encode())

    def _reply(self, status: int, headers: Mapping[str, str], body: bytes) -> None:
        self.send_response_only(status)
        for name, value in {**headers, "Content-Length": str(len(body))}.items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body)
