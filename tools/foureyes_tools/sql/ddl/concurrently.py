"""PostgreSQL's CONCURRENTLY, which waits for every older transaction and leaves an invalid index when it fails."""

import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import cast

from foureyes_tools.errors import Drifted, OutcomeUnknown, ToolError, without_reassurance
from foureyes_tools.results import Approved, Progress
from foureyes_tools.sql.changes.display import listing
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.ddl.commands import Command
from foureyes_tools.sql.ddl.servers import server_of
from foureyes_tools.sql.dialects.ddl import SchemaChanges
from foureyes_tools.sql.dialects.postgres import indexes
from foureyes_tools.sql.dialects.postgres.connection import PostgresConnection
from foureyes_tools.sql.dialects.postgres.ddl import PostgresSchemaChanges
from foureyes_tools.sql.tables import TableId
from foureyes_tools.sql.target import Target


def is_index_work(command: Command) -> bool:
    return command.is_concurrent and bool(re.match(r"CREATE (UNIQUE )?INDEX|DROP INDEX|REINDEX", command.shape))


def drop_leftover(server: SchemaChanges, command: Command, named_on_card: Sequence[TableId]) -> None:
    """IF NOT EXISTS would take an invalid index for the finished one."""
    if index := server.invalid_index(command):
        if index not in named_on_card:
            raise Drifted(f"An invalid index called {index.name} is in its way.")
        server.session.run(f"DROP INDEX {'CONCURRENTLY ' * command.is_concurrent}IF EXISTS {server.sql(index)}")


def about_partitions(server: SchemaChanges, commands: Sequence[Command]) -> Iterator[str]:
    """Before the commit: ON ONLY leaves an index invalid on purpose, and IF NOT EXISTS would pass over such a one."""
    if not isinstance(server, PostgresSchemaChanges):
        return
    for command in (each for each in commands if each.form == "create index" and not each.is_concurrent):
        name, table = command.actions[0].name, server.resolve(command.actions[0].subject)
        if indexes.awaits_partitions(server.session, server.oid(table), name):
            said = f"{name} is not valid until an index of each partition is attached to it."
            if not command.has("ON ONLY"):
                raise ToolError(f"{said} Nothing was changed.")
            yield said


class IndexWork:
    """One attempt. `cleaning_up` goes around its connection, and `running` around its statement."""

    def __init__(self, target: Target, approved: Approved, command: Command) -> None:
        self._target, self._approved, self._command = target, approved, command
        self._left: Callable[[SchemaChanges], list[TableId]] | None = None

    @contextmanager
    def running(self, server: SchemaChanges) -> Iterator[None]:
        command, session = self._command, server.session
        cast(PostgresConnection, session).wait_for_locks(0)  # For good: nobody queues behind these waits.
        table = server.table_of(command.actions[0]) if command.actions else None
        oid = cast(PostgresSchemaChanges, server).oid(table) if table else "NULL"
        name = command.actions[0].name if command.actions else ""
        before = set(indexes.invalid(session, oid))
        ours = re.escape(name) if name else ".*" if table else r".*_cc(new|old)\d*"

        def left(server: SchemaChanges) -> list[TableId]:
            found = indexes.invalid(server.session, oid)
            return [each for each in found if re.fullmatch(ours, each.name) and (name or each not in before)]

        self._left = left
        yield
        self._left = None
        with _having_run(server):
            invalid = indexes.invalid(session, oid, or_unfinished=True)
        if command.form == "create index" and any(each.name == name for each in invalid):
            raise ToolError(f"{name} is there but not valid: someone else may be building it. Nothing was changed.")

    @contextmanager
    def cleaning_up(self) -> Iterator[None]:
        try:
            yield
        except ToolError as error:
            if self._left and (stuck := self._clean_up(self._left)):
                raise OutcomeUnknown(f"{without_reassurance(error)} {stuck}") from None
            raise

    def _clean_up(self, left: Callable[[SchemaChanges], list[TableId]]) -> str | None:
        """Says what is left."""
        found: list[TableId] = []
        try:
            with connect(self._target, self._target.limits.write_timeout) as session:
                server = server_of(session)
                found = left(server)
                if found and self._command.form == "index":
                    return f"{found[0].name} is still there, and is no longer used for reads. Drop it again."
                cast(PostgresConnection, session).wait_for_locks(0)
                for index in found:
                    self._approved.report(Progress(f"It did not finish. Dropping the invalid index {index.name}."))
                    session.run(f"DROP INDEX CONCURRENTLY IF EXISTS {server.sql(index)}")
        except ToolError:
            what = f"It left the invalid index {listing([each.name for each in found])}" if found else None
            return f"{what or 'It may have left an invalid index'}. Drop that with DROP INDEX CONCURRENTLY."
        return None


@contextmanager
def _having_run(server: SchemaChanges) -> Iterator[None]:
    try:
        yield
    except (server.session.driver_error, ToolError):
        raise OutcomeUnknown("The statement ran, but its index could not be checked. See that it is valid.") from None
