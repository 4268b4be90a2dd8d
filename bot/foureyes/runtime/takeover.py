"""Heartbeats, and taking over the jobs of a replica that has stopped sending them."""

import threading
import time
from contextlib import suppress

import structlog
from dbos import DBOS
from sqlalchemy import Connection, text

from foureyes.common import logs, metrics
from foureyes.runtime import dbos_internals
from foureyes.runtime.jobs import Jobs
from foureyes.storage.store import OUTAGES, Store
from foureyes.storage.tables import replicas

_log = structlog.get_logger()

# The database's clock, so that replicas need not agree on the time.
_NOW = "extract(epoch FROM clock_timestamp())"
_BEAT = f"""
    INSERT INTO foureyes_replicas (id, seen_at) VALUES (:id, {_NOW})
    ON CONFLICT (id) DO UPDATE SET seen_at = excluded.seen_at"""
# One snapshot, in which a replica that has taken a job has also announced itself.
_BEAT_AND_FIND_SILENT = text(f"""
    WITH beat AS ({_BEAT})
    {dbos_internals.REPLICAS_WITH_JOBS} UNION SELECT id FROM foureyes_replicas
    EXCEPT SELECT id FROM foureyes_replicas WHERE seen_at > {_NOW} - :seconds""")
_DISCONNECT = text("""
    SELECT pg_terminate_backend(pid) FROM pg_stat_activity
    WHERE application_name = :id AND datname = current_database() AND usename = current_user""")


class Heartbeat:
    def __init__(self, store: Store, jobs: Jobs) -> None:
        self._store = store
        self._jobs = jobs
        self._limit = store.takeover_after.total_seconds()
        # Its own connections, so that a busy replica does not look dead.
        self._engine = store.new_engine(autocommit=True, pinged=False)
        self._stopping, self._draining = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=self._keep_beating, name="heartbeat", daemon=True)
        self._last_beat = self._judges_from = time.monotonic()

    def announce(self) -> None:
        """Before any job is taken, or another replica would take it straight back."""
        if not self._store.is_sqlite:
            with self._engine.connect() as connection:
                connection.execute(text(_BEAT), {"id": self._store.replica})

    def start(self) -> None:
        self._last_beat = time.monotonic()
        self._thread.start()

    def drain(self) -> None:
        self._draining.set()

    def stop(self) -> None:
        """Without our row, other replicas take any unfinished job at their next beat."""
        self._stopping.set()
        self._thread.join(10)
        with suppress(*OUTAGES), self._engine.connect() as connection:
            connection.execute(replicas.delete().where(replicas.c.id == self._store.replica))
        self._engine.dispose()

    def _keep_beating(self) -> None:
        while True:
            try:
                self._beat()
            except Exception as error:
                _log.warning("heartbeat_failed", **logs.fault(error))
            if self._stopping.wait(min(self._limit / 6, 2)):
                return

    def _beat(self) -> None:
        if self._store.is_sqlite:
            return
        with self._engine.connect() as connection:
            found = connection.execute(_BEAT_AND_FIND_SILENT, {"id": self._store.replica, "seconds": self._limit})
            silent = set(found.scalars()) - {self._store.replica}
            now = time.monotonic()
            # After an outage of the store every replica looks silent, so the others get time to report.
            if now - self._last_beat > self._limit / 2:
                self._judges_from = now + self._limit / 2
            self._last_beat = now
            if now >= self._judges_from and not self._draining.is_set():
                for replica in silent:
                    self._take_over(connection, replica)

    def _take_over(self, connection: Connection, replica: str) -> None:
        # One that froze halfway through sending its statements is beyond the server's idle timeout.
        connection.execute(_DISCONNECT, {"id": replica})
        taken = DBOS.recover_workflows([replica])
        connection.execute(replicas.delete().where(replicas.c.id == replica))
        metrics.TAKEOVERS.inc(len(taken))
        _log.warning("takeover", replica=replica, jobs=len(taken))
        self._jobs.wake_all()
