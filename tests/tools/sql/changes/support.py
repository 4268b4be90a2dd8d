"""A database under test, and the steps of a request as the bot takes them."""

import json
import sqlite3
import uuid
from contextlib import closing
from functools import cached_property

from sqlalchemy import create_engine, inspect

from foureyes_tools import Applied, Approved, Preview
from foureyes_tools.sql import changes
from foureyes_tools.sql.target import Target, parse_url
from tests.support.datasets import run_script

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
        other.url, other.admin = self.url, self.admin
        return other

    def account(self, grants, on="*", **settings):
        """Through a new account that has only these grants."""
        name, database = f"u{uuid.uuid4().hex[:10]}", self.target.url.database
        if self.is_mysql:
            self.run(f"CREATE USER {name}@localhost", f"GRANT {grants} ON {database}.{on} TO {name}@localhost")
        else:
            self.run(
                f"CREATE USER {name}",
                f"REVOKE TEMPORARY ON DATABASE {database} FROM PUBLIC",
                f"GRANT {grants} ON ALL TABLES IN SCHEMA public TO {name}",
                f"GRANT USAGE ON ALL SEQUENCES IN SCHEMA public TO {name}",
            )
        return self.having(str(self.target.url.set(username=name)), **settings)

    def run(self, *statements):
        rows = []
        with self.admin.connect() as connection:
            for statement in statements:
                result = connection.execution_options(no_parameters=True).exec_driver_sql(statement)
                rows = [tuple(row) for row in result] if result.returns_rows else []
        return rows

    @cached_property
    def admin(self):
        """Pooled, because connecting takes longer than most statements here."""
        options = {"ssl_disabled": True} if self.is_mysql else {}
        return create_engine(self.url, isolation_level="AUTOCOMMIT", connect_args=options)

    def drop(self):
        # Looking for foreign keys takes MariaDB longer with every table on the server.
        name = self.target.url.database
        if self.is_mysql:
            self.run(f"DROP DATABASE {name}")
        elif self.engine == "postgres":
            self.run(
                "DROP SCHEMA public CASCADE; CREATE SCHEMA public; GRANT USAGE ON SCHEMA public TO PUBLIC; "
                f"GRANT TEMPORARY ON DATABASE {name} TO PUBLIC; ALTER DATABASE {name} RESET ALL"
            )
        self.admin.dispose()

    def clear(self):
        """Drop every table, for a test that goes through many schemas."""
        if self.engine == "postgres":
            self.run("DROP SCHEMA public CASCADE; CREATE SCHEMA public")
        else:
            checks = "SET foreign_key_checks = {}" if self.is_mysql else "PRAGMA foreign_keys = {}"
            self.run(checks.format(0), *(f"DROP TABLE {name}" for name in self.tables()), checks.format(1))

    def create(self, script):
        serial = {"sqlite": "INTEGER PRIMARY KEY AUTOINCREMENT", "postgres": "serial PRIMARY KEY"}
        run_script(self.url, script.replace("SERIAL_KEY", serial.get(self.engine, "INT PRIMARY KEY AUTO_INCREMENT")))
        return self

    def value(self, sql):
        return self.run(sql)[0][0]

    def tables(self):
        names = inspect(self.admin).get_table_names()
        return [name for name in names if name != "foureyes_receipts"]

    def snapshot(self, tables=None):
        """Every table's content, read without any of the code under test."""
        tables = tables or self.tables()
        if self.is_mysql:
            sums = self.run("CHECKSUM TABLE " + ", ".join(f"`{name}`" for name in tables))
            return {name: checksum for name, (_, checksum) in zip(tables, sums, strict=True)}
        if self.engine == "postgres":
            digest = """SELECT '{0}', sum(hashtextextended(t::text, 0)) FROM "{0}" t"""
            return dict(self.run(" UNION ALL ".join(map(digest.format, tables))))
        with closing(sqlite3.connect(self.target.location)) as connection:
            return {name: sorted(map(repr, connection.execute(f'SELECT * FROM "{name}"'))) for name in tables}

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

    def round_trip(self, sql, before=None):
        """Preview, apply and undo, checking the tables of the snapshot `before` after each. Gives the preview."""
        before = before or self.snapshot()
        tables = list(before)
        preview = self.preview(sql)
        assert preview.exact and preview.exactly_once and not preview.no_undo, (sql, preview.inexact)
        applied = self.apply(preview)
        assert self.snapshot(tables) != before, sql
        self.undo(applied)
        assert self.snapshot(tables) == before, sql
        return preview


def stored(preview):
    """As it comes back from the bot's store."""
    return Preview.from_json(json.loads(json.dumps(preview.to_json())))


def counts(preview):
    return {(change.table, change.kind, change.cascade): len(change.rows) for change in preview.changes}
