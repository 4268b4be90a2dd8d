"""A conversation's memory: what the model is sent, what `history` offers, and how to go back."""

from collections.abc import Callable, Sequence
from copy import deepcopy

from foureyes_graphs import exposure, prompts, turns
from foureyes_graphs.host import Options
from foureyes_graphs.state import Memory, Message, State, Turn

OFFERED_TURNS = 10
_WINDOW_TURNS = 40
# The oldest turn on offer still has ten before it to be replayed with.
_KEPT_TURNS = 2 * OFFERED_TURNS


def blank() -> Memory:
    return Memory(turns=[], window=0, stepping=False, consented=[])


def remember(memory: Memory, turn: Turn, characters: int) -> Memory:
    """Add a finished turn. The window moves in whole turns and in big jumps, so the prompt's prefix rarely changes."""
    for each in _and_its_asides(turn):
        memory = _remember_one(memory, each, characters)
    return memory


def _remember_one(memory: Memory, turn: Turn, characters: int) -> Memory:
    kept, window = [*memory["turns"], turn], memory["window"] + 1
    # Turns from before this was recorded may have followed others, which are forgotten.
    if exposure.has_read(kept) or (len(kept) > _KEPT_TURNS and "has_read" not in kept[0]):
        kept[-1] = {**turn, "has_read": True}
    sizes = [_size(each) for each in kept[-window:]]
    if window > _WINDOW_TURNS or sum(sizes) > characters:
        window = min(window, _WINDOW_TURNS // 2)
        while window > 1 and sum(sizes[-window:]) > characters // 2:
            window -= 1
        if sizes[-1] > characters:
            window = 0
    return {**memory, "turns": kept[-max(window, _KEPT_TURNS) :], "window": window}


def _and_its_asides(turn: Turn) -> list[Turn]:
    return [{**turn, "asides": []}, *turn["asides"]] if turn.get("asides") else [turn]


def as_aside(turn: Turn, memory: Memory) -> Turn | None:
    """What is remembered of a side question: the question and its answer. None if it got no answer."""
    question, answer = turn["messages"][0], turn["messages"][-1]
    if turn["command"] or answer["role"] != "assistant" or "tool_calls" in answer:
        return None
    has_read = exposure.has_read([*memory["turns"], turn])
    return {**turn, "messages": [question, answer], "is_aside": True, "has_read": has_read}


def add_aside(state: State, aside: Turn, characters: int) -> State:
    """The update that remembers it, once however often its job runs."""
    if any(each["id"] == aside["id"] for each in all_turns(state)):
        return {}
    if (turn := state.get("turn")) is None:
        return {"memory": remember(state.get("memory") or blank(), aside, characters)}
    asides = [*turn.get("asides", ()), aside][-_KEPT_TURNS:]
    return {"turn": {**turn, "asides": asides, "has_read": exposure.has_read([turn, aside])}}


def with_asides(memory: Memory, turn: Turn, characters: int) -> Memory:
    """For a turn that goes on after side questions. They come before it, since its last result must come last."""
    for aside in turn.get("asides", ()):
        question = {"role": "user", "content": prompts.ASKED_MEANWHILE.format(question=aside["text"])}
        memory = remember(memory, {**aside, "messages": [question, *aside["messages"][1:]]}, characters)
    return memory


def for_model(memory: Memory, turn: Turn, options: Options, cards: Sequence[str] = ()) -> list[Message]:
    earlier = memory["turns"][len(memory["turns"]) - memory["window"] :]
    sent = [message for each in earlier for message in _as_seen_by(turn["user"], each, memory, options)]
    first, *rest = _within(turn["messages"], options.history_characters)
    if not cards:
        return [*sent, first, *rest]
    shown = prompts.UNDER_CARDS.format(cards="\n\n".join(cards))
    if not sent:
        return [{**first, "content": f"{shown}\n\n{first['content']}"}, *rest]
    # After the history, whose prefix then stays the same.
    return [*sent, {"role": "user", "content": shown}, first, *rest]


def with_news(memory: Memory, news_of: Callable[[int], str | None]) -> Memory:
    """A request that went on without its conversation has its outcome added to its result, whenever that is sent."""
    first = len(memory["turns"]) - memory["window"]
    return {**memory, "turns": [*memory["turns"][:first], *(_told(each, news_of) for each in memory["turns"][first:])]}


def _told(turn: Turn, news_of: Callable[[int], str | None]) -> Turn:
    messages = list(turn["messages"])
    for ran in turn["ran"]:
        if (index := ran.get("message")) and ran["request"] and (news := news_of(ran["request"])):
            content = prompts.SINCE_THEN.format(result=messages[index]["content"], news=turns.bounded(news))
            messages[index] = {**messages[index], "content": content}
    return {**turn, "messages": messages}


def _as_seen_by(user: str, turn: Turn, memory: Memory, options: Options) -> list[Message]:
    if not turns.has_reached_model(turn) or (options.consent and turn["user"] not in memory["consented"]):
        return []
    messages = turn["messages"]
    if turn["private"] and turns.held_phrase(turn["unscreened"] or "", options.held_phrases):
        messages = turns.without_new_answers(turn)
    if not options.draft or turn["command"] or turn["user"] == user:
        return messages
    # Under draft review, others saw only the message and the answer that was sent. An aside's never is.
    first, last = messages[0], messages[-1]
    return [first, last] if last["role"] == "assistant" and not turn.get("is_aside") else [first]


def _within(messages: Sequence[Message], characters: int) -> list[Message]:
    """A turn that is too long by itself loses its oldest results first. Each call keeps a tool message."""
    excess, kept = sum(len(each["content"]) for each in messages) - characters, []
    for message in messages:
        if excess > 0 and message["role"] == "tool" and message is not messages[-1]:
            excess -= len(message["content"])
            message = {**message, "content": prompts.SHORTENED}
        kept.append(message)
    return kept


def all_turns(state: State) -> list[Turn]:
    current = state.get("turn")
    return [*state.get("memory", blank())["turns"], *(_and_its_asides(current) if current else [])]


def before(state: State, turn_id: str, characters: int) -> tuple[Memory, Turn] | None:
    """A turn and the memory that it started from, or None once it has been forgotten."""
    memory = blank()
    for turn in all_turns(state):
        if turn["id"] == turn_id:
            return memory, turn
        memory = remember(memory, turn, characters)
    return None


def with_result(turn: Turn, index: int, result: str) -> list[Message]:
    """The turn up to the results of one model message, with the tool message at `index` changed."""
    messages = deepcopy(turn["messages"])
    messages[index]["content"] = result
    end = index + 1
    while end < len(messages) and messages[end]["role"] == "tool":
        end += 1
    return messages[:end]


def before_last_step(turn: Turn) -> int | None:
    """The index of the result that the model had just been given when it made its last call, if there is one."""
    messages = turn["messages"]
    last = max((index for index, each in enumerate(messages) if each.get("tool_calls")), default=0)
    return last - 1 if last and messages[last - 1]["role"] == "tool" else None


def results(turn: Turn) -> list[tuple[int, str, str]]:
    """Each tool message's index, tool and text."""
    return [(index, call["name"], turn["messages"][index]["content"]) for index, call in turns.answered_calls(turn)]


def while_waiting(state: State, card: str, characters: int) -> Memory:
    """The history so far, for a question under an open card."""
    memory, turn = state.get("memory", blank()), deepcopy(state.get("turn"))
    if turn is None:
        return memory
    if turn["calls"]:
        has_run = turn["pause"] and turn["pause"]["purpose"] == "result"
        turns.give_result(turn, prompts.UNDER_REVIEW if has_run else prompts.WAITING.format(card=card))
    elif turn["pause"] and turn["pause"]["purpose"] == "draft":
        # Nobody but the requester has seen the draft, and an answer could quote it.
        turn["messages"][-1]["content"] = prompts.NOT_SENT_YET
    turns.drop_calls(turn, prompts.NOT_YET)
    return remember(memory, turn, characters)


def _size(turn: Turn) -> int:
    return sum(len(message["content"]) + _calls_size(message.get("tool_calls", ())) for message in turn["messages"])


def _calls_size(calls: Sequence[Message]) -> int:
    return sum(len(call["function"]["arguments"]) for call in calls)
