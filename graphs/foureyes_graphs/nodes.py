"""The graph's nodes. Each works on a copy of the turn, and says where to go next."""

from collections.abc import Sequence
from copy import deepcopy
from typing import Any, Literal

from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from foureyes_graphs import exposure, history, keeping, prompts, routing, turns
from foureyes_graphs.host import Context, Host
from foureyes_graphs.model import ModelError
from foureyes_graphs.state import Call, Memory, Pause, Resolution, State, Turn
from foureyes_tools import ToolError

_MAX_CALLS_AT_ONCE = 25
_EARLIER_QUESTIONS = 3
_UNDER_OPEN_CARD = (
    "This conversation has an open request, so nothing ran. Wait for it, `cancel` it, or start a new one."
)
_NO_PAUSE_ASIDE = {
    "consent": "Your words go to the model only with your consent, which I cannot take while a request is open here. "
    "Nothing was sent. Ask again once that request is decided, or in a new thread.",
    "search": "A web search from here needs your Continue, which I cannot take while a request is open here. "
    "Nothing was sent. Ask again once that request is decided, or in a new thread.",
    "held": "That message has a held phrase, so it needs an approver, whom I cannot ask while a request is open here. "
    "Nothing was sent. Put it another way, or ask in a new thread.",
}


def begin(state: State, runtime: Runtime[Context]) -> Command[Literal["model", "call", "__end__"]]:
    options, incoming = runtime.context.host.options, state["incoming"]
    assert incoming is not None
    if incoming["kind"] == "aside":
        remembered = history.add_aside(state, incoming["aside"], options.history_characters)
        return Command(update={"incoming": None, **remembered}, goto="__end__")
    memory, last = incoming.get("memory") or state.get("memory") or history.blank(), deepcopy(state.get("turn"))
    taken = {"incoming": None, "event": incoming["event"]}
    if incoming["kind"] == "step":
        return Command(update={**taken, "memory": {**memory, "stepping": incoming["stepping"]}}, goto="__end__")
    if last:
        turns.drop_calls(last, prompts.INTERRUPTED)
    if incoming["kind"] == "abandon":
        return Command(update={**taken, "turn": last and {**last, "failed": True}}, goto="__end__")
    if incoming["kind"] == "retry" and last:
        again = {**last, "failed": False, "steps": 0, "retried": True}
        return Command(update={**taken, "turn": again}, goto="model")
    if last:
        memory = history.remember(memory, last, options.history_characters)
    turn = turns.start(incoming)
    keeping.carry_to_turn(last, turn)
    if turn["command"]:
        turn["private"] = bool(turns.held_phrase(turn["text"], options.held_phrases))
    return Command(update={**taken, "memory": memory, "turn": turn}, goto="call" if turn["calls"] else "model")


def model(state: State, runtime: Runtime[Context]) -> Command[Literal["call", "preview", "answer", "__end__"]]:
    host = runtime.context.host
    turn = _turn(state)
    memory = history.with_asides(state["memory"], turn, host.options.history_characters)
    memory, turn = host.masking.apply(history.with_news(memory, host.news), turn)
    if _pause_before_model(host, turn, memory):
        return _go(turn, "preview")
    turn["private"], turn["unscreened"] = False, None
    try:
        _ask_model(host, turn, memory)
    except ModelError as error:
        turn["failed"] = True
        host.fail(turns.next_key(turn), turn, str(error))
        return _go(turn, "__end__")
    if turn["calls"]:
        return _go(turn, "call")
    if host.options.draft and not host.options.aside:
        turns.pause(turn, "draft", "draft", {"answer": turn["messages"][-1]["content"]})
        return _go(turn, "preview")
    return _go(turn, "answer")


def call(state: State, runtime: Runtime[Context]) -> Command[Literal["call", "preview", "model", "__end__"]]:
    """Take the next call alone: run it if it only reads, and otherwise pause for it."""
    host, turn = runtime.context.host, _turn(state)
    try:
        return _go(turn, _take(host, turn, state["memory"]))
    except ToolError as error:
        return _go(turn, routing.refused(host, turn, error))


def preview(state: State, runtime: Runtime[Context]) -> Command[Literal["review", "call", "model", "__end__"]]:
    """Apart from `review`, which restarts on resume and would silently preview again."""
    host, turn = runtime.context.host, _turn(state)
    try:
        if host.options.aside:
            raise ToolError(_NO_PAUSE_ASIDE.get(_pause(turn)["purpose"], _UNDER_OPEN_CARD))
        _pause(turn)["request"] = host.propose(turns.current_key(turn), turn, _pause(turn))
    except ToolError as error:
        return _go(turn, routing.refused(host, turn, error))
    return _go(turn, "review")


def review(
    state: State, runtime: Runtime[Context]
) -> Command[Literal["review", "preview", "call", "model", "answer", "__end__"]]:
    """Wait until the request or prompt has ended. Edits, drift and applying all happen meanwhile, outside the graph."""
    turn, memory = _turn(state), state["memory"]
    resumed = interrupt({"request": _pause(turn)["request"]})
    # New input would drop the interrupt, so a side question gets into a waiting conversation this way.
    if "aside" in resumed:
        characters = runtime.context.host.options.history_characters
        return _to("review", {**history.add_aside(state, resumed["aside"], characters)})
    resolution: Resolution = resumed
    purpose = _pause(turn)["purpose"]
    if purpose in ("call", "question", "step", "search"):
        # Now, so that what comes of this pause is not withheld along with the results from before it.
        _, turn = runtime.context.host.masking.apply(memory, turn)
    update: dict[str, Any] = {"turn": turn}
    if resolution["event"]:
        update["event"] = resolution["event"]
    if purpose == "consent" and resolution["ending"] == "applied":
        update["memory"] = {**memory, "consented": [*memory["consented"], turn["user"]]}
    return _to(routing.conclude(runtime.context.host, turn, purpose, resolution), update)


