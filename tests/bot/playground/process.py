"""`foureyes demo` in a process of its own, as a user starts it."""

import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

FOUREYES = [sys.executable, "-m", "foureyes"]


def foureyes(folder, *arguments, **environment):
    return subprocess.run(
        [*FOUREYES, *arguments], cwd=folder, env=os.environ | environment, capture_output=True, encoding="utf-8"
    )


class Demo:
    """Ready inside `with`. `said` is all that it has printed, logs included."""

    def __init__(self, folder, *arguments, program=FOUREYES, **environment):
        self._folder = Path(folder)
        self._process = subprocess.Popen(
            [*program, "demo", *arguments],
            cwd=folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
        )
        self.said = ""

    def __enter__(self):
        try:
            for line in self._process.stdout:
                self.said += line
                if found := re.search(r"playground is at (\S+)", line):
                    self.url = found[1]
                    return self
            raise AssertionError(f"The demo did not start:\n{self.said}")
        except BaseException:
            self.__exit__()
            raise

    def __exit__(self, *_):
        try:
            # Gently first, so that it removes its temporary folder.
            self._process.terminate()
            self._process.wait(60)
        finally:
            self._process.kill()
        self._process.stdout.close()

    def interrupt(self):
        """Ctrl-C. Returns the exit code."""
        self._process.send_signal(signal.SIGINT)
        self.said += self._process.stdout.read()
        return self._process.wait()

    def export_audit_log(self, *options):
        """Run the command that the demo printed."""
        assignment, _, *arguments = shlex.split(re.search(r"^ +(.*audit export.*)", self.said, re.MULTILINE)[1])
        done = foureyes(self._folder, *arguments, *options, **dict([assignment.split("=", 1)]))
        assert done.returncode == 0, done.stderr
        return done.stdout
