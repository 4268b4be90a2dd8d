"""Every way in which requests are looked up."""

import json
from collections.abc import Collection, Sequence
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, bindparam, func, select

from foureyes.approvals.lifecycle import MAY_HAVE_RUN, OPEN, TRANSITIONS
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Origin, Request
from foureyes.storage.tables import LARGEST_ID, flags, outcomes, requests, unreviewed
from foureyes_tools import Outcome, Preview, Result

OUTCOME: TypeAdapter[Outcome] = TypeAdapter(Outcome)
RESULT: TypeAdapter[Result] = TypeAdapter(Result)
_BY_ID = requests.c.id == bindparam("wanted")
_BODIES = select(requests.c.id, requests.c.body)
_BODY = _BODIES.where(_BY_ID)
_WITH_PREVIEW = select(requests.c.id, requests.c.body, requests.c.preview).where(_BY_ID)
_VERSION = select(requests.c.version).where(_BY_ID)
_OUTCOMES = select(outcomes.c.step, outcomes.c.body).where(outcomes.c.request == bindparam("wanted"))
_FREEZE = select(flags.c.value).where(flags.c.name == "frozen_by")
_IS_OPEN = requests.c.status.in_(OPEN)
_IS_CALL = requests.c.purpose == "call"


class Queries:
    """Lists come newest first."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection

    def get(self, request_id: int) -> Request:
        return _request_of(self._row(_BODY, request_id))

    def find(self, request_id: int) -> Request | None:
        row = self.connection.execute(_BODY, {"wanted": min(request_id, LARGEST_ID)}).first()
        return _request_of(row) if row else None

    def with_preview(self, request_id: int) -> tuple[Request, Preview]:
        request, preview = self.with_kept_preview(request_id)
        no_undo = "Its details are no longer kept."
        return request, preview or Preview(request.revision.summary, database=request.database, no_undo=no_undo)

    def with_kept_preview(self, request_id: int) -> tuple[Request, Preview | None]:
        """In one statement, so that both are of the same revision. None once retention has dropped the preview."""
        row = self._row(_WITH_PREVIEW, request_id)
        return _request_of(row), Preview.from_json(json.loads(row.preview)) if row.preview else None

    def version(self, request_id: int) -> int:
        version: int = self._row(_VERSION, request_id).version
        return version

    def outcomes(self, request_id: int) -> dict[int, Outcome]:
        """Of a change's steps that reported rows, until retention drops them."""
        rows = self.connection.execute(_OUTCOMES, {"wanted": request_id})
        return {row.step: OUTCOME.validate_json(row.body) for row in rows}

    def result(self, request_id: int) -> Result | None:
        """What an approved read returned, until retention drops it."""
        row = self.connection.execute(_OUTCOMES, {"wanted": request_id}).first()
        return RESULT.validate_json(row.body) if row else None

    def frozen_by(self) -> str | None:
        return self.connection.execute(_FREEZE).scalar()

    def of_call(self, origin: Origin, call_id: str) -> Request | None:
        return next(iter(self._list(requests.c.origin == origin.id, requests.c.call_id == call_id)), None)

    def of_calls(self, origin: Origin, prefix: str, limit: int | None = None) -> list[Request]:
        return self._list(requests.c.origin == origin.id, requests.c.call_id.startswith(prefix), limit=limit)

    def last_of_calls(self, origin: Origin, prefix: str = "") -> Request | None:
        return next(iter(self.of_calls(origin, prefix, limit=1)), None)

    def open_among(self, ids: Collection[int]) -> set[int]:
        return set(self.connection.execute(select(requests.c.id).where(requests.c.id.in_(ids), _IS_OPEN)).scalars())

    def count_open_from(self, origin: Origin) -> int:
        return self.connection.execute(
            select(func.count()).where(requests.c.origin == origin.id, _IS_OPEN)
        ).scalar_one()

    def with_status(self, *statuses: str, limit: int | None = None) -> list[Request]:
        return self._list(requests.c.status.in_(statuses), limit=limit)

    def unreviewed(self) -> list[Request]:
        return self._list(requests.c.id.in_(select(unreviewed.c.request)))

    def open_from(self, origin: Origin) -> list[Request]:
        return self._list(requests.c.origin == origin.id, _IS_OPEN)

    def open_by(self, requester: str, limit: int | None = None) -> list[Request]:
        return self._list(requests.c.requester == requester, _IS_OPEN, limit=limit)

    def cancelled_since(self, requester: str, since: float) -> list[Request]:
        cancelled = (requests.c.status == "cancelled", requests.c.ended_at >= since)
        return self._list(requests.c.requester == requester, *cancelled)

    def changes(self, limit: int) -> list[Request]:
        """The writes among the last calls that ran, or may have, by when they ended."""
        # Said as a negative, so that the index on `ended_at` is used, and not the one on `status`.
        ran = requests.c.status.not_in([status for status in TRANSITIONS if status not in MAY_HAVE_RUN])
        query = _BODIES.where(requests.c.ended_at.is_not(None), ran, _IS_CALL).order_by(requests.c.ended_at.desc())
        return [each for each in map(_request_of, self.connection.execute(query.limit(limit))) if each.is_write]

    def last_change_from(self, origin: Origin) -> Request | None:
        ran = requests.c.status.in_(["applied", "partly applied"])
        found = self._list(requests.c.origin == origin.id, ran, _IS_CALL, limit=50)
        return next((request for request in found if request.is_write), None)

    def last_run_of(self, fingerprint: str) -> Request | None:
        ran = requests.c.status.in_([*MAY_HAVE_RUN, "unconfirmed"])
        return next(iter(self._list(requests.c.fingerprint == fingerprint, ran, limit=1)), None)

    def automatic_rows(self, requester: str, since: float) -> int:
        recent = (requests.c.requester == requester, requests.c.created_at > since)
        return self.connection.execute(select(func.sum(requests.c.automatic_rows)).where(*recent)).scalar() or 0

    def _list(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Request]:
        rows: Sequence[Any] = self.connection.execute(
            _BODIES.where(*conditions).order_by(requests.c.id.desc()).limit(limit)
        ).all()
        return [_request_of(row) for row in rows]

    def _row(self, query: Any, request_id: int) -> Any:
        row = self.connection.execute(query, {"wanted": min(request_id, LARGEST_ID)}).first()
        if row is None:
            raise NotAllowed(f"There is no request {request_id}. Its number is at the foot of a request's card.")
        return row


def _request_of(row: Any) -> Request:
    request = Request.model_validate_json(row.body)
    request.id = row.id
    return request
