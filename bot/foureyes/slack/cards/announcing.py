"""Telling people what has happened to a request, each thing once. An edited card notifies nobody."""

from typing import NamedTuple

from foureyes.approvals.request import Request
from foureyes.slack import blocks, replies
from foureyes.slack.cards.writer import CardWriter
from foureyes.slack.posting import Poster
from foureyes.slack.threads import Asker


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
    for occasion in _untold_endings(request):
        if home and writer.is_new(home.channel, occasion):
            writer.reply(home.channel, home.thread, f"{request.key}/{occasion}", replies.ended(request))
            writer.note(home.channel, occasion)


def _untold_endings(request: Request) -> list[str]:
    progress, found = request.progress, []
    has_feedback = request.status == "rejected" and progress.outcome and request.is_call and request.proposal.by_model
    if has_feedback and request.origin.kind == "thread" and not progress.in_background:
        found.append("why")
    routine = request.status == "applied" and request.revision.terms.automatic
    if request.is_settled and request.origin.token and not routine:
        found.append(f"ended/{request.status}")
    if request.is_settled and progress.in_background:
        found.append(f"ended/{progress.ended_at}")
    return found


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
    what = "Your edit was not taken" if amendment.kind == "edit" else "The rehearsal failed"
    text = f"{what}, and request {request.id} stays at revision {revision.number}. {amendment.problem}"
    where = amendment.channel or channel
    asker = Asker(user=amendment.by, channel=where, thread=home.thread if home and home.channel == where else None)
    poster.tell(asker, f"{request.key}/{occasion}", blocks.notice(text, (), *(typed if changed else [])))
    writer.note(channel, occasion)
