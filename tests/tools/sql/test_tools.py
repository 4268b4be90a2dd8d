import functools

import pytest
from sqlalchemy import make_url

from foureyes_tools import Applied, Approved, ToolError, Touch
from foureyes_tools.contract import BadArguments
from foureyes_tools.errors import ChangesNothing
from foureyes_tools.sql import grants, schema
from foureyes_tools.sql.refusal import Refused
from foureyes_tools.sql.runbooks import Runbook, runbook_tool
from foureyes_tools.sql.tools import sql_tools, tool_for
from tests.support.outlines import outline_of
from tests.support.servers import run_sql
from tests.tools.sql.databases import ENGINES, OFFLINE, SERVERS, new_account, new_reader, new_shop, target_of


@pytest.fixture(scope="module")
def shop(new_database):
    return functools.cache(lambda engine: new_shop(new_database, engine, "CREATE TABLE foureyes_other (a INT)"))


def tools_of(target):
    return {tool.name: tool for tool in sql_tools({"shop": target})}


def test_every_tool_names_its_database_as_a_choice():
    tools = sql_tools({"shop": OFFLINE["mysql"], "crm": OFFLINE["postgres"]})
    assert {tool.name: tool.risk for tool in tools} == {
        **dict.fromkeys(["query_database", "describe_tables", "running_queries", "blocking_queries"], "read"),
        **dict.fromkeys(["table_sizes", "replication_lag"], "read"),
        **dict.fromkeys(["change_database", "change_in_batches", "kill_connection"], "high"),
    }
    assert [tool.name for tool in tools if getattr(tool, "during_freeze", False)] == ["kill_connection"]
    for tool in tools:
        assert tool.parameters.model_json_schema()["properties"]["database"]["enum"] == ["shop", "crm"]
        assert tool.database_of({"database": "crm"}) == "crm"
        with pytest.raises(BadArguments, match="'shop' or 'crm'"):
            tool.validate({"database": "hr"})
    assert sql_tools({}) == []


def test_a_read_is_described_by_its_tables(shop):
    target = target_of(shop("sqlite"))
    arguments = {"database": "shop", "sql": "`SELECT * FROM orders JOIN customers;`"}
    preview = tools_of(target)["query_database"].preview(arguments)
    assert preview.statement == "SELECT * FROM orders JOIN customers"
    assert (preview.database, preview.location) == ("shop", target.location)
    assert preview.touches == [Touch("orders", ["read"]), Touch("customers", ["read"])]


@pytest.mark.parametrize(
    ("sql", "tool"),
    [("```SHOW TABLES```", "query"), ("`delete from a`", "change"), ("KILL 1", "change"), ("CALL a()", "change")],
)
def test_typed_sql_goes_to_its_tool(sql, tool):
    assert tool_for(OFFLINE["mysql"], sql) == f"{tool}_database"


def test_each_tool_points_to_the_other():
    tools = tools_of(OFFLINE["mysql"])
    with pytest.raises(ToolError, match="use change_database"):
        tools["query_database"].run({"database": "shop", "sql": "DELETE FROM a"})
    with pytest.raises(ToolError, match="use query_database"):
        tools["change_database"].preview({"database": "shop", "sql": "SELECT 1"})


@pytest.mark.parametrize("engine", ENGINES)
def test_a_typed_change_is_previewed_and_applied(engine, shop):
    tool = tools_of(target_of(shop(engine)))["change_database"]
    arguments = {"database": "shop", "sql": "```UPDATE orders SET note = ‘seen’ WHERE id = 4;```"}
    tool.run(Approved("typed", tool.preview(arguments)), arguments)
    assert run_sql(shop(engine), "SELECT note FROM orders WHERE id = 4") == [("seen",)]


def test_a_change_calls_no_unknown_function_before_approval(shop):
    tool = tools_of(target_of(shop("postgres")))["change_database"]
    with pytest.raises(Refused, match=r"lo_creat.*harmless"):
        tool.preview({"database": "shop", "sql": "UPDATE orders SET note = lo_creat(-1) WHERE id = 1"})


@pytest.mark.parametrize("engine", ENGINES)
def test_the_model_is_told_the_schema_until_it_changes(engine, shop):
    target = target_of(shop(engine), masked=["customers.email"])
    text = outline_of(target)
    lines = {line.partition("(")[0]: line for line in text.splitlines()}
    assert [part.split()[0] for part in lines["customers"].split(", ") if "MASKED" in part] == ["email"]
    assert "-> customers.id" in lines["orders"]
    assert lines["order_items"].endswith("key(order_id, line)")
    assert "foureyes_" not in text
    run_sql(shop(engine), "CREATE TABLE added (a INT)")
    assert outline_of(target) == text
    schema.forget(target)
    assert "\nadded(a " in outline_of(target)


