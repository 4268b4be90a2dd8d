"""A file's rows on PostgreSQL: an array for each column, whose length tells the planner how many there are."""

import re
from collections.abc import Mapping, Sequence

from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.dialects.file_rows import FileRows, SentColumn

_TYPES = {"integer": "bigint", "decimal": "numeric", "date": "date", "timestamp": "timestamptz", "text": "text"}
# A cast to one of these would cut a long value, where storing it fails.
_CUTS = r'character|bpchar|bit\b|name$|"char"'


class PostgresFileRows(FileRows):
    def base_types(self, session: ReadSession) -> Mapping[str, str]:
        found = session.rows("""WITH RECURSIVE chain (domain, base, modifier) AS (
                SELECT oid, typbasetype, typtypmod FROM pg_type WHERE typtype = 'd'
                UNION ALL SELECT domain, typbasetype, typtypmod FROM chain JOIN pg_type ON oid = base AND typtype = 'd')
            SELECT format_type(domain, NULL), format_type(base, modifier)
            FROM chain JOIN pg_type ON oid = base AND typtype <> 'd'""")
        return {f"{domain}{array}": f"{base}{array}" for domain, base in found for array in ("", "[]")}

    def derived_table(self, columns: Sequence[SentColumn]) -> str:
        arrays = ", ".join(f"{self.dialect.text_literal(_array(each.typed.values))}::text[]" for each in columns)
        shown = ", ".join(f"c{at}::{_type(each)} AS {self.quote(each.name)}" for at, each in enumerate(columns))
        names = ", ".join(f"c{at}" for at in range(len(columns)))
        return f"(SELECT {shown} FROM unnest({arrays}) AS file ({names}))"


def _type(column: SentColumn) -> str:
    """Text is not converted for a uuid, an enum or a boolean unless it is cast."""
    kind, like = column.typed.kind, column.like
    if like == "money":
        return "numeric::money"  # Straight from text, the server's locale would say what a point means.
    if kind == "timestamp" and "with time zone" not in like:
        return "timestamp" if like else "timestamptz"
    return like if kind == "text" and like and not re.match(_CUTS, like) else _TYPES[kind]


def _array(values: Sequence[str | None]) -> str:
    quoted = ("NULL" if each is None else '"' + each.replace("\\", "\\\\").replace('"', '\\"') + '"' for each in values)
    return "{" + ",".join(quoted) + "}"
