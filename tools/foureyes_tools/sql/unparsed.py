"""What the tokens alone tell of SQL that sqlglot cannot parse. Each answer errs towards more tables and more kinds."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from foureyes_tools.preview import Kind
from foureyes_tools.sql.dialects.base import Dialect
from foureyes_tools.sql.lexer import Token, shape_of
from foureyes_tools.sql.names import TableName, path_at

LOCKS_ROWS = r"\bFOR (NO KEY |KEY )?(UPDATE|SHARE)\b|\bLOCK IN SHARE\b"
SELECTS_INTO = r"\bSELECT\b((?!\b(INSERT|MERGE)\b).)* INTO "
_KINDS: dict[Kind, str] = {
    "insert": r"(INSERT|REPLACE)(?! \()|THEN INSERT",
    "update": r"(?<!FOR )(?<!FOR NO KEY )UPDATE",
    "delete": r"DELETE|REPLACE(?! \()",
}
_WRITES = {"INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE"}
# Reserved on every server, so that no alias can end a list of tables early.
_ENDS_LIST = {"WHERE", "SELECT", "GROUP", "ORDER", "HAVING", "LIMIT", ";"}
_BEFORE_NAME = {"ONLY", "LATERAL", "INTO", "FROM", "TABLE", "OR", "IGNORE"}


@dataclass
class _Level:
    """What is known inside one pair of brackets."""

    verb: str = ""
    lists_tables: bool = False
    expects_table: bool = False
    writes: bool = False
    joined: bool = False


def kinds_in(tokens: Sequence[Token]) -> tuple[Kind, ...]:
    shape = shape_of(tokens)
    return tuple(kind for kind, words in _KINDS.items() if re.search(rf"(?<!\S)(?<!\. )(?:{words})(?!\S)", shape))


def tables_in(tokens: Sequence[Token], dialect: Dialect) -> list[TableName]:
    return list(dict.fromkeys(table for table, _ in _scan(tokens, dialect)))


def written_in(tokens: Sequence[Token], dialect: Dialect) -> list[TableName]:
    return list(dict.fromkeys(table for table, written in _scan(tokens, dialect) if written))


def _scan(tokens: Sequence[Token], dialect: Dialect) -> Iterator[tuple[TableName, bool]]:
    levels, words = [_Level()], ["", *(token.word for token in tokens), ""]
    for at, token in enumerate(tokens):
        level, (before, word, after) = levels[-1], words[at : at + 3]
        expected, level.expects_table = level.expects_table, False
        if word in ("(", "["):
            levels.append(_Level("", expected, expected, expected and level.writes))
        elif word in (")", "]"):
            levels = levels[:-1] or [_Level()]
        elif before in (".", "@"):
            continue
        elif expected and (word in _BEFORE_NAME or word in dialect.modifiers or before == "OR"):
            level.expects_table = True
        elif not _take_keyword(level, before, word, after, dialect) and expected:
            name, following = path_at(tokens, at, dialect)
            is_function = following == "(" and not level.writes
            if (token.name or token.kind == "string") and not is_function and word not in ("WITH", "VALUES", "DUAL"):
                yield name, level.writes


def _take_keyword(level: _Level, before: str, word: str, after: str, dialect: Dialect) -> bool:
    """Whether the word is one that says where tables stand."""
    several = dialect.writes_joined_tables and level.verb in ("UPDATE", "DELETE")
    if word in _WRITES and (word in ("UPDATE", "DELETE") or after in _BEFORE_NAME or not level.verb) and after != "(":
        starts = before not in ("FOR", "KEY", "ON") and after not in ("SET", ";", "WHEN")
        level.verb, level.writes = (word, True) if starts else (level.verb, level.writes)
        level.expects_table, level.lists_tables = starts, starts and word in ("UPDATE", "DELETE")
    elif word in ("SELECT", "PERFORM"):
        level.verb, level.lists_tables, level.writes = "SELECT", False, False
    elif (word in _ENDS_LIST and before != "FOR") or (word == "SET" and level.verb == "UPDATE" and level.writes):
        level.lists_tables = False
        if word == ";":
            level.verb, level.joined = "", False
    elif (
        (word == "FROM" and level.verb and before != "DISTINCT")
        or (word == "USING" and level.verb and not (level.joined and after == "("))
        or word in ("JOIN", "STRAIGHT_JOIN", "TABLE")
    ):
        level.lists_tables = level.expects_table = True
        level.writes = several or (level.writes and not level.verb)
        level.joined |= word == "JOIN"
    elif word == ",":
        level.expects_table = level.lists_tables
    else:
        return False
    return True
