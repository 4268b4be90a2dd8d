"""Calling the approvers when the glass is broken, and again each day until one has reviewed it."""

from contextlib import suppress

from foureyes.approvals import break_glass, on_call
from foureyes.approvals.request import BreakGlass, Request
from foureyes.approvals.service import Approvals
from foureyes.runtime.work import CallReviewers
from foureyes.slack import blocks, pending
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.cards.break_glass import SIGN, reason
from foureyes.slack.cards.messages import CardMessages
from foureyes.slack.posting import Poster
from foureyes.slack.threads import thread_of


def call(approvals: Approvals, work: CallReviewers, poster: Poster) -> None:
    """In the approvals channel, since the card may be where they never look. Failing that, wherever is left."""
    if not (due := break_glass.take_call(approvals.requests, work.request, work.revision, work.call)):
        return
    request, broken = due
    names, directory = on_call.reviewers(approvals, request), poster.directory
    url = pending.url_of(request, CardMessages(approvals.requests.store).of([request.id]), directory.workspace)
    post, key = _post(request, broken, names, url, work.call), f"{request.key}/review/{work.revision}/{work.call}"
    channels = approvals.access.approvals_channels(request.database) or [approvals.policy.channel]
    if any([_posted(poster, channel, None, key, post) for channel in channels]):  # noqa: C419
        return
    home = thread_of(request.origin)
    if home and not request.origin.private and _posted(poster, home.channel, home.thread, key, post):
        return
    for user in sorted(directory.roster(names).members(names) - {request.requester}):
        with suppress(SlackRefused):
            poster.deliver(directory.dm(user), None, key, post)


def _posted(poster: Poster, channel: str, thread: str | None, key: str, post: Post) -> bool:
    with suppress(SlackRefused):
        if not poster.directory.is_shared(channel):
            poster.deliver(channel, thread, key, post)
            return True
    return False


def _post(request: Request, broken: BreakGlass, names: list[str], url: str, call: int) -> Post:
    """It has no statement or row, because the database may be confined to other channels."""
    who, called = blocks.mention(request.requester), blocks.mentions(names)
    what = blocks.notification(blocks.clip(request.revision.summary, 200))
    what += f", on {blocks.escape(request.database)}" if request.database else ""
    news = f"{who} broke the glass on request {request.id}"
    news += f" {blocks.when(broken.at)}, and nobody has reviewed it yet" if call else ", so it waits for no approval"
    how = f"{called} {blocks.link(url, 'Read its card')}, and press Reviewed there or on my Home tab."
    drawn = [blocks.section(f"{SIGN} *{news}.*\n{what}"), reason(broken), blocks.context(how)]
    return Post(f"{SIGN} {news}. {called}", drawn)
