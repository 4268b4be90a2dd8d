"""OpenWeather and Open-Meteo on one loopback port. The weather is made up, and the same on every call."""

from dataclasses import dataclass
from urllib.parse import parse_qsl, urlsplit

from tests.support.model import Loopback

PROVIDERS = ("openweather", "open-meteo")
_GEOCODING = ("/geo/1.0/direct", "/v1/search")


@dataclass(frozen=True)
class City:
    id: int
    name: str
    chinese: str
    country: str
    region: str
    latitude: float
    longitude: float
    population: int
    temperature: float


CITIES = (
    City(1816670, "Beijing", "北京", "CN", "Beijing", 39.9075, 116.3972, 18_960_744, 21.5),
    City(1796236, "Shanghai", "上海", "CN", "Shanghai", 31.2222, 121.4581, 24_874_500, 25.0),
    City(1801792, "Luoyang", "洛阳市", "CN", "Henan", 34.6735, 112.4368, 1_390_581, 23.0),
    City(6058560, "London", "伦敦", "CA", "Ontario", 42.9834, -81.233, 346_765, -3.5),
    City(2643743, "London", "伦敦", "GB", "England", 51.5085, -0.1257, 8_961_989, 12.0),
    City(2988507, "Paris", "巴黎", "FR", "Île-de-France", 48.8534, 2.3488, 2_138_551, 15.0),
    City(1850147, "Tokyo", "东京", "JP", "Tokyo", 35.6895, 139.6917, 9_733_276, 19.0),
    City(5128581, "New York", "纽约", "US", "New York", 40.7143, -74.006, 8_804_190, 9.0),
    City(3448439, "São Paulo", "圣保罗", "BR", "São Paulo", -23.5475, -46.6361, 12_400_232, 27.0),
    City(4409896, "Springfield", "斯普林菲尔德", "US", "Missouri", 37.2153, -93.2982, 169_176, 14.0),
    City(4250542, "Springfield", "斯普林菲尔德", "US", "Illinois", 39.8017, -89.6437, 114_394, 11.0),
)


class FakeWeather(Loopback):
    """Switches, which may be set at any time:

    `down`: hang up on every request. `status`: answer with this HTTP error. `latency`: wait this many seconds.
    `zero_ids`: give every place id 0. `temperature`: report this in every city.
    `geocoding_body`, `weather_body`: send this JSON, or these bytes, in place of the usual reply.
    """

    def __init__(self):
        super().__init__()
        self.base_url = self.origin
        self.api_key = "0123456789abcdef-fake-weather-key"
        self.cities = list(CITIES)
        self.requests = []
        self.down = self.zero_ids = False
        self.status = self.temperature = self.geocoding_body = self.weather_body = None
        self.latency = 0

    def answer(self, connection, path, headers, body):
        url = urlsplit(path)
        query = dict(parse_qsl(url.query))
        self.requests.append((url.path, query))
        self.closing.wait(self.latency)
        if self.down:
            connection.hang_up()
        else:
            connection.send(*self._reply(url.path, query))

    def _reply(self, path, query):
        routes = {
            "/geo/1.0/direct": self._direct,
            "/data/2.5/weather": self._weather,
            "/v1/search": self._search,
            "/v1/forecast": self._forecast,
        }
        override = self.geocoding_body if path in _GEOCODING else self.weather_body
        if self.status or path not in routes:
            return self.status or 404, override or {"cod": self.status, "message": f"Failed: {query}"}
        if not path.startswith("/v1/") and query.get("appid") != self.api_key:
            return 401, {"cod": 401, "message": "Invalid API key."}
        return 200, routes[path](query) if override is None else override

    def _direct(self, query):
        name, *areas = query["q"].casefold().split(",")
        found = [
            {"name": city.name, "local_names": {"en": city.name, "zh": city.chinese}}
            | {"lat": city.latitude, "lon": city.longitude, "country": city.country, "state": city.region}
            for city in self.cities
            if name.removesuffix("市") in (city.name.casefold(), city.chinese.removesuffix("市"))
            and (not areas or areas[-1] == city.country.casefold())
        ]
        return found[: int(query["limit"])]

    def _search(self, query):
        name, found = query["name"].casefold(), []
        for city in self.cities:
            shown = city.chinese if query.get("language") == "zh" else city.name
            if shown.casefold() == name or (len(name) > 2 and shown.casefold().startswith(name)):
                found.append(
                    {"id": self._id(city), "name": shown, "latitude": city.latitude, "longitude": city.longitude}
                    | {"feature_code": "PPL", "country_code": city.country, "admin1": city.region}
                    | {"population": city.population}
                )
        return {"results": found} if found else {"generationtime_ms": 0.1}

    def _weather(self, query):
        city, now = self._at(query["lat"], query["lon"])
        now += 0 if query.get("units") == "metric" else 273.15
        return {
            "id": self._id(city),
            "name": city.name,
            "weather": [{"id": 800, "main": "Clear", "description": "clear sky"}],
            "main": {"temp": now, "feels_like": now - 1, "temp_min": now - 4, "temp_max": now + 3, "humidity": 40},
            "wind": {"speed": 2.5},
            "cod": 200,
        }

    def _forecast(self, query):
        _, now = self._at(query["latitude"], query["longitude"])
        wind = 2.5 if query.get("wind_speed_unit") == "ms" else 9.0
        return {
            "current": {"temperature_2m": now, "apparent_temperature": now - 1, "weather_code": 0}
            | {"relative_humidity_2m": 40, "wind_speed_10m": wind},
            "daily": {"temperature_2m_min": [now - 4], "temperature_2m_max": [now + 3]},
        }

    def _at(self, latitude, longitude):
        city = min(self.cities, key=lambda c: abs(c.latitude - float(latitude)) + abs(c.longitude - float(longitude)))
        return city, city.temperature if self.temperature is None else self.temperature

    def _id(self, city):
        return 0 if self.zero_ids else city.id
