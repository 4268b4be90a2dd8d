"""The DBOS queues. A job is one workflow with no steps, which may run again after any crash."""

import json
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext, suppress
from contextvars import Context
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from functools import partial
from itertools import count
from typing import Any, TypeVar

import structlog
from cachetools import TTLCache
from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from dbos import error as dbos_errors
from sqlalchemy import Connection, text
from tenacity import (
    RetryCallState,
    Retrying,
    retry_if_exception_type,
    retry_if_not_exception_type,
    stop_after_attempt,
    wait_exponential,
)

from foureyes.approvals.request import Origin
from foureyes.common import logs, metrics
from foureyes.runtime import dbos_internals
from foureyes.runtime.crashes import SUSPECT_FROM_START, CrashCounter, KeepsCrashing
from foureyes.runtime.dbos_internals import StoredJob
from foureyes.runtime.work import (
    CallReviewers,
    JobAttempt,
    NextStretch,
    Redraw,
    Resume,
    Timer,
    Work,
    Worker,
    queue_key_of,
)
from foureyes.storage.fence import Claim, LostClaim, current_claim
from foureyes.storage.pipelining import NO_REPLY
from foureyes.storage.store import OUTAGES, Store, after_commit

_log = structlog.get_logger()
T = TypeVar("T")

# These are part of the stored format. DBOS strands the jobs of any other name or version.
NAME = "foureyes"
_URGENT = "foureyes-urgent"
_LONG = "foureyes-long"
_WORKFLOW = "job"
_ON_SCHEDULE = "on_schedule"
_VERSION = "1"

_URGENT_SLOTS = 32
_LONG_SLOTS = 8
# Whoever stores a job wakes its queue. The polls find delayed jobs, and those of a replica that died first.
_POLL_SECONDS = {NAME: 0.5, _URGENT: 2.0, _LONG: 1.0}
_LAST_MOMENTS = 0.2
_LONGEST_PAUSE = 5
_ATTEMPTS_AT_A_FAULT = 2
_TAKEOVERS_TO_WAKE = 5
"""How long a frozen replica is given to wake, in multiples of `state.takeover_after`."""
# DBOS's function for PostgreSQL. Its client would wait for two replies.
_ENQUEUE = text(f"""
    SELECT dbos.enqueue_workflow(
        '{_WORKFLOW}', :queue, ARRAY[CAST(:work AS json)], workflow_id => :job, queue_partition_key => :key,
        authenticated_user => :person, delay_until_epoch_ms => :due,
        app_version => '{_VERSION}', application_name => '{NAME}')""").execution_options(**NO_REPLY)


@dataclass
class _Arrival:
    lock: threading.Lock = field(default_factory=threading.Lock)
    stored: bool = False


