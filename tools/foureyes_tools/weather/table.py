"""The weather table: making it, and reading it. Changes go through `sql.changes`."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

from sqlalchemy import BigInteger, Column, Connection, Double, Engine, MetaData, String, Table, column, inspect, select
from sqlalchemy.exc import NoSuchTableError, SQLAlchemyError

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.errors import explain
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
        with _connect(target, target.writer) as connection:
            if not _exists(target, connection):
                WEATHER.create(connection)
                connection.commit()
    except ToolError:
        # Another replica may have made it in the same moment.
        with _connect(target, target.writer) as connection:
            if not _exists(target, connection):
                raise


def stored_cities(target: Target, engine: Engine) -> list[City] | None:
    """None if there is no table yet. Names are compared by the caller, since every collation does it differently."""
    with _connect(target, engine) as connection:
        if not _exists(target, connection):
            return None
        rows = connection.execute(select(WEATHER.c.city_id, WEATHER.c.city_name).order_by(WEATHER.c.city_id))
        return [City(city_id, name or "") for city_id, name in rows]


def read_rows(target: Target, cities: Sequence[City], columns: Sequence[str]) -> list[dict[str, Any]]:
    query = select(*map(column, columns)).where(WEATHER.c.city_id.in_([city.id for city in cities]))
    with _connect(target, target.reader) as connection:
        return [dict(row) for row in connection.execute(query.order_by(WEATHER.c.city_id)).mappings()]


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
def _connect(target: Target, engine: Engine) -> Iterator[Connection]:
    try:
        with engine.connect() as connection:
            yield connection
    except SQLAlchemyError as error:
        raise explain(target, error) from None
