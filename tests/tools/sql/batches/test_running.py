"""Batches beside other writers, crashes, locks, replicas and other accounts."""

import random
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import timedelta

import pytest

from foureyes_tools import Drifted, ToolError, Unavailable
from foureyes_tools.sql import batches
from foureyes_tools.sql.batches import running
from foureyes_tools.sql.target import Limits, parse_url
from tests.support.proxies import PgBouncer
from tests.support.replication import replica_of
from tests.support.servers import run_sql
from tests.tools.sql.batches.support import ROWS, Run, contents, fill, image_tables
from tests.tools.sql.changes.support import SERVERS, Database

RAISE = "UPDATE orders SET visits = visits + 1"
PURGE = "DELETE FROM orders WHERE status = 'old'"


class Crash(Exception):
    pass


def visits(shop):
    return dict(shop.run("SELECT visits, COUNT(*) FROM orders GROUP BY visits"))


def test_two_attempts_that_crash_and_differ_in_pace_change_each_row_once(shop):
    def race(run):
        def attempt(seed):
            dice = random.Random(seed)

            def confirm():
                running._paces[running.run_of(run.key)].rows = dice.randint(1, 5)
                if dice.random() < 0.3:
                    raise Crash

            for _ in range(300):
                with suppress(Crash, Unavailable):
                    if outcome := run.stretch(confirm=confirm):
                        return outcome
            return None

        with ThreadPoolExecutor() as pool:
            first, second = pool.map(attempt, (1, 2))
        assert first == second is not None

    race(run := Run(shop, RAISE))
    assert visits(shop) == {1: ROWS}
    race(run.undo())
    assert visits(shop) == {0: ROWS}


@pytest.mark.parametrize("engine", SERVERS)
def test_it_backs_off_from_a_lock_and_holds_none_meanwhile(shop):
    run = Run(shop.having(limits=Limits(lock_timeout=0.1)), RAISE)
    with shop.admin.connect() as other:
        other.exec_driver_sql("BEGIN")
        other.exec_driver_sql("UPDATE orders SET visits = 100 WHERE id = 30")
        assert run.stretch() is None
        assert run.waits[-1] > 0 and "lock" in run.reports[-1].text
        assert 0 < run.receipt().unfinished.done == visits(shop)[1] < 30
        shop.run("UPDATE orders SET status = 'free' WHERE id = 29")
        other.exec_driver_sql("COMMIT")
    run.finish()
    assert visits(shop) == {1: ROWS - 1, 101: 1}


@pytest.mark.parametrize(
    ("overhead", "each", "least", "most"), [(0.005, 1e-4, 1500, 2500), (0.3, 1e-5, 50, 400), (0.005, 0.1, 5, 15)]
)
def test_the_size_follows_the_time_and_round_trips_do_not_wear_it_down(monkeypatch, overhead, each, least, most):
    monkeypatch.setattr(running, "MOST_ROWS", 50_000)
    pace = running._Pace(500)
    for _ in range(30):
        pace.took(overhead + each * pace.rows, full=True)
    assert least <= pace.rows <= most


def test_new_children_count_against_the_bound(shop):
    run = Run(shop, PURGE)
    shop.run("INSERT INTO items VALUES (2, 3, 3)")
    before = contents(shop)
    with pytest.raises(Drifted) as drift:
        run.finish()
    assert shop.value("SELECT COUNT(*) FROM items") >= 61
    run.shown = drift.value.preview
    assert run.counts == {"orders": 30, "items": 61, "notes": 6}
    run.finish()
    run.undo().finish()
    assert contents(shop) == before


def test_a_growing_table_asks_once(shop):
    run = Run(shop, RAISE)
    shop.run("INSERT INTO orders (id, status) VALUES (100, 'new')")
    with pytest.raises(Drifted) as drift:
        run.finish()
    run.shown = drift.value.preview
    shop.run("INSERT INTO orders (id, status) VALUES (101, 'new')")
    assert "approved range" in run.finish().summary
    assert visits(shop) == {1: ROWS + 1, 0: 1}


