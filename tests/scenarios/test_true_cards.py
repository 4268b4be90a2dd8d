"""A card stays true, and a click has an answer, when the world around a request moves."""

from pathlib import Path

from sqlalchemy import make_url

from tests.support.world import TYPED_ADD_TEN


def test_votes_that_a_new_policy_makes_enough_can_run(small_world):
    world = small_world.start("approvals.required = 2")
    thread = world.mention(TYPED_ADD_TEN)
    world.approve(thread.card)
    world.start('approvals.approvers = ["U0APPROVER"]').idle()
    assert (world.status(), "once more" in thread.card.text) == ("pending", True)

    world.approve(thread.card)

    assert (world.balances()[0], world.request().revision.voters) == (110, [world.approver.id])


def test_a_card_does_not_say_that_its_undo_waits_for_a_decision_once_that_is_made(small_world):
    world = small_world.start()
    thread = world.mention(TYPED_ADD_TEN)
    undo = world.click(world.requester, world.approve(thread.card), "Undo")
    world.command("freeze", by=world.approver)

    world.approve(undo.card)

    assert (world.status(2), "waiting for a decision" in thread.card.text) == ("frozen", False)


def test_a_request_outlives_an_unfreeze_while_its_database_is_away(small_world):
    world, shop = small_world.start(), Path(make_url(small_world.shop_url).database)
    thread = world.mention(TYPED_ADD_TEN)
    world.command("freeze", by=world.approver)
    world.approve(thread.card)
    away = shop.rename(shop.with_suffix(".away"))

    world.command("unfreeze", by=world.approver)
    away.rename(shop)
    world.sql("UPDATE customers SET balance = 500 WHERE id = 1")

    assert "510" in world.approve(thread.card).text
    assert (world.status(), world.balances()[0]) == ("pending", 500)


def test_a_card_that_new_masking_fails_says_why_it_gives_no_reason(small_world):
    world = small_world.start()
    thread = world.mention("sql UPDATE customers SET name = email WHERE id = 1")

    world.start('databases.shop.masked = ["customers.email"]').idle()

    assert (world.status(), "masked now" in thread.card.text, "secret" in thread.card.text) == ("failed", True, False)
