"""A file's rows on MySQL and MariaDB. Unlike a temporary table, JSON_TABLE can be named twice, and needs no grant."""

from collections.abc import Mapping, Sequence

from foureyes_tools.sql.dialects.base import ReadSession
from foureyes_tools.sql.dialects.file_rows import FileRows, SentColumn

_LONGEST_VARCHAR = 500
_HIGHEST = {"utf8mb4": "\U0010ffff", "utf8mb3": "\uffff", "utf8": "\uffff", "latin1": "\xff"}


class MySQLFileRows(FileRows):
    def quote(self, name: str) -> str:
        return "`" + name.replace("`", "``") + "`"

    def collations(self, session: ReadSession) -> Mapping[tuple[str, str], str]:
        found = session.rows(
            "SELECT CAST(table_name AS CHAR), CAST(column_name AS CHAR), CAST(collation_name AS CHAR) "
            "FROM information_schema.columns WHERE table_schema = DATABASE() AND collation_name IS NOT NULL"
        )
        return {(table, column): collation for table, column, collation in found}

    def derived_table(self, columns: Sequence[SentColumn]) -> str:
        listed = ", ".join(
            f"{self.quote(each.name)} {_type(each)} PATH '$[{at}]' ERROR ON ERROR" for at, each in enumerate(columns)
        )
        # With a LIMIT the server works the rows out once, and gives them an index.
        rows = len(columns[0].typed.values)
        return f"(SELECT * FROM JSON_TABLE({self.as_json(columns)}, '$[*]' COLUMNS ({listed})) AS file LIMIT {rows})"


def _type(column: SentColumn) -> str:
    typed = column.typed
    if typed.kind == "decimal":
        before, after = typed.digits
        return f"DECIMAL({before + after}, {after})"
    if typed.kind != "text":
        return {"integer": "BIGINT", "date": "DATE", "timestamp": "DATETIME(6)"}[typed.kind]
    texts = [each for each in typed.values if each] or [" "]
    longest, charset = max(map(len, texts)), column.collation.partition("_")[0]
    # A character that the column's own set lacks would turn into "?", and could match the wrong row.
    fits = column.collation and max(map(max, texts)) <= _HIGHEST.get(charset, "\x7f")
    charset, collation = (charset, column.collation) if fits else ("utf8mb4", "utf8mb4_bin")
    size = f"VARCHAR({longest})" if longest <= _LONGEST_VARCHAR else "LONGTEXT"
    return f"{size} CHARACTER SET {charset} COLLATE {collation}"
