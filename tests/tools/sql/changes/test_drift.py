"""What runs is what the card showed."""

from dataclasses import replace

import pytest

from foureyes_tools import Drifted
from foureyes_tools.sql.changes.execution import Execution

RAISE = "UPDATE customers SET name = 'Rich' WHERE balance >= 50"
CASES = [
    (RAISE, "UPDATE customers SET name = 'ANN' WHERE id = 1", r"customers \(id = 1\): name is now 'ANN', not 'Ann'"),
    (RAISE, "UPDATE customers SET balance = 101 WHERE id = 1", r"\(id = 1\): a value that the statement depends on"),
    (RAISE, "INSERT INTO customers VALUES (9, 'New', NULL, 70, 0)", r"\(id = 9\) is now affected too"),
    (RAISE, "UPDATE customers SET balance = 0 WHERE id = 2", r"\(id = 2\) is no longer affected"),
    (
        "DELETE FROM orders WHERE id = 2",
        "INSERT INTO items VALUES (2, 2, 1)",
        r"items \(order_id = 2, line = 2\) is now",
    ),
    ("DELETE FROM orders WHERE id = 2", "UPDATE items SET quantity = 6 WHERE order_id = 2", "quantity is now 6, not 5"),
    (
        "UPDATE customers SET visits = (SELECT COUNT(*) FROM items) WHERE id = 3",
        "DELETE FROM items WHERE line = 2",
        "visits would now become 2, not 4",
    ),
    ("INSERT INTO notes VALUES (5, NULL, 'a')", "INSERT INTO notes VALUES (5, NULL, 'b')", "(?i)duplicate|unique"),
    ("DELETE FROM notes WHERE id = 5", "DELETE FROM notes WHERE id = 5", "no longer affected"),
]


def test_a_change_between_card_and_click_stops_the_write(shop, subtests):
    tables = shop.tables()
    for sql, meanwhile, message in CASES:
        with subtests.test(meanwhile):
            preview = shop.preview(sql)
            shop.run(meanwhile)
            before = shop.snapshot(tables)
            with pytest.raises(Drifted, match=message):
                shop.apply(preview)
            assert shop.snapshot(tables) == before
    assert shop.value("SELECT COUNT(*) FROM foureyes_receipts") == 0


def test_a_busy_column_blocks_neither_apply_nor_undo(shop):
    preview = shop.preview("UPDATE customers SET balance = balance + 10 WHERE id = 1")
    shop.run("UPDATE customers SET visits = 1")
    applied = shop.apply(preview)
    shop.run("UPDATE customers SET visits = 2")
    shop.undo(applied)

    assert shop.run("SELECT balance, visits FROM customers WHERE id = 1") == [(100, 2)]


@pytest.mark.parametrize("settings", [{"masked": ["customers.name"]}, {"share_rows": False}])
def test_hidden_values_still_count_but_are_not_named(shop, settings):
    private = shop.having(**settings)
    preview = private.preview("DELETE FROM customers WHERE id = 3")
    shop.run("UPDATE customers SET name = 'Secret' WHERE id = 3")

    with pytest.raises(Drifted, match="customers") as raised:
        private.apply(preview)
    assert "Secret" not in str(raised.value) and "Pat" not in str(raised.value)


def test_another_location_is_drift_unless_it_has_run(shop):
    preview = shop.preview("DELETE FROM notes WHERE id = 1")
    elsewhere = replace(preview, location="db.internal/shop")

    with pytest.raises(Drifted, match=r"not at db\.internal/shop"):
        shop.apply(elsewhere, "key")
    assert shop.apply(preview, "key").receipt == shop.apply(elsewhere, "key").receipt


@pytest.mark.parametrize("engine", ["postgres"])
@pytest.mark.parametrize(
    "race",
    [
        ["INSERT INTO orders (customer_id) VALUES (3)"],
        ["UPDATE orders SET customer_id = 3 WHERE customer_id = 2"],
    ],
    ids=["one more", "one in the place of a spared row"],
)
def test_a_row_that_matches_after_the_locks_are_taken_is_caught(shop, race, monkeypatch):
    preview = shop.preview("UPDATE customers SET balance = 50 WHERE id IN (SELECT customer_id FROM orders)")
    run = Execution.run
    monkeypatch.setattr(Execution, "run", lambda self: (shop.run(*race), run(self))[1])

    with pytest.raises(Drifted, match="matched than the preview showed"):
        shop.apply(preview)
    assert shop.run("SELECT balance FROM customers ORDER BY id") == [(100,), (50,), (0,)]
