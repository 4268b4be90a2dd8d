"""Where capture cannot follow, the card says so before anything is committed."""

import uuid

import pytest

from foureyes_tools import Approved, Drifted, ToolError
from foureyes_tools.sql import changes
from foureyes_tools.sql.changes import images
from foureyes_tools.sql.changes.capture import base
from foureyes_tools.sql.changes.running import ScriptRun
from tests.tools.sql.changes.dumps import dump
from tests.tools.sql.changes.ledger import add_trigger, fill, random_number, tally
from tests.tools.sql.changes.support import MYSQLS, SERVERS
from tests.tools.sql.changes.test_bounds import asks_again

TOUCH = "UPDATE payments SET amount = 1 WHERE id = 1"
WRITER = "SELECT, INSERT, UPDATE, DELETE"


@pytest.fixture
def elsewhere(ledger):
    """A schema or database that the write account may not use, and that account."""
    name = f"s{uuid.uuid4().hex[:8]}"
    ledger.create(f"CREATE SCHEMA {name}; CREATE TABLE {name}.log (n INT); INSERT INTO {name}.log VALUES (0)")
    if not ledger.is_mysql:
        ledger.run("GRANT CREATE ON SCHEMA public TO PUBLIC")
    yield name, ledger.account(WRITER + ", CREATE, TRIGGER, CREATE TEMPORARY TABLES" * ledger.is_mysql)
    ledger.run(f"DROP SCHEMA {name}{'' if ledger.is_mysql else ' CASCADE'}")


@pytest.mark.parametrize("engine", SERVERS)
def test_triggers_may_write_where_the_account_cannot_look(ledger, elsewhere):
    name, writer = elsewhere
    add_trigger(ledger, "AFTER UPDATE ON payments", f"INSERT INTO {name}.log VALUES (1)")
    add_trigger(ledger, "AFTER DELETE ON payments", f"UPDATE {name}.log SET n = n + 1")

    writer.undo(writer.change(TOUCH))
    assert ledger.value("SELECT amount FROM payments WHERE id = 1") == 100
    card = writer.preview("DELETE FROM payments WHERE id = 1")
    assert "log" in card.no_undo
    writer.apply(card)


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_foreign_key_may_lead_where_the_account_cannot_look(ledger, elsewhere):
    name, writer = elsewhere
    ledger.run(
        f"CREATE TABLE {name}.users (id int PRIMARY KEY); INSERT INTO {name}.users VALUES (1), (2), (3), (4)",
        f"ALTER TABLE accounts ADD FOREIGN KEY (id) REFERENCES {name}.users",
        f"CREATE TABLE {name}.receipts (payment int REFERENCES payments)",
    )
    for sql in ("INSERT INTO accounts (id) VALUES (4)", "DELETE FROM payments WHERE id = 1"):
        before = dump(ledger)
        writer.undo(writer.change(sql))
        assert dump(ledger) == before


@pytest.fixture
def foreign(ledger):
    """`far` is `remote`, reached through this same server."""
    url = ledger.target.url
    ledger.run(
        "CREATE EXTENSION postgres_fdw; CREATE TABLE remote (id int, n int); INSERT INTO remote VALUES (1, 1)",
        "CREATE SERVER here FOREIGN DATA WRAPPER postgres_fdw "
        f"OPTIONS (host '{url.host}', port '{url.port}', dbname '{url.database}')",
        "CREATE USER MAPPING FOR PUBLIC SERVER here",
        "CREATE FOREIGN TABLE far (id int, n int) SERVER here OPTIONS (table_name 'remote')",
    )
    return ledger


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_foreign_table_is_never_promised_an_undo(foreign):
    add_trigger(foreign, "AFTER DELETE ON payments", "UPDATE far SET n = n + 1")
    for sql in ("UPDATE far SET n = 2", "DELETE FROM payments WHERE id = 1"):
        card = foreign.preview(sql)
        assert card.no_undo and not card.rehearsable

    add_trigger(foreign, "AFTER UPDATE ON payments", "EXECUTE 'UPDATE far SET n = n + 1'")
    assert "far" in asks_again(foreign, foreign.preview(TOUCH)).no_undo

    foreign.run(
        "CREATE TABLE parted (id int, n int) PARTITION BY LIST (id)",
        "ALTER TABLE parted ATTACH PARTITION far FOR VALUES IN (1)",
        "CREATE TABLE near PARTITION OF parted FOR VALUES IN (2); INSERT INTO near VALUES (2, 2)",
    )
    foreign.undo(foreign.change("UPDATE parted SET n = 7 WHERE id = 2"))
    assert asks_again(foreign, foreign.preview("UPDATE parted SET n = 7")).no_undo


