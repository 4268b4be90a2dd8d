"""What a statement does with a file's columns: which real column each is compared with, or stored in."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from sqlglot import exp

from foureyes_tools.sql.attached.sheets import Sheet
from foureyes_tools.sql.catalog import Catalog, Column, Relation
from foureyes_tools.sql.dialects.base import Dialect
from foureyes_tools.sql.names import table_name

_COMPARISONS = (exp.EQ, exp.NEQ, exp.NullSafeEQ, exp.NullSafeNEQ, exp.GT, exp.GTE, exp.LT, exp.LTE, exp.Is)
_ARITHMETIC = (exp.Add, exp.Sub, exp.Mul, exp.Div, exp.Sum, exp.Avg, exp.Round, exp.Neg)
_TEXTUAL = (
    *(exp.DPipe, exp.Concat, exp.ConcatWs, exp.GroupConcat, exp.Replace, exp.RegexpReplace, exp.Pad, exp.Trim),
    *(exp.Substring, exp.Left, exp.Right, exp.SplitPart, exp.Lower, exp.Upper, exp.Length, exp.MD5),
    *(exp.Like, exp.ILike, exp.RegexpLike),
)
_KEEPS_TYPE = (exp.Alias, exp.Paren, exp.Max, exp.Min, exp.Any, exp.All, exp.Coalesce, exp.Nullif)
_OF_TEXT: dict[type[exp.Expr], str] = {exp.Lower: "LOWER", exp.Upper: "UPPER", exp.Trim: "TRIM"}


@dataclass(frozen=True)
class UsedColumn:
    """A column of a file or of a real table."""

    source: Sheet | Relation
    name: str
    functions: tuple[str, ...] = ()
    """Those that stand around it, innermost first."""

    @property
    def column(self) -> Column:
        found = self.source.column(self.name) if isinstance(self.source, Relation) else None
        assert found
        return found


@dataclass(frozen=True)
class Pair:
    own: UsedColumn
    real: UsedColumn
    compared: bool
    """Otherwise one is assigned to the other."""
    key: bool
    """They are compared for equality, which picks rows."""


class Usage:
    def __init__(self, tree: exp.Expr, files: Mapping[int, Sheet], catalog: Catalog, dialect: Dialect) -> None:
        """`files` is by the `id` of the table's node."""
        self._tree, self._files, self._catalog, self._dialect = tree, files, catalog, dialect
        self.pairs = list(dict.fromkeys(self._pairs()))
        self.in_arithmetic = self._operands(each for each in tree.find_all(*_ARITHMETIC) if not each.find(exp.Interval))
        casts = (each for each in tree.find_all(exp.Cast) if each.to.is_type(*exp.DataType.TEXT_TYPES))
        with_numbers = (
            each
            for each in tree.find_all(*_COMPARISONS, exp.Between, exp.In)
            if any(operand.is_number for operand in each.iter_expressions())
        )
        textual = self._operands([*tree.find_all(*_TEXTUAL), *casts])
        self.only_as_text = textual - self.in_arithmetic - self._operands(with_numbers)

    def _operands(self, nodes: Iterable[exp.Expr]) -> set[tuple[Sheet | Relation, str]]:
        fields = (self._field(operand) for node in nodes for operand in node.iter_expressions())
        return {(each.source, each.name) for each in fields if each}

    def written(self) -> Iterator[Sheet]:
        for write in self._tree.find_all(exp.DML):
            first = write.this.find(exp.Table) if isinstance(write.this, exp.Expr) else None
            if isinstance(write, exp.Update) and write.this.args.get("joins"):
                sources = [field.source for each in write.expressions if (field := self._field(each.this))]
            elif aliases := {each.name.casefold() for each in write.args.get("tables") or ()}:
                sources = [
                    self._files[id(each)]
                    for each in _sources(write)
                    if id(each) in self._files and _name(each) in aliases
                ]
            else:
                sources = [self._files[id(first)]] if id(first) in self._files else []
            yield from (each for each in sources if isinstance(each, Sheet))

    def lacking(self) -> Iterator[tuple[Sheet, str]]:
        """Columns selected from a file that has none of the name. SQL takes the outer table's, so every row matches."""
        for select in self._tree.find_all(exp.Select):
            sheets = [self._files.get(id(each)) for each in _sources(select)]
            if len(sheets) != 1 or not (sheet := sheets[0]):
                continue
            for item in select.expressions:
                columns = [each for each in item.find_all(exp.Column) if each.parent_select is select]
                own = {name.casefold() for name in sheet.columns}
                if columns and not any(each.table or each.name.casefold() in own for each in columns):
                    yield sheet, columns[0].name

    def _pairs(self) -> Iterator[Pair]:
        for node in self._tree.walk(bfs=False):
            assigns = isinstance(node.parent, exp.Update | exp.OnConflict) and node.arg_key == "expressions"
            compared = not assigns and not isinstance(node, exp.Insert | exp.Coalesce | exp.Case)
            key = compared and isinstance(node, exp.EQ | exp.NullSafeEQ | exp.In | exp.Join)
            for one, other in self._sides(node):
                for own, real in ((one, other), (other, one)):
                    if own and real and isinstance(own.source, Sheet) and isinstance(real.source, Relation):
                        yield Pair(own, real, compared, key)

    def _sides(self, node: exp.Expr) -> Iterator[tuple[UsedColumn | None, UsedColumn | None]]:
        if isinstance(node, _COMPARISONS):
            yield from zip(self._fields(node.this), self._fields(node.expression), strict=False)
        elif isinstance(node, exp.In) and node.args.get("query"):
            for branch in _branches(node.args["query"]):
                yield from zip(self._fields(node.this), self._fields(branch), strict=False)
        elif isinstance(node, exp.In | exp.Coalesce | exp.Between):
            yield from ((self._field(node.this), self._field(each)) for each in node.iter_expressions())
        elif isinstance(node, exp.Join):
            for name in node.args.get("using") or ():
                scope = node.find_ancestor(exp.Select, exp.DML)
                joined = self._within(node.this, name.name)
                yield from ((joined, self._within(each, name.name)) for each in (_sources(scope) if scope else ()))
        elif isinstance(node, exp.Insert) and node.expression and (table := node.this.find(exp.Table)):
            named = [each.name for each in node.this.expressions] or [each.name for each in self._all(table) if each]
            for branch in _branches(node.expression):
                yield from zip([self._within(table, each) for each in named], self._fields(branch), strict=False)

    def _fields(self, node: exp.Expr) -> list[UsedColumn | None]:
        """Of a row, a subquery or a single value."""
        while isinstance(node, exp.Subquery | exp.Paren | exp.Any | exp.All | exp.SetOperation):
            node = node.this
        if not isinstance(node, exp.Tuple | exp.Select):
            return [self._field(node)]
        fields: list[UsedColumn | None] = []
        for item in node.expressions:
            starred = (each for each in _sources(node) if item.text("table").casefold() in ("", _name(each)))
            fields += [field for each in starred for field in self._all(each)] if item.is_star else [self._field(item)]
        return fields

    def _field(self, node: exp.Expr) -> UsedColumn | None:
        if isinstance(node, exp.Subquery | exp.Select):
            return next(iter(self._fields(node)), None)
        if isinstance(node, _KEEPS_TYPE):
            return self._field(node.this)
        if isinstance(node, exp.Case | exp.If):
            branches = [each.args.get("true") for each in node.args.get("ifs", [node])]
            branches.append(node.args.get("default") or node.args.get("false"))
            found = [field for each in branches if each and (field := self._field(each))]
            return min(found, key=lambda field: isinstance(field.source, Relation), default=None)
        if type(node) in _OF_TEXT and len(list(node.iter_expressions())) == 1:
            inner = self._field(node.this)
            return inner and UsedColumn(inner.source, inner.name, (*inner.functions, _OF_TEXT[type(node)]))
        scope = node.find_ancestor(exp.Select, exp.DML) if isinstance(node, exp.Column) else None
        while scope:
            for source in _sources(scope):
                if node.text("table").casefold() in ("", _name(source)) and (field := self._within(source, node.name)):
                    return field
            scope = None if isinstance(scope.parent, exp.CTE) else scope.find_ancestor(exp.Select, exp.DML)
        return None

    def _within(self, source: exp.Expr, name: str) -> UsedColumn | None:
        if query := self._query_of(source):
            aliased = (
                self._field(each) for each in query.expressions if each.alias_or_name.casefold() == name.casefold()
            )
            starred = (self._within(each, name) for each in _sources(query) if query.is_star)
            return next(filter(None, aliased), None) or next(filter(None, starred), None)
        return next((each for each in self._all(source) if each and each.name.casefold() == name.casefold()), None)

    def _all(self, source: exp.Expr) -> list[UsedColumn | None]:
        if sheet := self._files.get(id(source)):
            return [UsedColumn(sheet, name) for name in sheet.columns]
        if query := self._query_of(source):
            return self._fields(query)
        name = table_name(source, self._dialect) if isinstance(source, exp.Table) else None
        relation = name and self._catalog.find(name)
        return [UsedColumn(relation, each.name) for each in relation.columns] if relation else []

    def _query_of(self, source: exp.Expr) -> exp.Select | None:
        """Of a derived table, or of a WITH query that ends before this place and so cannot lead back to it."""
        if isinstance(source, exp.Table) and id(source) not in self._files and not source.db:
            inside = source.find_ancestor(exp.CTE)
            ctes = [each for each in self._tree.find_all(exp.CTE) if each.alias.casefold() == source.name.casefold()]
            earlier = (
                e for e in ctes if not inside or (e.parent is inside.parent and (e.index or 0) < (inside.index or 0))
            )
            source = next(earlier, source)
        return (
            source.this if isinstance(source, exp.Subquery | exp.CTE) and isinstance(source.this, exp.Select) else None
        )


def _branches(query: exp.Expr) -> list[exp.Expr]:
    """Each query of a UNION, or the only one."""
    query = query.unnest()
    return [*_branches(query.this), *_branches(query.expression)] if isinstance(query, exp.SetOperation) else [query]


def _name(source: exp.Expr) -> str:
    return source.alias_or_name.casefold()


def _sources(scope: exp.Expr) -> Iterator[exp.Expr]:
    """The tables and derived tables of one query or change, the changed one first."""
    for key in ("this", "from_", "using", "joins"):
        part = scope.args.get(key)
        for item in part if isinstance(part, list) else [part]:
            source = item.this if isinstance(item, exp.From | exp.Join) else item
            if isinstance(source, exp.Table | exp.Subquery):
                yield source
                yield from (each.this for each in source.args.get("joins") or ())
