"""What a preview shows, what it refuses, and that it changes nothing."""

import json

import pytest

from foureyes_tools import RowChange, ToolError, Touch, Unavailable
from foureyes_tools.errors import Busy
from foureyes_tools.preview import MASKED, SET_WHEN_APPLIED
from foureyes_tools.sql.target import Limits
from tests.support.datasets import load_cases_schema
from tests.tools.sql.changes.support import MYSQLS, SERVERS, Database, counts


def test_an_update_shows_the_changed_columns_of_the_changed_rows(shop):
    preview = shop.preview("UPDATE customers SET name = 'Ann', visits = 0")

    assert preview.summary == "Update 2 rows in customers"
    assert preview.changes[0].rows == [
        RowChange({"id": "2"}, {"name": "张伟"}, {"name": "Ann"}),
        RowChange({"id": "3"}, {"name": "Pat"}, {"name": "Ann"}),
    ]
    assert preview.warnings == [
        "The UPDATE has no WHERE, so it applies to every row of customers.",
        "It also matches 1 row of customers with no value to change.",
    ]
    assert (preview.database, preview.location, preview.rows) == ("shop", shop.target.location, 2)


def test_cascades_and_tables_that_are_read_reach_the_policy(shop):
    preview = shop.preview("DELETE FROM orders WHERE customer_id IN (SELECT id FROM customers WHERE name = 'Ann')")

    assert preview.summary == "Delete 2 rows from orders; by cascade, delete 3 rows from items, update 1 row in notes"
    assert preview.touches == [
        Touch("orders", ["delete"], 2),
        Touch("items", ["delete"], 3),
        Touch("notes", ["update"], 1),
        Touch("customers", ["read"], 0),
    ]


def test_ids_and_clock_values_are_set_when_applied(shop):
    preview = shop.preview("INSERT INTO orders (customer_id) VALUES (3)")

    after = {"id": SET_WHEN_APPLIED, "customer_id": "3", "status": "new", "placed": SET_WHEN_APPLIED}
    assert preview.changes[0].rows == [RowChange({"id": SET_WHEN_APPLIED}, {}, after)]
    shop.run("INSERT INTO orders (customer_id) VALUES (1)")
    applied = shop.apply(preview)
    assert shop.run("SELECT id FROM orders WHERE customer_id = 3") == [(5,)]
    shop.undo(applied)
    assert shop.value("SELECT MAX(id) FROM orders") == 4


@pytest.mark.parametrize("engine", MYSQLS)
def test_the_server_rounds_and_assigns_in_its_own_order(shop):
    preview = shop.preview("UPDATE customers SET balance = balance * 1.080375, visits = balance WHERE id = 1")

    assert preview.changes[0].rows[0].after == {"balance": "108.04", "visits": "108"}


def test_a_clock_that_only_picks_a_branch_hides_no_value(shop):
    preview = shop.round_trip(
        "UPDATE orders SET status = CASE WHEN CURRENT_DATE > '2001-01-01' THEN 'old' END WHERE id = 1"
    )

    assert preview.changes[0].rows[0].after == {"status": "old"}


FAILING = {
    "DELETE FROM customers WHERE id = 1": r"rows of orders still refer to customers \(customer_id = 1\)",
    "UPDATE orders SET id = 9 WHERE id = 1": "rows of notes still refer to orders",
    "INSERT INTO orders (customer_id) VALUES (77)": r"customers that does not exist \(customer_id = 77\)",
    "DELETE FROM customers WHERE id = 3; UPDATE orders SET customer_id = 3": "customers that does not exist",
    "UPDATE customers SET email = 'ann@example.com' WHERE id = 2": "(?i)duplicate|unique",
    "INSERT INTO items VALUES (1, 1, 1)": "(?i)duplicate|unique",
    "INSERT INTO items VALUES (3, 1, 1); INSERT INTO items VALUES (3, 1, 2)": "(?i)duplicate|unique",
    "UPDATE customers SET name = NULL WHERE id = 1": "(?i)null",
    "UPDATE items SET quantity = 0 WHERE line = 2": "(?i)check|constraint",
    "UPDATE customers SET nmae = 'x' WHERE id = 1": "nmae",
    "DELETE FROM nowhere WHERE id = 1": "nowhere",
    "ALTER TABLE nowhere ADD x INT": "nowhere",
    "ALTER TABLE orders AD x INT": "syntax",
    "DELETE FROM orders WHERE id = 99": "change nothing: no row matches",
    "UPDATE customers SET name = 'Ann' WHERE id = 1": "change nothing",
    "SELECT 1": "only reads",
}


