"""What becomes of words that are typed while the agent waits for something."""

import json
import threading

import pytest

from foureyes.approvals import decisions
from foureyes.conversations.prompts import Prompts
from foureyes_graphs.prompts import ASKED_MEANWHILE
from tests.scenarios.test_memory import last_sent
from tests.support.model import call, held, status
from tests.support.world import ADD_TEN, APPROVALS, OPS, TYPED_ADD_TEN, Thread, change, query

HELD = 'review.held_phrases = ["drop"]'
DRAFTS = f'review.draft_channels = ["{OPS}"]'


def ask(question):
    return call("ask_human", question=question)


def break_off_once(monkeypatch, owner, name, *, committed):
    """The job is then repeated from its start, as after a crash."""
    real = getattr(owner, name)

    def broken(*arguments):
        monkeypatch.setattr(owner, name, real)
        if committed:
            real(*arguments)
        raise RuntimeError("broken off")

    monkeypatch.setattr(owner, name, broken)


def test_a_new_dm_never_answers_a_question_in_a_channel(small_world):
    world = small_world.start()
    world.model.script(ask("Which city?"), "In private.", "Thanks.")
    thread = world.mention("what's the weather?")

    assert world.dm("something private").text == "In private."
    assert "private" not in thread.text
    thread.say("London")
    assert world.results_seen() == ["London"]


@pytest.mark.parametrize("where", ["mention", "dm"])
def test_a_message_typed_before_the_question_is_not_its_answer(small_world, where):
    world, thought = small_world.start(), threading.Event()
    world.model.script(held(thought, ask("Delete them all?")), "About that.", "Thanks.")
    world.patient = False
    thread = getattr(world, where)("tidy the orders")
    world.until(lambda: world.model.requests)

    thread.mention("yes, that table")
    world.slack.wait_delivered()
    world.patient = True
    world.after(thought.set)

    assert thread.last.text == "About that."
    thread.say("no")
    assert world.results_seen() == ["no"]
    heard = [each["content"] for each in world.model.requests[-1]["messages"] if "that table" in each["content"]]
    assert heard == [ASKED_MEANWHILE.format(question="yes, that table")]


def test_a_second_quick_dm_does_not_answer_the_next_question(small_world):
    world, thought = small_world.start(), threading.Event()
    world.model.script(ask("Which city?"), held(thought, ask("Delete it?")), "Something else.")
    thread = world.dm("tidy the weather")
    world.patient = False
    world.slack.delay("users.info", 0.3)
    world.start()

    world.dm("London")
    world.slack.wait_delivered()
    second = world.dm("yes")
    world.slack.wait_delivered()
    world.after(thought.set)
    world.until(lambda: second.messages)

    assert "Delete it?" in thread.last.text
    assert second.text == "Something else."


def test_a_statement_edited_in_step_mode_is_marked_for_the_approver(small_world):
    world = small_world.start()
    thread = world.mention("step on")
    world.model.script(change(ADD_TEN, reason="a harmless bonus"))
    thread.mention("add ten")

    world.edit(thread.card, by=world.requester, sql="UPDATE customers SET balance = 9999")
    world.click(world.requester, thread.card, "Continue")

    assert "Approve" in thread.card.buttons
    assert world.request(thread.card).revision.edited_by == "U0REQUESTER" and "edited" in thread.card.text
    assert "harmless" not in thread.card.text


@pytest.mark.parametrize("ending", ["reject", "cancel"])
def test_a_held_answer_that_does_not_pass_leaves_the_rest_of_its_turn(small_world, ending):
    world = small_world.start(HELD)
    world.model.script(change(ADD_TEN), ask("What next?"), "Yes.")
    thread = world.mention("add ten")
    world.approve(thread.card)
    thread.say("drop everything")

    world.reject(thread.card) if ending == "reject" else thread.mention("cancel")
    thread.mention("did you add it?")

    assert "add ten" in last_sent(world)
    assert (world.status(), world.results_seen()[0].startswith(world.request().progress.outcome)) == ("applied", True)
    assert "drop" not in last_sent(world)


