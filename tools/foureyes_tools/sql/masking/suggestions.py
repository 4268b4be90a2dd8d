"""Columns that the settings may want to mask, going by their names. It reads no row."""

from foureyes_tools.sql.catalog import Catalog
from foureyes_tools.sql.column_names import is_worth_masking
from foureyes_tools.sql.sessions import read_session
from foureyes_tools.sql.target import Target


def by_their_names(target: Target) -> tuple[list[str], list[str]]:
    """Those that are masked as secrets, and those that only may be worth it. Raises `ToolError`."""
    with read_session(target, writer=True) as session:
        tables = [each for each in Catalog(target, session).relations if each.view is None]
    secrets, others = set(), set()
    for table in tables:
        for column in table.columns:
            if column.masked or target.is_unmasked(table.name, column.name) or "bool" in column.type.lower():
                continue
            if target.is_secret(table.name, column.name):
                secrets.add(f"{table.name}.{column.name}")
            elif is_worth_masking(column.name):
                others.add(f"{table.name}.{column.name}")
    return sorted(secrets), sorted(others)
