"""A server that accepts connections and says nothing, from the start or from some moment on."""

import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from foureyes_tools import OutcomeUnknown, ToolError, Unavailable
from foureyes_tools.sql import schema
from foureyes_tools.sql.changes.session import connect
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.target import Limits

pytestmark = pytest.mark.parametrize("engine", ["postgres", "mariadb"])
CHANGE = "UPDATE people SET visits = visits + 1"


@pytest.fixture
def behind(shop, proxy):
    def database(**limits):
        plain = "ssl=false&connect_timeout=2"  # So that the proxy can tell the statements apart.
        return shop.having(f"{proxy.through(shop.url)}?{plain}", limits=Limits(grace=0.3, **limits))

    return database


def in_time(call, *arguments, **options):
    """A call that hangs fails its test, and ends when the proxy closes."""
    thread = ThreadPoolExecutor(1)
    try:
        return thread.submit(call, *arguments, **options).result(30)
    finally:
        thread.shutdown(wait=False)


def test_calls_fail_without_connecting_until_the_server_is_back(behind, proxy):
    database = behind()
    proxy.hang()
    for _ in range(20):
        with pytest.raises(Unavailable):
            in_time(read, database.target, "SELECT 1")
    with pytest.raises(Unavailable):
        in_time(database.preview, CHANGE)
    assert proxy.accepted <= 4

    proxy.resume()
    for _ in range(100):
        try:
            assert read(database.target, "SELECT 1").table.rows == [["1"]]
            return
        except Unavailable:
            time.sleep(0.1)
    pytest.fail("The database stayed down.")


def test_a_read_that_gets_no_answer_ends(behind, proxy):
    proxy.hang_at = b"FROM people"

    with pytest.raises(Unavailable):
        in_time(read, behind(read_timeout=0.5).target, "SELECT name FROM people")


def test_a_commit_that_gets_no_answer_is_unknown_and_then_found(shop, behind, proxy):
    shop.change("UPDATE people SET name = 'A'")
    preview = behind().preview(CHANGE)

    def hang_at_commit():
        proxy.hang_at = b"COMMIT"

    with pytest.raises(OutcomeUnknown):
        in_time(behind(write_timeout=2).apply, preview, "key", confirm=hang_at_commit)
    proxy.resume()
    behind().apply(preview, "key")

    assert shop.run("SELECT DISTINCT visits FROM people") == [(1,)]


def test_stop_ends_a_long_statement_whose_server_hangs(shop, behind, proxy):
    database = behind(preview_rows=1)
    preview = database.preview(CHANGE)
    proxy.hang_at = CHANGE.encode()

    with pytest.raises(ToolError, match="stopped on request"):
        in_time(database.apply, preview, stop_requested=lambda: proxy.hangs)
    proxy.resume()

    assert shop.run("SELECT DISTINCT visits FROM people") == [(0,)]


def test_a_healthy_schema_does_not_wait_for_a_hung_one(shop, proxy, monkeypatch):
    monkeypatch.setattr(schema, "_WAIT_SECONDS", 0.2)
    hung = shop.having(proxy.through(shop.url) + "?connect_timeout=600").target
    object.__setattr__(hung, "name", "hung")
    schema.search_tables(shop.target, "people")
    proxy.hang()

    for _ in range(3):
        found = in_time(schema.describe_all, [hung, shop.target])
        assert "people" in found["shop"]
        assert isinstance(found["hung"], Unavailable)
    assert proxy.accepted == 1


def test_stop_ends_a_statement_whose_connection_alone_hangs(shop, behind, proxy):
    database = behind(preview_rows=1)
    preview = database.preview(CHANGE)
    proxy.lose_answer_to = CHANGE.encode()

    with pytest.raises(ToolError, match="stopped on request"):
        in_time(database.apply, preview, stop_requested=lambda: proxy.lost)

    assert shop.run("SELECT DISTINCT visits FROM people") == [(0,)]


@pytest.mark.parametrize("step", ["read", "preview", "apply"])
def test_a_reply_that_stops_half_way_ends(shop, behind, proxy, step):
    shop.run("UPDATE people SET name = 'half way' WHERE id = 3")
    delete = "DELETE FROM people WHERE id > 1"
    preview, database = behind().preview(delete), behind(read_timeout=0.5, write_timeout=1)
    steps = {
        "read": lambda: read(database.target, "SELECT name FROM people ORDER BY id"),
        "preview": lambda: database.preview(delete),
        "apply": lambda: database.apply(preview),
    }

    def first_part(answer):
        start, found, _ = answer.partition(b"half way")
        if found:
            proxy.hang()
        return start

    proxy.rewrite = first_part
    with pytest.raises(ToolError):
        in_time(steps[step])

    assert proxy.hangs
    assert shop.value("SELECT count(*) FROM people") == 3


def test_a_long_statements_connection_is_kept_alive(behind):
    with connect(behind().target, 30) as session:
        driver = session.connection
        number = driver._sock.fileno() if hasattr(driver, "_sock") else driver.fileno()
        with socket.socket(fileno=os.dup(number)) as same:
            assert same.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE)
            assert same.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL) == 10
