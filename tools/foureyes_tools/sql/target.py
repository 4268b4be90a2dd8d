"""One of the user's databases: where it is, its limits, and how to connect."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

from sqlalchemy import URL, Engine, NullPool, create_engine, make_url

from foureyes_tools.sql.mysql_tls import reuse_tls_context

DialectName = Literal["mysql", "postgres", "sqlite"]

_DRIVERS = {
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "sqlite": "sqlite",
}
_DIALECTS: dict[str, DialectName] = {"mysql": "mysql", "postgresql": "postgres", "sqlite": "sqlite"}
_CONNECT_SECONDS = 5


def parse_url(text: str) -> URL:
    """The URL with the driver that foureyes ships, whichever one it named."""
    url = make_url(text)
    if url.get_backend_name() not in _DRIVERS:
        raise ValueError("the URL must start with mysql://, mariadb://, postgresql:// or sqlite://")
    if not url.database:
        raise ValueError("the URL must end with the name of a database or file")
    return url.set(drivername=_DRIVERS[url.get_backend_name()])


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

    @cached_property
    def writer(self) -> Engine:
        return self._engine(self.url)

    @cached_property
    def reader(self) -> Engine:
        return self._engine(self.read_url) if self.read_url else self.writer

    @cached_property
    def _masked(self) -> frozenset[str]:
        return frozenset(name.casefold() for name in self.masked)

    def _engine(self, url: URL) -> Engine:
        options: dict[DialectName, dict[str, object]] = {
            "mysql": {"charset": "utf8mb4", "connect_timeout": _CONNECT_SECONDS},
            "postgres": {"connect_timeout": _CONNECT_SECONDS, "application_name": "foureyes"},
            "sqlite": {"timeout": self.limits.lock_timeout},
        }
        # No pool: a reused connection keeps variables, temporary tables and its time zone, and goes stale when idle.
        engine = create_engine(url, poolclass=NullPool, connect_args=options[self.dialect], hide_parameters=True)
        if self.dialect == "mysql":
            reuse_tls_context(engine)
        return engine
