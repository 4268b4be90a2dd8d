"""What `pending` lists for one person."""

from dataclasses import dataclass

from foureyes.approvals import on_call, quorum
from foureyes.approvals.lifecycle import WAITING
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals

_SEARCHED = 500
"""How many of the last calls are looked through for recent changes."""


@dataclass(frozen=True)
class Overview:
    """Open requests come oldest first, and changes latest first."""

    waiting: list[Request]
    asked: list[Request]
    recent: list[Request]
    frozen_by: str | None
    to_review: list[tuple[Request, bool]]
    """Each with whether the person may see its statement."""


def overview(approvals: Approvals, user: str) -> Overview:
    with approvals.requests.read() as queries:
        pending, asked = queries.with_status(*WAITING)[::-1], queries.open_by(user)[::-1]
        ended, frozen_by = queries.changes(_SEARCHED), queries.frozen_by()
        unreviewed = queries.unreviewed()[::-1]
    waiting = [request for request in pending if _awaits(approvals, request, user)]
    return Overview(
        waiting=waiting,
        asked=[request for request in asked if not request.is_call or _may_use(approvals, request, user)],
        recent=[request for request in ended if _may_see(approvals, request, user)],
        frozen_by=frozen_by,
        to_review=[(each, _may_use(approvals, each, user)) for each in unreviewed if _reviews(approvals, each, user)],
    )


def _reviews(approvals: Approvals, request: Request, user: str) -> bool:
    names = on_call.reviewers(approvals, request)
    return user != request.requester and approvals.people.roster(names).covers(names, user)


def _awaits(approvals: Approvals, request: Request, user: str) -> bool:
    """What a freeze holds, or is unconfirmed, waits for its approvers whether or not they voted."""
    pending = request.status == "pending"
    if (pending and user in request.revision.voters) or (request.is_call and not _may_use(approvals, request, user)):
        return False
    if user == request.requester and not quorum.allows_self_approval(approvals.policy, request):
        own = quorum.own_vote_approvers(approvals.policy, request)
        return pending and (request.revision.author != user or approvals.people.roster(own).covers(own, user))
    approvers = quorum.terms_for(approvals.policy, request).approvers or list(approvals.policy.approvers)
    return user in approvals.people.roster(approvers).members(approvers)


def _may_use(approvals: Approvals, request: Request, user: str) -> bool:
    tool, access = approvals.tools.get(request.tool), approvals.access.databases.get(request.database or "")
    if access and approvals.people.roster(access.users).covers(access.users, user):
        return True
    return tool is not None and approvals.access.allows(user, None, tool, request.database)


def _may_see(approvals: Approvals, request: Request, user: str) -> bool:
    """A tool with neither database nor users is open to all, but that does not make others' calls public."""
    guarded = request.database is not None or request.tool in approvals.access.tool_users
    involved = user == request.requester or user in request.revision.voters
    return (guarded or involved) and _may_use(approvals, request, user)
