"""One of the user's databases: where it is, its limits, and how to connect."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from copy import copy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import pymysql
from sqlalchemy import URL, Engine, NullPool, create_engine, event

from foureyes_tools.sql import column_names
from foureyes_tools.sql.drivers import mysql, postgres
from foureyes_tools.sql.drivers.endpoint import Endpoint
from foureyes_tools.sql.drivers.urls import parse_url
from foureyes_tools.sql.slots import ConnectionSlots

__all__ = ["DialectName", "Limits", "Target", "parse_url"]

DialectName = Literal["mysql", "postgres", "sqlite"]

_DIALECTS: dict[str, DialectName] = {"mysql": "mysql", "postgresql": "postgres", "sqlite": "sqlite"}


@dataclass(frozen=True)
class Limits:
    """Times are in seconds."""

    max_rows: int = 10_000
    max_bytes: int = 5_000_000
    read_timeout: float = 30
    preview_rows: int = 10_000
    lock_timeout: float = 3
    write_timeout: float = 30
    """For a preview, and for the apply of an exact one."""
    long_timeout: float = 3600
    """For what has no exact preview, such as building an index."""
    idle_transaction_timeout: float = 30
    """After this the server ends a transaction whose client has gone silent, so that its locks block nobody."""
    grace: float = 5
    """How long after a time limit a server may take to say so. Then it counts as down."""
    connections: int = 8
    """The most that this process opens at once, on both accounts together."""
    share: int | None = None
    """The most callers that may hold or wait for those connections while none comes free."""
    max_lag: float = 5
    """Batches wait while a replica is further behind."""


@dataclass(frozen=True, eq=False)
class Target:
    name: str
    url: URL
    read_url: URL | None = None
    masked: Sequence[str] = ()
    """Columns as `table.column`."""
    share_rows: bool = True
    limits: Limits = field(default_factory=Limits)
    secret: str = field(default="", repr=False)
    """Keys the digests of masked rows. The same on every replica, and never stored."""
    replica_urls: Sequence[URL] = ()
    unmasked: Sequence[str] = ()
    """Columns that are named like secrets, and hold none."""
    notes: Sequence[str] = ()
    """What its team wants the model to know."""
    reads_freely: Callable[[str], bool] = lambda table: True
    """Whether policy lets a table be read without approval."""
    keeps_nothing: bool = field(default=False, init=False)
    """See `keeping_nothing`."""
    slots: ConnectionSlots = field(init=False, repr=False)
    """Take one before connecting."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "slots", ConnectionSlots(self.name, self.limits.connections, self.limits.share))

    @property
    def dialect(self) -> DialectName:
        """The name that sqlglot uses. MariaDB is `mysql`."""
        return _DIALECTS[self.url.get_backend_name()]

    @property
    def location(self) -> str:
        if self.dialect == "sqlite":
            return str(self.url.database)
        host = self.url.host or self.url.query.get("host") or "localhost"
        return f"{host}{f':{self.url.port}' if self.url.port else ''}/{self.url.database}"

    def is_masked(self, table: str, column: str) -> bool:
        return f"{table}.{column}".casefold() in self._masked

    def is_unmasked(self, table: str, column: str) -> bool:
        return any(name.casefold() == f"{table}.{column}".casefold() for name in self.unmasked)

    def is_secret(self, table: str, column: str) -> bool:
        """Masked for its name. Unlike a listed column, it is only hidden, and no statement is refused over it."""
        return column_names.is_secret(table, column) and not self.is_unmasked(table.rpartition(".")[2], column)

    @cached_property
    def keeping_nothing(self) -> "Target":
        """The same database and connection slots, for a change that may show and store no value of its rows."""
        other = copy(self)
        vars(other).update(keeps_nothing=True, share_rows=False, _endpoints=self._endpoints)
        return other

    @cached_property
    def writer(self) -> Engine:
        return self._engine(self.url)

    @cached_property
    def reader(self) -> Engine:
        return self._engine(self.read_url) if self.read_url else self.writer

    @cached_property
    def replicas(self) -> Sequence["Target"]:
        """Only to be asked for their lag."""
        limits = replace(self.limits, read_timeout=min(self.limits.read_timeout, self.limits.grace), connections=3)
        return [Target(f"a replica of {self.name}", url, limits=limits) for url in self.replica_urls]

    @cached_property
    def _masked(self) -> frozenset[str]:
        return frozenset(name.casefold() for name in self.masked)

    @contextmanager
    def connection(self, *, writer: bool) -> Iterator[Any]:
        """A new connection of the driver's own. Closing it rolls back, and ends a result that was cut short."""
        if self.dialect == "mysql":
            url = self.url if writer else self.read_url or self.url
            driver: Any = mysql.log_in(self._endpoints[url], url)
        else:
            pooled = (self.writer if writer else self.reader).raw_connection()
            driver = pooled.driver_connection
            # Or the pool would log a traceback when it failed to reset a lost connection.
            pooled.detach()
        try:
            yield driver
        finally:
            with suppress(pymysql.Error):  # PyMySQL will not close twice.
                driver.close()

    @cached_property
    def _endpoints(self) -> Mapping[URL, Endpoint]:
        seconds = self.limits.read_timeout + self.limits.grace
        return {url: Endpoint(self.name, self.slots, seconds) for url in (self.url, self.read_url) if url}

    def _engine(self, url: URL) -> Engine:
        # No pool: a reused connection keeps variables, temporary tables and its time zone, and goes stale when idle.
        if self.dialect == "sqlite":
            # Cached statements would keep every row that was ever copied into a shadow.
            options = {"timeout": self.limits.lock_timeout, "cached_statements": 0}
            return create_engine(url, poolclass=NullPool, connect_args=options, hide_parameters=True)
        connect = mysql.connect if self.dialect == "mysql" else postgres.connect
        endpoint = self._endpoints[url]
        # SQLAlchemy knows only some spellings of MySQL's options.
        engine = create_engine(
            url.set(query={}) if self.dialect == "mysql" else url, poolclass=NullPool, hide_parameters=True
        )
        event.listen(engine, "do_connect", lambda _dialect, _record, _, arguments: connect(endpoint, url, arguments))
        return engine