def test_a_cut_off_by_the_clock_is_fixed_at_the_preview(shop):
    now = {"sqlite": "strftime('%Y-%m-%d %H:%M:%f', 'now')", "mysql": "NOW(6)", "postgres": "now()"}[
        shop.target.dialect
    ]
    kind = "DATETIME(6)" if shop.is_mysql else "TIMESTAMP"
    shop.run(f"CREATE TABLE tokens (id INT PRIMARY KEY, ends {kind}, seen {kind})")
    shop.run("INSERT INTO tokens (id, ends) VALUES (1, '2020-01-01'), (2, '2099-01-01'), (3, '2020-01-01')")
    run = Run(shop, f"UPDATE tokens SET seen = {now} WHERE ends < {now}")
    cut_off_only = Run(shop, f"DELETE FROM tokens WHERE ends < {now}")
    assert ["its own time" in " ".join(each.shown.warnings) for each in (run, cut_off_only)] == [True, False]
    shop.run(f"UPDATE tokens SET ends = {now} WHERE id = 2")
    time.sleep(0.002)
    run.finish()
    assert shop.run("SELECT id FROM tokens WHERE seen > (SELECT ends FROM tokens WHERE id = 2) ORDER BY 1") == [
        (1,),
        (3,),
    ]
    assert shop.value("SELECT seen FROM tokens WHERE id = 2") is None


def test_undo_leaves_alone_what_the_application_has_taken_since(shop):
    run = Run(shop, PURGE)
    run.finish()
    shop.run(
        "INSERT INTO orders (id, status) VALUES (10, 'theirs')",
        "UPDATE orders SET code = '北-4' WHERE id = 1",
        "UPDATE notes SET order_id = 1 WHERE id = 20",
    )
    outcome = run.undo().finish()
    left = sorted((table, row.split(",")[0].split()[-1]) for table, _, row in outcome.left_alone.rows)
    items = [("items", "10")] * 2 + [("items", "4")] * 2
    assert left == [*items, ("notes", "10"), ("notes", "20"), ("orders", "10"), ("orders", "4")]
    assert shop.run("SELECT COUNT(*) FROM orders UNION ALL SELECT COUNT(*) FROM items") == [(59,), (116,)]
    assert shop.run("SELECT order_id FROM notes WHERE id IN (10, 20, 30) ORDER BY id") == [(None,), (1,), (30,)]


def test_undo_of_an_insert_leaves_changed_rows_and_new_parents(shop):
    shop.run("CREATE TABLE tags (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES archive (id) ON DELETE CASCADE)")
    run = Run(shop, "INSERT INTO archive SELECT id, 'copy' FROM orders")
    run.finish()
    shop.run("INSERT INTO tags VALUES (5)", "UPDATE archive SET code = 'COPY' WHERE id = 6")
    assert len(run.undo().finish().left_alone.rows) == 2
    assert shop.run("SELECT id FROM archive UNION ALL SELECT id FROM tags ORDER BY 1") == [(5,), (5,), (6,)]


TYPES = {
    "sqlite": ("a, b REAL, c BLOB, d TEXT", "'1', 0.1, X'00FF', '007'"),
    "postgres": (
        "a json, b float4, c bytea, d text[], e int GENERATED ALWAYS AS IDENTITY, f int GENERATED ALWAYS AS (n) STORED",
        """'{"a":  1}', 0.1, '\\x00ff', '{x,NULL}'""",
    ),
    "mysql": (
        "a JSON, b FLOAT, c BLOB, d VARCHAR(9) CHARSET latin1, e DATE DEFAULT '0000-00-00', f INT AS (n) STORED, "
        "g TIMESTAMP(3) NOT NULL DEFAULT '2020-01-01' ON UPDATE NOW(3), h ENUM('x', 'y') DEFAULT 'y', "
        "i CHAR(3) DEFAULT 'ü', j BIT(3) DEFAULT 5",
        """'{"a":  1.10}', 1.2345678, X'00FF', 'é '""",
    ),
}


def test_odd_values_text_keys_and_two_ways_to_one_table_come_back(empty):
    columns, values = TYPES[empty.target.dialect]
    names = ["a", "B", "c ", "é", "z'", "北", "10", "9"]
    literals = ["'" + name.replace("'", "''") + "'" for name in names]
    empty.run(
        *["SET sql_mode = ''"] * empty.is_mysql,
        f"CREATE TABLE odd (name VARCHAR(9) PRIMARY KEY, n INT, {columns})",
        "CREATE TABLE pairs (one VARCHAR(9), other VARCHAR(9), "
        "FOREIGN KEY (one) REFERENCES odd (name) ON DELETE CASCADE, "
        "FOREIGN KEY (other) REFERENCES odd (name) ON DELETE CASCADE)",
        "INSERT INTO odd (name, n, a, b, c, d) VALUES " + ", ".join(f"({each}, 1, {values})" for each in literals),
        "INSERT INTO pairs SELECT a.name, b.name FROM odd a, odd b",
    )
    before = contents(empty, ["odd", "pairs"])
    for sql, counts in {
        "DELETE FROM odd": {"odd": 8, "pairs": 64},
        "UPDATE odd SET n = 2, d = NULL": {"odd": 8},
    }.items():
        run = Run(empty, sql)
        assert run.counts == counts
        run.finish()
        assert contents(empty, ["odd", "pairs"]) != before
        assert run.undo().finish().left_alone is None
        assert contents(empty, ["odd", "pairs"]) == before


