"""Getting a lock without queueing the application, and telling the card what is going on meanwhile."""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import count

from foureyes_tools.errors import Busy, ToolError
from foureyes_tools.results import Approved, Outcome, Progress
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.ddl.commands import Command
from foureyes_tools.sql.ddl.lines import blockers_named
from foureyes_tools.sql.ddl.servers import server_of
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.connection import Interrupted
from foureyes_tools.sql.dialects.ddl import Blocker
from foureyes_tools.sql.dialects.postgres import indexes
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target

PATIENCE = 10
"""How many times `lock_timeout` it goes on trying."""
_POLL_SECONDS = 1.0
_log = logging.getLogger(__name__)


def with_retries(
    target: Target, approved: Approved, commands: Sequence[Command], attempt: Callable[[Sequence[Blocker]], Outcome]
) -> Outcome:
    """`attempt` gets those who were in its way last time. Between attempts no connection is open."""
    started, lock_timeout = time.monotonic(), target.limits.lock_timeout
    blockers: Sequence[Blocker] = ()
    for tries in count(1):
        try:
            return attempt(blockers)
        except Busy:
            blockers, who = _in_the_way(target, commands)
        waited = time.monotonic() - started
        if waited >= PATIENCE * lock_timeout:
            raise Busy(
                f"It could not get its lock within {waited:.0f} s, because of {who}. "
                "Nothing was changed. Approve it again once that transaction has ended."
            )
        approved.report(Progress(f"Waiting for a lock, because of {who}. It tries briefly, and lets others go first."))
        resume = time.monotonic() + lock_timeout * min(tries, 3) / 3
        while (left := resume - time.monotonic()) > 0:
            time.sleep(min(left, 0.5))
            if approved.stop_requested():
                raise Interrupted("It was stopped on request. Nothing was changed.")
        approved.confirm()
    raise AssertionError


@contextmanager
def showing_progress(target: Target, approved: Approved, command: Command) -> Iterator[None]:
    """Of an index build on PostgreSQL, from another connection."""
    if target.dialect != "postgres" or not (command.is_concurrent or command.has("INDEX|REINDEX|UNIQUE|PRIMARY")):
        yield
        return
    done, reporting = threading.Event(), threading.Lock()

    def watch() -> None:
        while not done.wait(_POLL_SECONDS):
            try:
                # A session for each look, because a concurrent build waits for every older snapshot.
                with read_session(target, writer=True) as session:
                    build = indexes.build_of(session, DIALECTS["postgres"].text_literal(command.text))
                with reporting:
                    if build and not done.is_set() and (progress := _progress_of(build)):
                        approved.report(progress)
            except Exception as error:
                _log.info("An index's progress could not be read: %s", type(error).__name__)

    threading.Thread(target=watch, name="foureyes-index-progress", daemon=True).start()
    try:
        yield
    finally:
        with reporting:  # It is not joined: behind a pooler it may be waiting for the connection that we hold.
            done.set()


def _progress_of(build: indexes.Build) -> Progress | None:
    if build.blockers:
        return Progress(f"Waiting for {blockers_named(build.blockers)}.")
    if not build.phase:
        return None
    return Progress(f"{build.phase.capitalize()}.", build.done, build.total, build.unit)


def _in_the_way(target: Target, commands: Sequence[Command]) -> tuple[Sequence[Blocker], str]:
    grant = ""
    if target.dialect != "sqlite":  # It does not say who holds the file.
        with suppress(ToolError), connect(target, target.limits.lock_timeout + 1) as session:
            session.forbid_writes()
            server = server_of(session)
            if blockers := server.blockers(commands):
                return blockers, blockers_named(blockers)
            grant = server.sees_blockers_with and f" (naming it takes the {server.sees_blockers_with} grant)"
    return (), f"another connection{grant}"
