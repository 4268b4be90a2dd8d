"""The one DBOS queue. A job is one workflow with one step, which may run again after any crash."""

import threading
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import count
from typing import Any, Protocol, TypeVar

import structlog
from cachetools import TTLCache
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from dbos import error as dbos_errors
from dbos._context import current_owner_xid
from sqlalchemy import Connection, text

from foureyes.approvals.ledger import Reader
from foureyes.approvals.request import Request
from foureyes.common import logs, metrics
from foureyes.runtime.work import STORED, Resume, Timer, Work, queue_key
from foureyes.storage import fence
from foureyes.storage.fence import Claim, LostClaim, current_claim
from foureyes.storage.store import OUTAGES, Store

_log = structlog.get_logger()
T = TypeVar("T")

# These three are part of the stored format. DBOS strands the jobs of any other name or version.
NAME = "foureyes"
_WORKFLOW = "job"
_VERSION = "1"

_POLL_SECONDS = 0.25
_LAST_MOMENTS = 0.2
_LONGEST_PAUSE = 5
_ATTEMPTS_AT_A_FAULT = 2


@dataclass(frozen=True)
class Attempt:
    job: str
    stored_at: float
    repeat: bool
    """An earlier attempt may have done part of the work."""


@dataclass
class _Arrival:
    lock: threading.Lock = field(default_factory=threading.Lock)
    stored: bool = False


class Worker(Protocol):
    passing: tuple[type[Exception], ...]
    """Failures that are waited out, however long they last."""

    def do(self, work: Work, attempt: Attempt) -> None: ...

    def give_up(self, work: Work, attempt: Attempt, error: Exception) -> None: ...


