"""Real `foureyes run` processes that are killed, frozen and stopped while they work."""

import signal
import threading
from urllib.error import HTTPError
from urllib.request import urlopen

import pytest

from tests.support.model import call, held
from tests.support.processes import Fleet
from tests.support.world import ADD_TEN, TYPED_ADD_TEN
from tests.trials.cards import is_progress


@pytest.fixture
def fleet(new_database, tmp_path):
    made = []

    def make(store="postgres", target="mariadb", **changes):
        made.append(Fleet(tmp_path, new_database(store), new_database(target)))
        return made[0].prepare(**changes)

    yield make
    for world in made:
        world.close()
        assert world.model.rejected == []


@pytest.mark.parametrize("point", ["before_apply", "before_commit", "after_commit"])
@pytest.mark.parametrize(("store", "target"), [("sqlite", "postgres"), ("postgres", "mariadb")])
def test_a_change_killed_around_its_commit_runs_exactly_once(fleet, store, target, point):
    world = fleet(store, target)
    world.replicas.start()
    thread = world.ask(TYPED_ADD_TEN)

    world.replicas.kill(world.approve_until(point, thread.card))
    assert world.balances()[0] == (110 if point == "after_commit" else 100)
    (successor,) = world.replicas.start()
    world.idle()

    assert world.balances() == [110, 200, 300]
    assert world.status(thread.card) == "applied"
    assert thread.card.buttons == ["Undo"]
    assert len(thread.cards) == 1
    assert thread.last.pings == {"U0REQUESTER"} and "done" in thread.last.text
    assert bool(successor.logged("takeover")) == (store == "postgres")


def test_an_at_most_once_tool_killed_in_its_call_is_unknown_and_not_run_again(fleet):
    world = fleet("sqlite", "sqlite")
    world.replicas.start()
    thread = world.ask("call page team=storage")

    world.replicas.kill(world.approve_until("after_commit", thread.card))
    world.replicas.start()
    world.idle()

    assert world.status(thread.card) == "unknown"
    assert (world.folder / "pages").read_text() == "storage\n"


def test_a_frozen_replica_is_taken_over_and_its_locks_block_nobody(fleet):
    world = fleet()
    world.replicas.start()
    thread = world.ask(TYPED_ADD_TEN)

    frozen = world.approve_until("before_commit", thread.card)
    world.replicas.start()
    world.idle()

    assert world.status(thread.card) == "applied"
    world.sql("SET innodb_lock_wait_timeout = 1", "UPDATE customers SET balance = balance + 1 WHERE id = 1")
    name = frozen.logged("started")[0]["replica"]
    assert world.stored(f"SELECT pid FROM pg_stat_activity WHERE application_name = '{name}'") == []
    world.wake(frozen)
    assert world.balances() == [111, 200, 300]
    assert world.status(thread.card) == "applied"


@pytest.mark.parametrize("late", ["post", "update"])
def test_a_card_is_put_right_after_a_woken_replica_drew_it_and_was_killed(fleet, late):
    world = fleet(target="sqlite", approvals={"required": 2})
    world.replicas.start()
    if late == "post":
        thread = world.mention("help")
        world.idle()
        frozen = world.catch("before_post", lambda: thread.mention(TYPED_ADD_TEN))
    else:
        thread = world.ask(TYPED_ADD_TEN)
        # One vote of two, so the card that it draws still has its buttons.
        frozen = world.approve_until("before_update", thread.card)
    world.replicas.start()
    world.idle()
    delay = "UPDATE dbos.workflow_status SET delay_until_epoch_ms = {} WHERE workflow_uuid LIKE '%:redraw'"
    world.stored(delay.format(2**62))
    for person in (world.approver, world.second):
        world.approve(thread.card, person)
    world.idle()

    world.replicas.kill(world.catch(f"after_{late}", lambda: frozen.signal(signal.SIGCONT)))
    assert len(thread.cards) == (2 if late == "post" else 1)
    assert "Approve" in thread.cards[-1].buttons
    world.stored(delay.format(1))

    assert world.until(lambda: all(card.buttons == ["Undo"] for card in thread.cards))


@pytest.mark.parametrize("point", ["in_store_transaction", "in_store_pipeline"])
def test_a_replica_frozen_inside_a_transaction_on_the_store_holds_up_no_other(fleet, point):
    world = fleet(target="sqlite")
    world.replicas.start()
    thread = world.ask(TYPED_ADD_TEN)

    world.approve_until(point, thread.card)
    ours = "database = (SELECT oid FROM pg_database WHERE datname = current_database())"
    world.until(lambda: world.stored(f"SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND granted AND {ours}"))
    world.replicas.start()
    world.approve(thread.card, world.second)
    world.idle()

    assert world.balances() == [110, 200, 300]


@pytest.mark.parametrize("without", [None, "fence"])
def test_only_the_fence_keeps_a_woken_replica_from_applying(fleet, without):
    world = fleet(target="sqlite")
    world.replicas.start(without=without)
    thread = world.ask("call page team=storage")

    frozen = world.approve_until("before_confirm", thread.card)
    world.replicas.start()
    world.idle()
    assert world.status(thread.card) == "unknown"

    if without:
        world.replicas.thaw(frozen)
        assert world.until((world.folder / "pages").exists)
    else:
        world.wake(frozen)
        assert not (world.folder / "pages").exists()


