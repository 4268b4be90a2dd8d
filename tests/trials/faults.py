"""The faults. Most are aimed: a replica freezes at a chosen point of its work, and the fault strikes it there."""

import signal
import threading
import time
from collections import Counter
from contextlib import suppress

import psutil
from sqlalchemy.exc import DBAPIError

from tests.support.processes import eventually
from tests.support.servers import run_sql
from tests.trials.replica import POINTS

TAKEOVER_SECONDS = 4
MIX = {
    "SIGKILL": 40,
    "long freeze": 35,
    "short freeze": 25,
    "SIGTERM": 10,
    "PostgreSQL restart": 10,
    "MariaDB restart": 10,
    "dropped connections": 20,
    "Slack fault": 35,
    "hung target": 10,
    "pooler restart": 5,
}
CHECKPOINT_MIX = {"checkpoint server crash": 15, "checkpoint server hang": 10, "checkpoint loss": 5}
"""Added where Redis or MongoDB keeps the checkpoints."""
_AROUND_A_CHECKPOINT = ("before_checkpoint", "before_accept", "after_accept")
_AROUND_THE_COMMIT = ("before_commit", "after_commit")
_SLACK_METHODS = ("chat.postMessage", "chat.update") * 3 + (
    *("chat.delete", "agents.sessions.setStatus", "chat.postEphemeral", "views.open"),
)
_SLACK_FAULTS = (429, 500, 503, "internal_error", "drop", "lose_reply", "lose_reply")
_AIM_SECONDS = 8
_HANG_SECONDS = (6, 12)
"""Longer than foureyes waits to connect."""
_OUTAGE_SECONDS = (2.5, 5)
"""Longer than foureyes waits for a checkpoint."""


def drop_connections(server):
    """End every other client's connection, idle or not."""
    if server.name == "postgres":
        others = "backend_type = 'client backend' AND pid <> pg_backend_pid()"
        run_sql(server.admin_url, f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}")
        return
    listed = "SELECT id FROM information_schema.processlist WHERE db IS NOT NULL AND id <> connection_id()"
    for (connection,) in run_sql(server.admin_url, listed):
        # It may have gone since.
        with suppress(DBAPIError):
            run_sql(server.admin_url, f"KILL CONNECTION {connection}")


def crash(server):
    """No clean shutdown: the next start goes through the server's own recovery."""
    parent = psutil.Process(server.process.pid)
    # Stopped first, so that it starts no child which would outlive it.
    parent.suspend()
    children = parent.children(recursive=True)
    for each in (*children, parent):
        with suppress(psutil.NoSuchProcess):
            each.kill()
    server.process.wait(60)
    eventually(lambda: not any(map(_is_running, children)))


def _is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


class Faults:
    """`inject` may run in several threads, so that faults overlap."""

    def __init__(self, replicas, slack, postgres, mariadb, pooler, proxies, without, at, checkpoint_server):
        self.counts, self.aimed = Counter(), Counter()
        self._replicas, self._slack, self._without, self._at = replicas, slack, without, at
        self._servers = {"PostgreSQL restart": postgres, "MariaDB restart": mariadb}
        self._pooler, self._proxies = pooler, proxies
        self._checkpoint_server, self._on_checkpoints = checkpoint_server, threading.Lock()
        self._aiming, self._on_databases = threading.Lock(), threading.Lock()

    def inject(self, kind, dice):
        if kind == "Slack fault":
            self._slack.fail(dice.choice(_SLACK_METHODS), dice.choice(_SLACK_FAULTS), dice.randint(1, 4))
        elif kind in ("SIGKILL", "SIGTERM"):
            self._replace(self._freeze_one(dice, POINTS + _AROUND_THE_COMMIT * 2), kind)
        elif kind.endswith("freeze"):
            share = dice.uniform(1.4, 2.6) if kind == "long freeze" else dice.uniform(0.1, 0.7)
            self._keep_frozen(self._freeze_one(dice, POINTS), share * TAKEOVER_SECONDS)
        elif kind in CHECKPOINT_MIX:
            with self._on_checkpoints:
                self._strike_checkpoints(kind, dice)
        else:
            with self._on_databases:
                self._strike_database(kind, dice)
        self.counts[kind] += 1

    def _freeze_one(self, dice, points):
        """At a point of its work, or one time in five wherever it happens to be."""
        point, blind, pick = dice.choice(points), dice.random() < 0.2, dice.random()
        if self._at:
            point, blind = self._at, False
        with self._aiming:
            if not blind:
                self._replicas.arm(point)
                if caught := self._replicas.caught(point, _AIM_SECONDS):
                    self.aimed[point] += 1
                    return self._hold(caught)
            free = eventually(lambda: [each for each in self._replicas.serving if not each.held])
            one = free[int(pick * len(free))]
            one.signal(signal.SIGSTOP)
            return self._hold(one)

    def _hold(self, one):
        one.held = True
        return one

    def _thaw(self, one):
        one.signal(signal.SIGCONT)
        one.held = False

    def _keep_frozen(self, one, seconds):
        # A load balancer takes a while to notice, and until then Slack's requests hang there.
        time.sleep(min(seconds, 0.5))
        self._replicas.route(one, False)
        time.sleep(max(seconds - 0.5, 0))
        self._thaw(one)
        if one.alive and one.url and not one.leaving:
            self._replicas.route(one, True)

    def _replace(self, one, kind):
        if one.leaving:
            self._replicas.kill(one)
            return
        one.leaving = True
        if kind == "SIGTERM":
            self._replicas.route(one, False)
            one.signal(signal.SIGTERM)
            self._thaw(one)
            one.exit_code()
        self._replicas.kill(one)
        # As a supervisor would: a replica does not start while the store is down.
        for _ in range(30):
            if (fresh := self._replicas.launch(self._without)).started():
                if not fresh.leaving:
                    self._replicas.route(fresh, True)
                return
            if fresh.leaving:
                return
            time.sleep(1)
        raise RuntimeError(f"A replica will not start:\n{fresh.log.read_text()}")

    def _strike_checkpoints(self, kind, dice):
        one, server = self._freeze_one(dice, _AROUND_A_CHECKPOINT), self._checkpoint_server
        if kind == "checkpoint loss":
            server.restore()
            self._thaw(one)
            return
        with server.hung() if kind.endswith("hang") else server.down():
            self._thaw(one)
            time.sleep(dice.uniform(*_OUTAGE_SECONDS))

    def _strike_database(self, kind, dice):
        one = self._freeze_one(dice, POINTS + _AROUND_THE_COMMIT * 3)
        if kind == "dropped connections":
            for server in self._servers.values():
                drop_connections(server)
            self._thaw(one)
            return
        if kind == "hung target":
            proxy = dice.choice(self._proxies)
            proxy.hang()
            self._thaw(one)
            time.sleep(dice.uniform(*_HANG_SECONDS))
            proxy.resume()
            return
        server = self._pooler if kind == "pooler restart" else self._servers[kind]
        if dice.random() < 0.5:
            crash(server)
            self._thaw(one)
        else:
            self._thaw(one)
            server.stop()
        server.start()
