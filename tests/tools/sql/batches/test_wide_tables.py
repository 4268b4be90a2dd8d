"""SQLite refuses an expression that is over 1,000 operators deep, and allows 2,000 columns."""

import pytest

from tests.tools.sql.batches.support import Run, contents

COLUMNS = ", ".join(f"c{number} TEXT" for number in range(1100))


@pytest.fixture
def engine():
    return "sqlite"


def wide(database, first_column):
    return database.create(
        f"CREATE TABLE wide ({first_column}, {COLUMNS}); INSERT INTO wide (id) VALUES (1), (2), (3);"
    )


def test_an_inexact_change_of_a_wide_table_is_counted(empty):
    shown = wide(empty, "id INTEGER PRIMARY KEY").preview("UPDATE wide SET c1 = random() WHERE id < 3")
    assert (shown.exact, shown.estimate, shown.bound) == (False, 2, 2)


def test_an_insert_into_a_wide_table_without_a_key_is_undone(empty):
    database = wide(empty, "id INT")
    before = contents(database, ["wide"])
    database.undo(database.change("INSERT INTO wide (id) VALUES (4)"))
    assert contents(database, ["wide"]) == before


def test_a_delete_in_batches_from_a_wide_table_is_undone(empty):
    database = wide(empty, "id INTEGER PRIMARY KEY")
    before = contents(database, ["wide"])
    run = Run(database, "DELETE FROM wide WHERE id < 3")
    run.finish()
    assert database.value("SELECT count(*) FROM wide") == 1
    run.undo().finish()
    assert contents(database, ["wide"]) == before
