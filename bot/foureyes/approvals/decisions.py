"""What people do to an open request. Each is one transaction, so racing clicks decide once."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from foureyes.approvals import quorum, timers
from foureyes.approvals.ledger import Transaction
from foureyes.approvals.office import Office
from foureyes.approvals.people import NotAllowed, Roster
from foureyes.approvals.request import Edit, Request, Vote
from foureyes_tools.contract import BadArguments

_STANDING = {
    "revising": "is being previewed again. Its card will update in a moment",
    "approved": "is already approved",
    "held": "is already approved, and held while writes are frozen",
    "applying": "is already approved, and is running",
    "applied": "is already approved and done",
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


def approve(office: Office, click: Click) -> None:
    with _acting(office, click, "approve") as (transaction, request, roster):
        request.votes.append(Vote(by=click.user, at=transaction.now))
        request.terms = quorum.terms_for(office.policy, request)
        request.audit_hash = transaction.record("vote", click.user, request, vote="approve")
        if quorum.is_met(office.policy, request, roster, quorum.voters(request)):
            transaction.decide(request, click.user)
            if request.purpose != "call":
                transaction.end(request, "applied", click.user)
                return
            request.status = "approved"
        transaction.save(request)


def reject(office: Office, click: Click, reason: str = "") -> None:
    with _acting(office, click, "reject") as (transaction, request, _):
        transaction.record("vote", click.user, request, vote="reject", reason=reason.strip())
        transaction.decide(request, click.user)
        transaction.end(request, "rejected", click.user, reason.strip())


def edit(office: Office, click: Click, changes: Mapping[str, Any], channel: str) -> None:
    """Raises `BadArguments` for what is wrong with a field. The new preview is made by the job that follows."""
    with _acting(office, click, "edit") as (transaction, request, _):
        form = office.form_of(request)
        arguments = form.validate({**request.arguments, **changes})
        if arguments == request.arguments:
            raise BadArguments(form.name, {next(iter(changes), ""): "Nothing is changed yet."})
        if request.purpose == "call" and form.database_of(arguments) != form.database_of(request.arguments):
            raise BadArguments(form.name, {"database": "An edit cannot change the database. Ask again there instead."})
        request.status, request.edit = "revising", Edit(by=click.user, arguments=arguments, channel=channel)
        transaction.record("edit", click.user, request, arguments=None if request.for_requester else arguments)
        transaction.save(request)


def cancel(office: Office, click: Click) -> None:
    with _acting(office, click, "cancel") as (transaction, request, _):
        transaction.decide(request, click.user)
        transaction.end(request, "cancelled", click.user)


def answer(office: Office, click: Click, text: str, event: str | None = None) -> None:
    with _acting(office, click, "answer") as (transaction, request, _):
        request.answered_in = event
        transaction.decide(request, click.user)
        transaction.end(request, "applied", click.user, text)


def stop(office: Office, click: Click) -> None:
    with _acting(office, click, "stop") as (transaction, request, _):
        request.stopped_by = click.user
        transaction.record("stop", click.user, request)
        transaction.save(request)


def check(office: Office, click: Click, action: str) -> Request:
    """Before a modal opens. Its submit is checked again."""
    with audited(office, click, action):
        request = look_up(office, click)
        _require(office, click, action, request, office.roster_for(request, fresh=True))
        return request


@contextmanager
def _acting(office: Office, click: Click, action: str) -> Iterator[tuple[Transaction, Request, Roster]]:
    with audited(office, click, action):
        # Slack is asked first, so that no lock is held while it answers.
        roster = office.roster_for(look_up(office, click), fresh=True)
        with office.ledger.change() as transaction:
            request = transaction.get(click.request)
            _require(office, click, action, request, roster)
            yield transaction, request, roster
            transaction.resume(request)


@contextmanager
def audited(office: Office, click: Click, action: str) -> Iterator[None]:
    try:
        yield
    except NotAllowed as refusal:
        office.audit_refusal(click.user, refusal, click.request, action=action)
        raise


def look_up(office: Office, click: Click) -> Request:
    office.people.require_member(click.user)
    request = office.ledger.get(click.request)
    if click.key not in (None, request.key):
        raise NotAllowed("That card is from before the bot's store was replaced, so nothing was done. Ask again.")
    return request


def _require(office: Office, click: Click, action: str, request: Request, roster: Roster) -> None:
    _require_standing(click, action, request, office.ledger.clock())
    terms, own = quorum.terms_for(office.policy, request), click.user == request.requester
    fitting = ("answer", "cancel") if request.purpose == "question" else ("approve", "reject", "edit", "cancel", "stop")
    if action not in fitting or (action == "edit" and not request.editable):
        raise NotAllowed(f"That cannot be done to request {request.id}.")
    if own and action in ("edit", "cancel", "stop"):
        return
    if action == "cancel" or (request.for_requester and not own):
        others = "" if request.for_requester else " An approver can reject it."
        raise NotAllowed(f"Only the requester can do that, so nothing was changed.{others}", [request.requester])
    if terms.denied_by:
        raise NotAllowed(
            f"Policy now forbids this ({terms.denied_by}). Its requester can cancel it.", [request.requester]
        )
    if action == "approve" and click.user in quorum.voters(request):
        raise NotAllowed(
            "You have already approved this revision. It needs someone else.", _others(terms.approvers, click)
        )
    if own and not request.for_requester:
        if action == "approve" and request.author != click.user:
            return
        if action == "approve" and not office.policy.self_approval:
            message = "You cannot approve your own request while `self_approval` is off. You can edit or `cancel` it."
            raise NotAllowed(message, _others(terms.approvers, click))
    refusal = f"Only an approver can {action} this request, so nothing was changed."
    roster.require(terms.approvers, click.user, f"{refusal} You can `cancel` it." if own else refusal)


def _require_standing(click: Click, action: str, request: Request, now: float) -> None:
    allowed = {"cancel": ("pending", "revising", "approved", "held"), "stop": ("applying",)}.get(action, ("pending",))
    status = "expired" if request.status == "pending" and timers.is_due(request, now) else request.status
    if status not in allowed:
        raise NotAllowed(f"Request {request.id} {_STANDING.get(status, 'is not running')}. This changed nothing.")
    if click.revision not in (None, request.revision):
        raise NotAllowed(
            f"That was revision {click.revision}, and request {request.id} is now at revision {request.revision}. "
            "Nothing was changed. Read the card again before you decide."
        )


def _others(names: list[str], click: Click) -> list[str]:
    return [name for name in names if name != click.user]
