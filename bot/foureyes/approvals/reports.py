"""Progress that a tool reports while it applies, on its way to the card."""

import threading
import time
from contextlib import suppress

from foureyes.approvals.repository import Repository
from foureyes.approvals.request import Report, Request
from foureyes.storage.store import OUTAGES
from foureyes_tools import Progress

SECONDS = 3.0
"""Between two reports of any requests. A request has up to two cards, which share about 50 redraws a minute."""
_FIRST_SECONDS = 0.5
"""Most applies are over by then, and need no progress."""


class Reporter:
    """For one call of a tool."""

    def __init__(self, requests: Repository, request: Request) -> None:
        self.latest: Progress | None = None
        self._requests, self._id, self._steps = requests, request.id, request.steps_done
        self._lock = threading.Lock()
        self._not_before = time.monotonic() + _FIRST_SECONDS

    def __call__(self, progress: Progress) -> None:
        with self._lock:
            self.latest = progress
            if time.monotonic() >= self._not_before:
                self.show()

    def show(self) -> None:
        """Unless the card has been redrawn too recently."""
        if self.latest is None:
            return
        self._not_before = time.monotonic() + SECONDS / 3
        # Unfenced, because a tool may report from a thread of its own.
        with suppress(*OUTAGES), self._requests.change(fenced=False) as transaction:
            request, now = transaction.get(self._id), transaction.now
            if request.status != "applying" or request.steps_done != self._steps:
                return
            shown = request.progress.report
            if shown and shown.progress == self.latest:
                return
            sharing = sum(each.progress.report is not None for each in transaction.with_status("applying"))
            if shown is None or now - shown.at >= SECONDS * sharing:
                request.progress.report = Report(progress=self.latest, at=now, rate=_rate(request, self.latest, now))
                transaction.save(request)
                transaction.redraw(request.id)


def _rate(request: Request, progress: Progress, now: float) -> float | None:
    shown = request.progress.report
    if progress.done is None:
        return None
    if shown is None:
        seconds = now - (request.progress.started_at or now)
        return progress.done / seconds if seconds > 0 and not request.progress.steps else None
    if shown.progress.done is None or shown.progress.total != progress.total or progress.done < shown.progress.done:
        return None
    lately = (progress.done - shown.progress.done) / max(now - shown.at, 0.001)
    return (lately + shown.rate) / 2 if shown.rate else lately
