"""`foureyes` under yappi, which counts CPU time in every thread. SIGUSR1 starts it, and SIGUSR2 writes the profile.

python -m tests.benchmarks.bots.profiled FOLDER run --config FILE
"""

import pstats
import re
import signal
import sys
import threading
from collections import Counter
from pathlib import Path

import yappi

from foureyes import cli

_LISTED = 80


def thread_kind():
    # `current_thread` would register a thread that is still starting or already ending.
    thread = threading._active.get(threading.get_ident())
    return re.sub(r"[-_]?\d+", "", thread.name) if thread else None


def start(*_):
    yappi.set_clock_type("cpu")
    yappi.set_context_name_callback(thread_kind)
    yappi.start()


def write(folder):
    yappi.stop()
    seconds = Counter()
    for thread in yappi.get_thread_stats():
        seconds[thread.name] += thread.ttot
    yappi.get_func_stats().save(folder / "foureyes.pstats", "pstat")
    with (folder / "unfinished").open("w") as summary:
        summary.writelines(f"{spent:9.3f} s  {kind}\n" for kind, spent in seconds.most_common())
        functions = pstats.Stats(str(folder / "foureyes.pstats"), stream=summary)
        functions.sort_stats("cumulative").print_stats(r"/foureyes\w*/", _LISTED)
        functions.sort_stats("tottime").print_stats(_LISTED)
    (folder / "unfinished").rename(folder / "foureyes.txt")


if __name__ == "__main__":
    signal.signal(signal.SIGUSR1, start)
    signal.signal(signal.SIGUSR2, lambda *_: write(Path(sys.argv[1])))
    cli.main(sys.argv[2:])
