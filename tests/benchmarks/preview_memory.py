"""Peak memory of the largest previews, each in a process of its own. It fails at 500 MB.

Run `python -m tests.benchmarks.preview_memory [engine …]`.
"""

import json
import multiprocessing
import re
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from foureyes_tools.sql import changes
from foureyes_tools.sql.target import Limits, Target, parse_url
from tests.support.servers import SERVERS, run_sql

MOST_MB = 500
DIGITS = "(" + " UNION ALL ".join(f"SELECT {n} AS n" for n in range(10)) + ")"
NUMBERS = f"(SELECT a.n + 10 * b.n + 100 * c.n + 1000 * d.n AS n FROM {DIGITS} a, {DIGITS} b, {DIGITS} c, {DIGITS} d) s"
CASES = [
    ("ten deletes of 18 MB", "DELETE FROM heavy", 10),
    ("ten updates of 18 MB", "UPDATE heavy SET body = UPPER(body)", 10),
    ("one column of 10,000 x 1,000", "UPDATE wide SET c1 = 7", 1),
]


def fill(url):
    text = "LONGTEXT" if url.startswith("mysql") else "TEXT"
    body = "printf('%.*c', 1000000, 'x')" if url.startswith("sqlite") else "REPEAT('x', 1000000)"
    run_sql(
        url,
        f"CREATE TABLE heavy (id INT PRIMARY KEY, body {text})",
        f"INSERT INTO heavy SELECT n, {body} FROM {NUMBERS} WHERE n < 18",
        f"CREATE TABLE wide (id INT PRIMARY KEY, {', '.join(f'c{n} INT DEFAULT {1000 + n}' for n in range(999))})",
        f"INSERT INTO wide (id) SELECT n FROM {NUMBERS}",
    )


def peak_of(url, sql, at_once):
    target = Target("shop", parse_url(url), limits=Limits(write_timeout=120, connections=24))

    def stored(_):
        preview = changes.preview(target, sql)
        assert preview.exact, preview.inexact
        json.dumps(preview.to_json())
        return preview

    with ThreadPoolExecutor(at_once) as pool:
        list(pool.map(stored, range(at_once)))
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) // 1024


def measure(engine, url):
    fill(url)
    for name, sql, at_once in CASES:
        with multiprocessing.get_context("spawn").Pool(1) as pool:
            peak = pool.apply(peak_of, (url, sql, at_once))
        print(f"{engine}: {name}: {peak} MB", flush=True)
        yield peak


def main(engines):
    peaks = []
    for engine in engines:
        if engine == "sqlite":
            with tempfile.TemporaryDirectory() as folder:
                peaks += measure(engine, f"sqlite:///{folder}/shop.db")
            continue
        server = SERVERS[engine]()
        try:
            peaks += measure(engine, server.new_database())
        finally:
            server.destroy()
    return max(peaks) >= MOST_MB


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ["sqlite", "postgres", "mariadb", "mysql"]))
