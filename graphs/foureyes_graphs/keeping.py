"""An erasure does not rest on the model's `keep` alone. Rows that one slip has shown cannot be taken back."""

import re
from collections.abc import Mapping
from typing import Any

from foureyes_graphs import turns
from foureyes_graphs.state import Turn

_TOOLS = ("change_database", "change_in_batches")
_CARRIED = 'You left out `keep`, so it is "nothing". Give keep = "undo" for a change that erases nobody.'
_ASKED = 'The message asks for an erasure, so `keep` is "nothing". The person can change that with Edit on the card.'
# ASCII, so that a Chinese character ends an English word.
_ERASURE = re.compile(
    r"\b(eras(e[sd]?|ing|ures?)|(ano|pseudo)nymi[sz]\w+|gdpr|dsgvo|rgpd|ccpa|lgpd|pipl|dsar|rtbf|be forgotten)\b"
    r"|(?<!n't )(?<!n’t )(?<!not )\bforget (about )?(th(e|is|at) )?(customer|user|person|member|client|employee)"
    r"|[抹擦]除|抹[掉去]|被[遗遺]忘|[删刪]除[权權]|匿名化|[脱脫]敏|去[标標][识識]|[个個]保法|[销銷][户戶]"
    r"|[注註][销銷].{0,20}([账帐帳][号號户戶]|用[户戶])|([账帐帳][号號户戶]|用[户戶]).{0,20}[注註][销銷]",
    re.ASCII,
)
_PERSONAL_DATA = re.compile(
    r"\b(personal (data|info\w*|details)|pii|privacy|data subject)\b"
    r"|[个個]人(信息|[数數][据據]|[资資][料讯訊])|[隐隱]私",
    re.ASCII,
)
_REMOVAL = re.compile(r"\b(delet|remov|wip|purg|scrub|clear|redact|blank|drop)|[删刪]|清[除空理掉]|移除", re.ASCII)


def asks_for_erasure(words: str) -> bool:
    """It errs towards yes: an Edit brings the rows and the undo back, and nothing takes back a row that was shown."""
    text = turns.fold(words)
    return bool(_ERASURE.search(text) or (_PERSONAL_DATA.search(text) and _REMOVAL.search(text)))


def note_words(turn: Turn, words: str) -> None:
    """Of a message, an answer or a reason for rejecting. A command says for itself what it keeps."""
    if not turn["command"] and asks_for_erasure(words):
        turn["erasure"] = "unfinished"


def carry_to_turn(last: Turn | None, turn: Turn) -> None:
    """After an erasure that did not run, the next message is likely to be another try at it."""
    if last and last.get("erasure") == "unfinished":
        turn["erasure"] = "unfinished"
    note_words(turn, turn["text"])


def carry_to_call(turn: Turn) -> None:
    """Before the first waiting call is checked, since one that is refused also shows what was meant."""
    call = turn["calls"][0]
    if call["name"] not in _TOOLS or call["arguments"] is None:
        return
    is_the_models = not turn["command"] and not call.get("may_leave")
    if is_the_models and (remark := _why_nothing(turn, call["arguments"])):
        call["arguments"], call["remark"] = {**call["arguments"], "keep": "nothing"}, remark
    if _keeps_nothing(call["arguments"]):
        turn["erasure"] = "unfinished"


def _why_nothing(turn: Turn, arguments: Mapping[str, Any]) -> str | None:
    if _keeps_nothing(arguments):
        return None
    # Models also fill in a default, so "undo" does not outweigh the message that they are answering.
    if turn.get("erasure") == "unfinished" and asks_for_erasure(turn["text"]):
        return _ASKED
    is_meant = turn.get("erasure") or asks_for_erasure(str(arguments.get("reason", "")))
    return _CARRIED if is_meant and not arguments.get("keep") else None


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
