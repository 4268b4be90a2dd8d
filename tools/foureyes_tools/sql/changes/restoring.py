"""Writing undo images back, one statement's worth at a time."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace

from foureyes_tools.sql.changes import rows
from foureyes_tools.sql.changes.images import Entry
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.tables import Event, Image, Table, Values, differing

_ORDER: tuple[Event, ...] = ("delete", "insert", "update")


@dataclass(frozen=True)
class _Batch:
    table: Table
    event: Event
    entries: Sequence[Entry]
    loose: bool = False
    """Insert with NULL for the parents that may be NULL, to break a cycle of rows that refer to each other."""


def restore(session: ChangeSession, entries: Sequence[Entry]) -> None:
    """Foreign and unique keys decide the order. What the server refuses for now is tried again after the rest."""
    waiting = _batches(session, entries)
    while waiting:
        refusals = [(batch, _attempt(session, batch)) for batch in waiting]
        refused = [(batch, error) for batch, error in refusals if error]
        loosened = [
            replace(batch, loose=False, event="update") for batch, error in refusals if batch.loose and not error
        ]
        if len(refused) < len(waiting):
            # Reversed, because a chain of rows that wait for each other may run either way.
            waiting = [batch for batch, _ in reversed(refused)] + [_relinking(batch) for batch in loosened]
        elif any(len(batch.entries) > 1 for batch in waiting):
            waiting = [replace(batch, entries=[entry]) for batch in waiting for entry in batch.entries]
        elif any(batch.event == "insert" and not batch.loose for batch in waiting):
            waiting = [replace(batch, loose=batch.event == "insert") for batch in waiting]
        else:
            raise refused[0][1]


def _batches(session: ChangeSession, entries: Sequence[Entry]) -> list[_Batch]:
    grouped: defaultdict[tuple[Table, Event], list[Entry]] = defaultdict(list)
    for entry in entries:
        event: Event = "delete" if entry.before is None else "insert" if entry.after is None else "update"
        if not entry.follows:
            grouped[session.require_table(entry.table), event].append(entry)
    return sorted((_Batch(*kind, members) for kind, members in grouped.items()), key=lambda b: _ORDER.index(b.event))


def _relinking(batch: _Batch) -> _Batch:
    return replace(batch, entries=[entry._replace(after=entry.before) for entry in batch.entries])


def _attempt(session: ChangeSession, batch: _Batch) -> Exception | None:
    session.run("SAVEPOINT foureyes")
    try:
        {"delete": _delete, "insert": _insert, "update": _update}[batch.event](session, batch)
    except session.driver_error as error:
        if not session.is_violation(error):
            raise
        session.run("ROLLBACK TO SAVEPOINT foureyes")
        return error
    session.run("RELEASE SAVEPOINT foureyes")
    return None


def _delete(session: ChangeSession, batch: _Batch) -> None:
    table = batch.table
    for keys in rows.batches(table.key_of(entry.after or {}) for entry in batch.entries):
        session.run(f"DELETE FROM {table.sql} WHERE {rows.among(session, table, table.key, keys)}")


def _insert(session: ChangeSession, batch: _Batch) -> None:
    table = batch.table
    links = {name for key in table.parents for name in key.columns if batch.loose and table.columns[name].nullable}
    images = [{**(entry.before or {}), **dict.fromkeys(links - set(table.key))} for entry in batch.entries]
    columns = [name for name in table.stored_columns if name in images[0]]
    with session.verbatim():
        literals = ([rows.literal(session, table, name, image[name]) for name in columns] for image in images)
        rows.insert(session, table.sql, columns, literals)
    if session.triggers(table) != []:
        # An insert trigger may have overwritten a column, such as the date on which the row was created.
        stored = rows.fetch(session, table, map(table.key_of, images))
        wrong = [(image, differing(image, stored.get(table.key_of(image), image))) for image in images]
        _assign(
            session,
            table,
            [
                (table.key_of(image), {name: image[name] for name in image if name in names | table.stamped_columns})
                for image, names in wrong
                if names
            ],
        )


def _update(session: ChangeSession, batch: _Batch) -> None:
    table, changes = batch.table, []
    for entry in batch.entries:
        before, after = entry.before or {}, entry.after or {}
        same_key = set(table.key) - differing(before, after)
        changes.append((table.key_of(after), {name: before[name] for name in before if name not in same_key}))
    _assign(session, table, changes)


def _assign(session: ChangeSession, table: Table, changes: Sequence[tuple[Values, Image]]) -> None:
    """Rows that get the same values share a statement."""
    stored = set(table.stored_columns)
    keys_of = defaultdict(list)
    for key, values in changes:
        pairs = [f"{session.quote(n)} = {rows.literal(session, table, n, v)}" for n, v in values.items() if n in stored]
        if pairs:
            keys_of[", ".join(pairs)].append(key)
    with session.verbatim():
        for assignments, keys in keys_of.items():
            for some in rows.batches(keys):
                session.run(f"UPDATE {table.sql} SET {assignments} WHERE {rows.among(session, table, table.key, some)}")
