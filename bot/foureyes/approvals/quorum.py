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
        return Terms(requirements=(policy.requirement("review.held_phrases", 1),), expires=policy.expires)
    terms = judge(policy, request.revision.facts)
    return terms.model_copy(update={"requirements": tuple(each.of(request.requester) for each in terms.requirements)})


def allows_self_approval(policy: Policy, request: Request) -> bool:
    """Whether one person may be enough: only if every rule that wants a person's word on this revision says so."""
    wanted = terms_for(policy, request).asked
    return all(each.self_approval for each in wanted) if wanted else policy.self_approval


def own_vote_approvers(policy: Policy, request: Request) -> list[str]:
    """Those among whom the requester must be for their own approval to count for anything."""
    return [name for each in terms_for(policy, request).asked if each.self_approval for name in each.approvers]


def tally(policy: Policy, request: Request, roster: Roster, approving: Collection[str]) -> Tally:
    def counting(needed: Requirement) -> set[str]:
        return (set(approving) & roster.members(needed.approvers)) - (
            set() if needed.self_approval else {request.requester}
        )

    counts = {each: counting(each) for each in terms_for(policy, request).asked}
    short = (each.required - len(voters) for each, voters in counts.items())
    return Tally([user for user in approving if any(user in each for each in counts.values())], max([0, *short]))


def is_met(policy: Policy, request: Request, roster: Roster, approving: Collection[str]) -> bool:
    terms = terms_for(policy, request)
    if terms.denied_by or terms.automatic:
        return terms.automatic
    if tally(policy, request, roster, approving).missing:
        return False
    entitled = roster.members(terms.approvers) | {request.requester}
    another = any(user != request.revision.author and user in entitled for user in approving)
    return another or allows_self_approval(policy, request)


def is_possible(policy: Policy, request: Request, roster: Roster) -> bool:
    """Whether it would run if everyone approved. While a group is unconfirmed, it might."""
    approvers = terms_for(policy, request).approvers
    everyone = roster.members(approvers) | {request.requester}
    return not roster.confirms(approvers) or is_met(policy, request, roster, everyone)
