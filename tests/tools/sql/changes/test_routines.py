"""CALL, DO and functions that write."""

import uuid

import pytest

from foureyes_tools import Approved, GuardedTool, ReadOnlyTool, ToolError
from foureyes_tools.preview import MASKED
from foureyes_tools.sql.changes.plans import preview_change
from foureyes_tools.sql.runbooks import Runbook, runbook_tool
from foureyes_tools.sql.statements import Refused
from foureyes_tools.sql.tools import tool_for
from tests.tools.sql.changes.support import MYSQLS, SERVERS

PAY = "UPDATE orders SET status = 'paid' WHERE id = 2"


def on(*engines):
    return pytest.mark.parametrize("engine", engines)


def procedure(database, name, body, parameters=""):
    text = f"BEGIN {body}; END"
    text = text if database.is_mysql else f"LANGUAGE plpgsql AS $$ {text} $$"
    database.run(f"CREATE PROCEDURE {name}({parameters}) {text}")


def function(database, name, body):
    text = f"BEGIN {body} RETURN n; END"
    text = f"DETERMINISTIC {text}" if database.is_mysql else f"LANGUAGE plpgsql AS $$ {text} $$"
    database.run(f"CREATE FUNCTION {name}(n INT) RETURNS INT {text}")


def any_table(preview):
    return {kind for touch in preview.touches if touch.table is None for kind in touch.kinds}


@on(*SERVERS)
def test_a_routine_counts_as_any_change_to_any_table_and_is_undone(shop, subtests):
    procedure(shop, "pay", "UPDATE orders SET status = 'paid' WHERE id = n", "n INT")
    function(shop, "pays", "CALL pay(n);")
    shop.run("CREATE VIEW paying AS SELECT pays(2) AS n")
    scripts = ["CALL pay(2)", "SELECT pays(2)", "UPDATE notes SET body = 'x'; SELECT * FROM paying"]
    if not shop.is_mysql:
        scripts.append(f"DO $$ BEGIN {PAY}; IF NOT FOUND THEN RAISE 'none'; END IF; END $$")
    before = shop.snapshot()
    for script in scripts:
        with subtests.test(script):
            preview = preview_change(shop.target, script)
            assert shop.snapshot() == before
            assert not preview.exact and any_table(preview) == {"insert", "update", "delete"}
            applied = shop.apply(preview)
            assert shop.value("SELECT status FROM orders WHERE id = 2") == "paid"
            assert [list(table.rows[0]) for table in shop.outcome.results] == [["2"]] * ("SELECT" in script)
            shop.undo(applied)
            assert shop.snapshot() == before


@on(*SERVERS)
def test_a_query_is_a_request_only_if_its_function_writes(shop):
    function(shop, "pays", "UPDATE orders SET status = 'paid' WHERE id = n;")
    function(shop, "same", "")
    # On MySQL and MariaDB this account cannot read the bodies.
    target = (shop.account("ALL") if shop.is_mysql else shop).target
    assert tool_for(target, "SELECT pays(2)", look_up=True) == "change_database"
    assert tool_for(target, "SELECT same(2)", look_up=True) == "query_database"
    with pytest.raises(Refused, match="only reads"):
        preview_change(shop.target, "SELECT same(2)")

    def tool(sql):
        runbook = Runbook(database="shop", description="A.", sql=sql, parameters={"n": "integer"})
        return runbook_tool("book", runbook, target)

    assert isinstance(tool("SELECT same(:n)"), ReadOnlyTool)
    pays = tool("BEGIN; SELECT pays(:n); SELECT status FROM orders WHERE id = :n; COMMIT")
    assert isinstance(pays, GuardedTool)
    outcome = pays.run(Approved(uuid.uuid4().hex, pays.preview({"n": 2})), {"n": 2})
    assert [list(table.rows[0]) for table in outcome.results] == [["2"], ["paid"]]


@on("postgres")
def test_a_runbooks_value_stays_a_value_inside_a_do_block(shop):
    sql = "DO $$ DECLARE n int := :id; BEGIN UPDATE notes SET body = :body WHERE id = n; END $$"
    runbook = Runbook(database="shop", description="A.", sql=sql, parameters={"id": "integer", "body": "text"})
    tool, values = runbook_tool("book", runbook, shop.target), {"id": 1, "body": "it's $$a; \\ DELETE FROM items; --"}
    tool.run(Approved(uuid.uuid4().hex, tool.preview(values)), values)
    assert shop.value("SELECT body FROM notes") == values["body"]


ESCAPES = {
    "postgres": [
        "COMMIT",
        "IF true THEN ROLLBACK; END IF",
        "SET LOCAL statement_timeout = 0",
        "SET LOCAL lock_timeout = '1h'",
        "SET work_mem = '1GB'",
        "SET LOCAL ROLE postgres",
        "RESET ALL",
        "PERFORM set_config('session_replication_role', 'replica', true)",
        "PERFORM pg_catalog.\"set_config\"('ro' || 'le', 'postgres', true)",
        "PERFORM set_config('app.who', 'a', false)",
        "UPDATE pg_settings SET setting = '0' WHERE name = 'lock_timeout'",
        "ALTER TABLE items DISABLE TRIGGER ALL",
        "DELETE FROM foureyes_receipts",
        "CREATE TEMP TABLE left_behind (a int)",
        "PERFORM pg_advisory_lock(1)",
        "NULL; EXCEPTION WHEN query_canceled THEN NULL",
    ],
    "mysql": [
        "COMMIT",
        "START TRANSACTION",
        "IF 'it''s' = 'a' THEN ROLLBACK; END IF",
        "TRUNCATE notes",
        "CREATE TABLE made (a INT)",
        "SET foreign_key_checks = 0",
        "SET @@session.`lock_wait_timeout` = 999",
        "SET autocommit = 0",
        "DELETE FROM foureyes_receipts",
    ],
}


