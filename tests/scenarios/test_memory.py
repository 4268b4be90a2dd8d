"""What the model is sent again, and what a rewind may repeat."""

import json

import pytest

from tests.scenarios.test_conversations import save_what_was_fetched
from tests.support.model import call
from tests.support.world import change, query

EMAIL = "first@secret.example"
EMAILS = query("SELECT email FROM customers WHERE id = 1")
STRICTER = pytest.mark.parametrize(
    "stricter", ['databases.shop.masked = ["customers.email"]', "databases.shop.share_rows = false"]
)


def last_sent(world):
    return json.dumps(world.model.requests[-1]["messages"][1:], ensure_ascii=False)


def test_a_branch_does_not_save_old_weather_over_new_without_approval(small_world):
    world = small_world.start()
    world.model.script(call("get_weather", location="Beijing"), save_what_was_fetched, "Saved.")
    old = world.mention("save the weather in Beijing")
    world.sql("UPDATE weather SET temperature = 30")
    old.mention("history")
    world.model.script(save_what_was_fetched, "Saved again.")

    world.click(world.requester, old.last, "Branch")
    name, text = next(each for each in world.requester.modal.values.items() if each[0].startswith("result"))
    new = world.opening(lambda: world.requester.submit({name: f"As before. {text}"}))

    assert world.sql("SELECT temperature FROM weather") == [(30,)]
    assert (world.status(new.card), world.request(new.card).revision.repeats) == ("pending", (1, "applied"))
    world.approve(new.card)
    assert world.sql("SELECT temperature FROM weather") == [(21.5,)]


def test_a_write_that_a_rewind_meets_for_the_first_time_needs_approval_too(small_world):
    world = small_world.start("[[approvals.rules]]\nrequired = 0")
    world.model.script("Hello.", change("UPDATE customers SET balance = 1 WHERE id = 1"), "Done.")
    old = world.mention("hello")
    old.mention("history")

    new = world.click(world.requester, old.last, "Replay")

    assert world.balances()[0] == 100
    world.approve(new.card)
    world.model.script(change("UPDATE customers SET balance = 2 WHERE id = 1"), "Done.")
    new.mention("a new wish")
    assert world.balances()[0] == 2


@pytest.mark.parametrize("button", ["Replay", "Branch"])
def test_nobody_else_can_rewind_a_declined_message(small_world, button):
    world = small_world.start("review.consent = true")
    thread = world.mention("a private matter")
    world.click(world.requester, thread.card, "Decline")
    thread.mention("a public matter")
    world.model.script("One.", "Two.")
    world.click(world.requester, thread.card, "Confirm")
    thread.mention("history")
    listing = thread.last

    assert world.click(world.bystander, listing, button, 0) is None
    assert world.bystander.modal is None
    assert "consent" in world.told(world.bystander).text
    new = world.click(world.bystander, listing, "Replay", 1)
    world.click(world.bystander, new.card, "Confirm")

    assert new.last.text == "Two."
    assert "private matter" not in json.dumps(world.model.requests)


def test_a_command_is_not_replayed_into_anothers_consent(small_world):
    world = small_world.start("review.consent = true")
    thread = world.mention("sql SELECT 'a private matter'")
    thread.mention("history")

    assert world.click(world.bystander, thread.last, "Replay") is None
    assert "private matter" in world.click(world.requester, thread.last, "Replay").text


@STRICTER
def test_an_old_thread_keeps_its_rows_from_the_model_once_they_are_hidden(small_world, stricter):
    world = small_world.start()
    world.model.script(call("get_weather", location="Paris"), "Mild.", EMAILS, f"It is {EMAIL}.", f"Again: {EMAIL}.")
    world.model.script(change(f"UPDATE customers SET balance = 0 WHERE email = '{EMAIL}'"), "Emptied.")
    thread = world.mention("how warm is Paris?")
    for words in ("the first address?", "say it again", "empty that account"):
        thread.mention(words)
    world.approve(thread.card)
    world.start(stricter).model.requests.clear()
    world.model.script(query("SELECT count(*) AS fresh FROM orders"), "Three.")
    world.model.respond = lambda _: "Heard."

    thread.mention("how many orders?")
    thread.mention("and now?")
    assert all(kept in last_sent(world) for kept in ("Mild.", "the first address?", "applied", "fresh", "Three."))
    thread.mention("history")
    listing = thread.last
    world.click(world.requester, listing, "Replay", 3)
    world.click(world.requester, listing, "Branch", 1)
    name, text = next(each for each in world.requester.modal.values.items() if each[0].startswith("result"))
    world.submit(world.requester, {name: f"{text} More."})

    assert len(world.model.requests) == 5
    assert EMAIL not in json.dumps(world.model.requests)


@STRICTER
def test_a_turn_that_waits_while_rows_become_hidden_does_not_send_them(small_world, stricter):
    world = small_world.start()
    world.model.script(EMAILS, change("DELETE FROM orders WHERE id = 12", reason=f"for {EMAIL}"))
    thread = world.mention("look, then delete")
    world.start(stricter).idle()
    world.model.requests.clear()
    world.model.script("One row.", "Not deleted.")

    thread.mention("how many rows?")
    world.reject(thread.card, "keep that order")

    assert "keep that order" in world.results_seen()[-1]
    assert EMAIL not in json.dumps(world.model.requests)


def test_a_result_that_waits_in_step_mode_is_hidden_too(small_world):
    world = small_world.start()
    thread = world.mention("step on")
    world.model.script(EMAILS, "Seen.")
    thread.mention("the first address?")
    world.click(world.requester, thread.card, "Continue")

    world.start("databases.shop.share_rows = false").click(world.requester, thread.card, "Continue")

    assert thread.last.text == "Seen."
    assert EMAIL not in last_sent(world)


def test_a_thread_keeps_its_rows_while_nothing_more_is_hidden(small_world):
    world = small_world.start('databases.shop.masked = ["customers.email", "orders.note"]')
    world.model.script(query("SELECT name FROM customers"), "Three names.", "Still.")
    thread = world.mention("who is there?")

    world.start('databases.shop.masked = ["Customers.Email"]')
    thread.mention("again?")

    assert "Third" in last_sent(world)
