"""Which columns a name in a query could mean.

Where the server would pick one of several, all of them count. A mistake then masks too much, never too little.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from foureyes_tools.sql.lexer import loosely
from foureyes_tools.sql.masking.refusals import untraceable


def key_of(name: str) -> str:
    # SQLite tells a repeated column name apart by adding `:1`.
    return re.sub(r":\d+$", "", loosely(name))


@dataclass(frozen=True)
class TracedColumn:
    """A column of a table or of a query's result."""

    key: str
    """Empty where the server makes up a name, which is allowed only for what is not masked."""
    origin: str | None = None
    """The masked column that its values come from."""
    stored: bool = False
    """Its values are that column's own: none computed, and none added by a UNION."""
    in_star: bool = True
    of_server: bool = False
    """It is masked because it can quote a row, as the text of another connection's statement can."""


def named(value: TracedColumn, key: str) -> TracedColumn:
    # The servers trim, shorten or replace other names, and the column could then be read under its new one.
    plain = key == key.strip() and key.isprintable() and 0 < len(key.encode()) < 60 and key not in ("true", "false")
    if value.origin and not plain:
        untraceable(value.origin, "a result column without a plain name. Give it one with AS")
    return replace(value, key=key)


@dataclass(frozen=True)
class ResultShape:
    fields: Sequence[TracedColumn] = ()
    exact: bool = True
    """Otherwise the order is not known, and there may be further columns that are not masked."""

    @property
    def origin(self) -> str | None:
        return next((each.origin for each in self.fields if each.origin), None)


UNKNOWN = ResultShape(exact=False)


@dataclass(frozen=True)
class FromItem:
    key: str
    shape: ResultShape


@dataclass
class Cte:
    shape: ResultShape | None = None
    """None until its query has been traced."""
    read_early: bool = False


@dataclass
class Scope:
    parent: "Scope | None" = None
    sources: list[FromItem] = field(default_factory=list)
    aliases: list[TracedColumn] = field(default_factory=list)
    ctes: dict[str, Cte] = field(default_factory=dict)
    merges_columns: bool = False
    """USING or NATURAL moves columns about in `*`, each server in its own way."""

    def chain(self) -> Iterator["Scope"]:
        yield self
        if self.parent:
            yield from self.parent.chain()

    def visible(self, key: str = "") -> list[FromItem]:
        return [source for scope in self.chain() for source in scope.sources if key in ("", source.key)]

    def cte(self, key: str) -> Cte | None:
        return next((scope.ctes[key] for scope in self.chain() if key in scope.ctes), None)

    def resolve(self, table: str, key: str) -> TracedColumn | None:
        found = [each for source in self.visible(table) for each in source.shape.fields if each.key == key]
        if not table:
            found += [each for scope in self.chain() for each in scope.aliases if each.key == key]
        if not found:
            return None
        # A source with columns whose names are not known could have one of this name too.
        certain = all(s.shape.exact and all(each.key for each in s.shape.fields) for s in self.visible(table))
        stored = certain and all(each.stored for each in found)
        return TracedColumn(
            key, ResultShape(found).origin, stored, of_server=all(each.of_server for each in found if each.origin)
        )

    def lacks(self, key: str) -> bool:
        """Whether it is certain that no column has this name."""
        sources = self.visible()
        known = all(each.shape.exact and all(field.key for field in each.shape.fields) for each in sources)
        return known and not self.resolve("", key) and not self.visible(key)

    def origin_in(self, table: str = "") -> str | None:
        """A masked column of the named source, or of any."""
        return next((source.shape.origin for source in self.visible(table) if source.shape.origin), None)
