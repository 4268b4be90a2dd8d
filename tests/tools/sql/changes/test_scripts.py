"""Scripts as people write them: transaction commands, settings, variables and checking queries."""

import pytest

from foureyes_tools import Drifted, ToolError
from foureyes_tools.preview import MASKED
from foureyes_tools.sql.changes.scripts import load
from foureyes_tools.sql.statements import Refused, parse
from tests.support.proxies import PgBouncer
from tests.tools.sql.changes.support import MYSQLS, counts
from tests.tools.sql.databases import OFFLINE

PAY = "UPDATE orders SET status = 'paid' WHERE id = 2"


def on(*engines):
    return pytest.mark.parametrize("engine", engines)


def returned(database):
    return [[list(row) for row in table.rows] for table in database.outcome.results]


def test_a_wrapped_script_with_settings_and_checks_stays_exact_and_records_what_the_checks_saw(shop):
    setting = {"postgres": "SET LOCAL lock_timeout = '1s'", "sqlite": "PRAGMA foreign_keys = ON"}.get(
        shop.engine, "SET NAMES utf8mb4; SET SESSION innodb_lock_wait_timeout = 1, sql_safe_updates = 0"
    )
    check = "SELECT o.status, c.email FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.id = 2"
    masked = shop.having(masked=["customers.email"])
    preview = masked.round_trip(f"BEGIN; {setting}; {check}; {PAY}; {check}; COMMIT;")
    assert counts(preview) == {("orders", "update", False): 1}
    assert returned(masked) == [[["new", MASKED]], [["paid", MASKED]]]
    assert ("customers", ["read"]) in [(touch.table, list(touch.kinds)) for touch in preview.touches]


def test_a_long_result_is_cut_and_the_script_goes_on(shop):
    many = "SELECT a.line FROM items a, items b, items c, items d, items e"
    shop.change(f"{many}; {PAY}")
    [table] = shop.outcome.results
    assert len(table.rows) == 100 and "243" in table.cut
    assert shop.value("SELECT status FROM orders WHERE id = 2") == "paid"


def test_a_check_that_is_wrong_is_found_before_the_card(shop):
    with pytest.raises(ToolError, match="nothing_such"):
        shop.preview(f"{PAY}; SELECT nothing_such FROM orders")


@on(*MYSQLS)
def test_variables_keep_an_exact_preview_and_their_drift_is_seen(shop):
    script = (
        "SET @who = (SELECT id FROM customers WHERE name = 'Ann'), @status := 'held'; "
        "SELECT max(id) INTO @order FROM orders WHERE customer_id = @who; "
        "UPDATE orders SET status = @status WHERE id = @order; SET @n = ROW_COUNT(); SELECT @n"
    )
    preview = shop.round_trip(script)
    assert [dict(row.key) for row in preview.changes[0].rows] == [{"id": "2"}]
    assert returned(shop) == [[["1"]]]
    shop.run("INSERT INTO orders (customer_id) VALUES (1)")
    with pytest.raises(Drifted):
        shop.apply(preview)


@on(*MYSQLS)
def test_a_variable_that_only_apply_can_know_makes_the_preview_inexact(shop, subtests):
    for script, status in {
        "INSERT INTO orders (customer_id) VALUES (3); SET @id = LAST_INSERT_ID(); "
        "UPDATE orders SET status = 'mine' WHERE id = @id": "mine",
        "UPDATE orders SET status = 'x' WHERE id = 3; SET @id = (SELECT id FROM orders WHERE status = 'x'); "
        "UPDATE orders SET status = 'seen' WHERE id = @id": "seen",
        "SET @n = 0; UPDATE orders SET status = (@n := @n + 1) ORDER BY id": "2",
    }.items():
        with subtests.test(script):
            preview = shop.preview(script)
            assert not preview.exact
            shop.apply(preview)
            assert shop.value(f"SELECT count(*) FROM orders WHERE status = '{status}'") == 1


