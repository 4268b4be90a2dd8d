import uuid
from contextlib import closing

import pytest

from foureyes_tools import Applied, Approved, Drifted, ToolError, Unavailable
from foureyes_tools.contract import BadArguments
from foureyes_tools.preview import MASKED
from foureyes_tools.weather import create_table, open_provider
from tests.tools.sql.databases import new_account
from tests.tools.weather.conftest import Desk, only

BEIJING = 1816670
every_engine = pytest.mark.parametrize("engine", ["sqlite", "mariadb", "mysql", "postgres"])


@only("open-meteo")
def test_names_risks_and_databases(desk):
    tools = (desk.get, desk.insert, desk.query, desk.delete)
    assert [(tool.name, tool.risk, tool.database) for tool in tools] == [
        ("get_weather", "read", None),
        ("insert_weather_to_db", "low", "shop"),
        ("query_weather_from_db", "read", "shop"),
        ("delete_weather_from_db", "high", "shop"),
    ]
    assert desk.query.preview({"city_name": "Beijing"}).touches[0].table == "weather"


@only("openweather")
@every_engine
def test_save_update_delete_and_undo(service, provider, new_database, engine):
    desk = Desk(provider, new_database(engine))
    assert desk.ids_of("Beijing") == []
    create_table(desk.target)
    create_table(desk.target)
    odd = "晴 🌤 it's 100% :city_id \\ '); --"
    assert [change.kind for change in desk.save("Beijing")[0].preview.changes] == ["insert"]
    with pytest.raises(ToolError, match="already stored"):
        desk.save("Beijing")
    desk.save("Shanghai")
    service.temperature = -2.25
    assert [change.kind for change in desk.save("北京", description=odd)[0].preview.changes] == ["update"]
    saved = [(1796236, "Shanghai", 25), (BEIJING, "Beijing", -2.25)]
    assert desk.rows() == saved

    arguments = {"city_name": "北京市"}
    approved, outcome = desk.apply(desk.delete, arguments)
    preview = approved.preview
    assert ("Beijing" in preview.summary, preview.rows, preview.exact) == (True, 1, True)
    assert preview.statement == f"DELETE FROM weather WHERE city_id = {BEIJING}"
    assert desk.rows() == saved[:1]

    applied = Applied(approved.key, preview, outcome.receipt)
    desk.delete.run(Approved(uuid.uuid4().hex, desk.delete.preview_undo(applied, arguments), undoes=applied), arguments)
    assert desk.rows() == saved
    assert desk.look_up("beijing").table.rows[0][3] == odd


@only("open-meteo")
@every_engine
def test_an_existing_table_is_used_as_it_is(service, provider, new_database, engine):
    desk = Desk(provider, new_database(engine))
    desk.sql(
        "CREATE TABLE weather (city_id INT PRIMARY KEY, city_name VARCHAR(50), main_weather VARCHAR(50), "
        "description VARCHAR(100), temperature DECIMAL(5,2), feels_like FLOAT, temp_min FLOAT, temp_max FLOAT, "
        "note VARCHAR(9))",
        f"INSERT INTO weather (city_id, city_name, note) VALUES ({BEIJING}, '北京市', 'kept')",
    )
    create_table(desk.target)
    assert desk.look_up("Beijing").table.rows == [[str(BEIJING), "北京市", *[None] * 6]]
    desk.save("Beijing", feels_like=20.1)
    service.zero_ids = True
    desk.save("Paris")
    assert desk.sql("SELECT city_name, note FROM weather ORDER BY city_id") == [("Beijing", "kept"), ("Paris", None)]
    assert "21.5" in desk.look_up("北京").text


@only("open-meteo")
def test_a_table_of_another_shape_is_left_alone(desk):
    desk.sql("DROP TABLE weather")
    desk.sql("CREATE TABLE weather (city_id INT, city_name TEXT, main_weather TEXT, description TEXT, temperature INT)")
    with pytest.raises(ToolError, match="lacks feels_like, temp_min, temp_max"):
        create_table(desk.target)


@only("open-meteo")
def test_a_database_that_was_away_at_start_up(provider, tmp_path):
    desk = Desk(provider, f"sqlite:///{tmp_path}/later/weather.db")
    with pytest.raises(Unavailable):
        create_table(desk.target)
    with pytest.raises(Unavailable):
        desk.look_up("Beijing")
    (tmp_path / "later").mkdir()
    assert desk.ids_of("Beijing") == []
    assert desk.sql("SELECT name FROM sqlite_master") == []
    desk.save("Beijing")
    assert desk.ids_of("Beijing") == [BEIJING]


@only("open-meteo")
@every_engine
def test_the_first_save_creates_a_missing_table(provider, new_database, engine):
    desk = Desk(provider, new_database(engine))
    desk.save("Beijing")
    assert desk.rows() == [(BEIJING, "Beijing", 21.5)]


