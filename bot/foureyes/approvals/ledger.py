"""Stored requests. A change, its audit entry and the job that follows from it commit together."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, Protocol

import structlog
from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from foureyes.approvals.audit import Chain
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Request, Status
from foureyes.common import metrics
from foureyes.storage.store import Store
from foureyes.storage.tables import flags, requests
from foureyes_tools import Preview

_log = structlog.get_logger()
_LARGEST_ID = 2**63 - 1
_MIRRORED = [column.name for column in requests.c if column.name in Request.model_fields and column.name != "id"]
_BY_ID = requests.c.id == bindparam("wanted")
_BODY = select(requests.c.id, requests.c.body).where(_BY_ID)
_WITH_PREVIEW = select(requests.c.id, requests.c.body, requests.c.preview).where(_BY_ID)
_VERSION = select(requests.c.version).where(_BY_ID)
_FOUND = select(requests.c.id, requests.c.body).order_by(requests.c.id.desc())
_INSERT = requests.insert().returning(requests.c.id)
_UPDATE = requests.update().where(_BY_ID)
_FREEZE = select(flags.c.value).where(flags.c.name == "frozen_by")


class Followups(Protocol):
    """Jobs that a transaction leaves for the request's conversation."""

    def resume(self, connection: Connection, request: Request) -> None: ...

    def set_timer(self, connection: Connection, request: Request, seconds: float) -> None: ...

    def wake(self) -> None: ...


class Reader:
    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def get(self, request_id: int) -> Request:
        return _request_of(self._row(_BODY, request_id))

    def with_preview(self, request_id: int) -> tuple[Request, Preview]:
        """In one statement, so that both are of the same revision."""
        row = self._row(_WITH_PREVIEW, request_id)
        request = _request_of(row)
        forgotten = Preview(request.summary, database=request.database, no_undo="Its details are no longer kept.")
        return request, Preview.from_json(json.loads(row.preview)) if row.preview else forgotten

    def version(self, request_id: int) -> int:
        version: int = self._row(_VERSION, request_id).version
        return version

    def find(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Request]:
        """Newest first."""
        query = _FOUND.where(*conditions).limit(limit)
        return [_request_of(row) for row in self.connection.execute(query)]

    def frozen_by(self) -> str | None:
        return self.connection.execute(_FREEZE).scalar()

    def automatic_rows(self, requester: str, since: float) -> int:
        recent = (requests.c.requester == requester, requests.c.created_at > since)
        return self.connection.execute(select(func.sum(requests.c.automatic_rows)).where(*recent)).scalar() or 0

    def _row(self, query: Any, request_id: int) -> Any:
        row = self.connection.execute(query, {"wanted": min(request_id, _LARGEST_ID)}).first()
        if row is None:
            raise NotAllowed(f"There is no request {request_id}. Its number is at the foot of a request's card.")
        return row


class Transaction(Reader):
    def __init__(self, connection: Connection, followups: Followups, now: float) -> None:
        super().__init__(connection)
        self.now = now
        self.recorded: list[dict[str, Any]] = []
        self.resumed = False
        self._followups = followups
        self._chain = Chain(connection)

    def add(self, request: Request, preview: Preview) -> None:
        request.id = self.connection.execute(_INSERT, _columns(request, preview)).scalar_one()

    def save(self, request: Request, preview: Preview | None = None, *, visible: bool = True) -> None:
        request.version += visible
        self.connection.execute(_UPDATE, {"wanted": request.id, **_columns(request, preview)})

    def record(self, event: str, by: str | None, request: Request | None = None, **detail: Any) -> str:
        """Append to the audit log, and return the entry's hash."""
        fields: dict[str, Any] = {"event": event, "person": by}
        if request:
            fields |= {"request": request.id, "revision": request.revision, "requester": request.requester}
            fields |= {"tool": request.tool, "database": request.database, "conversation": request.place.conversation}
        self.recorded.append(fields | detail)
        return self._chain.append(self.now, fields | detail)

    def decide(self, request: Request, by: str | None) -> None:
        request.decided_at, request.decided_by = self.now, by
        if by:
            metrics.DECISION_SECONDS.observe(self.now - request.created_at)

    def end(self, request: Request, status: Status, by: str | None = None, outcome: str = "", **detail: Any) -> None:
        request.status, request.outcome, request.ended_at, request.edit = status, outcome, self.now, None
        if status != "applied":
            request.automatic_rows = 0
        event = {"expired": "expiry", "applied": "undo" if request.undoes else "outcome"}.get(status, "outcome")
        request.audit_hash = self.record(event, by, request, status=status, **detail)
        self.save(request)
        self.link_undo(request)

    def link_undo(self, undo: Request) -> None:
        """Show an undo's progress on the card of the request that it undoes."""
        if undo.undoes:
            undone = self.get(undo.undoes)
            undone.undo = undo.id, undo.status, undo.place
            self.save(undone)
            self.resume(undone)

    def resume(self, request: Request) -> None:
        self._followups.resume(self.connection, request)
        self.resumed = True

    def set_timer(self, request: Request, seconds: float) -> None:
        self._followups.set_timer(self.connection, request, seconds)


class Ledger:
    def __init__(self, store: Store, followups: Followups, clock: Callable[[], float] = time.time) -> None:
        self.store = store
        self.clock = clock
        self._followups = followups

    @contextmanager
    def read(self) -> Iterator[Reader]:
        with self.store.read() as connection:
            yield Reader(connection)

    @contextmanager
    def change(self, *, fenced: bool = True) -> Iterator[Transaction]:
        """The audit chain needs one writer at a time, and that settles every race between clicks as well."""
        with self.store.write(serial=True, fenced=fenced) as connection:
            transaction = Transaction(connection, self._followups, self.clock())
            yield transaction
        if transaction.resumed:
            self._followups.wake()
        _report(transaction.recorded)

    def get(self, request_id: int) -> Request:
        with self.read() as reader:
            return reader.get(request_id)

    def with_preview(self, request_id: int) -> tuple[Request, Preview]:
        with self.read() as reader:
            return reader.with_preview(request_id)

    def find(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Request]:
        with self.read() as reader:
            return reader.find(*conditions, limit=limit)

    def record(self, event: str, by: str | None, request: Request | None = None, **detail: Any) -> None:
        with self.change() as transaction:
            transaction.record(event, by, request, **detail)


def _request_of(row: Any) -> Request:
    request = Request.model_validate_json(row.body)
    request.id = row.id
    return request


def _columns(request: Request, preview: Preview | None) -> dict[str, Any]:
    columns = {name: getattr(request, name) for name in _MIRRORED}
    columns |= {"conversation": request.place.conversation, "body": request.model_dump_json(exclude={"id"})}
    if preview:
        columns["preview"] = json.dumps(preview.to_json())
    return columns


def _report(entries: Sequence[dict[str, Any]]) -> None:
    for entry in entries:
        # Names only: arguments, reasons and outcomes can hold row values.
        named = {key: entry[key] for key in ("conversation", "request", "person", "tool", "status") if key in entry}
        _log.info(entry["event"], **named)
        if "status" in entry:
            metrics.OUTCOMES.labels(entry["status"]).inc()
