"""The card: everything an approver needs in order to decide, and afterwards the record of what happened."""

import json
from collections.abc import Iterator

from foureyes.approvals.request import Request
from foureyes.common.values import counted
from foureyes.slack import blocks, cells
from foureyes.slack.blocks import Block, File, Post, span, words
from foureyes.slack.cards import outcomes, rollouts, status
from foureyes.slack.cards.context import CardContext
from foureyes_tools import Preview
from foureyes_tools.preview import hides_rows

# Slack's limit on a whole message is undocumented, and has been met from about 11,000 characters.
_ROOM_ABOVE_STATUS = 7200
_STATEMENT_ROOM = 3600
_EXCERPT = 600
_MOST_WARNINGS = 6


def card(
    request: Request, preview: Preview, context: CardContext, *, lean: bool = False, for_requester: bool = False
) -> Post:
    """A `lean` card attaches its statement and rows, for when Slack refuses the full one."""
    name = file_name(request.id, request.revision.number)
    statement, files = _statement(request, preview, name, lean)
    head = [_headline(request), *_who_asked(request, preview), *statement]
    cautions, more_files = _cautions(request, preview, name, ran=bool(request.progress.steps))
    # The room depends on nothing that a decision changes, so the files stay right for the whole revision.
    room = 0 if lean else _ROOM_ABOVE_STATUS - blocks.size([head[1:], _cautions(request, preview, name, ran=False)[0]])
    databases, database_files = rollouts.databases(request, preview, name)
    room = max(room - rollouts.room_for(request, preview), 0)
    rows, row_files = outcomes.rows(request, preview, context.outcomes, name, room)
    files += database_files
    drawn = [*head, *cautions, *databases, *rows, *status.of_card(request, preview, context, for_requester)]
    called = f" {blocks.mentions(context.terms.approvers)}" if request.status == "pending" else ""
    return Post(f"{status.notification(request)}{called}", drawn, [*files, *more_files, *row_files])


def stub(request: Request, preview: Preview, context: CardContext, *, lean: bool = False) -> Post:
    """The short form: in a conversation whose card is elsewhere, or for a low-risk call that needed nobody."""
    shaped_by_another = request.status == "pending" and request.revision.author != request.requester
    may_decide = shaped_by_another or context.own_vote_counts or context.breakable
    if request.is_call and may_decide and not request.revision.restricted_rows:
        # The requester may now have to decide, and they need not be in the approvals channel.
        return card(request, preview, context, lean=lean, for_requester=True)
    ran = () if request.revision.restricted_rows else context.outcomes
    results, files = outcomes.results(ran, file_name(request.id, request.revision.number))
    # Its requester did not type it, and may not know of it.
    asked = [blocks.context(*_through(request))] if request.origin.token else []
    drawn = [_headline(request), *asked, *results, *status.of_stub(request, preview, context)]
    return Post(status.notification(request), drawn, files)


def _headline(request: Request) -> Block:
    return blocks.rich(
        words(f"{status.SIGNS[request.status]} ", span(blocks.clip(request.revision.summary, 300), "bold"))
    )


def _who_asked(request: Request, preview: Preview) -> Iterator[Block]:
    asked = f"Asked by {blocks.mention(request.requester)}"
    if request.revision.edited_by:
        asked += f", edited by {blocks.mention(request.revision.edited_by)}"
    elif request.revision.author != request.requester:
        asked += f", after feedback from {blocks.mention(request.revision.author)}"
    where = " at ".join(filter(None, (request.database, preview.location)))
    yield blocks.context(
        asked,
        *_through(request),
        *(
            [blocks.plain(blocks.clip(f"{'Rollout' if request.is_rollout else 'Database'} {where}", 300))]
            if where
            else []
        ),
    )
    said = []
    # A typed statement is not shown twice, unless an edit has replaced it.
    repeated = request.undoes or preview.statement is None or preview.statement in request.proposal.words
    is_typed = not request.proposal.by_model and repeated
    if request.is_call and request.proposal.words and (request.revision.edited_by or not is_typed):
        first = [span("First asked: ", "italic")] if request.revision.edited_by else []
        said.append(words(*first, blocks.clip(request.proposal.words, 500), kind="quote"))
    reason = request.revision.arguments.get("reason") if preview.statement and not request.undoes else None
    if reason and isinstance(reason, str):
        original = (request.revision.superseded or [request.revision.arguments])[0].get("reason")
        label = "The model's reason" if request.proposal.by_model and reason == original else "Reason"
        label += ", before the edit: " if request.revision.superseded and reason == original else ": "
        said.append(words(span(label, "italic"), blocks.clip(reason, 300)))
    if said:
        yield blocks.rich(*said)


