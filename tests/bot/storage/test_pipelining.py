"""Transactions on PostgreSQL take fewer round trips, and still mean what they say."""

from contextlib import closing
from datetime import timedelta

import pytest
from psycopg.pq import TransactionStatus
from sqlalchemy import exc, make_url, text

from foureyes.storage import fence
from foureyes.storage.pipelining import NO_REPLY, send_later
from foureyes.storage.store import OUTAGES, Store, after_commit
from tests.benchmarks.bots.wire import Wire
from tests.support.proxies import Proxy
from tests.support.servers import run_sql

ADD = text("INSERT INTO notes VALUES (:id)").execution_options(**NO_REPLY)
COUNT = text("SELECT count(*) FROM notes")


@pytest.fixture(scope="module")
def url(new_database):
    return new_database("postgres")


@pytest.fixture
def wire(url):
    run_sql(url, "DROP TABLE IF EXISTS notes", "CREATE TABLE notes (id integer PRIMARY KEY)")
    with Wire(url, 0) as relay:
        yield relay


@pytest.fixture
def store(wire, monkeypatch):
    monkeypatch.setattr("foureyes.storage.store._TRUSTED_SECONDS", 3600)
    with closing(Store(make_url(wire.url), timedelta(seconds=30))) as opened:
        with opened.write():
            pass
        yield opened


def notes(url):
    return [id for (id,) in run_sql(url, "SELECT id FROM notes ORDER BY id")]


def test_a_read_sees_the_writes_before_it_and_others_see_none_until_the_commit(store, wire, url):
    before, seen = wire.trips, []
    with store.write(serial=True) as connection:
        after_commit(connection, lambda: seen.append(notes(url)))
        connection.execute(ADD, {"id": 1})
        assert connection.execute(COUNT).scalar() == 1
        assert run_sql(url, "SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND granted") != [(0,)]
        connection.execute(ADD, {"id": 2})
        connection.execute(ADD, [{"id": 3}, {"id": 4}])
        connection.execute(ADD, {"id": 5})
        assert notes(url) == []

    assert seen == [[1, 2, 3, 4, 5]]
    assert wire.trips - before <= 5


@pytest.mark.parametrize("reads", [False, True])
def test_an_error_in_a_statement_that_waited_undoes_them_all(store, url, reads, caplog):
    seen = []
    with pytest.raises(exc.IntegrityError), store.write() as connection:
        after_commit(connection, lambda: seen.append("committed"))
        for id in (1, 1, 2):
            connection.execute(ADD, {"id": id})
        if reads:
            connection.execute(COUNT)

    with store.write() as connection:
        connection.execute(ADD, {"id": 3})
    assert (notes(url), seen, caplog.records) == ([3], [], [])


def test_a_value_that_the_driver_cannot_send_undoes_what_it_had_sent(store, url):
    with pytest.raises(exc.DataError), store.write() as connection:
        connection.execute(ADD, {"id": 1})
        connection.execute(ADD, {"id": "\0"})
    with store.write() as connection:
        connection.execute(ADD, {"id": 2})

    assert notes(url) == [2]


@pytest.mark.parametrize("reads", [False, True])
def test_a_connection_that_ends_in_a_pipeline_is_an_outage_and_is_replaced(store, url, reads, caplog):
    with pytest.raises(OUTAGES), store.write(serial=True) as connection:
        connection.execute(ADD, {"id": 1})
        send_later(connection, "SELECT pg_terminate_backend(pg_backend_pid())")
        connection.execute(COUNT if reads else ADD, {"id": 2})

    with store.write(serial=True) as connection:
        connection.execute(ADD, {"id": 3})
    assert (notes(url), caplog.records) == ([3], [])


def test_a_connection_that_is_left_inside_its_pipeline_is_not_used_again(wire, url, caplog):
    ready, fields = b"Z\0\0\0\5T", b"SFATAL\0C57P01\0Mterminating connection\0\0"
    last_word = b"E" + (len(fields) + 4).to_bytes(4) + fields
    with (
        closing(Proxy(make_url(url).port)) as proxy,
        closing(Store(make_url(proxy.through(url)), timedelta(seconds=30))) as store,
    ):
        with pytest.raises(OUTAGES) as outage, store.write(serial=True) as connection:
            # As a server that is stopped between the pipeline's last statement and its end.
            proxy.rewrite = lambda answer: answer.replace(ready, last_word)
            connection.execute(COUNT)

        assert (outage.value.connection_invalidated, caplog.records) == (True, [])


def test_what_waited_is_dropped_by_a_rollback(store, url):
    with pytest.raises(KeyError), store.write() as connection:
        connection.execute(ADD, {"id": 1})
        raise KeyError
    with store.write() as connection:
        connection.execute(ADD, {"id": 2})

    assert notes(url) == [2]


@pytest.mark.parametrize("statement", [ADD, text("INSERT INTO notes VALUES (:id) RETURNING id"), COUNT, None])
def test_a_lost_claim_lets_nothing_through(store, url, statement):
    in_job = fence.current_claim.set(fence.Claim("job", "ours", "SELECT 1 WHERE %s::text = %s::text"))
    try:
        with pytest.raises(fence.LostClaim), store.write(serial=True) as connection:
            if statement is not None:
                connection.execute(statement, {"id": 1})
    finally:
        fence.current_claim.reset(in_job)

    assert notes(url) == []


@pytest.mark.parametrize(
    ("statement", "begins"),
    [
        ("SELECT id AS updated_at FROM notes", False),
        ("WITH RECURSIVE n(id) AS (SELECT 1) SELECT id FROM n", False),
        ("SELECT id FROM notes FOR UPDATE SKIP LOCKED", True),
        ("select id from notes for key share", True),
        ("SELECT 1 WHERE pg_try_advisory_xact_lock(1, 2)", True),
        ("WITH gone AS (DELETE FROM notes RETURNING id) SELECT id FROM gone", True),
        ("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ", True),
    ],
)
def test_a_transaction_begins_with_the_first_statement_that_does_more_than_read(store, statement, begins):
    with store.engine.begin() as connection:
        connection.exec_driver_sql(statement)
        status = connection.connection.driver_connection.info.transaction_status

    assert (status == TransactionStatus.INTRANS) == begins


def test_a_stricter_isolation_level_begins_with_a_read(store, url):
    with store.engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        connection.execute(COUNT)
        run_sql(url, "INSERT INTO notes VALUES (1)")

        assert connection.execute(COUNT).scalar() == 0
