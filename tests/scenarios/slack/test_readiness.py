"""A store that answers, but takes no writes."""

import httpx
import pytest
from sqlalchemy import event
from sqlalchemy.exc import DBAPIError
from structlog.testing import capture_logs

from foureyes.common import logs
from tests.support.servers import run_sql


def ready(world):
    reply = httpx.get(f"{world.url}/readyz", timeout=30)
    return reply.status_code, reply.text


@pytest.mark.parametrize(("pragma", "word"), [("max_page_count = 1", "full"), ("query_only = ON", "read-only")])
def test_sqlite_that_is_full_or_read_only_is_not_ready_and_the_log_says_which(small_world, pragma, word):
    world = small_world.start()
    world.idle()

    def restrict(connection, _):
        connection.execute(f"PRAGMA {pragma}")

    event.listen(world.store.engine, "connect", restrict)
    world.store.engine.dispose()
    with pytest.raises(DBAPIError) as failed:
        world.approvals.requests.record("query", None, arguments="x" * 100_000)
    with capture_logs() as logged:
        status, text = ready(world)

    assert status == 503 and word in text and word in str(logged)
    assert word in logs.fault(failed.value)["cause"]
    event.remove(world.store.engine, "connect", restrict)
    world.store.engine.dispose()
    assert ready(world)[0] == 200


def test_postgres_that_is_read_only_is_not_ready_until_it_is_mended(server, world_on):
    world, elsewhere = world_on("sqlite", store="postgres"), server("postgres").new_database()
    name = world.start().store.url.database
    world.idle()
    run_sql(elsewhere, f'ALTER DATABASE "{name}" SET default_transaction_read_only = on')
    world.store.engine.dispose()
    assert ready(world) == (503, "the store is read-only (25006)\n")

    run_sql(elsewhere, f'ALTER DATABASE "{name}" RESET default_transaction_read_only')
    assert ready(world)[0] == 200
