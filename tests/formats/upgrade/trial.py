"""One upgrade, by the steps in docs/operations.md, while people work."""

import random
import signal
import sqlite3
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta
from itertools import count
from threading import Event

from foureyes.approvals import audit
from foureyes.playground.standin import StandIn
from foureyes.storage.store import Store
from foureyes_tools.sql.target import parse_url
from tests.formats.record import client_options
from tests.formats.upgrade.people import ReturningTeam, UnmarkedChecker
from tests.formats.upgrade.releases import Process, last_migration, scopes
from tests.support.model import FakeModel
from tests.support.processes import as_toml, eventually
from tests.support.servers import ROOT, run_sql
from tests.trials.accounts import Accounts
from tests.trials.people import FATES, Record, Team, scripted_model

STOPS = {"term": signal.SIGTERM, "kill": signal.SIGKILL}
_TEAMS, _ACCOUNTS, _PATIENCE = 6, 5000, 120
_IN_FORMAT_1 = ("approve", "race", "edit", "reject", "undo")
_SINCE = ("later", "batches", "batches_undone")


def _reply(request):
    """Only `foureyes doctor` offers no tools."""
    return scripted_model(request) if request.get("tools") else "ok"


class Upgrade:
    """With `servers`, the store is on PostgreSQL and has two replicas. Without, everything is on SQLite."""

    def __init__(self, old, folder, servers, seed):
        self._old, self._folder, self._servers, self._seed = old, folder, servers, seed
        self._record, self._over, self._made, self._asks = Record(), Event(), 0, count()
        self._processes, self._problems = [], []
        known = _IN_FORMAT_1 if last_migration(old) == "0001" else _IN_FORMAT_1 + _SINCE
        self._fates = {fate: FATES[fate] for fate in known}

    def run(self, stop, requests):
        """Returns its figures, and what went wrong."""
        with ExitStack() as self._stack:
            self._set_up()
            old = self._start(self._old)
            self._returning.leave()
            with ThreadPoolExecutor(_TEAMS) as pool:
                working = [pool.submit(self._work, team) for team in self._teams]
                try:
                    self._wait_for_requests(requests)
                    figures = self._upgrade(old, stop)
                    self._problems += self._returning.come_back(self._model)
                    self._wait_for_requests(self._made_at_stop + requests)
                finally:
                    self._over.set()
            for each in working:
                each.result()
            self._run_doctor()
            return f"{self._check()}, {figures}", self._problems

    def _set_up(self):
        self._folder.mkdir()
        # Slack tries an event for minutes. These are as many chances, sooner.
        self._slack = slack = self._stack.enter_context(StandIn(deadline=10, retry_delays=(0, *[1] * _PATIENCE)))
        self._stack.callback(lambda: (self._folder / "slack.txt").write_text(slack.transcript()))
        slack.scopes = scopes(self._old)
        self._model = self._stack.enter_context(FakeModel(_reply, latency=0.3))
        urls = {name: server.new_database() for name, server in self._servers.items()}
        urls = urls or {"lite": f"sqlite:///{self._folder / 'accounts.db'}"}
        self._store = self._servers["pg"].new_database() if self._servers else f"sqlite:///{self._folder / 'state.db'}"
        self._jobs = "dbos.workflow_status" if self._servers else "workflow_status"
        self._accounts = self._stack.enter_context(closing(Accounts(urls, _ACCOUNTS)))
        shared = slack, self._accounts, self._record, _PATIENCE
        self._teams = [Team(number, *shared) for number in range(_TEAMS)]
        self._returning = ReturningTeam(_TEAMS, *shared)
        self._approvers = {each.id for team in (*self._teams, self._returning) for each in team.approvers}
        settings = {
            "state": {"url": self._store, "takeover_after": "10s"},
            "server": {"port": 0},
            "tools": {"disabled": ["get_weather"]},
            "weather": {"base_url": self._model.origin},
            "databases": {name: {"url": url, "users": ["everyone"]} for name, url in urls.items()},
            "approvals": {
                "channel": slack.add_channel("C0APPROVALS", "approvals"),
                "approvers": sorted(self._approvers),
            },
        }
        (self._folder / "foureyes.toml").write_text(as_toml(settings))

    def _launch(self, code, verb="run"):
        environment = {
            "SLACK_BOT_TOKEN": self._slack.bot_token,
            "SLACK_SIGNING_SECRET": self._slack.signing_secret,
            "SLACK_API_URL": self._slack.api_url,
            "DEEPSEEK_API_KEY": self._model.api_key,
            "DEEPSEEK_API_BASE": self._model.base_url,
        }
        log = self._folder / f"{len(self._processes) + 1}-{'new' if code == ROOT else 'old'}.log"
        self._processes.append(self._stack.enter_context(closing(Process(code, verb, log, environment))))
        return self._processes[-1]

    def _start(self, code):
        replicas = [self._launch(code) for _ in range(2 if self._servers else 1)]
        for each in replicas:
            assert each.url(), each.log.read_text()
        self._require_format_of(code)
        self._slack.deliver_to([each.url() for each in replicas])
        return replicas

    def _require_format_of(self, code):
        found = run_sql(self._store, "SELECT version_num FROM foureyes_version")
        assert found == [(last_migration(code),)], f"The store is at {found}, which is not the format of {code}."

    def _work(self, team):
        while not self._over.is_set():
            if team.make_request(random.Random(f"{self._seed}/{next(self._asks)}"), self._fates):
                self._made += 1

    def _wait_for_requests(self, number):
        assert eventually(lambda: self._made >= number, _PATIENCE + number, pause=0.2), "The traffic has stalled."

    def _upgrade(self, old, stop):
        self._back_up()
        self._slack.scopes = scopes(ROOT)
        if stop == signal.SIGTERM:
            self._start_too_early()
        under_way = "SELECT 1 FROM foureyes_requests WHERE status = 'applying'"
        assert eventually(lambda: run_sql(self._store, under_way), _PATIENCE), "No change was ever under way."
        began, self._made_at_stop = time.monotonic(), self._made
        for each in old:
            each.popen.send_signal(stop)
        for each in old:
            each.popen.wait(60)
        self._slack.deliver_to([])
        jobs, requests = self._unfinished_jobs(), self._open_requests()
        self._start(ROOT)
        return f"left by the old release: {jobs} jobs and {requests}; {time.monotonic() - began:.0f} s without a bot"

    def _back_up(self):
        backup = self._folder / "backup"
        if self._servers:
            subprocess.run(
                [self._servers["pg"].bin / "pg_dump", "-f", backup, *client_options(self._store)], check=True
            )
        else:
            with closing(sqlite3.connect(self._folder / "state.db")) as store, closing(sqlite3.connect(backup)) as copy:
                store.backup(copy)

    def _start_too_early(self):
        """As a rolling update does. A store that needs no rewriting lets it in, and it is then stopped again."""
        early = self._launch(ROOT)
        if self._servers and last_migration(self._old) >= "0004":
            assert early.url(), early.log.read_text()
            early.popen.terminate()
            return
        advice = "stop every replica" if self._servers else "Stop that one"
        assert not early.url() and advice in early.log.read_text(), early.log.read_text()
        self._require_format_of(self._old)

    def _run_doctor(self):
        doctor = self._launch(ROOT, "doctor")
        if doctor.popen.wait(_PATIENCE):
            self._problems.append(f"`foureyes doctor` failed: see {doctor.log}")

    def _unfinished_jobs(self):
        return run_sql(self._store, f"SELECT count(*) FROM {self._jobs} WHERE status IN ('ENQUEUED', 'PENDING')")[0][0]

    def _open_requests(self):
        query = "SELECT count(*), status FROM foureyes_requests WHERE ended_at IS NULL GROUP BY status ORDER BY status"
        return ", ".join(f"{number} {status}" for number, status in run_sql(self._store, query))

    def _check(self):
        slack, problems = self._slack, self._problems
        slack.wait_delivered(_PATIENCE)
        if not eventually(lambda: not self._unfinished_jobs(), _PATIENCE, pause=0.5):
            problems.append(f"{self._unfinished_jobs()} jobs never finished")
        failed = f"SELECT workflow_uuid FROM {self._jobs} WHERE status = 'ERROR'"
        problems += [f"the job {job} ended in an error" for (job,) in run_sql(self._store, failed)]
        checker = UnmarkedChecker(slack.messages(), self._record, self._accounts.changes(), self._approvers)
        problems += [f"{each.kind}: {each.detail}" for each in checker.problems()]
        problems += [f"never acked: {event['event']}" for event in slack.lost_events]
        problems += [f"the agent status was left on in {thread}" for thread in slack.working]
        problems += ["the model was sent a broken history" for _ in self._model.rejected]
        new = [each for each in self._processes if each.log.stem.endswith("new")]
        problems += [f"{each.log.name}: {entry}" for each in new for entry in each.logged(level="error")]
        with closing(Store(parse_url(self._store), timedelta(seconds=30))) as store:
            if problem := audit.verify(store).problem:
                problems.append(f"the audit log: {problem}")
        acked = sum(each.acked for each in (*self._record.asks, *self._record.clicks))
        return f"{len(checker.cards)} requests, {acked} events acked"
