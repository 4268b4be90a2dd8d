"""Scripts on MySQL and MariaDB. A session's settings end with its connection, which is never reused."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any, ClassVar

import pymysql
from pymysql.converters import escape_item
from pymysql.cursors import SSCursor

from foureyes_tools.sql.dialects.base import ReadSession, Stream
from foureyes_tools.sql.dialects.scripting import Rows, Scripting, Setting, Sort, limit_warning, sort_of
from foureyes_tools.sql.lexer import Token, shape_of, split_list
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.target import Target

_LIMITS = "(innodb_)?lock_wait_timeout|max_execution_time|max_statement_time"
_SORTS: dict[str, Sort] = {
    _LIMITS: "limit",
    r"sql_safe_updates|sql_big_selects|sql_notes|sql_warnings|optimizer_\w+|(sort|join|read|read_rnd)_buffer_size"
    "|tmp_table_size|max_heap_table_size|bulk_insert_buffer_size|range_optimizer_max_mem_size": "tuning",
    "time_zone|sql_mode|group_concat_max_len|collation_connection|lc_time_names|div_precision_increment"
    "|default_week_format|cte_max_recursion_depth|max_recursive_iterations": "meaning",
}
_ON_ALREADY = {"foreign_key_checks", "unique_checks", "autocommit"}
# The modes that leave the reading of SQL text alone.
_PLAIN_MODES = (
    r"(STRICT_(ALL|TRANS)_TABLES|NO_ZERO_(IN_)?DATE|ERROR_FOR_DIVISION_BY_ZERO|NO_ENGINE_SUBSTITUTION|TRADITIONAL"
    r"|ONLY_FULL_GROUP_BY|NO_AUTO_VALUE_ON_ZERO|NO_AUTO_CREATE_USER|ALLOW_INVALID_DATES|NO_UNSIGNED_SUBTRACTION|[, ])*"
)
_MODES_THAT_HIDE_CODE = r"ANSI_QUOTES|NO_BACKSLASH_ESCAPES|ORACLE"
_READ_ONLY = 1792


class MySQLScripting(Scripting):
    routine_verbs = ("CALL",)
    has_variables = True
    needs_seal = True
    escapes: ClassVar[Mapping[str, str]] = {
        r"\bSTART TRANSACTION\b|(?<![.=,@] )\b(COMMIT|ROLLBACK)( WORK)?( ;| AND | NO | RELEASE|$)|\bXA \w+ '": (
            "ends the transaction by itself"
        ),
        r"(?<!\. )\b((CREATE|DROP) (?!(OR REPLACE )?TEMPORARY)|ALTER |RENAME |GRANT |REVOKE |TRUNCATE \w|FLUSH \w)"
        r"|\b((UN)?LOCK|ANALYZE|OPTIMIZE|REPAIR|CHECK) TABLES?\b": "has a statement that commits the transaction",
        r"\b(FOREIGN_KEY_CHECKS|UNIQUE_CHECKS|CHECK_CONSTRAINT_CHECKS) :?= (?!(1|ON)\b)": "switches checks off",
        rf"\b({_LIMITS.upper()}|WAIT_TIMEOUT) :?=": "changes a time limit",
        r"\bSET (ROLE|DEFAULT ROLE|PASSWORD) (?!:?=)": "switches role",
        r"\b(AUTOCOMMIT|SQL_LOG_BIN) :?=|\bSET (GLOBAL|PERSIST\w*|@ @ GLOBAL|(SESSION )?TRANSACTION) (?!:?=)": (
            "changes how the server commits or logs"
        ),
        r"\bINTO (OUTFILE|DUMPFILE)\b": "writes a file on the server",
    }
    builds_sql = r"\bPREPARE \S+ FROM\b|\bEXECUTE IMMEDIATE\b"
    guards = ("foreign_key_checks", "unique_checks", "innodb_lock_wait_timeout", "lock_wait_timeout", "sql_log_bin")
    relied_on = (
        *("time_zone", "sql_mode", "sql_select_limit", "sql_safe_updates", "group_concat_max_len", "wait_timeout"),
        *("character_set_client", "character_set_results", "collation_connection"),
    )

    def settings_in(self, target: Target, text: str, tokens: Sequence[Token]) -> list[Setting] | None:
        shape = shape_of(tokens[:6])
        if re.fullmatch(r"USE \S+", shape) and tokens[1].name == target.url.database:
            return []
        if not re.match(r"SET (?!GLOBAL|PERSIST|@ @ (GLOBAL|PERSIST)|DEFAULT ROLE|PASSWORD|@ [^@])", shape):
            return None
        return [each for item in split_list(tokens[1:]) for each in _settings_of(target, item)]

    def results(self, connection: Any, sql: str, *, is_query: bool) -> Iterator[Stream]:
        decoders, connection.decoders = connection.decoders, {}  # Values stay as the server prints them.
        try:
            cursor = connection.cursor(SSCursor)
            cursor.execute(sql)
            while True:
                if cursor.description:
                    yield [column[0] for column in cursor.description], iter(cursor.fetchone, None)
                # A procedure's error can come after its first result.
                if not cursor.nextset():
                    return
        finally:
            connection.decoders = decoders

    def current(self, rows: Rows, names: Sequence[str]) -> dict[str, Any]:
        [values] = rows(f"SELECT {', '.join(f'@@session.{name}' for name in names)} LIMIT 1")
        return dict(zip(names, values, strict=True))

    def restore(self, rows: Rows, values: Mapping[str, Any]) -> None:
        rows("SET SESSION " + ", ".join(f"{name} = {escape_item(each, 'utf8mb4')}" for name, each in values.items()))

    def routine_names(self, session: ReadSession) -> Iterable[str]:
        return [name for name, _ in self._routines(session)]

    def bodies(self, session: ReadSession, name: str) -> list[str | None]:
        # information_schema has the body too, but MySQL takes the escapes out of its strings there.
        found: list[str | None] = []
        for kind in (kind for each, kind in self._routines(session) if each == name):
            [(_, modes, definition, *_)] = session.rows(f"SHOW CREATE {kind} `{name.replace('`', '``')}`")
            readable = definition and not re.search(_MODES_THAT_HIDE_CODE, modes)
            found.append(definition[definition.index("(") :] if readable else None)
        return found

    def hidden_code_writes(self, session: ReadSession, sql: str) -> bool:
        # The server opens the tables that a function may write before it runs anything.
        try:
            session.rows(f"EXPLAIN {sql}")
        except pymysql.Error as error:
            return bool(error.args[0] == _READ_ONLY)
        return False

    def _routines(self, session: ReadSession) -> list[tuple[str, str]]:
        found = session.rows(
            "SELECT CAST(routine_name AS CHAR), CAST(routine_type AS CHAR) FROM information_schema.routines "
            "WHERE routine_schema = DATABASE() AND routine_type IN ('FUNCTION', 'PROCEDURE')"
        )
        return [(name, kind) for name, kind in found]


def _settings_of(target: Target, item: Sequence[Token]) -> list[Setting]:
    shape = shape_of(item)
    if re.fullmatch(r"(NAMES|CHARSET|CHARACTER SET) \S+", shape) and _plain(item[-1]) in ("utf8mb4", "utf8"):
        return []
    if re.fullmatch(r"NAMES \S+ COLLATE \S+", shape) and re.fullmatch(r"utf8mb4_\w+", _plain(item[-1])):
        return [Setting("collation_connection", "meaning", f"SET SESSION collation_connection = {_plain(item[-1])}")]
    if not re.fullmatch(r"((SESSION|LOCAL) |@ @ ((SESSION|LOCAL) \. )?)?\S+ :?= \S+", shape):
        raise Refused(
            "A script may give a harmless session setting a plain value, as in SET time_zone = '+00:00', or set "
            "@variables in a statement of their own. It may not switch role."
        )
    name, value = item[-3].name.lower(), item[-1]
    if name in _ON_ALREADY and _plain(value) in ("1", "on", "true"):
        return []
    sort = sort_of(name, _SORTS)
    if sort == "limit":
        seconds = None
        with suppress(ValueError):
            seconds = float(value.text) / (1000 if name == "max_execution_time" else 1)
        warning = limit_warning(target, name, seconds if value.kind == "number" and (seconds or 0) >= 0.001 else None)
        shorter = f"LEAST(@@session.{name}, {value.text})"
        shorter = shorter if name == "max_statement_time" else f"GREATEST(CAST({shorter} AS SIGNED), 1)"
        return [Setting(name, sort, f"SET SESSION {name} = {shorter}", warning)]
    if name == "sql_mode" and not re.fullmatch(_PLAIN_MODES, _plain(value).upper()):
        raise Refused("That sql_mode could change how the server reads the script's text. Leave it out.")
    return [Setting(name, sort, f"SET SESSION {name} = {value.text}")]


def _plain(value: Token) -> str:
    return value.text.strip("'\"`").lower()