def _through(request: Request) -> list[Block]:
    door = "an agent (MCP)" if request.proposal.by_model else "the API"
    return [blocks.plain(f"Through {door}, with the token “{request.origin.token}”")] if request.origin.token else []


def _statement(request: Request, preview: Preview, name: str, lean: bool) -> tuple[list[Block], list[File]]:
    text = preview.statement
    if text is None and request.is_call and not request.undoes:
        listed = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in request.revision.arguments.items())
        text = f"{request.tool}({', '.join(listed)})"
    return text_or_file(text or "", f"{name}.{'sql' if request.database else 'txt'}", lean)


def text_or_file(text: str, name: str, lean: bool) -> tuple[list[Block], list[File]]:
    if not text:
        return [], []
    shown = cells.revealed(text)
    if not lean and blocks.size(shown) <= _STATEMENT_ROOM:
        return [blocks.rich(blocks.code(shown))], []
    note = f"📎 This is only the start of {len(text):,} characters. The whole is attached in this thread as `{name}`."
    return [blocks.rich(blocks.code(blocks.clip(shown, _EXCERPT))), blocks.context(note)], [File(name, shown.encode())]


def file_name(number: int, revision: int) -> str:
    return f"request-{number}" + (f"-revision-{revision}" if revision > 1 else "")


def _cautions(request: Request, preview: Preview, name: str, *, ran: bool) -> tuple[list[Block], list[File]]:
    lines = list(preview.warnings)
    if preview.inexact and hides_rows(preview):
        lines.insert(0, preview.inexact if preview.sampled else f"No exact preview. {preview.inexact}")
    if request.revision.repeats and not request.undoes:
        number, ending = request.revision.repeats
        fate = {"applied": "has already run", "partly applied": "has already run in part"}.get(
            ending, "may already have run, with an unknown outcome,"
        )
        lines.insert(0, f"The same change {fate} as request {number}.")
    if request.revision.asks_again:
        lines.insert(0, f"Asking again. {request.revision.asks_again}")
    if not lines:
        return [], []
    shown = [blocks.clip(line, 900 if index == 0 else 350) for index, line in enumerate(lines[:_MOST_WARNINGS])]
    # Apart from the warnings, which can be clipped.
    counts = [words(span(count, "bold"))] if (count := _count(preview)) else []
    past = [words(span("Before it ran, this card said:", "italic"))] if ran else []
    drawn = [blocks.rich(*past, words("\n".join(f"⚠️ {line}" for line in shown)), *counts)]
    if shown == lines:
        return drawn, []
    file = File(f"{name}-warnings.txt", "\n".join(lines).encode())
    return [*drawn, blocks.context(f"📎 The warnings are attached in full as `{file.name}`.")], [file]


def _count(preview: Preview) -> str:
    if preview.sampled and preview.bound is not None:
        return f"It may change at most {counted(preview.bound, 'row')}. Past that, it pauses and asks again."
    said = []
    if preview.inexact and preview.estimate is not None and not preview.rehearsed:
        said.append(f"It concerns an estimated {counted(preview.estimate, 'row')}.")
    for number, step in enumerate(preview.steps or [preview], 1):
        if step.bound is not None and number <= _MOST_WARNINGS:
            said.append(
                f"{f'Step {number}' if preview.steps else 'It'} may change at most {counted(step.bound, 'row')}."
            )
    bounded = any(step.bound is not None for step in preview.steps or [preview])
    past = f"Past that, it {'pauses' if preview.sampled else 'rolls back'} and asks again."
    return " ".join([*said, *([past] if bounded else [])])
