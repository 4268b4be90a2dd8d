"""Scripts on PostgreSQL. Every setting is made LOCAL, because a pooler hands the connection on after the commit."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain, islice, pairwise
from typing import Any, ClassVar

from foureyes_tools.sql.clauses import split_bracketed
from foureyes_tools.sql.dialects.base import ReadSession, Stream, single_quoted
from foureyes_tools.sql.dialects.postgres.reading import load_as_text
from foureyes_tools.sql.dialects.scripting import Rows, Scripting, Setting, Sort, limit_warning, sort_of
from foureyes_tools.sql.lexer import Token, shape_of
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.target import Target

_SORTS: dict[str, Sort] = {
    "(statement|lock|idle_in_transaction_session)_timeout": "limit",
    r"(maintenance_)?work_mem|enable_\w+|jit\w*|max_parallel_\w+|\w+_cost|\w+_collapse_limit|effective_\w+"
    "|client_min_messages|application_name|check_function_bodies|default_statistics_target|plan_cache_mode": "tuning",
    "timezone|datestyle|intervalstyle|extra_float_digits|bytea_output|xmloption|default_text_search_config"
    "|lc_(monetary|numeric|time)|default_table(space|_access_method)": "meaning",
    "search_path": "names",
    # The application's own, and not those of extensions that audit, replicate or mask.
    r"(?!(pg(?!_trgm\.)\w*|auto_explain|anon|citus|timescaledb|rds\w*|supautils|foureyes\w*)\.)\w+(\.\w+)+": "context",
}
_ALREADY = {"client_encoding": "utf-?8", "standard_conforming_strings": "on|true", "row_security": "on|true"}
_SECONDS = {"": 0.001, "ms": 0.001, "s": 1, "min": 60, "h": 3600, "d": 86_400}
_VALUES = r"(- )?[^\s(),]+( , (- )?[^\s(),]+)*"
_STARTS = r"(?:^|(?<=; )|(?<=BEGIN )|(?<=THEN )|(?<=ELSE )|(?<=LOOP )|(?<=ATOMIC ))"
_ROUTINES = """pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
    WHERE n.nspname NOT IN ('pg_catalog', 'information_schema') AND l.lanname NOT IN ('c', 'internal')"""


class PostgresScripting(Scripting):
    routine_verbs = ("CALL", "DO")
    sets_locally = True
    escapes: ClassVar[Mapping[str, str]] = {
        rf"{_STARTS}(COMMIT|ROLLBACK)( ;| AND |$)": "ends the transaction by itself",
        rf"{_STARTS}(RESET|DISCARD|LISTEN|LOAD|PREPARE) [\w']|\bPG_(TRY_)?ADVISORY_LOCK\w* \(": (
            "leaves something behind on the connection"
        ),
        r"\bCREATE (LOCAL )?TEMP(ORARY)? (?!.*\b(ON COMMIT DROP|DROP TABLE)\b)": "leaves a temporary table behind",
        r"\b(WHEN|OR) QUERY_CANCELED\b": "catches the end of its time limit",
        r"\bDISABLE TRIGGER ALL\b": "switches foreign keys off",
        r"\bDBLINK\w* \(": "works on another connection, outside the transaction",
        rf"{_STARTS}COPY \S|\bU & ['`]": "uses COPY or Unicode escapes",
    }
    builds_sql = (
        r"\bEXECUTE (?!(FUNCTION|PROCEDURE|ON)\b)|\b(QUERY_TO_XML\w*|TS_STAT|TS_REWRITE|CROSSTAB\d?) \("
        r"|\bDO (LANGUAGE|'…')|\bCREATE (OR REPLACE )?(FUNCTION|PROCEDURE)\b"
    )
    changes_schema = rf"{_STARTS}((CREATE (?!(LOCAL )?TEMP)|ALTER |DROP |TRUNCATE |COMMENT ON |IMPORT FOREIGN )\w)"
    administers = (
        rf"{_STARTS}(GRANT|REVOKE|REASSIGN|REFRESH|REINDEX|CLUSTER|ANALY[SZ]E|SECURITY LABEL"
        r"|(CREATE|ALTER|DROP) (USER|ROLE|GROUP|DATABASE|DEFAULT|OWNED)) \w"
    )
    transactional_admin = (
        r"(GRANT|REVOKE|ANALY[SZ]E|REFRESH|ALTER DEFAULT PRIVILEGES|(CREATE|ALTER|DROP) (USER|ROLE))\b"
    )
    guards = (
        *("statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout"),
        *("role", "session_authorization", "session_replication_role", "row_security"),
    )
    relied_on = (
        *("search_path", "timezone", "datestyle", "intervalstyle", "extra_float_digits", "bytea_output"),
        *("lc_monetary", "standard_conforming_strings", "client_encoding"),
    )

    def settings_in(self, target: Target, text: str, tokens: Sequence[Token]) -> list[Setting] | None:
        shape = shape_of(tokens)
        if re.fullmatch(r"SELECT (PG_CATALOG \. )?SET_CONFIG \( '…' , '…' , (TRUE|FALSE) \)", shape):
            key, value = tokens[-6], tokens[-4]
            return _settings_of(target, _plain(key), value, f"SELECT set_config({key.text}, {value.text}, true)")
        if re.fullmatch(r"RESET (?!ALL)\w+", shape):
            sort_of(tokens[1].name.lower(), _SORTS)
            return [Setting(tokens[1].name.lower(), "tuning", "")]
        if tokens[0].word != "SET":
            return None
        if re.fullmatch(r"SET CONSTRAINTS .* (DEFERRED|IMMEDIATE)", shape):
            return [Setting("constraints", "order", text)]
        rest = tokens[2:] if re.match("SET (LOCAL|SESSION) ", shape) else tokens[1:]
        if re.fullmatch(r"TIME ZONE (INTERVAL |- )?\S+", shape_of(rest)):
            name = "timezone"
        elif found := re.fullmatch(rf"(\S+(?: \. \S+)*) (=|TO) {_VALUES}", shape_of(rest)):
            name = "".join(token.name or token.text for token in rest[: len(found[1].split())]).lower()
        else:
            raise Refused(
                "A script may give a harmless setting a plain value, as in SET LOCAL lock_timeout = '2s'. "
                "It may not switch role."
            )
        return _settings_of(target, name, rest[-1], f"SET LOCAL {text[rest[0].start - tokens[0].start :]}")

    def results(self, connection: Any, sql: str, *, is_query: bool) -> Iterator[Stream]:
        cursor = connection.cursor()
        # Both ways use the protocol in which the server refuses a second statement.
        if not is_query:
            if cursor.execute(sql, binary=True).description:
                yield [column.name for column in cursor.description], cursor.fetchall()
            return
        load_as_text(cursor.adapters)
        rows = cursor.stream(sql)
        first = list(islice(rows, 1))
        result = cursor.pgresult if first else connection.describe()
        yield [result.fname(at).decode(connection.info.encoding) for at in range(result.nfields)], chain(first, rows)

    def current(self, rows: Rows, names: Sequence[str]) -> dict[str, Any]:
        [values] = rows("SELECT " + ", ".join(f"pg_catalog.current_setting('{name}')" for name in names))
        return dict(zip(names, values, strict=True))

    def restore(self, rows: Rows, values: Mapping[str, Any]) -> None:
        calls = (f"pg_catalog.set_config('{name}', {single_quoted(each)}, true)" for name, each in values.items())
        rows(f"SELECT {', '.join(calls)}")

    def routine_names(self, session: ReadSession) -> Iterable[str]:
        return [name for (name,) in session.rows(f"SELECT DISTINCT p.proname FROM {_ROUTINES}")]

    def bodies(self, session: ReadSession, name: str) -> list[str | None]:
        found = session.rows(
            "SELECT l.lanname, p.prosrc, pg_get_functiondef(p.oid), array_to_string(p.proconfig, ' ') "
            f"FROM {_ROUTINES} AND p.proname = {single_quoted(name)}"
        )
        bodies: list[str | None] = []
        for language, source, definition, configured in found:
            # A setting in the definition holds while the routine runs, and is judged like one in its body.
            pairs = re.findall(r"(\w+)=(\S*)", configured or "")
            first = "".join(f"SET LOCAL {key} = {single_quoted(value)};" for key, value in pairs if key in self.guards)
            body = source or definition[definition.index("\n") :]
            bodies.append(f"{first}{body}" if language in ("sql", "plpgsql") else None)
        return bodies

    def body_in(self, tokens: Sequence[Token]) -> str | None:
        languages = {_plain(after) for word, after in pairwise(tokens) if word.word == "LANGUAGE"}
        strings = [each for word, each in pairwise(tokens) if each.kind == "string" and word.word != "LANGUAGE"]
        if tokens[0].word != "DO":
            strings = [each for word, each in pairwise(tokens) if each in strings and word.word == "AS"]
        joined = any(one.kind == other.kind == "string" for one, other in pairwise(tokens))
        if len(strings) != 1 or joined or languages - {"sql", "plpgsql"} or strings[0].text[0] in "eE":
            return None
        text = strings[0].text
        if text[0] == "'":
            return text[1:-1].replace("''", "'")
        tag = text.index("$", 1) + 1
        return text[tag:-tag]

    def check_body(self, target: Target, body: str, tokens: Sequence[Token]) -> None:
        shape = shape_of(tokens)
        for start in re.finditer(rf"{_STARTS}SET (?!:?=)", shape):
            rest = tokens[shape.count(" ", 0, start.start()) :]
            part = rest[: next((at for at, token in enumerate(rest) if token.text == ";"), len(rest))]
            settings = self.settings_in(target, body[part[0].start : part[-1].end], part) or []
            _require_local(settings, local=part[1].word in ("LOCAL", "CONSTRAINTS"))
        for at, token in enumerate(tokens):
            if token.name.lower() == "set_config":
                arguments = split_bracketed(tokens[at + 1 :])
                if len(arguments) != 3 or shape_of(arguments[0]) != "'…'" or not arguments[1]:
                    raise Refused("It changes a setting whose name cannot be read.")
                value = arguments[1][0] if len(arguments[1]) == 1 else token
                settings = _settings_of(target, _plain(arguments[0][0]), value, "")
                _require_local(settings, local=shape_of(arguments[2]) == "TRUE")

    def check_path(self, session: ReadSession, setting: Setting) -> None:
        before = session.rows("SELECT current_schemas(true)")
        session.rows(f"SELECT 1 FROM ({setting.sql}) s" if setting.sql.startswith("SELECT") else _as_query(setting))
        if session.rows("SELECT current_schemas(true)") != before:
            raise Refused(
                "Under another search_path its names would not mean the tables that rules and masking check. "
                "Take that statement out, and write the schema before each name."
            )


def _as_query(setting: Setting) -> str:
    schemas = re.sub(r"(?is)^SET LOCAL \S+?\s*(=|\sTO\s)", "", setting.sql).replace("'", '"')
    return f"SELECT set_config('search_path', {single_quoted(schemas.strip())}, true)"


def _settings_of(target: Target, name: str, value: Token, sql: str) -> list[Setting]:
    if re.fullmatch(_ALREADY.get(name, "(?!)"), _plain(value)):
        return []
    sort = sort_of(name, _SORTS)
    if sort != "limit":
        return [Setting(name, sort, sql)]
    found = re.fullmatch(rf"(\d+(?:\.\d+)?) *({'|'.join(_SECONDS)})", _plain(value))
    milliseconds = round(float(found[1]) * _SECONDS[found[2]] * 1000) if found else 0
    shorter = f"least(nullif(setting::bigint, 0), {milliseconds})::text"
    sql = f"SELECT set_config(name, {shorter}, true) FROM pg_catalog.pg_settings WHERE name = '{name}'"
    return [Setting(name, sort, sql, limit_warning(target, name, milliseconds / 1000))]


def _require_local(settings: Sequence[Setting], *, local: bool) -> None:
    for setting in settings:
        if setting.warning:
            raise Refused(f"It lifts {setting.name} above the limit of foureyes.")
        if not local:
            raise Refused(f"It sets {setting.name} for longer than the transaction. That needs SET LOCAL.")


def _plain(value: Token) -> str:
    return value.text.strip("'\"").lower()
