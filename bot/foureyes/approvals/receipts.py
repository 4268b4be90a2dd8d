"""Asking a step's own database whether it ran, and storing the answer."""

from dataclasses import replace

from foureyes.approvals import change_index, rollouts
from foureyes.approvals.plan import Step
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import FinishedStep, Request
from foureyes.approvals.service import Approvals, faults_as_errors
from foureyes_tools import Approved, GuardedTool, Outcome


def is_kept(approvals: Approvals, request: Request, step: Step) -> bool:
    tool = approvals.tools.get(request.tool)
    return step.preview.exactly_once and isinstance(tool, GuardedTool) and tool.keeps_receipts


def find(approvals: Approvals, request: Request, step: Step) -> Outcome | None:
    """None if the step has not run. Raises `ToolError` or `OutcomeUnknown` if its database cannot say."""
    tool = approvals.guarded_tool(request.tool)
    with faults_as_errors(tool):
        return tool.find_receipt(Approved(step.key, step.preview), step.arguments)


def note_step(transaction: Transaction, request: Request, step: Step, outcome: Outcome) -> None:
    change_index.add(transaction.connection, request, step, outcome, transaction.now)
    outcome = replace(outcome, written=None)
    if request.is_rollout:
        outcome = rollouts.named(step, outcome)
    elif step.key != request.revision.receipt_key and step.preview.statement and not step.preview.exactly_once:
        # Such a statement can only say that it ran, and a plan's card must say which it was.
        outcome = replace(outcome, summary=f"{step.preview.summary}: {outcome.summary}")
    request.progress.steps[step.index] = FinishedStep(
        summary=outcome.summary,
        receipt=dict(outcome.receipt),
        undoable=request.revision.undoable and step.preview.no_undo is None and outcome.no_undo is None,
        no_undo=outcome.no_undo,
        notes=list(outcome.notes),
        unfinished=outcome.unfinished is not None,
    )
    if outcome.changes or outcome.results or outcome.left_alone:
        transaction.keep_rows(request, step.index, outcome)


def end_as_applied(transaction: Transaction, request: Request, remark: str = "") -> None:
    summary = " ".join(step.summary for _, step in sorted(request.progress.steps.items()))
    outcome = f"{summary} {remark}".strip()
    transaction.end(request, "applied", outcome=outcome, approvers=request.revision.voters, summary=summary)
