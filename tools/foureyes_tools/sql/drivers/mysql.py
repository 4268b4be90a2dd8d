"""PyMySQL's connection, with deadlines, our TLS modes, and rows too large to hold."""

import re
import socket
import ssl
from collections.abc import Iterator, Mapping
from contextlib import closing, suppress
from functools import cache, partial
from typing import Any

import pymysql
from sqlalchemy import URL

from foureyes_tools.errors import ToolError
from foureyes_tools.sql.drivers.endpoint import CONNECT_SECONDS, Cut, Encryption, Endpoint
from foureyes_tools.sql.drivers.urls import MySQLOptions, mysql_options

SERVER_IDENTITY = "CONCAT(@@hostname, ':', @@port)"
_OLDEST = {"MySQL": (8, 0, 22), "MariaDB": (10, 6)}
_KEEPALIVE = {"TCP_KEEPIDLE": 30, "TCP_KEEPINTVL": 10, "TCP_KEEPCNT": 3}
"""A load balancer drops a connection that a long statement leaves silent for minutes. The system waits two hours."""
_FULL_PACKET = 0xFFFFFF
"""A packet of this size goes on in the next one."""
_CHUNK = 1 << 20
_NULL = 251
_LENGTH_BYTES = {252: 2, 253: 3, 254: 8}


def connect(endpoint: Endpoint, url: URL, _: Mapping[str, Any]) -> "MySQLDriver":
    """For SQLAlchemy, which sets the character set itself and expects a transaction."""
    driver = log_in(endpoint, url)
    driver.autocommit(False)
    return driver


def log_in(endpoint: Endpoint, url: URL) -> "MySQLDriver":
    """The character set and autocommit are left to the session's one SET, which saves three round trips."""
    options = mysql_options(url)
    try:
        tls = _tls_arguments(options)
    except OSError as error:
        files = ", ".join(path for name, path in options.tls_files.items() if name != "password")
        raise ToolError(
            f"The TLS files in the URL of {endpoint.database} cannot be used ({files}): {error.strerror}. "
            "Nothing was changed. Correct the path."
        ) from None
    arguments = {
        **url.translate_connect_args(username="user"),
        "connect_timeout": CONNECT_SECONDS,
        **options.others,
        **tls,
        "charset": "utf8mb4",
        "autocommit": None,
        # So that an UPDATE counts the rows that it matched.
        "client_flag": options.others.get("client_flag", 0) | pymysql.constants.CLIENT.FOUND_ROWS,
    }
    endpoint.require_answering(partial(MySQLDriver, endpoint, arguments))
    return MySQLDriver(endpoint, arguments)


