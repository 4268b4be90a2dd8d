"""Another writer commits between any two of apply's steps."""

import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from itertools import count

import pytest
from sqlalchemy import create_engine
from sqlalchemy.exc import DBAPIError

from foureyes_tools import Drifted, ToolError
from foureyes_tools.errors import Busy
from foureyes_tools.sql.dialects.connection import WriteConnection
from tests.tools.sql.changes.dumps import dump
from tests.tools.sql.changes.ledger import add_trigger, random_number, tally
from tests.tools.sql.changes.support import MYSQLS

SCHEMA = """
CREATE TABLE stock (id INT PRIMARY KEY, amount INT);
CREATE TABLE parts (id INT PRIMARY KEY, stock_id INT, FOREIGN KEY (stock_id) REFERENCES stock (id) ON DELETE CASCADE);
CREATE TABLE orders (id SERIAL_KEY, stock_id INT);
CREATE TABLE tags (label VARCHAR(10));
"""
ROWS = {"stock": "(1, 10), (2, 20), (3, 30)", "parts": "(1, 1)", "tags": "('a'), ('a')"}
NEW = "INSERT INTO stock VALUES (9, 5)"
UPSERT = {
    "postgres": (" ON CONFLICT (id) DO UPDATE SET amount = 5", " ON CONFLICT DO NOTHING"),
    "mysql": (" ON DUPLICATE KEY UPDATE amount = 5", " ON DUPLICATE KEY UPDATE id = id"),
}
# The statement, and what the other writer does. It commutes with the undo, so the end must be as if it ran alone.
FORMS = {
    "update": ("UPDATE stock SET amount = 0 WHERE amount < 15", NEW),
    "subquery": ("DELETE FROM stock WHERE id IN (SELECT stock_id FROM parts)", "UPDATE parts SET stock_id = 2"),
    "cascade": ("DELETE FROM stock WHERE id = 1", "INSERT INTO parts VALUES (2, 1)"),
    "upsert": (NEW + "{overwrite}", "INSERT INTO stock VALUES (9, 77)"),
    "upsert of equal values": (NEW + "{overwrite}", NEW),
    "insert unless there": (NEW + "{skip}", NEW),
    "trigger": (
        "INSERT INTO orders (stock_id) SELECT stock_id FROM parts, tags",
        "UPDATE stock SET amount = 1 WHERE id = 3",
    ),
    "random": ("UPDATE stock SET amount = 100 + {random} WHERE amount < 15", NEW),
    "keyless": ("DELETE FROM tags WHERE label = 'a'", "INSERT INTO tags VALUES ('a')"),
}
# MySQL and MariaDB lock alike, so they share the forms.
CASES = [(engine, form) for number, form in enumerate(FORMS) for engine in ("postgres", MYSQLS[number % 2])]
# These read no row of the application's, so to come before one of them is to come before the next step.
NOT_A_STEP = re.compile(
    r"\s*(SET|SHOW|CREATE|DROP)\b|INSERT INTO foureyes_shadow.*foureyes_row.*VALUES|SELECT foureyes_row,"
    r"|.*(information_schema|pg_(catalog|attribute|index|trigger|constraint|class|proc|locks)|to_regclass)",
    re.DOTALL,
)


class OtherWriter:
    """Commits at once, or not at all if it has to wait for a lock."""

    def __init__(self, database):
        self._database, self._engine = database, create_engine(database.url)
        self._threads = ThreadPoolExecutor(1)
        self.attempt = None

    def write(self, sql):
        self._late = late = threading.Event()
        self.attempt = self._threads.submit(self._run, sql, late)
        while not wait([self.attempt], timeout=0.02).done and not is_waiting(self._database):
            pass
        late.set()

    def _run(self, sql, late):
        with self._engine.connect() as connection, suppress(DBAPIError):
            connection.exec_driver_sql(sql)
            if not late.is_set():
                connection.commit()
                return True
        return False

    def close(self):
        self._threads.shutdown()
        self._engine.dispose()


def is_waiting(database):
    if database.engine == "postgres":
        return database.value(
            "SELECT count(*) FROM pg_stat_activity WHERE wait_event_type = 'Lock' AND datname = current_database()"
        )
    if database.engine == "mysql":  # From 9.6 on, InnoDB's status leaves out a wait for a foreign key's parent.
        return database.value("SELECT count(*) FROM performance_schema.data_lock_waits")
    return "LOCK WAIT" in database.run("SHOW ENGINE INNODB STATUS")[0][2].partition("\nTRANSACTIONS\n")[2]


def reset(database):
    database.run(*(f"DELETE FROM {table}" for table in ("orders", "parts", "stock", "tags")))
    database.run(*(f"INSERT INTO {table} VALUES {rows}" for table, rows in ROWS.items()))


@pytest.mark.parametrize(("engine", "form"), CASES)
def test_it_runs_as_shown_or_not_at_all(empty, form, monkeypatch):
    database, (sql, theirs) = empty.create(SCHEMA), FORMS[form]
    add_trigger(database, "AFTER INSERT ON orders", "UPDATE stock SET amount = amount - 1 WHERE id = NEW.stock_id")
    overwrite, skip = UPSERT["mysql" if database.is_mysql else "postgres"]
    reset(database)
    preview = database.preview(sql.format(overwrite=overwrite, skip=skip, random=random_number(database)))
    untouched = dump(database)
    database.apply(preview)
    alone = tally(database.outcome)
    reset(database)
    database.run(theirs)
    theirs_only, other, run, came_between = dump(database), OtherWriter(database), WriteConnection.run, 0

    def stepping(session, text):
        if not NOT_A_STEP.match(text) and "foureyes_receipts (" not in text and next(steps) == turn:
            other.write(theirs)
        return run(session, text)

    for turn in count(1):
        reset(database)
        steps, other.attempt, applied = count(), None, None
        with monkeypatch.context() as patch, suppress(Drifted, Busy):
            patch.setattr(WriteConnection, "run", stepping)
            applied = database.apply(preview)
        committed = other.attempt and other.attempt.result()
        came_between += bool(committed)
        if applied:
            assert tally(database.outcome) == alone, turn
            try:
                database.undo(applied)
            except ToolError:
                assert committed, turn
                continue
        assert dump(database) == (theirs_only if committed else untouched), turn
        if not committed:
            break  # From here on our locks keep it out, or there is no step left.
    other.close()
    assert came_between


@pytest.mark.parametrize("engine", ["postgres"])
@pytest.mark.parametrize("clause", UPSERT["postgres"])
def test_an_upsert_that_waits_for_an_uncommitted_insert_asks_again(empty, clause):
    database = empty.create(SCHEMA)
    preview, application = database.preview(NEW + clause), create_engine(database.url)

    with application.connect() as connection, ThreadPoolExecutor(1) as threads:
        connection.exec_driver_sql("INSERT INTO stock VALUES (9, 77)")
        applying = threads.submit(database.apply, preview)
        while not applying.done() and not is_waiting(database):
            time.sleep(0.01)
        connection.commit()
        with pytest.raises(Drifted) as raised:
            applying.result()
    application.dispose()

    assert raised.value.preview is None and database.run("SELECT * FROM stock") == [(9, 77)]