@on("mariadb")
def test_no_variable_carries_a_masked_value(shop, subtests):
    masked = shop.having(masked=["customers.email"])
    for start in (
        "SET @e = (SELECT email FROM customers WHERE id = 1)",
        "SELECT email INTO @e FROM customers WHERE id = 1",
        "SELECT id, email FROM customers WHERE id = 1 INTO @i, @e",
        "SELECT @e := email FROM customers",
        "UPDATE customers SET visits = 1 WHERE (@e := email) IS NULL",
    ):
        with subtests.test(start), pytest.raises(Refused, match="masked"):
            masked.preview(f"{start}; UPDATE notes SET body = @e")
    masked.round_trip("SET @email = 'ann@example.com'; UPDATE customers SET visits = 9 WHERE email = @email")


@on("postgres", *MYSQLS)
def test_a_time_zone_holds_for_the_script_and_not_for_its_undo(empty):
    kind = "timestamptz" if empty.engine == "postgres" else "TIMESTAMP NULL"
    empty.create(f"CREATE TABLE t (id INT PRIMARY KEY, at {kind}); INSERT INTO t VALUES (1, '2026-01-01 00:00:00');")
    zone = "SET TIME ZONE 'Asia/Tokyo'" if empty.engine == "postgres" else "SET time_zone = '+09:00'"
    seconds = "extract(epoch FROM at)" if empty.engine == "postgres" else "UNIX_TIMESTAMP(at)"
    before = empty.snapshot()
    applied = empty.change(f"{zone}; UPDATE t SET at = '1970-01-02 09:00:00' WHERE id = 1; SELECT at FROM t")
    assert empty.value(f"SELECT {seconds} FROM t") == 86_400
    assert returned(empty)[0][0][0].startswith("1970-01-02 09:00:00")
    empty.undo(applied)
    assert empty.snapshot() == before


@on("postgres", "mariadb")
def test_a_limit_comes_down_and_never_goes_up(shop):
    asked, shown, answers = {
        "postgres": ("SET lock_timeout = '{}s'", "SHOW lock_timeout", ["1s", "3s"]),
        "mariadb": ("SET lock_wait_timeout = {}", "SELECT @@lock_wait_timeout", ["1", "3"]),
    }[shop.engine]
    preview = shop.preview(f"{asked.format(1)}; {PAY}; {shown}; {asked.format(600)}; {shown}")
    assert any("600" in warning for warning in preview.warnings)
    shop.apply(preview)
    assert returned(shop) == [[[answer]] for answer in answers]


@on("postgres")
def test_a_setting_can_be_reset_and_a_wrong_one_is_found_before_the_card(shop):
    shop.change(f"SET lock_timeout = '1s'; {PAY}; RESET lock_timeout; SHOW lock_timeout")
    assert returned(shop) == [[["3s"]]]
    with pytest.raises(ToolError, match="Nowhere"):
        shop.preview("SET TIME ZONE 'Nowhere/Town'; DELETE FROM notes")


@on("postgres")
def test_an_applications_setting_reaches_deferred_triggers_and_ends_with_the_transaction(shop, server):
    shop.run(
        "CREATE TABLE log (who text)",
        "CREATE FUNCTION log() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN INSERT INTO log VALUES (current_setting('app.who')); RETURN NULL; END $$",
        "CREATE CONSTRAINT TRIGGER log AFTER UPDATE ON orders INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION log()",
    )
    pooler = PgBouncer(server("postgres"), pool_size=3)
    try:
        pooled = shop.having(pooler.through(shop.url))
        preview = pooled.preview(
            "SET app.who = 'ann'; SET work_mem = '77MB'; SET search_path = public; "
            "UPDATE orders SET status = current_setting('app.who') WHERE id = 2"
        )
        assert preview.changes[0].rows[0].after == {"status": "ann"}
        pooled.apply(preview)
        assert not pooler.left_behind(shop.url)
    finally:
        pooler.destroy()
    assert shop.run("SELECT who FROM log") == [("ann",)]


