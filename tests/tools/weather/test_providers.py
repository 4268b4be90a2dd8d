import json
import logging
import traceback

import pytest

from foureyes_tools import ToolError, Unavailable
from foureyes_tools.weather import open_provider
from foureyes_tools.weather.names import key_of
from foureyes_tools.weather.places import Place
from tests.support.shared import shared_data
from tests.support.weather import City
from tests.tools.weather.conftest import only


def recorded(provider, name):
    return json.loads(shared_data(f"weather/{provider}.json").read_text())[name]


def test_weather_has_a_table_for_people_and_arguments_for_the_model(desk, provider):
    result = desk.get.run({"location": "Beijing"})
    assert result.title == "Weather in Beijing, CN"
    assert result.table.rows == [["clear sky", "21.5 °C", "20.5 °C", "17.5 °C", "24.5 °C", "40%", "2.5 m/s"]]
    assert provider.title in result.credit.label
    assert desk.insert.validate(desk.fetch("Beijing")) == {
        "city_id": 1816670,
        "city_name": "Beijing",
        "main_weather": "Clear",
        "description": "clear sky",
        "temperature": 21.5,
        "feels_like": 20.5,
        "temp_min": 17.5,
        "temp_max": 24.5,
    }


def test_places_as_people_type_them(desk):
    expected = {
        1816670: ["北京", "北京市", " BEIJING ", "Ｂｅｉｊｉｎｇ", "“Beijing”?", "北京，中国", "中国, 北京", "Peking"],
        1801792: ["洛阳", "洛阳市", "luoyang, China"],
        2643743: ["London", "London, UK", "伦敦"],
        6058560: ["London, CA", "London, Canada", "London, Ontario, CA"],
        4250542: ["Springfield, Illinois", "Springfield,IL,US", "springfield, il"],
    }
    for city_id, spellings in expected.items():
        assert {each: desk.fetch(each)["city_id"] for each in spellings} == dict.fromkeys(spellings, city_id)


@pytest.mark.parametrize(("one", "other"), [("沙市", "沙"), ("ガス", "カス"), ("York", "New York"), ("बल", "बिल")])
def test_different_names_keep_different_keys(one, other):
    assert key_of(one) != key_of(other)


def test_unknown_and_ambiguous_places(provider):
    for typed, words in {
        "Atlantis": 'No place called "Atlantis" was found. Check the spelling',
        "Paris, Texas": r"Did you mean one of these\? Paris, Île-de-France, FR\.",
        "Springfield": "several places: Springfield, Missouri, US; Springfield, Illinois, US",
        " , ?": "No place was named",
    }.items():
        with pytest.raises(ToolError, match=words):
            provider.find(typed)


@only("open-meteo")
def test_a_city_beats_its_small_namesakes_and_longer_names(service, provider):
    service.cities += [
        City(1, "Bath", "", "US", "Maine", 43.9, -69.8, 8_000, 0),
        City(2, "Bathinda", "", "IN", "Punjab", 30.2, 74.9, 285_000, 0),
        City(3, "Bath", "", "GB", "England", 51.4, -2.4, 94_000, 0),
    ]
    assert provider.find("Bath").id == 3


def test_places_without_an_id_get_different_ones(service, desk):
    service.zero_ids = True
    desk.save("Beijing")
    desk.save("Shanghai")
    desk.save("北京", temperature=30)
    assert [name for _, name, _ in desk.rows()] == ["Shanghai", "Beijing"]


def test_coordinate_ids_fit_an_int_column_and_miss_the_providers_ids():
    assert Place("", -90, -180).coordinate_id == 1_000_000_000
    assert Place("", 90, 180).coordinate_id < 2**31
    assert Place("", 0, 180).coordinate_id != Place("", 0.01, -180).coordinate_id


@only("openweather")
def test_the_id_of_a_neighbouring_town_is_not_used(service, provider):
    service.weather_body = recorded("openweather", "weather_lat_lon")["body"]
    place = Place("Westminster", 51.5, -0.14)
    assert provider.current(place).city_id == place.coordinate_id


