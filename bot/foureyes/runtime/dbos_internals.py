"""The one file that uses a private name of DBOS, or SQL on its tables.

Its public look-ups lack a job's owner token, its count of starts and a filter by partition. They also retry for ever
while the store is down, which neither a listener nor the heartbeat can afford.
"""

import json
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from dbos import DBOS
from dbos._context import current_owner_xid
from dbos._utils import INTERNAL_QUEUE_NAME
from sqlalchemy import Connection, CursorResult, TextClause, text

from foureyes.storage.fence import Claim
from foureyes.storage.pipelining import NO_REPLY
from foureyes.storage.store import Store

_IN_FLIGHT = "status IN ('ENQUEUED', 'PENDING')"
_IN_LINE = f"FROM {{dbos}}workflow_status WHERE queue_name = :queue AND {_IN_FLIGHT}"
# The order keeps PostgreSQL on the index of unfinished jobs.
_FIRST_WAITING = f"SELECT queue_partition_key {_IN_LINE} AND status = 'ENQUEUED' ORDER BY priority, created_at LIMIT 2"
# It is made older so that it stays first if it is recovered. Some SQLites keep only whole seconds.
_CHANGE_KEY = f"""
    UPDATE {{dbos}}workflow_status SET queue_partition_key = :key, created_at = created_at - 1
    WHERE workflow_uuid = :job
    AND (queue_partition_key = :key OR NOT EXISTS (SELECT 1 {_IN_LINE} AND queue_partition_key = :key))
    AND NOT EXISTS (SELECT 1 FROM {{dbos}}workflow_status WHERE workflow_uuid = :other)"""
_CHANGE_WORK = "UPDATE {dbos}workflow_input SET inputs = :inputs WHERE workflow_uuid = :job"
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


def rest_own_queue(dbos: DBOS) -> None:
    """DBOS polls a queue of its own, for work that names none. All of ours does."""
    dbos._registry._register_internal_queue(INTERNAL_QUEUE_NAME, polling_interval_sec=60)


def on_job_end(dbos: DBOS, action: Callable[[str], None]) -> None:
    """It is given the job's id, once DBOS has recorded the end and freed the slot."""
    dbos._active_workflows_set.on_idle = action


def ask_the_store_less(dbos: DBOS) -> None:
    """After the launch."""
    store: Any = dbos._sys_db
    # There is one version, no queue in the store and no job with a timeout.
    store._is_latest_version = lambda *_: True
    store.list_queues = lambda **_: []
    store.cancel_timed_out_workflows = lambda _: []
    _take_lone_jobs_by_key(store)


def on_job_taken(dbos: DBOS, action: Callable[[str, StoredJob], None]) -> None:
    """After the launch. DBOS reads each job that it has claimed, just before it starts it."""
    store: Any = dbos._sys_db
    read = store.get_workflow_statuses

    def read_and_tell(jobs: list[str]) -> Any:
        rows = read(jobs)
        for row in rows:
            action(row["workflow_uuid"], _stored(row))
        return rows

    store.get_workflow_statuses = read_and_tell


def _take_lone_jobs_by_key(store: Any) -> None:
    """Of DBOS's two claims, the one for a single key costs half as much as the sweep over all keys.

    It has no order for jobs of the same instant. So it gets only a job that waits alone, and none on SQLite, where an
    instant can last a second.
    """
    sweep, lone_keys = store.start_queued_partitioned_workflows, dict[str, str]()

    def poll(queue: Any, has_room: Callable[[Any], bool]) -> tuple[Any, list[None]]:
        if not has_room(queue):
            return queue, []
        with store.engine.connect() as connection:
            keys = _run(connection, _FIRST_WAITING, queue=queue.name).scalars().all()
        lone_keys[queue.name] = keys[0] if len(keys) == 1 and store.engine.dialect.name != "sqlite" else ""
        return queue, [None] if keys else []

    def take(queue: Any, replica: str, version: str, room: int, **claim: Any) -> Any:
        if key := lone_keys.pop(queue.name, ""):
            return store.start_queued_workflows(queue, replica, version, key, **claim)[0]
        return sweep(queue, replica, version, room, **claim)

    # First. Each claim has a lock of its own, and "one at a time" needs both to take the same.
    store._claim_lock = lambda connection, queue, key: bool(store._partition_locks(connection, queue, [key]))
    store.poll_queue, store.start_queued_partitioned_workflows = poll, take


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
    query = f"SELECT {columns} FROM {{dbos}}workflow_status WHERE workflow_uuid = :job"
    return _stored(_run(connection, query, job=job).mappings().one())


def count_queued_by(connection: Connection, queue: str, person: str) -> int:
    query = f"SELECT count(*) {_IN_LINE} AND authenticated_user = :person"
    queued: int = _run(connection, query, queue=queue, person=person).scalar_one()
    return queued


def turn_into(dbos: DBOS, connection: Connection, job: str, other: str, queue: str, key: str, work: object) -> bool:
    """Give a running job the other's key and work, unless that one is stored or its key is in use."""
    # DBOS holds this lock while it claims a job of that key. On SQLite the transaction does the same.
    if connection.dialect.name != "sqlite" and not dbos._sys_db._partition_locks(connection, queue, [key]):
        return False
    if not _run(connection, _CHANGE_KEY, job=job, other=other, queue=queue, key=key).rowcount:
        return False
    values = {"job": job, "inputs": json.dumps({"positionalArgs": [work], "namedArgs": {}})}
    connection.execute(_statement(_CHANGE_WORK, connection.dialect.name), values, execution_options=NO_REPLY)
    return True


def unfinished(connection: Connection, queue: str, key: str) -> list[str]:
    """The ids of the jobs with this key that are running, queued or delayed."""
    jobs = f"SELECT workflow_uuid FROM {table(connection.dialect.name)} WHERE queue_name = :queue"
    # Apart, so that each can use its own partial index.
    parts = [f"{jobs} AND queue_partition_key = :key AND {status}" for status in (_IN_FLIGHT, "status = 'DELAYED'")]
    return list(connection.execute(text(" UNION ALL ".join(parts)), {"queue": queue, "key": key}).scalars())


def _stored(row: Any) -> StoredJob:
    return StoredJob(row["created_at"] / 1000, row["recovery_attempts"], row["queue_name"], row["queue_partition_key"])


def _run(connection: Connection, sql: str, **values: object) -> CursorResult[Any]:
    return connection.execute(_statement(sql, connection.dialect.name), values)


@cache
def _statement(sql: str, dialect: str) -> TextClause:
    return text(sql.format(dbos="" if dialect == "sqlite" else "dbos."))