@on("postgres")
def test_constraints_can_be_put_off_and_another_search_path_is_refused(empty):
    empty.create(
        "CREATE TABLE a (id int PRIMARY KEY); CREATE TABLE b (id int PRIMARY KEY, a int REFERENCES a DEFERRABLE);"
    )
    empty.change("SET CONSTRAINTS ALL DEFERRED; INSERT INTO b VALUES (1, 1); INSERT INTO a VALUES (1)")
    assert empty.run("SELECT * FROM b") == [(1, 1)]
    with pytest.raises(Refused, match="search_path"):
        empty.preview("SET search_path = information_schema, public; DELETE FROM b")


@pytest.mark.parametrize(
    ("dialect", "script"),
    [
        *(
            ("postgres", f"{start}; DELETE FROM t")
            for start in (
                "SET statement_timeout = 0",
                "SET LOCAL lock_timeout TO DEFAULT",
                "SET LOCAL \"lock_timeout\" = '0.1ms'",
                "RESET ALL",
                "SET ROLE admin",
                "SET LOCAL role = admin",
                "SET SESSION AUTHORIZATION admin",
                "SET session_replication_role = replica",
                "SET row_security = off",
                "SET standard_conforming_strings = off",
                "SET pgaudit.log = 'none'",
                "SELECT set_config('role', 'admin', true)",
                "SELECT 1, set_config('app.a', 'b', false)",
                "SET TRANSACTION READ ONLY",
                "SAVEPOINT a",
                "BEGIN",
                "BEGIN; DELETE FROM a; COMMIT",
                "SELECT * FROM foureyes_receipts",
            )
        ),
        *(
            ("mysql", f"{start}; DELETE FROM t")
            for start in (
                "SET foreign_key_checks = 0",
                "SET @@SESSION.`foreign_key_checks` := OFF",
                "SET time_zone = '+01:00', unique_checks = 0",
                "SET @a = 1, foreign_key_checks = 0",
                "SET time_zone = '+01:00', GLOBAL read_only = 0",
                "SET max_statement_time = 0",
                "SET max_execution_time = @a",
                "SET sql_mode = 'ANSI_QUOTES'",
                "SET sql_mode = 4",
                "SET sql_log_bin = 0",
                "SET ROLE ALL",
                "SET NAMES gbk",
                "SET timestamp = 1",
                "SET STATEMENT max_statement_time = 0 FOR DELETE FROM a",
                "SET @a = (SELECT images FROM foureyes_receipts)",
                "SET @a = SLEEP(9)",
                "USE hr",
                "CALL hr.pay",
                "COMMIT",
            )
        ),
        ("mysql", "DELETE FROM t WHERE id = @never_set"),
        ("mysql", "BEGIN; DELETE FROM a; COMMIT; BEGIN; DELETE FROM b; COMMIT"),
        ("mysql", "BEGIN; DELETE FROM a; COMMIT AND CHAIN"),
        ("mysql", "SET @a = 1"),
        ("sqlite", "PRAGMA foreign_keys = OFF; DELETE FROM t"),
    ],
)
def test_what_would_lift_a_guard_is_refused_without_connecting(dialect, script):
    with pytest.raises(Refused):
        load(OFFLINE[dialect], script)


@pytest.mark.parametrize(
    ("dialect", "script"),
    [
        ("postgres", "BEGIN ISOLATION LEVEL SERIALIZABLE; {}; END"),
        ("postgres", "START TRANSACTION READ WRITE; {}; COMMIT WORK"),
        ("mysql", "SET autocommit = 0; {}; COMMIT"),
        ("sqlite", "BEGIN IMMEDIATE TRANSACTION; {}; END TRANSACTION"),
    ],
)
def test_each_spelling_of_a_transaction_is_taken_off(dialect, script):
    [statement] = parse(OFFLINE[dialect], script.format(PAY))
    assert statement.text == PAY
    assert bool(statement.warnings) == ("ISOLATION" in script)
