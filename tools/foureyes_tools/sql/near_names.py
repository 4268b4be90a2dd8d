"""Suggesting the table that a mistyped name was meant for."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from difflib import get_close_matches

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.dialects import DIALECTS
from foureyes_tools.sql.names import OWN_PREFIX
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target

_MISSING = re.compile(
    r"""no such table: (.+?)\. Nothing|relation "(.+?)" does not exist|Table '(.+?)' doesn't exist"""
    r"|has no table (.+?)\. Nothing"
)
"""As SQLite, PostgreSQL, MySQL and a preview say it."""


def did_you_mean(target: Target, typed: str) -> str:
    """A sentence to append, or nothing. It names only a table that policy and grants let anyone here read."""
    wanted, quote = typed.rpartition(".")[2].casefold(), target.reader.dialect.identifier_preparer.quote_identifier
    try:
        with read_session(target) as session:
            tables: dict[str, tuple[str, str, bool]] = {}
            for schema, name, on_path, _ in sorted(session.tables(), key=lambda row: not row[2]):
                if schema not in DIALECTS[target.dialect].system_schemas and not name.casefold().startswith(OWN_PREFIX):
                    tables.setdefault(name.casefold(), (schema, name, on_path))
            for schema, name, on_path in (tables[each] for each in get_close_matches(wanted, tables, cutoff=0.7)):
                label = name if on_path else f"{schema}.{name}"
                if label != typed and target.reads_freely(name):
                    session.rows(f"SELECT 1 FROM {quote(schema)}.{quote(name)} WHERE 1 = 0")
                    return f" Did you mean {label}?"
    except ToolError:
        pass
    return ""


@contextmanager
def suggesting(target: Target) -> Iterator[None]:
    """Adds a suggestion to an error about a missing table. Enter it with no connection open."""
    try:
        yield
    except ToolError as error:
        if missing := _MISSING.search(str(error)):
            error.args = (f"{error}{did_you_mean(target, next(filter(None, missing.groups())))}",)
        raise
