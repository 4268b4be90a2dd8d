"""What people do to a request. Each is one transaction, so racing clicks decide once."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal

from foureyes.approvals import freeze, lifecycle, masking, quorum, rollouts, schedule, stretches, timers
from foureyes.approvals.lifecycle import Status
from foureyes.approvals.people import NotAllowed, Roster
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Amendment, Doubt, Request, Vote
from foureyes.approvals.service import Approvals
from foureyes_tools import Preview
from foureyes_tools.contract import BadArguments

Action = Literal[
    "approve",
    "reject",
    "edit",
    "correct",
    "rehearse",
    "batch",
    "cancel",
    "stop",
    "pause",
    "resume",
    "recheck",
    "close",
    "go on",
]
IN_BATCHES = "change_in_batches"

_POSSIBLE_WHILE: dict[Action, tuple[Status, ...]] = {
    "go on": ("partly applied",),
    "cancel": ("pending", "revising", "approved", "scheduled", "frozen", "unconfirmed"),
    "stop": ("applying", "paused"),
    "pause": ("applying",),
    "resume": ("paused",),
    "recheck": ("unconfirmed", "unknown"),
    "close": ("unconfirmed",),
}
_OPEN_TO_THE_REQUESTER = ("go on", "edit", "correct", "batch", "cancel", "stop", "pause", "recheck", "close")
_TOO_LATE: dict[Status, str] = {
    "pending": "is not running",
    "revising": "is being previewed again. Its card will update in a moment",
    "approved": "is already approved",
    "scheduled": "is already approved, and waits for its time. It can be cancelled",
    "frozen": "is already approved, and held while writes are frozen",
    "applying": "is already approved, and is running",
    "paused": "is paused. Its card has Resume and Stop",
    "unconfirmed": "is already approved, and its database has yet to confirm whether it ran",
    "applied": "is already approved and done",
    "partly applied": "has already ended, partly applied",
    "failed": "has already ended without running",
    "unknown": "is already approved, and its outcome is unknown",
    "rejected": "was already rejected",
    "cancelled": "was already cancelled",
    "expired": "has expired. Ask again for a new card",
}


@dataclass(frozen=True)
class Click:
    user: str
    request: int
    revision: int | None = None
    """What the person was looking at. None for a typed command, which means whichever is current."""
    key: str | None = None

    def require_key(self, key: str) -> None:
        if self.key not in (None, key):
            raise NotAllowed("That card is from before the bot's store was replaced, so nothing was done. Ask again.")

    def require_revision(self, number: int) -> None:
        if self.revision not in (None, number):
            raise NotAllowed(
                f"That was revision {self.revision}, and request {self.request} is now at revision {number}. "
                "Nothing was changed. Read the card again before you decide."
            )


def approve(approvals: Approvals, click: Click) -> None:
    with _acting(approvals, click, "approve") as (transaction, request, roster):
        revision = request.revision
        if click.user not in revision.voters:
            revision.votes.append(Vote(by=click.user, at=transaction.now))
        revision.terms = quorum.terms_for(approvals.policy, request)
        request.progress.audit_hash = transaction.record("vote", click.user, request, vote="approve")
        if quorum.is_met(approvals.policy, request, roster, revision.voters):
            transaction.decide(request, click.user)
            lifecycle.move(request, "approved")
        transaction.save(request)


def reject(approvals: Approvals, click: Click, reason: str = "") -> None:
    with _acting(approvals, click, "reject") as (transaction, request, _):
        transaction.record("vote", click.user, request, vote="reject", reason=reason.strip())
        transaction.decide(request, click.user)
        transaction.end(request, "rejected", click.user, reason.strip())


def edit(approvals: Approvals, click: Click, changes: Mapping[str, Any], channel: str | None = None) -> None:
    """Raises `BadArguments` for what is wrong with a field. The runner makes the new preview."""
    with _acting(approvals, click, "edit") as (transaction, request, _):
        tool, before = approvals.tool(request.tool), request.revision.arguments
        arguments = tool.validate({**before, **changes})
        schedule.check_edit(tool, before, arguments, transaction.now)
        if arguments == before:
            raise BadArguments(tool.name, {next(iter(changes), ""): "Nothing is changed yet."})
        if tool.database_of(arguments) != tool.database_of(before):
            raise BadArguments(tool.name, {"database": "An edit cannot change the database. Ask again there instead."})
        asked = Amendment(kind="edit", by=click.user, at=transaction.now, arguments=arguments, channel=channel)
        _amend(transaction, request, asked)


def correct(approvals: Approvals, click: Click, text: str) -> None:
    """Add the requester's further words to their held message, so that approvers read all that the model will."""
    with _acting(approvals, click, "correct") as (transaction, request, _):
        before = request.revision.arguments
        arguments = {**before, "message": f"{before['message']}\n{text}"}
        _amend(transaction, request, Amendment(kind="edit", by=click.user, at=transaction.now, arguments=arguments))


