"""The one file that uses a private name of DBOS, or SQL on its tables.

Its public look-ups lack a job's owner token, its count of starts and a filter by partition. They also retry for ever
while the store is down, which neither a listener nor the heartbeat can afford.
"""

from dataclasses import dataclass

from dbos._context import current_owner_xid
from sqlalchemy import Connection, text

from foureyes.storage.fence import Claim
from foureyes.storage.store import Store

_IN_FLIGHT = "status IN ('ENQUEUED', 'PENDING')"


@dataclass(frozen=True)
class StoredJob:
    stored_at: float
    starts: int
    queue: str
    key: str


def table(dialect: str) -> str:
    return "workflow_status" if dialect == "sqlite" else "dbos.workflow_status"


def claim_on(store: Store, job: str) -> Claim:
    """Inside the job."""
    if store.is_sqlite:
        held = "SELECT 1 FROM workflow_status WHERE workflow_uuid = ? AND owner_xid = ?"
    else:
        # The share lock makes a takeover wait for this transaction, which closes the gap between checking and writing.
        held = "SELECT 1 FROM dbos.workflow_status WHERE workflow_uuid = %s AND owner_xid = %s FOR SHARE"
    return Claim(job, str(current_owner_xid(job)), held)


def stored_job(connection: Connection, job: str) -> StoredJob:
    columns = "created_at, recovery_attempts, queue_name, queue_partition_key"
    query = text(f"SELECT {columns} FROM {table(connection.dialect.name)} WHERE workflow_uuid = :job")
    created_at, starts, queue, key = connection.execute(query, {"job": job}).one()
    return StoredJob(created_at / 1000, starts, queue, key)


def count_queued_by(connection: Connection, queue: str, person: str) -> int:
    query = f"SELECT count(*) {_in_flight(connection)} AND authenticated_user = :person"
    queued: int = connection.execute(text(query), {"queue": queue, "person": person}).scalar_one()
    return queued


def in_line(connection: Connection, job: StoredJob) -> dict[str, bool]:
    """The unfinished jobs with this one's key, and whether each has started."""
    query = f"SELECT workflow_uuid, status {_in_flight(connection)} AND queue_partition_key = :key"
    rows = connection.execute(text(query), {"queue": job.queue, "key": job.key})
    return {name: status == "PENDING" for name, status in rows}


def replicas_with_jobs(connection: Connection) -> set[str]:
    query = f"SELECT DISTINCT executor_id FROM {table(connection.dialect.name)} WHERE status = 'PENDING'"
    return set(connection.execute(text(query)).scalars())


def _in_flight(connection: Connection) -> str:
    return f"FROM {table(connection.dialect.name)} WHERE queue_name = :queue AND {_IN_FLIGHT}"
