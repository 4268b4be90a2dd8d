"""Who may break the glass on a request, and who reviews that. `break_glass.py` has what they then do."""

from foureyes.approvals import quorum
from foureyes.approvals.policy import Policy
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals


def may_break(approvals: Approvals, request: Request) -> bool:
    """Whether the settings allow its requester to, whatever its status and any freeze."""
    names = approvals.policy.break_glass
    if not names or why_not(approvals.policy, request):
        return False
    return approvals.people.roster(names).covers(names, request.requester)


def why_not(policy: Policy, request: Request) -> str | None:
    """Why nobody may, whoever they are."""
    if not request.is_call:
        return "A held message waits for an approver. Commands work meanwhile."
    terms = quorum.terms_for(policy, request)
    if terms.denied_by:
        return f"Policy now forbids this ({terms.denied_by})."
    rule = next((each.rule for each in terms.requirements if not each.break_glass), None)
    return f"The glass cannot be broken for this change ({rule}), so it waits for an approver." if rule else None


def reviewers(approvals: Approvals, request: Request) -> list[str]:
    """Those who would be asked to approve it now, or else the general approvers. A group may hold the requester too."""
    for asked in (quorum.terms_for(approvals.policy, request).approvers, approvals.policy.approvers):
        names = [name for name in asked if name != request.requester]
        roster = approvals.people.roster(names)
        if roster.members(names) - {request.requester} or not roster.confirms(names):
            return names
    return []
