"""How long reads and changes take with an attached file of 100,000 rows, half of a table's.

python -m tests.benchmarks.large_file [ENGINE ...]
"""

import sys
import time
from contextlib import ExitStack

from foureyes_tools.sql import reading
from foureyes_tools.sql.attached import matching, sheets, stand_ins
from tests.benchmarks.large_preview import open_database
from tests.tools.sql.batches.support import Run
from tests.tools.sql.changes.support import ENGINES

ROWS = 100_000
CONTENT = "id,code,amount\n" + "".join(f"{2 * n},c{2 * n},{n}.25\n" for n in range(ROWS))
READS = {
    "IN, by key": "SELECT count(*) FROM items WHERE id IN (SELECT id FROM fixes)",
    "Join, by text with no index": "SELECT count(*) FROM items JOIN fixes f ON f.code = items.code",
    "NOT IN": "SELECT count(*) FROM items WHERE id NOT IN (SELECT id FROM fixes)",
    "Subquery for each row": "SELECT count((SELECT amount FROM fixes WHERE fixes.id = items.id)) * 1000 "
    "FROM items WHERE id < 200",
}


def fill(database):
    database.create(
        "CREATE TABLE n (n INT PRIMARY KEY); INSERT INTO n VALUES " + ",".join(f"({n})" for n in range(1000))
    )
    number = "(a.n * 1000 + b.n)"
    code = f"CONCAT('c', {number})" if database.is_mysql else f"'c' || {number}"
    database.run(
        "CREATE TABLE items (id INT PRIMARY KEY, code VARCHAR(20), amount DECIMAL(10, 2))",
        f"INSERT INTO items SELECT {number}, {code}, NULL FROM n a, n b WHERE a.n < {ROWS // 500} ORDER BY 1",
        f"ANALYZE {'TABLE' if database.is_mysql else ''} items",
    )


def actions(database):
    sheet = sheets.read("fixes.csv", CONTENT.encode())
    update = (
        "UPDATE items t JOIN fixes f ON f.id = t.id SET t.amount = f.amount"
        if database.is_mysql
        else "UPDATE items AS t SET amount = f.amount FROM fixes f WHERE f.id = t.id"
    )
    for name, sql in READS.items():
        with stand_ins.using({"fixes": lambda: sheet}):
            assert reading.read(database.target, sql).table.rows[0][0] == str(ROWS)
        yield name
    with stand_ins.using({"fixes": lambda: sheet}) as files:
        preview = database.preview(update)
        assert "each has a match" in matching.notes_on(files.uses)[0]
    yield "Preview a join UPDATE"
    with stand_ins.using({"fixes": lambda: sheet}):
        database.apply(preview)
    assert database.value("SELECT count(amount) FROM items") == ROWS
    yield "Apply it"
    with stand_ins.using({"fixes": lambda: sheet}):
        run = Run(database, update.replace("= f.amount", "= -f.amount"))
    yield "Preview it in batches"
    outcome = None
    while outcome is None:
        with stand_ins.using({"fixes": lambda: sheet}):
            outcome = run.stretch()
    assert database.value("SELECT count(*) FROM items WHERE amount < 0") == ROWS
    yield f"Apply it in {len(run.reports)} batches"


def main(engines):
    for engine in engines:
        with ExitStack() as stack:
            database = open_database(engine, stack)
            fill(database)
            start = time.perf_counter()
            for name in actions(database):
                print(f"{engine}: {name}: {time.perf_counter() - start:.1f} s", flush=True)
                start = time.perf_counter()


if __name__ == "__main__":
    main(sys.argv[1:] or ENGINES)
