"""Clearing away what has outlived `[retention]`. The audit log and the requests themselves are kept."""

import time
from collections.abc import Iterable
from datetime import timedelta

import structlog
from dbos import DBOS
from sqlalchemy import exists, select, text

from foureyes.approvals.request import OPEN
from foureyes.settings.sections import Retention
from foureyes.storage import checkpoints
from foureyes.storage.store import Store
from foureyes.storage.tables import conversations, requests
from foureyes_tools import ToolError
from foureyes_tools.sql import changes
from foureyes_tools.sql.target import Target

_log = structlog.get_logger()
_BATCH = 500


def tidy(store: Store, retention: Retention, jobs_table: str, targets: Iterable[Target]) -> None:
    now = time.time()
    if retention.conversations:
        _forget_conversations(store, now - retention.conversations.total_seconds())
    _forget_jobs(store, jobs_table, now - retention.jobs.total_seconds())
    if retention.undo:
        _forget_previews(store, now - retention.undo.total_seconds())
        for target in targets:
            _forget_undo_images(target, retention.undo)


def _forget_conversations(store: Store, before: float) -> None:
    awaits_decision = exists().where(requests.c.conversation == conversations.c.id, requests.c.status.in_(OPEN))
    idle = select(conversations.c.id).where(conversations.c.active_at < before, ~awaits_decision)
    with store.read() as connection:
        found = connection.execute(idle).scalars().all()
    for conversation in found:
        with store.write(serial=True) as connection:
            if connection.execute(idle.where(conversations.c.id == conversation)).first():
                checkpoints.forget(connection, conversation)


def _forget_jobs(store: Store, table: str, before: float) -> None:
    finished = text(f"""
        SELECT workflow_uuid FROM {table}
        WHERE status IN ('SUCCESS', 'ERROR', 'CANCELLED') AND created_at < :before LIMIT {_BATCH}""")
    while True:
        with store.read() as connection:
            jobs = connection.execute(finished, {"before": int(before * 1000)}).scalars().all()
        if not jobs:
            return
        DBOS.delete_workflows(list(jobs))


def _forget_previews(store: Store, before: float) -> None:
    """A preview holds the same row values as the undo images, so it goes when they do."""
    old = select(requests.c.id).where(requests.c.ended_at < before, requests.c.preview.is_not(None)).limit(_BATCH)
    while True:
        with store.write() as connection:
            if not connection.execute(requests.update().where(requests.c.id.in_(old)).values(preview=None)).rowcount:
                return


def _forget_undo_images(target: Target, older_than: timedelta) -> None:
    try:
        changes.prune_receipts(target, older_than)
    except ToolError as error:
        _log.warning("receipts_not_pruned", database=target.name, error=type(error).__name__)
