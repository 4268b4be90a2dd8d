"""One connection on the write account: its settings, transactions, limits and grants."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache, partial
from typing import Any, ClassVar, Literal, NamedTuple

from foureyes_tools.errors import OutcomeUnknown, ToolError, without_reassurance
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.errors import explain
from foureyes_tools.sql.masking import masked_in_previews
from foureyes_tools.sql.substitution import with_rows
from foureyes_tools.sql.tables import Event, Table
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.watchdog import Watchdog

RECEIPTS = "foureyes_receipts"
Purpose = Literal["preview", "transaction"]
"""That a session will go on to `forbid_writes`, or to `begin`. A dialect may prepare for that while it sets up."""


class DriverReply(NamedTuple):
    rows: Sequence[Sequence[Any]]
    affected: int
    first_id: int | None


class Problem(NamedTuple):
    problem: str
    fix: str


NO_TEMPORARY_TABLES = "The write account cannot create temporary tables, so inserts and updates are inexact."
NO_RECEIPTS = f"The write account cannot use {RECEIPTS}, so changes run at most once and have no undo."
NO_WRITES = "The write account cannot insert, update or delete in any table, so every row change is refused."


class Interrupted(ToolError):
    """The watchdog ended the work."""


class WriteConnection(ABC):
    driver_error: ClassVar[type[Exception]]
    begin_sql: ClassVar[str]

    def __init__(self, target: Target, connection: Any) -> None:
        self.target = target
        self.dialect = DIALECTS[target.dialect]
        self.connection = connection
        self.purpose: Purpose | None = None
        self.read_only = False
        self.sealed = False
        """Set before `begin`: code that foureyes cannot read must be unable to end the transaction."""
        self.watchdog: Watchdog | None = None
        self.masked = cache(partial(masked_in_previews, target))

    @property
    def is_interrupted(self) -> bool:
        """Its time is up, or someone has pressed Stop."""
        return bool(self.watchdog and self.watchdog.fired)

    def run(self, sql: str) -> DriverReply:
        if self.watchdog and self.watchdog.fired:
            raise self._interruption(self.watchdog)
        return self._execute(with_rows(sql))

    def rows(self, sql: str) -> Sequence[Sequence[Any]]:
        return self.run(sql).rows

    def run_original(self, sql: str) -> DriverReply:
        """Run a statement that someone wrote."""
        return self.run(sql)

    def begin(self) -> None:
        self.masked()  # It takes another connection, which must not be waited for with locks held.
        self.run(self.begin_sql)

    def commit(self, unconfirmed: str) -> None:
        """Raises `OutcomeUnknown` with that message, unless the server's answer is clear."""
        try:
            self.run("COMMIT")
        except self.driver_error as error:
            # Only an error about the data, such as a deferred constraint, or a lock that was refused, is a clear no.
            if self.trouble(error) == "lock" or self.is_violation(error):
                raise
            raise OutcomeUnknown(unconfirmed) from None

    def rollback(self) -> None:
        # If this fails the connection is gone, and the server rolls back by itself.
        with suppress(self.driver_error):
            self._execute("ROLLBACK")

    def close(self) -> None:
        """What is not committed is rolled back."""
        with suppress(self.driver_error):
            self.connection.close()

    def catalog_session(self) -> ReadSession | None:
        """This connection, for the queries of `ReadSession` about the schema. None where they need their own."""
        return None

    def answer_within(self, seconds: float) -> None:
        """Give up a server that leaves a call unanswered for much longer than this."""
        self.connection.answer_within(seconds + self.target.limits.grace)

    def abandon(self) -> None:
        """Give up a server that takes no cancel. Called from another thread."""
        self.connection.abandon()

    def require_writable(self) -> None:
        if reason := self.why_read_only():
            problem = f"{self.target.name} takes no changes at {self.target.location}: {reason}."
            raise ToolError(f"{problem} Nothing was changed. Point databases.{self.target.name}.url at the primary.")

    def create_private(self, table: str, definition: str) -> None:
        """Create a table of ours that holds copies of rows, private as far as the server allows."""
        self.run(definition)

    def exposed_tables(self) -> list[Problem]:
        return []

    def cautions(self) -> list[Problem]:
        """About the server's set-up. Changes work all the same."""
        return []

    def receipt_warnings(self) -> list[str]:
        """For a card, if creating the receipt table could disturb something."""
        return []

    def why_read_only(self) -> str | None:
        return None

    def disarm(self) -> None:
        """Before a commit, which must not be cancelled half way."""
        if self.watchdog:
            self.watchdog.close()
            self.answer_within(self.target.limits.write_timeout)
            if self.watchdog.fired:
                raise self._interruption(self.watchdog)

    def forbid_writes(self) -> None:
        self._set_read_only(True)
        self.read_only = True

    @contextmanager
    def writable(self) -> Iterator[None]:
        """For temporary tables, which a read-only session may fill but not create."""
        if not self.read_only:
            yield
            return
        self._set_read_only(False)
        try:
            yield
        finally:
            self._set_read_only(True)

    @contextmanager
    def verbatim(self) -> Iterator[None]:
        """While stored values are written back, the server must take them as they are."""
        yield

    def trouble(self, error: BaseException) -> str:
        return self.dialect.failure(error).trouble

    def is_violation(self, error: BaseException) -> bool:
        """Whether a constraint refused a row."""
        return isinstance(error, self.connection.IntegrityError)

    def explain(self, error: BaseException) -> ToolError:
        watchdog, lost = self.watchdog, self.trouble(error) == "connection"
        if watchdog and watchdog.fired and (watchdog.stopped or watchdog.heard or not lost):
            return self._interruption(watchdog)
        if self.trouble(error) == "read only" and not self.read_only:
            return ToolError(f"{self.target.name} is read-only now. Nothing was changed. Run `foureyes doctor`.")
        said = explain(self.target, error, near_secrets=self.may_quote_secrets(error))
        return Interrupted(str(said)) if self.trouble(error) == "timeout" else said

    def unknown_outcome(self, error: BaseException) -> OutcomeUnknown:
        """For a statement that failed outside a transaction."""
        name = self.target.name
        if self.trouble(error) == "connection":
            return OutcomeUnknown(f"The connection to {name} was lost, and the statement may still finish.")
        said = without_reassurance(self.explain(error))
        return OutcomeUnknown(f"{said} It cannot be rolled back, so part of it may have happened. Check {name}.")

    @abstractmethod
    def may_quote_secrets(self, error: BaseException) -> bool: ...

    def quote(self, name: str) -> str:
        return '"' + name.replace('"', '""') + '"'

    def listed(self, names: Collection[str]) -> str:
        return ", ".join(map(self.quote, names))

    def text(self, value: str) -> str:
        return self.dialect.text_literal(value)

    def defer_constraints(self) -> None:  # noqa: B027
        """Put off until the commit the checks that can wait."""

    def may(self, event: Event, table: Table) -> bool:
        """Whether the account has the grant, on some of the columns at least."""
        return True

    def _execute(self, sql: str) -> DriverReply:
        cursor = self.connection.cursor()
        cursor.execute(sql)
        return DriverReply(cursor.fetchall() if cursor.description else (), cursor.rowcount, cursor.lastrowid)

    @staticmethod
    def _interruption(watchdog: Watchdog) -> Interrupted:
        if watchdog.stopped:
            return Interrupted("It was stopped on request. Nothing was changed.")
        return Interrupted(f"It was stopped at its time limit of {watchdog.seconds:g} s. Nothing was changed.")

    @abstractmethod
    def configure(self, seconds: float) -> None:
        """Leave autocommit on, and set the server's own limits."""

    @abstractmethod
    def cancel(self) -> None:
        """Stop the running statement. Called from another thread."""

    @abstractmethod
    def can_keep_receipts(self) -> bool:
        """Whether the receipt table can be used, or is missing and can be created."""

    @abstractmethod
    def missing_grants(self, receipts_ddl: Callable[[str], str]) -> list[Problem]: ...

    @abstractmethod
    def _set_read_only(self, read_only: bool) -> None: ...
