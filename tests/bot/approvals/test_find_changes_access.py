"""What a look-up of changes must not give away, above all through a statement that reached other rows."""

import pytest

from foureyes_tools import ToolError
from foureyes_tools.sql.target import parse_url
from tests.bot.approvals.test_find_changes import new_store, open_shop, shop  # noqa: F401
from tests.tools.sql.databases import new_account

# ruff: noqa: F811

BOTH = "UPDATE orders SET note = 'x' WHERE id = 10; UPDATE customers SET name = 'Hidden' WHERE id = 3"


def shows_hidden(shop, table, key=None):
    found = shop.find(table, key)
    assert found.changes
    return "Hidden" in repr(found)


@pytest.mark.parametrize(
    ("sql", "table", "key"),
    [
        (BOTH, "orders", "10"),
        (BOTH, "orders", None),
        ("UPDATE customers SET name = CASE id WHEN 3 THEN 'Hidden' ELSE 'x' END", "customers", "1"),
        ("UPDATE customers SET name = CASE id WHEN 3 THEN 'Hidden' ELSE 'x' END", "customers", None),
        ("UPDATE orders SET note = 'x' WHERE EXISTS (SELECT 1 FROM customers WHERE name <> 'Hidden')", "orders", "10"),
    ],
)
def test_an_erased_value_does_not_come_back_in_the_statement_of_another_row(shop, sql, table, key):
    shop.sql(*(f"INSERT INTO customers VALUES ({number}, 'n', 'e', 0)" for number in (0, -1)))
    shop.change(sql)
    assert shows_hidden(shop, table, key)

    shop.change("DELETE FROM customers WHERE id = 3", keep="nothing")

    assert not shows_hidden(shop, table, key)


def test_an_erased_row_is_followed_back_through_a_change_of_its_key(shop):
    shop.change("UPDATE customers SET name = 'Hidden' WHERE id = 3")
    shop.change("UPDATE customers SET id = 33 WHERE id = 3")
    shop.change("DELETE FROM customers WHERE id = 33", keep="nothing")

    assert not shows_hidden(shop, "customers", "3") and not shows_hidden(shop, "customers")


def test_a_statement_keeps_no_literal_once_another_of_its_tables_is_closed_to_reading(shop):
    shop.change(BOTH)
    shop.change("UPDATE orders SET note = 'open' WHERE id = 11")

    shop.configure(reads_freely=lambda table: table != "customers")

    assert not shows_hidden(shop, "orders")
    assert "'open'" in shop.find("orders", "11").changes[0].statement


@pytest.mark.parametrize("engine", ["postgres", "mariadb"])
def test_a_statement_keeps_no_literal_of_a_table_that_the_read_account_cannot_see(open_shop, engine):
    shop = open_shop(engine)
    shop.change(BOTH)
    shop.change("UPDATE orders SET note = 'open' WHERE id = 11")

    shop.configure(read_url=parse_url(new_account(shop.url, "SELECT ON orders")))

    assert not shows_hidden(shop, "orders")
    assert "'open'" in shop.find("orders", "11").changes[0].statement


@pytest.mark.parametrize(
    ("then", "ddl", "now"),
    [
        ([], "ALTER TABLE customers RENAME email TO contact", ["customers.contact"]),
        (["customers.email"], "ALTER TABLE customers DROP email", []),
    ],
)
def test_a_statement_keeps_no_literal_of_a_masked_column_that_has_lost_its_name(shop, then, ddl, now):
    shop.configure(masked=then)
    shop.change("UPDATE customers SET email = 'Hidden' WHERE id = 1")
    shop.sql(ddl)

    shop.configure(masked=now)

    assert not shows_hidden(shop, "customers")


def test_a_table_of_the_same_name_in_another_schema_lends_neither_keys_nor_values(open_shop):
    shop = open_shop("postgres")
    shop.sql(
        "CREATE SCHEMA audit",
        "CREATE TABLE audit.orders (id INT PRIMARY KEY, remark TEXT)",
        """CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS
           $$BEGIN INSERT INTO audit.orders VALUES (NEW.id + 1, 'Hidden'); RETURN NEW; END$$""",
        "CREATE TRIGGER note AFTER UPDATE ON orders FOR EACH ROW EXECUTE FUNCTION note()",
    )
    shop.undo(shop.change("UPDATE orders SET note = 'x' WHERE id = 10"))

    assert [shop.numbers("orders", key) for key in ("10", "11")] == [[2, 1], []]
    assert (shop.numbers("audit.orders", "10"), shop.numbers("audit.orders", "11")[-1]) == ([], 1)
    assert not shows_hidden(shop, "orders") and shows_hidden(shop, "audit.orders")


def test_a_page_starts_at_its_change_although_that_request_ended_later(shop):
    for number in range(3):
        shop.change(f"UPDATE customers SET balance = {number} WHERE id = 1")
    with shop.desk.approvals.requests.change() as transaction:
        long = transaction.get(2)
        long.progress.ended_at += 3600
        transaction.save(long)

    assert shop.numbers("customers", "1", before=2) == shop.numbers("customers", before=2) == [1]


@pytest.mark.parametrize("before", [99, 10**30])
def test_a_page_before_no_request_is_refused(shop, before):
    with pytest.raises(ToolError, match="no request"):
        shop.find("customers", before=before)
