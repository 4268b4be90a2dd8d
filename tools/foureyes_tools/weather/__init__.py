"""Current weather, and the table that stores it."""

from foureyes_tools.errors import ToolError
from foureyes_tools.weather.open_meteo import OpenMeteo
from foureyes_tools.weather.openweather import OpenWeather
from foureyes_tools.weather.provider import Provider
from foureyes_tools.weather.table import create_table
from foureyes_tools.weather.tools import weather_tools

__all__ = ["Provider", "create_table", "open_provider", "weather_tools"]


def open_provider(name: str, base_url: str | None = None, api_key: str | None = None) -> Provider:
    """Connects to nothing yet. The key is OpenWeather's, and is never sent to Open-Meteo."""
    if name == "openweather":
        return OpenWeather(base_url, api_key)
    if name == "open-meteo":
        return OpenMeteo(base_url)
    raise ToolError(f'There is no weather provider {name!r}. Set weather.provider to "openweather" or "open-meteo".')
