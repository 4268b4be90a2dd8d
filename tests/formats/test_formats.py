"""What any release stored opens whole in this one, and its unfinished work finishes."""

import json
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager, suppress
from datetime import datetime, timedelta
from pathlib import Path

import httpx
import psycopg
import pytest
from langgraph.types import Command
from sqlalchemy import make_url

from foureyes.approvals import audit
from foureyes.common.errors import StoreError
from foureyes.playground.standin import NotAcked
from foureyes.runtime import dbos_internals
from foureyes.storage.fence import Claim, current_claim
from foureyes.storage.migrate import migrate
from foureyes.storage.store import Store
from foureyes_tools.sql.target import parse_url
from tests.formats.record import SETTINGS, SHOP_FILE, TOKEN, client_options
from tests.scenarios.later.conftest import clock  # noqa: F401
from tests.support.servers import run_sql
from tests.support.world import APPROVALS, OPS, Thread, World

RECORDED = sorted(file.parent for file in Path(__file__).parent.glob("*/*/store.sql"))
FIRST = [folder for folder in RECORDED if folder.parent.name == "1"]
LATER = [folder for folder in RECORDED if folder not in FIRST]


def restore(url, dump, server):
    if url.startswith("sqlite"):
        with closing(sqlite3.connect(make_url(url).database)) as connection:
            connection.executescript(dump)
    else:
        command = [server("postgres").bin / "psql", "-q", "-v", "ON_ERROR_STOP=1", *client_options(url)]
        subprocess.run(command, input=dump, text=True, check=True, capture_output=True)


def press(world, person, button):
    action = {"type": "button", "action_id": button["action_id"], "value": button["value"], "action_ts": "2000000000.1"}
    if button.get("block_id"):
        action["block_id"] = button["block_id"]
    channel = button.get("channel", OPS)
    container = {"type": "message", "channel_id": channel, "message_ts": button["ts"], "thread_ts": button["thread"]}
    payload = {"type": "block_actions", "user": {"id": person.id}, "team": {"id": world.slack.team_id}}
    payload |= {"channel": {"id": channel}, "container": container, "actions": [action], "trigger_id": "recorded"}
    return world.opening(lambda: world.slack.send_raw("interactive", payload))


@contextmanager
def opened(folder, new_database, server, tmp_path):
    """A world with the recorded store and target, not yet started, and the recorded buttons and their threads."""
    buttons = json.loads((folder / "buttons.json").read_text())
    with closing(World(tmp_path, new_database(folder.name), new_database("sqlite"))) as world:
        for url, name in ((world.state_url, "store.sql"), (world.shop_url, "shop.sql")):
            restore(url, (folder / name).read_text().replace(SHOP_FILE, make_url(world.shop_url).database), server)
        threads = {name: Thread(world, OPS, button["thread"]) for name, button in buttons.items() if button["thread"]}
        for thread in threads.values():
            root = {"type": "message", "channel": OPS, "user": world.requester.id, "ts": thread.ts, "text": "root"}
            with suppress(NotAcked):
                world.slack.send_raw("events_api", {"type": "event_callback", "event": root})
        yield world, buttons, threads


def finish_what_every_format_holds(world, buttons, threads):
    world.model.script("Added.", "Mild.")
    press(world, world.approver, buttons["approve"])
    assert world.model.requests[0]["messages"][1]["content"] == "give the second customer 10"
    press(world, world.requester, buttons["answer"])
    world.approve(press(world, world.requester, buttons["undo"]).card)

    assert (threads["approve"].last.text.splitlines()[0], threads["answer"].last.text) == ("Added.", "Mild.")
    assert "queued" in threads["undo"].text
    assert world.balances() == [100, 210, 300]
    assert len(world.sql("SELECT id FROM orders")) == 3
    assert audit.verify(world.store).problem is None
    assert [entry["event"] for entry in world.audit()][:3] == ["request", "vote", "outcome"]


@pytest.mark.parametrize("folder", FIRST, ids=lambda folder: folder.name)
def test_format_1_opens_and_finishes(folder, new_database, server, tmp_path):
    with opened(folder, new_database, server, tmp_path) as (world, buttons, threads):
        world.start(SETTINGS).idle()

        finish_what_every_format_holds(world, buttons, threads)


