"""The answers to `help` and `history`."""

from collections.abc import Collection, Sequence

from foureyes.slack import blocks
from foureyes.slack.blocks import Post, span, words
from foureyes.slack.fields import fields_of
from foureyes.slack.threads import SlackThread
from foureyes_graphs.history import before_last_step
from foureyes_graphs.state import Turn
from foureyes_tools import Tool

_COMMANDS = {
    "weather <place>": "the weather now",
    "sql [database] <statement>": "run a read, or ask for a change",
    "batch [database] <statement>": "ask for a large change, in batches",
    "sql [database] keep=nothing <statement>": "erase: show and store no value of its rows, with no undo",
    "changes [database] <table> [key]": "who changed a table or a row",
    "call <tool> name=value …": "call a tool; with no values, open its form",
    "pending": "what waits for you, and what you asked for",
    "cancel [request]": "withdraw your request",
    "undo <request>": "ask to reverse a change",
    "history": "in a thread: replay or branch an earlier turn",
    "step on, step off": "in a thread: pause around every tool call",
    "freeze, unfreeze": "for approvers: stop and allow all writes",
}
_TOKEN_COMMANDS = {"token new <name>, token list, token revoke <name>": "let an agent or a pipeline ask as you"}


def help_text(
    command: str,
    tools: Sequence[Tool],
    runbooks: Collection[str],
    databases: Sequence[str],
    has_model: bool,
    has_api: bool,
) -> Post:
    ways = f"after `{command}`, after a mention or in a direct message"
    intro = (
        f"Ask me in plain language {ways}. A change becomes a card, and runs once it is approved."
        if has_model
        else f"No model is configured (`DEEPSEEK_API_KEY`), so I take commands only, {ways}."
    )
    known = _COMMANDS | _TOKEN_COMMANDS if has_api else _COMMANDS
    commands = "\n".join(f"`{blocks.escape(usage)}`  {effect}" for usage, effect in known.items())
    signatures = ", ".join(f"{tool.name}({', '.join(fields_of(tool))})" for tool in tools)
    yours = [
        words(span(f"{title}: ", "bold"), blocks.clip(listed, 2800) or "none")
        for title, listed in (("Your databases", ", ".join(databases)), ("Your tools", signatures))
    ]
    if saved := "\n".join(f"call {tool.name}: {tool.description}" for tool in tools if tool.name in runbooks):
        yours.insert(0, words(span("Your runbooks\n", "bold"), blocks.clip(saved, 2800)))
    drawn = [blocks.section(intro), blocks.section(f"*Commands*, which need no model\n{commands}"), blocks.rich(*yours)]
    return Post(f"{intro} Commands: help, weather, sql, call, pending, cancel, undo, history, freeze, unfreeze.", drawn)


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
        last = [blocks.button("Replay last step", "replay_step", value)] if before_last_step(turn) else []
        drawn += [
            blocks.rich(words(span(f"{number}. {blocks.clip(turn['text'], 110)}\n", "bold"), story)),
            blocks.actions(blocks.button("Replay", "replay", value), blocks.button("Branch", "branch", value), *last),
        ]
    note = "Each continues in a new thread. Rewinding never undoes data, and any write needs a new approval."
    return Post("This conversation's last turns", [*drawn, blocks.context(note)])
