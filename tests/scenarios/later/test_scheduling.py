"""`run_at` and windows, through Slack, on a clock that the test sets."""

from datetime import datetime

import pytest
from playwright.sync_api import expect

from foureyes.approvals import applying
from foureyes.conversations import outcomes
from foureyes_tools import OutcomeUnknown
from tests.scenarios.api import support as api
from tests.scenarios.later.conftest import at
from tests.support.model import call
from tests.support.world import APPROVALS

RAISE = "UPDATE customers SET balance = balance + 1 WHERE id = 1"
BEFORE, AFTER = [100, 200, 300], [101, 200, 300]
WEEKEND = '[[approvals.rules]]\ntable = "customers"\nwindow = "Sat-Sun 02:00-05:00 Europe/Berlin"\n'


def ask(world, run_at, by=None, sql=RAISE):
    return world.mention(f'call change_database database=shop run_at="{run_at}" sql={sql}', by)


def waits_until(world, number=1):
    request = world.request(number)
    assert request.status == "scheduled"
    return request.progress.wait.until


def endings(thread):
    return [each for each in thread.messages if "Request 1: done" in each.text]


def test_it_runs_once_at_its_time_after_a_restart_and_neither_expires_nor_blocks_its_thread(world, clock):
    world.start()
    later = call("change_database", database="shop", sql=RAISE, run_at="2027-03-06T03:00:00+01:00")
    world.model.script(later, "It is scheduled.", "It ran.")
    thread = world.mention("raise the first balance on Saturday")
    assert f"<!date^{int(at('2027-03-06T02:00Z'))}^" in str(thread.card.blocks)

    card = world.approve(thread.card)

    assert (world.status(), world.balances(), card.buttons) == ("scheduled", BEFORE, ["Cancel"])
    assert "Sat 2027-03-06 02:00 UTC" in world.results_seen()[0]
    thread.mention("sql UPDATE orders SET note = 'x' WHERE id = 10")
    world.approve(thread.card)
    assert world.status(2) == "applied"

    world.start()
    clock.go_to(world, "2027-03-06T01:58Z")
    assert (world.status(), world.balances()) == ("scheduled", BEFORE)
    clock.go_to(world, "2027-03-06T02:00Z")

    assert (world.status(), world.balances()) == ("applied", AFTER)
    assert "Undo" in world.slack.current(card).buttons
    assert len(endings(thread)) == 1
    thread.mention("did it run?")
    assert outcomes.news_of(world.request()) in world.results_seen()[0] and "applied" in world.results_seen()[0]

    undo = world.click(world.requester, world.slack.current(card), "Undo")
    world.approve(undo.card)
    assert (world.balances(), len(endings(thread))) == (BEFORE, 1)


def test_a_time_without_an_offset_is_the_requesters_and_edit_has_a_picker(small_world, clock):
    world = small_world.start()
    person = world.slack.add_person("U0TOKYO", "Tokyo", tz="Asia/Tokyo")
    card = ask(world, "tomorrow 03:00", person).card
    assert "Thu 2027-03-04 03:00 Asia/Tokyo" in card.text

    world.click(person, card, "Edit")
    assert person.modal.types["run_at"] == "datetimepicker"
    assert person.modal.values["run_at"] == str(int(at("2027-03-03T18:00Z")))
    assert "past" in world.submit(person, {"run_at": datetime.fromisoformat("2027-03-02T10:00Z")})["run_at"]
    # "Tomorrow" is another day by now, and an edit of the statement must not read it again.
    clock.go_to(world, "2027-03-03T16:00Z")
    assert world.submit(person, {"sql": RAISE.replace("+ 1", "+ 2")}) == {}
    assert "Thu 2027-03-04 03:00 Asia/Tokyo" in world.slack.current(card).text

    assert world.edit(world.slack.current(card), person, run_at=int(at("2027-03-09T01:30Z"))) == {}
    world.approve(world.slack.current(card))
    assert waits_until(world) == at("2027-03-09T01:30Z")

    card = ask(world, "in 2 hours").card
    assert world.edit(card, world.requester, run_at=None) == {}
    world.approve(world.slack.current(card))
    assert world.balances() == AFTER


