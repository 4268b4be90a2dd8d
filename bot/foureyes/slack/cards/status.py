"""The foot of a card: where the request stands, and what has happened to it."""

from collections.abc import Iterator, Sequence
from datetime import timedelta

from foureyes.approvals.audit import SHORT
from foureyes.approvals.lifecycle import DECLINED, OPEN
from foureyes.approvals.policy import DEFAULTS
from foureyes.approvals.request import Request, UndoLink
from foureyes.common.values import spoken
from foureyes.slack import blocks
from foureyes.slack.blocks import Block, mention, mentions, when
from foureyes.slack.cards import break_glass, buttons, needs, reports, timing
from foureyes.slack.cards.context import CardContext
from foureyes.slack.threads import thread_of
from foureyes_tools import Preview

SIGNS = {
    "pending": "👀",
    "revising": "✏️",
    "approved": "⏳",
    "scheduled": "🕒",
    "applying": "⏳",
    "frozen": "❄️",
    "paused": "⏸️",
    "unconfirmed": "❓",
    "partly applied": "⚠️",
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
    "scheduled": "Scheduled",
    "applying": "Running",
    "paused": "Paused",
    "frozen": "Held while writes are frozen",
    "unconfirmed": "Not yet confirmed",
    "partly applied": "Partly applied",
    "applied": "Done",
    "failed": "Failed",
    "unknown": "Outcome unknown",
    "rejected": "Rejected",
    "cancelled": "Cancelled",
    "expired": "Expired",
}
_UNCHECKED: dict[str | None, str] = {
    "due": "I am asking its database whether it had run before the bot restarted.",
    "unreachable": "Its database could not be asked whether it had run. This changed nothing.",
}
_FAILED_AMENDMENTS = {
    "edit": ("An edit by ", " was not taken, so Approve runs it unchanged. "),
    "rehearsal": ("A rehearsal by ", " failed. "),
    "batches": ("Run in batches, pressed by ", ", was refused, so Approve runs it as one transaction. "),
}
_MOST_STEPS = 8
# All that the Reject form takes, after our own words.
_LONGEST_REASON = 3100


def notification(request: Request) -> str:
    return blocks.notification(f"Request {request.id}: {request.revision.summary}. {STATES[request.status]}.")


def of_card(request: Request, preview: Preview, context: CardContext, for_requester: bool) -> list[Block]:
    broken = break_glass.record(request, context.reviewers, with_button=not for_requester)
    if request.status != "pending":
        return [*broken, *_record(request, preview, context), _footer(request)]
    promises = [blocks.context(blocks.plain(_promises(request, preview, context)))] if request.is_write else []
    above = [
        *broken,
        *_steps(request, preview),
        *timing.lines(request, context.outlook),
        *promises,
        blocks.section(needs.lines(request, context)),
        *_other_runs(request),
        *_failed_amendment(request),
    ]
    elsewhere = f"approvers decide in {mention(context.card_channel)}" if context.card_channel else None
    return [*above, buttons.on_card(request, preview, context, for_requester), _footer(request, elsewhere)]


def of_stub(request: Request, preview: Preview, context: CardContext) -> list[Block]:
    card = blocks.link(context.card_link, "Open the card") if context.card_link else None
    broken = break_glass.record(request, context.reviewers, with_button=False)
    if request.status != "pending":
        # A failure's message can quote rows.
        record = _record(request, preview, context, with_outcome=not request.revision.restricted_rows)
        return [*broken, *record, _footer(request, card)]
    approved = f" Approved so far by {mentions(context.tally.counted)}." if context.tally.counted else ""
    waiting = blocks.section(f"Waiting for approval in {mention(context.card_channel or '#')}.{approved}")
    failed = [] if request.revision.restricted_rows else _failed_amendment(request, only_by=request.requester)
    above = [*broken, waiting, *timing.lines(request, context.outlook), *failed]
    return [*above, buttons.on_stub(request, context), _footer(request, card)]


def _other_runs(request: Request) -> list[Block]:
    said = blocks.clip(" ".join(request.other_runs), 600)
    return [blocks.rich(blocks.words(blocks.span(f"⚠️ {said}", "bold")))] if said else []


