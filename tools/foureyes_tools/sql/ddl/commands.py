"""A schema statement, taken apart into what it does to which object.

This works on tokens, because sqlglot reads much DDL as an opaque command. What is not recognised is `other`.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from foureyes_tools.sql import lexer
from foureyes_tools.sql.dialects.base import Dialect
from foureyes_tools.sql.lexer import Token, has_words, shape_of
from foureyes_tools.sql.statements import Statement

Verb = Literal["add", "drop", "rename", "retype", "require", "empty", "option", "other"]
"""require: SET NOT NULL. empty: TRUNCATE. option: MySQL's ALGORITHM and LOCK."""
Form = Literal["alter table", "create table", "create index", "index", "drop", "truncate", "rename", "other"]
"""index: DROP INDEX and ALTER INDEX."""

_LOCKING_MAINTENANCE = r"VACUUM\b.*\bFULL\b|CLUSTER\b|REINDEX\b|REFRESH\b"
_CONSTRAINT = r"(PRIMARY KEY|FOREIGN KEY|UNIQUE|CHECK|EXCLUDE(?= USING| \())"


@dataclass(frozen=True)
class Name:
    schema: str
    name: str
    start: int
    end: int
    """Where it stands in the statement's text."""


@dataclass(frozen=True)
class Action:
    verb: Verb
    kind: str
    """Such as column, index, constraint, foreign key, table or view."""
    subject: Name
    """The table, or where the statement names none, the object itself."""
    name: str = ""
    new_name: str = ""
    tokens: Sequence[Token] = ()
    on_table: bool = True

    @property
    def shape(self) -> str:
        return shape_of(self.tokens)

    def has(self, words: str) -> bool:
        return has_words(self.shape, words)


@dataclass(frozen=True)
class Command:
    statement: Statement
    tokens: Sequence[Token]
    form: Form
    actions: Sequence[Action]
    references: Sequence[Name]
    """The tables after REFERENCES."""

    @property
    def text(self) -> str:
        return self.statement.text

    @property
    def shape(self) -> str:
        return shape_of(self.tokens)

    @property
    def is_concurrent(self) -> bool:
        return " CONCURRENTLY" in self.shape

    @property
    def cascades(self) -> bool:
        return bool(re.search(r"(?<!DELETE)(?<!UPDATE) CASCADE( ,|$)", self.shape))

    def has(self, words: str) -> bool:
        return has_words(self.shape, words)

    def rewritten(self, edits: Sequence[tuple[int, int, str]]) -> str:
        """Its text with each (start, end) replaced."""
        text = self.text
        for start, end, new in sorted(set(edits), reverse=True):
            text = f"{text[:start]} {new} {text[end:]}"
        return text.strip()


def is_schema_change(statement: Statement, dialect: Dialect) -> bool:
    """Maintenance that locks a table counts too."""
    if statement.category != "admin":
        return statement.category == "schema"
    return bool(re.match(_LOCKING_MAINTENANCE, shape_of(lexer.tokens_of(statement.text, dialect.grammar))))


def command_of(statement: Statement, dialect: Dialect) -> Command:
    tokens = lexer.tokens_of(statement.text, dialect.grammar)
    try:
        form, actions = _actions(_Reader(tokens, dialect))
        references = [
            _Reader(tokens[at + 1 :], dialect).path()
            for at, token in enumerate(tokens)
            if token.word == "REFERENCES" and form in ("alter table", "create table")
        ]
    except _Unexpected:
        form, actions, references = "other", [], []
    return Command(statement, tokens, form, actions, references)


def listed_columns(tokens: Sequence[Token], dialect: Dialect) -> list[str]:
    """Those in the first pair of brackets. Empty if anything but plain names stands there."""
    items = bracketed(tokens)
    plain = all(item and item[0].name and shape_of(item[1:]) in ("", "ASC", "DESC") for item in items)
    return [_Reader(item, dialect).name() for item in items] if plain else []


