"""What a finished card shows of what really happened, where its preview does not say it already."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace

from foureyes.approvals.request import Request
from foureyes.slack import blocks, cells
from foureyes.slack.blocks import Block, File
from foureyes.slack.cards import diffs
from foureyes_tools import Outcome, Preview, Table, TableChange

FILE_MARK = "-outcome"
_NOTES_ROOM = 900
_RESULTS_ROOM = 1200


def rows(
    request: Request, preview: Preview, outcomes: Sequence[Outcome], name: str, room: int
) -> tuple[list[Block], list[File]]:
    """The preview's rows, or in their place those that really changed, and then notes and a script's results."""
    notes, note_files = _notes(request, name)
    found, result_files = results(outcomes, name)
    changed = [change for outcome in outcomes for change in outcome.changes]
    if not changed or _as_set(changed) == _as_set(preview.changes):
        drawn, files = diffs.diff(preview, f"{name}.csv", room)
    else:
        # Filling in a generated id is no news.
        as_shown = preview.exact and _counts(changed) == _counts(preview.changes)
        real = replace(preview, summary=preview.summary if as_shown else "", changes=changed)
        drawn, files = diffs.diff(real, f"{name}{FILE_MARK}.csv", room - blocks.size([notes, found]))
        drawn = drawn if as_shown else [blocks.context("*What really changed*"), *drawn]
    left, left_files = _left_alone(outcomes, name)
    return [*drawn, *notes, *found, *left], [*files, *note_files, *result_files, *left_files]


def _left_alone(outcomes: Sequence[Outcome], name: str) -> tuple[list[Block], list[File]]:
    tables = [outcome.left_alone for outcome in outcomes if outcome.left_alone]
    if not tables:
        return [], []
    lines = (list(map(cells.shown, row)) for table in tables for row in table.rows)
    file = cells.csv_file(f"{name}{FILE_MARK}-left-alone.csv", tables[0].columns, lines)
    cut = next((table.cut for table in tables if table.cut), "")
    return [blocks.context(f"📎 The rows left alone are attached in this thread as `{file.name}`. {cut}".strip())], [
        file
    ]


def results(outcomes: Sequence[Outcome], name: str) -> tuple[list[Block], list[File]]:
    """As text, because a message holds one table."""
    tables = [table for outcome in outcomes for table in outcome.results]
    if not tables:
        return [], []
    text = "\n\n".join(map(_written, tables))
    shown = blocks.clip(text, _RESULTS_ROOM)
    drawn = [blocks.rich(blocks.words(blocks.span("Its queries returned", "bold")), blocks.code(shown))]
    return (drawn, []) if shown == text else _attached(drawn, text, f"{name}{FILE_MARK}-results.txt")


def _notes(request: Request, name: str) -> tuple[list[Block], list[File]]:
    text = "\n".join(dict.fromkeys(note for _, step in sorted(request.progress.steps.items()) for note in step.notes))
    drawn = [blocks.context(blocks.plain(blocks.clip(text, _NOTES_ROOM)))] if text else []
    return (drawn, []) if len(text) <= _NOTES_ROOM else _attached(drawn, text, f"{name}{FILE_MARK}-notes.txt")


def _attached(drawn: list[Block], text: str, name: str) -> tuple[list[Block], list[File]]:
    return [*drawn, blocks.context(f"📎 The whole is attached in this thread as `{name}`.")], [
        File(name, text.encode())
    ]


def _written(table: Table) -> str:
    lines = [" | ".join(map(cells.shown, row)) for row in (table.columns, *table.rows)]
    empty = "(no rows)" if table.columns and not table.rows else ""
    return "\n".join(filter(None, [*lines, empty, table.cut]))


def _counts(changes: Iterable[TableChange]) -> Counter[tuple[str, str]]:
    return Counter((change.table, change.kind) for change in changes for _ in change.rows)


def _as_set(changes: Iterable[TableChange]) -> list[str]:
    """A server reports rows and columns in an order of its own."""
    return sorted(
        repr([change.table, change.kind, *(sorted(side.items()) for side in (row.key, row.before, row.after))])
        for change in changes
        for row in change.rows
    )
