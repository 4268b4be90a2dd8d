"""A preview's rows as a before/after table, and as a file when they do not all fit."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, chain
from typing import Any

from foureyes.common.values import counted
from foureyes.slack import blocks, cells
from foureyes.slack.blocks import Block, File
from foureyes_tools import Cell, Note, Preview, RowChange, TableChange
from foureyes_tools.preview import SET_WHEN_APPLIED

_MOST_LINES = 25
_SAMPLE_LINES = 10
_NO_ROW = cells.shown(Note("no row"))
_NONE = Note("none")

Line = Sequence[str]


def diff(preview: Preview, file_name: str, room: int) -> tuple[list[Block], list[File]]:
    changes = [change for change in preview.changes if change.rows]
    if not (changes or preview.before or preview.after):
        return [], []
    keys_only = bool(changes) and not any(row.before or row.after for change in changes for row in change.rows)
    if keys_only and not preview.sampled:
        return _keys(changes, file_name, room)
    header, rows, total = _key_layout(changes) if keys_only else _layout(preview, changes)
    table, lines, clipped = cells.fitted(header, chain(*rows), room, _MOST_LINES)
    shown = sum(end <= lines for end in accumulate(map(len, rows)))
    if preview.sampled:
        return [blocks.context("A sample of its rows"), *([table] if table else [])], []
    in_headline = len(changes) == 1 and f" {counted(len(changes[0].rows), 'row')} " in preview.summary
    counts = "" if in_headline else blocks.clip(" · ".join(map(_count, changes)), 1500)
    drawn = [*([blocks.context(blocks.plain(counts))] if counts else []), *([table] if table else [])]
    if stamped := list(dict.fromkeys(name for change in changes for name in _stamped(change))):
        drawn.append(blocks.context(blocks.plain(blocks.clip(f"Also set when applied: {', '.join(stamped)}", 300))))
    if shown == total and not clipped and not counts.endswith("…"):
        return drawn, []
    part = f"The table shows {shown} of {counted(total, 'row')}" if shown < total else "The table is clipped"
    note = blocks.context(f"📎 {part}. The full diff is attached in this thread as `{file_name}`.")
    return [*drawn, note], [_file(preview, changes, file_name)]


def _keys(changes: Sequence[TableChange], file_name: str, room: int) -> tuple[list[Block], list[File]]:
    """Of a change that keeps nothing."""
    header, rows, total = _key_layout(changes)
    table, lines, clipped = cells.fitted(header, chain(*rows), room, _MOST_LINES)
    drawn = [table] if table else []
    if lines == total and not clipped and all(len(_known_keys(each)) <= _SAMPLE_LINES for each in changes):
        return drawn, []
    listed = ([each.table, each.kind, _listed(row.key)] for each in changes for row in each.rows)
    note = blocks.context(f"📎 All the keys are attached in this thread as `{file_name}`.")
    return [*drawn, note], [cells.csv_file(file_name, ("table", "change", "row"), listed)]


def _key_layout(changes: Sequence[TableChange]) -> tuple[Line, list[list[Line]], int]:
    def keys(change: TableChange) -> str:
        known = _known_keys(change)[:_SAMPLE_LINES]
        if not known:
            return "(not shown)"
        more = f" and {len(change.rows) - len(known):,} more" if len(known) < len(change.rows) else ""
        return f"{_grouped(change.rows[0].key)}: {', '.join(known)}{more}"

    return ("Rows", "Keys"), [[[_count(change), keys(change)]] for change in changes], len(changes)


def _known_keys(change: TableChange) -> list[str]:
    keys = (row.key.values() for row in change.rows)
    return [_grouped(map(cells.shown, key)) for key in keys if any(isinstance(cell, str) for cell in key)]


def _grouped(parts: Iterable[str]) -> str:
    listed = list(parts)
    return listed[0] if len(listed) == 1 else f"({', '.join(listed)})"


def _count(change: TableChange) -> str:
    cause = " by a trigger" if change.by_trigger else " by cascade" if change.cascade else ""
    return f"{change.table}: {change.kind} {counted(len(change.rows), 'row')}{cause}"


def _stamped(change: TableChange) -> list[str]:
    """Columns such as `updated_at`, which would otherwise add a line that says nothing to every row."""
    first = change.rows[0].after if change.kind == "update" else {}
    names = [name for name in first if all(row.after.get(name) == SET_WHEN_APPLIED for row in change.rows)]
    return names if all(set(row.after) - set(names) for row in change.rows) else []


def _layout(preview: Preview, changes: Sequence[TableChange]) -> tuple[Line, list[list[Line]], int]:
    """The header, the lines of each row to show, and how many rows there are in all."""
    if not changes:
        fields = list(_fields(preview))
        if preview.before and preview.after:
            return ("Field", "Before", "After"), [[line] for line in fields], len(fields)
        return ("Field", "Value"), [[[name, old if preview.before else new]] for name, old, new in fields], len(fields)
    first, total = changes[0], sum(len(change.rows) for change in changes)
    if len(changes) == 1 and first.kind != "update":
        columns = list(dict.fromkeys(name for row in first.rows for name in _whole(row)))
        listed = first.rows if total <= _MOST_LINES else first.rows[:_SAMPLE_LINES]
        return columns, [[[cells.shown(_whole(row).get(name, _NONE)) for name in columns]] for row in listed], total
    key = list(first.rows[0].key)
    heading = key[0] if len(changes) == 1 and len(key) == 1 else "Row"
    tables = [list(_rows(change, named=len(changes) > 1)) for change in changes]
    if sum(len(lines) for rows in tables for lines in rows) > _MOST_LINES or total > _MOST_LINES:
        tables = _sample(tables)
    if first.kind != "update" and all(change.kind == first.kind for change in changes):
        title, values = ("Deleted values", 2) if first.kind == "delete" else ("Inserted values", 3)
        return ("Row", title), [[[line[0], line[values]]] for [line] in chain(*tables)], total
    return (heading, "Column", "Before", "After"), list(chain(*tables)), total


def _sample(tables: Sequence[list[list[Line]]]) -> list[list[list[Line]]]:
    """The same number of rows from each table, so that a big one does not crowd the others out."""
    share = 1
    while share < _SAMPLE_LINES and sum(len(lines) for rows in tables for lines in rows[: share + 1]) <= _SAMPLE_LINES:
        share += 1
    return [rows[:share] for rows in tables]


def _rows(change: TableChange, named: bool) -> Iterator[list[Line]]:
    stamped = _stamped(change)
    for row in change.rows[:_MOST_LINES]:
        key = cells.shown(*row.key.values()) if len(row.key) == 1 else _listed(row.key)
        label = f"{change.table} {key}".strip() if named else key
        if change.kind == "update":
            names = [name for name in {**row.before, **row.after} if name not in stamped]
            yield [
                [label, name, *(cells.shown(side.get(name, _NONE)) for side in (row.before, row.after))]
                for name in names
            ]
        else:
            values = _listed({name: cell for name, cell in _whole(row).items() if name not in row.key})
            yield [[label, "(all)", *((values, _NO_ROW) if change.kind == "delete" else (_NO_ROW, values))]]


def _file(preview: Preview, changes: Sequence[TableChange], name: str) -> File:
    if not changes:
        return cells.csv_file(name, ("field", "before", "after"), _fields(preview))
    lines = (
        [
            change.table,
            change.kind,
            _listed(row.key),
            column,
            *(_side(each, column) for each in (row.before, row.after)),
        ]
        for change in changes
        for row in change.rows
        for column in {**row.before, **row.after} or row.key
    )
    return cells.csv_file(name, ("table", "change", "row", "column", "before", "after"), lines)


def _side(values: Mapping[str, Cell], column: str) -> str:
    return cells.shown(values[column]) if column in values else _NO_ROW


def _fields(preview: Preview) -> Iterator[Line]:
    for name in {**preview.before, **preview.after}:
        yield [name, *(cells.shown(_cell(side.get(name, _NONE))) for side in (preview.before, preview.after))]


def _cell(value: Any) -> Cell:
    return value if value is None or isinstance(value, str | Note) else json.dumps(value, ensure_ascii=False)


def _whole(row: RowChange) -> Mapping[str, Cell]:
    return {**row.key, **row.before, **row.after}


def _listed(values: Mapping[str, Cell]) -> str:
    return ", ".join(f"{name}={cells.shown(cell)}" for name, cell in values.items())
