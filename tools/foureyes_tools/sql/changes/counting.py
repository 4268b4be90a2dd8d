"""Counting the rows of a statement that has no exact preview, and naming them for the capture where that is sure."""

import re
from collections import defaultdict, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace

from sqlglot import exp

from foureyes_tools.sql.changes import rows, scripts, volatility
from foureyes_tools.sql.changes.capture import base
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.simulation import limit_of, search_of
from foureyes_tools.sql.changes.touching import existing_tables, shape_of
from foureyes_tools.sql.changes.unknowns import may_write
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import PASSIVE, Event, ForeignKey, Image, Inexact, Table, Values, values_of


@dataclass
class Matches:
    """What one statement would change now."""

    count: int
    cascaded: int | None = 0
    """Rows that foreign keys carry it on to. None if they could not be counted."""
    keys: dict[tuple[Table, Event, bool], list[Values]] = field(default_factory=dict)
    """By table, event and whether a cascade does it. Empty unless all are known."""
    size: int = 0
    """Of its own rows, in bytes, if they were few enough to look at."""


def bound_of(count: int) -> int:
    """A tenth to spare, or a change to a busy table would ask again for ever."""
    return count + count // 10


def has_settings(statements: Sequence[Statement]) -> bool:
    """Then apply cannot look for a statement's rows beforehand, for they are only set as it is sent."""
    around = [each.around for each in statements if each.around]
    return any(
        part.category == "setting" or part.assigns for each in around for part in (*each.leading, *each.trailing)
    )


def write_of(session: ChangeSession, statement: Statement) -> Write | None:
    """If its rows can be looked for without running anything that writes."""
    if statement.category != "write" or statement.opaque or statement.tree is None:
        return None
    try:
        write = Write(session, statement)
    except Inexact:
        return None
    return None if may_write(write.functions) or volatility.has_effects(_selection(write)) else write


def is_nameable(write: Write) -> bool:
    """Whether a search beforehand, or RETURNING, gives the key of each row that it changes."""
    session, table = write.session, write.table
    if not _has_keys(session, table) or table.has_rules or _changes_keys(write) or write.tree.args.get("alternative"):
        return False
    if write.event == "insert":
        return session.has_returning and table.readable
    selection = _selection(write)
    # Only PostgreSQL's clock stands still during a transaction.
    clock = volatility.reads_clock(selection) and session.locks_while_searching
    return write.plain and not clock and not volatility.is_random(selection)


def matches_of(write: Write, *, lock: bool = False) -> Matches:
    """Raises `Inexact` or the driver's error if they cannot be counted."""
    session, table = write.session, write.table
    if write.event == "insert":
        return Matches(_inserted(write), None if _changes_keys(write) or write.tree.args.get("alternative") else 0)
    search, limit = search_of(write, {}), limit_of(write)
    columns = _needed(session, table, write.event)
    size = rows.large_size_of(session, table, table.columns if table.readable else (), write.alias)
    listed = ", ".join(filter(None, [size, rows.reading(session, table, columns, write.alias)]))
    search = replace(search, joined=write.joined and bool(table.key))
    locking = session.lock(write.alias) if lock and session.locks_while_searching and is_nameable(write) else ""
    found = session.rows(f"{search.select(listed, None, limit=base.MAX_ROWS + 1)} {locking}")
    if len(found) > base.MAX_ROWS:
        key = ", ".join(f"{write.alias}.{session.quote(name)}" for name in table.key) or "1"
        counted = _count(write, replace(search, prefix="", limit=limit).select(key, None))
        return Matches(counted, None if write.event == "delete" and _active(session, table) else 0)
    count = len(found) if limit is None else min(limit, len(found))
    images = [dict(zip(columns, rows.decoded(session, row[1:]), strict=True)) for row in found]
    matches = Matches(count, size=sum(sorted((int(row[0]) for row in found), reverse=True)[:count]))
    matches.keys[table, write.event, False] = [table.key_of(image) for image in images]
    if write.event == "delete":
        _follow(session, matches, table, images)
    if _changes_keys(write) or (count < len(found) and matches.cascaded):
        matches.cascaded = None
    if not all(_has_keys(session, each) for each, _, _ in matches.keys):
        matches.keys = {}
    return matches


def foreseen(session: ChangeSession, statement: Statement) -> tuple[Write | None, Matches | None]:
    """For a preview, in whose read-only session a function that writes fails."""
    try:
        if statement.category != "write":
            size = size_of(session, statement)
            return None, None if size is None else Matches(size)
        scripts.foresee(session, statement)
        write = write_of(session, statement)
        return write, matches_of(write) if write else None
    except Inexact:
        return None, None
    except session.driver_error as error:
        if session.trouble(error) in ("timeout", "connection") or session.is_interrupted:
            raise
        return None, None