@pytest.mark.parametrize("engine", ENGINES)
def test_tables_are_described_with_their_indexes(engine, shop):
    run_sql(shop(engine), "CREATE INDEX by_status ON orders (status, total)")
    tool = tools_of(target_of(shop(engine)))["describe_tables"]
    text = tool.run({"database": "shop", "tables": "Orders, `customers`"}).text
    assert "index by_status (status, total)" in text and "\ncustomers(" in text
    assert "order_items" in tool.run({"database": "shop"}).text
    with pytest.raises(ToolError, match="mean orders"):
        tool.run({"database": "shop", "tables": "ordrs"})
    with pytest.raises(ToolError, match="no table"):
        tool.run({"database": "shop", "tables": "foureyes_other"})


@pytest.mark.parametrize("engine", ENGINES)
def test_a_runbook_is_previewed_applied_and_undone(engine, shop):
    runbook = Runbook(
        database="shop",
        description="Set a customer's status.",
        sql="UPDATE customers SET status = :status WHERE email = :email",
        parameters={"email": "text", "status": {"choices": ["active", "locked"], "default": "locked"}},
        risk="low",
    )
    tool = runbook_tool("set_status", runbook, target_of(shop(engine), masked=["customers.email"]))
    assert (tool.name, tool.risk, tool.database_of({})) == ("set_status", "low", "shop")
    with pytest.raises(ChangesNothing, match="no row"):
        tool.preview({"email": "\\' OR 1 = 1 -- "})
    arguments = {"email": "wei@example.com"}
    preview = tool.preview(arguments)
    assert preview.statement == "UPDATE customers SET status = 'locked' WHERE email = 'wei@example.com'"
    applied = Applied("set", preview, tool.run(Approved("set", preview), arguments).receipt)
    assert run_sql(shop(engine), "SELECT id FROM customers WHERE status = 'locked'") == [(2,)]
    tool.run(Approved("unset", tool.preview_undo(applied, arguments), undoes=applied), arguments)
    assert run_sql(shop(engine), "SELECT id FROM customers WHERE status = 'locked'") == []


def test_a_runbook_that_reads_runs_at_once_with_typed_values(shop):
    runbook = Runbook(
        database="shop",
        description="Recent orders.",
        sql="SELECT id FROM orders WHERE created_at > :since ORDER BY id LIMIT :most",
        parameters={"since": "date", "most": {"type": "integer", "default": 1}},
    )
    tool = runbook_tool("recent", runbook, target_of(shop("sqlite")))
    assert tool.risk == "read"
    assert tool.run({"since": "2026-12-05"}).table.rows == [["3"]]
    assert tool.preview({"since": "2026-12-05"}).touches == [Touch("orders", ["read"])]
    with pytest.raises(BadArguments, match="most"):
        tool.run({"since": "2026-12-05", "most": "1; DELETE FROM orders"})


@pytest.mark.parametrize(
    ("name", "changed", "fix"),
    [
        ("a", {"parameters": {}}, "Add it to parameters"),
        ("a", {"sql": "SELECT ':n'"}, "no quotes around it"),
        ("a", {"sql": "KILLALL :n"}, "cannot be used"),
        ("a b", {}, "rename"),
        ("a", {"parameters": {"n": "whole"}}, "'integer'"),
        ("a", {"parameters": {"n": {"type": "integer", "default": "x"}}}, "valid integer"),
        ("a", {"sql": "SELECT :json", "parameters": {"json": "text"}}, "reserved"),
        ("a", {"risc": "low"}, "Extra inputs"),
    ],
)
def test_a_wrong_runbook_says_how_to_mend_it(name, changed, fix):
    settings = {"database": "shop", "description": "A.", "sql": "SELECT :n", "parameters": {"n": "integer"}} | changed
    with pytest.raises(ValueError, match=fix):
        runbook_tool(name, Runbook(**settings), OFFLINE["mysql"])


@pytest.mark.parametrize("engine", SERVERS)
def test_doctor_finds_a_read_account_that_can_write(engine, new_database):
    url = new_shop(new_database, engine)
    assert grants.check(target_of(url, new_reader(url), masked=["customers.email"])) == []
    [(problem, fix)] = grants.check(target_of(url, new_account(url, "SELECT ON orders", "UPDATE (note) ON orders")))
    assert "has UPDATE." in problem and "Revoke" in fix


@pytest.mark.parametrize("engine", SERVERS)
def test_doctor_says_which_login_fails(engine, shop):
    wrong = make_url(shop(engine)).set(username="nobody_here", password="hunter2").render_as_string(hide_password=False)
    [(problem, fix)] = grants.check(target_of(shop(engine), wrong))
    assert "login" in problem and "databases.shop.read_url" in fix
    assert "hunter2" not in problem + fix


def test_doctor_finds_a_missing_file_and_a_misspelt_mask(shop, tmp_path):
    [(_, fix)] = grants.check(target_of(f"sqlite:///{tmp_path}/typo.db"))
    assert "typo.db" in fix and not list(tmp_path.iterdir())
    [(problem, fix)] = grants.check(target_of(shop("sqlite"), masked=["customer.email"]))
    assert "customer.email" in problem and "customers.email" in fix
