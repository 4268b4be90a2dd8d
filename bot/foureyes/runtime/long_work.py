"""Doing the jobs of the queue for long work. They post nothing: cards are redrawn, and origins told, by other jobs."""

from collections.abc import Sequence

from foureyes.approvals import runner
from foureyes.approvals.service import Approvals
from foureyes.runtime.work import JobAttempt, NextStretch, Work


class StretchWorker:
    kinds: Sequence[type[Work]] = (NextStretch,)

    def __init__(self, approvals: Approvals, waits_out: tuple[type[Exception], ...]) -> None:
        self._approvals = approvals
        self.waits_out = waits_out

    def do(self, work: NextStretch, attempt: JobAttempt) -> None:
        runner.run_stretch(self._approvals, work.request, work.number)

    def give_up(self, work: NextStretch, attempt: JobAttempt, error: Exception) -> None:
        runner.abandon(self._approvals, work.request)
        with self._approvals.requests.change() as transaction:
            transaction.resume(transaction.get(work.request).origin, work.request)
