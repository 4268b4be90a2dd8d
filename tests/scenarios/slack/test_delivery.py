"""Whatever Slack loses or refuses, work is done once, and a card ends up true."""

import pytest

from tests.support.world import ADD_TEN, APPROVALS, OPS, TYPED_ADD_TEN, change, query

MANY_ROWS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200) SELECT i FROM n"
LONG_CHANGE = f"UPDATE orders SET note = '{'x' * 3900}' WHERE id = 10"
LOSSES = [{"bot_is_member": False}, {"bot_is_member": False, "private": True}, {"archived": True}]


def files(world):
    return [file.name for each in world.slack.messages() for file in each.files]


@pytest.mark.parametrize("by_model", [False, True])
def test_a_read_runs_once_however_often_its_post_fails(small_world, by_model):
    world = small_world.start()
    world.model.script(*([query("SELECT name FROM customers"), "Three."] if by_model else []))
    world.slack.fail("chat.postMessage", 500, 7)

    thread = world.mention("who is there?" if by_model else "sql SELECT name FROM customers")

    assert len([each for each in thread.messages if each.table]) == 1
    assert len(world.audit("query")) == 1


def test_a_refusal_is_audited_once_however_often_its_post_fails(small_world):
    world = small_world.start()
    guest = world.slack.add_person("U0GUEST", "Guest", guest=True)
    world.slack.fail("chat.postEphemeral", 500, 5)

    world.mention("help", by=guest)

    assert world.refused(guest) == "ask"
    assert len(world.audit("refusal")) == 1


@pytest.mark.parametrize("sql", [MANY_ROWS, LONG_CHANGE], ids=["result", "card"])
@pytest.mark.parametrize(
    ("method", "fault"),
    [
        ("files.completeUploadExternal", "lose_reply"),
        ("files.completeUploadExternal", 500),
        ("files.upload_bytes", 500),
    ],
)
def test_a_file_is_attached_once(small_world, sql, method, fault):
    world = small_world.start()
    world.slack.fail(method, fault)

    thread = world.mention(f"sql {sql}")

    assert files(world) and len(files(world)) == len(set(files(world)))
    assert "could not be attached" not in thread.text


def test_two_results_with_one_file_name_are_both_attached(small_world):
    world = small_world.start()
    thread = world.mention(f"sql {MANY_ROWS}")
    world.slack.fail("files.completeUploadExternal", 500)

    thread.mention(f"sql {MANY_ROWS}")

    assert len(files(world)) == 2


@pytest.mark.parametrize("way", ["mention", "dm"])
def test_an_open_card_that_is_deleted_comes_back(small_world, way):
    world = small_world.start()
    getattr(world, way)(f"sql {LONG_CHANGE}")
    channel = OPS if way == "mention" else APPROVALS

    for _ in range(2):
        (card,) = [each for each in world.posted_in(channel) if "Approve" in each.buttons]
        world.after(lambda card=card: world.approver.delete(card))
    (card,) = [each for each in world.posted_in(channel) if "Approve" in each.buttons]

    assert any(each.files for each in world.slack.messages(channel, card.thread_ts or card.ts))
    assert world.status(world.approve(card)) == "applied"


def test_a_finished_card_that_is_deleted_stays_deleted(small_world):
    world = small_world.start()
    thread = world.mention(TYPED_ADD_TEN)

    world.after(lambda: world.approver.delete(world.approve(thread.card)))

    assert thread.cards == []


@pytest.mark.parametrize("loss", LOSSES)
def test_a_change_decided_while_the_channel_is_lost_is_shown_and_told_truly(small_world, loss):
    world = small_world.start()
    world.model.script(change(ADD_TEN))
    world.model.respond = lambda _: "Noted."
    thread = world.mention("add ten")
    world.slack.add_channel(OPS, "ops", **loss)

    world.approve(thread.card)
    assert world.balances() == [110, 200, 300]
    assert len(world.posted_in(world.requester.dm_channel)) == 1, "the requester hears of the lost reply"
    world.after(lambda: world.slack.add_channel(OPS, "ops"))

    assert world.status(thread.card) == "applied"
    thread.mention("did it run?")
    assert world.results_seen()[0].startswith(world.request().progress.outcome)
    assert (world.status(), "unknown" in world.results_seen()[0]) == ("applied", False)


def test_a_card_that_went_stale_is_mended_at_start_up_without_any_event(small_world):
    world = small_world.start()
    thread = world.mention(TYPED_ADD_TEN)
    world.slack.fail("chat.update", "not_in_channel", 100)
    world.approve(thread.card)
    world.slack.clear_faults()

    world.start().idle()

    assert world.status(thread.card) == "applied"


def test_a_waiting_card_follows_a_new_policy(small_world):
    thread = small_world.start().mention(TYPED_ADD_TEN)

    small_world.start("approvals.required = 2").idle()

    assert "Needs 2 approvals" in thread.card.text


def test_cards_follow_a_freeze_whenever_they_were_posted(small_world):
    world = small_world.start()
    before = world.mention(TYPED_ADD_TEN)

    world.command("freeze", by=world.approver)
    during = world.mention("sql DELETE FROM orders WHERE id = 10")
    assert ["frozen" in each.card.text for each in (before, during)] == [True, True]

    world.command("unfreeze", by=world.approver)
    assert ["frozen" in each.card.text for each in (before, during)] == [False, False]
