"""What a turn really did, in words written by code, to stand under the model's own."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field

from foureyes.approvals import times
from foureyes.approvals.lifecycle import DECLINED
from foureyes.approvals.request import Origin, Request
from foureyes.approvals.service import Approvals
from foureyes.conversations.claims import claims_change
from foureyes_graphs.state import Turn

LABEL = "Checked by foureyes:"
_IMITATION = re.compile(r"\W{0,3}".join("checkedbyfoureyes"), re.IGNORECASE)
_HAN = re.compile("[\u4e00-\u9fff]")
_MOST_LISTED = 6
_LONGEST_PART = 150
_STATES = {
    "failed": "failed, and changed nothing",
    "unknown": "may or may not have run",
    "unconfirmed": "may or may not have run",
    "partly applied": "was only partly applied",
    "applying": "is still running",
    "paused": "is paused, and has not finished",
    "rejected": "was rejected, and did not run",
    "cancelled": "was cancelled, and did not run",
    "expired": "expired, and did not run",
}


@dataclass
class Effects:
    """For one job in one conversation."""

    approvals: Approvals
    origin: Origin
    ended: dict[int, Request] = field(default_factory=dict)
    """The requests that this job has seen end, which need not be read again."""

    def under(self, turn: Turn, text: str, *, is_answer: bool) -> list[str]:
        """The lines for under `text`. What the model says on the way to its answer gets them only for a claim."""
        has_read = any(each["outcome"] == "read" for each in turn["ran"])
        claimed = bool(_IMITATION.search(text)) or claims_change(text, turn["text"], has_read, is_answer)
        made = self._requests_of(turn) if claimed or is_answer else []
        if not made and not claimed:
            return []
        above = map(self.approvals.requests.get, turn.get("cards", ()) if claimed else ())
        return [_verdict(made, text, is_answer), *_listed([*made, *(each for each in above if _waits(each))])]

    def _requests_of(self, turn: Turn) -> list[Request]:
        numbers = [each["request"] for each in turn["ran"] if each["request"]]
        if not turn.get("retried") and all(number in self.ended for number in numbers):
            return [self.ended[number] for number in numbers]
        with self.approvals.requests.read() as queries:
            return [each for each in queries.of_calls(self.origin, f"{turn['id']}/")[::-1] if each.is_call]


def as_the_models(text: str) -> str:
    """Only code may use the label."""
    return _IMITATION.sub("The model says", text)


def _verdict(made: Sequence[Request], text: str, is_answer: bool) -> str:
    if any(map(_may_change, made)):
        return LABEL
    # It may contradict the answer, so the answer's reader must be able to read it.
    chinese = " 本轮没有做任何更改。" if _HAN.search(text) else ""
    return f"{LABEL} Nothing was changed in this turn{'' if is_answer else ' so far'}.{chinese}"


def _waits(request: Request) -> bool:
    return request.is_open and request.is_call


def _may_change(request: Request) -> bool:
    return request.is_write and (request.status not in ("failed", *DECLINED) or bool(request.other_runs))


def _listed(requests: Sequence[Request]) -> list[str]:
    lines = [_line(each) for each in requests[:_MOST_LISTED]]
    if rest := Counter(each.status for each in requests[_MOST_LISTED:]):
        lines.append(f"And {', '.join(f'{count} more {status}' for status, count in rest.items())}. See their cards.")
    return lines


def _line(request: Request) -> str:
    what = _clipped(request.revision.summary)
    if request.status == "applied" and request.is_write:
        what = f"{what.rstrip('.')}. {_clipped(request.progress.outcome)}"
    return f"Request {request.id} {state_of(request)}: {what}".strip()


def state_of(request: Request) -> str:
    """Completes "Request 3 …"."""
    revision, wait = request.revision, request.progress.wait
    if request.status == "applied":
        state = "was applied" if request.is_write else "ran, and only read"
        state += " automatically" if revision.terms.automatic else ""
    elif request.other_runs and not _is_under_way(request):
        state = f"is {request.status}, but an earlier revision of it ran"
    elif request.status in _STATES:
        state = _STATES[request.status]
    else:
        waits = f"is scheduled for {times.written(wait.until, revision.timing.zone)}" if wait else ""
        state = waits if request.status == "scheduled" and waits else f"is {request.status}"
        state += ", and has run in part" if request.has_begun else ", and has not run yet"
    return f"was edited by a person, and then {state}" if revision.edited_by else state


def _is_under_way(request: Request) -> bool:
    return request.status in ("applying", "unconfirmed")


def _clipped(text: str) -> str:
    return text if len(text) <= _LONGEST_PART else f"{text[: _LONGEST_PART - 1]}…"
