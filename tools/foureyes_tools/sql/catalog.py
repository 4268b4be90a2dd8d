"""The tables, views and columns of a database, and which columns hold masked values."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.lexer import mentions
from foureyes_tools.sql.names import OWN_PREFIX, TableName
from foureyes_tools.sql.target import Target


@dataclass(eq=False)
class Column:
    name: str
    type: str
    nullable: bool
    in_star: bool
    generated_from: str | None
    masked: bool
    refers_to: str | None = None


@dataclass(eq=False)
class Relation:
    schema: str
    name: str
    on_path: bool
    """It needs no schema before its name."""
    view: str | None
    """None for a table, and empty for a view whose definition the account may not see."""
    system: bool
    columns: list[Column] = field(default_factory=list)

    @property
    def label(self) -> str:
        return self.name if self.on_path else f"{self.schema}.{self.name}"

    def column(self, name: str) -> Column | None:
        return next((column for column in self.columns if column.name.casefold() == name.casefold()), None)


class Catalog:
    """As one account sees it at one moment."""

    def __init__(self, target: Target, session: ReadSession) -> None:
        dialect = DIALECTS[target.dialect]
        self._by_name: dict[str, list[Relation]] = {}
        relations = {}
        for schema, name, on_path, view in session.tables():
            relations[schema, name] = Relation(schema, name, on_path, view, schema in dialect.system_schemas)
            self._by_name.setdefault(name.casefold(), []).append(relations[schema, name])
        for schema, table, name, declared, nullable, in_star, generated_from in session.columns():
            if relation := relations.get((schema, table)):
                masked = (
                    bool(target.masked) and name in dialect.value_columns
                    if relation.system
                    else target.is_masked(table, name) or target.is_masked(f"{schema}.{table}", name)
                )
                relation.columns.append(Column(name, declared, nullable, in_star, generated_from, masked))
        self.relations = [
            relation
            for _, relation in sorted(relations.items())
            if not relation.system and not relation.name.casefold().startswith(OWN_PREFIX)
        ]
        """The user's own, in a stable order."""
        _spread_masks([*self._references(session), *self._inherited(session), *self._generated()])

    def find(self, table: TableName) -> Relation | None:
        candidates = [
            relation
            for relation in self._by_name.get(table.name.casefold(), ())
            if (relation.schema.casefold() == table.schema.casefold() if table.schema else relation.on_path)
        ]
        candidates.sort(key=lambda relation: (relation.name != table.name, relation.schema != table.schema))
        return candidates[0] if candidates else None

    def _references(self, session: ReadSession) -> Iterator[tuple[Column, Column]]:
        for schema, table, name, parent_schema, parent_table, parent_name in session.references():
            child, parent = self._at(schema, table), self._at(parent_schema, parent_table)
            if child and parent and (column := child.column(name)):
                column.refers_to = f"{parent.label}.{parent_name}"
                if referred := parent.column(parent_name):
                    yield referred, column

    def _inherited(self, session: ReadSession) -> Iterator[tuple[Column, Column]]:
        for schema, table, parent_schema, parent_table in session.inheritance():
            child, parent = self._at(schema, table), self._at(parent_schema, parent_table)
            for column in child.columns if child else ():
                if parent and (same := parent.column(column.name)):
                    yield from ((same, column), (column, same))

    def _generated(self) -> Iterator[tuple[Column, Column]]:
        for relation in self.relations:
            for column in relation.columns:
                if text := column.generated_from:
                    yield from ((other, column) for other in relation.columns if mentions(text, other.name))

    def _at(self, schema: str, table: str) -> Relation | None:
        return self.find(TableName((schema,), table))


def _spread_masks(flows: list[tuple[Column, Column]]) -> None:
    """A column that the server fills from a masked one is masked too."""
    while reached := [sink for source, sink in flows if source.masked and not sink.masked]:
        for column in reached:
            column.masked = True
