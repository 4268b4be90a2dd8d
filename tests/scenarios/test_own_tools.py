"""Tools of one's own, from `[tools] modules`."""

from pathlib import Path

import pytest

from foureyes.settings import SettingsError
from tests.support.model import call
from tests.support.world import CITIES

EXAMPLE = Path(__file__).parents[2] / "examples" / "transfer.py"
TYPED = '''
from datetime import date
from decimal import Decimal
from pathlib import Path
from typing import Literal
from langchain_core.tools import tool
from foureyes_tools import Preview, guarded, read_only

LOG = Path(__file__).with_name("ran.txt")

@guarded(risk="high")
def plan(name: str, count: int, price: Decimal, urgent: bool, size: Literal["s", "l"], day: date,
         note: str | None = None):
    """Plan something."""
    return Preview(f"Plan {name}", after={"count": count, "note": note})

@plan.apply
def apply_plan(approved, **values):
    LOG.write_text(repr(values))
    if values["name"] == "crash":
        raise RuntimeError("token=hunter2")
    return "Planned."

@read_only
def ping(host: str) -> str:
    """Answer."""
    return f"{host} answers"

@tool
def restart(service: str) -> str:
    """Restart a service."""
    LOG.write_text(service)
    return "Restarted."

@tool
def uptime(service: str) -> str:
    """How long a service has run."""
    return "3 days"
'''


def with_module(world, source, more=""):
    (world.folder / "mine.py").write_text(source)
    return world.start(f'[tools]\nmodules = ["mine.py"]\n{more}')


def test_the_example_transfer_is_corrected_checked_for_drift_and_undone(world, monkeypatch):
    world.sql(
        *(line.strip() for line in EXAMPLE.read_text().splitlines() if "CREATE TABLE" in line),
        "INSERT INTO accounts VALUES ('operations', 10000), ('payroll', 0), ('savings', 0)",
    )
    monkeypatch.setenv("BANK_URL", world.shop_url)
    world.start(f'tools.modules = ["{EXAMPLE}"]')
    world.model.script(call("transfer", sender="operations", recipient="payroll", amount=50, memo="May"), "Sent.")
    thread = world.mention("send 50 to payroll")

    def cents():
        return [each for (each,) in world.sql("SELECT cents FROM accounts ORDER BY name")]

    assert set(world.edit(thread.card, amount="0.001")) == {"amount"}
    world.submit(world.approver, {"recipient": "savings", "amount": "62.34", "memo": "June"})
    assert thread.card.table[1:] == [["operations", "100.00", "37.66"], ["savings", "0.00", "62.34"]]
    world.sql("UPDATE accounts SET cents = 100 WHERE name = 'savings'")
    assert "savings is now 1.00" in world.approve(thread.card, by=world.second).text
    world.approve(thread.card, by=world.second)
    assert (cents(), world.sql("SELECT memo FROM transfers")) == ([3766, 0, 6334], [("June",)])

    world.approve(world.click(world.requester, thread.card, "Undo").card)

    assert cents() == [10000, 0, 100]


def test_a_signature_gives_the_schema_the_command_and_the_modal(world):
    with_module(world, TYPED)
    thread = world.command("call plan name=New York count=2 price=9.90 urgent=yes size=L day=2027-01-31")
    preview = world.preview(thread.card)
    assert preview.no_undo in thread.card.text
    assert not preview.exactly_once and "at most once" in thread.card.text

    world.click(world.requester, thread.card, "Edit")
    assert list(world.requester.modal.types.values()) == [
        *("plain_text_input", "number_input", "number_input"),
        *("static_select", "static_select", "datepicker", "plain_text_input"),
    ]
    world.submit(world.requester, {"urgent": "no", "size": "s", "day": "2027-02-01", "count": "3"})
    world.approve(thread.card)

    assert (world.folder / "ran.txt").read_text() == (
        "{'name': 'New York', 'count': 3, 'price': Decimal('9.90'), 'urgent': False, 'size': 's', "
        "'day': datetime.date(2027, 2, 1), 'note': None}"
    )
    world.model.script("Hello.")
    world.mention("hello")
    offered = {each["function"]["name"]: each["function"] for each in world.model.requests[0]["tools"]}
    assert offered["plan"]["parameters"]["properties"]["size"]["enum"] == ["s", "l"]
    assert world.command("call ping host=db1").text == "db1 answers"


def test_an_apply_step_that_raises_is_unknown_and_the_next_card_says_so(small_world):
    world = with_module(small_world, TYPED)
    command = "call plan name=crash count=2 price=1 urgent=no size=s day=2027-01-31"

    card = world.approve(world.command(command).card)

    assert world.status(card) == "unknown"
    assert "hunter2" not in world.slack.transcript()
    again = world.command(command).card
    assert world.request(again).revision.repeats == (1, "unknown") and "may already" in again.text


def test_a_langchain_tool_is_high_risk_unless_listed_and_built_ins_switch_off(world):
    with_module(world, TYPED, 'read_only = ["uptime"]\ndisabled = ["delete_weather_from_db"]').store_cities()

    assert world.command("call uptime service=web").text == "3 days"
    thread = world.command("call restart service=web")
    assert not (world.folder / "ran.txt").exists()
    world.approve(thread.card)
    assert (world.folder / "ran.txt").read_text() == "web"
    assert "no tool delete_weather_from_db" in world.dm("call delete_weather_from_db city_name=Beijing").text
    assert world.cities() == CITIES


@pytest.mark.parametrize(
    ("source", "said"),
    [
        ("x = 1\ndef broken(:\n", r"mine\.py, line 2: SyntaxError"),
        ("\n\nimport nonesuch\n", r"mine\.py, line 3: ModuleNotFoundError"),
        ("from foureyes_tools import *\n@read_only\ndef f(a): ...\n", r"mine\.py, line 2: .*type annotation"),
        ("from foureyes_tools import *\n@guarded()\ndef f(): ...\n", "f has no apply step"),
        ("from foureyes_tools import *\n@read_only\ndef get_weather(): ...\n", "Two tools are called get_weather"),
        ("from foureyes_tools import *\n@read_only\nasync def f(): yield\n", "line 2: .*without yield"),
        ("x = 1\n", "holds no tool"),
    ],
)
def test_a_broken_module_stops_start_up(small_world, source, said):
    with pytest.raises(SettingsError, match=said):
        with_module(small_world, source)


def test_the_docs_show_the_example_as_it_is():
    shown = (EXAMPLE.parents[1] / "docs" / "tools.md").read_text().split("```python\n")[1].split("```")[0]
    assert shown in EXAMPLE.read_text()
