"""What splitting would change gets no card, and what cannot be undone says so on its card."""

import pytest

from foureyes_tools import Drifted, ToolError
from tests.tools.sql.batches.support import Run, contents, image_tables

REFUSED = {
    "UPDATE orders SET id = id + 1000": "key that it is split by",
    "UPDATE archive SET code = (SELECT m FROM (SELECT MAX(code) AS m FROM archive) AS a)": "earlier batch",
    "DELETE FROM orders WHERE id > (SELECT m FROM (SELECT AVG(id) AS m FROM orders) AS a)": "earlier batch",
    "DELETE FROM orders WHERE id > (SELECT AVG(order_id) FROM items)": "by cascade",
    "UPDATE orders SET visits = (SELECT total FROM totals)": "earlier batch",
    "INSERT INTO archive SELECT id + 100, code FROM archive": "earlier batch",
    "INSERT INTO archive SELECT MAX(id), MAX(code) FROM orders": "sums",
    "INSERT INTO copies (code) SELECT DISTINCT status FROM orders": "DISTINCT",
    "INSERT INTO archive SELECT ROW_NUMBER() OVER (ORDER BY id), code FROM orders": "numbers",
    "INSERT INTO archive SELECT id, code FROM orders LIMIT 5": "LIMIT",
    "INSERT INTO copies (code) SELECT code FROM orders ORDER BY code": "ORDER BY",
    "INSERT INTO archive VALUES (1, 'a')": "SELECT",
    "DELETE FROM keyless": "no primary key",
    "DELETE FROM tree WHERE id = 1": "back to tree",
    "DELETE FROM archive": "foreign key stops it",
    "DELETE FROM notes; DELETE FROM items": "script",
    "DROP TABLE notes": "only an UPDATE",
    "DELETE FROM notes WHERE id < 0": "no row matches",
    "DELETE FROM foureyes_undo_1": "out of bounds",
    "UPDATE orders SET status = NULL": "(?i)null",
}
TRIGGER = {
    "sqlite": ["CREATE TRIGGER logged AFTER DELETE ON notes BEGIN INSERT INTO keyless VALUES (OLD.id); END"],
    "mysql": ["CREATE TRIGGER logged AFTER DELETE ON notes FOR EACH ROW INSERT INTO keyless VALUES (OLD.id)"],
    "postgres": [
        "CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS "
        "$$BEGIN INSERT INTO keyless VALUES (OLD.id); RETURN OLD; END$$",
        "CREATE TRIGGER logged AFTER DELETE ON notes FOR EACH ROW EXECUTE FUNCTION log()",
    ],
}


def test_each_refusal_gives_its_reason(shop):
    shop.create("""
        CREATE TABLE keyless (n INT);
        CREATE TABLE tree (id INT PRIMARY KEY, up INT, FOREIGN KEY (up) REFERENCES tree (id) ON DELETE CASCADE);
        CREATE TABLE holds (id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES archive (id));
        CREATE VIEW totals AS SELECT SUM(visits) AS total FROM orders;
        INSERT INTO tree VALUES (1, NULL), (2, 1);
        INSERT INTO archive VALUES (1, 'a');
        INSERT INTO holds VALUES (1);
    """)
    chance = "RAND() < 2" if shop.is_mysql else "RANDOM() <> 2"
    before = contents(shop)
    for sql, reason in {**REFUSED, f"DELETE FROM notes WHERE {chance}": "chance"}.items():
        with pytest.raises(ToolError, match=reason):
            Run(shop, sql)
            pytest.fail(sql)
    assert contents(shop) == before and not image_tables(shop)
    assert Run(shop, "DELETE FROM tree WHERE id = 2").counts == {"tree": 1}
    assert Run(shop, "UPDATE tree SET up = (SELECT m FROM (SELECT MIN(a.id) AS m FROM tree a) AS b)").counts


