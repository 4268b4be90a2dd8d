"""What a look-up costs: `python -m tests.benchmarks.find_changes sqlite|postgres [batches]`."""

import sys
import time
from contextlib import ExitStack, closing
from datetime import timedelta
from statistics import median
from tempfile import TemporaryDirectory

from foureyes.approvals import change_index
from foureyes.common import logs
from foureyes.storage import tables
from foureyes.storage.migrate import migrate
from foureyes.storage.store import Store
from foureyes_tools.sql.target import parse_url
from tests.bot.approvals.test_find_changes import Shop
from tests.support.copies import copy_requests
from tests.support.servers import SERVERS


def milliseconds(action, *arguments):
    started = time.perf_counter()
    action(*arguments)
    return 1000 * (time.perf_counter() - started)


def measure(shop):
    shop.change("UPDATE orders SET note = 'late' WHERE id = 10")
    shop.change("UPDATE orders SET note = 'once' WHERE id = 11")
    asked = {"a row that all changed": "10", "a row that one changed": "11", "the table": None}
    for stored, copies in ((300, 298), (100_000, 99_700)):
        copy_requests(shop.store, 1, copies)
        for about, key in asked.items():
            assert shop.numbers("orders", key)
            times = [milliseconds(shop.find, "orders", key) for _ in range(31)]
            print(f"{stored:7,} requests, {about}: median {median(times):.1f} ms", flush=True)
    shop.store_does(tables.change_index.delete(), tables.flags.insert().values(name="unindexed_below", value="100001"))
    print(f"Indexing them after an upgrade: {milliseconds(change_index.add_earlier, shop.store) / 1000:.0f} s")
    shop.fill(10_000)
    add, spent = change_index.add, []

    def timed(connection, *rest):
        # On PostgreSQL the statement waits to travel with the next.
        spent.append(milliseconds(lambda: (add(connection, *rest), connection.exec_driver_sql("SELECT 1"))))

    change_index.add = timed
    shop.change("UPDATE orders SET note = 'many' WHERE id >= 100")
    print(f"Indexing a change of 10,000 rows: {spent[0]:.0f} ms")
    print(f"Finding its last row: {milliseconds(shop.find, 'orders', '10099'):.0f} ms")


def measure_batches(shop):
    shop.sql(
        "INSERT INTO orders WITH RECURSIVE n (i) AS (SELECT 100 UNION ALL SELECT i + 1 FROM n WHERE i < 1000099) "
        "SELECT i, 1, 'new' FROM n"
    )
    request = shop.change("UPDATE orders SET note = 'old' WHERE id >= 100", "change_in_batches")
    entries = shop.store_does(tables.change_index.select().filter_by(request=request.id))[0]
    assert shop.values("orders", "777777") == [({"note": "new"}, {"note": "old"})]
    times = [milliseconds(shop.find, "orders", "777777") for _ in range(9)]
    print(f"A million rows in batches: {len(entries)} entries. Finding one: median {median(times):.0f} ms")


def main(engine, only=""):
    logs.configure("warning", False, [])
    with ExitStack() as stack:
        folder = stack.enter_context(TemporaryDirectory())
        url = f"sqlite:///{folder}/store.db"
        if engine != "sqlite":
            server = SERVERS[engine]()
            stack.callback(server.destroy)
            url = server.new_database()
        store = stack.enter_context(closing(Store(parse_url(url), timedelta(seconds=600))))
        migrate(store)
        if only == "batches":
            measure_batches(Shop(store, f"sqlite:///{folder}/shop.db" if engine == "sqlite" else server.new_database()))
        else:
            measure(Shop(store, f"sqlite:///{folder}/shop.db"))


if __name__ == "__main__":
    main(*sys.argv[1:])
