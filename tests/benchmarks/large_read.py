"""How much memory `SELECT *` on 1,000,000 rows adds to the process, on each engine. Linux only.

python -m tests.benchmarks.large_read [ENGINE ...]
"""

import re
import sys
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager
from multiprocessing import get_context
from pathlib import Path

from foureyes_tools.sql.reading import read
from foureyes_tools.sql.target import Target, parse_url
from tests.support.servers import SERVERS, run_sql

LIMIT_MB = 50
# An explicit LIMIT overrides the one that the MySQL servers are given, so they go on sending.
QUERIES = ["SELECT * FROM large", "SELECT * FROM large LIMIT 1000000"]


@contextmanager
def database(engine):
    if engine == "sqlite":
        with tempfile.TemporaryDirectory() as folder:
            yield f"sqlite:///{folder}/large.db"
        return
    server = SERVERS[engine]()
    try:
        yield server.new_database()
    finally:
        server.destroy()


def fill(url):
    number = " + ".join(f"d{place}.n * {10**place}" for place in range(6))
    digits = ", ".join(f"digits d{place}" for place in range(6))
    run_sql(
        url,
        "CREATE TABLE digits (n INT)",
        "INSERT INTO digits VALUES " + ", ".join(f"({n})" for n in range(10)),
        f"CREATE TABLE large AS SELECT {number} AS id, d0.n AS kind, d1.n * 1.25 AS total, "
        f"'{'n' * 40}' AS name, '{'t' * 120}' AS note FROM {digits}",
    )
    assert run_sql(url, "SELECT count(*) FROM large") == [(1_000_000,)]


def megabytes(measure):
    return int(re.search(rf"{measure}:\s+(\d+)", Path("/proc/self/status").read_text())[1]) / 1024


def measure(url, sql):
    """The peak after the read, less the size before it."""
    target = Target("large", parse_url(url))
    read(target, "SELECT 1")
    before, started = megabytes("VmRSS"), time.perf_counter()
    table = read(target, sql).table
    assert table.cut
    return megabytes("VmHWM") - before, time.perf_counter() - started, len(table.rows)


def main(engines):
    worst = 0
    for engine in engines:
        with database(engine) as url:
            fill(url)
            for sql in QUERIES:
                with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                    added, seconds, rows = fresh.submit(measure, url, sql).result()
                print(f"{engine:9}{sql:36}{added:6.1f} MB{seconds:7.2f} s{rows:8,} rows kept", flush=True)
                worst = max(worst, added)
    return 0 if worst < LIMIT_MB else f"A read added {worst:.0f} MB, and the limit is {LIMIT_MB}."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["sqlite", *SERVERS]))
