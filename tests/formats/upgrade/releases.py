"""The code of a commit, and a `foureyes` command from it as a process."""

import json
import os
import subprocess
import sys

import click

from tests.support.processes import eventually
from tests.support.servers import ROOT

_PACKAGES = ("bot", "graphs", "tools")
_MANIFEST = "deploy/slack-manifest.json"


def export(commit, folder):
    archive = subprocess.run(
        ["git", "archive", commit, _MANIFEST, *_PACKAGES], cwd=ROOT, capture_output=True, check=False
    )
    if archive.returncode:
        raise click.ClickException(f"{commit} cannot be exported. A shallow clone needs `git fetch --unshallow`.")
    folder.mkdir()
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return folder


def last_migration(code):
    return max(file.name[:4] for file in (code / "bot/foureyes/storage/migrations/versions").glob("0*.py"))


def scopes(code):
    return json.loads((code / _MANIFEST).read_text())["oauth_config"]["scopes"]["bot"]


class Process:
    """It runs on the libraries that are installed now, and sees none of the caller's keys."""

    def __init__(self, code, verb, log, environment):
        self.log = log
        paths = {"PATH": os.environ["PATH"], "PYTHONPATH": os.pathsep.join(str(code / each) for each in _PACKAGES)}
        with log.open("wb") as output:
            command = [sys.executable, "-m", "foureyes", verb]
            self.popen = subprocess.Popen(
                command, cwd=log.parent, env=paths | environment, stdout=output, stderr=output
            )

    def logged(self, **wanted):
        entries = (json.loads(line) for line in self.log.read_text().split("\n")[:-1] if line.startswith("{"))
        return [entry for entry in entries if wanted.items() <= entry.items()]

    def url(self):
        """Waits for it to start. None if it exited instead."""
        eventually(lambda: self.logged(event="started") or self.popen.poll() is not None, 180, pause=0.2)
        return next((f"http://127.0.0.1:{each['port']}/slack/events" for each in self.logged(event="started")), None)

    def close(self):
        self.popen.kill()
        self.popen.wait()
