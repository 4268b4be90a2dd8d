"""A request's true state survives a lost checkpoint, a lost reply, crashes and a full queue."""

import threading
from contextlib import closing

import pytest
from dbos import DBOS
from sqlalchemy import make_url

from foureyes.runtime.crashes import KeepsCrashing
from foureyes.runtime.retention import Tidy
from foureyes.slack.worker import SlackWorker
from tests.support.model import held
from tests.support.processes import Fleet, eventually
from tests.support.proxies import Proxy
from tests.support.servers import run_sql
from tests.support.world import ADD_TEN, SHOP, TYPED_ADD_TEN, World, change

TOOLS = '''
import os
import time
from pathlib import Path

from foureyes_tools import Preview, guarded, read_only

HERE = Path(__file__).parent


@read_only
def crash() -> str:
    """Kill the process."""
    with (HERE / "crashes").open("a") as crashes:
        crashes.write("x")
    os._exit(1)


@read_only
def wait() -> str:
    """Wait until told to go on."""
    (HERE / f"waiting-{time.time()}").touch()
    while not (HERE / "go").exists():
        time.sleep(0.02)
    return "Waited."


@guarded()
def colour(to: str) -> Preview:
    """Change the colour."""
    return Preview("Paint", {"colour": (HERE / "colour").read_text()}, {"colour": to})


@colour.apply
def paint(approved, to):
    (HERE / "colour").write_text(to)


@colour.undo
def repaint(approved, to):
    (HERE / "colour").write_text(approved.undoes.preview.before["colour"])
'''
WITH_TOOLS = '[tools]\nmodules = ["mine.py"]\n'


def test_a_request_whose_checkpoint_is_gone_still_runs_and_its_thread_is_told(world):
    world.start().model.script(change(ADD_TEN), "Hello again.")
    thread = world.mention("add ten")
    run_sql(world.state_url, "DELETE FROM checkpoints")

    card = world.approve(thread.card)

    assert (world.balances()[0], "Undo" in card.buttons) == (110, True)
    assert world.requester.id in thread.last.pings
    thread.mention("hello")
    assert thread.last.text == "Hello again."


class LosingProxy(Proxy):
    """Once armed, it lets a change's COMMIT reach the server, loses the reply, and then drops every connection."""

    armed = away = written = False

    def _pass(self, key, client):
        if self.away:
            return False
        data = key.fileobj.recv(65536)
        key.data.sendall(data)
        self.written |= b"foureyes_receipts SET summary" in data
        if self.armed and self.written and key.fileobj is client and b"COMMIT" in data:
            key.data.recv(65536)
            self.armed, self.away = False, True
        return bool(data) and not self.away


@pytest.fixture(params=["postgres", "mariadb"])
def unconfirmed(request, new_store, new_database, tmp_path):
    """A world in which a change has committed, and its database has gone away without saying so."""
    url = new_database(request.param)
    with closing(LosingProxy(make_url(url).port)) as proxy, closing(World(tmp_path, new_store("sqlite"), url)) as world:
        world.sql(*SHOP)
        world.start(f'[databases.shop]\nurl = "{proxy.through(url)}"')
        thread, proxy.armed = world.mention(TYPED_ADD_TEN), True
        world.approve(thread.card)
        yield world, thread, proxy


def test_a_lost_commit_reply_is_shown_at_once_and_settled_when_the_database_returns(unconfirmed):
    world, thread, proxy = unconfirmed
    assert (world.status(), world.balances()[0]) == ("unconfirmed", 110)
    assert thread.card.buttons == ["Check again", "Close as unknown"]
    assert {world.requester.id, world.approver.id} <= thread.last.pings

    assert "Checked again" not in thread.card.text
    world.click(world.requester, thread.card, "Check again")
    world.until(lambda: "Checked again" in thread.card.text)

    proxy.away = False

    world.until(lambda: "Undo" in thread.card.buttons)
    assert (world.status(), world.balances()[0]) == ("applied", 110)


def test_an_approver_can_close_an_unconfirmed_request_and_check_it_later(unconfirmed):
    world, thread, proxy = unconfirmed
    card = thread.card

    world.click(world.approver, card, "Close as unknown")
    assert world.status() == "unknown"
    proxy.away = False
    thread.mention("sql DELETE FROM orders WHERE id = 12")
    assert world.status(2) == "pending"
    world.click(world.approver, world.slack.current(card), "Check again")

    assert ("done" in thread.last.text, world.requester.id in thread.last.pings) == (True, True)
    assert (world.status(), world.balances()[0]) == ("applied", 110)


