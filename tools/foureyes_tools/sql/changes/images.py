"""Undo images: each row before and after a change, as a receipt stores them."""

import base64
import hashlib
import json
import secrets
import zlib
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import Any, NamedTuple

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from foureyes_tools.sql.changes.capture import Captured, Change
from foureyes_tools.sql.changes.siblings import Siblings
from foureyes_tools.sql.tables import Image, Table, TableId, differing

MAX_STORED = 12_000_000
"""Characters. They are written in one statement, and MariaDB's default packet holds 16 MB."""
KEY = "images_key"
"""Where a preview's plan has the key that encrypts its receipt. Grants cannot hide a table from every reader."""
_ENCRYPTED = "v2:"
_NONCE_BYTES = 12


class Entry(NamedTuple):
    """One row. An update has the key and the changed columns only."""

    table: TableId
    before: Image | None
    after: Image | None
    statement: int = 0


class Images(NamedTuple):
    entries: Sequence[Entry]
    written: Mapping[TableId, Collection[str]]
    """The columns that the statements assigned, in the tables where that is known."""
    by_triggers: Collection[TableId] = ()
    counted_logs: Collection[str] = ()
    captured: bool = True
    """False for a receipt of format 1, which has only the rows that its card showed, and none that triggers wrote."""
    masked: Mapping[str, Sequence[str]] = {}
    """By table, the columns that the change's finished card masked."""
    siblings: Sequence[Siblings] = ()


def pack(
    captured: Captured, written: Mapping[Table, Collection[str]] | None = None, siblings: Sequence[Siblings] = ()
) -> str:
    return packed_json(
        {
            # The digest is kept outside the database. With the salt in here, it cannot be used to guess a masked value.
            "salt": secrets.token_hex(16),
            "rows": [(table.id, [_trimmed(table, row) for row in rows]) for table, rows in captured.rows.items()],
            "written": [(table.id, sorted(names)) for table, names in (written or {}).items()],
            "by_triggers": [table.id for table in captured.by_triggers],
            "counted_logs": [table.name for table in captured.logs if table in captured.counted],
            "siblings": siblings,
        }
    )


def unpack(packed: str) -> Images:
    stored = unpacked_json(packed)
    if "steps" in stored:
        return _format_1(stored["steps"])
    return Images(
        [Entry(TableId(*table), *row) for table, rows in stored["rows"] for row in rows],
        {TableId(*table): set(names) for table, names in stored["written"]},
        {TableId(*table) for table in stored["by_triggers"]},
        stored["counted_logs"],
        siblings=[
            Siblings(TableId(*table), link, columns, TableId(*parent), [(tuple(a), tuple(b), c) for a, b, c in parents])
            for table, link, columns, parent, parents in stored.get("siblings", ())
        ],
    )


def packed_json(content: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps(content, ensure_ascii=False).encode(), 1)).decode()


def unpacked_json(packed: str) -> Any:
    return json.loads(zlib.decompress(base64.b64decode(packed)))


def digest_of(stored: str) -> str:
    return hashlib.sha256(stored.encode()).hexdigest()


def new_key() -> str:
    return secrets.token_hex(32)


def encrypt(packed: str, key: str | None) -> str:
    """A request of format 1 has no key."""
    if key is None:
        return packed
    nonce = secrets.token_bytes(_NONCE_BYTES)
    sealed = AESGCM(bytes.fromhex(key)).encrypt(nonce, base64.b64decode(packed), None)
    return _ENCRYPTED + base64.b64encode(nonce + sealed).decode()


def decrypt(stored: str, key: str | None) -> str | None:
    """None if it was encrypted with another key, or altered."""
    if not stored.startswith(_ENCRYPTED):
        return stored
    try:
        sealed = base64.b64decode(stored.removeprefix(_ENCRYPTED))
        opened = AESGCM(bytes.fromhex(key or "")).decrypt(sealed[:_NONCE_BYTES], sealed[_NONCE_BYTES:], None)
    except (InvalidTag, ValueError):
        return None
    return base64.b64encode(opened).decode()


def _trimmed(table: Table, row: Change) -> Change:
    if not (row.before and row.after and table.key) or None in (*table.key_of(row.before), *table.key_of(row.after)):
        return row
    kept = differing(row.before, row.after) | table.stamped_columns | set(table.key)
    return Change(*({name: image[name] for name in image if name in kept} for image in (row.before, row.after)))


def _format_1(steps: Sequence[Sequence[Any]]) -> Images:
    """It has an entry for each row in each statement, and numbers the rows."""
    entries: dict[int, Entry] = {}
    written: defaultdict[TableId, set[str]] = defaultdict(set)
    for statement, step in enumerate(steps):
        for number, name, before, after, automatic, _ in step:
            table = TableId(*name)
            first = entries.get(number, Entry(table, before, None))
            whole_before = first.before and {**(before or {}), **first.before}
            entries[number] = Entry(table, whole_before, after and {**(first.after or {}), **after}, statement)
            if before and after:
                written[table] |= set(after) - set(automatic)
    return Images([each for each in entries.values() if each.before or each.after], written, captured=False)
