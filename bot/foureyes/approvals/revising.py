"""Giving a request its next revision, after an edit, a rehearsal, drift or a freeze."""

from contextlib import suppress

from foureyes.approvals import (
    assessing,
    decisions,
    lifecycle,
    plan,
    proposing,
    rehearsing,
    restores,
    rollouts,
    schedule,
    timers,
)
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Amendment, Request
from foureyes.approvals.service import Approvals
from foureyes_tools import Drifted, OutcomeUnknown, Preview, ToolError, Unavailable


def revise(approvals: Approvals, request: Request, shown: Preview, observed: Preview | None = None) -> None:
    """`observed` is what an apply learned before it rolled back, which a new preview would not see."""
    if request.has_begun and not observed and (request.undoes or not request.is_rollout):
        # A new preview would be of the whole plan, steps that have run included.
        _ask_again_if_revising(approvals, request.id)
        return
    amendment = request.open_amendment
    try:
        revised, preview = _next_revision(approvals, request, shown, amendment, observed)
    except (ToolError, Drifted, OutcomeUnknown) as error:
        if isinstance(error, Unavailable) and not (amendment or request.progress.failed_at):
            # Drift is checked once more before anything runs, so the old preview can wait for its database.
            _ask_again_if_revising(approvals, request.id, f"It could not be previewed again. {error}")
            return
        ends = isinstance(error, rehearsing.RehearsalRefused) and amendment and amendment.kind == "rehearsal"
        _keep_or_fail(approvals, request.id, str(error), keep=not ends)
        return
    other_runs = _other_runs(approvals, request, shown, revised)
    with approvals.requests.change() as transaction:
        stored = transaction.get(request.id)
        # It may have been cancelled while the preview was made.
        if stored.status != "revising":
            return
        holds = rollouts.votes_hold(stored, shown, preview, transaction.now)
        stored.progress.failed_at, stored.progress.resumed_step = None, len(stored.steps_done) if holds else None
        if holds:
            lifecycle.move(stored, "approved")
            stored.revision.asks_again = None
            transaction.save(stored)
            return
        stored.revision, stored.audience, stored.amendment = revised.revision, revised.audience, None
        stored.proposal = revised.proposal
        restores.note_other_runs(transaction, stored, other_runs)
        if stored.other_runs:
            assessing.require_people(approvals, stored, "another revision has run")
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
    schedule.start_afresh(request, transaction.now)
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
    return revised, preview


def _other_runs(approvals: Approvals, request: Request, shown: Preview, revised: Request) -> dict[str, str]:
    """Any revision, the one being replaced included, may have run after the backup that this store came from."""
    found: dict[str, str] = {}
    if restores.may_be_forgotten(approvals, request):
        with suppress(ToolError, OutcomeUnknown):
            found |= restores.other_runs(approvals, revised)
            key, number = request.revision.receipt_key, request.revision.number
            if key != revised.revision.receipt_key and (ran := restores.steps_that_ran(approvals, request, shown)):
                found[key] = restores.has_run(f"Revision {number}", [outcome.summary for _, outcome in ran])
    return found


def _ask_again_if_revising(approvals: Approvals, request_id: int, more: str = "") -> None:
    with approvals.requests.change() as transaction:
        if (stored := transaction.get(request_id)).status == "revising":
            ask_again(approvals, transaction, stored, f"{stored.revision.asks_again or ''} {more}".strip())


def _keep_or_fail(approvals: Approvals, request_id: int, problem: str, *, keep: bool) -> None:
    with approvals.requests.change() as transaction:
        request = transaction.get(request_id)
        if request.status != "revising":
            return
        if keep and (amendment := request.open_amendment):
            amendment.problem = problem
            lifecycle.move(request, "pending")
            transaction.record("refusal", amendment.by, request, action=amendment.kind, arguments=amendment.arguments)
            transaction.save(request)
        else:
            why = request.revision.asks_again if keep else None
            transaction.end(request, "failed", outcome=f"{why or ''} {problem}".strip())
