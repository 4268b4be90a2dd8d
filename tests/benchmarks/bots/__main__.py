"""foureyes beside a plain Bolt and LangGraph bot and one on `create_agent`, as a Markdown table. Linux only.

The exit status is 1 if a target is missed, or a bot breaks one of Slack's rules.
"""

import argparse
import gc
import signal
import sys
import tempfile
import time
from contextlib import ExitStack
from importlib.util import find_spec
from pathlib import Path

from foureyes.playground.standin import NotAcked
from tests.benchmarks.bots import cycles, load, mcp_read, report
from tests.benchmarks.bots.driver import Failed
from tests.benchmarks.bots.processes import BOTS, FOUREYES
from tests.benchmarks.bots.rig import Rig
from tests.benchmarks.bots.sizes import QUICK, Sizes
from tests.support.servers import MariaDB, PostgreSQL

# In running order: the light ones first, so that none meets what a heavy one left behind.
MEASURES = {
    measure.__name__: measure
    for measure in (
        *(load.idle, cycles.instant, cycles.slash, cycles.slow, cycles.distant, cycles.trips, mcp_read.mcp),
        *(cycles.store, load.throughput, load.burst, cycles.thread, load.ceiling, load.memory),
    )
}
MAIN = ("idle", "instant", "slash", "slow", "distant", "trips", "mcp", "throughput", "ceiling")


def options():
    parser = argparse.ArgumentParser("python -m tests.benchmarks.bots", description=__doc__)
    parser.add_argument("--only", nargs="+", choices=MEASURES, default=MEASURES, help="the measures to run")
    parser.add_argument("--bots", nargs="+", choices=BOTS, default=BOTS, help="foureyes always runs")
    parser.add_argument("--main", action="store_true", help="the main measures, beside the plain bot, in ten minutes")
    parser.add_argument("--quick", action="store_true", help="small sizes, to see that it works")
    parser.add_argument("--no-fsync", action="store_true", help="leave the disk's waits out of every commit")
    parser.add_argument(
        "--profile",
        type=lambda name: Path(name).resolve(),
        metavar="FOLDER",
        help="write foureyes's CPU profile there (needs yappi, slows the bot, and covers only the shared process)",
    )
    chosen = parser.parse_args()
    if chosen.main:
        chosen.only, chosen.bots = MAIN, ["plain"]
    if chosen.profile and not find_spec("yappi"):
        parser.error("--profile needs yappi: pip install yappi")
    return chosen


def run(rig, names):
    """Print each row as it is measured, and return them all."""
    print(report.heading(rig), flush=True)
    rows = []
    for name in [name for name in MEASURES if name in names]:
        # The stand-in keeps every message, and a collection that walked them would count as a bot's time.
        gc.freeze()
        started = time.monotonic()
        for row in _rows_of(name, rig):
            print(report.line(row, rig.kinds), flush=True)
            rows.append(row)
        print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    return rows


def _rows_of(name, rig):
    """A measure that breaks off is a missed target, and the others still run."""
    try:
        yield from MEASURES[name](rig)
    except (Failed, NotAcked) as error:
        print(error, file=sys.stderr)
        yield report.Row(name, {}, found=f"broke off: {str(error).splitlines()[0]}", met=False)


def main():
    chosen = options()
    # So that the bots and the servers are stopped too.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    kinds = [kind for kind in BOTS if kind == FOUREYES or kind in chosen.bots]
    if chosen.quick or chosen.profile:
        print("This run is shortened or profiled, so its verdicts do not count.")
    with ExitStack() as stack:
        folder, servers = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="foureyes-bench-"))), []
        for server in (PostgreSQL, MariaDB):
            servers.append(server(durable=not chosen.no_fsync))
            stack.callback(servers[-1].destroy)
        rig = stack.enter_context(Rig(folder, *servers, kinds, QUICK if chosen.quick else Sizes(), chosen.profile))
        rows = run(rig, chosen.only)
    if violations := rig.slack.violations:
        print(f"\nSlack's rules were broken {len(violations)} times. The first: {violations[0]}")
    return int(bool(violations) or any(row.met is False for row in rows))


if __name__ == "__main__":
    sys.exit(main())
