"""Loading a data set into an empty database, whatever its name and engine."""

import re
import sqlite3
from contextlib import closing

import psycopg
import pymysql
from pymysql.constants import CLIENT
from sqlalchemy import make_url

from tests.support.servers import run_sql
from tests.support.shared import OUR_DATA, shared_data

_CHINOOK = {"mysql": "MySql", "postgresql": "PostgreSql", "sqlite": "Sqlite"}
_CASES = {"mysql": "mysql", "postgresql": "postgres", "sqlite": "sqlite"}
# The scripts drop, create and enter a database of their own naming.
_OWN_DATABASE = re.compile(r"^((DROP|CREATE) (DATABASE|SCHEMA) |USE |\\c ).*$", re.MULTILINE)


def load_sakila(url):
    """MySQL and MariaDB only."""
    schema = _read("sakila/sakila-mv-schema.sql").replace("sakila.", "")
    run_script(url, schema + _read("sakila/sakila-mv-data.sql"))


def load_chinook(url):
    """Names are snake_case on PostgreSQL (`invoice_line.unit_price`) and CamelCase elsewhere."""
    run_script(url, _read(f"chinook/Chinook_{_CHINOOK[make_url(url).get_backend_name()]}.sql"))


def load_cases_schema(url):
    """The small shop that `sql/cases.jsonl` runs against."""
    script = (OUR_DATA / f"sql/schema.{_CASES[make_url(url).get_backend_name()]}.sql").read_text(encoding="utf-8")
    # MySQL skips a MariaDB-only comment, and rejects the empty statement that would be left.
    run_script(url, re.sub(r"/\*M! (.*) \*/", r"\1" if _is_mariadb(url) else "DO 0", script))


def run_script(url, script):
    """Run many statements in one round trip."""
    url = make_url(url)
    {"mysql": _run_mysql, "postgresql": _run_postgres, "sqlite": _run_sqlite}[url.get_backend_name()](url, script)


def _is_mariadb(url):
    return make_url(url).get_backend_name() == "mysql" and "MariaDB" in run_sql(url, "SELECT VERSION()")[0][0]


def _read(name):
    return _OWN_DATABASE.sub("", shared_data(name).read_text(encoding="utf-8-sig"))


def _run_mysql(url, script):
    # The server finds the end of a routine's body itself; only the command-line client needs DELIMITER.
    script = re.sub(r"^DELIMITER .*$", "", script, flags=re.MULTILINE)
    script = re.sub(r"(;;|//|\$\$)$", ";", script, flags=re.MULTILINE)
    place = url.translate_connect_args(username="user")
    with pymysql.connect(**place, ssl_disabled=True, client_flag=CLIENT.MULTI_STATEMENTS) as connection:
        cursor = connection.cursor()
        cursor.execute(script.strip())
        while cursor.nextset():
            pass
        connection.commit()


def _run_postgres(url, script):
    with psycopg.connect(**url.translate_connect_args(username="user", database="dbname")) as connection:
        connection.execute(script)


def _run_sqlite(url, script):
    with closing(sqlite3.connect(url.database)) as connection:
        connection.executescript(f"BEGIN; {script}\n; COMMIT;")
