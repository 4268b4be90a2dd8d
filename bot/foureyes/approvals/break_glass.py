"""Breaking the glass: a requester runs one revision with no approval, and an approver reviews that afterwards.

It stands in for the votes and for nothing else, so the runner makes every other check as usual.
"""

from foureyes.approvals import decisions, freeze, lifecycle, on_call, quorum
from foureyes.approvals.decisions import Click
from foureyes.approvals.people import NotAllowed, Roster
from foureyes.approvals.queries import Queries
from foureyes.approvals.repository import Repository
from foureyes.approvals.request import BreakGlass, Request
from foureyes.approvals.service import Approvals
from foureyes_tools import Drifted
from foureyes_tools.contract import BadArguments

REMIND_AFTER_SECONDS = 24 * 3600


def is_offered(approvals: Approvals, request: Request) -> bool:
    """Whether its card has the button while no freeze holds it. Whoever can approve it alone has no need of one."""
    if request.status != "pending" or not on_call.may_break(approvals, request):
        return False
    return not quorum.is_met(approvals.policy, request, approvals.roster_for(request), [request.requester])


def check(approvals: Approvals, click: Click) -> None:
    """Before the form opens. Its submit is checked again."""
    with decisions.audited(approvals, click, "break_glass"):
        request, roster = decisions.look_up(approvals, click), _fresh_roster(approvals)
        with approvals.requests.read() as queries:
            _require(approvals, queries, click, request, roster)


def press(approvals: Approvals, click: Click, reason: str) -> None:
    """The decision, its audit entry, the run and the call to the approvers commit together."""
    with decisions.audited(approvals, click, "break_glass"):
        decisions.look_up(approvals, click)
        roster = _fresh_roster(approvals)
        with approvals.requests.change() as transaction:
            request = transaction.get(click.request)
            _require(approvals, transaction, click, request, roster)
            if not any(map(str.isalnum, reason)):
                raise BadArguments("Break glass", {"reason": "Say why this cannot wait for an approver."})
            broken = BreakGlass(revision=request.revision.number, at=transaction.now, reason=reason.strip())
            request.breaks.append(broken)
            request.progress.decided_at, request.progress.decided_by = transaction.now, click.user
            if request.origin.private:
                # Nobody can review a card that is in someone else's direct messages.
                request.audience = "approvers"
            lifecycle.move(request, "approved")
            request.progress.audit_hash = transaction.record("break_glass", click.user, request, reason=broken.reason)
            transaction.save(request)
            transaction.set_unreviewed(request.id, True)
            transaction.call_reviewers(request.id, broken.revision, 0, 0)
            transaction.resume(request.origin, request.id)


def stands_in_for_votes(approvals: Approvals, request: Request) -> bool:
    """Just before a run. Raises `Drifted` if the glass was broken on this revision, and could not be now."""
    if request.broken_glass is None:
        return False
    approvals.people.require_member(request.requester)
    if not on_call.may_break(approvals, request):
        raise Drifted("Its requester may no longer break the glass on it.")
    return True


def review(approvals: Approvals, click: Click) -> None:
    """The click's revision is that of the last break which the person was shown."""
    with decisions.audited(approvals, click, "review"):
        names = on_call.reviewers(approvals, decisions.look_up(approvals, click))
        roster = approvals.people.roster(names, fresh=True)
        with approvals.requests.change() as transaction:
            request = transaction.get(click.request)
            if not (unreviewed := request.unreviewed):
                state = "has been reviewed already" if request.breaks else "needs no review"
                raise NotAllowed(f"Request {request.id} {state}. This changed nothing.")
            if click.user == request.requester:
                raise NotAllowed("You broke the glass, so someone else must review it. Nothing was changed.", names)
            roster.require(names, click.user, "Only an approver of this request can review it. Nothing was changed.")
            if click.revision not in (None, unreviewed[-1].revision):
                raise NotAllowed(
                    f"The glass was broken again on request {request.id}. Nothing was changed. Read its card again."
                )
            for each in unreviewed:
                each.reviewed_by, each.reviewed_at = click.user, transaction.now
            revisions = [each.revision for each in unreviewed]
            request.progress.audit_hash = transaction.record("review", click.user, request, revisions=revisions)
            transaction.save(request)
            transaction.set_unreviewed(request.id, False)
            transaction.redraw(request.id)


def take_call(requests: Repository, request_id: int, revision: int, call: int) -> tuple[Request, BreakGlass] | None:
    """What to call the approvers about, if anything. Call 0 is the first, and each sets the next day's, once."""
    with requests.change() as transaction:
        request = transaction.get(request_id)
        broken = next(each for each in request.breaks if each.revision == revision)
        # The last break's reminders speak for the earlier ones.
        reminds = broken is request.breaks[-1] and broken.reviewed_by is None
        if reminds and broken.calls == call:
            broken.calls += 1
            transaction.save(request, visible=False)
            transaction.call_reviewers(request.id, revision, broken.calls, REMIND_AFTER_SECONDS)
        return (request, broken) if reminds or call == 0 else None


def _require(approvals: Approvals, queries: Queries, click: Click, request: Request, roster: Roster) -> None:
    decisions.require_status("approve", request, approvals.requests.clock())
    click.require_revision(request.revision.number)
    if click.user != request.requester:
        raise NotAllowed("Only its requester can break the glass on a request. Nothing ran.")
    if why := on_call.why_not(approvals.policy, request):
        raise NotAllowed(f"{why} Nothing ran.")
    refusal = "You are not in `approvals.break_glass`, so nothing ran. The request still waits for an approver."
    roster.require(approvals.policy.break_glass, click.user, refusal)
    if freeze.stops(approvals, queries, request):
        message = "Writes are frozen, and breaking the glass does not lift that. Nothing ran. It takes `unfreeze`."
        raise NotAllowed(message, approvals.policy.approvers)


def _fresh_roster(approvals: Approvals) -> Roster:
    return approvals.people.roster(approvals.policy.break_glass, fresh=True)
