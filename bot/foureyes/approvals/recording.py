"""Storing what came of a try at a request. The slow work is done first, and returns one of these as a `Change`."""

from collections.abc import Callable

from foureyes.approvals import change_index, freeze, lifecycle, plan, receipts, restores, schedule
from foureyes.approvals.plan import Step
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Doubt, Request
from foureyes.approvals.service import Approvals
from foureyes_tools import Outcome, Preview, Result

Change = Callable[[Transaction, Request], None]
"""Made under the lock, to the request as it is stored then."""

_LONGEST_PAUSE = 60
_UNDONE_SINCE = "This ran before the store was restored, and has been undone since. Ask again if it is still wanted."


def start(approvals: Approvals, transaction: Transaction, request: Request) -> None:
    """Commits `applying` before the tool is called."""
    if schedule.holds_back(approvals, transaction, request):
        return
    if freeze.stops(approvals, transaction, request):
        freeze.hold(transaction, request)
        return
    lifecycle.move(request, "applying")
    request.progress.started_at, request.progress.report = transaction.now, None
    request.progress.in_stretches = False
    transaction.save(request)


def ran(
    approvals: Approvals, preview: Preview, step: Step, outcome: Outcome, transaction: Transaction, request: Request
) -> None:
    if outcome.undone:
        request.progress.receipts = "checked"
        transaction.end(request, "failed", outcome=_UNDONE_SINCE)
        return
    receipts.note_step(transaction, request, step, outcome)
    doubt, request.progress.doubt, request.progress.report = request.progress.doubt, None, None
    if outcome.unfinished:
        transaction.end(request, "failed", outcome="The bot failed while this ran.")
        return
    if not plan.steps_left(request, preview):
        receipts.end_as_applied(transaction, request)
        return
    transaction.record("step", None, request, step=step.index + 1, summary=outcome.summary)
    if by := request.progress.stopped_by or (doubt and doubt.closed_by):
        transaction.end(request, "failed", by, "It was stopped.")
    elif by := request.progress.token_revoked_by:
        transaction.end(request, "failed", by, "Its token was revoked.")
    elif freeze.stops(approvals, transaction, request):
        freeze.hold(transaction, request)
    else:
        if request.status == "unconfirmed":
            lifecycle.move(request, "applying")
        if schedule.is_closed(approvals, request, transaction.now):
            schedule.wait(approvals, transaction, request)
        else:
            transaction.save(request)


def try_again(transaction: Transaction, request: Request) -> None:
    doubt, request.progress.doubt, request.progress.outcome = request.progress.doubt, None, ""
    if doubt and doubt.closed_by:
        never_ran(transaction, request, doubt.closed_by)
    else:
        lifecycle.move(request, "approved")
        transaction.save(request)


def was_read(transaction: Transaction, request: Request, result: Result | None) -> None:
    if result:
        transaction.keep_rows(request, 0, result)
    transaction.end(request, "applied", approvers=request.revision.voters, summary=None)


def failed(why: str) -> Change:
    """Its next step failed or was stopped. A rollout says where, and may go on later."""

    def end(transaction: Transaction, request: Request) -> None:
        where, stopped_by = "", request.progress.stopped_by
        if request.is_rollout:
            where = f"It stopped at {request.next_database}: "
            request.progress.failed_at = None if stopped_by else transaction.now
        transaction.end(request, "failed", stopped_by, where + why)

    return end


def unknown(why: str) -> Change:
    def end(transaction: Transaction, request: Request) -> None:
        doubt = request.progress.doubt
        change_index.expect(transaction, request, transaction.now)
        transaction.end(request, "unknown", doubt.closed_by if doubt else None, why)

    return end


def never_ran(transaction: Transaction, request: Request, by: str) -> None:
    transaction.decide(request, by)
    request.progress.receipts = "checked"
    transaction.end(request, "cancelled", by)


def another_revision_ran(found: dict[str, str], transaction: Transaction, request: Request) -> None:
    restores.note_other_runs(transaction, request, found)
    drifted(transaction, request, "Its approvers did not know that another revision had run.")


def drifted(transaction: Transaction, request: Request, why: str) -> None:
    lifecycle.move(request, "revising")
    request.revision.asks_again, request.amendment, request.progress.doubt = why, None, None
    transaction.record("drift", None, request)
    transaction.save(request)


def in_doubt(transaction: Transaction, request: Request, why: str, at_once: bool) -> None:
    progress, news = request.progress, request.status != "unconfirmed"
    if news:
        lifecycle.move(request, "unconfirmed")
        progress.doubt, progress.outcome = Doubt(), why
        transaction.record("unconfirmed", None, request)
        change_index.expect(transaction, request, transaction.now)
    doubt = progress.doubt
    assert doubt is not None
    # Someone may have closed it while this check ran.
    doubt.checks, doubt.due = doubt.checks + 1, at_once or doubt.closed_by is not None
    if not doubt.due:
        pause = min(2 ** min(doubt.checks, 10) / 4, _LONGEST_PAUSE)
        transaction.recheck(request.origin, request.id, doubt.checks, pause)
    transaction.save(request, visible=news)
