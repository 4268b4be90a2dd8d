"""Accounts with few grants."""

import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql import changes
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
    shop.create("\n".join(fix for _, fix in problems))

    assert changes.check_grants(plain.target) == []
    assert plain.round_trip(RENAME).warnings == []
    plain.round_trip("INSERT INTO orders (customer_id) VALUES (1)")


@pytest.mark.parametrize("engine", SERVERS)
def test_a_missing_grant_is_a_message_and_no_card(shop):
    with pytest.raises(ToolError, match="denied"):
        shop.account("SELECT, UPDATE").preview("DELETE FROM notes WHERE id = 1")


@pytest.mark.parametrize("engine", MYSQLS)
def test_an_account_that_sees_only_some_tables_is_warned(shop):
    narrow = shop.account("SELECT, DELETE", on="orders")

    assert "Cascades unknown" in " ".join(narrow.preview("DELETE FROM orders WHERE id = 1").warnings)


@pytest.mark.parametrize("engine", ["postgres"])
def test_children_that_the_account_cannot_see_make_the_preview_inexact(shop):
    shop.run("ALTER TABLE items ENABLE ROW LEVEL SECURITY")

    assert "row-level security" in shop.account("SELECT, DELETE").preview("DELETE FROM orders WHERE id = 1").inexact
