"""Previewing and making changes on SQLite."""

import re
import sqlite3
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby, pairwise
from typing import Any

from foureyes_tools.preview import Cell
from foureyes_tools.sql.clauses import split_bracketed, top_level
from foureyes_tools.sql.dialects.changing import ROW_NUMBER, ChangeSession, Rejection, show_bytes, show_text
from foureyes_tools.sql.dialects.sqlite.connection import SQLiteConnection
from foureyes_tools.sql.lexer import Token, scan, without_gaps
from foureyes_tools.sql.statements import Statement
from foureyes_tools.sql.tables import Column, ForeignKey, Table, TableId, Trigger, Unique, Value, choose_key

_UNKNOWN_DEFAULT = re.compile(r"""current_(time|date)|['"]now['"]|\(\s*\)|random|strftime""", re.IGNORECASE)
# Matched against one word per token, so that a quoted name or a string cannot pass for a keyword.
_REFERENCES = re.compile(
    r"(FOREIGN KEY \( [^)]*\) )?REFERENCES \S+ (\( [^)]*\) )?"
    r"((ON \w+ (SET \w+|NO ACTION|\w+)|MATCH \w+|(NOT )?DEFERRABLE( INITIALLY \w+)?) )*"
)


class SQLiteChangeSession(SQLiteConnection, ChangeSession):
    numbers_from_rows = True

    def check(self, statement: Statement, *, plain: bool) -> None:
        if statement.category != "admin":  # Some pragmas take effect as they are compiled.
            with self.writable():
                # Not fetched: the listing shows a blob as text, which the driver cannot decode.
                self.connection.execute(f"EXPLAIN {statement.text}").close()

    def read(self, column: Column, reference: str) -> str:
        return reference

    def decode(self, raw: Any) -> Value:
        """Any column can hold any type, so the first character says which it is."""
        if isinstance(raw, bytes):
            return f"x{raw.hex()}"
        return None if raw is None else {int: "i", float: "r", str: "t"}[type(raw)] + str(raw)

    def literal(self, column: Column, value: str) -> str:
        kind, text = value[0], value[1:]
        if kind == "t":
            return f"foureyes_text(X'{text.encode().hex()}')" if "\0" in text else self.text(text)
        return {"i": text, "r": f"foureyes_real('{text}')", "x": f"X'{text}'"}[kind]

    def show(self, column: Column, value: str) -> Cell:
        return show_bytes(value[1:]) if value[0] == "x" else show_text(value[1:])

    def size(self, reference: str) -> str:
        return f"length(CAST({reference} AS BLOB))"

    def create_shadow(self, table: Table, name: str, *, constrained: bool) -> None:
        tokens = self._tokens(table.definition)
        tokens = tokens[[token.text for token in tokens].index("(") :]
        if table.narrowed:
            tokens = _with_only(tokens, table)
        self.run(f"CREATE TEMPORARY TABLE {name} {_without_references(tokens)}")
        self.run(f"ALTER TABLE temp.{name} ADD {ROW_NUMBER} INTEGER")
        for number, unique in enumerate(table.uniques if constrained else ()):
            where = f"WHERE {unique.predicate}" if unique.predicate else ""
            if unique.separate:
                self.run(
                    f"CREATE UNIQUE INDEX temp.{name}_{number} ON {name} ({', '.join(unique.expressions)}) {where}"
                )

    def drop_shadow(self, name: str) -> None:
        self.run(f"DROP TABLE temp.{name}")

    def needs_column_list(self, table: Table) -> bool:
        return True

    def rejection(self, error: BaseException) -> Rejection | None:
        if isinstance(error, sqlite3.IntegrityError) and str(error).startswith("UNIQUE"):
            return "duplicate"
        bad = isinstance(error, sqlite3.IntegrityError) or str(error) in ("malformed JSON", "integer overflow")
        return "value" if bad else None

    def is_missing_table(self, error: BaseException) -> bool:
        return str(error).startswith("no such table")

    def has_index(self, table: Table, link: Sequence[str]) -> bool:
        indexes = f"pragma_index_list({self.text(table.name)}) AS i, pragma_index_info(i.name) AS c"
        return any(name in link for (name,) in self.rows(f"SELECT c.name FROM {indexes} WHERE NOT (seqno OR partial)"))

    def _tokens(self, sql: str) -> list[Token]:
        return without_gaps(scan(sql, self.dialect.grammar))

    def _table(self, table_id: TableId) -> Table | None:
        found = self.rows(
            "SELECT name, type, sql FROM main.sqlite_master WHERE type IN ('table', 'view') "
            f"AND name = {self.text(table_id.name)} COLLATE NOCASE"
        )
        if not found:
            return None
        name, kind, definition = found[0]
        table_id, sql = TableId("", name), f"main.{self.quote(name)}"
        if kind == "view" or definition.startswith("CREATE VIRTUAL") or name.startswith("sqlite_"):
            return Table(table_id, sql, flaw="is not an ordinary table", is_view=kind == "view", definition=definition)
        described = self.rows(f"PRAGMA main.table_xinfo({self.quote(name)})")
        indexes = self.rows(f"PRAGMA main.index_list({self.quote(name)})")
        primary = [row[1] for row in sorted(described, key=lambda row: row[5]) if row[5]]
        rowid = primary if not any(index[3] == "pk" for index in indexes) else []
        parts = split_bracketed(self._tokens(definition))
        columns = {row[1]: _column(row, part, rowid) for row, part in zip(described, parts, strict=False)}
        uniques = [Unique([self.quote(each)], rowid) for each in rowid]
        uniques += [self._unique(index[1]) for index in sorted(indexes, key=lambda row: row[3] != "pk") if index[2]]
        key = primary or choose_key(uniques, columns)
        words = [[token.word for token in part] for part in parts]
        checks = [
            " ".join(token.text for token in part[each.index("CHECK") :])
            for part, each in zip(parts, words, strict=True)
            if "CHECK" in each
        ]
        parents = self._foreign_keys(name, definition)
        return Table(table_id, sql, columns, key, uniques, parents, definition=definition, checks=checks)

    def _unique(self, index: str) -> Unique:
        parts = [row for row in self.rows(f"PRAGMA main.index_xinfo({self.quote(index)})") if row[5]]
        names = [row[2] for row in parts]
        found = self.rows(f"SELECT sql FROM main.sqlite_master WHERE name = {self.text(index)} AND sql IS NOT NULL")
        if not found:
            return Unique([f"{self.quote(row[2])} COLLATE {row[4]}" for row in parts], names)
        sql = found[0][0]
        tokens = self._tokens(sql)
        where = next((sql[token.end : tokens[-1].end] for token in top_level(tokens) if token.word == "WHERE"), None)
        expressions = [
            sql[part[0].start : part[-2 if part[-1].word in ("ASC", "DESC") else -1].end]
            for part in split_bracketed(tokens)
        ]
        return Unique(expressions, names if all(names) and not where else (), where, separate=True)

    def _foreign_keys(self, child: str, definition: str) -> list[ForeignKey]:
        deferred = bool(re.search(r"INITIALLY\s+DEFERRED", definition, re.IGNORECASE))
        keys = []
        for _, group in groupby(self.rows(f"PRAGMA main.foreign_key_list({self.quote(child)})"), lambda row: row[0]):
            rows = list(group)
            parent, on_update, on_delete = rows[0][2], rows[0][5], rows[0][6]
            described = self.rows(f"SELECT name, pk FROM pragma_table_xinfo({self.text(parent)}, 'main') ORDER BY pk")
            spelt = {name.casefold(): name for name, _ in described}
            referenced = [spelt.get(row[4].casefold(), row[4]) for row in rows if row[4]]
            referenced = referenced or [name for name, place in described if place]
            columns = tuple(row[3] for row in rows)
            keys.append(
                ForeignKey(
                    TableId("", child), columns, TableId("", parent), tuple(referenced), on_delete, on_update, deferred
                )
            )
        return keys

    def _children(self, table: Table) -> Sequence[ForeignKey]:
        found = self.rows(
            "SELECT DISTINCT m.name FROM main.sqlite_master m, pragma_foreign_key_list(m.name, 'main') k "
            f"""WHERE m.type = 'table' AND k."table" = {self.text(table.name)} COLLATE NOCASE ORDER BY 1"""
        )
        children = [self.require_table(TableId("", name)) for (name,) in found]
        keys = [(child, key) for child in children for key in child.parents if self.table(key.parent) == table]
        # The server compares by the parent's collation, and a search of the child by the child's.
        flaw = "compares by another collation than its columns have"
        return [
            replace(key, flaw=flaw)
            if self._collations(table, key.referenced) != self._collations(child, key.columns)
            else key
            for child, key in keys
        ]

    def _collations(self, table: Table, columns: Sequence[str]) -> list[str]:
        found = {
            name: after.name.upper()
            for name, part in zip(table.columns, split_bracketed(self._tokens(table.definition)), strict=False)
            for token, after in pairwise(top_level(part))
            if token.word == "COLLATE"
        }
        return [found.get(name, "BINARY") for name in columns]

    def _triggers(self, table: Table) -> Sequence[Trigger]:
        found = self.rows(
            "SELECT name, sql FROM main.sqlite_master "
            f"WHERE type = 'trigger' AND tbl_name = {self.text(table.name)} COLLATE NOCASE ORDER BY name"
        )
        return [_trigger(name, self._tokens(sql), table) for name, sql in found]


