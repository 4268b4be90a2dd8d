"""Telling whether the rows are still what the card showed, from digests that are safe to store."""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from foureyes_tools.errors import Drifted
from foureyes_tools.preview import Preview, RowChange, TableChange
from foureyes_tools.sql import masking
from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.overlay import Overlay, TrackedRow

Digests = Mapping[str, Mapping[str, str]]
"""By table, then by the key as the card shows it. Rows whose keys are masked or not yet set share an entry."""


def digests_of(overlay: Overlay, salt: str) -> Digests:
    grouped: defaultdict[str, defaultdict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for table, rows in overlay.rows.items():
        cells = display.Cells(overlay.session, table)
        for row in rows:
            if (row.touched or row.watched) and (row.original or row.current):
                grouped[table.name][display.label_of(cells.key_of(row))].append(json.dumps(_essence(row)))
    key = masking.digest_key(overlay.session.target, salt)
    return {
        table: {label: _digest(key, essences) for label, essences in rows.items()} for table, rows in grouped.items()
    }


def require_same(overlay: Overlay, shown: Preview) -> None:
    then, now = shown.plan["digests"], digests_of(overlay, shown.plan["salt"])
    if then == now:
        return
    old, new = _by_label(shown.changes), _by_label(display.changes_of(overlay.session, overlay.all_rows()))
    moves = []
    for table in dict.fromkeys([*then, *now]):
        before, after = then.get(table, {}), now.get(table, {})
        moved = [label for label in dict.fromkeys([*before, *after]) if before.get(label) != after.get(label)]
        if not overlay.session.target.share_rows:
            moves += [f"{display.count_of(len(moved))} of {table} changed, or started or stopped matching"] * bool(
                moved
            )
            continue
        for label in moved:
            if label in before and label in after:
                what = ", ".join(_differences(old.get((table, label)), new.get((table, label))))
                moves.append(f"{table} ({label}): {what or 'a value that the statement depends on changed'}")
            else:
                moves.append(
                    f"{table} ({label}) {'is now affected too' if label in after else 'is no longer affected'}"
                )
    raise Drifted(f"The rows changed after the preview: {display.listing(moves, '; ')}.")


def _essence(row: TrackedRow) -> list[Any]:
    """All of a row that comes or goes. Of any other, what is read or written, so that a busy column is no drift."""
    known = [name for name in row.changed_columns if name not in row.unknown]
    compared = row.table.columns if row.current is None else {*row.watched, *known, *row.table.key}
    return [
        row.original and [(name, row.original[name]) for name in sorted(compared)],
        row.current and [(name, row.current[name]) for name in known],
        sorted(row.unknown),
    ]


def _digest(key: bytes, essences: Sequence[str]) -> str:
    return hashlib.blake2b("".join(sorted(essences)).encode(), key=key, digest_size=16).hexdigest()


def _by_label(changes: Sequence[TableChange]) -> dict[tuple[str, str], RowChange]:
    return {(change.table, display.label_of(row.key)): row for change in changes for row in change.rows}


def _differences(old: RowChange | None, new: RowChange | None) -> Iterator[str]:
    if old is None or new is None:
        if old or new:
            yield "it already holds the new values" if old else "it no longer holds the new values"
        return
    for verb, then, now in (("is now", old.before, new.before), ("would now become", old.after, new.after)):
        for name in then:
            if name in now and now[name] != then[name]:
                yield f"{name} {verb} {display.text_of(now[name])}, not {display.text_of(then[name])}"
