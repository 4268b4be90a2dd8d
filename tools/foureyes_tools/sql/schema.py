"""The schema, as the model is told it."""

import re
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import accumulate
from threading import Lock, Thread

from cachetools import TTLCache

from foureyes_tools.errors import ToolError, Unavailable
from foureyes_tools.results import Result, Table
from foureyes_tools.sql import outline
from foureyes_tools.sql.catalog import Relation
from foureyes_tools.sql.near_names import did_you_mean
from foureyes_tools.sql.outline import Outline
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target

_MOST_DESCRIBED = 20
# Changes made outside foureyes, or by another replica, show up after this many seconds.
_CACHE_SECONDS = 300
_STALE_SECONDS = 24 * 3600
_WAIT_SECONDS = 2
_WAIT_FOR_LARGE_SECONDS = 20
_LARGE = 500
"""Tables, with the server's own."""
_LEAST_PART_CHARACTERS = 4000


@dataclass
class _Fetch:
    deadline: float
    """After this nobody waits for it."""
    future: Future[Outline] = field(default_factory=Future)


_fresh: TTLCache[Target, Outline] = TTLCache(maxsize=256, ttl=_CACHE_SECONDS)
_stale: TTLCache[Target, Outline] = TTLCache(maxsize=256, ttl=_STALE_SECONDS)
"""What stands in while a catalog is read again, if that takes long."""
_fetching: dict[Target, _Fetch] = {}
_lock = Lock()


def describe_all(targets: Iterable[Target], questions: Sequence[str] = ()) -> dict[str, str | ToolError]:
    """By name, for a conversation's questions, newest first. Large schemas share their room."""
    found = _outlines(targets)
    large = sum(isinstance(each, Outline) and each.is_large for each in found.values())
    room = min(outline.PART_CHARACTERS, max(2 * outline.PART_CHARACTERS // (large or 1), _LEAST_PART_CHARACTERS))
    return {name: each.text(questions, room) if isinstance(each, Outline) else each for name, each in found.items()}


def forget(target: Target) -> None:
    """Call after DDL."""
    with _lock:
        for cache in (_fresh, _stale):
            for known in [each for each in cache if each.url == target.url]:
                cache.pop(known, None)


def search_tables(target: Target, words: str) -> Result:
    found, title = _outline_of(target).search(words), f"Tables of {target.name} that match"
    if not found:
        return Result("No table's name, columns, comments or notes have those words. Try others.", title=title)
    listed = [[table.relation.label, table.comment or ""] for table, _ in found]
    return Result("\n".join(text for _, text in found), title=title, table=Table(["name", "comment"], listed))


def describe_tables(target: Target, names: Sequence[str]) -> Result:
    if len(names) > _MOST_DESCRIBED:
        raise ToolError(f"That is {len(names)} tables. Ask for at most {_MOST_DESCRIBED} at a time.")
    with read_session(target) as session:
        tables = {each.relation: each for each in outline.described(target, session, ())}
        indexes = list(session.indexes()) if names else []
    if not names:
        return _listing(target, list(tables))
    lines, rows = [], []
    for relation in (_named(target, list(tables), name) for name in names):
        own = [
            (name, kind, parts) for *table, name, kind, parts in indexes if table == [relation.schema, relation.name]
        ]
        lines += [outline.line(target, tables[relation]), *(f"  {kind} {name} ({parts})" for name, kind, parts in own)]
        for each in relation.columns:
            # Spelt out, since a cell that is empty or says only "null" would be shown in quotes.
            remarks = ["nullable" if each.nullable else "not null", *outline.remarks(replace(each, nullable=False))]
            details = [*remarks, tables[relation].comments.get(each.name, "")]
            rows.append([relation.label, each.name, each.type, " ".join(details).strip()])
        rows += [[relation.label, name, kind, parts] for name, kind, parts in own]
    return Result("\n".join(lines), title=target.name, table=Table(["table", "name", "type", "details"], rows))


def _listing(target: Target, relations: Sequence[Relation]) -> Result:
    listed = [[each.label, "table" if each.view is None else "view"] for each in relations]
    fitting = sum(end < outline.FULL_SCHEMA_CHARACTERS for end in accumulate(len(name) + 2 for name, _ in listed))
    text = ", ".join(name for name, _ in listed[:fitting]) or "There are no tables."
    text += f", and {len(listed) - fitting:,} more, which `search` finds." if fitting < len(listed) else ""
    return Result(text, title=f"Tables of {target.name}", table=Table(["name", "kind"], listed))


def _outlines(targets: Iterable[Target]) -> dict[str, Outline | ToolError]:
    """They are fetched side by side, and one that is slow goes on in the background for a later question."""
    now, found, fetches = time.monotonic(), dict[str, Outline | ToolError](), {}
    with _lock:
        for target in targets:
            known = _fresh.get(target) or _stale.get(target)
            found[target.name] = known or Unavailable(f"{target.name} has not answered yet.")
            if target not in _fresh and target not in _fetching:
                _fetching[target] = _Fetch(now + _WAIT_SECONDS)
                Thread(target=_fetch, args=[target, _fetching[target]], name="foureyes-schema", daemon=True).start()
            if target in _fetching:
                fetches[target.name] = _fetching[target]
    for name, fetch in fetches.items():
        while not fetch.future.done() and (left := fetch.deadline - time.monotonic()) > 0:
            wait([fetch.future], left)
        if fetch.future.done():
            error = fetch.future.exception()
            found[name] = error if isinstance(error, ToolError) else fetch.future.result()
    return found


def _fetch(target: Target, fetch: _Fetch) -> None:
    try:
        fetch.future.set_result(_outline_of(target, fetch))
    except Exception as error:
        fetch.future.set_exception(error)
    finally:
        with _lock:
            del _fetching[target]


def _outline_of(target: Target, fetch: _Fetch | None = None) -> Outline:
    with _lock, suppress(KeyError):
        return _fresh[target]
    with read_session(target) as session:
        with _lock:
            is_first = target not in _stale
        # It is large, not hung, and without it the question would be answered with no schema at all.
        if fetch and is_first and len(list(session.tables())) > _LARGE:
            fetch.deadline += _WAIT_FOR_LARGE_SECONDS
        tables, product = outline.described(target, session, session.indexes()), session.product()
    found = Outline(target, product, tables)
    with _lock:
        _fresh[target] = _stale[target] = found
    return found


def _named(target: Target, relations: Sequence[Relation], name: str) -> Relation:
    known = {text.casefold(): each for each in relations for text in (f"{each.schema}.{each.name}", each.label)}
    wanted = re.sub(r'[`"]', "", name)
    found = next((each for each in relations if each.label == wanted), known.get(wanted.casefold()))
    if found is None:
        raise ToolError(f"{target.name} has no table {name}.{did_you_mean(target, wanted)}")
    return found
