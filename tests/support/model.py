"""A scripted model behind the OpenAI chat API, as strict about history as DeepSeek is, and about fields as OpenAI."""

import itertools
import json
import socket
import threading
import time
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus
from socketserver import StreamRequestHandler, ThreadingTCPServer

UNANSWERED = (
    "An assistant message with 'tool_calls' must be followed by tool messages responding to each 'tool_call_id'. "
    "(insufficient tool messages following tool_calls message)"
)
ORPHANED = "Messages with role 'tool' must be a response to a preceding message with 'tool_calls'"
INPUT_TOKENS, OUTPUT_TOKENS, CACHED_TOKENS = 100, 20, 64
_OPENAI_FIELDS = {
    *("model", "messages", "tools", "tool_choice", "parallel_tool_calls", "stream", "seed", "user"),
    *("max_tokens", "max_completion_tokens", "temperature", "top_p", "reasoning_effort"),
}


@dataclass(frozen=True)
class _Call:
    name: str
    arguments: str


@dataclass(frozen=True)
class _Message:
    text: str | None
    calls: tuple = ()


@dataclass(frozen=True)
class _Raw:
    body: object
    code: int = 200
    headers: dict = field(default_factory=dict)


@dataclass(frozen=True)
class _Stall:
    seconds: float
    silence: float


@dataclass(frozen=True)
class _Held:
    event: threading.Event
    reply: object


def call(name, /, **arguments):
    return _Call(name, json.dumps(arguments, ensure_ascii=False))


def malformed(name, raw):
    """A call whose arguments are exactly this text."""
    return _Call(name, raw)


def say_and_call(text, *calls):
    return _Message(text, calls)


def status(code, message=None, retry_after=None):
    """One HTTP error. The client tries 429 and 5xx three times, so script three to make it give up."""
    error = {"message": message or HTTPStatus(code).phrase, "type": "invalid_request_error"}
    return _Raw({"error": error}, code, {} if retry_after is None else {"Retry-After": retry_after})


def verbatim(body, code=200):
    """A reply with exactly this body: bytes, or anything that is JSON."""
    return _Raw(body, code)


def stall(seconds, then_silence=0):
    """A 200 that sends nothing but keep-alive blank lines for this long, as a busy DeepSeek does."""
    return _Stall(seconds, then_silence)


def held(event, reply):
    """`reply`, once `event` is set."""
    return _Held(event, reply)


def history_fault(messages):
    """DeepSeek's complaint about these messages, or None."""
    waiting = set()
    for message in messages:
        if message["role"] == "tool":
            if message.get("tool_call_id") not in waiting:
                return ORPHANED
            waiting.remove(message["tool_call_id"])
        elif waiting:
            return UNANSWERED
        else:
            waiting = {each["id"] for each in message.get("tool_calls") or ()}
    return UNANSWERED if waiting else None


def field_fault(request):
    """OpenAI's complaint about a request for one of its models, or None."""
    model = request["model"]
    reasons = model.startswith(("gpt-5", "o1", "o3", "o4"))
    if (reasons or model.startswith("gpt-")) and (unknown := sorted(request.keys() - _OPENAI_FIELDS)):
        return f"Unrecognized request argument supplied: {', '.join(unknown)}"
    if reasons and "max_tokens" in request:
        return (
            "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."
        )
    if reasons and request.get("temperature", 1) != 1:
        return f"Unsupported value: 'temperature' does not support {request['temperature']} with this model."
    return None


class Loopback(ThreadingTCPServer):
    """A small keep-alive HTTP server. `http.server` spends more on parsing headers than a benchmark can spare."""

    daemon_threads = True
    request_queue_size = 1024

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.closing = threading.Event()
        self.connections = set()
        self.origin = f"http://127.0.0.1:{self.server_address[1]}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()
        for connection in self.connections.copy():
            connection.hang_up()

    def answer(self, connection, path, headers, body):
        raise NotImplementedError


