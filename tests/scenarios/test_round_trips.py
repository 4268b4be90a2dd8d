"""What a cycle costs the store, counted at the wire. `make benchmark` has the times."""

import time
from contextlib import closing

import pytest

from foureyes.runtime import jobs
from foureyes.slack import progress
from foureyes.storage import store
from tests.benchmarks.bots.wire import Wire
from tests.support.servers import run_sql
from tests.support.world import SHOP, World, change

MOST_IN_A_CYCLE = 80


class Counted(World):
    """The test's own looks at the store go round the wire."""

    def __init__(self, folder, wire, direct_url, shop_url):
        super().__init__(folder, wire.url, shop_url)
        self.wire, self.direct_url = wire, direct_url

    def stored(self, query):
        return run_sql(self.direct_url, query)

    def count(self, action):
        """Its round trips, and its seconds."""
        before, started = self.wire.trips, time.monotonic()
        action()
        return self.wire.trips - before, time.monotonic() - started


@pytest.fixture
def world(new_store, new_database, tmp_path, monkeypatch):
    # What a slow machine would add. With no polls, a cycle also shows that every job is woken.
    monkeypatch.setattr(jobs, "_POLL_SECONDS", dict.fromkeys(jobs._POLL_SECONDS, 3600))
    monkeypatch.setattr(progress, "_FIRST_SECONDS", 3600)
    monkeypatch.setattr(store, "_TRUSTED_SECONDS", 3600)
    monkeypatch.setattr("foureyes.app.EVERY_MINUTE", "0 0 29 2 *")
    monkeypatch.setattr("foureyes.app.HOURLY", "0 0 29 2 *")
    url = new_store("postgres")
    with Wire(url, 0) as wire, closing(Counted(tmp_path, wire, url, new_database("sqlite"))) as counted:
        counted.sql(*SHOP)
        yield counted.start()


def test_a_cycle_stays_under_its_ceiling(world):
    def cycle(ask):
        world.model.script(change("UPDATE customers SET balance = balance + 1 WHERE id = 1"), "Added.")
        world.approve(ask("Add one").card)

    world.idle()
    trips, seconds = world.count(lambda: time.sleep(2))
    at_rest = trips / seconds

    for ask in (world.mention, world.command):
        counts = [world.count(lambda ask=ask: cycle(ask)) for _ in range(3)]
        assert min(trips - at_rest * seconds for trips, seconds in counts) <= MOST_IN_A_CYCLE
    assert world.balances()[0] == 106
