"""Which values only apply can know: generated ids, clock values, and what is computed from them."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import pairwise

from sqlglot import exp

from foureyes_tools.sql.changes import volatility
from foureyes_tools.sql.changes.session import ChangeSession
from foureyes_tools.sql.changes.writes import Write
from foureyes_tools.sql.tables import Column, Event, Inexact, Table, Trigger, may_mention

_UNREPEATABLE = re.compile(
    r"rand|random\w*|gen_random\w*|uuid(_short|_generate\w*|_v\d|v\d)?|sys_guid|nextval|setval|currval|lastval"
    r"|last_insert_rowid|(total_)?changes|row_count|found_rows|connection_id|pg_backend_pid|txid_\w+|pg_current_\w+"
)
_RANDOM_IDS = re.compile(r"uuid|(gen_random_|uuid_generate_)\w+|uuid_?v[47]|sys_guid")
_HIDDEN_COLUMNS = {"rowid", "_rowid_", "_rowid", "oid", "ctid", "xmin", "xmax", "cmin", "cmax", "tableoid"}
_CLOCKS = re.compile(
    r"now|sysdate|cur(date|time)|(current|utc)_?(date|time|timestamp|datetime)|local(time|timestamp)|timeofday"
    r"|(clock|statement|transaction)_timestamp|last_insert_id"
)
_CLOCKS_WITHOUT_ARGUMENTS = {"unix_timestamp", "unixepoch", "julianday", "date", "time", "datetime"}
_CLOCK_TEXTS = {"now", "today", "tomorrow", "yesterday"}
_FILTERS = (exp.Where, exp.Having, exp.Order, exp.Returning)


def require_repeatable(write: Write, *, first: bool) -> None:
    calls = write.statement.calls - (set() if first else {"last_insert_id"})
    ids = _random_ids(write)
    for name in sorted(calls - ids):
        if _UNREPEATABLE.fullmatch(name) or name == "last_insert_id":
            raise Inexact(f"{name.upper()}() gives another value each time. Write the values out for an exact preview.")
    for name, repeatable in write.functions.items():
        if not repeatable and name not in ids:
            raise Inexact(f"It calls the stored function {name}, which may write or give another value each time.")
    if not first and not write.plain:
        raise Inexact("A view or stored function would not see what the statements before it change.")
    if not first and any(each.table.flaw for each in write.references):
        raise Inexact("It reads a table in which a preview cannot follow what the statements before it change.")
    for each in write.references if write.event != "delete" else ():
        selected = re.sub(r"(?is)(.*)\bWHERE\b.*", r"\1", each.table.definition) if each.table.is_view else ""
        if volatility.may_vary(selected) and not each.node.find_ancestor(*_FILTERS):
            raise Inexact(f"The view {each.table.name} may give other values each time.")
    if write.find_all(exp.TableSample):
        raise Inexact("TABLESAMPLE picks other rows each time.")
    for column in write.find_all(exp.Column):
        declared = any(each.table.named([column.name]) for each in write.references)
        if column.name.casefold() in _HIDDEN_COLUMNS and not declared:
            raise Inexact(f"It uses {column.name}, which is not a column of the table. Use the key instead.")


def cuts_off_by_clock(write: Write) -> bool:
    """Whether the time decides which rows an UPDATE or DELETE picks."""
    filters = write.find_all(exp.Where, exp.Having, exp.Join) if write.event != "insert" else ()
    return any(_reads_clock(write, node) for each in filters for node in each.walk())


def _random_ids(write: Write) -> set[str]:
    """The generators of random ids that it calls, if they only fill in values, as a column's default would."""
    called = [
        token.name.casefold()
        for token, after in pairwise(write.tokens)
        if after.text == "(" and _RANDOM_IDS.fullmatch(token.name.casefold())
    ]
    source = write.tree.expression if write.event == "insert" else None
    values = [value for _, value in write.assignments]
    if isinstance(source, exp.Values) or (
        isinstance(source, exp.Select) and not any(map(source.args.get, ("distinct", "group", "order", "having")))
    ):
        values += source.expressions
    nodes = (node for value in values for node in value.walk(prune=lambda each: isinstance(each, exp.Query)))
    return set(called) if sum(map(_is_random_id, nodes)) == len(called) else set()