@pytest.mark.parametrize("engine", SERVERS)
def test_images_are_private_and_pruned(shop):
    if shop.engine == "postgres":
        shop.run("ALTER DEFAULT PRIVILEGES IN SCHEMA public GRANT SELECT ON TABLES TO PUBLIC")
    run = Run(shop.having(masked=["orders.id", "orders.visits"], secret="a token"), "DELETE FROM orders")
    assert "id = 1" not in run.shown.inexact
    shop.run("UPDATE orders SET visits = 987654")
    run.finish()
    reader = shop.account("SELECT").target.url
    seen = repr([run_sql(reader, f"SELECT * FROM {name}") for name in [*image_tables(shop), "foureyes_receipts"]])
    assert len(image_tables(shop)) == 4
    assert "北" not in seen and "old" not in seen and "987654" not in seen

    assert batches.prune_images(shop.target, timedelta(days=1)) == 0
    assert batches.prune_images(shop.target, timedelta(), keep=[run.key]) == 0
    assert batches.prune_images(shop.target, timedelta()) == 1 and not image_tables(shop)
    with pytest.raises(ToolError, match="pruned"):
        run.undo()
    assert run.receipt().unfinished is None


@pytest.mark.parametrize("engine", SERVERS)
def test_an_account_that_cannot_create_tables_runs_without_undo(shop):
    Run(shop, RAISE).finish()
    run = Run(shop.account("SELECT, INSERT, UPDATE, DELETE" + ", TRIGGER" * shop.is_mysql), PURGE)
    assert "cannot create" in run.shown.no_undo
    assert "60 rows from items" in run.finish().summary
    assert shop.value("SELECT COUNT(*) FROM orders") == 30


@pytest.mark.parametrize("engine", ["postgres"])
def test_nothing_is_left_on_a_pooler_with_one_connection(shop, server):
    pooler, before = PgBouncer(server("postgres"), pool_size=1), contents(shop)
    try:
        run = Run(shop.having(shop.target.url.set(port=pooler.port).render_as_string()), PURGE)
        run.finish()
        run.undo().finish()
        assert pooler.left_behind(shop.url) == [] and contents(shop) == before
    finally:
        pooler.destroy()


@pytest.mark.parametrize("name", ["postgres", "mariadb"])
def test_it_waits_while_a_real_replica_lags(name, one_at_a_time):
    with replica_of(name) as replica:
        url = replica.primary.new_database()
        follower = replica.same_database(url)
        shop = fill(Database(name, url, replica_urls=[parse_url(follower)], limits=Limits(max_lag=1)))
        replica.catch_up()
        run = Run(shop, RAISE)
        with replica.behind():
            while not run.reports or not run.reports[-1].done:
                run.stretch()
            while "lags by" not in run.reports[-1].text:
                assert run.stretch() is None
                time.sleep(0.5)
            held = visits(shop)
            assert run.stretch() is None and run.waits[-1] > 0 and visits(shop) == held
        run.finish()
        replica.catch_up()
        assert run_sql(follower, "SELECT DISTINCT visits FROM orders") == [(1,)]

        run = Run(shop.having(replica_urls=[parse_url(url)]), RAISE)
        assert run.stretch() is None and "not replicating" in run.reports[-1].text and visits(shop) == {1: ROWS}
        shop.admin.dispose()


def test_an_undo_that_another_attempt_finishes_as_it_starts_is_reported_as_done(shop, monkeypatch):
    run = Run(shop, RAISE)
    run.finish()
    undo, check = run.undo(), running.require_same_place

    def finish_meanwhile(*arguments):
        monkeypatch.setattr(running, "require_same_place", check)
        undo.finish()

    monkeypatch.setattr(running, "STRETCH_SECONDS", 0)
    assert undo.stretch() is None
    monkeypatch.setattr(running, "require_same_place", finish_meanwhile)

    assert undo.stretch() is None
    assert undo.stretch() is not None
    assert visits(shop) == {0: ROWS}
