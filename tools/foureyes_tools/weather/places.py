"""Choosing one place among a geocoder's answers."""

from collections.abc import Sequence
from dataclasses import dataclass

from foureyes_tools.errors import ToolError
from foureyes_tools.weather.names import Query, country_code, fold, key_of, state_code

_CLEAR_LEAD = 3
_OTHER_NAME_DISCOUNT = 20
_SAME_TOWN_DEGREES = 0.3
_FIRST_COORDINATE_ID = 1_000_000_000
_LISTED = 5


class NoSuchPlace(ToolError):
    """No place fits the name, or several fit it equally well."""


@dataclass(frozen=True)
class Place:
    name: str
    latitude: float
    longitude: float
    country_code: str = ""
    country: str = ""
    region: str = ""
    id: int = 0
    other_names: Sequence[str] = ()
    prominence: float = 1
    """Comparable among one provider's answers only."""

    def __str__(self) -> str:
        region = "" if fold(self.region) == fold(self.name) else self.region
        return ", ".join(filter(None, (self.name, region, self.country_code)))

    @property
    def coordinate_id(self) -> int:
        """One number per 0.01° square: above every provider's ids, and small enough for an INT column."""
        return _FIRST_COORDINATE_ID + round((self.latitude + 90) * 100) * 36_001 + round((self.longitude + 180) * 100)

    def is_called(self, name: str) -> bool:
        return key_of(name) in map(key_of, (self.name, *self.other_names))

    def is_in(self, area: str) -> bool:
        names = (self.country_code, self.country, self.region, self.country_code == "US" and state_code(self.region))
        return fold(area) in (fold(name) for name in names if name) or country_code(area) == self.country_code

    def is_near(self, other: "Place") -> bool:
        return max(abs(self.latitude - other.latitude), abs(self.longitude - other.longitude)) < _SAME_TOWN_DEGREES


def choose(query: Query, found: Sequence[Place]) -> Place:
    """The place that clearly stands out. Between near equals, a person has to say."""
    best, *rivals = likeliest(query, found)
    if rivals:
        raise NoSuchPlace(f'"{query}" could be several places: {_list([best, *rivals])}. Say which one you mean.')
    return best


def likeliest(query: Query, found: Sequence[Place]) -> list[Place]:
    """The best fit, and then its near equals."""
    if not found:
        raise NoSuchPlace(f'No place called "{query}" was found. Check the spelling, or try its English name.')
    inside = [place for place in found if all(map(place.is_in, query.within))]
    if not inside:
        raise NoSuchPlace(f'No place called "{query}" was found. Did you mean one of these? {_list(found)}.')

    def weight(place: Place) -> float:
        return place.prominence / (1 if place.is_called(query.name) else _OTHER_NAME_DISCOUNT)

    ranked = sorted(inside, key=weight, reverse=True)
    for place in ranked:
        if place.country_code == query.usual_country and place.is_called(query.name):
            return [place]
    best = ranked[0]
    rivals = [place for place in ranked if not place.is_near(best) and weight(place) * _CLEAR_LEAD > weight(best)]
    return [best, *rivals]


def _list(places: Sequence[Place]) -> str:
    return "; ".join(list(dict.fromkeys(map(str, places)))[:_LISTED])
