"""Where the preview of a change starts. A script that cannot be one transaction becomes a plan of steps."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

from foureyes_tools.errors import ChangesNothing
from foureyes_tools.preview import Preview
from foureyes_tools.sql import masking
from foureyes_tools.sql.changes import display, erasing, previewing, scripts
from foureyes_tools.sql.changes.session import ChangeSession, connect
from foureyes_tools.sql.changes.touching import TouchedTables
from foureyes_tools.sql.ddl import describing
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target

_AFTER_OTHER_STEPS = "Its rows cannot be worked out before the steps ahead of it have run."


def preview_change(target: Target, sql: str) -> Preview:
    """For SQL that someone wrote. What fits in one transaction gets no steps."""
    parsed = scripts.parse_with_files(target, sql)
    # Thorough, because a preview runs the statement's functions before anyone has approved them.
    statements = scripts.resolve(target, parsed, thorough=True)
    changes = [each for each in statements if each.is_change]
    if len(statements) == 1 or all(each.category == "write" for each in changes):
        return previewing.preview(target, sql, parsed=parsed)
    with connect(target, target.limits.write_timeout) as session:
        session.forbid_writes()
        groups = list(_groups(session, statements))
        if len(groups) > 1:
            # A slip in a late step would otherwise be found with the first ones applied.
            for change in changes[1:]:
                _check_syntax(session, change)
        reached = [_reach_of(session, group) for group in groups] if len(groups) > 1 else []
        unset = list(_settings_without_effect(session, statements))
    if len(groups) == 1:
        shown = previewing.preview(target, sql, parsed=parsed)
        return replace(shown, warnings=[*shown.warnings, *unset])
    masking.check_script(target, statements)
    steps = []
    for number, text in enumerate(_texts(groups)):
        apart = all(_are_apart(reached[number], earlier) for earlier in reached[:number])
        steps.append(_step(target, text, apart=apart))
    steps = describing.described(target, list(zip(groups, steps, strict=True)))
    steps = [erasing.without_undo(target, step) for step in steps]
    return _plan(target, sql, steps, [*(warning for each in statements for warning in each.warnings), *unset])


def _groups(session: ChangeSession, statements: Sequence[Statement]) -> Iterator[list[Statement]]:
    """A checking query stays with the change before it, and a setting goes with the change after it."""
    group: list[Statement] = []
    for statement in statements:
        last = next((each for each in reversed(group) if each.is_change), None)
        if last and statement.is_change and any(scripts.runs_alone(session, each) for each in (last, statement)):
            end = next(at for at in range(len(group), 0, -1) if group[at - 1].category != "setting")
            yield group[:end]
            group = group[end:]
        group.append(statement)
    yield group


def _texts(groups: Sequence[Sequence[Statement]]) -> Iterator[str]:
    """Each step has a connection of its own, so it starts by setting again what the earlier ones set."""
    carried: list[Statement] = []
    lost: set[str] = set()
    for group in groups:
        for statement in group:
            if used := statement.uses & lost:
                raise Refused(
                    f"@{min(used)} would lose its value, because the script runs in steps with a connection each. "
                    "Set it after the schema change, or write its value out."
                )
            lost -= statement.assigns
        yield ";\n".join(each.text for each in (*carried, *group))
        for statement in group:
            constant = not (statement.tables or statement.calls or statement.uses)
            clock = re.search(r"(?i)\b(current_|utc_|localtime)", statement.text)
            if statement.category == "setting" and (not statement.assigns or (constant and not clock)):
                carried.append(statement)
                lost -= statement.assigns
            else:
                lost |= statement.assigns


def _settings_without_effect(session: ChangeSession, statements: Sequence[Statement]) -> Iterator[str]:
    names: list[str] = []
    for statement in statements if session.dialect.scripting.sets_locally else ():
        names += [each.name for each in statement.settings]
        if names and scripts.runs_alone(session, statement):
            yield f"Setting {display.listing(names)} has no effect on a statement that runs outside a transaction."
            return


def _check_syntax(session: ChangeSession, statement: Statement) -> None:
    try:
        session.check(replace(statement, category="schema"), plain=not statement.calls - {"values", "in"})
    except session.driver_error as error:
        if session.dialect.is_syntax_error(error) or session.trouble(error) != "statement":
            raise


def _reach_of(session: ChangeSession, group: Sequence[Statement]) -> set[str | None]:
    touched = TouchedTables(session, [each for each in group if each.is_change])
    names = {touch.table and touch.table.casefold() for touch in touched.touches}
    names |= {name.casefold() for each in group for name in each.tables}
    # A trigger may write any table, and a function may be one that an earlier step defines.
    fires = any(session.triggers(table) for table in touched.fired)
    return names | {None} if fires or any(each.code != () for each in group) else names


def _are_apart(one: set[str | None], other: set[str | None]) -> bool:
    return None not in one | other and not one & other


def _step(target: Target, sql: str, *, apart: bool) -> Preview:
    if not apart:
        return previewing.preview(target, sql, later=_AFTER_OTHER_STEPS, describe=False)
    try:
        return previewing.preview(target, sql, describe=False)
    except ChangesNothing:
        # In a migration, a row change that matches nothing is no reason to refuse the rest.
        return previewing.preview(target, sql, later="It would change no row as things stand.")


def _plan(target: Target, sql: str, steps: Sequence[Preview], of_script: Sequence[str]) -> Preview:
    warnings = [
        f"It runs in {len(steps)} steps, because they cannot share a transaction. If one fails, those before it stay.",
        *of_script,
        *(warning for step in steps for warning in step.warnings),
    ]
    lasting = [str(number) for number, step in enumerate(steps, 1) if step.no_undo]
    return Preview(
        display.listing([step.summary for step in steps], "; "),
        statement=sql.strip(),
        database=target.name,
        location=target.location,
        changes=[change for step in steps for change in step.changes],
        touches=[touch for step in steps for touch in step.touches],
        warnings=list(dict.fromkeys(warnings)),
        fires_triggers=any(step.fires_triggers for step in steps),
        inexact=next((step.inexact for step in steps if step.inexact), None),
        no_undo=f"foureyes cannot take back step {display.listing(lasting)}." if lasting else None,
        stoppable=any(step.stoppable for step in steps),
        steps=steps,
    )
