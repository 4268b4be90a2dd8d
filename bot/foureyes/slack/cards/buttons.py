"""Which buttons a card has. `listeners/clicks.py` takes their presses."""

from collections.abc import Iterator

from foureyes.approvals import rollouts
from foureyes.approvals.lifecycle import OPEN
from foureyes.approvals.plan import steps_left
from foureyes.approvals.request import Request
from foureyes.conversations.prompts import Prompt
from foureyes.slack import blocks
from foureyes.slack.blocks import Block
from foureyes.slack.cards.context import CardContext
from foureyes_tools import Preview
from foureyes_tools.preview import hides_rows, is_described_schema_change


def row(subject: Request | Prompt, *buttons: Block) -> Block:
    """Ids start again when a store is replaced, so the block carries the request's random key."""
    return {**blocks.actions(*buttons), "block_id": f"{subject.key}:{subject.version}"}


def on_card(request: Request, preview: Preview, context: CardContext, for_requester: bool) -> Block:
    """While it is pending."""
    votes = not for_requester or context.own_vote_counts or request.revision.author != request.requester
    value, buttons = _value(request), [*([_approve(request, preview)] if votes else []), *_edit(request, context)]
    buttons += [blocks.button("Run in batches", "batch", value)] if context.batchable else []
    if not for_requester:
        buttons += [blocks.button("Rehearse", "rehearse", value)] if context.rehearsable else []
        buttons.append(blocks.button("Reject", "reject", value, "danger"))
    # In the approvals channel, the requester has a card of their own elsewhere.
    if for_requester or request.audience == "origin":
        buttons += _own_buttons(request, context)
    return row(request, *buttons)


def on_stub(request: Request, context: CardContext) -> Block:
    return row(request, *_edit(request, context), *_own_buttons(request, context))


def once_decided(request: Request, preview: Preview, context: CardContext) -> Iterator[Block]:
    value, left = _value(request), steps_left(request, preview)
    running = request.status == "applying" and not request.progress.stopped_by
    if running and request.progress.in_stretches and not request.progress.paused_by:
        yield blocks.button("Pause", "pause", value)
    if request.status == "paused":
        yield blocks.button("Resume", "resume", value, "primary")
    if request.status == "paused" or (running and (preview.stoppable or len(left) > 1)):
        yield blocks.button("Stop", "stop", value, "danger")
    if request.status == "unconfirmed" or (request.status == "unknown" and left and left[0].preview.exactly_once):
        yield blocks.button("Check again", "recheck", value)
    if rollouts.can_go_on(request):
        yield blocks.button("Resume", "go_on", value, "primary")
    if request.status in ("frozen", "scheduled"):
        yield blocks.button("Cancel", "cancel", value)
    if request.status == "unconfirmed":
        yield blocks.button("Close as unknown", "close", value, "danger")
    if offers_undo(request, context):
        yield blocks.button("Undo", "undo", value)


def offers_undo(request: Request, context: CardContext) -> bool:
    taken = request.undo is not None and request.undo.status in (*OPEN, "unknown")
    late = context.undo_for and context.now > (request.progress.ended_at or 0) + context.undo_for.total_seconds()
    return not request.is_open and bool(request.steps_to_undo) and not taken and not late


def _own_buttons(request: Request, context: CardContext) -> list[Block]:
    glass = [blocks.button("Break glass", "break_glass", _value(request))] if context.breakable else []
    return [blocks.button("Cancel", "cancel", _value(request)), *glass]


def confirmation(preview: Preview) -> tuple[str, str]:
    """The question before an inexact preview is approved, and what to weigh."""
    if preview.sampled:
        return "Approve from a sample?", "It is not one transaction."
    if is_described_schema_change(preview):
        # The gravest warning is the first. Slack takes 300 characters here.
        return "Approve this schema change?", blocks.clip(preview.warnings[0], 250)
    if not hides_rows(preview):
        return "Approve this statement?", "No rows are shown for a statement of its kind."
    return "Approve without an exact preview?", "Its rows could not be shown exactly."


def _approve(request: Request, preview: Preview) -> Block:
    approve = blocks.button("Approve", "approve", _value(request), "primary")
    if preview.inexact:
        title, caution = confirmation(preview)
        text = caution + " It cannot be undone." * bool(preview.no_undo)
        texts = {"title": title, "text": text, "confirm": "Approve", "deny": "Back"}
        approve["confirm"] = {**{name: blocks.plain(text) for name, text in texts.items()}, "style": "danger"}
    return approve


def _edit(request: Request, context: CardContext) -> list[Block]:
    has_inputs = request.revision.arguments or context.takes_arguments
    return [blocks.button("Edit", "edit", _value(request))] if request.editable and has_inputs else []


def _value(request: Request) -> str:
    return f"{request.id}:{request.revision.number}"
