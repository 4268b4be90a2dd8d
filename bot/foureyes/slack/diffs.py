"""A preview's rows as a before/after table, and as a file when they do not all fit."""

import json
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, zip_longest
from typing import Any

from foureyes.slack import blocks, cells
from foureyes.slack.blocks import Block, File
from foureyes.values import counted
from foureyes_tools import Cell, Note, Preview, RowChange, TableChange

_MOST_LINES = 25
_NO_ROW = cells.shown(Note("no row"))
_NONE = Note("none")

Line = Sequence[str]


def diff(preview: Preview, file_name: str, room: int) -> tuple[list[Block], list[File]]:
    changes = [change for change in preview.changes if change.rows]
    if not (changes or preview.before or preview.after):
        return [], []
    header, lines, total = _layout(preview, changes)
    table, shown, clipped = cells.fitted(header, lines, room, _MOST_LINES)
    in_headline = len(changes) == 1 and f" {counted(len(changes[0].rows), 'row')} " in preview.summary
    counts = "" if in_headline else blocks.clip(" · ".join(map(_count, changes)), 1500)
    drawn = [*([blocks.context(blocks.plain(counts))] if counts else []), *([table] if table else [])]
    if shown == total and not clipped and not counts.endswith("…"):
        return drawn, []
    part = f"The table shows {shown} of {counted(total, 'line')}" if shown < total else "The table is clipped"
    note = blocks.context(f"📎 {part}. The full diff is attached in this thread as `{file_name}`.")
    return [*drawn, note], [_file(preview, changes, file_name)]


def _count(change: TableChange) -> str:
    cascade = " by cascade" if change.cascade else ""
    return f"{change.table}: {change.kind} {counted(len(change.rows), 'row')}{cascade}"


def _layout(preview: Preview, changes: Sequence[TableChange]) -> tuple[Line, Iterator[Line], int]:
    if not changes:
        fields = list(_fields(preview))
        return ("Field", "Before", "After"), iter(fields), len(fields)
    if len(changes) == 1 and changes[0].kind != "update":
        rows = changes[0].rows
        columns = list(dict.fromkeys(name for row in rows for name in _whole(row)))
        return columns, ([cells.shown(_whole(row).get(name, _NONE)) for name in columns] for row in rows), len(rows)
    each = [list(_lines(change, named=len(changes) > 1)) for change in changes]
    total = sum(map(len, each))
    # Where they do not all fit, the tables take turns, so that a big one does not crowd the others out.
    lines = chain(*each) if total <= _MOST_LINES else filter(None, chain(*zip_longest(*each)))
    return ("Row", "Column", "Before", "After"), lines, total


def _lines(change: TableChange, named: bool) -> Iterator[Line]:
    for row in change.rows:
        label = f"{change.table}: {_listed(row.key)}" if named else _listed(row.key)
        if change.kind == "update":
            for name in {**row.before, **row.after}:
                yield [label, name, cells.shown(row.before.get(name, _NONE)), cells.shown(row.after.get(name, _NONE))]
        else:
            values = _listed({name: cell for name, cell in _whole(row).items() if name not in row.key})
            yield [label, "(all)", *((values, _NO_ROW) if change.kind == "delete" else (_NO_ROW, values))]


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
