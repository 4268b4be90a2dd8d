"""The foot of a card: where the request stands, who can act, and the buttons."""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import timedelta

from foureyes.approvals.audit import SHORT
from foureyes.approvals.policy import DEFAULTS, Terms
from foureyes.approvals.quorum import voters
from foureyes.approvals.request import OPEN, Request
from foureyes.common.values import counted, spoken
from foureyes.slack import blocks
from foureyes.slack.blocks import Block, mention, mentions, when
from foureyes.slack.directory import Workspace
from foureyes_tools import Preview

SIGNS = {
    "pending": "👀",
    "revising": "✏️",
    "approved": "⏳",
    "applying": "⏳",
    "held": "❄️",
    "applied": "✅",
    "failed": "❌",
    "unknown": "❓",
    "rejected": "🚫",
    "cancelled": "🚫",
    "expired": "⌛",
}
STATES = {
    "pending": "Waiting for a decision",
    "revising": "Being previewed again",
    "approved": "Approved, and about to run",
    "applying": "Running",
    "held": "Held while writes are frozen",
    "applied": "Done",
    "failed": "Failed",
    "unknown": "Outcome unknown",
    "rejected": "Rejected",
    "cancelled": "Cancelled",
    "expired": "Expired",
}
# For a pause that the requester decides: the two buttons, and what each leaves on the card.
_OWN_CHOICES = {
    "step": ("Continue", "Stop", "Continued", "Stopped"),
    "result": ("Continue", "Stop", "Continued", "Stopped"),
    "draft": ("Send", "Discard", "Sent", "Discarded"),
    "consent": ("Confirm", "Decline", "Confirmed", "Declined"),
}


@dataclass(frozen=True)
class Scene:
    """What a card shows that is not stored with its request."""

    workspace: Workspace
    terms: Terms
    now: float
    undo_for: timedelta | None = None
    frozen: bool = False
    self_approval: bool = False
    card_link: str | None = None


def button_value(request: Request) -> str:
    return f"{request.id}:{request.revision}"


def buttons_of(request: Request, *buttons: Block) -> Block:
    """Ids start again when a store is replaced, so the block carries the request's random key."""
    return {**blocks.actions(*buttons), "block_id": f"{request.key}:{request.version}"}


def notification(request: Request) -> str:
    return blocks.notification(f"Request {request.id}: {request.summary}. {STATES[request.status]}.")


def of_card(request: Request, preview: Preview, scene: Scene, for_requester: bool) -> list[Block]:
    if request.for_requester:
        return list(_own_pause(request, scene))
    if request.status != "pending":
        return [*_record(request, preview, scene), _footer(request)]
    refuse = "Cancel" if for_requester else "Reject"
    buttons = [_approve(request, preview), *_edit(request)]
    buttons.append(blocks.button(refuse, refuse.lower(), button_value(request), "danger"))
    promises = [blocks.context(blocks.plain(_promises(request, preview, scene)))] if _is_write(request) else []
    return [*promises, blocks.section(_needs(request, scene)), buttons_of(request, *buttons), _footer(request)]


def of_stub(request: Request, preview: Preview, scene: Scene) -> list[Block]:
    card = blocks.link(scene.card_link, "Open the card") if scene.card_link else None
    if request.private:
        private = f"{mention(request.requester)} has it in a direct message, to review."
        return [blocks.context(private)] if request.is_open else list(_own_pause(request, scene))
    if request.status != "pending":
        # A failure's message can quote rows.
        told = request.model_copy(update={"outcome": ""}) if request.guarded_rows else request
        return [*_record(told, preview, scene), _footer(request, card)]
    approved = f" Approved so far by {mentions(voters(request))}." if request.votes else ""
    buttons = [*_edit(request), blocks.button("Cancel", "cancel", button_value(request))]
    waiting = blocks.section(f"Waiting for approval in {mention(request.away or '#')}.{approved}")
    return [waiting, buttons_of(request, *buttons), _footer(request, card)]


def _is_write(request: Request) -> bool:
    return request.purpose == "call" and request.facts.risk != "read"


def _promises(request: Request, preview: Preview, scene: Scene) -> str:
    if request.undoes:
        undo = "An undo cannot be undone; ask for the change again instead."
    elif preview.no_undo:
        undo = f"Cannot be undone. {blocks.clip(preview.no_undo, 400)}"
    else:
        undo = f"Can be undone for {spoken(scene.undo_for)}." if scene.undo_for else "Can be undone."
    once = "Runs exactly once." if preview.exactly_once else "Runs at most once."
    return f"{undo} {once}{' Writes are frozen now, so an approval is held.' if scene.frozen else ''}"


def _needs(request: Request, scene: Scene) -> str:
    lines = []
    for each in scene.terms.strictest[:5]:
        rule = "default policy" if each.rule == DEFAULTS else blocks.escape(blocks.clip(each.rule, 80))
        among = mentions(each.approvers, " or " if each.required == 1 else ", ")
        lines.append(f"*Needs {counted(each.required, 'approval')}* from {among} ({rule})")
    if request.author != request.requester and not scene.self_approval and voters(request) in ([], [request.author]):
        author, requester = mention(request.author), mention(request.requester)
        lines.append(f"{author} shaped this revision, so it *also needs someone else*, who may be {requester}.")
    if scene.terms.raised and request.not_automatic and not request.undoes:
        lines.append(f"Not approved automatically, because {request.not_automatic}.")
    if request.votes:
        lines.append(f"*Approved so far* by {mentions(voters(request))}")
    return "\n".join(lines) or f"Policy has changed since this was asked. {mentions(scene.terms.approvers)}"


