"""The receipt table in the user's own database: its definition, its upkeep and the grants that it needs."""

from datetime import UTC, datetime, timedelta
from functools import partial

from foureyes_tools.sql.changes.rows import batches
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.ddl.servers import server_of
from foureyes_tools.sql.dialects.connection import RECEIPTS, Problem
from foureyes_tools.sql.target import Target


def definition(session: ChangeSession, table: str = RECEIPTS) -> str:
    large_text, options = session.receipt_types
    return (
        f"CREATE TABLE IF NOT EXISTS {table} (request_key VARCHAR(64) NOT NULL PRIMARY KEY, "
        f"applied_at CHAR(20) NOT NULL, summary TEXT, digest CHAR(64), images {large_text}, undone_by VARCHAR(64))"
        f"{options}"
    )


def create(session: ChangeSession) -> None:
    try:
        session.create_private(RECEIPTS, definition(session))
    except session.driver_error as error:
        # On PostgreSQL, IF NOT EXISTS still fails when another request creates it at the same moment.
        if not session.is_violation(error) and "already exists" not in str(error):
            raise


def prune_receipts(target: Target, older_than: timedelta) -> int:
    """Drop old undo images, and say of how many requests. The receipts stay, so that nothing can run twice."""
    with connect(target, target.limits.write_timeout) as session:
        server_of(session).sweep()
        try:
            due = time_text(older_than)
            old = session.rows(f"SELECT request_key FROM {RECEIPTS} WHERE images IS NOT NULL AND applied_at <= '{due}'")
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
        if reason := session.why_read_only():
            problem = f"{target.location} takes no changes: {reason}."
            return [Problem(problem, f"Point databases.{target.name}.url at the primary. A replica goes in read_url.")]
        return [*session.missing_grants(partial(definition, session)), *session.exposed_tables()]


def time_text(ago: timedelta = timedelta()) -> str:
    """Text in UTC, which sorts by time and means the same on every engine."""
    return (datetime.now(UTC) - ago).strftime("%Y-%m-%dT%H:%M:%SZ")