def apply(state: State) -> Command[Literal["review"]]:
    """Only a checkpoint of format 1 leads here."""
    return Command(goto="review")


def answer(state: State, runtime: Runtime[Context]) -> None:
    """Apart from `model`, so that a crash while posting does not ask for a second answer."""
    turn = _turn(state)
    runtime.context.host.answer(f"{turn['id']}/answer", turn, turn["messages"][-1]["content"])


def _pause_before_model(host: Host, turn: Turn, memory: Memory) -> bool:
    words = turn["unscreened"] or ""
    if phrase := turns.held_phrase(words, host.options.held_phrases):
        turns.pause(turn, "held", "held", {"message": words, "phrase": phrase})
    elif host.options.consent and turn["user"] not in memory["consented"]:
        turns.pause(turn, "consent", "consent", {})
    return turn["pause"] is not None


def _ask_model(host: Host, turn: Turn, memory: Memory) -> None:
    options = host.options
    if turn["steps"] >= options.max_steps:
        raise ModelError(f"I stopped after {options.max_steps} steps without reaching an answer.")
    turn["steps"] += 1
    cards = host.cards(turn, memory["consented"])
    briefing = host.briefing(turn["user"], _questions(memory, turn, [card.text for card in cards]))
    offered = [tool.name for tool in briefing.tools]
    system = {
        "role": "system",
        "content": prompts.system(briefing.schemas, offered, options.reply_language, options.aside),
    }
    functions = [prompts.function_of(tool) for tool in briefing.tools]
    for card in cards:
        host.masking.note_source(turn, card.database)
    messages = history.for_model(memory, turn, options, [card.text for card in cards])
    reply = host.complete(turn["user"], [system, *messages], functions)
    if len(reply.calls) > _MAX_CALLS_AT_ONCE:
        raise ModelError(f"The model asked for over {_MAX_CALLS_AT_ONCE} calls at once, so I ran none of them.")
    calls = [Call(id=each.id, name=each.name, arguments=each.arguments, author=turn["author"]) for each in reply.calls]
    turns.propose(turn, reply.text, calls)
    # A question's card shows the question.
    if calls and reply.text and reply.text != (calls[0]["arguments"] or {}).get("question"):
        # After a crash the model may say something else, which under the same key replaces this.
        host.say(f"{turn['id']}/said/{len(turn['messages'])}", turn, reply.text)


def _questions(memory: Memory, turn: Turn, cards: Sequence[str]) -> list[str]:
    """A follow-up may name no table, so it is taken with the turns before it and the calls that answered them."""

    def said_in(earlier: Turn) -> str:
        calls = (each["function"]["arguments"] for said in earlier["messages"] for each in said.get("tool_calls", ()))
        return " ".join([earlier["text"], *calls])

    return [" ".join([turn["text"], *cards]), *map(said_in, memory["turns"][::-1][:_EARLIER_QUESTIONS])]


def _take(host: Host, turn: Turn, memory: Memory) -> str:
    keeping.carry_to_call(turn)
    current = turn["calls"][0]
    if current["arguments"] is None:
        turns.give_result(turn, prompts.MALFORMED)
        return routing.onward(turn)
    name = current["name"]
    checked = host.check(turn, name, current["arguments"])
    if turns.signature(name, checked.arguments) in turn["declined"]:
        turns.give_result(turn, prompts.DECLINED)
        return routing.onward(turn)
    if name == prompts.ask_human.name:
        turns.pause(turn, "question", name, checked.arguments)
    elif memory["stepping"] and not turn["command"] and not current.get("stepped"):
        turns.pause(turn, "step", name, checked.arguments)
    elif checked.sends_out and _may_leak(turn, memory, checked.with_files):
        turns.pause(turn, "search", name, checked.arguments)
    elif checked.needs_request:
        turns.pause(turn, "call", name, checked.arguments)
    else:
        host.masking.note_result(turn)
        result = host.read(turns.next_key(turn), turn, name, checked.arguments)
        turns.record(turn, "read")
        return routing.deliver(turn, result)
    return "preview"


def _may_leak(turn: Turn, memory: Memory, with_files: bool) -> bool:
    """Whether the next call could hold something private that the requester has not seen in it."""
    seen = turn["command"] or turn["calls"][0].get("may_leave")
    return not seen and (with_files or exposure.has_read([*memory["turns"], turn]))


def _turn(state: State) -> Turn:
    assert state["turn"] is not None
    return deepcopy(state["turn"])


def _pause(turn: Turn) -> Pause:
    assert turn["pause"] is not None
    return turn["pause"]


def _go(turn: Turn, node: str) -> Command[Any]:
    return _to(node, {"turn": turn})


def _to(node: str, update: dict[str, Any]) -> Command[Any]:
    return Command(update=update, goto=node)
