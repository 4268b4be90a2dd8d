"""Conversations in Redis and MongoDB, through outages and losses."""

import sqlite3

import pytest

from foureyes.approvals import proposing, runner
from foureyes.conversations.conversation import FORGOTTEN
from foureyes.runtime import postponing
from foureyes.runtime.retention import Tidy
from foureyes.slack.intake import Intake
from foureyes_graphs.prompts import UNDER_CARDS
from tests.support.checkpoint_servers import checkpoint_server  # noqa: F401
from tests.support.model import call
from tests.support.world import ADD_TEN, TYPED_ADD_TEN, change, query


@pytest.fixture
def redis(checkpoint_server):  # noqa: F811
    return checkpoint_server("redis")


def on(server, more=""):
    return f'state.checkpoints = "{server.url}"\n{more}'


def heard(world):
    """People's words, without the cards that they were written under."""
    said = [each["content"] for each in world.model.requests[-1]["messages"] if each["role"] == "user"]
    return [each for each in said if not each.startswith(UNDER_CARDS.partition("{")[0])]


def caught_up(world):
    waiting = "workflow_uuid LIKE '%postponed%' AND status <> 'SUCCESS'"
    world.until(lambda: world.stored(f"SELECT count(*) FROM {world.jobs_table} WHERE {waiting}") == [(0,)])
    world.idle()


@pytest.mark.parametrize("kind", ["redis", "mongodb"])
def test_a_card_from_before_the_switch_resumes_and_retention_clears_the_server(small_world, checkpoint_server, kind):  # noqa: F811
    world, server = small_world, checkpoint_server(kind)
    world.start().model.script(change(ADD_TEN), "Added.", change(ADD_TEN), "Added again.")
    thread = world.mention("add ten")

    world.start(on(server, 'retention.conversations = "1ms"')).idle()
    world.approve(thread.card)
    thread.mention("and again")
    world.approve(thread.card)

    assert thread.last.text.startswith("Added again.")
    assert (world.balances()[0], heard(world)) == (120, ["add ten", "and again"])
    assert (server.count(), world.stored("SELECT count(*) FROM checkpoints")) == (1, [(0,)])
    world.after(lambda: world.bot.jobs.add("9999999999:tidy", Tidy()))
    assert (server.count(), world.stored("SELECT count(*) FROM foureyes_conversations")) == (0, [(0,)])


def test_when_redis_loses_its_data_cards_still_apply_and_undo_and_each_thread_is_told_once(small_world, redis):
    world = small_world.start(on(redis))
    world.model.script(change(ADD_TEN), call("ask_human", question="Which one?"), "Hello.", "Which what?")
    changing, asking = world.mention("add ten"), world.mention("delete one")
    redis.restore()

    card = world.approve(changing.card)
    assert (world.balances()[0], world.requester.id in changing.last.pings) == (110, True)
    world.approve(world.click(world.requester, card, "Undo").card)
    changing.mention("hello")
    asking.mention("the second")

    assert (world.balances()[0], changing.last.text, heard(world)) == (100, "Hello.", ["the second"])
    assert [each.text.count(FORGOTTEN) for each in (changing, asking)] == [1, 1]
    assert world.stored("SELECT state FROM foureyes_prompts") == [("cancelled",)]


AUTOMATIC = "[[approvals.rules]]\nrequired = 0"


def cut_short_after(monkeypatch, module, name, redis):
    """The job that next calls it has to start again, and by then Redis is empty."""
    original = getattr(module, name)

    def once(*arguments):
        monkeypatch.setattr(module, name, original)
        original(*arguments)
        redis.restore()
        raise sqlite3.OperationalError

    monkeypatch.setattr(module, name, once)


def test_a_request_that_a_lost_turn_had_only_opened_gets_its_card(small_world, redis, monkeypatch):
    world = small_world.start(on(redis))
    world.model.script(change(ADD_TEN), change(ADD_TEN.replace("id = 1", "id = 2")))
    thread = world.mention("add ten to both")
    cut_short_after(monkeypatch, proposing, "propose", redis)

    world.approve(thread.card)
    world.approve(next(each for each in thread.cards if "Approve" in each.buttons))

    assert world.balances() == [110, 210, 300]


@pytest.mark.parametrize(("module", "name"), [(proposing, "propose"), (runner, "advance")])
def test_a_message_whose_lost_turn_had_a_request_is_not_taken_again(small_world, redis, monkeypatch, module, name):
    world = small_world.start(on(redis, AUTOMATIC))
    world.model.script(change(ADD_TEN), query("SELECT 1"), change(ADD_TEN), "Added.")
    cut_short_after(monkeypatch, module, name, redis)

    thread = world.mention("add ten")

    assert (world.balances()[0], world.status(1)) == (110, "applied")
    assert world.stored("SELECT count(*) FROM foureyes_requests") == [(1,)]
    assert FORGOTTEN in thread.text


