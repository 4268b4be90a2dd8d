"""From asking to a card, a decision and the agent's answer."""

import threading
from concurrent.futures import ThreadPoolExecutor

from tests.support.model import call, held
from tests.support.world import APPROVALS, BEIJING

ALL = {"Beijing", "Shanghai", "London"}


def delete(city):
    return call("delete_weather_from_db", city_name=city)


def test_a_delete_goes_from_slash_command_to_card_to_committed_row(world):
    world.start(socket=True).store_cities()
    world.model.script(delete("Beijing"), "Beijing's weather is deleted.")

    thread = world.command("Delete Beijing's weather")

    card = thread.card
    assert card.buttons == ["Approve", "Edit", "Reject"]
    assert {"U0APPROVER", "U0SECOND"} <= card.pings
    assert [row[:2] for row in card.table] == [["city_id", "city_name"], [str(BEIJING), "Beijing"]]
    assert "Delete Beijing's weather" in card.text
    assert world.cities() == ALL

    card = world.approve(card)

    assert world.cities() == {"Shanghai", "London"}
    assert "Done." in card.text
    assert "Approved by <@U0APPROVER>" in card.text
    assert card.buttons == ["Undo"]
    assert thread.last.text == "Beijing's weather is deleted."
