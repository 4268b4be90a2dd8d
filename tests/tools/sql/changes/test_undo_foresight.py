"""Where an undo cannot work, the card of the change says so, and only there."""

import pytest

from tests.tools.sql.changes.support import SERVERS
from tests.tools.sql.changes.test_undo_triggers import CREDIT, PAY, REFUND, USERS, WALLETS, undone, with_triggers

SEATS = "CREATE TABLE seats (id INT PRIMARY KEY, holder INT, n INT{});"
RULES = ", FOREIGN KEY (holder) REFERENCES users (id), CHECK (n >= 0)"
ROWS = "INSERT INTO seats VALUES (1, 99, 0), (2, 1, -5), (3, 1, 0);"
UNCHECKED = {
    "sqlite": f"{SEATS.format(RULES)} PRAGMA ignore_check_constraints = 1; {ROWS}",
    "mariadb": f"{SEATS.format(RULES)} SET foreign_key_checks = 0, check_constraint_checks = 0; {ROWS}",
    "mysql": f"{SEATS.format(RULES + ' NOT ENFORCED')} SET foreign_key_checks = 0; {ROWS}",
    "postgres": f"{SEATS.format('')} {ROWS} ALTER TABLE seats ADD FOREIGN KEY (holder) REFERENCES users NOT VALID, "
    "ADD CHECK (n >= 0) NOT VALID",
}


def test_rows_that_could_not_be_put_back(empty):
    empty.create(USERS + UNCHECKED[empty.engine])
    by_chance = "RAND() < 2" if empty.is_mysql else "random() IS NOT NULL"

    for sql in ["DELETE FROM seats WHERE id = 1", "UPDATE seats SET holder = 2 WHERE id = 1"]:
        assert "refers to no row of users" in empty.preview(sql).no_undo
    assert "no row of users" in empty.preview(f"DELETE FROM seats WHERE {by_chance}").no_undo
    for sql in ["DELETE FROM seats WHERE id = 2", "UPDATE seats SET n = 0 WHERE id = 2"]:
        if empty.engine == "mysql":
            undone(empty, sql)
        else:
            assert "the check" in empty.preview(sql).no_undo
    undone(empty, "UPDATE seats SET n = 1 WHERE id = 1")
    undone(empty, "DELETE FROM seats WHERE id = 3")


def test_a_table_that_a_trigger_keeps_append_only(empty):
    fail = {"sqlite": "SELECT RAISE(ABORT, 'if only');", "postgres": "RAISE EXCEPTION 'if only';"}
    with_triggers(empty, USERS, ("keep", "BEFORE DELETE ON users", fail.get(empty.engine, "SIGNAL SQLSTATE '45000';")))

    assert "keep" in empty.preview("INSERT INTO users VALUES (3, 'Cy')").no_undo
    undone(empty, "UPDATE users SET name = 'Anne' WHERE id = 1")


@pytest.mark.parametrize("engine", SERVERS)
def test_a_grant_that_only_the_undo_needs(empty):
    with_triggers(empty, WALLETS, CREDIT).change("UPDATE wallets SET largest = 1")
    account = empty.account("SELECT, INSERT, DELETE" + ", TRIGGER, CREATE TEMPORARY TABLES" * empty.is_mysql)
    name = account.target.url.username + "@localhost" * empty.is_mysql
    empty.run(f"GRANT UPDATE ON foureyes_receipts TO {name}")
    if empty.engine == "postgres":
        empty.run("ALTER FUNCTION credit SECURITY DEFINER")

    for sql in [PAY, REFUND]:
        assert "UPDATE" in account.preview(sql).no_undo


@pytest.mark.parametrize("engine", ["mariadb"])
def test_a_table_without_transactions_that_only_the_undo_would_change(empty):
    with_triggers(
        empty,
        WALLETS.replace("largest INT)", "largest INT) ENGINE=MyISAM").replace(
            ", FOREIGN KEY (wallet) REFERENCES wallets (id)", ""
        ),
        CREDIT,
    )

    assert "no transactions" in empty.preview(REFUND).no_undo
