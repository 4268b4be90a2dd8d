"""The card: everything an approver needs in order to decide, and afterwards the record of what happened."""

import json
from collections.abc import Iterator

from foureyes.approvals.request import Request
from foureyes.slack import blocks, cells, diffs, standing
from foureyes.slack.blocks import Block, File, Post, span, words
from foureyes.slack.standing import Scene
from foureyes_tools import Preview

# Slack's limit on a whole message is undocumented, and has been met from about 11,000 characters.
_ROOM_ABOVE_STANDING = 7200
_STATEMENT_ROOM = 3600
_EXCERPT = 600
_MOST_WARNINGS = 6


def card(request: Request, preview: Preview, scene: Scene, *, lean: bool = False, for_requester: bool = False) -> Post:
    """A `lean` card attaches its statement and rows, for when Slack refuses the full one."""
    if request.purpose == "question":
        return _question(request)
    name = f"request-{request.id}" + (f"-revision-{request.revision}" if request.revision > 1 else "")
    statement, files = _statement(request, preview, name, 0 if lean else _STATEMENT_ROOM)
    head = [_headline(request), *_origin(request, preview), *statement]
    cautions, more_files = _cautions(request, preview, name)
    # The room depends on nothing that a decision changes, so the files stay right for the whole revision.
    room = 0 if lean else _ROOM_ABOVE_STANDING - blocks.size([head[1:], cautions])
    rows, row_files = diffs.diff(preview, f"{name}.csv", room)
    drawn = [*head, *cautions, *rows, *standing.of_card(request, preview, scene, for_requester)]
    called = f" {blocks.mentions(scene.terms.approvers)}" if request.status == "pending" else ""
    return Post(f"{standing.notification(request)}{called}", drawn, [*files, *more_files, *row_files])


def stub(request: Request, preview: Preview, scene: Scene) -> Post:
    """The short form: in a conversation whose card is elsewhere, or for a low-risk call that needed nobody."""
    shaped_by_another = request.status == "pending" and request.author != request.requester
    if request.purpose == "call" and shaped_by_another and not request.guarded_rows:
        # The requester's approval may now be needed, and they need not be in the approvals channel.
        return card(request, preview, scene, for_requester=True)
    return Post(standing.notification(request), [_headline(request), *standing.of_stub(request, preview, scene)])


def _headline(request: Request) -> Block:
    return blocks.rich(words(f"{standing.SIGNS[request.status]} ", span(blocks.clip(request.summary, 300), "bold")))


def _origin(request: Request, preview: Preview) -> Iterator[Block]:
    if request.for_requester:
        return
    asked = f"Asked by {blocks.mention(request.requester)}"
    if request.edited_by:
        asked += f", edited by {blocks.mention(request.edited_by)}"
    elif request.author != request.requester:
        asked += f", after feedback from {blocks.mention(request.author)}"
    where = " at ".join(filter(None, (request.database, preview.location)))
    yield blocks.context(asked, *([blocks.plain(blocks.clip(f"Database {where}", 300))] if where else []))
    said = []
    # A typed statement is not shown twice, unless an edit has replaced it.
    repeated = request.undoes or preview.statement is None or preview.statement in request.words
    is_typed = not request.by_model and repeated
    if request.purpose == "call" and (request.edited_by or not is_typed):
        first = [span("First asked: ", "italic")] if request.edited_by else []
        said.append(words(*first, blocks.clip(request.words, 500), kind="quote"))
    reason = request.arguments.get("reason") if preview.statement and not request.undoes else None
    if reason and isinstance(reason, str):
        original = (request.superseded or [request.arguments])[0].get("reason")
        label = "The model's reason: " if request.by_model and reason == original else "Reason: "
        said.append(words(span(label, "italic"), blocks.clip(reason, 300)))
    if said:
        yield blocks.rich(*said)


def _statement(request: Request, preview: Preview, name: str, room: int) -> tuple[list[Block], list[File]]:
    text = preview.statement
    if text is None and request.purpose == "call" and not request.undoes:
        listed = (f"{key}={json.dumps(value, ensure_ascii=False)}" for key, value in request.arguments.items())
        text = f"{request.tool}({', '.join(listed)})"
    if not text:
        return [], []
    shown = cells.revealed(text)
    if blocks.size(shown) <= room:
        return [blocks.rich(blocks.code(shown))], []
    file = File(f"{name}.{'sql' if request.purpose == 'call' and request.database else 'txt'}", shown.encode())
    note = (
        f"📎 This is only the start of {len(text):,} characters. The whole is attached in this thread as `{file.name}`."
    )
    return [blocks.rich(blocks.code(blocks.clip(shown, _EXCERPT))), blocks.context(note)], [file]


def _cautions(request: Request, preview: Preview, name: str) -> tuple[list[Block], list[File]]:
    lines = list(preview.warnings)
    if preview.inexact:
        estimate = f" It concerns an estimated {preview.estimate:,} rows." if preview.estimate is not None else ""
        lines.insert(0, f"No exact preview. {preview.inexact}{estimate}")
    if request.repeats and not request.undoes:
        number, status = request.repeats
        ran = "has already run" if status == "applied" else "may already have run, with an unknown outcome,"
        lines.insert(0, f"The same change {ran} as request {number}.")
    if request.asks_again:
        lines.insert(0, f"Asking again. {request.asks_again}")
    if not lines:
        return [], []
    shown = [blocks.clip(line, 900 if index == 0 else 350) for index, line in enumerate(lines[:_MOST_WARNINGS])]
    drawn = [blocks.rich(words("\n".join(f"⚠️ {line}" for line in shown)))]
    if shown == lines:
        return drawn, []
    file = File(f"{name}-warnings.txt", "\n".join(lines).encode())
    return [*drawn, blocks.context(f"📎 The warnings are attached in full as `{file.name}`.")], [file]


def _question(request: Request) -> Post:
    drawn = [blocks.rich(words(request.summary))]
    asked = blocks.mention(request.requester)
    if request.status == "pending":
        if choices := request.arguments.get("choices"):
            value = standing.button_value(request)
            drawn.append(
                standing.buttons_of(
                    request, *(blocks.button(each, f"answer:{n}", value) for n, each in enumerate(choices))
                )
            )
        drawn.append(blocks.context(f"{asked}, {'choose one or ' if choices else ''}reply in this thread."))
    elif request.status == "applied":
        drawn.append(blocks.context(f"{asked} answered:", blocks.plain(blocks.clip(request.outcome, 200))))
    else:
        drawn.append(blocks.context(f"Not answered: {request.status}."))
    return Post(f"{asked} {blocks.notification(request.summary)}", drawn)
