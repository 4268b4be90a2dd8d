"""Asking DeepSeek, or any OpenAI-compatible server, for the next message of a conversation."""

import random
import re
import threading
import time
import uuid
from collections import deque
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import Future
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from pydantic import BaseModel, SecretStr, ValidationError
from pydantic_core import from_json

from foureyes_tools.https import tls

if TYPE_CHECKING:
    from openai import OpenAI

DEEPSEEK_URL = "https://api.deepseek.com/v1"
ATTEMPTS = 3
_FIRST_PAUSE_SECONDS = 0.5
_TEMPERATURE_AFTER_A_BAD_REPLY = 0.7
_CONNECT_SECONDS = 5
_MAX_REPLY_BYTES = 8_000_000
_MAX_DETAIL_CHARACTERS = 200

_CALL_MARKUP = re.compile(
    r"<\s*/?\s*[|｜]+\s*(?:DSML|tool[▁_ ](?:call|sep))|</?(?:tool_calls?|function_calls)>|<invoke\s+name=|<function=",
    re.IGNORECASE,
)
_QUOTE = r"""\s*(?:["']\s*)?"""
_RESULT_MARKUP = re.compile(r"</?(?:tool_response|tool_result|function_results)>", re.IGNORECASE)
_OVERFLOW = re.compile(r"context[ _](?:length|window|size)|too many tokens|prompt is too long", re.IGNORECASE)

Json = Mapping[str, Any]


class ModelError(Exception):
    """The model gave no usable reply. The message is for people, and holds no secret."""


class _Passing(ModelError):
    """A failure that another attempt may not meet."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None when the model sent anything but one JSON object."""


@dataclass(frozen=True)
class Reply:
    text: str
    calls: Sequence[Call] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


