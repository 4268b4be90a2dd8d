"""What `pending` and the Home tab list for one person."""

from dataclasses import dataclass

from foureyes.approvals import quorum
from foureyes.approvals.office import Office
from foureyes.approvals.request import OPEN, Request
from foureyes.storage.tables import requests

_SEARCHED = 500
"""How many of the newest requests are looked through for each list."""


@dataclass(frozen=True)
class Overview:
    waiting: list[Request]
    asked: list[Request]
    recent: list[Request]
    frozen_by: str | None


def overview(office: Office, user: str) -> Overview:
    reviewed = requests.c.purpose.in_(["call", "held"])
    with office.ledger.read() as reader:
        pending = reader.find(requests.c.status == "pending", reviewed, limit=_SEARCHED)
        asked = reader.find(requests.c.requester == user, requests.c.status.in_(OPEN), limit=_SEARCHED)
        ended = reader.find(
            requests.c.status.in_(["applied", "unknown"]), requests.c.purpose == "call", limit=_SEARCHED
        )
        frozen_by = reader.frozen_by()
    waiting = [request for request in pending if _awaits(office, request, user)]
    return Overview(
        waiting=waiting,
        asked=[request for request in asked if request.purpose != "call" or _may_use(office, request, user)],
        recent=[request for request in ended if request.facts.risk != "read" and _may_see(office, request, user)],
        frozen_by=frozen_by,
    )


def _awaits(office: Office, request: Request, user: str) -> bool:
    if user in quorum.voters(request) or (request.purpose == "call" and not _may_use(office, request, user)):
        return False
    if user == request.requester and not office.policy.self_approval:
        return request.author != user
    return user in office.roster_for(request).members(quorum.terms_for(office.policy, request).approvers)


def _may_use(office: Office, request: Request, user: str) -> bool:
    tool, reach = office.tools.get(request.tool), office.access.databases.get(request.database or "")
    if reach and office.people.roster(reach.users).covers(reach.users, user):
        return True
    return tool is not None and office.access.allows(user, None, tool, request.database)


def _may_see(office: Office, request: Request, user: str) -> bool:
    """A tool with neither database nor users is open to all, but that does not make others' calls public."""
    guarded = request.database is not None or request.tool in office.access.tool_users
    involved = user == request.requester or user in quorum.voters(request)
    return (guarded or involved) and _may_use(office, request, user)
