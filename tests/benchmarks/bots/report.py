"""The results, as Markdown."""

import os
import platform
import re
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from statistics import median, quantiles

import psutil

from tests.benchmarks.bots.driver import PEOPLE
from tests.support.servers import run_sql

_TITLES = {"foureyes": "foureyes", "plain": "Plain Bolt and LangGraph", "agent": "`create_agent`"}
_LIBRARIES = ("langgraph", "langchain", "dbos", "slack-bolt")


@dataclass(frozen=True)
class Row:
    """`cells` is by bot. `met` is None for a row with no target, and for one that could not be judged."""

    measure: str
    cells: dict
    target: str = ""
    found: str = ""
    met: bool | None = None


def at_most(measure, cells, limit, of, ours, theirs):
    """A row that holds when our figure is at most `limit` times theirs."""
    target = f"at most {limit:g}× {of}"
    if theirs is None:
        return Row(measure, cells, target, "needs the plain bot")
    return Row(measure, cells, target, f"{ours / theirs:.3g}×", ours <= limit * theirs)


def spread(seconds, decimals=0):
    low, _, high = quantiles(seconds, method="inclusive") if len(seconds) > 1 else seconds * 3
    middle, low, high = (f"{each * 1000:,.{decimals}f}" for each in (median(seconds), low, high))
    return f"{middle} ms ({low}–{high}, n={len(seconds):,})"


def heading(rig):
    [(postgres,)] = run_sql(rig.postgres.admin_url, "SHOW server_version")
    [(mariadb,)] = run_sql(rig.mariadb.admin_url, "SELECT version()")
    processor = re.search(r"model name\s*: (.*)|$", Path("/proc/cpuinfo").read_text())[1] or platform.machine()
    return "\n".join(
        [
            f"{len(os.sched_getaffinity(0))} cores of {processor} and {psutil.virtual_memory().total / 2**30:.0f} GiB, "
            f"shared by the bots, the servers and the driver. Load average at the start: {os.getloadavg()[0]:.1f}.",
            f"Python {platform.python_version()}, {', '.join(f'{name} {version(name)}' for name in _LIBRARIES)}, "
            f"PostgreSQL {postgres.split()[0]}, MariaDB {mariadb.split('-')[0]}; "
            f"commits {'are' if rig.postgres.durable else 'are not'} flushed to disk.",
            f"Slack and the model are stand-ins, over HTTP on loopback. {PEOPLE} people take turns to ask, "
            "so nobody reaches a per-person limit. Times are medians, with quartiles and sample size.",
            "",
            _line(["Measure", *(_TITLES[kind] for kind in rig.kinds), "Target", "Found", "Met"]),
            _line(["---"] * (len(rig.kinds) + 4)),
        ]
    )


def line(row, kinds):
    verdict = {True: "yes", False: "**no**", None: ""}[row.met]
    return _line([row.measure, *(row.cells.get(kind, "") for kind in kinds), row.target, row.found, verdict])


def _line(cells):
    return f"| {' | '.join(cells)} |"
