"""Index builds on PostgreSQL: how far they are, and what a failed one leaves behind."""

from collections.abc import Sequence
from typing import NamedTuple

from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.dialects.changing import ChangeSession
from foureyes_tools.sql.dialects.ddl import Blocker
from foureyes_tools.sql.tables import TableId

BLOCKER = (
    "a.pid, a.usename::text, coalesce(nullif(a.application_name, ''), host(a.client_addr)), "
    "CASE WHEN a.backend_type = 'autovacuum worker' THEN 'autovacuum' ELSE a.state END, "
    "extract(epoch FROM clock_timestamp() - a.xact_start)::float8"
)
"""The fields of a `Blocker`, from pg_stat_activity. Its query is left out, since that can quote rows."""
_INVALID = """
SELECT nspname::text, relname::text FROM pg_index JOIN pg_class c ON c.oid = indexrelid
JOIN pg_namespace n ON n.oid = relnamespace
WHERE NOT indisvalid AND relkind = 'i' AND indrelid = coalesce({table}, indrelid)"""
_NOT_BEING_BUILT = """ AND NOT EXISTS (
    SELECT FROM pg_locks l JOIN pg_stat_progress_create_index USING (pid)
    WHERE relation = indrelid AND granted AND l.database = datid AND datname = current_database())"""


class Build(NamedTuple):
    phase: str
    done: int | None
    total: int | None
    unit: str
    blockers: Sequence[Blocker]


def invalid(session: ChangeSession, table: str, *, or_unfinished: bool = False) -> list[TableId]:
    """The invalid indexes that nobody is building. `table` is an expression for an oid, or NULL for all."""
    return [
        TableId(*row) for row in session.rows(_INVALID.format(table=table) + _NOT_BEING_BUILT * (not or_unfinished))
    ]


def awaits_partitions(session: ChangeSession, table: str, name: str) -> bool:
    """A partitioned table's index is invalid until each partition has one attached."""
    query = _INVALID.format(table=table).replace("relkind = 'i'", "relkind = 'I'")
    return any(found == name for _, found in session.rows(query))


def build_of(session: ReadSession, statement: str) -> Build | None:
    """Found by its text, since behind a pooler our statement's process is not known. `statement` is a literal."""
    found = session.rows(
        "SELECT pid, phase, blocks_done, blocks_total, tuples_done, tuples_total "
        "FROM pg_stat_activity LEFT JOIN pg_stat_progress_create_index USING (pid, datname) "
        "WHERE datname = current_database() AND usename = session_user AND state = 'active' "
        f"AND query <> '' AND starts_with({statement}, query) ORDER BY query_start LIMIT 1"
    )
    if not found:
        return None
    # A read session gives every value as text.
    pid, phase, *numbers = found[0]
    blocks_done, blocks, tuples_done, tuples = (int(each or 0) for each in numbers)
    waited_for = session.rows(
        f"SELECT {BLOCKER} FROM pg_stat_activity a WHERE pid = ANY (pg_blocking_pids({int(pid)})) ORDER BY xact_start"
    )
    blockers = [Blocker(int(row[0]), row[1], row[2], row[3], row[4] and float(row[4])) for row in waited_for]
    done, total = (tuples_done, tuples) if tuples else (blocks_done, blocks)
    if blockers or not total:
        return Build(phase or "", None, None, "", blockers)
    return Build(phase, done, total, "rows" if tuples else "pages", blockers)
