"""What runs in a replica's process: `foureyes run`, with traps to aim faults by, and perhaps a safeguard taken out."""

import gc
import os
import signal
from contextlib import suppress
from dataclasses import replace
from functools import partial, partialmethod
from pathlib import Path

from foureyes import cli
from foureyes.approvals import applying, decisions, proposing
from foureyes.conversations.metered_model import MeteredModel
from foureyes.runtime import dbos_internals
from foureyes.slack.api import Api
from foureyes.slack.posting import Poster
from foureyes.storage import fence, pipelining
from foureyes.storage.checkpoints import Checkpoints, in_store
from foureyes_tools.sql.batches import running
from foureyes_tools.sql.changes import receipts
from tests.support.environment import clear_keys

TRAPS = "traps"
POINTS = (
    *("after_model", "in_store_transaction", "in_store_pipeline", "after_request", "after_vote"),
    *("before_checkpoint", "before_accept", "after_accept"),
    *("before_apply", "before_confirm", "before_commit", "after_commit"),
    *("before_post", "after_post", "before_update", "after_update"),
)
SAFEGUARDS = ("receipt", "fence")


def run(config, log, environment, without):
    # A collection would otherwise copy every page that this process shares with the one it was forked from.
    gc.freeze()
    with log.open("ab") as output:
        for stream in (1, 2):
            os.dup2(output.fileno(), stream)
    # Neither a developer's keys nor their .env may take a replica to a real service.
    os.chdir(config.parent)
    clear_keys()
    os.environ.update(environment)
    if without:
        {"receipt": _ignore_receipts, "fence": _open_fence}[without]()
    _lay_traps()
    _shrink_batches()
    cli.main(["run", "--config", str(config)])


def reach(point):
    """Freeze here if the point is armed. The rename succeeds for one replica only."""
    with suppress(FileNotFoundError):
        Path(TRAPS, point).rename(Path(TRAPS, f"{point}.{os.getpid()}"))
        signal.raise_signal(signal.SIGSTOP)


def _trap(owner, name, before=None, after=None):
    original = getattr(owner, name)

    def trapped(*arguments, **named):
        if before:
            reach(before)
        result = original(*arguments, **named)
        if after:
            reach(after)
        return result

    setattr(owner, name, trapped)


def _lay_traps():
    _trap(MeteredModel, "complete", after="after_model")
    fence.check = partial(_check_fence, fence.check)
    pipelining._Connection.send = partialmethod(_send, pipelining._Connection.send)
    _trap(proposing, "propose", after="after_request")
    _trap(decisions, "approve", after="after_vote")
    _trap(applying.Attempt, "run", before="before_apply")
    _trap(Checkpoints, "replace", before="before_checkpoint")
    _trap(in_store, "accept", before="before_accept", after="after_accept")
    receipts.commit = partial(_commit, receipts.commit)
    Poster.tell = partialmethod(_tell_with_key, Poster.tell)
    call = Api.call
    Api.call = lambda api, method, **arguments: _call_slack(call, api, method, arguments)


def _check_fence(check, connection):
    check(connection)
    if Path(TRAPS, "in_store_transaction").exists():
        # The locks wait to travel with a statement, and until then the transaction holds nothing.
        connection.exec_driver_sql("SELECT 1")
        reach("in_store_transaction")


def _send(connection, send, last):
    def after_the_lock():
        reach("in_store_pipeline")
        last()

    locks = any("pg_advisory_xact_lock" in statement for statement, _ in connection.waiting)
    send(connection, after_the_lock if locks else last)


def _commit(commit, session, approved):
    commit(session, _trapped(approved))
    reach("after_commit")


def _trapped(approved):
    def confirm():
        reach("before_confirm")
        approved.confirm()
        reach("before_commit")

    return replace(approved, confirm=confirm)


def _shrink_batches():
    """A few rows then take several batches and jobs, and replicas disagree about where a batch ends."""
    running.FIRST_ROWS, running.MOST_ROWS, running.STRETCH_SECONDS = 1, 2 + os.getpid() % 3, 0.05
    _trap(running.StretchRunner, "_batch", after="after_commit")
    start = running.StretchRunner.__init__
    running.StretchRunner.__init__ = lambda stretch, target, approved: start(stretch, target, _trapped(approved))


def _tell_with_key(poster, tell, asker, key, post):
    """A private reply can carry no metadata, so its key, which has its event's time in it, goes in a block's id."""
    first, *rest = post.blocks
    tell(poster, asker, key, replace(post, blocks=[{**first, "block_id": key}, *rest]))


def _call_slack(call, api, method, arguments):
    kind = {"chat.postMessage": "post", "chat.update": "update"}.get(method, "other")
    reach(f"before_{kind}")
    result = call(api, method, **arguments)
    reach(f"after_{kind}")
    return result


def _ignore_receipts():
    """Receipts are still written, because they hold the undo images, but no apply looks for one."""
    look, claim = receipts.earlier_outcome, receipts._claim

    def overlook(session, approved):
        look(session, approved)

    def claim_again(session, approved):
        if look(session, approved):
            session.run(f"DELETE FROM {receipts.RECEIPTS} WHERE request_key = {session.text(approved.key)}")
        return claim(session, approved)

    receipts.earlier_outcome, receipts._claim = overlook, claim_again


def _open_fence():
    fence.check = lambda connection: None
    claim_on, always = dbos_internals.claim_on, "SELECT %s::text AS job, %s::text AS token"
    dbos_internals.claim_on = lambda store, job: replace(claim_on(store, job), still_held=always)