class _Connection(StreamRequestHandler):
    disable_nagle_algorithm = True

    def handle(self):
        self.server.connections.add(self)
        with suppress(OSError):
            while line := self.rfile.readline():
                headers = {}
                while header := self.rfile.readline().strip():
                    name, _, value = header.decode().partition(":")
                    headers[name.lower()] = value.strip()
                length = int(headers.get("content-length", 0))
                body = self.rfile.read(length)
                if len(body) < length:
                    break
                self.server.answer(self, line.split()[1].decode(), headers, body)
        self.server.connections.discard(self)

    def send(self, code, body, headers=None):
        body = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.wfile.write(self.head(code, {"Content-Length": len(body), **(headers or {})}) + body)

    def head(self, code, headers):
        lines = "".join(f"{name}: {value}\r\n" for name, value in headers.items())
        return f"HTTP/1.1 {code} {HTTPStatus(code).phrase}\r\nContent-Type: application/json\r\n{lines}\r\n".encode()

    def hang_up(self):
        with suppress(OSError):
            self.connection.shutdown(socket.SHUT_RDWR)


class FakeModel(Loopback):
    """Replies come from `script`, in order, then from `respond`. With neither, the answer is a 400."""

    def __init__(self, respond=None, latency=0):
        super().__init__()
        self.base_url = f"{self.origin}/v1"
        self.api_key = "sk-fake-model-key-0123456789"
        self.respond = respond
        self.latency = latency
        self.requests = []
        self.rejected = []
        self.unscripted = []
        self.last_headers = {}
        self.queue = deque()
        self._ids = itertools.count(1)

    def script(self, *replies):
        self.queue.extend(replies)

    def answer(self, connection, path, headers, body):
        self.last_headers = headers
        request = json.loads(body)
        reply = self._choose(path, headers, request)
        # Recorded after the choice, so a test that has seen the request knows that its reply has left the queue.
        self.requests.append(request)
        if self.latency:
            self.closing.wait(self.latency)
        while callable(reply) or isinstance(reply, _Held):
            reply = reply(request) if callable(reply) else self._release(reply)
        if isinstance(reply, _Stall):
            self._stall(connection, reply)
        elif isinstance(reply, _Raw):
            connection.send(reply.code, reply.body, reply.headers)
        else:
            connection.send(200, self._completion(request, reply))

    def _choose(self, path, headers, request):
        if path not in ("/v1/chat/completions", "/chat/completions"):
            return status(404)
        if headers.get("authorization") != f"Bearer {self.api_key}":
            return status(401, f"Authentication Fails, Your api key: {headers.get('authorization')} is invalid")
        if fault := history_fault(request["messages"]):
            self.rejected.append(request)
            return status(400, fault)
        if fault := field_fault(request):
            return status(400, fault)
        with suppress(IndexError):
            return self.queue.popleft()
        if self.respond:
            return self.respond
        self.unscripted.append(request)
        return status(400, "The test scripted no reply for this request")

    def _release(self, reply):
        while not reply.event.wait(0.2):
            if self.closing.is_set():
                return status(503)
        return reply.reply

    def _stall(self, connection, reply):
        connection.wfile.write(connection.head(200, {"Transfer-Encoding": "chunked"}))
        end = time.monotonic() + reply.seconds
        while time.monotonic() < end and not self.closing.wait(0.05):
            connection.wfile.write(b"1\r\n\n\r\n")
        self.closing.wait(reply.silence)
        connection.wfile.write(b"0\r\n\r\n")

    def _completion(self, request, reply):
        if isinstance(reply, str):
            reply = _Message(reply)
        elif not isinstance(reply, _Message):
            reply = _Message("", (reply,) if isinstance(reply, _Call) else tuple(reply))
        message = {"role": "assistant", "content": reply.text}
        if reply.calls:
            message["tool_calls"] = [
                {"id": f"call_{next(self._ids)}", "type": "function", "function": vars(each)} for each in reply.calls
            ]
        return {
            "id": "chatcmpl-fake",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": request["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if reply.calls else "stop"}],
            "usage": {
                "prompt_tokens": INPUT_TOKENS,
                "completion_tokens": OUTPUT_TOKENS,
                "total_tokens": INPUT_TOKENS + OUTPUT_TOKENS,
                "prompt_cache_hit_tokens": CACHED_TOKENS,
            },
        }
