"""Finding the stored rows that a name means."""

from collections.abc import Sequence

from foureyes_tools.errors import ToolError
from foureyes_tools.weather.names import Query, key_of
from foureyes_tools.weather.places import NoSuchPlace, likeliest
from foureyes_tools.weather.provider import Provider
from foureyes_tools.weather.table import City


class NotStored(ToolError):
    pass


def match(provider: Provider, typed: str, stored: Sequence[City]) -> list[City]:
    """At least one city. The service is asked only when the stored names do not settle it."""
    absent = f'No weather is stored for "{typed}"'
    if typed.isdecimal():
        found = [city for city in stored if city.id == int(typed)]
    else:
        key, whole_only = key_of(typed), bool(Query.parse(typed).within)
        found = [city for city in stored if key and key in _keys(city.name, whole_only=whole_only)]
    if not found and stored and not typed.isdecimal():
        try:
            found = _match_by_place(provider, typed, stored)
        except NoSuchPlace:
            pass
        except ToolError as error:
            raise NotStored(f"{absent} under that spelling, and others could not be checked: {error}") from None
    if not found:
        raise NotStored(f"{absent}.")
    return found


def is_same_city(provider: Provider, stored: City, name: str) -> bool:
    """Whether `name` is another spelling of the city that a row holds."""
    query = Query.parse(name)
    if not stored.name or key_of(query.name) in _keys(stored.name, whole_only=False):
        return True
    named = [place for place in provider.candidates(query) if place.is_called(query.name)]
    return any(provider.id_of(place) == stored.id for place in named)


def _keys(stored_name: str, *, whole_only: bool) -> set[str]:
    if whole_only or "," not in stored_name:
        return {key_of(stored_name)}
    return {key_of(stored_name), key_of(stored_name.partition(",")[0])}


def _match_by_place(provider: Provider, typed: str, stored: Sequence[City]) -> list[City]:
    """Every stored city that the name can mean, as for a name that is stored as typed."""
    query = Query.parse(typed)
    found = provider.candidates(query)
    # A geocoder completes "Bei" to Beijing, which is too loose for choosing a row to delete.
    likely = [
        place
        for place in likeliest(query, found)
        if place.is_called(query.name) or not key_of(place.name).startswith(key_of(query.name))
    ]
    namesakes = [place for place in found if place.is_called(query.name) and all(map(place.is_in, query.within))]
    ids = {provider.id_of(place) for place in {*likely, *namesakes}}
    by_id = [city for city in stored if city.id in ids]
    # The table has no country, so only the id can tell London, CA from London, GB.
    if by_id or query.within:
        return by_id
    return [city for city in stored if any(place.is_called(city.name) for place in likely)]
