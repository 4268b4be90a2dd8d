"""A card holds all that its reader needs in order to act, and no more."""

import pytest

from tests.support.world import ADD_TEN, APPROVALS, TYPED_ADD_TEN, change

RUNBOOK = """
[runbooks.credit]
database = "shop"
description = "Credit a customer"
sql = "UPDATE customers SET balance = balance + 1 WHERE id = :id"
parameters = { id = "integer" }
"""


def line(card, start):
    return next(each for each in card.text.splitlines() if each.startswith(start))


def test_a_card_names_and_counts_only_those_whose_votes_count(small_world):
    world = small_world.start('[approvals]\nrequired = 2\napprovers = ["U0APPROVER", "U0SECOND", "U0REQUESTER"]')
    thread = world.mention(TYPED_ADD_TEN)
    assert "U0REQUESTER" not in line(thread.card, "Needs 2")

    world.edit(thread.card, sql="UPDATE customers SET balance = 5 WHERE id = 1")
    world.approve(thread.card)
    card = world.approve(thread.card, by=world.requester)

    assert "U0REQUESTER" not in line(card, "Approved so far")
    assert "1 more" in card.text
    assert world.status(world.approve(card, by=world.second)) == "applied"


@pytest.mark.parametrize("way", ["mention", "dm"])
def test_a_failed_edit_is_on_the_card_until_the_next_revision(small_world, way):
    world = small_world.start()
    thread = getattr(world, way)(TYPED_ADD_TEN)
    card = thread.card if way == "mention" else world.posted_in(APPROVALS)[0]

    world.edit(card, sql="UPDATE customers SET nonsense = 5 WHERE id = 1")

    assert "nonsense" in world.slack.current(card).text
    world.edit(world.slack.current(card), sql="UPDATE customers SET balance = 5 WHERE id = 1")
    assert "nonsense" not in world.slack.current(card).text


def test_the_requester_can_cancel_on_the_card_and_a_bystander_cannot(small_world):
    world = small_world.start()
    thread = world.mention(TYPED_ADD_TEN)

    world.click(world.bystander, thread.card, "Cancel")
    assert "Approve" in thread.card.buttons
    world.click(world.requester, thread.card, "Cancel")

    assert (world.status(thread.card), thread.card.buttons) == ("cancelled", [])


@pytest.mark.parametrize("by_model", [False, True])
def test_the_longest_reason_for_a_rejection_is_whole_on_the_card_and_in_the_ping(small_world, by_model):
    world = small_world.start()
    world.model.script(*([change(ADD_TEN), "Understood."] if by_model else []))
    thread = world.mention("add ten" if by_model else TYPED_ADD_TEN)
    reason = f"Because {'of this and that, ' * 165}the end."

    card = world.reject(thread.card, reason)

    assert reason in card.text
    (ping,) = [each for each in thread.messages if each.ts > card.ts and "U0REQUESTER" in each.pings]
    assert reason in ping.text and "Because of this" in ping.fallback


@pytest.mark.parametrize("number", ["9" * 20, "-" + "9" * 20, "9" * 400])
def test_a_huge_number_in_a_form_is_an_error_beside_its_field(small_world, number):
    world = small_world.start(RUNBOOK)
    world.command("call credit")

    assert list(world.submit(world.requester, {"id": number})) == ["id"]


@pytest.mark.parametrize("words", [f"call credit id={10**19}", f"call credit id={10**20}"])
def test_a_huge_number_in_a_command_is_no_fault(small_world, words):
    thread = small_world.start(RUNBOOK).mention(words)

    assert "fault" not in small_world.slack.transcript() and thread.cards == []


def test_a_card_for_a_repeated_change_does_not_speak_of_itself_as_past(small_world):
    world = small_world.start()
    world.approve(world.mention(TYPED_ADD_TEN).card)

    again = world.mention(TYPED_ADD_TEN).card

    assert "request 1" in again.text and "Before it ran" not in again.text
