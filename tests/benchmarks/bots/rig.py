"""What the bots share: the Slack stand-in, the test model, the two database servers and the weather table."""

import re
from collections import deque
from contextlib import ExitStack, contextmanager, suppress
from functools import cached_property

import psutil

from foureyes.playground.standin import StandIn
from tests.benchmarks.bots.driver import ANSWER, Driver
from tests.benchmarks.bots.processes import FOUREYES, BotProcess
from tests.support.model import FakeModel, call
from tests.support.weather import FakeWeather

# With the ask, the call and its result, a turn then holds about 1.1 kB of text.
_REST_OF_ANSWER = "The other cities are as they were, and you can store this one again at any time. " * 11
_TOOLS = {"Delete": "delete_weather_from_db", "Show": "query_weather_from_db"}


class Rig:
    def __init__(self, folder, postgres, mariadb, kinds, sizes, profile=None, deadline=3):
        self.folder, self.postgres, self.mariadb = folder, postgres, mariadb
        self.kinds, self.sizes = kinds, sizes
        self._profile, self._deadline = profile, deadline
        self._model_calls = []

    def __enter__(self):
        with ExitStack() as stack:
            self.slack = stack.enter_context(StandIn(deadline=self._deadline))
            self.model = stack.enter_context(FakeModel(self._respond))
            self.model.requests = deque(maxlen=1)
            self.weather = stack.enter_context(FakeWeather())
            self.target = self.mariadb.new_database()
            self.driver = Driver(self.slack, self.target)
            stack.callback(self.driver.close)
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *exception):
        self._stack.__exit__(*exception)

    @cached_property
    def bots(self):
        """By kind. They start on first use and serve every measure that needs no special process."""
        options = {kind: {"kind": kind, "profile": self._profile if kind == FOUREYES else None} for kind in self.kinds}
        bots = self._stack.enter_context(self.started(options))
        if self._profile:
            self._stack.enter_context(bots[FOUREYES].profiling())
        return bots

    @contextmanager
    def started(self, options):
        """Warm processes by name, each on a new store unless its options give one."""
        with ExitStack() as stack, self.model_taking(0):
            bots = {}
            for name, own in options.items():
                state = own.get("state") or self.postgres.new_database()
                bots[name] = BotProcess(self, **{"target": self.target, **own, "state": state})
                stack.callback(bots[name].stop)
            for bot in bots.values():
                bot.wait_ready()
            self.warm(bots)
            running = stack.pop_all()
        with running:
            yield bots

    def warm(self, bots):
        self.driver.alternate(bots, self.sizes.warm_up)

    @contextmanager
    def model_taking(self, seconds):
        before, self.model.latency = self.model.latency, seconds
        try:
            yield
        finally:
            self.model.latency = before

    def postgres_cpu_seconds(self):
        """Of the server and its sessions, those that have ended too."""
        server = psutil.Process(self.postgres.process.pid)
        spent = 0
        for process in (server, *server.children()):
            with suppress(psutil.NoSuchProcess):
                spent += sum(process.cpu_times()[:4])
        return spent

    @property
    def model_calls(self):
        return len(self._model_calls)

    def _respond(self, request):
        self._model_calls.append(None)
        last = request["messages"][-1]
        if last["role"] == "tool":
            return f"{ANSWER} {last['content']} {_REST_OF_ANSWER}"
        verb, city = re.search(r"(\w+) the stored weather of (\w+)", last["content"]).groups()
        return call(_TOOLS[verb], city_name=city)
