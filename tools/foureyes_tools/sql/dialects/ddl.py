"""What each dialect supplies for schema changes."""

import re
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from foureyes_tools.errors import ToolError
from foureyes_tools.sql import lexer
from foureyes_tools.sql.ddl.commands import Action, Command, Name
from foureyes_tools.sql.dialects.changing import ChangeSession
from foureyes_tools.sql.tables import TableId

Work = Literal["instant", "scans", "rewrites", "in place"]
"""in place: the server did not let on whether that is a scan or a rewrite."""
Blocks = Literal["nothing", "writes", "reads and writes"]
_CONSTANT = r"(?i)(?:'(?:[^'\\]|'')*'|-?\d+(?:\.\d+)?|true|false)(?:::[\w \"]+(?:\([\d,]+\))?)?"


@dataclass(frozen=True)
class Part:
    """A column, index, constraint, foreign key or trigger of a table."""

    kind: str
    name: str
    definition: str
    type: str = ""
    default: str | None = None
    generated: bool = False
    extras: Sequence[str] = ()
    """Statements that give it back what its definition leaves out, such as a comment."""

    @property
    def constant_default(self) -> str | None:
        return self.default if self.default and re.fullmatch(_CONSTANT, self.default) else None


Parts = Mapping[str, Part]
"""By `SchemaChanges.key`. Empty if there is no such table."""


@dataclass(frozen=True)
class DdlEffect:
    work: Work
    blocks: Blocks
    options: str = ""
    """MySQL's ALGORITHM and LOCK."""
    others: str = ""
    """A sentence about the other tables that it locks."""
    retyped: Mapping[str, tuple[Part, Part]] = field(default_factory=dict)
    """Columns before and after, by their old names."""


@dataclass
class Dependents:
    dropped: list[str] = field(default_factory=list)
    """They go with it."""
    blocking: list[str] = field(default_factory=list)
    """The server refuses while they are there, unless it is told to cascade."""
    naming: list[str] = field(default_factory=list)
    """They name it, and the server would leave them broken."""
    known: bool = True


class Blocker(NamedTuple):
    connection: int
    account: str | None
    client: str | None
    state: str | None
    seconds: float | None
    certain: bool = True

    def __str__(self) -> str:
        age = "" if self.seconds is None else f"open for {self.seconds:,.0f} s"
        about = ", ".join(filter(None, (self.account, (self.client or "")[:40], self.state, age)))
        return f"{'' if self.certain else 'probably '}connection {self.connection}{f' ({about})' if about else ''}"


class NotAsked(Exception):
    """The server could not be asked. The message follows "because"."""


class CannotWork(ToolError):
    def __init__(self, why: str) -> None:
        super().__init__(f"This cannot work: {why.rstrip('.')}. Nothing ran.")


class Trial(ABC):
    """Runs a script's statements in turn on empty copies of their tables."""

    def __init__(self) -> None:
        self.faithful = True
        """The copies have followed every statement so far, so an error on them would happen for real."""

    @abstractmethod
    def run(self, command: Command, refused: Collection[str]) -> DdlEffect | None:
        """None for what is about no table. `refused`: the options that the real table has turned down.

        Raises `NotAsked`, `CannotWork` or the driver's error.
        """


