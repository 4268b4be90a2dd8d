"""The one file that uses a private name of DBOS, or SQL on its tables.

Its public look-ups lack a job's owner token, its count of starts and a filter by partition. They also retry for ever
while the store is down, which neither a listener nor the heartbeat can afford.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from dbos import DBOS
from dbos._context import current_owner_xid
from sqlalchemy import Connection, text

from foureyes.storage.fence import Claim
from foureyes.storage.store import Store

_IN_FLIGHT = "status IN ('ENQUEUED', 'PENDING')"
REPLICAS_WITH_JOBS = "SELECT DISTINCT executor_id AS id FROM dbos.workflow_status WHERE status = 'PENDING'"


@dataclass(frozen=True)
class StoredJob:
    stored_at: float
    starts: int
    queue: str
    key: str


def table(dialect: str) -> str:
    return "workflow_status" if dialect == "sqlite" else "dbos.workflow_status"


def add_queue(dbos: DBOS, name: str, slots: int, poll_seconds: float) -> None:
    """Kept in memory. A queue that is registered in the store has its settings read again before each job."""
    limits = {"partition_concurrency": 1, "worker_concurrency": slots, "polling_interval_sec": poll_seconds}
    dbos._registry._register_internal_queue(name, **limits)


def on_job_end(dbos: DBOS, action: Callable[[str], None]) -> None:
    """It is given the job's id, once DBOS has recorded the end and freed the slot."""
    dbos._active_workflows_set.on_idle = action


def skip_settled_queries(dbos: DBOS) -> None:
    """After the launch. DBOS would ask the first of these before each job, and the others every second."""
    store: Any = dbos._sys_db
    # There is one version, no queue in the store and no job with a timeout.
    store._is_latest_version = lambda *_: True
    store.list_queues = lambda **_: []
    store.cancel_timed_out_workflows = lambda _: []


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


def unfinished(connection: Connection, queue: str, key: str) -> list[str]:
    """The ids of the jobs with this key that are running, queued or delayed."""
    jobs = f"SELECT workflow_uuid FROM {table(connection.dialect.name)} WHERE queue_name = :queue"
    # Apart, so that each can use its own partial index.
    parts = [f"{jobs} AND queue_partition_key = :key AND {status}" for status in (_IN_FLIGHT, "status = 'DELAYED'")]
    return list(connection.execute(text(" UNION ALL ".join(parts)), {"queue": queue, "key": key}).scalars())


def _in_flight(connection: Connection) -> str:
    return f"FROM {table(connection.dialect.name)} WHERE queue_name = :queue AND {_IN_FLIGHT}"
