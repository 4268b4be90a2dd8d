"""The other rows that refer to a row which triggers keep, such as an account's other payments.

A maximum or a flag can stay as a change left it although later rows have come to depend on it. Only those rows tell.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from typing import NamedTuple

from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.capture import Capture, Captured
from foureyes_tools.sql.lexer import mentions
from foureyes_tools.sql.tables import Table, TableId, Values, values_of

_MOST_ROWS = 2000
_COMPARED_CHARACTERS = 100
_SMALL_TABLE = 20_000
"""So few rows are searched without an index."""


class Siblings(NamedTuple):
    """Through one foreign key, as they were when the change ran."""

    table: TableId
    link: Sequence[str]
    columns: Sequence[str]
    """The key, and what the triggers may read."""
    parent: TableId
    parents: Sequence[tuple[Values, Values, str]]
    """Each parent's key, the values that refer to it, and a digest of the rows that hold those."""


def siblings_of(capture: Capture, captured: Captured) -> Iterator[Siblings]:
    """Ask while the capture is open. It leaves out what would take long to read."""
    reach, by_id = capture.reach, {table.id: table for table in captured.rows}
    for table in (each for each in captured.rows if each.key and each not in captured.by_triggers and reach.runs_code):
        changed = {table.key_of(image) for change in captured.rows[table] for image in change if image}
        for key in table.parents:
            parent = by_id.get(key.parent)
            if not parent or not parent.key or not (parent in reach.by_triggers or reach.hidden):
                continue
            updated = [(before, after) for before, after in captured.rows[parent] if before and after]
            links = {parent.key_of(before): values_of(after, key.referenced) for before, after in updated}
            code = " ".join(reach.bodies)
            columns = [name for name in table.columns if reach.hidden or name in table.key or mentions(code, name)]
            if links and (digests := _digests(capture, table, key.columns, columns, links.values(), changed)):
                found = [(each, link, digests[link]) for each, link in links.items()]
                yield Siblings(table.id, key.columns, columns, parent.id, found)


def changed_since(capture: Capture, then: Siblings, changed: Collection[Values]) -> dict[Values, bool]:
    """By each parent's key. `changed` has the keys of the change's own rows."""
    table = capture.session.require_table(then.table)
    links, now = [link for _, link, _ in then.parents], None
    if {*then.link, *then.columns} <= set(table.columns):
        now = _digests(capture, table, then.link, then.columns, links, changed)
    return {key: now is None or now[link] != digest for key, link, digest in then.parents}


def _digests(
    capture: Capture,
    table: Table,
    link: Sequence[str],
    columns: Sequence[str],
    links: Collection[Values],
    left_out: Collection[Values],
) -> Mapping[Values, str] | None:
    session, most = capture.session, _MOST_ROWS + len(left_out)
    beyond = f"SELECT 1 FROM {table.sql} LIMIT 1 OFFSET {_SMALL_TABLE}"
    if len(links) > _MOST_ROWS or (not session.has_index(table, link) and capture.unlocked(beyond)):
        return None
    read = [f"SUBSTR({rows.reading(session, table, [name])}, 1, {_COMPARED_CHARACTERS})" for name in columns]
    found = capture.unlocked(
        f"SELECT {rows.reading(session, table, [*link, *table.key])}, {', '.join(read)} FROM {table.sql} "
        f"WHERE {rows.among(session, table, link, links)} LIMIT {most + 1}"
    )
    groups: defaultdict[Values, list[str]] = defaultdict(list)
    for row in (rows.decoded(session, each) for each in found):
        if row[len(link) : len(link) + len(table.key)] not in left_out:
            groups[row[: len(link)]].append(json.dumps(row))
    if len(found) > most:
        return None
    return {each: hashlib.sha256("".join(sorted(groups[each])).encode()).hexdigest()[:24] for each in links}
