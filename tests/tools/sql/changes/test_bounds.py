"""Every card's count binds, and a cut-off by the clock means the rows shown."""

from dataclasses import replace

import pytest

from foureyes_tools import Drifted
from foureyes_tools.sql.changes.capture import base
from foureyes_tools.sql.target import Limits
from tests.tools.sql.changes.dumps import dump
from tests.tools.sql.changes.ledger import add_routine, fill, random_number, tally
from tests.tools.sql.changes.support import MYSQLS, SERVERS, stored


def asks_again(database, preview):
    """The next card, after an apply that changed nothing."""
    before = dump(database)
    with pytest.raises(Drifted) as raised:
        database.apply(preview)
    assert dump(database) == before
    return stored(raised.value.preview) if raised.value.preview else database.preview(preview.statement)


def test_rows_that_arrive_before_the_vote_do_not_ride_along(ledger, subtests):
    cases = [
        ("DELETE FROM tags WHERE label = 'b'", "tags", "'b', n", 1),
        ("INSERT INTO audit (amount) SELECT 1 FROM tags; DELETE FROM tags WHERE label = 'c'", "tags", "'c', n", 2),
        (
            f"DELETE FROM accounts WHERE id = 3 AND {random_number(ledger)} >= 0",
            "payments (account_id, amount)",
            "3, n",
            2,
        ),
    ]
    if ledger.engine != "sqlite":
        cases.append(("TRUNCATE TABLE tags", "tags", "'d', n", 2))
    for sql, table, values, bound in cases:
        with subtests.test(sql):
            preview = ledger.preview(sql)
            assert preview.bound == bound
            fill(ledger, table, values, 50)

            again = asks_again(ledger, preview)

            assert again.bound > 50
            ledger.apply(again)


@pytest.mark.parametrize("engine", ["sqlite"])
def test_rows_that_keep_expiring_and_cannot_be_shown_ask_only_once_more(empty):
    empty.create("CREATE TABLE visits (expires TEXT); INSERT INTO visits VALUES ('2020')")
    preview = empty.preview("DELETE FROM visits WHERE expires < CURRENT_TIMESTAMP")
    fill(empty, "visits", "'2020'", 5)
    again = asks_again(empty, preview)
    fill(empty, "visits", "'2020'", 5)

    empty.apply(again)

    assert again.bound == 12 and tally(empty.outcome) == {("visits", "delete"): 11}


def test_a_tenth_more_is_allowed(ledger):
    fill(ledger, "tags", "'many', n", 20)
    preview = ledger.preview("DELETE FROM tags WHERE label = 'many'")
    fill(ledger, "tags", "'many', n", 2)

    ledger.apply(preview)

    assert (preview.estimate, preview.bound, tally(ledger.outcome)) == (20, 22, {("tags", "delete"): 22})


@pytest.mark.parametrize("engine", SERVERS)
def test_what_cannot_be_counted_asks_again_with_the_number(ledger, monkeypatch):
    add_routine(ledger, "purge_tags", "DELETE FROM tags")
    fill(ledger, "tags", "'many', n", 27)
    monkeypatch.setattr(base, "MAX_ROWS", 31)
    small = ledger.having(limits=Limits(preview_rows=5))
    preview = small.preview("CALL purge_tags()")
    assert (preview.estimate, preview.bound, preview.no_undo) == (None, 5, None)

    again = asks_again(small, preview)

    assert (again.estimate, again.bound) == (30, 33) and again.no_undo
    small.apply(again)
    assert ledger.value("SELECT COUNT(*) FROM tags") == 0


@pytest.mark.parametrize("engine", MYSQLS)
def test_a_table_without_transactions_is_counted_first(empty):
    empty.create("CREATE TABLE old (id INT) ENGINE=MyISAM; INSERT INTO old VALUES (1)")
    preview = empty.preview("DELETE FROM old")
    fill(empty, "old", "n", 5)

    assert asks_again(empty, preview).bound == 6 and not preview.rehearsable


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_card_from_before_there_were_bounds_is_held_to_its_estimate(ledger):
    preview = ledger.preview("DELETE FROM tags WHERE label = 'b'")
    old = replace(preview, plan={"atomic": True}, bound=None, no_undo="foureyes keeps no copy of what it changes.")
    fill(ledger, "tags", "'b', n", 5)

    ledger.apply(asks_again(ledger, old))
    ledger.run("INSERT INTO tags VALUES ('b', 1)")
    ledger.apply(old)

    assert ledger.value("SELECT COUNT(*) FROM tags") == 2


@pytest.mark.parametrize("masked", [(), ["sessions.token"]], ids=["plain", "masked key"])
def test_a_cut_off_by_the_clock_means_the_rows_shown(empty, masked):
    database = empty.having(masked=masked, unmasked=["sessions.token"]).create(
        "CREATE TABLE sessions (token VARCHAR(10) PRIMARY KEY, expires TIMESTAMP);"
        "INSERT INTO sessions VALUES ('s3cret', '2020-01-01'), ('old', '2020-01-01'), ('live', '2037-01-01')"
    )
    preview = database.preview("DELETE FROM sessions WHERE expires < CURRENT_TIMESTAMP OR token = 'none'")
    assert any("clock" in each for each in preview.warnings)
    assert ("s3cret" in str(preview.to_json())) != bool(masked)
    database.run("UPDATE sessions SET expires = '2021-01-01' WHERE token = 'live'")
    database.run("UPDATE sessions SET expires = '2037-01-01' WHERE token = 'old'")
    asks_again(database, preview)

    database.run("UPDATE sessions SET expires = '2020-01-01' WHERE token = 'old'")
    database.apply(preview)

    assert database.run("SELECT token FROM sessions") == [("live",)]
