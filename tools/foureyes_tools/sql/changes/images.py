"""Undo images: each row before and after each statement, as they were really stored."""

import base64
import hashlib
import json
import secrets
import zlib
from collections.abc import Sequence
from typing import NamedTuple

from foureyes_tools.sql.changes.steps import Effect
from foureyes_tools.sql.tables import Image, TableId, differing

MAX_STORED = 12_000_000
"""Characters. They are written in one statement, and MariaDB's default packet holds 16 MB."""


class Entry(NamedTuple):
    row: int
    """The same for one row in every statement, even if its key changes."""
    table: TableId
    before: Image | None
    after: Image | None
    automatic: Sequence[str]
    """Columns that the server changed by itself. A later change to one of them does not block the undo."""
    follows: bool


def entry_of(number: int, effect: Effect, before: Image | None, after: Image | None) -> Entry:
    table = effect.row.table
    automatic = set(table.columns) - set(table.stored_columns)
    if before and after:
        kept = differing(before, after) | table.stamped_columns | set(table.key)
        automatic = kept - effect.written - set(table.key)
        before, after = ({name: image[name] for name in image if name in kept} for image in (before, after))
    return Entry(number, table.id, before, after, sorted(automatic), effect.follows)


def pack(steps: Sequence[Sequence[Entry]]) -> str:
    # The digest is kept outside the database. With the salt in here, it cannot be used to guess a masked value.
    content = json.dumps({"salt": secrets.token_hex(16), "steps": steps}, ensure_ascii=False)
    return base64.b64encode(zlib.compress(content.encode(), 1)).decode()


def unpack(packed: str) -> list[list[Entry]]:
    steps = json.loads(zlib.decompress(base64.b64decode(packed)))["steps"]
    return [[Entry(row, TableId(*table), *rest) for row, table, *rest in step] for step in steps]


def digest_of(packed: str) -> str:
    return hashlib.sha256(packed.encode()).hexdigest()
