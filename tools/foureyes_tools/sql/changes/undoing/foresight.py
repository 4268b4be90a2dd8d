"""What a change's own card says of its undo. All of it is asked while the rows are still as they were."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.capture import capture_of
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.undoing.obstacles import without_parent
from foureyes_tools.sql.changes.undoing.stored import StoredRows
from foureyes_tools.sql.changes.undoing.triggers import is_barrier, is_barring_rule, unwatchable
from foureyes_tools.sql.changes.undoing.writes import RowWrite, by_table, gained
from foureyes_tools.sql.changes.unknowns import set_by_triggers, triggers_on
from foureyes_tools.sql.dialects.restoring import Check
from foureyes_tools.sql.tables import REVERSE, Event, ForeignKey, Image, Table

Events = Mapping[Table, Collection[Event]]

_SEARCHED_ROWS = 200_000
"""Where the rows are not known, so many of a table are searched for one that could not be put back."""


def no_undo(session: ChangeSession, rows: Iterable[tuple[Table, Image | None, Image | None]]) -> str | None:
    """Why the change of these rows, each with its image before and after, could not be undone."""
    stored, tables = StoredRows(session), by_table(RowWrite(table, after, before) for table, before, after in rows)
    events = {table: {each.reversed().event for each in writes} for table, writes in tables.items()}
    broken = (reason for table, writes in tables.items() for reason in _broken_by(stored, table, writes))
    return next(_out_of_reach(session, events), None) or next(broken, None)


def no_undo_of_tables(session: ChangeSession, events: Events) -> str | None:
    """The same where the rows are not known, so that any row of the tables counts."""
    stored, real = StoredRows(session), {table: each for table, each in events.items() if not table.is_view}
    written_back = (table for table, each in real.items() if table.readable and "delete" in each)
    broken = (reason for table in written_back for reason in _orphans_in(stored, table))
    checked = (table for table, each in real.items() if table.readable and set(each) - {"insert"})
    failing = (reason for table in checked for reason in _invalid_in(stored, table))
    return next(_out_of_reach(session, real), None) or next(broken, None) or next(failing, None)


def warnings(session: ChangeSession, events: Events) -> list[str]:
    """Of an undo that can work, but not exactly or not for certain."""
    found = []
    for table, sent in events.items():
        reverses = {REVERSE[event] for event in sent}
        # What an insert trigger overwrites is set back with an update.
        updates = "update" in reverses or ("insert" in reverses and set_by_triggers(session, table, "insert"))
        if updates and (columns := sorted(set_by_triggers(session, table, "update"))):
            found.append(f"Undo is not exact: a trigger sets {', '.join(columns)} in {table.name} again.")
        if table.has_row_security:
            found.append(f"Row-level security on {table.name} also applies to an undo, and may refuse it.")
        others = {each.name for each in triggers_on(session, table, *reverses) if each.events.isdisjoint(sent)}
        if session.triggers(table) is None and reverses - set(sent):
            found.append(f"An undo may fire unknown triggers on {table.name}, and is refused if it cannot follow them.")
        if names := ", ".join(sorted(others)):
            found.append(f"An undo would fire {names} on {table.name}. If that cannot be put right, it is refused.")
    return found


def lossy(session: ChangeSession, rows: Iterable[tuple[Table, Image | None, Image | None]]) -> Iterator[str]:
    """Warnings about values that would come back as another type."""
    stored = StoredRows(session)
    for table, writes in by_table(RowWrite(table, after, before) for table, before, after in rows).items():
        for name, column in table.columns.items():
            if condition := session.lossy(column, session.quote(name)):
                images = [each.after for each in writes if each.after and name in each.changed]
                if _any(stored, table, images, condition):
                    place = f"{table.name}.{name}"
                    yield f"Undo is not exact: SQL decimals and dates in {place} come back as plain JSON values."


def _out_of_reach(session: ChangeSession, events: Events) -> Iterator[str]:
    reverses = {table: {REVERSE[event] for event in sent} for table, sent in events.items()}
    for table, needed in reverses.items():
        for event in sorted(needed):
            # ON UPDATE CASCADE takes back its own work, without a grant.
            follows = event == "update" and any(
                key.on_update == "CASCADE" and "update" in events.get(session.require_table(key.parent), ())
                for key in table.parents
                if session.table(key.parent)
            )
            if not follows and not session.may(event, table):
                yield f"The write account lacks {event.upper()} on {table.name}, which an undo needs."
            for trigger in triggers_on(session, table, event):
                if event not in events[table] and is_barrier(trigger, event):
                    yield f"The trigger {trigger.name} stands in the way of the {event.upper()} that an undo needs."
    back = capture_of(session, reverses)
    for table in (table for table in reverses if table.has_rules):
        for event in sorted(reverses[table] - set(events[table])):
            if any(event in on and is_barring_rule(body or "", event) for on, body in back.trigger_bodies(table)):
                yield f"A rule on {table.name} stands in the way of the {event.upper()} that an undo needs."
    if reason := unwatchable(back):
        yield reason
    there = capture_of(session, events).reach
    for one, other in ((there, back.reach), (back.reach, there)):
        for table, sent in one.unnamed.items():
            # What triggers do one way only, the undo has to write itself. Added rows can stay as a log's.
            for event in sorted({REVERSE[each] for each in sent - {"insert"}} - other.events[table]):
                if table not in one.own and not session.may(event, table):
                    yield f"Triggers change {table.name}, and an undo lacks the {event.upper()} grant on it."


def _broken_by(stored: StoredRows, table: Table, writes: Sequence[RowWrite]) -> Iterator[str]:
    for key in table.parents:
        needed = {values for each in writes if (values := gained(each, key.columns))}
        for values in without_parent(stored, key, needed):
            which = display.mention(stored.session, table, key.columns, values)
            yield f"A row of {table.name} ({which}) refers to no row of {key.parent.name}, so it could not be put back."
    restored = [each for each in writes if each.after]
    for check in stored.dialect.unproven_checks(table) if restored else ():
        images = [each.after for each in restored if each.after and check.column in (None, *each.changed)]
        if _any(stored, table, images, check.broken):
            yield f"A row of {table.name} breaks the check {check.name}, so it could not be put back."


def _any(stored: StoredRows, table: Table, images: Collection[Image], condition: str) -> bool:
    return any(_exists(stored, table, f"{each} AND ({condition})") for each in stored.conditions(table, images))


def _exists(stored: StoredRows, table: Table, condition: str) -> bool:
    return bool(stored.session.rows(f"SELECT 1 FROM {stored.dialect.alone(table)} WHERE {condition} LIMIT 1"))


def _invalid_in(stored: StoredRows, table: Table) -> Iterator[str]:
    for check in stored.dialect.unproven_checks(table):
        if _among_first(stored, table, check):
            yield f"{table.name} has rows that break the check {check.name}, which could not be put back."


def _orphans_in(stored: StoredRows, table: Table) -> Iterator[str]:
    for key in table.parents:
        if (check := _orphaned(stored.session, table, key)) and _among_first(stored, table, check):
            yield f"{table.name} has rows that refer to no row of {key.parent.name}, which could not be put back."


def _orphaned(session: ChangeSession, table: Table, key: ForeignKey) -> Check | None:
    parent = session.table(key.parent)
    if parent is None or not parent.readable or not key.enforced:
        return None
    ours = [f"{session.quote(table.name)}.{session.quote(name)}" for name in key.columns]
    same = " AND ".join(f"foureyes_parent.{session.quote(a)} = {b}" for a, b in zip(key.referenced, ours, strict=True))
    given = " AND ".join(f"{name} IS NOT NULL" for name in ours)
    return Check(parent.name, f"{given} AND NOT EXISTS (SELECT 1 FROM {parent.sql} AS foureyes_parent WHERE {same})")


def _among_first(stored: StoredRows, table: Table, check: Check) -> bool:
    session = stored.session
    first = f"SELECT {session.listed(table.columns)} FROM {stored.dialect.alone(table)} LIMIT {_SEARCHED_ROWS}"
    return bool(session.rows(f"SELECT 1 FROM ({first}) AS {session.quote(table.name)} WHERE {check.broken} LIMIT 1"))
