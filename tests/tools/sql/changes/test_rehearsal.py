"""A rehearsal shows the real rows and changes nothing, and its apply is held to it."""

import pytest

from foureyes_tools import Approved, Touch
from foureyes_tools.sql import changes
from tests.tools.sql.changes.dumps import assert_restored, dump
from tests.tools.sql.changes.ledger import add_routine, add_trigger, fill, random_number, tally, with_ledger
from tests.tools.sql.changes.support import MYSQLS, SERVERS, stored
from tests.tools.sql.changes.test_bounds import asks_again
from tests.tools.sql.changes.test_capture import PAID, PAY


@pytest.fixture
def ledger(empty):
    return with_ledger(empty)


def rehearse(database, sql, **options):
    before, preview = dump(database), database.preview(sql)
    assert preview.rehearsable
    card = stored(changes.rehearse(database.target, Approved("rehearsal", preview, **options)))
    assert dump(database) == before and card.rehearsed and not card.rehearsable
    return card


def written(card):
    return [touch for touch in card.touches if touch.kinds != ["read"]]


def test_it_shows_what_triggers_write_and_can_be_applied_and_undone(ledger):
    before, card = dump(ledger), rehearse(ledger, PAY)

    assert tally(card) == PAID and any("sequence" in each for each in card.warnings)
    assert card.touches == [Touch(table, [kind], rows) for (table, kind), rows in PAID.items()]
    ledger.undo(ledger.apply(card))
    assert_restored(before, dump(ledger), ["audit"])


def test_other_rows_ask_again_and_a_busy_value_only_once(ledger):
    card = rehearse(ledger, PAY)
    ledger.run("UPDATE accounts SET balance = 200 WHERE id = 1")
    card = asks_again(ledger, card)
    assert {"balance": "205"} in [change.rows[0].after for change in card.changes]

    ledger.run("UPDATE accounts SET balance = 300 WHERE id = 1")
    ledger.apply(card)

    card = rehearse(ledger, "UPDATE tags SET weight = weight + 1 WHERE label = 'a'")
    for weight in (5, 7):
        ledger.run(f"UPDATE tags SET weight = {weight} WHERE label = 'a'")
        card = asks_again(ledger, card)
    ledger.run("UPDATE tags SET label = CASE label WHEN 'a' THEN 'b' ELSE 'a' END")
    assert tally(asks_again(ledger, card)) == {("tags", "update"): 1}


def test_values_and_rows_that_chance_picks_do_not_ask_for_ever(ledger):
    random = random_number(ledger)
    card = rehearse(ledger, f"UPDATE accounts SET owner = 'X', balance = 1000 + {random} WHERE id = 1")
    assert "accounts.balance" in card.warnings[-1] and "accounts.owner" not in card.warnings[-1]
    ledger.apply(card)

    fill(ledger, "accounts", "n, 'Many', 0", 50)
    picked = f"SELECT id FROM (SELECT id FROM accounts ORDER BY {random} LIMIT 3) AS picked"
    card = rehearse(ledger, f"UPDATE accounts SET owner = 'Won' WHERE id IN ({picked})")
    ledger.apply(card)
    assert card.rows is None and card.bound == 3 and tally(ledger.outcome) == {("accounts", "update"): 3}


@pytest.mark.parametrize("engine", SERVERS)
def test_a_routine_is_judged_by_what_it_did(ledger):
    add_routine(ledger, "tidy", "DELETE FROM tags WHERE weight = 2", "DELETE FROM audit WHERE amount < 0")
    assert None in [touch.table for touch in ledger.preview("CALL tidy()").touches]

    card = rehearse(ledger, "CALL tidy()")
    assert written(card) == [Touch("tags", ["delete"], 1)] and not card.no_undo

    ledger.run("INSERT INTO audit (amount) VALUES (-1)")
    ledger.run("DELETE FROM tags")
    assert written(asks_again(ledger, card)) == [Touch("audit", ["delete"], 1)]


@pytest.mark.parametrize("engine", MYSQLS)
def test_what_a_rollback_would_not_take_back_is_not_rehearsed(ledger):
    ledger.create("CREATE TABLE old (id INT) ENGINE=MyISAM")
    add_trigger(ledger, "AFTER DELETE ON payments", "INSERT INTO old VALUES (1)")
    add_routine(ledger, "built", "SET @s = 'DELETE FROM tags'", "PREPARE s FROM @s", "EXECUTE s")
    hidden = ledger.account("SELECT, INSERT, UPDATE, DELETE")

    for sql in ("DELETE FROM payments", "ALTER TABLE tags ADD seen INT", "TRUNCATE TABLE tags", "CALL built()"):
        assert not ledger.preview(sql).rehearsable, sql
    assert not hidden.preview(f"DELETE FROM payments WHERE {random_number(ledger)} >= 0").rehearsable


@pytest.mark.parametrize("engine", ["postgres"])
def test_it_does_not_start_once_the_permission_has_gone(ledger):
    def frozen():
        raise PermissionError

    with pytest.raises(PermissionError):
        rehearse(ledger, PAY, confirm=frozen)
    assert ledger.value("SELECT last_value FROM payments_id_seq") == 3
