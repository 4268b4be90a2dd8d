"""Storing requests. A change, its audit entry and the job that follows from it commit together."""

import json
import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any, Protocol

import structlog
from sqlalchemy import Connection, bindparam, text

from foureyes.approvals import lifecycle
from foureyes.approvals.audit import Chain
from foureyes.approvals.lifecycle import Status
from foureyes.approvals.queries import OUTCOME, RESULT, Queries
from foureyes.approvals.request import Origin, Request, UndoLink
from foureyes.common import metrics
from foureyes.storage.pipelining import NO_REPLY
from foureyes.storage.store import Store
from foureyes.storage.tables import NEXT_NUMBER, flags, requests, unreviewed
from foureyes_tools import Outcome, Preview, Result

_log = structlog.get_logger()
_INSERT = requests.insert().values(id=NEXT_NUMBER).returning(requests.c.id)
_UPDATE = requests.update().where(requests.c.id == bindparam("wanted")).execution_options(**NO_REPLY)
# A resumable step reports again each time it leaves off.
_KEEP_ROWS = text("""
    INSERT INTO foureyes_outcomes (request, step, body) VALUES (:request, :step, :body)
    ON CONFLICT (request, step) DO UPDATE SET body = excluded.body""").execution_options(**NO_REPLY)
_COUNTED = {"break_glass": metrics.BREAK_GLASS, "review": metrics.BREAK_GLASS_REVIEWS}


class Scheduler(Protocol):
    """The jobs that a transaction leaves behind. Those of one origin run one at a time, in order."""

    def resume(self, connection: Connection, origin: Origin, number: int) -> None:
        """Have the runner take the request on, and then tell its origin."""

    def redraw(self, connection: Connection, number: int) -> None:
        """Have the request shown as it now is, without waiting for its origin's other work."""

    def set_timer(
        self, connection: Connection, origin: Origin, number: int, revision: int, seconds: float, *, chasing: bool
    ) -> None: ...

    def recheck(self, connection: Connection, origin: Origin, number: int, check: int, seconds: float) -> None: ...

    def stretch(self, connection: Connection, number: int, stretch: int, seconds: float) -> None:
        """Have the queue for long work go on with the request's resumable step."""

    def call_reviewers(self, connection: Connection, number: int, revision: int, call: int, seconds: float) -> None:
        """Have the approvers told that the glass was broken, without waiting for the run."""


