"""What capture costs at apply, by the size of the table that a statement or its trigger writes to.

python -m tests.benchmarks.capture_cost [ENGINE ...] [--sizes 100000 1000000] [--log 10000000] [--against CHECKOUT]
"""

import argparse
import os
import statistics
import subprocess
import sys
from contextlib import ExitStack
from pathlib import Path

from tests.benchmarks.large_preview import milliseconds, open_database
from tests.tools.sql.changes.ledger import add_trigger, tally
from tests.tools.sql.changes.support import ENGINES

ROUNDS = 3
HERE = Path(__file__).parents[2]
# It uses only what the first release has too.
PLAIN = """
import statistics, sys, time, uuid
from foureyes_tools import Approved
from foureyes_tools.sql import changes
from foureyes_tools.sql.target import Target, parse_url

target, times = Target("shop", parse_url(sys.argv[1])), []
for row in range(1, 22):
    start = time.perf_counter()
    preview = changes.preview(target, f"UPDATE {sys.argv[2]} SET amount = amount + 1 WHERE id = {row}")
    changes.apply(target, Approved(uuid.uuid4().hex, preview))
    times.append(time.perf_counter() - start)
print(statistics.median(times) * 1000)
"""


def create(database, table, rows):
    database.create(f"CREATE TABLE {table} (id SERIAL_KEY, amount INT, note VARCHAR(40))")
    for start in range(0, rows, 1_000_000):
        database.run(
            f"INSERT INTO {table} (amount, note) SELECT b.n, 'some text' FROM n a, n b "
            f"WHERE a.n < {min(rows - start, 1_000_000) // 1000}"
        )
    database.run(f"ANALYZE {'TABLE' if database.is_mysql else ''} {table}")


def fired(database, name, body, expected):
    """The median apply of an insert whose trigger runs `body`. Its row must be captured, and its undo work."""
    database.create(f"CREATE TABLE {name} (id INT PRIMARY KEY)")
    add_trigger(database, f"AFTER INSERT ON {name}", body)
    times = []
    for row in range(1, ROUNDS + 1):
        times.append(milliseconds(database.apply, database.preview(f"INSERT INTO {name} VALUES ({row})")))
        assert tally(database.outcome)[expected] == 1 and database.outcome.receipt
    database.undo(database.change(f"INSERT INTO {name} VALUES ({ROUNDS + 1})"))
    return statistics.median(times)


def logged(database, table):
    return fired(database, f"to_{table}", f"INSERT INTO {table} (amount) VALUES (NEW.id)", (table, "insert"))


def measure(database, rows):
    table = f"audit_{rows}"
    create(database, table, rows)
    previews = [
        database.preview(f"UPDATE {table} SET amount = amount + 1 WHERE id = {row + 1}") for row in range(ROUNDS)
    ]
    named = statistics.median(milliseconds(database.apply, each) for each in previews)
    update = f"UPDATE {table} SET amount = amount + 1 WHERE id = NEW.id"
    return named, logged(database, table), fired(database, f"of_{table}", update, (table, "update"))


def plain(database, table, checkouts):
    """Preview and apply, by each checkout in turn."""

    def run(checkout):
        environment = {**os.environ, "PYTHONPATH": str(checkout / "tools")}
        command = [sys.executable, "-P", "-c", PLAIN, str(database.url), table]
        return float(subprocess.run(command, env=environment, capture_output=True, check=True).stdout)

    return map(statistics.median, zip(*([run(each) for each in checkouts] for _ in range(3)), strict=True))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("engines", nargs="*", default=ENGINES)
    parser.add_argument("--sizes", nargs="+", type=int, default=[100_000, 1_000_000], help="in whole thousands")
    parser.add_argument("--log", type=int, default=10_000_000, help="rows in the largest log; 0 for none")
    parser.add_argument("--against", type=Path, help="another checkout, whose plain change is timed beside this one's")
    arguments = parser.parse_args()
    print("| Engine | Rows | The statement names its row | A trigger adds a row | A trigger updates a row |")
    print("|---|---|---|---|---|")
    notes = []
    for engine in arguments.engines:
        with ExitStack() as stack:
            database = open_database(engine, stack)
            database.create("CREATE TABLE n (n INT); INSERT INTO n VALUES " + ",".join(f"({n})" for n in range(1000)))
            for rows in arguments.sizes:
                times = " | ".join(f"{each:,.0f} ms" for each in measure(database, rows))
                print(f"| {engine} | {rows:,} | {times} |", flush=True)
            if arguments.log:
                create(database, "audit_log", arguments.log)
                print(f"| {engine} | {arguments.log:,} | | {logged(database, 'audit_log'):,.0f} ms | |", flush=True)
            if arguments.against:
                create(database, "plain", 1000)
                here, there = plain(database, "plain", [HERE, arguments.against])
                notes.append(f"{engine}: a plain change takes {here:.0f} ms, and {there:.0f} ms in the other checkout.")
    print("", *notes, sep="\n")


if __name__ == "__main__":
    main()
