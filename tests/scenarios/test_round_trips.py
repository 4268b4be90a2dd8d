"""What a cycle costs the store and the target, counted at the wire. `make benchmark` has the times."""

import time
from contextlib import closing

import pytest

from foureyes.runtime import jobs
from foureyes.slack import progress
from foureyes.storage import store
from foureyes_tools.sql.reading import read
from tests.benchmarks.bots.wire import Wire
from tests.support.servers import run_sql
from tests.support.world import SHOP, World, change, delete
from tests.tools.sql.databases import target_of

MOST_IN_A_CYCLE = 80
MOST_TO_THE_TARGET = 29
MOST_FOR_A_READ = 4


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


def test_a_cycle_on_the_target_stays_under_its_ceiling(new_store, new_database, tmp_path, monkeypatch):
    monkeypatch.setattr("foureyes.app.HOURLY", "0 0 29 2 *")
    with (
        Wire(new_database("mariadb"), 0) as wire,
        closing(World(tmp_path, new_store("sqlite"), wire.url)) as world,
    ):
        world.start().store_cities()
        counts = []
        # The first also reads the schema, and makes the table of receipts.
        for city in ("Beijing", "London"):
            trips, connections = wire.trips, wire.connections
            world.model.script(delete(city), "Deleted.")
            world.approve(world.mention(f"Delete {city}").card)
            counts.append((wire.trips - trips, wire.connections - connections))

        assert world.cities() == {"Shanghai"}
    trips, connections = counts[-1]
    assert trips <= MOST_TO_THE_TARGET
    assert connections == 3


def test_a_read_logs_in_sets_up_and_asks(new_database):
    url = new_database("mariadb")
    run_sql(url, "CREATE TABLE t (id INT)", "INSERT INTO t VALUES (7)")

    with Wire(url, 0) as wire:
        assert read(target_of(wire.url), "SELECT id FROM t").table.rows == [["7"]]

    assert wire.trips <= MOST_FOR_A_READ