def go_back_to_the_recording(folder, world, clock):  # noqa: F811
    """A token and a time to run at would lapse. Delayed jobs go by the real clock, so they move forward instead."""
    then = datetime.fromisoformat((folder / "recorded_at.txt").read_text().strip())
    clock.set(then.isoformat())
    jobs = dbos_internals.table(make_url(world.state_url).get_backend_name())
    since = round((time.time() - then.timestamp()) * 1000)
    run_sql(world.state_url, f"UPDATE {jobs} SET delay_until_epoch_ms = delay_until_epoch_ms + {since}")
    return then


@pytest.mark.parametrize("folder", LATER, ids=lambda folder: f"{folder.parent.name}-{folder.name}")
def test_a_later_format_opens_and_finishes(folder, new_database, server, tmp_path, clock):  # noqa: F811
    batch, scheduled, by_token, broken = 4, 5, 6, 7
    with opened(folder, new_database, server, tmp_path) as (world, buttons, threads):
        then = go_back_to_the_recording(folder, world, clock)
        world.start(SETTINGS).idle()
        statuses = [world.status(each) for each in (batch, scheduled, by_token, broken)]
        assert statuses == ["paused", "scheduled", "pending", "applied"]
        assert world.sql("SELECT hits FROM events ORDER BY id") == [(1,), (1,), (0,), (0,), (0,)]

        assert "DELETE FROM customers WHERE id = 1" in world.command("changes orders 11").last.text
        assert "DELETE FROM customers" not in world.command("changes orders 12").last.text

        press(world, world.approver, buttons["resume"])
        world.until(lambda: world.status(batch) == "applied")
        assert world.sql("SELECT hits FROM events") == [(1,)] * 5
        world.approve(world.command(f"undo {batch}").card)
        world.until(lambda: world.sql("SELECT hits FROM events") == [(0,)] * 5)

        press(world, world.approver, buttons["approve_token"])
        asked = httpx.get(f"{world.url}/api/v1/requests/{by_token}", headers={"Authorization": f"Bearer {TOKEN}"})
        assert asked.json()["status"] == "applied"

        assert world.sql("SELECT items FROM stock ORDER BY id") == [(0,), (2,), (3,)]
        clock.go_to(world, (then + timedelta(hours=2, minutes=1)).isoformat())
        assert world.sql("SELECT items FROM stock ORDER BY id") == [(1,), (2,), (3,)]
        assert f"Request {scheduled}: done" in threads["cancel"].text

        known = world.posted_in(APPROVALS)
        clock.go_to(world, (then + timedelta(hours=25)).isoformat())
        [reminder] = world.posted_in(APPROVALS)[len(known) :]
        assert {world.approver.id, world.second.id} <= reminder.pings
        press(world, world.approver, buttons["review"])
        assert [(each["request"], each["person"]) for each in world.audit("review")] == [(broken, world.approver.id)]
        assert world.stored("SELECT * FROM foureyes_unreviewed") == []

        press(world, world.requester, buttons["chart"])
        assert "Second = 200, Third = 300" in threads["chart"].last.text

        finish_what_every_format_holds(world, buttons, threads)


EDIT = {"by": "U0SECOND", "channel": OPS, "problem": None}
EDIT["arguments"] = {"database": "shop", "sql": "UPDATE customers SET balance = 7 WHERE id = 2", "reason": ""}
VOTED = {"votes": [{"by": "U0APPROVER", "at": 1}], "decided_by": "U0APPROVER", "decided_at": 1}


