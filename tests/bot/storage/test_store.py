from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
from sqlalchemy import event, exc, make_url

from foureyes.storage import fence
from foureyes.storage import store as store_module
from foureyes.storage.store import OUTAGES, Store
from tests.support.servers import run_sql


@pytest.fixture
def url(new_database):
    return new_database("postgres")


@pytest.fixture
def store(url):
    with closing(Store(make_url(url), timedelta(seconds=30))) as opened:
        yield opened


@pytest.mark.parametrize("way", ["read", "write"])
def test_a_connection_that_the_server_has_just_closed_is_replaced_without_a_ping(store, url, way, monkeypatch):
    monkeypatch.setattr(store_module, "_TRUSTED_SECONDS", 3600)
    with getattr(store, way)() as connection:
        closed = connection.exec_driver_sql("SELECT pg_backend_pid()").scalar()
    run_sql(url, f"SELECT pg_terminate_backend({closed}, 30000)")

    with getattr(store, way)() as connection:
        assert connection.exec_driver_sql("SELECT pg_backend_pid()").scalar() != closed


def test_a_replacement_that_is_closed_at_once_counts_as_an_outage(store, url):
    def close(connection, _=None):
        run_sql(url, f"SELECT pg_terminate_backend({connection.info.backend_pid}, 30000)")

    with store.write() as connection:
        first = connection.connection.driver_connection
    close(first)
    event.listen(store.engine, "connect", close)

    with pytest.raises(OUTAGES), store.write(serial=True):
        pass


@pytest.mark.parametrize("way", [Store.read, lambda store: store.write(fenced=False)], ids=["read", "write"])
def test_jobs_leave_connections_for_the_listeners(store, way, monkeypatch):
    monkeypatch.setattr(store_module, "_POOL_SECONDS", 0)
    with ExitStack() as held:
        in_job = fence.current_claim.set(fence.Claim("job", "token", ""))
        try:
            with pytest.raises(exc.TimeoutError):
                while True:
                    held.enter_context(way(store))
        finally:
            fence.current_claim.reset(in_job)

        with way(store) as connection:
            assert connection.exec_driver_sql("SELECT 1").scalar() == 1