def rehearse(approvals: Approvals, click: Click, channel: str | None = None) -> None:
    """The runner makes the change and rolls it back. What that did becomes the next revision, by the same author."""
    with _acting(approvals, click, "rehearse") as (transaction, request, _):
        if not approvals.may_rehearse(request, transaction.with_preview(request.id)[1]):
            raise NotAllowed(f"Request {request.id} cannot be rehearsed. Nothing ran.")
        freeze.require_no_freeze(transaction)
        arguments = request.revision.arguments
        asked = Amendment(kind="rehearsal", by=click.user, at=transaction.now, arguments=arguments, channel=channel)
        _amend(transaction, request, asked)


def run_in_batches(approvals: Approvals, click: Click, channel: str | None = None) -> None:
    """The next revision is the same statement in batches, by the same author."""
    with _acting(approvals, click, "batch") as (transaction, request, _):
        if not may_run_in_batches(approvals, request, transaction.with_preview(request.id)[1]):
            raise NotAllowed(f"Request {request.id} cannot run in batches. Nothing was changed.")
        arguments = request.revision.arguments
        asked = Amendment(kind="batches", by=click.user, at=transaction.now, arguments=arguments, channel=channel)
        _amend(transaction, request, asked)


def may_run_in_batches(approvals: Approvals, request: Request, preview: Preview) -> bool:
    offered = request.tool == "change_database" and IN_BATCHES in approvals.tools
    return offered and preview.too_large and request.editable


def cancel(approvals: Approvals, click: Click) -> Request:
    """One that may have run is closed instead."""
    with _acting(approvals, click, "cancel") as (transaction, request, _):
        if request.status == "unconfirmed":
            _check_receipt(transaction, request, "close", click.user)
            return request
        # Its origin's own job may have to wait.
        transaction.redraw(request.id)
        transaction.decide(request, click.user)
        transaction.end(request, "cancelled", click.user)
        return request


def stop(approvals: Approvals, click: Click) -> None:
    with _acting(approvals, click, "stop") as (transaction, request, _):
        request.progress.stopped_by, request.progress.paused_by = click.user, None
        transaction.record("stop", click.user, request)
        if request.status == "paused":
            # Only its receipts can say how it ends.
            lifecycle.move(request, "applying")
        _interrupt(transaction, request)


def pause(approvals: Approvals, click: Click) -> None:
    """It is paused once the batch that is under way has ended."""
    with _acting(approvals, click, "pause") as (transaction, request, _):
        if not request.progress.in_stretches or request.progress.stopped_by:
            raise NotAllowed(f"Request {request.id} cannot be paused. This changed nothing.")
        request.progress.paused_by = click.user
        transaction.record("pause", click.user, request)
        _interrupt(transaction, request)


def resume(approvals: Approvals, click: Click) -> None:
    """Its votes and the policy are checked again, as before any start."""
    with _acting(approvals, click, "resume") as (transaction, request, _):
        if freeze.stops(approvals, transaction, request):
            raise NotAllowed(f"Writes are frozen, so request {request.id} stays paused. Resume it after `unfreeze`.")
        request.progress.paused_by = None
        lifecycle.move(request, "approved")
        transaction.record("resume", click.user, request)
        transaction.save(request)


def go_on(approvals: Approvals, click: Click) -> None:
    """Take up a rollout that stopped. The runner previews what is left, and asks for votes if that has changed."""
    with _acting(approvals, click, "go on") as (transaction, request, _):
        gone = transaction.with_kept_preview(request.id)[1] is None or masking.may_reveal(approvals, request)
        if gone or not rollouts.can_go_on(request):
            why = "its rows can no longer be shown" if gone else "only a rollout of which nothing is being undone can"
            raise NotAllowed(f"Request {request.id} cannot go on: {why}. Ask for each database that is left by itself.")
        lifecycle.move(request, "revising")
        progress = request.progress
        progress.in_background, progress.stopped_by, progress.paused_by, progress.ended_at = True, None, None, None
        progress.outcome, request.revision.asks_again = "", "It had stopped, and what is left was previewed again."
        transaction.record("resume", click.user, request)
        transaction.save(request)


def recheck(approvals: Approvals, click: Click) -> None:
    """Look for the receipt now. Nothing runs again for a request that has ended."""
    with _acting(approvals, click, "recheck") as (transaction, request, _):
        if transaction.with_kept_preview(request.id)[1] is None:
            raise NotAllowed(f"The details of request {request.id} are no longer kept, so it cannot be checked.")
        _check_receipt(transaction, request, "recheck", click.user)


