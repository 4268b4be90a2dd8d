"""Real `foureyes run` processes on loopback.

Each is forked from one server that has done the imports, which would otherwise take seconds at every start.
"""

import json
import multiprocessing
import os
import signal
import threading
import time
import tomllib
from contextlib import suppress
from itertools import count
from string import Template

import psutil

from foureyes.playground.standin import NotAcked
from tests.support.servers import run_sql
from tests.support.world import SETTINGS, SHOP, World, merged
from tests.trials import replica

_IMPORTED_ONCE = [
    *("foureyes.app", "foureyes.cli", "langchain_deepseek", "openai.resources.chat.chat", "pymysql"),
    *("sqlglot.dialects.mysql", "sqlglot.dialects.postgres", "sqlglot.dialects.sqlite", "tests.trials.replica"),
]

PAGER = '''
from pathlib import Path

from foureyes_tools import Approved, Preview, guarded
from tests.trials.replica import reach


@guarded()
def page(team: str) -> Preview:
    """Page a team."""
    return Preview(f"Page {team}")


@page.apply
def send(approved: Approved, team: str) -> str:
    reach("before_confirm")
    approved.confirm()
    with Path("pages").open("a") as pages:
        pages.write(f"{team}\\n")
    reach("after_commit")
    return "Paged."
'''


def eventually(condition, seconds=60, pause=0.02):
    """The condition's first truthy value, or None once the time is up."""
    deadline = time.monotonic() + seconds
    while not (value := condition()) and time.monotonic() < deadline:
        time.sleep(pause)
    return value or None


def as_toml(settings):
    def written(value):
        if isinstance(value, dict):
            return "{" + ", ".join(f"{key} = {written(each)}" for key, each in value.items()) + "}"
        return f"[{', '.join(map(written, value))}]" if isinstance(value, list) else json.dumps(value)

    return "".join(f"{section} = {written(table)}\n" for section, table in settings.items())


class Replica:
    def __init__(self, process, log):
        self.process, self.pid, self.log = process, process.pid, log
        self.url = None
        self.routed = self.held = self.leaving = False

    @property
    def alive(self):
        return self.process.is_alive()

    def logged(self, event=None):
        lines = self.log.read_text().split("\n")[:-1]
        entries = (json.loads(line) for line in lines if line.startswith("{"))
        return [entry for entry in entries if event in (None, entry["event"])]

    def started(self):
        """Waits, and says whether it came up."""
        eventually(lambda: self.logged("started") or not self.alive, 120)
        if found := self.logged("started"):
            self.url = f"http://127.0.0.1:{found[0]['port']}"
        return bool(found)

    def signal(self, number):
        if self.alive:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def exit_code(self):
        eventually(lambda: not self.alive)
        return self.process.exitcode


class Replicas:
    """Starts and signals replicas, and routes Slack's requests to those that are up, as a load balancer would."""

    def __init__(self, folder, settings, slack, model, **environment):
        self.all = []
        self.config = folder / "foureyes.toml"
        self.config.write_text(as_toml(settings))
        self._folder, self._slack, self._numbers, self._lock = folder, slack, count(1), threading.Lock()
        (folder / replica.TRAPS).mkdir(exist_ok=True)
        self._environment = {
            "SLACK_BOT_TOKEN": slack.bot_token,
            "SLACK_SIGNING_SECRET": slack.signing_secret,
            "SLACK_API_URL": slack.api_url,
            "DEEPSEEK_API_KEY": model.api_key,
            "DEEPSEEK_API_BASE": model.base_url,
            **environment,
        }
        self._context = multiprocessing.get_context("forkserver")
        self._context.set_forkserver_preload(_IMPORTED_ONCE)

    @property
    def serving(self):
        return [each for each in self.all if each.routed]

    def launch(self, without=None):
        """Returns at once. `without` names a safeguard to take out."""
        with self._lock:
            log = self._folder / f"replica-{next(self._numbers)}.log"
            log.touch()
            process = self._context.Process(target=replica.run, args=(self.config, log, self._environment, without))
            process.daemon = True
            process.start()
            self.all.append(Replica(process, log))
            return self.all[-1]

    def start(self, number=1, without=None):
        launched = [self.launch(without) for _ in range(number)]
        for each in launched:
            assert each.started(), each.log.read_text()
            self.route(each, True)
        return launched

    def route(self, one, routed):
        with self._lock:
            one.routed = routed
            self._slack.deliver_to([f"{each.url}/slack/events" for each in self.serving])

    def kill(self, one):
        self.route(one, False)
        one.signal(signal.SIGKILL)
        one.exit_code()

    def thaw(self, one):
        one.signal(signal.SIGCONT)
        self.route(one, True)

    def arm(self, point):
        """The next replica to reach this point of `replica.POINTS` freezes there."""
        assert point in replica.POINTS
        (self._folder / replica.TRAPS / point).touch()

    def caught(self, point, seconds=60):
        """The replica that froze, or None if none came by in time. Either way the trap is gone."""
        trap = self._folder / replica.TRAPS / point
        eventually(lambda: not trap.exists(), seconds, pause=0.005)
        with suppress(FileNotFoundError):
            trap.unlink()
            return None
        (sprung,) = trap.parent.glob(f"{point}.*")
        sprung.unlink()
        one = next(each for each in reversed(self.all) if sprung.suffix == f".{each.pid}")
        eventually(lambda: not one.alive or _is_stopped(one.pid), pause=0.005)
        return one

    def close(self):
        for each in self.all:
            each.signal(signal.SIGKILL)
        for each in self.all:
            each.exit_code()


class Fleet(World):
    """The same world, with the bot in processes of its own. Nothing waits unless the test says so."""

    def prepare(self, **changes):
        places = {"state": self.state_url, "shop": self.shop_url, "weather": self.weather.base_url}
        usual = tomllib.loads(Template(SETTINGS).safe_substitute(places))
        (self.folder / "pager.py").write_text(PAGER)
        ours = {"state": {"takeover_after": "2s"}, "tools": {"modules": ["pager.py"]}}
        settings = merged(merged(usual, ours), changes)
        self.replicas = Replicas(
            self.folder, settings, self.slack, self.model, OPENWEATHER_API_KEY=self.weather.api_key
        )
        self.stack.callback(self.replicas.close)
        self.patient = False
        self.sql(*SHOP)
        return self

    def stored(self, query):
        return run_sql(self.state_url, query)

    def idle(self):
        self.slack.wait_delivered()
        table = "workflow_status" if self.state_url.startswith("sqlite") else "dbos.workflow_status"
        self.until(lambda: not self.stored(f"SELECT 1 FROM {table} WHERE status IN ('ENQUEUED', 'PENDING')"))

    def ask(self, words):
        thread = self.mention(words)
        self.until(lambda: thread.cards)
        self.idle()
        return thread

    def catch(self, point, action):
        """The replica that does the action's work, frozen at the point."""
        self.replicas.arm(point)
        action()
        caught = self.replicas.caught(point)
        assert caught
        self.replicas.route(caught, False)
        return caught

    def approve_until(self, point, card):
        # The replica that takes the click may freeze before it acks.
        def click():
            with suppress(NotAcked):
                self.approver.click(card, "Approve")

        return self.catch(point, threading.Thread(target=click, daemon=True).start)

    def wake(self, frozen):
        self.replicas.thaw(frozen)
        self.until(lambda: frozen.logged("job_taken_over"))
        self.idle()


def _is_stopped(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(pid).status() == psutil.STATUS_STOPPED
    return False
