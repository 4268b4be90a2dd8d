"""Stopping all writes, on every replica."""

from foureyes.approvals.ledger import Transaction
from foureyes.approvals.office import Office
from foureyes.approvals.request import Request
from foureyes.storage.tables import flags, requests


def set_frozen(office: Office, user: str, frozen: bool) -> bool:
    """Returns whether anything changed. Raises `NotAllowed`."""
    approvers, word = office.policy.approvers, "freeze" if frozen else "unfreeze"
    refusal = f"Only an approver can {word} writes, so nothing was changed."
    office.people.roster(approvers, fresh=True).require(approvers, user, refusal)
    with office.ledger.change() as transaction:
        if frozen == (transaction.frozen_by() is not None):
            return False
        transaction.record(word, user)
        if frozen:
            transaction.connection.execute(flags.insert().values(name="frozen_by", value=user))
            return True
        transaction.connection.execute(flags.delete().where(flags.c.name == "frozen_by"))
        for request in transaction.find(requests.c.status == "held"):
            release(transaction, request)
            transaction.resume(request)
        return True


def release(transaction: Transaction, request: Request) -> None:
    """What a freeze stopped asks people again, with a new preview."""
    request.status, request.asks_again = "revising", "It was held while writes were frozen."
    request.not_automatic = request.not_automatic or "it was held by a freeze"
    transaction.save(request)
