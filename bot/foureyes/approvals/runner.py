"""The runner takes a request as far as it can go without people. It reads the store first, so it can be repeated."""

from contextlib import suppress
from functools import partial

from foureyes.approvals import (
    applying,
    break_glass,
    calls,
    files,
    freeze,
    masking,
    plan,
    quorum,
    receipts,
    recording,
    restores,
    revising,
    rollouts,
    schedule,
    stretches,
)
from foureyes.approvals.applying import CHECK_FIRST, Attempt, Frozen, ToolFault
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.plan import Step
from foureyes.approvals.recording import Change
from foureyes.approvals.reports import Reporter
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes.storage.store import riding_out_outages
from foureyes_tools import Drifted, Outcome, OutcomeUnknown, Preview, ToolError, Unavailable

_INTERRUPTED = "The bot was interrupted while this ran"
_UNFINISHED = "The bot failed before this could run. Nothing more was changed."


def advance(approvals: Approvals, request_id: int) -> Request:
    """Returns the request once it waits or has ended. Call it only in a job of the request's origin."""
    return _Run(approvals, request_id).advance()


def run_stretch(approvals: Approvals, request_id: int, number: int) -> None:
    """Go on with a resumable step for some seconds. Call it only in a job of the queue for long work."""
    _Run(approvals, request_id).run_stretch(number)


def recheck(approvals: Approvals, request_id: int, check: int) -> None:
    """Make a scheduled or an unconfirmed request due, unless it has moved on since this check was set."""
    with approvals.requests.change() as transaction:
        request = transaction.get(request_id)
        if request.status == "scheduled":
            schedule.wake(transaction, request, check)
        elif request.status == "unconfirmed" and (doubt := request.progress.doubt) and doubt.checks == check:
            doubt.due = True
            transaction.save(request, visible=False)


def abandon(approvals: Approvals, request_id: int) -> None:
    """End an open request whose job has failed for good. No more of it runs."""
    _Run(approvals, request_id).abandon()


def fail_undecided(approvals: Approvals, request_id: int, why: str) -> None:
    """For a request that cannot be shown to those who would decide it."""
    with approvals.requests.change() as transaction:
        if (request := transaction.get(request_id)).status == "pending":
            transaction.end(request, "failed", outcome=why)


