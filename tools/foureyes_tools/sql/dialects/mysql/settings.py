"""Parts of the one SET with which a session on MySQL or MariaDB begins."""

from collections.abc import Collection

from foureyes_tools.sql.drivers.mysql import MySQLDriver


def modes_without(unwanted: Collection[str]) -> str:
    """The server works it out, so nothing has to be read first."""
    modes = "@@session.sql_mode"
    # ANSI_QUOTES before ANSI. A comma takes each one's place, since a mode can make NULL of an empty string.
    for mode in sorted(unwanted, reverse=True):
        modes = f"REPLACE({modes}, '{mode}', ',')"
    return f"sql_mode = {modes}"


def deadline(driver: MySQLDriver, seconds: float) -> str:
    return f"max_statement_time = {seconds}" if driver.is_mariadb else f"max_execution_time = {seconds * 1e3:.0f}"


def read_only(driver: MySQLDriver, *, on: bool) -> str:
    return f"{_transaction(driver)}_read_only = {on:d}"


def isolation(driver: MySQLDriver, level: str) -> str:
    return f"{_transaction(driver)}_isolation = '{level}'"


def _transaction(driver: MySQLDriver) -> str:
    return "tx" if driver.is_mariadb and driver.version < (11, 1, 1) else "transaction"
