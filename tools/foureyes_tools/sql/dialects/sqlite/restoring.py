"""Undoing on SQLite."""

from itertools import accumulate

from foureyes_tools.sql.dialects.restoring import Check, Restoring
from foureyes_tools.sql.lexer import scan, without_gaps
from foureyes_tools.sql.tables import Column, Table


class SQLiteRestoring(Restoring):
    def identical(self, column: Column, value: str) -> str:
        name, literal = self.session.quote(column.name), self.session.literal(column, value)
        return f"{name} = {literal} COLLATE BINARY AND typeof({name}) = typeof({literal})"

    def some(self, table: Table, condition: str, count: int) -> str:
        rowid = next((name for name in ("rowid", "oid") if not table.named([name])), "_rowid_")
        return f"{rowid} IN (SELECT {rowid} FROM {table.sql} WHERE {condition} LIMIT {count})"

    def unproven_checks(self, table: Table) -> list[Check]:
        """All of them, because any connection can set `ignore_check_constraints`."""
        sql = table.definition
        tokens = without_gaps(scan(sql, self.session.dialect.grammar))
        checks = []
        for start in (place + 1 for place, token in enumerate(tokens) if token.word == "CHECK"):
            depths = list(accumulate({"(": 1, ")": -1}.get(token.text, 0) for token in tokens[start:]))
            clause = sql[tokens[start].start : tokens[start + depths.index(0)].end]
            checks.append(Check(clause, f"NOT {clause}"))
        return checks
