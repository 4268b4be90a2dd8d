"""A file's rows on SQLite."""

from collections.abc import Sequence

from foureyes_tools.sql.dialects.file_rows import FileRows, SentColumn

_TYPES = {"integer": "INTEGER", "decimal": "NUMERIC"}


class SQLiteFileRows(FileRows):
    def derived_table(self, columns: Sequence[SentColumn]) -> str:
        shown = ", ".join(
            f"CAST(json_extract(value, '$[{at}]') AS {_TYPES.get(each.typed.kind, 'TEXT')}) AS {self.quote(each.name)}"
            for at, each in enumerate(columns)
        )
        return (
            f"(WITH file AS MATERIALIZED (SELECT {shown} FROM json_each({self.as_json(columns)})) SELECT * FROM file)"
        )
