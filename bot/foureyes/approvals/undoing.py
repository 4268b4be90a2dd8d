"""Whether a finished request can be undone. The undo itself is a request like any other."""

from foureyes.approvals.office import Office
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import OPEN, Request
from foureyes.common.values import spoken

TOOL = "undo"
"""The call that the `undo` command makes. The model is never offered it."""


def until(office: Office, request: Request) -> float | None:
    return request.ended_at + office.undo_for.total_seconds() if request.ended_at and office.undo_for else None


def undoable(office: Office, request_id: int, user: str, channel: str) -> Request:
    """The request, if this person may ask here to undo it. Raises `NotAllowed` otherwise."""
    request = office.ledger.get(request_id)
    if request.purpose != "call" or request.facts.risk == "read":
        raise NotAllowed(f"Request {request_id} changed no data, so there is nothing to undo.")
    office.access.require(user, channel, office.tool(request.tool), request.database)
    if request.status != "applied":
        hint = " Use `cancel` to withdraw it." if request.is_open else ""
        raise NotAllowed(f"Request {request_id} is {request.status}, not applied, so it cannot be undone.{hint}")
    if not request.undoable:
        _, preview = office.ledger.with_preview(request_id)
        raise NotAllowed(f"Request {request_id} cannot be undone, as its card said. {preview.no_undo or ''}".strip())
    if office.undo_for and office.ledger.clock() > (until(office, request) or 0):
        raise NotAllowed(
            f"Request {request_id} can no longer be undone: that is possible for {spoken(office.undo_for)}."
        )
    require_no_other(request)
    return request


def require_no_other(request: Request) -> None:
    if request.undo is None:
        return
    number, status, _ = request.undo
    if status in OPEN:
        raise NotAllowed(f"Request {number} already asks to undo request {request.id}. Decide or cancel that one.")
    if status in ("applied", "unknown"):
        done = "was already undone" if status == "applied" else "may already have been undone"
        raise NotAllowed(f"Request {request.id} {done} by request {number}, so nothing was changed.")
