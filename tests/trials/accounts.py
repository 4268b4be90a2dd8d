"""The trial's target tables. Each ask gets an account of its own, so its balance tells that request's whole story."""

from itertools import count

from sqlalchemy import create_engine
from sqlalchemy.exc import DBAPIError
from tenacity import retry, retry_if_exception_type, stop_after_delay, wait_fixed

from tests.support.servers import run_sql

TABLES = ("accounts", "lapsing")
ROLLOUT = "both"
IN_BATCHES = "spread"
"""Here an account has several rows, which must all move alike."""
_LINES = 7
_OPENING_BALANCE = 1000
_FIRST = 100_000


class Accounts:
    def __init__(self, urls, room):
        self._engines = {
            name: create_engine(url, pool_pre_ping=True, isolation_level="AUTOCOMMIT") for name, url in urls.items()
        }
        self._numbers, self._places = count(_FIRST), {}
        rows = ", ".join(f"({account}, {_OPENING_BALANCE})" for account in range(_FIRST, _FIRST + room))
        for url in urls.values():
            for table in TABLES:
                create = f"CREATE TABLE {table} (id INTEGER PRIMARY KEY, balance INTEGER NOT NULL)"
                run_sql(url, create, f"INSERT INTO {table} VALUES {rows}")
            lines = " UNION ALL ".join(f"SELECT {line} AS line" for line in range(_LINES))
            run_sql(
                url,
                f"CREATE TABLE {IN_BATCHES} (id INT, line INT, balance INT NOT NULL, PRIMARY KEY (id, line))",
                f"INSERT INTO {IN_BATCHES} SELECT id, line, balance FROM accounts, ({lines}) AS each_line",
            )

    def take(self, dice, table, everywhere=False):
        database, account = ROLLOUT if everywhere else dice.choice(sorted(self._engines)), next(self._numbers)
        self._places[account] = database, table
        return database, account

    def place_of(self, account):
        return self._places[account]

    def change_of(self, account):
        """Where a rollout's databases or an account's rows disagree, a tuple with the change in each."""
        database, table = self._places[account]
        query = f"SELECT balance - {_OPENING_BALANCE} FROM {table} WHERE id = {account}"
        found = tuple(
            change for each in self._engines if database in (each, ROLLOUT) for (change,) in self._rows(each, query)
        )
        return found[0] if len(set(found)) == 1 else found

    def changes(self):
        """Each account whose balance has moved, and by how much. A row that nobody named goes by its full address."""
        found = {}
        for database in self._engines:
            for table in (*TABLES, IN_BATCHES):
                moved = f"SELECT id, balance - {_OPENING_BALANCE} FROM {table} WHERE balance <> {_OPENING_BALANCE}"
                for account, change in self._rows(database, moved):
                    if self._places.get(account) == (database if table == IN_BATCHES else ROLLOUT, table):
                        found[account] = found.get(account) or self.change_of(account)
                        continue
                    named = self._places.get(account) == (database, table)
                    found[account if named else f"{database}.{table}.{account}"] = change
        return found

    def close(self):
        for engine in self._engines.values():
            engine.dispose()

    @retry(retry=retry_if_exception_type(DBAPIError), wait=wait_fixed(0.2), stop=stop_after_delay(90))
    def _rows(self, database, query):
        with self._engines[database].connect() as connection:
            return connection.exec_driver_sql(query).all()
