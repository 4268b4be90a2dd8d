"""Following masked columns through a statement, to the columns of its result."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from sqlglot import exp

from foureyes_tools.sql import lexer
from foureyes_tools.sql.dialects.base import Dialect
from foureyes_tools.sql.lexer import Token
from foureyes_tools.sql.masking.activity import TRIM_NAMES, looks_for_server_words, may_stay_unnamed, trimmed_column
from foureyes_tools.sql.masking.expressions import compared_with, is_assignment, is_constant, keeps_value, positions_in
from foureyes_tools.sql.masking.refusals import Misuse, untraceable
from foureyes_tools.sql.masking.scopes import UNKNOWN, Cte, FromItem, ResultShape, Scope, TracedColumn, key_of, named
from foureyes_tools.sql.names import TableName, table_name
from foureyes_tools.sql.refusal import Refused

_ROW_IDS = {"rowid", "_rowid", "_rowid_", "oid"}
_QUERIES = (exp.Query, exp.DML)


class Tracer:
    """For one statement or one view. Whatever it does not understand near a masked column, it refuses."""

    def __init__(
        self,
        dialect: Dialect,
        shape_of: Callable[[TableName], ResultShape | None],
        *,
        in_view: bool,
        trusts_variables: bool,
    ) -> None:
        self._dialect, self._shape_of, self._in_view = dialect, shape_of, in_view
        self._trusts_variables = trusts_variables
        self._double_quoted: set[int] = set()
        self._or_may_join = False
        self._seen: list[FromItem] = []
        self._clean_aliases: set[int | None] = set()
        self.compares = False
        """Whether a masked column stands anywhere but in a select list."""

    def trace(self, tree: exp.Expr, tokens: Sequence[Token]) -> ResultShape:
        self._double_quoted = {token.start for token in tokens if token.text[0] == '"'}
        self._or_may_join = self._dialect.has_ambiguous_pipes and " | | " in lexer.shape_of(tokens)
        shape = self._query(tree, Scope())
        self._account_for(tokens, tree)
        return shape

    def _account_for(self, tokens: Sequence[Token], tree: exp.Expr) -> None:
        """sqlglot can lose a column: to a keyword in `date_trunc(email, now())`, to an alias in `UNIQUE email`."""
        origins = {
            each.key: each.origin for source in self._seen for each in source.shape.fields if each.origin and each.key
        }
        origins |= {source.key: source.shape.origin for source in self._seen if source.key and source.shape.origin}
        parsed = {identifier.meta.get("start") for identifier in tree.find_all(exp.Identifier)} - self._clean_aliases
        for before, token, after in zip(tokens, tokens[1:], [*tokens[2:], tokens[0]], strict=False):
            keyword = (
                after.text == "("
                or before.word in ("::", "AS")
                or (before.word == "@" and self._dialect.scripting.has_variables)
            )
            if (origin := origins.get(self._key(token))) and token.start not in parsed and not keyword:
                untraceable(origin, f"this use of {token.text}")

    def _query(self, node: exp.Expr, outer: Scope) -> ResultShape:
        scope, mark = self._with(node, outer), len(self._seen)
        if isinstance(node, exp.Select):
            shape = self._select(node, Scope(scope))
        elif isinstance(node, exp.Insert | exp.Update | exp.Delete | exp.Merge):
            shape = self._write(node, Scope(scope))
        elif isinstance(node, exp.Subquery | exp.SetOperation):
            shape = self._query(node.this, scope)
            if isinstance(node, exp.SetOperation):
                shape = _combine(node, shape, self._query(node.expression, scope))
            # What follows the brackets or the last branch can name columns from within any of them.
            self._clauses(
                node, Scope(scope, [*self._seen[mark:], FromItem("", shape)]), shape, done={"this", "expression"}
            )
        elif isinstance(node, exp.Values):
            self._check(node.expressions, scope)
            shape = ResultShape([TracedColumn("")] * len(node.expressions[0].expressions))
        else:
            raise Refused(f"This database has masked columns, which cannot be traced through this {node.key}.")
        self._seen.append(FromItem("", shape))
        return shape

    def _with(self, node: exp.Expr, outer: Scope) -> Scope:
        scope = Scope(outer)
        ctes = node.args["with_"].expressions if node.args.get("with_") else []
        for cte in ctes:
            key = self._key(cte.args["alias"].this)
            if scope.cte(key) or self._shape_of(TableName((), cte.alias)):
                raise Refused(f"This reads masked columns, so give the WITH query {cte.alias} a name of its own.")
            scope.ctes[key] = Cte()
        for cte, entry in zip(ctes, scope.ctes.values(), strict=True):
            entry.shape = self._renamed(self._query(cte.this, scope), cte)
            if entry.read_early and entry.shape.origin:
                untraceable(entry.shape.origin, "a recursive WITH query")
        return scope

    def _select(self, select: exp.Select, scope: Scope) -> ResultShape:
        later = self._sources([select.args.get("from_"), *(select.args.get("joins") or ())], scope)
        shape = self._project(select.expressions, scope)
        self._check(later, scope)
        distinct = select.args.get("distinct")
        if distinct and not distinct.args.get("on") and shape.origin:
            raise Misuse(shape.origin, "selected with DISTINCT, which sorts")
        self._clauses(select, scope, shape, done={"expressions", "from_", "joins", "into", "locks"})
        return shape

    def _clauses(self, node: exp.Expr, scope: Scope, shape: ResultShape, done: set[str]) -> None:
        self._check((part for part in node.iter_expressions() if part.arg_key not in {*done, "with_"}), scope)
        distinct = node.args.get("distinct")
        terms = [
            node.args.get("order"),
            node.args.get("group"),
            isinstance(distinct, exp.Expr) and distinct.args.get("on"),
        ]
        for at in (position for term in terms if term for position in positions_in(term)):
            if not shape.origin:
                break
            if at is None or not shape.exact:
                untraceable(shape.origin, "a column's number in ORDER BY or GROUP BY. Use its name")
            if origin := ResultShape(shape.fields[at : at + 1]).origin:
                raise Misuse(origin, "sorted or grouped by")

    def _write(self, write: exp.Expr, scope: Scope) -> ResultShape:
        mark, done = len(self._seen), {"this", "from_", "using", "tables", "returning"}
        if isinstance(write, exp.Insert):
            done |= {"expression", "conflict"}
            if write.expression and (origin := self._query(write.expression, scope).origin):
                raise Misuse(origin, "copied")
            table = write.this.this if isinstance(write.this, exp.Schema) else write.this
            # In `INSERT INTO t AS a (x, y)` the list is of columns to fill, not of new names.
            row = self._table(table, scope)
            new_names = {"excluded", self._alias(table), self._alias(write.expression or table), self._key(table.this)}
            scope.sources += [FromItem(key, row) for key in new_names if key]
            self._seen += scope.sources
        else:
            using = write.args.get("using") or []
            items = [write.this, write.args.get("from_"), *(using if isinstance(using, list) else [using])]
            self._check(self._sources(items, scope), scope)
        self._clauses(write, scope, UNKNOWN, done)
        if conflict := write.args.get("conflict"):
            # MySQL lets ON DUPLICATE KEY UPDATE read the tables of the SELECT.
            self._clauses(conflict, Scope(scope, self._seen[mark:]), UNKNOWN, {"conflict_keys", "constraint"})
        returning = write.args.get("returning")
        return self._project(returning.expressions, scope) if returning else ResultShape()

    def _sources(self, items: Iterable[exp.Expr | None], scope: Scope) -> list[exp.Expr]:
        """Add the items of FROM to the scope. Returns what can be checked only once they are all there."""
        later: list[exp.Expr] = []
        for item in filter(None, items):
            if isinstance(item, exp.From | exp.Join):
                later += self._sources([item.this], scope)
                later += self._join(item, scope)
                continue
            if isinstance(item, exp.Subquery) and _is_join(item.this):
                later += self._sources([item.this], scope)
                if item.alias and (origin := scope.origin_in()):
                    untraceable(origin, "an alias for a join in brackets")
            else:
                later += self._source(item, scope)
            later += self._sources(item.args.get("joins") or (), scope)
        return later

    def _join(self, join: exp.Expr, scope: Scope) -> list[exp.Expr]:
        if join.args.get("method") and (origin := scope.origin_in()):
            untraceable(origin, "a NATURAL join. Use ON")
        for name in join.args.get("using") or ():
            shared = scope.resolve("", self._key(name))
            if shared and shared.origin:
                self.compares = True
                if not shared.stored:
                    raise Misuse(shared.origin, "joined to a column that is not masked")
        scope.merges_columns |= bool(join.args.get("method") or join.args.get("using"))
        return [part for part in join.iter_expressions() if part.arg_key not in ("this", "using")]

    def _source(self, item: exp.Expr, scope: Scope) -> list[exp.Expr]:
        lateral = isinstance(item, exp.Lateral) and isinstance(item.this, exp.Subquery)
        key, handled = self._alias(item), {"alias", "joins", "this"}
        if lateral or isinstance(item, exp.Subquery):
            shape = self._query(item.this, scope if lateral else Scope(scope.parent))
            if lateral and not key:
                item, key = item.this, self._alias(item.this)
        elif isinstance(item, exp.Table) and table_name(item, self._dialect):
            shape, key = self._table(item, scope), key or self._key(item.parts[-1])
            handled |= {"db", "catalog", "hints", "indexed", "partition"}
        else:
            shape, handled = UNKNOWN, {"alias", "joins", "db"}
        scope.sources.append(FromItem(key, self._renamed(shape, item)))
        self._seen.append(scope.sources[-1])
        return [part for part in item.iter_expressions() if part.arg_key not in handled]

    def _table(self, table: exp.Table, scope: Scope) -> ResultShape:
        name = table_name(table, self._dialect)
        if name and not name.qualifiers and (cte := scope.cte(key_of(name.name))):
            cte.read_early |= cte.shape is None
            return cte.shape or UNKNOWN
        shape = self._shape_of(name) if name else None
        if shape is None:
            raise Refused(f"This database has masked columns, and {table.name} is not a table that foureyes can see.")
        return shape

    def _renamed(self, shape: ResultShape, node: exp.Expr) -> ResultShape:
        """Apply the column list of `AS t (a, b)`."""
        alias = node.args.get("alias")
        names = alias.columns if isinstance(alias, exp.TableAlias) else []
        if not names:
            return shape
        if not shape.exact:
            return untraceable(shape.origin, "a list of new column names") if shape.origin else UNKNOWN
        fields = [each for each in shape.fields if each.in_star]
        renamed = [named(each, self._key(name)) for each, name in zip(fields, names, strict=False)]
        return ResultShape([*renamed, *fields[len(renamed) :], *(each for each in shape.fields if not each.in_star)])

    def _project(self, items: Sequence[exp.Expr], scope: Scope) -> ResultShape:
        fields: list[TracedColumn] = []
        exact = True
        for item in items:
            if isinstance(item, exp.Star) or (isinstance(item, exp.Column) and isinstance(item.this, exp.Star)):
                starred = self._star(item, scope)
                fields += starred.fields
                exact &= starred.exact
                continue
            trimmed = self._trimmed(item.unalias(), scope)
            if trimmed and may_stay_unnamed(item):
                made_up = [key_of(each.sql_name()) for each in item.find_all(exp.Func)]
                scope.aliases += [replace(trimmed, key=key) for key in (*made_up, *TRIM_NAMES)]
                fields.append(trimmed)
                continue
            value = trimmed or self._value(item.unalias(), scope)
            if isinstance(item, exp.Alias):
                value = named(value, self._key(item.args["alias"]))
                if value.origin:
                    scope.aliases.append(value)
                else:
                    self._clean_aliases.add(item.args["alias"].meta.get("start"))
            fields.append(named(value, value.key))
        return ResultShape(fields, exact)

    def _star(self, star: exp.Expr, scope: Scope) -> ResultShape:
        table = self._key(star.args.get("table"))
        sources = scope.visible(table) if table else scope.sources
        fields = [each for source in sources for each in source.shape.fields if each.in_star]
        certain = len(sources) == 1 if table else not scope.merges_columns
        return ResultShape(fields, certain and all(source.shape.exact for source in sources))

    def _trimmed(self, node: exp.Expr, scope: Scope) -> TracedColumn | None:
        column = trimmed_column(node)
        value = self._column(column, replace(scope, aliases=[])) if column else None
        return TracedColumn("", value.origin) if value and value.origin and value.of_server else None

    def _value(self, node: exp.Expr, scope: Scope) -> TracedColumn:
        if isinstance(node, exp.Column):
            return self._column(node, replace(scope, aliases=[]))
        if isinstance(node, exp.Subquery):
            return TracedColumn("", self._query(node, scope).origin)
        try:
            self._check([node], scope)
        except Misuse as misuse:
            # A view's owner may compute from a masked column. The result is masked, and the view stays usable.
            if not self._in_view or node.find(exp.Explode, exp.Unnest, exp.Anonymous, exp.GenerateSeries):
                raise
            return TracedColumn("", misuse.origin)
        return TracedColumn("")

    def _column(self, column: exp.Expr, scope: Scope) -> TracedColumn:
        table, key = self._key(column.args.get("table")), self._key(column.this)
        found = scope.resolve(table, key) if key else None
        if found and (found.origin or table or scope.resolve(key, key)):
            return found
        # PostgreSQL reads `c` as the whole row, and `c.to_json` as `to_json(c)`.
        if (origin := scope.origin_in(table or key)) and (not found or self._dialect.reads_fields_as_calls):
            if not table or not key:
                raise Misuse(origin, "read as part of a whole row")
            if self._dialect.reads_fields_as_calls or all(source.shape.exact for source in scope.visible(table)):
                raise Refused(f"{column.sql()} is not a column. Its table has masked columns, so check the name.")
        if not found and key in _ROW_IDS and (origin := scope.origin_in(table)):
            untraceable(origin, f"{key}, which can stand for another column")
        return found or TracedColumn("")

    def _check(self, nodes: Iterable[exp.Expr], scope: Scope) -> None:
        """Refuse every use of a masked column in these expressions, except those that `compared_with` allows."""
        pending = list(nodes)
        while pending:
            node = pending.pop()
            if isinstance(node, exp.Column):
                self._check_column(node, scope)
            elif isinstance(node, exp.EQ) and is_assignment(node):
                pending += [] if keeps_value(node) else [node.expression]
                pending += [part for bracket in node.this.find_all(exp.Bracket) for part in bracket.expressions]
            elif isinstance(node, _QUERIES) and isinstance(node.parent, exp.When):
                pending += [part for part in node.iter_expressions() if part.arg_key != "this"]
            elif isinstance(node, _QUERIES):
                self._check_subquery(node, scope)
            elif isinstance(node, exp.Identifier):
                self._check_bare_name(node, scope)
            elif isinstance(node, exp.Star) and not isinstance(node.parent, exp.Count) and scope.origin_in():
                raise Misuse(str(scope.origin_in()), "read as part of a whole row")
            elif isinstance(node, exp.Table):
                self._source(node, inner := Scope(scope))
                if origin := inner.sources[0].shape.origin:
                    untraceable(origin, "this use of its table")
            elif not isinstance(node, exp.TableAlias):
                pending += node.iter_expressions()

    def _check_column(self, column: exp.Column, scope: Scope) -> None:
        value = self._column(column, scope)
        # Under PIPES_AS_CONCAT, which a change keeps, `'m' > '' || email = 1` asks whether the email sorts before 'm'.
        if value.origin and self._or_may_join and column.find_ancestor(exp.Or):
            untraceable(value.origin, "||, whose meaning depends on sql_mode. Write OR or CONCAT()")
        if not value.origin or (value.of_server and looks_for_server_words(column)):
            return
        self.compares = True
        others = compared_with(column)
        if others is None:
            sorts = isinstance(column.parent, exp.Ordered | exp.Group)
            raise Misuse(value.origin, "sorted or grouped by" if sorts else f"used in {_around(column)}")
        for other in others:
            if not self._is_one_value(other, scope) and not (value.stored and self._is_stored(other, scope)):
                raise Misuse(value.origin, "compared with a value that is computed or read from elsewhere")

    def _is_one_value(self, node: exp.Expr, scope: Scope) -> bool:
        """A constant, or a name that can only be one: a variable, or SQLite's string in double quotes."""
        if isinstance(node, exp.Parameter):
            return self._dialect.scripting.has_variables and not node.root().find(exp.PropertyEQ)
        if not isinstance(node, exp.Column) or node.table:
            return is_constant(node)
        key = self._key(node.this)
        is_text = self._dialect.reads_names_as_text and node.this.meta.get("start") in self._double_quoted
        aliases = {self._key(each.args["alias"]) for each in node.root().find_all(exp.Alias)}
        return (is_text or self._trusts_variables) and scope.lacks(key) and key not in aliases | _ROW_IDS

    def _is_stored(self, node: exp.Expr, scope: Scope) -> bool:
        """Comparing with any other column would let a generated list of guesses name the values."""
        if isinstance(node, exp.Subquery):
            shape = self._query(node, scope)
            return shape.exact and all(each.stored for each in shape.fields)
        return isinstance(node, exp.Column) and self._column(node, scope).stored

    def _check_subquery(self, query: exp.Expr, scope: Scope) -> None:
        test = query.parent
        if isinstance(test, exp.In) and query.arg_key == "query" and self._is_stored(test.this, scope):
            return  # Checked with the masked column on its left.
        origin = self._query(query, scope).origin
        if origin and not isinstance(test, exp.Exists):
            raise Misuse(origin, "handed by a subquery to an expression")

    def _check_bare_name(self, name: exp.Identifier, scope: Scope) -> None:
        """sqlglot does not always see a column: it reads `f(email -> 'x')` as a lambda, for one."""
        key = self._key(name)
        found = scope.resolve("", key)
        if origin := (found and found.origin) or scope.origin_in(key):
            raise Misuse(origin, f"used in {_around(name)}")

    def _alias(self, node: exp.Expr) -> str:
        alias = node.args.get("alias")
        return self._key(alias.this if isinstance(alias, exp.TableAlias) else alias)

    def _key(self, name: exp.Expr | Token | None) -> str:
        if name is None or isinstance(name, exp.Star):
            return ""
        quoted = name.kind == "quoted" if isinstance(name, Token) else bool(name.args.get("quoted"))
        return key_of(self._dialect.fold(name.name, quoted=quoted))


def _combine(operation: exp.SetOperation, left: ResultShape, right: ResultShape) -> ResultShape:
    origin = left.origin or right.origin
    if not origin:
        return left
    if not isinstance(operation, exp.Union) or operation.args.get("distinct"):
        raise Misuse(origin, f"selected with {operation.key.upper()}, which sorts and compares. Use UNION ALL")
    if not (left.exact and right.exact and len(left.fields) == len(right.fields)):
        untraceable(origin, "this UNION. Name the columns of both sides")
    pairs = zip(left.fields, right.fields, strict=True)
    return ResultShape([named(TracedColumn("", a.origin or b.origin, a.stored and b.stored), a.key) for a, b in pairs])


def _is_join(node: exp.Expr) -> bool:
    return isinstance(node, exp.Table) or (
        isinstance(node, exp.Subquery) and bool(node.args.get("joins") or node.alias or _is_join(node.this))
    )


def _around(node: exp.Expr) -> str:
    text = (node.parent or node).sql()
    return text if len(text) < 60 else f"{text[:60]}…"