class Transaction(Queries):
    def __init__(
        self, connection: Connection, scheduler: Scheduler, clock: Callable[[], float], opened_at: float
    ) -> None:
        super().__init__(connection)
        self._clock, self._opened_at = clock, opened_at
        self._scheduler = scheduler
        self.recorded: list[dict[str, Any]] = []
        self._chain = Chain(connection)

    @cached_property
    def now(self) -> float:
        """Taken when first needed, because the wait for the lock comes with the first read."""
        return self._clock()

    def add(self, request: Request, preview: Preview) -> None:
        request.id = self.connection.execute(_INSERT, _columns(request, preview)).scalar_one()

    def save(self, request: Request, preview: Preview | None = None, *, visible: bool = True) -> None:
        request.version += visible
        self.connection.execute(_UPDATE, {"wanted": request.id, **_columns(request, preview)})

    def keep_rows(self, request: Request, step: int, found: Outcome | Result) -> None:
        body = OUTCOME.dump_json(found, fallback=str) if isinstance(found, Outcome) else RESULT.dump_json(found)
        self.connection.execute(_KEEP_ROWS, {"request": request.id, "step": step, "body": body.decode()})

    def set_frozen_by(self, user: str | None) -> None:
        self._last_row = None
        self.connection.execute(flags.delete().where(flags.c.name == "frozen_by"))
        if user:
            self.connection.execute(flags.insert().values(name="frozen_by", value=user))

    def set_unreviewed(self, number: int, waits: bool) -> None:
        self.connection.execute(unreviewed.delete().filter_by(request=number))
        if waits:
            self.connection.execute(unreviewed.insert().values(request=number))

    def record(self, event: str, by: str | None, request: Request | None = None, /, **detail: Any) -> str:
        """Append to the audit log, and return the entry's hash."""
        fields: dict[str, Any] = {"event": event, "person": by}
        if request:
            fields |= {"request": request.id, "revision": request.revision.number, "requester": request.requester}
            fields |= {"tool": request.tool, "database": request.database, "conversation": request.origin.id}
            fields |= {"token": request.origin.token} if request.origin.token else {}
            fields |= {"break_glass": True} if request.broken_glass else {}
        self.recorded.append(fields | detail)
        return self._chain.append(self.now, fields | detail)

    def decide(self, request: Request, by: str | None) -> None:
        request.progress.decided_at, request.progress.decided_by = self.now, by
        if by:
            metrics.DECISION_SECONDS.observe(self.now - request.created_at)

    def end(self, request: Request, status: Status, by: str | None = None, outcome: str = "", **detail: Any) -> None:
        progress = request.progress
        if request.has_changed and status in ("failed", *lifecycle.DECLINED):
            why = outcome if status == "failed" else f"The rest was {status}. {outcome}".strip()
            # A tool speaks of its own step, and knows nothing of those before it.
            status, outcome = "partly applied", re.sub(r"\b([Nn]othing) (was changed|ran)\b", r"\1 more \2", why)
        if status != "applied" and request.has_changed:
            detail["steps"] = [index + 1 for index in sorted(progress.steps)]
        elif status != "applied":
            request.revision.automatic_rows = 0
        unrun = status in ("failed", *lifecycle.DECLINED)
        if unrun and progress.receipts is None and request.may_be_forgotten(self._opened_at):
            progress.receipts = "due"
        lifecycle.move(request, status)
        progress.outcome, progress.ended_at, request.amendment = outcome, self.now, None
        event = {"expired": "expiry", "applied": "undo" if request.undoes else "outcome"}.get(status, "outcome")
        progress.audit_hash = self.record(event, by, request, status=status, **detail)
        self.save(request)
        self.link_undo(request)

    def link_undo(self, undo: Request) -> None:
        """Note on the request that an undo reverses how far that has got."""
        if undo.undoes:
            undone = self.get(undo.undoes)
            undone.undo = UndoLink(request=undo.id, status=undo.status, origin=undo.origin)
            for index in undo.steps_done:
                undone.progress.steps[undo.revision.reverses[index]].undone_by = undo.id
            self.save(undone)
            self.redraw(undone.id)

    def resume(self, origin: Origin, number: int) -> None:
        self._scheduler.resume(self.connection, origin, number)

    def redraw(self, number: int) -> None:
        self._scheduler.redraw(self.connection, number)

    def set_timer(self, origin: Origin, number: int, revision: int, seconds: float, *, chasing: bool) -> None:
        self._scheduler.set_timer(self.connection, origin, number, revision, seconds, chasing=chasing)

    def recheck(self, origin: Origin, number: int, check: int, seconds: float) -> None:
        self._scheduler.recheck(self.connection, origin, number, check, seconds)

    def call_reviewers(self, number: int, revision: int, call: int, seconds: float) -> None:
        self._scheduler.call_reviewers(self.connection, number, revision, call, seconds)

    def stretch(self, number: int, stretch: int, seconds: float) -> None:
        self._scheduler.stretch(self.connection, number, stretch, seconds)


class Repository:
    def __init__(self, store: Store, scheduler: Scheduler, clock: Callable[[], float] = time.time) -> None:
        self.store = store
        self.clock = clock
        self.opened_at = clock()
        self._scheduler = scheduler

    @contextmanager
    def read(self) -> Iterator[Queries]:
        with self.store.read() as connection:
            yield Queries(connection)

    @contextmanager
    def change(self, *, fenced: bool = True) -> Iterator[Transaction]:
        """The audit chain needs one writer at a time, and that settles every race between clicks as well."""
        with self.store.write(serial=True, fenced=fenced) as connection:
            transaction = Transaction(connection, self._scheduler, self.clock, self.opened_at)
            yield transaction
        _report(transaction.recorded)

    def get(self, request_id: int) -> Request:
        with self.read() as queries:
            return queries.get(request_id)

    def find(self, request_id: int) -> Request | None:
        with self.read() as queries:
            return queries.find(request_id)

    def with_preview(self, request_id: int) -> tuple[Request, Preview]:
        with self.read() as queries:
            return queries.with_preview(request_id)

    def record(self, event: str, by: str | None, request: Request | None = None, /, **detail: Any) -> None:
        with self.change() as transaction:
            transaction.record(event, by, request, **detail)


def _columns(request: Request, preview: Preview | None) -> dict[str, Any]:
    columns = {
        "origin": request.origin.id,
        "call_id": request.proposal.call_id,
        "purpose": request.proposal.purpose,
        "status": request.status,
        "requester": request.requester,
        "fingerprint": request.revision.fingerprint,
        "automatic_rows": request.revision.automatic_rows,
        "version": request.version,
        "created_at": request.created_at,
        "ended_at": request.progress.ended_at,
        "body": request.model_dump_json(exclude={"id"}),
    }
    return {**columns, "preview": json.dumps(preview.to_json())} if preview else columns


def _report(entries: Sequence[dict[str, Any]]) -> None:
    for entry in entries:
        # Names only: arguments, reasons and outcomes can hold row values.
        named = {key: entry[key] for key in ("conversation", "request", "person", "tool", "status") if key in entry}
        _log.info(entry["event"], **named)
        if "status" in entry:
            metrics.OUTCOMES.labels(entry["status"]).inc()
        if counter := _COUNTED.get(entry["event"]):
            counter.inc()