def test_a_statement_that_would_fail_or_do_nothing_gets_a_message(shop, subtests):
    for sql, message in FAILING.items():
        with subtests.test(sql), pytest.raises(ToolError, match=message) as raised:
            shop.preview(sql)
        assert "foureyes_" not in str(raised.value)


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
def test_partial_and_expression_indexes_and_deferred_keys(empty):
    empty.create("""
        CREATE TABLE users (id INT PRIMARY KEY, email TEXT, active INT);
        CREATE UNIQUE INDEX one_active ON users (lower(email) DESC) WHERE active = 1;
        CREATE TABLE posts (id INT PRIMARY KEY, user_id INT REFERENCES users DEFERRABLE INITIALLY DEFERRED);
        INSERT INTO users VALUES (1, 'A@x', 1), (2, 'a@X', 0)""")

    with pytest.raises(ToolError, match=r"(?i)unique"):
        empty.preview("UPDATE users SET active = 1 WHERE id = 2")
    with pytest.raises(ToolError, match="does not exist"):
        empty.preview("INSERT INTO posts VALUES (1, 3)")
    empty.round_trip("INSERT INTO posts VALUES (1, 3); INSERT INTO users VALUES (3, 'a@x', 0)")


@pytest.mark.parametrize("engine", MYSQLS)
def test_keys_match_by_collation(empty):
    empty.create("""
        CREATE TABLE tags (name VARCHAR(9) PRIMARY KEY);
        CREATE TABLE uses (
            id INT PRIMARY KEY, tag VARCHAR(9), FOREIGN KEY (tag) REFERENCES tags (name) ON DELETE CASCADE);
        INSERT INTO tags VALUES ('Red'); INSERT INTO uses VALUES (1, 'RED')""")

    empty.round_trip("INSERT INTO uses VALUES (2, 'red')")
    empty.round_trip("UPDATE tags SET name = 'Red' WHERE 0; DELETE FROM tags")


def test_a_preview_writes_nothing_and_advances_no_sequence(empty):
    load_cases_schema(empty.url)
    schema = {"sqlite": "main", "postgres": "public"}.get(empty.engine, empty.target.url.database)
    exact = [
        f"INSERT INTO {schema}.customers (name) VALUES ('x')",
        f"UPDATE {schema}.counters SET n = 0",
        f"DELETE FROM {schema}.orders WHERE id = 1",
    ]
    writing = [
        "UPDATE orders SET note = next_ticket() WHERE id = 1",
        "DELETE FROM orders WHERE id < next_ticket()",
        "DELETE FROM orders WHERE id < (SELECT ticket FROM v_next_ticket)",
        "INSERT INTO counters SELECT 'x', ticket FROM v_next_ticket",
    ] * (empty.engine != "sqlite")
    writing += {
        "postgres": [
            "UPDATE orders SET total = ticket FROM v_next_ticket",
            "INSERT INTO counters VALUES ('x', nextval('invoice_seq'))",
            "WITH gone AS (DELETE FROM order_items RETURNING 1) SELECT count(*) FROM gone",
        ],
        "mysql": ["UPDATE orders JOIN v_next_ticket SET total = ticket"],
        "mariadb": [
            "UPDATE orders JOIN v_next_ticket SET total = ticket",
            "INSERT INTO counters VALUES ('x', NEXTVAL(invoice_seq))",
        ],
    }.get(empty.engine, [])
    tables = empty.tables()
    before = empty.snapshot(tables)

    assert [sql for sql in exact + writing if empty.preview(sql).exact] == exact

    assert empty.snapshot(tables) == before
    with pytest.raises(Exception, match="foureyes_receipts"):
        empty.run("SELECT * FROM foureyes_receipts")
    empty.run("INSERT INTO customers (name) VALUES ('next')")
    assert empty.value("SELECT MAX(id) FROM customers") == 4
    if sequence := {"postgres": "'invoice_seq'", "mariadb": "invoice_seq"}.get(empty.engine):
        assert empty.value(f"SELECT nextval({sequence})") == 1
    if empty.engine != "sqlite":
        assert empty.round_trip("UPDATE orders SET total = with_tax(total) WHERE id = 2").rows == 1


