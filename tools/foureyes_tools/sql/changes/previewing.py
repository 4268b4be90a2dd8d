"""The preview of a request."""

from collections.abc import Sequence
from dataclasses import replace

from foureyes_tools.errors import ChangesNothing
from foureyes_tools.preview import NOT_OF_ROWS, Kind, Preview, Touch
from foureyes_tools.sql import masking
from foureyes_tools.sql.changes import (
    cutoffs,
    display,
    drift,
    erasing,
    images,
    inexact,
    promises,
    scripts,
    touching,
    undoable,
    warnings,
)
from foureyes_tools.sql.changes.performing import capture_of_simulation
from foureyes_tools.sql.changes.predictions import Prediction
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.changes.simulation import Simulation
from foureyes_tools.sql.ddl import describing
from foureyes_tools.sql.dialects.connection import RECEIPTS, Interrupted
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Inexact, Table
from foureyes_tools.sql.target import Target

_NO_RECEIPTS = f"This account cannot use the table {RECEIPTS}"


def preview(
    target: Target,
    sql: str,
    later: str | None = None,
    *,
    unsure: str | None = None,
    salt: str | None = None,
    describe: bool = True,
    parsed: Sequence[Statement] = (),
) -> Preview:
    """What `sql` would do. It writes to no real table, and holds no lock once it returns.

    `later` says why a later step of a plan has no preview, and `unsure` how an exact preview has proved wrong.
    With the `salt` of an earlier preview, their digests can be compared. Without `describe`, the caller asks the
    server about schema changes. `parsed` spares parsing `sql` again.
    """
    statements = scripts.load(target, sql, parsed)
    scripts.check_masks(target, statements)
    try:
        shown = (
            _without_rows(target, statements, later, later=True)
            if later
            else _preview(target, statements, unsure, salt)
        )
    except Interrupted:
        reason = f"Its rows could not be worked out within {target.limits.write_timeout:g} s."
        shown = _without_rows(target, statements, reason, later=False)
    shown = replace(
        shown,
        statement=sql.strip(),
        database=target.name,
        location=target.location,
        warnings=list(
            dict.fromkeys(
                [
                    *warnings.missing_where(statements),
                    *(each for s in statements for each in s.warnings),
                    *shown.warnings,
                ]
            )
        ),
        plan={**shown.plan, "unsure": unsure, images.KEY: images.new_key()},
    )
    if describe:
        [shown] = describing.described(target, [(list(scripts.in_order(statements)), shown)])
    return erasing.without_undo(target, shown)


def _without_rows(target: Target, statements: Sequence[Statement], reason: str, *, later: bool) -> Preview:
    with connect(target, target.limits.write_timeout) as session:
        session.forbid_writes()
        return _with_receipts(session, inexact.preview(session, statements, reason, count=False, later=later))


def _preview(target: Target, statements: Sequence[Statement], unsure: str | None, salt: str | None) -> Preview:
    with connect(target, target.limits.write_timeout, purpose="preview") as session:
        session.forbid_writes()
        if any(statement.category in ("write", "schema") for statement in statements):
            session.require_writable()
        scripts.have_checked(session, statements)
        try:
            if any(statement.category != "write" for statement in statements):
                raise Inexact(NOT_OF_ROWS)
            if unsure:
                raise Inexact(f"Its exact preview did not hold when it ran, so that was rolled back. {unsure}")
            shown = _exact(Simulation(session, statements, locking=False), statements, salt)
        except Inexact as reason:
            shown = inexact.preview(session, statements, str(reason), count=True)
        return _with_receipts(session, shown)


def _exact(simulation: Simulation, statements: Sequence[Statement], salt: str | None) -> Preview:
    session, predictions = simulation.session, simulation.predictions
    salt = salt or masking.new_salt(session.target, near_secrets=bool(session.tables_with_secrets()))
    changes = display.changes_of(session, (row for prediction in predictions for row in prediction.effects))
    hidden = warnings.about_row_security(session, statements)
    if not changes:
        matched = any(
            prediction.spared or prediction.effects or prediction.write.event == "insert" for prediction in predictions
        )
        why = "no row would be added or get another value" if matched else "no row matches"
        raise ChangesNothing(" ".join([f"This would change nothing: {why}.", *hidden, "Nothing ran."]))
    fired = warnings.fired_by(session, predictions)
    triggers, cut_offs = warnings.about_triggers(session, fired), cutoffs.plan_of(session, predictions, salt)
    shown = Preview(
        display.summary_of(changes),
        changes=changes,
        touches=_touches(session, predictions),
        warnings=[
            *warnings.about_predictions(session, predictions),
            *triggers,
            *hidden,
            *[cutoffs.WARNING] * bool(cut_offs),
        ],
        fires_triggers=warnings.any_known(session, fired),
        exactly_once=True,
        plan={
            "salt": salt,
            "digests": drift.digests_of(simulation.overlay, salt),
            "triggers": triggers,
            "cut_offs": cut_offs,
        },
    )
    capture = capture_of_simulation(simulation)
    return promises.completed(undoable.foreseen_by_rows(simulation, shown), capture)


def _touches(session: ChangeSession, predictions: Sequence[Prediction]) -> list[Touch]:
    kinds: dict[Table, list[Kind]] = {}
    for prediction in predictions:
        kinds.setdefault(prediction.write.table, []).extend(prediction.write.statement.kinds)
        for effect in prediction.effects.values():
            kinds.setdefault(effect.row.table, []).append(effect.event)
    changed = {row for prediction in predictions for row in prediction.effects}
    written = [
        Touch(table.name, list(dict.fromkeys(found)), sum(row.table == table for row in changed))
        for table, found in kinds.items()
    ]
    return written + touching.read_by(session, [prediction.write for prediction in predictions])


def _with_receipts(session: ChangeSession, shown: Preview) -> Preview:
    if not shown.exactly_once:
        return shown
    if session.can_keep_receipts():
        return replace(shown, warnings=[*shown.warnings, *session.receipt_warnings()])
    return replace(
        shown,
        exactly_once=False,
        no_undo=shown.no_undo or f"{_NO_RECEIPTS}, which holds the undo images.",
        warnings=[*shown.warnings, f"{_NO_RECEIPTS}, so this runs at most once. Run `foureyes doctor`."],
    )
