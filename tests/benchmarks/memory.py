"""The peak memory of one process through a huge value, many large previews at once, and a very wide table. Linux only.

python -m tests.benchmarks.memory [ENGINE ...]
"""

import importlib
import sys
from concurrent.futures import ProcessPoolExecutor, ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from foureyes_tools.errors import Busy
from foureyes_tools.sql.reading import read
from foureyes_tools.sql.target import Limits
from tests.benchmarks.large_preview import open_database
from tests.benchmarks.large_read import megabytes
from tests.tools.sql.changes.support import ENGINES, Database

LIMIT_MB = 500


def fill(database):
    engine = database.engine
    text = "LONGTEXT" if database.is_mysql else "TEXT"

    def repeated(times):
        return f"hex(zeroblob({times // 2}))" if engine == "sqlite" else f"repeat('x', {times})"

    columns = ", ".join(f"c{number} INT NOT NULL DEFAULT {number + 1000}" for number in range(999))
    database.run(
        "CREATE TABLE n (n INT PRIMARY KEY)",
        "INSERT INTO n VALUES " + ",".join(f"({n})" for n in range(100)),
        f"CREATE TABLE huge (id INT PRIMARY KEY, body {text})",
        f"INSERT INTO huge VALUES (1, {repeated(100_000_000)})",
        f"CREATE TABLE large (id INT PRIMARY KEY, body {text})",
        f"INSERT INTO large SELECT n, {repeated(180_000)} FROM n",
        f"CREATE TABLE wide (id INT PRIMARY KEY, {columns})",
        "INSERT INTO wide (id) SELECT a.n * 100 + b.n FROM n a, n b",
    )


def huge_value(database):
    [(_, body)] = read(database.target, "SELECT * FROM huge").table.rows
    assert "100,000,000" in body
    return "shown, cut"


def large_previews(database, sql):
    def preview(_):
        try:
            return "exact" if database.preview(sql).exact else "inexact"
        except Busy:
            return "refused"

    with ThreadPoolExecutor(10) as threads:
        outcomes = list(threads.map(preview, range(10)))
    return ", ".join(f"{outcomes.count(each)} {each}" for each in sorted(set(outcomes)))


def wide_table(database):
    return "exact" if database.preview("UPDATE wide SET c1 = c1 + 1").exact else "inexact"


CASES = {
    "A 100 MB value": huge_value,
    "Ten 18 MB deletes": partial(large_previews, sql="DELETE FROM large"),
    "Ten 18 MB updates": partial(large_previews, sql="UPDATE large SET body = REPLACE(body, SUBSTR(body, 1, 1), 'y')"),
    "10,000 by 1,000 columns": wide_table,
}


def measure(engine, url):
    """One after the other, in a process that has the whole bot loaded."""
    importlib.import_module("foureyes.app")
    database, cells = Database(engine, url, limits=Limits(write_timeout=300)), []
    for case in CASES.values():
        Path("/proc/self/clear_refs").write_text("5")  # Resets the peak.
        outcome = case(database)
        cells.append((megabytes("VmHWM"), outcome))
    return cells


def main(engines):
    print(f"| Engine | {' | '.join(CASES)} |\n|---|---|---|---|---|")
    worst = 0
    for engine in engines:
        with ExitStack() as stack:
            database = open_database(engine, stack)
            if database.is_mysql:
                database.run("SET GLOBAL max_allowed_packet = 1073741824")
                database.admin.dispose()
            fill(database)
            with ProcessPoolExecutor(1, get_context("spawn")) as fresh:
                cells = fresh.submit(measure, engine, database.url).result()
        print(f"| {engine} | {' | '.join(f'{peak:.0f} MB ({outcome})' for peak, outcome in cells)} |", flush=True)
        worst = max(worst, *(peak for peak, _ in cells))
    return 0 if worst < LIMIT_MB else f"The process took {worst:.0f} MB, and the limit is {LIMIT_MB}."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ENGINES))
