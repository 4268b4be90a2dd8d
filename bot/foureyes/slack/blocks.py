"""Block Kit pieces. Text from people, rows or the model goes in `words`, `code` and `table`, where it stays text."""

import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from foureyes.common.values import EVERYONE, is_group

Block = dict[str, Any]
TABLE_COLUMNS = 20
_PHONE_COLUMNS = 4
_NAMED_AT_MOST = 25


@dataclass(frozen=True)
class File:
    name: str
    content: bytes


@dataclass(frozen=True)
class Post:
    text: str
    """What a notification shows. It is mrkdwn, so data in it must be escaped."""
    blocks: Sequence[Block]
    files: Sequence[File] = ()
    in_place_of_files: Sequence["Post"] = ()
    """What follows it if they cannot be attached."""


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def clip(text: str, length: int) -> str:
    return text if len(text) <= length else f"{text[: length - 1]}…"


def notification(text: str) -> str:
    # A zero-width space keeps a bare @here from being read as a ping.
    return escape(clip(text, 500)).replace("@", "@\u200b")


def size(part: object) -> int:
    return len(json.dumps(part, ensure_ascii=False))


def mention(name: str) -> str:
    if name == EVERYONE:
        return "every member"
    return f"<!subteam^{name}>" if is_group(name) else f"<#{name}>" if name[0] in "CG" else f"<@{name}>"


def mentions(names: Iterable[str], between: str = ", ") -> str:
    listed = list(names)
    more = f" and {len(listed) - _NAMED_AT_MOST} more" if len(listed) > _NAMED_AT_MOST else ""
    return between.join(map(mention, listed[:_NAMED_AT_MOST])) + more


def when(at: float) -> str:
    """Shown in each reader's own time zone."""
    return f"<!date^{int(at)}^{{date_short_pretty}} at {{time}}|{datetime.fromtimestamp(at, UTC):%Y-%m-%d %H:%M} UTC>"


def link(url: str, label: str) -> str:
    return f"<{escape(url)}|{escape(label)}>"


# Slack refuses a whole message over one empty text, so a space stands in.
def plain(text: str) -> Block:
    return {"type": "plain_text", "text": text or " ", "emoji": False}


def markup(text: str) -> Block:
    return {"type": "mrkdwn", "text": text, "verbatim": True}


def section(mrkdwn: str) -> Block:
    return {"type": "section", "text": markup(mrkdwn)}


def context(*parts: str | Block) -> Block:
    return {"type": "context", "elements": [markup(part) if isinstance(part, str) else part for part in parts]}


def span(text: str, *styles: str) -> Block:
    return {"type": "text", "text": text or " ", **({"style": dict.fromkeys(styles, True)} if styles else {})}


def words(*parts: str | Block, kind: str = "section") -> Block:
    """One paragraph, for `rich`."""
    elements = [span(part) if isinstance(part, str) else part for part in parts if part]
    return {"type": f"rich_text_{kind}", "elements": elements or [span(" ")]}


def quote(text: str) -> Block:
    return words(text, kind="quote")


def code(text: str) -> Block:
    return words(text, kind="preformatted")


def rich(*paragraphs: Block) -> Block:
    return {"type": "rich_text", "elements": list(paragraphs)}


def table(rows: Sequence[Sequence[str]]) -> Block:
    drawn = [[{"type": "raw_text", "text": cell or " "} for cell in row] for row in rows]
    # A narrow table wraps, so that its last column stays on a phone's screen. A wide one scrolls.
    wrapped = {"column_settings": [{"is_wrapped": True}] * len(rows[0])} if len(rows[0]) <= _PHONE_COLUMNS else {}
    return {"type": "table", "rows": drawn, **wrapped}


def button(label: str, action: str, value: str, style: str | None = None) -> Block:
    styled = {"style": style} if style else {}
    return {"type": "button", "text": plain(label), "action_id": action, "value": value, **styled}


def actions(*buttons: Block) -> Block:
    return {"type": "actions", "elements": list(buttons)}


def notice(text: str, who_can: Sequence[str] = (), *more: Block) -> Post:
    """One of our own messages. It may quote data, so only what is between backticks gets a style."""
    pieces = clip(text, 2900).split("`")
    styled = [span(piece, "code") if index % 2 else span(piece) for index, piece in enumerate(pieces) if piece]
    blocks = [rich(words(*styled) if len(pieces) % 2 else words(clip(text, 2900)))]
    if not who_can:
        return Post(notification(text), [*blocks, *more])
    who = f"{'Where it can' if who_can[0][0] in 'CG' else 'Who can'}: {mentions(who_can)}"
    return Post(f"{notification(text)} {who}", [*blocks, context(who), *more])
