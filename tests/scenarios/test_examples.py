"""The flight and data-check examples, set up as their docstrings say."""

import re
import sys
from pathlib import Path
from textwrap import dedent

import pytest

from foureyes_tools import Approved, Drifted, ToolError, asked_by
from tests.scenarios.api.support import API, Program
from tests.support.model import call
from tests.support.world import APPROVALS

EXAMPLES = Path(__file__).parents[2] / "examples"
TRAVEL = (
    """INSERT INTO flights VALUES ('XY100', 'PEK-SHA', '2027-03-04 08:00', 20000, 5),
       ('XY200', 'PEK-SHA', '2027-03-04 12:00', 24550, 1), ('XY300', 'PEK-SHA', '2027-03-04 21:00', 15000, 9),
       ('XY400', 'PEK-SHA', '2027-03-05 08:00', 9000, 0), ('XY900', 'PEK-LHR', '2027-03-04 09:00', 100, 9)""",
    "INSERT INTO bookings VALUES ('AAA111', 'U0REQUESTER', 'XY100', 20000), ('BBB222', 'U0BYSTANDER', 'XY100', 20000)",
)


@pytest.fixture
def install(monkeypatch):
    engines = []

    def start(world, name, *rows, more=""):
        source = (EXAMPLES / f"{name}.py").read_text()
        world.sql(*re.findall(r"CREATE TABLE .*;", source), *rows)
        monkeypatch.setenv(re.search(r"\w+_URL", source)[0], world.shop_url)
        rule = dedent(re.search(r"( +\[\[approvals.rules]]\n(?: +\S.*\n)+)", source)[1])
        world.start(f'tools.modules = ["{EXAMPLES / name}.py"]\n{more}\n{rule}')
        engines.extend(each for each in vars(sys.modules[f"foureyes_own_{name}"]).values() if hasattr(each, "pool"))
        return world

    yield start
    for engine in engines:
        if hasattr(engine, "dispose"):
            engine.dispose()


def booked(world):
    return world.sql("SELECT flight, cents FROM bookings WHERE reference = 'AAA111'")[0]


def test_a_traveller_confirms_their_own_rebooking_at_the_fare_that_was_shown(world, install):
    install(world, "flights", *TRAVEL, more="[approvals]\nrequired = 2")
    rebook = call("rebook_flight", reference="aaa111", flight="XY300")
    world.model.script(call("my_flights"), call("other_flights", reference="AAA111"), rebook, "You are on XY200.")
    thread = world.dm("I need a later flight")
    assert "50.00 refunded" in thread.card.text
    assert not re.search("BBB222|XY400|XY900", thread.text)

    world.edit(thread.card, by=world.requester, flight="XY200")
    assert ("45.50 to pay" in thread.card.text, thread.card.table[-1]) == (True, ["fare", "200.00", "245.50"])
    world.sql("UPDATE flights SET cents = 26000 WHERE code = 'XY200'")
    world.approve(thread.card, by=world.requester)
    assert ("60.00 to pay" in thread.card.text, booked(world)) == (True, ("XY100", 20000))
    world.approve(thread.card, by=world.requester)

    assert (booked(world), world.sql("SELECT cents FROM charges")) == (("XY200", 26000), [(6000,)])
    assert world.sql("SELECT seats FROM flights WHERE code <= 'XY200' ORDER BY code") == [(6,), (0,)]
    assert world.posted_in(APPROVALS) == []


def test_nobody_else_rebooks_or_confirms_for_a_traveller(small_world, install):
    world = install(small_world, "flights", *TRAVEL, more=API)
    assert "no booking" in world.mention("call rebook_flight reference=AAA111 flight=XY300", by=world.approver).text
    thread = world.mention("call rebook_flight reference=AAA111 flight=XY300")
    assert thread.card.pings == {"U0REQUESTER"}
    for other in (world.approver, world.bystander):
        world.approve(thread.card, by=other)
    assert booked(world) == ("XY100", 20000)

    program = Program(world)
    world.after(lambda: program.call("rebook_flight", reference="AAA111", flight="XY200"))
    world.approve(world.posted_in(world.requester.dm_channel)[-1], by=world.requester)
    assert booked(world) == ("XY200", 24550)


def test_a_rebooking_charges_once_and_never_oversells(small_world, install):
    world = install(small_world, "flights", *TRAVEL)
    tool, permissions = world.approvals.tool("rebook_flight"), []
    for user, reference in (("U0REQUESTER", "AAA111"), ("U0BYSTANDER", "BBB222")):
        arguments = {"reference": reference, "flight": "XY200"}
        with asked_by(user):
            permissions.append((Approved(reference, tool.preview(arguments), requester=user), arguments))

    assert tool.run(*permissions[0]) == tool.run(*permissions[0])
    with pytest.raises(Drifted):
        tool.run(*permissions[1])

    assert world.sql("SELECT reference, cents FROM charges") == [("AAA111", 4550)]


def test_cases_are_edited_before_they_run_and_the_report_is_replayed_alone(world, install):
    install(world, "data_check", "INSERT INTO customers VALUES (4, NULL, 'first@secret.example', -5)")
    drafted = "name is not null\nemail is not null\nemail is unique\nbalance >= 0"
    world.model.script(call("write_cases", table="customers"), call("run_cases", table="customers", cases=drafted))
    thread = world.mention("check the customers")
    assert (world.results_seen(), drafted in thread.card.text) == ([drafted], True)

    world.edit(thread.card, by=world.requester, cases="nmae is not null")
    assert "no column nmae" in thread.card.text
    cases = " Email IS UNIQUE\r\n\nbalance<250.5\nname in First, Second, Third\nname is not null"
    world.edit(thread.card, by=world.requester, cases=cases)
    assert world.sql("SELECT * FROM case_results") == []
    report = call("report_cases", run=world.approvals.requests.get(1).revision.receipt_key)
    world.model.script(report, "Three cases fail.")
    world.approve(thread.card, by=world.requester)
    (table,) = (each.table for each in thread.messages if "cases passed" in each.text)
    assert [row[2] for row in table[1:]] == ["2", "1", "0", "1"]
    before = world.results_seen()
    assert f"run {world.approvals.requests.get(1).revision.receipt_key}" in before[1]

    world.sql("DELETE FROM customers WHERE id = 4")
    thread.mention("history")
    world.model.script("Again: three cases fail.")
    again = world.click(world.requester, thread.last, "Replay last step")

    assert (again.cards, again.messages[0].table, world.results_seen()) == ([], table, before)
    assert [each["tool"] for each in world.audit("query")] == ["write_cases", "report_cases", "report_cases"]
    assert world.sql("SELECT count(*) FROM case_results") == [(4,)]


def test_what_is_no_case_is_refused_before_there_is_a_card(small_world, install):
    tool = install(small_world, "data_check").approvals.tool("run_cases")
    for table, cases in (("customers", " "), ("nope", "id > 0"), ("customers", "name > 0"), ("customers", "id = id")):
        with pytest.raises(ToolError, match="Nothing ran"):
            tool.preview({"table": table, "cases": cases})


@pytest.mark.parametrize("example", sorted(EXAMPLES.glob("*.py")), ids=lambda path: path.stem)
def test_an_example_uses_only_the_public_api(example):
    assert set(re.findall(r"(?m)^(?:from|import) (foureyes\S*)", example.read_text())) == {"foureyes_tools"}
