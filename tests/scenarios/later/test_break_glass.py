"""Breaking the glass through Slack, and the review that follows."""

import httpx
from prometheus_client import REGISTRY

from foureyes.approvals.request import Origin
from foureyes.conversations import cards
from foureyes.runtime.jobs import fresh_id
from foureyes.runtime.retention import Tidy
from tests.scenarios.api.support import API, Program
from tests.scenarios.later.test_rollouts import RAISE, shards  # noqa: F401
from tests.scenarios.test_batches import RAISE as BACKFILL
from tests.scenarios.test_batches import ROWS, gate, hits, reaches, started  # noqa: F401
from tests.support.world import APPROVALS, change

ON_CALL = '[approvals]\nbreak_glass = ["U0REQUESTER"]\n'
APPROVERS = {"U0APPROVER", "U0SECOND"}


def smash(world, card, reason="Checkout is down"):
    world.click(world.requester, world.slack.current(card), "Break glass")
    return world.submit(world.requester, {"reason": reason})


def calls(world, channel=APPROVALS):
    return [each for each in world.posted_in(channel) if "broke the glass on request" in each.fallback]


def counted(name):
    return REGISTRY.get_sample_value(f"foureyes_{name}_total")


def test_it_runs_calls_the_approvers_daily_across_restarts_and_ends_with_a_review(world, clock):
    world.slack.add_group("S0ONCALL", "on-call", [world.requester, world.second])
    settings = '[approvals]\nbreak_glass = ["S0ONCALL"]\n[retention]\nundo = "1h"'
    world.start(settings).model.script(change(RAISE), "Raised.")
    before, thread = (counted("break_glass"), counted("break_glass_reviews")), world.mention("raise the first")
    assert "Break glass" not in world.mention(f"sql {RAISE}", by=world.bystander).card.buttons
    world.click(world.second, thread.card, "Break glass")
    assert world.second.modal is None

    with world.slack.delivering(copies=2):
        smash(world, thread.card, "Checkout is down <!channel>")

    assert (world.balances(), thread.last.fallback) == ([101, 200, 300], "Raised.")
    assert [each.pings - {"U0REQUESTER"} for each in calls(world)] == [APPROVERS]
    assert "Checkout is down <!channel>" in thread.card.text
    assert [each["reason"] for each in world.audit("break_glass")] == ["Checkout is down <!channel>"]
    assert "Reviewed" not in world.requester.open_home().buttons
    world.click(world.requester, thread.card, "Reviewed")

    world.stop()
    clock.go_to(world, "2027-03-06T13:00Z")
    clock.catch_up(world.start(settings))
    assert len(calls(world)) == 2, "three days down bring one reminder"
    clock.go_to(world, "2027-03-07T13:01Z")
    assert [each.pings - {"U0REQUESTER"} for each in calls(world)] == [APPROVERS] * 3

    def is_kept():
        with world.store.write() as connection:
            connection.exec_driver_sql("UPDATE foureyes_requests SET ended_at = 1 WHERE id = 1")
        world.after(lambda: world.bot.jobs.add(fresh_id("tidy"), Tidy()))
        return world.stored("SELECT id FROM foureyes_requests WHERE id = 1 AND preview IS NOT NULL") == [(1,)]

    assert is_kept()
    home = world.second.open_home()
    world.click(world.approver, world.approver.open_home(), "Reviewed")
    assert "Reviewed" not in [*thread.card.buttons, *world.approver.home.buttons, *world.second.home.buttons]
    world.click(world.second, home, "Reviewed")
    assert world.refused(world.second) == "review"
    clock.go_to(world, "2027-03-09T13:00Z")
    assert (len(calls(world)), [each["person"] for each in world.audit("review")]) == (3, ["U0APPROVER"])
    assert (counted("break_glass"), counted("break_glass_reviews")) == (before[0] + 1, before[1] + 1)
    assert "foureyes_break_glass_total" in httpx.get(f"{world.url}/metrics").text
    assert not is_kept()


def test_nothing_runs_that_was_not_shown_or_is_no_longer_allowed(small_world):
    world = small_world
    world.slack.add_group("S0ONCALL", "on-call", [world.requester])
    world.start('[approvals]\nbreak_glass = ["S0ONCALL"]\n[review]\nheld_phrases = ["purge"]')
    assert "Break glass" not in world.mention("purge it all").card.buttons
    thread = world.mention(f"sql {RAISE}")

    world.click(world.requester, thread.card, "Break glass")
    world.edit(thread.card, sql=RAISE.replace("+ 1", "+ 5"))
    assert "revision 2" in world.submit(world.requester, {"reason": "Down"})["reason"]

    world.click(world.requester, thread.card, "Break glass")
    world.command("freeze", by=world.approver)
    assert "Break glass" not in thread.card.buttons
    assert "frozen" in world.submit(world.requester, {"reason": "Down"})["reason"]
    world.command("unfreeze", by=world.approver)
    world.slack.add_group("S0ONCALL", "on-call", [world.second])
    assert "break_glass" in world.submit(world.requester, {"reason": "Down"})["reason"]
    assert calls(world) == []

    world.slack.add_group("S0ONCALL", "on-call", [world.requester])
    world.sql("UPDATE customers SET balance = 500 WHERE id = 1")
    assert world.submit(world.requester, {"reason": "Down"}) == {}
    assert (world.status(2), world.balances()[0], len(calls(world))) == ("pending", 500, 1)

    world.start('[approvals]\nbreak_glass = ["S0ONCALL"]\n[[approvals.rules]]\nbreak_glass = false').idle()
    assert thread.card.buttons == ["Reviewed", "Approve", "Edit", "Reject", "Cancel"]
    world.approve(thread.card, by=world.second)
    assert (world.balances()[0], "Reviewed" in thread.card.buttons) == (505, True)


