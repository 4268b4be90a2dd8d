"""A change in batches from its card: progress, Pause, Resume, Stop, freeze, its bound and its undo."""

import threading
import time

import pytest

from foureyes.approvals import reports
from foureyes.runtime.jobs import fresh_id
from foureyes.runtime.retention import Tidy
from foureyes_tools.sql.batches import running
from foureyes_tools.sql.dialects.sqlite.batches import SQLiteBatching
from tests.scenarios.api import support as api
from tests.support.model import call

ROWS = 40
RAISE = "UPDATE events SET hits = hits + 1"


class Gate:
    """Lets so many batches through, and then holds the run as a lagging replica would."""

    def __init__(self):
        self.left, self.held = float("inf"), threading.Event()

    def close_after(self, batches):
        self.left = batches
        self.held.clear()

    def open(self):
        self.left = float("inf")

    def __call__(self, target):
        self.left -= 1
        if self.left < 0:
            self.held.set()
        return "Waiting for the gate." if self.left < 0 else None


@pytest.fixture
def gate(monkeypatch):
    for name, value in {"FIRST_ROWS": 5, "MOST_ROWS": 5, "STRETCH_SECONDS": 0}.items():
        monkeypatch.setattr(running, name, value)
    monkeypatch.setattr(SQLiteBatching, "rest", 0)
    monkeypatch.setattr(reports, "SECONDS", 0.001)
    monkeypatch.setattr(running.replicas, "why_wait", gate := Gate())
    return gate


def started(world, settings=""):
    rows = ", ".join(f"({number * 10}, 0)" for number in range(1, ROWS + 1))
    world.sql(
        "CREATE TABLE events (id INTEGER PRIMARY KEY, hits INTEGER NOT NULL)", f"INSERT INTO events VALUES {rows}"
    )
    return world.start(settings)


def hits(world):
    return dict(world.sql("SELECT hits, count(*) FROM events GROUP BY hits"))


def reaches(world, status, number=1):
    world.until(lambda: world.status(number) == status)
    world.idle()


def held_after(world, gate, batches, thread):
    gate.close_after(batches)
    world.approve(thread.card)
    assert gate.held.wait(60)
    world.until(lambda: "Waiting for the gate" in thread.card.text)


def test_it_shows_progress_pauses_survives_a_restart_and_is_undone(world, gate):
    thread = started(world).mention(f"batch {RAISE}")
    card = thread.cards[0]
    assert all(words in card.text for words in ("40 rows", "not atomic", "id = 10 to id = 400", "kB", "Can be undone"))
    assert hits(world) == {0: ROWS}

    held_after(world, gate, 2, thread)
    assert "10 of 40 rows" in thread.card.text and thread.card.buttons == ["Pause", "Stop"]
    thread.mention("sql UPDATE customers SET balance = 1 WHERE id = 1")
    assert world.status(world.approve(thread.card)) == "applied" and world.balances()[0] == 1

    world.click(world.bystander, world.slack.current(card), "Pause")
    assert world.status() == "applying"
    world.click(world.approver, world.slack.current(card), "Pause")
    reaches(world, "paused")
    gate.open()
    world.start()
    world.click(world.requester, world.slack.current(card), "Resume")
    assert (world.status(), hits(world)) == ("paused", {0: 30, 1: 10})

    world.click(world.second, world.slack.current(card), "Resume")
    reaches(world, "applied")
    assert hits(world) == {1: ROWS}

    world.sql("UPDATE events SET hits = 7 WHERE id = 130")
    undo = world.click(world.requester, world.slack.current(card), "Undo")
    world.approve(undo.card)
    reaches(world, "applied", 3)
    assert hits(world) == {0: ROWS - 1, 7: 1}
    assert "Left alone: 1 row" in undo.card.text and "Undo" not in world.slack.current(card).buttons
    [attached] = [file for message in undo.messages for file in message.files]
    assert "id = 130" in attached.content


def test_a_stopped_run_and_a_stopped_undo_can_both_be_undone(small_world, gate):
    world = started(small_world)
    world.model.script(call("change_in_batches", database="shop", sql=RAISE, reason="backfill"), "It is running.")
    thread = world.mention("backfill the hits")
    held_after(world, gate, 3, thread)
    world.click(world.requester, thread.card, "Stop")
    reaches(world, "partly applied")
    assert hits(world) == {0: 25, 1: 15} and "15 of the 40" in thread.card.text

    undo = world.click(world.requester, thread.card, "Undo")
    held_after(world, gate, 1, undo)
    world.click(world.requester, undo.card, "Pause")
    reaches(world, "paused", 2)
    world.click(world.requester, undo.card, "Stop")
    reaches(world, "partly applied", 2)
    assert hits(world) == {0: 30, 1: 10}

    gate.open()
    rest = world.click(world.requester, thread.card, "Undo")
    assert world.preview(rest.card).rows == 10
    world.approve(rest.card)
    reaches(world, "applied", 3)
    assert hits(world) == {0: ROWS}


