"""Reading what SHOW CREATE TABLE and SHOW GRANTS print.

One SHOW CREATE TABLE replaces four slow queries on information_schema, and it also gives the shadow's definition.
"""

import re
from collections.abc import Iterator, Sequence

from foureyes_tools.sql.clauses import split_bracketed
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.dialects.changing import ROW_NUMBER
from foureyes_tools.sql.dialects.mysql.values import LARGE, LOSSLESS_CHARSETS, TEXTS
from foureyes_tools.sql.lexer import quoted_by, tokens_of
from foureyes_tools.sql.tables import Column, ForeignKey, Inexact, Table, TableId, Unique, choose_key

_NAME = quoted_by("`")
_NAMES = rf"{_NAME}(?:, ?{_NAME})*"
_STRING = quoted_by("'", backslash=True)
_COLUMN = re.compile(rf"({_NAME}) (\w+)(.*)", re.DOTALL)
_INDEX = re.compile(rf"(PRIMARY |UNIQUE )?KEY (?:{_NAME} )?(?:USING \w+ )?(\(.*)")
_FOREIGN_KEY = re.compile(
    rf"CONSTRAINT {_NAME} FOREIGN KEY \(({_NAMES})\) REFERENCES (?:({_NAME})\.)?({_NAME}) \(({_NAMES})\)(.*)"
)
_UNKNOWN_DEFAULT = re.compile(
    r"\bDEFAULT .*\b(current_\w+|now|cur(date|time)|utc_\w+|sysdate|unix_timestamp|localtime\w*|uuid\w*|sys_guid"
    r"|rand\w*|connection_id)\b",
    re.IGNORECASE,
)
_MEMBERS = re.compile(rf"\((?:{_STRING},?)+\)")
_LITERAL_DEFAULT = re.compile(rf"(?:[^']|{_STRING})*? DEFAULT ({_STRING}|-?[\d.]+)")
_GARBLED = re.compile("[?\ufffd]")
_GRANT = re.compile(rf"(?:GRANT|REVOKE) (.+?) ON (\*|{_NAME})\.(\*|{_NAME}) (?:TO|FROM) ")


def table_of(table_id: TableId, sql: str, definition: str, database: str) -> Table:
    lines, options = _parts(definition)
    indexes = [(match[1], list(_index_parts(match[2]))) for line in lines if (match := _INDEX.fullmatch(line))]
    indexed = {name for _, parts in indexes for _, name in parts}
    charset = re.search(r" DEFAULT CHARSET=(\w+)|$", options)
    found = (_column(match, indexed, charset and charset[1]) for line in lines if (match := _COLUMN.fullmatch(line)))
    columns = {column.name: column for column in found}
    uniques = [_unique(parts) for kind, parts in indexes if kind]
    engine = re.search(r"ENGINE=(\w+)", options)
    transactional = bool(engine and engine[1] == "InnoDB")
    flaw = None
    if not transactional:
        flaw = f"uses the {engine[1] if engine else 'unknown'} engine, whose changes cannot be rolled back"
    elif "SYSTEM VERSIONING" in options:
        flaw = "is system-versioned, so its history changes too"
    elif " DEFAULT nextval(" in definition:
        flaw = "takes values from a sequence, which a preview must not advance"
    elif table_id.schema:
        flaw = f"is in another database, {table_id.schema}"
    return Table(
        table_id,
        sql,
        columns,
        key=choose_key(uniques, columns),
        uniques=uniques,
        parents=[_foreign_key(table_id, m, database) for line in lines if (m := _FOREIGN_KEY.fullmatch(line))],
        flaw=flaw,
        transactional=transactional,
        definition=definition,
        checks=[check for line in lines if (check := _check_in(line))],
    )


def shadow_of(table: Table, name: str) -> str:
    """CREATE … LIKE fails on FULLTEXT indexes and partitions, and ALTER would commit the transaction."""
    lines, options = _parts(table.definition)
    selected = garbled_columns(table)
    kept: list[str] = []
    checks: list[str] = []
    for line in lines:
        column = _COLUMN.fullmatch(line)
        if column and _unquoted(column[1]) in selected:
            checks += filter(None, [_check_in(line)])
        elif column:
            kept += [line] * (_unquoted(column[1]) in table.columns)
        elif not _FOREIGN_KEY.fullmatch(line) and not line.startswith(("FULLTEXT ", "SPATIAL ", "VECTOR ")):
            kept += [line] * (not table.narrowed or not line.startswith("KEY "))
    settings = re.findall(r" (?:AUTO_INCREMENT|DEFAULT CHARSET|COLLATE)=\w+", re.sub(_STRING, "", options))
    body = ", ".join([*kept, *checks, f"{ROW_NUMBER} INT INVISIBLE", f"KEY ({ROW_NUMBER})"])
    copied = f" SELECT {', '.join(selected.values())} FROM {table.sql} LIMIT 0" if selected else ""
    return f"CREATE TEMPORARY TABLE {name} ({body}) ENGINE=InnoDB{''.join(settings)}{copied}"


