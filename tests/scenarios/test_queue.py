"""A job that waits alone is taken by its key, and others by a sweep. Either way a key has one at a time, in order."""

import threading
from contextlib import closing
from datetime import timedelta
from queue import Queue

import pytest
from sqlalchemy import make_url

from foureyes.runtime.jobs import NAME, Jobs
from foureyes.runtime.work import Timer
from foureyes.storage.store import Store

KEY = "thread"


class Holder:
    kinds, waits_out = (Timer,), ()

    def __init__(self):
        self.started, self.may_end = Queue(), threading.Semaphore(0)

    def do(self, _, attempt):
        self.started.put(attempt.job)
        assert self.may_end.acquire(timeout=60)


class Line:
    def __init__(self, store):
        self.store, self.jobs, self.worker, self._polls = store, Jobs(store, slots=4), Holder(), Queue()
        self.jobs.start([self.worker])
        self.dbos = self.jobs._dbos._sys_db
        poll = self.dbos.poll_queue
        self.dbos.poll_queue = lambda queue, has_room: self._polls.put(queue.name) or poll(queue, has_room)

    def add(self, *jobs):
        """At one instant."""
        with self.store.write() as connection:
            for job in jobs:
                self.jobs._enqueue(connection, job, Timer(request=1, revision=1, chasing=False), KEY)
            connection.exec_driver_sql("UPDATE dbos.workflow_status SET created_at = 1 WHERE status = 'ENQUEUED'")

    def running(self):
        """After a poll that began later than this call has ended."""
        self._polls = Queue()
        for _ in range(2):
            self.jobs.wake_all()
            while self._polls.get(timeout=60) != NAME:
                pass
        with self.store.read() as connection:
            query = "SELECT workflow_uuid FROM dbos.workflow_status WHERE status = 'PENDING'"
            return connection.exec_driver_sql(query).scalars().all()

    def let_one_end(self):
        job = self.worker.started.get(timeout=60)
        self.worker.may_end.release()
        return job

    def close(self):
        self.worker.may_end.release(10)
        self.jobs.stop(timedelta(seconds=5))
        self.store.close()


@pytest.fixture
def line(new_store):
    with closing(Line(Store(make_url(new_store("postgres")), timedelta(seconds=60)))) as opened:
        yield opened


def test_a_lone_job_is_left_to_a_replica_whose_sweep_holds_its_key(line):
    with line.store.write() as sweeping:
        assert line.dbos._partition_locks(sweeping, NAME, [KEY]) == [KEY]
        line.add("first")
        assert line.running() == []

    assert line.running() == ["first"]


def test_a_lone_job_waits_for_the_one_that_runs(line):
    line.add("first")
    assert line.running() == ["first"]

    line.add("second")

    assert line.running() == ["first"]
    assert [line.let_one_end(), line.let_one_end()] == ["first", "second"]


def test_jobs_of_one_instant_run_in_the_order_of_their_ids(line):
    line.add("c", "a", "b")

    assert [line.let_one_end() for _ in range(3)] == ["a", "b", "c"]