def _failed_amendment(request: Request, only_by: str | None = None) -> list[Block]:
    """Right above the buttons, so that nobody approves the old statement in the belief that it was changed."""
    amendment = request.amendment
    if not amendment or not amendment.problem or only_by not in (None, amendment.by):
        return []
    what, effect = _FAILED_AMENDMENTS[amendment.kind]
    who = {"type": "user", "user_id": amendment.by}
    said = [blocks.span(f"⚠️ {what}", "bold"), who, blocks.span(effect, "bold")]
    return [blocks.rich(blocks.words(*said, blocks.clip(amendment.problem, 600)))]


def _promises(request: Request, preview: Preview, context: CardContext) -> str:
    final = [index for index, step in enumerate(preview.steps) if step.no_undo]
    lasts = f" for {spoken(context.undo_for)}" if context.undo_for else ""
    if request.undoes:
        undo = "An undo cannot be undone; ask for the change again instead."
    elif final and len(final) < len(preview.steps):
        undo = f"{_numbered(final)} cannot be undone. The rest can{lasts}."
    elif no_undo := (preview.steps[0].no_undo if preview.steps else preview.no_undo):
        undo = f"Cannot be undone. {blocks.clip(no_undo, 400)}"
    else:
        undo = f"Can be undone{lasts}."
    once = "Runs exactly once." if preview.exactly_once else "Runs at most once."
    return f"{undo} {once}{' Writes are frozen now, so an approval is held.' if context.frozen else ''}"


def _record(request: Request, preview: Preview, context: CardContext, *, with_outcome: bool = True) -> Iterator[Block]:
    state, progress = STATES[request.status], request.progress
    if request.status == "applying" and progress.started_at:
        state += f" for {spoken(timedelta(seconds=max(context.now - progress.started_at, 0)))}"
    # A read's rows belong in its conversation, which may be more private than its card.
    outcome = progress.outcome if with_outcome and (request.is_write or request.status != "applied") else ""
    if request.status in DECLINED:
        unchanged = "This revision did not run." if request.other_runs else "Nothing was changed."
        outcome = _UNCHECKED.get(progress.receipts, unchanged) + (f" Reason: {outcome}" if outcome else "")
    longest = _LONGEST_REASON if request.status == "rejected" else 900
    yield blocks.rich(blocks.words(blocks.span(f"{state}. ", "bold"), blocks.clip(outcome, longest)))
    yield from _other_runs(request)
    yield from reports.progress_of(request)
    if with_outcome and request.status != "applied":
        yield from _steps(request, preview)
    yield from timing.lines(request, context.outlook)
    if story := " ".join(_story(request, context)):
        yield blocks.context(story)
    if offered := list(buttons.once_decided(request, preview, context)):
        yield buttons.row(request, *offered)


def _steps(request: Request, preview: Preview) -> Iterator[Block]:
    """Which steps of a plan ran, once any has."""
    ran, total = request.progress.steps, len(preview.steps)
    if not ran or request.is_rollout:
        return
    if not preview.steps:
        # While it runs, its progress is newer.
        if request.status not in ("approved", "applying"):
            yield blocks.rich(blocks.words(blocks.clip(ran[0].summary, 600)))
        return
    lines = [
        f"Step {index + 1} ran{' in part' * step.unfinished}: {blocks.clip(step.summary, 120)}"
        for index, step in sorted(ran.items())
    ]
    if len(lines) > _MOST_STEPS:
        lines = [f"{_numbered(sorted(ran))} ran."]
    left = [index for index in range(total) if index not in ran]
    if left and request.status in ("applying", "unconfirmed", "unknown"):
        lines.append(f"{_numbered([left.pop(0)])} {'is running' if request.status == 'applying' else 'may have run'}.")
    if left:
        lines.append(f"{_numbered(left)} {'did not run' if not request.is_open else 'still to run'}.")
    yield blocks.rich(blocks.words("\n".join(lines)))


