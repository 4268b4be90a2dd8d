"""Which tables a piece of SQL writes to, read from its words. No parser knows every server's procedural language."""

from collections.abc import Iterator, Sequence
from itertools import pairwise, takewhile
from typing import NamedTuple

from foureyes_tools.sql import lexer
from foureyes_tools.sql.dialects.base import Dialect
from foureyes_tools.sql.tables import EVENTS, Event, TableId

_MODIFIERS = {"INTO", "FROM", "ONLY", "TABLE", "LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE", "("}
_MODIFIERS |= {"OR", "REPLACE", "ROLLBACK", "ABORT", "FAIL"}
_NOT_A_STATEMENT_AFTER = {"ON", "FOR", "DO", "KEY", "OR", "."}
_AFTER_THE_TABLES = {"SET", "WHERE", "RETURNING", "ORDER", "LIMIT", "SELECT"}


class TableWrite(NamedTuple):
    table: TableId
    events: frozenset[Event]
    columns: frozenset[str] | None
    """Those that an INSERT lists or an UPDATE may assign, in lower case. None for any."""


class ScannedSql:
    def __init__(self, sql: str, dialect: Dialect, *, joins_write: bool) -> None:
        """`joins_write`: an UPDATE or DELETE may write to any table that it joins."""
        self._dialect = dialect
        self._joins_write = joins_write
        tokens = lexer.without_gaps(lexer.scan(sql, dialect.grammar))
        self._tokens = tokens
        self._words = [token.word for token in tokens]
        self.builds_sql = "EXECUTE" in self._words
        self.procedures = {self._name_at(at + 1).name for at in self._places("CALL")}
        self.calls = {one.name for one, after in pairwise(tokens) if one.name and after.text == "("} | self.procedures

    @property
    def sources(self) -> list[TableId]:
        """What follows FROM or JOIN, as in the definition of a view."""
        return [self._name_at(at + 1) for at in self._places("FROM", "JOIN", "STRAIGHT_JOIN")]

    @property
    def writes(self) -> Iterator[TableWrite]:
        for at in self._places("INSERT", "REPLACE", "UPDATE", "DELETE", "MERGE", "TRUNCATE"):
            verb, rest = self._words[at], list(takewhile(";".__ne__, self._words[at + 1 :]))
            # The words also stand for functions, for parts of a MERGE and for locks.
            part = not rest or rest[0] in ("SET", "VALUES", "WHEN") or (rest[0] == "(" and verb != "UPDATE")
            if part or (at and self._words[at - 1] in _NOT_A_STATEMENT_AFTER and not self._opens_loop(at - 1)):
                continue
            if verb in ("INSERT", "REPLACE"):
                yield self._insert(at, rest)
            elif verb == "UPDATE":
                assigned = frozenset(token.name.casefold() for token in self._assigned(at, rest))
                events: set[Event] = {"update", "delete"} if "REPLACE" in rest[:2] else {"update"}
                yield from (TableWrite(each, frozenset(events), assigned) for each in self._tables(at, rest))
            elif verb == "MERGE":
                yield TableWrite(self._name_at(at + 1), frozenset(e for e in EVENTS if e.upper() in rest), None)
            else:
                yield from (TableWrite(each, frozenset({"delete"}), None) for each in self._tables(at, rest))

    def _opens_loop(self, at: int) -> bool:
        """MySQL's WHILE … DO, as against ON CONFLICT … DO."""
        return self._joins_write and self._words[at] == "DO"

    def _insert(self, at: int, rest: Sequence[str]) -> TableWrite:
        events: set[Event] = {"insert"}
        if "REPLACE" in (self._words[at], *rest[:2]):
            events.add("delete")
        if any(one in ("DO", "KEY") and after == "UPDATE" for one, after in pairwise(rest)):
            events.add("update")
        start = self._skip(at + 1)
        start += 3 if self._words[start + 1 : start + 2] == ["."] else 1
        listed = list(takewhile(lambda token: token.text != ")", self._tokens[start + 1 :]))
        lists = self._words[start : start + 1] == ["("] and listed and listed[0].word != "SELECT" and len(events) == 1
        columns = frozenset(token.name.casefold() for token in listed) if lists else None
        return TableWrite(self._name_at(at + 1), frozenset(events), columns)

    def _assigned(self, at: int, rest: Sequence[str]) -> Sequence[lexer.Token]:
        depth = 0
        for place, word in enumerate(rest):
            depth += (word == "(") - (word == ")")
            if word == "WHERE" and not depth:
                return self._tokens[at + 1 : at + 1 + place]
        return self._tokens[at + 1 : at + 1 + len(rest)]

    def _tables(self, at: int, rest: Sequence[str]) -> list[TableId]:
        head = list(takewhile(lambda word: word not in _AFTER_THE_TABLES, rest))
        leads = {",", "JOIN", "STRAIGHT_JOIN", "FROM", "USING"} if self._joins_write else set()
        others = [at + place + 2 for place, word in enumerate(head) if word in leads]
        return list(dict.fromkeys(map(self._name_at, [at + 1, *others])))

    def _places(self, *words: str) -> list[int]:
        return [at for at, word in enumerate(self._words) if word in words]

    def _skip(self, at: int) -> int:
        while at < len(self._words) and self._words[at] in _MODIFIERS:
            at += 1
        return at

    def _name_at(self, at: int) -> TableId:
        found = self._tokens[self._skip(at) :][:3]
        names = [self._dialect.fold(token.name, quoted=token.kind == "quoted") for token in found]
        if len(found) == 3 and found[1].text == "." and names[2]:
            return TableId(names[0], names[2])
        return TableId("", names[0] if names else "")
