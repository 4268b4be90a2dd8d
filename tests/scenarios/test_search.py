"""`search_web`, and Continue before a query leaves a conversation that has read data."""

import json

import pytest

from tests.scenarios.api.support import Program
from tests.support.model import call, say_and_call
from tests.support.search import FakeSearch
from tests.support.world import OPS, Thread, change, query

SEARCH = call("search_web", query="first@secret.example")


@pytest.fixture
def service():
    with FakeSearch() as fake:
        yield fake


def test_a_search_runs_at_once_until_rows_are_read_and_then_each_waits_for_its_requester(small_world, service):
    world = small_world.start(search=service)
    world.model.script(call("get_weather", location="Paris"), call("search_web", query="opening hours"), "Nine.")
    thread = world.mention("when does it open?")

    assert service.queries == ["opening hours"] and "Open from nine." in world.results_seen()[-1]
    drawn = json.dumps([each.blocks for each in thread.messages])
    assert "<https://shop.example/hours?day=1&amp;x=2|Opening hours (shop.example)>" in drawn

    world.model.script(say_and_call("", query("SELECT email FROM customers"), SEARCH))
    thread.mention("look the first customer up")
    assert "first@secret.example" in thread.card.text
    world.start(search=service)
    world.click(world.approver, thread.card, "Continue")
    assert world.edit(thread.card, by=world.requester, query="secret.example") == {}
    assert service.queries == ["opening hours"]

    world.model.script(call("search_web", query="second@secret.example"))
    world.click(world.requester, thread.card, "Continue")
    world.click(world.requester, thread.card, "Stop")
    assert service.queries == ["opening hours", "secret.example"]

    thread.mention("call search_web query=typed by hand")
    assert service.queries[2:] == ["typed by hand"] and "Open from nine." in thread.last.text


def test_a_preview_a_file_and_a_forgotten_result_count_as_read(small_world, service):
    world = small_world.start("model.history_characters = 50", search=service)

    world.model.script(change("DELETE FROM customers WHERE id = 3"), SEARCH, "I cannot now.")
    previewed = world.mention("delete the third")
    previewed.mention("who is that on the web?", by=world.bystander)
    world.model.script(SEARCH)
    world.reject(previewed.card)

    world.model.script(SEARCH)
    asked = world.after(lambda: world.requester.mention(OPS, "look them up", files={"leads.csv": b"name\nFirst\n"}))
    attached = Thread(world, OPS, asked.ts)

    forgotten = world.mention("sql SELECT email FROM customers")
    world.model.script(SEARCH)
    forgotten.mention("search for it")

    assert world.results_seen() == [] and service.queries == []
    assert all("Continue" in each.card.buttons for each in (previewed, attached, forgotten))


def test_a_token_gets_the_sources_as_text_and_a_rule_can_hold_its_search(small_world, service):
    world = small_world.start('api.users = ["U0REQUESTER"]', search=service)
    program = Program(world)

    assert "https://calendar.example/2027" in program.call("search_web", query="holidays").json()["result"]["text"]

    world.start('api.users = ["U0REQUESTER"]\n[[approvals.rules]]\ntool = "search_web"', search=service)
    assert Program(world, "second").call("search_web", query="held").status_code == 202
    assert service.queries == ["holidays"]

    world.start('tools.users.search_web = ["U0APPROVER"]')
    assert "search_web" not in world.approvals.tools
