"""What `pending` lists for one person."""

from dataclasses import dataclass

from foureyes.approvals import quorum
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals

_SEARCHED = 500
"""How many of the newest requests are looked through for each list."""


@dataclass(frozen=True)
class Overview:
    waiting: list[Request]
    asked: list[Request]
    recent: list[Request]
    frozen_by: str | None


def overview(approvals: Approvals, user: str) -> Overview:
    with approvals.requests.read() as queries:
        pending, asked = queries.with_status("pending", limit=_SEARCHED), queries.open_by(user, _SEARCHED)
        ended, frozen_by = queries.changes(_SEARCHED), queries.frozen_by()
    waiting = [request for request in pending if _awaits(approvals, request, user)]
    return Overview(
        waiting=waiting,
        asked=[request for request in asked if not request.is_call or _may_use(approvals, request, user)],
        recent=[request for request in ended if _may_see(approvals, request, user)],
        frozen_by=frozen_by,
    )


def _awaits(approvals: Approvals, request: Request, user: str) -> bool:
    if user in request.revision.voters or (request.is_call and not _may_use(approvals, request, user)):
        return False
    if user == request.requester and not approvals.policy.self_approval:
        return request.revision.author != user
    return user in approvals.roster_for(request).members(quorum.terms_for(approvals.policy, request).approvers)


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