def _is_random_id(node: exp.Expr) -> bool:
    anonymous = isinstance(node, exp.Anonymous) and _RANDOM_IDS.fullmatch(node.name.casefold())
    return isinstance(node, exp.Uuid) or bool(anonymous)


def may_write(functions: Mapping[str, bool]) -> bool:
    """Of stored functions. An extension's random ids are not repeatable either, but write nothing."""
    return any(not repeatable and not _UNREPEATABLE.fullmatch(name) for name, repeatable in functions.items())


def triggers_on(session: ChangeSession, table: Table, *events: Event) -> list[Trigger]:
    return [trigger for trigger in session.triggers(table) or () if trigger.events.intersection(events)]


def set_by_triggers(session: ChangeSession, table: Table, event: Event) -> set[str]:
    return table.named(name for trigger in triggers_on(session, table, event) for name in trigger.sets)


class Unknowns:
    """The columns whose values a statement leaves to apply, in the rows it inserts and in those it updates."""

    def __init__(self, write: Write, earlier: Collection[str]) -> None:
        """`earlier` names the columns that the statements before it left unknown, in the tables that it reads."""
        self._write = write
        self._table = write.table
        self._earlier = {name.casefold() for name in earlier}
        self.numbered: set[str] = set()
        """The columns of inserted rows that the server numbers."""
        given = self._given() if write.event == "insert" else {}
        self._require_traceable([*(value for _, value in write.assignments), *(v for vs in given.values() for v in vs)])
        self.inserted = self._inserted(given) if write.event == "insert" else set()
        self.assigned = self._assigned()

    def _given(self) -> dict[str, list[exp.Expr]]:
        """Each inserted column's expressions, one for each row of VALUES or branch of the SELECT."""
        columns, source = self._write.inserted_columns, self._write.tree.expression
        given: dict[str, list[exp.Expr]] = {}
        for row in _rows_of(source) if source else ():
            for place, name in enumerate(columns):
                given.setdefault(name, []).extend(row if any(each.is_star for each in row) else row[place : place + 1])
        return {name: values for name, values in given.items() if values}

    def _inserted(self, given: dict[str, list[exp.Expr]]) -> set[str]:
        unknown = set()
        for name, column in self._table.columns.items():
            values = given.get(name, [])
            defaulted = [_is_default(value) or (column.serial and self._asks_for_id(value)) for value in values]
            if column.serial and any(defaulted) and not all(defaulted):
                raise Inexact(f"Only some of its rows give {name} a value. Insert those in a statement of their own.")
            if column.serial and all(defaulted):
                self.numbered.add(name)
            if (column.unknown_default and (not values or any(defaulted))) or any(
                self._is_unknown(v, column) for v in values
            ):
                unknown.add(name)
            if (
                column.default
                and (not values or any(defaulted))
                and any(may_mention(column.default, n) for n in unknown)
            ):
                unknown.add(name)
        by_triggers = set_by_triggers(self._write.session, self._table, "insert")
        return self._table.derived_from(unknown | self.numbered | by_triggers)

    def _assigned(self) -> set[str]:
        unknown: set[str] = set()
        for name, value in self._write.assignments:
            column = self._table.columns.get(name)
            defaulted = column and _is_default(value) and (column.unknown_default or column.serial)
            read = self._table.named(each.name for each in value.find_all(exp.Identifier))
            proposed = any(
                isinstance(each, exp.Anonymous) or each.text("table") not in ("", self._write.target.node.alias_or_name)
                for each in value.find_all(exp.Anonymous, exp.Column)
            )
            in_order = self._write.session.assigns_in_order and read & unknown
            if defaulted or self._is_unknown(value, column) or in_order or (proposed and read & self.inserted):
                unknown.add(name)
        return unknown

    def _asks_for_id(self, value: exp.Expr) -> bool:
        value = value.unalias()
        zero = self._write.session.target.dialect == "mysql" and isinstance(value, exp.Literal) and value.name == "0"
        return zero or isinstance(value, exp.Null)

    def _is_unknown(self, value: exp.Expr, column: Column | None) -> bool:
        if isinstance(value.unalias(), exp.Null) and column and self._write.session.target.dialect == "mysql":
            return column.type == "timestamp" and not column.nullable  # The server may take it for the time.
        if isinstance(value, exp.Literal) and column and not column.type.startswith(("date", "time")):
            return False  # 'today' is only a word, unless a date is expected.
        return any(self._is_source(node) for node in _outside_filters(value))

    def _is_source(self, node: exp.Expr) -> bool:
        if isinstance(node, exp.Star):
            return bool(self._earlier) and not isinstance(node.parent, exp.Count)
        if isinstance(node, exp.Column) and node.name.casefold() in self._earlier:
            return True
        return _is_random_id(node) or (_reads_clock(self._write, node) and not _picks_branch(node))

    def _require_traceable(self, values: Sequence[exp.Expr]) -> None:
        if not values:
            return
        traced = {id(node) for value in values for node in value.walk()}
        for query in self._write.find_all(exp.Select, exp.Values):
            for node in (node for each in query.expressions for node in _outside_filters(each)):
                if id(node) not in traced and not node.find_ancestor(*_FILTERS) and self._is_source(node):
                    raise Inexact("A value that is only set when applied passes through a subquery.")


