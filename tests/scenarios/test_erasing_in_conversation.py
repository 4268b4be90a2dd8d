"""What a conversation goes on to do around an erasure, and what retention leaves of earlier requests."""

import json

import pytest

from foureyes.runtime.retention import Tidy
from tests.scenarios.test_erasing import CANARY, PHONE, erase, fill, slack_of, store_of
from tests.support.model import call

FIRST, SECOND = "DELETE FROM people WHERE id = 1", "DELETE FROM people WHERE id = 2"
REFUSED = "UPDATE people SET name = NULL WHERE id = 1"


def change(sql, **more):
    return call("change_database", database="shop", sql=sql, **more)


def leaks(world):
    places = {"Slack": slack_of(world), "model": json.dumps(world.model.requests), "store": store_of(world)}
    return [name for name, place in places.items() if CANARY in place or PHONE in place]


@pytest.fixture
def world(small_world):
    fill(small_world.shop_url, "sqlite")
    return small_world


def test_a_model_that_drops_keep_shows_no_row_until_the_erasure_has_run(world):
    world.start().model.script(erase(REFUSED), change(SECOND), change(FIRST, keep=None), "Rejected.")
    thread = world.mention("Erase person 1")
    world.reject(thread.card, "That is another person")
    world.reject(thread.card)
    world.model.script(call("change_in_batches", database="shop", sql=FIRST), change(SECOND), "Erased.")
    thread.mention("Try again")
    world.approve(thread.card)
    world.approve(thread.card)

    assert ["there is no undo" in each.text for each in thread.cards] == [True] * 4
    assert (world.sql("SELECT min(id) FROM people"), leaks(world)) == ([(3,)], [])

    world.model.script(change("UPDATE customers SET balance = 1 WHERE id = 1"))
    thread.mention("Now set a balance")
    assert "Can be undone" in thread.card.text


def test_an_edit_or_the_models_own_word_decides_what_carries_over(world):
    world.start().model.script(change(FIRST), change(SECOND), change("DELETE FROM people WHERE id = 3"))
    thread = world.mention("Delete person 1")
    world.edit(thread.card, world.requester, keep="nothing")
    world.reject(thread.card, "Person 2")
    assert "there is no undo" in thread.card.text

    world.edit(thread.card, world.requester, keep="undo")
    world.reject(thread.card, "Person 3")
    assert "Can be undone" in thread.card.text

    world.model.script(erase(REFUSED), change(FIRST, keep="undo"))
    assert "Can be undone" in world.mention("Delete person 1").card.text


def test_questions_claims_and_searches_about_an_erasure_find_no_value(world):
    world.start().model.script(erase(FIRST), "I cannot see the rows.", "Done. I erased person 1.")
    thread = world.mention("Erase person 1")
    thread.mention("Whose rows are those?", by=world.approver)
    assert "Request 1" in json.dumps(world.model.requests[-1])
    world.approve(thread.card)
    assert "request 1" in thread.last.text.lower()

    tables = ("people", "mailboxes", "phones", "trail", "unkeyed")
    world.model.script(*(call("find_changes", database="shop", table=each) for each in tables), "Found.")
    thread.mention("What did that change?")

    assert ["It kept no values" in each for each in world.results_seen()[-5:]] == [True] * 5
    assert "It kept no values" in world.command("changes people 1").text
    assert leaks(world) == []


def test_what_drift_and_errors_quoted_goes_with_the_previews(world):
    world.start('[retention]\nundo = "1ms"', model=False)
    drifted, refused = (world.command(f"sql {each}") for each in (FIRST, SECOND))
    world.sql(f"UPDATE people SET name = '{CANARY} moved' WHERE id = 1")
    world.approve(drifted.card)
    world.approve(drifted.card)
    world.sql(f"CREATE TRIGGER no BEFORE DELETE ON people BEGIN SELECT RAISE(ABORT, '{CANARY}'); END")
    world.sql("ALTER TABLE people DROP COLUMN password_hash")
    while "Approve" in refused.card.buttons:
        world.approve(refused.card)

    def quoting():
        found = world.stored("SELECT status, body FROM foureyes_requests ORDER BY id")
        return [(status, CANARY in body) for status, body in found]

    assert quoting() == [("applied", True), ("failed", True)]

    world.after(lambda: world.bot.jobs.add("9999999999:tidy", Tidy()))

    assert quoting() == [("applied", False), ("failed", False)]
    assert CANARY not in str(world.audit())
    assert world.approvals.requests.get(2).status == "failed"


@pytest.mark.parametrize(
    ("words", "more"),
    [
        ("Erase person 1", {}),
        ("按GDPR删除1号用户", {"keep": "undo"}),
        ("Supprime la personne 1 pour de bon", {"reason": "Right to erasure"}),
    ],
)
def test_words_that_ask_for_an_erasure_hold_for_the_models_first_call(world, words, more):
    world.start().model.script(change(FIRST, **more), "Erased.")

    card = world.approve(world.mention(words).card)

    assert "Undo" not in card.buttons
    assert (world.sql("SELECT min(id) FROM people"), leaks(world)) == ([(2,)], [])


def test_they_also_count_in_an_earlier_message_an_answer_or_a_reason_for_rejecting(world):
    world.start().model.script("Which person?", change(FIRST))
    world.mention("We have a GDPR request").mention("Number 1")
    world.model.script(call("ask_human", question="Why?"), change(FIRST))
    world.mention("Delete person 1").mention("She wants to be forgotten")
    world.model.script(change("DELETE FROM customers WHERE id = 1"), change(FIRST))
    world.reject(world.mention("Delete number 1").card, "No, erase person 1")

    assert [world.request(each).revision.arguments.get("keep") for each in (1, 3, 5)] == ["nothing"] * 3
    assert leaks(world) == []


def test_an_edit_to_undo_outweighs_the_words(world):
    world.start().model.script(change(FIRST), change(SECOND))
    thread = world.mention("Erase person 1")
    world.edit(thread.card, world.requester, keep="undo")
    world.reject(thread.card, "Person 2")

    assert "Can be undone" in thread.card.text


def test_the_card_names_a_keys_columns_once(world):
    world.sql(
        "CREATE TABLE seats (person_id INT REFERENCES people (id) ON DELETE CASCADE, seat INT, "
        "PRIMARY KEY (person_id, seat))",
        "INSERT INTO seats VALUES (1, 7), (2, 8)",
    )

    card = world.start().command("sql keep=nothing DELETE FROM people WHERE id < 4").card

    assert "id: 1, 2, 3" in card.text and "(person_id, seat): (1, 7), (2, 8)" in card.text