class Model:
    """Safe to share between threads. Nothing connects before the first call."""

    def __init__(
        self,
        name: str,
        api_key: str,
        base_url: str | None,
        timeout: float,
        max_tokens: int = 4096,
        temperature: float = 0,
    ) -> None:
        self.name = name
        self._api_key = api_key.strip()
        self._timeout = timeout
        self._max_tokens = max_tokens
        self._temperature = temperature
        url = urlsplit(base_url or DEEPSEEK_URL)
        self._host = url.netloc.rpartition("@")[2]
        # The HTTP client logs every URL, so a proxy's login travels apart from it.
        self._url = url._replace(netloc=self._host).geturl()
        self._login = (unquote(url.username or ""), unquote(url.password or "")) if "@" in url.netloc else None
        self._lock = threading.Lock()
        self._new_client: Callable[[], OpenAI] | None = None
        # One connection per client: a shared pool polls every idle socket, under one lock, on every call.
        self._idle: deque[OpenAI] = deque()
        self._closed = threading.Event()

    def complete(self, messages: Sequence[Json], tools: Sequence[Json]) -> Reply:
        """The next assistant message. All attempts together get `timeout` seconds, and all their tokens count."""
        self.prepare()
        deadline = time.monotonic() + self._timeout
        body = {"messages": messages, "max_tokens": self._max_tokens, "thinking": {"type": "disabled"}}
        if tools:
            body["tools"] = tools
        usages: list[_Usage] = []
        attempt = 1
        while True:
            # After an unusable reply, a low temperature would only bring the same one again.
            temperature = max(self._temperature, _TEMPERATURE_AFTER_A_BAD_REPLY if usages else 0)
            try:
                completion = self._parse(self._post_within({**body, "temperature": temperature}, deadline))
                usages.append(completion.usage or _Usage())
                return _with_usage(_reply_of(completion.choices[0], messages, tools), usages)
            except _Passing as failure:
                pause = max(failure.retry_after, _FIRST_PAUSE_SECONDS * 2 ** (attempt - 1) * random.uniform(0.5, 1))
                if attempt == ATTEMPTS or time.monotonic() + pause >= deadline or self._closed.wait(pause):
                    raise ModelError(str(failure)) from None
            attempt += 1

    def prepare(self) -> None:
        """Load the client libraries, which takes seconds. The first call does so if nobody has."""
        if not self._api_key or not self._api_key.isascii() or not self._api_key.isprintable():
            raise ModelError("The model's key is empty or has characters that no key has. Check DEEPSEEK_API_KEY.")
        with self._lock:
            self._new_client = self._new_client or self._client_factory()

    def close(self) -> None:
        with self._lock:
            self._closed.set()
            while self._idle:
                self._idle.pop().close()

    def _client_factory(self) -> Callable[[], "OpenAI"]:
        from langchain_deepseek import ChatDeepSeek
        from openai import DefaultAsyncHttpxClient, DefaultHttpxClient

        trust = tls()
        settings = {"model": self.name, "api_key": SecretStr(self._api_key), "base_url": self._url, "max_retries": 0}
        http = {
            "http_client": DefaultHttpxClient(verify=trust),
            "http_async_client": DefaultAsyncHttpxClient(verify=trust),
        }
        # `invoke` loses the order of malformed calls and raises on some, so replies are read from its client.
        template: OpenAI = ChatDeepSeek.model_validate(settings | http).root_client
        return lambda: template.with_options(http_client=DefaultHttpxClient(verify=trust, auth=self._login))

    def _post_within(self, body: Json, deadline: float) -> bytes:
        """Socket timeouts start again with every byte and skip name look-up, so the caller waits on a clock."""
        answer: Future[bytes] = Future()

        def post() -> None:
            try:
                answer.set_result(self._post(body, deadline))
            except Exception as error:
                answer.set_exception(self._explain(error, deadline))

        threading.Thread(target=post, name="foureyes-model", daemon=True).start()
        try:
            return answer.result(deadline - time.monotonic())
        except TimeoutError:
            raise self._too_slow() from None

    def _post(self, body: Json, deadline: float) -> bytes:
        from openai import Timeout

        seconds = max(deadline - time.monotonic(), 0.001)
        timeout = Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS))
        client = self._borrow()
        try:
            # What is in `extra_body` replaces `messages`, and skips a slow walk over every message and schema.
            with client.chat.completions.with_streaming_response.create(
                model=self.name, messages=(), extra_body=body, timeout=timeout
            ) as response:
                received = bytearray()
                for chunk in response.iter_bytes():
                    received += chunk
                    if time.monotonic() >= deadline:
                        raise self._too_slow()
                    if len(received) > _MAX_REPLY_BYTES:
                        raise self._not_a_completion()
                return bytes(received)
        finally:
            self._give_back(client)

    def _borrow(self) -> "OpenAI":
        with self._lock:
            if self._closed.is_set() or not self._new_client:
                raise ModelError("The bot is shutting down. Try again in a moment.")
            if self._idle:
                return self._idle.pop()
        return self._new_client()

    def _give_back(self, client: "OpenAI") -> None:
        with self._lock:
            if self._closed.is_set():
                client.close()
            else:
                self._idle.append(client)

    def _parse(self, received: bytes) -> "_Completion":
        if not received.strip():
            raise _Passing("The model service was busy and sent no reply. Try again in a minute.")
        try:
            completion = _Completion.model_validate_json(received)
        except ValidationError:
            raise self._not_a_completion() from None
        if completion.error:
            raise _Passing(f"The model service reported an error{self._detail(completion.error)}. Try again shortly.")
        if not completion.choices:
            raise _Passing(_EMPTY)
        return completion

    def _explain(self, error: Exception, deadline: float) -> ModelError:
        from openai import APIStatusError

        if isinstance(error, ModelError):
            return error
        if isinstance(error, APIStatusError):
            return self._refusal(error.status_code, error.body, error.response.headers.get("retry-after", ""))
        if isinstance(error, UnicodeError):
            return ModelError("This conversation holds a broken character that cannot be sent. Start a new thread.")
        if time.monotonic() >= deadline:
            return self._too_slow()
        return _Passing(
            f"The model service at {self._host} could not be reached, or the connection broke. "
            "Try again, and if it lasts check the network and DEEPSEEK_API_BASE."
        )

    def _refusal(self, status: int, error: object, retry_after: str) -> ModelError:
        pause = int(retry_after) if retry_after.isdecimal() else 0
        if status in (401, 403):
            return ModelError(f"The model service refused the key (HTTP {status}). Check DEEPSEEK_API_KEY.")
        if status == 402:
            return ModelError("The model account's balance is used up (HTTP 402). Top it up, then try again.")
        if status == 429:
            return _Passing("The model service is getting too many requests (HTTP 429). Try again in a minute.", pause)
        if status == 503:
            # A local server says here that it is still loading. Other failures can quote a reply that nobody has seen.
            return _Passing(f"The model service gave HTTP 503{self._detail(error)}. Try again in a minute.", pause)
        if status == 408 or status >= 500:
            return _Passing(f"The model service is down or overloaded (HTTP {status}). Try again in a minute.", pause)
        if status == 413 or _OVERFLOW.search(str(error)):
            return ModelError("This conversation is too long for the model. Start a new thread.")
        return ModelError(
            f"The model service refused the request with HTTP {status}{self._detail(error)}. "
            "Check model.name and DEEPSEEK_API_BASE, or start a new thread."
        )

    def _detail(self, error: object) -> str:
        """The server's own words, which may repeat a credential."""
        text = str(error.get("message") or "") if isinstance(error, dict) else str(error or "")
        for secret in filter(None, (self._api_key, *(self._login or ()))):
            text = text.replace(secret, "…")
        text = " ".join(text.split())[:_MAX_DETAIL_CHARACTERS].rstrip(".")
        return f" ({text})" if text and not text.startswith("<") else ""

    def _too_slow(self) -> ModelError:
        return ModelError(f"The model did not answer within {self._timeout:g} s. Try again, or raise model.timeout.")

    def _not_a_completion(self) -> ModelError:
        return _Passing(
            f"What {self._host} sent is not a model's reply. Try again, and if it lasts check DEEPSEEK_API_BASE."
        )