def test_a_turn_that_is_cancelled_after_an_answer_is_remembered(small_world):
    world = small_world.start()
    world.model.script([ask("Why?"), change(ADD_TEN)], "No.")
    thread = world.mention("add ten")
    thread.say("a birthday")

    thread.mention("cancel")
    thread.mention("did you add it?")

    assert world.results_seen()[0] == "a birthday"


@pytest.mark.parametrize("correction", ["I meant the old one", "no, drop the old one"])
def test_a_correction_joins_the_held_message(small_world, correction):
    world = small_world.start(HELD)
    thread = world.mention("drop the index")
    first = thread.card

    thread.mention(correction)
    world.approve(first)

    assert world.model.requests == []
    assert correction in thread.card.text
    world.model.script("Which?")
    world.approve(thread.card)
    assert world.model.requests[0]["messages"][-1]["content"] == f"drop the index\n{correction}"


def test_a_correction_joins_a_held_answer(small_world):
    world = small_world.start(HELD)
    world.model.script(ask("What next?"), "Fine.")
    thread = world.mention("help me")
    thread.say("drop it")

    thread.mention("the index, that is")
    world.approve(thread.card)

    assert world.results_seen() == ["drop it"]
    assert world.model.requests[-1]["messages"][-1]["content"] == "the index, that is"


def test_a_held_dm_is_corrected_under_either_of_its_messages_and_only_by_its_author(small_world):
    world = small_world.start(HELD)
    thread = world.dm("drop the index")
    [card] = world.posted_in(APPROVALS)
    under_card = Thread(world, APPROVALS, card.ts)
    world.model.script("A side answer.", "Which?")

    thread.say("the old one")
    under_card.mention("on orders")
    under_card.mention("and all tables", by=world.bystander)
    world.approve(world.slack.current(card))

    assert world.model.requests[-1]["messages"][-1]["content"] == "drop the index\nthe old one\non orders"
    assert thread.last.text == "Which?"


def test_a_reply_under_an_old_draft_reaches_its_successor_and_never_the_channel(small_world):
    world = small_world.start(DRAFTS)
    world.model.script("Long.", "Shorter.", "Shortest.", "Between us.")
    thread = world.mention("who are they?")
    [draft] = world.posted_in(world.requester.dm_channel)
    under_draft = Thread(world, draft.channel, draft.ts)

    under_draft.say("shorter")
    under_draft.say("shorter still")
    assert "Shorter." in last_sent(world)
    world.click(world.requester, world.posted_in(draft.channel)[-1], "Send")
    under_draft.say("a private remark")

    assert (thread.last.text, under_draft.last.text) == ("Shortest.", "Between us.")


@pytest.mark.parametrize("where", ["under the draft", "in the thread"])
def test_words_about_a_draft_make_a_new_draft(small_world, where):
    world = small_world.start(DRAFTS)
    world.model.script("A long and rough answer.", "Short.", "Heard.")
    thread = world.mention("who are they?")
    [draft] = world.posted_in(world.requester.dm_channel)

    (thread if where == "in the thread" else Thread(world, draft.channel, draft.ts)).mention("make it shorter")

    assert "A long and rough answer." in last_sent(world)
    assert "make it shorter" in last_sent(world)
    [again] = [each for each in world.posted_in(draft.channel) if "Send" in each.buttons]
    world.click(world.requester, again, "Send")
    assert thread.last.text == "Short."
    thread.mention("what was said?", by=world.bystander)
    assert [each["content"] for each in world.model.requests[-1]["messages"][1:-1]] == ["who are they?", "Short."]


def test_a_new_dm_below_a_draft_shows_it_to_the_model_and_leaves_it_open(small_world):
    world = small_world.start(DRAFTS)
    world.model.script(
        query("SELECT name FROM customers"), "Third is there, at length.", "Shorter.", "Heard.", "Heard."
    )
    thread = world.mention("who are they?")
    draft = world.posted_in(world.requester.dm_channel)[-1]

    private = world.dm("make it shorter")

    assert "Third is there, at length." in last_sent(world)
    assert (private.text, "shorter" in thread.text.lower()) == ("Shorter.", False)
    assert "Send" in world.slack.current(draft).buttons
    world.start(f"{DRAFTS}\ndatabases.shop.share_rows = false").model.requests.clear()
    private.say("again")
    world.dm("and again")
    assert "Third" not in json.dumps(world.model.requests)


