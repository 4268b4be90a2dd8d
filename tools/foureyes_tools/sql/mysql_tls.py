"""Quicker MySQL connections.

When no TLS option is set, PyMySQL still loads every system certificate for each connection and then verifies none.
That takes longer than a whole read or preview.
"""

import ssl
from functools import cache
from typing import Any

import pymysql
from sqlalchemy import Engine, event


def reuse_tls_context(engine: Engine) -> None:
    event.listen(engine, "do_connect", _connect)


class _Connection(pymysql.Connection):
    def _create_ssl_ctx(self, options: Any) -> Any:
        return super()._create_ssl_ctx(options) if options else _unverified()  # type: ignore[misc]


def _connect(_dialect: object, _record: object, arguments: list[Any], options: dict[str, Any]) -> _Connection:
    return _Connection(*arguments, **options)


@cache
def _unverified() -> ssl.SSLContext:
    """What PyMySQL would build: encryption where the server offers it, without checking who the server is."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname = False
    context.verify_mode = ssl.CERT_NONE
    return context
