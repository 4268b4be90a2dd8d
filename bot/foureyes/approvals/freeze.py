"""Stopping all writes, on every replica."""

from foureyes.approvals import lifecycle
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.queries import Queries
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals


def set_frozen(approvals: Approvals, user: str, frozen: bool) -> bool:
    """Returns whether anything changed. Raises `NotAllowed`."""
    approvers, word = approvals.policy.approvers, "freeze" if frozen else "unfreeze"
    refusal = f"Only an approver can {word} writes, so nothing was changed."
    approvals.people.roster(approvers, fresh=True).require(approvers, user, refusal)
    with approvals.requests.change() as transaction:
        if frozen == (transaction.frozen_by() is not None):
            return False
        transaction.record(word, user)
        transaction.set_frozen_by(user if frozen else None)
        for request in [] if frozen else transaction.with_status("frozen"):
            _release(transaction, request)
            transaction.resume(request.origin, request.id)
        return True


def stops(approvals: Approvals, queries: Queries, request: Request) -> bool:
    return not approvals.may_run_any_time(request) and queries.frozen_by() is not None


def require_no_freeze(queries: Queries) -> None:
    if queries.frozen_by() is not None:
        raise NotAllowed("Writes are frozen, and a rehearsal writes before it rolls back. Nothing ran.")


def hold(transaction: Transaction, request: Request) -> None:
    lifecycle.move(request, "frozen")
    request.progress.doubt = None
    # The freeze that stopped it may be over already.
    if transaction.frozen_by() is None:
        _release(transaction, request)
        return
    transaction.record("hold", None, request)
    transaction.save(request)


def _release(transaction: Transaction, request: Request) -> None:
    """What a freeze stopped asks people again."""
    lifecycle.move(request, "revising")
    request.revision.asks_again = "It was held while writes were frozen."
    request.revision.not_automatic = request.revision.not_automatic or "it was held by a freeze"
    transaction.save(request)
