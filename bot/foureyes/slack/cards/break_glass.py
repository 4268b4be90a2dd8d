"""What a card and the lists show of a broken glass."""

from collections.abc import Iterator, Sequence

from foureyes.approvals.request import BreakGlass, Request
from foureyes.slack import blocks
from foureyes.slack.blocks import Block, mention, when

SIGN = "🚨"
_MOST_BREAKS = 3
_LONGEST_REASON = 500


def record(request: Request, reviewers: Sequence[str], *, with_button: bool) -> Iterator[Block]:
    """Each time the glass was broken and why, and then where its review stands."""
    if not request.breaks:
        return
    for each in request.breaks[-_MOST_BREAKS:]:
        which = "" if each is request.broken_glass else f" on revision {each.revision}"
        yield blocks.section(f"{SIGN} *{mention(request.requester)} broke the glass*{which} {when(each.at)}.")
        yield reason(each, _LONGEST_REASON if each is request.breaks[-1] else 150)
    last = request.breaks[-1]
    if last.reviewed_by:
        yield blocks.context(f"Reviewed by {mention(last.reviewed_by)} {when(last.reviewed_at or last.at)}.")
        return
    needs = f"*Needs a review* by {blocks.mentions(reviewers, ' or ') or 'an approver'}."
    yield with_reviewed_button(request, needs) if with_button else blocks.section(needs)


def reason(broken: BreakGlass, longest: int = _LONGEST_REASON) -> Block:
    return blocks.rich(blocks.quote(blocks.clip(broken.reason, longest)))


def with_reviewed_button(request: Request, text: str) -> Block:
    """The block carries the request's key, as the card's other buttons do. Theirs is past version 0 by now."""
    button = blocks.button("Reviewed", "reviewed", f"{request.id}:{request.breaks[-1].revision}")
    return {**blocks.section(text), "accessory": button, "block_id": f"{request.key}:0"}
