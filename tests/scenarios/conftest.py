import pytest

from tests.support.browser import chromium, open_playground  # noqa: F401
from tests.support.world import SHOP, World

STACKS = {"sqlite": ("sqlite", "sqlite"), "postgres+mariadb": ("postgres", "mariadb")}


def _world(stack, new_database, folder):
    world = World(folder, *map(new_database, STACKS[stack]))
    world.sql(*SHOP)
    yield world
    world.close()
    assert world.slack.violations == []
    assert world.model.rejected == [], "the model was sent a tool call with no answer"
    assert world.model.unscripted == [], "the model was called more often than the test expected"


@pytest.fixture(params=STACKS)
def world(request, new_database, tmp_path):
    """Not yet started. The test runs on SQLite, and on PostgreSQL with MariaDB."""
    yield from _world(request.param, new_database, tmp_path)


@pytest.fixture
def small_world(new_database, tmp_path):
    """On SQLite alone, for behaviour in which the store plays no part."""
    yield from _world("sqlite", new_database, tmp_path)
