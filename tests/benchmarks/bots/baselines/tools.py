"""The tools and the model that both baselines use."""

import os

import httpx
from langchain_core.tools import tool
from langchain_deepseek import ChatDeepSeek
from sqlalchemy import create_engine, inspect, text

RISKY = ("delete_weather_from_db", "change_database")
PROMPT = (
    "You are an assistant in Slack for weather and database work. Get facts from the tools and never guess a value. "
    "To change data, call the tool: a person reviews the call. Ask if it is unclear what is meant. Answer briefly."
)


def chat_model():
    return ChatDeepSeek(model="deepseek-flash", timeout=90)


def make_tools():
    engine = create_engine(os.environ["TARGET_URL"], pool_size=10, max_overflow=0, pool_pre_ping=True)
    return [*_weather_tools(engine), *_sql_tools(engine)]


def _weather_tools(engine):
    key = {"appid": os.environ["OPENWEATHER_API_KEY"], "units": "metric"}
    service = httpx.Client(base_url=os.environ["WEATHER_URL"], params=key)

    @tool
    def get_weather(location: str) -> str:
        """Get the current weather of a place. Stores nothing."""
        return service.get("/data/2.5/weather", params={"q": location}).text

    @tool
    def insert_weather_to_db(
        city_id: int,
        city_name: str,
        main_weather: str,
        description: str,
        temperature: float,
        feels_like: float,
        temp_min: float,
        temp_max: float,
    ) -> str:
        """Store a city's weather, or update its row if it has one. Pass the values that get_weather gave."""
        row = (city_id, city_name, main_weather, description, temperature, feels_like, temp_min, temp_max)
        with engine.begin() as connection:
            connection.exec_driver_sql("REPLACE INTO weather VALUES (%s, %s, %s, %s, %s, %s, %s, %s)", row)
        return f"Stored the weather of {city_name}."

    @tool
    def query_weather_from_db(city_name: str) -> str:
        """Look up a city's stored weather by its name. It may be out of date."""
        with engine.connect() as connection:
            rows = connection.execute(text("SELECT * FROM weather WHERE city_name = :name"), {"name": city_name})
            return str(rows.mappings().all())

    @tool
    def delete_weather_from_db(city_name: str) -> str:
        """Delete one city's stored weather, by its name."""
        with engine.begin() as connection:
            deleted = connection.execute(text("DELETE FROM weather WHERE city_name = :name"), {"name": city_name})
        return f"Deleted {deleted.rowcount} row."

    return [get_weather, insert_weather_to_db, query_weather_from_db, delete_weather_from_db]


def _sql_tools(engine):
    @tool
    def describe_tables(database: str, tables: list[str]) -> str:
        """List the columns of these tables, or the database's tables if none is named."""
        schema = inspect(engine)
        return str({name: schema.get_columns(name) for name in tables} or schema.get_table_names())

    @tool
    def query_database(database: str, sql: str) -> str:
        """Run one read-only SQL statement and return its first hundred rows."""
        with engine.connect() as connection:
            connection.exec_driver_sql("START TRANSACTION READ ONLY")
            return str(connection.execute(text(sql)).mappings().fetchmany(100))

    @tool
    def change_database(database: str, sql: str, reason: str) -> str:
        """Run one SQL statement that changes data. Give the reason, for the person who reviews it."""
        with engine.begin() as connection:
            return f"Changed {connection.execute(text(sql)).rowcount} rows."

    return [describe_tables, query_database, change_database]