def test_a_job_that_kills_the_process_is_given_up_and_its_neighbour_is_not(new_store, new_database, tmp_path):
    (tmp_path / "mine.py").write_text(TOOLS)
    with closing(Fleet(tmp_path, new_store("sqlite"), new_database("sqlite"))) as world:
        world.prepare(tools={"modules": ["mine.py"]})
        (replica,) = world.replicas.start()
        neighbour = world.mention("call wait")
        world.until(lambda: list(tmp_path.glob("waiting-*")))
        thread = world.mention("call crash")
        for start in range(2, 9):
            world.until(lambda replica=replica: not replica.alive or "crashed" in thread.text)
            if replica.alive:
                break
            if start == 3:
                (tmp_path / "go").touch()
            replica = world.replicas.launch()
        world.until(lambda: "Waited." in neighbour.text)

        assert (replica.alive, (tmp_path / "crashes").read_text()) == (True, "xxxx")


@pytest.mark.parametrize(("click", "balance"), [("Approve", 110), ("Edit", 105)])
def test_a_click_is_not_lost_when_the_job_that_posted_its_card_is_given_up(small_world, monkeypatch, click, balance):
    world, clicked, take_in = small_world.start(), threading.Event(), SlackWorker._take_in

    def given_up(*arguments):
        take_in(*arguments)
        clicked.wait(60)
        raise KeepsCrashing

    monkeypatch.setattr(SlackWorker, "_take_in", given_up)
    world.patient = False
    thread = world.mention(TYPED_ADD_TEN)
    world.until(lambda: thread.cards)
    world.approver.click(thread.card, click)
    if click == "Edit":
        world.approver.submit({"sql": ADD_TEN.replace("+ 10", "+ 5")})
    clicked.set()
    world.idle()
    if click == "Edit":
        world.second.click(thread.card, "Approve")
        world.idle()

    assert (world.status(), world.balances()[0]) == ("applied", balance)


def test_freeze_and_cancel_wait_behind_nothing(small_world, monkeypatch):
    world = small_world
    monkeypatch.setattr("foureyes.app._SLOTS_WITHOUT_MODEL", 1)
    (world.folder / "mine.py").write_text(TOOLS)
    world.start(f"{WITH_TOOLS}[model]\nconcurrency = 1")
    thread, world.patient = world.mention(TYPED_ADD_TEN), False
    try:
        for _ in range(3):
            world.mention("call wait")
        world.until(lambda: len(list(world.folder.glob("waiting-*"))) == 2)

        world.command("freeze", by=world.approver)
        thread.mention("cancel")

        world.until(lambda: world.audit("freeze") and world.status() == "cancelled")
        world.until(lambda: "Approve" not in thread.card.buttons)
    finally:
        (world.folder / "go").touch()


def test_a_cancel_that_overtakes_its_request_still_cancels_it(small_world):
    world, thinking = small_world.start(), threading.Event()
    world.model.script(held(thinking, change(ADD_TEN)))
    world.patient = False
    thread = world.mention("add ten")
    thread.mention("cancel")
    world.until(lambda: world.stored(f"SELECT 1 FROM {world.jobs_table} WHERE workflow_uuid LIKE '%in-turn'"))

    thinking.set()
    world.idle()

    assert world.status() == "cancelled"


def test_an_undo_that_was_asked_for_in_time_outlives_retention(small_world):
    world, colour = small_world, small_world.folder / "colour"
    (world.folder / "mine.py").write_text(TOOLS)
    colour.write_text("red")
    done = world.start(WITH_TOOLS).approve(world.mention("call colour to=blue").card)
    undo = world.click(world.requester, done, "Undo")
    world.start(f'{WITH_TOOLS}[retention]\nundo = "1ms"')

    world.after(lambda: world.bot.jobs.add("9999999999:tidy", Tidy()))
    world.approve(undo.card)

    assert (world.status(2), colour.read_text()) == ("applied", "red")


def test_the_hourly_schedule_drops_previews_and_the_rows_that_steps_reported(world):
    world.start('[retention]\nundo = "1ms"\n[[approvals.rules]]\ntable = "orders"\nkind = "read"\nrequired = 1')
    thread = world.mention("sql SELECT note FROM orders")
    world.approve(thread.card)
    assert "three" in thread.text
    assert len(world.stored("SELECT * FROM foureyes_outcomes")) == 1

    DBOS.trigger_schedule("tidy")

    assert eventually(lambda: not world.stored("SELECT * FROM foureyes_outcomes"))
    assert "three" not in str(world.stored("SELECT * FROM foureyes_requests"))
