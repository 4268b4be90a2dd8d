"""Behind PgBouncer in transaction mode, with one server connection that the application shares."""

from datetime import timedelta

import pytest

from foureyes_tools import Drifted, ToolError
from foureyes_tools.sql import changes, grants, oncall
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.schema import describe_tables
from foureyes_tools.sql.target import Limits
from tests.support.proxies import PgBouncer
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
