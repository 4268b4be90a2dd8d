"""Old versions, replicas, and a binary log of statements."""

import re
from contextlib import closing

import pytest

from foureyes_tools import Drifted, ToolError, Unavailable
from foureyes_tools.sql import grants, oncall
from foureyes_tools.sql.reading import read
from tests.support.proxies import Proxy
from tests.support.replication import replica_of
from tests.support.servers import MariaDB, run_sql
from tests.tools.sql.changes.support import Database
from tests.tools.sql.databases import target_of
from tests.tools.sql.hosts.conftest import TABLE

CHANGE = "UPDATE people SET visits = visits + 1"


@pytest.mark.parametrize(
    ("engine", "greeting", "old"),
    [("mysql", rb"(?<=^.{4}\x0a)\d\.\d", b"5.7"), ("postgres", rb"(?<=server_version\0)\d\d", b"12")],
    ids=["mysql", "postgres"],
)
def test_an_old_server_is_refused_at_once(server, engine, greeting, old):
    with closing(Proxy(server(engine).port)) as proxy:
        proxy.rewrite = lambda answer: re.sub(greeting, old, answer, count=1, flags=re.DOTALL)
        database = Database(engine, proxy.through(server(engine).admin_url))

        [(problem, _)] = grants.check(database.target)
        with pytest.raises(ToolError, match="or newer") as refusal:
            database.preview(CHANGE)

    assert old.decode() in problem
    assert not isinstance(refusal.value, Unavailable)


@pytest.fixture(scope="module", params=["postgres", "mariadb", "mysql"])
def replica(request):
    with replica_of(request.param) as replica:
        yield replica


@pytest.fixture
def primary(replica):
    database = Database(replica.name, replica.primary.new_database()).create(TABLE)
    replica.catch_up()
    yield database
    database.admin.dispose()


def test_replication_lag_is_read_from_a_replica(replica, primary):
    target = target_of(primary.url, read_url=replica.same_database(primary.url))

    def lag():
        table = oncall.replication_lag(target).table
        [row] = table.rows
        return float(next(cell for name, cell in zip(table.columns, row, strict=True) if "seconds" in name.lower()))

    with replica.behind():
        primary.run(CHANGE)
        for _ in range(1000):
            if lag() > 0:
                break
        else:
            pytest.fail("No lag was reported.")
    assert any(lag() == 0 for _ in range(100))
    if replica.name == "postgres":
        assert oncall.replication_lag(primary.target).table.rows[0][1] == "streaming"


def test_a_replica_is_refused_as_the_write_url(replica, primary):
    on_replica = Database(replica.name, replica.same_database(primary.url))

    [(problem, _)] = grants.check(on_replica.target)

    assert "takes no changes" in problem
    assert grants.check(primary.target) == []
    with pytest.raises(ToolError, match="takes no changes"):
        on_replica.preview(CHANGE)


@pytest.mark.parametrize("replica", ["mariadb", "mysql"], indirect=True)
def test_previews_are_exact_under_statement_logging(replica, primary):
    primary.run("CREATE TABLE copies (id INT PRIMARY KEY)", "SET GLOBAL binlog_format = STATEMENT")
    try:
        plain = primary.account("ALL")
        for database in (primary, plain):
            database.round_trip(CHANGE)
            database.round_trip("INSERT INTO copies SELECT id FROM people")
        if replica.name == "mysql":
            primary.run("SET GLOBAL enforce_gtid_consistency = ON")
            primary.round_trip(CHANGE)
            with pytest.raises(Drifted) as drift:
                plain.change(CHANGE)
            plain.apply(drift.value.preview)
        else:
            plain.change(CHANGE)
        assert "binlog_format" in grants.cautions(plain.target)[0][0]
    finally:
        primary.run("SET GLOBAL binlog_format = ROW")

    replica.catch_up()
    assert run_sql(replica.same_database(primary.url), "SELECT DISTINCT visits FROM people") == [(1,)]


def test_text_survives_a_server_that_ignores_the_character_set_of_the_login():
    options = ["--skip-character-set-client-handshake", "--character-set-server=latin1", "--autocommit=0"]
    server = MariaDB(options=options)
    try:
        run_sql(server.admin_url, "CREATE DATABASE shop CHARACTER SET utf8mb4")
        database = Database("mariadb", server.url("shop"))
        run_sql(database.url, "CREATE TABLE people (id INT PRIMARY KEY, name VARCHAR(20))")

        database.apply(database.preview("INSERT INTO people VALUES (1, '张三 🙂')"))

        assert run_sql(database.url, "SELECT name FROM people") == [("张三 🙂",)]
        assert read(database.target, "SELECT name FROM people").table.rows == [["张三 🙂"]]
    finally:
        server.destroy()
