"""Scripts that cannot be one transaction."""

import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql.changes.plans import preview_change
from foureyes_tools.sql.statements import Refused
from foureyes_tools.sql.typed import clean
from tests.tools.sql.changes.support import MYSQLS, stored


def on(*engines):
    return pytest.mark.parametrize("engine", engines)


def run(database, script):
    plan = stored(preview_change(database.target, script))
    return plan, [database.apply(step) for step in plan.steps or [plan]]


@on(*MYSQLS)
def test_a_later_step_may_name_what_an_earlier_one_creates(shop):
    plan, applied = run(
        shop,
        "SET @tag = 'old'; CREATE TABLE kept (id INT PRIMARY KEY); ALTER TABLE orders ADD tag TEXT; "
        "INSERT INTO kept SELECT id FROM orders; UPDATE orders SET tag = @tag; SELECT count(*) FROM kept",
    )
    assert [step.exactly_once for step in plan.steps] == [False, False, True]
    assert not plan.no_undo and {"kept", "orders"} <= {touch.table for touch in plan.touches}
    assert shop.run("SELECT DISTINCT tag FROM orders") == [("old",)]
    assert list(shop.outcome.results[0].rows[0]) == ["3"]
    shop.apply(plan.steps[-1], key=applied[-1].key)
    assert shop.value("SELECT count(*) FROM kept") == 3


@on("mariadb")
def test_a_step_apart_from_the_others_is_exact_and_can_be_undone(shop):
    plan, applied = run(shop, "ALTER TABLE customers ADD INDEX (name); INSERT INTO notes (id) VALUES (2)")
    assert [step.exact for step in plan.steps] == [False, True]
    shop.undo(applied[1])
    assert shop.value("SELECT count(*) FROM notes") == 1
    plan, _ = run(shop, "ALTER TABLE customers ADD INDEX (visits); DELETE FROM notes WHERE id = 9")
    assert len(plan.steps) == 2


@on("mariadb")
def test_what_would_go_wrong_half_way_is_refused_before_the_first_step(shop):
    with pytest.raises(ToolError, match="syntax"):
        preview_change(shop.target, "ALTER TABLE orders ADD tag TEXT; ALTER TABLE orders ADDD b INT")
    with pytest.raises(Refused, match="@last"):
        preview_change(
            shop.target,
            "SET @last = (SELECT max(id) FROM orders); ALTER TABLE notes ADD a INT; UPDATE notes SET a = @last",
        )
    with pytest.raises(Refused, match="masked"):
        preview_change(
            shop.having(masked=["customers.email"]).target,
            "CREATE VIEW v AS SELECT email AS e FROM customers; UPDATE notes SET body = (SELECT max(e) FROM v)",
        )


@on("mariadb")
def test_a_check_that_fails_after_ddl_does_not_hide_that_the_ddl_ran(shop):
    run(shop, "ALTER TABLE notes ADD a INT; SELECT b FROM notes")
    assert shop.run("SELECT a FROM notes") == [(None,)]
    assert "1054" in shop.outcome.results[0].cut


@on("postgres")
def test_only_what_no_transaction_can_hold_makes_steps(shop):
    plan, _ = run(
        shop,
        "BEGIN; ALTER TABLE orders ADD tag text; UPDATE orders SET tag = 'a'; GRANT SELECT ON orders TO PUBLIC; COMMIT;"
        "CREATE INDEX CONCURRENTLY by_tag ON orders (tag); VACUUM orders",
    )
    assert [step.exactly_once for step in plan.steps] == [True, False, False]
    assert shop.value("SELECT indisvalid FROM pg_index WHERE indexrelid = 'by_tag'::regclass")
    plan, _ = run(shop, "BEGIN; ALTER TABLE orders DROP tag; DELETE FROM notes; COMMIT")
    assert not plan.steps and plan.exactly_once


@on("mysql", "sqlite")
def test_a_script_goes_on_after_a_trigger_with_a_body(shop):
    trigger = (
        "CREATE TRIGGER seen AFTER INSERT ON notes FOR EACH ROW BEGIN "
        "UPDATE customers SET visits = CASE WHEN id = 1 THEN 5 ELSE 0 END; DELETE FROM items; END"
    )
    script = f"DELIMITER $$\n{trigger}$$\nDELIMITER ;\n" if shop.is_mysql else f"{trigger};"
    run(shop, clean(f"{script} INSERT INTO notes (id, body) VALUES (2, '$$')", shop.target.dialect))
    assert shop.run("SELECT visits, body FROM customers c, notes n WHERE c.id = 1 AND n.id = 2") == [(5, "$$")]
