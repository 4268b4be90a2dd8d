"""What the bot says in a thread, apart from cards."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

from foureyes.approvals.request import Request
from foureyes.common.values import counted
from foureyes.slack import blocks, cells, chart_button, past_changes
from foureyes.slack.blocks import Block, File, Post, span, words
from foureyes.slack.cards import status, timing
from foureyes_tools import Cell, Note, Result, Table

_ROOM = 8500
_MOST_ROWS = 20
_MOST_SOURCES = 8
_PART_CHARACTERS = 2800
_LONGEST_IN_PARTS = 8000
_MOST_PARTS_WITHOUT_FILE = 9
_GIVES_CODE = re.compile(r"\s*(EXPLAIN|SHOW\s+CREATE)\b", re.IGNORECASE)
_CODE_COLUMN = re.compile(r"QUERY PLAN|EXPLAIN|Create \w+|SQL Original Statement")
_FENCE = re.compile(r"```[^\n`]*\n?(.*?)\n?```", re.DOTALL)
_STYLED = re.compile(r"(`[^`\n]+`|\*\*[^*\n]+\*\*)")


def root(user: str, text: str, *more: Block) -> Post:
    """Starts the thread that a slash command, a form or a button does not have."""
    said = blocks.rich(words({"type": "user", "user_id": user}, " asked:"), blocks.quote(blocks.clip(text, 2800)))
    return Post(f"{blocks.mention(user)} asked: {blocks.notification(text)}", [said, *more])


def answer(text: str) -> Iterator[Post]:
    """The model's words, in a few messages at most. Only bold and code are styled, so nothing pings or links."""
    whole = text.strip()
    parts = _parts(whole)
    if len(whole) <= _LONGEST_IN_PARTS:
        yield from parts
        return
    first = next(parts)
    note = blocks.context(f"This is the start of {len(whole):,} characters. All of it is attached as answer.txt.")
    rest = list(islice(parts, _MOST_PARTS_WITHOUT_FILE))
    if next(parts, None):
        rest[-1] = replace(rest[-1], blocks=[*rest[-1].blocks, blocks.context("The rest is too long to post.")])
    yield Post(first.text, [*first.blocks, note], [File("answer.txt", whole.encode(errors="backslashreplace"))], rest)


def _parts(rest: str) -> Iterator[Post]:
    while rest:
        end = len(rest) if len(rest) <= _PART_CHARACTERS else rest.rfind("\n", 1000, _PART_CHARACTERS) + 1
        part, rest = rest[: end or _PART_CHARACTERS], rest[end or _PART_CHARACTERS :]
        drawn = [blocks.rich(*_paragraphs(part))]
        yield Post(blocks.notification(part), drawn if blocks.size(drawn) < _ROOM else [blocks.rich(words(part))])


def result(found: Result, *, with_text: bool) -> Post | None:
    """`with_text` where no model will put the result into words."""
    if found.changes:
        return past_changes.message(found)
    top = [words(span(blocks.clip(found.title, 300), "bold"))] if found.title else []
    files = []
    if found.statement:
        top.append(blocks.code(blocks.clip(cells.revealed(found.statement), 2500)))
        if len(cells.revealed(found.statement)) > 2500:
            files.append(File("statement.sql", found.statement.encode()))
    if found.table is None and (with_text or top):
        top.append(words(blocks.clip(found.text, 2900) or "It returned nothing."))
        if len(found.text) > 2900:
            files.append(File("result.txt", found.text.encode()))
    drawn = [blocks.rich(*top)] if top else []
    notes: list[str | Block] = []
    # A model's constants are not offered as if they were data.
    button = chart_button.offer(found) if with_text or not found.has_constants else []
    if found.table is not None:
        room = _ROOM - blocks.size([*drawn, *button])
        table, note, attached = _as_code(found.statement, found.table, room) or _rows(found.table, room)
        drawn, files = [*drawn, *table], [*files, *attached]
        notes += [blocks.plain(note)] if note else []
    if found.credit:
        notes.append(blocks.link(found.credit.url, found.credit.label))
    notes += [blocks.link(each.url, each.label) for each in found.sources[:_MOST_SOURCES]]
    if not drawn and not notes:
        return None
    headline = found.title or (counted(len(found.table.rows), "row") if found.table else found.text)
    drawn += [blocks.context(*notes), *button] if notes else button
    return Post(blocks.notification(headline or "Done."), drawn, files)


