"""How a preview's time depends on the size of the table, and what one small change costs.

python -m tests.benchmarks.large_preview [ENGINE ...]
"""

import statistics
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.support.servers import SERVERS
from tests.tools.sql.changes.support import ENGINES, Database

SIZES = {"small": 100_000, "large": 1_000_000}
LIMIT = 2


def fill(database):
    database.create(
        "CREATE TABLE n (n INT PRIMARY KEY); INSERT INTO n VALUES " + ",".join(f"({n})" for n in range(1000))
    )
    for table, rows in SIZES.items():
        database.run(
            f"CREATE TABLE {table} (id INT PRIMARY KEY, batch INT NOT NULL, amount DECIMAL(10, 2), note VARCHAR(40))",
            f"INSERT INTO {table} SELECT a.n * 1000 + b.n, a.n, b.n, 'some text' FROM n a, n b "
            f"WHERE a.n < {rows // 1000} ORDER BY 1",
            f"CREATE INDEX {table}_batch ON {table} (batch)",
            f"ANALYZE {'TABLE' if database.is_mysql else ''} {table}",
        )


def milliseconds(action, *arguments):
    start = time.perf_counter()
    action(*arguments)
    return (time.perf_counter() - start) * 1000


def measure(database):
    """Medians. The two sizes take turns, so that a busy machine slows both alike."""

    def preview(table, batch):
        assert database.preview(f"UPDATE {table} SET amount = amount + 1 WHERE batch = {batch}").rows == 1000

    rounds = [[milliseconds(preview, table, batch) for table in SIZES] for batch in range(9)]
    small, large = map(statistics.median, zip(*rounds, strict=True))
    deletes = [milliseconds(database.change, f"DELETE FROM small WHERE id = {row}") for row in range(31)]
    return small, large, statistics.median(deletes)


def open_database(engine, stack):
    if engine == "sqlite":
        return Database(engine, f"sqlite:///{Path(stack.enter_context(tempfile.TemporaryDirectory())) / 'large.db'}")
    server = SERVERS[engine]()
    stack.callback(server.destroy)
    return Database(engine, server.new_database())


def main(engines):
    print("| Engine | 1,000 of 100,000 | 1,000 of 1,000,000 | Ratio | Preview and apply one delete |")
    print("|---|---|---|---|---|")
    ratios = []
    for engine in engines:
        with ExitStack() as stack:
            database = open_database(engine, stack)
            fill(database)
            small, large, delete = measure(database)
        ratios.append(large / small)
        print(f"| {engine} | {small:.0f} ms | {large:.0f} ms | {ratios[-1]:.2f} | {delete:.0f} ms |", flush=True)
    return 0 if max(ratios) <= LIMIT else f"A ratio is above {LIMIT}."


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:] or ENGINES))
