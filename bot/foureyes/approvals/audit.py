"""The hash-chained audit log: appending, verifying and reading it."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import Connection, Row, bindparam, select

from foureyes.storage.pipelining import NO_REPLY
from foureyes.storage.store import Store
from foureyes.storage.tables import audit

SHORT = 12
_PAGE = 5000
_HEAD = select(audit.c.seq, audit.c.hash).order_by(audit.c.seq.desc()).limit(1)
_APPEND = audit.insert().execution_options(**NO_REPLY)
_AFTER = select(audit).where(audit.c.seq > bindparam("seq")).order_by(audit.c.seq).limit(_PAGE)


class Chain:
    """The end of the log, within one serial transaction."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._head: tuple[int, str] | None = None

    def append(self, at: float, fields: Mapping[str, Any]) -> str:
        if self._head is None:
            last = self._connection.execute(_HEAD).first()
            self._head = (last.seq, last.hash) if last else (0, "")
        seq = self._head[0] + 1
        when = datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")
        entry = json.dumps({"seq": seq, "at": when, **fields}, ensure_ascii=False)
        self._head = seq, link(self._head[1], entry)
        self._connection.execute(_APPEND, {"seq": seq, "entry": entry, "hash": self._head[1]})
        return self._head[1]


def link(previous_hash: str, entry: str) -> str:
    return hashlib.sha256(f"{previous_hash}\n{entry}".encode()).hexdigest()


@dataclass(frozen=True)
class Verdict:
    entries: int
    last_hash: str
    problem: str | None


def verify(store: Store, known_hashes: Sequence[str] = ()) -> Verdict:
    """Walk the chain. A hash from a card proves that everything up to its entry is still there, unchanged."""
    seq, previous, unseen = 0, "", {each.strip().lower() for each in known_hashes}
    for row in _rows(store):
        if row.seq != seq + 1:
            return Verdict(seq, previous, f"Entry {seq + 1} is missing.")
        if row.hash != link(previous, row.entry):
            return Verdict(seq, previous, f"Entry {row.seq} was altered.")
        seq, previous = row.seq, row.hash
        unseen = {each for each in unseen if not previous.startswith(each)}
    if unseen:
        problem = f"No entry has the hash {min(unseen)}. The log was cut off after entry {seq}, or rewritten."
        return Verdict(seq, previous, problem)
    return Verdict(seq, previous, None)


def entries(store: Store) -> Iterator[dict[str, Any]]:
    return ({**json.loads(row.entry), "hash": row.hash} for row in _rows(store))


def _rows(store: Store) -> Iterator[Row[Any]]:
    """A page at a time, so that a slow reader holds no transaction open."""
    seq = -(2**62)
    while True:
        with store.read() as connection:
            page = connection.execute(_AFTER, {"seq": seq}).all()
        if not page:
            return
        yield from page
        seq = page[-1].seq
