import functools
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace

import pytest

from foureyes_tools import Approved, Drifted, ToolError, Touch
from foureyes_tools.sql import grants, oncall
from foureyes_tools.sql.tools import sql_tools
from tests.support.servers import run_sql
from tests.tools.sql.databases import ENGINES, SERVERS, new_account, new_reader, new_shop, target_of

HOLD = "UPDATE customers SET name = 'held' WHERE id = 1"
WAIT = "UPDATE customers SET email = 'private@example.com' WHERE id = 1"


@pytest.fixture(scope="module")
def shop(new_database):
    return functools.cache(lambda engine: new_shop(new_database, engine, "CREATE TABLE foureyes_other (a INT)"))


@contextmanager
def holding_a_lock(target):
    with target.writer.connect() as connection:
        own_id = "pg_backend_pid()" if target.dialect == "postgres" else "CONNECTION_ID()"
        number = connection.exec_driver_sql(f"SELECT {own_id}").scalar()
        connection.exec_driver_sql(HOLD)
        try:
            yield connection, number
        finally:
            connection.invalidate()


def eventually(look):
    deadline = time.monotonic() + 60
    while not (found := look()):
        assert time.monotonic() < deadline
        time.sleep(0.15)  # InnoDB refreshes its list of transactions only after 0.1 s without a reader.
    return found


def preview_of_transaction(target, number):
    return eventually(lambda: (preview := oncall.preview_kill(target, number)).warnings and preview)


@pytest.mark.parametrize("engine", SERVERS)
@pytest.mark.parametrize("waiting", [WAIT, "ALTER TABLE customers ALTER COLUMN status SET DEFAULT 'private'"])
def test_the_blocking_connection_is_found_and_ended(engine, waiting, shop):
    target = target_of(shop(engine), masked=["customers.email"])
    with ThreadPoolExecutor() as pool, holding_a_lock(target) as (_, number):
        waiter = pool.submit(run_sql, shop(engine), waiting)
        # The server lists connections and locks one after the other, so the first sight of a wait may lack its query.
        eventually(lambda: oncall.blocking_queries(target).table)
        blocked = eventually(lambda: oncall.blocking_queries(target).table)
        (holder, holding, _), (waits, wanting, query) = blocked.rows
        assert holder == str(number) and holding.startswith(f"blocks {waits}, idle in transaction")
        assert f"for {number}," in wanting and query.startswith(waiting[:20])
        running = oncall.running_queries(target)
        assert str(number) in [row[0] for row in running.table.rows]
        assert "private" not in repr((blocked, running))
        assert "private" in oncall.running_queries(target_of(shop(engine))).text
        assert "customers" not in oncall.running_queries(target_of(shop(engine), share_rows=False)).text

        preview = preview_of_transaction(target, number)
        assert preview.touches == [Touch(None, ["admin"])]
        [tool] = [each for each in sql_tools({"shop": target}) if each.name == "kill_connection"]
        arguments = {"database": "shop", "connection_id": number}
        assert str(number) in tool.run(Approved("key", tool.preview(arguments)), arguments).summary
        waiter.result(60)
    assert run_sql(shop(engine), "SELECT name FROM customers WHERE id = 1") == [("Ann Lee",)]


@pytest.mark.parametrize("engine", SERVERS)
def test_a_connection_that_is_no_longer_the_one_shown_is_left_alone(engine, shop):
    target = target_of(shop(engine))
    with holding_a_lock(target) as (connection, number):
        preview = preview_of_transaction(target, number)
        with pytest.raises(Drifted, match="another connection"):
            oncall.kill(target, number, Approved("key", replace(preview, plan={**preview.plan, "since": "earlier"})))
        connection.rollback()
        eventually(lambda: not oncall.preview_kill(target, number).warnings)
        with pytest.raises(Drifted, match="transaction"):
            oncall.kill(target, number, Approved("key", preview))
        assert connection.exec_driver_sql("SELECT 1").scalar() == 1
    with pytest.raises(ToolError, match="no connection"):
        oncall.preview_kill(target, 999_999_999)
    with pytest.raises(ToolError, match="already ended"):
        oncall.kill(target, 999_999_999, Approved("key", preview))


@pytest.mark.parametrize("engine", ["mariadb", "mysql"])
def test_an_account_that_sees_only_its_own_connections_says_so(engine, shop):
    blind = target_of(new_reader(shop(engine)))
    for tool in (oncall.running_queries, oncall.blocking_queries, lambda target: oncall.preview_kill(target, 1)):
        with pytest.raises(ToolError, match=r"write account.*PROCESS"):
            tool(blind)


@pytest.mark.parametrize("engine", ENGINES)
def test_table_sizes_list_the_users_tables(engine, shop):
    table = oncall.table_sizes(target_of(shop(engine))).table
    assert table.columns == ["table", "estimated_rows", "data_mb", "index_mb"]
    names = {row[0] for row in table.rows}
    assert {"customers", "orders"} <= names and "foureyes_other" not in names


@pytest.mark.parametrize("engine", SERVERS)
def test_a_server_without_replication_says_so(engine, shop):
    assert oncall.replication_lag(target_of(shop(engine))).text.startswith("No replication")


@pytest.mark.parametrize(
    ("engine", "set_up"),
    [
        ("mariadb", "CHANGE MASTER TO MASTER_HOST = '127.0.0.1'"),
        ("mysql", "CHANGE REPLICATION SOURCE TO SOURCE_HOST = '127.0.0.1'"),
    ],
)
def test_a_replica_that_was_never_started_shows_as_stopped(engine, set_up, shop):
    run_sql(shop(engine), set_up)
    try:
        assert oncall.replication_lag(target_of(shop(engine))).table.rows == [["127.0.0.1", "No", "No", None, "0", "0"]]
    finally:
        run_sql(shop(engine), "RESET REPLICA ALL")


@pytest.mark.parametrize("engine", SERVERS)
def test_the_documented_grants_are_enough(engine, shop):
    monitor, killer = {
        "postgres": (["pg_monitor"], ["pg_monitor", "pg_signal_backend"]),
        "mariadb": (["PROCESS, REPLICATION CLIENT, SLAVE MONITOR ON *.*"], ["PROCESS, CONNECTION ADMIN ON *.*"]),
        "mysql": (
            ["PROCESS, REPLICATION CLIENT ON *.*", "SELECT ON performance_schema.*"],
            ["PROCESS, CONNECTION_ADMIN ON *.*"],
        ),
    }[engine]
    url = shop(engine)
    target = target_of(new_account(url, "SELECT ON orders", *killer), new_account(url, "SELECT ON orders", *monitor))
    with holding_a_lock(target_of(new_account(url, "SELECT, UPDATE ON customers"))) as (_, number):
        preview = preview_of_transaction(target, number)
        assert str(number) in [row[0] for row in oncall.running_queries(target).table.rows]
        assert oncall.blocking_queries(target).table is None
        assert oncall.replication_lag(target).text.startswith("No replication")
        assert str(number) in oncall.kill(target, number, Approved("key", preview))
    assert not [problem for problem, _ in grants.check(target) if "can write" in problem]


def test_sqlite_says_that_it_has_no_connections(shop):
    with pytest.raises(ToolError, match="a file"):
        oncall.running_queries(target_of(shop("sqlite")))
