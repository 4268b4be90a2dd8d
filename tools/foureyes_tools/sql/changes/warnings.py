"""What an approver should know beyond the rows."""

from collections.abc import Iterator, Mapping, Sequence

from sqlglot import exp

from foureyes_tools.sql.changes import display
from foureyes_tools.sql.changes.cascades import may_have_children
from foureyes_tools.sql.changes.sessions import Session
from foureyes_tools.sql.changes.steps import Step
from foureyes_tools.sql.changes.tables import Event, Table
from foureyes_tools.sql.changes.unknowns import set_by_triggers, triggers_on
from foureyes_tools.sql.statements import Statement

Fired = Mapping[Table, set[Event]]


def missing_where(statements: Sequence[Statement]) -> Iterator[str]:
    for statement in statements:
        for write in statement.tree.find_all(exp.Update, exp.Delete) if statement.tree else ():
            if not write.args.get("where") and not write.find_ancestor(exp.Merge) and statement.category == "write":
                narrowed = write.args.get("limit") or write.find(exp.Join)
                reach = "" if narrowed else f", so it applies to every row of {write.this.name}"
                yield f"The {write.key.upper()} has no WHERE{reach}."


def about_steps(session: Session, steps: Sequence[Step]) -> Iterator[str]:
    for number, step in enumerate(steps, 1):
        if len(steps) > 1 and not step.effects:
            yield f"Statement {number} changes nothing."
        elif step.spared:
            spared = display.count_of(len(step.spared))
            yield f"It also matches {spared} of {step.write.table.name} with no value to change."
        for table in dict.fromkeys(each.row.table for each in step.effects.values() if may_have_children(each)):
            yield from session.blind_spots(table)


def fired_by(session: Session, steps: Sequence[Step]) -> Fired:
    fired: dict[Table, set[Event]] = {}
    for effect in (each for step in steps for each in (*step.effects.values(), *step.spared)):
        if not effect.cascade or session.cascades_fire_triggers:
            events: set[Event] = {"delete", "insert"} if effect.replaced else {effect.event}
            fired.setdefault(effect.row.table, set()).update(events)
    return fired


def about_triggers(session: Session, fired: Fired) -> list[str]:
    warnings = []
    if hidden := [table.name for table in fired if session.triggers(table) is None]:
        warnings.append(f"Triggers unknown: this account cannot see whether {display.listing(hidden)} has any.")
    for table, events in fired.items():
        names = sorted({trigger.name for event in events for trigger in triggers_on(session, table, event)})
        if names:
            warnings.append(
                f"It fires {'the trigger' if len(names) == 1 else 'the triggers'} {', '.join(names)} on {table.name}. "
                "What a trigger does to other rows is not shown, and not undone."
            )
    return warnings


def about_undo(session: Session, steps: Sequence[Step]) -> Iterator[str]:
    updated = (each.row.table for step in steps for each in step.effects.values() if each.event == "update")
    for table in dict.fromkeys(updated):
        if columns := sorted(set_by_triggers(session, table, "update")):
            yield f"Undo is not exact: a trigger sets {', '.join(columns)} in {table.name} again."
