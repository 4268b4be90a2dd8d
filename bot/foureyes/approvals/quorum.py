"""Whose votes count, and whether they are enough. Pure functions."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from foureyes.approvals.people import Roster
from foureyes.approvals.policy import Policy, Requirement, Terms, judge
from foureyes.approvals.request import Request


@dataclass(frozen=True)
class Tally:
    counted: Sequence[str] = ()
    """The voters whose approvals count."""
    missing: int = 0
    """How many approvals the furthest requirement still lacks."""


def terms_for(policy: Policy, request: Request) -> Terms:
    """What the request needs under the policy as it is now."""
    if not request.is_call:
        anyone = Requirement(rule="review.held_phrases", approvers=policy.approvers, required=1)
        return Terms(requirements=(anyone,), expires=policy.expires)
    return judge(policy, request.revision.facts)


def tally(policy: Policy, request: Request, roster: Roster, approving: Collection[str]) -> Tally:
    terms = terms_for(policy, request)
    eligible = [user for user in approving if policy.self_approval or user != request.requester]
    short = (each.required - len(set(eligible) & roster.members(each.approvers)) for each in terms.requirements)
    return Tally([user for user in eligible if user in roster.members(terms.approvers)], max([0, *short]))


def is_met(policy: Policy, request: Request, roster: Roster, approving: Collection[str]) -> bool:
    terms = terms_for(policy, request)
    if terms.denied_by or terms.automatic:
        return terms.automatic
    if tally(policy, request, roster, approving).missing:
        return False
    entitled = roster.members(terms.approvers) | {request.requester}
    return policy.self_approval or any(user != request.revision.author and user in entitled for user in approving)


def is_possible(policy: Policy, request: Request, roster: Roster) -> bool:
    """Whether it would run if everyone approved. While a group is unconfirmed, it might."""
    approvers = terms_for(policy, request).approvers
    everyone = roster.members(approvers) | {request.requester}
    return not roster.confirms(approvers) or is_met(policy, request, roster, everyone)
