"""The small shop on each engine, and targets that point at it."""

import uuid

from sqlalchemy import make_url

from foureyes_tools.sql.target import Limits, Target, parse_url
from tests.support.datasets import load_cases_schema
from tests.support.servers import run_sql

ENGINES = ["sqlite", "postgres", "mariadb", "mysql"]
SERVERS = ENGINES[1:]
DIALECT = {"sqlite": "sqlite", "postgres": "postgres", "mariadb": "mysql", "mysql": "mysql"}
OFFLINE = {
    "mysql": Target("shop", parse_url("mysql://writer@127.0.0.1:1/shop")),
    "postgres": Target("shop", parse_url("postgresql://writer@127.0.0.1:1/shop")),
    "sqlite": Target("shop", parse_url("sqlite:///absent/shop.db")),
}


def new_shop(new_database, engine, *statements, tls=False):
    url = new_database(engine)
    load_cases_schema(url)
    if DIALECT[engine] == "mysql" and not tls:
        url += "?ssl_disabled=true"  # Otherwise PyMySQL loads the system's certificates for every connection.
    run_sql(url, *statements)
    return url


def target_of(url, read_url=None, masked=(), share_rows=True, **limits):
    return Target("shop", parse_url(url), read_url and parse_url(read_url), masked, share_rows, Limits(**limits))


def new_account(url, *grants, password="s3cret-word"):
    """The URL of a new account. Each grant is like `SELECT ON orders`."""
    name, url = f"u_{uuid.uuid4().hex[:8]}", make_url(url)
    login = "LOGIN PASSWORD" if url.get_backend_name() == "postgresql" else "IDENTIFIED BY"
    run_sql(url, f"CREATE USER {name} {login} '{password}'", *(f"GRANT {grant} TO {name}" for grant in grants))
    return url.set(username=name, password=password).render_as_string(hide_password=False)


def new_reader(url):
    everything = "ALL TABLES IN SCHEMA public" if url.startswith("postgres") else f"{make_url(url).database}.*"
    return new_account(url, f"SELECT ON {everything}")


def contents(url):
    tables = ["customers", "orders", "order_items", "counters", "legacy_log"]
    return {table: sorted(run_sql(url, f"SELECT * FROM {table}"), key=repr) for table in tables}


def on_each(cases):
    """(engine, *rest) for each case of (engines, *rest), where engines is "all", "servers" or a list of names."""
    groups = {"all": ENGINES, "servers": SERVERS}
    return [(engine, *rest) for engines, *rest in cases for engine in groups.get(engines) or engines.split()]
