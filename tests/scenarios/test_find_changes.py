"""`changes` and `find_changes` through Slack, the model and the API."""

from pathlib import Path

import pytest

from foureyes.slack.commands import Invocation, Mistake, Parser
from tests.formats.record import SETTINGS
from tests.formats.test_formats import opened
from tests.scenarios.api.support import API, Program
from tests.support.model import call
from tests.support.servers import run_sql
from tests.support.world import APPROVALS, SHOP

NOTE = "sql UPDATE orders SET note = '<!channel> late' WHERE id = 10"


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("changes orders", {"table": "orders"}),
        ("Changes SHOP orders #42", {"table": "orders", "key": "#42"}),
        ("changes shop.orders a=1, b=2?", {"table": "shop.orders", "key": "a=1, b=2"}),
        ("changes \"Order Lines\" 'New York'", {"table": '"Order Lines"', "key": "'New York'"}),
        ("changes orders 42 before 17", {"table": "orders", "key": "42", "before": 17}),
        ("changes shop 42", {"table": "shop", "key": "42"}),
        ("changes to the orders table since Monday?", None),
        ("changes look good", None),
        ("changes orders today", None),
    ],
)
def test_the_command_is_told_from_a_sentence(typed, meant):
    expected = meant and Invocation("find_changes", {"database": "shop", **meant})
    assert Parser({}, {"shop": None}).parse(typed) == expected


@pytest.mark.parametrize("typed", ["changes", "changes orders 42", "changes shop", "changes everywhere orders"])
def test_among_several_databases_one_must_be_named_with_a_table(typed):
    assert isinstance(Parser({}, {"shop": None, "crm": None}, rollouts={"everywhere": None}).parse(typed), Mistake)


def test_a_change_asked_for_in_private_is_found_without_its_words_and_calls_nobody(small_world):
    world = small_world.start()
    world.dm(NOTE.replace("sql", "call change_database database=shop reason=confidential sql=", 1))
    card = world.approve(world.posted_in(APPROVALS)[-1])
    world.model.script(call("find_changes", database="shop", table="orders", key=10), "Requester did.")

    listed = world.command("changes orders 10", by=world.bystander).last
    world.mention("who changed order 10?")

    assert all(each in listed.text for each in ("by Requester", "by Approver", "one → <!channel> late"))
    assert f"/archives/{APPROVALS}/p{card.ts.replace('.', '')}" in str(listed.blocks)
    assert "confidential" not in str(listed.blocks) and "<@" not in str(listed.blocks)
    assert "approved by Approver" in world.results_seen()[0]
    assert [entry["tool"] for entry in world.audit("query")] == ["find_changes"] * 2


@pytest.mark.parametrize(
    "settings",
    [
        '[databases.shop]\nusers = ["U0REQUESTER"]',
        '[databases.shop]\nchannels = ["C0APPROVALS"]',
        '[tools.users]\nquery_database = ["U0REQUESTER"]',
        '[[approvals.rules]]\nkind = "read"\ntable = "orders"\ndeny = true',
        '[[approvals.rules]]\ntool = "query_database"\ntable = "orders"\nrequired = 1',
    ],
    ids=["users", "channels", "tool's users", "denied read", "approved read"],
)
def test_whatever_holds_back_a_read_today_holds_this_back(small_world, settings):
    world = small_world.start()
    world.approve(world.command(NOTE).card)
    world.start(settings)

    thread = world.command('changes main."ORDERS" 10', by=world.bystander)

    assert "late" not in thread.text
    if "required" in settings:
        world.approve(thread.card)
        assert "one → <!channel> late" in thread.text


def test_each_database_of_a_rollout_has_its_own_changes(small_world, new_database):
    other = new_database("sqlite")
    run_sql(other, *SHOP, "UPDATE orders SET note = 'uno' WHERE id = 10", "DELETE FROM orders WHERE id = 11")
    world = small_world.start(
        f'[databases.other]\nurl = "{other}"\nusers = ["everyone"]\n[rollouts.both]\nstages = [["shop"], ["other"]]'
    )
    world.approve(world.command("sql both UPDATE orders SET note = 'x' WHERE customer_id = 1").card)

    assert "uno → x" in world.command("changes other orders 10").text
    assert "two → x" in world.command("changes shop orders 11").text
    assert "Request 1" not in world.command("changes other orders 11").text


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_request_of_format_1_is_found(store, new_database, server, tmp_path):
    with opened(Path(__file__).parents[1] / "formats/1" / store, new_database, server, tmp_path) as (world, _, _):
        world.start(SETTINGS).idle()

        listed = world.command("changes orders 11").text

        assert "Deleted this row, by cascade" in listed and "note = two" in listed
        assert "Request 1" not in world.command("changes orders 12").text


def test_a_program_finds_changes_over_http_and_mcp_and_gets_no_value_that_is_not_shared(small_world):
    world = small_world.start(API)
    world.approve(world.command(NOTE).card)
    asked, program = {"database": "shop", "table": "orders", "key": 10}, Program(world)
    body = {"tool": "find_changes", "arguments": asked}

    found = program.send("POST", "/api/v1/calls", json=body).json()["result"]

    assert found == program.mcp("find_changes", **asked)["result"]
    [change] = (dict(zip(found["columns"], row, strict=True)) for row in found["rows"])
    assert (change["request"], change["approved by"]) == ("1", "Approver") and "late" in change["values"]
    world.start(API + "[databases.shop]\nshare_rows = false")
    withheld = program.send("POST", "/api/v1/calls", json=body).text
    assert "late" not in withheld and "Approver" in withheld
