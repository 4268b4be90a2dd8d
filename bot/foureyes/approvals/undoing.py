"""Undo is a request like any other. Its plan reverses the steps that ran, last first."""

from dataclasses import replace

from foureyes.approvals import plan
from foureyes.approvals.lifecycle import OPEN
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.plan import Step
from foureyes.approvals.request import UNCHANGED, Request
from foureyes.approvals.service import Approvals
from foureyes.common.values import counted, spoken
from foureyes_tools import Applied, Preview, ToolError, Unavailable

TOOL = "undo"
"""The call that the `undo` command makes. The model is never offered it."""


def undoable(approvals: Approvals, request_id: int, user: str, channel: str | None) -> Request:
    """The request, if this person may ask here to undo it. Raises `NotAllowed` otherwise."""
    request, shown = approvals.requests.with_preview(request_id)
    if not request.is_write:
        raise NotAllowed(f"Request {request_id} changed no data, so there is nothing to undo.")
    approvals.access.require(user, channel, approvals.tool(request.tool), request.database)
    if request.is_open or not request.progress.steps:
        hint = " Use `cancel` to withdraw it." if request.is_open else ""
        raise NotAllowed(f"Request {request_id} is {request.status}, not applied, so it cannot be undone.{hint}")
    steps = request.progress.steps.values()
    if not any(step.undoable for step in steps):
        why = next((step.no_undo for step in steps if step.no_undo), shown.no_undo or "")
        raise NotAllowed(f"Request {request_id} cannot be undone, as its card said. {why}".strip())
    kept_for = approvals.undo_for
    if kept_for and approvals.requests.clock() > (request.progress.ended_at or 0) + kept_for.total_seconds():
        raise NotAllowed(f"Request {request_id} can no longer be undone: that is possible for {spoken(kept_for)}.")
    require_no_other(request)
    return request


def require_no_other(request: Request) -> None:
    if request.is_open:
        raise NotAllowed(f"Request {request.id} has been resumed, so it cannot be undone until it has ended.")
    if request.undo is None:
        return
    number, status = request.undo.request, request.undo.status
    if status in OPEN:
        raise NotAllowed(f"Request {number} already asks to undo request {request.id}. Decide or cancel that one.")
    if status == "unknown" or not request.steps_to_undo:
        done = "may already have been undone" if status == "unknown" else "was already undone"
        raise NotAllowed(f"Request {request.id} {done} by request {number}, so nothing was changed.")


def preview(approvals: Approvals, undo: Request) -> Preview:
    """Also notes on the revision which steps it reverses. Raises `ToolError`."""
    undone, shown = _undone(approvals, undo)
    tool, previews, wanted = approvals.guarded_tool(undo.tool), [], undone.steps_to_undo
    steps, reverses = plan.steps_of(undone, shown), []
    blocked: dict[str | None, ToolError] = {}
    for index in wanted:
        database = steps[index].preview.database if undone.is_rollout else None
        if database in blocked:
            continue
        try:
            found = tool.preview_undo(plan.applied_step(undone, shown, index), steps[index].arguments)
        except ToolError as error:
            if isinstance(error, Unavailable) and not undone.is_rollout:
                raise
            # A step's rows may look changed only because a later step, not yet reversed, changed them again.
            blocked[database] = error
        else:
            previews.append(replace(found, database=database or found.database))
            reverses.append(index)
    undo.revision.reverses = reverses
    if not previews:
        nothing = ToolError(f"Request {undone.id} has nothing left to undo. Nothing was changed.")
        raise next(iter(blocked.values()), nothing)
    whole = (
        _of_steps(undone, previews, [each for each in wanted if each not in reverses]) if shown.steps else previews[0]
    )
    why = [f"{database} is left as it is. {error}" for database, error in blocked.items() if database]
    return replace(whole, warnings=[*why, *whole.warnings])


def reversed_by(approvals: Approvals, undo: Request, step: Step) -> Applied:
    undone, shown = _undone(approvals, undo)
    return plan.applied_step(undone, shown, undo.revision.reverses[step.index])


def _undone(approvals: Approvals, undo: Request) -> tuple[Request, Preview]:
    assert undo.undoes is not None
    with approvals.requests.read() as queries:
        undone, shown = queries.with_kept_preview(undo.undoes)
    if shown is None:
        raise ToolError(f"Request {undone.id} can no longer be undone: its details are gone. Nothing was changed.")
    return undone, shown


def _of_steps(undone: Request, previews: list[Preview], later: list[int]) -> Preview:
    kept = [index for index, step in sorted(undone.progress.steps.items()) if not step.undoable]
    kept = [index for index in kept if undone.progress.steps[index].no_undo != UNCHANGED]
    warnings = [f"Step {index + 1} stays: {undone.progress.steps[index].summary}" for index in kept]
    warnings += [f"Step {index + 1} is not undone by this. Ask for another undo afterwards." for index in later]
    return Preview(
        f"Undo {counted(len(previews), 'step')} of request {undone.id}, last first",
        database=previews[0].database,
        location=previews[0].location,
        changes=[change for each in previews for change in each.changes],
        touches=[touch for each in previews for touch in each.touches],
        warnings=list(dict.fromkeys([*warnings, *(warning for each in previews for warning in each.warnings)])),
        fires_triggers=any(each.fires_triggers for each in previews),
        inexact=next((each.inexact for each in previews if each.inexact), None),
        no_undo="An undo is not undone. Ask for the change again instead.",
        exactly_once=all(each.exactly_once for each in previews),
        steps=previews,
    )
