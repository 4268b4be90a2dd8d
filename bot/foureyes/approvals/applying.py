"""Applying an approved request: exactly once where its tool keeps a receipt, and otherwise at most once."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_before_delay, wait_exponential

from foureyes.approvals import freeze, gate, quorum, timers
from foureyes.approvals.ledger import Transaction
from foureyes.approvals.office import Office, running
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Request
from foureyes.common import logs
from foureyes.storage.store import OUTAGES, riding_out_outages
from foureyes_tools import Approved, Drifted, GuardedTool, Outcome, OutcomeUnknown, Preview, ToolError, Unavailable
from foureyes_tools.errors import Busy

_log = structlog.get_logger()
_CHECK_FIRST = "Check the data before you ask again."

Read = Callable[[Request], str]
"""Runs an approved read, shows its result and returns the text for the model."""


class Unsettled(Exception):
    """The change may have committed, and only its database can say. The job tries again until it does."""


class _Frozen(Exception):
    pass


class _StoreAway(Unavailable):
    """The store could not confirm the permission, so the change was rolled back. It is tried until it can."""


def apply(office: Office, request_id: int, read: Read) -> Request:
    request, preview = office.ledger.with_preview(request_id)
    again = request.status == "applying"
    if request.status == "approved":
        request = _claim(office, request, preview)
    if request.status != "applying":
        return request
    settle = partial(_settle, office, request_id)
    if again and not preview.exactly_once and request.facts.risk != "read":
        return settle(_unknown(f"The bot was interrupted while this ran, and it will not run again. {_CHECK_FIRST}"))
    try:
        outcome = Outcome(read(request)) if request.facts.risk == "read" else _run(office, request, preview, again)
    except _Frozen:
        return settle(_hold)
    except Drifted as drift:
        return settle(partial(_drifted, why=str(drift)))
    except (OutcomeUnknown, Unavailable) as error:
        if preview.exactly_once and (again or isinstance(error, OutcomeUnknown)):
            raise Unsettled from None
        if isinstance(error, OutcomeUnknown):
            return settle(_unknown(str(error)))
        return settle(partial(_reopen, office, why=str(error)))
    except ToolError as error:
        if again and request.facts.risk != "read":
            return settle(_unknown(f"The bot was interrupted, and cannot find out whether this ran. {_CHECK_FIRST}"))
        return settle(partial(_failed, why=str(error)))
    except _Fault as fault:
        return settle(_unknown(f"{request.tool} failed with {fault} while it ran. {_CHECK_FIRST}"))
    return settle(partial(_applied, outcome=outcome))


def abandon(office: Office, request_id: int) -> None:
    """Close an open request whose job has failed for good."""
    with office.ledger.change() as transaction:
        request = transaction.get(request_id)
        if request.status == "applying":
            transaction.end(request, "unknown", outcome=f"The bot failed while this ran. {_CHECK_FIRST}")
        elif request.is_open:
            transaction.end(request, "failed", outcome="The bot failed before this ran. Nothing was changed.")


def _claim(office: Office, request: Request, preview: Preview) -> Request:
    """Check everything once more, and commit `applying` before the call."""
    instead: Callable[[Transaction, Request], None] | None = None
    try:
        office.require_access(request)
        if denied_by := quorum.terms_for(office.policy, request).denied_by:
            raise ToolError(f"Policy now forbids this ({denied_by}), so nothing ran.")
        if not quorum.is_met(office.policy, request, office.roster_for(request), _voters_still_here(office, request)):
            raise Drifted("Its votes no longer satisfy the policy.")
        tool = office.tool(request.tool)
        if isinstance(tool, GuardedTool):
            approved = _approved(office, request, preview)
            with running(tool):
                tool.check_drift(approved, request.arguments)
        elif office.preview(tool, request.arguments, None).location != preview.location:
            raise Drifted("The database is no longer the one that the card showed.")
    except Drifted as drift:
        instead = partial(_drifted, why=str(drift))
    except ToolError as error:
        instead = partial(_failed, why=str(error))
    with office.ledger.change() as transaction:
        request = transaction.get(request.id)
        # It may have been cancelled since.
        if request.status == "approved":
            if instead:
                instead(transaction, request)
            elif _is_frozen(office, transaction, request):
                _hold(transaction, request)
            else:
                request.status, request.started_at = "applying", transaction.now
                transaction.save(request)
    return request


def _voters_still_here(office: Office, request: Request) -> list[str]:
    found = []
    for voter in quorum.voters(request):
        with suppress(NotAllowed):
            office.people.require_member(voter)
            found.append(voter)
    return found


class _Fault(Exception):
    """A tool's apply step raised something of its own. Only the type is kept, as the message could hold a secret."""


