"""A file's rows on SQLite."""

import math
from collections.abc import Sequence

from foureyes_tools.sql.dialects.file_rows import FileRows, SentColumn

_ASSUMED_ROWS = 25
_TYPES = {"integer": "INTEGER", "decimal": "NUMERIC"}


class SQLiteFileRows(FileRows):
    def derived_table(self, columns: Sequence[SentColumn]) -> str:
        shown = ", ".join(
            f"CAST(json_extract(r.value, '$[{at}]') AS {_TYPES.get(c.typed.kind, 'TEXT')}) AS {self.quote(c.name)}"
            for at, c in enumerate(columns)
        )
        # The planner takes any json_each for 25 rows, and would join a large file without an index.
        # Each further one has a single row, and only multiplies that estimate.
        factors = int(math.log(len(columns[0].typed.values), _ASSUMED_ROWS))
        sources = "json_each('[0]') CROSS JOIN " * factors + f"json_each({self.as_json(columns)}) AS r"
        return f"(WITH file AS MATERIALIZED (SELECT {shown} FROM {sources}) SELECT * FROM file)"
