"""A schema change beside an application that holds a transaction open, and another that must not be queued."""

import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from foureyes_tools import Drifted, OutcomeUnknown, ToolError
from foureyes_tools.errors import Busy
from foureyes_tools.sql.ddl import waiting
from foureyes_tools.sql.target import Limits
from tests.support.proxies import PgBouncer
from tests.support.servers import run_sql
from tests.tools.sql.changes.support import SERVERS
from tests.tools.sql.ddl.support import card, catalog, on, open_transaction

WRITE = "UPDATE orders SET status = 'held' WHERE id = 1"
UNIQUE = "CREATE UNIQUE INDEX CONCURRENTLY IF NOT EXISTS once ON orders (placed)"


@pytest.fixture(autouse=True)
def quick_progress(monkeypatch):
    monkeypatch.setattr(waiting, "_POLL_SECONDS", 0.1)


def validity(shop):
    return shop.run("SELECT indisvalid FROM pg_index WHERE indexrelid = to_regclass('once')")


def test_the_application_goes_on_while_we_wait_and_the_blocker_is_named(shop):
    # A wait as long as this lock timeout would make the other connection's query fail.
    patient = shop.having(limits=Limits(lock_timeout=60))
    preview, reports, stop = card(patient, "ALTER TABLE orders ADD tag INT"), [], threading.Event()
    hold = "SELECT * FROM orders" if shop.engine == "sqlite" else WRITE

    def report(progress):
        reports.append(progress.text)
        stop.set()

    with open_transaction(shop, hold) as (number, commit), ThreadPoolExecutor() as pool:
        waits = pool.submit(patient.apply, preview, report=report, stop_requested=stop.is_set)
        limit = {"postgres": "SET lock_timeout = '10s'", "sqlite": "PRAGMA busy_timeout = 10000"}
        while not waits.done():
            shop.run(limit.get(shop.engine, "SET lock_wait_timeout = 10"), "SELECT count(*) FROM orders")
            stop.wait(0.05)
        with pytest.raises(ToolError, match="stopped"):
            waits.result()
        assert shop.engine == "sqlite" or f"connection {number} " in reports[0]

        shop.having(limits=Limits(lock_timeout=0.3)).apply(preview, report=lambda _: commit())
    assert shop.run("SELECT tag FROM orders WHERE id = 1") == [(None,)]


@on(*SERVERS)
def test_it_gives_up_in_the_end_and_says_who_was_in_the_way(shop):
    preview, before = card(shop, "CREATE INDEX by_status ON orders (status)"), catalog(shop)
    with open_transaction(shop, WRITE) as (number, _), pytest.raises(Busy, match=f"connection {number} ") as busy:
        shop.having(limits=Limits(lock_timeout=0.05)).apply(preview)
    assert "held" not in str(busy.value) and catalog(shop) == before


@on("postgres", "mysql")
def test_what_the_blocker_writes_is_not_lost_unseen(shop):
    applied = shop.change("ALTER TABLE orders ADD tag INT")
    undo = shop.preview_undo(applied)
    queued = {
        "postgres": "SELECT count(*) FROM pg_locks WHERE NOT granted",
        "mysql": "SELECT count(*) FROM performance_schema.metadata_locks WHERE lock_status = 'PENDING'",
    }
    with open_transaction(shop, "UPDATE orders SET tag = 1") as (_, commit), ThreadPoolExecutor() as pool:
        undoing = pool.submit(shop.undo, applied, undo)
        while not shop.value(queued[shop.engine]) and not undoing.done():
            threading.Event().wait(0.02)
        commit()
        with pytest.raises(Drifted):
            undoing.result()
    assert shop.value("SELECT sum(tag) FROM orders") == 3


@on("postgres")
@pytest.mark.parametrize("old_card", [False, True])
def test_a_concurrent_build_outwaits_the_lock_timeout(shop, old_card):
    preview, reports = card(shop, UNIQUE), []
    if old_card:
        preview = replace(preview, plan={"atomic": False}, no_undo="foureyes keeps no copy of what it changes.")
    with open_transaction(shop, WRITE) as (number, commit):

        def report(progress):
            reports.append(progress.text)
            if len(reports) == 4:
                shop.run("UPDATE orders SET status = 'free' WHERE id = 2")
                commit()

        shop.having(limits=Limits(lock_timeout=0.01, long_timeout=20, write_timeout=5)).apply(preview, report=report)
    assert f"connection {number} " in reports[0] and validity(shop) == [(True,)]


