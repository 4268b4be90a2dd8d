"""Whose votes count, and whether they are enough. Pure functions."""

from collections.abc import Collection

from foureyes.approvals.people import Roster
from foureyes.approvals.policy import Policy, Requirement, Terms, judge
from foureyes.approvals.request import Request


def terms_for(policy: Policy, request: Request) -> Terms:
    """What the request needs under the policy as it is now."""
    if not request.is_call:
        anyone = Requirement(rule="review.held_phrases", approvers=policy.approvers, required=1)
        return Terms(requirements=(anyone,), expires=policy.expires)
    return judge(policy, request.revision.facts)


def is_met(policy: Policy, request: Request, roster: Roster, approving: Collection[str]) -> bool:
    terms = terms_for(policy, request)
    if terms.denied_by or terms.automatic:
        return terms.automatic
    counted = {user for user in approving if policy.self_approval or user != request.requester}
    if any(len(counted & roster.members(each.approvers)) < each.required for each in terms.requirements):
        return False
    entitled = roster.members(terms.approvers) | {request.requester}
    return policy.self_approval or any(user != request.revision.author and user in entitled for user in approving)


def is_possible(policy: Policy, request: Request, roster: Roster) -> bool:
    """Whether it would run if everyone approved. While a group is unconfirmed, it might."""
    approvers = terms_for(policy, request).approvers
    everyone = roster.members(approvers) | {request.requester}
    return not roster.confirms(approvers) or is_met(policy, request, roster, everyone)
