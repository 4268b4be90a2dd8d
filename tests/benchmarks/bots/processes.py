"""One bot, in a process of its own."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress

import httpx
import psutil

from tests.support.servers import ROOT, free_port, run_sql

FOUREYES = "foureyes"
BOTS = (FOUREYES, "plain", "agent")
_MEMORY_EVERY = 10

# Addresses and people only. Everything else is at its default.
_SETTINGS = """
[state]
url = "{state}"
[server]
port = {port}
[weather]
base_url = "{weather}"
database = "shop"
[databases.shop]
url = "{target}"
users = ["everyone"]
[approvals]
channel = "C0APPROVALS"
approvers = ["U0APPROVER"]
"""


class BotProcess:
    """`state` and `target` are database URLs. `threads` replaces the number of listener threads of a baseline."""

    def __init__(self, rig, kind, state, target, threads=None, profile=None, api=False):
        self.kind, self.state, self.port = kind, state, free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.folder = rig.folder / f"{kind}-{self.port}"
        self.folder.mkdir()
        self.profile = profile
        self.cycles, self.memory_samples = 0, []
        environment = _environment(rig)
        if kind == FOUREYES:
            settings = _SETTINGS.format(state=state, port=self.port, weather=rig.weather.base_url, target=target)
            settings += '[api]\nusers = ["U0APPROVER"]\n' if api else ""
            (self.folder / "foureyes.toml").write_text(settings)
            command = [f"{__package__}.profiled", profile, "run"] if profile else ["foureyes", "run"]
        else:
            environment |= {"STATE_URL": state.replace("+psycopg", ""), "TARGET_URL": target}
            environment |= {"WEATHER_URL": rig.weather.base_url}
            command = [f"{__package__}.baselines", kind, str(self.port), *([str(threads)] if threads else [])]
        with (self.folder / "log").open("wb") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", *command], cwd=self.folder, env=environment, stdout=log, stderr=log
            )
        self._usage = psutil.Process(self.process.pid)

    def wait_ready(self):
        with httpx.Client(trust_env=False, verify=False) as client:
            self._until(lambda: client.get(f"{self.url}/readyz").is_success, "start")

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(40)
        except subprocess.TimeoutExpired:
            self.process.kill()

    @contextmanager
    def profiling(self):
        self.profile.mkdir(parents=True, exist_ok=True)
        summary = self.profile / "foureyes.txt"
        summary.unlink(missing_ok=True)
        self.process.send_signal(signal.SIGUSR1)
        yield
        self.process.send_signal(signal.SIGUSR2)
        self._until(summary.exists, "write its profile")

    def count_cycle(self):
        self.cycles += 1
        if self.cycles % _MEMORY_EVERY == 0:
            self.memory_samples.append(self.megabytes)

    @property
    def cpu_seconds(self):
        spent = self._usage.cpu_times()
        return spent.user + spent.system

    @property
    def megabytes(self):
        return self._usage.memory_info().rss / 1e6

    @property
    def log(self):
        return (self.folder / "log").read_text()[-3000:]

    def stored(self, *statements):
        return run_sql(self.state, *statements)

    def _until(self, condition, what):
        deadline = time.monotonic() + 150
        while self.process.poll() is None and time.monotonic() < deadline:
            with suppress(httpx.TransportError):
                if condition():
                    return
            time.sleep(0.1)
        raise RuntimeError(f"{self.kind} did not {what}:\n{self.log}")


def _environment(rig):
    """Built from nothing, so that a developer's own keys and proxies reach no bot."""
    return {
        "PATH": os.environ["PATH"],
        "PYTHONPATH": os.pathsep.join(str(ROOT / each) for each in ("", "bot", "graphs", "tools")),
        "SLACK_BOT_TOKEN": rig.slack.bot_token,
        "SLACK_SIGNING_SECRET": rig.slack.signing_secret,
        "SLACK_API_URL": rig.slack.api_url,
        "DEEPSEEK_API_KEY": rig.model.api_key,
        "DEEPSEEK_API_BASE": rig.model.base_url,
        "OPENWEATHER_API_KEY": rig.weather.api_key,
    }
