"""What a card shows that is not stored with its request."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from typing import Self

from foureyes.approvals import break_glass, on_call, quorum
from foureyes.approvals.people import Roster
from foureyes.approvals.policy import Terms
from foureyes.approvals.quorum import Tally
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes.slack.cards.timing import Outlook
from foureyes.slack.directory import Workspace
from foureyes_tools import Outcome


@dataclass(frozen=True)
class CardContext:
    workspace: Workspace
    terms: Terms
    now: float
    undo_for: timedelta | None = None
    frozen: bool = False
    self_approval: bool = False
    card_channel: str | None = None
    card_link: str | None = None
    tally: Tally = field(default_factory=Tally)
    roster: Roster = field(default_factory=Roster)
    has_quorum: bool = False
    """It still waits only because the policy was stricter when its votes were cast."""
    rehearsable: bool = False
    batchable: bool = False
    takes_arguments: bool = False
    """It has none, though its tool has some to give."""
    own_vote_counts: bool = False
    approvable: bool = True
    """It would run if everyone approved."""
    breakable: bool = False
    """Its requester is offered Break glass."""
    reviewers: Sequence[str] = ()
    outcomes: Sequence[Outcome] = ()
    outlook: Outlook = field(default_factory=Outlook)

    @classmethod
    def of(cls, approvals: Approvals, request: Request, workspace: Workspace) -> Self:
        policy, revision, now = approvals.policy, request.revision, approvals.requests.clock()
        reviewers = on_call.reviewers(approvals, request) if request.breaks else ()
        outlook = Outlook.of(approvals, request, now)
        context = cls(workspace, revision.terms, now, approvals.undo_for, reviewers=reviewers, outlook=outlook)
        if request.status != "pending":
            return context
        roster, tool = approvals.roster_for(request), None if revision.arguments else approvals.tools.get(request.tool)
        return replace(
            context,
            terms=quorum.terms_for(policy, request),
            roster=roster,
            takes_arguments=bool(tool and tool.schema()["properties"]),
            self_approval=quorum.allows_self_approval(policy, request),
            own_vote_counts=roster.covers(quorum.own_vote_approvers(policy, request), request.requester),
            approvable=quorum.is_possible(policy, request, roster),
            breakable=break_glass.is_offered(approvals, request),
            tally=quorum.tally(policy, request, roster, revision.voters) if revision.votes else Tally(),
            has_quorum=bool(revision.votes) and quorum.is_met(policy, request, roster, revision.voters),
        )