def empties_tables(session: ChangeSession, statement: Statement) -> bool:
    return bool(re.match(r"TRUNCATE\b|DROP TABLE\b", shape_of(session, statement)))


def size_of(session: ChangeSession, statement: Statement) -> int | None:
    """The rows in the tables of a schema statement: counted if it would remove them, and they are not too many."""
    sizes = []
    for table in existing_tables(session, statement) if statement.category == "schema" else ():
        size = session.estimate(table)
        if empties_tables(session, statement) and table.readable and (size or 0) <= base.SCAN_ROWS:
            size = int(session.rows(f"SELECT COUNT(*) FROM {table.sql}")[0][0])
        sizes.append(size)
    return sum(each or 0 for each in sizes) if sizes and None not in sizes else None


def _selection(write: Write) -> str:
    """The text that picks its rows."""
    if write.event == "insert":
        return write.prefix({}) + (write.query({}) or "")
    return " ".join([write.prefix({}), write.sources({}), write.clause("WHERE", {})])


def _has_keys(session: ChangeSession, table: Table) -> bool:
    # A table's key does not cover the tables that inherit from it.
    ordinary = table.transactional and not table.is_view and not table.has_inheritance
    return bool(table.key) and ordinary and session.may("update", table)


def _changes_keys(write: Write) -> bool:
    table = write.table
    assigned = table.derived_from(name for name, _ in write.assignments if name in table.columns)
    if assigned & set(table.key):
        return True
    keys = write.session.children(table) if any(table.columns[name].referable for name in assigned) else ()
    return any(key.on_update not in PASSIVE and assigned.intersection(key.referenced) for key in keys)


def _inserted(write: Write) -> int:
    if isinstance(write.tree.expression, exp.Values):
        return len(write.tree.expression.expressions)
    query = write.query({})
    return _count(write, query) if query else 1


def _count(write: Write, query: str) -> int:
    return int(write.session.rows(f"{write.prefix({})}SELECT COUNT(*) FROM ({query}) AS counted")[0][0])


def _active(session: ChangeSession, table: Table) -> list[ForeignKey]:
    return [key for key in session.children(table) if key.on_delete not in PASSIVE] if table.columns else []


def _needed(session: ChangeSession, table: Table, event: Event) -> list[str]:
    """Its key, and what a cascade goes by."""
    referenced = [name for key in _active(session, table) for name in key.referenced] if event == "delete" else []
    return list(dict.fromkeys([*table.key, *referenced]))


def _follow(session: ChangeSession, matches: Matches, table: Table, deleted: Sequence[Image]) -> None:
    seen = {(table, "delete", table.key_of(image)) for image in deleted}
    found: defaultdict[tuple[Table, Event, bool], list[Values]] = defaultdict(list)
    waiting, total, nameable = deque([(table, deleted)]), 0, True
    while waiting:
        parent, images = waiting.popleft()
        for key in _active(session, parent):
            child = session.require_table(key.child)
            event: Event = "delete" if key.on_delete == "CASCADE" else "update"
            nameable &= event == "delete" or not set(key.columns) & set(child.key)
            children = _children(session, key, event, images) if child.readable else None
            if children is None or total + len(children) > base.MAX_ROWS:
                matches.cascaded, matches.keys = None, {}
                matches.size += base.MAX_CHARACTERS * (children is not None)
                return
            new = [image for image in children if (child, event, child.key_of(image)) not in seen]
            seen |= {(child, event, child.key_of(image)) for image in new if child.key}
            found[child, event, True] += map(child.key_of, new)
            total += len(new)
            if new and event == "delete" and (child.key or child != parent):
                waiting.append((child, new))
    matches.cascaded = total
    matches.keys = {**matches.keys, **found} if nameable else {}


def _children(session: ChangeSession, key: ForeignKey, event: Event, parents: Iterable[Image]) -> list[Image]:
    child = session.require_table(key.child)
    columns = _needed(session, child, event) or list(key.columns)
    values = {values_of(image, key.referenced) for image in parents}
    found: list[Image] = []
    for batch in rows.batches(each for each in values if None not in each):
        sql = f"SELECT {rows.reading(session, child, columns)} FROM {child.sql} WHERE "
        sql += f"{rows.among(session, child, key.columns, batch)} LIMIT {max(0, base.MAX_ROWS + 1 - len(found))}"
        found += [dict(zip(columns, rows.decoded(session, row), strict=True)) for row in session.rows(sql)]
    return found