class Jobs:
    """Also the `Scheduler` that approvals declares."""

    def __init__(self, store: Store, slots: int) -> None:
        self._store = store
        self._slots = {NAME: slots, _URGENT: _URGENT_SLOTS, _LONG: _LONG_SLOTS}
        self._crashes = CrashCounter(store)
        self._taking, self._stopped = threading.Event(), threading.Event()
        self._running: dict[str, StoredJob | None] = {}
        self._taken: dict[str, StoredJob] = {}
        self._next: dict[Claim, Work] = {}
        self._arrivals: TTLCache[str, _Arrival] = TTLCache(1000, ttl=5)
        self._arrivals_lock = threading.Lock()
        self._client = DBOSClient(
            system_database_engine=store.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=NAME,
            lazy=True,
        )

    def add(self, job: str, work: Work, person: str | None = None, *, seconds: float = 0) -> None:
        """A second job with the same id is dropped. Ids start with a time, which orders them within a second."""
        with self._store.write() as connection:
            self._enqueue(connection, job, work, work.queue_key, person=person, delay=seconds)

    def add_next(self, job: str, work: Work, person: str) -> None:
        """As a job's last act. One with no key of its own turns into this one if it can, and spares it the queue."""
        claim, key = current_claim.get(), work.queue_key
        own = claim and self._running.get(claim.job)
        if not (claim and own and key and own.queue == NAME and own.key in (claim.job, key)):
            self.add(job, work, person)
            return
        with self._store.write() as connection:
            stored = work.model_dump(mode="json")
            changed = dbos_internals.turn_into(self._dbos, connection, claim.job, job, NAME, key, stored)
            if not changed:
                self._enqueue(connection, job, work, key, person=person)
        if changed:
            self._running[claim.job], self._next[claim] = replace(own, key=key), work

    @contextmanager
    def arriving(self, job: str) -> Iterator[bool]:
        """Whether the job is still to be added. Slack sends a mention twice at once, and the twin waits here."""
        with self._arrivals_lock:
            arrival = self._arrivals.setdefault(job, _Arrival())
        with arrival.lock:
            yield not arrival.stored
            arrival.stored = True

    def resume(self, connection: Connection, origin: Origin, number: int) -> None:
        self._enqueue(connection, fresh_id("resume"), Resume(request=number), queue_key_of(origin, number))

    def redraw(self, connection: Connection, number: int) -> None:
        work = Redraw(request=number)
        self._enqueue(connection, fresh_id("redraw"), work, work.queue_key)

    def set_timer(
        self, connection: Connection, origin: Origin, number: int, revision: int, seconds: float, *, chasing: bool
    ) -> None:
        job = f"{time.time():.6f}:{number}.{revision}:{'chase' if chasing else 'expire'}"
        timer = Timer(request=number, revision=revision, chasing=chasing)
        self._enqueue(connection, job, timer, queue_key_of(origin, number), delay=max(seconds, 0.001))

    def recheck(self, connection: Connection, origin: Origin, number: int, check: int, seconds: float) -> None:
        work = Resume(request=number, check=check)
        self._enqueue(connection, fresh_id("recheck"), work, queue_key_of(origin, number), delay=seconds)

    def stretch(self, connection: Connection, number: int, stretch: int, seconds: float) -> None:
        work = NextStretch(request=number, number=stretch)
        self._enqueue(connection, fresh_id("stretch"), work, f"long:{number}", queue=_LONG, delay=seconds)

    def call_reviewers(self, connection: Connection, number: int, revision: int, call: int, seconds: float) -> None:
        work = CallReviewers(request=number, revision=revision, call=call)
        self._enqueue(connection, fresh_id("review"), work, None, delay=seconds)

    def wake_all(self) -> None:
        for queue in self._slots:
            self._wake(queue)

    def queued_by(self, person: str) -> int:
        with self._store.read() as connection:
            return dbos_internals.count_queued_by(connection, NAME, person)

    def unfinished(self, key: str) -> list[str]:
        with self._store.read() as connection:
            return dbos_internals.unfinished(connection, NAME, key)

    def start(self, workers: Sequence[Worker], schedules: Sequence[tuple[str, Work]] = ()) -> None:
        """Each of `schedules` is a cron expression, and the work that one replica then does."""
        by_kind = {kind.model_fields["kind"].default: (kind, worker) for worker in workers for kind in worker.kinds}

        def run(stored: dict[str, Any]) -> None:
            kind, worker = by_kind[stored["kind"]]
            claim = dbos_internals.claim_on(self._store, str(DBOS.workflow_id))
            # Outside DBOS's context, where it would want each effect recorded as a step. A job is never replayed.
            Context().run(self._run, worker, kind.model_validate(stored), claim)

        @DBOS.workflow(name=_WORKFLOW, max_recovery_attempts=None)
        def workflow(stored: dict[str, Any]) -> None:
            run(stored)

        @DBOS.workflow(name=_ON_SCHEDULE, max_recovery_attempts=None)
        def on_schedule(_: datetime, stored: Any) -> None:
            run(stored)

        self._launch()
        DBOS.apply_schedules(
            [
                {
                    "schedule_name": work.kind,
                    "workflow_fn": on_schedule,
                    "schedule": cron,
                    "context": work.model_dump(mode="json"),
                    "queue_name": NAME,
                    "queue_partition_key": work.kind,
                }
                for cron, work in schedules
            ]
        )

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

    def _launch(self) -> None:
        self._engine = self._store.new_engine()
        dbos = self._dbos = DBOS(
            config={
                "name": NAME,
                "system_database_url": self._store.url.render_as_string(hide_password=False),
                "system_database_engine": self._engine,
                "executor_id": self._store.replica,
                "application_version": _VERSION,
                "serializer": DBOSPortableJSONSerializer(),
                "max_executor_threads": sum(self._slots.values()) + 8,
                "use_listen_notify": False,
                # We send no notifications, so this poll asks the store nothing. Stopping waits for its next turn.
                "notification_listener_polling_interval_sec": 0.05,
                "run_migrations": False,
                "log_level": "WARNING",
            }
        )
        for queue, slots in self._slots.items():
            dbos_internals.add_queue(dbos, queue, slots, _POLL_SECONDS[queue])
        dbos_internals.rest_own_queue(dbos)
        dbos_internals.on_job_end(dbos, self._hand_over)
        DBOS.launch()
        dbos_internals.ask_the_store_less(dbos)
        dbos_internals.on_job_taken(dbos, self._taken.__setitem__)
        self._taking.set()

    def _enqueue(
        self,
        connection: Connection,
        job: str,
        work: Work,
        key: str | None,
        *,
        queue: str | None = None,
        person: str | None = None,
        delay: float = 0,
    ) -> None:
        queue, key = queue or (_URGENT if work.is_urgent else NAME), key or job
        if self._store.is_sqlite:
            options = EnqueueOptions(
                workflow_name=_WORKFLOW,
                app_version=_VERSION,
                workflow_id=job,
                queue_name=queue,
                queue_partition_key=key,
            )
            if person:
                options["authenticated_user"] = person
            if delay:
                options["delay_seconds"] = delay
            self._client.enqueue_in_transaction(connection, options, work.model_dump(mode="json"))
        else:
            due = round((time.time() + delay) * 1000) if delay else None
            values = {"job": job, "queue": queue, "key": key, "person": person, "due": due}
            connection.execute(_ENQUEUE, {**values, "work": json.dumps(work.model_dump(mode="json"))})
        if not delay:
            after_commit(connection, partial(self._wake_for, queue, key))

    def _wake_for(self, queue: str, key: str) -> None:
        # Behind a job that runs here it could not start yet, and that job's end wakes the queue.
        if not any(job and (job.queue, job.key) == (queue, key) for job in list(self._running.values())):
            self._wake(queue)

    def _hand_over(self, job: str) -> None:
        if ended := self._running.pop(job, None):
            self._wake(ended.queue)

    def _wake(self, queue: str) -> None:
        # While this replica starts or stops, the job is stored all the same, and its event must be acked.
        with suppress(dbos_errors.DBOSException):
            if self._taking.is_set():
                DBOS.wake_queue(queue)

    def _run(self, worker: Worker, work: Work, claim: Claim) -> None:
        job = claim.job
        current_claim.set(claim)
        self._running[job] = None
        try:
            stored = self._running[job] = self.patiently(worker, lambda: self._look_up(job))
            self._see_through(worker, work, job, stored)
            if following := self._next.pop(claim, None):
                self._see_through(worker, following, job, replace(stored, key=str(following.queue_key)))
            if stored.starts > 1 and claim.drawn and not self._store.is_sqlite:
                self.patiently(worker, lambda: self._check_later(claim.drawn))
        except LostClaim:
            _log.warning("job_taken_over", job=job)
            metrics.JOBS.labels("taken_over").inc()
            if claim.drawn:
                self.patiently(worker, lambda: self._draw_again(claim.drawn))

    def _see_through(self, worker: Worker, work: Work, job: str, stored: StoredJob) -> None:
        structlog.contextvars.bind_contextvars(job=job, conversation=stored.key)
        if not isinstance(work, Timer | NextStretch | CallReviewers) and not (isinstance(work, Resume) and work.check):
            metrics.QUEUE_SECONDS.observe(max(time.time() - stored.stored_at, 0))
        attempts = (JobAttempt(job, stored.stored_at, repeat=number > 1) for number in count(max(stored.starts, 1)))

        def attempt(name: str, task: Callable[[JobAttempt], None]) -> None:
            with self._crashes.counting(name) if stored.starts >= SUSPECT_FROM_START else nullcontext():
                task(next(attempts))

        def once() -> None:
            try:
                self.patiently(worker, lambda: attempt(job, lambda each: self._do(worker, work, each)))
            except Exception as error:
                _log.error("job_failed", **logs.fault(error))
                metrics.JOBS.labels("failed").inc()
                raise

        def give_up(fault: Exception) -> None:
            try:
                self.patiently(
                    worker, lambda: attempt(f"{job}/give-up", lambda each: worker.give_up(work, each, fault))
                )
            except Exception as error:
                _log.error("job_failure_not_reported", **logs.fault(error))

        faults = retry_if_exception_type(Exception) & retry_if_not_exception_type(KeepsCrashing)
        try:
            Retrying(retry=faults, stop=stop_after_attempt(_ATTEMPTS_AT_A_FAULT), reraise=True)(once)
        except Exception as fault:
            give_up(fault)
        else:
            metrics.JOBS.labels("done").inc()

    def _do(self, worker: Worker, work: Work, attempt: JobAttempt) -> None:
        worker.do(work, attempt)
        # An earlier attempt may have broken off with a stale card on show, and this one need not have met the fence.
        if attempt.repeat:
            self._store.check_claim()

    def _draw_again(self, numbers: set[int]) -> None:
        with self._store.write(fenced=False) as connection:
            for number in numbers:
                self.redraw(connection, number)

    def _check_later(self, numbers: set[int]) -> None:
        """The replica that had this job may yet wake, post or edit a card, and die before it can put that right."""
        delay = self._store.takeover_after.total_seconds() * _TAKEOVERS_TO_WAKE
        with self._store.write() as connection:
            for number in numbers:
                work = Redraw(request=number, with_copies=True)
                self._enqueue(connection, fresh_id("redraw"), work, work.queue_key, delay=delay)

    def patiently(self, worker: Worker, task: Callable[[], T]) -> T:
        """Run the task until neither the store nor what the worker waits out is in its way."""

        def note(state: RetryCallState) -> None:
            error = state.outcome.exception() if state.outcome else None
            cause = str(error) if isinstance(error, worker.waits_out) else logs.cause(error)
            _log.warning("job_waits", error=type(error).__name__, cause=cause)
            metrics.JOBS.labels("waited").inc()

        temporary = retry_if_exception_type((*OUTAGES, *worker.waits_out))
        pauses = wait_exponential(0.1, max=_LONGEST_PAUSE)
        return Retrying(retry=temporary, wait=pauses, before_sleep=note, sleep=self._pause)(task)

    def _pause(self, seconds: float) -> None:
        if self._stopped.wait(seconds):
            # DBOS records an Exception as the job's end. This leaves it to be recovered.
            raise SystemExit

    def _look_up(self, job: str) -> StoredJob:
        if taken := self._taken.pop(job, None):
            return taken
        with self._store.read() as connection:
            return dbos_internals.stored_job(connection, job)


def fresh_id(kind: str) -> str:
    return f"{time.time():.6f}:{uuid.uuid4().hex[:8]}:{kind}"
