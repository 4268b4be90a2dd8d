"""The preview of a request."""

import secrets
from collections.abc import Sequence
from dataclasses import replace

from foureyes_tools.errors import ToolError
from foureyes_tools.preview import Kind, Preview, Touch
from foureyes_tools.sql import masking, statements
from foureyes_tools.sql.changes import display, drift, images, inexact, touching, warnings
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.changes.simulation import Simulation
from foureyes_tools.sql.changes.steps import Effect, Step
from foureyes_tools.sql.changes.writes import functions_in, references_in
from foureyes_tools.sql.dialects.connection import RECEIPTS, Interrupted
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Inexact, Table
from foureyes_tools.sql.target import Target

_NO_RECEIPTS = f"This account cannot use the table {RECEIPTS}"


def parse_changes(target: Target, sql: str) -> list[Statement]:
    parsed = statements.parse(target, sql)
    for statement in parsed:
        if statement.category == "read":
            raise ToolError("That statement only reads, so it needs no request. Run it as a query. Nothing ran.")
    return parsed


def preview(target: Target, sql: str) -> Preview:
    """What `sql` would do. It writes to no real table, and holds no lock once it returns."""
    parsed = parse_changes(target, sql)
    for statement in parsed:
        masking.check_write(target, statement)
    try:
        shown = _preview(target, parsed)
    except Interrupted:
        with connect(target, target.limits.write_timeout) as session:
            session.forbid_writes()
            reason = f"Its rows could not be worked out within {target.limits.write_timeout:g} s."
            shown = _with_receipts(session, inexact.preview(session, parsed, reason, count=False))
    return replace(
        shown,
        statement=sql.strip(),
        database=target.name,
        location=target.location,
        warnings=list(dict.fromkeys([*warnings.missing_where(parsed), *shown.warnings])),
    )


def _preview(target: Target, parsed: Sequence[Statement]) -> Preview:
    with connect(target, target.limits.write_timeout) as session:
        session.forbid_writes()
        _have_checked(session, parsed)
        try:
            if any(statement.category != "write" for statement in parsed):
                raise Inexact("A schema or admin statement has no preview of rows.")
            shown = _exact(Simulation(session, parsed, locking=False))
        except Inexact as reason:
            shown = inexact.preview(session, parsed, str(reason), count=True)
        return _with_receipts(session, shown)


def _have_checked(session: ChangeSession, parsed: Sequence[Statement]) -> None:
    for statement in parsed:
        tree = statement.tree
        tables = [each.table for each in references_in(session, tree)] if tree else []
        plain = not any(table.is_view for table in tables) and not functions_in(session, statement)
        session.check(statement, plain=plain)
        if statement.category != "write":
            return  # What follows may name things that do not exist yet.


def _exact(simulation: Simulation) -> Preview:
    session, steps = simulation.session, simulation.steps
    effects = [each for step in steps for each in step.effects.values()]
    changes = display.changes_of(session, (each.row for each in effects))
    if not changes:
        matched = any(step.spared or step.effects or step.write.event == "insert" for step in steps)
        why = "no row would be added or get another value" if matched else "no row matches"
        raise ToolError(f"This would change nothing: {why}. Nothing ran.")
    fired = warnings.fired_by(session, steps)
    salt, triggers = secrets.token_hex(16), warnings.about_triggers(session, fired)
    stored = len(images.pack([[images.entry_of(0, each, each.before, each.after) for each in effects]]))
    too_large = "Its rows are too large to keep for an undo." if stored > images.MAX_STORED else None
    return Preview(
        display.summary_of(changes),
        changes=changes,
        touches=_touches(session, steps),
        warnings=[*warnings.about_steps(session, steps), *triggers, *warnings.about_undo(session, steps)],
        fires_triggers=warnings.any_known(session, fired),
        no_undo=too_large or _undo_denied(session, effects),
        exactly_once=True,
        plan={"salt": salt, "digests": drift.digests_of(simulation.overlay, salt), "triggers": triggers},
    )


def _undo_denied(session: ChangeSession, effects: Sequence[Effect]) -> str | None:
    # The server has checked the grant for an UPDATE of the statement's own table. A cascade needs none.
    needed = ((each.row.table, each.reverse) for each in effects if each.cascade or each.reverse != "update")
    for table, event in dict.fromkeys(needed):
        if event and not session.may(event, table):
            return f"The write account lacks {event.upper()} on {table.name}, which an undo needs."
    return None


def _touches(session: ChangeSession, steps: Sequence[Step]) -> list[Touch]:
    kinds: dict[Table, list[Kind]] = {}
    for step in steps:
        kinds.setdefault(step.write.table, []).extend(step.write.statement.kinds)
        for effect in step.effects.values():
            kinds.setdefault(effect.row.table, []).append(effect.event)
    changed = {row for step in steps for row in step.effects}
    written = [
        Touch(table.name, list(dict.fromkeys(found)), sum(row.table == table for row in changed))
        for table, found in kinds.items()
    ]
    return written + touching.read_by(session, [step.write for step in steps])


def _with_receipts(session: ChangeSession, shown: Preview) -> Preview:
    if not shown.exactly_once or session.can_keep_receipts():
        return shown
    return replace(
        shown,
        exactly_once=False,
        no_undo=shown.no_undo or f"{_NO_RECEIPTS}, which holds the undo images.",
        warnings=[*shown.warnings, f"{_NO_RECEIPTS}, so this runs at most once. Run `foureyes doctor`."],
    )