@pytest.mark.parametrize(
    ("number", "stage", "job", "ending", "balances"),
    [
        (1, {"status": "applying", "ended_at": None, "receipt": {}}, {}, "applied", [200, 300]),
        (2, {"status": "approved", **VOTED}, {}, "applied", [210, 300]),
        (2, {"status": "applying", **VOTED}, {}, "applied", [210, 300]),
        (2, {"status": "held", **VOTED}, {}, "frozen", [200, 300]),
        (2, {"status": "revising", "edit": EDIT}, {}, "pending", [200, 300]),
        (2, {"expires_at": 1}, {"kind": "timer", "revision": 1, "chasing": False}, "expired", [200, 300]),
    ],
)
def test_format_1_finishes_from_every_stage(number, stage, job, ending, balances, new_database, server, tmp_path):
    """The recording's rows, put back to a moment that it did not catch, with the job that was then under way."""
    with opened(Path(__file__).parent / "1" / "sqlite", new_database, server, tmp_path) as (world, _, _):
        with closing(sqlite3.connect(make_url(world.state_url).database)) as store, store:
            [(body,)] = store.execute("SELECT body FROM foureyes_requests WHERE id = ?", [number])
            body = json.loads(body) | stage
            change = "UPDATE foureyes_requests SET status = ?, body = ? WHERE id = ?"
            store.execute(change, [body["status"], json.dumps(body), number])
            work = {"kind": "resume", "place": body["place"], "request": number} | job
            inputs = json.dumps({"namedArgs": {}, "positionalArgs": [work]})
            store.execute("UPDATE workflow_input SET inputs = ? WHERE workflow_uuid LIKE '%:queued'", [inputs])
        world.model.respond = lambda _: "So it went."

        world.start(SETTINGS).idle()

        request = world.approvals.requests.get(number)
        assert (request.status, world.balances()) == (ending, balances)
        assert request.revision.edited_by == ("U0SECOND" if "edit" in stage else None)
        assert world.sql("SELECT count(*) FROM foureyes_receipts") == [(1 + (balances[0] == 210),)]


def test_a_checkpoint_of_format_1_that_was_about_to_apply_finishes(new_database, server, tmp_path):
    with opened(Path(__file__).parent / "1" / "sqlite", new_database, server, tmp_path) as (world, buttons, threads):
        world.model.script("Added.")
        world.start(SETTINGS).idle()
        graph, origin = world.bot.conversations.graph, world.approvals.requests.get(2).origin
        config = {"configurable": {"thread_id": origin.id}}
        # What format 1's `review` left behind when it was resumed with an approval.
        as_a_job = current_claim.set(Claim("job", "token", "SELECT ?, ?"))
        graph.update_state(config, Command(goto="apply"), as_node="review")
        current_claim.reset(as_a_job)
        assert graph.get_state(config).next == ("apply",)

        press(world, world.approver, buttons["approve"])

        assert (threads["approve"].last.text.splitlines()[0], world.balances()) == ("Added.", [210, 300])


@pytest.mark.parametrize("sign", ["heartbeat", "connection"])
def test_format_1_is_not_migrated_under_a_replica_that_still_runs(sign, new_database, server, tmp_path):
    with opened(Path(__file__).parent / "1" / "postgres", new_database, server, tmp_path) as (world, _, _):
        seen_at = "extract(epoch FROM now()) + 60" if sign == "heartbeat" else "1"
        run_sql(world.state_url, f"INSERT INTO foureyes_replicas VALUES ('older', {seen_at})")
        url = make_url(world.state_url).set(drivername="postgresql").render_as_string(hide_password=False)
        name = "older" if sign == "connection" else "another"

        with psycopg.connect(url, application_name=name), pytest.raises(StoreError, match="stop every replica"):
            world.start(SETTINGS)

        assert run_sql(world.state_url, "SELECT count(slot) FROM foureyes_requests") == [(3,)]
        run_sql(world.state_url, "UPDATE foureyes_replicas SET seen_at = 1")
        assert world.start(SETTINGS).approvals.requests.get(2).status == "pending"


def test_format_1_is_migrated_straight_after_its_replica_was_killed(new_database, server, tmp_path):
    with opened(Path(__file__).parent / "1" / "postgres", new_database, server, tmp_path) as (world, _, _):
        run_sql(world.state_url, "INSERT INTO foureyes_replicas VALUES ('killed', extract(epoch FROM now()) - 2)")

        with closing(Store(parse_url(world.state_url), timedelta(seconds=30))) as store:
            migrate(store)

        assert run_sql(world.state_url, "SELECT count(call_id) FROM foureyes_requests") == [(2,)]
