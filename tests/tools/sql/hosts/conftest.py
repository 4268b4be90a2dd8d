from contextlib import closing

import pytest

from tests.support.proxies import Proxy
from tests.tools.sql.changes.support import Database

TABLE = """
CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(20), visits INT NOT NULL DEFAULT 0);
INSERT INTO people (id, name) VALUES (1, 'Ann'), (2, 'Bo'), (3, 'Cy');
"""


@pytest.fixture(scope="session")
def one_postgres_database(new_database):
    return new_database("postgres")


@pytest.fixture
def engine():
    return "postgres"


@pytest.fixture
def shop(engine, new_database, request):
    url = request.getfixturevalue("one_postgres_database") if engine == "postgres" else new_database(engine)
    database = Database(engine, url).create(TABLE)
    yield database
    database.drop()


@pytest.fixture
def proxy(shop):
    with closing(Proxy(shop.target.url.port)) as proxy:
        yield proxy
