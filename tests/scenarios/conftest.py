import shutil
from contextlib import ExitStack, closing, contextmanager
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


@contextmanager
def _checked(world):
    with closing(world):
        world.sql(*SHOP)
        yield world
    assert world.slack.violations == []
    assert world.model.rejected == [], "the model was sent a tool call with no answer"
    assert world.model.unscripted == [], "the model was called more often than the test expected"


@pytest.fixture
def world_on(new_store, new_database, tmp_path):
    """`world_on(engine)` gives a world, not yet started, with the shop on that engine."""
    with ExitStack() as stack:
        yield lambda engine, store="sqlite": stack.enter_context(
            _checked(World(tmp_path, new_store(store), new_database(engine)))
        )


@pytest.fixture(params=STACKS)
def world(request, world_on):
    """Not yet started. The test runs on SQLite, and on PostgreSQL with MariaDB."""
    store, target = STACKS[request.param]
    return world_on(target, store)


@pytest.fixture
def small_world(world_on):
    """On SQLite alone, for behaviour in which the store plays no part."""
    return world_on("sqlite")
