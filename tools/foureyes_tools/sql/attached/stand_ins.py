"""Swapping a file's name in SQL for a stand-in, and the stand-in for its rows."""

import re
import secrets
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from sqlglot import exp

from foureyes_tools.sql import names
from foureyes_tools.sql.attached.columns import column_for
from foureyes_tools.sql.attached.sheets import Sheet
from foureyes_tools.sql.attached.usage import Pair, Usage
from foureyes_tools.sql.catalog import Catalog
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.file_rows import FileRows, SentColumn
from foureyes_tools.sql.dialects.mysql.file_rows import MySQLFileRows
from foureyes_tools.sql.dialects.postgres.file_rows import PostgresFileRows
from foureyes_tools.sql.dialects.sqlite.file_rows import SQLiteFileRows
from foureyes_tools.sql.lexer import tokens_of
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.statements import Statement, parse
from foureyes_tools.sql.substitution import substitute
from foureyes_tools.sql.target import Target

FILE_ROWS: dict[str, FileRows] = {
    "mysql": MySQLFileRows(DIALECTS["mysql"]),
    "postgres": PostgresFileRows(DIALECTS["postgres"]),
    "sqlite": SQLiteFileRows(DIALECTS["sqlite"]),
}
_PACKET = 15_000_000
"""MariaDB takes 16 MiB in one statement unless it is set up for more."""


@dataclass(frozen=True)
class FileUse:
    """One statement's use of one file."""

    target: Target
    sheet: Sheet
    columns: Sequence[SentColumn]
    pairs: Sequence[Pair]
    changes_rows: bool
    for_each_row: bool
    """It is read in a subquery that picks one value."""


