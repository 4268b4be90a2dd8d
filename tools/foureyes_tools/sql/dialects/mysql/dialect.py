"""What the statements and errors of MySQL and MariaDB mean."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import ClassVar

from pymysql.constants import ER

from foureyes_tools.sql import lexer
from foureyes_tools.sql.dialects.base import (
    Category,
    Dialect,
    Failure,
    ReadSession,
    single_quoted,
)
from foureyes_tools.sql.dialects.mysql.errors import failure_of
from foureyes_tools.sql.dialects.mysql.reading import MySQLReadSession
from foureyes_tools.sql.dialects.mysql.scripting import MySQLScripting
from foureyes_tools.sql.lexer import Token
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.target import Target

_DEFINE = r"(?:CREATE|ALTER|DROP) (?:OR REPLACE )?(?:ALGORITHM = \S+ )?(?:DEFINER = \S+ (?:@ \S+ |\( \) )?)?"
_SHOWN = (
    "TABLES?|COLUMNS|FIELDS|INDEX|INDEXES|KEYS|TRIGGERS|EVENTS|DATABASES|SCHEMAS|PROCESSLIST|STATUS|VARIABLES|GRANTS"
    "|ENGINES?|PLUGINS|PRIVILEGES|CHARACTER|CHARSET|COLLATION|WARNINGS|ERRORS|OPEN|FUNCTION|PROCEDURE|REPLICAS?"
    "|SLAVES?|MASTER|BINARY|BINLOG STATUS|CREATE (?:TABLE|VIEW|TRIGGER|FUNCTION|PROCEDURE|EVENT|SEQUENCE|DATABASE)"
)


class MySQL(Dialect):
    title = "MySQL"
    scripting = MySQLScripting()
    grammar = lexer.grammar(
        comment=rf"(?:#|--(?=[\x00-\x20\x7f]|\Z))[^\n]*|{lexer.BLOCK_COMMENT}",
        string=lexer.quoted_by("'", backslash=True) + "|" + lexer.quoted_by('"', backslash=True),
        quoted=lexer.quoted_by("`"),
        word=rf"[\d$]*{lexer.WORD}",
        variable=rf"(?<=@)(?<!@@)(?:{lexer.LETTER}|[\d$.])+",  # So that @order is no keyword.
    )
    commands: ClassVar[Mapping[str, Category]] = {
        rf"SHOW (?:(?:FULL|EXTENDED|GLOBAL|SESSION|STORAGE|ALL) )*(?:{_SHOWN})": "read",
        "DESCRIBE|DESC|EXPLAIN|CHECKSUM TABLE": "read",
        rf"{_DEFINE}(?:SQL SECURITY \S+ )?(?:(?:UNIQUE|FULLTEXT|SPATIAL|ONLINE|IGNORE) )*"
        "(?:TABLES?|INDEX|VIEW|SEQUENCE|TRIGGER|FUNCTION|PROCEDURE|EVENT)|TRUNCATE|RENAME TABLES?": "schema",
        "(?:ANALYZE|OPTIMIZE|REPAIR|CHECK) (?:LOCAL |NO_WRITE_TO_BINLOG )?TABLES?|KILL|FLUSH|GRANT|REVOKE"
        "|SET (?:GLOBAL|PERSIST|PERSIST_ONLY|@ @ GLOBAL|DEFAULT ROLE)|(?:CREATE|ALTER|DROP|RENAME) (?:USER|ROLE)"
        "|(?:START|STOP) (?:REPLICA|SLAVE)|PURGE (?:BINARY|MASTER) LOGS": "admin",
    }
    refusals: ClassVar[Mapping[str, str]] = {
        r"\bINTO (OUTFILE|DUMPFILE)\b": "It writes a file on the server. A large result comes as a CSV file anyway.",
        r"^(?!CREATE|ALTER).*\bNEXT VALUE FOR\b": "It advances a sequence.",
        r"^SHOW .*\( (SELECT|TABLE|WITH)\b": "SHOW cannot have a subquery here. Query information_schema instead.",
        r"^SHOW CREATE USER\b": "It shows a password's hash.",
        r"^CREATE .*\bSONAME '": "It loads a library into the server.",
        r"^(CREATE|ALTER) .*\b(CONNECTION (= )?'|ENGINE (= )?(FEDERATED|CONNECT|SPIDER)\b)": (
            "It links to another server or a file."
        ),
    }
    explain = (
        r"(?:EXPLAIN|DESCRIBE|DESC|ANALYZE(?! (?:LOCAL |NO_WRITE_TO_BINLOG )?TABLE)) "
        r"(?:(?:ANALYZE|EXTENDED|PARTITIONS|FORMAT = \S+) )*"
    )
    compound = rf"{_DEFINE}(?:TRIGGER|FUNCTION|PROCEDURE|EVENT) .*\bBEGIN\b"
    modifiers = frozenset({"LOW_PRIORITY", "HIGH_PRIORITY", "DELAYED", "QUICK", "IGNORE"})
    refused_functions: ClassVar[Mapping[str, str]] = {
        r"sleep|benchmark|(master|source)_(pos|gtid)_wait|wait_(for|until)_\w+_gtid\w*": "holds a connection",
        "get_lock|release_lock|release_all_locks": "takes or gives up a lock",
        "load_file": "reads a file on the server",
        "(old_)?password": "carries a password",
        "sys_exec|sys_eval": "runs a program on the server",
    }
    writes_joined_tables = True
    system_functions = (
        r"version_(major|minor|patch)|extract_(schema|table)_from_file_name|list_(add|drop)|quote_identifier"
        r"|sys_get_config|ps_is_\w+|ps_thread_account"
    )
    system_schemas = frozenset({"information_schema", "performance_schema", "sys", "mysql"})
    credential_tables = r"mysql\.(?!innodb_(table|index)_stats$|slow_log$|time_zone\w*$).*|\w+\.user_variables\w*"
    value_columns = frozenset(
        {
            *(
                "info",
                "info_binary",
                "processlist_info",
                "trx_query",
                "trx_last_foreign_key_error",
                "lock_data",
                "word",
            ),
            *("sql_text", "query_sample_text", "statement_text", "current_statement", "last_statement", "histogram"),
            *("waiting_query", "blocking_query", "message_text", "data", "last_error", "last_sql_error"),
            *("last_error_message", "applying_transaction_last_transient_error_message"),
            "last_applied_transaction_last_transient_error_message",
        }
    )
    value_sources = r"^SHOW ENGINE \S+ STATUS|^SHOW .*\b(PROCESSLIST|REPLICAS?|SLAVES?)\b.*\b(WHERE|LIKE)\b"
    has_ambiguous_pipes = True
    plans_quote_rows = True
    read_account_advice = "GRANT SELECT, SHOW VIEW ON the database, and PROCESS ON *.* for the on-call tools"

    @contextmanager
    def session(self, target: Target, *, writer: bool, plans_write: bool) -> Iterator[ReadSession]:
        with target.connection(writer=writer or plans_write) as driver:
            session = MySQLReadSession(driver, target.limits, read_only=not plans_write)
            if plans_write:
                session.rows("START TRANSACTION")
            yield session

    def check_text(self, pieces: Sequence[Token]) -> None:
        for comment in (piece.text for piece in pieces if piece.kind == "comment"):
            if re.match(r"/\*M?!", comment, re.IGNORECASE):
                raise Refused("The server runs what is inside /*! … */. Write that part out, or remove it.")
            if re.match(r"/\*\+.*(_TIME|SET_VAR|RESOURCE_GROUP|['\"`])", comment, re.IGNORECASE | re.DOTALL):
                raise Refused("An optimizer hint may not change settings or time limits, or hold quotes.")

    def databases_named(self, tokens: Sequence[Token]) -> list[str]:
        words = [token.word for token in tokens]
        if words[0] != "SHOW":
            return []
        named = [tokens[at + 1].name for at, word in enumerate(words[:-1]) if word in ("FROM", "IN", "DATABASE")]
        of_table = {"COLUMNS", "FIELDS", "INDEX", "INDEXES", "KEYS"}.intersection(words[:4])
        return [name for name in named[1 if of_table else 0 :] if name]

    def is_other_database(self, qualifiers: Sequence[str], database: str) -> bool:
        return any(name != database and name.casefold() not in self.system_schemas for name in qualifiers)

    def text_literal(self, value: str) -> str:
        # NO_BACKSLASH_ESCAPES changes what a backslash means, and no spelling of one is right in both modes.
        if "\\" in value or "\0" in value:
            return f"_utf8mb4 X'{value.encode().hex()}'"
        return single_quoted(value)

    def is_syntax_error(self, error: BaseException) -> bool:
        return bool(error.args[0] == ER.PARSE_ERROR)

    def failure(self, error: BaseException) -> Failure:
        return failure_of(error)
