"""The receipt table, which says in the user's own database whether a request ran, and holds its undo images."""

from collections.abc import Callable
from datetime import UTC, datetime, timedelta
from functools import partial

from foureyes_tools.errors import OutcomeUnknown, ToolError
from foureyes_tools.results import Applied, Approved, Outcome
from foureyes_tools.sql.changes import images
from foureyes_tools.sql.changes.rows import batches
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.dialects.connection import RECEIPTS, Problem
from foureyes_tools.sql.target import Target

Work = Callable[[], tuple[str, str | None]]
"""Makes the change inside the transaction, and gives its summary and its packed undo images."""


def definition(session: ChangeSession, table: str = RECEIPTS) -> str:
    large_text, options = session.receipt_types
    return (
        f"CREATE TABLE IF NOT EXISTS {table} (request_key VARCHAR(64) NOT NULL PRIMARY KEY, "
        f"applied_at CHAR(20) NOT NULL, summary TEXT, digest CHAR(64), images {large_text}, undone_by VARCHAR(64))"
        f"{options}"
    )


def earlier_outcome(session: ChangeSession, key: str) -> Outcome | None:
    """Raises the driver's error if the table is missing."""
    found = session.rows(f"SELECT summary, digest FROM {RECEIPTS} WHERE {_is(session, key)}")
    return _outcome(*found[0]) if found else None


def once(session: ChangeSession, approved: Approved, check: Callable[[], None], work: Work) -> Outcome:
    """Do the work and write its receipt in one transaction, unless the receipt is there already.

    `check` may refuse, but only after the receipt has been looked for: what has run must be reported as run.
    """
    try:
        if outcome := earlier_outcome(session, approved.key):
            return outcome
    except session.driver_error as error:
        if not session.is_missing_table(error):
            raise
        check()
        _create(session)
    session.begin()
    if outcome := _claim(session, approved.key):
        return outcome
    check()
    summary, packed = work()
    digest = images.digest_of(packed) if packed else None
    stored = f", digest = '{digest}', images = '{packed}'" if packed else ""
    session.run(f"UPDATE {RECEIPTS} SET summary = {session.text(summary)}{stored} WHERE {_is(session, approved.key)}")
    commit(session, approved)
    return _outcome(summary, digest)


def commit(session: ChangeSession, approved: Approved) -> None:
    session.disarm()
    approved.confirm()
    try:
        session.run("COMMIT")
    except session.driver_error as error:
        # Only an error about the data, such as a deferred constraint, or a lock that was refused, is a clear no.
        if session.trouble(error) == "lock" or session.is_violation(error):
            raise
        raise OutcomeUnknown(f"{session.target.name} did not confirm the commit, so it may have happened.") from None


def images_of(session: ChangeSession, applied: Applied, *, lock: bool) -> list[list[images.Entry]]:
    try:
        found = session.rows(
            f"SELECT images, undone_by FROM {RECEIPTS} AS t WHERE {_is(session, applied.key)} "
            f"{session.lock('t') if lock else ''}"
        )
    except session.driver_error as error:
        if not session.is_missing_table(error):
            raise
        found = []
    if not found:
        raise _cannot_undo(f"its receipt is no longer in {session.target.name}")
    packed, undone_by = found[0]
    if undone_by:
        raise _cannot_undo("it has been undone already")
    if packed is None:
        raise _cannot_undo("its undo images have been pruned")
    if images.digest_of(packed) != applied.receipt.get("digest"):
        raise _cannot_undo("its undo images do not match their digest: someone has altered them")
    return images.unpack(packed)


def mark_undone(session: ChangeSession, applied: Applied, by: str) -> None:
    session.run(
        f"UPDATE {RECEIPTS} SET undone_by = {session.text(by)}, images = NULL WHERE {_is(session, applied.key)}"
    )


def prune_receipts(target: Target, older_than: timedelta) -> int:
    """Drop old undo images, and say of how many requests. The receipts stay, so that nothing can run twice."""
    with connect(target, target.limits.write_timeout) as session:
        try:
            old = session.rows(
                f"SELECT request_key FROM {RECEIPTS} WHERE images IS NOT NULL AND applied_at <= '{_time(older_than)}'"
            )
        except session.driver_error as error:
            if session.is_missing_table(error) or not session.can_keep_receipts():
                return 0
            raise
        # By key, because an UPDATE that scans the table would hold up every apply.
        for batch in batches(session.text(key) for (key,) in old):
            session.run(f"UPDATE {RECEIPTS} SET images = NULL WHERE request_key IN ({', '.join(batch)})")
        return len(old)


def check_grants(target: Target) -> list[Problem]:
    """What the write account lacks, as pairs of a problem and its fix."""
    with connect(target, target.limits.write_timeout) as session:
        session.forbid_writes()
        return session.missing_grants(partial(definition, session))


def _create(session: ChangeSession) -> None:
    try:
        session.run(definition(session))
    except session.driver_error as error:
        # On PostgreSQL, IF NOT EXISTS still fails when another request creates it at the same moment.
        if not session.is_violation(error) and "already exists" not in str(error):
            raise


def _claim(session: ChangeSession, key: str) -> Outcome | None:
    """Insert the receipt. Unlike a SELECT, this waits for an earlier attempt that is still in flight."""
    try:
        session.run(f"INSERT INTO {RECEIPTS} (request_key, applied_at) VALUES ({session.text(key)}, '{_time()}')")
    except session.driver_error as error:
        if session.trouble(error) == "lock":
            raise OutcomeUnknown(f"An earlier attempt may still be running on {session.target.name}.") from None
        session.rollback()
        if session.is_violation(error) and (outcome := earlier_outcome(session, key)):
            return outcome
        raise
    return None


def _is(session: ChangeSession, key: str) -> str:
    return f"request_key = {session.text(key)}"


def _time(ago: timedelta = timedelta()) -> str:
    """Text in UTC, which sorts by time and means the same on every engine."""
    return (datetime.now(UTC) - ago).strftime("%Y-%m-%dT%H:%M:%SZ")


def _outcome(summary: str, digest: str | None) -> Outcome:
    return Outcome(summary, {"digest": digest} if digest else {})


def _cannot_undo(reason: str) -> ToolError:
    return ToolError(f"This cannot be undone, because {reason}. Nothing was changed.")
