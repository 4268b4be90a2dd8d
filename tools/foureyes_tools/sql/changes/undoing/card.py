"""What the card of an undo says, before and after."""

import hashlib
import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence

from foureyes_tools.errors import Drifted, ToolError
from foureyes_tools.preview import NO_UNDO_OF_UNDO, Preview, RowChange, TableChange, Touch
from foureyes_tools.results import Outcome
from foureyes_tools.sql.changes import display, images, warnings
from foureyes_tools.sql.changes.leaks import Leaks
from foureyes_tools.sql.changes.undoing.restoring import Restored
from foureyes_tools.sql.changes.undoing.reversal import Reversal
from foureyes_tools.sql.changes.undoing.triggers import may_fire
from foureyes_tools.sql.changes.undoing.writes import RowWrite, ValuePlace, by_table, events_of
from foureyes_tools.sql.changes.unknowns import set_by_triggers
from foureyes_tools.sql.changes.written import written_by
from foureyes_tools.sql.tables import Event, Table, differing

_DONE = {"insert": "restored {} in {}", "update": "restored {} in {}", "delete": "removed {} from {}"}


def preview_of(reversal: Reversal) -> Preview:
    target, writes = reversal.session.target, _effective(reversal)
    if not writes:
        raise ToolError("There is nothing to undo: the rows are as they were before. Nothing was changed.")
    changes = sorted(_changes(reversal, writes), key=lambda change: change.by_trigger)
    summary = display.summary_of(changes)
    return Preview(
        f"Undo: {summary[0].lower()}{summary[1:]}",
        database=target.name,
        location=target.location,
        changes=changes,
        touches=[
            Touch(table.name, list(dict.fromkeys(each.event for each in members)), len(members))
            for table, members in by_table(writes).items()
        ],
        warnings=[*_about_triggers(reversal), *_about_logs(reversal, reversal.logged)],
        fires_triggers=warnings.any_known(reversal.session, events_of(writes)),
        no_undo=NO_UNDO_OF_UNDO,
        exactly_once=True,
        plan={"undo": _digest(reversal), images.KEY: images.new_key()},
    )


def require_same(reversal: Reversal, shown: Preview) -> None:
    # A card of format 1 has no digest, and never showed a number as moved.
    same = shown.plan["undo"] == _digest(reversal) if "undo" in shown.plan else not reversal.moved
    if not same:
        raise Drifted("The triggers, or values that they keep, changed after the preview of the undo.")


def outcome_of(reversal: Reversal, restored: Restored) -> Outcome:
    counts = Counter((_DONE[each.event], each.table.name) for each in _effective(reversal))
    text = display.listing([phrase.format(display.count_of(rows), table) for (phrase, table), rows in counts.items()])
    captured = restored.seen.captured
    mended = {row for each in restored.seen.done if each.before is None for row in each.identities}
    added = [
        write
        for table in filter(reversal.is_log, captured.rows)
        for write in (RowWrite(table, *row) for row in captured.rows[table] if row.before is None)
        if mended.isdisjoint(write.identities)
    ]
    notes = [
        f"A trigger gave {', '.join(sorted({name for each in writes for name in each.changed}))} a new value in "
        f"{display.count_of(len(writes))} of {table.name}."
        for table, writes in by_table(restored.set_again).items()
    ]
    logged = Counter(each.table.name for each in [*reversal.logged, *added])
    notes += [f"{name} keeps the {display.count_of(rows)} that triggers added to it." for name, rows in logged.items()]
    notes += [f"What triggers added to {name} stays." for name in reversal.images.counted_logs]
    leaks = Leaks(reversal.session, reversal.capture.reach)
    changes = display.captured_changes(
        reversal.session,
        captured,
        lambda table, event: reversal.masks.columns(table).union(leaks.columns(table, event)),
    )
    written = written_by(captured, changes)
    changes, cut = display.cut_for_outcome(changes)
    notes += [*display.notes_on(captured), *cut]
    return Outcome(f"{text[:1].upper()}{text[1:]}.", changes=changes, notes=notes, written=written)


def _effective(reversal: Reversal) -> list[RowWrite]:
    return [each for each in reversal.writes if each.changed or _moved(reversal, each)]


