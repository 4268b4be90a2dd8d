"""The lines of a waiting card that say whose approvals it needs, and whose it has."""

from foureyes.approvals.policy import DEFAULTS
from foureyes.approvals.request import Request
from foureyes.common.values import counted
from foureyes.slack import blocks
from foureyes.slack.blocks import mention, mentions
from foureyes.slack.cards.context import CardContext


def lines(request: Request, context: CardContext) -> str:
    said = []
    for each in context.terms.strictest[:5]:
        rule = "default policy" if each.rule == DEFAULTS else blocks.escape(blocks.clip(each.rule, 80))
        names = [name for name in each.approvers if each.self_approval or name != request.requester]
        among = mentions(names, " or " if each.required == 1 else ", ") or "nobody who may give one"
        if context.roster.covers(names, request.requester) and not each.self_approval:
            among += ", not counting the requester"
        said.append(f"*Needs {counted(each.required, 'approval')}* from {among} ({rule})")
    if (
        request.revision.author != request.requester
        and not context.self_approval
        and request.revision.voters in ([], [request.revision.author])
    ):
        author, requester = mention(request.revision.author), mention(request.requester)
        said.append(f"{author} shaped this revision, so it *also needs someone else*, who may be {requester}.")
    if context.terms.raised and request.revision.not_automatic and not request.undoes:
        said.append(f"Not approved automatically, because {request.revision.not_automatic}.")
    if said and not context.approvable:
        way = ", so it runs only if its requester breaks the glass" if context.breakable else ""
        said.append(f"*There are too few approvers for that*{way}.")
    tally = context.tally
    if tally.counted:
        said.append(
            f"*Approved so far* by {mentions(tally.counted)}"
            + f". It needs {tally.missing} more." * bool(tally.missing)
        )
    if context.has_quorum:
        said.append("That is enough under today's policy. Press Approve once more to run it.")
    for voter in (each for each in request.revision.voters if each not in tally.counted):
        why = "is its requester" if voter == request.requester else "is no longer an approver"
        said.append(f"{mention(voter)} agrees, but {why}, so that is not one of the approvals.")
    return "\n".join(said) or f"Policy has changed since this was asked. {mentions(context.terms.approvers)}"
