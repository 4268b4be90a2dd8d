"""Putting an attached file's rows into SQL, at the last moment. `attached/` says why."""

from collections.abc import Callable
from contextvars import ContextVar

substitute: ContextVar[Callable[[str], str]] = ContextVar("substitute", default=str)


def with_rows(sql: str) -> str:
    """What to send for `sql`. A stand-in that is sent as it is fails, because it names a column that is not there."""
    return substitute.get()(sql)