def _column(row: Sequence[Any], definition: Sequence[Token], rowid: Sequence[str]) -> Column:
    _, name, kind, not_null, default, _, hidden = row
    return Column(
        name,
        kind,
        nullable=not not_null,
        generated=" ".join(token.text for token in definition[1:]) if hidden else None,
        serial=name in rowid,
        unknown_default=bool(_UNKNOWN_DEFAULT.search(default or "")),
        large=name not in rowid,
        listed=not hidden,
    )


def _with_only(tokens: Sequence[Token], table: Table) -> list[Token]:
    """The definition without the columns that a narrowed table leaves out."""
    constraints = ("CONSTRAINT", "PRIMARY", "UNIQUE", "CHECK", "FOREIGN")
    kept = [
        part
        for part in split_bracketed(tokens)
        if part[0].word in constraints or (part[0].name or part[0].text[1:-1]) in table.columns
    ]
    listed = [token for part in kept for token in (Token("symbol", ",", -1), *part)]
    return [tokens[0], *listed[1:], *list(top_level(tokens))[1:]]


def _without_references(tokens: Sequence[Token]) -> str:
    """The definition with a check that always holds in place of each foreign key."""
    words = "".join(f"{token.word} " for token in tokens)
    texts = [
        token.text + (" " if token.end != after.start else "")
        for token, after in zip(tokens, [*tokens[1:], tokens[0]], strict=True)
    ]
    for match in reversed(list(_REFERENCES.finditer(words))):
        if match.start() and words[match.start() - 1] == " ":
            texts[words.count(" ", 0, match.start()) : words.count(" ", 0, match.end())] = [" CHECK (1) "]
    return "".join(texts)


def _trigger(name: str, tokens: Sequence[Token], table: Table) -> Trigger:
    """A trigger here cannot assign to NEW, so it sets its own row's columns with an UPDATE of its table."""
    words = [token.word for token in tokens]
    event = next(word for word in words if word in ("INSERT", "UPDATE", "DELETE"))
    sets, updating = set(), False
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if after.word == "SET" or token.word in ("WHERE", ";"):
            updating = after.word == "SET" and token.name.casefold() == table.name.casefold()
        elif updating and before.word in ("SET", ",") and after.text == "=":
            sets.add(token.name.casefold())
    body = " ".join(token.text for token in tokens[words.index("BEGIN") :])
    skips = "RAISE ( IGNORE" in " ".join(words)
    return Trigger(name, frozenset({event.lower()}), frozenset(sets), opaque=skips, body=body)
