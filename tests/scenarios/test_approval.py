"""From asking to a card, a decision and the agent's answer."""

import threading

from foureyes_graphs import prompts
from tests.support.model import call, held
from tests.support.world import APPROVALS, BEIJING, CITIES, Thread, delete


def test_a_delete_goes_from_slash_command_to_card_to_committed_row(world):
    world.start(socket=True).store_cities()
    world.model.script(delete("Beijing"), "Beijing's weather is deleted.")

    thread = world.command("Delete Beijing's weather")

    card = thread.card
    assert card.buttons == ["Approve", "Edit", "Reject", "Cancel"]
    assert {"U0APPROVER", "U0SECOND"} <= card.pings
    assert [row[:2] for row in card.table] == [["city_id", "city_name"], [str(BEIJING), "Beijing"]]
    assert "Delete Beijing's weather" in card.text
    assert world.cities() == CITIES

    card = world.approve(card)

    assert world.cities() == {"Shanghai", "London"}
    assert world.status(card) == "applied"
    assert "Approved by <@U0APPROVER>" in card.text
    assert card.buttons == ["Undo"]
    assert thread.last.fallback == "Beijing's weather is deleted."


def test_the_card_shows_the_outcome_while_the_model_is_still_writing(world):
    world.start().store_cities()
    summary = threading.Event()
    world.model.script(delete("Beijing"), held(summary, "Deleted."))
    thread = world.mention("delete Beijing")

    world.approver.click(thread.card, "Approve")

    world.slack.wait_for(lambda: "Done." in thread.card.text)
    assert "Beijing" not in world.cities()
    world.slack.wait_for(lambda: thread.ts in world.slack.working)
    summary.set()
    world.idle()
    assert [each.fallback for each in thread.messages[1:]] == ["Deleted."]


def test_a_card_from_a_dm_goes_to_the_approvals_channel(world):
    world.start().store_cities()
    world.model.script(delete("北京"), "已删除北京的天气。")

    thread = world.dm("删除北京的天气")

    [card] = world.posted_in(APPROVALS)
    assert "删除北京的天气" in card.text
    assert (world.request(thread.card).audience, "<#C0APPROVALS>" in thread.card.text) == ("approvers", True)
    assert thread.card.buttons == ["Edit", "Cancel"]
    world.approve(card)
    assert world.status(thread.card) == "applied"
    assert thread.last.fallback == "已删除北京的天气。"
    assert "Beijing" not in world.cities()


def test_a_risky_call_after_a_safe_one_still_waits(world):
    world.start().store_cities()
    world.model.script([call("query_weather_from_db", city_name="London"), delete("Beijing")], "Done.")

    thread = world.mention("show London and delete Beijing")

    assert [row[1] for row in thread.messages[0].table] == ["city_name", "London"]
    assert "Approve" in thread.card.buttons
    assert world.cities() == CITIES
    world.approve(thread.card)
    assert len(world.results_seen()) == 2


def test_of_two_risky_calls_one_is_rejected_and_one_approved(world):
    world.start().store_cities()
    world.model.script([delete("Beijing"), delete("London")], "Kept Beijing, deleted London.")
    thread = world.mention("delete Beijing and London")
    assert len(thread.cards) == 1

    rejected = world.reject(thread.card, "still needed")
    world.approve(thread.card)

    assert world.cities() == {"Beijing", "Shanghai"}
    assert "Rejected by <@U0APPROVER>" in rejected.text
    assert "still needed" in rejected.text
    assert rejected.buttons == []
    first, second = world.results_seen()
    assert first == prompts.FEEDBACK.format(reason="still needed")
    assert world.request(thread.card).progress.steps[0].summary in second


def test_an_open_card_survives_a_restart(world):
    world.start().store_cities()
    world.model.script(delete("Beijing"), "Deleted.")
    thread = world.mention("delete Beijing")

    world.start()
    world.approve(thread.card)

    assert "Beijing" not in world.cities()
    assert thread.last.fallback == "Deleted."


def test_only_approvers_decide_and_refusals_are_private(small_world):
    world = small_world.start('approvals.approvers = ["U0APPROVER", "U0REQUESTER"]').store_cities()
    thread = world.command("call delete_weather_from_db city_name=Beijing")

    for label in ("Approve", "Edit", "Reject"):
        world.click(world.bystander, thread.card, label)
        assert world.bystander.modal is None
        assert world.refused(world.bystander) == label.lower()
        assert "<@U0APPROVER>" in world.told(world.bystander).text
    world.approve(thread.card, by=world.requester)

    assert "self_approval" in world.told(world.requester).text
    assert thread.messages == [thread.card]
    assert world.cities() == CITIES
    assert [entry["action"] for entry in world.audit("refusal")] == ["approve", "edit", "reject", "approve"]


def test_a_request_that_nobody_could_approve_says_so_at_once(small_world):
    world = small_world.start('approvals.approvers = ["U0REQUESTER"]').store_cities()
    world.model.script(delete("Beijing"), "That did not work.")

    thread = world.mention("delete Beijing")

    assert world.audit("request") == []
    assert "self_approval" in thread.text
    assert thread.cards == []


