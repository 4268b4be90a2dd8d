from contextlib import ExitStack

import pytest

from tests.bot.setup.support import Install, own_environment
from tests.scenarios.conftest import new_store, small_world, world_on  # noqa: F401


@pytest.fixture
def folder(tmp_path):
    """An empty working folder."""
    with own_environment(tmp_path):
        yield tmp_path


@pytest.fixture
def install(folder, new_database):
    """Settings and a .env in which the doctor finds nothing wrong."""
    with ExitStack() as stack:
        made = Install(folder, new_database("sqlite"), stack)
        yield made
        assert made.slack.violations == []
