"""Undo restores exactly, or refuses and says which rows are in the way."""

from datetime import timedelta

import pytest

from foureyes_tools import Applied, Approved, Drifted, Preview, RowChange, ToolError, guarded
from foureyes_tools.sql import changes
from tests.tools.sql.changes.support import MYSQLS

REFUSALS = [
    (
        "UPDATE customers SET name = 'Anne' WHERE id = 1",
        "UPDATE customers SET name = 'ANNE' WHERE id = 1",
        r"customers \(id = 1\) now has name = 'ANNE' in place of 'Anne'",
    ),
    ("UPDATE notes SET body = 'x' WHERE id = 1", "DELETE FROM notes", r"notes \(id = 1\) is gone"),
    (
        "DELETE FROM items WHERE line = 2",
        "INSERT INTO items VALUES (1, 2, 9)",
        "line = 2. has taken the order_id, line",
    ),
    (
        "UPDATE customers SET email = NULL WHERE id = 1",
        "UPDATE customers SET email = 'ann@example.com' WHERE id = 3",
        "has taken the email",
    ),
    ("DELETE FROM items WHERE order_id = 2", "DELETE FROM orders WHERE id = 2", "needs a row of orders that is gone"),
    (
        "INSERT INTO orders (id, customer_id) VALUES (8, 1)",
        "INSERT INTO items VALUES (8, 1, 1)",
        r"items \(order_id = 8\) now refers to",
    ),
]


def test_undo_refuses_when_rows_changed_since(shop, subtests):
    tables = shop.tables()
    for sql, meanwhile, message in REFUSALS:
        with subtests.test(meanwhile):
            applied = shop.change(sql)
            shown = shop.preview_undo(applied)
            shop.run(meanwhile)
            before = shop.snapshot(tables)
            with pytest.raises(ToolError, match=f"{message}.* undo again, or ask for the change you want.$"):
                shop.preview_undo(applied)
            with pytest.raises(Drifted, match=message):
                shop.undo(applied, shown)
            assert shop.snapshot(tables) == before


def test_an_undo_has_its_own_preview_and_happens_once(shop):
    applied = shop.change("UPDATE customers SET visits = visits + 1 WHERE id = 1")
    shown = shop.preview_undo(applied)
    assert shown.summary == "Undo: update 1 row in customers"
    assert shown.changes[0].rows == [RowChange({"id": "1"}, {"visits": "1"}, {"visits": "0"})]

    first = shop.undo(applied, shown, "undo")
    shop.run("UPDATE customers SET visits = 1")

    assert shop.undo(applied, shown, "undo") == first
    with pytest.raises(ToolError, match="undone already"):
        shop.undo(applied, shown, "another")
    assert shop.value("SELECT visits FROM customers WHERE id = 1") == 1


@pytest.mark.parametrize("engine", ["sqlite"])
def test_the_outcome_says_what_was_restored_and_removed(shop):
    applied = shop.change("UPDATE customers SET visits = 1 WHERE id < 3; INSERT INTO notes (id) VALUES (2)")

    assert shop.undo(applied).summary == "Restored 2 rows in customers, removed 1 row from notes."


def test_altered_or_pruned_images_are_refused(shop):
    assert changes.prune_receipts(shop.target, timedelta(0)) == 0
    one = shop.apply(shop.preview("UPDATE customers SET visits = 1 WHERE id = 1"), "one")
    two = shop.apply(shop.preview("UPDATE customers SET visits = 1 WHERE id = 2"), "two")
    forged = shop.value("SELECT images FROM foureyes_receipts WHERE request_key = 'two'")
    shop.run(f"UPDATE foureyes_receipts SET images = '{forged}', digest = '{two.receipt['digest']}'")

    with pytest.raises(ToolError, match="digest"):
        shop.preview_undo(one)
    assert changes.prune_receipts(shop.target, timedelta(hours=1)) == 0
    assert changes.prune_receipts(shop.target, timedelta(0)) == 2
    with pytest.raises(ToolError, match="pruned"):
        shop.preview_undo(two)
    assert shop.apply(two.preview, "two").receipt == two.receipt