def test_with_self_approval_the_card_stays_in_the_dm(small_world):
    world = small_world.start('[approvals]\napprovers = ["U0REQUESTER"]\nself_approval = true').store_cities()

    thread = world.dm("call delete_weather_from_db city_name=Beijing")
    world.approve(thread.card, by=world.requester)
    theirs = world.dm("call delete_weather_from_db city_name=London", by=world.bystander)

    assert world.cities() == {"Shanghai", "London"}
    assert "Approve" not in theirs.card.buttons
    assert ["London" in card.text for card in world.posted_in(APPROVALS)] == [True]


def test_the_requester_cancels_without_the_model(world):
    world.start().store_cities()
    world.model.script([delete("Beijing"), delete("London")])
    thread = world.mention("delete Beijing and London")

    thread.mention("cancel", by=world.bystander)
    assert (world.refused(world.bystander), world.status(thread.card)) == ("cancel", "pending")
    thread.mention("cancel")

    assert (world.status(thread.card), world.request().progress.decided_by) == ("cancelled", "U0REQUESTER")
    assert "Cancelled by <@U0REQUESTER>" in thread.card.text
    assert len(thread.cards) == 1
    assert world.cities() == CITIES
    world.model.script("Nothing was deleted.")
    thread.mention("what happened?")
    assert world.results_seen() == [prompts.CANCELLED] * 2


def test_cancel_outside_the_thread_needs_a_number_only_if_several_are_open(small_world):
    world = small_world.start().store_cities()
    first, second = (world.command(f"call delete_weather_from_db city_name={city}") for city in ("Beijing", "London"))

    world.command("cancel")
    assert (world.status(first.card), world.status(second.card)) == ("pending", "pending")
    assert "several" in world.told(world.requester).text
    world.command("cancel #2")
    assert ("Approve" in first.card.buttons, second.card.buttons) == (True, [])
    world.command("cancel")
    assert first.card.buttons == []
    world.command("cancel 99")
    assert "99" in world.told(world.requester).text


def test_a_question_under_an_open_card_is_answered_read_only(world):
    world.start().store_cities()
    world.model.script(delete("Beijing"))
    thread = world.mention("delete Beijing")
    card = thread.card
    world.model.script([call("query_weather_from_db", city_name="Beijing"), delete("London")], "One row.")

    thread.mention("how many rows is that?", by=world.approver)

    offered = {each["function"]["name"] for each in world.model.requests[-1]["tools"]}
    assert "query_database" in offered
    assert not offered & {"delete_weather_from_db", "change_database", "ask_human"}
    assert "Rows: 1" in world.results_seen()[0]
    assert "open request" in world.results_seen()[-1]
    assert thread.last.text == "One row."
    assert [each.text for each in thread.cards] == [card.text]
    world.model.script("Deleted.")
    world.approve(card)
    assert world.cities() == {"Shanghai", "London"}


def test_a_slow_question_under_a_card_does_not_delay_its_approval(small_world):
    world, reply = small_world.start().store_cities(), threading.Event()
    thread = world.command("call delete_weather_from_db city_name=Beijing")
    world.model.script(held(reply, "One row."))
    world.requester.mention(thread.channel, "how many rows?", thread.ts)
    world.until(lambda: world.model.requests)

    world.approver.click(thread.card, "Approve")

    world.slack.wait_for(lambda: "Done." in thread.card.text)
    reply.set()
    world.idle()


def test_an_approvals_channel_without_the_bot_is_reported_in_the_dm(small_world):
    world = small_world.start().store_cities()
    world.slack.add_channel(APPROVALS, "approvals", bot_is_member=False)

    thread = world.dm("call delete_weather_from_db city_name=Beijing")

    assert (world.status(thread.card), thread.card.buttons) == ("failed", [])
    assert "Invite" in thread.card.text


def test_a_question_under_a_card_in_the_approvals_channel_sees_the_card_but_not_the_dm(small_world):
    world = small_world.start().store_cities()
    world.model.script("Noted.", delete("Beijing"), "One row.", "Deleted.")
    world.dm("a private remark").say("delete Beijing")
    [card] = world.posted_in(APPROVALS)
    under = Thread(world, APPROVALS, card.ts)

    under.mention("how many rows is that?", by=world.approver)

    asked = world.model.requests[-1]
    assert "Rows: 1" in asked["messages"][-1]["content"]
    assert "private remark" not in str(asked)
    assert "delete_weather_from_db" not in [each["function"]["name"] for each in asked["tools"]]
    assert under.text == "One row."
    world.approve(card)
    assert "Approve" in world.opening(lambda: under.mention("undo")).card.buttons


def test_a_card_that_can_no_longer_be_edited_is_posted_again(small_world, monkeypatch):
    monkeypatch.setattr("foureyes.slack.progress._FIRST_SECONDS", 60)
    world = small_world.start().store_cities()
    thread = world.command("call delete_weather_from_db city_name=Beijing")
    world.slack.fail("chat.update", "edit_window_closed")

    world.approve(thread.card)

    stale, fresh = thread.cards
    assert ("Approve" in stale.buttons, world.status(fresh)) == (True, "applied")
