"""One stretch of a change or an undo: batch after batch for some seconds, at a pace that the database can take."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NoReturn, Protocol

from cachetools import TTLCache

from foureyes_tools.errors import ToolError, Unfinished
from foureyes_tools.results import Approved, Outcome
from foureyes_tools.sql.attached import stand_ins
from foureyes_tools.sql.batches import outcomes, replicas
from foureyes_tools.sql.batches.dialects import batching_of
from foureyes_tools.sql.batches.receipts import Overtaken, Position, Receipts, run_of
from foureyes_tools.sql.changes.receipts import require_same_place
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.dialects.batches import Batching, Purpose
from foureyes_tools.sql.dialects.connection import Interrupted
from foureyes_tools.sql.target import Target

BATCH_SECONDS = 0.2
"""What a batch should take, and so the longest that the application should wait for one of its rows."""
STRETCH_SECONDS = 5.0
FIRST_ROWS = 500
MOST_ROWS = 50_000
"""Also the most keys that one batch looks through."""
_BATCHES_FOR_A_FILE = 20
"""Every batch sends an attached file whole, which takes its time however few rows it changes."""
_FEW_ROWS, _SECONDS_FOR_FEW = 100, 1.0
"""On a distant server the round trips alone pass the target, and a smaller batch would be no quicker."""
_LONGEST_WAIT = 8.0
_MOST_MISMATCHES = 20


class CopyMismatch(Exception):
    """The rows that were copied are not those that were changed: another writer came between."""


class Batches(Protocol):
    purpose: Purpose

    def choose(self, position: Position, rows: int) -> bool:
        """Outside the transaction: settle what the next batch covers. False if it has fewer rows than this."""

    def run(self, position: Position) -> Position:
        """Inside it. `position` has the new batch's number already."""

    def finish(self, position: Position) -> None:
        """After the last batch has committed."""


@dataclass
class _Pace:
    """Only this process remembers it. After a takeover it is found again within a few batches."""

    rows: int
    setbacks: int = 0
    mismatches: int = 0

    def took(self, seconds: float, *, full: bool) -> None:
        factor = (BATCH_SECONDS if self.rows > _FEW_ROWS else _SECONDS_FOR_FEW) / max(seconds, 0.001)
        least = max(1, stand_ins.largest_file() // _BATCHES_FOR_A_FILE)
        self.rows = max(least, min(MOST_ROWS, round(self.rows * min(factor, 3 if full else 1))))
        self.setbacks = self.mismatches = 0

    def back_off(self) -> float:
        """A smaller batch holds fewer locks while it waits, and gets as far as the row that is in the way."""
        self.rows, self.setbacks = max(1, self.rows // 4), self.setbacks + 1
        return float(min(_LONGEST_WAIT, 2 ** min(self.setbacks, 10) / 4))


_paces: TTLCache[str, _Pace] = TTLCache(1000, ttl=600)
_paces_lock = threading.Lock()


class StretchRunner:
    def __init__(self, target: Target, approved: Approved) -> None:
        self._target, self._approved, self.run = target, approved, run_of(approved.key)
        with _paces_lock:
            self._pace = _paces[self.run] = _paces.get(self.run) or _Pace(FIRST_ROWS)
        self._lag_checked = float("-inf")
        self.position = outcomes.start_of(approved.preview)

    def work(self, start: Callable[[Batching, Position], Batches]) -> Outcome:
        """Raises `Unfinished` unless the last batch has run."""
        target, approved = self._target, self._approved
        seconds = STRETCH_SECONDS + target.limits.write_timeout
        with connect(target, seconds, approved.stop_requested) as session:
            try:
                return self._work(batching_of(session), start)
            except (Overtaken, CopyMismatch, Interrupted, session.driver_error) as error:
                session.rollback()
                watchdog = session.watchdog
                if isinstance(error, Overtaken) or (watchdog and watchdog.stopped):
                    raise Unfinished from None
                if isinstance(error, CopyMismatch):
                    self._after_mismatch()
                trouble = "timeout" if isinstance(error, Interrupted) else session.trouble(error)
                if trouble == "lock":
                    self._back_off("Waiting for a lock that another connection holds.")
                if trouble == "timeout" and self._pace.rows > 1:
                    self._back_off("A batch took too long, so the next is smaller.")
                raise

    def _work(self, batching: Batching, start: Callable[[Batching, Position], Batches]) -> Outcome:
        session, approved = batching.session, self._approved
        receipts = Receipts(session, self.run)
        self.position = receipts.latest_if_any() or self.position
        if not self.position.finished:
            require_same_place(self._target, approved.preview)
            if not self.position.number:
                receipts.create_table()
            batching.prepare()
            try:
                batches, ends = start(batching, self.position), time.monotonic() + STRETCH_SECONDS
            except ToolError:
                # Another attempt may just have finished, and dropped the images that this one looks for.
                if (latest := receipts.latest_if_any()) and latest.number > self.position.number:
                    raise Unfinished from None
                raise
            while True:
                self._wait_for_replicas()
                self._batch(batching, receipts, batches)
                if self.position.finished:
                    break
                self._report()
                time.sleep(batching.rest)
                # A small change must not wait long for the connection.
                if time.monotonic() >= ends or self._target.slots.is_awaited:
                    raise Unfinished
            batches.finish(self.position)
        return outcomes.outcome_of(batching, approved, self.position)

    def _batch(self, batching: Batching, receipts: Receipts, batches: Batches) -> None:
        session = batching.session
        full = batches.choose(self.position, self._pace.rows)
        number = self.position.number + 1
        batching.begin(batches.purpose)
        receipts.claim(number)
        # Only this depends on the batch's size. A slow store must not shrink it.
        began = time.monotonic()
        position = batches.run(self.position.model_copy(update={"number": number}))
        seconds = time.monotonic() - began
        receipts.write(position)
        self._approved.confirm()
        session.commit(f"{self._target.name} did not confirm a batch. Its receipt will say.")
        self.position = position
        self._pace.took(seconds, full=full)

    def _wait_for_replicas(self) -> None:
        if time.monotonic() - self._lag_checked < min(1, self._target.limits.max_lag / 2):
            return
        if why := replicas.why_wait(self._target):
            self._report(why)
            raise Unfinished(1)
        self._lag_checked = time.monotonic()

    def _after_mismatch(self) -> NoReturn:
        self._pace.mismatches += 1
        if self._pace.mismatches > _MOST_MISMATCHES:
            raise ToolError("The rows of a batch could not be kept for an undo, so nothing was changed.")
        self._pace.rows = max(1, self._pace.rows // 2)
        raise Unfinished

    def _back_off(self, why: str) -> NoReturn:
        seconds = self._pace.back_off()
        self._report(why)
        raise Unfinished(seconds)

    def _report(self, text: str = "") -> None:
        self._approved.report(replace(outcomes.progress_of(self._approved.preview, self.position), text=text))
