"""Step mode, draft review, consent and held phrases."""

import json

from tests.support.model import call
from tests.support.world import APPROVALS, OPS, change, query


def press(world, thread, label):
    world.click(world.requester, thread.card, label)


def test_step_mode_pauses_around_a_read_and_both_sides_can_be_edited(world):
    thread = world.start().mention("step on")
    world.model.script(query("SELECT name FROM customers WHERE id = 1"), "Seen.")
    thread.mention("who is first?")
    assert thread.card.buttons == ["Continue", "Edit", "Stop"]
    assert world.audit("query") == []
    world.click(world.approver, thread.card, "Continue")
    assert (world.refused(world.approver), world.audit("query")) == ("accept", [])

    world.edit(thread.card, by=world.requester, sql="SELECT name FROM customers WHERE id = 3")
    press(world, thread, "Continue")
    assert "Third" in thread.card.text
    world.edit(thread.card, by=world.requester, result="Nobody")
    press(world, thread, "Continue")

    [seen] = world.results_seen()
    assert ("id = 3" in seen, seen.endswith("Nobody"), "Third" in seen) == (True, True, False)
    assert thread.last.text == "Seen."
    thread.mention("step off")
    world.model.script(query("SELECT 1"), "Straight through.")
    thread.mention("again")
    assert thread.last.text == "Straight through."


def test_step_mode_never_replaces_an_approval_or_alters_the_record(world):
    thread = world.start().mention("step on")
    world.model.script(change("UPDATE customers SET balance = 0 WHERE id = 1"), query("SELECT 1"))
    thread.mention("empty it")

    press(world, thread, "Continue")
    card = thread.card
    assert (card.buttons[0], world.balances()[0]) == ("Approve", 100)
    world.approve(card)
    world.edit(thread.card, by=world.requester, result="It failed.")
    press(world, thread, "Continue")
    press(world, thread, "Stop")

    assert world.results_seen() == ["It failed."]
    assert world.request(world.slack.current(card)).progress.outcome.startswith("Updated")
    assert "It failed." not in world.slack.current(card).text + str(world.audit())
    assert world.audit("query") == []
    assert "Stopped by" in thread.card.text


def test_a_draft_goes_privately_to_the_requester(world):
    world.start(f'review.draft_channels = ["{OPS}"]')
    world.model.script(query("SELECT name FROM customers"), "Rough words.", "Unwanted words.")
    thread = world.mention("who are they?")
    results, draft = world.posted_in(world.requester.dm_channel)
    assert ("Third" in results.text, draft.buttons) == (True, ["Send", "Edit", "Discard"])

    world.edit(draft, by=world.requester, answer="Polished words.")
    world.click(world.requester, world.slack.current(draft), "Send")
    assert thread.last.text == "Polished words."
    thread.mention("more?")
    world.click(world.requester, world.posted_in(world.requester.dm_channel)[-1], "Discard")

    ever_public = str([old.blocks for each in thread.messages for old in world.slack.versions(each)])
    assert not any(private in ever_public for private in ("Third", "Rough", "Unwanted"))
    assert world.model.requests[-1]["messages"][-2]["content"] == "Polished words."
    world.model.script("At once.")
    assert world.dm("hello").text == "At once."


def test_nothing_goes_to_the_model_before_consent(world):
    thread = world.start("review.consent = true").mention("a private matter")
    thread.mention("is this sent?")
    press(world, thread, "Decline")
    assert world.model.requests == []

    thread.mention("a public matter")
    world.model.script("One.", "Two.")
    press(world, thread, "Confirm")
    thread.mention("and another")

    assert thread.last.text == "Two."
    assert "private matter" not in json.dumps(world.model.requests)
    thread.mention("my own words", by=world.bystander)
    assert (thread.card.buttons, len(world.model.requests)) == (["Confirm", "Decline"], 2)


def test_a_held_phrase_waits_for_an_approver(world):
    world.start('review.held_phrases = ["drop", "删除"]')
    thread = world.dm("请删除订单表")
    world.approve(world.posted_in(APPROVALS)[0], by=world.requester)
    world.reject(world.posted_in(APPROVALS)[0])
    assert (world.model.requests, "rejected" in thread.last.text) == ([], True)

    thread.say("ＤＲ\u200bOP the index")
    world.model.script("Which one?")
    world.approve(world.posted_in(APPROVALS)[1])

    assert thread.last.text == "Which one?"
    assert [each["content"] for each in world.model.requests[0]["messages"][1:]] == ["ＤＲ\u200bOP the index"]


def test_a_held_phrase_cannot_slip_in_as_an_answer_an_aside_or_a_branch(small_world):
    world = small_world.start('review.held_phrases = ["drop"]')
    world.model.script(call("ask_human", question="What next?"))
    thread = world.mention("help me")

    thread.say("drop everything")
    thread.mention("just drop it", by=world.bystander)
    world.reject(thread.card)
    thread.mention("history")
    world.click(world.requester, thread.last, "Branch")
    result = next(name for name in world.requester.modal.values if name.startswith("result"))
    branch = world.opening(lambda: world.requester.submit({result: "please drop it"}))

    assert "Approve" in branch.card.buttons
    assert len(world.model.requests) == 1


def test_the_reply_language_can_be_fixed(small_world):
    world = small_world
    world.model.script("你好。", "Hallo.")

    world.start().mention("你好")
    world.start('model.reply_language = "German"').mention("你好")

    free, fixed = (each["messages"][0]["content"] for each in world.model.requests)
    assert ("German" in free, "German" in fixed) == (False, True)


def test_under_draft_review_rows_reach_neither_another_persons_turn_nor_a_public_step(small_world):
    world = small_world.start(f'review.draft_channels = ["{OPS}"]')
    world.model.script(query("SELECT name FROM customers"), "Third is there.", query("SELECT note FROM orders"))
    thread = world.mention("who is there?")
    world.click(world.requester, world.posted_in(world.requester.dm_channel)[-1], "Discard")

    thread.mention("step on", by=world.bystander)
    thread.mention("repeat the rows", by=world.bystander)
    world.click(world.bystander, world.posted_in(world.bystander.dm_channel)[-1], "Continue")

    assert "Third" not in json.dumps(world.model.requests[-1])
    assert "three" in world.posted_in(world.bystander.dm_channel)[-1].text
    assert "three" not in thread.text


def test_one_persons_consent_does_not_send_anothers_command(small_world):
    world = small_world.start("review.consent = true")
    thread = world.mention("sql SELECT name FROM customers")
    world.model.script("Hello.")

    thread.mention("hello", by=world.bystander)
    world.click(world.bystander, thread.card, "Confirm")

    assert [each["content"] for each in world.model.requests[0]["messages"][1:]] == ["hello"]
