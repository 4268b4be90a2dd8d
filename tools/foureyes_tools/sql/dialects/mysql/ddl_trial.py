"""Asking MySQL and MariaDB which algorithm and lock a statement needs, on an empty copy of its table.

The copy must be a real table, since a temporary one is always altered by copying. It has no foreign keys, which would
lock the tables that they refer to. Its maker holds a named lock, by which a copy in use is told from one
that a crash has left.
"""

import re
import secrets
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from typing import cast

import pymysql

from foureyes_tools.sql import lexer
from foureyes_tools.sql.ddl.commands import Action, Command, bracketed
from foureyes_tools.sql.dialects.changing import ChangeSession
from foureyes_tools.sql.dialects.ddl import (
    Blocks,
    CannotWork,
    DdlEffect,
    NotAsked,
    Parts,
    SchemaChanges,
    Trial,
    Work,
    retyped,
)
from foureyes_tools.sql.dialects.mysql.connection import MySQLConnection
from foureyes_tools.sql.lexer import Token, shape_of
from foureyes_tools.sql.tables import TableId

_PREFIX = "foureyes_trial_"
_MOST_PARTITIONS = 100
_ENGINES = "INNODB|MYISAM|ARIA|MEMORY"
_BEYOND_THE_COPY = rf"TABLESPACE|DIRECTORY|UNION|SELECT|TABLE .* TABLE|ENGINE (?!(= )?({_ENGINES})\b)\S+"
_UNSUPPORTED = {1845, 1846, 4080, 4092}
_DUPLICATE_KEY_NAME = 1061
_NO_SUCH_KEY = (1091, 1176)
# Errors that the real table would give too. They are about names and types, and quote no row.
_OF_THE_STATEMENT = {
    *(1054, 1059, 1060, 1061, 1063, 1064, 1067, 1068, 1069, 1070, 1071, 1072, 1074, 1075, 1089, 1090, 1091),
    *(1101, 1115, 1170, 1171, 1176, 1273, 1425, 1426, 1427, 1503, 3152, 3820, 4161),
}
_BLOCKS: dict[str, Blocks] = {"NONE": "nothing", "SHARED": "writes", "EXCLUSIVE": "reads and writes"}
_MOMENT = DdlEffect("instant", "reads and writes")


def refuses_options(error: BaseException) -> bool:
    return bool(error.args) and error.args[0] in _UNSUPPORTED and bool(re.search("ALGORITHM|LOCK", str(error)))


def with_options(command: Command, options: str, quote: Callable[[str], str]) -> str:
    """The statement with those of the options that it lacks. Of two, the server heeds the last."""
    first = command.actions[0]
    given = [name for name, value in _given(command).items() if value != "DEFAULT"]
    missing = [each for each in options.split(", ") if each.partition("=")[0] not in given]
    if not missing:
        return command.text
    if command.form == "create index":
        return " ".join([command.text, *missing])
    if command.form == "index":  # MariaDB's DROP INDEX takes no options.
        exists = "IF EXISTS " * command.has("IF EXISTS")
        return f"ALTER TABLE {quote(first.subject.name)} DROP INDEX {exists}{quote(first.name)}, {options}"
    return ", ".join([command.text, *missing])


def sweep(session: ChangeSession) -> None:
    """Drop the copies whose makers have died."""
    left = session.rows(
        "SELECT table_name FROM information_schema.tables WHERE table_schema = DATABASE() "
        f"AND table_name REGEXP '^{_PREFIX}[0-9a-f]{{16}}_[0-9]+$'"
    )
    for (name,) in left:
        with suppress(pymysql.OperationalError):
            if session.rows(f"SELECT IS_FREE_LOCK('{name.rpartition('_')[0]}')")[0][0]:
                session.run(f"DROP TABLE IF EXISTS {name}")