@dataclass
class Files:
    """The files that SQL may name during one call of a tool."""

    sheets: Mapping[str, Callable[[], Sheet]]
    uses: list[FileUse] = field(default_factory=list)
    _marker: str = field(default_factory=lambda: f"file_{secrets.token_hex(8)}_")
    """Random, so that no value in a row or a file can pass for a stand-in."""
    _rows: dict[str, str] = field(default_factory=dict)
    _written: dict[str, str] = field(default_factory=dict)
    _done: dict[tuple[Target, str], str] = field(default_factory=dict)

    def as_written(self, sql: str) -> str:
        for stand_in, name in self._written.items():
            sql = sql.replace(stand_in, name)
        return sql

    def with_rows(self, sql: str) -> str:
        if self._marker not in sql:
            return sql
        return re.sub("|".join(map(re.escape, self._rows)), lambda found: self._rows[found[0]], sql)

    def with_stand_ins(self, target: Target, sql: str, *, writer: bool) -> str:
        if (target, sql) not in self._done:
            self._done[target, sql] = self._rewritten(target, sql, writer=writer)
        return self._done[target, sql]

    def _rewritten(self, target: Target, sql: str, *, writer: bool) -> str:
        statements = parse(target, sql)
        if not any(name.casefold() in self.sheets for each in statements for name in each.tables):
            return sql
        with read_session(target, writer=writer) as session:
            catalog, collations = Catalog(target, session), FILE_ROWS[target.dialect].collations(session)
            bases = FILE_ROWS[target.dialect].base_types(session)
        for column in (each for relation in catalog.relations for each in relation.columns):
            column.type = bases.get(column.type, column.type)
        starts = [token.start for token in tokens_of(sql, DIALECTS[target.dialect].grammar)]
        pieces, done = [], 0
        for statement in statements:
            start = next(at for at in starts if at >= done and sql.startswith(statement.text, at))
            pieces += [sql[done:start], self._statement(target, statement, catalog, collations)]
            done = start + len(statement.text)
        return "".join([*pieces, sql[done:]])

    def _statement(
        self, target: Target, statement: Statement, catalog: Catalog, collations: Mapping[tuple[str, str], str]
    ) -> str:
        dialect, tree, text = DIALECTS[target.dialect], statement.tree, statement.text
        nodes = self._references(target, statement, catalog)
        if not nodes or tree is None:
            return text
        sheets = {name: self.sheets[name]() for name in dict.fromkeys(node.name.casefold() for node in nodes)}
        usage = Usage(tree, {id(node): sheets[node.name.casefold()] for node in nodes}, catalog, dialect)
        if written := next(usage.written(), None):
            raise Refused(f"{written.file} is an attached file, which can be read but not changed.")
        for sheet, name in usage.lacking():
            raise Refused(f"{sheet.file} has no column {name}. Its columns are {', '.join(sheet.columns)[:500]}.")
        words = {token.name.casefold() for token in tokens_of(text, dialect.grammar)}
        natural = any(join.method for join in tree.find_all(exp.Join))
        whole = natural or any(not isinstance(star.parent, exp.Count) for star in tree.find_all(exp.Star))
        uses = {}
        for table, sheet in sheets.items():
            named = [name for name in sheet.columns if name.casefold() in words]
            sent = list(sheet.columns) if whole else named or list(sheet.columns)[:1]
            columns = [column_for(sheet, name, usage, collations, named=name in named) for name in sent]
            pairs = [each for each in usage.pairs if each.own.source is sheet]
            changes_rows = bool({"update", "delete"} & set(statement.kinds))
            for_each_row = any(_picks_value(node) for node in nodes if node.name.casefold() == table)
            uses[table] = FileUse(target, sheet, columns, pairs, changes_rows, for_each_row)
        self.uses += uses.values()
        rows = {table: FILE_ROWS[target.dialect].derived_table(use.columns) for table, use in uses.items()}
        if target.dialect == "mysql" and sum(len(rows[node.name.casefold()].encode()) for node in nodes) > _PACKET:
            raise Refused("With the file's rows it is too long for the server. Name fewer columns, or split the file.")
        for node in sorted(nodes, key=lambda node: -node.this.meta["start"]):
            start, end, table = node.this.meta["start"], node.this.meta["end"] + 1, node.name.casefold()
            listed = ", ".join(f"NULL AS {FILE_ROWS[target.dialect].quote(each.name)}" for each in uses[table].columns)
            stand_in = f"(SELECT {listed} WHERE {self._marker}{len(self._rows)})"
            replacement = stand_in if node.alias else f"{stand_in} AS {text[start:end]}"
            self._rows[stand_in], self._written[replacement] = rows[table], text[start:end]
            text = text[:start] + replacement + text[end:]
        return text

    def _references(self, target: Target, statement: Statement, catalog: Catalog) -> list[exp.Table]:
        tree, named = statement.tree, [name for name in map(str.casefold, statement.tables) if name in self.sheets]
        real = [name for name in named if catalog.find(names.TableName((), name))]
        if not isinstance(tree, exp.Query | exp.DML):
            # Here the name can only be a real table's, but whoever wrote it may have meant the file.
            for name in named:
                raise Refused(f"{name} is an attached file, which only a query or a row change can read.")
            return []
        found = names.table_nodes(tree, DIALECTS[target.dialect])
        nodes = [each for each in found if not each.db and each.name.casefold() in named]
        for name in (each.name for each in nodes if each.name.casefold() in real):
            raise Refused(
                f"{name} is both an attached file and a table of {target.name}. "
                "Rename the file, and attach it in a new thread."
            )
        return nodes


def _picks_value(node: exp.Table) -> bool:
    select = node.parent_select
    if not select or not isinstance(select.parent, exp.Subquery) or not select.args.get("where"):
        return False
    return not isinstance(select.parent.parent, exp.In | exp.From | exp.Join | exp.Any | exp.All)


_files: ContextVar[Files | None] = ContextVar("files", default=None)


@contextmanager
def using(sheets: Mapping[str, Callable[[], Sheet]]) -> Iterator[Files]:
    """Meanwhile, SQL in this thread can read these tables. Each is loaded only if it is named."""
    files = Files({name.casefold(): load for name, load in sheets.items()})
    tokens = _files.set(files), substitute.set(files.with_rows)
    try:
        yield files
    finally:
        _files.reset(tokens[0])
        substitute.reset(tokens[1])


def with_stand_ins(target: Target, sql: str, *, writer: bool = True) -> str:
    """If `sql` names a file, this reads the catalog, so call it before taking locks."""
    files = _files.get()
    return files.with_stand_ins(target, sql, writer=writer) if files and files.sheets else sql


def as_written(sql: str) -> str:
    """For text that is shown or stored."""
    files = _files.get()
    return files.as_written(sql) if files else sql


def largest_file() -> int:
    """The rows of the largest file that SQL has named so far."""
    files = _files.get()
    return max((len(use.sheet.lines) for use in files.uses), default=0) if files else 0
