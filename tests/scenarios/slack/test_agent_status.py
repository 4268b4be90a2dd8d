"""A slow job shows Slack's agent status, or else a line of its own, and neither outlasts it."""

import math
import threading
from contextlib import closing

import pytest

from foureyes.runtime.crashes import KeepsCrashing
from foureyes.runtime.work import JobAttempt
from foureyes.slack import agent_status, api
from foureyes.slack.progress import ProgressLine
from foureyes.slack.threads import Asker, SlackThread
from foureyes.slack.work import ThreadMessage, UserInput
from foureyes.slack.worker import SlackWorker
from tests.support.model import held, status
from tests.support.processes import Fleet
from tests.support.servers import run_sql
from tests.support.world import OPS, Thread, World, change

SET_STATUS = "agents.sessions.setStatus"


def slowly(world, reply, sign):
    """The model's reply comes only once the thread shows the sign."""
    go_on = threading.Event()
    world.model.script(held(go_on, reply))
    thread = Thread(world, OPS, world.requester.mention(OPS, "Have a look").ts)
    world.slack.wait_for(lambda: sign(thread))
    go_on.set()
    world.idle()
    return thread


def has_status(thread):
    return thread.ts in thread.world.slack.working


def has_line(thread):
    return "Thinking" in thread.text


def calls(world, method):
    return [each for each in world.slack.calls if each.method == method]


def test_the_status_takes_the_lines_place_and_ends_with_an_answer_a_card_or_an_error(small_world):
    world = small_world.start()
    endings = {"Looked.": "Looked.", "Approve": change("DELETE FROM orders WHERE id = 10"), "Retry": status(402)}

    for shown, reply in endings.items():
        thread = slowly(world, reply, has_status)
        assert shown in thread.last.text and len(thread.messages) == 1
        assert world.slack.working == set()

    assert calls(world, "chat.delete") == []


def test_without_the_feature_there_is_a_line_and_slack_is_not_asked_each_time(small_world):
    world = small_world
    world.slack.scopes = set(world.slack.scopes) - {"assistant:write"}
    world.start()

    first = slowly(world, "One.", has_line)
    asked = len(calls(world, SET_STATUS))
    second = slowly(world, "Two.", has_line)

    assert (first.text, second.text) == ("One.", "Two.")
    assert len(calls(world, SET_STATUS)) == asked


def test_the_status_is_cleared_through_faults_and_a_broken_method_holds_nothing_up(small_world, monkeypatch):
    world = small_world.start()
    monkeypatch.setattr(api, "_pause", lambda state: math.inf)

    world.slack.fail(SET_STATUS, "lose_reply")
    world.slack.fail(SET_STATUS, 503, 2)
    assert slowly(world, "One.", lambda thread: has_status(thread) and has_line(thread)).text == "One."
    assert world.slack.working == set()

    monkeypatch.setattr(agent_status, "_ATTEMPTS", 2)
    world.slack.fail(SET_STATUS, "internal_error", 1000)
    assert slowly(world, "Two.", has_line).text == "Two."


@pytest.mark.parametrize("given_up", [False, True])
def test_what_a_crash_left_on_is_cleared_by_a_job_that_does_not_enter_the_thread(small_world, monkeypatch, given_up):
    workers, do = [], SlackWorker.do
    monkeypatch.setattr(SlackWorker, "do", lambda worker, *job: workers.append(worker) or do(worker, *job))
    world = small_world.start()
    thread = world.mention("help")
    place = SlackThread(team=world.slack.team_id, channel=OPS, thread=thread.ts)
    asker = Asker(user=world.requester.id, channel=OPS, thread=thread.ts)
    aside = ThreadMessage(place=place, asker=asker, words=UserInput(text="help"), event="1:C", aside=True)
    worker, attempt = workers[0], JobAttempt("job", float(thread.ts), repeat=True)
    world.slack.working.add(thread.ts)

    worker.give_up(aside, attempt, KeepsCrashing()) if given_up else worker.do(aside, attempt)

    assert world.slack.working == set()


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
@pytest.mark.parametrize("with_status", [True, False])
def test_a_replica_that_has_lost_its_job_shows_no_progress(
    new_store, new_database, tmp_path, monkeypatch, store, with_status
):
    wakes, ticked, tick = threading.Event(), threading.Event(), ProgressLine._tick

    def after_a_freeze(line):
        wakes.wait()
        tick(line)
        ticked.set()

    monkeypatch.setattr(ProgressLine, "_tick", after_a_freeze)
    with closing(World(tmp_path, new_store(store), new_database("sqlite"))) as world:
        if not with_status:
            world.slack.scopes = set(world.slack.scopes) - {"assistant:write"}
        world.start().model.script(held(ticked, "Too late."))
        thread = Thread(world, OPS, world.requester.mention(OPS, "Have a look").ts)
        world.until(lambda: world.model.requests)

        taken_and_finished = "owner_xid = 'another', status = 'SUCCESS'"
        run_sql(world.state_url, f"UPDATE {world.jobs_table} SET {taken_and_finished} WHERE status = 'PENDING'")
        wakes.set()
        world.until(lambda: ticked.is_set() or calls(world, SET_STATUS))
        asked = calls(world, SET_STATUS)
        ticked.set()

        assert (asked, thread.text) == ([], "")


def test_the_status_of_a_killed_process_is_cleared_by_the_next(new_store, new_database, tmp_path):
    with closing(Fleet(tmp_path, new_store("sqlite"), new_database("sqlite")).prepare()) as fleet:
        [first], never = fleet.replicas.start(), threading.Event()
        fleet.model.script(change("DELETE FROM orders WHERE id = 10"), held(never, "Lost."), "Deleted.")
        thread = fleet.ask("Delete order 10")
        fleet.approver.click(thread.card, "Approve")
        fleet.until(lambda: has_status(thread) and len(fleet.model.requests) == 2)

        fleet.replicas.kill(first)
        assert has_status(thread)
        never.set()
        fleet.replicas.start()
        fleet.idle()

        assert (thread.last.text.splitlines()[0], fleet.slack.working) == ("Deleted.", set())
