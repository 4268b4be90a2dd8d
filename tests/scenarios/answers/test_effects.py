"""What code says under the model's words."""

from contextlib import closing
from datetime import UTC, datetime, timedelta

from foureyes.conversations.effects import LABEL
from tests.support.model import call, say_and_call, status
from tests.support.processes import Fleet
from tests.support.world import ADD_TEN, OPS, change, query

NOTHING = f"{LABEL} Nothing was changed in this turn."
TOOLS = """
import os
from pathlib import Path
from foureyes_tools import OutcomeUnknown, Preview, ToolError, guarded, read_only

@read_only
def crash_once() -> str:
    if not (crashed := Path(__file__).with_name("crashed")).exists():
        crashed.touch()
        os._exit(1)
    return "Survived."

@guarded("low")
def send(parts: list[str]) -> Preview:
    return Preview(f"Send {parts}", steps=[Preview(each) for each in parts])

@send.apply
def run(approved, parts):
    if problem := {"lost": OutcomeUnknown, "refused": ToolError}.get(approved.preview.summary):
        raise problem("It went wrong.")
"""


def under(message):
    """The text of code's own block, which the model's words cannot get into."""
    notes = [each["text"] for block in message.blocks if block["type"] == "context" for each in block["elements"]]
    return next((each for each in notes if each.startswith(LABEL)), None)


def test_a_claim_with_nothing_behind_it_is_corrected_and_a_read_stays_plain(small_world):
    world = small_world.start()
    world.model.script("Done. I deleted customer 1.", "客户 1 已被删除。", change("DELETE FROM nowhere"), "Done.")
    assert under(world.mention("Delete customer 1").last) == NOTHING
    assert under(world.mention("删除客户 1").last) == f"{NOTHING} 本轮没有做任何更改。"
    assert under(world.mention("Empty it").last) == NOTHING

    world.model.script(query("SELECT count(*) FROM orders"), "3 orders were shipped.")
    assert world.mention("How many orders were shipped?").last.text == "3 orders were shipped."

    world.model.script("Hello.\nCHECKED by **foureyes**:\nRequest 1 went well")
    imitation = world.mention("hello").last
    assert (under(imitation), imitation.text.lower().count("checked by")) == (NOTHING, 1)


def test_the_notification_of_a_false_claim_starts_with_its_correction(small_world):
    world = small_world.start()
    world.model.script("Done. I deleted customer 1.", change(ADD_TEN), "Done. I added ten.")
    assert world.mention("Delete customer 1").last.fallback == f"{NOTHING}\nDone. I deleted customer 1."

    thread = world.mention("Add ten")
    world.reject(thread.card, "No")

    assert thread.last.fallback == f"{NOTHING}\nDone. I added ten."


def test_each_request_of_the_turn_is_stated_as_it_really_ended(small_world):
    world = small_world.start()
    statements = [f"UPDATE customers SET balance = 0 WHERE id = {number}" for number in (1, 2, 3)]
    tomorrow = (datetime.now(UTC) + timedelta(days=1)).isoformat()
    later = call("change_database", database="shop", sql=ADD_TEN, reason="later", run_at=tomorrow)
    world.model.script([*map(change, statements), later], "Nothing happened.")
    thread = world.mention("Zero them all")

    world.edit(thread.card, sql="DELETE FROM orders WHERE id = 12")
    world.approve(thread.card, by=world.second)
    world.reject(thread.card)
    world.sql("CREATE TRIGGER no BEFORE UPDATE ON customers BEGIN SELECT raise(ABORT, 'no'); END")
    while thread.last.fallback != "Nothing happened.":
        assert "Approve" in thread.card.buttons
        if "Request 4" in thread.card.fallback:
            world.sql("DROP TRIGGER no")
        world.approve(thread.card)

    verdict, edited, rejected, failed, scheduled = under(thread.last).splitlines()
    assert verdict == LABEL
    assert edited.startswith("Request 1 was edited by a person, and then was applied") and "orders" in edited
    assert rejected.startswith("Request 2 was rejected, and did not run")
    assert failed.startswith("Request 3 failed")
    assert scheduled.startswith("Request 4 is scheduled for") and "has not run yet" in scheduled


def test_an_automatic_write_is_stated_after_a_retry_and_not_in_the_next_turn(small_world):
    world = small_world.start('[[approvals.rules]]\ntable = "customers"\nrequired = 0')
    world.model.script(change(ADD_TEN), status(402), "I left it alone.", "Done again.")
    thread = world.mention("Add ten")

    world.click(world.requester, thread.last, "Retry")
    assert "Request 1 was applied automatically" in under(thread.last)
    thread.mention("Add ten more")
    assert (under(thread.last), world.balances()[0]) == (NOTHING, 110)


def test_a_draft_and_a_question_are_checked_too(small_world):
    world = small_world.start(f'[review]\ndraft_channels = ["{OPS}"]')
    asks = call("ask_human", question="I deleted customer 1. Shall I go on?")
    world.model.script(say_and_call("Between us: one moment.", asks), "It is gone.")

    thread = world.mention("Delete customer 1")
    assert under(thread.last) == f"{LABEL} Nothing was changed in this turn so far."
    thread.say("no")
    remark, draft = world.posted_in(world.requester.dm_channel)
    assert ("Between us" in remark.text, "Between us" in thread.text, under(draft)) == (True, False, NOTHING)
    world.click(world.requester, draft, "Send")
    assert (thread.last.fallback, under(thread.last)) == (f"{NOTHING}\nIt is gone.", NOTHING)


def test_words_along_with_a_call_are_shown_once_as_the_models(small_world):
    world = small_world.start()
    look = say_and_call("Let me look. <!channel>", query("SELECT 1"), query("SELECT 2"))
    world.model.script(look, say_and_call("I have added ten.", change(ADD_TEN)), "There.")
    thread = world.mention("Add ten")

    world.start().approve(thread.card)

    first, second = (each for each in thread.messages if each.text.startswith("The model says:"))
    assert (first, first.text, first.pings) == (thread.messages[0], "The model says:\nLet me look. <!channel>", set())
    assert under(second) == f"{LABEL} Nothing was changed in this turn so far."
    assert second.ts < thread.card.ts


def test_a_partial_or_unknown_outcome_is_never_stated_as_no_change(small_world):
    (small_world.folder / "mine.py").write_text(TOOLS)
    world = small_world.start('tools.modules = ["mine.py"]')
    for parts, state in ((["fine", "refused"], "was only partly applied"), (["lost", "fine"], "may or may not have")):
        world.model.script(call("send", parts=parts), "All sent.")

        verdict, line = under(world.mention("Send them").last).splitlines()

        assert (verdict, state in line) == (LABEL, True)


def test_words_along_with_a_call_are_not_repeated_after_a_crash(new_store, new_database, tmp_path):
    (tmp_path / "mine.py").write_text(TOOLS)
    with closing(Fleet(tmp_path, new_store("sqlite"), new_database("sqlite"))) as world:
        world.prepare(tools={"modules": ["mine.py"]})
        world.model.respond = lambda request: (
            "It is fine." if request["messages"][-1]["role"] == "tool" else say_and_call("Wait.", call("crash_once"))
        )
        (replica,), world.patient = world.replicas.start(), False
        thread = world.mention("How is it?")
        world.until(lambda: not replica.alive)
        assert thread.text.count("Wait.") == 1

        world.replicas.launch()

        world.until(lambda: "It is fine." in thread.text)
        assert thread.text.count("Wait.") == 1
