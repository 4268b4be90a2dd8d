"""What a preview needs to know about a table. It is read afresh for every preview and apply, never cached."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from foureyes_tools.sql.lexer import names_in, scan

Value = str | None
"""A stored value as text that loses nothing. Only its session can turn it into SQL or show it."""
Image = dict[str, Value]
Values = tuple[Value, ...]
Event = Literal["insert", "update", "delete"]
EVENTS: tuple[Event, ...] = ("insert", "update", "delete")
REVERSE: dict[Event, Event] = {"insert": "delete", "update": "update", "delete": "insert"}
PASSIVE = ("RESTRICT", "NO ACTION")
"""The rules of a foreign key that change no row."""


class Inexact(Exception):
    """The rows cannot be shown exactly. The message is the sentence that the card shows."""


class TableId(NamedTuple):
    schema: str
    """Empty for wherever the server looks by default."""
    name: str


@dataclass(frozen=True)
class Column:
    name: str
    type: str
    nullable: bool = True
    generated: str | None = None
    """The expression, for a generated column."""
    serial: bool = False
    """The server numbers it."""
    unknown_default: bool = False
    """Its default is a clock value, or differs from one call to the next."""
    large: bool = False
    on_update: bool = False
    listed: bool = True
    """An INSERT without a column list gives it a value."""
    referable: bool = True
    """A foreign key could refer to it."""
    default: str = ""
    """Its default, where that could read other columns."""
    charset: str = ""
    """Its character set, if some of its texts do not survive a trip through Unicode."""


@dataclass(frozen=True)
class Unique:
    expressions: Sequence[str]
    columns: Sequence[str] = ()
    """Empty unless the index is on whole columns and covers every row."""
    predicate: str | None = None
    separate: bool = False
    """It is not part of the table's own definition."""
    operators: Sequence[str] = ()
    """Of an exclusion constraint: what makes two values clash, in place of `=`."""
    nulls_clash: bool = False

    @property
    def definition(self) -> str:
        return " ".join([*self.expressions, self.predicate or ""])


@dataclass(frozen=True)
class ForeignKey:
    child: TableId
    columns: tuple[str, ...]
    parent: TableId
    referenced: tuple[str, ...]
    on_delete: str
    on_update: str
    """Like `on_delete`, in the standard's words: CASCADE, SET NULL, SET DEFAULT, RESTRICT or NO ACTION."""
    deferred: bool = False
    enforced: bool = True
    """The server is known to look for a parent with equal values."""
    flaw: str | None = None
    """What keeps a preview from following its actions, to follow "A foreign key of T" in a sentence."""


@dataclass(frozen=True)
class Trigger:
    name: str
    events: frozenset[str]
    sets: frozenset[str] = frozenset()
    """The columns of its own row that it assigns, in lower case."""
    opaque: bool = False
    """It may change or skip its row in a way that cannot be read from its body."""
    body: str | None = None
    """The code that it runs, or None if that is hidden or not SQL."""


@dataclass(frozen=True)
class Table:
    id: TableId
    sql: str = field(compare=False)
    columns: Mapping[str, Column] = field(default_factory=dict, compare=False)
    key: Sequence[str] = field(default=(), compare=False)
    uniques: Sequence[Unique] = field(default=(), compare=False)
    parents: Sequence[ForeignKey] = field(default=(), compare=False)
    flaw: str | None = field(default=None, compare=False)
    """What keeps its rows from being previewed, to follow its name in a sentence."""
    is_view: bool = field(default=False, compare=False)
    has_rules: bool = field(default=False, compare=False)
    """PostgreSQL's rules, which rewrite a statement."""
    has_row_security: bool = field(default=False, compare=False)
    """It applies to this account."""
    has_inheritance: bool = field(default=False, compare=False)
    readable: bool = field(default=True, compare=False)
    transactional: bool = field(default=True, compare=False)
    definition: str = field(default="", compare=False)
    checks: Sequence[str] = field(default=(), compare=False)
    """Text that names every column that a check reads."""
    partial_uniques: bool = field(default=False, compare=False)
    """Its partitions have unique keys that `uniques` does not list."""
    narrowed: bool = field(default=False, compare=False)
    """`columns` leaves out those that a request can neither read nor change."""

    @property
    def name(self) -> str:
        return self.id.name

    @property
    def stored_columns(self) -> list[str]:
        return [name for name, column in self.columns.items() if column.generated is None]

    @property
    def stamped_columns(self) -> set[str]:
        return {name for name, column in self.columns.items() if column.on_update}

    def require_exact(self) -> None:
        if self.flaw:
            raise Inexact(f"{self.name} {self.flaw}.")
        if not self.key:
            raise Inexact(f"{self.name} has no primary key or unique key without NULLs, so rows cannot be told apart.")

    def key_of(self, image: Image) -> Values:
        return values_of(image, self.key)

    def named(self, names: Iterable[str]) -> set[str]:
        """The columns that these names could mean, in any case."""
        folded = {name.casefold() for name in names}
        return {name for name in self.columns if name.casefold() in folded}

    def spelt(self, name: str) -> str:
        return name if name in self.columns else min(self.named([name]), default=name)

    def derived_from(self, columns: Iterable[str]) -> set[str]:
        """These columns, and the generated ones that depend on them."""
        found = set(columns)
        while more := {
            name
            for name, column in self.columns.items()
            if name not in found and column.generated and any(may_mention(column.generated, each) for each in found)
        }:
            found |= more
        return found


def values_of(image: Image, columns: Iterable[str]) -> Values:
    return tuple(image[name] for name in columns)


def differing(one: Image, other: Image) -> set[str]:
    """Compared here and not in SQL, where a collation may call 'Ann' and 'ANN ' the same."""
    return {name for name in one if name in other and one[name] != other[name]}


def may_mention(sql: str, name: str) -> bool:
    """Looser than `lexer.mentions`: the words of the name may stand apart, so that no quoting hides it."""
    return names_in(name) <= names_in(sql)


def without_comments(code: str, grammar: re.Pattern[str]) -> str:
    return "".join(" " if token.kind == "comment" else token.text for token in scan(code, grammar))


def choose_key(uniques: Sequence[Unique], columns: Mapping[str, Column]) -> Sequence[str]:
    """The first unique key that every row has. The primary key is listed first."""
    for unique in uniques:
        if unique.columns and not any(columns[name].nullable or columns[name].generated for name in unique.columns):
            return unique.columns
    return ()


def assigned_in(body: str, pattern: str) -> frozenset[str]:
    return frozenset(name.strip('`"[]').casefold() for name in re.findall(pattern, body, re.IGNORECASE))
