"""Behind PgBouncer in transaction mode, with one server connection that the application shares."""

import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from datetime import timedelta

import pytest

from foureyes_tools import Approved, Drifted, ToolError
from foureyes_tools.sql import changes, grants, oncall
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.schema import describe_tables
from foureyes_tools.sql.target import Limits
from foureyes_tools.weather import create_table
from tests.support.proxies import PgBouncer, Proxy
from tests.support.servers import run_sql


@pytest.fixture(scope="module")
def pooler(server):
    pooler = PgBouncer(server("postgres"))
    yield pooler
    pooler.destroy()


@pytest.fixture
def pooled(shop, pooler):
    return shop.having(pooler.through(shop.url), masked=["people.name"])


def test_nothing_is_left_on_the_connection_that_the_application_gets(shop, pooler, pooled):
    application, target = pooler.through(shop.url), pooled.target
    backend = run_sql(application, "SELECT pg_backend_pid()")
    before, done = shop.snapshot(), {}

    def refused_preview():
        with pytest.raises(ToolError):
            pooled.preview("UPDATE people SET visits = NULL")

    steps = {
        "doctor": lambda: (grants.check(target), grants.cautions(target)),
        "read": lambda: read(target, "SELECT * FROM people"),
        "empty read": lambda: read(target, "SELECT id FROM people WHERE false"),
        "schema": lambda: describe_tables(target, ["people"]),
        "on call": lambda: oncall.running_queries(target),
        "refused preview": refused_preview,
        "preview": lambda: pooled.preview("UPDATE people SET visits = 1; INSERT INTO people (id) VALUES (4)"),
        "apply": lambda: pooled.apply(done["preview"]),
        "undo": lambda: pooled.undo(done["apply"]),
        "prune": lambda: changes.prune_receipts(target, timedelta()),
        "index": lambda: pooled.change("CREATE INDEX CONCURRENTLY by_visits ON people (visits)"),
        "vacuum": lambda: pooled.change("VACUUM people"),
    }
    for name, step in steps.items():
        done[name] = step()
        assert pooler.left_behind(shop.url) == [], name
        run_sql(application, "UPDATE people SET visits = visits")

    assert done["doctor"] == ([], [])
    assert done["preview"].exact
    assert shop.snapshot() == before
    assert shop.value("SELECT indisvalid FROM pg_index WHERE indexrelid = 'by_visits'::regclass")
    assert run_sql(application, "SELECT pg_backend_pid()") == backend, "the pooler had to replace its connection"


def test_a_change_whose_trigger_writes_needs_two_server_connections_for_its_undo(shop, pooler, server):
    shop.run(
        "CREATE TABLE totals AS SELECT 0 AS visits",
        "CREATE FUNCTION total() RETURNS trigger LANGUAGE plpgsql "
        "AS 'BEGIN UPDATE totals SET visits = visits + 1; RETURN NULL; END'",
        "CREATE TRIGGER total AFTER UPDATE ON people FOR EACH ROW EXECUTE FUNCTION total()",
    )
    sql, before = "UPDATE people SET visits = 1", shop.snapshot()

    with pytest.raises(Drifted) as drift:
        shop.having(pooler.through(shop.url), limits=Limits(grace=0.5)).change(sql)
    assert "second connection" in drift.value.preview.no_undo
    assert shop.snapshot() == before

    roomy = PgBouncer(server("postgres"), pool_size=2)
    try:
        shop.having(roomy.through(shop.url)).round_trip(sql)
        assert roomy.left_behind(shop.url) == []
    finally:
        roomy.destroy()


def test_what_would_queue_the_application_without_a_lock_timeout_is_refused(shop, pooled):
    file = "SELECT pg_relation_filenode('people')"
    before = shop.value(file)

    with pytest.raises(ToolError, match="pooler"):
        pooled.change("VACUUM FULL people")
    assert shop.value(file) == before

    shop.change("VACUUM FULL people")
    assert shop.value(file) != before


def test_a_preview_goes_on_after_an_error_and_stays_unable_to_write(shop):
    with connect(shop.target, 30) as session:
        session.forbid_writes()
        with session.writable():
            session.run("CREATE TEMPORARY TABLE kept (n int)")
        session.run("INSERT INTO kept VALUES (1)")
        session.begin()
        session.run("INSERT INTO kept VALUES (2)")
        session.rollback()
        for sql in ("SELECT 1 / 0", "DELETE FROM people", "SET TRANSACTION READ WRITE", "DELETE FROM people"):
            with pytest.raises(session.driver_error):
                session.run(sql)

        assert session.rows("SELECT n FROM kept") == [(1,)]
    assert shop.value("SELECT count(*) FROM people") == 3


LEAVING = {
    "setting": "SET default_transaction_read_only = on",
    "own setting": "PERFORM set_config('app.' || 'tenant', '7', false)",
    "role": "SET ROLE pg_monitor",
    "temporary table": "CREATE TEMP TABLE IF NOT EXISTS scratch (n int)",
    "lock": "PERFORM pg_advisory_lock(7)",
}


def assert_clean(pooler, shop):
    assert pooler.left_behind(shop.url) == []
    state = "SELECT current_user::text, nullif(current_setting('app.tenant', true), '')"
    assert run_sql(pooler.through(shop.url), state) == [("postgres", None)]


