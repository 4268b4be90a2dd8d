"""Clearing away what has outlived `[retention]`. The audit log and the requests themselves are kept."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Any, Literal

import structlog
from dbos import DBOS
from sqlalchemy import Select, exists, select

from foureyes.approvals import plan, weather_lookups
from foureyes.approvals.lifecycle import OPEN
from foureyes.approvals.queries import Queries
from foureyes.approvals.request import Request
from foureyes.runtime.jobs import Jobs, fresh_id
from foureyes.runtime.work import JobAttempt, Work
from foureyes.settings.sections import Retention
from foureyes.storage import attachments
from foureyes.storage.checkpoints import Checkpoints, CheckpointsUnavailable
from foureyes.storage.store import Store
from foureyes.storage.tables import conversations, outcomes, prompts, requests, unreviewed
from foureyes_tools import ToolError
from foureyes_tools.sql import batches, changes
from foureyes_tools.sql.target import Target

_log = structlog.get_logger()
_BATCH = 500
_HOUR = 3600
HOURLY = "0 * * * *"


class Tidy(Work):
    kind: Literal["tidy"] = "tidy"


class Forget(Work):
    """In the conversation's own line, so that it cannot meet a turn halfway."""

    kind: Literal["forget"] = "forget"
    conversation: str

    @property
    def queue_key(self) -> str:
        return self.conversation


class RetentionWorker:
    kinds: Sequence[type[Work]] = (Tidy, Forget)
    waits_out: tuple[type[Exception], ...] = ()

    def __init__(
        self, store: Store, checkpoints: Checkpoints, jobs: Jobs, retention: Retention, targets: Sequence[Target]
    ) -> None:
        self._checkpoints = checkpoints
        self._store, self._jobs, self._retention, self._targets = store, jobs, retention, targets

    def catch_up(self) -> None:
        """At start-up, for a bot that is never running on the hour."""
        self._jobs.add(f"{int(time.time() // _HOUR) * _HOUR}.000000:tidy", Tidy())

    def do(self, work: Tidy | Forget, attempt: JobAttempt) -> None:
        if isinstance(work, Forget):
            if self._idle(conversations.c.id == work.conversation):
                self._forget(work.conversation)
            return
        for conversation in self._idle():
            self._jobs.add(fresh_id("forget"), Forget(conversation=conversation))
        _forget_jobs(datetime.now(UTC) - self._retention.jobs)
        weather_lookups.forget_old(self._store, time.time())
        if kept_for := self._retention.conversations:
            attachments.forget(self._store, time.time() - kept_for.total_seconds(), OPEN)
        if self._retention.undo:
            self._forget_rows(time.time() - self._retention.undo.total_seconds())
            keep = self._resumable_steps()
            for target in self._targets:
                _forget_undo_images(target, self._retention.undo, keep)

    def give_up(self, work: Work, attempt: JobAttempt, error: Exception) -> None:
        """Nobody is waiting, and the next hour brings another try."""

    def _forget(self, conversation: str) -> None:
        try:
            self._checkpoints.forget(conversation)
        except CheckpointsUnavailable as error:
            # Waiting would hold up the conversation's line, and the next hour brings another try.
            _log.warning("conversation_not_forgotten", cause=str(error))

    def _idle(self, *among: Any) -> Sequence[str]:
        if not (kept_for := self._retention.conversations):
            return []
        waits = exists().where(requests.c.origin == conversations.c.id, requests.c.status.in_(OPEN))
        asks = exists().where(prompts.c.origin == conversations.c.id, prompts.c.state == "pending")
        old = conversations.c.active_at < time.time() - kept_for.total_seconds()
        with self._store.read() as connection:
            return connection.execute(select(conversations.c.id).where(old, ~waits, ~asks, *among)).scalars().all()

    def _resumable_steps(self) -> list[str]:
        """The keys of those whose previews are still kept. A paused run may be older than retention."""
        with self._store.read() as connection:
            numbers = connection.execute(select(requests.c.id).where(requests.c.preview.like('%"resumable": true%')))
            found = map(Queries(connection).with_preview, numbers.scalars().all())
            return [step.key for request, preview in found for step in plan.steps_of(request, preview)]

    def _forget_rows(self, before: float) -> None:
        """Previews and outcomes hold the same row values as the undo images, so they go when those do."""
        ended = (requests.c.ended_at < before, requests.c.status.not_in(OPEN), requests.c.preview.is_not(None))
        with self._store.read() as connection:
            # An undo that was asked for in time needs them until it is decided.
            being_undone = [each.undoes for each in Queries(connection).with_status(*OPEN) if each.undoes]
        # Whoever reviews a broken glass needs them too.
        unneeded = (requests.c.id.not_in(being_undone), requests.c.id.not_in(select(unreviewed.c.request)))
        old: Select[Any, Any] = select(requests.c.id, requests.c.body).where(*ended, *unneeded).limit(_BATCH)
        while True:
            with self._store.write() as connection:
                if not (bodies := dict(connection.execute(old.with_for_update()).all())):
                    return
                numbers = list(bodies)
                for number, body in bodies.items():
                    if bare := _without_quotes(body):
                        connection.execute(requests.update().where(requests.c.id == number).values(body=bare))
                connection.execute(outcomes.delete().where(outcomes.c.request.in_(numbers)))
                connection.execute(requests.update().where(requests.c.id.in_(numbers)).values(preview=None))


def _without_quotes(body: str) -> str | None:
    """What is said of drift, and a database's error, can quote a row. None if the request has neither."""
    request = Request.model_validate_json(body)
    has_error = request.status in ("failed", "partly applied") and request.progress.outcome
    if not (has_error or request.revision.asks_again):
        return None
    request.revision.asks_again = None
    if has_error:
        request.progress.outcome = "The reason is no longer kept, because it could quote a row."
    return request.model_dump_json(exclude={"id"})


def _forget_jobs(before: datetime) -> None:
    finished = ["SUCCESS", "ERROR", "CANCELLED"]
    while jobs := DBOS.list_workflows(
        status=finished, end_time=before.isoformat(), limit=_BATCH, load_input=False, load_output=False
    ):
        DBOS.delete_workflows([job.workflow_id for job in jobs])


def _forget_undo_images(target: Target, older_than: timedelta, keep: Sequence[str]) -> None:
    try:
        changes.prune_receipts(target, older_than)
        batches.prune_images(target, older_than, keep)
    except ToolError as error:
        _log.warning("receipts_not_pruned", database=target.name, error=type(error).__name__)