def _numbered(indexes: Sequence[int]) -> str:
    if len(indexes) > 2 and indexes[-1] - indexes[0] == len(indexes) - 1:
        return f"Steps {indexes[0] + 1} to {indexes[-1] + 1}"
    return f"Step{'s' * (len(indexes) > 1)} {blocks.clip(', '.join(str(index + 1) for index in indexes), 200)}"


def _story(request: Request, context: CardContext) -> Iterator[str]:
    at = when(request.progress.decided_at or request.progress.ended_at or context.now)
    if request.status in ("rejected", "cancelled") and request.progress.decided_by:
        yield f"{STATES[request.status]} by {mention(request.progress.decided_by)} {at}."
    elif request.broken_glass and request.broken_glass.at == request.progress.decided_at:
        voters = mentions(request.revision.voters)
        yield f"Only {voters} had approved it." if voters else "Nobody approved it."
    elif request.progress.decided_by in request.revision.voters:
        yield f"Approved by {mentions(request.revision.voters)} {at}."
    elif request.progress.decided_by:
        yield f"Ended by {mention(request.progress.decided_by)} {at}."
    elif request.revision.terms.automatic and request.status != "revising":
        rules = [blocks.escape(each.rule) for each in request.revision.terms.requirements if each.rule != DEFAULTS]
        yield f"Approved automatically ({', '.join(rules) or 'default policy'})."
    if request.status == "frozen":
        yield "It will ask again after `unfreeze`."
    if request.status == "unconfirmed":
        yield "I keep looking for its receipt, and it will not run twice."
    doubt = request.progress.doubt
    if (
        doubt
        and doubt.asked_at
        and (request.status == "unknown" or (request.status == "unconfirmed" and not doubt.due))
    ):
        yield f"Checked again {when(doubt.asked_at)}, with no answer."
    if request.status == "unknown" and doubt and doubt.closed_by:
        yield f"Closed by {mention(doubt.closed_by)}."
    if request.progress.paused_by and request.status in ("applying", "paused"):
        yield f"{mention(request.progress.paused_by)} pressed Pause."
    elif request.status == "paused":
        yield "A freeze paused it. After `unfreeze`, an approver can resume it."
    if request.progress.stopped_by:
        yield f"{mention(request.progress.stopped_by)} pressed Stop."
    if request.undo:
        yield _undo_so_far(request, request.undo, context)
    if buttons.offers_undo(request, context) and context.undo_for and request.progress.ended_at:
        yield f"Can be undone until {when(request.progress.ended_at + context.undo_for.total_seconds())}."
    elif request.status == "applied" and request.is_write and not request.undoes and not _was_undoable(request):
        why = next((step.no_undo for step in request.progress.steps.values() if step.no_undo), "")
        yield f"Cannot be undone. {blocks.escape(blocks.clip(why, 300))}".strip()


def _undo_so_far(request: Request, undo: UndoLink, context: CardContext) -> str:
    name, place = f"request {undo.request}", thread_of(undo.origin)
    link = blocks.link(context.workspace.link(place.channel, place.thread), name) if place else name
    # The link is renewed only when the undo ends.
    if undo.status in OPEN:
        return f"Undo in {link}: still open."
    if undo.status != "applied":
        return f"Undo in {link}: {STATES[undo.status].lower()}."
    undone = [index for index, step in sorted(request.progress.steps.items()) if step.undone_by]
    return (
        f"*Undone* by {link}."
        if len(undone) == len(request.progress.steps)
        else f"{_numbered(undone)} *undone* by {link}."
    )


def _was_undoable(request: Request) -> bool:
    return any(step.undoable for step in request.progress.steps.values())


def _footer(request: Request, card: str | None = None) -> Block:
    parts = [f"Request {request.id}" + (f", revision {request.revision.number}" if request.revision.number > 1 else "")]
    if request.undoes:
        parts.append(f"undoes request {request.undoes}")
    if request.status == "pending":
        parts.append(f"expires {when(request.revision.expires_at)}" if request.revision.expires_at else "never expires")
    elif request.progress.audit_hash:
        parts.append(f"audit `{request.progress.audit_hash[:SHORT]}`")
    return blocks.context(" · ".join([*parts, *([card] if card else [])]))
