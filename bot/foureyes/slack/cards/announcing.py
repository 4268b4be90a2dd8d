"""Telling people what has happened to a request, each thing once. An edited card notifies nobody."""

from typing import NamedTuple

from foureyes.approvals.request import Request
from foureyes.slack import blocks, replies
from foureyes.slack.cards.writer import CardWriter
from foureyes.slack.posting import Poster
from foureyes.slack.threads import Asker

_FAILED = {
    "edit": "Your edit was not taken",
    "rehearsal": "The rehearsal failed",
    "batches": "Run in batches was refused",
}


class Home(NamedTuple):
    """Where a requester follows their request: its thread, or for a token their direct messages."""

    channel: str
    thread: str | None


def tell_news(
    poster: Poster, writer: CardWriter, request: Request, channel: str, thread: str | None, home: Home | None
) -> None:
    """`channel` and `thread` are where its card is."""
    _tell_of_doubt(writer, request, channel, thread, home)
    _tell_of_failed_amendment(poster, writer, request, channel, home)
    if home and (occasion := _ending(request)) and writer.is_new(home.channel, occasion):
        writer.reply(home.channel, home.thread, f"{request.key}/{occasion}", replies.ended(request))
        writer.note(home.channel, occasion)


def _ending(request: Request) -> str | None:
    """The name under which its end is told, where no turn of a conversation will tell it."""
    progress = request.progress
    if progress.in_background:
        # A rollout can end more than once.
        return f"ended/{progress.ended_at}" if request.is_settled else None
    if request.origin.token:
        routine = request.status == "applied" and request.revision.terms.automatic
        return f"ended/{request.status}" if request.is_settled and not routine else None
    # The model's next words notify nobody, and may not pass the reason on. A command's end is told anyway.
    has_feedback = request.status == "rejected" and progress.outcome
    return "why" if has_feedback and request.is_call and request.proposal.by_model else None


def _tell_of_doubt(writer: CardWriter, request: Request, channel: str, thread: str | None, home: Home | None) -> None:
    doubt = request.progress.doubt
    if request.status != "unconfirmed" or not doubt or doubt.due:
        return
    occasion = f"unconfirmed/{request.revision.number}/{len(request.progress.steps)}"
    places = {channel: thread, **({home.channel: home.thread} if home else {})}
    for where, under in places.items():
        if writer.is_new(where, occasion):
            news = "may or may not have run. I will say which as soon as its database answers"
            people = [request.requester, *request.revision.voters] if where == channel else [request.requester]
            writer.call(where, under, f"{request.key}/{occasion}", news, people)
            writer.note(where, occasion)


def _tell_of_failed_amendment(
    poster: Poster, writer: CardWriter, request: Request, channel: str, home: Home | None
) -> None:
    amendment, revision = request.amendment, request.revision
    if not amendment or not amendment.problem or not writer.is_new(channel, occasion := f"failed/{amendment.at}"):
        return
    changed = [str(value) for name, value in amendment.arguments.items() if value != revision.arguments.get(name)]
    typed = [blocks.rich(blocks.words("You wrote:"), blocks.code(blocks.clip("\n".join(changed), 3000)))]
    text = (
        f"{_FAILED[amendment.kind]}, and request {request.id} stays at revision {revision.number}. {amendment.problem}"
    )
    where = amendment.channel or channel
    asker = Asker(user=amendment.by, channel=where, thread=home.thread if home and home.channel == where else None)
    poster.tell(asker, f"{request.key}/{occasion}", blocks.notice(text, (), *(typed if changed else [])))
    writer.note(channel, occasion)
