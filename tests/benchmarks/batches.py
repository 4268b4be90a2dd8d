"""A purge in batches beside pt-archiver and beside one DELETE, and how it scales.

python -m tests.benchmarks.batches archiver [--rows 300000] [--rounds 3] [ENGINE ...]
python -m tests.benchmarks.batches writer [--rows 300000] [ENGINE ...]
python -m tests.benchmarks.batches scale [--rows 5000000] [ENGINE ...]

The real bot runs each purge, from the click on Approve until its request is applied, with undo images.
"""

import argparse
import os
import random
import resource
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from foureyes.common import logs
from tests.support.servers import SERVERS, find_program
from tests.support.world import World
from tests.tools.sql.changes.support import Database

OLD = "kind = 'old'"
PURGE = f"DELETE FROM events WHERE {OLD}"
SHARE_OF_ARCHIVER = 0.6
MOST_SLOWDOWN = 1.5
MOST_GROWTH_MB = 30


def fill(database, rows):
    """Every second row is old, so the table has twice as many as are purged."""
    database.clear()
    database.create(
        "CREATE TABLE n (n INT PRIMARY KEY); INSERT INTO n VALUES " + ",".join(f"({n})" for n in range(1000))
    )
    database.run(
        "CREATE TABLE events (id INT PRIMARY KEY, account INT NOT NULL, day INT NOT NULL, "
        "kind VARCHAR(10) NOT NULL, amount DECIMAL(10, 2), note VARCHAR(80))"
    )
    for start in range(0, 2 * rows, 1_000_000):
        number = f"({start} + a.n * 1000 + b.n)"
        database.run(
            f"INSERT INTO events SELECT {number}, (a.n * 7 + b.n * 131) % 50000, {number} / 2000, "
            f"CASE b.n % 2 WHEN 0 THEN 'old' ELSE 'new' END, b.n, CONCAT('Some words about event ', {number}) "
            f"FROM n a, n b WHERE {number} < {2 * rows} ORDER BY 1"
        )
    database.run(
        "CREATE INDEX by_account ON events (account)",
        "CREATE INDEX by_day ON events (day)",
        "ANALYZE TABLE events" if database.is_mysql else "VACUUM ANALYZE events",
    )


@contextmanager
def opened(engine):
    """A durable server, and a bot on it."""
    with ExitStack() as stack:
        options = [] if engine == "postgres" else ["--local-infile=1", "--innodb-buffer-pool-size=512M"]
        server = SERVERS[engine](durable=True, options=options)
        stack.callback(server.destroy)
        folder, url = Path(stack.enter_context(tempfile.TemporaryDirectory())), server.new_database()
        world = stack.enter_context(closing(World(folder, f"sqlite:///{folder}/store.db", url)))
        yield Database(engine, url), world.start(model=False)


def approver_of(world, thread):
    """Gives the function that approves the thread's card and waits until it has run."""
    number = len(world.stored("SELECT id FROM foureyes_requests"))
    assert world.approvals.requests.with_preview(number)[1].no_undo is None or "Undo" in thread.card.text

    def approve():
        world.approver.click(thread.card, "Approve")
        while world.approvals.requests.get(number).is_open:
            time.sleep(0.05)
        assert world.approvals.requests.get(number).status == "applied", world.slack.transcript()

    return approve


def in_batches(world):
    return approver_of(world, world.mention(f"batch {PURGE}"))


def by_archiver(database):
    program = find_program("pt-archiver", [os.environ["PATH"]], "apt-get install percona-toolkit")
    database.run("CREATE TABLE archive LIKE events")
    url = database.target.url
    source = f"h={url.host},P={url.port},u={url.username},D={url.database},t=events,A=utf8mb4,L=1"
    options = ["--bulk-insert", "--bulk-delete", "--limit=1000", "--commit-each", "--no-check-charset"]
    command = [program, f"--source={source}", "--dest=t=archive", f"--where={OLD}", *options, "--no-version-check"]
    return lambda: subprocess.run(command, check=True, cwd=tempfile.gettempdir())


