"""Asking DeepSeek, or any OpenAI-compatible server, for the next message of a conversation."""

import json
import random
import re
import threading
import time
from collections import deque
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import closing
from typing import TYPE_CHECKING, Any
from urllib.parse import unquote, urlsplit

from pydantic import SecretStr, ValidationError
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt, stop_before_delay

from foureyes_graphs.model.errors import ModelBusy, ModelError, TransientError, from_status, in_brackets, server_words
from foureyes_graphs.model.replies import Completion, Json, Reply, Usage, reply_of, with_usage
from foureyes_tools.https import tls

if TYPE_CHECKING:
    from openai import OpenAI

DEEPSEEK_URL = "https://api.deepseek.com/v1"
ATTEMPTS = 3
_FIRST_PAUSE_SECONDS = 0.5
_TEMPERATURE_AFTER_A_BAD_REPLY = 0.7
_CONNECT_SECONDS = 5
_MAX_REPLY_BYTES = 8_000_000
_OPENAI_REASONING = re.compile(r"(openai/)?(gpt-5|o[134]\b)")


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
        *,
        drop_fields: Collection[str] = (),
        extra_fields: Json | None = None,
    ) -> None:
        self.name = name
        self._api_key = api_key.strip()
        self._timeout = timeout
        self._max_tokens = max_tokens
        self._temperature = temperature
        self._drop_fields = drop_fields
        self._extra_fields = extra_fields or {}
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
        usages: list[Usage] = []

        def attempt() -> Reply:
            body = {**self._fields(after_bad_reply=bool(usages)), "messages": messages}
            if tools:
                body["tools"] = tools
            completion = self._parse(self._post_within(body, deadline))
            usages.append(completion.usage or Usage())
            return with_usage(reply_of(completion, messages, tools), usages)

        return Retrying(
            retry=retry_if_exception_type(TransientError),
            wait=_pause_after,
            stop=stop_after_attempt(ATTEMPTS) | stop_before_delay(self._timeout),
            sleep=self._sleep,
            reraise=True,
        )(attempt)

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

    def _fields(self, *, after_bad_reply: bool = False) -> dict[str, Any]:
        """All of a request but the model's name, the messages and the tools."""
        # After an unusable reply, a low temperature would only bring the same one again.
        temperature = max(self._temperature, _TEMPERATURE_AFTER_A_BAD_REPLY if after_bad_reply else 0)
        fields: dict[str, Any] = {"max_tokens": self._max_tokens, "temperature": temperature}
        if _OPENAI_REASONING.match(self.name):  # They refuse both, and have another name for the first.
            fields = {} if "max_tokens" in self._drop_fields else {"max_completion_tokens": self._max_tokens}
        # DeepSeek thinks unless told not to, and then refuses a history without its reasoning. OpenAI refuses this.
        if "deepseek" in self.name.lower():
            fields["thinking"] = {"type": "disabled"}
        return {name: value for name, value in fields.items() if name not in self._drop_fields} | {**self._extra_fields}

    def _sleep(self, seconds: float) -> None:
        self._closed.wait(seconds)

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
        from httpx2 import Response
        from openai import RequestOptions, Timeout

        seconds = max(deadline - time.monotonic(), 0.001)
        options = RequestOptions(timeout=Timeout(seconds, connect=min(seconds, _CONNECT_SECONDS)))
        content = json.dumps({"model": self.name, **body}, ensure_ascii=False, separators=(",", ":")).encode()
        client = self._borrow()
        try:
            # Given as bytes, which spares the client its slow walks over every message and schema.
            response = client.post("/chat/completions", cast_to=Response, content=content, stream=True, options=options)
            with closing(response):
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

    def _parse(self, received: bytes) -> Completion:
        if not received.strip():
            raise ModelBusy("The model service was busy and sent no reply. Try again in a minute.")
        try:
            completion = Completion.model_validate_json(received)
        except ValidationError:
            raise self._not_a_completion() from None
        if completion.error:
            detail = in_brackets(self._words_of(completion.error))
            raise TransientError(f"The model service reported an error{detail}. Try again shortly.")
        return completion

    def _explain(self, error: Exception, deadline: float) -> ModelError:
        from openai import APIStatusError

        if isinstance(error, ModelError):
            return error
        if isinstance(error, APIStatusError):
            retry_after = error.response.headers.get("retry-after", "")
            droppable = self._fields().keys() - self._extra_fields.keys() - {"max_completion_tokens"}
            return from_status(error.status_code, self._words_of(error.body), retry_after, sorted(droppable))
        if isinstance(error, UnicodeError):
            return ModelError("This conversation holds a broken character that cannot be sent. Start a new thread.")
        if time.monotonic() >= deadline:
            return self._too_slow()
        return TransientError(
            f"The model service at {self._host} could not be reached, or the connection broke. "
            "Try again, and if it lasts check the network and DEEPSEEK_API_BASE."
        )

    def _words_of(self, error: object) -> str:
        return server_words(error, (self._api_key, *(self._login or ())))

    def _too_slow(self) -> ModelError:
        return ModelError(f"The model did not answer within {self._timeout:g} s. Try again, or raise model.timeout.")

    def _not_a_completion(self) -> ModelError:
        return TransientError(
            f"What {self._host} sent is not a model's reply. Try again, and if it lasts check DEEPSEEK_API_BASE."
        )


def _pause_after(attempt: RetryCallState) -> float:
    failure = attempt.outcome and attempt.outcome.exception()
    backoff: float = _FIRST_PAUSE_SECONDS * 2 ** (attempt.attempt_number - 1) * random.uniform(0.5, 1)
    return max(backoff, failure.retry_after if isinstance(failure, TransientError) else 0)
