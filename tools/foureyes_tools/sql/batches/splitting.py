"""One statement cut by ranges of a key, and the reasons why that could change what it does."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from sqlglot import exp

from foureyes_tools.sql import lexer
from foureyes_tools.sql.batches.indirect import Indirect
from foureyes_tools.sql.changes import rows, volatility
from foureyes_tools.sql.changes.simulation import search_of
from foureyes_tools.sql.changes.unknowns import cuts_off_by_clock, may_write, set_by_triggers
from foureyes_tools.sql.changes.writes import Reference, Write
from foureyes_tools.sql.clauses import top_level
from foureyes_tools.sql.dialects.batches import Batching
from foureyes_tools.sql.lineage import Lineage
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Table, Values

_WHOLE_RESULT = {
    "group": "GROUP BY",
    "having": "HAVING",
    "distinct": "DISTINCT",
    "limit": "LIMIT",
    "offset": "OFFSET",
    "locks": "FOR UPDATE",
}


def refusal(why: str) -> Refused:
    return Refused(f"This cannot run in batches: {why}.")


def require_one_write(statements: Sequence[Statement]) -> Statement:
    statement = statements[0]
    if len(statements) > 1 or statement.around:
        raise refusal("it is a script. Ask for one statement at a time")
    if statement.opaque:
        raise refusal("it runs code that may write anywhere")
    if statement.category != "write" or not isinstance(statement.tree, exp.Insert | exp.Update | exp.Delete):
        raise refusal("only an UPDATE, a DELETE or an INSERT … SELECT can be split")
    if statement.assigns or statement.uses:
        raise refusal("it uses a variable, which each batch would start afresh")
    return statement


class Split:
    """An UPDATE or DELETE goes by its own table's key, and an INSERT by that of the first table that it reads."""

    def __init__(self, write: Write, batching: Batching) -> None:
        self.write, self.batching, self.session = write, batching, write.session
        self.source = self._source() if write.event == "insert" else write.target
        self.table, self.alias = self.source.table, write.name_of(self.source)
        self.others = [each for each in write.references if each is not write.target and each is not self.source]

    def key(self, alias: str = "") -> list[str]:
        return [f"{alias or self.alias}.{self.session.quote(name)}" for name in self.table.key]

    def compared(self, operator: str, key: Values) -> str:
        values = [rows.literal(self.session, self.table, *pair) for pair in zip(self.table.key, key, strict=True)]
        return self.batching.compare(self.key(), operator, values)

    def matches(self, columns: str, condition: str, *, distinct: bool = False) -> str:
        """A SELECT of the rows that it would change, or for an INSERT of those that it would read."""
        if self.write.event != "insert":
            search = search_of(self.write, {})
            return replace(search, joined=search.joined and distinct).select(columns, None, also=condition)
        start, select, sources, _ = self._places
        text = self.write.text
        return f"{self.write.prefix({})}{text[start:select]}SELECT {columns} {self._narrowed(sources, condition)}"

    def query(self, condition: str) -> str:
        """The SELECT of an INSERT."""
        return self._narrowed(self._places[0], condition)

    def statement(self, condition: str) -> str:
        write = self.write
        if write.event != "insert":
            return write.without_returning(write.also_where(condition))
        start, *_, end = self._places
        return write.without_returning({(start, end): self.query(condition)})

    def count(self, condition: str) -> int:
        if self.write.event == "insert" and self.session.target.dialect == "postgres":
            counted = self.write.prefix({}) + self.query(condition)  # A function in its list may give many rows.
        else:
            counted = self.matches(", ".join(self.key()), condition, distinct=True)
        return int(self.session.rows(f"SELECT COUNT(*) FROM ({counted}) AS counted")[0][0])

    def nth_match(self, condition: str, number: int = 1, *, backwards: bool = False) -> Values | None:
        listed = rows.reading(self.session, self.table, self.table.key, self.alias)
        return self._nth(self.matches(listed, condition), number, backwards=backwards)

    def nth_row(self, condition: str, number: int) -> Values | None:
        """Whether it matches or not."""
        listed = rows.reading(self.session, self.table, self.table.key, self.alias)
        return self._nth(f"SELECT {listed} FROM {self.table.sql} AS {self.alias} WHERE {condition}", number)

    def _nth(self, query: str, number: int, *, backwards: bool = False) -> Values | None:
        order = ", ".join(f"{each}{' DESC' * backwards}" for each in self.key())
        found = self.session.rows(f"{query} ORDER BY {order} LIMIT 1 OFFSET {number - 1}")
        return rows.decoded(self.session, found[0]) if found else None

    def tables_read(self) -> set[str | None]:
        """Beside the rows that it is split by, in lower case. None stands for any."""
        names: Sequence[str | None] = [each.table.name for each in self.others if each.table != self.write.table]
        if any(each.table.flaw for each in self.others):
            names = Lineage.of(self.session.target, writer=True).read_through(filter(None, names))
        return {name and name.casefold().rpartition(".")[2] for name in names}

    def reads(self, table: Table) -> bool:
        """Through another table, a view or a stored function."""
        return self._indirect.functions_read(table) or bool(self.tables_read() & {table.name.casefold(), None})

    @property
    def given_columns(self) -> list[str]:
        """Those that an INSERT fills, without a key for which it selects NULL or 0 so that MySQL numbers it."""
        table, values = self.write.table, [each.unalias() for each in self.write.tree.expression.expressions]
        placed = (
            [] if any(each.is_star for each in values[:-1]) else zip(self.write.inserted_columns, values, strict=False)
        )
        blank = {name for name, value in placed if value.sql() in ("NULL", "0") and table.columns[name].serial}
        return [name for name in self.write.inserted_columns if name not in blank.intersection(table.key)]

    @cached_property
    def _indirect(self) -> Indirect:
        return Indirect(self.write)

    def check(self) -> None:
        """Raises `Refused` unless the batches together do what the one statement would."""
        if why := next(self._flaws(), None):
            raise refusal(why)

    def _flaws(self) -> Iterator[str]:
        write, table = self.write, self.table
        for each in dict.fromkeys([write.table, table]):
            if each.flaw or not each.transactional:
                yield f"{each.name} {each.flaw or 'has no transactions'}"
        if not table.key:
            yield f"{table.name} has no primary key or unique key without NULLs to split it by"
        if not all(self.batching.can_order_by(table.columns[name]) for name in table.key):
            yield f"the key of {table.name} has a type that cannot be cut into ranges"
        yield from self._flaws_of_insert() if write.event == "insert" else self._flaws_of_change()
        if may_write(self._indirect.functions):
            yield "it calls a stored function that may write, or give another value each time"
        picks = [each.sql() for each in write.find_all(exp.Where, exp.Join, exp.Having, exp.Order, exp.From)]
        if volatility.is_random(" ".join(picks)) or write.find_all(exp.TableSample):
            yield "it picks its rows by chance, so they cannot be counted"
        views, inner = self._indirect.views, [each.sql() for each in write.find_all(exp.CTE, exp.Subquery)]
        if any(map(volatility.is_random, [*views, *inner])):
            yield "a subquery or view draws random values, which each batch would draw afresh"
        if self._picks_anew():
            yield f"a subquery's LIMIT could pick other rows for each batch. Order it by {', '.join(write.table.key)}"
        wheres = " ".join(each.sql() for each in write.find_all(exp.Where))
        by_clock = cuts_off_by_clock(write) or (write.event == "insert" and volatility.reads_clock(wheres))
        if by_clock or any(map(volatility.reads_clock, views)):
            yield "it reads the clock in a way that cannot be fixed to one moment. Write the time out"
        if self._reads_own_writes() or self.reads(write.table):
            yield f"it reads rows of {write.table.name} that an earlier batch would have changed"
        nullable = [each for name, each in zip(table.key, self.key(), strict=True) if table.columns[name].nullable]
        if nullable and self.nth_match(" OR ".join(f"{each} IS NULL" for each in nullable).join("()")):
            yield f"some of its rows have NULL in the key of {table.name}"

    def _flaws_of_change(self) -> Iterator[str]:
        write, table = self.write, self.table
        if write.tree.args.get("limit") or write.tree.args.get("order"):
            yield "its ORDER BY or LIMIT would apply to each batch. Narrow it with WHERE"
        if (
            write.ignores_errors
            or write.tree.args.get("alternative")
            or (write.assignments and write.reacts_to_clashes)
        ):
            yield "which rows it skips or replaces would depend on where a batch ends"
        if write.event != "update":
            return
        assigned = table.derived_from({name for name, _ in write.assignments} | table.stamped_columns)
        assigned |= set_by_triggers(self.session, table, "update")
        if moved := assigned.intersection(table.key):
            yield f"it changes {min(moved)}, the key that it is split by, so a row could be changed twice"
        for key in self.session.children(table) if any(table.columns[name].referable for name in assigned) else ():
            if moved := assigned.intersection(key.referenced):
                yield f"it changes {min(moved)}, a key that {key.child.name} refers to"

    def _flaws_of_insert(self) -> Iterator[str]:
        write, select = self.write, self.write.tree.expression
        if write.assignments or write.tree.args.get("alternative") not in (None, "IGNORE"):
            yield "it updates or replaces rows, which an earlier batch may have written"
        if "REPLACE" in write.table.definition.upper() and write.reacts_to_clashes:
            yield f"{write.table.name} replaces rows that clash"
        for name, clause in _WHOLE_RESULT.items():
            if select.args.get(name):
                yield f"its {clause} would apply to each batch, and not to the whole"
        if any(join.side in ("RIGHT", "FULL") for join in select.args.get("joins") or ()):
            yield "a RIGHT or FULL JOIN has rows without a key to split by"
        ordered = [each.this.name.casefold() + " desc" * bool(each.args.get("desc")) for each in _order_of(select)]
        if ordered != [name.casefold() for name in self.table.key][: len(ordered)]:
            yield f"its ORDER BY would apply to each batch. Batches go by the key of {self.table.name}"
        windows = any(each.find_ancestor(exp.Select) is select for each in select.find_all(exp.Window))
        # Only an aggregate gives a row for no rows.
        if windows or self.session.rows(write.prefix({}) + self.query("1 = 0")):
            yield "it sums or numbers rows, which each batch would do afresh"

    def _picks_anew(self) -> bool:
        """An updated row may move within its table, so only an order without ties gives the same first rows."""
        table = self.write.table
        for each in (each for each in self.others if each.table == table and self.write.event == "update"):
            select = each.node.find_ancestor(exp.Select)
            while select and not isinstance(select.parent, exp.Exists):
                ordered = table.named(column.this.name for column in _order_of(select))
                if (select.args.get("limit") or select.args.get("offset")) and not ordered.issuperset(table.key):
                    return True
                select = select.find_ancestor(exp.Select)
        return False

    def _reads_own_writes(self) -> bool:
        """An UPDATE may read its own table again, if only the columns that it leaves as they are."""
        write, table = self.write, self.write.table
        if not any(each.table == table for each in write.references if each is not write.target):
            return False
        renamed = any(each.node.alias_column_names for each in self.others if each.table == table)
        if write.event != "update" or renamed or self.session.triggers(table):
            return True
        changed = table.derived_from({name for name, _ in write.assignments} | table.stamped_columns)
        own = self.source.node.alias_or_name.casefold()
        aliases = {each.node.alias_or_name.casefold() for each in self.others}
        for column in write.find_all(exp.Column):
            outer = not column.find_ancestor(exp.Select)
            is_own = column.table.casefold() == own and (outer or own not in aliases) if column.table else outer
            if not is_own and (table.named([column.name]) & changed or column.name.casefold() in aliases):
                return True
        stars = (each for each in write.find_all(exp.Star) if not isinstance(each.parent, exp.Count))
        return any(stars) or any(each.args.get("using") or each.method for each in write.find_all(exp.Join))

    def _source(self) -> Reference:
        select = self.write.tree.expression
        if not isinstance(select, exp.Select) or not select.args.get("from_"):
            raise refusal("an INSERT can be split only if its rows come from one plain SELECT … FROM")
        found = next((each for each in self.write.references if each.node is select.args["from_"].this), None)
        if found is None:
            raise refusal("the first thing after its FROM must be a table, whose key it is split by")
        return found

    @property
    def _places(self) -> tuple[int, int, int, int]:
        """In an INSERT: where its query starts, its SELECT and its FROM, and where the query ends."""
        write = self.write
        outer = list(top_level(write.tokens))
        start = next(each.start for each in outer if each.start > write.target.span[0] and each.word in _QUERY)
        select = next(each.start for each in outer if each.start >= start and each.word == "SELECT")
        sources = max(each.start for each in outer if each.word == "FROM" and each.start < self.source.span[0])
        return start, select, sources, start + len(write.query({}) or "") - 1

    def _narrowed(self, start: int, condition: str) -> str:
        """The query from `start` on, with the condition and without its ORDER BY."""
        text = self.write.text[start : self._places[3]]
        outer = {each.word: each for each in top_level(lexer.tokens_of(text, self.session.dialect.grammar))}
        if _order_of(self.write.tree.expression):
            text = text[: outer["ORDER"].start]
        if where := outer.get("WHERE"):
            return f"{text[: where.end]} ({text[where.end :]}\n) AND {condition}\n"
        return f"{text}\nWHERE {condition}\n"


_QUERY = ("SELECT", "WITH")


def _order_of(select: exp.Expr) -> list[exp.Expr]:
    return select.args["order"].expressions if select.args.get("order") else []
