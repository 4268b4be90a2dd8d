"""The four weather tools."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Annotated, Any

from pydantic import Field, StringConstraints

from foureyes_tools.contract import GuardedTool, ReadOnlyTool, Tool
from foureyes_tools.errors import ToolError, Unavailable
from foureyes_tools.preview import MASKED, Cell, Preview, Touch
from foureyes_tools.results import Credit, Result, Table
from foureyes_tools.sql import changes
from foureyes_tools.sql.literals import bind
from foureyes_tools.sql.target import Target
from foureyes_tools.weather.matching import NotStored, is_same_city, match
from foureyes_tools.weather.provider import Provider, Weather
from foureyes_tools.weather.table import COLUMNS, LONGEST_TEXT, WEATHER, City, create_table, read_rows, stored_cities

Text = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=LONGEST_TEXT)]
CityId = Annotated[int, Field(gt=0, lt=2**63, description="Exactly as get_weather gave it")]
Celsius = Annotated[float, Field(ge=-150, le=150, description="In °C")]

SAVE_TOOL = "insert_weather_to_db"
_INSERT = f"INSERT INTO weather ({', '.join(COLUMNS)}) VALUES ({', '.join(f':{name}' for name in COLUMNS)})"
_UPDATE = f"UPDATE weather SET {', '.join(f'{name} = :{name}' for name in COLUMNS[1:])} WHERE city_id = :city_id"
_DELETE = "DELETE FROM weather WHERE city_id = :city_id"
# A row may have been saved under either provider, and does not say which. Open-Meteo's licence needs the link.
_STORED_CREDIT = Credit("Saved earlier, from Open-Meteo.com or OpenWeather", "https://open-meteo.com/")


@dataclass(frozen=True)
class CurrentWeather(Result):
    to_save: Mapping[str, Any] = field(default_factory=dict)
    """The arguments with which `SAVE_TOOL` would store it."""


def weather_tools(provider: Provider, target: Target) -> list[Tool]:
    steps = _WeatherTools(provider, target)
    insert = GuardedTool(steps.insert_weather_to_db, risk="low")
    query = ReadOnlyTool(steps.query_weather_from_db)
    delete = GuardedTool(steps.delete_weather_from_db, risk="high")
    query.describe(steps.describe_query)
    for change in (insert, delete):
        changes.add_steps(change, lambda _: target)
    for tool in (insert, query, delete):
        tool.database = target.name
    return [ReadOnlyTool(steps.get_weather), insert, query, delete]


class _WeatherTools:
    """The docstrings of the four tools are written for the model."""

    def __init__(self, provider: Provider, target: Target) -> None:
        self._provider = provider
        self._target = target

    def get_weather(self, location: Text) -> Result:
        """Get the current weather of a place. Stores nothing.

        Give the place's English name. Add a region or country, after a comma, only if the person named one.
        """
        place = self._provider.find(location)
        weather = self._provider.current(place)
        optional = {"feels_like": weather.feels_like, "temp_min": weather.temp_min, "temp_max": weather.temp_max}
        values = {
            "city_id": weather.city_id,
            "city_name": place.name,
            "main_weather": weather.main,
            "description": weather.description,
            "temperature": weather.temperature,
            **{name: weather.temperature if value is None else value for name, value in optional.items()},
        }
        shown = _readings(weather)
        lines = [
            f"Current weather in {place}, from {self._provider.title}. "
            + "; ".join(f"{name}: {value}" for name, value in shown.items()),
            f"Arguments for insert_weather_to_db: {_json(values)}",
        ]
        if missing := [name for name, value in optional.items() if value is None]:
            lines.append(f"The service gave no {' or '.join(missing)}, so the temperature stands in.")
        table = Table(list(shown), [list(shown.values())])
        title, credit = f"Weather in {place}", self._provider.credit
        return CurrentWeather("\n".join(lines), values, title=title, table=table, credit=credit)

    def insert_weather_to_db(
        self,
        city_id: CityId,
        city_name: Text,
        main_weather: Text,
        description: Text,
        temperature: Celsius,
        feels_like: Celsius,
        temp_min: Celsius,
        temp_max: Celsius,
    ) -> Preview:
        """Store the weather that get_weather has just given for a city, or update its row. Never make values up."""
        given = (city_id, city_name, main_weather, description, temperature, feels_like, temp_min, temp_max)
        stored = stored_cities(self._target, writer=True)
        if stored is None:
            self._create_table()
        holder = next((city for city in stored or () if city.id == city_id), None)
        if holder and not is_same_city(self._provider, holder, city_name):
            raise ToolError(
                f"The row with city_id {city_id} holds a city other than {city_name}. Nothing was changed. "
                "Use the city_id that get_weather gives, or delete that row first."
            )
        values = dict(zip(COLUMNS, given, strict=True))
        if holder and read_rows(self._target, [holder], COLUMNS) == [values]:
            raise ToolError(f"This weather is already stored for {city_name}, so its row is up to date as it is.")
        sql = bind(self._target, _UPDATE if holder else _INSERT, values)
        summary = f"Update the stored weather of {city_name}" if holder else f"Store the weather of {city_name}"
        return replace(changes.preview(self._target, sql), summary=summary)

    def query_weather_from_db(self, city_name: Text) -> Result:
        """Look up the weather stored earlier for a city, by its name in any language or by its city_id.

        Not for the current weather.
        """
        try:
            cities = self._find(city_name, writer=False)
        except NotStored as absent:
            return Result(str(absent))
        visible = [name for name in COLUMNS if not self._is_masked(name)]
        rows = read_rows(self._target, cities, visible)
        if self._target.share_rows:
            listed = [{name: row.get(name, "(masked)") for name in COLUMNS} for row in rows]
            text = f"Stored weather, with temperatures in °C: {_json(listed)}"
        else:
            text = f"Stored rows found: {len(rows)}. The user is shown them; their values are not shared with you."
        table = Table(COLUMNS, [[_cell(row[name]) if name in row else MASKED for name in COLUMNS] for row in rows])
        return Result(text, title=f"Stored weather of {city_name}", table=table, credit=_STORED_CREDIT)

    def describe_query(self, city_name: str) -> Preview:
        touches = [Touch(WEATHER.name, ["read"])]
        return Preview(f"Look up the stored weather of {city_name}", database=self._target.name, touches=touches)

    def delete_weather_from_db(self, city_name: Text) -> Preview:
        """Delete one city's stored weather, by its name in any language or by its city_id."""
        try:
            city, *others = self._find(city_name, writer=True)
        except NotStored as absent:
            raise ToolError(f"{absent} Nothing was deleted.") from None
        if any(other.id != city.id for other in others):
            raise ToolError(
                f'Several stored cities are called "{city_name}"{self._listed([city, *others])}. Nothing was deleted. '
                "Add the country, or give the city_id in place of the name."
            )
        sql = bind(self._target, _DELETE, {"city_id": city.id})
        name = city.name if self._target.share_rows else city_name
        return replace(changes.preview(self._target, sql), summary=f"Delete the stored weather of {name}")

    def _create_table(self) -> None:
        """What start-up does, for a database that was down then."""
        try:
            create_table(self._target)
        except Unavailable:
            raise
        except ToolError as error:
            raise ToolError(f"{self._target.name} has no table weather, and creating it failed. {error}") from None

    def _find(self, city_name: str, *, writer: bool) -> list[City]:
        if self._is_masked("city_id") or self._is_masked("city_name"):
            raise ToolError(
                f"Finding a city would reveal its city_id and city_name, and {self._target.name} masks one of them. "
                "Nothing was read or changed."
            )
        return match(self._provider, city_name, stored_cities(self._target, writer=writer) or ())

    def _is_masked(self, column: str) -> bool:
        return self._target.is_masked(WEATHER.name, column)

    def _listed(self, cities: Sequence[City]) -> str:
        return f" (city_id {', '.join(str(city.id) for city in cities)})" if self._target.share_rows else ""


def _readings(weather: Weather) -> dict[str, str]:
    measured = {
        "Temperature": (weather.temperature, " °C"),
        "Feels like": (weather.feels_like, " °C"),
        "Low": (weather.temp_min, " °C"),
        "High": (weather.temp_max, " °C"),
        "Humidity": (weather.humidity, "%"),
        "Wind": (weather.wind, " m/s"),
    }
    given = {name: f"{value:g}{unit}" for name, (value, unit) in measured.items() if value is not None}
    return {"Conditions": weather.description, **given}


def _cell(value: object) -> Cell:
    return None if value is None else str(value)


def _json(values: Mapping[str, Any] | Sequence[Mapping[str, Any]]) -> str:
    return json.dumps(values, ensure_ascii=False, default=str)
