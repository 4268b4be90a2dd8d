"""A request's outcome in the words that the model gets."""

from foureyes.approvals import times
from foureyes.approvals.lifecycle import DECLINED
from foureyes.approvals.request import Request


def ending_of(request: Request) -> str:
    # The model is told of a declined request that nothing was changed, which must be true.
    if not request.is_open:
        return "unknown" if request.other_runs and request.status in DECLINED else request.status
    return "scheduled" if request.status == "scheduled" else "running"


def outcome_of(request: Request) -> str:
    progress = request.progress
    if request.status == "applied":
        return progress.outcome
    ran = [f"Step {index + 1} ran: {step.summary}" for index, step in sorted(progress.steps.items())]
    if request.status == "scheduled" and progress.wait:
        at = times.written(progress.wait.until, request.revision.timing.zone)
        return " ".join([*ran, f"Request {request.id} is approved, and scheduled for {at}."])
    if request.is_open:
        state = "is running in the background" if request.status == "applying" else f"is {request.status}"
        return " ".join([*ran, f"Request {request.id} {state}."])
    return " ".join([*request.other_runs, *ran, progress.outcome])


def news_of(request: Request) -> str | None:
    """For one that went on without its conversation."""
    if not request.progress.in_background:
        return None
    if request.is_open:
        return outcome_of(request)
    undone = f" Request {request.undo.request}, to undo it, is {request.undo.status}." if request.undo else ""
    return f"Request {request.id} has ended as {request.status}. {outcome_of(request)}".strip() + undone