def garbled_columns(table: Table) -> dict[str, str]:
    """The columns, with their quoted names, that only CREATE … SELECT copies truly.

    The server prints a four-byte character in an ENUM or a default as `?`, and MariaDB a binary default as it is.
    """
    found = {}
    for match in filter(None, map(_COLUMN.fullmatch, _parts(table.definition)[0])):
        members, default = _MEMBERS.match(match[3]), _LITERAL_DEFAULT.match(match[3])
        column = table.columns.get(_unquoted(match[1]))
        if column and _GARBLED.search(f"{members and members[0]}{default and default[1]}"):
            if column.generated:
                raise Inexact(f"The server does not print the definition of {table.name}.{column.name} in full.")
            found[column.name] = match[1]
    if any("\ufffd" in each for each in (*table.checks, *(each.generated or "" for each in table.columns.values()))):
        raise Inexact(f"The server does not print the definition of {table.name} in full.")
    return found


def grant_of(line: str, database: str) -> tuple[str, set[str]] | None:
    """The table (or `*`) and the privileges of one line of SHOW GRANTS, if it is about `database`."""
    match = _GRANT.match(line)
    if not match:
        return None
    privileges, schema, table = match.groups()
    wildcards = {"%": ".*", "_": "."}
    pattern = re.sub(r"\\?(.)", lambda m: wildcards.get(m[0]) or re.escape(m[1]), _unquoted(schema))
    if schema != "*" and not re.fullmatch(pattern, database):
        return None
    return _unquoted(table), {each.strip() for each in privileges.split(",")}


def _parts(definition: str) -> tuple[list[str], str]:
    """The lines between the brackets, and the options after them."""
    body, _, options = definition.partition("(\n  ")[2].partition("\n)")
    return body.split(",\n  "), options


def _check_in(line: str) -> str:
    """MariaDB prints a column's check at the end of the column's line."""
    found = re.fullmatch(rf"(?:[^'`]|{_STRING}|{_NAME})*? (CHECK \(.*)", line, re.DOTALL)
    return found[1] if found else ""


def _is_rounded(kind: str, rest: str) -> bool:
    """A FLOAT's default is printed with six digits, and may have more."""
    default = _LITERAL_DEFAULT.match(rest) if kind == "float" else None
    return bool(default and len(re.sub(r"e.*|\D", "", default[1]).strip("0")) >= 5)


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


def _column(match: re.Match[str], indexed: set[str | None], charset: str | None) -> Column:
    name, kind = _unquoted(match[1]), match[2].lower()
    rest = re.sub(_STRING, "''", match[3])
    words = re.sub(_NAME, "``", rest)
    generated = re.search(r" GENERATED ALWAYS AS (.*)", rest)
    default = re.search(r" DEFAULT (?!CHARSET)(.*?)(?: CHECK | COMMENT |$)", rest)
    if own := re.match(r"\S* CHARACTER SET (\w+)", rest):
        charset = own[1]
    return Column(
        name,
        kind,
        nullable=" NOT NULL" not in words.partition(" CHECK ")[0],
        generated=generated[1] if generated else None,
        serial=" AUTO_INCREMENT" in words,
        unknown_default=bool(_UNKNOWN_DEFAULT.search(words.partition(" ON UPDATE ")[0])) or _is_rounded(kind, match[3]),
        on_update=" ON UPDATE " in words,
        large=kind in LARGE,
        listed=" INVISIBLE" not in words,
        referable=name in indexed,
        charset=charset if charset and kind in TEXTS and charset not in LOSSLESS_CHARSETS else "",
        default=default[1] if default and "`" in default[1] else "",
    )


def _index_parts(text: str) -> Iterator[tuple[str, str | None]]:
    """Each part as an expression, with its column's name if it is a whole column."""
    text = re.sub(r"/\*.*?\*/$", "", text)
    for part in split_bracketed(tokens_of(text, DIALECTS["mysql"].grammar)):
        if part[0].kind != "quoted":
            yield text[part[0].start : part[-1].end].removesuffix(" DESC"), None
        elif len(part) > 2 and part[1].text == "(":
            yield f"LEFT({part[0].text}, {part[2].text})", None
        else:
            yield part[0].text, part[0].name


def _unique(parts: Sequence[tuple[str, str | None]]) -> Unique:
    names = [name for _, name in parts if name]
    return Unique([expression for expression, _ in parts], names if len(names) == len(parts) else ())


def _foreign_key(child: TableId, match: re.Match[str], database: str) -> ForeignKey:
    columns, schema, parent, referenced, actions = match.groups()
    rules = dict(re.findall(r"ON (DELETE|UPDATE) (CASCADE|SET NULL|SET DEFAULT)", actions))
    home = _unquoted(schema) if schema else child.schema
    return ForeignKey(
        child,
        tuple(map(_unquoted, re.findall(_NAME, columns))),
        TableId("" if home == database else home, _unquoted(parent)),
        tuple(map(_unquoted, re.findall(_NAME, referenced))),
        on_delete=rules.get("DELETE", "RESTRICT"),
        on_update=rules.get("UPDATE", "RESTRICT"),
    )