def close(approvals: Approvals, click: Click) -> None:
    """Stop waiting for a database: look for the receipt once more, and end as unknown if it still cannot be read."""
    with _acting(approvals, click, "close") as (transaction, request, _):
        _check_receipt(transaction, request, "close", click.user)


def check(approvals: Approvals, click: Click, action: Action) -> Request:
    """Before a form opens. Its submit is checked again."""
    with audited(approvals, click, action):
        request = look_up(approvals, click)
        _require(approvals, click, action, request, approvals.roster_for(request, fresh=True))
        return request


@contextmanager
def audited(approvals: Approvals, click: Click, action: str) -> Iterator[None]:
    try:
        yield
    except NotAllowed as refusal:
        approvals.audit_refusal(click.user, refusal, click.request, action=action, request=click.request)
        raise


def look_up(approvals: Approvals, click: Click) -> Request:
    approvals.people.require_member(click.user)
    request = approvals.requests.get(click.request)
    click.require_key(request.key)
    return request


def _interrupt(transaction: Transaction, request: Request) -> None:
    transaction.save(request)
    transaction.redraw(request.id)
    if request.progress.in_stretches:
        stretches.hand_over(transaction, request)


def _amend(transaction: Transaction, request: Request, amendment: Amendment) -> None:
    lifecycle.move(request, "revising")
    request.amendment = amendment
    transaction.record(amendment.kind, amendment.by, request, arguments=amendment.arguments)
    transaction.save(request)


def _check_receipt(transaction: Transaction, request: Request, action: Action, user: str) -> None:
    doubt = request.progress.doubt = request.progress.doubt or Doubt()
    doubt.due = True
    if action == "recheck":
        doubt.asked_at = transaction.now
    if action == "close" or request.status == "unknown":
        doubt.closed_by = user
    if request.status == "unknown":
        lifecycle.move(request, "unconfirmed")
    transaction.record(action, user, request)
    transaction.save(request)


@contextmanager
def _acting(approvals: Approvals, click: Click, action: Action) -> Iterator[tuple[Transaction, Request, Roster]]:
    with audited(approvals, click, action):
        # Groups are looked up first, so that no lock is held meanwhile.
        roster = approvals.roster_for(look_up(approvals, click), fresh=True)
        with approvals.requests.change() as transaction:
            request = transaction.get(click.request)
            _require(approvals, click, action, request, roster)
            yield transaction, request, roster
            transaction.resume(request.origin, request.id)


def _require(approvals: Approvals, click: Click, action: Action, request: Request, roster: Roster) -> None:
    require_status(action, request, approvals.requests.clock())
    click.require_revision(request.revision.number)
    terms, own = quorum.terms_for(approvals.policy, request), click.user == request.requester
    if (action == "edit" and not request.editable) or (action == "correct" and (request.is_call or not own)):
        raise NotAllowed(f"That cannot be done to request {request.id}.")
    if own and (action in _OPEN_TO_THE_REQUESTER or (action == "resume" and request.progress.paused_by == click.user)):
        return
    # Once it is scheduled there is no Reject, so an approver who thinks better of it cancels.
    if action == "cancel" and request.status != "scheduled":
        message = "Only the requester can do that, so nothing was changed. An approver can reject it."
        raise NotAllowed(message, [request.requester])
    if terms.denied_by and request.status == "pending":
        message = f"Policy now forbids this ({terms.denied_by}). Its requester can cancel it."
        raise NotAllowed(message, [request.requester])
    approvers = terms.approvers or list(approvals.policy.approvers)
    others = [name for name in approvers if name != click.user]
    voters = request.revision.voters
    # Under a new policy the votes already cast may be enough, with nobody left to cast another.
    if action == "approve" and click.user in voters and not quorum.is_met(approvals.policy, request, roster, voters):
        raise NotAllowed("You have already approved this revision. It needs someone else.", others)
    if own and action == "approve" and request.revision.author != click.user:
        return
    if own and action in ("approve", "rehearse") and not quorum.allows_self_approval(approvals.policy, request):
        # Their vote may still count under one of its rules.
        if action == "approve" and roster.covers(quorum.own_vote_approvers(approvals.policy, request), click.user):
            return
        message = f"You cannot {action} your own request while `self_approval` is off. You can edit or `cancel` it."
        raise NotAllowed(message, others)
    refusal = f"Only an approver can {action} this request, so nothing was changed."
    roster.require(approvers, click.user, f"{refusal} You can `cancel` it." if own else refusal)


def require_status(action: Action, request: Request, now: float) -> None:
    late = request.status == "pending" and timers.is_due(request.revision.expires_at, now)
    status: Status = "expired" if late else request.status
    if status not in _POSSIBLE_WHILE.get(action, ("pending",)):
        raise NotAllowed(f"Request {request.id} {_TOO_LATE[status]}. This changed nothing.")