def _moved(reversal: Reversal, write: RowWrite) -> set[str]:
    if not reversal.moved or write.after is None:
        return set()
    key = write.table.key_of(write.after)
    return {name for name in write.after if ValuePlace(write.table, key, name) in reversal.moved}


def _changes(reversal: Reversal, writes: Iterable[RowWrite]) -> list[TableChange]:
    groups: defaultdict[tuple[Table, Event], list[RowWrite]] = defaultdict(list)
    for write in writes:
        groups[write.table, write.event].append(write)
    schemas = display.namesakes(table for table, _ in groups)
    return [
        TableChange(
            table.name,
            event,
            _rows(reversal, table, each),
            by_trigger=reversal.is_by_triggers(table),
            schema=schemas.get(table, ""),
        )
        for (table, event), each in groups.items()
    ]


def _rows(reversal: Reversal, table: Table, writes: Sequence[RowWrite]) -> list[RowChange]:
    cells, again = reversal.masks.cells(table), reversal.set_again(table)
    rows = []
    for write in writes:
        _, before, after = write
        unknown = table.derived_from(_moved(reversal, write) | again) if before and after else set()
        # A receipt has no value for a column that was added later.
        unknown |= set(table.columns).difference(after or table.columns)
        shown = {*write.changed, *unknown, *differing(before or {}, after or {})}
        columns = [name for name in table.columns if name in shown or not (before and after)]
        key = table.key or [name for name in table.columns if name not in columns]
        rows.append(
            RowChange(cells.of(write.images[0], key), cells.of(before, columns), cells.of(after, columns, unknown))
        )
    return sorted(rows, key=lambda row: [(len(text), text) for text in map(str, row.key.values())])


def _about_triggers(reversal: Reversal) -> Iterator[str]:
    session, fired = reversal.session, events_of(reversal.writes)
    known, reach = warnings.about_triggers(session, fired), reversal.capture.reach
    yield from known
    if not (known or reach.runs_code):
        return
    if reversal.images.captured:
        yield (
            "Whatever else triggers change is put back, or the undo is refused. "
            "Only the rows that they add to a log stay, and the timestamps that they set."
        )
    else:
        yield (
            "Its receipt is of an older kind, without what triggers did to other rows. "
            "The undo is refused unless its own triggers take that back. What they add to a log stays."
        )
    if reach.hidden and session.target.dialect == "mysql":
        yield "What hidden triggers change in another database cannot be followed, and is not put back."
    for table in dict.fromkeys([*fired, *reach.events]):
        assigned = set_by_triggers(session, table, "update") | reversal.may_insist_on(table)
        if may_fire(session, table, "update") and (names := sorted(assigned)):
            yield f"A trigger may give {', '.join(names)} in {table.name} a new value."
    for table, name in dict.fromkeys((table, name) for table, _, name in reversal.moved):
        yield f"{table.name}.{name} has changed since. Its triggers must take back just this change's share."


def _about_logs(reversal: Reversal, logged: Collection[RowWrite]) -> Iterator[str]:
    tables = by_table(logged)
    for table, rows in tables.items():
        cells = reversal.masks.cells(table)
        keys = [display.label_of(cells.of(each.after, table.key)) for each in rows] if table.key else []
        which = f" ({display.listing(keys, '; ')})" if keys and reversal.session.target.share_rows else ""
        yield f"{table.name} keeps the {display.count_of(len(rows))} that triggers added to it{which}."
    for name in reversal.images.counted_logs:
        yield f"{name} keeps the rows that triggers added to it."
    reach = reversal.capture.reach
    for table in (table for table in reach.unnamed if "insert" in reach.events[table] and reversal.is_log(table)):
        yield f"Triggers may add rows to {table.name}, which stay."


def _digest(reversal: Reversal) -> str:
    """Of what is written where. The values need none: they are the receipt's, or else the undo is refused."""
    rows = [
        (each.table.id, each.event, sorted(each.changed), sorted(_moved(reversal, each))) for each in reversal.writes
    ]
    return hashlib.sha256(json.dumps([rows, list(_about_triggers(reversal))]).encode()).hexdigest()
