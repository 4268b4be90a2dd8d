"""A database under test, and the steps of a request as the bot takes them."""

import json
import uuid

from sqlalchemy import NullPool, create_engine, inspect

from foureyes_tools import Applied, Approved, Preview
from foureyes_tools.sql import changes
from foureyes_tools.sql.target import Target, parse_url
from tests.support.datasets import run_script
from tests.support.servers import run_sql

ENGINES = ["sqlite", "mariadb", "mysql", "postgres"]
MYSQLS = ["mariadb", "mysql"]
SERVERS = [*MYSQLS, "postgres"]


class Database:
    def __init__(self, engine, url, **settings):
        self.engine = engine
        self.url = url
        self.is_mysql = engine in MYSQLS
        self.target = Target("shop", parse_url(url), **settings)

    def having(self, url=None, **settings):
        """The same database with other settings, or through another account. `run` stays the superuser's."""
        other = Database(self.engine, url or self.url, **settings)
        other.url = self.url
        return other

    def run(self, *statements):
        return run_sql(self.url, *statements)

    def create(self, script):
        serial = {"sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT", "postgres": "serial PRIMARY KEY"}
        run_script(self.url, script.replace("SERIAL_KEY", serial.get(self.engine, "INT PRIMARY KEY AUTO_INCREMENT")))
        return self

    def value(self, sql):
        return self.run(sql)[0][0]

    def tables(self):
        names = inspect(create_engine(self.url, poolclass=NullPool)).get_table_names()
        return [name for name in names if name != "foureyes_receipts"]

    def snapshot(self, tables=None):
        """Every table's content, read without any of the code under test."""
        tables = tables or self.tables()
        if self.is_mysql:
            return self.run("CHECKSUM TABLE " + ", ".join(f"`{name}`" for name in tables))
        if self.engine == "postgres":
            digest = """SELECT '{0}', md5(string_agg(t::text, ',' ORDER BY t::text)) FROM "{0}" t"""
            return sorted(self.run(" UNION ALL ".join(map(digest.format, tables))))
        return [sorted(map(repr, self.run(f'SELECT * FROM "{name}"'))) for name in tables]

    def preview(self, sql):
        return stored(changes.preview(self.target, sql))

    def apply(self, preview, key=None, **options):
        key = key or uuid.uuid4().hex
        self.outcome = changes.apply(self.target, Approved(key, preview, **options))
        return Applied(key, preview, self.outcome.receipt)

    def change(self, sql):
        return self.apply(self.preview(sql))

    def preview_undo(self, applied):
        return stored(changes.preview_undo(self.target, applied))

    def undo(self, applied, preview=None, key=None):
        approved = Approved(key or uuid.uuid4().hex, preview or self.preview_undo(applied), undoes=applied)
        return changes.undo(self.target, approved)

    def round_trip(self, sql, tables=None):
        """Preview, apply and undo, checking the tables after each. Gives the preview."""
        before = self.snapshot(tables)
        preview = self.preview(sql)
        assert (preview.inexact, preview.no_undo, preview.exactly_once) == (None, None, True)
        applied = self.apply(preview)
        assert self.snapshot(tables) != before
        self.undo(applied)
        assert self.snapshot(tables) == before
        return preview


def stored(preview):
    """As it comes back from the bot's store."""
    return Preview.from_json(json.loads(json.dumps(preview.to_json())))


def counts(preview):
    return {(change.table, change.kind, change.cascade): len(change.rows) for change in preview.changes}
