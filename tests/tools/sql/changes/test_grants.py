"""Accounts with few grants."""

import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql import changes
from foureyes_tools.sql.dialects.connection import NO_RECEIPTS, NO_TEMPORARY_TABLES, NO_WRITES
from tests.support.datasets import run_script
from tests.tools.sql.changes.support import MYSQLS, SERVERS

RENAME = "UPDATE customers SET name = 'Anne' WHERE id = 1"


@pytest.mark.parametrize("engine", SERVERS)
def test_doctor_gives_the_statements_that_mend_each_gap(shop):
    plain = shop.account("SELECT, INSERT, UPDATE, DELETE")
    assert "temporary" in plain.preview(RENAME).inexact
    preview = plain.preview("DELETE FROM orders WHERE id = 1")
    assert preview.exact and not preview.exactly_once
    assert "foureyes_receipts" in preview.no_undo and "at most once" in preview.warnings[-1]
    assert plain.apply(preview).receipt == {}
    assert shop.value("SELECT COUNT(*) FROM items") == 1

    problems = changes.check_grants(plain.target)
    assert len(problems) == (3 if shop.is_mysql else 2)
    assert {NO_RECEIPTS, NO_TEMPORARY_TABLES} <= {problem for problem, _ in problems}
    assert not shop.is_mysql or any("trigger" in problem.lower() for problem, _ in problems)
    # On MySQL, at a prompt that has no database selected.
    elsewhere = shop.target.url.set(database="information_schema") if shop.is_mysql else shop.url
    run_script(elsewhere, "\n".join(fix for _, fix in problems))

    assert changes.check_grants(plain.target) == []
    assert plain.round_trip(RENAME).warnings == []
    plain.round_trip("INSERT INTO orders (customer_id) VALUES (1)")


@pytest.mark.parametrize("engine", SERVERS)
def test_a_missing_grant_is_a_message_and_no_card(shop):
    with pytest.raises(ToolError, match="denied"):
        shop.account("SELECT, UPDATE").preview("DELETE FROM notes WHERE id = 1")


@pytest.mark.parametrize("engine", SERVERS)
def test_doctor_reports_an_account_that_can_write_receipts_and_nothing_else(shop):
    shop.change(RENAME)
    reader = shop.account("SELECT")
    account = reader.target.url.username + "@localhost" * shop.is_mysql
    shop.run(f"GRANT SELECT, INSERT, UPDATE ON foureyes_receipts TO {account}")

    fix = dict(changes.check_grants(reader.target))[NO_WRITES]
    shop.run(fix)

    assert NO_WRITES not in dict(changes.check_grants(reader.target))


@pytest.mark.parametrize("engine", SERVERS)
def test_no_undo_is_promised_that_the_grants_forbid(shop):
    shop.change(RENAME)
    inserter = shop.account("SELECT, INSERT, DELETE")

    assert "INSERT on notes" in shop.account("SELECT, UPDATE, DELETE").preview("DELETE FROM notes").no_undo
    assert "UPDATE on notes" in inserter.preview("DELETE FROM orders WHERE id = 1").no_undo


@pytest.mark.parametrize("engine", MYSQLS)
def test_an_account_that_sees_only_some_tables_is_warned(shop):
    narrow = shop.account("SELECT, DELETE", on="orders")

    assert "Cascades unknown" in " ".join(narrow.preview("DELETE FROM orders WHERE id = 1").warnings)


@pytest.mark.parametrize("engine", ["postgres"])
def test_children_that_the_account_cannot_see_make_the_preview_inexact(shop):
    shop.run("ALTER TABLE items ENABLE ROW LEVEL SECURITY")

    assert "row-level security" in shop.account("SELECT, DELETE").preview("DELETE FROM orders WHERE id = 1").inexact