def test_a_draft_is_kept_from_others_and_from_held_phrases(small_world):
    world = small_world.start(f"{DRAFTS}\n{HELD}")
    world.model.script(query("SELECT name FROM customers"), "Third is there.", "Soon.")
    thread = world.mention("who are they?")
    draft = world.posted_in(world.requester.dm_channel)[-1]

    Thread(world, draft.channel, draft.ts).say("drop the last name")
    thread.mention("any news?", by=world.bystander)

    assert "held phrase" in world.slack.transcript()
    assert "who are they?" in last_sent(world)
    assert "Third" not in last_sent(world)
    assert "drop" not in json.dumps([each["messages"][1:] for each in world.model.requests]) + thread.text
    assert "Send" in world.slack.current(draft).buttons


@pytest.mark.parametrize(("setting", "cause"), [("review.consent = true", "consent"), (HELD, "held phrase")])
def test_a_side_question_that_may_not_reach_the_model_is_told_why(small_world, setting, cause):
    world = small_world.start(setting)
    thread = world.mention(TYPED_ADD_TEN)

    thread.mention("does that drop anything?", by=world.bystander)

    assert cause in thread.last.text
    assert world.model.requests == []
    assert "Approve" in thread.card.buttons


def test_a_busy_model_spends_none_of_the_hourly_quota(world):
    world, thought = world.start("model.concurrency = 1\nlimits.model_calls_per_hour = 1"), threading.Event()
    world.model.script(held(thought, "Slow."), status(429, retry_after=600), "At last.")
    world.patient = False
    world.mention("first", by=world.bystander)
    world.until(lambda: world.model.requests)
    thread = world.mention("second")
    world.until(lambda: thread.messages)
    world.patient = True
    world.after(thought.set)

    world.click(world.requester, thread.last, "Retry")
    world.click(world.requester, thread.last, "Retry")

    assert thread.last.text == "At last."
    thread.mention("third")
    assert "limits.model_calls_per_hour" in thread.last.text


def test_settings_drop_and_add_fields_for_another_server(small_world):
    world = small_world
    refused = 'model = { name = "gpt-5", extra_fields = { max_tokens = 9 } }'
    assert "max_completion_tokens" in world.start(refused).mention("hello").text
    world.model.script("Hello.")

    world.start("""
        [model]
        name = "gpt-5"
        drop_fields = ["max_tokens", "temperature"]
        extra_fields = { max_completion_tokens = 4096 }""")

    assert world.mention("hello").text == "Hello."
    assert world.model.requests[-1]["max_completion_tokens"] == 4096


@pytest.mark.parametrize("committed", [False, True])
def test_a_correction_that_is_broken_off_joins_the_message_once(small_world, monkeypatch, committed):
    world = small_world.start(HELD)
    thread = world.mention("drop the index")
    break_off_once(monkeypatch, decisions, "correct", committed=committed)

    thread.mention("the old one")
    world.model.script("Which?")
    world.approve(thread.card)

    assert world.model.requests[0]["messages"][-1]["content"] == "drop the index\nthe old one"


@pytest.mark.parametrize("committed", [False, True])
def test_a_redraft_that_is_broken_off_makes_one_new_draft(small_world, monkeypatch, committed):
    world = small_world.start(DRAFTS)
    world.model.script("A long and rough answer.", "Short.")
    thread = world.mention("who are they?")
    break_off_once(monkeypatch, Prompts, "send_back", committed=committed)

    thread.mention("make it shorter")

    [again] = [each for each in world.posted_in(world.requester.dm_channel) if "Send" in each.buttons]
    assert ("Short." in again.text, last_sent(world).count("make it shorter")) == (True, 1)


def test_the_same_correction_typed_twice_is_taken_twice(small_world):
    world = small_world.start(HELD)
    thread = world.mention("drop the index")

    thread.mention("and the next")
    thread.mention("and the next")

    assert thread.card.text.count("and the next") == 2
