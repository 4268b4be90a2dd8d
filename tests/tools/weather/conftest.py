import json
import uuid
from contextlib import closing

import pytest

from foureyes_tools import Approved
from foureyes_tools.sql.target import Target, parse_url
from foureyes_tools.weather import create_table, open_provider, weather_tools
from tests.support.servers import run_sql
from tests.support.weather import PROVIDERS, FakeWeather


class Desk:
    """The four tools, used the way the graph uses them."""

    def __init__(self, provider, url, **settings):
        self.target = Target("shop", parse_url(url), **settings)
        self.get, self.insert, self.query, self.delete = weather_tools(provider, self.target)

    def fetch(self, location):
        text = self.get.run({"location": location}).text
        return json.loads(text[text.index("{") : text.rindex("}") + 1])

    def save(self, location, **edits):
        return self.apply(self.insert, self.fetch(location) | edits)

    def apply(self, tool, arguments):
        approved = Approved(uuid.uuid4().hex, tool.preview(arguments))
        return approved, tool.run(approved, arguments)

    def look_up(self, city_name):
        return self.query.run({"city_name": city_name})

    def ids_of(self, city_name):
        table = self.look_up(city_name).table
        return [int(row[0]) for row in table.rows] if table else []

    def sql(self, *statements):
        return run_sql(self.target.url, *statements)

    def rows(self):
        return self.sql("SELECT city_id, city_name, temperature FROM weather ORDER BY city_id")


@pytest.fixture
def service():
    with FakeWeather() as service:
        yield service


@pytest.fixture(params=PROVIDERS)
def provider(request, service):
    with closing(open_provider(request.param, service.base_url, service.api_key)) as provider:
        yield provider


@pytest.fixture
def desk(provider, new_database):
    desk = Desk(provider, new_database("sqlite"))
    create_table(desk.target)
    return desk


def only(name):
    return pytest.mark.parametrize("provider", [name], indirect=True)
