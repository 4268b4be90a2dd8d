"""What has no exact preview can still be requested, and says so."""

import time

import pytest

from foureyes_tools import OutcomeUnknown, ToolError, Touch
from foureyes_tools.sql.target import Limits
from tests.tools.sql.changes.support import MYSQLS


def test_the_card_says_why_and_gives_an_estimate(shop, subtests):
    shop.create("CREATE TABLE log (line TEXT); INSERT INTO log VALUES ('a'), ('a')")
    small = shop.having(limits=Limits(preview_rows=2))
    cases = {
        f"UPDATE notes SET body = {'RAND' if shop.is_mysql else 'RANDOM'}() WHERE id = 1": ("another value each", 1),
        "DELETE FROM log WHERE line = 'a'": ("log has no primary key", 2),
        "UPDATE customers SET visits = 1": ("more than 2 rows", 3),
        "DELETE FROM orders WHERE id = 1": ("more than 2 rows", 1),
        "INSERT INTO orders (customer_id) SELECT id FROM customers": ("more than 2 rows", 3),
    }
    if shop.is_mysql:
        cases["DELETE FROM items WHERE order_id = 1 LIMIT 1"] = ("End ORDER BY with order_id, line", 1)
        cases["UPDATE orders o JOIN notes n ON n.order_id = o.id SET status = 'a', body = 'b'"] = ("one table", None)
    for sql, (reason, estimate) in cases.items():
        with subtests.test(sql):
            preview = small.preview(sql)
            assert reason in preview.inexact
            assert (preview.estimate, preview.rows, preview.changes) == (estimate, None, [])
            assert preview.stoppable and preview.exactly_once and preview.rehearsable and not preview.no_undo


def test_an_inexact_change_names_its_cascades_and_runs_once(shop):
    small = shop.having(limits=Limits(preview_rows=1))
    assert small.preview("DELETE FROM orders").touches == [
        Touch("orders", ["delete"]),
        Touch("items", ["delete"]),
        Touch("notes", ["update"]),
    ]
    preview = small.preview("UPDATE customers SET visits = visits + 1")
    assert (preview.summary, preview.touches) == ("Update rows in customers", [Touch("customers", ["update"])])

    small.apply(preview, "key")
    applied = small.apply(preview, "key")

    assert small.outcome.summary == "Updated 3 rows in customers."
    assert shop.value("SELECT SUM(visits) FROM customers") == 3
    assert len(small.outcome.changes[0].rows) == 3
    shop.undo(applied)
    assert shop.value("SELECT SUM(visits) FROM customers") == 0


def test_schema_and_admin_statements_run(shop):
    preview = shop.preview("CREATE INDEX by_status ON orders (status)")
    assert (preview.summary, preview.touches) == ("Run CREATE INDEX on orders", [Touch("orders", ["schema"])])
    assert preview.exactly_once != shop.is_mysql
    shop.apply(preview)
    with pytest.raises(ToolError, match="by_status"):
        shop.apply(preview)

    maintenance = shop.preview("ANALYZE TABLE orders" if shop.is_mysql else "VACUUM")
    assert not maintenance.exactly_once
    shop.apply(maintenance)
    assert shop.outcome.summary == "The statement ran."


def test_several_statements_are_one_transaction_or_refused(shop):
    sql = "ALTER TABLE notes ADD seen INT; UPDATE notes SET seen = 1; UPDATE customers SET name = NULL"
    with pytest.raises(ToolError, match="one at a time" if shop.is_mysql else "(?i)null"):
        shop.change(sql)
    assert shop.run("SELECT * FROM notes") == [(1, 1, "50% off")]


@pytest.mark.parametrize("engine", MYSQLS)
def test_a_half_done_change_to_myisam_is_not_called_nothing(empty):
    empty.create("CREATE TABLE old (id INT PRIMARY KEY) ENGINE=MyISAM")
    preview = empty.preview("INSERT INTO old VALUES (1), (1)")
    assert "MyISAM" in preview.inexact and not preview.exactly_once

    with pytest.raises(OutcomeUnknown, match="part of it"):
        empty.apply(preview)
    assert empty.run("SELECT * FROM old") == [(1,)]


def test_a_long_statement_is_stopped_on_the_server(shop):
    shop.create("CREATE TABLE n (n INT); INSERT INTO n VALUES " + ", ".join(f"({n})" for n in range(500)))
    endless = "UPDATE notes SET body = (SELECT SUM(a.n * b.n * c.n + d.n) FROM n a, n b, n c, n d) WHERE id = 1"
    preview = shop.having(limits=Limits(write_timeout=2)).preview(endless)
    assert "within 2 s" in preview.inexact

    started = time.monotonic()
    with pytest.raises(ToolError, match="on request"):
        shop.apply(preview, stop_requested=lambda: time.monotonic() > started + 0.3)
    with pytest.raises(ToolError, match="time limit"):
        shop.having(limits=Limits(long_timeout=0.5)).apply(preview)
    # It would wait for a lock if the statement were still running.
    shop.change("UPDATE notes SET body = 'free' WHERE body = '50% off'")