_EMPTY = "The model sent an empty reply. Try again, or put it another way."


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _ToolCall(BaseModel):
    id: Any = None
    function: _Function = _Function()


class _Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(str(part.get("text", "")) for part in self.content if part.get("type") == "text").strip()
        return (self.content or "").strip()


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None


class _PromptDetails(BaseModel):
    cached_tokens: int | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None

    @property
    def cached(self) -> int:
        details = self.prompt_tokens_details
        return self.prompt_cache_hit_tokens or (details.cached_tokens if details else 0) or 0


class _Completion(BaseModel):
    choices: Sequence[_Choice] = ()
    usage: _Usage | None = None
    error: Any = None


def _reply_of(choice: _Choice, messages: Sequence[Json], tools: Sequence[Json]) -> Reply:
    if choice.finish_reason == "length":
        raise ModelError("The model's reply was too long and was cut off, so it was not used. Ask for less at once.")
    if choice.finish_reason == "content_filter":
        raise ModelError("The model service's content filter withheld the reply. Put it another way.")
    if choice.finish_reason in ("insufficient_system_resource", "error", "abort", "aborted"):
        raise _Passing("The model service cut its reply off, so it was not used. Try again in a minute.")
    message = choice.message or _Message()
    if _leaks_a_call(message.text, tools):
        raise _Passing("The model wrote a tool call as text, which is never run. Try again, or put it another way.")
    if not message.tool_calls and _RESULT_MARKUP.search(message.text):
        raise _Passing("The model wrote a tool's result in place of an answer. Try again, or put it another way.")
    if not message.text and not message.tool_calls:
        raise _Passing(_EMPTY)
    return Reply(message.text, _calls_of(message.tool_calls, messages) if message.tool_calls else ())


def _with_usage(reply: Reply, usages: Sequence[_Usage]) -> Reply:
    return replace(
        reply,
        input_tokens=sum(usage.prompt_tokens or 0 for usage in usages),
        output_tokens=sum(usage.completion_tokens or 0 for usage in usages),
        cached_tokens=sum(usage.cached for usage in usages),
    )


def _leaks_a_call(text: str, tools: Sequence[Json]) -> bool:
    """Call markup, or a tool's name with its arguments. Prose that merely names a tool passes."""
    if _CALL_MARKUP.search(text):
        return True
    names = "|".join(re.escape(name) for tool in tools if (name := tool["function"]["name"]) in text)
    shapes = (
        rf'(?<![A-Za-z_])(?:{names})\s*(?:\(\s*|```(?:json)?\s*)?\{{\s*["}}]',
        rf"\b(?:name|tool){_QUOTE}:{_QUOTE}(?:{names}){_QUOTE},{_QUOTE}"
        rf"(?:arguments|parameters|args|input){_QUOTE}:{_QUOTE}[{{\[]",
        rf"^[ \t`]*(?:functions\.)?(?:{names})\([\w\s,=]*(?:=\s*[\d-]|[\"']).*\)[ \t`;]*$",
    )
    return bool(names) and re.search("|".join(shapes), text, re.MULTILINE) is not None


def _calls_of(sent: Sequence[_ToolCall], messages: Sequence[Json]) -> tuple[Call, ...]:
    """An id must name one call in the whole conversation, and some servers number from zero in every reply."""
    used = {call["id"] for message in messages for call in message.get("tool_calls") or ()}
    calls = []
    for call in sent:
        usable = isinstance(call.id, str) and call.id and call.id not in used
        call_id = call.id if usable else f"call_{uuid.uuid4().hex[:24]}"
        used.add(call_id)
        calls.append(Call(call_id, call.function.name or "unnamed", _arguments_of(call.function.arguments)))
    return tuple(calls)


def _arguments_of(sent: object) -> dict[str, Any] | None:
    if isinstance(sent, str):
        try:
            sent = from_json(sent.strip() or "null", allow_inf_nan=False)
        except ValueError:
            return None
    if sent is None:
        return {}
    return sent if isinstance(sent, dict) else None
