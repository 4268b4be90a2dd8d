"""PostgreSQL."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from itertools import chain, islice, pairwise
from typing import Any, ClassVar

import psycopg
from psycopg.types.string import TextLoader

from foureyes_tools.errors import ToolError
from foureyes_tools.sql import lexer
from foureyes_tools.sql.dialects.base import (
    Category,
    Dialect,
    Failure,
    Row,
    Session,
    Stream,
    Trouble,
    single_quoted,
    withheld,
)
from foureyes_tools.sql.lexer import Token
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.target import Limits, Target

_TROUBLES: dict[Trouble, str] = {
    "connection": "08...|57P0.|53300|25P03",
    "login": "28...|3D000",
    "lock": "55P03|40P01|40001",
    "timeout": "57014",
    "read only": "25006",
}
# PostgreSQL says of most functions that they change nothing. These are volatile and change nothing either.
_HARMLESS_VOLATILE = (
    r"random\w*|clock_timestamp|timeofday|gen_random_\w+|gen_salt|uuid_generate_\w+|uuidv\d|currval|lastval|nextval"
    r"|array_(sample|shuffle)|current_query|bernoulli|system|pg_\w+_size|pg_(safe_snapshot_)?blocking_pids"
    r"|pg_(current|last)_(wal|xact|committed|logfile)\w*|pg_is_\w+|pg_get_\w+|pg_stat_get_\w+|pg_control_\w+"
    r"|pg_partition_\w+|pg_ls_(wal|log|tmp|archive_status)dir|(pg_xact|txid)_(status|commit_timestamp)|pg_lock_status"
    r"|pg_sequence_last_value|pg_\w+_actual_version|pg_jit_available|pgstat\w+|pg_relpages|pg_stat_statements(_info)?"
    r"|pg_buffercache_(pages|summary|usage_counts)|pg_notification_queue_usage"
)
_RELATIONS = "pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace"
_READABLE = "c.relkind IN ('r', 'p', 'v', 'm', 'f', 'S') AND n.nspname !~ '^pg_(toast|temp)'"
_OF_USERS = "n.nspname NOT IN ('pg_catalog', 'information_schema')"
_FUNCTIONS = "pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang"
_STORED = f"{_OF_USERS} AND l.lanname NOT IN ('c', 'internal')"
_ASCII_LOWER = str.maketrans("ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz")


class PostgreSQL(Dialect):
    title = "PostgreSQL"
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
        r"\bU & ['`]": "Unicode escapes (U&) can hide a name. Type the characters themselves.",
        r"^ALTER SYSTEM SET \S+_(COMMAND|CONNINFO)\b": "That setting runs a program or can carry a password.",
    }
    explain = r"EXPLAIN (?:\( (?!SELECT|WITH|VALUES|TABLE)[^()]*\) |(?:(?:ANALY[SZ]E|VERBOSE) )*)"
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
    def session(self, target: Target, *, writer: bool, plans_write: bool) -> Iterator[Session]:
        # The plan of a change needs the privilege to make it, but works in a read-only transaction.
        pooled = (target.writer if writer or plans_write else target.reader).raw_connection()
        try:
            yield _Session(pooled.driver_connection, target.limits)
        finally:
            pooled.invalidate()  # Closing rolls back.

    def check_text(self, pieces: Sequence[Token]) -> None:
        if any(piece.kind == "comment" and piece.text[0] == "/" and "/*" in piece.text[2:] for piece in pieces):
            raise Refused("A comment holds another /*. Take the inner one out.")
        code = [piece for piece in pieces if piece.kind not in ("space", "comment")]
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


class _Session(Session):
    def __init__(self, driver: Any, limits: Limits) -> None:
        self._driver = driver
        for known in psycopg.postgres.types:
            # Values stay as the server prints them: Python has no date for `infinity`.
            for oid in (known.array_oid,) if known.name == "bool" else (known.oid, known.array_oid):
                driver.adapters.register_loader(oid, TextLoader)
        driver.read_only = True
        # LOCAL, so that nothing stays on a connection that a pooler hands on.
        driver.execute(
            f"SET LOCAL statement_timeout = {limits.read_timeout * 1000:.0f};"
            f"SET LOCAL lock_timeout = {limits.lock_timeout * 1000:.0f};"
            f"SET LOCAL idle_in_transaction_session_timeout = {limits.idle_transaction_timeout * 1000:.0f};"
            "SET LOCAL standard_conforming_strings = on"
        )

    @contextmanager
    def stream(self, sql: str, most: int | None = None) -> Iterator[Stream]:
        cursor = self._driver.cursor()
        # Unlike execute(), stream() makes the server refuse a second statement.
        with closing(cursor.stream(sql)) as rows:
            first = list(islice(rows, 1))
            # With no row there is no description, but the server still has the unnamed statement.
            result = cursor.pgresult if first else self._driver.pgconn.describe_prepared(b"")
            names = [result.fname(at).decode(self._driver.info.encoding) for at in range(result.nfields)]
            yield names, chain(first, rows)

    def rows(self, sql: str) -> list[Row]:
        return list(self._driver.execute(sql))

    def product(self) -> str:
        return f"PostgreSQL {self._driver.info.server_version // 10_000}"

    def tables(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, pg_table_is_visible(c.oid),
            CASE WHEN c.relkind IN ('v', 'm') AND {_OF_USERS} THEN pg_get_viewdef(c.oid) END
            FROM {_RELATIONS} WHERE {_READABLE} AND c.relkind <> 'S'""")

    def columns(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, a.attname, format_type(a.atttypid, a.atttypmod),
            NOT a.attnotnull, true, CASE WHEN a.attgenerated <> '' THEN pg_get_expr(d.adbin, d.adrelid) END
            FROM {_RELATIONS} JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
            LEFT JOIN pg_attrdef d ON (d.adrelid, d.adnum) = (c.oid, a.attnum) WHERE {_READABLE} ORDER BY a.attnum""")

    def indexes(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, x.relname,
            CASE WHEN i.indisprimary THEN 'primary key' WHEN i.indisunique THEN 'unique' ELSE 'index' END,
            (SELECT string_agg(pg_get_indexdef(x.oid, k, true), ', ' ORDER BY k)
                FROM generate_series(1, i.indnkeyatts) k)
            FROM {_RELATIONS} JOIN pg_index i ON i.indrelid = c.oid JOIN pg_class x ON x.oid = i.indexrelid
            WHERE {_READABLE} AND {_OF_USERS} ORDER BY 3""")

    def references(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, a.attname, pn.nspname, p.relname, pa.attname
            FROM {_RELATIONS} JOIN pg_constraint k ON k.conrelid = c.oid AND k.contype = 'f' AND k.conparentid = 0
            JOIN pg_class p ON p.oid = k.confrelid JOIN pg_namespace pn ON pn.oid = p.relnamespace
            CROSS JOIN unnest(k.conkey, k.confkey) pair(child, parent)
            JOIN pg_attribute a ON (a.attrelid, a.attnum) = (c.oid, pair.child)
            JOIN pg_attribute pa ON (pa.attrelid, pa.attnum) = (p.oid, pair.parent)""")

    def inheritance(self) -> Iterable[Row]:
        return self.rows(f"""SELECT n.nspname, c.relname, pn.nspname, p.relname
            FROM {_RELATIONS} JOIN pg_inherits i ON i.inhrelid = c.oid JOIN pg_class p ON p.oid = i.inhparent
            JOIN pg_namespace pn ON pn.oid = p.relnamespace WHERE {_READABLE}""")

    def stored_functions(self) -> Iterable[Row]:
        return self.rows(f"""SELECT p.proname,
            CASE WHEN l.lanname IN ('sql', 'plpgsql') THEN pg_get_functiondef(p.oid) ELSE '' END
            FROM {_FUNCTIONS} WHERE {_STORED}""")

    def unknown_functions(self, calls: frozenset[str], unparsed: frozenset[str]) -> set[str]:
        volatile = self._driver.execute(
            f"SELECT lower(proname) FROM {_FUNCTIONS} WHERE lower(proname) = ANY(%s) AND provolatile = 'v' "
            f"AND NOT ({_STORED} AND l.lanpltrusted)",
            [list(calls)],
        )
        return {name for (name,) in volatile if not re.fullmatch(_HARMLESS_VOLATILE, name)}

    def table_sizes(self) -> str:
        return f"""SELECT c.oid::regclass AS table, NULLIF(c.reltuples, -1)::bigint AS estimated_rows,
            round(pg_table_size(c.oid) / 1048576.0, 1) AS data_mb,
            round(pg_indexes_size(c.oid) / 1048576.0, 1) AS index_mb
            FROM {_RELATIONS} WHERE c.relkind IN ('r', 'm') AND {_READABLE} AND {_OF_USERS}
            AND c.relname !~ '^foureyes_' ORDER BY pg_total_relation_size(c.oid) DESC, c.relname"""

    def running_queries(self) -> str:
        return """SELECT pid AS connection, usename AS account, client_addr AS client,
            round(extract(epoch FROM now() - query_start)) AS seconds,
            concat_ws(', ', state, CASE WHEN state = 'active' THEN 'waiting for ' || wait_event END) AS state, query
            FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()
            AND state IS DISTINCT FROM 'idle' ORDER BY query_start"""

    def blocking_queries(self) -> str:
        return """SELECT h.pid AS blocking_connection, h.usename AS blocking_account, h.state AS blocking_state,
            h.query AS blocking_query, w.pid AS waiting_connection,
            round(extract(epoch FROM now() - w.query_start)) AS waiting_seconds, w.wait_event AS lock,
            w.query AS waiting_query
            FROM pg_stat_activity w JOIN pg_stat_activity h ON h.pid = ANY(pg_blocking_pids(w.pid))
            WHERE w.datname = current_database() ORDER BY w.query_start"""

    def replication(self) -> tuple[str, Sequence[str]]:
        sql = """SELECT concat_ws(' ', application_name, client_addr) AS replica, state,
            round(extract(epoch FROM replay_lag), 1) AS seconds_behind, sent_lsn - replay_lsn AS bytes_behind
            FROM pg_stat_replication
            UNION ALL SELECT 'this server', COALESCE((SELECT status FROM pg_stat_wal_receiver), 'not receiving'),
            CASE WHEN pg_last_wal_receive_lsn() = pg_last_wal_replay_lsn() THEN 0
                ELSE round(extract(epoch FROM now() - pg_last_xact_replay_timestamp()), 1) END,
            pg_last_wal_receive_lsn() - pg_last_wal_replay_lsn() WHERE pg_is_in_recovery()"""
        return sql, ()

    def connection(self, number: int) -> Mapping[str, Any] | None:
        return self.record(f"""SELECT usename AS account, client_addr AS client, datname AS database,
            extract(epoch FROM backend_start) AS since, xact_start AS transaction, state, query
            FROM pg_stat_activity WHERE pid = {number} AND pid <> pg_backend_pid()""")

    def kill(self, number: int, since: str) -> bool:
        self.rows("SELECT pg_stat_clear_snapshot()")
        ended = self._driver.execute(
            "SELECT pg_terminate_backend(pid) FROM pg_stat_activity "
            "WHERE pid = %s AND extract(epoch FROM backend_start)::text = %s",
            [number, since],
        )
        return any(done for (done,) in ended)

    def reads_anything(self) -> bool:
        [(allowed,)] = self.rows(f"""SELECT bool_or(has_any_column_privilege(c.oid, 'SELECT'))
            FROM {_RELATIONS} WHERE {_READABLE} AND {_OF_USERS} AND c.relkind IN ('r', 'p')""")
        return allowed is not False

    def write_privileges(self) -> Sequence[str]:
        rows = self.rows(f"""SELECT 'SUPERUSER' FROM pg_roles WHERE rolname = current_user AND rolsuper
            UNION SELECT privilege FROM {_RELATIONS}, unnest(ARRAY['INSERT', 'UPDATE', 'DELETE', 'TRUNCATE']) privilege
            WHERE {_READABLE} AND {_OF_USERS} AND c.relkind <> 'S' AND CASE WHEN privilege IN ('INSERT', 'UPDATE')
                THEN has_any_column_privilege(c.oid, privilege) ELSE has_table_privilege(c.oid, privilege) END""")
        return sorted(privilege for (privilege,) in rows)
