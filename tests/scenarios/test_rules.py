"""Rules, quorums, expiry and freezes, from Slack."""

import threading
import time

import pytest
from sqlalchemy import NullPool, create_engine

from foureyes.approvals.repository import Repository
from foureyes_graphs import prompts
from tests.support.model import call, held
from tests.support.world import APPROVALS, OPS, change, delete, query

UPDATE = "sql UPDATE customers SET balance = 0 WHERE id = 1"
LENIENT = '[[approvals.rules]]\ntable = "customers"\nrequired = 0\n'


def test_a_quorum_counts_distinct_people_and_the_card_names_the_rule(world):
    world.start('[[approvals.rules]]\nname = "big deletes"\nkind = "delete"\nmin_rows = 2\nrequired = 2')
    thread = world.command("sql DELETE FROM orders WHERE customer_id = 1")
    assert "Needs 2 approvals" in thread.card.text
    assert "big deletes" in thread.card.text

    world.approve(thread.card)
    world.approve(thread.card)

    assert (world.refused(world.approver), world.request(thread.card).revision.voters) == ("approve", ["U0APPROVER"])
    assert len(world.sql("SELECT id FROM orders")) == 3
    done = world.request(world.approve(thread.card, by=world.second))
    assert (done.status, done.revision.voters) == ("applied", ["U0APPROVER", "U0SECOND"])
    assert "<@U0APPROVER>, <@U0SECOND>" in thread.card.text
    assert world.sql("SELECT id FROM orders") == [(12,)]


def test_one_rejection_ends_a_request_and_an_edit_is_judged_again(small_world):
    world = small_world.start("[[approvals.rules]]\nmin_rows = 2\nrequired = 2")
    thread = world.command(UPDATE)
    assert world.needed(thread.card) == 1

    world.edit(thread.card, by=world.requester, sql="UPDATE customers SET balance = 0")
    world.approve(thread.card)
    assert (world.status(thread.card), world.needed()) == ("pending", 2)
    world.reject(thread.card, by=world.second)

    assert (world.status(thread.card), world.request().progress.decided_by) == ("rejected", "U0SECOND")
    assert world.balances() == [100, 200, 300]


def test_a_lenient_rule_never_carries_a_cascade_with_it(world):
    world.start(LENIENT)

    automatic, cascading = world.command(UPDATE), world.command("sql DELETE FROM customers WHERE id = 2")

    assert world.request(automatic.card).revision.terms.automatic
    assert "(rule 1)" in automatic.card.text
    assert automatic.card.buttons == ["Undo"]
    assert "Approve" in cascading.card.buttons
    assert world.balances() == [0, 200, 300]


def test_a_denied_request_gets_no_card_even_as_an_edit(small_world):
    world = small_world.start('[[approvals.rules]]\ntable = "orders"\nkind = "delete"\ndeny = true')

    for sql in ("DELETE FROM customers WHERE id = 1", "DROP TABLE orders", "REPLACE INTO orders VALUES (10, 1, 'x')"):
        thread = world.command(f"sql {sql}")
        assert ("(rule 1)" in thread.text, thread.cards) == (True, [])
    world.edit(world.command(UPDATE).card, sql="DELETE FROM orders")

    assert "(rule 1)" in world.told(world.approver).text
    assert [(each["action"], each["revision"]) for each in world.audit("refusal")[3:]] == [("edit", 1)]


def test_automatic_approval_has_a_budget_and_never_covers_what_is_inexact(world):
    world.start(f"approvals.automatic_rows_per_hour = 4\n{LENIENT}")
    everyone = "sql UPDATE customers SET balance = balance + 1"

    within, over, theirs = world.command(everyone), world.dm(everyone), world.command(everyone, by=world.bystander)
    inexact = world.command("sql CREATE INDEX by_name ON customers (name)")

    assert [world.status(each.card) for each in (within, over, theirs, inexact)] == ["applied", "pending"] * 2
    assert "budget of 4" in world.posted_in(APPROVALS)[0].text
    assert world.balances() == [102, 202, 302]


