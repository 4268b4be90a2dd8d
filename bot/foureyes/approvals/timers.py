"""Chasing a request halfway through its life, and expiring it. Each timer is a delayed job, so it survives restarts."""

from foureyes.approvals.ledger import Ledger, Transaction
from foureyes.approvals.request import Request


def reset(transaction: Transaction, request: Request) -> None:
    lasts = request.terms.expires
    request.expires_at = transaction.now + lasts.total_seconds() if lasts else None
    request.chased = False


def start(transaction: Transaction, request: Request) -> None:
    if request.expires_at:
        transaction.set_timer(request, (request.expires_at - transaction.now) / 2)


def is_due(request: Request, now: float) -> bool:
    return request.expires_at is not None and now >= request.expires_at


def fire(ledger: Ledger, request_id: int, revision: int, chasing: bool) -> bool:
    """Returns whether the approvers should be chased now."""
    with ledger.change() as transaction:
        request = transaction.get(request_id)
        if request.revision != revision or request.status not in ("pending", "revising") or not request.expires_at:
            return False
        # The second timer does not look at the clock, which may differ a little between replicas.
        if not chasing or is_due(request, transaction.now):
            transaction.end(request, "expired")
            return False
        request.chased = True
        transaction.save(request, visible=False)
        transaction.set_timer(request, request.expires_at - transaction.now)
        return True