def test_a_draft_is_sent_although_its_conversation_is_lost(small_world, redis):
    world = small_world.start(on(redis, 'review.draft_channels = ["C0OPS"]'))
    world.model.script("The answer.")
    thread = world.mention("a question")
    redis.restore()

    world.click(world.requester, world.posted_in(world.requester.dm_channel)[-1], "Send")

    assert thread.last.text == "The answer."


@pytest.mark.parametrize(("kind", "outage"), [("redis", "down"), ("mongodb", "hung")])
def test_an_outage_holds_up_only_the_model_s_part_of_threads_that_are_kept_there(
    small_world,
    checkpoint_server,  # noqa: F811
    kind,
    outage,
):
    server = checkpoint_server(kind)
    settings = on(server, '[[approvals.rules]]\ntable = "customers"\nrequired = 2').replace(
        "journal=true", "journal=true&timeoutMS=500"
    )
    world = small_world.start(settings)
    world.model.script(change(ADD_TEN), "Added.", "One.", "Two.", "Three.")
    thread = world.mention("add ten")
    world.patient = False

    with getattr(server, outage)():
        world.approve(thread.card)
        thread.mention("first")
        world.until(lambda: [each for each in world.slack.messages() if each.only_for == world.requester.id])
        world.approve(thread.card, by=world.second)
        world.until(lambda: "Undo" in thread.card.buttons)
        thread.mention("second")
        assert world.balances()[0] == 110

        world.click(world.requester, thread.card, "Undo")
        undo = world.until(lambda: [each for each in world.posted_in("C0OPS") if "Approve" in each.buttons])[0]
        world.approve(undo)
        world.approve(undo, by=world.second)
        world.until(lambda: world.balances()[0] == 100)
        world.command("freeze", by=world.approver)
        world.until(lambda: world.audit("freeze"))
        assert len(world.model.requests) == 1
    # Before the others have tried again.
    thread.mention("third")
    world.until(lambda: "Three." in thread.text)
    caught_up(world)

    assert [each.text.splitlines()[0] for each in thread.messages[1:]] == ["Added.", "One.", "Two.", "Three."]
    assert heard(world) == ["add ten", "first", "second", "third"]


def test_a_new_message_does_not_overtake_one_that_is_kept(small_world, redis, monkeypatch):
    monkeypatch.setattr(postponing, "_PAUSES", (3600,))
    world = small_world.start(on(redis))
    world.model.script("One.", "Two.", "Three.")
    thread = world.mention("first")
    with redis.down():
        thread.mention("second")

    thread.mention("third")
    assert heard(world) == ["first"]

    with world.store.write() as connection:
        connection.exec_driver_sql("UPDATE workflow_status SET delay_until_epoch_ms = 1 WHERE status = 'DELAYED'")
    caught_up(world)
    assert heard(world) == ["first", "second", "third"]


def test_cancel_withdraws_the_person_s_own_earlier_kept_messages_and_no_others(small_world, redis):
    world = small_world.start(on(redis, AUTOMATIC))
    world.model.script("One.", "Two.", "Three.")
    thread = world.mention("first")

    with redis.down():
        thread.mention(TYPED_ADD_TEN)
        thread.mention("a colleague's", by=world.bystander)
        thread.mention("delete them all")
        thread.mention("cancel")
        thread.mention("afterwards")
    caught_up(world)

    assert (world.balances()[0], heard(world)) == (100, ["first", "a colleague's", "afterwards"])
    assert thread.text.count("withdrawn") == 2


def test_a_job_that_had_to_start_again_says_once_that_the_message_is_kept(small_world, redis, monkeypatch):
    world = small_world.start(on(redis))
    world.model.script("One.", "Two.")
    thread = world.mention("first")

    def cut_short(*_):
        monkeypatch.undo()
        raise sqlite3.OperationalError

    monkeypatch.setattr(Intake, "take", cut_short)
    with redis.down():
        thread.mention("second")
    caught_up(world)

    told = [each for each in world.slack.messages() if each.only_for == world.requester.id]
    assert (len(told), thread.last.text) == (1, "Two.")


def test_the_bot_starts_and_takes_new_threads_while_redis_is_down(small_world, redis):
    world = small_world
    world.model.script("One.", "Two.")
    world.start(on(redis))
    old = world.mention("first")
    old.mention("history")

    with redis.down():
        world.start(on(redis))
        new = world.mention("second")
        world.click(world.requester, old.last, "Replay")

    assert new.last.text == "Two."
    assert "out of reach" in world.told(world.requester).text