def test_a_trigger_means_no_undo_and_a_new_one_stops_the_run(shop, one_at_a_time):
    shop.run("CREATE TABLE keyless (n INT)")
    early = Run(shop, "DELETE FROM notes")
    early.stretch()
    shop.run(*TRIGGER[shop.target.dialect])
    with pytest.raises(Drifted):
        early.stretch()
    with pytest.raises(ToolError, match="trigger"):
        early.undo()
    with pytest.raises(ToolError, match="triggers write to keyless"):
        Run(shop, "DELETE FROM notes WHERE id NOT IN (SELECT n FROM keyless)")

    left, run = shop.value("SELECT COUNT(*) FROM notes"), Run(shop, "DELETE FROM notes")
    assert "logged" in run.shown.no_undo and run.shown.fires_triggers
    run.finish()
    assert shop.run("SELECT COUNT(*), COUNT(DISTINCT n) FROM keyless") == [(left, left)]


@pytest.mark.parametrize("engine", ["postgres"])
def test_what_views_functions_and_subqueries_hide_is_refused_too(shop):
    function = "CREATE FUNCTION {}() RETURNS bigint STABLE LANGUAGE sql AS 'SELECT {}'".format
    shop.run(
        "CREATE VIEW totals AS SELECT SUM(visits) AS total FROM orders",
        function("summed", "SUM(visits) FROM orders"),
        function("nested", "summed()"),
        function("viewed", "total FROM totals"),
        "CREATE VIEW called AS SELECT summed() AS total",
        "CREATE VIEW lucky AS SELECT id FROM orders WHERE random() < 2",
        "CREATE VIEW due AS SELECT id FROM orders WHERE placed < now()",
        "CREATE VIEW still_due AS SELECT id FROM due",
    )
    some = "UPDATE orders SET visits = visits + 1 WHERE id IN (SELECT id FROM orders {} LIMIT 20)".format
    for sql, reason in {
        "UPDATE orders SET visits = nested() + 1": "earlier batch",
        "UPDATE orders SET visits = viewed() + 1": "earlier batch",
        "UPDATE orders SET visits = (SELECT total FROM called) + 1": "earlier batch",
        "UPDATE orders SET visits = 1 + (SELECT SUM(d) FROM orders AS o (a, b, c, d))": "earlier batch",
        "DELETE FROM items WHERE order_id IN (SELECT id FROM lucky)": "random",
        "DELETE FROM items WHERE order_id IN (SELECT id FROM still_due)": "clock",
        "WITH one AS (SELECT gen_random_uuid() AS u) UPDATE notes SET body = u FROM one": "random",
        some(""): "Order it by id",
        some("ORDER BY status"): "Order it by id",
    }.items():
        with pytest.raises(ToolError, match=reason):
            Run(shop, sql)
            pytest.fail(sql)
    assert Run(shop, some("ORDER BY status, id")).counts == {"orders": 20}
    assert Run(shop, "UPDATE notes SET body = gen_random_uuid()::text || nested()").counts == {"notes": 12}


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_trigger_may_set_what_the_statement_reads_only_in_its_own_row(shop):
    trigger = "CREATE TRIGGER {} AFTER UPDATE OF visits ON orders BEGIN UPDATE orders SET status = 'x' WHERE {}; END"
    sql = "UPDATE orders SET visits = 1 WHERE status = 'old'"
    shop.run(trigger.format("own", "id = NEW.id"))
    assert Run(shop, sql).counts == {"orders": 30}
    shop.run(trigger.format("later", "id > NEW.id"))
    assert Run(shop, "UPDATE orders SET visits = 1").counts == {"orders": 60}
    with pytest.raises(ToolError, match="triggers write to orders"):
        Run(shop, sql)


@pytest.mark.parametrize("engine", ["mariadb"])
def test_null_or_zero_for_a_numbered_key_is_not_taken_for_the_key(shop):
    for blank in ("NULL", "0"):
        run = Run(shop, f"INSERT INTO copies SELECT {blank}, code FROM orders")
        run.finish()
        assert shop.value("SELECT COUNT(DISTINCT code) FROM copies") == 60
        run.undo().finish()
        assert shop.value("SELECT COUNT(*) FROM copies") == 0