@pytest.mark.parametrize("left", LEAVING)
def test_what_a_trigger_leaves_reaches_no_other_client(shop, pooler, left):
    shop.run(
        "GRANT ALL ON SCHEMA public TO pg_monitor",
        f"CREATE FUNCTION untidy() RETURNS trigger LANGUAGE plpgsql AS $$BEGIN {LEAVING[left]}; RETURN NEW; END$$",
        "CREATE TRIGGER untidy BEFORE UPDATE ON people FOR EACH ROW EXECUTE FUNCTION untidy()",
    )
    pooled = shop.having(pooler.through(shop.url))

    with connect(pooled.target, 30) as session:
        session.begin()
        session.run("UPDATE people SET visits = 1")
        session.run("COMMIT")
        if left != "role":
            assert session.rows("SELECT sum(visits) FROM people") == [(3,)]

    assert_clean(pooler, shop)
    assert shop.value("SELECT sum(visits) FROM people") == 3


def test_what_a_routine_leaves_reaches_no_other_client(shop, pooler):
    shop.run(
        "CREATE PROCEDURE hidden() LANGUAGE plpgsql AS "
        "$$BEGIN EXECUTE 'SET app' || '.tenant = 7'; INSERT INTO people (id) VALUES (4); END$$",
        "CREATE FUNCTION claim(n int) RETURNS int LANGUAGE plpgsql AS "
        "$$BEGIN PERFORM pg_advisory_lock(7); RETURN 1 / n; END$$",
        "CREATE VIEW claimed AS SELECT id, claim(id - 1) FROM people",
    )
    pooled = shop.having(pooler.through(shop.url), limits=Limits(grace=0.5))

    read(pooled.target, "SELECT * FROM claimed WHERE id = 2")
    assert_clean(pooler, shop)
    with pytest.raises(ToolError, match="zero"):
        read(pooled.target, "SELECT * FROM claimed")
    assert_clean(pooler, shop)
    pooled.apply(replace(pooled.preview("CALL hidden()"), no_undo="The pool has one connection."))
    assert_clean(pooler, shop)
    assert shop.value("SELECT count(*) FROM people") == 4


def test_a_rehearsal_gives_back_a_triggers_lock(shop, server):
    shop.run(
        "CREATE TABLE log (id serial PRIMARY KEY)",
        "CREATE FUNCTION logged() RETURNS trigger LANGUAGE plpgsql AS "
        "$$BEGIN PERFORM pg_advisory_lock(7); INSERT INTO log DEFAULT VALUES; RETURN NULL; END$$",
        "CREATE TRIGGER logged AFTER UPDATE ON people FOR EACH ROW EXECUTE FUNCTION logged()",
    )
    roomy = PgBouncer(server("postgres"), pool_size=2)
    try:
        pooled = shop.having(roomy.through(shop.url))
        card = changes.rehearse(pooled.target, Approved("key", pooled.preview("UPDATE people SET visits = 1")))
        assert card.rehearsed
        shop.run("SET lock_timeout = '10s'", "SELECT pg_advisory_xact_lock(7)")
    finally:
        roomy.destroy()
    assert shop.value("SELECT count(*) FROM log") == 0


def test_nothing_is_left_after_an_error_a_time_limit_or_stop(shop, pooler):
    application = pooler.through(shop.url)
    pooled = shop.having(application, limits=Limits(read_timeout=0.3, lock_timeout=0.2, max_rows=2))
    many = "generate_series(1, 1000000) a, (VALUES (1), (2)) b, generate_series(1, 100000) c"
    slow = pooled.preview(f"CREATE TABLE counted AS SELECT count(*) FROM {many}")
    plain = pooled.preview("UPDATE people SET visits = 1")

    def behind_a_lock():
        with shop.admin.connect() as other:
            other.exec_driver_sql("BEGIN; LOCK people")
            try:
                pooled.apply(plain)
            finally:
                other.exec_driver_sql("ROLLBACK")

    def frozen():
        raise ToolError("Frozen.")

    started = time.monotonic()
    for step in (
        lambda: pooled.apply(slow, stop_requested=lambda: time.monotonic() > started + 0.3),
        lambda: read(pooled.target, f"SELECT count(*) FROM {many}"),
        lambda: read(pooled.target, "SELECT 1 / (id - 2) FROM people"),
        lambda: pooled.change("SET app.user_id = '7'; SET work_mem = '9MB'; ALTER TABLE people ADD CHECK (id > 1)"),
        behind_a_lock,
        lambda: pooled.apply(plain, confirm=frozen),
    ):
        with pytest.raises(ToolError):
            step()
        assert_clean(pooler, shop)
    assert read(pooled.target, "SELECT generate_series(1, 10000000)").table.cut
    create_table(pooled.target)
    assert_clean(pooler, shop)


def test_the_poolers_own_settings_stay(shop, pooler, pooled):
    application = pooler.through(shop.url)
    backend = run_sql(application, "SET statement_timeout = '77s'", "SELECT pg_backend_pid()")
    try:
        pooled.round_trip("UPDATE people SET visits = 1")

        assert pooler.left_behind(shop.url) == [("statement_timeout = 77000",)]
        assert run_sql(application, "SELECT pg_backend_pid()") == backend
    finally:
        run_sql(application, "RESET statement_timeout")


def test_a_burst_through_a_small_pool_stays_within_its_connections(shop, server):
    shop.change("UPDATE people SET name = 'A'")
    small = PgBouncer(server("postgres"), pool_size=2)
    with closing(Proxy(small.port)) as counter, ThreadPoolExecutor(30) as threads:
        pooled = shop.having(counter.through(shop.url), limits=Limits(connections=5))
        try:
            calls = [threads.submit(pooled.change, f"INSERT INTO people (id) VALUES ({n})") for n in range(10, 16)]
            calls += [threads.submit(read, pooled.target, "SELECT count(*) FROM people") for _ in range(24)]
            for call in calls:
                call.result()
            assert small.left_behind(shop.url) == []
        finally:
            small.destroy()

    assert counter.most_open <= 5 + 2  # The proxy notices a closed connection a moment late.
    assert shop.value("SELECT count(*) FROM people") == 9
