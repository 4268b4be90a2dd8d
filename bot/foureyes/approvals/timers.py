"""Chasing a request halfway through its life, and expiring it. Each timer is a delayed job, so it survives restarts."""

from foureyes.approvals.repository import Repository, Transaction
from foureyes.approvals.request import Origin, Request


def reset(transaction: Transaction, request: Request) -> None:
    lasts = request.revision.terms.expires
    request.revision.expires_at = transaction.now + lasts.total_seconds() if lasts else None
    request.revision.chased = False


def start(transaction: Transaction, request: Request) -> None:
    revision = request.revision
    set_next(transaction, request.origin, request.id, revision.number, revision.expires_at, chased=revision.chased)


def set_next(
    transaction: Transaction, origin: Origin, number: int, revision: int, expires_at: float | None, *, chased: bool
) -> None:
    """For a request or a prompt."""
    if expires_at:
        left = expires_at - transaction.now
        transaction.set_timer(origin, number, revision, left if chased else left / 2, chasing=not chased)


def is_due(expires_at: float | None, now: float) -> bool:
    return expires_at is not None and now >= expires_at


def fire(requests: Repository, request_id: int, number: int, chasing: bool) -> bool:
    """For revision `number`. Returns whether the approvers should be chased now."""
    with requests.change() as transaction:
        request = transaction.get(request_id)
        revision = request.revision
        if revision.number != number or request.status not in ("pending", "revising") or not revision.expires_at:
            return False
        # The second timer does not look at the clock, which may differ a little between replicas.
        if not chasing or is_due(revision.expires_at, transaction.now):
            transaction.end(request, "expired")
            return False
        if not revision.chased:
            revision.chased = True
            transaction.save(request, visible=False)
            start(transaction, request)
        return True
