"""The index of changes by table and key. It holds digests of keys and no other value, so it outlasts retention."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import structlog
from pydantic import BaseModel
from sqlalchemy import Connection, func, select, text, union_all
from sqlalchemy.dialects import sqlite

from foureyes.approvals import plan
from foureyes.approvals.keeping import keeps_nothing
from foureyes.approvals.queries import Queries
from foureyes.approvals.request import UNCHANGED, Request
from foureyes.storage.pipelining import NO_REPLY
from foureyes.storage.store import Store
from foureyes.storage.tables import change_index, flags, requests
from foureyes_tools import Kind, Outcome, Preview, Touch
from foureyes_tools.past import Cause, Key, Written, written_in

_log = structlog.get_logger()
WHOLE_TABLE, ANY_ROW = "table", "any row"
"""What an entry is about, if not one key. The second is for a step whose rows are not all known."""
_UNINDEXED = flags.c.name == "unindexed_below"
_INSERT_EACH = sqlite.insert(change_index).on_conflict_do_nothing()
_INSERT_ALL = text(
    "INSERT INTO foureyes_change_index SELECT * FROM json_populate_recordset(NULL::foureyes_change_index, :rows) "
    "ON CONFLICT DO NOTHING"
).execution_options(**NO_REPLY)
"""On PostgreSQL: one statement for any number of rows, which travels with the next."""
_PAGE = 500
_SUBJECTS_AT_ONCE = 200
_ROW_KINDS = {"insert", "update", "delete"}


class Detail(BaseModel, frozen=True):
    """Stored as JSON, so a new field needs a default."""

    kinds: tuple[Kind, ...] = ()
    cause: Cause = ""
    between: tuple[int, int] | None = None
    new_keys: bool = False
    expected: bool = False
    """It is from the preview of a step that was running, or of which nobody could say whether it ran."""


@dataclass(frozen=True)
class Entry:
    at: float
    request: int
    step: int
    schema: str
    table: str
    spelling: int
    detail: Detail


@dataclass(frozen=True)
class Subject:
    database: str
    table: str | None
    about: Key | str
    schemas: tuple[str, ...] = ()
    """Only the entries with one of these. Empty for all."""
    erased: bool = False
    """Only the changes that kept nothing."""

    @property
    def digest(self) -> int:
        """Whatever the case, because many collations ignore it. `spelling_of` tells the cases apart."""
        about = self.about if isinstance(self.about, str) else [value.casefold() for value in self.about]
        return _digest([self.database, self.table and self.table.casefold(), about, *[True] * self.erased])


def spelling_of(key: Key) -> int:
    return 0 if all(value == value.casefold() for value in key) else _digest(key)


def add(connection: Connection, request: Request, step: plan.Step, outcome: Outcome, now: float) -> None:
    """For a step that ran, in one statement."""
    if outcome.no_undo != UNCHANGED:
        _insert(connection, _rows(request, step.index, now, _written(request, step.index, step.preview, outcome)))


def expect(queries: Queries, request: Request, now: float) -> None:
    """For the next step, once it has begun and its outcome is not to be had yet."""
    _insert(queries.connection, _expected(request, queries.with_kept_preview(request.id)[1], now))


def newest(
    connection: Connection, subjects: Sequence[Subject], not_tables: Sequence[str], until: float | None, most: int
) -> list[Entry]:
    """Each subject is one range of the primary key, so the cost does not depend on what else is stored."""
    index, parts = change_index.c, []
    for subject in subjects:
        query = select(change_index).where(index.subject == subject.digest)
        query = query.where(index.schema_name.in_(subject.schemas)) if subject.schemas else query
        query = query.where(index.table_name.not_in(not_tables)) if not_tables else query
        query = query if until is None else query.where(index.at <= until)
        parts.append(select(query.order_by(index.at.desc()).limit(most).subquery()))
    found = [
        Entry(
            row.at,
            row.request,
            row.step,
            row.schema_name,
            row.table_name,
            row.spelling,
            Detail.model_validate_json(row.detail),
        )
        for start in range(0, len(parts), _SUBJECTS_AT_ONCE)
        for row in connection.execute(union_all(*parts[start : start + _SUBJECTS_AT_ONCE]))
    ]
    return sorted(found, key=lambda each: (each.at, each.request, each.step), reverse=True)[:most]


def time_of(connection: Connection, subjects: Sequence[Subject], request: Request) -> float | None:
    """When it last wrote one of these. A plan may have ended much later."""
    index, digests = change_index.c, [each.digest for each in subjects]
    query = select(func.max(index.at)).where(index.subject.in_(digests), index.at >= request.created_at)
    return connection.execute(query.where(index.request == request.id)).scalar()


def add_earlier(store: Store) -> None:
    """Once, for the requests from before there was an index. It goes on from where an interrupted start left off."""
    with store.read() as connection:
        if connection.execute(select(flags.c.value).where(_UNINDEXED)).first() is None:
            return
    _log.info("indexing_earlier_changes")
    while True:
        with store.write(serial=True, fenced=False) as connection:
            if not _add_page(connection):
                return


def _add_page(connection: Connection) -> bool:
    below = int(connection.execute(select(flags.c.value).where(_UNINDEXED)).scalar() or 0)
    page = select(requests.c.id, requests.c.body, requests.c.preview.is_not(None).label("kept"))
    found = connection.execute(page.where(requests.c.id < below).order_by(requests.c.id.desc()).limit(_PAGE)).all()
    if not found:
        connection.execute(flags.delete().where(_UNINDEXED))
        return False
    rows: list[dict[str, Any]] = []
    for row in found:
        request = Request.model_validate_json(row.body)
        request.id = row.id
        rows += _earlier(connection, request, row.kept)
        # A page of large changes would otherwise fill the memory, and outlast the limit on an idle transaction.
        if len(rows) > 40 * _PAGE:
            break
    _insert(connection, rows)
    connection.execute(flags.update().where(_UNINDEXED).values(value=str(row.id)))
    return True


def _earlier(connection: Connection, request: Request, kept: bool) -> Iterator[dict[str, Any]]:
    progress = request.progress
    under_way = request.status in ("unknown", "unconfirmed") or progress.in_stretches
    if not request.is_write or not (progress.steps or under_way):
        return
    at, preview, ran = progress.ended_at or progress.started_at or request.created_at, None, {}
    if kept:
        queries = Queries(connection)
        preview, ran = queries.with_kept_preview(request.id)[1], queries.outcomes(request.id)
    for index, finished in progress.steps.items():
        if finished.no_undo != UNCHANGED:
            shown = plan.steps_of(request, preview)[index].preview if preview else None
            yield from _rows(request, index, at, _written(request, index, shown, ran.get(index)))
    if under_way:
        yield from _expected(request, preview, at)


def _expected(request: Request, preview: Preview | None, at: float) -> Iterator[dict[str, Any]]:
    index = len(request.steps_done)
    steps = plan.steps_of(request, preview)[index:] if preview else []
    written = _written(request, index, steps[0].preview if steps else None, None)
    return _rows(request, index, at, written, expected=True)


def _written(request: Request, index: int, shown: Preview | None, outcome: Outcome | None) -> Sequence[Written]:
    """What the tool said. Failing that, the rows that were listed, and any row of a table that they do not cover."""
    if outcome and outcome.written is not None:
        return outcome.written
    database = database_of(request, index)
    touches = shown.touches if shown else request.revision.facts.of(database).touches
    prefix = f"{database}." if request.is_rollout else ""
    ran = [replace(each, table=each.table.removeprefix(prefix)) for each in (outcome.changes if outcome else ())]
    is_cut = any("changed rows are listed" in note for note in (outcome.notes if outcome else ()))
    exact = [*shown.changes] if shown and shown.exact and not shown.sampled else []
    previewed = {each.table for each in exact}
    listed = [*written_in(exact), *written_in(each for each in ran if each.table not in previewed)]
    found = [replace(each, complete=False) if is_cut and each.table not in previewed else each for each in listed]
    covered = {each.table for each in found}
    return [*found, *(Written(each.table, _writes(each)) for each in touches if each.table not in covered)]


def _writes(touch: Touch) -> list[Kind]:
    return [kind for kind in touch.kinds if kind != "read"]


def database_of(request: Request, step: int) -> str | None:
    return next(iter(request.revision.step_databases[step:]), request.database)


def _rows(
    request: Request, step: int, at: float, written: Sequence[Written], *, expected: bool = False
) -> Iterator[dict[str, Any]]:
    if (database := database_of(request, step)) is None:
        return
    for part, each in enumerate(written):
        detail = Detail(
            kinds=tuple(each.kinds), cause=each.cause, between=each.between, new_keys=each.new_keys, expected=expected
        )
        common: dict[str, Any] = {"at": at, "request": request.id, "step": step, "part": part}
        common |= {"schema_name": each.schema, "table_name": each.table or ""}
        common |= {"detail": detail.model_dump_json(exclude_defaults=True)}
        about: list[Key | str] = [WHOLE_TABLE] if each.table and each.kinds else []
        about += [ANY_ROW] if not each.complete and _ROW_KINDS.intersection(each.kinds) else []
        for one in (*about, *each.keys):
            spelling = 0 if isinstance(one, str) else spelling_of(one)
            for erased in {False, keeps_nothing(request)}:
                subject = Subject(database, each.table, one, erased=erased)
                yield {**common, "subject": subject.digest, "spelling": spelling}


def _insert(connection: Connection, rows: Iterable[dict[str, Any]]) -> None:
    if not (listed := list(rows)):
        return
    if connection.dialect.name == "sqlite":
        connection.execute(_INSERT_EACH, listed)
    else:
        connection.execute(_INSERT_ALL, {"rows": json.dumps(listed)})


def _digest(value: object) -> int:
    return int.from_bytes(hashlib.blake2b(json.dumps(value).encode(), digest_size=8).digest(), "big", signed=True)
