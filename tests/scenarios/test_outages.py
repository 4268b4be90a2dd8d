"""Riding out failures of the databases, of Slack and of the model."""

import threading
from itertools import pairwise

import httpx
import pytest

from tests.support.model import held, status
from tests.support.servers import SERVERS, MissingBinary
from tests.support.world import SHOP, TYPED_ADD_TEN, World
from tests.trials.faults import crash, drop_connections


@pytest.fixture(scope="module")
def own_servers():
    """Not the shared ones, because these are stopped."""
    started = []
    try:
        for name in ("postgres", "mariadb"):
            started.append(SERVERS[name]())
        yield started
    except MissingBinary as missing:
        pytest.skip(str(missing))
    finally:
        for each in started:
            each.destroy()


@pytest.fixture
def fragile(own_servers, tmp_path):
    postgres, mariadb = own_servers
    world = World(tmp_path, postgres.new_database(), mariadb.new_database())
    world.postgres, world.mariadb = own_servers
    world.sql(*SHOP)
    yield world.start()
    world.close()
    assert world.slack.violations == []


def calls(world, method):
    return [each for each in world.slack.calls if each.method == method]


def test_dropped_idle_connections_go_unnoticed(fragile):
    thread = fragile.mention(TYPED_ADD_TEN)

    drop_connections(fragile.postgres)
    drop_connections(fragile.mariadb)

    assert fragile.status(fragile.approve(thread.card)) == "applied"
    assert fragile.balances() == [110, 200, 300]


def test_an_approved_change_waits_for_its_database_to_come_back(fragile):
    thread = fragile.mention(TYPED_ADD_TEN)
    crash(fragile.mariadb)
    try:
        fragile.approver.click(thread.card, "Approve")
        fragile.until(lambda: "Running" in thread.card.text)
    finally:
        fragile.mariadb.start()
    fragile.idle()

    assert fragile.status(thread.card) == "applied"
    assert fragile.balances() == [110, 200, 300]


def test_a_database_that_stays_down_reopens_the_card(fragile):
    thread = fragile.start('[sql]\nretry_for = "300ms"').mention(TYPED_ADD_TEN)
    crash(fragile.mariadb)
    try:
        card = fragile.approve(thread.card)
    finally:
        fragile.mariadb.start()

    assert fragile.status(card) == "pending" and "be reached" in card.text
    assert fragile.balances() == [100, 200, 300]
    assert fragile.status(fragile.approve(card)) == "applied"
    assert fragile.balances() == [110, 200, 300]


def test_a_running_job_and_an_open_card_survive_a_restart_of_the_store(fragile):
    waiting, gate = fragile.mention(TYPED_ADD_TEN), threading.Event()
    fragile.model.script(held(gate, "The answer."))
    fragile.model.respond = lambda _: "The answer."
    fragile.patient = False
    thread = fragile.mention("A question")
    fragile.until(lambda: fragile.model.requests)

    fragile.postgres.stop()
    try:
        gate.set()
        ready = httpx.get(f"{fragile.url}/readyz", timeout=30)
        assert (ready.status_code, ready.text) == (503, "the store is out of reach\n")
        assert httpx.get(f"{fragile.url}/healthz", timeout=30).status_code == 200
    finally:
        fragile.postgres.start()
    fragile.approve(waiting.card)
    fragile.idle()

    assert [each.text for each in thread.messages] == ["The answer."]
    assert fragile.balances() == [110, 200, 300]


@pytest.mark.parametrize("fault", [500, "internal_error", "drop"])
def test_slack_errors_are_waited_out(small_world, fault):
    world = small_world.start()
    world.slack.fail("chat.postMessage", fault, 4)
    thread = world.mention(TYPED_ADD_TEN)
    world.slack.fail("chat.update", fault, 2)

    assert world.status(world.approve(thread.card)) == "applied"
    assert len(thread.messages) == 2, "one card and one closing line"
    assert world.balances() == [110, 200, 300]


def test_a_429_is_not_tried_again_sooner_than_slack_asks(small_world):
    world = small_world.start()
    world.slack.fail("chat.postMessage", 429, 2)

    thread = world.mention("help")

    times = [each.time for each in calls(world, "chat.postMessage")]
    assert len(times) == 3
    assert all(later - earlier >= 1 for earlier, later in pairwise(times))
    assert len(thread.messages) == 1


def test_a_post_whose_reply_was_lost_is_looked_up_and_not_sent_again(small_world):
    world = small_world.start()
    world.slack.fail("chat.postMessage", "lose_reply", 100)

    thread = world.command(TYPED_ADD_TEN)
    card = world.approve(thread.card)

    assert world.status(card) == "applied"
    keys = [each.args["metadata"]["event_payload"]["key"] for each in calls(world, "chat.postMessage")]
    assert len(keys) == len(set(keys))
    assert len(world.posted_in(thread.channel)) == 3, "the root, the card and the closing line"


def test_a_model_outage_ends_in_a_visible_error_that_can_be_retried(small_world):
    world = small_world.start()
    world.model.script(*[status(503, retry_after=0)] * 3, "The answer.")

    thread = world.mention("A question")
    assert thread.last.buttons == ["Retry"]
    assert world.status(world.approve(world.mention(TYPED_ADD_TEN).card)) == "applied"

    world.click(world.requester, thread.last, "Retry")
    assert thread.last.text == "The answer."


@pytest.mark.parametrize("concurrency", [128, 2])
def test_a_slow_model_delays_no_write_and_no_command_elsewhere(small_world, concurrency):
    world = small_world.start(f"[model]\nconcurrency = {concurrency}")
    waiting, gate = world.mention(TYPED_ADD_TEN), threading.Event()
    world.model.respond = lambda _: held(gate, "At last.")
    world.patient = False
    slow = [world.mention("A slow question") for _ in range(4)]
    let_through = min(concurrency, 4)
    world.until(lambda: len(world.model.requests) == let_through)
    world.until(lambda: sum("model.concurrency" in each.text for each in slow) == 4 - let_through)

    world.approve(waiting.card)
    query = world.mention("sql SELECT name FROM customers WHERE id = 3")

    world.until(lambda: "Done." in waiting.card.text and "Third" in query.text)
    assert world.balances() == [110, 200, 300]
    assert not any("At last." in each.text for each in slow)
    gate.set()
    world.idle()
    assert sum(each.last.text == "At last." for each in slow) == let_through
