"""Which columns of a query's result hold a secret, going by names alone. It asks no catalog and refuses nothing."""

import re
from collections.abc import Callable, Iterator, Sequence

from sqlglot import exp

from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.target import Target


def secrets_in_result(target: Target, statement: Statement, columns: Sequence[str]) -> set[int]:
    tree, tables = statement.tree, [name.rpartition(".")[2] for name in statement.tables] or [""]
    aliases = list(tree.find_all(exp.Alias)) if tree else []
    carriers: set[str] = set()

    def is_named(name: str) -> bool:
        listed_as_safe = any(target.is_unmasked(table, name) for table in tables)
        return not listed_as_safe and any(target.is_secret(table, name) for table in tables)

    def carries(node: exp.Expr) -> bool:
        if isinstance(node, exp.Column):
            return node.name.casefold() in carriers or is_named(node.name)
        if isinstance(node, exp.Count | exp.Predicate):
            return False
        return any(map(carries, node.expressions if isinstance(node, exp.Select) else node.iter_expressions()))

    while new := {each.alias.casefold() for each in aliases if carries(each.this)} - carriers:
        carriers |= new
    # `count(*) AS token` is no secret, and nor is the column that a server calls `count(token)`.
    chosen = {each.alias.casefold() for each in aliases}
    found = {
        at
        for at, name in enumerate(columns)
        if name.casefold() in carriers
        or (name.casefold() not in chosen and re.fullmatch(r"[\w $-]+", name) and is_named(name))
    }
    for selected in _select_lists(tree):
        found.update(_places(selected, len(columns), carries))
    return found


def _select_lists(tree: exp.Expr | None) -> list[list[exp.Expr]]:
    if isinstance(tree, exp.SetOperation):
        return [*_select_lists(tree.this), *_select_lists(tree.expression)]
    if isinstance(tree, exp.Subquery):
        return _select_lists(tree.this)
    return [tree.expressions] if isinstance(tree, exp.Select) else []


def _places(selected: Sequence[exp.Expr], width: int, carries: Callable[[exp.Expr], bool]) -> Iterator[int]:
    """A star has an unknown width, so what follows one is counted from the end."""
    stars = [at for at, each in enumerate(selected) if isinstance(each, exp.Star | exp.Column) and each.is_star]
    for at in (at for at, each in enumerate(selected) if carries(each)):
        if not stars or at < stars[0]:
            yield at
        elif at > stars[-1]:
            yield width - len(selected) + at
