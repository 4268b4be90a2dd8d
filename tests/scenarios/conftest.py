import shutil
from contextlib import closing
from datetime import timedelta
from functools import cache

import pytest

from foureyes.storage.migrate import migrate
from foureyes.storage.store import Store
from foureyes_tools.sql.target import parse_url
from tests.support.browser import chromium, open_playground  # noqa: F401
from tests.support.world import SHOP, World

STACKS = {"sqlite": ("sqlite", "sqlite"), "postgres+mariadb": ("postgres", "mariadb")}


@pytest.fixture(scope="session")
def new_store(server, new_database):
    """A copy of a store that is already migrated, which spares each test a third of its start."""

    @cache
    def migrated(engine):
        url = parse_url(new_database(engine))
        with closing(Store(url, timedelta(seconds=30))) as store:
            migrate(store)
        return url.database

    def copy(engine):
        if engine == "postgres":
            return server(engine).new_database(template=migrated(engine))
        url = new_database(engine)
        shutil.copy(migrated(engine), parse_url(url).database)
        return url

    return copy


def _world(stack, new_store, new_database, folder):
    store, target = STACKS[stack]
    world = World(folder, new_store(store), new_database(target))
    world.sql(*SHOP)
    yield world
    world.close()
    assert world.slack.violations == []
    assert world.model.rejected == [], "the model was sent a tool call with no answer"
    assert world.model.unscripted == [], "the model was called more often than the test expected"


@pytest.fixture(params=STACKS)
def world(request, new_store, new_database, tmp_path):
    """Not yet started. The test runs on SQLite, and on PostgreSQL with MariaDB."""
    yield from _world(request.param, new_store, new_database, tmp_path)


@pytest.fixture
def small_world(new_store, new_database, tmp_path):
    """On SQLite alone, for behaviour in which the store plays no part."""
    yield from _world("sqlite", new_store, new_database, tmp_path)