def bracketed(tokens: Sequence[Token]) -> list[list[Token]]:
    """The items in the first pair of brackets."""
    depth, start = 0, 0
    for at, token in enumerate(tokens):
        if token.text == "(":
            depth, start = depth + 1, start if depth else at + 1
        elif token.text == ")" and not (depth := depth - 1):
            return lexer.split_list(tokens[start:at])
    return []


class _Unexpected(Exception):
    pass


class _Reader:
    def __init__(self, tokens: Sequence[Token], dialect: Dialect) -> None:
        self.all, self.rest, self.dialect = tokens, tokens, dialect
        self.is_mysql = dialect.title == "MySQL"

    def sees(self, words: str) -> str:
        found = re.match(rf"(?:{words})(?!\S)", shape_of(self.rest[:12]))
        return found[0] if found else ""

    def take(self, words: str) -> str:
        taken = self.sees(words)
        self.rest = self.rest[len(taken.split()) :]
        return taken

    def name(self) -> str:
        if not self.rest or not self.rest[0].name:
            raise _Unexpected
        token, self.rest = self.rest[0], self.rest[1:]
        return self.dialect.fold(token.name, quoted=token.kind == "quoted")

    def path(self) -> Name:
        before, parts = self.rest, ["", self.name()]
        while self.take(r"\."):
            parts.append(self.name())
        return Name(parts[-2], parts[-1], before[0].start, before[len(before) - len(self.rest) - 1].end)

    def items(self) -> Iterator["_Reader"]:
        return (_Reader(item, self.dialect) for item in lexer.split_list(self.rest) if item)


def _actions(reader: _Reader) -> tuple[Form, list[Action]]:
    tokens = reader.all
    if reader.take("ALTER (ONLINE )?(IGNORE )?TABLE( IF EXISTS)?( ONLY)?"):
        table = reader.path()
        reader.take(r"\*|NOWAIT|WAIT \d+")
        return "alter table", [action for item in reader.items() for action in _alteration(item, table)]
    if reader.take("CREATE (UNLOGGED )?TABLE( IF NOT EXISTS)?"):
        table = reader.path()
        return "create table", [Action("add", "table", table, table.name, tokens=reader.rest)]
    if reader.take("CREATE (OR REPLACE )?((UNIQUE|FULLTEXT|SPATIAL) )?INDEX( CONCURRENTLY)?( IF NOT EXISTS)?"):
        name = "" if reader.sees("ON") else reader.path().name
        reader.take(r"USING \S+")
        reader.take("ON( ONLY)?")
        return "create index", [Action("add", "index", reader.path(), name, tokens=tokens)]
    if reader.take("DROP INDEX( CONCURRENTLY)?( IF EXISTS)?"):
        return "index", [_dropped_index(item, tokens) for item in reader.items()]
    if reader.take("ALTER INDEX( IF EXISTS)?"):
        index = reader.path()
        if reader.take("RENAME TO"):
            return "index", [Action("rename", "index", index, index.name, reader.name(), tokens, on_table=False)]
    elif reader.take("RENAME TABLES?( IF EXISTS)?"):
        return "rename", [_renamed_table(item) for item in reader.items()]
    elif reader.take("TRUNCATE( TABLE)?"):
        return "truncate", [_whole("empty", "table", item, tokens) for item in reader.items()]
    elif dropped := reader.take("DROP (TABLES?|(MATERIALIZED )?VIEW|SEQUENCE|TYPE|DOMAIN|SCHEMA|FUNCTION|PROCEDURE)"):
        reader.take("IF EXISTS")
        kind = dropped.split()[-1].lower().removesuffix("s")
        return "drop", [_whole("drop", kind, item, tokens) for item in reader.items()]
    return "other", []


def _whole(verb: Verb, kind: str, reader: _Reader, tokens: Sequence[Token]) -> Action:
    reader.take("ONLY")
    subject = reader.path()
    return Action(verb, kind, subject, subject.name, tokens=tokens, on_table=kind == "table")