def test_trees_chains_and_cycles_are_restored(empty):
    link = "FOREIGN KEY (head) REFERENCES people (id) ON DELETE SET NULL"
    later = empty.engine != "sqlite"
    empty.create(f"""
        CREATE TABLE teams (id INT PRIMARY KEY, head INT {"" if later else ", " + link});
        CREATE TABLE people (
            id INT PRIMARY KEY, team INT NOT NULL, boss INT, place INT UNIQUE,
            FOREIGN KEY (team) REFERENCES teams (id) ON DELETE CASCADE,
            FOREIGN KEY (boss) REFERENCES people (id) ON DELETE CASCADE);
        {f"ALTER TABLE teams ADD {link};" if later else ""}
        INSERT INTO teams VALUES (1, NULL);
        INSERT INTO people VALUES (1, 1, NULL, 1), (2, 1, NULL, 2), (3, 1, NULL, 3), (4, 1, NULL, 4);
        UPDATE people SET boss = id + 1 WHERE id < 4; UPDATE teams SET head = 4""")

    assert empty.round_trip("UPDATE people SET place = place - 1 WHERE id > 0").rows == 4
    assert empty.round_trip("DELETE FROM people WHERE id = 3").rows == 3
    assert empty.round_trip("DELETE FROM people WHERE id > 0").rows == 5
    assert empty.round_trip("DELETE FROM teams WHERE id = 1").rows == 5


@pytest.mark.parametrize("engine", MYSQLS)
def test_a_timestamp_that_a_later_change_moved_is_not_turned_back(empty):
    empty.create("""
        CREATE TABLE t (id INT PRIMARY KEY, a INT, b INT, at DATETIME ON UPDATE CURRENT_TIMESTAMP);
        INSERT INTO t VALUES (1, 0, 0, '2001-01-01'), (2, 0, 0, '2001-01-01')""")
    applied = empty.change("UPDATE t SET a = 1")
    empty.run("UPDATE t SET b = 1, at = '2020-01-01' WHERE id = 2")

    empty.undo(applied)

    assert empty.run("SELECT a, b, at > '2001-01-01' FROM t ORDER BY id") == [(0, 0, 0), (0, 1, 1)]


@pytest.mark.parametrize("engine", ["mysql"])
def test_sql_decimals_and_dates_in_json_block_nothing_and_are_announced(empty):
    empty.create("""
        CREATE TABLE t (id INT PRIMARY KEY, n INT, doc JSON);
        INSERT INTO t VALUES (1, 0, JSON_ARRAY(1.10)), (2, 0, JSON_ARRAY(DATE '2020-01-01')), (3, 0, '[1.10]')""")
    announced = {
        "UPDATE t SET n = 1 WHERE id = 1": False,
        "UPDATE t SET doc = JSON_ARRAY_APPEND(doc, '$', 2) WHERE id = 1": True,
        "DELETE FROM t WHERE id = 2": True,
        "DELETE FROM t WHERE id = 3": False,
    }
    for sql, inexact in announced.items():
        preview = empty.preview(sql)
        assert ("Undo is not exact" in " ".join(preview.warnings)) == inexact, sql
        empty.undo(empty.apply(preview))

    assert empty.run("SELECT n, doc FROM t ORDER BY id") == [(0, "[1.1]"), (0, '["2020-01-01"]'), (0, "[1.1]")]


@pytest.mark.parametrize("engine", ["sqlite"])
def test_attach_gives_a_tool_its_steps(shop):
    @guarded(risk="high")
    def forget(note: int) -> Preview:
        return changes.preview(shop.target, f"DELETE FROM notes WHERE id = {note}")

    changes.add_steps(forget, lambda arguments: shop.target)
    shown = forget.preview({"note": 1})
    outcome = forget.run(Approved("do", shown), {"note": 1})
    assert (outcome.summary, shown.no_undo, forget.checks_drift) == ("Deleted 1 row from notes.", None, True)

    applied = Applied("do", shown, outcome.receipt)
    undone = forget.run(Approved("undo", forget.preview_undo(applied, {"note": 1}), undoes=applied), {"note": 1})
    assert undone.summary == "Restored 1 row in notes."
    assert shop.run("SELECT body FROM notes") == [("50% off",)]
