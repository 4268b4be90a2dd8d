"""Socket Mode: envelopes out, acks back."""

import json
import socket
import threading
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from itertools import count

from wsproto import ConnectionType, WSConnection
from wsproto.events import AcceptConnection, CloseConnection, Event, Ping, TextMessage
from wsproto.utilities import ProtocolError

from foureyes.playground.errors import NotAcked
from foureyes.playground.reading import Json
from foureyes.playground.workspace import APP_ID, Workspace

MAX_CONNECTIONS = 10


class Link:
    """One WebSocket."""

    def __init__(self, connection: socket.socket, headers: list[tuple[bytes, bytes]], path: str) -> None:
        self._connection = connection
        self._lock = threading.Lock()
        self._protocol = WSConnection(ConnectionType.SERVER)
        self._protocol.initiate_upgrade_connection(headers, path)
        self.retiring = False

    def send(self, event: Event | Json) -> None:
        # A broken link shows itself to the reader, which then fails whatever was waiting on it.
        with self._lock, suppress(OSError, ProtocolError):
            frame = TextMessage(json.dumps(event)) if isinstance(event, dict) else event
            self._connection.sendall(self._protocol.send(frame))

    def retire(self) -> None:
        self.retiring = True
        self.send({"type": "disconnect", "reason": "refresh_requested"})
        # The SDK reads its new link only once its read on the old one returns.
        with suppress(OSError):
            self._connection.shutdown(socket.SHUT_WR)

    def received(self) -> Iterator[Json]:
        text = ""
        with suppress(OSError):
            while data := self._connection.recv(65536):
                with self._lock:
                    self._protocol.receive_data(data)
                    events = list(self._protocol.events())
                for event in events:
                    if isinstance(event, Ping):
                        self.send(event.response())
                    elif isinstance(event, CloseConnection):
                        return
                    elif isinstance(event, TextMessage):
                        text += event.data
                        if event.message_finished:
                            yield json.loads(text)
                            text = ""


class Sockets:
    def __init__(self, space: Workspace) -> None:
        self._space = space
        self._links: list[Link] = []
        self._waiting: dict[str, tuple[Link, Future[Json | None]]] = {}
        self._turns = count()

    @property
    def connected(self) -> int:
        return len(self._links)

    def serve(self, link: Link) -> None:
        """Runs until the link closes."""
        link.send(AcceptConnection())
        with self._space.changing():
            if self.connected >= MAX_CONNECTIONS:
                link.send({"type": "disconnect", "reason": "too_many_websockets"})
                return
            link.send({"type": "hello", "num_connections": self.connected + 1, "connection_info": {"app_id": APP_ID}})
            self._links.append(link)
        try:
            for ack in link.received():
                self._settle(ack.get("envelope_id", ""), ack.get("payload") or {})
        finally:
            with self._space.changing():
                self._links = [each for each in self._links if each is not link]
            # After a refresh the ack comes over the new link.
            if not link.retiring:
                self._abandon(lambda each: each is link)

    def send(self, kind: str, payload: Json, retry: int, reason: str) -> Json:
        envelope_id = str(uuid.uuid4())
        envelope: Json = {"envelope_id": envelope_id, "type": kind, "payload": payload}
        envelope["accepts_response_payload"] = kind == "slash_commands" or payload.get("type") == "view_submission"
        if kind == "events_api":
            envelope |= {"retry_attempt": retry, "retry_reason": reason.removeprefix("http_")}
        ack: Future[Json | None] = Future()
        with self._space.lock:
            if not self._links:
                raise NotAcked(kind, "connection_failed")
            link = self._links[next(self._turns) % len(self._links)]
            self._waiting[envelope_id] = link, ack
        link.send(envelope)
        try:
            body = ack.result(self._space.deadline)
        except TimeoutError:
            self._waiting.pop(envelope_id, None)
            raise NotAcked(kind, "http_timeout") from None
        if body is None:
            raise NotAcked(kind, "connection_failed")
        return body

    def refresh(self) -> None:
        with self._space.changing():
            links, self._links = self._links, []
        for link in links:
            link.retire()

    def close(self) -> None:
        self._abandon(lambda link: True)

    def _abandon(self, lost: Callable[[Link], bool]) -> None:
        for envelope_id, (link, _) in self._waiting.copy().items():
            if lost(link):
                self._settle(envelope_id, None)

    def _settle(self, envelope_id: str, body: Json | None) -> None:
        if waiting := self._waiting.pop(envelope_id, None):
            waiting[1].set_result(body)
