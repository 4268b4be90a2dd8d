"""What differs between the servers when classifying and reading, one module each."""

from foureyes_tools.sql.dialects.base import Dialect
from foureyes_tools.sql.dialects.mysql import MySQL
from foureyes_tools.sql.dialects.postgres import PostgreSQL
from foureyes_tools.sql.dialects.sqlite import SQLite
from foureyes_tools.sql.target import DialectName

DIALECTS: dict[DialectName, Dialect] = {"mysql": MySQL(), "postgres": PostgreSQL(), "sqlite": SQLite()}
