"""Rehearse, the bound, and the finished card: what a change really does, beyond its preview."""

from unittest.mock import ANY

import pytest

from tests.scenarios.test_privacy import MASKED, everything_in_slack
from tests.support.world import TYPED_ADD_TEN

BY_CHANCE = "sql UPDATE orders SET note = 'picked' WHERE id IN (SELECT id FROM orders ORDER BY random() LIMIT 1)"
LEDGER_RULE = '[[approvals.rules]]\nname = "the ledger"\ntable = "ledger"\n'
SWEEPING = """
from foureyes_tools import Outcome, Preview, guarded

@guarded()
def sweep() -> Preview:
    return Preview("Sweep")

swept = Outcome("Swept.", notes=["Old logs were only counted."], no_undo="It swept too much to keep.")
sweep.apply(lambda approved: swept)
sweep.undo(lambda approved: "Put back.")
"""


def with_ledger(world, contact="NULL"):
    world.sql(
        "CREATE TABLE ledger (customer INTEGER, amount INTEGER, contact VARCHAR(80))",
        f"""CREATE TRIGGER keep_ledger AFTER UPDATE ON customers FOR EACH ROW
           BEGIN INSERT INTO ledger VALUES (NEW.id, NEW.balance + 7000, {contact}); END""",
    )
    return world


def rehearse(world, card, by=None):
    world.click(by or world.approver, card, "Rehearse")
    return world.slack.current(card)


def untouched(world):
    return world.balances() == [100, 200, 300] and world.sql("SELECT * FROM ledger") == []


def test_a_plain_change_keeps_a_plain_card(world):
    card = world.start().mention(TYPED_ADD_TEN).card

    done = world.approve(card)

    assert card.buttons == ["Approve", "Edit", "Reject", "Cancel"]
    assert done.blocks[1:4] == [{**each, "block_id": ANY} for each in card.blocks[1:4]]
    assert (done.table, "really" in done.text) == (card.table, False)


def test_the_finished_card_shows_what_triggers_did(world):
    thread = with_ledger(world).start().mention(TYPED_ADD_TEN)
    assert "7110" not in thread.card.text

    card = world.approve(thread.card)

    assert "7110" in card.text and "ledger: insert 1 row by a trigger" in card.text


@pytest.mark.parametrize("rehearsing", ["always", "never"])
def test_a_masked_value_that_a_trigger_copies_stays_masked(small_world, rehearsing):
    world = with_ledger(small_world, "NEW.email").start(f'{MASKED}\ndatabases.shop.rehearse = "{rehearsing}"')

    card = world.approve(world.mention(TYPED_ADD_TEN).card)

    assert "contact=(masked)" in card.text
    assert "secret.example" not in everything_in_slack(world)


def test_real_rows_that_do_not_fit_are_attached_once(small_world):
    world = with_ledger(small_world)
    world.sql(f"INSERT INTO customers (id, balance) VALUES {', '.join(f'({n}, {n})' for n in range(10, 50))}")
    thread = world.start().mention("sql UPDATE customers SET balance = balance + 1")

    world.click(world.requester, world.approve(thread.card), "Undo")

    shown, real = [file for each in thread.messages for file in each.files]
    assert ("7050" in shown.content, "7050" in real.content, real.name in thread.card.text) == (False, True, True)


def test_a_scripts_checking_query_is_on_the_record_and_in_the_requesters_dm(small_world):
    world = small_world.start()
    thread = world.dm(f"{TYPED_ADD_TEN}; SELECT sum(balance) AS total FROM customers")

    card = world.approve(world.posted_in("C0APPROVALS")[0])

    assert "total\n610" in card.text and "total\n610" in thread.card.text


def test_an_inexact_card_states_its_bound(small_world):
    world = small_world.start()

    card = world.mention(BY_CHANCE).card

    bound = world.preview(card).bound
    assert f"at most {bound} row" in card.text
    assert "picked" in str(world.approve(card).table)


