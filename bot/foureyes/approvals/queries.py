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
_FREEZE = select(flags.c.value).where(flags.c.name == "frozen_by")
_ONE = select(requests.c.id, _FREEZE.scalar_subquery().label("frozen_by")).where(_BY_ID)
_BODY = _ONE.add_columns(requests.c.body)
_WITH_PREVIEW = _BODY.add_columns(requests.c.preview)
_VERSION = _ONE.add_columns(requests.c.version)
_OF_CALL = _BODIES.where(requests.c.origin == bindparam("origin"), requests.c.call_id == bindparam("call"))
_OF_PREFIX = requests.c.origin == bindparam("origin"), requests.c.call_id.startswith(bindparam("prefix"))
_LAST_OF_CALLS = _BODIES.where(*_OF_PREFIX).order_by(requests.c.id.desc()).limit(1)
_RAN = requests.c.status.in_([*MAY_HAVE_RUN, "unconfirmed"])
_LAST_RUN = _BODIES.where(requests.c.fingerprint == bindparam("wanted"), _RAN).order_by(requests.c.id.desc()).limit(1)
_OUTCOMES = select(outcomes.c.step, outcomes.c.body).where(outcomes.c.request == bindparam("wanted"))
_IS_OPEN = requests.c.status.in_(OPEN)
_IS_CALL = requests.c.purpose == "call"


class Queries:
    """Lists come newest first."""

    def __init__(self, connection: Connection) -> None:
        self.connection = connection
        self._last_row: Any = None

    def get(self, request_id: int) -> Request:
        return _request_of(self._row(_BODY, request_id))

    def find(self, request_id: int) -> Request | None:
        return self._first(_BODY, wanted=min(request_id, LARGEST_ID))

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
        """As of the request that was read last, which saves a round trip."""
        by: str | None = self._last_row.frozen_by if self._last_row else self.connection.execute(_FREEZE).scalar()
        return by

    def of_call(self, origin: Origin, call_id: str) -> Request | None:
        return self._first(_OF_CALL, origin=origin.id, call=call_id)

    def of_calls(self, origin: Origin, prefix: str) -> list[Request]:
        return self._list(requests.c.origin == origin.id, requests.c.call_id.startswith(prefix))

    def last_of_calls(self, origin: Origin, prefix: str = "") -> Request | None:
        return self._first(_LAST_OF_CALLS, origin=origin.id, prefix=prefix)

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
        return self._first(_LAST_RUN, wanted=fingerprint)

    def automatic_rows(self, requester: str, since: float) -> int:
        recent = (requests.c.requester == requester, requests.c.created_at > since)
        return self.connection.execute(select(func.sum(requests.c.automatic_rows)).where(*recent)).scalar() or 0

    def _list(self, *conditions: ColumnElement[bool], limit: int | None = None) -> list[Request]:
        rows: Sequence[Any] = self.connection.execute(
            _BODIES.where(*conditions).order_by(requests.c.id.desc()).limit(limit)
        ).all()
        return [_request_of(row) for row in rows]

    def _first(self, query: Any, **values: object) -> Request | None:
        row = self.connection.execute(query, values).first()
        return _request_of(row) if row else None

    def _row(self, query: Any, request_id: int) -> Any:
        row = self._last_row = self.connection.execute(query, {"wanted": min(request_id, LARGEST_ID)}).first()
        if row is None:
            raise NotAllowed(f"There is no request {request_id}. Its number is at the foot of a request's card.")
        return row


def _request_of(row: Any) -> Request:
    request = Request.model_validate_json(row.body)
    request.id = row.id
    return request