@pytest.mark.parametrize(("required", "stays"), [(1, True), (2, False)])
def test_a_dm_request_over_the_budget_stays_there_only_if_its_requester_can_decide(small_world, required, stays):
    limits = f"[approvals]\nself_approval = true\nrequired = {required}\nautomatic_rows_per_hour = 1"
    world = small_world.start(f"{limits}\n{LENIENT}")

    thread = world.dm("sql UPDATE customers SET balance = 0", by=world.approver)

    cards = thread.cards if stays else world.posted_in(APPROVALS)
    assert "budget" in world.request(cards[0]).revision.not_automatic
    assert bool(world.posted_in(APPROVALS)) != stays
    world.approve(cards[0])
    if not stays:
        world.approve(cards[0], by=world.second)
    assert world.balances() == [0, 0, 0]


def test_a_read_waits_only_where_a_rule_names_reads(world):
    world.start('[[approvals.rules]]\ntable = "customers"\nkind = "read"\n[[approvals.rules]]\nrequired = 2')
    world.model.script(query("SELECT note FROM orders"), query("SELECT name FROM customers"), "Listed.")

    thread = world.dm("list orders and customers")

    assert "three" in thread.text
    assert "Third" not in world.slack.transcript()
    card = world.approve(world.posted_in(APPROVALS)[0])
    assert ("Third" in thread.text, "Third" in card.text) == (True, False)
    assert "Third" in world.results_seen()[1]


def test_a_click_is_judged_by_the_policy_as_it_is_now(small_world):
    world = small_world.start()
    thread = world.command(UPDATE)

    world.start("approvals.required = 2")

    card = world.approve(thread.card)
    assert (world.status(card), world.needed(card)) == ("pending", 2)
    assert world.balances()[0] == 100


def test_apply_refuses_a_database_other_than_the_one_shown(small_world):
    world = small_world.start()
    thread = world.command(UPDATE)
    copy = world.folder / "copy.db"
    world.sql(f"VACUUM INTO '{copy}'")

    world.start(f'databases.shop.url = "sqlite:///{copy}"')
    card = world.approve(thread.card)

    assert (world.status(card), world.request().revision.number) == ("pending", 2)
    assert "copy.db" in card.text
    assert world.audit("outcome") == []


def test_a_request_is_chased_once_and_expires_across_a_restart(world, monkeypatch):
    # With the clock held, a slow restart cannot make the chase too late.
    stopped = time.time()
    monkeypatch.setattr(Repository.__init__, "__defaults__", (lambda: stopped,))
    world.start('approvals.expires = "3s"').store_cities()
    world.model.script(delete("Beijing"), "Nobody approved it.")
    thread = world.mention("delete Beijing")
    card = world.slack.versions(thread.card)[0]

    world.start()
    world.slack.wait_for(lambda: thread.last.fallback.endswith("Nobody approved it."), 60)

    assert (world.status(thread.card), world.results_seen()) == ("expired", [prompts.EXPIRED])
    assert len([each for each in thread.messages if "still waits" in each.text]) == 1
    world.approve(card)
    assert (world.refused(world.approver), world.audit("vote")) == ("approve", [])
    assert "Beijing" in world.cities()
    assert len(world.audit("expiry")) == 1


def test_the_chase_calls_those_who_have_not_voted(small_world, monkeypatch):
    world = small_world.start('[approvals]\nrequired = 2\nexpires = "6s"')
    stopped = world.approvals.requests.clock()
    monkeypatch.setattr(world.approvals.requests, "clock", lambda: stopped)
    thread = world.command(UPDATE)
    world.approve(thread.card)

    chase = world.slack.wait_for(lambda: [each for each in thread.messages if "still waits" in each.text], 60)

    assert [each.pings for each in chase] == [{"U0SECOND"}]