class MySQLTrial(Trial):
    def __init__(self, server: SchemaChanges, *, is_mariadb: bool) -> None:
        super().__init__()
        self._server, self._session, self._is_mariadb = server, server.session, is_mariadb
        self._lock = f"{_PREFIX}{secrets.token_hex(8)}"
        self._made: list[str] = []
        self._copies: dict[str, str | None] = {}
        """By the name that the table has at this point of the script. None once it is gone."""
        self._foreign_keys: list[str] = []
        self._stand_ins: list[str] = []
        """The names that the indexes of foreign keys may have: of the real ones, and of those that the script adds."""

    def close(self) -> None:
        if self._made:
            with suppress(pymysql.Error):  # Past the session, which sends nothing once its time is up.
                self._session.connection.cursor().execute(f"DROP TABLE IF EXISTS {', '.join(self._made)}")

    def run(self, command: Command, refused: Collection[str]) -> DdlEffect | None:
        actions = [action for action in command.actions if action.verb != "option"]
        if command.form == "other" or not all(action.on_table for action in actions):
            self.faithful &= not command.has("TABLE|INDEX|SEQUENCE")
            return None
        if command.form in ("drop", "truncate"):
            self._copies |= {action.name: None for action in actions if action.verb == "drop"}
            return _MOMENT
        renames = [action for action in actions if (action.verb, action.kind) == ("rename", "table")]
        if command.has(_BEYOND_THE_COPY) or (command.form == "alter table" and command.has("PARTITION|PARTITIONING")):
            raise NotAsked("a copy of the table cannot stand in for this statement")
        if command.form == "create table":
            self._create(command)
            return DdlEffect("instant", "nothing")
        effect = _MOMENT if len(renames) == len(actions) else self._alter(command, refused)
        for action in renames:
            copy = self._copy_of(action.name)
            self._copies |= {action.name: None, action.new_name: copy}
        return effect

    def _create(self, command: Command) -> None:
        action = command.actions[0]
        if self._copies.get(action.name) or (action.name not in self._copies and self._exists(action.name)):
            if command.has("IF NOT EXISTS"):
                return
            raise self._impossible(f"the table {action.name} already exists")
        items, copy = bracketed(action.tokens), self._new_name()
        if re.match(r"(\( )?LIKE ", action.shape):
            source = next(token.name for token in reversed(action.tokens) if token.name)
            self._session.run(f"CREATE TABLE {copy} LIKE {self._copy_of(source)}")
        elif items and all(items):
            body = ", ".join(filter(None, (self._harmless(command, item) for item in items)))
            self._send(f"CREATE TABLE {copy} ({body}{command.text[items[-1][-1].end :]}", copy, action)
        else:
            raise NotAsked("a copy of the table cannot stand in for this statement")
        self._copies[action.name] = copy

    def _alter(self, command: Command, refused: Collection[str]) -> DdlEffect:
        first = command.actions[0]
        copy = self._copy_of(first.subject.name)
        before, identity = self._server.parts(TableId("", copy)), self._identity(copy)
        sql, error = self._on_copy(command, copy, before), "the server takes none of its algorithms for this"
        for algorithm, lock in self._candidates(command):
            options = f"ALGORITHM={algorithm}" + f", LOCK={lock}" * bool(lock)
            if options in refused:
                continue
            try:
                self._send(sql + (options.replace(",", "") if command.form == "create index" else options), copy, first)
            except pymysql.Error as failure:
                if not refuses_options(failure):
                    raise
                error = failure.args[1]
                continue
            after = self._server.parts(TableId("", copy))
            work = self._work(algorithm, identity, self._identity(copy), before, after)
            blocks = "reads and writes" if work == "instant" else _BLOCKS[lock]
            return DdlEffect(work, blocks, options, retyped=retyped(self._server, command, before, after))
        raise self._impossible(error) if _given(command) else NotAsked("the server took none of its algorithms")

    def _candidates(self, command: Command) -> Iterator[tuple[str, str]]:
        """The gentlest first."""
        given = {name: value for name, value in _given(command).items() if value != "DEFAULT"}
        algorithms = ["INSTANT", *["NOCOPY"] * self._is_mariadb, "INPLACE", "COPY"]
        # MySQL 8 reads past a REFERENCES that is part of a column.
        heeds_columns = self._is_mariadb or not self._session.connection.server_version.startswith("8.")
        adds_key = any(
            action.has("FOREIGN KEY .*REFERENCES") or (heeds_columns and action.has("REFERENCES"))
            for action in command.actions
        )
        if adds_key:  # With foreign_key_checks on, as it always is here.
            algorithms = ["COPY"]
        elif not self._is_mariadb and any(map(self._concerns_foreign_key, command.actions)):
            algorithms.remove("INSTANT")
        for lock in [given["LOCK"]] if "LOCK" in given else _BLOCKS:
            for algorithm in algorithms:
                if given.get("ALGORITHM", algorithm) != algorithm or (adds_key and lock == "NONE"):
                    continue
                if algorithm != "INSTANT" or self._is_mariadb:
                    yield algorithm, lock
                elif "LOCK" not in given:
                    yield algorithm, ""

    def _concerns_foreign_key(self, action: Action) -> bool:
        """MySQL does that in place at best, which a copy without foreign keys cannot show."""
        if action.verb == "drop":
            return action.kind in ("foreign key", "constraint")
        if action.kind != "column" or action.new_name in ("", action.name):
            return False
        table = self._session.table(TableId("", action.subject.name))
        if table is None:
            return False
        columns = [name for key in table.parents for name in key.columns]
        columns += [name for key in self._session.children(table) for name in key.referenced]
        return action.name.casefold() in map(str.casefold, columns)

    def _work(self, algorithm: str, identity: int | None, now: int | None, before: Parts, after: Parts) -> Work:
        if algorithm == "COPY" or identity != now:
            return "rewrites"
        if algorithm == "INSTANT":
            return "instant"
        if algorithm == "INPLACE" and identity is None:
            return "in place"

        def indexes(parts: Parts) -> set[tuple[str, str]]:
            found = (part.definition for part in parts.values() if part.kind == "index")
            return {(each.partition(" ")[0], each.partition("` (")[2]) for each in found}

        renames = any(key.startswith("column") for key in before.keys() - after.keys())
        more = sum(key.startswith("index") for key in after) > sum(key.startswith("index") for key in before)
        return "scans" if more or (indexes(after) - indexes(before) and not renames) else "instant"

    def _on_copy(self, command: Command, copy: str, parts: Parts) -> str:
        """The options follow it."""
        first, quote = command.actions[0], self._session.quote
        if command.form == "create index":
            own = [token.start for token in command.tokens[-6:] if token.word in _given(command)]
            edits = [(own[0], len(command.text), "")] if own else []
            return command.rewritten([(first.subject.start, first.subject.end, copy), *edits]) + " "
        if command.form == "index":
            return f"ALTER TABLE {copy} DROP INDEX {'IF EXISTS ' * command.has('IF EXISTS')}{quote(first.name)}, "
        clauses = {
            action.tokens[0].start: self._harmless(command, action.tokens)
            for action in command.actions
            if not self._is_left_out(action, parts)
        }
        # MySQL answers an ALTER that has nothing to do by copying the table.
        kept = list(clauses.values()) or [f"COMMENT '{secrets.token_hex(4)}'"]
        return f"ALTER TABLE {copy} " + "".join(f"{clause}, " for clause in kept)

    def _is_left_out(self, action: Action, parts: Parts) -> bool:
        if action.verb == "drop" and action.kind in ("constraint", "foreign key"):
            part = self._server.find(parts, action.kind, action.name)
            return not part or part.definition.startswith("KEY")
        return action.verb == "option" or (action.verb, action.kind) == ("rename", "table")

    def _harmless(self, command: Command, item: Sequence[Token]) -> str:
        """A clause without its foreign key, and on MySQL without the name of its check, which no two tables share."""
        words, text = [token.word for token in item], command.text
        if re.match(r"(ADD )?(CONSTRAINT (\S+ ){0,4})?FOREIGN KEY", shape_of(item)):
            columns = ", ".join(text[each[0].start : each[-1].end] for each in bracketed(item) if each)
            # An index stands in, so that the columns are still checked.
            self._stand_ins += [token.name for token in item[: words.index("(") + 2] if token.name]
            return f"{'ADD ' * (words[0] == 'ADD')}INDEX foureyes_{secrets.token_hex(4)} ({columns})"
        kept = list(item[: words.index("REFERENCES")] if "REFERENCES" in words else item)
        if sum(token.text == "(" for token in kept) != sum(token.text == ")" for token in kept):
            raise NotAsked("a copy of the table cannot stand in for this statement")
        clause = text[kept[0].start : kept[-1].end]
        for at in range(len(kept) - 3, -1, -1):
            if (words[at], words[at + 2]) == ("CONSTRAINT", "CHECK") and not self._is_mariadb:
                clause = clause[: kept[at].start - kept[0].start] + clause[kept[at + 2].start - kept[0].start :]
        return clause

    def _send(self, sql: str, copy: str, action: Action) -> None:
        try:
            self._session.run(sql)
        except pymysql.Error as error:
            code, said = error.args[0], str(error.args[-1]).replace(copy, action.subject.name)
            # The index that the server makes for a foreign key has another name in the copy, or does not give way.
            theirs = self._stand_ins if code in _NO_SUCH_KEY else self._foreign_keys * (code == _DUPLICATE_KEY_NAME)
            if code in _OF_THE_STATEMENT and not any(lexer.mentions(said, name) for name in theirs):
                raise self._impossible(said) from None
            raise

    def _impossible(self, why: str) -> Exception:
        return CannotWork(why) if self.faithful else NotAsked("it depends on the statements before it")

    def _exists(self, table: str) -> bool:
        return bool(self._server.parts(TableId("", table)))

    def _copy_of(self, table: str) -> str:
        if table not in self._copies:
            self._copies[table] = self._make_copy(table)
        if copy := self._copies[table]:
            return copy
        raise NotAsked(f"there is no table {table} yet")

    def _make_copy(self, table: str) -> str | None:
        session = self._session
        here = f"WHERE table_schema = DATABASE() AND table_name = {session.text(table)}"
        found = session.rows(
            f"SELECT engine, (SELECT COUNT(*) FROM information_schema.partitions {here}) "
            f"FROM information_schema.tables {here}"
        )
        if not found:
            return None
        if not re.fullmatch(_ENGINES, str(found[0][0]).upper()) or found[0][1] > _MOST_PARTITIONS:
            raise NotAsked(f"foureyes makes no copy of a table like {table}")
        copy = self._new_name()
        session.run(f"CREATE TABLE {copy} LIKE {session.quote(table)}")
        for part in self._server.parts(TableId("", table)).values():
            if part.kind == "foreign key":
                self._foreign_keys += re.findall("`([^`]+)`", part.definition.casefold())[:2]
        return copy

    def _new_name(self) -> str:
        session = self._session
        if not self._made:
            if not cast(MySQLConnection, session).has_grants({"CREATE", "ALTER", "INSERT", "DROP"}, "*"):
                raise NotAsked("this account may not create and drop an empty copy of the table")
            with suppress(pymysql.OperationalError):  # Few accounts may. Otherwise replicas make and drop it too.
                session.run("SET sql_log_bin = 0")
            session.run(f"SELECT GET_LOCK('{self._lock}', 0)")
            sweep(session)
        self._made.append(f"{self._lock}_{len(self._made)}")
        return self._made[-1]

    def _identity(self, copy: str) -> int | None:
        """InnoDB's number for the table, which a rebuild changes. Reading it takes PROCESS."""
        with self._server.attempting():
            tables = "innodb_sys_tables" if self._is_mariadb else "innodb_tables"
            found = self._session.rows(
                f"SELECT MAX(table_id) FROM information_schema.{tables} WHERE name REGEXP '/{copy}(#|$)'"
            )
            return cast(int | None, found[0][0])
        return None


def _given(command: Command) -> dict[str, str]:
    """The statement's own ALGORITHM and LOCK."""
    if command.form == "alter table":
        online = {"LOCK": "NONE"} if command.shape.startswith("ALTER ONLINE") else {}
        return online | {action.kind: action.name for action in command.actions if action.verb == "option"}
    return dict(re.findall(r" (ALGORITHM|LOCK) (?:= )?(\w+)", command.shape.rpartition(")")[2]))
