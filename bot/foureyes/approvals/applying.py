"""Applying one step: exactly once where its tool keeps a receipt, and otherwise at most once."""

from collections.abc import Callable
from dataclasses import dataclass

import structlog
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_before_delay, wait_exponential

from foureyes.approvals import files, freeze, plan, rollouts, schedule, undoing
from foureyes.approvals.plan import Step
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals, faults_as_errors
from foureyes.common import logs
from foureyes.storage.store import OUTAGES
from foureyes_tools import (
    Approved,
    Drifted,
    GuardedTool,
    Outcome,
    OutcomeUnknown,
    Preview,
    Progress,
    ToolError,
    Unavailable,
    Unfinished,
    asked_by,
)
from foureyes_tools.errors import Busy

_log = structlog.get_logger()
CHECK_FIRST = "Check the data before you ask again."


class Frozen(Exception):
    """Writes were frozen before the commit, so the step was rolled back."""


class _StoreAway(Unavailable):
    """The store could not confirm the permission, so the change was rolled back. It is tried until it can."""


@dataclass(frozen=True)
class Attempt:
    approvals: Approvals
    request: Request
    step: Step
    report: Callable[[Progress], None] = lambda progress: None

    def run(self, *, patiently: bool) -> Outcome:
        """Raises `Frozen`, `Drifted`, `OutcomeUnknown` or `ToolError`."""
        tool, permission = self.approvals.guarded_tool(self.request.tool), self.permission()
        try:
            with files.offered(self.approvals, self.request.proposal.files):
                if rollouts.changes_nothing(self.step.preview):
                    return retrying(self.approvals, patiently)(rollouts.pass_over, tool, self.step)
                return retrying(self.approvals, patiently)(tool.run, permission, self.step.arguments)
        except (ToolError, Drifted, OutcomeUnknown, Frozen, Unfinished):
            raise
        except Exception as error:
            # Only the type is told, as the message could hold a secret.
            _log.error("tool_fault", tool=tool.name, request=self.request.id, **logs.fault(error))
            raise ToolFault(f"{tool.name} failed with {type(error).__name__} while it ran. {CHECK_FIRST}") from None

    def permission(self) -> Approved:
        request = self.request
        return Approved(
            self.step.key,
            self.step.preview,
            requester=request.requester,
            approvers=request.revision.voters,
            undoes=undoing.reversed_by(self.approvals, request, self.step) if request.undoes else None,
            confirm=self._confirm,
            stop_requested=self._stop_requested,
            report=self.report,
        )

    def _confirm(self) -> None:
        try:
            with self.approvals.requests.change() as transaction:
                if freeze.stops(self.approvals, transaction, self.request):
                    raise Frozen
        except OUTAGES:
            raise _StoreAway("foureyes could not reach its own store, so nothing was changed.") from None

    def _stop_requested(self) -> bool:
        try:
            progress = self.approvals.requests.get(self.request.id).progress
            now = self.approvals.requests.clock()
            closed = self.step.preview.resumable and schedule.is_closed(self.approvals, self.request, now)
            return bool(progress.stopped_by or progress.paused_by or closed)
        except OUTAGES:
            return False


class ToolFault(Exception):
    """A tool's apply step raised something of its own, so it may have done any part of its work."""


def check_drift(approvals: Approvals, request: Request, preview: Preview) -> None:
    """Raises `Drifted` or `ToolError`. A plan is compared once, before its first step changes what a preview sees."""
    tool, arguments = approvals.tool(request.tool), request.revision.arguments
    if not isinstance(tool, GuardedTool):
        with faults_as_errors(tool), asked_by(request.requester):
            now = tool.preview(arguments)
        if now.location != preview.location:
            raise Drifted("The database is no longer the one that the card showed.")
        if now.plan.get("definition") != preview.plan.get("definition"):
            raise Drifted("The tool has changed since this card was drawn.")
    elif not request.progress.steps:
        whole = Step(0, request.revision.receipt_key, preview, arguments)
        step = plan.steps_of(request, preview)[0] if request.undoes or request.is_rollout else whole
        if rollouts.changes_nothing(step.preview):
            return
        permission = Attempt(approvals, request, step).permission()
        with faults_as_errors(tool):
            retrying(approvals)(tool.check_drift, permission, step.arguments)


def retrying(approvals: Approvals, patiently: bool = True) -> Retrying:
    out_of_time = stop_before_delay(approvals.retry_for if patiently else 0)
    # A database that is restarting is waited for. One that is locked has been waited for already.
    return Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, Unavailable) and not isinstance(error, Busy)),
        stop=lambda attempt: out_of_time(attempt) and not _awaits_store(attempt),
        wait=wait_exponential(0.25, max=2),
        reraise=True,
    )


def _awaits_store(attempt: RetryCallState) -> bool:
    return attempt.outcome is not None and isinstance(attempt.outcome.exception(), _StoreAway)