@on("postgres", "mysql")
def test_code_that_would_lift_a_guard_is_refused_however_it_is_reached(shop, subtests):
    for number, escape in enumerate(ESCAPES[shop.engine]):
        procedure(shop, f"inner{number}", f"{PAY}; {escape}")
        procedure(shop, f"outer{number}", f"CALL inner{number}()")
        for script in [f"CALL outer{number}()", *([] if shop.is_mysql else [f"DO $$ BEGIN {escape}; END $$"])]:
            with subtests.test(f"{script}: {escape}"), pytest.raises(Refused):
                shop.preview(script)


@on("postgres")
def test_more_ways_into_code_on_postgres(shop, subtests):
    shop.run("CREATE FUNCTION as_admin() RETURNS int SET role = postgres LANGUAGE sql AS 'SELECT 1'")
    for script in (
        "DO $$ BEGIN EXECUTE 'DELETE FROM four' || 'eyes_receipts'; END $$",
        "DO LANGUAGE plperl $$ 1 $$",
        "DO $$ BEGIN PERFORM pg_sleep(9); END $$",
        "DO $$ BEGIN PERFORM pg_terminate_backend(1); END $$",
        "DO $$ BEGIN CREATE ROLE a PASSWORD 'b'; END $$",
        "UPDATE notes SET body = as_admin()",
        "CREATE PROCEDURE p() LANGUAGE plpgsql AS $$ BEGIN SET LOCAL ROLE postgres; END $$; CALL p()",
        "CALL nothing_such()",
        "CREATE TABLE made AS SELECT as_admin()",
        "DO $$ BEGIN CREATE FUNCTION f() RETURNS void LANGUAGE sql AS 'SET ROLE postgres'; PERFORM f(); END $$",
    ):
        with subtests.test(script), pytest.raises(Refused):
            preview_change(shop.target, script)
    defining = shop.preview("DO $$ BEGIN SET LOCAL lock_timeout = '1s'; ALTER TABLE notes ADD seen int; END $$")
    assert "schema" in any_table(defining) and defining.no_undo
    shop.apply(defining)
    assert shop.run("SELECT seen FROM notes") == [(None,)]


@on(*SERVERS)
def test_code_that_cannot_be_read_is_named_on_the_card_and_held_at_apply(shop, subtests):
    if shop.is_mysql:
        database, escapes = shop.account("ALL"), ["COMMIT", "ROLLBACK", "TRUNCATE notes", "SET foreign_key_checks = 0"]
    else:
        database, escapes = shop, ["EXECUTE 'SET statement_timeout = 0'", "EXECUTE 'SET ROLE postgres'"]
    before = shop.snapshot()
    for number, escape in enumerate(escapes):
        procedure(shop, f"unread{number}", f"{PAY}; {escape}")
        with subtests.test(escape):
            preview = database.preview(f"CALL unread{number}()")
            assert any(f"unread{number}" in warning for warning in preview.warnings) and not preview.rehearsable
            with pytest.raises(ToolError, match=r"XAER_RMFAIL|so it was rolled back"):
                database.apply(preview)
            assert shop.snapshot() == before
    procedure(shop, "fine", PAY if shop.is_mysql else "EXECUTE 'DELETE FROM notes'")
    applied = database.change("CALL fine()")
    assert shop.snapshot() != before
    database.undo(applied)
    assert shop.snapshot() == before


@on(*MYSQLS)
def test_a_procedures_results_are_kept_and_its_late_error_rolls_back(shop):
    procedure(shop, "report", f"{PAY}; SELECT status FROM orders WHERE id = 2; SET total = 7", "OUT total INT")
    procedure(shop, "fails", "DELETE FROM notes; SELECT 1; SIGNAL SQLSTATE '45000'")
    shop.change("CALL report(@total); SELECT @total")
    assert [list(table.rows[0]) for table in shop.outcome.results] == [["paid"], ["7"]]
    with pytest.raises(ToolError, match="1644"):
        shop.change("CALL fails()")
    assert shop.value("SELECT count(*) FROM notes") == 1


@on("postgres", "mysql")
def test_a_routine_may_change_a_masked_column_and_may_not_hand_it_on(shop, subtests):
    masked = shop.having(masked=["customers.email"])
    leaks = [
        "UPDATE notes SET body = (SELECT email FROM customers WHERE id = 1)",
        "SELECT email INTO e FROM customers WHERE id = 1; UPDATE notes SET body = e",
        "IF (SELECT email FROM customers WHERE id = 1) > 'b' THEN DELETE FROM notes; END IF",
        "SELECT * FROM customers"
        if shop.is_mysql
        else "UPDATE customers SET visits = 1 WHERE id = 1 RETURNING email INTO e; RAISE '%', e",
    ]
    for number, leak in enumerate(leaks):
        procedure(shop, f"leak{number}", leak, "e TEXT")
        block = [] if shop.is_mysql else [f"DO $$ DECLARE e text; BEGIN {leak}; END $$"]
        for script in (f"CALL leak{number}('')", *block):
            with subtests.test(f"{script}: {leak}"), pytest.raises(Refused, match="masked"):
                masked.preview(script)
    forget = "IF EXISTS (SELECT * FROM customers) THEN UPDATE customers SET email = NULL WHERE email = e; END IF"
    procedure(shop, "forget", forget, "e TEXT")
    with pytest.raises(Refused):
        masked.preview("CALL forget((SELECT email FROM customers WHERE id = 1))")
    masked.change("CALL forget('ann@example.com')")
    assert masked.outcome.changes[0].rows[0].before["email"] == MASKED
    assert shop.value("SELECT email FROM customers WHERE id = 1") is None
