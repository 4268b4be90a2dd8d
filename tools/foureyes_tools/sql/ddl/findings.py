"""Asking the server about each schema statement of a script. It changes no real table, and locks none for writing."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from foureyes_tools.sql import lexer
from foureyes_tools.sql.changes.display import listing
from foureyes_tools.sql.ddl import data
from foureyes_tools.sql.ddl.commands import Command, command_of, is_schema_change
from foureyes_tools.sql.ddl.data import Loss, Size
from foureyes_tools.sql.dialects.ddl import Blocker, CannotWork, DdlEffect, Dependents, NotAsked, SchemaChanges, Trial
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import TableId

_MAY_FREE_AN_OBJECT = r"(?i)\b(drop|replace|rename|detach|inherit)\b"
_MAKES_UNNAMED_OBJECTS = r"(?i)\b(extension|cascade|schema)\b"


@dataclass
class DdlFinding:
    command: Command
    sizes: dict[TableId, Size] = field(default_factory=dict)
    """Of its tables that are there already."""
    effect: DdlEffect | None = None
    not_asked: str | None = None
    safer: str | None = None
    dependents: Dependents = field(default_factory=Dependents)
    losses: list[Loss] = field(default_factory=list)
    obstacles: list[str] = field(default_factory=list)
    invalid_index: TableId | None = None
    already_there: bool = False
    blockers: Sequence[Blocker] = ()
    settled: bool = True
    """No earlier statement of the script names its tables, so what was counted will hold when it runs."""


def findings_of(
    server: SchemaChanges, script: Sequence[Statement], refused: Collection[str], *, of_undo: bool
) -> list[DdlFinding | None]:
    """One for each statement, and None for those that are no schema change. Raises `CannotWork`."""
    dialect = server.session.dialect
    findings = [
        _from_catalog(server, command_of(statement, dialect), script[:at], of_undo=of_undo)
        if is_schema_change(statement, dialect)
        else None
        for at, statement in enumerate(script)
    ]
    with server.trial() as trial:
        for statement, finding in zip(script, findings, strict=True):
            if finding:
                _try(server, trial, finding, refused)
            elif _is_unforeseeable(statement):
                trial.faithful = False
    for finding in findings:
        if finding and finding.effect and finding.sizes and not of_undo:
            finding.safer = server.safer(finding.command, finding.effect)
    return findings


def dependents_of(server: SchemaChanges, command: Command) -> Dependents:
    found = server.dependents(command)
    own = server.tables_of(command) if command.form in ("drop", "truncate") and command.actions[0].on_table else []
    names = {table.name for table in own}
    children = {
        f"a foreign key of {key.child.name}"
        for table in filter(None, map(server.session.table, own))
        for key in server.session.children(table)
        if key.child.name not in names
    }
    if command.form in server.checks_children:
        found.blocking += sorted(children)
    elif command.form == "drop" and not found.blocking:
        found.naming += sorted(children)
    return found


def _is_unforeseeable(statement: Statement) -> bool:
    return statement.opaque or any(setting.sort == "meaning" for setting in statement.settings)


def _from_catalog(
    server: SchemaChanges, command: Command, earlier: Sequence[Statement], *, of_undo: bool
) -> DdlFinding:
    finding = DdlFinding(command)
    changes = [each for each in earlier if each.is_change]
    definitions = " ".join(each.text for each in changes if each.category != "write")
    anything = any(each.opaque for each in changes) or bool(re.search(_MAKES_UNNAMED_OBJECTS, definitions))

    def is_settled(name: str) -> bool:
        # An index that an earlier statement makes may get its name from its table.
        return not anything and not any(lexer.mentions(definitions, each) for each in (name, *_prefixes(name)))

    finding.settled = not anything and not any(
        lexer.mentions(each.text, action.subject.name) for each in changes for action in command.actions
    )
    with server.attempting():
        server.check(command, is_settled)
    finding.dependents.known = not any(action.verb == "drop" for action in command.actions)
    with server.attempting():
        finding.dependents = dependents_of(server, command)
    blocking = finding.dependents.blocking
    if blocking and not (command.cascades and server.session.target.dialect == "postgres"):
        if not anything and not re.search(_MAY_FREE_AN_OBJECT, definitions):
            raise CannotWork(f"{listing(blocking)} {'depends' if len(blocking) == 1 else 'depend'} on it")
        blocking.clear()
    with server.attempting():
        _about_tables(server, finding, of_undo=of_undo)
    return finding


def _prefixes(name: str) -> list[str]:
    generated = re.search(r"_(idx|p?key|seq|excl)\d*$", name)
    return [name[:at] for at, letter in enumerate(name) if letter == "_" and at and generated]


def _about_tables(server: SchemaChanges, finding: DdlFinding, *, of_undo: bool) -> None:
    command = finding.command
    tables = {table: parts for table in server.tables_of(command) if (parts := server.parts(table))}
    finding.sizes = {table: data.size_of(server, table) for table in tables}
    finding.invalid_index = server.invalid_index(command)
    for action in command.actions:
        table = server.table_of(action)
        if table is None or table not in tables:
            continue
        size = finding.sizes[table]
        if action.verb == "add" and command.has("IF NOT EXISTS") and len(command.actions) == 1:
            there = action.kind == "table" or server.find(tables[table], action.kind, action.name)
            finding.already_there = bool(there) and finding.settled
        if loss := data.loss_by(server, action, size, beyond_default=of_undo):
            finding.losses.append(loss)
        if finding.settled:
            finding.obstacles += data.obstacles(server, command, action, size)
    if tables and not finding.already_there:
        finding.blockers = [each for each in server.blockers([command]) if each.certain and (each.seconds or 0) >= 1]


def _try(server: SchemaChanges, trial: Trial, finding: DdlFinding, refused: Collection[str]) -> None:
    session = server.session
    try:
        finding.effect = trial.run(finding.command, refused)
    except NotAsked as reason:
        finding.not_asked = str(reason)
    except session.driver_error as error:
        trouble = session.trouble(error)
        if trouble in ("connection", "timeout"):
            raise
        denied = trouble == "login" or re.search("(?i)denied", str(error))
        finding.not_asked = (
            "another connection has locked the table"
            if trouble == "lock"
            else "this account may not make an empty copy of the table"
            if denied
            else "it did not run on an empty copy of the table"
        )
    if finding.not_asked:
        trial.faithful = False
