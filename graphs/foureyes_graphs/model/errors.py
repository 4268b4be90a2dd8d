"""Why a call to the model failed, in words for people."""

import re
from collections.abc import Collection, Iterable

_MAX_DETAIL_CHARACTERS = 500
_OVERFLOW = re.compile(r"context[ _](?:length|window|size)|too many tokens|prompt is too long", re.IGNORECASE)


class ModelError(Exception):
    """The model gave no usable reply. The message is for people, and holds no secret."""


class TransientError(ModelError):
    """A failure that another attempt may not meet."""

    def __init__(self, message: str, retry_after: float = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class ModelBusy(TransientError):
    """The service turned the call away without working on it."""


def from_status(status: int, words: str, retry_after: str, fields: Collection[str]) -> ModelError:
    """`words` are the server's own, and `fields` are those of the request that settings could drop."""
    pause, detail = int(retry_after) if retry_after.isdecimal() else 0, in_brackets(words)
    if status in (401, 403):
        return ModelError(f"The model service refused the key (HTTP {status}). Check DEEPSEEK_API_KEY.")
    if status == 402:
        return ModelError("The model account's balance is used up (HTTP 402). Top it up, then try again.")
    if status == 429:
        return ModelBusy("The model service is getting too many requests (HTTP 429). Try again in a minute.", pause)
    if status == 503:
        # A local server says here that it is still loading. Other failures can quote a reply that nobody has seen.
        return ModelBusy(f"The model service gave HTTP 503{detail}. Try again in a minute.", pause)
    if status == 408 or status >= 500:
        return TransientError(f"The model service is down or overloaded (HTTP {status}). Try again in a minute.", pause)
    if status == 413 or _OVERFLOW.search(words):
        return ModelError(f"This conversation is too long for the model{detail}. Start a new thread.")
    advice = "Check model.name and DEEPSEEK_API_BASE, or start a new thread."
    if named := next((name for name in fields if re.search(rf"\b{re.escape(name)}\b", words)), None):
        advice = f'To leave {named} out, add "{named}" to model.drop_fields. model.extra_fields adds a field.'
    return ModelError(f"The model service refused the request with HTTP {status}{detail}. {advice}")


def server_words(error: object, secrets: Iterable[str]) -> str:
    """What an error's body says, without any credential that it repeats."""
    text = _message_of(error)
    for secret in filter(None, secrets):
        text = text.replace(secret, "…")
    return " ".join(text.split())


def in_brackets(words: str) -> str:
    """Nothing for a proxy's HTML page."""
    return f" ({words[:_MAX_DETAIL_CHARACTERS].rstrip('.')})" if words and not words.startswith("<") else ""


def _message_of(error: object) -> str:
    if isinstance(error, list):
        return "; ".join(map(_message_of, error))
    if not isinstance(error, dict):
        return str(error or "")
    # Servers built on FastAPI name the field in `loc`, and repeat what was sent in `input`, which is not for a channel.
    if "msg" in error and isinstance(error.get("loc"), list):
        return f"{'.'.join(map(str, error['loc']))}: {error['msg']}"
    return _message_of(error.get("message") or error.get("detail") or error.get("error"))
