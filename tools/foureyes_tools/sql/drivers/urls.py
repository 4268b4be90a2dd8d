"""URLs as hosts print them."""

import inspect
import math
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import psycopg
import pymysql
from sqlalchemy import URL, make_url

TlsMode = Literal["disable", "prefer", "require", "verify-ca", "verify-full"]

_DRIVERS = {
    "mysql": "mysql+pymysql",
    "mariadb": "mysql+pymysql",
    "postgres": "postgresql+psycopg",
    "postgresql": "postgresql+psycopg",
    "sqlite": "sqlite",
}
# Names and values are compared without case, - and _.
_MODES: dict[str, TlsMode] = {
    **dict.fromkeys(["disable", "disabled"], "disable"),
    **dict.fromkeys(["prefer", "preferred", "allow"], "prefer"),
    **dict.fromkeys(["require", "required", "skipverify", "noverify", "trust"], "require"),
    "verifyca": "verify-ca",
    **dict.fromkeys(["verifyfull", "verifyidentity"], "verify-full"),
}
_YES, _NO = ("true", "1", "yes", "on"), ("false", "0", "no", "off")


def _switch(on: TlsMode | None, off: TlsMode | None = None) -> dict[str, TlsMode | None]:
    return {**dict.fromkeys(_YES, on), **dict.fromkeys(_NO, off)}


_TLS_OPTIONS: dict[str, Mapping[str, TlsMode | None]] = {
    "sslmode": _MODES,
    "ssl": {
        **_switch("require", "disable"),
        **_MODES,
        '{"rejectunauthorized":true}': "verify-full",
        '{"rejectunauthorized":false}': "require",
    },
    "tls": {**_switch("verify-full", "disable"), **_MODES},
    "usessl": _switch("require", "disable"),
    "requiressl": _switch("require"),
    "ssldisabled": _switch("disable"),
    "sslaccept": {"strict": "verify-full", "acceptinvalidcerts": "require"},
    "verifyservercertificate": _switch("verify-ca"),
    "sslverifycert": _switch("verify-ca"),
    "sslverifyidentity": _switch("verify-full"),
    "trustservercertificate": _switch(None),
    "sslfactory": {
        "org.postgresql.ssl.nonvalidatingfactory": "require",
        "org.postgresql.ssl.defaultjavasslfactory": "verify-full",
    },
}
_STRICTNESS: list[TlsMode] = ["disable", "prefer", "require", "verify-ca", "verify-full"]
_MYSQL_TLS_FILES = {
    **{f"ssl{name}": name for name in ("ca", "capath", "cert", "key", "cipher")},
    "sslrootcert": "ca",
    "sslkeypassword": "password",
}
_FOR_OTHER_CLIENTS = {
    *("pgbouncer", "supa", "connectionlimit", "pooltimeout", "reconnect", "autoreconnect", "parsetime"),
    *("allowpublickeyretrieval", "characterencoding", "useunicode", "servertimezone", "interpolateparams"),
    *("preparethreshold", "statementcachesize", "tcpkeepalive", "sockettimeout", "logintimeout"),
    *("zerodatetimebehavior", "rewritebatchedstatements", "rewritebatchedinserts", "enabledtlsprotocols"),
}
"""Hosts add these for a client's own pool or decoding. They mean nothing here."""
_MYSQL_NUMBERS = {"connect_timeout", "read_timeout", "write_timeout", "max_allowed_packet", "client_flag", "port"}
_MYSQL_SWITCHES = {"local_infile", "autocommit", "binary_prefix"}
_MYSQL_NOT_TEXT = {"conv", "cursorclass", "auth_plugin_map", "defer_connect", "compress", "named_pipe"}
"""PyMySQL takes objects for these, or does not support them."""
_NO_TIME_LIMIT = ("connecttimeout", "0")
_LIBPQ_AUTHORITY = "~/.postgresql/root.crt"


@dataclass(frozen=True)
class MySQLOptions:
    mode: TlsMode
    tls_files: Mapping[str, str]
    """With the names that PyMySQL gives them in `ssl`."""
    others: Mapping[str, Any]


def parse_url(text: str) -> URL:
    """The URL with the driver that foureyes ships, whichever one it named."""
    url = _with_login(make_url(text.removeprefix("jdbc:")))
    if url.get_backend_name() not in _DRIVERS:
        raise ValueError("the URL must start with mysql://, mariadb://, postgresql:// or sqlite://")
    if not url.database:
        raise ValueError("the URL must end with the name of a database or file")
    url = url.set(drivername=_DRIVERS[url.get_backend_name()])
    if url.get_backend_name() == "mysql":
        mysql_options(url)
    return _as_libpq_spells_it(url) if url.get_backend_name() == "postgresql" else url


