"""What an approver should know beyond the rows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence

from sqlglot import exp

from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.cascades import may_have_children
from foureyes_tools.sql.changes.predictions import Prediction
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.unknowns import triggers_on
from foureyes_tools.sql.changes.writes import references_in
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Event, Table

Fired = Mapping[Table, set[Event]]


def missing_where(statements: Sequence[Statement]) -> Iterator[str]:
    for statement in statements:
        for write in statement.tree.find_all(exp.Update, exp.Delete) if statement.tree else ():
            if not write.args.get("where") and not write.find_ancestor(exp.Merge) and statement.category == "write":
                narrowed = write.args.get("limit") or write.find(exp.Join)
                reach = "" if narrowed else f", so it applies to every row of {write.this.name}"
                yield f"The {write.key.upper()} has no WHERE{reach}."


def about_predictions(session: ChangeSession, predictions: Sequence[Prediction]) -> Iterator[str]:
    for number, prediction in enumerate(predictions, 1):
        if len(predictions) > 1 and not prediction.effects:
            yield f"Statement {number} changes nothing."
        elif prediction.spared:
            spared = display.count_of(len(prediction.spared))
            yield f"It also matches {spared} of {prediction.write.table.name} with no value to change."
        for table in dict.fromkeys(each.row.table for each in prediction.effects.values() if may_have_children(each)):
            yield from session.blind_spots(table)


def fired_by(session: ChangeSession, predictions: Sequence[Prediction]) -> Fired:
    fired: dict[Table, set[Event]] = {}
    for effect in (each for prediction in predictions for each in (*prediction.effects.values(), *prediction.spared)):
        if not effect.cascade or session.cascades_fire_triggers:
            events: set[Event] = {"delete", "insert"} if effect.replaced else {effect.event}
            fired.setdefault(effect.row.table, set()).update(events)
    for prediction in predictions:
        # An upsert fires BEFORE INSERT triggers even for the rows that it goes on to update.
        if prediction.write.event == "insert" and prediction.write.table in fired:
            fired[prediction.write.table].add("insert")
    return fired


def any_known(session: ChangeSession, fired: Fired) -> bool:
    return any(table.has_rules or _names(session, table, events) for table, events in fired.items())


def about_triggers(session: ChangeSession, fired: Fired) -> list[str]:
    warnings = []
    if hidden := [table.name for table in fired if session.triggers(table) is None]:
        warnings.append(f"Triggers unknown: this account cannot see whether {display.listing(hidden)} has any.")
    for table, events in fired.items():
        if names := _names(session, table, events):
            warnings.append(f"It fires {_the_triggers(names)} on {table.name}.")
    return warnings


def about_row_security(session: ChangeSession, statements: Sequence[Statement]) -> list[str]:
    references = (each for statement in statements if statement.tree for each in references_in(session, statement.tree))
    tables = {each.table.name for each in references if each.table.has_row_security}
    return [f"Row-level security may hide rows of {display.listing(sorted(tables))} from this account."] * bool(tables)


def _names(session: ChangeSession, table: Table, events: Iterable[Event]) -> list[str]:
    return sorted({trigger.name for event in events for trigger in triggers_on(session, table, event)})


def _the_triggers(names: Sequence[str]) -> str:
    return f"{'the trigger' if len(names) == 1 else 'the triggers'} {', '.join(names)}"
