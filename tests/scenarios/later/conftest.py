import time
from datetime import datetime

import pytest

from foureyes.approvals.repository import Repository
from tests.support.servers import run_sql


def at(text):
    return datetime.fromisoformat(text).timestamp()


class Clock:
    """The bot's clock, which runs on from wherever it is set. Its delayed jobs come due accordingly."""

    def __init__(self):
        self._ahead = 0
        self.set("2027-03-03T12:00Z")  # A Wednesday.

    def __call__(self):
        return time.time() + self._ahead

    def set(self, moment):
        self._ahead = at(moment) - time.time()

    def go_to(self, world, moment):
        """Also while the bot is stopped."""
        skipped, jobs = round((at(moment) - self()) * 1000), world.jobs_table
        self.set(moment)
        sooner = f"UPDATE {jobs} SET delay_until_epoch_ms = delay_until_epoch_ms - {skipped} WHERE status = 'DELAYED'"
        run_sql(world.state_url, sooner)
        if world.bot:
            self.catch_up(world)

    def catch_up(self, world):
        def busy():
            due = f"status = 'DELAYED' AND delay_until_epoch_ms < {round(time.time() * 1000) + 500}"
            return world.stored(f"SELECT 1 FROM {world.jobs_table} WHERE {due} OR status IN ('ENQUEUED', 'PENDING')")

        world.until(lambda: not busy())


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(Repository.__init__, "__defaults__", (clock,))
    return clock