def test_a_tokens_owner_sees_the_rows_first_and_the_token_is_told(small_world):
    world = small_world.start(API + ON_CALL)
    program = Program(world)
    number = world.after(program.change).json()["id"]
    own, card = world.posted_in(world.requester.dm_channel)[-1], world.posted_in(APPROVALS)[-1]
    assert (own.buttons, own.table) == (["Edit", "Cancel", "Break glass"], card.table)
    assert "Break glass" not in card.buttons

    smash(world, own)
    assert "Reviewed" not in world.slack.current(own).buttons
    world.click(world.approver, world.slack.current(card), "Reviewed")

    for_model = cards.for_model(world.bot.conversations, Origin(id="another"), number, "U0APPROVER", ())
    assert "with no approval. Reviewed by U0APPROVER" in str(for_model)
    told = program.get(number).json()
    assert (told["status"], told["approved_by"], world.balances()[0]) == ("applied", [], 110)
    assert (told["break_glass"]["reason"], told["break_glass"]["reviewed_by"]) == ("Checkout is down", "U0APPROVER")


def test_it_keeps_to_its_window_and_the_approvers_are_called_even_with_their_channel_lost(small_world, clock):
    world = small_world.start(f'{ON_CALL}[[approvals.rules]]\nwindow = "02:00-05:00 UTC"')
    world.slack.add_channel(APPROVALS, "approvals", bot_is_member=False)
    thread = world.mention(f"sql {RAISE}")

    smash(world, thread.card)

    assert (world.status(), world.balances()[0], len(calls(world, thread.channel))) == ("scheduled", 100, 1)
    clock.go_to(world, "2027-03-04T02:00Z")
    assert (world.status(), world.balances()[0]) == ("applied", 101)


def test_a_restart_while_slack_is_down_loses_nothing_and_a_private_card_reaches_the_approvers(small_world):
    approvers = 'approvers = ["U0REQUESTER", "U0APPROVER"]\n'
    world = small_world.start(f"{ON_CALL}{approvers}self_approval = true")
    thread = world.dm(f"sql {RAISE}")
    assert ("Break glass" in thread.card.buttons, world.posted_in(APPROVALS)) == (False, [])
    world.start(ON_CALL + approvers).idle()
    world.slack.fail("chat.postMessage", 500, times=10_000)
    world.patient = False

    smash(world, thread.card)
    world.until(lambda: world.request().breaks[0].calls)
    world.stop()
    world.slack.clear_faults()
    world.start(ON_CALL + approvers).idle()

    assert (world.balances()[0], [each.pings for each in calls(world)]) == (101, [{"U0REQUESTER", "U0APPROVER"}])
    assert [each.buttons for each in world.posted_in(APPROVALS) if each.buttons] == [["Reviewed", "Undo"]]
    reminders = f"SELECT 1 FROM {world.jobs_table} WHERE status = 'DELAYED' AND workflow_uuid LIKE '%review'"
    assert len(world.stored(reminders)) == 1


def test_rows_that_need_approval_to_be_read_stay_hidden_from_whoever_breaks_the_glass(small_world):
    world = small_world.start(f'{ON_CALL}[[approvals.rules]]\nkind = "read"\nbreak_glass = false')
    world.sql("UPDATE customers SET balance = 7777 WHERE id = 1")
    assert "Break glass" not in world.mention("sql SELECT * FROM customers").card.buttons
    thread = world.mention(f"sql {RAISE}")
    smash(world, thread.card)
    undo = world.command("undo 2")

    world.click(world.requester, undo.card, "Break glass")
    seen = [thread.text, undo.text, world.requester.modal.text]
    world.submit(world.requester, {"reason": "Wrong row"})

    assert (world.balances()[0], world.status(3)) == (7777, "applied")
    assert not any("777" in each for each in [*seen, undo.text])


def test_a_rollout_that_stopped_needs_a_new_break_to_go_on(shards):  # noqa: F811
    shards.block("shard2")
    world = shards.start(ON_CALL)
    thread = shards.ask()
    smash(world, thread.card)
    shards.sql("shard2", "DELETE FROM gate")

    shards.press(thread.card, "Resume")
    assert (world.status(), shards.firsts()) == ("pending", [101, 101, 100])
    smash(world, thread.card)

    assert (world.status(), shards.firsts(), len(calls(world))) == ("applied", [101, 101, 101], 2)


def test_the_approvers_are_called_while_batches_still_run_and_can_pause_them(small_world, gate):  # noqa: F811
    world = started(small_world, ON_CALL)
    thread = world.mention(f"batch {BACKFILL}")
    gate.close_after(1)
    world.patient = False

    smash(world, thread.card)
    world.until(lambda: calls(world) and gate.held.is_set() and "Pause" in thread.card.buttons)
    world.click(world.approver, thread.card, "Pause")
    gate.open()
    reaches(world, "paused")
    world.click(world.approver, thread.card, "Resume")

    reaches(world, "applied")
    assert hits(world) == {1: ROWS}
