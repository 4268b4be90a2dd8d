"""The weather table: making it, and reading it. Changes go through `sql.changes`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Double, MetaData, String, Table, inspect
from sqlalchemy.exc import NoSuchTableError, SQLAlchemyError

from foureyes_tools.errors import ToolError, Unavailable
from foureyes_tools.sql.errors import explain
from foureyes_tools.sql.literals import literal
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target

LONGEST_TEXT = 200

WEATHER = Table(
    "weather",
    MetaData(),
    Column("city_id", BigInteger, primary_key=True, autoincrement=False),
    Column("city_name", String(LONGEST_TEXT), nullable=False),
    Column("main_weather", String(LONGEST_TEXT)),
    Column("description", String(LONGEST_TEXT)),
    Column("temperature", Double),
    Column("feels_like", Double),
    Column("temp_min", Double),
    Column("temp_max", Double),
    mysql_engine="InnoDB",
    mysql_charset="utf8mb4",
)
COLUMNS = tuple(WEATHER.columns.keys())


@dataclass(frozen=True)
class City:
    id: int
    name: str


def create_table(target: Target) -> None:
    """Make the table unless it is there. An account that may not create tables can use an existing one."""
    try:
        with _connect(target) as connection:
            if not _exists(target, connection):
                WEATHER.create(connection)
                connection.commit()
    except ToolError:
        # Another replica may have made it in the same moment.
        if not _has_table(target):
            raise


def stored_cities(target: Target, *, writer: bool) -> list[City] | None:
    """None if there is no table yet. Names are compared by the caller, since every collation does it differently."""
    try:
        with read_session(target, writer=writer) as session:
            rows = session.rows("SELECT city_id, city_name FROM weather WHERE city_id IS NOT NULL ORDER BY 1")
    except ToolError as error:
        # A missing SQLite file counts as unreachable too.
        if (isinstance(error, Unavailable) and target.dialect != "sqlite") or _has_table(target):
            raise
        return None
    try:
        return [City(int(city_id), name or "") for city_id, name in rows]
    except ValueError:
        raise ToolError(f"A weather.city_id in {target.name} is not a whole number. Nothing was changed.") from None


def read_rows(target: Target, cities: Sequence[City], columns: Sequence[str]) -> list[dict[str, Any]]:
    ids = ", ".join(literal(target, city.id) for city in cities)
    with read_session(target) as session:
        rows = session.rows(f"SELECT {', '.join(columns)} FROM weather WHERE city_id IN ({ids}) ORDER BY city_id")
    return [{name: _typed(name, value) for name, value in zip(columns, row, strict=True)} for row in rows]


def _typed(column: str, value: Any) -> Any:
    """Servers send numbers as text. SQLite can hold any text in a number's place, which then stays text."""
    try:
        return None if value is None else WEATHER.c[column].type.python_type(value)
    except ValueError:
        return value


def _has_table(target: Target) -> bool:
    with _connect(target) as connection:
        return _exists(target, connection)


def _exists(target: Target, connection: Connection) -> bool:
    try:
        present = {each["name"].lower() for each in inspect(connection).get_columns(WEATHER.name)}
    except NoSuchTableError:
        return False
    if missing := [name for name in COLUMNS if name not in present]:
        raise ToolError(
            f"The table weather in {target.name} lacks {', '.join(missing)}. Nothing was changed. "
            "Add what is missing, or set weather.database to another database."
        )
    return True


@contextmanager
def _connect(target: Target) -> Iterator[Connection]:
    try:
        with target.slots.take("change"), target.writer.connect() as connection:
            yield connection
    except SQLAlchemyError as error:
        raise explain(target, error) from None
