"""A change in batches, driven as the bot's runner does."""

import uuid

from foureyes_tools import Applied, Approved, Unfinished
from foureyes_tools.sql import batches
from tests.tools.sql.changes.support import stored

ROWS = 60
SCHEMA = """
CREATE TABLE orders (
    id INT PRIMARY KEY, status VARCHAR(10) NOT NULL, code VARCHAR(20) UNIQUE, visits INT NOT NULL DEFAULT 0,
    placed TIMESTAMP NULL
);
CREATE TABLE items (
    order_id INT NOT NULL, line INT NOT NULL, quantity INT, PRIMARY KEY (order_id, line),
    FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE
);
CREATE TABLE notes (
    id INT PRIMARY KEY, order_id INT, body TEXT, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE SET NULL
);
CREATE TABLE archive (id INT PRIMARY KEY, code VARCHAR(20));
CREATE TABLE copies (id SERIAL_KEY, code VARCHAR(20));
"""
TABLES = ["orders", "items", "notes", "archive", "copies"]


def fill(database):
    """Even orders are old. Each has two items, and every fifth a note."""
    ids = range(1, ROWS + 1)
    orders = (f"({n}, '{'new' if n % 2 else 'old'}', '北-{n}', 0, '{2090 if n % 2 else 2020}-01-01')" for n in ids)
    items = (f"({n}, {line}, {line})" for n in ids for line in (1, 2))
    notes = (f"({n}, {n}, 'note {n}')" for n in ids if n % 5 == 0)
    rows = {"orders": orders, "items": items, "notes": notes}
    inserts = "".join(f"INSERT INTO {name} VALUES {', '.join(values)};\n" for name, values in rows.items())
    return database.create(SCHEMA + inserts.replace("2090", "2037"))


class Run:
    def __init__(self, database, sql=None, undoes=None):
        self.database, self.target, self.undoes, self.key = database, database.target, undoes, uuid.uuid4().hex
        self.shown = stored(batches.preview_undo(self.target, undoes) if undoes else batches.preview(self.target, sql))
        self.reports, self.waits = [], []

    def approved(self, **options):
        return Approved(self.key, self.shown, undoes=self.undoes, report=self.reports.append, **options)

    def stretch(self, **options):
        """Its outcome, or None if more remains."""
        try:
            return (batches.undo if self.undoes else batches.apply)(self.target, self.approved(**options))
        except Unfinished as unfinished:
            self.waits.append(unfinished.seconds)
            return None

    def finish(self):
        for _ in range(200):
            if outcome := self.stretch():
                return outcome
        raise AssertionError("It never finished.")

    def receipt(self):
        return batches.find_receipt(self.target, Approved(self.key, self.shown))

    def undo(self):
        return Run(self.database, undoes=Applied(self.key, self.shown))

    @property
    def counts(self):
        return {touch.table: touch.rows for touch in self.shown.touches if "read" not in touch.kinds}


def contents(database, tables=TABLES):
    return {name: sorted(database.run(f"SELECT * FROM {name}"), key=repr) for name in tables}


def image_tables(database):
    return [name for name in database.tables() if name.startswith("foureyes_undo_")]