def seconds_of(action):
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def purged(database, rows, action):
    seconds = seconds_of(action)
    assert database.run(f"SELECT COUNT(*), COUNT(CASE WHEN {OLD} THEN 1 END) FROM events") == [(rows, 0)]
    return seconds


def archiver(engine, database, world, options):
    """The two take turns, so that a busy machine slows both alike."""
    rounds = []
    for _ in range(options.rounds):
        times = []
        for prepare in (lambda: by_archiver(database), lambda: in_batches(world)):
            fill(database, options.rows)
            times.append(purged(database, options.rows, prepare()))
        rounds.append(times)
        print(f"{engine}: pt-archiver {times[0]:.1f} s, foureyes {times[1]:.1f} s, load {os.getloadavg()[0]:.1f}")
    share = statistics.median(ours / theirs for theirs, ours in rounds)
    print(f"{engine}: foureyes takes {share:.2f} of pt-archiver's time, as the median of {len(rounds)}")
    return share <= SHARE_OF_ARCHIVER


def writer(engine, database, world, options):
    """Updates of random rows are due every 20 ms. Latency counts from then, so a stall counts for all it delays."""
    for name, prepare in {
        "one DELETE": lambda: lambda: database.run(PURGE),
        "batches": lambda: in_batches(world),
    }.items():
        fill(database, options.rows)
        action, done, waits = prepare(), threading.Event(), []
        thread = threading.Thread(target=write, args=(database, options.rows, done, waits))
        thread.start()
        seconds = purged(database, options.rows, lambda: (action(), done.set()))  # noqa: B023
        thread.join()
        cuts = statistics.quantiles(waits, n=100, method="inclusive")
        print(
            f"{engine}, {name}: {seconds:.1f} s; {len(waits)} writes, median {cuts[49] * 1e3:.0f} ms, "
            f"99th percentile {cuts[98] * 1e3:.0f} ms, load {os.getloadavg()[0]:.1f}"
        )
    return True


def write(database, rows, done, waits):
    dice, due, ended = random.Random(1), time.perf_counter(), None
    with database.admin.connect() as connection:
        while ended is None or due < ended:
            time.sleep(max(0, due - time.perf_counter()))
            connection.exec_driver_sql(f"UPDATE events SET amount = amount + 1 WHERE id = {dice.randrange(2 * rows)}")
            waits.append(time.perf_counter() - due)
            due += 0.02
            ended = ended or (time.perf_counter() if done.is_set() else None)


def scale(engine, database, world, options):
    found = []
    for rows in (options.rows // 10, options.rows):
        fill(database, rows)
        thread = world.mention(f"batch {PURGE}")
        seconds = purged(database, rows, approver_of(world, thread))
        world.idle()
        undo = seconds_of(approver_of(world, world.click(world.requester, thread.card, "Undo")))
        assert database.value("SELECT COUNT(*) FROM events") == 2 * rows
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        found.append((seconds / rows, peak))
        print(f"{engine}, {rows:,} rows: {seconds:.1f} s, undo {undo:.1f} s, peak memory {peak:.0f} MB")
    (small, before), (large, after) = found
    return large <= MOST_SLOWDOWN * small and after - before <= MOST_GROWTH_MB


def main():
    parts = {
        "archiver": (archiver, ["mariadb"]),
        "writer": (writer, ["mysql", "postgres"]),
        "scale": (scale, ["mariadb", "postgres"]),
    }
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("part", choices=parts)
    parser.add_argument("engines", nargs="*")
    parser.add_argument("--rows", type=int)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_intermixed_args()
    options.rows = options.rows or (5_000_000 if options.part == "scale" else 300_000)
    logs.configure("warning", False, [])
    measure, engines = parts[options.part]
    met = []
    for engine in options.engines or engines:
        with opened(engine) as (database, world):
            met.append(measure(engine, database, world, options))
    return 0 if all(met) else "A target was missed."


if __name__ == "__main__":
    sys.exit(main())
