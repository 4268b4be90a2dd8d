"""Batches do what the one statement would, and their undo takes it back."""

import pytest

from foureyes_tools import ToolError
from tests.tools.sql.batches.support import TABLES, Run, contents, image_tables

STATEMENTS = {
    "DELETE FROM orders WHERE status = 'old'": {"orders": 30, "items": 60, "notes": 6},
    "UPDATE orders o SET visits = visits + 1, code = NULL WHERE status = 'old' OR id = 1": {"orders": 31},
    "UPDATE items SET quantity = quantity * 2 -- all of them": {"items": 120},
    "DELETE FROM items WHERE order_id IN (SELECT id FROM orders WHERE placed < CURRENT_TIMESTAMP)": {"items": 60},
    "INSERT INTO archive SELECT id, code FROM orders WHERE status = 'old' OR id = 1": {"archive": 31},
    "INSERT INTO archive (code, id) SELECT o.code, o.id FROM orders o JOIN notes n ON n.order_id = o.id "
    "ORDER BY o.id": {"archive": 12},
    "UPDATE orders SET visits = (SELECT COUNT(*) FROM items WHERE items.order_id = orders.id)": {"orders": 60},
}
JOINED = {
    "mysql": [
        "UPDATE orders o JOIN items i ON i.order_id = o.id SET o.visits = o.visits + 1 WHERE o.status = 'old'",
        "DELETE i FROM items i JOIN orders o ON o.id = i.order_id WHERE o.status = 'old'",
    ],
    "postgres": [
        "UPDATE orders o SET visits = visits + 1 FROM items i WHERE i.order_id = o.id AND o.status = 'old'",
        "WITH old AS (SELECT id FROM orders WHERE status = 'old') DELETE FROM items USING old WHERE order_id = old.id",
    ],
    "sqlite": ["UPDATE orders SET visits = visits + 1 FROM items i WHERE i.order_id = orders.id AND status = 'old'"],
}


def after_one_statement(database, sql):
    with database.admin.connect() as connection:
        run = connection.execution_options(no_parameters=True).exec_driver_sql
        if database.engine == "sqlite":
            run("PRAGMA foreign_keys = ON")
        run("BEGIN")
        run(sql)
        found = {name: sorted(map(tuple, run(f"SELECT * FROM {name}")), key=repr) for name in TABLES}
        run("ROLLBACK")
    return found


def test_batches_equal_the_statement_and_undo_restores_everything(shop):
    before = contents(shop)
    for sql, counts in {**STATEMENTS, **dict.fromkeys(JOINED[shop.target.dialect])}.items():
        sql = sql.replace("orders o SET", "orders AS o SET")
        expected, run = after_one_statement(shop, sql), Run(shop, sql)
        assert counts in (None, run.counts) and not run.shown.no_undo and run.shown.changes, sql
        assert contents(shop) == before
        outcome = run.finish()
        assert contents(shop) == expected != before, sql
        assert len(run.reports) > 2 and run.reports[-1].done == run.reports[-1].total == run.shown.bound, sql
        assert run.finish() == outcome == run.receipt() and contents(shop) == expected, sql
        undo = run.undo()
        assert undo.counts == run.counts and all(change.rows for change in undo.shown.changes), sql
        assert undo.finish().left_alone is None, sql
        assert contents(shop) == before and not image_tables(shop), sql
    with pytest.raises(ToolError, match="undone already"):
        run.undo()


def test_undo_of_numbered_inserts_spares_the_applications_rows(shop, one_at_a_time):
    run = Run(shop, "INSERT INTO copies (code) SELECT code FROM orders")
    theirs = 0
    while not run.stretch():
        shop.run("INSERT INTO copies (code) VALUES ('theirs')")
        theirs += 1
    assert shop.value("SELECT COUNT(DISTINCT code) FROM copies") == 61
    run.undo().finish()
    assert shop.run("SELECT code FROM copies") == [("theirs",)] * theirs


@pytest.mark.parametrize("engine", ["sqlite"])
@pytest.mark.parametrize("way", ["REPLACE", "IGNORE"])
def test_undo_spares_the_applications_row_whatever_the_table_does_on_a_clash(shop, way):
    shop.run(f"CREATE TABLE codes (id INT PRIMARY KEY, code INT UNIQUE ON CONFLICT {way})")
    shop.run("INSERT INTO codes SELECT id, id FROM orders")
    run = Run(shop, "DELETE FROM codes")
    run.finish()
    shop.run("INSERT INTO codes VALUES (100, 7)")
    assert [row[2] for row in run.undo().finish().left_alone.rows] == ["id = 7"]
    assert shop.run("SELECT id FROM codes WHERE code = 7") == [(100,)]
    assert shop.value("SELECT COUNT(*) FROM codes") == 60


def test_undo_hands_back_unique_values_that_moved_from_row_to_row(shop):
    shop.run("CREATE TABLE places (id INT PRIMARY KEY, place INT UNIQUE)")
    shop.run("INSERT INTO places SELECT id, id FROM orders WHERE id <= 12 ORDER BY id")
    run = Run(shop, "UPDATE places SET place = place - 1")
    run.finish()
    assert run.undo().finish().left_alone is None
    assert shop.value("SELECT COUNT(*) FROM places WHERE place = id") == 12