def problem(text: str, who_can: Sequence[str], *, minor: bool) -> Post:
    """`minor` where the model will try again or explain, so that the line can be small."""
    if minor and not who_can:
        return Post(blocks.notification(text), [blocks.context(blocks.plain(f"⚠️ {blocks.clip(text, 1500)}"))])
    return blocks.notice(f"⚠️ {text}", who_can)


def failure(text: str, turn: str | None) -> Post:
    retry = [blocks.actions(blocks.button("Retry", "retry", turn))] if turn else []
    return blocks.notice(f"⚠️ {text}", (), *retry)


def ended(request: Request) -> Post:
    """An edited card notifies nobody, so its requester is told."""
    state = f"{blocks.mention(request.requester)} Request {request.id}: {status.STATES[request.status].lower()}."
    if request.status == "scheduled" and request.progress.wait:
        state = f"{state[:-1]} for {timing.moment(request, request.progress.wait.until)}. I will say here how it ends."
    if request.status == "rejected" and request.progress.outcome and not request.revision.restricted_rows:
        reason = request.progress.outcome
        return Post(
            f"{state} {blocks.notification(reason)}", [blocks.context(state), blocks.rich(blocks.quote(reason))]
        )
    done = request.progress.outcome if request.status == "applied" and request.is_write else ""
    done = " ".join([done, *request.other_runs]).strip()
    detail = [blocks.plain(blocks.clip(done, 200))] if done else []
    return Post(f"{state} {blocks.notification(done)}", [blocks.context(state, *detail)])


def lost_channel(channel: str, code: str) -> Post:
    text = (
        f"I could not reply to you in {blocks.mention(channel)} ({blocks.escape(code)}). `pending` lists what has run."
    )
    text += " Once I can post there, I will bring its cards up to date. Ask again for anything else."
    return Post(text, [blocks.section(text)])


def _as_code(statement: str | None, table: Table, room: int) -> tuple[list[Block], str, list[File]] | None:
    """A query plan or a definition is read by its lines and indentation, which a table's cells would lose."""
    column = next((at for at, name in enumerate(table.columns) if _CODE_COLUMN.fullmatch(name)), None)
    if column is None or not _GIVES_CODE.match(statement or ""):
        return None
    lines = [cell for row in table.rows if isinstance(cell := row[column], str)]
    if not lines or len(lines) < len(table.rows):
        return None
    whole = cells.revealed("\n".join(lines).rstrip())
    shown = blocks.clip(whole, _PART_CHARACTERS)
    drawn = [blocks.rich(blocks.code(shown))]
    if blocks.size(drawn) > room:
        return None
    if shown == whole:
        return drawn, table.cut or "", []
    note = f"This is the start. The rest is attached as result.txt. {table.cut or ''}"
    return drawn, note.strip(), [File("result.txt", whole.encode())]


def _rows(table: Table, room: int) -> tuple[list[Block], str, list[File]]:
    block, shown, clipped = cells.fitted(
        table.columns, ([cells.shown(cell) for cell in row] for row in table.rows), room, _MOST_ROWS
    )
    total, files = len(table.rows), []
    note = "" if total == 1 else f"{counted(total, 'row')}."
    if total and (shown < total or clipped):
        files.append(cells.csv_file("result.csv", table.columns, ([_raw(cell) for cell in row] for row in table.rows)))
        note = f"{counted(total, 'row')}, attached as result.csv. " + (
            f"The first {shown} are shown." if 0 < shown < total else "The table here is clipped." if shown else ""
        )
    return [block] if block else [], f"{note} {table.cut or ''}".strip(), files


def _raw(cell: Cell) -> str:
    return cells.shown(cell) if isinstance(cell, Note) else cell or ""


def _paragraphs(text: str) -> Iterator[Block]:
    for index, piece in enumerate(_FENCE.split(text)):
        if index % 2:
            yield blocks.code(piece)
        elif piece.strip() or piece == text:
            yield words(*(_styled(part, n % 2 == 1) for n, part in enumerate(_STYLED.split(piece.strip("\n"))) if part))


def _styled(part: str, marked: bool) -> Block:
    if not marked:
        return span(part)
    return span(part[1:-1], "code") if part[0] == "`" else span(part[2:-2], "bold")
