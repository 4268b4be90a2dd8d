"""The command `changes`, and the list that answers it."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from foureyes.approvals.request import Request
from foureyes.slack import blocks, cells, pending
from foureyes.slack.blocks import Block, Post, span, words
from foureyes.slack.cards.messages import CardMessages
from foureyes.slack.directory import Directory
from foureyes_tools import Cell, Result, RowChange, ToolError
from foureyes_tools.past import PastChange

_ROOM = 8500
_MOST_CHANGES = 14
"""Three blocks each, within Slack's fifty."""
_NAME = r"""(?:"[^"]*"|`[^`]*`|“[^”]*”|[^\s"`“])+"""
_NO_TABLE = re.compile(
    r"(?i)to|in|on|of|for|from|by|at|since|made|that|which|are|were|have|should|must|will|can|like|looks?|seems?|"
    r"sounds?|i|we|you|this|last|today|yesterday|please|and|so|done|approved"
)
_NO_KEY = re.compile(r"(?i)(table|since|today|yesterday|please|last|this|for|from|in|by|made|are|were|is)\b(?!\s*=).*")


@dataclass(frozen=True)
class SlackCards:
    messages: CardMessages
    directory: Directory

    def links(self, requests: Sequence[Request]) -> dict[int, str]:
        cards = self.messages.of({each.id for each in requests})
        return {each.id: pending.url_of(each, cards, self.directory.workspace) for each in requests}

    def name_of(self, user: str) -> str:
        return self.directory.name_of(user)


def arguments_of(text: str, databases: Collection[str], rollouts: Collection[str]) -> dict[str, Any] | None:
    """For what follows the word `changes`. None for a sentence. Raises `ToolError`."""
    older = re.fullmatch(r"(?is)(.+?)\s+before\s+(?:request\s+)?#?(\d{1,18})", text)
    first, rest = _first(older[1] if older else text)
    known = {name.lower(): name for name in (*rollouts, *databases)}
    qualifier, _, qualified = first.partition(".")
    database = known.get(first.strip("`").rstrip(":").lower())
    # With one database, a table may have its name: `changes shop 42`.
    if database and (len(databases) > 1 or re.match(r"[^\W\d][^=]*?(\s|$)|[\"`“]", rest)):
        first, rest = _first(rest)
    else:
        database = known.get(qualifier.lower()) if qualified else None
    if not database and (_NO_TABLE.fullmatch(first) or _NO_KEY.fullmatch(rest) or re.search("[的吗呢]", first)):
        return None
    if not databases:
        raise ToolError("No database is configured, so nothing ran. Add one under `[databases]` in the settings.")
    if not first:
        raise ToolError("Name a table, and a row's key if you like, as in `changes orders 42`.")
    if database in rollouts or (not database and len(databases) > 1):
        raise ToolError(f"Name one database first, as in `changes <database> orders 42`: {', '.join(databases)}.")
    arguments = {"database": database or next(iter(databases)), "table": first.rstrip("?？")}
    return (
        arguments | ({"key": key} if (key := rest.rstrip("?？")) else {}) | ({"before": int(older[2])} if older else {})
    )


def message(found: Result) -> Post:
    assert found.table is not None
    top = blocks.rich(words(span(blocks.clip(found.title or "", 300), "bold")))
    changes = found.changes[:_MOST_CHANGES]
    # Every change is listed. Where they do not all fit, each gives up as much of its statement and values.
    for characters in (2000, 600, 240, 80, 20):
        drawn = [block for change in changes for block in _change(change, characters)]
        if blocks.size(drawn) < _ROOM:
            break
    while blocks.size(drawn) >= _ROOM:
        changes = changes[:-1]
        drawn = [block for change in changes for block in _change(change, characters)]
    notes, files = found.table.cut or "", []
    if len(changes) < len(found.changes) or any(max(map(len, _texts(each))) > characters for each in changes):
        rows = ([cell if isinstance(cell, str) else "" for cell in row] for row in found.table.rows)
        files, notes = [cells.csv_file("changes.csv", found.table.columns, rows)], f"More is in changes.csv. {notes}"
    foot = blocks.notice(notes).blocks
    return Post(blocks.notification(found.title or ""), [top, *drawn, {"type": "divider"}, *foot], files)


def _first(text: str) -> tuple[str, str]:
    found = re.match(rf"(?s)({_NAME}|\S*)\s*(.*)", text.strip())
    assert found is not None
    return found[1], found[2]


def _change(change: PastChange, characters: int) -> Iterator[Block]:
    name = f"Request {change.request}"
    approved = f"approved by {', '.join(change.approvers)}" if change.approvers else "with no vote"
    head = f"*{blocks.link(change.link, name) if change.link else name}* · {blocks.when(change.at)}"
    yield {"type": "divider"}
    # Names, because a mention would call everyone who has ever changed the table.
    yield blocks.context(head, blocks.plain(blocks.clip(f"Asked by {change.requester}, {approved}", 300)))
    statement, values = (blocks.clip(text, characters) for text in _texts(change))
    said = blocks.clip(" ".join([change.what, *change.remarks]), 400)
    yield blocks.rich(words(said), blocks.code(statement), *([blocks.quote(values)] if values else []))


def _texts(change: PastChange) -> tuple[str, str]:
    return cells.revealed(change.statement), "\n".join(map(_row, change.rows))


def _row(row: RowChange) -> str:
    key = _listed(list(row.key.items())) or "A row"
    if row.before and row.after:
        changed = (
            f"{name} {cells.shown(cell)} → {cells.shown(row.after.get(name))}" for name, cell in row.before.items()
        )
        return f"{key}: {', '.join(changed)}"
    others = [pair for pair in (row.before or row.after).items() if pair[0] not in row.key]
    return f"{key}, {'deleted' if row.before else 'inserted'}{f': {_listed(others)}' if others else ''}"


def _listed(pairs: Sequence[tuple[str, Cell]]) -> str:
    return ", ".join(f"{name} = {cells.shown(cell)}" for name, cell in pairs)