class SchemaChanges(ABC):
    sees_blockers_with: ClassVar[str] = ""
    """The grant that shows who holds a lock."""
    checks_children: ClassVar[Collection[str]] = ()
    """The forms of command that the server refuses on a table that a foreign key refers to."""

    def __init__(self, session: ChangeSession) -> None:
        self.session = session

    def key(self, kind: str, name: str) -> str:
        return f"{kind} {name.casefold()}"

    def keyed(self, parts: Sequence[Part]) -> Parts:
        return {self.key(part.kind, part.name): part for part in parts}

    def find(self, parts: Parts, kind: str, name: str) -> Part | None:
        """DROP CONSTRAINT also takes a foreign key, and on MySQL a unique index."""
        kinds = ("constraint", "foreign key", "index") if kind == "constraint" else (kind,)
        return next((parts[key] for each in kinds if (key := self.key(each, name)) in parts), None)

    def resolve(self, name: Name) -> TableId:
        """Where the table is, or would be created."""
        return TableId("", name.name)

    def table_of(self, action: Action) -> TableId | None:
        return self.resolve(action.subject) if action.on_table else None

    def tables_of(self, command: Command) -> list[TableId]:
        if not command.actions:
            return [self.resolve(Name("", name, 0, 0)) for name in command.statement.tables[:1]]
        return list(dict.fromkeys(filter(None, map(self.table_of, command.actions))))

    def sql(self, table: TableId) -> str:
        return ".".join(self.session.quote(part) for part in table if part)

    def check(self, command: Command, is_settled: Callable[[str], bool]) -> None:  # noqa: B027
        """Raise `CannotWork` for what a copy cannot show. `is_settled`: no earlier statement can affect that name."""

    def sweep(self) -> None:  # noqa: B027
        """Drop the copies that a crashed preview has left."""

    def shows_every_row(self, table: TableId) -> bool:
        return True

    def safer(self, command: Command, effect: DdlEffect) -> str | None:
        return None

    def invalid_index(self, command: Command) -> TableId | None:
        """What a failed build has left under the name that this creates."""
        return None

    def blockers(self, commands: Sequence[Command]) -> list[Blocker]:
        """Those who hold a lock that the commands need, oldest first."""
        return []

    def lock(self, tables: Sequence[TableId]) -> None:  # noqa: B027
        """Keep others from writing until the change is made, if the account may."""

    def with_options(self, command: Command, options: str) -> str:
        return command.text

    def refuses_options(self, error: BaseException) -> bool:
        return False

    def renamed(self, table: TableId, kind: str, old: str, new: str) -> str:
        quote = self.session.quote
        what = "" if kind == "table" else f"{kind.upper()} {quote(old)} "
        return f"ALTER TABLE {self.sql(table)} RENAME {what}TO {quote(new)}"

    def renamed_back(self, renames: Sequence[tuple[TableId, str, str, str]]) -> list[str]:
        """Each is (table, kind, name now, name before)."""
        return [self.renamed(*each) for each in renames]

    @contextmanager
    def attempting(self) -> Iterator[None]:
        """For a look-up that the card can do without."""
        try:
            yield
        except self.session.driver_error as error:
            if self.session.trouble(error) not in ("statement", "lock", "login"):
                raise

    @abstractmethod
    def parts(self, table: TableId) -> Parts: ...

    @abstractmethod
    def size(self, table: TableId) -> tuple[int | None, int | None]:
        """The server's estimate of the rows, and the bytes with indexes and partitions."""

    @abstractmethod
    def trial(self) -> AbstractContextManager[Trial]: ...

    @abstractmethod
    def dependents(self, command: Command) -> Dependents: ...

    @abstractmethod
    def differs(self, column: Part, constant: str) -> str:
        """The condition that a column holds anything but that constant."""

    @abstractmethod
    def wait_briefly(self, blockers: Sequence[Blocker]) -> None:
        """Shorten the wait for a lock, since the application queues behind us meanwhile."""

    @abstractmethod
    def restored(
        self, table: TableId, drop: Sequence[Part], add: Sequence[Part], columns: Sequence[Part], *, online: bool
    ) -> list[str]:
        """Statements that drop and add these parts, and make `columns` nullable as they were."""


def taken_away(command: Command) -> list[Action]:
    """The actions after which a name no longer works."""
    return [
        action
        for action in command.actions
        if action.verb in ("drop", "rename") or (action.verb == "retype" and action.name != action.new_name)
        if action.kind not in ("index", "constraint", "foreign key")
    ]


def naming(command: Command, code: Sequence[Sequence[str]]) -> list[str]:
    """Of (label, text), those that mention what the command takes away. A column counts beside its table only."""
    gone = {action.name.casefold() for action in command.actions if action.kind != "column"}
    return [
        label
        for label, text in code
        if label.partition(" ")[2].casefold() not in gone
        and any(lexer.mentions(text, a.name) and lexer.mentions(text, a.subject.name) for a in taken_away(command))
    ]


def parts_using(server: SchemaChanges, command: Command) -> list[str]:
    """The indexes and constraints over the columns that it drops."""
    return [
        f"{part.kind} {part.name}"
        for action in command.actions
        if (action.verb, action.kind) == ("drop", "column")
        for part in server.parts(server.resolve(action.subject)).values()
        if part.kind in ("index", "constraint") and lexer.mentions(part.definition.partition("(")[2], action.name)
    ]


def retyped(server: SchemaChanges, command: Command, before: Parts, after: Parts) -> dict[str, tuple[Part, Part]]:
    pairs = (
        (server.find(before, "column", action.name), server.find(after, "column", action.new_name))
        for action in command.actions
        if action.verb == "retype"
    )
    return {old.name: (old, new) for old, new in pairs if old and new}