class MySQLDriver(pymysql.Connection):
    server_identity: str | None = None
    """A session sets this from `SERVER_IDENTITY`, in a query that it sends anyway."""
    is_mariadb: bool
    version: tuple[int, ...]
    _sock: Any
    _result: Any
    _unread = b""

    def __init__(self, endpoint: Endpoint, arguments: Mapping[str, Any]) -> None:
        self._endpoint, self._arguments = endpoint, arguments
        super().__init__(**arguments, defer_connect=True)
        # PyMySQL's own connect_timeout ends when the socket is open, before the server has said a word.
        self.answer_within(arguments["connect_timeout"])
        try:
            self.connect()
        except pymysql.OperationalError as error:
            self._notice_silence(error)
            raise
        self.answer_within(endpoint.answer_within)
        for name, value in _KEEPALIVE.items():
            with suppress(AttributeError, OSError):  # Not every system has them, and a Unix socket has none.
                self._sock.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), value)

    def set_character_set(self, charset: str, collation: str | None = None) -> None:
        """See `log_in`."""

    def answer_within(self, seconds: float) -> None:
        self._read_timeout = self._write_timeout = seconds

    def abandon(self) -> None:
        """From another thread: end the call that is waiting for an answer."""
        self._endpoint.went_silent()
        with suppress(OSError, TypeError):  # The socket is None once the call has ended by itself.
            socket.socket.shutdown(self._sock, socket.SHUT_RDWR)

    def cancel(self) -> None:
        """From another thread: stop the running statement."""
        with self._endpoint.slots.take("urgent"), closing(MySQLDriver(self._endpoint, self._arguments)) as other:
            other.answer_within(CONNECT_SECONDS)
            cursor = other.cursor()
            cursor.execute(f"SELECT {SERVER_IDENTITY}")
            # Behind a load balancer the same number is someone else's connection.
            if cursor.fetchone() != (self.server_identity,):
                raise ConnectionError("Another server answered.")
            cursor.execute(f"KILL QUERY {self.thread_id()}")  # type: ignore[no-untyped-call]

    def encryption(self) -> Encryption:
        if not isinstance(self._sock, ssl.SSLSocket):
            return "none"
        return "verified" if self._sock.context.verify_mode == ssl.CERT_REQUIRED else "unverified"

    def fetch_within(self, cursor: Any, row_bytes: int, kept: int) -> Iterator[Any]:
        """The rows of an unbuffered cursor. In one of over `row_bytes`, a value of over `kept` bytes is a `Cut`.

        The rest is dropped as it arrives. To cut it on the server would need a subquery, whose order MariaDB ignores.
        """
        while self._result.unbuffered_active:
            header = self._read_bytes(4)
            size = int.from_bytes(header[:3], "little")
            if size > row_bytes or size == _FULL_PACKET:
                row = _LongRow(self, header)
                yield [row.value(encoding, kept) for encoding, _ in self._result.converters]
                row.finish()
                continue
            self._unread = header
            if (whole := cursor.fetchone()) is not None:
                yield whole

    def drop_result(self) -> None:
        """PyMySQL has no public way to do so: closing the cursor would read every remaining row."""
        if self._result:
            self._result.unbuffered_active = False

    def _read_bytes(self, count: int) -> bytes:
        if self._unread:
            header, self._unread = self._unread, b""
            return header
        try:
            return super()._read_bytes(count)  # type: ignore[misc,no-any-return]
        except pymysql.OperationalError as error:
            self._notice_silence(error)
            raise

    def _notice_silence(self, error: BaseException) -> None:
        if isinstance(error.__context__, TimeoutError):
            self._endpoint.went_silent()

    def _get_server_information(self) -> None:
        super()._get_server_information()  # type: ignore[misc]
        greeting: str = self.get_server_info()
        self.is_mariadb = "MariaDB" in greeting
        product = "MariaDB" if self.is_mariadb else "MySQL"
        # MariaDB 10 puts 5.5.5- first, for old clients.
        self.version = tuple(map(int, re.findall(r"\d+", greeting.removeprefix("5.5.5-"))[:3]))
        self._endpoint.require_version(product, self.version, _OLDEST[product])

    def _create_ssl_ctx(self, options: Any) -> Any:
        # With no option set, PyMySQL would load every system certificate for each connection, and verify none.
        return super()._create_ssl_ctx(options) if options else _unverified()  # type: ignore[misc]


class _LongRow:
    """Reads a row's values from the socket, over as many packets as it takes."""

    def __init__(self, driver: Any, header: bytes) -> None:
        self._driver = driver
        self._start_packet(header)

    def value(self, encoding: str | None, kept: int) -> Cut | str | bytes | None:
        size = self._read(1)[0]
        if size == _NULL:
            return None
        if size in _LENGTH_BYTES:
            size = int.from_bytes(self._read(_LENGTH_BYTES[size]), "little")
        raw = self._read(min(size, kept))
        for done in range(len(raw), size, _CHUNK):
            self._read(min(_CHUNK, size - done))
        start = raw.decode(encoding, errors="ignore") if encoding else raw
        return Cut(start, size) if size > kept else start

    def finish(self) -> None:
        if self._goes_on:  # A row that fills its last packet is followed by an empty one.
            self._start_packet(self._driver._read_bytes(4))

    def _start_packet(self, header: bytes) -> None:
        self._left = int.from_bytes(header[:3], "little")
        self._goes_on = self._left == _FULL_PACKET
        self._driver._next_seq_id = (header[3] + 1) % 256

    def _read(self, count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not self._left:
                self._start_packet(self._driver._read_bytes(4))
            piece = self._driver._read_bytes(min(count - len(data), self._left))
            self._left -= len(piece)
            data += piece
        return data


def _tls_arguments(options: MySQLOptions) -> dict[str, Any]:
    if options.mode == "disable" or (options.mode == "prefer" and not options.tls_files):
        return {"ssl_disabled": options.mode == "disable"}
    files = options.tls_files
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = options.mode == "verify-full"
    if not options.mode.startswith("verify"):
        context.verify_mode = ssl.CERT_NONE
    elif files.keys() & {"ca", "capath"}:
        context.load_verify_locations(files.get("ca"), files.get("capath"))
    else:
        context.load_default_certs()
    if "cert" in files:
        context.load_cert_chain(files["cert"], files.get("key"), files.get("password"))
    if "cipher" in files:
        context.set_ciphers(files["cipher"])
    return {"ssl": context}


@cache
def _unverified() -> ssl.SSLContext:
    """Encryption where the server offers it, without checking who the server is."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
