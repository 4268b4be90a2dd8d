"""What the statements and errors of PostgreSQL mean."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import pairwise
from typing import ClassVar

import psycopg

from foureyes_tools.errors import ToolError
from foureyes_tools.sql import lexer
from foureyes_tools.sql.dialects.base import (
    Category,
    Dialect,
    Failure,
    ReadSession,
    Trouble,
    single_quoted,
    withheld,
)
from foureyes_tools.sql.dialects.postgres.reading import PostgresReadSession
from foureyes_tools.sql.dialects.postgres.scripting import PostgresScripting
from foureyes_tools.sql.lexer import Token
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.target import Target

_TROUBLES: dict[Trouble, str] = {
    "connection": "08...|57P0.|53300|25P03",
    "login": "28...|3D000",
    "lock": "55P03|40P01|40001",
    "timeout": "57014",
    "read only": "25006",
}
_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class PostgreSQL(Dialect):
    title = "PostgreSQL"
    scripting = PostgresScripting()
    grammar = lexer.grammar(
        comment=rf"--[^\r\n]*|{lexer.BLOCK_COMMENT}",
        string="[eE]"
        + lexer.quoted_by("'", backslash=True)
        + "|"
        + lexer.quoted_by("'")
        + rf"|(?P<tag>\$(?:{lexer.LETTER}(?:{lexer.LETTER}|\d)*)?\$).*?(?P=tag)",
        quoted=lexer.quoted_by('"'),
    )
    commands: ClassVar[Mapping[str, Category]] = {
        "SHOW": "read",
        "(?:CREATE|ALTER|DROP) (?:OR REPLACE )?(?:(?:UNIQUE|UNLOGGED|MATERIALIZED|RECURSIVE|CONSTRAINT) )*"
        "(?:TABLE|INDEX|VIEW|SEQUENCE|TRIGGER|FUNCTION|PROCEDURE|TYPE|DOMAIN|SCHEMA|STATISTICS|POLICY|EXTENSION)"
        "|TRUNCATE|COMMENT ON": "schema",
        "VACUUM|ANALY[SZ]E|REINDEX|CLUSTER|CHECKPOINT|REFRESH MATERIALIZED VIEW|GRANT|REVOKE"
        "|ALTER (?:SYSTEM|DATABASE|DEFAULT PRIVILEGES)|(?:CREATE|ALTER|DROP) (?:USER(?! MAPPING)|ROLE)": "admin",
    }
    refusals: ClassVar[Mapping[str, str]] = {
        r"^COPY\b": "COPY reads or writes files. Use SELECT, whose large results come as a CSV file, or INSERT.",
        r"^(DESC|DESCRIBE|SHOW (FULL )?(TABLES|COLUMNS|INDEX|INDEXES|CREATE))( |$)": (
            "PostgreSQL has no such statement. The tool describe_tables lists tables, columns and indexes."
        ),
        r"^SHOW (FULL )?PROCESSLIST$": "PostgreSQL has no such statement. The tool running_queries shows that.",
        r"\bU & ['`]": "Unicode escapes (U&) can hide a name. Type the characters themselves.",
        r"^ALTER SYSTEM SET \S+_(COMMAND|CONNINFO)\b": "That setting runs a program or can carry a password.",
    }
    explain = r"EXPLAIN (?:\( (?!SELECT|WITH|VALUES|TABLE)[^()]*\) |(?:(?:ANALY[SZ]E|VERBOSE) )*)"
    compound = r"CREATE (OR REPLACE )?(FUNCTION|PROCEDURE) .*\bBEGIN ATOMIC\b"
    refused_functions: ClassVar[Mapping[str, str]] = {
        r"pg_sleep\w*": "holds a connection",
        r"pg_(try_)?advisory_\w+": "takes or gives up a lock",
        "set_config": "changes the session's settings",
        r"pg_read_\w*file\w*|pg_file_\w+|pg_ls_dir|pg_stat_file|lo_(import|export)": "reaches files on the server",
        r"dblink\w*": "reaches another database",
        r"(query|table|cursor|schema|database)_to_xml\w*|ts_stat|ts_rewrite|crosstab\d?|connectby": (
            "runs SQL that cannot be checked"
        ),
        r"get_raw_page|bt_page_items|pg_logical_slot_\w+|pg_hba_file_rules": "reads the server's own storage",
    }
    admin_functions = (
        r"pg_(terminate|cancel)_backend|pg_stat_(statements_)?reset\w*|pg_reload_conf|pg_rotate_logfile|pg_switch_wal"
        r"|pg_(create|drop)_\w*replication_slot|pg_create_restore_point|pg_wal_replay_(pause|resume)|pg_promote|setval"
    )
    system_schemas = frozenset({"information_schema", "pg_catalog", "pg_toast"})
    system_tables = r"pg_\w+"
    credential_tables = (
        r"\w*\.(pg_(authid|shadow|user_mappings?|subscription|hba_file_rules|file_settings)"
        r"|_pg_user_mappings|user_mapping_options)|pg_toast\..*"
    )
    value_columns = frozenset(
        {
            *("query", "most_common_vals", "most_common_elems", "histogram_bounds", "range_bounds_histogram"),
            *("stavalues1", "stavalues2", "stavalues3", "stavalues4", "stavalues5", "stxdmcv", "stxdexpr"),
        }
    )
    value_functions = frozenset({"pg_stat_get_activity", "pg_stat_get_backend_activity"})
    reads_fields_as_calls = True
    read_account_advice = "GRANT SELECT ON ALL TABLES IN SCHEMA public, and pg_monitor for the on-call tools"

    @contextmanager
    def session(self, target: Target, *, writer: bool, plans_write: bool) -> Iterator[ReadSession]:
        # The plan of a change needs the privilege to make it, but works in a read-only transaction.
        with target.connection(writer=writer or plans_write) as driver:
            yield PostgresReadSession(driver, target.limits)

    def check_text(self, pieces: Sequence[Token]) -> None:
        if any(piece.kind == "comment" and piece.text[0] == "/" and "/*" in piece.text[2:] for piece in pieces):
            raise Refused("A comment holds another /*. Take the inner one out.")
        code = lexer.without_gaps(pieces)
        # The server would read the second string with the escapes of the first.
        if any(one.kind == other.kind == "string" and one.text[0] in "eE" for one, other in pairwise(code)):
            raise Refused("An E'…' string goes on in a second pair of quotes. Join the two with ||.")

    def fold(self, name: str, *, quoted: bool) -> str:
        # The server cuts a longer name short without complaint.
        return (name if quoted else name.translate(_ASCII_LOWER)).encode()[:63].decode(errors="ignore")

    def databases_named(self, tokens: Sequence[Token]) -> list[str]:
        if tokens[0].word not in ("ALTER", "GRANT", "REVOKE", "REINDEX", "COMMENT"):
            return []
        return [
            self.fold(name.name, quoted=name.kind == "quoted")
            for word, name in pairwise(tokens)
            if word.word == "DATABASE" and name.name
        ]

    def is_other_database(self, qualifiers: Sequence[str], database: str) -> bool:
        return any(name != database for name in qualifiers[:-1])

    def text_literal(self, value: str) -> str:
        if "\0" in value:
            raise ToolError("PostgreSQL cannot store the NUL character that a value holds. Nothing ran.")
        # E'…' means the same whether standard_conforming_strings is on or off.
        return "E" + single_quoted(value.replace("\\", "\\\\")) if "\\" in value else single_quoted(value)

    def bytes_literal(self, value: bytes) -> str:
        return f"E'\\\\x{value.hex()}'::bytea"

    def failure(self, error: BaseException) -> Failure:
        name = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", type(error).__name__).lower()
        if not isinstance(error, psycopg.Error) or not error.sqlstate:
            text = str(error).partition("\n")[0]
            if not isinstance(error, psycopg.OperationalError):
                return Failure("statement", text, withheld(name))
            turned_away = re.search("password|authentication|does not exist|pg_hba|permission denied", text)
            return Failure("login" if turned_away else "connection", text, text)
        state, diag = error.sqlstate, error.diag
        trouble: Trouble = next(
            (each for each, states in _TROUBLES.items() if re.fullmatch(states, state)), "statement"
        )
        primary = diag.message_primary or name
        message = ". ".join(part.rstrip(".") for part in (primary, diag.message_detail, diag.message_hint) if part)
        if diag.statement_position:  # Found while parsing, before any row was read.
            return Failure(trouble, message, message)
        names_only = trouble != "statement" or re.fullmatch("23...|25...|2B...|21000|22012|42501|42P07|42701", state)
        raised = diag.source_function == "exec_stmt_raise"
        return Failure(trouble, message, primary if names_only and not raised else withheld(f"{name}, {state}"))
