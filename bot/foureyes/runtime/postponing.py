"""Waiting out an outage of the checkpoints' server.

A job that waited in place would hold a slot, and keep its conversation's approvals and timers behind it. So it ends,
and leaves a delayed job that carries on under its name.
"""

from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import structlog

from foureyes.common import metrics
from foureyes.runtime import dbos_internals
from foureyes.runtime.jobs import Jobs
from foureyes.runtime.work import JobAttempt, Work, Worker
from foureyes.storage.checkpoints import Checkpoints, CheckpointsUnavailable, waits_its_turn
from foureyes.storage.store import Store

_log = structlog.get_logger()
_MARK = ":postponed:"
_PAUSES = (0.5, 1, 1, 2, 2, 3, 5, 5, 10)


class Postponed(Work):
    kind: Literal["postponed"] = "postponed"
    work: dict[str, Any]
    job: str
    stored_at: float
    line: str
    needs: str = ""
    """The conversation whose checkpoint was out of reach."""
    times: int = 0

    @property
    def queue_key(self) -> str:
        return self.line

    @property
    def name(self) -> str:
        """What the ids of its jobs start with. These sort as the first jobs did."""
        return f"{self.stored_at:017.6f}:{self.job}{_MARK}"


class Postponing:
    """Around a worker whose jobs read checkpoints."""

    def __init__(self, worker: Worker, jobs: Jobs, store: Store, checkpoints: Checkpoints) -> None:
        self._worker, self._jobs, self._store, self._checkpoints = worker, jobs, store, checkpoints
        self._by_kind = {kind.model_fields["kind"].default: kind for kind in worker.kinds}
        self.kinds: Sequence[type[Work]] = (*worker.kinds, Postponed)
        # Only `give_up` lets it through.
        self.waits_out: tuple[type[Exception], ...] = (*worker.waits_out, CheckpointsUnavailable)

    def do(self, work: Work, attempt: JobAttempt) -> None:
        asking = waits_its_turn.set(partial(self._is_behind, work, attempt))
        try:
            # A look that asks Slack nothing, as most will be in vain.
            if isinstance(work, Postponed):
                self._checkpoints.read(work.needs)
            self._worker.do(*self._original(work, attempt))
        except CheckpointsUnavailable as error:
            _log.warning("job_postponed", cause=str(error))
            metrics.JOBS.labels("waited").inc()
            last = self._as_postponed(work, attempt)
            later = last.model_copy(update={"needs": error.conversation, "times": last.times + 1})
            self._jobs.add(f"{later.name}{later.times}", later, seconds=_PAUSES[min(last.times, len(_PAUSES) - 1)])
        finally:
            waits_its_turn.reset(asking)

    def give_up(self, work: Work, attempt: JobAttempt, error: Exception) -> None:
        self._worker.give_up(*self._original(work, attempt), error)

    def _original(self, work: Work, attempt: JobAttempt) -> tuple[Work, JobAttempt]:
        if not isinstance(work, Postponed):
            return work, attempt
        first = self._by_kind[work.work["kind"]].model_validate(work.work)
        return first, JobAttempt(work.job, work.stored_at, repeat=True, postponed=True)

    def _as_postponed(self, work: Work, attempt: JobAttempt) -> Postponed:
        if isinstance(work, Postponed):
            return work
        with self._store.read() as connection:
            line = dbos_internals.stored_job(connection, attempt.job).key
        return Postponed(work=work.model_dump(mode="json"), job=attempt.job, stored_at=attempt.stored_at, line=line)

    def _is_behind(self, work: Work, attempt: JobAttempt) -> bool:
        """Messages keep their order, although the server may come back between their tries."""
        own = self._as_postponed(work, attempt)
        return any(_MARK in job and job < own.name for job in self._jobs.unfinished(own.line))