def _run(office: Office, request: Request, preview: Preview, again: bool) -> Outcome:
    tool, approved = office.tool(request.tool), _approved(office, request, preview)
    if not isinstance(tool, GuardedTool):
        raise ToolError(f"{tool.name} is now a read-only tool, so nothing ran.")
    out_of_time = stop_before_delay(0 if again else office.retry_for)
    # A database that is restarting is waited for. One that is locked has been waited for already.
    patiently = Retrying(
        retry=retry_if_exception(lambda error: isinstance(error, Unavailable) and not isinstance(error, Busy)),
        stop=lambda attempt: out_of_time(attempt) and not _awaits_store(attempt),
        wait=wait_exponential(0.25, max=2),
        reraise=True,
    )
    try:
        return patiently(tool.run, approved, request.arguments)
    except (ToolError, Drifted, OutcomeUnknown, _Frozen):
        raise
    except Exception as error:
        _log.error("tool_fault", tool=tool.name, request=request.id, **logs.fault(error))
        raise _Fault(type(error).__name__) from None


def _awaits_store(attempt: RetryCallState) -> bool:
    return attempt.outcome is not None and isinstance(attempt.outcome.exception(), _StoreAway)


def _approved(office: Office, request: Request, preview: Preview) -> Approved:
    def confirm() -> None:
        try:
            with office.ledger.change() as transaction:
                if _is_frozen(office, transaction, request):
                    raise _Frozen
        except OUTAGES:
            raise _StoreAway("foureyes could not reach its own store, so nothing was changed.") from None

    def stop_requested() -> bool:
        try:
            return office.ledger.get(request.id).stopped_by is not None
        except OUTAGES:
            return False

    return Approved(
        request.key,
        preview,
        requester=request.requester,
        approvers=quorum.voters(request),
        undoes=office.applied(request.undoes) if request.undoes else None,
        confirm=confirm,
        stop_requested=stop_requested,
    )


def _is_frozen(office: Office, transaction: Transaction, request: Request) -> bool:
    tool = office.tools.get(request.tool)
    exempt = request.facts.risk == "read" or (isinstance(tool, GuardedTool) and tool.during_freeze)
    return not exempt and transaction.frozen_by() is not None


@riding_out_outages
def _settle(office: Office, request_id: int, step: Callable[[Transaction, Request], None]) -> Request:
    """Waits out a restart of the store, because without a receipt this process alone knows the outcome."""
    with office.ledger.change() as transaction:
        request = transaction.get(request_id)
        if request.status == "applying":
            step(transaction, request)
    return request


def _applied(transaction: Transaction, request: Request, outcome: Outcome) -> None:
    request.receipt = dict(outcome.receipt)
    summary = None if request.facts.risk == "read" else outcome.summary
    transaction.end(request, "applied", outcome=outcome.summary, approvers=quorum.voters(request), summary=summary)


def _failed(transaction: Transaction, request: Request, why: str) -> None:
    transaction.end(request, "failed", request.stopped_by, why)


def _unknown(why: str) -> Callable[[Transaction, Request], None]:
    return lambda transaction, request: transaction.end(request, "unknown", outcome=why)


def _hold(transaction: Transaction, request: Request) -> None:
    if transaction.frozen_by() is None:
        freeze.release(transaction, request)
        return
    request.status = "held"
    transaction.record("hold", None, request)
    transaction.save(request)


def _drifted(transaction: Transaction, request: Request, why: str) -> None:
    request.status, request.asks_again, request.edit = "revising", why, None
    transaction.record("drift", None, request)
    transaction.save(request)


def _reopen(office: Office, transaction: Transaction, request: Request, why: str) -> None:
    """Ask again with the same preview, since the database cannot give a new one."""
    request.status, request.asks_again, request.revision = "pending", why, request.revision + 1
    request.votes, request.decided_at, request.decided_by, request.stopped_by = [], None, None, None
    gate.raise_to_people(office, request, "it could not run when it was approved")
    timers.reset(transaction, request)
    timers.start(transaction, request)
    transaction.record("revision", None, request, reason="the database was busy or out of reach")
    transaction.save(request)
