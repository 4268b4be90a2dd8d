"""What only newer servers do. `make versions` runs it on them."""

import pytest

from tests.tools.sql.changes.ledger import add_trigger
from tests.tools.sql.changes.test_undo_triggers import undone
from tests.tools.sql.changes.truth import assert_true

SEATS = "CREATE TABLE seats (id INT PRIMARY KEY, holder INT, n INT{})"
HOLDER = "FOREIGN KEY (holder) REFERENCES people (id) ON DELETE CASCADE"


@pytest.fixture
def postgres_18(shop):
    """Tests that take this are left out of a run on another version."""
    assert int(shop.value("SHOW server_version_num")) >= 180_000
    return shop


def test_constraints_that_are_not_enforced_do_not_hinder_an_undo(postgres_18):
    postgres_18.run(
        SEATS.format(f", {HOLDER} NOT ENFORCED, CHECK (n >= 0) NOT ENFORCED"),
        "INSERT INTO seats VALUES (1, 99, -1), (2, 1, 0)",
    )

    for sql in ("DELETE FROM seats", "UPDATE seats SET holder = 2, n = 1", "DELETE FROM people"):
        postgres_18.round_trip(sql)


def test_a_null_that_could_not_be_put_back_is_foreseen(postgres_18):
    postgres_18.run(
        SEATS.format(""),
        "INSERT INTO seats VALUES (1, 1, NULL), (2, 1, 0)",
        "ALTER TABLE seats ADD CONSTRAINT n_is_given NOT NULL n NOT VALID",
    )

    for sql in ("DELETE FROM seats WHERE id = 1", "UPDATE seats SET n = 5 WHERE id = 1"):
        assert "n_is_given" in postgres_18.preview(sql).no_undo
    undone(postgres_18, "DELETE FROM seats WHERE id = 2")
    postgres_18.change("UPDATE seats SET n = 5 WHERE id = 1")


@pytest.fixture
def seated(shop):
    shop.run(SEATS.format(f", {HOLDER}"), "INSERT INTO seats VALUES (1, 1, 0), (2, 1, 0)")
    return shop


@pytest.mark.parametrize("engine", ["mysql"])
def test_a_replace_is_shown_truly_whether_it_cascades_or_not(seated):
    sql = "REPLACE INTO people (id, name) VALUES (1, 'Al')"

    undone(seated, sql)
    seated.round_trip("REPLACE INTO people (id, name) VALUES (2, 'Al')")
    assert_true(seated, sql, seated.preview(sql))


@pytest.mark.parametrize("engine", ["mysql"])
def test_a_cascade_is_not_taken_for_the_work_of_a_hidden_trigger(seated):
    add_trigger(seated, "AFTER DELETE ON people", "SET @gone = OLD.id")
    writer = seated.account("SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE TEMPORARY TABLES")

    undone(writer, "DELETE FROM people WHERE id = 1")
