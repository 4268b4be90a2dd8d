"""The lists of requests that `pending` and the Home tab show."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass

from foureyes.approvals.request import Request
from foureyes.conversations.prompts import Prompt
from foureyes.slack import blocks, cells
from foureyes.slack.blocks import Block, Post
from foureyes.slack.cards import break_glass, status
from foureyes.slack.cards.messages import CardMessage
from foureyes.slack.directory import Workspace
from foureyes.slack.threads import thread_of

_TITLES = {"waiting": "Waiting for you", "asked": "You asked for", "recent": "Recent changes"}
_PAGE = 10
_MOST_PAGES_AT_HOME = 5
_REVIEWS_IN_A_MESSAGE = 3
_MESSAGE_ROOM = 9000
_SECTION_ROOM = 2900
_HEAD, _TAIL = 50, 60

Entry = Request | Prompt


@dataclass(frozen=True)
class Listing:
    """What one person may see."""

    lists: Mapping[str, Sequence[Entry]]
    frozen_by: str | None
    cards_of: Callable[[Collection[int]], Sequence[CardMessage]]
    workspace: Workspace
    to_review: Sequence[tuple[Request, bool]] = ()
    """Each with whether its statement may be shown."""


def message(listing: Listing) -> Post:
    top = [*_freeze(listing), *_reviews(listing, _REVIEWS_IN_A_MESSAGE)]
    room = (_MESSAGE_ROOM - blocks.size(top)) // max(sum(map(bool, listing.lists.values())), 1)
    drawn = [*top, *(block for name in _TITLES for block in _list(listing, name, 0, _PAGE, room))]
    return Post(f"{len(listing.lists['waiting'])} waiting for you, {len(listing.lists['asked'])} of yours open.", drawn)


def more(listing: Listing, name: str, after: int) -> Post:
    """Goes on from a request rather than a position, because those above it may have been decided since."""
    numbers = [entry.id for entry in listing.lists[name]]
    start = numbers.index(after) + 1 if after in numbers else sum(each < after for each in numbers if name != "recent")
    return Post(_TITLES[name], list(_list(listing, name, start, start + _PAGE, _MESSAGE_ROOM)))


def home(listing: Listing | None, pages: Mapping[str, int], command: str) -> Block:
    if listing is None:
        return {"type": "home", "blocks": [blocks.section("Only full members of this workspace can use foureyes.")]}
    drawn = [*_freeze(listing), *_reviews(listing, _PAGE)]
    for name, entries in listing.lists.items():
        end = min((pages.get(name, 0) + 1) * _PAGE, len(entries))
        drawn += _list(listing, name, max(end - _MOST_PAGES_AT_HOME * _PAGE, 0), end)
    hint = blocks.context(f"Ask with `{command}`, a mention or a direct message. `{command} help` lists the commands.")
    return {"type": "home", "blocks": [*drawn, {"type": "divider"}, hint]}


def _freeze(listing: Listing) -> Iterator[Block]:
    if listing.frozen_by:
        yield blocks.section(f"❄️ *Writes are frozen*, by {blocks.mention(listing.frozen_by)}.")


def _reviews(listing: Listing, most: int) -> Iterator[Block]:
    """The oldest. Each one that is reviewed makes room for the next."""
    if not (shown := listing.to_review[:most]):
        return
    cards = listing.cards_of([request.id for request, _ in shown])
    yield blocks.section(f"{break_glass.SIGN} *Broken glass to review*")
    for request, with_statement in shown:
        yield break_glass.with_reviewed_button(request, _line(request, cards, listing.workspace, with_statement))
        yield break_glass.reason(request.breaks[-1], 200)
    if later := len(listing.to_review) - len(shown):
        yield blocks.context(f"{later:,} more will follow these.")


def _list(listing: Listing, name: str, start: int, end: int, room: float = float("inf")) -> Iterator[Block]:
    entries = listing.lists[name]
    cards = listing.cards_of([entry.id for entry in entries[start:end]])
    text, end, wanted = f"*{_TITLES[name]}*", start, entries[start:end]
    for entry in wanted:
        line = _line(entry, cards, listing.workspace)
        if (room := room - blocks.size(line)) < 0:
            break
        if len(text) + len(line) > _SECTION_ROOM:
            yield blocks.section(text)
            text = ""
        text, end = f"{text}\n{line}".lstrip(), end + 1
    yield blocks.section(text if wanted else f"{text}\nNothing{' more' if start else ''}.")
    if start < end < len(entries):
        button = blocks.button("More", "more", f"{name}:{entries[end - 1].id}")
        yield {**blocks.section(f"{start + 1} to {end} of {len(entries):,}"), "accessory": button}


def _line(entry: Entry, cards: Sequence[CardMessage], workspace: Workspace, with_statement: bool = True) -> str:
    link = blocks.link(url_of(entry, cards, workspace), f"Request {entry.id}")
    if isinstance(entry, Prompt):
        return f"{status.SIGNS['pending']} {link}  {blocks.notification(blocks.clip(entry.summary, 90))}"
    facts = [blocks.notification(blocks.clip(entry.revision.summary, 90)), *filter(None, _facts(entry))]
    return f"{status.SIGNS[entry.status]} {link}  {' · '.join(facts)}{_what_it_says(entry) if with_statement else ''}"


def _facts(request: Request) -> Iterator[str]:
    yield from (blocks.escape(request.database or ""), blocks.mention(request.requester))
    if request.breaks:
        yield "glass broken"
    if request.undo and request.undo.status == "applied":
        yield "undone"
    elif request.status not in ("pending", "applied"):
        yield status.STATES[request.status].lower()
    if request.status == "scheduled" and request.progress.wait:
        yield f"runs {blocks.when(request.progress.wait.until)}"
    if request.status == "pending" and request.revision.expires_at:
        yield f"expires {blocks.when(request.revision.expires_at)}"
    elif request.progress.ended_at:
        yield blocks.when(request.progress.ended_at)


def _what_it_says(request: Request) -> str:
    """Summaries are often alike. The end of a statement, where its WHERE is, seldom is."""
    arguments = request.revision.arguments
    values = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in arguments.items())
    text = arguments.get("sql") or (" ".join(values) if request.is_call else arguments["message"])
    if request.undoes:
        text = f"undo {request.undoes}"
    text = " ".join(cells.revealed(str(text)).replace("`", "").split())
    short = text if len(text) <= _HEAD + _TAIL else f"{text[:_HEAD]}…{text[-_TAIL:]}"
    return f"\n      `{blocks.notification(short)}`" if short else ""


def url_of(entry: Entry, cards: Sequence[CardMessage], workspace: Workspace) -> str:
    home, own = thread_of(entry.origin), [card for card in cards if card.number == entry.id]
    if elsewhere := next((card for card in own if not home or card.channel != home.channel), None):
        return workspace.link(elsewhere.channel, elsewhere.ts)
    return workspace.link(home.channel, own[0].ts if own else home.thread, home.thread) if home else workspace.url