class _Run:
    def __init__(self, approvals: Approvals, request_id: int) -> None:
        self._approvals = approvals
        self._request, self._preview = approvals.requests.with_preview(request_id)
        self._interrupted = self._request.status == "applying"
        """An earlier attempt may have begun the next step."""
        self._doubted = self._request.status == "unconfirmed"
        self._observed: Preview | None = None

    def advance(self) -> Request:
        while self._request.has_work:
            match self._request.status:
                case "revising":
                    self._revise()
                case "approved":
                    self._store(self._last_checks())
                case "applying" if not self._request.is_write:
                    self._store(self._read())
                case "applying" if self._step.preview.resumable:
                    self._store(stretches.hand_over)
                case "applying":
                    self._store(self._apply(again=self._interrupted))
                    self._interrupted = False
                case "unconfirmed":
                    self._store(self._resolve_doubt())
                case _:
                    self._store(self._confirm_that_nothing_ran())
        return self._request

    def run_stretch(self, number: int) -> None:
        if not stretches.is_due(self._request, number):
            return
        change = stretches.Stretch(self._approvals, self._request, self._preview).run()
        # After Pause or Stop another job is waiting, which reads the receipts for itself.
        self._store(lambda transaction, now: change(transaction, now) if stretches.is_due(now, number) else None)

    def abandon(self) -> None:
        request = self._request
        if request.status in ("applying", "unconfirmed") and request.is_write:
            self._store(self._close("The bot failed while this ran", recording.failed(_UNFINISHED)))
        if self._request.is_open:
            self._store(recording.failed(_UNFINISHED))

    @riding_out_outages
    def _store(self, change: Change) -> None:
        """Waits out a restart of the store, because without a receipt this process alone knows the outcome."""
        seen = self._request
        with self._approvals.requests.change() as transaction:
            request = transaction.get(seen.id)
            # It may have been cancelled meanwhile, or this very change may have committed with its reply lost.
            if (request.status, len(request.progress.steps)) == (seen.status, len(seen.progress.steps)):
                change(transaction, request)
        self._request = request

    @property
    def _step(self) -> Step:
        return plan.steps_left(self._request, self._preview)[0]

    def _revise(self) -> None:
        approvals, request = self._approvals, self._request
        # A new preview of a change that has run would describe running it twice.
        if restores.may_be_forgotten(approvals, request) and not request.open_amendment:
            with suppress(ToolError, OutcomeUnknown):
                if (found := restores.look(approvals, request, self._preview)).steps:
                    self._store(partial(restores.note, self._preview, found))
                    return
        revising.revise(approvals, request, self._preview, self._observed)
        self._request, self._preview = approvals.requests.with_preview(request.id)
        self._observed = None

    def _last_checks(self) -> Change:
        approvals, request = self._approvals, self._request
        try:
            if request.progress.wait:
                approvals.people.require_member(request.requester)
            if request.is_call:
                approvals.require_access(request)
            approvals.require_not_denied(request)
            voted = quorum.is_met(approvals.policy, request, approvals.roster_for(request), self._voters_still_here())
            if not (voted or break_glass.stands_in_for_votes(approvals, request)):
                raise Drifted("Its votes no longer satisfy the policy.")
            if restores.may_be_forgotten(approvals, request) and (change := self._check_forgotten()):
                return change
            if request.is_call:
                masking.require_current(approvals, request, self._preview)
                applying.check_drift(approvals, request, self._preview)
        except Drifted as drift:
            return partial(recording.drifted, why=str(drift))
        except Unavailable as error:
            return self._out_of_reach(error)
        except ToolError as error:
            return recording.failed(str(error))
        return partial(recording.start, approvals)

    def _check_forgotten(self) -> Change | None:
        """A step's own receipt keeps it from running twice. This finds what no such receipt would stop."""
        approvals, request, preview = self._approvals, self._request, self._preview
        patiently, steps = applying.retrying(approvals), plan.steps_left(request, preview)
        if len(steps) > 1 and not all(receipts.is_kept(approvals, request, step) for step in steps):
            try:
                if (found := patiently(restores.look, approvals, request, preview)).steps:
                    return partial(restores.note, preview, found)
            except OutcomeUnknown as error:
                raise Drifted(str(error)) from None
        others = patiently(restores.other_runs, approvals, request)
        return partial(recording.another_revision_ran, others) if others else None

    def _voters_still_here(self) -> list[str]:
        found = []
        for voter in self._request.revision.voters:
            with suppress(NotAllowed):
                self._approvals.people.require_member(voter)
                found.append(voter)
        return found

    def _read(self) -> Change:
        request = self._request
        if not request.is_call:
            return partial(recording.was_read, result=None)
        try:
            arguments = request.revision.arguments
            with files.offered(self._approvals, request.proposal.files):
                result = calls.read(self._approvals, request.origin, request.requester, request.tool, arguments)
        except ToolError as error:
            return recording.failed(str(error))
        return partial(recording.was_read, result=result)

    def _apply(self, *, again: bool) -> Change:
        step = self._step
        if again and not step.preview.exactly_once:
            return recording.unknown(f"{_INTERRUPTED}, and it will not run again. {CHECK_FIRST}")
        approvals, request = self._approvals, self._request
        late = again and schedule.is_out_of_time(approvals, request, approvals.requests.clock())
        if late and receipts.is_kept(approvals, request, step):
            # It may not start now, so only its receipt is looked for.
            return partial(recording.in_doubt, why=f"{_INTERRUPTED}.", at_once=True)
        try:
            attempt = Attempt(approvals, request, step, Reporter(approvals.requests, request))
            return self._ran(attempt.run(patiently=not again))
        except Frozen:
            return freeze.hold
        except Drifted as drift:
            return self._after_drift(step, drift)
        except OutcomeUnknown as error:
            if not step.preview.exactly_once:
                return recording.unknown(str(error))
            # A lost reply is usually a passing thing, so the first check follows at once.
            at_once, self._doubted = not self._doubted, True
            return partial(recording.in_doubt, why=str(error), at_once=at_once)
        except Unavailable as error:
            if again:
                return partial(recording.in_doubt, why=f"It may have run. {error}", at_once=False)
            return self._out_of_reach(error)
        except ToolError as error:
            return self._close(_INTERRUPTED, recording.failed(str(error))) if again else recording.failed(str(error))
        except ToolFault as fault:
            if receipts.is_kept(approvals, request, step):
                return self._close(
                    str(fault), recording.failed("The tool failed, and its receipt shows that nothing ran.")
                )
            return recording.unknown(str(fault))

    def _out_of_reach(self, error: Unavailable) -> Change:
        if self._request.is_rollout and self._request.has_changed:
            return recording.failed(str(error))
        return partial(revising.ask_again, self._approvals, why=str(error))

    def _after_drift(self, step: Step, drift: Drifted) -> Change:
        # A new preview would be of the whole plan, so once that has begun only the step's own will do.
        request = self._request
        stuck = request.has_begun and not drift.preview and (request.undoes or not request.is_rollout)
        if stuck or rollouts.stops_at_drift(request, step):
            return recording.failed(str(drift))
        self._observed = drift.preview and plan.with_step(self._preview, step.index, drift.preview)
        return partial(recording.drifted, why=str(drift))

    def _ran(self, outcome: Outcome) -> Change:
        return partial(recording.ran, self._approvals, self._preview, self._step, outcome)

    def _resolve_doubt(self) -> Change:
        approvals, request, step = self._approvals, self._request, self._step
        if by := request.progress.doubt and request.progress.doubt.closed_by:
            return self._close("Its database still cannot be asked", partial(recording.never_ran, by=by))
        if not receipts.is_kept(approvals, request, step):
            # The tool takes effect once for each key, so calling it again is the way to ask.
            return self._apply(again=True)
        try:
            outcome = receipts.find(approvals, request, step)
        except (ToolError, OutcomeUnknown):
            return partial(recording.in_doubt, why=request.progress.outcome, at_once=False)
        return self._ran(outcome) if outcome else recording.try_again

    def _close(self, why_unknown: str, if_it_never_ran: Change) -> Change:
        """End the step without running it again. It is unknown only if its receipt cannot be read."""
        step = self._step
        with suppress(ToolError, OutcomeUnknown):
            if receipts.is_kept(self._approvals, self._request, step):
                outcome = receipts.find(self._approvals, self._request, step)
                return self._ran(outcome) if outcome else if_it_never_ran
        said = why_unknown.endswith(CHECK_FIRST)
        return recording.unknown(
            why_unknown if said else f"{why_unknown}, and nothing can say whether it did. {CHECK_FIRST}"
        )

    def _confirm_that_nothing_ran(self) -> Change:
        found = None
        with suppress(ToolError, OutcomeUnknown):
            found = restores.look(self._approvals, self._request, self._preview)
        return partial(restores.note, self._preview, found)