@only("open-meteo")
def test_a_first_save_that_cannot_create_the_table_says_so_and_a_later_one_works(provider, new_database):
    url = new_database("mariadb")
    desk = Desk(provider, new_account(url, "SELECT, INSERT, UPDATE ON *"))

    with pytest.raises(ToolError, match=r"table weather.*denied"):
        desk.save("Beijing")

    create_table(Desk(provider, url).target)
    desk.save("Beijing")
    assert desk.rows() == [(BEIJING, "Beijing", 21.5)]


@only("open-meteo")
def test_a_stored_row_keeps_its_credit_when_the_provider_changes(service, desk, provider):
    desk.save("Beijing")
    with closing(open_provider("openweather", service.base_url, service.api_key)) as today:
        credit = Desk(today, str(desk.target.url)).look_up("Beijing").credit
    assert credit == desk.look_up("Beijing").credit
    assert credit.url == provider.credit.url


@only("open-meteo")
@pytest.mark.parametrize("stored_as", ["Beijing", "北京", "Beijing, CN"])
def test_spellings_lead_to_one_row_while_the_service_is_down(service, desk, stored_as):
    arguments = desk.fetch("Beijing")
    desk.save("São Paulo")
    service.down = True
    desk.apply(desk.insert, arguments | {"city_name": "北京市"})
    desk.apply(desk.insert, arguments | {"city_name": stored_as})
    for typed in ("北京", "北京市", "beijing", "Beijing", " Bei Jing ", "Beijing Shi", str(BEIJING)):
        assert desk.ids_of(typed) == [BEIJING]
    assert desk.ids_of("sao paulo") == [3448439]
    assert "checked: Open-Meteo" in desk.look_up("圣保罗").text


def test_other_spellings_are_found_through_the_service(desk):
    desk.save("洛阳")
    assert desk.ids_of("Luoyang") == desk.ids_of("洛阳") == [1801792]
    desk.save("Luoyang", city_name="洛阳")
    desk.save("Luoyang")
    assert desk.rows() == [(1801792, "Luoyang", 23)]


def test_deleting_what_is_not_stored(desk):
    desk.save("Beijing")
    desk.save("London")
    for typed in ("Shanghai", "Atlantis", "Bei", "%", "London, CA", "7", "' OR 1=1 --"):
        with pytest.raises(ToolError) as raised:
            desk.delete.preview({"city_name": typed})
        assert str(raised.value).startswith("No weather") and f'"{typed}"' in str(raised.value)


def test_two_stored_cities_of_one_name(desk):
    desk.save("London")
    desk.save("London, CA")
    assert desk.ids_of("London") == [2643743, 6058560]
    with pytest.raises(ToolError, match="2643743, 6058560"):
        desk.delete.preview({"city_name": "London"})
    desk.apply(desk.delete, {"city_name": "London, Canada"})
    assert desk.rows() == [(2643743, "London", 12)]


@pytest.mark.parametrize("typed", ["斯普林菲尔德", "斯普林菲尔德, 美国", "Springfield, US"])
def test_two_stored_cities_of_one_name_in_another_spelling(desk, typed):
    desk.save("Springfield, IL")
    assert desk.ids_of(typed) == [4250542]
    desk.save("Springfield, MO")
    assert desk.ids_of(typed) == [4250542, 4409896]
    with pytest.raises(ToolError, match="4250542, 4409896"):
        desk.delete.preview({"city_name": typed})


def test_a_wrong_id_does_not_overwrite_another_city(desk):
    desk.save("Beijing")
    with pytest.raises(ToolError, match="other than Shanghai"):
        desk.save("Shanghai", city_id=BEIJING)
    assert desk.rows() == [(BEIJING, "Beijing", 21.5)]


@only("open-meteo")
@pytest.mark.parametrize("edit", [{"city_id": 0}, {"city_name": " "}, {"temperature": 294.65}, {"temp_min": "nan"}])
def test_impossible_values_are_refused(desk, edit):
    with pytest.raises(BadArguments) as raised:
        desk.save("Beijing", **edit)
    assert list(raised.value.problems) == list(edit)


@only("open-meteo")
def test_a_row_that_moved_after_the_preview_is_not_deleted(desk):
    desk.save("Beijing")
    arguments = {"city_name": "Beijing"}
    approved = Approved("key", desk.delete.preview(arguments))
    desk.save("Beijing", temperature=30)
    with pytest.raises(Drifted):
        desk.delete.run(approved, arguments)
    assert desk.rows() == [(BEIJING, "Beijing", 30)]


@only("open-meteo")
def test_masked_columns_and_unshared_rows(desk, provider):
    desk.save("Beijing", description="secret haze")
    url = str(desk.target.url)

    masked = Desk(provider, url, masked=["weather.description"])
    assert masked.look_up("Beijing").table.rows[0][3] == MASKED
    assert "secret haze" not in repr(masked.look_up("Beijing"))
    assert "secret haze" not in repr(masked.delete.preview({"city_name": "Beijing"}).changes)

    unshared = Desk(provider, url, share_rows=False).look_up("北京")
    assert unshared.table.rows[0][3] == "secret haze"
    assert unshared.text == "Stored rows found: 1. The user is shown them; their values are not shared with you."

    with pytest.raises(ToolError, match="masks"):
        Desk(provider, url, masked=["weather.city_name"]).look_up("Beijing")
