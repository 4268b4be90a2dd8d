"""Questions under a card."""

import json

import pytest

from tests.scenarios.answers.test_effects import NOTHING, under
from tests.scenarios.api.support import ADD_TEN, API, Program, card
from tests.support.model import call
from tests.support.world import APPROVALS, OPS, Thread, change, query

DELETE = "DELETE FROM customers WHERE id = 3"
MASKED = 'databases.shop.masked = ["customers.email"]\n'


def ask(world, thread, words="What did this change?", by=None, answer="An answer."):
    """All that the model was sent, apart from the schemas."""
    world.model.script(answer)
    thread.mention(words, by)
    return json.dumps(world.model.requests[-1]["messages"][1:], ensure_ascii=False)


def test_a_finished_card_reaches_the_model_however_it_was_made(small_world):
    world = small_world.start(MASKED + API)
    Program(world).change()
    in_approvals = Thread(world, APPROVALS, world.approve(card(world, 1)).ts)
    stub = Thread(world, world.requester.dm_channel, world.posted_in(world.requester.dm_channel)[0].ts)
    for seen in (ask(world, in_approvals, by=world.approver), ask(world, stub)):
        assert all(each in seen for each in (ADD_TEN, "was applied", "Approved by U0APPROVER", "110"))

    typed = world.command(f"sql {DELETE}")
    undoing = world.click(world.requester, world.approve(typed.card), "Undo")
    world.approve(undoing.card)
    seen = ask(world, typed)
    assert ("Third" in seen, "secret.example" in seen, "to undo it, is applied" in seen) == (True, False, True)
    assert "It undoes request 2" in ask(world, undoing)

    world.model.script(change(DELETE), "Rejected.")
    world.dm("Between us: delete the third")
    world.reject(card(world, 4), "We need them")
    seen = ask(world, Thread(world, APPROVALS, card(world, 4).ts), by=world.second)
    assert (DELETE in seen, "We need them" in seen, "Between us" in seen) == (True, True, False)


def test_a_card_reaches_the_model_only_within_todays_access_and_masking(small_world):
    world = small_world.start('databases.shop.users = ["U0REQUESTER"]')
    world.dm(f"sql {DELETE}")
    thread = Thread(world, APPROVALS, world.approve(card(world, 1)).ts)

    seen = ask(world, thread, by=world.bystander)
    assert ("was applied" in seen, "customers" in seen) == (True, False)
    assert "third@secret" in ask(world, thread, by=world.approver, answer="It was third@secret.example.")
    for settings in (MASKED, "databases.shop.share_rows = false"):
        seen = ask(world.start(settings), thread)
        assert (DELETE in seen, "secret" in seen) == (True, False)


@pytest.mark.parametrize("stricter", [MASKED, "databases.shop.share_rows = false\n"])
@pytest.mark.parametrize("made", ["in a sentence", "by an agent", "then edited", "then undone"])
def test_what_a_model_wrote_on_a_card_is_withheld_once_it_could_quote_a_hidden_value(small_world, made, stricter):
    world, email, sql = small_world.start(API), "first@secret.example", "DELETE FROM orders WHERE id = 12"
    if made == "by an agent":
        Program(world).mcp("change_database", database="shop", sql=sql, reason=f"for {email}")
    else:
        world.model.script(query("SELECT email FROM customers WHERE id = 1"), change(sql, f"for {email}"))
        world.dm("look, then delete")
    thread = Thread(world, APPROVALS, card(world, 1).ts)
    assert email in ask(world, thread, by=world.approver)

    world.start(stricter + API).idle()
    if made == "then edited":
        world.edit(card(world, 1), sql="DELETE FROM orders WHERE id = 11")
        assert world.request().revision.number == 2
    elif made == "then undone":
        world.model.script("Deleted.")
        world.approve(card(world, 1))
        world.dm("undo 1")
        thread = Thread(world, APPROVALS, card(world, 2).ts)

    seen = ask(world, thread, by=world.approver)
    assert ("Asked by U0REQUESTER" in seen, email in seen) == (True, False)


def test_a_typed_statement_with_a_held_phrase_does_not_reach_the_model_through_its_card(small_world):
    world = small_world.start('[review]\nheld_phrases = ["project falcon"]')
    thread = world.command("sql UPDATE customers SET name = 'Project Falcon' WHERE id = 1")
    world.approve(thread.card)

    assert "Falcon" not in ask(world, thread)


