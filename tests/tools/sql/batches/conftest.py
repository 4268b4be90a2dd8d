import pytest

from foureyes_tools.sql.batches import running
from foureyes_tools.sql.dialects.sqlite.batches import SQLiteBatching
from tests.tools.sql.batches.support import fill
from tests.tools.sql.changes.conftest import empty, engine, reused  # noqa: F401


@pytest.fixture(autouse=True)
def small_batches(monkeypatch):
    monkeypatch.setattr(running, "FIRST_ROWS", 4)
    monkeypatch.setattr(running, "MOST_ROWS", 17)
    monkeypatch.setattr(SQLiteBatching, "rest", 0)


@pytest.fixture
def one_at_a_time(monkeypatch):
    """Each stretch is one batch, so that a test can act between any two."""
    monkeypatch.setattr(running, "STRETCH_SECONDS", 0)


@pytest.fixture
def shop(empty):  # noqa: F811
    return fill(empty)
