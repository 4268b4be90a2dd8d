"""The bound on connections."""

import threading
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager
from itertools import islice

import pytest

from foureyes_tools.errors import Busy
from foureyes_tools.sql import oncall, slots
from foureyes_tools.sql.changes.session import connect, second
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Limits


@contextmanager
def held(count, opening):
    """Other threads have this many sessions open."""
    ready, done = threading.Barrier(count + 1, timeout=30), threading.Event()

    def hold(_):
        with opening():
            ready.wait()
            done.wait()

    with ThreadPoolExecutor(count) as threads:
        threads.map(hold, range(count))
        try:
            ready.wait()
            yield
        finally:
            done.set()


def test_many_reads_take_turns(shop):
    reader = shop.account("SELECT", limits=Limits(connections=4))
    # A server process outlives its client by a moment.
    shop.run(f"ALTER ROLE {reader.target.url.username} CONNECTION LIMIT 12")

    with ThreadPoolExecutor(60) as threads:
        results = list(threads.map(lambda n: read(reader.target, f"SELECT {n}"), range(60)))

    assert [each.table.rows for each in results] == [[[str(n)]] for n in range(60)]


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_with_all_in_use_a_read_is_refused_and_the_on_call_tools_answer(shop, proxy, monkeypatch):
    monkeypatch.setattr(slots, "STALL_SECONDS", 0.1)
    target = shop.having(proxy.through(shop.url), limits=Limits(connections=3)).target

    with held(2, lambda: read_session(target)):
        with pytest.raises(Busy, match=r"databases\.shop\.connections"):
            read(target, "SELECT 1")
        assert oncall.blocking_queries(target).text
        assert proxy.accepted == 3

    assert read(target, "SELECT 1").table.rows


@pytest.mark.parametrize("engine", ["mariadb"])
def test_stop_has_a_connection_when_all_others_are_in_use(shop):
    target = shop.having(limits=Limits(connections=3)).target

    with held(1, lambda: read_session(target)), connect(target, 20, lambda: True) as session:
        assert session.rows("SELECT 1") and not session.watchdog.timed_out
        with pytest.raises(session.driver_error, match="interrupted"):
            session.rows("SELECT SLEEP(10) FROM people")
        assert session.watchdog.stopped


@pytest.mark.parametrize("connections", [2, 3, 5])
def test_changes_that_each_need_a_second_connection_all_finish(shop, connections):
    target = shop.having(limits=Limits(connections=connections), masked=["people.name"]).target

    def change(_):
        with connect(target, 30) as session:
            session.begin()
            with second(session) as other:
                return other.rows("SELECT 1")

    with ThreadPoolExecutor(6) as threads:
        assert list(threads.map(change, range(6))) == [[(1,)]] * 6


def test_callers_past_a_stalled_databases_share_do_not_wait(monkeypatch):
    monkeypatch.setattr(slots, "STALL_SECONDS", 3600)
    monkeypatch.setattr(slots, "LONGEST_WAIT_SECONDS", 3600)
    few = slots.ConnectionSlots("shop", 3, share=4)

    def call():
        with few.take("read"):
            return "served"

    with ThreadPoolExecutor(6) as threads, held(2, lambda: few.take("read")):
        calls = [threads.submit(call) for _ in range(6)]
        refused = list(islice(as_completed(calls, 30), 4))

    assert all(isinstance(each.exception(), Busy) for each in refused)
    assert [each.result() for each in calls if each not in refused] == ["served"] * 2