class Jobs:
    def __init__(self, store: Store, slots: int) -> None:
        self._store = store
        self._slots = slots
        self._taking, self._stopped = threading.Event(), threading.Event()
        self._running: set[tuple[str, str]] = set()
        self._arrivals: TTLCache[str, _Arrival] = TTLCache(1000, ttl=5)
        self._arrivals_lock = threading.Lock()
        self._client = DBOSClient(
            system_database_engine=store.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=NAME,
            lazy=True,
        )
        self.table = "workflow_status" if store.is_sqlite else "dbos.workflow_status"
        in_flight = f"FROM {self.table} WHERE queue_name = '{NAME}' AND status IN ('ENQUEUED', 'PENDING')"
        self._queued_by = text(f"SELECT count(*) {in_flight} AND authenticated_user = :person")
        self._in_line = text(f"SELECT workflow_uuid, status {in_flight} AND queue_partition_key = :key")
        self._history = text(f"SELECT created_at, recovery_attempts FROM {self.table} WHERE workflow_uuid = :job")

    def add(self, job: str, work: Work, person: str | None = None) -> None:
        """A second job with the same id is dropped. Ids start with a time, which orders them within a second."""
        with self._arrivals_lock:
            arrival = self._arrivals.setdefault(job, _Arrival())
        # Slack sends a mention twice at once. The twin waits until the first is stored, and is spared the writing.
        with arrival.lock:
            if arrival.stored:
                return
            with self._store.write() as connection:
                self._enqueue(connection, job, work, {"authenticated_user": person} if person else {})
            arrival.stored = True
        self.wake()

    def resume(self, connection: Connection, request: Request) -> None:
        self._enqueue(connection, fresh_id("resume"), Resume(place=request.place, request=request.id), {})

    def set_timer(self, connection: Connection, request: Request, seconds: float) -> None:
        timer = Timer(place=request.place, request=request.id, revision=request.revision, chasing=not request.chased)
        job = f"{request.created_at:.6f}:{request.id}.{request.revision}:{'chase' if timer.chasing else 'expire'}"
        self._enqueue(connection, job, timer, {"delay_seconds": max(seconds, 0.001)})

    def wake(self) -> None:
        # While this replica starts or stops, the job is stored all the same, and its event must be acked.
        with suppress(dbos_errors.DBOSException):
            if self._taking.is_set():
                DBOS.wake_queue(NAME)

    def queued_by(self, person: str) -> int:
        with self._store.read() as connection:
            queued: int = connection.execute(self._queued_by, {"person": person}).scalar_one()
            return queued

    def start(self, worker: Worker) -> None:
        @DBOS.step(name="do")
        def step(stored: dict[str, Any]) -> None:
            self._run(worker, STORED.validate_python(stored))

        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def workflow(stored: dict[str, Any]) -> None:
            step(stored)

        self._engine = self._store.new_engine()
        DBOS(
            config={
                "name": NAME,
                "system_database_url": self._store.url.render_as_string(hide_password=False),
                "system_database_engine": self._engine,
                "executor_id": self._store.replica,
                "application_version": _VERSION,
                "serializer": DBOSPortableJSONSerializer(),
                "max_executor_threads": self._slots + 8,
                "use_listen_notify": False,
                # We send no notifications, so this poll asks the store nothing. Stopping waits for its next turn.
                "notification_listener_polling_interval_sec": 0.05,
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )
        # Before the launch, which would otherwise take a second to find the queue.
        self._client.register_queue(
            NAME, partition_concurrency=1, worker_concurrency=self._slots, polling_interval_sec=_POLL_SECONDS
        )
        DBOS.launch()
        self._taking.set()

    def stop(self, drain: timedelta) -> None:
        """Take no more jobs, and wait for those that are running. What is left over is recovered as after a crash."""
        self._taking.clear()
        # DBOS waits in whole seconds, and most jobs are about to end.
        deadline = time.monotonic() + min(drain.total_seconds(), _LAST_MOMENTS)
        while self._running and time.monotonic() < deadline:
            time.sleep(0.01)
        DBOS.destroy(
            destroy_registry=True, workflow_completion_timeout_sec=round(drain.total_seconds()) if self._running else 0
        )
        self._stopped.set()
        self._engine.dispose()

    def _enqueue(self, connection: Connection, job: str, work: Work, extra: Any) -> None:
        options: EnqueueOptions = {
            "workflow_name": _WORKFLOW,
            "queue_name": NAME,
            "workflow_id": job,
            "queue_partition_key": queue_key(job, work),
            "app_version": _VERSION,
        }
        self._client.enqueue_in_transaction(connection, options | extra, work.model_dump(mode="json"))

    def _run(self, worker: Worker, work: Work) -> None:
        job = str(DBOS.workflow_id)
        claim = Claim(job, str(current_owner_xid(job)))
        held = current_claim.set(claim)
        self._running.add((job, claim.token))
        key = queue_key(job, work)
        try:
            with structlog.contextvars.bound_contextvars(job=job, conversation=key):
                self._see_through(worker, work, job)
        except LostClaim:
            _log.warning("job_taken_over", job=job)
            metrics.JOBS.labels("taken_over").inc()
            if claim.drawn:
                self._patiently(worker, lambda: self._draw_again(claim.drawn))
        finally:
            current_claim.reset(held)
            threading.Thread(target=self._hand_over, args=(claim, key), daemon=True).start()

    def _see_through(self, worker: Worker, work: Work, job: str) -> None:
        stored_at, starts = self._patiently(worker, lambda: self._look_up(job))
        if not isinstance(work, Timer):
            metrics.QUEUE_SECONDS.observe(max(time.time() - stored_at, 0))
        attempts = (Attempt(job, stored_at, repeat=number > 1) for number in count(max(starts, 1)))
        for _ in range(_ATTEMPTS_AT_A_FAULT):
            try:
                self._patiently(worker, lambda: self._attempt(worker, work, next(attempts)))
            except Exception as error:
                _log.error("job_failed", **logs.fault(error))
                metrics.JOBS.labels("failed").inc()
                fault = error
            else:
                metrics.JOBS.labels("done").inc()
                return
        try:
            self._patiently(worker, lambda: worker.give_up(work, next(attempts), fault))
        except Exception as error:
            _log.error("job_failure_not_reported", **logs.fault(error))

    def _attempt(self, worker: Worker, work: Work, attempt: Attempt) -> None:
        worker.do(work, attempt)
        # An earlier attempt may have broken off with a stale card on show, and this one need not have met the fence.
        if attempt.repeat:
            with self._store.read() as connection:
                fence.check(connection)

    def _draw_again(self, request_ids: set[int]) -> None:
        with self._store.write(fenced=False) as connection:
            for request_id in request_ids:
                self.resume(connection, Reader(connection).get(request_id))

    def _patiently(self, worker: Worker, task: Callable[[], T]) -> T:
        passing: tuple[type[Exception], ...] = (*OUTAGES, *worker.passing)
        pause = 0.1
        while True:
            try:
                return task()
            except passing as error:
                cause = str(error) if isinstance(error, worker.passing) else None
                _log.warning("job_waits", error=type(error).__name__, cause=cause)
                metrics.JOBS.labels("waited").inc()
            if self._stopped.wait(pause):
                # DBOS records an Exception as the job's end. This leaves it to be recovered.
                raise SystemExit
            pause = min(2 * pause, _LONGEST_PAUSE)

    def _look_up(self, job: str) -> tuple[float, int]:
        with self._store.read() as connection:
            created_at, starts = connection.execute(self._history, {"job": job}).one()
        return created_at / 1000, starts

    def _hand_over(self, claim: Claim, key: str) -> None:
        """Once DBOS has recorded the job's end, start the conversation's next job without waiting for a poll."""
        with suppress(*OUTAGES):
            for pause in (0.004, 0.004, 0.008, 0.016, 0.032, 0.064, 0.128):
                if self._stopped.wait(pause):
                    break
                with self._store.read() as connection:
                    line = {row[0]: row[1] for row in connection.execute(self._in_line, {"key": key})}
                if claim.job not in line:
                    if "ENQUEUED" in line.values() or len(self._running) >= self._slots:
                        self.wake()
                    break
        self._running.discard((claim.job, claim.token))


def fresh_id(kind: str) -> str:
    return f"{time.time():.6f}:{uuid.uuid4().hex[:8]}:{kind}"
