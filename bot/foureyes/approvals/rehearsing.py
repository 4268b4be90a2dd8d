"""Running a change and rolling it back, so that people and policy can judge what it really does."""

from dataclasses import replace

from foureyes.approvals import assessing, files, freeze
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals, faults_as_errors
from foureyes_tools import Approved, Drifted, OutcomeUnknown, Preview, ToolError


class RehearsalRefused(NotAllowed):
    """Policy does not allow what a rehearsal showed, so the request must not go on as it was either."""


def rehearse(approvals: Approvals, request: Request, shown: Preview, by: str | None) -> Preview:
    """Returns the assessed preview of what it did. Its audit entry comes first, and is the caller's to make."""
    tool, revision = approvals.guarded_tool(request.tool), request.revision
    approvals.require_access(request)
    with approvals.requests.read() as queries:
        freeze.require_no_freeze(queries)
    key, approvers = revision.receipt_key or request.key, [by] if by else []
    with faults_as_errors(tool), files.offered(approvals, request.proposal.files):
        seen = tool.rehearse(Approved(key, shown, requester=request.requester, approvers=approvers), revision.arguments)
    revision.not_automatic = revision.not_automatic or "it was rehearsed"
    try:
        return assessing.assess(approvals, request, seen)
    except NotAllowed as refusal:
        raise RehearsalRefused(f"A rehearsal, which was rolled back, showed more. {refusal}", refusal.who_can) from None


def if_always(approvals: Approvals, request: Request, shown: Preview) -> Preview:
    """For a preview that policy has let through. Where a rehearsal fails or must wait, the card offers it again."""
    if approvals.rehearse.get(request.database or "") != "always" or not approvals.may_rehearse(request, shown):
        return shown
    with approvals.requests.change() as transaction:
        if transaction.frozen_by() is not None:
            return shown
        # A first revision has no number yet.
        transaction.record("rehearsal", None, request, request=request.id or None, arguments=request.revision.arguments)
    try:
        return rehearse(approvals, request, shown, None)
    except RehearsalRefused:
        raise
    except (ToolError, Drifted, OutcomeUnknown) as error:
        return replace(shown, warnings=[f"Its rehearsal failed. {error}", *shown.warnings])