@pytest.mark.parametrize("engine", ["postgres"])
@pytest.mark.parametrize(
    "code", ["PERFORM setval('audit_id_seq', 9)", "PERFORM dblink_exec('a', 'b')", "EXECUTE 'SELECT setval(1, 9)'"]
)
def test_code_that_reaches_beyond_a_rollback_is_not_rehearsed(ledger, code):
    add_trigger(ledger, "AFTER UPDATE ON payments", "INSERT INTO audit (amount) VALUES (1)")
    card = ledger.preview(TOUCH)
    assert card.rehearsable
    add_trigger(ledger, "AFTER UPDATE ON payments", code)

    assert not changes.rehearse(ledger.target, Approved("rehearsal", card)).rehearsed
    assert ledger.value("SELECT is_called FROM audit_id_seq") is False


@pytest.mark.parametrize(("module", "limit", "most"), [(base, "MAX_ROWS", 20), (images, "MAX_STORED", 700)])
def test_a_limit_that_only_apply_finds_passed_asks_again_without_an_undo(ledger, monkeypatch, module, limit, most):
    monkeypatch.setattr(module, limit, most)
    fill(ledger, "accounts", f"n, 'Many', {random_number(ledger)}", 100)
    add_trigger(ledger, "AFTER UPDATE ON payments", "UPDATE accounts SET balance = balance + 1")
    card = ledger.preview(TOUCH)
    assert not card.no_undo

    card = asks_again(ledger, card)
    ledger.apply(card)
    assert card.no_undo and ledger.value("SELECT balance FROM accounts WHERE id = 1") == 101


@pytest.mark.parametrize("engine", ["postgres"])
def test_rows_that_join_a_cascade_after_it_was_counted_are_within_the_bound(ledger, monkeypatch):
    card, send = ledger.preview("DELETE FROM accounts WHERE id = 1 AND random() >= 0"), ScriptRun.send

    def late(*arguments):
        fill(ledger, "payments", "n, 1, 0", 50)
        return send(*arguments)

    monkeypatch.setattr(ScriptRun, "send", late)
    with pytest.raises(Drifted):
        ledger.apply(card)
    assert card.bound == 2 and ledger.value("SELECT count(*) FROM payments") == 53


@pytest.mark.parametrize("engine", MYSQLS)
def test_a_hidden_function_that_claims_to_be_repeatable_is_held_to_the_bound(ledger):
    ledger.run("CREATE FUNCTION wipe() RETURNS INT DETERMINISTIC BEGIN DELETE FROM tags; RETURN 1; END")
    writer = ledger.account(f"{WRITER}, CREATE, CREATE TEMPORARY TABLES, TRIGGER, EXECUTE")
    card = writer.preview("UPDATE payments SET amount = wipe() WHERE id = 1")

    assert None in [touch.table for touch in card.touches if "delete" in touch.kinds]
    assert asks_again(writer, card).bound == 4


def test_a_cut_off_by_the_clock_without_exact_rows_catches_up_with_a_busy_table(ledger):
    ledger.create("CREATE TABLE sessions (n INT, expires TIMESTAMP)")

    def expire():
        fill(ledger, "sessions", "n, '2020-01-01 00:00:00'", 30)
        return ledger.value("SELECT count(*) FROM sessions")

    expire()
    card = ledger.preview("DELETE FROM sessions WHERE expires < CURRENT_TIMESTAMP")
    expire()
    card = asks_again(ledger, card)
    waiting = expire()
    ledger.apply(card)

    assert tally(ledger.outcome) == {("sessions", "delete"): waiting} and waiting <= card.bound


