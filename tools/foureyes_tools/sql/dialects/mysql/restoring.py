"""Undoing on MySQL and MariaDB."""

from foureyes_tools.sql.dialects.mysql.changing import MySQLChangeSession
from foureyes_tools.sql.dialects.restoring import Check, Restoring
from foureyes_tools.sql.tables import Column, Table


class MySQLRestoring(Restoring):
    session: MySQLChangeSession

    def identical(self, column: Column, value: str) -> str:
        session, name = self.session, self.session.quote(column.name)
        if column.type == "timestamp":  # Its text depends on the session's time zone.
            return f"IFNULL(UNIX_TIMESTAMP({name}), 0) = {value.rpartition('|')[2]}"
        return f"CAST({session.read(column, name)} AS BINARY) = X'{value.encode().hex()}'"

    def some(self, table: Table, condition: str, count: int) -> str:
        return f"{condition} LIMIT {count}"

    def unproven_checks(self, table: Table) -> list[Check]:
        # Only MariaDB lets a session switch checks off. MySQL validates one whenever it is enforced.
        session = self.session
        if not session.is_mariadb or "CHECK (" not in table.definition:
            return []
        found = session.rows(
            "SELECT constraint_name, check_clause FROM information_schema.check_constraints "
            f"WHERE constraint_schema = {session.schema_of(table)} AND table_name = {session.text(table.name)}"
        )
        # The catalog has ? for a character of four bytes, so such a clause is not the one that the server checks.
        return [Check(name, f"NOT ({clause})") for name, clause in found if "?" not in clause]
