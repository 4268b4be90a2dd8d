"""Applying a resumable step, such as a change in batches. Each stretch of it is one job on the queue for long work."""

from functools import partial

from foureyes.approvals import (
    assessing,
    change_index,
    freeze,
    lifecycle,
    plan,
    proposing,
    receipts,
    recording,
    schedule,
)
from foureyes.approvals.applying import Attempt, Frozen, ToolFault
from foureyes.approvals.recording import Change
from foureyes.approvals.reports import Reporter
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Report, Request
from foureyes.approvals.service import Approvals
from foureyes_tools import Drifted, Outcome, OutcomeUnknown, Preview, Progress, ToolError, Unavailable, Unfinished

_AFTER_AN_OUTAGE = 2.0


def hand_over(transaction: Transaction, request: Request, seconds: float = 0) -> None:
    """Set the job for the next stretch. Any that was set earlier then does nothing."""
    progress = request.progress
    if news := not progress.in_stretches:
        change_index.expect(transaction, request, transaction.now)
    progress.in_stretches = progress.in_background = True
    progress.stretch += 1
    transaction.stretch(request.id, progress.stretch, seconds)
    transaction.save(request, visible=news)


def is_due(request: Request, number: int) -> bool:
    return request.status == "applying" and request.progress.in_stretches and request.progress.stretch == number


class Stretch:
    def __init__(self, approvals: Approvals, request: Request, preview: Preview) -> None:
        self._approvals, self._request, self._preview = approvals, request, preview
        self._step = plan.steps_left(request, preview)[0]
        self._reporter = Reporter(approvals.requests, request)
        self._so_far: Outcome | None = None

    def run(self) -> Change:
        if interruption := self._interruption():
            return self._leave(interruption)
        try:
            self._approvals.require_access(self._request)
            self._approvals.require_not_denied(self._request)
            attempt = Attempt(self._approvals, self._request, self._step, self._reporter)
            return self._ran(attempt.run(patiently=False))
        except Unfinished as unfinished:
            self._reporter.show()
            return partial(hand_over, seconds=unfinished.seconds)
        except Frozen:
            return self._leave(partial(_pause, by_freeze=True))
        except (Unavailable, OutcomeUnknown):
            return self._wait_for_database()
        except Drifted as drift:
            return self._after_drift(drift)
        except (ToolError, ToolFault) as error:
            return self._leave(recording.failed(str(error)))

    def _interruption(self) -> Change | None:
        progress = self._request.progress
        if progress.stopped_by:
            return recording.failed("It was stopped.")
        if progress.paused_by:
            return _pause
        with self._approvals.requests.read() as queries:
            if freeze.stops(self._approvals, queries, self._request):
                return partial(_pause, by_freeze=True)
        if schedule.is_closed(self._approvals, self._request, self._approvals.requests.clock()):
            return partial(schedule.wait, self._approvals)
        return None

    def _ran(self, outcome: Outcome) -> Change:
        return self._back_to_runner(partial(recording.ran, self._approvals, self._preview, self._step, outcome))

    def _leave(self, change: Change) -> Change:
        """Only the receipts can say how far it got, and the card must say so whenever it is not running."""
        try:
            self._so_far = found = receipts.find(self._approvals, self._request, self._step)
        except Unavailable:
            return self._wait_for_database()
        except (ToolError, OutcomeUnknown) as error:
            why = str(error)
            if isinstance(error, OutcomeUnknown) and not self._request.progress.stopped_by:
                return self._wait_for_database()
            return self._back_to_runner(lambda transaction, request: transaction.end(request, "unknown", outcome=why))
        if found and not found.unfinished:
            return self._ran(found)
        return self._back_to_runner(partial(self._note_so_far, change))

    def _note_so_far(self, change: Change, transaction: Transaction, request: Request) -> None:
        if found := self._so_far:
            receipts.note_step(transaction, request, self._step, found)
            if found.unfinished:
                request.progress.report = Report(progress=found.unfinished, at=transaction.now)
        change(transaction, request)

    def _back_to_runner(self, change: Change) -> Change:
        def store(transaction: Transaction, request: Request) -> None:
            request.progress.in_stretches, request.progress.stretch = False, request.progress.stretch + 1
            change(transaction, request)
            transaction.resume(request.origin, request.id)

        return store

    def _wait_for_database(self) -> Change:
        shown = self._request.progress.report
        known = self._reporter.latest or (shown.progress if shown else Progress())
        self._reporter.latest = Progress(
            f"Waiting for {self._request.next_database} to answer.", known.done, known.total
        )
        self._reporter.show()
        return partial(hand_over, seconds=_AFTER_AN_OUTAGE)

    def _after_drift(self, drift: Drifted) -> Change:
        """With a preview of the rest, it asks again and then goes on from where it is."""
        if drift.preview is None:
            return self._leave(partial(_drifted_unless_begun, why=str(drift)))
        revised = self._request.model_copy(deep=True)
        try:
            preview = assessing.assess(
                self._approvals, revised, plan.with_step(self._preview, self._step.index, drift.preview)
            )
        except ToolError as error:
            return self._leave(recording.failed(f"{drift} {error}"))
        return self._leave(partial(self._ask_again, revised, preview, str(drift)))

    def _ask_again(
        self, revised: Request, preview: Preview, why: str, transaction: Transaction, request: Request
    ) -> None:
        revision = request.revision = revised.revision
        revision.number, revision.asks_again, request.audience = revision.number + 1, why, revised.audience
        lifecycle.move(request, "revising")
        lifecycle.move(request, "pending")
        assessing.set_terms(self._approvals, transaction, request, preview)
        transaction.save(request, preview)
        proposing.record_revision(transaction, "revision", None, request, preview)


def _drifted_unless_begun(transaction: Transaction, request: Request, why: str) -> None:
    if request.has_begun:
        recording.failed(why)(transaction, request)
    else:
        recording.drifted(transaction, request, why)


def _pause(transaction: Transaction, request: Request, *, by_freeze: bool = False) -> None:
    lifecycle.move(request, "paused")
    if by_freeze:
        transaction.record("hold", None, request)
    transaction.save(request)
    transaction.redraw(request.id)