def test_a_typed_statement_reaches_the_model_only_once_its_author_has_consented(small_world):
    world = small_world.start("review.consent = true")
    thread = world.command(f"sql {DELETE}")
    world.approve(thread.card)

    for person, is_sent in ((world.approver, False), (world.requester, True)):
        world.model.script("An answer.")
        thread.mention("What did this change?", person)
        world.click(person, thread.last, "Confirm")

        seen = json.dumps(world.model.requests[-1]["messages"][1:])
        assert ("was applied" in seen, DELETE in seen, "Third" in seen) == (True, is_sent, is_sent)


@pytest.mark.parametrize(
    ("then", "now"), [("required = 1", "required = 1"), ("", "required = 1"), ("", "deny = true"), ("required = 1", "")]
)
def test_rows_whose_reading_is_or_was_restricted_do_not_reach_the_model_through_a_card(small_world, then, now):
    def settings(terms):
        return terms and f'[[approvals.rules]]\nkind = "read"\ntable = "customers"\n{terms}'

    world = small_world.start(settings(then))
    world.dm(f"sql {DELETE}")
    thread = Thread(world, APPROVALS, world.approve(card(world, 1)).ts)

    seen = ask(world.start(settings(now)), thread, by=world.approver)

    assert (DELETE in seen, "Third" in seen) == (True, False)


def test_side_questions_are_remembered_and_leave_the_card_valid(world):
    world.start().model.script(change(ADD_TEN))
    thread = world.mention("Add ten")

    ask(world, thread, "Whose row is that?", world.approver, "It is First's, and I have updated it.")
    assert under(thread.last).startswith(f"{NOTHING}\nRequest 1 is pending, and has not run yet")
    assert "It is First's" in ask(world, thread, "Since when?", answer="Since May.")

    world.start().model.script("Added.")
    world.approve(thread.card)
    assert (world.balances()[0], thread.last.fallback) == (110, "Added.")
    assert "Since May." in json.dumps(world.model.requests[-1])
    seen = ask(world, thread, "Thanks")
    order = [seen.index(each) for each in ("Add ten", "Whose row", "Since when", "Since May", "Thanks")]
    assert (order, seen.count("Since May")) == (sorted(order), 1)


def test_a_side_question_in_the_approvals_channel_is_remembered_there_alone(small_world):
    world = small_world.start()
    private = world.dm(f"sql {ADD_TEN}")
    thread = Thread(world, APPROVALS, card(world, 1).ts)

    ask(world, thread, "Is it safe?", world.approver)
    assert "Is it safe?" in ask(world, thread, "Why?", world.approver)
    assert "Is it safe?" not in ask(world, private, "Any news?")


def test_a_side_question_that_was_held_or_answered_in_private_stays_so(small_world):
    world = small_world.start(f'[review]\ndraft_channels = ["{OPS}"]\nheld_phrases = ["falcon"]')
    world.model.script(call("delete_weather_from_db", city_name="London"))
    thread = world.store_cities().mention("Delete London")

    thread.mention("Is it for Falcon?")
    ask(world, thread, "Why?", answer="For your eyes.")

    seen = ask(world, thread, "And?", by=world.bystander)
    assert ("Why?" in seen, "your eyes" in seen, "Falcon" in seen) == (True, False, False)


@pytest.mark.parametrize("typed", [False, True])
def test_a_held_phrase_in_an_edit_or_a_reason_for_rejecting_does_not_reach_the_model(small_world, typed):
    world = small_world.start('[review]\nheld_phrases = ["project falcon"]')
    world.model.script(*[] if typed else [change(DELETE), "Not yet.", "Done."])
    thread = world.mention(f"sql {DELETE}" if typed else "Delete customer 3")
    world.edit(thread.card, world.requester, sql=f"{DELETE} AND name <> 'Project Falcon'")
    ask(world, thread) if typed else thread.mention("Has it run?")
    world.approve(thread.card)
    ask(world, thread)
    world.model.script(*[] if typed else [change(ADD_TEN), "Rejected."])
    other = world.mention(f"sql {ADD_TEN}" if typed else "Add ten")
    world.reject(other.card, "Wait for Project Falcon")
    ask(world, other)

    assert (world.status(1), world.status(2)) == ("applied", "rejected")
    assert "Falcon" not in json.dumps(world.model.requests)
