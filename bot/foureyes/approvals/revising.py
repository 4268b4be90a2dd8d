"""Giving a request its next revision, after an edit, a rehearsal, drift or a freeze."""

from contextlib import suppress
from dataclasses import replace

from foureyes.approvals import assessing, decisions, lifecycle, plan, proposing, receipts, rehearsing, timers
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Amendment, Request
from foureyes.approvals.service import Approvals
from foureyes_tools import Drifted, OutcomeUnknown, Preview, ToolError


def revise(approvals: Approvals, request: Request, shown: Preview, observed: Preview | None = None) -> None:
    """`observed` is what an apply learned before it rolled back, which a new preview would not see."""
    if request.progress.steps:
        # A new preview would be of the whole plan, steps that have run included.
        with approvals.requests.change() as transaction:
            if (stored := transaction.get(request.id)).status == "revising":
                ask_again(approvals, transaction, stored, stored.revision.asks_again or "")
        return
    amendment = request.amendment if request.amendment and not request.amendment.problem else None
    try:
        revised, preview = _next_revision(approvals, request, shown, amendment, observed)
    except (ToolError, Drifted, OutcomeUnknown) as error:
        ends = isinstance(error, rehearsing.RehearsalRefused) and amendment and amendment.kind == "rehearsal"
        _keep_or_fail(approvals, request.id, str(error), keep=not ends)
        return
    with approvals.requests.change() as transaction:
        stored = transaction.get(request.id)
        # It may have been cancelled while the preview was made.
        if stored.status != "revising":
            return
        stored.revision, stored.audience, stored.amendment = revised.revision, revised.audience, None
        stored.proposal = revised.proposal
        lifecycle.move(stored, "pending")
        assessing.set_terms(approvals, transaction, stored, preview)
        transaction.save(stored, preview)
        proposing.record_revision(transaction, "revision", amendment.by if amendment else None, stored, preview)


def ask_again(approvals: Approvals, transaction: Transaction, request: Request, why: str) -> None:
    """A new revision with the same plan, where no new preview is to be had."""
    revision, progress = request.revision, request.progress
    lifecycle.move(request, "pending")
    revision.number, revision.asks_again, revision.votes = revision.number + 1, why, []
    progress.decided_at = progress.decided_by = progress.stopped_by = progress.paused_by = request.amendment = None
    assessing.require_people(approvals, request, "it could not run when it was approved")
    timers.reset(transaction, request)
    timers.start(transaction, request)
    transaction.record("revision", None, request, reason="it could not run when it was approved")
    transaction.save(request)


def _next_revision(
    approvals: Approvals, request: Request, shown: Preview, amendment: Amendment | None, observed: Preview | None
) -> tuple[Request, Preview]:
    revised = request.model_copy(deep=True)
    revision = revised.revision
    revision.number += 1
    if amendment and amendment.kind == "rehearsal":
        revision.asks_again = "It was rehearsed, and this is what it did."
        return revised, rehearsing.rehearse(approvals, revised, shown, amendment.by)
    if amendment and amendment.kind == "batches":
        revised.proposal = revised.proposal.model_copy(update={"tool": decisions.IN_BATCHES})
        revision.asks_again = None
    elif amendment:
        revision.superseded.append(revision.arguments)
        revision.arguments, revision.asks_again = amendment.arguments, None
        revision.author = revision.edited_by = amendment.by
    preview = assessing.assess(approvals, revised, observed or assessing.preview_of(approvals, revised))
    preview = rehearsing.if_always(approvals, revised, preview)
    if plan.what_is_asked(revised, preview) != plan.what_is_asked(request, shown):
        revision.receipt_key = plan.receipt_key(revised, preview)
        preview = replace(preview, warnings=[*_earlier_runs(approvals, request, shown), *preview.warnings])
    return revised, preview


def _earlier_runs(approvals: Approvals, request: Request, shown: Preview) -> list[str]:
    """The revision being replaced may have run after the backup from which this store was restored."""
    with suppress(ToolError, OutcomeUnknown):
        if ran := receipts.forgotten_runs(approvals, request, shown):
            what = " ".join(outcome.summary for _, outcome in ran)
            approvals.requests.record("receipt", None, request, summary=what)
            return [f"Revision {request.revision.number} has already run, before the store was restored: {what}"]
    return []


def _keep_or_fail(approvals: Approvals, request_id: int, problem: str, *, keep: bool) -> None:
    with approvals.requests.change() as transaction:
        request = transaction.get(request_id)
        if request.status != "revising":
            return
        if keep and (amendment := request.amendment) and not amendment.problem:
            amendment.problem = problem
            lifecycle.move(request, "pending")
            transaction.record("refusal", amendment.by, request, action=amendment.kind, arguments=amendment.arguments)
            transaction.save(request)
        else:
            why = request.revision.asks_again if keep else None
            transaction.end(request, "failed", outcome=f"{why or ''} {problem}".strip())
