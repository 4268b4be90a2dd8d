"""The statements that take a schema change back.

They come from the server's own definitions before and after each statement, so they have the names that it chose and
whatever else it did, such as making an index for a foreign key.
"""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic import TypeAdapter

from foureyes_tools.results import Applied
from foureyes_tools.sql import lexer
from foureyes_tools.sql.ddl.commands import Action, Command
from foureyes_tools.sql.ddl.findings import DdlFinding
from foureyes_tools.sql.dialects.ddl import Part, Parts, SchemaChanges
from foureyes_tools.sql.tables import TableId

KEY = "inverse"
_DROP_ORDER = ["foreign key", "constraint", "index", "column"]
_NOTHING_CHANGED = "It changed nothing, so there is nothing to undo."


@dataclass
class Watched:
    """What must be as the change left it, on one table."""

    table: TableId
    whole: bool = False
    keys: list[str] = field(default_factory=list)
    columns: list[str] = field(default_factory=list)
    """New columns. Whatever is built on one would go with it."""
    digests: dict[str, str] = field(default_factory=dict)

    def now(self, server: SchemaChanges) -> dict[str, str]:
        return {
            key: hashlib.sha256(part.definition.encode()).hexdigest()[:16]
            for key, part in server.parts(self.table).items()
            if self.whole or key in self.keys or any(_is_over(part, column) for column in self.columns)
        }


@dataclass
class Inverse:
    statements: list[str] = field(default_factory=list)
    watched: list[Watched] = field(default_factory=list)

    def changed_since(self, server: SchemaChanges) -> Iterator[str]:
        for each in self.watched:
            then, now = each.digests, each.now(server)
            if each.whole and bool(then) != bool(now):
                yield f"{each.table.name} is gone" if then else f"there is a {each.table.name} again"
                continue
            for key in sorted(then.keys() | now.keys()):
                if then.get(key) != now.get(key):
                    how = "is gone" if key not in now else "is new" if key not in then else "has another definition"
                    yield f"{key} of {each.table.name} {how}"


def inverse_of(applied: Applied) -> Inverse:
    return _INVERSE.validate_python(applied.receipt[KEY])


def why_none(findings: Sequence[DdlFinding], *, with_other_changes: bool) -> str | None:
    """What the card says beforehand. None if there will be an undo."""
    if any(finding.losses for finding in findings):
        return "foureyes keeps no copy of the data that it removes."
    if with_other_changes:
        return "It mixes a schema change with other changes, of which foureyes keeps no copy."
    if all(finding.already_there for finding in findings):
        return _NOTHING_CHANGED
    if all(map(_has_inverse, findings)):
        return None
    return "Undo is for adding a table, column, index or constraint, dropping an index or constraint, and renames."


