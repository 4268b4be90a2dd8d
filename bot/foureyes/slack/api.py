"""Calling Slack's Web API, and sorting its failures into the temporary and the final."""

import ssl
import time
from functools import cache
from http.client import HTTPException
from typing import Any

from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError, SlackRequestError
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception,
    retry_if_exception_type,
    stop_after_attempt,
    wait_exponential,
)

_TEMPORARY = {"ratelimited", "internal_error", "fatal_error", "service_unavailable", "request_timeout"}
_NOT_THERE = {
    *("not_in_channel", "channel_not_found", "is_archived", "is_inactive", "missing_scope"),
    *("thread_not_found", "cannot_reply_to_message"),
}
# Jobs wait for a working token, so that replacing a revoked one loses nothing.
BAD_TOKEN = {"invalid_auth", "not_authed", "token_revoked", "token_expired", "account_inactive"}


class SlackUnavailable(Exception):
    """Trying again may work. The call may have taken effect all the same."""

    def __init__(self, method: str, cause: str, retry_after: float | None = None) -> None:
        super().__init__(f"{method}: {cause}")
        self.cause, self.retry_after = cause, retry_after


class SlackRefused(Exception):
    def __init__(self, method: str, code: str) -> None:
        super().__init__(f"Slack refused {method}: {code}")
        self.code = code

    @property
    def is_about_the_place(self) -> bool:
        """The bot cannot write in that channel or thread, whatever the message."""
        return self.code in _NOT_THERE or self.code.startswith("restricted_action")


@cache
def tls() -> ssl.SSLContext:
    """Shared, because loading the certificates for each call takes longer than most calls."""
    return ssl.create_default_context()


class Api:
    def __init__(self, token: str, url: str | None, *, timeout: int, patience: float) -> None:
        """`patience` is how many seconds a call may spend waiting between attempts."""
        base_url = f"{url.rstrip('/')}/" if url else WebClient.BASE_URL
        secure = tls() if base_url.startswith("https") else None
        # The SDK's own handler resends after a dropped connection, which can post twice.
        self.client = WebClient(token, base_url=base_url, timeout=timeout, ssl=secure, retry_handlers=[])
        self._patience = patience

    def call(self, method: str, *, repeatable: bool = True, **arguments: Any) -> Any:
        """A call that is not `repeatable` is sent again only after a 429, which proves that it had no effect."""

        def may_repeat(error: BaseException) -> bool:
            if not isinstance(error, SlackUnavailable) or error.cause in BAD_TOKEN:
                return False
            return repeatable or error.retry_after is not None

        def out_of_patience(state: RetryCallState) -> bool:
            return state.idle_for + state.upcoming_sleep > self._patience

        retrying = Retrying(retry=retry_if_exception(may_repeat), wait=_pause, stop=out_of_patience, reraise=True)
        try:
            return retrying(self._send, method, arguments)
        except SlackUnavailable as error:
            # Whoever tries again must not come back sooner than Slack asked.
            time.sleep(min(error.retry_after or 0, self._patience * 20))
            raise

    def _send(self, method: str, arguments: dict[str, Any]) -> Any:
        try:
            return getattr(self.client, method.replace(".", "_"))(**arguments)
        except SlackApiError as error:
            raise SlackUnavailable(method, *_temporary_cause(method, error.response)) from None
        except (OSError, HTTPException, SlackRequestError) as error:
            raise SlackUnavailable(method, type(error).__name__) from None


def while_unavailable(attempts: int) -> Retrying:
    """For a task of more than one call, or with no `Api`. It is run as `while_unavailable(3)(task, *arguments)`."""
    temporary = retry_if_exception_type(SlackUnavailable)
    return Retrying(retry=temporary, stop=stop_after_attempt(attempts), wait=wait_exponential(0.2), reraise=True)


def _pause(state: RetryCallState) -> float:
    asked_for: float | None = getattr(state.outcome and state.outcome.exception(), "retry_after", None)
    return asked_for or wait_exponential(0.2)(state)


def _temporary_cause(method: str, response: Any) -> tuple[str, float | None]:
    """A temporary failure's cause, and the wait that a 429 asks for. Raises `SlackRefused` for any other."""
    if isinstance(response, dict):
        return "an unreadable reply", None
    if response.status_code == 429:
        headers = {name.lower(): value for name, value in response.headers.items()}
        return "ratelimited", max(float(headers.get("retry-after", 1)), 0.1)
    code = str(response.get("error")) if isinstance(response.data, dict) else "an unreadable reply"
    if response.status_code != 200:
        return f"HTTP {response.status_code}", None
    if code in _TEMPORARY | BAD_TOKEN:
        return code, None
    raise SlackRefused(method, code)
