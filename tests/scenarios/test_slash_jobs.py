"""The job that opens a slash command's thread goes on as that thread's first job."""

import threading
from contextlib import closing

import pytest

from foureyes.runtime.jobs import Jobs
from foureyes.slack.worker import SlackWorker
from tests.support.model import held
from tests.support.processes import Fleet
from tests.support.world import OPS, Thread


def root(world):
    (found,) = world.until(lambda: [each for each in world.slack.messages(OPS) if " asked:" in each.fallback])
    return Thread(world, OPS, found.ts)


def answers(thread):
    return [each.fallback for each in thread.messages]


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_it_holds_the_thread_and_is_recovered_as_its_first_message(new_store, new_database, tmp_path, store):
    with closing(Fleet(tmp_path, new_store(store), new_database("sqlite")).prepare()) as world:
        [first], never = world.replicas.start(), threading.Event()
        world.model.script(held(never, "Lost."), "One.", "Two.")
        world.requester.command(OPS, "First")
        world.until(lambda: world.model.requests)
        thread = root(world)
        thread.mention("Second")
        world.slack.wait_delivered()
        jobs = "workflow_status" if store == "sqlite" else "dbos.workflow_status"
        in_line = f"SELECT status FROM {jobs} WHERE queue_partition_key LIKE '%:{thread.ts}' ORDER BY status"
        assert world.stored(in_line) == [("ENQUEUED",), ("PENDING",)]

        world.replicas.kill(first)
        never.set()
        world.replicas.start()
        world.idle()

        assert answers(root(world)) == ["One.", "Two."]


def test_it_queues_behind_a_message_that_reached_the_thread_first(world, monkeypatch):
    add_next, go_on = Jobs.add_next, threading.Event()

    def overtaken(jobs, *job):
        world.requester.mention(OPS, "Second", root(world).ts)
        world.until(lambda: world.model.requests)
        add_next(jobs, *job)
        go_on.set()

    monkeypatch.setattr(Jobs, "add_next", overtaken)
    world.model.script(held(go_on, "Two."), "One.")

    thread = world.start().command("First")

    assert answers(thread) == ["Two.", "One."]
    assert "Two." in str(world.model.requests[-1]["messages"])
    assert len(world.stored(f"SELECT 1 FROM {world.jobs_table} WHERE workflow_uuid LIKE '%message'")) == 2


def test_once_it_has_queued_its_message_a_repeat_does_not_take_that_in_again(small_world, monkeypatch):
    world, add_next, kinds = small_world, Jobs.add_next, []

    def first_queued(jobs, job, *more):
        jobs.add(job, *more)
        done = "SELECT 1 FROM workflow_status WHERE workflow_uuid LIKE '%message' AND status = 'SUCCESS'"
        world.until(lambda: world.stored(done))
        add_next(jobs, job, *more)

    do = SlackWorker.do
    monkeypatch.setattr(Jobs, "add_next", first_queued)
    monkeypatch.setattr(
        SlackWorker, "do", lambda worker, work, attempt: kinds.append(work.kind) or do(worker, work, attempt)
    )
    world.model.script("One.")

    assert answers(world.start().command("First")) == ["One."]
    assert kinds.count("message") == 1