@pytest.mark.parametrize("engine", SERVERS)
def test_a_preview_does_not_wait_for_locked_rows(shop):
    with shop.admin.connect() as other:
        other.exec_driver_sql("BEGIN")
        other.exec_driver_sql("UPDATE customers SET visits = 5")
        impatient = shop.having(limits=Limits(lock_timeout=1))
        preview = impatient.preview("UPDATE customers SET balance = 1 WHERE id = 1")
        with pytest.raises(Busy):
            impatient.apply(preview, "key")
        other.exec_driver_sql("COMMIT")

    impatient.apply(preview, "key")
    assert shop.value("SELECT balance FROM customers WHERE id = 1") == 1


def test_masked_values_reach_neither_the_preview_nor_its_plan(shop):
    shop.create(
        """
        CREATE TABLE logins (
            email VARCHAR(40) PRIMARY KEY, shouted VARCHAR(40) GENERATED ALWAYS AS (UPPER(email)) STORED,
            FOREIGN KEY (email) REFERENCES customers (email) ON DELETE CASCADE);
        UPDATE customers SET email = 'pat@example.com' WHERE id = 3;
        INSERT INTO logins (email) VALUES ('pat@example.com')""".replace(
            " STORED", " VIRTUAL" if shop.is_mysql else " STORED"
        )
    )
    private = shop.having(masked=["customers.email"])

    preview = private.preview("DELETE FROM customers WHERE id = 3")
    applied = private.apply(preview)
    undo = private.preview_undo(applied)
    outcome = private.undo(applied, undo)

    assert preview.changes[1].rows == [RowChange({"email": MASKED}, {"email": MASKED, "shouted": MASKED})]
    everything = json.dumps([preview.to_json(), undo.to_json(), applied.receipt, outcome.summary])
    assert "pat@" not in everything.lower()
    assert shop.run("SELECT email FROM logins") == [("pat@example.com",)]


def test_a_mask_follows_a_chain_of_foreign_keys(shop):
    shop.create("""
        CREATE TABLE logins (email VARCHAR(40) PRIMARY KEY, FOREIGN KEY (email) REFERENCES customers (email));
        CREATE TABLE visits (id INT PRIMARY KEY, who VARCHAR(40), FOREIGN KEY (who) REFERENCES logins (email));
        INSERT INTO logins VALUES ('ann@example.com'); INSERT INTO visits VALUES (1, 'ann@example.com')""")

    preview = shop.having(masked=["customers.email"]).preview("DELETE FROM visits WHERE id = 1")

    assert preview.changes[0].rows == [RowChange({"id": "1"}, {"id": "1", "who": MASKED})]


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_mask_written_with_its_schema_holds_in_a_cascade(shop):
    preview = shop.having(masked=["public.items.quantity"]).preview("DELETE FROM orders WHERE id = 2")

    assert preview.changes[1].rows[0].before["quantity"] == MASKED


@pytest.mark.parametrize("engine", ["sqlite"])
def test_every_table_that_blocks_a_delete_is_named(shop):
    shop.create(
        "CREATE TABLE cards (id INT PRIMARY KEY, owner INT REFERENCES customers); INSERT INTO cards VALUES (1, 1)"
    )

    with pytest.raises(ToolError, match=r"rows of cards still refer.*; rows of orders still refer"):
        shop.preview("DELETE FROM customers WHERE id = 1")


def test_a_stale_schema_cannot_make_a_preview_wrong(shop):
    assert counts(shop.preview("DELETE FROM notes WHERE id = 1")) == {("notes", "delete", False): 1}
    shop.create("""
        CREATE TABLE stars (
            id INT PRIMARY KEY, note_id INT, FOREIGN KEY (note_id) REFERENCES notes (id) ON DELETE CASCADE);
        INSERT INTO stars VALUES (1, 1)""")

    assert counts(shop.preview("DELETE FROM notes WHERE id = 1"))["stars", "delete", True] == 1


def test_a_missing_file_is_not_created(tmp_path):
    with pytest.raises(Unavailable, match="is not there"):
        Database("sqlite", f"sqlite:///{tmp_path}/gone.db").preview("DELETE FROM t")
    assert not list(tmp_path.iterdir())
