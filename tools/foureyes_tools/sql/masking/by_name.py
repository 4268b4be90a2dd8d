"""Which columns of a query's result hold a secret, going by names alone. It asks no catalog and refuses nothing."""

import re
from collections.abc import Iterator, Sequence

from sqlglot import exp

from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target


def secrets_in_result(target: Target, statement: Statement, columns: Sequence[str]) -> set[int]:
    tree = statement.tree
    if statement.explains or isinstance(tree, exp.Describe | exp.Show):
        return set()
    names, found = _Names(target, statement), set[int]()
    for selected in _select_lists(tree):
        placed = _by_place(selected, len(columns))
        for at, name in enumerate(columns):
            if names.reaches(placed[at]) if at in placed else names.holds(name):
                found.add(at)
    return found


class _Names:
    """Those of secret columns, and those that the statement gives to what it computes from one."""

    def __init__(self, target: Target, statement: Statement) -> None:
        self._target, tree = target, statement.tree
        self._tables = list(statement.tables) or [""]
        nodes = list(tree.walk()) if tree else []
        self._sources = [(each.alias_or_name, each.name) for each in nodes if isinstance(each, exp.Table)]
        given = list(_given_names(nodes))
        self._given: set[str] = set()
        while new := {name.casefold() for name, value in given if self.reaches(value)} - self._given:
            self._given |= new

    def holds(self, name: str, qualifier: str = "") -> bool:
        tables = [table for alias, table in self._sources if alias.casefold() == qualifier.casefold()]
        # A server may call a column `count(token)`.
        is_plain = re.fullmatch(r"[\w $-]+", name) is not None
        is_secret = is_plain and any(self._target.is_secret(table, name) for table in tables or self._tables)
        return is_secret or name.casefold() in self._given

    def reaches(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Column):
            return self.holds(node.name, node.table)
        if isinstance(node, exp.Count | exp.Predicate):
            return False
        return any(map(self.reaches, node.expressions if isinstance(node, exp.Select) else node.iter_expressions()))


def _given_names(nodes: Sequence[exp.Expr]) -> Iterator[tuple[str, exp.Expr]]:
    yield from ((each.alias, each.this) for each in nodes if isinstance(each, exp.Alias))
    for query in (each for each in nodes if isinstance(each, exp.CTE | exp.Subquery)):
        for selected in _select_lists(query.this):
            # The first branch of a UNION names the columns of all.
            names = query.alias_column_names or [each.output_name for each in _select_lists(query.this)[0]]
            pairs = zip(names, selected, strict=False)
            yield from ((name, value) for name, value in pairs if name and name != value.output_name)


def _select_lists(tree: exp.Expr | None) -> list[list[exp.Expr]]:
    if isinstance(tree, exp.SetOperation):
        return [*_select_lists(tree.this), *_select_lists(tree.expression)]
    if isinstance(tree, exp.Subquery):
        return _select_lists(tree.this)
    return [tree.expressions if isinstance(tree, exp.Select) else []]


def _by_place(selected: Sequence[exp.Expr], width: int) -> dict[int, exp.Expr]:
    """A star has an unknown width, so what follows one is counted from the end."""
    stars = [at for at, each in enumerate(selected) if isinstance(each, exp.Star | exp.Column) and each.is_star]
    if not stars:
        return dict(enumerate(selected)) if len(selected) == width else {}
    last = selected[stars[-1] + 1 :]
    return {**dict(enumerate(selected[: stars[0]])), **dict(enumerate(last, width - len(last)))}