class Recorder:
    """Works out the inverse of a script as its statements run."""

    def __init__(self, server: SchemaChanges, *, atomic: bool, online: bool) -> None:
        """`online`: an index is to be built or dropped without blocking writes."""
        self._server, self._atomic, self._online = server, atomic, online
        self._statements: list[str] = []
        self._watched: dict[TableId, Watched] = {}
        self._gap: str | None = None

    @contextmanager
    def around(self, command: Command) -> Iterator[None]:
        server = self._server
        subjects = [(action, server.table_of(action)) for action in command.actions]
        before = {table: server.parts(table) for _, table in subjects if table}
        yield
        with self._after_the_change():
            if renames := [(action, table) for action, table in subjects if table and _is_rename(action)]:
                self._renamed(renames, before)
                return
            for table, parts in before.items():
                self._compare(command, table, parts, server.parts(table))

    def result(self) -> tuple[dict[str, object], str | None]:
        """For the outcome: its receipt, and why there is no undo after all."""
        with self._after_the_change():
            for each in self._watched.values():
                each.digests = each.now(self._server)
        if self._gap or not self._statements:
            return {}, self._gap or _NOTHING_CHANGED
        inverse = Inverse(self._statements, list(self._watched.values()))
        return {KEY: _INVERSE.dump_python(inverse, mode="json")}, None

    @contextmanager
    def _after_the_change(self) -> Iterator[None]:
        """Outside a transaction the change has happened, so a failure here must not be reported as its failure."""
        try:
            yield
        except Exception:
            if self._atomic:
                raise
            self._gap = "Its result could not be read afterwards."

    def _watch(self, table: TableId) -> Watched:
        return self._watched.setdefault(table, Watched(table))

    def _renamed(self, renames: Sequence[tuple[Action, TableId]], before: dict[TableId, Parts]) -> None:
        server, back = self._server, []
        for action, table in renames:
            if action.kind == "table":
                renamed = table._replace(name=action.new_name)
                if before[table] or table in self._watched:
                    self._watch(table).whole = self._watch(renamed).whole = True
                    back.append((renamed, "table", action.new_name, action.name))
                continue
            # PostgreSQL renames a constraint along with its index.
            kind = "constraint" if action.kind == "index" else action.kind
            if part := server.find(before[table], kind, action.name):
                watched = self._watch(table)
                watched.keys += [server.key(part.kind, name) for name in (action.name, action.new_name)]
                watched.columns += [action.new_name] * (part.name in watched.columns)
                back.append((table, action.kind, action.new_name, part.name))
        if back:
            self._statements[:0] = server.renamed_back(back[::-1])

    def _compare(self, command: Command, table: TableId, before: Parts, after: Parts) -> None:
        server = self._server
        if command.form == "create table":
            if after and not before:
                self._watch(table).whole = True
                self._statements.insert(0, f"DROP TABLE {server.sql(table)}")
            return
        # Someone else may have changed the table while we waited for its lock.
        named = {token.name.casefold() for token in command.tokens} - {table.name.casefold(), ""}
        primary = command.has("PRIMARY") or any(action.verb == "drop" for action in command.actions)

        def is_ours(part: Part) -> bool:
            if part.kind == "column" or part.name.casefold() in named:
                return part.name.casefold() in named
            columns = (each.name for each in after.values() if each.kind == "column" and each.name.casefold() in named)
            unnamed = any(_is_over(part, column) for column in columns) or (primary and part.name == "PRIMARY")
            return part.kind in _DROP_ORDER and unnamed

        differing = [key for key in {**before, **after} if before.get(key) != after.get(key)]
        altered = [key for key in differing if key in before and key in after and before[key].kind == "column"]
        drop = [after[key] for key in differing if key in after and key not in altered and is_ours(after[key])]
        add = [before[key] for key in differing if key in before and key not in altered and is_ours(before[key])]
        columns = [before[key] for key in altered if command.has("PRIMARY KEY")]
        if not drop and not add:
            return
        watched = self._watch(table)
        watched.keys += [server.key(part.kind, part.name) for part in (*drop, *add, *columns)]
        watched.columns += [part.name for part in drop if part.kind == "column"]
        drop.sort(key=lambda part: _DROP_ORDER.index(part.kind))
        add.sort(key=lambda part: -_DROP_ORDER.index(part.kind))
        self._statements[:0] = server.restored(table, drop, add, columns, online=self._online)


def _is_over(part: Part, column: str) -> bool:
    if part.kind == "column":
        return False
    return lexer.mentions(part.definition.partition("(")[2].partition(" REFERENCES ")[0], column)


def _is_rename(action: Action) -> bool:
    """A change of type gets this far only if its trial showed nothing but a new name."""
    return action.verb in ("rename", "retype")


def _has_inverse(finding: DdlFinding) -> bool:
    command, retyped = finding.command, finding.effect.retyped if finding.effect else {}
    actions = [action for action in command.actions if action.verb != "option"]
    if not actions or finding.dependents.blocking or command.has("IGNORE|OR REPLACE TABLE|INHERITS|PARTITION OF"):
        return False
    if command.form == "create table":
        return not command.has("SELECT|AS (TABLE|VALUES|EXECUTE)")
    if all(map(_is_rename, actions)):
        same = [old.definition == new.definition and old.name != new.name for old, new in retyped.values()]
        retypes = [action for action in actions if action.verb == "retype" and not action.has("FIRST|AFTER")]
        only_names = all(same) and len(same) == len(retypes) == sum(action.verb == "retype" for action in actions)
        return only_names and len({action.kind == "table" for action in actions}) == 1
    return not command.has("PARTITION") and all(
        action.kind in _DROP_ORDER and (action.verb == "add" or (action.verb == "drop" and action.kind != "column"))
        for action in actions
    )


_INVERSE = TypeAdapter(Inverse)
