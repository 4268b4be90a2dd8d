"""`keep = "nothing"` carries over to the model's next changes. Rows that one slip has shown cannot be taken back."""

from collections.abc import Mapping
from typing import Any

from foureyes_graphs.state import Turn

_TOOLS = ("change_database", "change_in_batches")
_CARRIED = 'You left out `keep`, so it stayed "nothing". Give keep = "undo" for a change that erases nobody.'


def carry_to_turn(last: Turn | None, turn: Turn) -> None:
    """After an erasure that did not run, the next message is likely to be another try at it."""
    if last and last.get("erasure") == "unfinished":
        turn["erasure"] = "unfinished"


def carry_to_call(turn: Turn) -> None:
    """Before the first waiting call is checked, since one that is refused also shows what was meant."""
    call = turn["calls"][0]
    if call["name"] not in _TOOLS or call["arguments"] is None:
        return
    is_the_models = not turn["command"] and not call.get("may_leave")
    if is_the_models and turn.get("erasure") and not call["arguments"].get("keep"):
        call["arguments"], call["remark"] = {**call["arguments"], "keep": "nothing"}, _CARRIED
    if _keeps_nothing(call["arguments"]):
        turn["erasure"] = "unfinished"


def note_ending(turn: Turn, arguments: Mapping[str, Any], *, applied: bool) -> None:
    """`arguments` are the request's last, which an edit may have switched either way."""
    call = turn["calls"][0]
    if call["name"] not in _TOOLS:
        return
    if _keeps_nothing(arguments):
        turn["erasure"] = "applied" if applied else "unfinished"
    elif _keeps_nothing(call["arguments"] or {}):
        turn.pop("erasure", None)


def _keeps_nothing(arguments: Mapping[str, Any]) -> bool:
    return str(arguments.get("keep")).strip().lower() == "nothing"
