"""When an approved request may run: not before its `run_at`, and only inside its rules' windows.

It waits as `scheduled`, with a delayed job. That job makes it `approved` again, so every check is made anew.
"""

from collections.abc import Mapping
from typing import Any
from zoneinfo import ZoneInfo

from foureyes.approvals import lifecycle, times, windows
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.policy import judge
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Request, Timing, Wait
from foureyes.approvals.service import Approvals
from foureyes_tools import Tool
from foureyes_tools.contract import BadArguments

RUN_AT = "run_at"
LATE_SECONDS = 3600
"""How late a request may still start. After that, the people who chose its time are asked again."""
# A date and time picker has no seconds, so "now" is up to a minute ago.
_JUST_NOW = 60
_FURTHEST = 366 * 86400


def takes_run_at(tool: Tool) -> bool:
    return RUN_AT in tool.for_the_request


def assess(approvals: Approvals, request: Request) -> None:
    """Work out a revision's time. Raises `ToolError` if it could never run."""
    revision, tool, now = request.revision, approvals.tool(request.tool), approvals.requests.clock()
    # An undo has the arguments of the change that it reverses.
    written = revision.arguments.get(RUN_AT) if takes_run_at(tool) and not request.undoes else None
    limits = [windows_of(approvals, request, database) for database in request.databases]
    if not (written or any(limits) or revision.timing.written):
        return
    zone = approvals.people.time_zone(request.requester)
    # "In two hours" is read once, and not again at each revision.
    at = revision.timing.at if written == revision.timing.written else _moment(tool, written, zone, now)
    revision.timing = Timing(written=written, at=at, zone=zone or "UTC")
    for each in limits:
        if windows.next_opening(each, max(at or now, now)) is None:
            raise NotAllowed(_never_open(each))


def check_edit(tool: Tool, before: Mapping[str, Any], after: Mapping[str, Any], now: float) -> None:
    """So that the form can show what is wrong beside its picker, which gives a time with an offset."""
    if takes_run_at(tool) and after.get(RUN_AT) != before.get(RUN_AT):
        _moment(tool, after.get(RUN_AT), "UTC", now)


def start_afresh(request: Request, now: float) -> None:
    """A revision made after its time has passed is not held to that time, and its card says so."""
    timing, request.progress.wait = request.revision.timing, None
    if timing.at is not None and timing.at <= now:
        request.revision.timing = timing.model_copy(update={"at": None})


def windows_of(approvals: Approvals, request: Request, database: str | None) -> list[str]:
    """Under the policy as it is now."""
    if approvals.may_run_any_time(request):
        return []
    return list(judge(approvals.policy, request.revision.facts.of(database)).windows)


def start_of(approvals: Approvals, request: Request, now: float) -> float | None:
    """The first moment from `now` on at which its next step may start, or None if there is none."""
    limits = windows_of(approvals, request, request.next_database)
    return windows.next_opening(limits, max(request.revision.timing.at or now, now))


def is_closed(approvals: Approvals, request: Request, now: float) -> bool:
    """Whether a request that is under way must pause before its next step or batch."""
    return not windows.are_open(windows_of(approvals, request, request.next_database), now)


def is_out_of_time(approvals: Approvals, request: Request, now: float) -> bool:
    return is_closed(approvals, request, now) or _missed(approvals, request, now) is not None


def holds_back(approvals: Approvals, transaction: Transaction, request: Request) -> bool:
    """For an approved request. If it may not start now, it is made to wait or to ask again."""
    if (missed := _missed(approvals, request, transaction.now)) is not None:
        _ask_again(transaction, request, missed)
    elif start_of(approvals, request, transaction.now) != transaction.now:
        wait(approvals, transaction, request)
    return request.status != "approved"


def wait(approvals: Approvals, transaction: Transaction, request: Request) -> None:
    if (start := start_of(approvals, request, transaction.now)) is None:
        limits = windows_of(approvals, request, request.next_database)
        transaction.end(request, "failed", outcome=_never_open(limits))
        return
    lifecycle.move(request, "scheduled")
    request.progress.in_background = True
    request.progress.wait = Wait(until=start, number=request.version)
    transaction.record("schedule", None, request, until=times.written(start, "UTC"))
    _set_job(transaction, request, request.progress.wait)
    transaction.save(request)


def wake(transaction: Transaction, request: Request, number: int) -> None:
    """The delayed job of a scheduled request."""
    waiting = request.progress.wait
    if waiting is None or waiting.number != number:
        return
    if transaction.now < waiting.until:
        # The replica that released the job has a clock that is ahead of this one's.
        _set_job(transaction, request, waiting)
        return
    lifecycle.move(request, "approved")
    transaction.save(request)


def _set_job(transaction: Transaction, request: Request, waiting: Wait) -> None:
    seconds = max(waiting.until - transaction.now, 0.001)
    transaction.recheck(request.origin, request.id, waiting.number, seconds)


def _moment(tool: Tool, written: str | None, zone: str | None, now: float) -> float | None:
    if not written:
        return None
    at, shown = times.moment_of(written, ZoneInfo(zone or "UTC"), now), zone or "UTC"
    if zone is None and at != times.moment_of(written, ZoneInfo("Etc/GMT-1"), now):
        problem = f'Your time zone could not be looked up, so add it, as in "{written} Europe/Berlin"'
    elif at < now - _JUST_NOW:
        problem = f"That time is in the past: it is now {times.written(now, shown)}"
    elif at > now + _FURTHEST:
        problem = f"That time is more than a year away: it is now {times.written(now, shown)}"
    else:
        return at
    raise BadArguments(tool.name, {RUN_AT: problem})


def _missed(approvals: Approvals, request: Request, now: float) -> float | None:
    """The time that people approved, if it is long past. What has begun goes on whenever it can."""
    chosen, waiting = request.revision.timing.at, request.progress.wait
    if request.has_begun or not (chosen or waiting):
        return None
    limits = windows_of(approvals, request, request.next_database)
    due = waiting.until if waiting else windows.next_opening(limits, chosen or now)
    if due is None or now <= due + LATE_SECONDS:
        return None
    # One that waited for a window may use all of it.
    in_that_window = limits and due != chosen and now < (windows.next_closing(limits, due) or 0)
    return None if in_that_window else due


def _ask_again(transaction: Transaction, request: Request, missed: float) -> None:
    revision = request.revision
    cause = "foureyes could not run it then" if request.progress.wait else "it was approved too late for that"
    lifecycle.move(request, "revising")
    revision.asks_again = f"Its time was {times.written(missed, revision.timing.zone)}, and {cause}."
    revision.not_automatic, request.amendment = revision.not_automatic or "its time was missed", None
    transaction.record("missed", None, request, due=times.written(missed, "UTC"))
    transaction.save(request)


def _never_open(limits: list[str]) -> str:
    return (
        f"Its rules' windows are never open at the same time ({'; '.join(limits)}), so it cannot run. "
        "Ask for each change by itself."
    )
