"""What a dialect supplies for scripts: session settings, stored routines and the rows that they return."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from foureyes_tools.sql.lexer import Token
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.target import Target

if TYPE_CHECKING:
    from foureyes_tools.sql.dialects.base import ReadSession, Stream

Sort = Literal["tuning", "limit", "meaning", "context", "order", "names"]
"""What a setting does to the script's statements. Only `context` and `order` outlast each of them.

tuning: changes how fast they run. limit: shortens a timeout. meaning: changes what they do, as a time zone does.
context: is read by the application's triggers and policies. order: puts off constraints. names: is a search path.
"""
Rows = Callable[[str], Sequence[Sequence[Any]]]


@dataclass(frozen=True)
class Setting:
    name: str
    sort: Sort
    sql: str
    """Sets it, for no longer than the request. A limit only ever comes down. Empty to go back to our value."""
    warning: str | None = None

    @property
    def is_passing(self) -> bool:
        """The others must hold until the commit, when deferred triggers and constraints run."""
        return self.sort not in ("context", "order")


class Scripting(ABC):
    """Patterns are matched against the shape of a routine's body, with its quoted names spelt out."""

    routine_verbs: ClassVar[Collection[str]] = ()
    has_variables: ClassVar[bool] = False
    escapes: ClassVar[Mapping[str, str]] = {}
    """What no routine may do, with the words for it."""
    builds_sql: ClassVar[str] = "(?!)"
    changes_schema: ClassVar[str] = "(?!)"
    administers: ClassVar[str] = "(?!)"
    transactional_admin: ClassVar[str] = "(?!)"
    """The admin statements that can be rolled back."""
    guards: ClassVar[Collection[str]] = ()
    """Settings that a routine must leave as it found them, or its work is rolled back."""
    relied_on: ClassVar[Collection[str]] = ()
    """Settings that values are read and restored under. They are set back after a routine."""
    sets_locally: ClassVar[bool] = False
    """Settings end with the transaction, so they do not reach a statement that runs outside one."""
    needs_seal: ClassVar[bool] = False
    """The server lets a procedure end the transaction that called it."""

    @abstractmethod
    def settings_in(self, target: Target, text: str, tokens: Sequence[Token]) -> list[Setting] | None:
        """None if the statement is not about the session. Refuses a setting that is not known to be harmless."""

    @abstractmethod
    def results(self, connection: Any, sql: str, *, is_query: bool) -> Iterator["Stream"]:
        """Run a statement. Each result must be read to its end before the next."""

    def current(self, rows: Rows, names: Sequence[str]) -> dict[str, Any]:
        return {}

    def restore(self, rows: Rows, values: Mapping[str, Any]) -> None:  # noqa: B027
        """Set back what `current` gave."""

    def routine_names(self, session: "ReadSession") -> Iterable[str]:
        return ()

    def bodies(self, session: "ReadSession", name: str) -> list[str | None]:
        """Of each routine with one of `routine_names`. None for one that cannot be read."""
        return []

    def body_in(self, tokens: Sequence[Token]) -> str | None:
        """Of a DO block or of a routine's definition. None if it cannot be read."""
        return None

    def check_body(self, target: Target, body: str, tokens: Sequence[Token]) -> None:  # noqa: B027
        """Refuse what `escapes` cannot express."""

    def check_path(self, session: "ReadSession", setting: Setting) -> None:  # noqa: B027
        """Refuse a search path under which names would mean other tables than those that were checked."""

    def hidden_code_writes(self, session: "ReadSession", sql: str) -> bool:
        """Whether a query that calls a routine with no readable body writes, if the server can tell."""
        return False


def sort_of(name: str, sorts: Mapping[str, Sort]) -> Sort:
    for pattern, sort in sorts.items():
        if re.fullmatch(pattern, name):
            return sort
    raise Refused(
        f"A script may not set {name}: it is not among the settings known to leave the time limits, the role, "
        "foreign keys and the transaction alone. Take that statement out."
    )


def limit_warning(target: Target, name: str, seconds: float | None) -> str | None:
    """Refuses a timeout that is switched off, or is not a plain number."""
    if not seconds:
        raise Refused(f"A script may shorten {name}, but not lift it. Give it a number above 0, or take it out.")
    ours = target.limits.lock_timeout if "lock" in name else target.limits.write_timeout
    if seconds <= ours:
        return None
    return f"It sets {name} to {seconds:g} s. Where the limit of foureyes is shorter, that limit holds."
