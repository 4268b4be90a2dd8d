"""Opening a request."""

from collections.abc import Mapping, Sequence
from typing import Any

from foureyes.approvals import assessing, calls, plan, rehearsing, timers, tokens, undoing
from foureyes.approvals.policy import Facts
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Proposal, Request, Revision
from foureyes.approvals.service import Approvals
from foureyes_tools import Preview


def propose(
    approvals: Approvals,
    proposal: Proposal,
    arguments: Mapping[str, Any],
    author: str | None = None,
    superseded: Sequence[dict[str, Any]] = (),
    token: tokens.Token | None = None,
) -> Request:
    """Raises `ToolError` where there is to be no request. Asked again after a crash, it returns the same one.

    `superseded` are arguments that the requester has already replaced, in step mode.
    A conversation is in a job already, and goes on with `runner.advance`. A token is not, so its request gets one.
    """
    with approvals.requests.read() as queries:
        if existing := queries.of_call(proposal.origin, proposal.call_id):
            return existing
    with calls.refusals_audited(approvals, proposal.origin, proposal.requester, proposal.tool, arguments):
        request = _first_revision(approvals, proposal, arguments, author or proposal.requester)
        if superseded:
            request.revision.superseded, request.revision.edited_by = list(superseded), proposal.requester
        preview = assessing.assess(approvals, request, assessing.preview_of(approvals, request))
        preview = rehearsing.if_always(approvals, request, preview)
        request.revision.receipt_key = plan.receipt_key(request, preview)
        with approvals.requests.change() as transaction:
            if token:
                tokens.require_unrevoked(transaction, token)
            if request.undoes:
                undoing.require_no_other(transaction.get(request.undoes))
            assessing.set_terms(approvals, transaction, request, preview)
            transaction.add(request, preview)
            record_revision(transaction, "request", request.requester, request, preview)
            transaction.link_undo(request)
            if request.origin.kind == "token":
                transaction.resume(request.origin, request.id)
    return request


def record_revision(transaction: Transaction, event: str, by: str | None, request: Request, preview: Preview) -> None:
    revision = request.revision
    detail: dict[str, Any] = {
        "purpose": request.proposal.purpose,
        "rules": [each.rule for each in revision.terms.requirements],
        "arguments": revision.arguments,
        "summary": preview.summary,
        "statement": preview.statement,
        "rows": preview.rows,
        "exact": preview.exact,
        "author": revision.author,
        "undoes": request.undoes,
        "receipt_key": revision.receipt_key,
    }
    transaction.record(event, by, request, **detail)
    if request.status == "approved":
        transaction.record("decision", None, request, decision="approved automatically")
    else:
        timers.start(transaction, request)


def _first_revision(approvals: Approvals, proposal: Proposal, arguments: Mapping[str, Any], author: str) -> Request:
    if proposal.purpose == "call" and proposal.tool == undoing.TOOL:
        undone = undoing.undoable(approvals, arguments["request"], proposal.requester, proposal.origin.channel)
        proposal = proposal.model_copy(update={"undoes": undone.id, "tool": undone.tool})
        arguments = undone.revision.arguments
    nothing_yet = Facts(tool=proposal.tool, database=None, risk="read")
    revision = Revision(arguments=dict(arguments), author=author, facts=nothing_yet)
    return Request(created_at=approvals.requests.clock(), proposal=proposal, revision=revision)
