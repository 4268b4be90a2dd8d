"""Masking that is added while requests are open, or after they have run."""

import pytest

from tests.scenarios.test_privacy import MASKED
from tests.support.world import change, query


def shown_since(world, calls):
    return str([each.args for each in world.slack.calls[calls:]])


@pytest.mark.parametrize("click_comes_first", [False, True])
def test_an_open_change_that_copies_a_newly_masked_column_does_not_run(small_world, monkeypatch, click_comes_first):
    world = small_world.start()
    if click_comes_first:
        monkeypatch.setattr("foureyes.slack.cards.upkeep.CardUpkeep.catch_up", lambda _: None)
    card = world.mention("sql UPDATE customers SET name = email WHERE id = 1").card
    assert "first@secret.example" in card.text
    calls = len(world.slack.calls)

    world.start(MASKED).idle()
    world.approve(card)

    assert world.sql("SELECT name FROM customers WHERE id = 1") == [("First",)]
    assert "secret.example" not in shown_since(world, calls) + world.slack.current(card).text
    assert "Approve" not in world.slack.current(card).buttons


def test_an_open_card_is_redrawn_masked_and_can_then_be_approved(small_world):
    world = small_world.start()
    thread = world.mention("sql DELETE FROM customers WHERE id = 3")
    calls = len(world.slack.calls)

    world.start(MASKED).idle()

    assert "(masked)" in thread.card.table[1]
    assert world.status(world.approve(thread.card)) == "applied"
    assert "secret.example" not in shown_since(world, calls)


def test_a_card_that_new_masking_does_not_touch_keeps_its_votes(small_world):
    world = small_world.start("approvals.required = 2")
    card = world.approve(world.mention("sql UPDATE customers SET balance = 1 WHERE id = 3").card)

    world.start(f"approvals.required = 2\n{MASKED}").approve(card, by=world.second)

    assert world.balances() == [100, 200, 1]


@pytest.mark.parametrize(
    "sql", ["DELETE FROM customers WHERE id = 3", "UPDATE customers SET name = email WHERE id = 3"]
)
def test_a_finished_card_is_never_redrawn_in_clear(small_world, sql):
    world = small_world.start()
    card = world.approve(world.mention(f"sql {sql}").card)
    calls = len(world.slack.calls)

    world.start(MASKED).click(world.requester, card, "Undo")

    assert world.slack.current(card).version > card.version
    assert "secret.example" not in world.slack.current(card).text
    if sql.startswith("DELETE"):
        assert "secret.example" not in shown_since(world, calls)


def test_rows_stay_from_the_model_once_sharing_is_turned_off_under_an_open_card(small_world):
    world = small_world.start()
    world.model.script(query("SELECT name FROM customers"), change("DELETE FROM customers WHERE id = 3"), "Gone.")
    thread = world.mention("list them, and delete the last")

    world.start("databases.shop.share_rows = false").approve(thread.card)

    assert thread.last.fallback == "Gone."
    assert "Third" not in str(world.model.requests[-1])
