"""Choosing the dialect's side of a schema change."""

from foureyes_tools.sql.dialects.changing import ChangeSession
from foureyes_tools.sql.dialects.ddl import SchemaChanges
from foureyes_tools.sql.dialects.mysql.ddl import MySQLSchemaChanges
from foureyes_tools.sql.dialects.postgres.ddl import PostgresSchemaChanges
from foureyes_tools.sql.dialects.sqlite.ddl import SQLiteSchemaChanges

_DIALECTS: dict[str, type[SchemaChanges]] = {
    "mysql": MySQLSchemaChanges,
    "postgres": PostgresSchemaChanges,
    "sqlite": SQLiteSchemaChanges,
}


def server_of(session: ChangeSession) -> SchemaChanges:
    return _DIALECTS[session.target.dialect](session)
