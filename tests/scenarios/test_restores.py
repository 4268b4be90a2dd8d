"""After the store is restored from a backup, the receipts say what it has forgotten."""

import shutil
import threading

import pytest

from foureyes.approvals import lifecycle, restores
from foureyes.runtime.work import Timer
from tests.support.servers import run_sql
from tests.support.world import ADD_TEN, TYPED_ADD_TEN, change

ADD_FIVE = "UPDATE customers SET balance = balance + 5 WHERE id = 1"


class Restored:
    """A request that was open at the backup, ran afterwards, and is open again in the restored store."""

    def __init__(self, world, undone=False, *, words=TYPED_ADD_TEN, edit=None, settings=""):
        self.world, backup = world.start(), world.folder / "backup.db"
        self.thread = world.mention(words)
        self.card = self.thread.card
        run_sql(world.state_url, f"VACUUM INTO '{backup}'")
        if edit:
            world.edit(self.card, by=world.requester, sql=edit)
        done = world.approve(world.slack.current(self.card))
        if undone:
            world.approve(world.click(world.requester, done, "Undo").card)
        world.stop()
        world.state_url = f"sqlite:///{shutil.copy(backup, world.folder / 'restored.db')}"
        world.start(settings)

    def end(self, how):
        world = self.world
        if how == "expired":
            world.after(lambda: world.bot.jobs.add("9999999999:expire", Timer(request=1, revision=1, chasing=False)))
        elif how == "rejected":
            world.reject(self.card)
        else:
            world.command("cancel 1")


def test_an_old_receipt_does_not_vouch_for_an_edit(small_world):
    world, restored = small_world, Restored(small_world)

    world.edit(restored.card, sql="DELETE FROM customers WHERE id = 1")
    [earlier] = world.request(restored.thread.card).other_runs
    assert earlier.startswith("Revision 1 ") and earlier in restored.thread.card.text
    world.approve(restored.thread.card, by=world.second)

    assert (world.status(), world.balances()) == ("applied", [200, 300])


def test_rewording_the_reason_does_not_run_a_change_twice(small_world):
    world, restored = small_world, Restored(small_world)

    world.edit(restored.card, reason="in other words")
    world.approve(restored.thread.card, by=world.second)

    assert (world.status(), world.balances()[0]) == ("applied", 110)


def test_a_change_that_was_undone_is_not_called_done(small_world):
    world, restored = small_world, Restored(small_world, undone=True)

    card = world.approve(restored.card)

    assert (world.status(), world.balances()[0]) == ("failed", 100)
    assert "undone since" in card.text


@pytest.mark.parametrize(("undone", "ending", "balance"), [(False, "applied", 110), (True, None, 100)])
@pytest.mark.parametrize("how", ["cancelled", "rejected", "expired"])
def test_declining_a_change_that_ran_says_that_it_ran(small_world, how, undone, ending, balance):
    world, restored = small_world, Restored(small_world, undone)

    restored.end(how)

    assert (world.status(), world.balances()[0]) == (ending or how, balance)
    assert ("Nothing was changed" in restored.thread.card.text) == undone
    if not undone:
        assert all("Nothing was changed" not in each.text for each in world.slack.messages() if each.only_for)
        world.approve(world.click(world.requester, restored.thread.card, "Undo").card)
        assert world.balances()[0] == 100


@pytest.mark.parametrize(("engine", "how"), [("sqlite", "expired"), ("postgres", "cancelled"), ("mariadb", "rejected")])
def test_declining_says_that_a_revision_made_after_the_backup_ran(world_on, engine, how):
    world = world_on(engine)
    world.model.script(change(ADD_TEN), "Added.", "So it went.")
    restored = Restored(world, words="add ten", edit=ADD_FIVE)

    restored.end(how)

    assert (world.status(), world.balances()[0], len(world.audit("receipt"))) == (how, 105, 1)
    [other] = world.request(restored.thread.card).other_runs
    for told in (restored.thread.card.text, world.results_seen()[0]):
        assert other in told
        assert "nothing was changed" not in told.lower()


@pytest.mark.parametrize("undone", [False, True])
def test_nothing_runs_on_top_of_a_forgotten_revision_until_the_card_has_said_so(small_world, undone):
    world, restored = small_world, Restored(small_world, undone, edit=ADD_FIVE)

    card = world.approve(restored.card)

    if not undone:
        assert (world.status(card), world.balances()[0]) == ("pending", 105)
        assert world.request().other_runs[0] in card.text
        world.approve(card)
    assert (world.status(), world.balances()[0]) == ("applied", 110 if undone else 115)


def test_the_same_edit_again_finds_its_receipt(small_world):
    world, restored = small_world, Restored(small_world, edit=ADD_FIVE)

    world.edit(restored.card, by=world.requester, sql=ADD_FIVE)
    world.approve(restored.thread.card)

    assert (world.status(), world.balances()[0]) == ("applied", 105)


@pytest.mark.parametrize(
    "settings",
    ['[[approvals.rules]]\ntable = "customers"\ndeny = true', '[databases.shop]\nmasked = ["customers.balance"]'],
    ids=["failure", "new preview"],
)
def test_a_change_that_ran_is_done_whatever_would_now_stand_in_its_way(small_world, settings):
    world, restored = small_world, Restored(small_world, settings=settings)
    with world.approvals.requests.change() as transaction:
        if (request := transaction.get(1)).status == "pending":
            lifecycle.move(request, "approved")
            transaction.save(request)
            transaction.resume(request.origin, 1)

    world.idle()

    assert (world.status(restored.thread.card), world.balances()[0]) == ("applied", 110)


def test_a_database_that_cannot_be_asked_is_not_said_to_be_unchanged(small_world):
    world, restored = small_world, Restored(small_world, settings='[databases.shop]\nurl = "sqlite:///gone/shop.db"')

    restored.end("cancelled")

    assert (world.status(), world.request().progress.receipts) == ("cancelled", "unreachable")
    assert "Nothing was changed" not in restored.thread.card.text


def test_a_cancel_shows_at_once_while_the_receipts_are_being_read(small_world, monkeypatch):
    world, restored, answered, look = small_world, Restored(small_world), threading.Event(), restores.look
    monkeypatch.setattr(restores, "look", lambda *arguments: answered.wait(60) and look(*arguments))
    world.patient = False
    try:
        restored.end("cancelled")
        world.until(lambda: "Cancelled" in restored.thread.card.text)
        assert "Nothing was changed" not in restored.thread.card.text
    finally:
        answered.set()

    world.until(lambda: "Done." in restored.thread.card.text)


@pytest.mark.parametrize(("last", "ending"), [("", "applied"), ("; CREATE INDEX late ON orders (id)", "unknown")])
def test_a_plan_does_not_run_its_ddl_again_over_rows_that_have_a_receipt(world_on, last, ending):
    world = world_on("mariadb")
    script = (
        f"sql DROP TABLE IF EXISTS tags; CREATE TABLE tags (id INTEGER PRIMARY KEY); INSERT INTO tags VALUES (1){last}"
    )
    restored = Restored(world, words=script)

    card = world.approve(restored.card)

    assert (world.status(), world.sql("SELECT id FROM tags")) == (ending, [(1,)])
    assert "did not run" not in card.text
