"""What both weather services share: asking over HTTP, and saying plainly what went wrong."""

import logging
import threading
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, TypeVar

from cachetools import TTLCache
from pydantic import TypeAdapter, ValidationError

from foureyes_tools.errors import ToolError, Unavailable
from foureyes_tools.https import tls
from foureyes_tools.results import Credit
from foureyes_tools.weather.names import Query
from foureyes_tools.weather.places import NoSuchPlace, Place, choose

if TYPE_CHECKING:
    import httpx

Expected = TypeVar("Expected")
_TIMEOUT_SECONDS = 10
_REMEMBERED_SEARCHES = 1000
_SEARCH_LIFE_SECONDS = 24 * 3600


@dataclass(frozen=True)
class Weather:
    """Temperatures are in °C, and None where the service gave none."""

    city_id: int
    main: str
    description: str
    temperature: float
    feels_like: float | None
    temp_min: float | None
    temp_max: float | None
    humidity: float | None
    """In per cent."""
    wind: float | None
    """In m/s."""


class Provider(ABC):
    """Safe to share between threads."""

    credit: ClassVar[Credit]
    title: ClassVar[str]
    refused_advice: ClassVar[str] = "Check weather.base_url."

    def __init__(self, secret_parameters: Mapping[str, str] | None = None) -> None:
        self._secret_parameters = secret_parameters or {}
        self._lock = threading.Lock()
        self._client: httpx.Client | None = None
        self._searches: TTLCache[Query, Sequence[Place]] = TTLCache(_REMEMBERED_SEARCHES, _SEARCH_LIFE_SECONDS)

    def find(self, location: str) -> Place:
        query = Query.parse(location)
        return choose(query, self.candidates(query))

    def candidates(self, query: Query) -> Sequence[Place]:
        if not query.name:
            raise NoSuchPlace("No place was named. Give a city, such as Beijing or Paris, FR.")
        with self._lock:
            found = self._searches.get(query)
        if not found:
            found = self._search(query)
            with self._lock:
                self._searches[query] = found
        return found

    @abstractmethod
    def current(self, place: Place) -> Weather: ...

    @abstractmethod
    def id_of(self, place: Place) -> int:
        """The `city_id` that `current` gives this place."""

    def check(self) -> None:
        """Raise `ToolError` unless both geocoding and weather work right now."""
        query = Query.parse("London")
        self.current(choose(query, self._search(query)))

    def close(self) -> None:
        with self._lock:
            if self._client:
                self._client.close()
            self._client = None

    @abstractmethod
    def _search(self, query: Query) -> Sequence[Place]: ...

    def _get(self, url: str, parameters: Mapping[str, str | float], shape: TypeAdapter[Expected]) -> Expected:
        status, body = self._send(url, parameters)
        if status is None:
            raise Unavailable(f"{self.title} could not be reached. Try again in a minute.")
        if status in (401, 403):
            raise ToolError(f"{self.title} refused access (HTTP {status}). {self.refused_advice}")
        if status == 429:
            raise Unavailable(f"{self.title} has had too many requests from here (HTTP 429). Try again later.")
        if status >= 500:
            raise Unavailable(f"{self.title} is down or overloaded (HTTP {status}). Try again in a minute.")
        if status != 200:
            raise ToolError(f"{self.title} answered HTTP {status}. Check the place, and weather.base_url if it is set.")
        try:
            return shape.validate_json(body)
        except ValidationError:
            pass
        # Raised out here, so that it does not carry the reply, which may repeat the key.
        raise Unavailable(f"{self.title} sent a reply without the expected data. Try again in a minute.")

    def _send(self, url: str, parameters: Mapping[str, str | float]) -> tuple[int | None, bytes]:
        """No error of the HTTP client leaves here, because each holds the URL and so the key."""
        import httpx

        with self._lock:
            if self._client is None:
                logging.getLogger("httpx").addFilter(_hide_keys)
                self._client = httpx.Client(timeout=_TIMEOUT_SECONDS, verify=tls())
            client = self._client
        try:
            response = client.get(url, params={**parameters, **self._secret_parameters})
        except (httpx.HTTPError, httpx.InvalidURL):
            return None, b""
        return response.status_code, response.content


def _hide_keys(record: logging.LogRecord) -> bool:
    """httpx logs the URL of every request."""
    from httpx import URL

    if isinstance(record.args, tuple):
        record.args = tuple(
            each.copy_remove_param("appid").copy_with(userinfo=b"") if isinstance(each, URL) else each
            for each in record.args
        )
    return True