def test_a_woken_replica_cannot_write_a_checkpoint(fleet):
    world = fleet(target="sqlite")
    world.replicas.start()
    world.model.script("From the first replica.", "From the second.")
    threads = []

    frozen = world.catch("after_model", lambda: threads.append(world.mention("Hello")))
    world.replicas.start()
    world.idle()
    (thread,) = threads
    thread.mention(TYPED_ADD_TEN)
    world.idle()
    accepted = world.stored("SELECT checkpoint, interrupt FROM foureyes_conversations")
    world.wake(frozen)

    assert world.stored("SELECT checkpoint, interrupt FROM foureyes_conversations") == accepted
    assert "From the first replica." not in thread.text
    world.approve(thread.card)
    world.idle()
    assert world.balances() == [110, 200, 300]


def test_a_stale_card_from_a_woken_replica_is_drawn_again_even_if_slack_fails_it(fleet):
    world = fleet(target="sqlite")
    world.replicas.start()
    thread = world.ask(TYPED_ADD_TEN)
    world.click(world.approver, thread.card, "Edit")

    edit = threading.Thread(target=world.approver.submit, args=({"sql": ADD_TEN.replace("10", "20")},))
    frozen = world.catch("before_update", edit.start)
    world.replicas.start()
    world.idle()
    world.approve(thread.card, world.second)
    world.idle()
    drawings = len(world.slack.versions(thread.card))
    world.slack.fail("chat.update", "lose_reply", 5)
    world.replicas.thaw(frozen)
    world.until(lambda: len(world.slack.versions(thread.card)) > drawings)

    assert "Approve" in world.slack.versions(thread.card)[drawings].buttons
    assert world.until(lambda: thread.card.buttons == ["Undo"])
    assert world.balances() == [120, 200, 300]


def test_replicas_that_start_together_migrate_once_and_keep_a_conversation_in_order(fleet):
    world = fleet(target="sqlite", state={"takeover_after": "30s"})
    replicas = world.replicas.start(3)
    assert len(world.stored("SELECT * FROM foureyes_replicas")) == 3
    assert [entry for each in replicas for entry in each.logged() if entry["level"] != "info"] == []
    gate = threading.Event()
    world.model.script(held(gate, "Answer 0"))
    world.model.respond = lambda request: f"Answer {request['messages'][-1]['content'].split()[-1]}"

    thread = world.mention("Question 0")
    for number in range(1, 12):
        world.slack.wait_delivered()
        thread.mention(f"Question {number}")
    world.slack.wait_delivered()
    gate.set()
    world.idle()

    assert [each.text for each in thread.messages] == [f"Answer {number}" for number in range(12)]
    assert len(world.model.requests[-1]["messages"]) == 1 + 23, "each turn saw every turn before it"


def test_sigterm_lets_a_running_job_finish_and_a_queued_one_survives_the_restart(fleet):
    world = fleet("sqlite", "sqlite", server={"drain": "60s"})
    (first,) = world.replicas.start()
    gate = threading.Event()
    world.model.script(held(gate, "First answer."), call("query_database", database="shop", sql="SELECT 1"), "Second.")
    thread = world.mention("First question")
    world.until(lambda: world.model.requests)

    first.signal(signal.SIGTERM)
    world.until(lambda: _status(f"{first.url}/readyz") == 503)
    thread.mention("Second question")
    world.slack.wait_delivered()
    assert world.slack.lost_events == []
    gate.set()

    assert first.exit_code() == 0
    assert [each.text for each in thread.messages] == ["First answer."]
    world.replicas.route(first, False)
    world.replicas.start()
    world.idle()
    assert thread.last.text == "Second."


def test_a_job_that_outlasts_the_drain_is_handed_over_without_waiting_for_takeover(fleet):
    world = fleet(target="sqlite", state={"takeover_after": "1h"})
    (first,) = world.replicas.start()
    # So that the first replica leaves a line of progress behind.
    world.slack.fail("agents.sessions.setStatus", "feature_disabled", 100)
    world.model.script(held(threading.Event(), "Never sent."), "From the second replica.")
    thread = world.mention("Hello")
    world.until(lambda: any(map(is_progress, thread.messages)) and world.model.requests)
    world.replicas.start()

    first.signal(signal.SIGTERM)

    assert first.exit_code() == 0
    world.idle()
    assert [each.text for each in thread.messages] == ["From the second replica."]


def test_a_second_process_on_one_sqlite_file_is_refused(fleet):
    world = fleet("sqlite", "sqlite")
    world.replicas.start()

    second = world.replicas.launch()

    assert second.exit_code() == 1
    assert "already running" in second.log.read_text()
    assert "Traceback" not in second.log.read_text()
    assert world.ask(TYPED_ADD_TEN).card.buttons == ["Approve", "Edit", "Reject", "Cancel"]


def _status(url):
    try:
        with urlopen(url) as response:
            return response.status
    except HTTPError as error:
        return error.code
