"""Working out what a revision would do, and what policy asks for it."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from foureyes.approvals import (
    files,
    keeping,
    lifecycle,
    on_call,
    plan,
    quorum,
    rollouts,
    schedule,
    timers,
    undoing,
    weather_lookups,
)
from foureyes.approvals.people import NotAllowed, Roster
from foureyes.approvals.policy import Facts, judge, rows_needing_no_vote
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals, faults_as_errors
from foureyes.common.digests import digest_of
from foureyes_tools import Kind, Preview, Tool, Touch, asked_by

_AUTOMATIC_REVISIONS = 3
_HOUR = 3600
_REVERSE: dict[Kind, Kind] = {"insert": "delete", "delete": "insert"}


def preview_of(approvals: Approvals, request: Request) -> Preview:
    """Raises `ToolError`."""
    arguments = request.revision.arguments
    if not request.is_call:
        summary = f"Pass a message that contains “{arguments['phrase']}” to the model"
        return Preview(summary, statement=arguments["message"])
    tool = approvals.tool(request.tool)
    request.revision.stages = rollouts.stages_of(approvals, request)
    with faults_as_errors(tool), asked_by(request.requester):
        if request.undoes:
            return undoing.preview(approvals, request)
        with files.offered(approvals, request.proposal.files) as offered:
            shown = rollouts.preview(approvals, request) if request.is_rollout else tool.preview(arguments)
        return files.take_note(request, tool, offered, shown)


def assess(approvals: Approvals, request: Request, preview: Preview) -> Preview:
    """All of a revision that takes time, done before its transaction. Raises `ToolError` if it cannot be approved."""
    revision = request.revision
    revision.summary = preview.summary
    if request.is_call:
        tool = approvals.tool(request.tool)
        revision.facts = facts_of(tool, revision.arguments, preview, undo=bool(request.undoes))
        preview = rollouts.assess(request, preview) if request.is_rollout else preview
        approvals.require_access(request)
        schedule.assess(approvals, request)
        preview = _without_forbidden_undo(approvals, request, files.with_notes(request, preview))
        preview = keeping.with_warning(request, preview)
        _restrict_rows(approvals, request, preview)
        rollouts.require_one_channel(approvals, request)
        reversible = any(step.preview.no_undo is None for step in plan.steps_of(request, preview))
        revision.undoable = request.is_write and not request.undoes and reversible
        revision.masked = approvals.masked_in(request.database)
        revision.fingerprint = _fingerprint(request, preview)
        revision.not_automatic = _why_not_automatic(approvals, request, preview)
        revision.facts = revision.facts.model_copy(update={"by_people": revision.not_automatic is not None})
    _choose_audience(approvals, request)
    return preview


def facts_of(tool: Tool, arguments: Mapping[str, Any], preview: Preview, undo: bool = False) -> Facts:
    return Facts(
        tool=tool.name,
        database=tool.database_of(arguments) or preview.database,
        risk="high" if undo else tool.risk,
        touches=preview.touches,
        exact=preview.exact,
        bounded=plan.is_bounded(preview),
        is_sql=preview.statement is not None,
    )


def set_terms(approvals: Approvals, transaction: Transaction, request: Request, preview: Preview) -> None:
    """Start a pending revision with no votes, and approve it if policy asks for none."""
    revision = request.revision
    revision.votes, request.progress.decided_at, request.progress.decided_by = [], None, None
    request.progress.stopped_by = None
    revision.terms, already = quorum.terms_for(approvals.policy, request), revision.automatic_rows
    revision.automatic_rows = 0
    if (revision.terms.automatic or revision.terms.unwatched) and preview.statement:
        # Under the lock, because the same person's other conversations spend the budget too.
        spent = transaction.automatic_rows(request.requester, transaction.now - _HOUR) - already
        budget, rows = approvals.policy.automatic_rows_per_hour, rows_needing_no_vote(approvals.policy, revision.facts)
        if rows is None or spent + rows > budget:
            require_people(approvals, request, f"it is over the budget of {budget:,} rows an hour")
        else:
            revision.automatic_rows = rows
    if revision.terms.automatic:
        lifecycle.move(request, "approved")
    schedule.start_afresh(request, transaction.now)
    timers.reset(transaction, request)


def require_people(approvals: Approvals, request: Request, why: str) -> None:
    """Take a request that was, or would be, approved automatically to the approvers."""
    revision = request.revision
    revision.not_automatic, revision.automatic_rows = revision.not_automatic or why, 0
    revision.facts = revision.facts.model_copy(update={"by_people": True})
    revision.terms = quorum.terms_for(approvals.policy, request)
    # Groups cannot be looked up under the lock, so a requester who approves through one goes to the approvers too.
    if _must_leave_origin(approvals, request, Roster()):
        request.audience = "approvers"


def _fingerprint(request: Request, preview: Preview) -> str:
    # A low-risk tool picks its own statement: the same weather is an INSERT at first, and an UPDATE when saved again.
    by_statement = preview.statement and not request.undoes and request.revision.facts.risk != "low"
    what = preview.statement if by_statement else [request.tool, request.revision.arguments]
    tables = [each.digest for each in request.revision.files if each.description]
    return digest_of([request.database, request.undoes, what, *tables])


def _without_forbidden_undo(approvals: Approvals, request: Request, preview: Preview) -> Preview:
    """The card must not promise an undo that policy would then refuse."""
    if preview.steps:
        return replace(preview, steps=[_without_forbidden_undo(approvals, request, each) for each in preview.steps])
    reverse = [
        Touch(touch.table, [_REVERSE.get(kind, kind) for kind in touch.kinds], touch.rows)
        for touch in preview.touches
        if "read" not in touch.kinds
    ]
    facts = request.revision.facts.of(preview.database).model_copy(update={"touches": reverse, "risk": "high"})
    denied_by = judge(approvals.policy, facts).denied_by
    if not denied_by or preview.no_undo or not request.is_write:
        return preview
    return replace(preview, no_undo=f"Policy forbids the change that would reverse it ({denied_by}).")


def _restrict_rows(approvals: Approvals, request: Request, preview: Preview) -> None:
    """A preview shows rows before anyone has voted, so it must not be a way round a rule on reading them."""
    # Which lines of a file match tells what a table holds, too.
    if not (request.revision.file_notes or any(each.changes for each in (preview, *preview.steps))):
        return
    revision = request.revision
    reading = judge(approvals.policy, _as_reading(revision.facts))
    if reading.denied_by:
        raise NotAllowed(f"Its preview would show rows that policy forbids reading ({reading.denied_by}). Nothing ran.")
    if reading.automatic:
        return
    revision.restricted_rows = True
    if approvals.approvals_channel(request.database) != request.origin.channel:
        if revision.number > 1 and request.audience == "origin":
            raise NotAllowed("Its preview would show rows that need approval to be read. Ask for it as a new request.")
        request.audience = "approvers"


def _as_reading(facts: Facts) -> Facts:
    tables, parts = [Touch(touch.table, ["read"]) for touch in facts.touches], tuple(map(_as_reading, facts.parts))
    return facts.model_copy(update={"touches": tables, "risk": "read", "tool": "", "parts": parts})


def _why_not_automatic(approvals: Approvals, request: Request, preview: Preview) -> str | None:
    """Why this may not be approved automatically, where the rules would allow that."""
    revision = request.revision
    if request.is_write:
        with approvals.requests.read() as queries:
            earlier = queries.last_run_of(revision.fingerprint)
        revision.repeats = (earlier.id, earlier.status) if earlier else None
    reasons = {
        "it is an undo": request.undoes is not None,
        "it was edited": revision.edited_by is not None,
        "feedback led to it": revision.author != request.requester,
        "it keeps nothing for an undo": keeping.keeps_nothing(request),
        "it has no exact preview": not preview.exact,
        "it fires triggers, whose effects no rule can see": preview.fires_triggers,
        "the same change may have run before": revision.repeats and revision.repeats[1] != "applied",
        "it comes from a rewound turn": request.is_write and request.proposal.rewound,
        "no look-up here returned these values": weather_lookups.saves_other_values(approvals, request),
        "its rows keep changing": revision.number > _AUTOMATIC_REVISIONS,
    }
    return next((why for why, holds in reasons.items() if holds), revision.not_automatic)


def _choose_audience(approvals: Approvals, request: Request) -> None:
    terms = quorum.terms_for(approvals.policy, request)
    if terms.denied_by:
        raise NotAllowed(f"Policy forbids this ({terms.denied_by}), so nothing ran.")
    if terms.automatic:
        return
    roster = approvals.roster_for(request)
    if not (quorum.is_possible(approvals.policy, request, roster) or _can_run_on_call(approvals, request)):
        raise NotAllowed(
            "Nobody could approve this, so nothing ran: it needs more approvers than there are, and a requester's own "
            "vote counts only with `self_approval`. Ask whoever runs foureyes to add an approver or to turn that on."
        )
    if _must_leave_origin(approvals, request, roster):
        request.audience = "approvers"
        if approvals.people.is_shared(approvals.approvals_channel(request.database)):
            raise NotAllowed(
                "The approvals channel is shared with another company, so no card was posted and nothing ran."
            )


def _can_run_on_call(approvals: Approvals, request: Request) -> bool:
    """A break that nobody could review would be `self_approval` by another name."""
    return on_call.may_break(approvals, request) and bool(on_call.reviewers(approvals, request))


def _must_leave_origin(approvals: Approvals, request: Request, roster: Roster) -> bool:
    """It stays where nobody else can see it only if the requester's own vote is enough."""
    if request.origin.kind == "token":
        return True
    unseen = request.origin.private and request.audience == "origin"
    return unseen and not quorum.is_met(approvals.policy, request, roster, [request.requester])