def test_a_time_that_cannot_be_kept_gets_no_card_and_says_why(small_world, clock):
    world = small_world.start()
    for run_at, cause in [
        ("2026-03-04T03:00", "it is now Wed 2027-03-03 12:00 UTC"),
        ("2037-03-04T03:00", "more than a year"),
        ("2027-03-04", "time of day"),
        ("03:00 Mars/Olympus", "not a time zone"),
    ]:
        thread = ask(world, run_at)
        assert (thread.cards, cause in thread.text) == ([], True), thread.text
    nowhere = world.slack.add_person("U0NOWHERE", "Nowhere", tz="")
    assert "time zone" in ask(world, "03:00", nowhere).text
    assert ask(world, "2027-03-04T03:00Z", nowhere).cards


def test_its_requester_or_an_approver_can_cancel_it_and_nobody_else(small_world, clock):
    world = small_world.start()
    threads = [ask(world, "18:00"), ask(world, "19:00")]
    first, second = (world.approve(each.card) for each in threads)

    world.click(world.bystander, first, "Cancel")
    assert world.status() == "scheduled"
    threads[0].mention("cancel")
    world.click(world.second, second, "Cancel")
    clock.go_to(world, "2027-03-03T19:00Z")

    assert (world.status(), world.status(2), world.balances()) == ("cancelled", "cancelled", BEFORE)
    assert threads[1].text.count("Request 2: cancelled") == 1


@pytest.mark.parametrize(
    ("meanwhile", "ending"),
    [
        (lambda world: world.sql("UPDATE customers SET balance = 7 WHERE id = 1"), "pending"),
        (lambda world: world.command("freeze", world.approver), "frozen"),
        (lambda world: world.start('[[approvals.rules]]\ntable = "customers"\ndeny = true'), "failed"),
        (lambda world: world.start("[approvals]\nrequired = 2"), "pending"),
        (lambda world: world.start('[databases.shop]\nusers = ["U0SECOND"]'), "failed"),
        (lambda world: world.start(WEEKEND), "scheduled"),
    ],
    ids=["drift", "freeze", "denied", "quorum", "access", "window"],
)
def test_everything_is_checked_again_when_its_time_comes(small_world, clock, meanwhile, ending):
    world = small_world.start()
    world.approve(ask(world, "18:00").card)
    meanwhile(world)
    balances = world.balances()

    clock.go_to(world, "2027-03-03T18:00Z")

    assert (world.status(), world.balances()) == (ending, balances)


def test_a_time_missed_by_a_little_is_kept_and_one_missed_by_long_asks_again(small_world, clock):
    world = small_world.start('[[approvals.rules]]\ntable = "customers"\nrequired = 0')
    long_ago = ask(world, "14:00").card
    ask(world, "17:30", sql="UPDATE customers SET balance = 0 WHERE id = 3")
    world.stop()
    clock.go_to(world, "2027-03-03T18:00Z")

    clock.catch_up(world.start('[[approvals.rules]]\ntable = "customers"\nrequired = 0'))

    assert (world.status(), world.balances()) == ("pending", [100, 200, 0])
    assert world.request(world.slack.current(long_ago)).revision.timing.at is None
    assert "as soon as" in world.slack.current(long_ago).text
    world.approve(world.slack.current(long_ago))
    assert world.balances() == [101, 200, 0]


def test_an_approval_long_after_its_time_asks_again_rather_than_run_at_noon(small_world, clock):
    world = small_world.start()
    card = ask(world, "03:00").card
    clock.go_to(world, "2027-03-04T11:00Z")

    card = world.approve(world.slack.current(card))

    assert (world.status(), world.balances()) == ("pending", BEFORE)
    world.approve(card)
    assert world.balances() == AFTER


def test_an_apply_that_was_cut_off_does_not_start_again_outside_its_window(small_world, clock, monkeypatch):
    world = small_world.start(WEEKEND)
    world.approve(world.mention(f"sql {RAISE}").card)

    def cut_off(attempt, patiently):
        monkeypatch.setattr(applying.Attempt, "run", run)
        clock.set("2027-03-06T09:00Z")
        raise OutcomeUnknown("The connection was lost.")

    run = applying.Attempt.run
    monkeypatch.setattr(applying.Attempt, "run", cut_off)
    clock.go_to(world, "2027-03-06T01:00Z")

    assert (world.status(), world.balances()) == ("pending", BEFORE)