def mysql_options(url: URL) -> MySQLOptions:
    known = _pymysql_options()
    files, others, checks_name = dict[str, str](), dict[str, Any](), True
    for option, (*_, value) in url.normalized_query.items():
        name = _plain(option)
        if name in _MYSQL_TLS_FILES:
            files[_MYSQL_TLS_FILES[name]] = value
        elif name == "sslcheckhostname":
            checks_name = _plain(value) not in _NO
        elif name not in _TLS_OPTIONS and name not in _FOR_OTHER_CLIENTS:
            if name not in known:
                raise _unknown(option)
            others[known[name]] = _typed(known[name], value)
            if option == "connectTimeout":  # So JDBC and Node spell it, and they count milliseconds.
                others["connect_timeout"] = math.ceil(others["connect_timeout"] / 1000)
    if others.get("connect_timeout") == 0:  # Elsewhere that means no limit, which foureyes never allows.
        del others["connect_timeout"]
    mode = _tls_mode(url)
    if files.keys() & {"ca", "capath"} and mode != "disable":
        # Whoever names an authority wants it used.
        said_no = any(_plain(option) == "sslmode" for option in url.query) and mode != "verify-full"
        mode = "verify-full" if checks_name and not said_no else "verify-ca"
    elif files and mode is None:
        mode = "require"
    if files.get("ca") == "system":
        del files["ca"]
    return MySQLOptions(mode or "prefer", files, others)


@cache
def _pymysql_options() -> Mapping[str, str]:
    return {_plain(name): name for name in inspect.signature(pymysql.Connection).parameters.keys() - _MYSQL_NOT_TEXT}


def _with_login(url: URL) -> URL:
    """JDBC has the account among the options, where a password would be printed like any other."""
    given = {name: values[-1] for name, values in url.normalized_query.items() if name in ("user", "password")}
    return url.difference_update_query(given).set(username=given.get("user"), password=given.get("password"))


def _as_libpq_spells_it(url: URL) -> URL:
    known = {_plain(each.keyword.decode()): each.keyword.decode() for each in psycopg.pq.Conninfo.get_defaults()}
    known["sslca"] = "sslrootcert"
    query: dict[str, Any] = {}
    for option, value in url.query.items():
        name = _plain(option)
        is_default = (name in ("schema", "currentschema") and value == "public") or (name, value) == _NO_TIME_LIMIT
        if name not in _TLS_OPTIONS and name not in _FOR_OTHER_CLIENTS and not is_default:
            if name not in known:
                raise _unknown(option)
            query[known[name]] = value
    mode = _tls_mode(url)
    if query.get("sslrootcert") == "system" or (mode == "verify-full" and not _has_authority(query)):
        # The libpq in psycopg's wheel looks for the system's authorities in a folder that no system has.
        mode, query["sslrootcert"] = "verify-full", ssl.get_default_verify_paths().cafile or "system"
    return url.set(query=query | ({"sslmode": mode} if mode else {}))


def _has_authority(query: Mapping[str, Any]) -> bool:
    """Whether libpq would find one. `Path.expanduser` would raise for an account that has no home."""
    named = query.keys() & {"sslrootcert", "service"} or os.environ.keys() & {"PGSSLROOTCERT", "PGSERVICE"}
    return bool(named) or Path(os.path.expanduser(_LIBPQ_AUTHORITY)).is_file()  # noqa: PTH111


def _tls_mode(url: URL) -> TlsMode | None:
    """The strictest that any option asks for."""
    asked: list[TlsMode] = []
    for option, (*_, value) in url.normalized_query.items():
        if (meanings := _TLS_OPTIONS.get(_plain(option))) is None:
            continue
        if _plain(value) not in meanings:
            raise ValueError(f"the URL's {option} has an unknown value; write sslmode={' or '.join(_STRICTNESS)}")
        asked += filter(None, [meanings[_plain(value)]])
    return max(asked, key=_STRICTNESS.index, default=None)


def _typed(name: str, value: str) -> object:
    if name in _MYSQL_NUMBERS and not value.isdecimal():
        raise ValueError(f"the URL's {name} must be a whole number")
    return int(value) if name in _MYSQL_NUMBERS else _plain(value) in _YES if name in _MYSQL_SWITCHES else value


def _plain(text: str) -> str:
    return re.sub(r"[-_\s]", "", text).lower()


def _unknown(option: str) -> ValueError:
    return ValueError(f"the URL has the option {option}, which foureyes does not know; correct or remove it")
