"""What differs between the servers, one package each."""

from foureyes_tools.sql.dialects.base import Dialect
from foureyes_tools.sql.dialects.mysql.dialect import MySQL
from foureyes_tools.sql.dialects.postgres.dialect import PostgreSQL
from foureyes_tools.sql.dialects.sqlite.dialect import SQLite
from foureyes_tools.sql.target import DialectName

DIALECTS: dict[DialectName, Dialect] = {"mysql": MySQL(), "postgres": PostgreSQL(), "sqlite": SQLite()}