def test_a_window_holds_an_approved_change_and_a_time_outside_it(small_world, clock):
    world = small_world.start(WEEKEND)
    stub = world.dm(f"sql {RAISE}").card
    (card,) = world.posted_in(APPROVALS)
    assert "Sat-Sun 02:00-05:00 Europe/Berlin" in card.text
    world.approve(card)
    assert "Cancel" in world.slack.current(stub).buttons
    outside = ask(world, "2027-03-06T12:00", sql="UPDATE customers SET balance = 0 WHERE id = 3").card
    assert "outside its window" in outside.text
    world.approve(outside)
    world.approve(world.mention("sql DELETE FROM orders WHERE id = 12").card)

    assert [waits_until(world, 1), waits_until(world, 2)] == [at("2027-03-06T01:00Z"), at("2027-03-07T01:00Z")]
    assert world.status(3) == "applied"
    # Late, but its window is still open.
    clock.go_to(world, "2027-03-06T03:30Z")
    assert world.balances() == AFTER
    world.approve(world.mention("sql UPDATE customers SET balance = 0 WHERE id = 2").card)
    assert world.balances() == [101, 0, 300]
    clock.go_to(world, "2027-03-07T04:30Z")
    assert (world.status(2), world.balances()) == ("pending", [101, 0, 300])


def test_a_change_that_two_rules_match_waits_for_both_windows_or_is_refused(small_world, clock):
    orders = '[[approvals.rules]]\ntable = "orders"\nkind = "{}"\nwindow = "{}"\n'.format
    world = small_world.start(WEEKEND + orders("delete", "Sat 22:00-03:00 UTC") + orders("update", "Mon UTC"))

    world.approve(world.mention("sql DELETE FROM customers WHERE id = 1").card)
    refused = world.mention(f"sql {RAISE}; UPDATE orders SET note = 'x'")

    assert waits_until(world) == at("2027-03-07T01:00Z")
    assert (refused.cards, "never open" in refused.text) == ([], True)


def test_a_window_keeps_its_local_time_across_a_change_of_daylight_saving_time(small_world, clock):
    clock.set("2027-03-27T12:00Z")
    world = small_world.start(WEEKEND)
    world.approve(world.mention(f"sql {RAISE}").card)

    # 02:00 is skipped that night, so it opens as the clocks jump to 03:00, and closes an hour sooner in UTC.
    clock.go_to(world, "2027-03-28T00:58Z")
    assert world.balances() == BEFORE
    clock.go_to(world, "2027-03-28T01:00Z")
    assert world.balances() == AFTER
    clock.go_to(world, "2027-03-28T03:00Z")
    world.approve(world.mention(f"sql {RAISE}").card)
    assert waits_until(world, 2) == at("2027-04-03T00:00Z")


def test_the_page_shows_and_submits_the_picker_in_the_browsers_time(small_world, clock, open_playground):
    world = small_world.start()
    ask(world, "2027-03-04T03:00Z")
    page = open_playground(world.slack.page_url)
    page.switch_to("Requester")
    page.open("#ops")
    page.open_thread()
    page.click("Edit")

    def local(moment):
        return f"{datetime.fromtimestamp(at(moment)):%Y-%m-%dT%H:%M}"

    expect(page.field("run_at")).to_have_value(local("2027-03-04T03:00Z"))
    page.submit({"run_at": local("2027-03-05T04:15Z")})
    world.idle()

    assert world.request().revision.timing.at == at("2027-03-05T04:15Z")


def test_a_tokens_owner_is_told_once_how_a_scheduled_request_ended(small_world, clock):
    world = small_world.start(api.API)
    api.Program(world).call("change_database", database="shop", sql=RAISE, run_at="2027-03-06T02:00Z")
    world.approve(api.card(world, 1))

    clock.go_to(world, "2027-03-06T02:00Z")

    assert (world.status(), world.balances()) == ("applied", AFTER)
    assert sum("Request 1: done" in each.text for each in world.slack.messages()) == 1