def _dropped_index(reader: _Reader, tokens: Sequence[Token]) -> Action:
    index = reader.path()
    if reader.take("ON"):
        return Action("drop", "index", reader.path(), index.name, tokens=tokens)
    return Action("drop", "index", index, index.name, tokens=tokens, on_table=False)


def _renamed_table(reader: _Reader) -> Action:
    table = reader.path()
    reader.take(r"((NOWAIT|WAIT \d+) )?TO")
    return Action("rename", "table", table, table.name, reader.path().name, reader.all)


def _alteration(reader: _Reader, table: Name) -> list[Action]:
    other = Action("other", "table", table, tokens=reader.all)
    if reader.is_mysql and reader.sees("ALGORITHM|LOCK"):
        return [replace(other, verb="option", kind=reader.all[0].word, name=reader.all[-1].word)]
    if reader.is_mysql and reader.sees(r"(ADD|DROP) (PARTITION|SYSTEM VERSIONING|PERIOD FOR|PERIOD IF)"):
        return [other]
    if reader.take("ADD"):
        return _added(reader, replace(other, verb="add"))
    if reader.take("DROP"):
        if reader.take("PRIMARY KEY"):
            return [replace(other, verb="drop", kind="index", name="PRIMARY")]
        kind = _kind(reader)
        reader.take("IF EXISTS")
        return [replace(other, verb="drop", kind=kind, name=reader.name())]
    if reader.take("RENAME"):
        if reader.take("TO|AS") or (reader.is_mysql and not reader.sees("COLUMN|INDEX|KEY")):
            return [replace(other, verb="rename", name=table.name, new_name=reader.path().name)]
        kind, name = _kind(reader), reader.name()
        reader.take("TO")
        return [replace(other, verb="rename", kind=kind, name=name, new_name=reader.name())]
    if verb := reader.take("(MODIFY|CHANGE)( COLUMN)?( IF EXISTS)?"):
        name = reader.name()
        new_name = reader.name() if verb.startswith("CHANGE") else name
        return [replace(other, verb="retype", kind="column", name=name, new_name=new_name)]
    if not reader.sees("ALTER (CONSTRAINT|CHECK)" + "|ALTER INDEX" * reader.is_mysql) and reader.take(
        "ALTER( COLUMN)?"
    ):
        name = reader.name()
        column = replace(other, kind="column", name=name, new_name=name)
        if reader.sees("(SET DATA )?TYPE"):
            return [replace(column, verb="retype")]
        return [replace(column, verb="require") if reader.sees("SET NOT NULL") else column]
    return [other]


def _kind(reader: _Reader) -> str:
    word = reader.take("COLUMN|CONSTRAINT|CHECK|FOREIGN KEY" + "|INDEX|KEY" * reader.is_mysql)
    return {"": "column", "KEY": "index", "CHECK": "constraint"}.get(word, word.lower())


def _added(reader: _Reader, action: Action) -> list[Action]:
    name = ""
    if reader.take("CONSTRAINT( IF NOT EXISTS)?"):
        name = "" if reader.sees(_CONSTRAINT) else reader.name()
        if not reader.sees(_CONSTRAINT):
            return [replace(action, verb="other")]
    if sort := reader.take(_CONSTRAINT + "|INDEX|KEY|FULLTEXT|SPATIAL" * reader.is_mysql):
        if sort in ("FOREIGN KEY", "CHECK") or not reader.is_mysql:
            return [replace(action, kind="foreign key" if sort == "FOREIGN KEY" else "constraint", name=name)]
        reader.take("INDEX|KEY")
        reader.take("IF NOT EXISTS")
        return [replace(action, kind="index", name=name if reader.sees(r"\(|USING") else reader.name())]
    reader.take("COLUMN")
    reader.take("IF NOT EXISTS")
    columns = [_Reader(item, reader.dialect) for item in bracketed(reader.rest)] if reader.sees(r"\(") else [reader]
    return [replace(action, kind="column", name=each.name()) for each in columns]
