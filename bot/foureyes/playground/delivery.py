"""Getting payloads to the bot, over either transport, with Slack's deadline and retries."""

import json
import math
import threading
import time
from contextlib import closing
from contextvars import ContextVar
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPException
from itertools import count
from urllib.parse import urlencode, urlsplit

from slack_sdk.signature import SignatureVerifier

from foureyes.playground.errors import NotAcked
from foureyes.playground.faults import Faults
from foureyes.playground.reading import Json
from foureyes.playground.sockets import Sockets
from foureyes.playground.workspace import Ack, Workspace

KINDS = ("events_api", "slash_commands", "interactive")

# Slack's last retry comes after five minutes. Ours come early, so they wait for a restarting bot instead.
RECONNECT_SECONDS = 60


@dataclass(frozen=True)
class Manner:
    copies: int = 1
    only_as_retry: bool = False
    delay: float = 0


manner: ContextVar[Manner | None] = ContextVar("manner", default=None)


class Delivery:
    def __init__(self, space: Workspace, faults: Faults) -> None:
        self._space = space
        self._faults = faults
        self._turns = count()
        self.sockets = Sockets(space)
        self.urls: list[str] = []
        self.retry_delays: tuple[float, ...] = (0, 1, 5)
        self.in_flight = 0
        self.lost_events: list[Json] = []

    def send(self, kind: str, payload: Json, retry: int = 0, reason: str = "") -> Json:
        """One attempt. Returns the ack's body."""
        started = time.monotonic()
        try:
            body = (self._post if self.urls else self.sockets.send)(kind, payload, retry, reason)
        except NotAcked as missed:
            self._space.acks.append(Ack(kind, math.inf))
            if missed.reason != "connection_failed" and not self._faults.felt_since(started):
                self._space.violate(f"{_name(payload)}: {missed}")
            raise
        with self._space.changing():
            self._space.acks.append(Ack(kind, time.monotonic() - started))
        return body

    def publish(self, event: Json) -> None:
        """Deliver an event in the background. Further copies race the first, marked as retries."""
        how = manner.get() or Manner()
        for copy in range(how.copies):
            with self._space.lock:
                self.in_flight += 1
            first = min(copy + how.only_as_retry, len(self.retry_delays))
            threading.Thread(target=self._deliver, args=(event, first, how.delay), daemon=True).start()

    def _deliver(self, event: Json, first: int, delay: float) -> None:
        try:
            if not self._acked(event, first, delay):
                self.lost_events.append(event)
        finally:
            with self._space.changing():
                self.in_flight -= 1

    def _acked(self, event: Json, first: int, delay: float) -> bool:
        reason = "http_timeout" if first else ""
        for retry, pause in enumerate((delay, *self.retry_delays[first:]), first):
            if self._space.stopped.wait(pause):
                break
            if retry:
                self._space.wait(lambda: self.urls or self.sockets.connected, RECONNECT_SECONDS)
            try:
                self.send("events_api", event, retry, reason)
            except NotAcked as missed:
                reason = missed.reason
            else:
                return True
        return False

    def _post(self, kind: str, payload: Json, retry: int, reason: str) -> Json:
        urls = self.urls
        turn = next(self._turns)
        # As a load balancer would, pass over a replica that is not listening.
        for offset in range(len(urls)):
            try:
                return self._post_to(urls[(turn + offset) % len(urls)], kind, payload, retry, reason)
            except ConnectionRefusedError:
                continue
            except TimeoutError:
                raise NotAcked(kind, "http_timeout") from None
            except (OSError, HTTPException):
                break
        raise NotAcked(kind, "connection_failed")

    def _post_to(self, url: str, kind: str, payload: Json, retry: int, reason: str) -> Json:
        body, headers = _signed(self._space.signing_secret, kind, payload)
        if retry:
            headers |= {"X-Slack-Retry-Num": str(retry), "X-Slack-Retry-Reason": reason}
        address = urlsplit(url)
        with closing(HTTPConnection(address.netloc, timeout=self._space.deadline)) as connection:
            connection.request("POST", address.path, body.encode(), headers)
            response = connection.getresponse()
            text = response.read().decode()
        if response.status != 200:
            raise NotAcked(kind, "http_error")
        if text and response.headers.get_content_type() == "application/json":
            return dict(json.loads(text))
        return {"text": text} if text else {}


def _signed(secret: str, kind: str, payload: Json) -> tuple[str, dict[str, str]]:
    if kind == "events_api":
        body, content_type = json.dumps(payload), "application/json"
    else:
        form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
        body, content_type = urlencode(form), "application/x-www-form-urlencoded"
    now = str(int(time.time()))
    signature = SignatureVerifier(secret).generate_signature(timestamp=now, body=body) or ""
    return body, {"Content-Type": content_type, "X-Slack-Request-Timestamp": now, "X-Slack-Signature": signature}


def _name(payload: Json) -> str:
    return str(payload.get("command") or payload.get("event", payload).get("type"))