def _approve(request: Request, preview: Preview) -> Block:
    approve = blocks.button("Approve", "approve", button_value(request), "primary")
    if preview.inexact:
        warning = "Its rows could not be shown exactly" + (", and it cannot be undone." if preview.no_undo else ".")
        texts = {"title": "Approve without an exact preview?", "text": warning, "confirm": "Approve", "deny": "Back"}
        approve["confirm"] = {**{name: blocks.plain(text) for name, text in texts.items()}, "style": "danger"}
    return approve


def _edit(request: Request) -> list[Block]:
    return [blocks.button("Edit", "edit", button_value(request))] if request.editable else []


def _record(request: Request, preview: Preview, scene: Scene) -> Iterator[Block]:
    state = STATES[request.status]
    if request.status == "applying" and request.started_at:
        state += f" for {spoken(timedelta(seconds=max(scene.now - request.started_at, 0)))}"
    # A read's rows belong in its conversation, which may be more private than its card.
    outcome = "" if request.status == "applied" and not _is_write(request) else request.outcome
    if request.status in ("rejected", "cancelled", "expired"):
        outcome = "Nothing was changed." + (f" Reason: {outcome}" if outcome else "")
    yield blocks.rich(blocks.words(blocks.span(f"{state}. ", "bold"), blocks.clip(outcome, 900)))
    if story := " ".join(_story(request, preview, scene)):
        yield blocks.context(story)
    if request.status == "applying" and preview.stoppable and not request.stopped_by:
        yield buttons_of(request, blocks.button("Stop", "stop", button_value(request), "danger"))
    if _offers_undo(request, scene):
        yield buttons_of(request, blocks.button("Undo", "undo", button_value(request)))


def _story(request: Request, preview: Preview, scene: Scene) -> Iterator[str]:
    at = when(request.decided_at or request.ended_at or scene.now)
    if request.status in ("rejected", "cancelled") and request.decided_by:
        yield f"{STATES[request.status]} by {mention(request.decided_by)} {at}."
    elif request.decided_by:
        yield f"Approved by {mentions(voters(request))} {at}."
    elif request.terms.automatic and request.status != "revising":
        rules = [blocks.escape(each.rule) for each in request.terms.requirements if each.rule != DEFAULTS]
        yield f"Approved automatically ({', '.join(rules) or 'default policy'})."
    if request.status == "held":
        yield "It will ask again after `unfreeze`."
    if request.stopped_by:
        yield f"{mention(request.stopped_by)} pressed Stop."
    if request.undo:
        number, status, place = request.undo
        undo = blocks.link(scene.workspace.link(place.channel, place.thread), f"request {number}")
        yield f"*Undone* by {undo}." if status == "applied" else f"Undo in {undo}: {STATES[status].lower()}."
    if _offers_undo(request, scene) and scene.undo_for and request.ended_at:
        yield f"Can be undone until {when(request.ended_at + scene.undo_for.total_seconds())}."
    elif request.status == "applied" and _is_write(request) and preview.no_undo and not request.undoes:
        yield "Cannot be undone."


def _offers_undo(request: Request, scene: Scene) -> bool:
    taken = request.undo is not None and request.undo[1] in (*OPEN, "applied", "unknown")
    late = scene.undo_for and scene.now > (request.ended_at or 0) + scene.undo_for.total_seconds()
    return request.status == "applied" and request.undoable and not taken and not late


def _footer(request: Request, card: str | None = None) -> Block:
    parts = [f"Request {request.id}" + (f", revision {request.revision}" if request.revision > 1 else "")]
    if request.undoes:
        parts.append(f"undoes request {request.undoes}")
    if request.status == "pending":
        parts.append(f"expires {when(request.expires_at)}" if request.expires_at else "never expires")
    elif request.audit_hash:
        parts.append(f"audit `{request.audit_hash[:SHORT]}`")
    return blocks.context(" · ".join([*parts, *([card] if card else [])]))


def _own_pause(request: Request, scene: Scene) -> Iterator[Block]:
    go, halt, went, halted = _OWN_CHOICES[request.purpose]
    value, who = button_value(request), mention(request.requester)
    if request.status == "pending":
        yield buttons_of(
            request,
            blocks.button(go, "approve", value, "primary"),
            *_edit(request),
            blocks.button(halt, "cancel", value),
        )
        thread = blocks.link(scene.workspace.link(request.place.channel, request.place.thread), "this thread")
        yield blocks.context(f"For {thread}. Only you see it." if request.private else f"{who} decides.")
    elif request.decided_by:
        edited = " after an edit" if request.edited_by and request.status == "applied" else ""
        yield blocks.context(f"{went if request.status == 'applied' else halted} by {who}{edited}.")
    else:
        yield blocks.context(f"{STATES[request.status]}.")
