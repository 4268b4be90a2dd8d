"""OpenWeather, which needs a key."""

from collections.abc import Sequence

from pydantic import BaseModel, Field, FiniteFloat, TypeAdapter

from foureyes_tools.errors import ToolError
from foureyes_tools.results import Credit
from foureyes_tools.weather.names import Query, country_code
from foureyes_tools.weather.places import Place
from foureyes_tools.weather.provider import Provider, Weather

_URL = "https://api.openweathermap.org"
_MOST_RESULTS = 5
_ZERO_CELSIUS = 273.15
_ONLY_KELVIN_ABOVE = 150


class _Found(BaseModel):
    name: str
    lat: FiniteFloat
    lon: FiniteFloat
    country: str | None = None
    state: str | None = None
    local_names: dict[str, str] | None = None

    def place(self) -> Place:
        names = self.local_names or {}
        return Place(
            names.get("en", self.name),
            self.lat,
            self.lon,
            country_code=self.country or "",
            region=self.state or "",
            other_names=(self.name, *names.values()),
            # There is no population, but the better known a place is, the more languages have a name for it.
            prominence=1 + len(names),
        )


class _Condition(BaseModel):
    main: str
    description: str


class _Readings(BaseModel):
    temp: FiniteFloat
    feels_like: FiniteFloat | None = None
    temp_min: FiniteFloat | None = None
    temp_max: FiniteFloat | None = None
    humidity: FiniteFloat | None = None


class _Wind(BaseModel):
    speed: FiniteFloat | None = None


class _Current(BaseModel):
    id: int = 0
    name: str = ""
    weather: list[_Condition] = Field(min_length=1)
    main: _Readings
    wind: _Wind = _Wind()


_FOUND = TypeAdapter(list[_Found])
_CURRENT = TypeAdapter(_Current)


class OpenWeather(Provider):
    title = "OpenWeather"
    credit = Credit("Weather data by OpenWeather", "https://openweathermap.org/")
    refused_advice = "Check OPENWEATHER_API_KEY. A new key can take two hours to start working."

    def __init__(self, base_url: str | None, api_key: str | None) -> None:
        if not api_key or not api_key.strip():
            raise ToolError('OpenWeather needs a key. Set OPENWEATHER_API_KEY, or weather.provider = "open-meteo".')
        super().__init__({"appid": api_key.strip()})
        self._url = (base_url or _URL).rstrip("/")

    def current(self, place: Place) -> Weather:
        parameters: dict[str, str | float] = {"lat": place.latitude, "lon": place.longitude, "units": "metric"}
        now = self._get(f"{self._url}/data/2.5/weather", parameters, _CURRENT)
        readings = now.main
        # Kelvin is the service's default, and comes back whenever a proxy drops `units`.
        zero = _ZERO_CELSIUS if readings.temp > _ONLY_KELVIN_ABOVE else 0
        feels_like, low, high = (
            None if each is None else round(each - zero, 2)
            for each in (readings.feels_like, readings.temp_min, readings.temp_max)
        )
        # The id can be 0, or that of a neighbouring town. Either would put two places in one row.
        city_id = now.id if now.id > 0 and place.is_called(now.name) else place.coordinate_id
        sky, temperature = now.weather[0], round(readings.temp - zero, 2)
        return Weather(
            city_id, sky.main, sky.description, temperature, feels_like, low, high, readings.humidity, now.wind.speed
        )

    def id_of(self, place: Place) -> int:
        return self.current(place).city_id

    def _search(self, query: Query) -> Sequence[Place]:
        within = [country_code(area) or area for area in query.within]
        # Only five places come back, so the service must narrow them. It reads a lone second part as a country.
        attempts = [within, [*within, "US"], []] if len(within) == 1 else [within, []] if within else [[]]
        for areas in attempts:
            parameters: dict[str, str | float] = {"q": ",".join((query.name, *areas)), "limit": _MOST_RESULTS}
            places = [found.place() for found in self._get(f"{self._url}/geo/1.0/direct", parameters, _FOUND)]
            if any(all(map(place.is_in, query.within)) for place in places):
                break
        return places