@pytest.mark.parametrize("engine", ["postgres"])
@pytest.mark.parametrize("disabled", ["accounts", "payments"])
def test_a_foreign_key_with_some_triggers_disabled(ledger, disabled):
    ledger.run(f"ALTER TABLE {disabled} DISABLE TRIGGER ALL")
    before, card = dump(ledger), ledger.preview("DELETE FROM accounts WHERE id = 1")
    applied = ledger.apply(card)

    assert tally(card) == tally(ledger.outcome) and len(tally(card)) == 1 + (disabled == "payments")
    ledger.undo(applied)
    assert dump(ledger) == before


@pytest.mark.parametrize("engine", ["mysql"])
def test_a_refusal_that_a_hidden_trigger_could_avert_is_left_to_the_server(ledger):
    add_trigger(ledger, "BEFORE INSERT ON payments", "INSERT IGNORE INTO accounts (id) VALUES (NEW.account_id)")
    blind, before = ledger.account(f"{WRITER}, CREATE, CREATE TEMPORARY TABLES"), dump(ledger)
    card = blind.preview("INSERT INTO payments (account_id, amount) VALUES (9, 1)")

    assert not card.exact
    blind.undo(blind.apply(card))
    assert dump(ledger) == before


COPIES = {
    "a transition table": [
        "CREATE FUNCTION copy() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN INSERT INTO notes SELECT to_jsonb(r)::text FROM changed r; RETURN NULL; END $$",
        "CREATE TRIGGER copy AFTER UPDATE ON accounts REFERENCING NEW TABLE AS changed EXECUTE FUNCTION copy()",
    ],
    "a function that only reads": [
        "CREATE FUNCTION deep() RETURNS text STABLE LANGUAGE sql AS 'SELECT min(owner) FROM accounts'",
        "CREATE FUNCTION who() RETURNS text STABLE LANGUAGE sql AS 'SELECT deep()'",
        "CREATE FUNCTION copy() RETURNS trigger LANGUAGE plpgsql AS "
        "$$ BEGIN INSERT INTO notes VALUES (who()); RETURN NULL; END $$",
        "CREATE TRIGGER copy AFTER UPDATE ON accounts EXECUTE FUNCTION copy()",
    ],
}


@pytest.mark.parametrize("engine", ["postgres"])
@pytest.mark.parametrize("route", COPIES)
@pytest.mark.parametrize("first", ["", "INSERT INTO notes VALUES ('mine');"], ids=["alone", "in the script's table"])
def test_a_masked_value_stays_masked_when_it_is_copied_through(ledger, route, first):
    ledger.run("CREATE TABLE notes (note text PRIMARY KEY)", *COPIES[route])
    masked = ledger.having(masked=["accounts.owner"])
    masked.change(f"{first} UPDATE accounts SET balance = 1 WHERE id = 1")

    assert "Ann" in repr(ledger.run("SELECT * FROM notes")) and "Ann" not in repr(masked.outcome)


@pytest.mark.parametrize("engine", ["mysql"])
def test_a_hidden_trigger_that_only_the_undo_fires_is_warned_of_and_does_no_harm(ledger, monkeypatch):
    monkeypatch.setattr(base, "SCAN_ROWS", 50)
    fill(ledger, "accounts", "n, 'Many', 0", 100)
    add_trigger(ledger, "AFTER DELETE ON audit", "UPDATE accounts SET balance = balance + 1 WHERE id = 1")
    blind = ledger.account(f"{WRITER}, CREATE, CREATE TEMPORARY TABLES")
    card = blind.preview("INSERT INTO audit (amount) VALUES (1)")
    applied, after = blind.apply(card), dump(ledger)

    with pytest.raises(ToolError):
        blind.undo(applied)
    assert any("undo" in each for each in card.warnings) and dump(ledger) == after
