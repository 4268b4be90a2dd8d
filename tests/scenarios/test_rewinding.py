"""`history`, Replay and Branch, and what long conversations keep."""

import json

from foureyes.runtime.retention import Tidy
from tests.support.world import ADD_TEN, TYPED_ADD_TEN, change, query


def contents(request):
    return [each["content"] for each in request["messages"][1:] if each["content"]]


def two_turns(world):
    world.start()
    world.model.script(query("SELECT balance FROM customers WHERE id = 1"), "It is 100.", change(ADD_TEN), "Added.")
    thread = world.mention("what is the first balance?")
    thread.mention("add 10")
    world.approve(thread.card)
    thread.mention("history")
    return thread


def test_replay_asks_for_a_new_approval_in_a_new_thread(world):
    old = two_turns(world)
    listing, before = old.last, old.text
    assert listing.buttons == ["Replay", "Branch"] * 2
    assert "query_database: read" in listing.text
    assert "change_database: applied (request 1)" in listing.text
    world.model.script(change(ADD_TEN), "Added again.")

    new = world.click(world.requester, listing, "Replay", 1)

    root = world.slack.messages(new.channel, new.ts)[0]
    assert "never undoes data" in root.text
    assert old.ts.replace(".", "") in str(root.blocks)
    assert contents(world.model.requests[-1])[-2:] == ["It is 100.", "add 10"]
    assert world.request(new.card).revision.repeats == (1, "applied")
    assert "as request 1" in new.card.text
    assert world.balances()[0] == 110
    world.approve(new.card)
    assert (world.balances()[0], old.text) == (120, before)


def test_branch_changes_the_message_or_a_result(world):
    old = two_turns(world)
    world.model.script("Second.", "It is 999.")

    world.click(world.requester, old.last, "Branch", 0)
    result = next(name for name in world.requester.modal.values if name.startswith("result"))
    assert "one thing only" in str(world.submit(world.requester, {"message": "x", result: "y"}))
    first = world.opening(lambda: world.requester.submit({"message": "and the second?"}))
    assert contents(world.model.requests[-1]) == ["and the second?"]
    world.click(world.requester, old.last, "Branch", 0)
    second = world.opening(lambda: world.requester.submit({result: "999"}))

    assert contents(world.model.requests[-1]) == ["what is the first balance?", "999"]
    assert (first.text, second.text) == ("Second.", "It is 999.")
    assert len(world.audit("query")) == 1


def test_a_replayed_write_is_not_approved_automatically_and_others_need_access(small_world):
    world = small_world.start('databases.shop.users = ["U0REQUESTER"]\n[[approvals.rules]]\nrequired = 0', model=False)
    old = world.mention(TYPED_ADD_TEN)
    old.mention("history")

    assert world.click(world.bystander, old.last, "Branch") is None
    new = world.click(world.requester, old.last, "Replay")

    assert "database shop" in world.told(world.bystander).text
    assert "Approve" in new.card.buttons
    assert world.balances()[0] == 110


def test_a_long_conversation_keeps_one_checkpoint_and_its_last_ten_turns(world):
    world.start("model.history_characters = 2000")
    world.model.respond = lambda request: query("SELECT 1") if request["messages"][-1]["role"] == "user" else "x" * 300
    thread = world.mention("turn 1")
    for number in range(2, 14):
        thread.mention(f"turn {number}")
    thread.mention("history")

    assert max(len(json.dumps(contents(each))) for each in world.model.requests) < 2500
    assert world.stored("SELECT count(*) FROM checkpoints") == [(1,)]
    if not world.store.is_sqlite:
        assert world.stored("SELECT count(*) - count(DISTINCT channel) FROM checkpoint_blobs") == [(0,)]
    assert ("1. turn 4" in thread.last.text, "10. turn 13" in thread.last.text) == (True, True)
    world.click(world.requester, thread.last, "Replay", 0)
    assert {"turn 3", "turn 4"} <= set(contents(world.model.requests[-1]))


def test_retention_clears_what_is_old_and_keeps_what_awaits_a_decision(world):
    world.start('[retention]\nconversations = "1ms"\nundo = "1ms"', model=False)
    done = world.command(TYPED_ADD_TEN)
    world.approve(done.card)
    waiting = world.command("sql DELETE FROM orders WHERE id = 12")
    waiting.mention("sql SELECT 1")
    jobs = world.bot.jobs
    with world.store.write() as connection:
        connection.exec_driver_sql(f"UPDATE {world.jobs_table} SET created_at = 1 WHERE status = 'SUCCESS'")

    world.after(lambda: jobs.add("9999999999:tidy", Tidy()))

    assert [name.endswith(waiting.ts) for (name,) in world.stored("SELECT DISTINCT thread_id FROM checkpoints")] == [
        True
    ]
    assert world.stored(f"SELECT count(*) FROM {world.jobs_table} WHERE created_at = 1") == [(0,)]
    assert world.stored("SELECT id FROM foureyes_requests WHERE preview IS NOT NULL") == [(2,)]
    assert "no longer" in world.command("undo 1").text
    assert world.status(world.approve(waiting.card)) == "applied"
