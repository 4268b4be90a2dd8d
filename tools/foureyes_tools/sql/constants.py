"""Which columns of a result hold numbers that the statement spells out, rather than reads or counts."""

from collections.abc import Sequence

from sqlglot import exp

from foureyes_tools.sql.statements import Statement

_DEEPEST = 20


def constant_columns(statement: Statement, columns: Sequence[str]) -> set[str]:
    """In any of their rows. A zero only fills a gap and a one is there to be added up, so neither counts."""
    tree = statement.tree
    if not isinstance(tree, exp.Query):
        return set()
    tracer = _Tracer(tree)
    if tree.is_star:
        return {name for name in columns if any(tracer.in_sources(each, name, "", 0) for each in _branches(tree))}
    return {name for at, name in enumerate(columns) if tracer.in_output(tree, at, 0)}


class _Tracer:
    def __init__(self, tree: exp.Expr) -> None:
        self._ctes = {each.alias.casefold(): each for each in tree.find_all(exp.CTE)}

    def in_output(self, query: exp.Expr, at: int, depth: int) -> bool:
        for branch in _branches(query):
            if isinstance(branch, exp.Values):
                values = [(row.expressions or [row])[at : at + 1] for row in branch.expressions]
            elif not branch.is_star:
                values = [branch.expressions[at : at + 1]]
            else:
                sources, values = _sources(branch), []
                if len(sources) == len(branch.expressions) == 1 and self.in_output(sources[0], at, depth):
                    return True
            numbers = (each for row in values for each in row if not _is_zero_or_one(each))
            if any(self._is_constant(each, branch, depth) for each in numbers):
                return True
        return False

    def in_sources(self, select: exp.Expr, name: str, qualifier: str, depth: int) -> bool:
        """Whether a subquery, a WITH or a VALUES of this SELECT gives it such a column."""
        if depth > _DEEPEST:
            return False
        for source in _sources(select):
            if qualifier and source.alias_or_name.casefold() != qualifier.casefold():
                continue
            named = self._ctes.get(source.name.casefold()) if isinstance(source, exp.Table) else source
            query = named.this if isinstance(named, exp.CTE) else named
            if named is None or query is None or _is_recursive(named) or not (branches := _branches(query)):
                continue
            names = [each.casefold() for each in named.alias_column_names or _names(branches[0])]
            if name.casefold() in names and self.in_output(query, names.index(name.casefold()), depth + 1):
                return True
            if any(each.is_star and self.in_sources(each, name, "", depth + 1) for each in branches):
                return True
        return False

    def _is_constant(self, node: exp.Expr, select: exp.Expr, depth: int) -> bool:
        if isinstance(node, exp.Literal | exp.Null):
            return True
        if isinstance(node, exp.Column):
            return self.in_sources(select, node.name, node.table, depth)
        if isinstance(node, exp.Subquery):
            return self.in_output(node, 0, depth)
        # SUM(1) and SUM(CASE …) count rows, and a function of the database may read any.
        counts = isinstance(node, exp.Sum | exp.Avg) and not isinstance(node.this, exp.Column)
        if counts or isinstance(node, exp.Count | exp.Window | exp.Anonymous | exp.Predicate):
            return False
        if isinstance(node, exp.Case):
            parts = [*(each.args["true"] for each in node.args["ifs"]), node.args.get("default") or exp.Null()]
        elif isinstance(node, exp.If):
            parts = [node.args["true"], node.args.get("false") or exp.Null()]
        else:
            parts = [each for each in node.iter_expressions() if not isinstance(each, exp.DataType | exp.Identifier)]
        is_flag = isinstance(node, exp.Case | exp.If) and all(map(_is_zero_or_one, parts))
        return bool(parts) and not is_flag and all(self._is_constant(each, select, depth) for each in parts)


def _branches(query: exp.Expr) -> list[exp.Expr]:
    if isinstance(query, exp.SetOperation):
        return [*_branches(query.this), *_branches(query.expression)]
    if isinstance(query, exp.Subquery):
        return _branches(query.this)
    return [query] if isinstance(query, exp.Select | exp.Values) else []


def _sources(select: exp.Expr) -> list[exp.Expr]:
    return [each.this for each in select.iter_expressions() if isinstance(each, exp.From | exp.Join)]


def _names(branch: exp.Expr) -> list[str]:
    if isinstance(branch, exp.Values):
        return [f"column{at + 1}" for at in range(len(branch.expressions[0].expressions))]
    return [each.output_name for each in branch.expressions]


def _is_recursive(named: exp.Expr) -> bool:
    """Its first branch starts a count, such as a depth."""
    return isinstance(named, exp.CTE) and any(each.name == named.alias for each in named.find_all(exp.Table))


def _is_zero_or_one(node: exp.Expr) -> bool:
    value = node.unalias()
    value = value.this if isinstance(value, exp.Cast | exp.Neg) else value
    return isinstance(value, exp.Null) or (isinstance(value, exp.Literal) and value.name in ("0", "0.0", "1", "1.0"))
