"""The lines of a card that say when it will run."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from foureyes.approvals import schedule, times
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes.slack import blocks
from foureyes.slack.blocks import Block


@dataclass(frozen=True)
class Outlook:
    windows: Sequence[tuple[str | None, str]] = ()
    """Each with its database, where a rollout's databases do not all have it."""
    start: float | None = None
    """When it would start if it were approved now, unless that is at once."""

    @classmethod
    def of(cls, approvals: Approvals, request: Request, now: float) -> Self:
        if request.status not in ("pending", "scheduled"):
            return cls()
        limits = {name: schedule.windows_of(approvals, request, name) for name in request.databases}
        named: list[tuple[str | None, str]] = []
        for window in dict.fromkeys(each for windows in limits.values() for each in windows):
            where = [name or "" for name, windows in limits.items() if window in windows]
            named.append((None if len(where) == len(limits) else ", ".join(where), window))
        start = schedule.start_of(approvals, request, now)
        return cls(named, None if start == now else start)


def lines(request: Request, outlook: Outlook) -> list[Block]:
    """Nothing for a request that runs as soon as it is approved."""
    timing, wait, said = request.revision.timing, request.progress.wait, []
    if request.status == "scheduled" and wait:
        said.append(f"*{'Goes on' if request.has_begun else 'Runs'} {moment(request, wait.until)}.*")
    elif request.status != "pending":
        return []
    elif timing.at and outlook.start not in (None, timing.at):
        said.append(f"*Runs {moment(request, outlook.start or 0)}*, if it is approved by then.")
        said.append(f"The time that was asked for, {blocks.when(timing.at)}, is outside its window.")
    elif start := outlook.start or timing.at:
        said.append(f"*Runs {moment(request, start)}*, if it is approved by then.")
    elif timing.written and not request.has_begun:
        said.append("*Its time has passed, so it runs as soon as it is approved.* Edit chooses another.")
    if outlook.windows:
        listed = " and ".join(f"{window} on {where}" if where else window for where, window in outlook.windows)
        said.append(f"It runs only within {blocks.escape(blocks.clip(listed, 600))}.")
    return [blocks.section(f"🕒 {' '.join(said)}")] if said else []


def moment(request: Request, at: float) -> str:
    """In each reader's time zone, and then in the requester's, so that both can see what was meant."""
    return f"{blocks.when(at)} your time, which is {times.written(at, request.revision.timing.zone)}"
