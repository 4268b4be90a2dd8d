"""The schema, as the model is told it."""

import re
import time
from collections.abc import Iterable, Sequence
from concurrent.futures import Future, wait
from difflib import get_close_matches
from threading import Lock, Thread

from cachetools import TTLCache, cached

from foureyes_tools.errors import ToolError, Unavailable
from foureyes_tools.results import Result, Table
from foureyes_tools.sql.catalog import Catalog, Column, Relation
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target

FULL_SCHEMA_CHARACTERS = 16_000
_MOST_NAMES = 2000
_MOST_DESCRIBED = 20
# Changes made outside foureyes, or by another replica, show up after this many seconds.
_CACHE_SECONDS = 300
_WAIT_SECONDS = 2

_described: TTLCache[Target, str] = TTLCache(maxsize=256, ttl=_CACHE_SECONDS)
_fetching: dict[Target, tuple[Future[str], float]] = {}
"""With the time after which nobody waits for it."""
_lock = Lock()


def describe_all(targets: Iterable[Target]) -> dict[str, str | ToolError]:
    """By name. They are fetched side by side, and one that is slow goes on in the background for a later question."""
    now, found, fetches = time.monotonic(), dict[str, str | ToolError](), {}
    with _lock:
        for target in targets:
            found[target.name] = _described.get(target) or Unavailable(f"{target.name} has not answered yet.")
            if target not in _described and target not in _fetching:
                _fetching[target] = (Future(), now + _WAIT_SECONDS)
                Thread(target=_fetch, args=[target, _fetching[target][0]], name="foureyes-schema", daemon=True).start()
            if target in _fetching:
                fetches[target.name] = _fetching[target]
    for name, (future, deadline) in fetches.items():
        if wait([future], max(0, deadline - time.monotonic())).done:
            error = future.exception()
            found[name] = error if isinstance(error, ToolError) else future.result()
    return found


def _fetch(target: Target, future: Future[str]) -> None:
    try:
        future.set_result(describe_for_model(target))
    except Exception as error:
        future.set_exception(error)
    finally:
        with _lock:
            del _fetching[target]


@cached(_described, key=lambda target: target, lock=_lock)
def describe_for_model(target: Target) -> str:
    """The same text until the schema changes, so that the provider can cache the prompt. Raises `ToolError`."""
    with read_session(target) as session:
        relations = Catalog(target, session).relations
        keys = {(schema, table): parts for schema, table, _, kind, parts in session.indexes() if kind == "primary key"}
        heading = f"Database {target.name} ({session.product()})."
    if target.masked:
        heading += " MASKED columns can only be selected as they are, counted, or compared with = or IN to constants."
    if not target.share_rows:
        heading += " You see row counts only; people see the rows."
    full = "\n".join(_line(target, each, keys.get((each.schema, each.name))) for each in relations)
    if len(full) <= FULL_SCHEMA_CHARACTERS:
        return f"{heading}\n{full or 'It has no tables.'}"
    names = ", ".join(each.label for each in relations[:_MOST_NAMES])
    more = f", and {len(relations) - _MOST_NAMES:,} more" if len(relations) > _MOST_NAMES else ""
    return f"{heading} Call describe_tables for the columns of its {len(relations):,} tables:\n{names}{more}"


def forget(target: Target) -> None:
    """Call after DDL."""
    with _lock:
        for known in [each for each in _described if each.url == target.url]:
            _described.pop(known, None)


def describe_tables(target: Target, names: Sequence[str]) -> Result:
    if len(names) > _MOST_DESCRIBED:
        raise ToolError(f"That is {len(names)} tables. Ask for at most {_MOST_DESCRIBED} at a time.")
    with read_session(target) as session:
        relations, indexes = Catalog(target, session).relations, list(session.indexes())
    if not names:
        listed = [[each.label, "table" if each.view is None else "view"] for each in relations]
        text = ", ".join(each.label for each in relations[:_MOST_NAMES]) or "There are no tables."
        return Result(text, title=f"Tables of {target.name}", table=Table(["name", "kind"], listed))
    lines, rows = [], []
    for relation in (_named(target, relations, name) for name in names):
        own = [
            (name, kind, parts) for *table, name, kind, parts in indexes if table == [relation.schema, relation.name]
        ]
        lines += [_line(target, relation, None), *(f"  {kind} {name} ({parts})" for name, kind, parts in own)]
        rows += [[relation.label, each.name, each.type, " ".join(_remarks(each))] for each in relation.columns]
        rows += [[relation.label, name, kind, parts] for name, kind, parts in own]
    return Result("\n".join(lines), title=target.name, table=Table(["table", "name", "type", "details"], rows))


def _named(target: Target, relations: Sequence[Relation], name: str) -> Relation:
    known = {text.casefold(): each for each in relations for text in (f"{each.schema}.{each.name}", each.label)}
    wanted = re.sub(r'[`"]', "", name)
    found = next((each for each in relations if each.label == wanted), known.get(wanted.casefold()))
    if found is None:
        close = [known[text].label for text in get_close_matches(wanted.casefold(), known, n=1)]
        raise ToolError(f"{target.name} has no table {name}.{f' Did you mean {close[0]}?' if close else ''}")
    return found


def _line(target: Target, relation: Relation, key: str | None) -> str:
    parts = [" ".join([_quoted(target, each.name), each.type, *_remarks(each)]) for each in relation.columns]
    name = ".".join(_quoted(target, part) for part in ([] if relation.on_path else [relation.schema]) + [relation.name])
    return f"{'' if relation.view is None else 'view '}{name}({', '.join(parts)}){f' key({key})' if key else ''}"


def _remarks(column: Column) -> list[str]:
    remarks = {
        "null": column.nullable,
        "generated": column.generated_from,
        f"-> {column.refers_to}": column.refers_to,
        "MASKED": column.masked,
    }
    return [remark for remark, applies in remarks.items() if applies]


def _quoted(target: Target, name: str) -> str:
    if re.fullmatch(r"[^\W\d]\w*", name) and DIALECTS[target.dialect].fold(name, quoted=False) == name:
        return name
    return target.reader.dialect.identifier_preparer.quote_identifier(name)
