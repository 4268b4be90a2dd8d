"""Open-Meteo, whose free service needs no key and is for non-commercial use only."""

from collections.abc import Sequence

from pydantic import BaseModel, FiniteFloat, TypeAdapter

from foureyes_tools.results import Credit
from foureyes_tools.weather.names import Query
from foureyes_tools.weather.places import Place
from foureyes_tools.weather.provider import Provider, Weather

_GEOCODING_URL = "https://geocoding-api.open-meteo.com"
_FORECAST_URL = "https://api.open-meteo.com"
_MOST_RESULTS = 100
_NOT_A_TOWN_DISCOUNT = 100

# WMO codes, grouped under the words that OpenWeather uses, so that stored rows read alike.
_CONDITIONS = {
    "Clear": {0: "clear sky", 1: "mainly clear"},
    "Clouds": {2: "partly cloudy", 3: "overcast"},
    "Fog": {45: "fog", 48: "rime fog"},
    "Drizzle": {51: "light drizzle", 53: "drizzle", 55: "dense drizzle"}
    | {56: "light freezing drizzle", 57: "dense freezing drizzle"},
    "Rain": {61: "light rain", 63: "moderate rain", 65: "heavy rain"}
    | {66: "light freezing rain", 67: "heavy freezing rain"}
    | {80: "light showers", 81: "showers", 82: "violent showers"},
    "Snow": {71: "light snow", 73: "moderate snow", 75: "heavy snow", 77: "snow grains"}
    | {85: "light snow showers", 86: "heavy snow showers"},
    "Thunderstorm": {95: "thunderstorm", 97: "heavy thunderstorm"}
    | {96: "thunderstorm with hail", 99: "thunderstorm with heavy hail"},
}


class _Found(BaseModel):
    id: int = 0
    name: str
    latitude: FiniteFloat
    longitude: FiniteFloat
    feature_code: str = "PPL"
    country_code: str = ""
    country: str = ""
    admin1: str = ""
    population: int = 0

    def place(self) -> Place:
        discount = 1 if self.feature_code.startswith("PPL") else _NOT_A_TOWN_DISCOUNT
        return Place(
            self.name,
            self.latitude,
            self.longitude,
            country_code=self.country_code,
            country=self.country,
            region=self.admin1,
            id=self.id,
            prominence=(1 + self.population) / discount,
        )


class _Search(BaseModel):
    results: Sequence[_Found] = ()


class _Current(BaseModel):
    temperature_2m: FiniteFloat
    apparent_temperature: FiniteFloat | None = None
    relative_humidity_2m: FiniteFloat | None = None
    wind_speed_10m: FiniteFloat | None = None
    weather_code: int | None = None


class _Daily(BaseModel):
    temperature_2m_min: Sequence[FiniteFloat | None] = ()
    temperature_2m_max: Sequence[FiniteFloat | None] = ()


class _Forecast(BaseModel):
    current: _Current
    daily: _Daily = _Daily()


_SEARCH = TypeAdapter(_Search)
_FORECAST = TypeAdapter(_Forecast)


class OpenMeteo(Provider):
    title = "Open-Meteo"
    credit = Credit("Weather data by Open-Meteo.com", "https://open-meteo.com/")

    def __init__(self, base_url: str | None) -> None:
        super().__init__()
        self._geocoding_url = (base_url or _GEOCODING_URL).rstrip("/")
        self._forecast_url = (base_url or _FORECAST_URL).rstrip("/")

    def current(self, place: Place) -> Weather:
        parameters: dict[str, str | float] = {
            "latitude": place.latitude,
            "longitude": place.longitude,
            "current": ",".join(_Current.model_fields),
            "daily": ",".join(_Daily.model_fields),
            "forecast_days": 1,
            "timezone": "auto",
            "wind_speed_unit": "ms",
        }
        forecast = self._get(f"{self._forecast_url}/v1/forecast", parameters, _FORECAST)
        now, today = forecast.current, forecast.daily
        return Weather(
            self.id_of(place),
            *_condition(now.weather_code),
            now.temperature_2m,
            now.apparent_temperature,
            next(iter(today.temperature_2m_min), None),
            next(iter(today.temperature_2m_max), None),
            now.relative_humidity_2m,
            now.wind_speed_10m,
        )

    def id_of(self, place: Place) -> int:
        return place.id if place.id > 0 else place.coordinate_id

    def _search(self, query: Query) -> Sequence[Place]:
        # Translated names are searched only in the language asked for, and are listed with or without 市.
        names = [query.name]
        if query.is_chinese:
            names = [name for name in (query.name.removesuffix("市"), f"{query.name.removesuffix('市')}市") if name]
        places: list[Place] = []
        for name in names:
            language = "zh" if query.is_chinese else "en"
            parameters: dict[str, str | float] = {"name": name, "count": _MOST_RESULTS, "language": language}
            search = self._get(f"{self._geocoding_url}/v1/search", parameters, _SEARCH)
            places += [found.place() for found in search.results]
        return places


def _condition(code: int | None) -> tuple[str, str]:
    for main, descriptions in _CONDITIONS.items():
        if code is not None and code in descriptions:
            return main, descriptions[code]
    return "Unknown", "conditions not reported" if code is None else f"weather code {code}"
