"""Lists: `help`, `pending`, the Home tab and `history`."""

from collections.abc import Collection, Iterator, Sequence
from functools import partial

from foureyes.approvals.overview import Overview
from foureyes.approvals.request import Request
from foureyes.conversations.prompts import Prompt
from foureyes.slack import blocks
from foureyes.slack.blocks import Block, Post, span, words
from foureyes.slack.cards import status
from foureyes.slack.cards.messages import CardMessage
from foureyes.slack.directory import Workspace
from foureyes.slack.fields import fields_of
from foureyes.slack.threads import SlackThread, thread_of
from foureyes_graphs.state import Turn
from foureyes_tools import Tool

_COMMANDS = {
    "weather <place>": "the weather now",
    "sql [database] <statement>": "run a read, or ask for a change",
    "call <tool> name=value …": "call a tool; with no values, open its form",
    "pending": "what waits for you, and what you asked for",
    "cancel [request]": "withdraw your request",
    "undo <request>": "ask to reverse a change",
    "history": "in a thread: replay or branch an earlier turn",
    "step on, step off": "in a thread: pause around every tool call",
    "freeze, unfreeze": "for approvers: stop and allow all writes",
}
_LIST_ROOM = 2800
RECENT = 8


def help_text(
    command: str, tools: Sequence[Tool], runbooks: Collection[str], databases: Sequence[str], has_model: bool
) -> Post:
    ways = f"after `{command}`, after a mention or in a direct message"
    intro = (
        f"Ask me in plain language {ways}. A change becomes a card, and runs once it is approved."
        if has_model
        else f"No model is configured (`DEEPSEEK_API_KEY`), so I take commands only, {ways}."
    )
    commands = "\n".join(f"`{blocks.escape(usage)}`  {effect}" for usage, effect in _COMMANDS.items())
    signatures = ", ".join(f"{tool.name}({', '.join(fields_of(tool))})" for tool in tools)
    yours = [
        words(span(f"{title}: ", "bold"), blocks.clip(listed, 2800) or "none")
        for title, listed in (("Your databases", ", ".join(databases)), ("Your tools", signatures))
    ]
    if saved := "\n".join(f"call {tool.name}: {tool.description}" for tool in tools if tool.name in runbooks):
        yours.insert(0, words(span("Your runbooks\n", "bold"), blocks.clip(saved, 2800)))
    drawn = [blocks.section(intro), blocks.section(f"*Commands*, which need no model\n{commands}"), blocks.rich(*yours)]
    return Post(f"{intro} Commands: help, weather, sql, call, pending, cancel, undo, history, freeze, unfreeze.", drawn)


def pending(overview: Overview, prompts: Sequence[Prompt], cards: Sequence[CardMessage], workspace: Workspace) -> Post:
    drawn: list[Block] = []
    if overview.frozen_by:
        drawn.append(blocks.section(f"❄️ *Writes are frozen*, by {blocks.mention(overview.frozen_by)}."))
    line = partial(_line, cards=cards, workspace=workspace)
    asked = [*map(line, overview.asked), *(_prompt_line(prompt, workspace) for prompt in prompts)]
    lists = {
        "Waiting for you": list(map(line, overview.waiting)),
        "You asked for": asked,
        "Recent changes": list(map(line, overview.recent[:RECENT])),
    }
    for title, lines in lists.items():
        drawn.append(blocks.section(f"*{title}*\n" + ("\n".join(_fitting(lines)) or "Nothing.")))
    return Post(f"{len(overview.waiting)} waiting for you, {len(asked)} of yours open.", drawn)


def home(pending: Post | None, command: str) -> Block:
    if pending is None:
        return {"type": "home", "blocks": [blocks.section("Only full members of this workspace can use foureyes.")]}
    hint = blocks.context(f"Ask with `{command}`, a mention or a direct message. `{command} help` lists the commands.")
    return {"type": "home", "blocks": [*pending.blocks, {"type": "divider"}, hint]}


def history(turns: Sequence[Turn], place: SlackThread) -> Post:
    if not turns:
        return blocks.notice(
            "This thread has no turns yet. Say `history` in a thread in which you have asked something."
        )
    drawn = [blocks.section("*This conversation's last turns*")]
    for number, turn in enumerate(turns, 1):
        ran = [
            f"{each['tool']}: {each['outcome']}" + (f" (request {each['request']})" if each["request"] else "")
            for each in turn["ran"]
        ]
        ran += [f"{each['name']}: waiting" for each in turn["calls"][:1]]
        story = blocks.clip(" → ".join(ran), 170) or ("No answer" if turn["failed"] else "No tools")
        value = f"{place.thread} {turn['id']}"
        drawn += [
            blocks.rich(words(span(f"{number}. {blocks.clip(turn['text'], 110)}\n", "bold"), story)),
            blocks.actions(blocks.button("Replay", "replay", value), blocks.button("Branch", "branch", value)),
        ]
    note = "Both continue in a new thread. Rewinding never undoes data, and any write needs a new approval."
    return Post("This conversation's last turns", [*drawn, blocks.context(note)])


def _fitting(lines: Sequence[str]) -> Iterator[str]:
    room = _LIST_ROOM
    for index, line in enumerate(lines):
        room -= len(line) + 1
        if room < 0:
            yield f"…and {len(lines) - index} more."
            return
        yield line


def _prompt_line(prompt: Prompt, workspace: Workspace) -> str:
    place, summary = SlackThread.of(prompt.origin), blocks.notification(blocks.clip(prompt.summary, 90))
    link = blocks.link(workspace.link(place.channel, place.thread), f"Request {prompt.id}")
    return f"{status.SIGNS['pending']} {link}  {summary}"


def _url(request: Request, cards: Sequence[CardMessage], workspace: Workspace) -> str:
    home, own = thread_of(request.origin), [card for card in cards if card.number == request.id]
    if elsewhere := next((card for card in own if not home or card.channel != home.channel), None):
        return workspace.link(elsewhere.channel, elsewhere.ts)
    return workspace.link(home.channel, own[0].ts if own else home.thread, home.thread) if home else workspace.url


def _line(request: Request, cards: Sequence[CardMessage], workspace: Workspace) -> str:
    url = _url(request, cards, workspace)
    sign, summary = status.SIGNS[request.status], blocks.notification(blocks.clip(request.revision.summary, 90))
    facts = [blocks.escape(request.database or ""), blocks.mention(request.requester)]
    if request.undo and request.undo.status == "applied":
        facts.append("undone")
    elif request.status not in ("pending", "applied"):
        facts.append(status.STATES[request.status].lower())
    if request.status == "pending" and request.revision.expires_at:
        facts.append(f"expires {blocks.when(request.revision.expires_at)}")
    elif request.progress.ended_at:
        facts.append(blocks.when(request.progress.ended_at))
    return f"{sign} {blocks.link(url, f'Request {request.id}')}  {summary} · {' · '.join(filter(None, facts))}"
