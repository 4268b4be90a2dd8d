"""SQL as people type it, and values written into it."""

from datetime import date, datetime
from decimal import Decimal

import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql.literals import bind
from foureyes_tools.sql.redaction import without_passwords, without_values
from foureyes_tools.sql.statements import Refused, parse
from foureyes_tools.sql.typed import clean
from tests.tools.sql.databases import OFFLINE

SQL = "SELECT a FROM t WHERE b = 'x y'"


@pytest.mark.parametrize("dialect", OFFLINE)
@pytest.mark.parametrize(
    "typed",
    [
        f" {SQL} ;\n",
        f"`{SQL}`",
        f"`{SQL};`;",
        f"```{SQL}```",
        f"```sql\n{SQL};\n```",
        f"\ufeff{SQL}；",
        "SELECT\u00a0a\u200b FROM\u3000t WHERE b = 'x y'",
        "SELECT a FROM t WHERE b = ‘x y’",
    ],
)
def test_typed_sql_comes_out_as_clean_sql(dialect, typed):
    assert clean(typed, dialect) == SQL


@pytest.mark.parametrize("sql", ["SELECT 'it’s “so”\u00a0;'", "SELECT `a` FROM `t`", "SELECT 1 -- it’s"])
def test_what_is_quoted_stays_as_typed(sql):
    assert clean(sql, "mysql") == clean(f"`{sql}`", "mysql") == sql


def test_curly_quotes_that_can_be_read_in_two_ways_are_named():
    with pytest.raises(Refused, match="curly quote"):
        parse(OFFLINE["mysql"], clean("SELECT ‘O’Neil’", "mysql"))


def test_only_placeholders_are_replaced():
    sql = "SELECT :a::text, ':a', \":a\", $$:a$$, x[1:a], :ab /* :a */ -- :a"
    assert bind(OFFLINE["postgres"], sql, {"a": "it's", "ab": None}) == sql.replace(":a::", "'it''s'::").replace(
        ":ab", "NULL"
    )


@pytest.mark.parametrize(
    ("value", "written"),
    [
        (-1, "(-1)"),
        (Decimal("1.50"), "1.50"),
        (True, "TRUE"),
        (date(2026, 1, 2), "'2026-01-02'"),
        (datetime(2026, 1, 2, 3, 4), "'2026-01-02 03:04:00'"),
        (b"\xff", "X'ff'"),
    ],
)
def test_each_type_has_its_literal(value, written):
    assert bind(OFFLINE["mysql"], "1-:v", {"v": value}) == f"1-{written}"


@pytest.mark.parametrize("values", [{}, {"v": float("nan")}, {"v": "\0"}])
def test_a_value_that_cannot_be_written_is_an_error(values):
    with pytest.raises(ToolError, match="Nothing ran"):
        bind(OFFLINE["postgres"], "SELECT :v", values)


@pytest.mark.parametrize(
    ("dialect", "sql", "shown"),
    [
        ("mysql", 'UPDATE t1 SET a = "x", b = 0x41 /* x */ WHERE c = 12', "UPDATE t1 SET a = ?, b = ?   WHERE c = ?"),
        ("mysql", "SELECT 'cut off here", "SELECT ? …"),
        ("mysql", r"SELECT 'a\', 'secret'", "SELECT ? …"),
        ("postgres", "SELECT $1, $a$x$a$, $$cut off", "SELECT $?, ?, ? …"),
    ],
)
def test_values_are_taken_out_of_another_connections_statement(dialect, sql, shown):
    assert without_values(OFFLINE[dialect], sql) == shown


@pytest.mark.parametrize(
    "text",
    ["ALTER ROLE a PASSWORD 'hunter2'", "host=a password=hunter2", "a IDENTIFIED BY 'hunter2'", "pg://a:hunter2@b/c"],
)
def test_passwords_are_taken_out_of_server_reports(text):
    assert "hunter2" not in without_passwords(text)