@only("openweather")
@pytest.mark.parametrize(
    ("name", "place", "expected"),
    [
        ("weather_name", Place("London", 51.51, -0.13), (2643743, "light rain", 9.42, 10)),
        ("weather_lat_lon", Place("London", 51.51, -0.13), (2643743, "moderate rain", 8.93, 10.56)),
        ("weather_zip", Place("New York", 40.75, -73.99), (1470723676, "broken clouds", 6.54, 7.22)),
        ("weather_id_ru_metric", Place("Moscow", 55.75, 37.62), (524901, "ясно", 12, 12)),
    ],
)
def test_recorded_openweather_replies(service, provider, name, place, expected):
    service.weather_body = recorded("openweather", name)["body"]
    weather = provider.current(place)
    assert (weather.city_id, weather.description, weather.temperature, weather.temp_max) == expected


@only("open-meteo")
def test_recorded_open_meteo_replies(service, provider):
    service.geocoding_body = recorded("open-meteo", "geocoding_empty")
    with pytest.raises(ToolError, match="No place"):
        provider.find("Antarctica")
    service.geocoding_body = recorded("open-meteo", "geocoding_missing_fields")
    assert str(provider.find("Antarctica")) == "Antarctica"
    assert str(provider.find("ile macmurdo, TF")) == "Île MacMurdo, TF"
    service.weather_body = recorded("open-meteo", "forecast_without_current")
    with pytest.raises(Unavailable, match="without the expected data"):
        provider.check()


@only("open-meteo")
def test_missing_readings_are_not_shown_and_the_model_is_told(service, desk):
    service.weather_body = {"current": {"temperature_2m": 3, "apparent_temperature": None, "weather_code": 42}}
    result = desk.get.run({"location": "Paris"})
    assert result.table.rows == [["weather code 42", "3 °C"]]
    assert all(name in result.text for name in ("gave no", "feels_like", "temp_min", "temp_max"))


@pytest.mark.parametrize(
    ("switch", "value", "kind", "words"),
    [
        ("down", True, Unavailable, "could not be reached"),
        ("status", 401, ToolError, "refused access"),
        ("status", 404, ToolError, "HTTP 404"),
        ("status", 429, Unavailable, "too many requests"),
        ("status", 503, Unavailable, "down or overloaded"),
        ("weather_body", b"<html>0123456789abcdef-fake-weather-key", Unavailable, "without the expected data"),
    ],
)
def test_a_fault_is_explained_and_the_key_stays_secret(service, provider, caplog, switch, value, kind, words):
    caplog.set_level(logging.DEBUG)
    provider.check()
    setattr(service, switch, value)
    with pytest.raises(ToolError, match=words) as raised:
        provider.check()
    assert raised.type is kind
    assert raised.value.__context__ is None
    assert "HTTP Request" in caplog.text
    assert service.api_key not in caplog.text + "".join(traceback.format_exception(raised.value))


def test_a_slow_service_is_given_up_on(service, provider, monkeypatch):
    monkeypatch.setattr("foureyes_tools.weather.provider._TIMEOUT_SECONDS", 0.05)
    service.latency = 3600
    with pytest.raises(Unavailable, match="could not be reached"):
        provider.check()


@only("open-meteo")
def test_openweathers_key_is_not_sent_to_open_meteo(service, provider):
    provider.check()
    assert len(service.requests) == 2
    assert service.api_key not in str(service.requests)


@only("openweather")
def test_a_wrong_key_names_its_setting(service, provider):
    service.status, service.geocoding_body = 401, recorded("openweather", "access_denied")["body"]
    with pytest.raises(ToolError, match="OPENWEATHER_API_KEY"):
        provider.check()


def test_a_wrong_provider_or_a_missing_key_is_refused():
    with pytest.raises(ToolError, match=r"weather\.provider"):
        open_provider("met-office", "http://127.0.0.1")
    with pytest.raises(ToolError, match="OPENWEATHER_API_KEY"):
        open_provider("openweather", "http://127.0.0.1")
