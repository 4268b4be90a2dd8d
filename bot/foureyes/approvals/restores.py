"""A store that was restored from a backup has forgotten what ran afterwards. The receipts have not."""

from dataclasses import dataclass, field, replace

from foureyes.approvals import change_index, plan, receipts
from foureyes.approvals.plan import Step
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals, faults_as_errors
from foureyes_tools import GuardedTool, Outcome, Preview

_HAD_RUN = "It had run before the store was restored."


@dataclass(frozen=True)
class Forgotten:
    steps: list[tuple[Step, Outcome]] = field(default_factory=list)
    other_runs: dict[str, str] = field(default_factory=dict)


def may_be_forgotten(approvals: Approvals, request: Request) -> bool:
    return request.may_be_forgotten(approvals.requests.opened_at)


def look(approvals: Approvals, request: Request, preview: Preview) -> Forgotten:
    """Raises `ToolError` or `OutcomeUnknown` if its database cannot say, as do the two functions below."""
    return Forgotten(steps_that_ran(approvals, request, preview), other_runs(approvals, request))


def steps_that_ran(approvals: Approvals, request: Request, preview: Preview) -> list[tuple[Step, Outcome]]:
    """Steps run in order, so a receipt speaks for the steps before it too. Empty if all that ran has been undone."""
    left = [step for step in plan.steps_of(request, preview) if step.index not in request.progress.steps]
    kept = [step for step in left if receipts.is_kept(approvals, request, step)]
    found = {step.index: outcome for step in kept if (outcome := receipts.find(approvals, request, step))}
    if not found or (len(kept) == len(left) and all(outcome.undone for outcome in found.values())):
        return []
    return [(step, _as_it_stands(step, found.get(step.index))) for step in left if step.index <= max(found)]


def other_runs(approvals: Approvals, request: Request) -> dict[str, str]:
    """What the request's other revisions did, even those made after the backup, unless it is noted already."""
    tool = approvals.tools.get(request.tool)
    if not isinstance(tool, GuardedTool):
        return {}
    found: dict[str, Outcome] = {}
    for database in request.databases:
        arguments = request.revision.arguments | ({"database": database} if request.is_rollout else {})
        with faults_as_errors(tool):
            found |= tool.search_receipts(request.key, arguments)
    summaries: dict[str, list[str]] = {}
    for key, outcome in sorted(found.items()):
        revision = plan.revision_key_in(key)
        if not outcome.undone and revision not in (request.revision.receipt_key, *request.progress.other_runs):
            summaries.setdefault(revision, []).append(outcome.summary)
    return {key: has_run("Another revision", said) for key, said in summaries.items()}


def has_run(revision: str, summaries: list[str]) -> str:
    return f"{revision} has already run, before the store was restored: {' '.join(summaries)}"


def note_other_runs(transaction: Transaction, request: Request, found: dict[str, str]) -> None:
    for key, what in found.items():
        if key not in request.progress.other_runs:
            request.progress.other_runs[key] = what
            transaction.record("receipt", None, request, receipt_key=key, summary=what)


def note(preview: Preview, found: Forgotten | None, transaction: Transaction, request: Request) -> None:
    """`found` is None if the database could not be asked. A request of which any step ran ends here."""
    request.progress.receipts = "checked" if found else "unreachable"
    note_other_runs(transaction, request, found.other_runs if found else {})
    if not found or not found.steps:
        transaction.save(request)
        return
    for step, outcome in found.steps:
        receipts.note_step(transaction, request, step, outcome)
    request.progress.decided_by, request.revision.votes = None, []
    if not (left := plan.steps_left(request, preview)):
        receipts.end_as_applied(transaction, request, _HAD_RUN)
    elif left[0].preview.exactly_once:
        transaction.end(request, "failed", outcome=_HAD_RUN)
    else:
        change_index.expect(transaction, request, transaction.now)
        transaction.end(request, "unknown", outcome=f"{_HAD_RUN} Its next step leaves no receipt, so check the data.")


def _as_it_stands(step: Step, found: Outcome | None) -> Outcome:
    if found is None:
        return Outcome(f"{step.preview.summary}.", no_undo="It left no receipt.")
    if found.undone:
        return replace(found, summary=f"{found.summary} That has been undone since.", no_undo="It is undone already.")
    return found