def test_a_freeze_holds_every_write_and_unfreeze_asks_again(world):
    world.start(LENIENT.replace("customers", "orders"))
    thread = world.command(UPDATE)
    world.command("freeze")
    assert ("<@U0APPROVER>" in world.told(world.requester).text, world.audit("freeze")) == (True, [])

    world.command("freeze", by=world.approver)
    world.start(LENIENT.replace("customers", "orders"))
    automatic = world.command("sql DELETE FROM orders WHERE id = 12")

    assert world.status(world.approve(thread.card)) == world.status(automatic.card) == "frozen"
    assert world.command("sql SELECT 1 AS one").last.table == [["one"], ["1"]]
    assert "frozen" in world.requester.open_home().text

    world.command("unfreeze", by=world.second)

    assert (world.balances()[0], len(world.sql("SELECT id FROM orders"))) == (100, 3)
    for each in (thread, automatic):
        asked = world.request(each.card)
        assert (asked.status, asked.revision.number, "frozen" in asked.revision.asks_again) == ("pending", 2, True)
        world.approve(each.card)
    assert (world.balances()[0], len(world.sql("SELECT id FROM orders"))) == (0, 2)
    assert [entry["person"] for entry in world.audit("freeze") + world.audit("unfreeze")] == ["U0APPROVER", "U0SECOND"]


def test_a_freeze_stops_a_write_that_has_begun(small_world, monkeypatch):
    world, begun, frozen = small_world.start(), threading.Event(), threading.Event()
    tool = world.approvals.tools["change_database"]
    run = tool.run
    monkeypatch.setattr(tool, "run", lambda *arguments: (begun.set(), frozen.wait(30), run(*arguments))[-1])
    world.model.script(change("UPDATE customers SET balance = 0 WHERE id = 1"))
    thread = world.mention("empty it")
    world.approver.click(thread.card, "Approve")
    assert begun.wait(30)

    world.approver.command(thread.channel, "freeze")
    world.until(lambda: world.audit("freeze"))
    frozen.set()
    world.idle()

    assert world.status(thread.card) == "frozen"
    assert world.balances()[0] == 100


def test_a_connection_can_be_killed_during_a_freeze(world_on):
    world = world_on("mariadb")
    world.start().command("freeze", by=world.approver)
    victim = create_engine(world.shop_url, poolclass=NullPool).connect()
    number = victim.exec_driver_sql("SELECT CONNECTION_ID()").scalar()
    world.model.script(call("kill_connection", database="shop", connection_id=number), "Killed.")

    assert world.status(world.approve(world.mention("kill it").card)) == "applied"

    world.until(lambda: not world.sql(f"SELECT id FROM information_schema.processlist WHERE id = {number}"))
    victim.invalidate()


def test_a_freeze_does_not_wait_behind_its_threads_turn(small_world):
    world, reply = small_world.start(LENIENT), threading.Event()
    world.model.script(held(reply, change("UPDATE customers SET balance = 0 WHERE id = 1")))
    asked = world.requester.mention(OPS, "empty it")
    world.until(lambda: world.model.requests)

    world.approver.mention(OPS, "freeze", asked.ts)
    world.until(lambda: world.audit("freeze"))
    reply.set()
    world.idle()

    assert world.balances()[0] == 100


def test_a_preview_is_no_way_round_a_rule_on_reading(small_world):
    rules = '[[approvals.rules]]\ntable = "orders"\nkind = "read"\ndeny = true\n'
    world = small_world.start(f'{rules}[[approvals.rules]]\ntable = "customers"\nkind = "read"')

    denied, guarded = world.command("sql DELETE FROM orders"), world.command("sql UPDATE customers SET name = 'X'")

    assert "forbids reading" in denied.text
    assert ("Third" in guarded.text, "Third" in world.posted_in(APPROVALS)[0].text) == (False, True)


def test_a_card_promises_no_undo_that_policy_forbids_and_triggers_need_people(small_world):
    world = small_world.start(f'{LENIENT}[[approvals.rules]]\ntable = "orders"\nkind = "delete"\ndeny = true')
    world.sql("CREATE TRIGGER sweep AFTER UPDATE ON customers BEGIN DELETE FROM orders; END")

    insert, update = world.command("sql INSERT INTO orders VALUES (20, 1, 'x')").card, world.command(UPDATE).card
    assert "forbids" in world.preview(insert).no_undo and world.preview(insert).no_undo in insert.text
    assert world.status(update) == "pending" and "triggers" in world.request(update).revision.not_automatic