def test_a_freeze_pauses_it_and_retention_spares_its_images(small_world, gate):
    world = started(small_world, 'retention.undo = "1s"')
    thread = world.mention(f"batch {RAISE}")
    held_after(world, gate, 1, thread)
    began = time.monotonic()
    world.command("freeze", by=world.approver)
    gate.open()
    reaches(world, "paused")
    world.click(world.approver, thread.card, "Resume")
    assert (world.status(), hits(world)) == ("paused", {0: 35, 1: 5})

    def images_after_tidying():
        world.after(lambda: world.bot.jobs.add(fresh_id("tidy"), Tidy()))
        return world.sql("SELECT name FROM sqlite_master WHERE name LIKE 'foureyes_undo%'")

    world.until(lambda: time.monotonic() > began + 2)
    assert images_after_tidying()
    world.command("unfreeze", by=world.approver)
    world.click(world.approver, thread.card, "Resume")
    reaches(world, "applied")
    assert hits(world) == {1: ROWS}
    world.until(lambda: not images_after_tidying())


@pytest.mark.parametrize(("newcomer", "decision"), [(395, "approve"), (999, "approve"), (395, "reject")])
def test_past_its_bound_it_asks_again_and_goes_on_from_where_it_was(small_world, gate, newcomer, decision):
    world = started(small_world)
    thread = world.mention(f"batch {RAISE}")
    held_after(world, gate, 1, thread)
    world.sql(f"INSERT INTO events VALUES ({newcomer}, 0)")
    gate.open()
    reaches(world, "pending")
    assert hits(world) == {0: 1, 1: ROWS}
    assert world.preview(thread.card).bound >= 41 and "41 rows" in thread.card.text
    assert "Edit" not in thread.card.buttons

    getattr(world, decision)(thread.card)
    reaches(world, "applied" if decision == "approve" else "partly applied")
    assert hits(world) == ({1: ROWS + 1} if decision == "approve" else {0: 1, 1: ROWS})
    world.approve(world.click(world.requester, thread.card, "Undo").card)
    reaches(world, "applied", 2)
    assert hits(world) == {0: ROWS + 1}


def test_a_card_that_is_too_large_offers_batches(small_world, gate):
    world = started(small_world, "sql.preview_rows = 10")
    assert "Run in batches" not in world.mention(f"sql {RAISE} WHERE id = 10").card.buttons
    moves = world.mention("sql UPDATE events SET id = id + 1000")
    world.click(world.approver, moves.card, "Run in batches")
    refused = world.request(moves.card).amendment
    assert (refused.kind, "split by" in refused.problem) == ("batches", True)
    assert refused.problem in moves.card.text and "rehearsal" not in moves.card.text
    assert refused.problem in world.told(world.approver).text and "rehearsal" not in world.told(world.approver).text
    assert world.request(2).tool == "change_database"

    thread = world.mention(f"sql {RAISE}")
    before = thread.card
    world.click(world.approver, before, "Run in batches")
    assert "in batches" in thread.last.text and "edited" not in thread.text
    world.approve(before)
    assert hits(world) == {0: ROWS} and "Run in batches" not in thread.card.buttons
    world.approve(thread.card)
    reaches(world, "applied", 3)
    assert hits(world) == {1: ROWS}
    assert world.sql("SELECT count(*) FROM foureyes_receipts")[0][0] > 5


def test_rules_see_its_count_and_judge_larger_totals_again(small_world, gate):
    rules = f"[[approvals.rules]]\nmax_rows = {ROWS}\nrequired = 0\n[[approvals.rules]]\nrequired = 2"
    world = started(small_world, rules)

    def needs(number):
        request = world.request(number)
        return request.status, [each.required for each in request.revision.terms.requirements]

    thread = world.mention(f"batch {RAISE}")
    assert needs(1) == ("pending", [1])
    held_after(world, gate, 1, thread)
    world.sql("INSERT INTO events VALUES (395, 0)")
    gate.open()
    reaches(world, "pending")
    assert needs(1) == ("pending", [2])

    world.reject(thread.card)
    world.click(world.requester, thread.card, "Undo")
    assert needs(2) == ("pending", [1])


def test_rules_see_its_cascades_and_masks_hold(small_world, gate):
    rule = '[[approvals.rules]]\ntable = "orders"\nkind = "delete"\nrequired = 2'
    world = small_world.start(f'databases.shop.masked = ["customers.email"]\n{rule}')
    thread = world.mention("batch shop DELETE FROM customers")
    world.approve(thread.card)
    assert len(world.balances()) == 3
    world.approve(thread.card, by=world.second)
    reaches(world, "applied")
    assert world.balances() == []
    assert "First" in world.click(world.requester, thread.card, "Undo").card.text
    assert "secret.example" not in world.slack.transcript()


@pytest.mark.parametrize(
    "guard",
    [
        'tools.disabled = ["change_database"]',
        'tools.users.change_database = ["U0SECOND"]',
        '[[approvals.rules]]\ntool = "change_database"\ntable = "events"\ndeny = true',
        '[[approvals.rules]]\ntool = "change_database"\n[[approvals.rules]]\ntool = "change_in_batches"\ndeny = true',
    ],
)
def test_settings_that_hold_back_change_database_hold_back_batches(small_world, guard):
    world = started(small_world, guard)
    thread = world.mention(f"batch {RAISE}")
    assert thread.cards == [] and thread.text
    assert world.approvals.requests.find(1) is None and hits(world) == {0: ROWS}


def test_revoking_its_token_ends_a_run_where_it_is(small_world, gate):
    world = started(small_world, api.API)
    api.Program(world).call("change_in_batches", database="shop", sql=RAISE, reason="backfill")
    world.idle()
    gate.close_after(2)
    world.approve(api.card(world, 1))
    assert gate.held.wait(60)

    api.say(world, "token revoke ci", world.requester)

    reaches(world, "partly applied")
    assert hits(world) == {0: 30, 1: 10}