@on("postgres")
def test_a_build_shows_how_far_it_is(empty):
    empty.run(
        "CREATE TABLE big AS SELECT n, repeat('x', 1500) AS filler FROM generate_series(1, 100) n",
        "CREATE FUNCTION slow(n int) RETURNS int IMMUTABLE LANGUAGE plpgsql "
        "AS 'BEGIN PERFORM pg_sleep(0.01); RETURN n; END'",
    )
    reports = []
    empty.apply(empty.preview("CREATE INDEX ON big (slow(n))"), report=reports.append)
    assert any(each.total and 0 <= each.done <= each.total for each in reports)


@on("postgres")
def test_a_failed_or_stopped_build_leaves_no_index(shop):
    before = catalog(shop)
    for name in ("once", ""):
        with pytest.raises(ToolError, match=r"(?i)duplicate"):
            shop.change(f"CREATE UNIQUE INDEX CONCURRENTLY {name} ON orders (status)")
    assert not shop.value("SELECT count(*) FROM pg_index WHERE NOT indisvalid")

    preview, reports = card(shop, UNIQUE), []
    with open_transaction(shop, WRITE) as (_, commit), pytest.raises(ToolError, match="stopped"):

        def report(progress):
            reports.append(progress)
            if "invalid" in progress.text:
                commit()

        bounded = shop.having(limits=Limits(long_timeout=20))
        bounded.apply(preview, report=report, stop_requested=lambda: bool(reports))
    assert validity(shop) == [] and catalog(shop) == before


@on("postgres")
def test_an_invalid_index_that_stays_is_reported_and_never_taken_for_done(shop):
    preview = card(shop, UNIQUE)
    hasty = shop.having(limits=Limits(long_timeout=1, write_timeout=0.5))
    with open_transaction(shop, WRITE), pytest.raises(OutcomeUnknown, match="invalid index once"):
        hasty.apply(preview)
    assert validity(shop) == [(False,)]

    with pytest.raises(Drifted):
        shop.apply(preview)
    assert "invalid" in " ".join(card(shop, UNIQUE.replace("IF NOT EXISTS", "")).warnings)
    shop.change(UNIQUE)
    assert validity(shop) == [(True,)]


@on("postgres")
def test_nothing_stays_on_a_poolers_connection(shop, server):
    pooler = PgBouncer(server("postgres"))
    try:
        application = pooler.through(shop.url)
        pooled, before = shop.having(application), catalog(shop)
        for sql in ("ALTER TABLE orders ADD buyer int REFERENCES customers", UNIQUE):
            preview = card(pooled, sql)
            assert "could not" not in " ".join(preview.warnings)
            pooled.undo(pooled.apply(preview))
        left = "SELECT current_setting('lock_timeout'), count(*) FROM pg_class WHERE relpersistence = 't'"
        assert run_sql(application, left) == [("0", 0)] and catalog(shop) == before
    finally:
        pooler.destroy()


@on("postgres")
def test_a_partitioned_index_that_awaits_its_partitions_is_not_taken_for_done(empty):
    empty.run("CREATE TABLE events (id int) PARTITION BY RANGE (id)", "CREATE TABLE rest PARTITION OF events DEFAULT")
    again = "CREATE UNIQUE INDEX IF NOT EXISTS once ON events (id)"
    empty.change("CREATE UNIQUE INDEX once ON ONLY events (id)")
    assert validity(empty) == [(False,)] and "not valid" in empty.outcome.notes[0]
    with pytest.raises(ToolError, match="not valid"):
        empty.change(again)

    empty.run("CREATE UNIQUE INDEX part ON rest (id)", "ALTER INDEX once ATTACH PARTITION part")
    empty.change(again)
    assert validity(empty) == [(True,)] and not empty.outcome.notes
