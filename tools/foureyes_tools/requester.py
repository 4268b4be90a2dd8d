"""Who a call is for. It comes from Slack or a token, so unlike an argument it is nothing that the model can choose."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_requester: ContextVar[str] = ContextVar("requester")


def current_requester() -> str:
    """The Slack member id of whoever asked, even where someone else edited or approved the call."""
    if not (user := _requester.get("")):
        raise RuntimeError("Nobody is asking. In a test, put the call under `with asked_by(member_id)`.")
    return user


@contextmanager
def asked_by(user: str) -> Iterator[None]:
    token = _requester.set(user)
    try:
        yield
    finally:
        _requester.reset(token)
