"""Who and what a real workspace holds: Slackbot, other apps, group DMs, emoji and restricted channels."""

import pytest

from foureyes.settings import SettingsError
from foureyes.setup.manifest import SCOPES
from tests.support.world import OPS, TYPED_ADD_TEN, Thread


def test_a_reminder_cannot_ask_for_the_approver_who_set_it(small_world):
    world = small_world.start()

    world.after(lambda: world.approver.remind(OPS, f"<@{world.slack.bot_user_id}> {TYPED_ADD_TEN}"))
    slackbot = world.slack.add_person("USLACKBOT", "Slackbot")
    world.command(TYPED_ADD_TEN, by=slackbot)

    assert (world.audit("request"), world.model.requests, world.posted_in(OPS)) == ([], [], [])


def test_someone_who_authorised_the_app_is_a_member_like_any_other(small_world):
    world = small_world.start()
    installer = world.slack.add_person("U0APPROVER", "Approver", app_user=True)

    world.approve(world.mention(TYPED_ADD_TEN).card, by=installer)

    assert world.balances() == [110, 200, 300]


def test_a_persons_message_through_an_app_is_theirs_and_a_bots_gets_no_answer(small_world):
    world = small_world.start()
    words, robot = f"<@{world.slack.bot_user_id}> {TYPED_ADD_TEN}", world.slack.add_person("U0ROBOT", "Robot", bot=True)

    world.after(lambda: robot.say(OPS, words))
    assert [each for each in world.slack.messages() if each.from_bot] == []

    sent = world.after(lambda: world.requester.say(OPS, words, through_app=True))
    assert world.request(Thread(world, OPS, sent.ts).card).requester == "U0REQUESTER"


def test_a_group_dm_works_like_a_channel_with_the_manifests_scopes(small_world):
    world = small_world
    world.slack.scopes = SCOPES
    group = world.start().slack.add_group_dm("C0GROUP", [world.requester, world.approver])

    world.after(lambda: world.requester.say(group, "not for the bot"))
    assert world.posted_in(group) == []
    world.approve(world.mention(TYPED_ADD_TEN, channel=group).card)

    assert world.balances() == [110, 200, 300]


@pytest.mark.parametrize("way", ["command", "mention"])
def test_emoji_in_typed_sql_are_stored_as_typed_and_colons_stay_colons(small_world, way):
    world = small_world.start()
    typed = ["Party 🎉", "🎉🎉", "你好👍🏽", "❤️ you", "12:100:30", "cache:key:1", "x::date::text", ":no_such_emoji:"]
    rows = ", ".join(f"({100 + number}, 1, '{text}')" for number, text in enumerate(typed))

    world.approve(getattr(world, way)(f"sql INSERT INTO orders VALUES {rows}").card)

    assert [note for (note,) in world.sql("SELECT note FROM orders WHERE id >= 100 ORDER BY id")] == typed


def test_an_emoji_against_a_word_is_exact_in_a_message_and_pointed_out_after_a_command(small_world):
    world = small_world.start()

    assert "'Done🎉 a:tada:'" in world.mention("sql UPDATE orders SET note = 'Done🎉 a:tada:' WHERE id = 10").card.text
    world.command("sql UPDATE orders SET note = 'Done🎉' WHERE id = 11")

    assert "🎉" in world.told(world.requester).text


@pytest.mark.parametrize("restriction", ["read_only", "thread_only", "non_threadable"])
def test_a_command_in_a_restricted_channel_moves_to_a_dm(small_world, restriction):
    world = small_world.start()
    world.slack.add_channel("C0NEWS", "news", restriction=restriction)

    thread = world.command("sql SELECT name FROM customers WHERE id = 3", channel="C0NEWS")

    assert (thread.channel, thread.last.table[1]) == (world.requester.dm_channel, ["Third"])
    assert (world.told(world.requester).channel, world.posted_in("C0NEWS")) == ("C0NEWS", [])


def test_a_mention_where_threads_are_forbidden_moves_to_a_dm(small_world):
    world = small_world.start()
    world.slack.add_channel("C0NEWS", "news", restriction="non_threadable")

    thread = world.opening(lambda: world.requester.mention("C0NEWS", "sql SELECT name FROM customers WHERE id = 3"))

    assert (thread.channel, thread.last.table[1]) == (world.requester.dm_channel, ["Third"])


@pytest.mark.parametrize("fault", ["slow", 500, "drop"])
def test_socket_mode_starts_through_a_slow_or_failed_first_reply(small_world, fault):
    world = small_world
    if fault == "slow":
        world.slack.delay("apps.connections.open", 2.2)
    else:
        world.slack.fail("apps.connections.open", fault)

    assert "Third" in world.start(socket=True).mention("sql SELECT name FROM customers").text


def test_socket_mode_that_cannot_connect_ends_start_up_with_advice(small_world):
    small_world.slack.fail("apps.connections.open", "drop", 1000)

    with pytest.raises(SettingsError, match="network"):
        small_world.start(socket=True)
