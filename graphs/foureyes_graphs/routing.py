"""What a finished call or pause does to the turn. Each function returns the node that comes next."""

from collections.abc import Sequence
from typing import Any

from foureyes_graphs import keeping, prompts, turns
from foureyes_graphs.host import Host
from foureyes_graphs.state import Purpose, Resolution, Turn
from foureyes_tools import ToolError

END = "__end__"


def onward(turn: Turn) -> str:
    if turn["calls"]:
        return "call"
    return END if turn["command"] else "model"


def deliver(turn: Turn, result: str) -> str:
    """Hand a result to the model, by way of the requester in step mode."""
    current = turn["calls"][0]
    if current.get("stepped"):
        turns.pause(turn, "result", current["name"], {"result": turns.bounded(result)})
        return "preview"
    turns.give_result(turn, turns.bounded(result))
    return onward(turn)


def refused(host: Host, turn: Turn, error: ToolError) -> str:
    turn["pause"] = None
    host.problem(turns.next_key(turn), turn, error)
    if not turn["calls"]:
        return END
    host.masking.note_result(turn)
    turns.record(turn, "not run")
    turns.give_result(turn, turns.bounded(prompts.ERROR.format(error=error)))
    return onward(turn)


def conclude(host: Host, turn: Turn, purpose: Purpose, resolution: Resolution) -> str:
    turn["pause"] = None
    if purpose == "call":
        return _call_ended(host, turn, resolution)
    if resolution["ending"] == "applied":
        return _continued(turn, purpose, resolution)
    if purpose == "question" and resolution["ending"] == "expired":
        turns.give_result(turn, prompts.EXPIRED)
        return onward(turn)
    if purpose == "draft" and resolution["text"]:
        turn["messages"][-1]["content"], turn["steps"] = resolution["arguments"]["answer"], 0
        turns.add_words(turn, prompts.REDRAFT.format(feedback=resolution["text"]))
        return "model"
    if purpose in ("held", "consent"):
        turn["messages"] = turns.without_new_answers(turn)
    if purpose == "draft":
        turn["messages"][-1]["content"] = prompts.DISCARDED
    elif purpose == "result":
        turns.give_result(turn, prompts.RESULT_WITHHELD)
    elif purpose == "held":
        host.ended(turns.next_key(turn), resolution["request"])
    turns.drop_calls(turn, prompts.STOPPED)
    return END


def _call_ended(host: Host, turn: Turn, resolution: Resolution) -> str:
    ending, text = resolution["ending"], resolution["text"]
    _note_edits(turn, resolution, host.options.held_phrases)
    keeping.note_ending(turn, resolution["arguments"], applied=ending in ("applied", "scheduled", "running"))
    host.masking.note_result(turn)
    turns.record(turn, ending, resolution["request"])
    if ending in ("scheduled", "running", "partly applied"):
        turn["ran"][-1]["message"] = len(turn["messages"])
    if turn["command"] or ending == "cancelled":
        host.ended(turns.next_key(turn), resolution["request"])
    if ending == "applied":
        return deliver(turn, prompts.APPLIED.format(outcome=turns.bounded(text)))
    if ending in ("scheduled", "running"):
        return deliver(turn, prompts.NOT_FINISHED.format(outcome=turns.bounded(text)))
    if ending == "cancelled":
        turns.drop_calls(turn, prompts.CANCELLED)
        return END
    if ending != "failed":
        turn["declined"].append(turns.signature(turn["calls"][0]["name"], resolution["arguments"]))
    if ending == "rejected" and text and resolution["by"]:
        turn["author"] = resolution["by"]
        keeping.note_words(turn, text)
    if ending == "rejected" and turns.held_phrase(text, host.options.held_phrases):
        text = ""
    reports = {
        "rejected": prompts.FEEDBACK.format(reason=text) if text else prompts.REJECTED,
        "expired": prompts.EXPIRED,
        "partly applied": prompts.PARTLY_APPLIED.format(outcome=text),
        "unknown": prompts.UNKNOWN.format(outcome=text),
    }
    turns.give_result(turn, turns.bounded(reports.get(ending, prompts.ERROR.format(error=text))))
    return onward(turn)


def _continued(turn: Turn, purpose: Purpose, resolution: Resolution) -> str:
    arguments = resolution["arguments"]
    if purpose in ("step", "search"):
        # The form of a prompt has refused any held phrase.
        _note_edits(turn, resolution, ())
        turn["calls"][0].update({"arguments": arguments, "stepped": purpose == "step", "may_leave": True})
        if resolution["superseded"] and resolution["superseded"][0] != arguments:
            _take_over(turn, resolution["superseded"][0], arguments)
        return "call"
    if purpose == "draft":
        turn["messages"][-1]["content"] = arguments["answer"]
        return "answer"
    if purpose == "result":
        turns.give_result(turn, arguments["result"])
    elif purpose == "question":
        turns.record(turn, "answered")
        keeping.note_words(turn, resolution["text"])
        turns.give_result(turn, resolution["text"])
        turn["private"], turn["unscreened"] = True, f"{turn['unscreened'] or ''}\n{resolution['text']}".strip()
    elif purpose == "held":
        if resolution["superseded"]:
            corrections = arguments["message"].removeprefix(resolution["superseded"][0]["message"])
            turns.add_words(turn, corrections.strip())
            keeping.note_words(turn, corrections)
        turn["unscreened"] = None
    return onward(turn)


def _take_over(turn: Turn, proposed: dict[str, Any], edited: dict[str, Any]) -> None:
    """A call that was edited in step mode is the requester's, and the model's reason was for another statement."""
    if edited.get("sql") != proposed.get("sql") and edited.get("reason") and edited["reason"] == proposed.get("reason"):
        edited = {**edited, "reason": ""}
    turn["calls"][0].update({"arguments": edited, "superseded": [proposed], "author": turn["user"]})


def _note_edits(turn: Turn, resolution: Resolution, held_phrases: Sequence[str]) -> None:
    current = turn["calls"][0]
    kept = turns.signature(current["name"], resolution["arguments"])
    replaced = [turns.signature(current["name"], arguments) for arguments in resolution["superseded"]]
    turn["declined"] += [each for each in replaced if each != kept]
    if replaced and replaced[0] != kept:
        is_held = turns.held_phrase(" ".join(map(str, resolution["arguments"].values())), held_phrases)
        edited = prompts.NOT_PASSED_ON if is_held else turns.as_json(resolution["arguments"])
        current["remark"] = prompts.EDITED.format(arguments=edited)
