"""Only weather that was looked up is saved without approval."""

import json

from tests.scenarios.api.support import API, Program
from tests.support.model import call

SAVE = "insert_weather_to_db"


def values_in(text):
    return json.loads(text.partition(f"{SAVE}: ")[2].splitlines()[0])


def look_up(world, thread, place):
    world.model.script(call("get_weather", location=place), "There.")
    thread.mention(f"What is the weather in {place}?")
    return values_in(world.results_seen()[-1])


def is_automatic(world, thread, values):
    world.model.script(call(SAVE, **values), "Saved.")
    thread.mention("Save it")
    if waits := world.model.queue and "Approve" in thread.card.buttons:
        assert "no look-up here returned" in thread.card.text
        world.reject(thread.card)
    return not waits


def test_the_model_saves_only_what_one_look_up_in_its_conversation_returned(world):
    world.start().model.script("Hello.", "Hello.")
    thread, other = world.mention("hello"), world.mention("hello")
    beijing, paris = look_up(world, thread, "Beijing"), look_up(world, thread, "Paris")

    for altered in ({"temperature": 40}, {"description": "hail"}, {"temp_max": paris["temp_max"]}):
        assert not is_automatic(world, thread, beijing | altered)
    assert not is_automatic(world, other, beijing)
    assert world.cities() == set()

    assert is_automatic(world.start(), thread, {name: str(value) for name, value in beijing.items()})
    assert world.cities() == {"Beijing"}


def test_a_token_saves_only_what_its_owner_has_looked_up_within_a_day(small_world, monkeypatch):
    world = small_world.start(API)
    mine, theirs = Program(world), Program(world, by=world.bystander)
    tokyo, paris = (
        values_in(mine.call("get_weather", location=each).json()["result"]["text"]) for each in ("Tokyo", "Paris")
    )

    def status_of(program, values):
        number = world.after(lambda: program.call(SAVE, **values)).json()["id"]
        return program.get(number).json()["status"]

    assert status_of(theirs, tokyo) == status_of(mine, tokyo | {"feels_like": 0}) == "pending"
    assert status_of(mine, tokyo) == "applied"
    now = world.approvals.requests.clock()
    monkeypatch.setattr(world.approvals.requests, "clock", lambda: now + 25 * 3600)
    assert status_of(mine, paris) == "pending"
    assert world.cities() == {"Tokyo"}