def _reads_clock(write: Write, node: exp.Expr) -> bool:
    if isinstance(node, exp.Column):
        return not node.this.args.get("quoted") and _is_clock(node)
    if isinstance(node, exp.Literal) and node.name.casefold() in _CLOCK_TEXTS:
        dialect = write.session.target.dialect
        return dialect == "postgres" or (dialect == "sqlite" and isinstance(node.parent, exp.Func))
    if isinstance(node, exp.Anonymous) and volatility.may_vary(write.function_code.get(node.name.casefold(), "")):
        return True
    return isinstance(node, exp.Func) and _is_clock(node)


def _rows_of(source: exp.Expr) -> Iterator[Sequence[exp.Expr]]:
    source = source.unnest()
    if isinstance(source, exp.SetOperation):
        yield from _rows_of(source.left)
        yield from _rows_of(source.right)
    elif isinstance(source, exp.Values):
        yield from (row.expressions for row in source.expressions)
    else:
        yield source.expressions


def _outside_filters(value: exp.Expr) -> Iterator[exp.Expr]:
    """A clock in a filter only picks rows, and apply checks that it picks the same ones."""
    return value.walk(prune=lambda node: isinstance(node, _FILTERS))


def _picks_branch(node: exp.Expr) -> bool:
    """In the condition of a CASE or IF, a clock only chooses among values, and apply checks that choice."""
    while node.parent and not (isinstance(node.parent, exp.If) and node.arg_key == "this"):
        node = node.parent
    return node.parent is not None


def _is_default(value: exp.Expr) -> bool:
    plain = isinstance(value, exp.Var) or (isinstance(value, exp.Column) and not value.this.args.get("quoted"))
    return (plain and value.name.upper() == "DEFAULT") or (value.key == "anonymous" and value.name.upper() == "DEFAULT")


def _is_clock(node: exp.Expr) -> bool:
    name = (node.name if isinstance(node, exp.Anonymous | exp.Column) else node.key).casefold()
    if isinstance(node, exp.Column):
        return name.startswith(("utc_", "local")) and bool(_CLOCKS.fullmatch(name))
    arguments = len(list(node.iter_expressions()))
    return (
        bool(_CLOCKS.fullmatch(name))
        or (name in _CLOCKS_WITHOUT_ARGUMENTS and not arguments)
        or (name == "age" and arguments == 1)
    )