def test_a_rehearsal_changes_nothing_and_policy_judges_its_rows(world):
    thread = with_ledger(world).start(f"{LEDGER_RULE}required = 2").mention(TYPED_ADD_TEN)
    assert world.needed(thread.card) == 1
    for outsider in (world.requester, world.bystander):
        assert world.request(rehearse(world, thread.card, by=outsider)).revision.number == 1
        assert world.refused(outsider) == "rehearse"

    card = rehearse(world, thread.card)

    assert untouched(world)
    assert (world.request(card).revision.number, world.needed(card), world.preview(card).rehearsed) == (2, 2, True)
    assert "7110" in card.text and "sequence" in card.text
    assert "Rehearse" not in card.buttons and "U0SECOND" in thread.last.pings
    assert [(each["person"], each["request"]) for each in world.audit("rehearsal")] == [("U0APPROVER", 1)]
    assert world.status(world.approve(world.approve(card), by=world.second)) == "applied"
    assert world.balances() == [110, 200, 300]


def test_a_rehearsal_that_shows_something_forbidden_ends_the_request(small_world):
    world = with_ledger(small_world).start(f'{LEDGER_RULE}kind = "insert"\ndeny = true')
    first = world.mention(TYPED_ADD_TEN).card

    card = rehearse(world, first)
    world.approve(first)

    assert (card.buttons, "the ledger" in card.text, untouched(world)) == ([], True, True)


def test_a_rehearsal_that_fails_says_why_on_the_card(small_world):
    world = with_ledger(small_world)
    world.sql("CREATE TRIGGER closed BEFORE INSERT ON ledger BEGIN SELECT RAISE(ABORT, 'the books are closed'); END")

    card = rehearse(world, world.start().mention(TYPED_ADD_TEN).card)

    assert "the books are closed" in card.text and world.request(card).revision.number == 1


@pytest.mark.parametrize("obstacle", ["freeze", "never"])
def test_nothing_is_rehearsed_during_a_freeze_or_against_the_setting(small_world, obstacle):
    world = with_ledger(small_world).start()
    offered = world.mention(TYPED_ADD_TEN).card
    if obstacle == "freeze":
        world.command("freeze", by=world.approver)
    else:
        world.start('databases.shop.rehearse = "never"').idle()

    card = rehearse(world, offered)

    assert ("Rehearse" in card.buttons, "7110" in card.text, world.audit("rehearsal")) == (False, False, [])


def test_always_rehearses_each_revision_but_not_during_a_freeze(small_world):
    world = with_ledger(small_world).start('databases.shop.rehearse = "always"')
    thread = world.mention(TYPED_ADD_TEN)
    assert "7110" in thread.card.text

    world.edit(thread.card, by=world.requester, sql="UPDATE customers SET balance = 5 WHERE id = 1")
    assert "7005" in thread.card.text
    world.command("freeze", by=world.approver)
    assert "7110" not in world.mention(TYPED_ADD_TEN).card.text

    assert (len(world.audit("rehearsal")), untouched(world)) == (2, True)
    world.command("unfreeze", by=world.approver)
    assert world.status(world.approve(thread.card)) == "applied"


def test_a_routine_on_postgres_is_rehearsed_applied_and_shown(world_on):
    world, raise_all = world_on("postgres"), "UPDATE customers SET balance = balance + 7000 WHERE id < 3"
    world.sql(f"CREATE PROCEDURE bonus() LANGUAGE plpgsql AS $$ BEGIN {raise_all}; END $$")
    first = world.start().mention("sql CALL bonus()").card

    card = rehearse(world, first)
    assert (first.table, [row[-1] for row in card.table[1:]]) == ([], ["7100", "7200"])
    assert world.balances() == [100, 200, 300]

    assert world.approve(card).table == card.table
    assert world.balances() == [7100, 7200, 300]


def test_what_only_running_it_showed_is_on_the_finished_card(small_world):
    module = small_world.folder / "sweeping.py"
    module.write_text(SWEEPING)
    world = small_world.start(f'tools.modules = ["{module}"]')

    card = world.approve(world.mention("call sweep").card)

    assert "Old logs were only counted." in card.text and "It swept too much to keep." in card.text
    assert card.buttons == []
