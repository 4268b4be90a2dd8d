"""An undo puts back what triggers did, to the change and to the undo itself, or refuses."""

import pytest

from foureyes_tools import Drifted, ToolError
from foureyes_tools.preview import SET_WHEN_APPLIED
from foureyes_tools.sql.changes.capture import base
from foureyes_tools.sql.changes.undoing.transaction import UndoTransaction
from tests.support.proxies import PgBouncer
from tests.tools.sql.changes.dumps import assert_restored, dump
from tests.tools.sql.changes.support import SERVERS
from tests.tools.sql.changes.triggers import setting, trigger

WALLETS = """
CREATE TABLE wallets (id INT PRIMARY KEY, balance INT NOT NULL, largest INT);
CREATE TABLE payments (id INT PRIMARY KEY, wallet INT, amount INT, FOREIGN KEY (wallet) REFERENCES wallets (id));
INSERT INTO wallets VALUES (1, 100, 70); INSERT INTO payments VALUES (1, 1, 30), (2, 1, 70);
"""
CREDIT = (
    "credit",
    "AFTER INSERT ON payments",
    "UPDATE wallets SET balance = balance + NEW.amount WHERE id = NEW.wallet;",
)
DEBIT = (
    "debit",
    "AFTER DELETE ON payments",
    "UPDATE wallets SET balance = balance - OLD.amount WHERE id = OLD.wallet;",
)
PAY, PAY_AGAIN = "INSERT INTO payments VALUES (3, 1, 50)", "INSERT INTO payments VALUES (4, 1, 5)"
REFUND = "DELETE FROM payments WHERE id = 1"
USERS = "CREATE TABLE users (id INT PRIMARY KEY, name VARCHAR(9)); INSERT INTO users VALUES (1, 'Ann'), (2, 'Bo');"


def with_triggers(database, schema, *triggers):
    return database.create(schema + "".join(trigger(database.engine, *each) for each in triggers))


def undone(database, sql, logs=()):
    before = dump(database)
    applied = database.change(sql)
    assert dump(database) != before
    outcome = database.undo(applied)
    assert_restored(before, dump(database), logs)
    return outcome


def refused(database, applied, message):
    before = dump(database)
    with pytest.raises(ToolError, match=message):
        database.undo(applied)
    assert dump(database) == before


def balance(database):
    return database.value("SELECT balance FROM wallets")


def test_a_balance_comes_back_whichever_triggers_keep_it(empty):
    with_triggers(empty, WALLETS, CREDIT)
    undone(empty, REFUND)
    outcome = undone(empty, PAY)
    assert {(change.table, change.kind) for change in outcome.changes} == {
        ("payments", "delete"),
        ("wallets", "update"),
    }

    with_triggers(empty, "", DEBIT)
    undone(empty, REFUND)
    undone(empty, PAY)


def test_a_balance_that_has_moved_on_loses_only_the_share_of_the_change(empty):
    with_triggers(empty, WALLETS, CREDIT, DEBIT)
    applied = empty.change(PAY)
    earlier = empty.preview_undo(applied)
    empty.run(PAY_AGAIN)
    with pytest.raises(Drifted):
        empty.undo(applied, earlier)

    shown = empty.preview_undo(applied)
    empty.run("INSERT INTO payments VALUES (5, 1, 1)")
    empty.undo(applied, shown)

    assert [row.after for change in shown.changes for row in change.rows if row.after] == [
        {"balance": SET_WHEN_APPLIED}
    ]
    assert balance(empty) == 106


def test_a_moved_value_that_no_trigger_takes_back_is_refused(empty):
    with_triggers(empty, WALLETS, CREDIT)
    refund, payment = empty.change(REFUND), empty.change(PAY)
    empty.run(PAY_AGAIN)

    refused(empty, payment, "has another balance")
    with_triggers(empty, "", (*DEBIT[:2], "UPDATE wallets SET balance = 0;"))
    refused(empty, payment, "did not take back")

    empty.run("DROP TRIGGER debit" + " ON payments" * (empty.engine == "postgres"))
    empty.undo(refund)
    assert balance(empty) == 155


def test_a_value_that_the_change_would_move_today_is_not_guessed(empty):
    largest = "UPDATE wallets SET largest = (SELECT MAX(amount) FROM payments);"
    with_triggers(empty, WALLETS, ("up", CREDIT[1], largest), ("down", DEBIT[1], largest))
    applied = empty.change(REFUND)
    empty.run("DELETE FROM payments WHERE id = 2")

    refused(empty, applied, "wallets.largest")


@pytest.mark.parametrize(
    "profiles",
    [
        "user_id INT PRIMARY KEY, theme VARCHAR(9), FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE",
        "id SERIAL_KEY, user_id INT UNIQUE, theme VARCHAR(9), "
        "FOREIGN KEY (user_id) REFERENCES users (id) ON DELETE CASCADE",
        "user_id INT, theme VARCHAR(9)",
        "user_id INT PRIMARY KEY, theme VARCHAR(9)",
    ],
    ids=["keyed by its user", "numbered", "no keys", "outliving its user"],
)
def test_a_row_that_an_insert_trigger_creates_is_not_created_twice(empty, profiles):
    schema = f"{USERS} CREATE TABLE profiles ({profiles}); INSERT INTO profiles (user_id, theme) VALUES (1, 'dark');"
    welcome = ("welcome", "AFTER INSERT ON users", "INSERT INTO profiles (user_id, theme) VALUES (NEW.id, 'plain');")
    with_triggers(empty, schema, welcome)

    undone(empty, "DELETE FROM users WHERE id > 0")
    undone(empty, "INSERT INTO users VALUES (3, 'Cy')")


@pytest.mark.parametrize("log", ["audit", "bitacora"])
def test_rows_that_triggers_added_to_a_log_stay_and_are_listed(empty, log):
    note = f"INSERT INTO {log} (name) VALUES (NEW.name);"
    with_triggers(
        empty, f"{USERS} CREATE TABLE {log} (id SERIAL_KEY, name TEXT);", ("note", "AFTER UPDATE ON users", note)
    )
    applied = empty.change("UPDATE users SET name = 'Anne' WHERE id = 1")

    shown = empty.preview_undo(applied)
    outcome = empty.undo(applied, shown)

    assert [change.table for change in shown.changes] == ["users"]
    assert any(log in each and "id = 1" in each for each in shown.warnings)
    assert any(log in each and "2 rows" in each for each in outcome.notes)
    assert empty.run(f"SELECT name FROM {log} ORDER BY id") == [("Anne",), ("Ann",)]


def test_a_log_that_refers_to_its_subject_keeps_what_it_can(empty):
    log = """CREATE TABLE user_events (
        id SERIAL_KEY, subject INT, what TEXT, FOREIGN KEY (subject) REFERENCES users (id) ON DELETE CASCADE);"""
    with_triggers(
        empty,
        USERS + log,
        ("came", "AFTER INSERT ON users", "INSERT INTO user_events (subject, what) VALUES (NEW.id, 'came');"),
        ("went", "AFTER DELETE ON users", "INSERT INTO user_events (what) VALUES ('went');"),
    )

    undone(empty, "INSERT INTO users VALUES (3, 'Cy')", ["user_events"])
    undone(empty, "DELETE FROM users WHERE id = 1", ["user_events"])

    assert empty.run("SELECT subject, what FROM user_events ORDER BY id") == [
        (None, "went"),
        (None, "went"),
        (1, "came"),
    ]


@pytest.mark.parametrize("engine", SERVERS)
def test_tables_too_large_to_search_do_not_cost_a_change_its_undo(empty, monkeypatch):
    monkeypatch.setattr(base, "SCAN_ROWS", 50)
    empty.create(
        "CREATE TABLE posts (id INT PRIMARY KEY, title TEXT, edited TIMESTAMP NULL);"
        "CREATE TABLE audit (id SERIAL_KEY, what TEXT);"
        f"INSERT INTO posts (id) VALUES {', '.join(f'({number})' for number in range(99))};"
        "INSERT INTO audit (what) SELECT 'old' FROM posts;"
        + setting(empty.engine, "edited", "UPDATE", "posts", "edited", "CURRENT_TIMESTAMP")
        + trigger(empty.engine, "note", "AFTER UPDATE ON posts", "INSERT INTO audit (what) VALUES (NEW.title);")
    )

    empty.undo(empty.change("UPDATE posts SET title = 'new' WHERE id = 7"))

    assert empty.value("SELECT COUNT(title) FROM posts") == 0
    assert empty.run("SELECT what FROM audit WHERE id > 99 ORDER BY id") == [("new",), (None,)]


@pytest.mark.parametrize("engine", ["postgres"])
def test_an_undo_that_has_to_mend_works_behind_a_transaction_pool(empty, server):
    pool = PgBouncer(server("postgres"), pool_size=2)
    try:
        undone(with_triggers(empty, WALLETS, CREDIT).having(pool.through(empty.url)), REFUND)
    finally:
        pool.destroy()


@pytest.mark.parametrize("engine", ["postgres"])
def test_rules_view_triggers_and_row_security_need_no_code_of_their_own(empty):
    empty.create(f"""{WALLETS}
        CREATE RULE credit AS ON INSERT TO payments DO ALSO UPDATE wallets SET balance = balance + NEW.amount;
        CREATE VIEW receipts AS SELECT id, amount FROM payments;
        {trigger("postgres", "through", "INSTEAD OF DELETE ON receipts", "DELETE FROM payments WHERE id = OLD.id;")}
        ALTER TABLE payments ENABLE ROW LEVEL SECURITY; CREATE POLICY small ON payments USING (amount < 60)""")
    undone(empty, "DELETE FROM receipts WHERE id = 1")

    undone(empty.account("SELECT, INSERT, UPDATE, DELETE"), "UPDATE payments SET amount = amount + 1")


def test_what_triggers_copied_from_a_masked_column_stays_masked(empty):
    schema = USERS + "CREATE TABLE names (id INT PRIMARY KEY, copy TEXT); INSERT INTO names VALUES (1, 'Ann');"
    schema += "CREATE TABLE audit (id SERIAL_KEY, what TEXT);"
    copy = "UPDATE names SET copy = NEW.name; INSERT INTO audit (what) VALUES (OLD.name);"
    masked = with_triggers(empty, schema, ("keep", "AFTER UPDATE ON users", copy)).having(masked=["users.name"])
    applied = masked.change("UPDATE users SET name = 'Annette' WHERE id = 1")

    empty.run("UPDATE names SET copy = 'Annie'")
    with pytest.raises(ToolError, match="copy") as refusal:
        masked.preview_undo(applied)
    empty.run("UPDATE names SET copy = 'Annette'")
    shown = masked.preview_undo(applied)
    outcome = masked.undo(applied, shown)

    assert {change.table for change in outcome.changes} == {"users", "names", "audit"}
    assert "Ann" not in f"{refusal.value} {shown} {outcome}"


def test_timestamps_that_triggers_set(empty):
    empty.create(
        "CREATE TABLE posts (id INT PRIMARY KEY, title TEXT, made TIMESTAMP NULL, edited TIMESTAMP NULL);"
        "INSERT INTO posts VALUES (1, 'a', '2001-01-01 00:00:00', '2002-01-01 00:00:00');"
        + setting(empty.engine, "made", "INSERT", "posts", "made", "CURRENT_TIMESTAMP")
    )
    undone(empty, "DELETE FROM posts WHERE id = 1")

    empty.create(setting(empty.engine, "edited", "UPDATE", "posts", "edited", "CURRENT_TIMESTAMP"))
    before = dump(empty, without=["edited"])
    for sql in ["UPDATE posts SET title = 'b'", "DELETE FROM posts", "UPDATE posts SET made = CURRENT_TIMESTAMP"]:
        empty.run("UPDATE posts SET edited = NULL")
        applied = empty.change(sql)
        shown = empty.preview_undo(applied)
        empty.undo(applied, shown)
        assert dump(empty, without=["edited"]) == before
        assert any("edited" in each for each in shown.warnings)


def test_a_value_that_a_trigger_will_not_let_back_is_refused(empty):
    ratchet = "CASE WHEN NEW.balance < OLD.balance THEN OLD.balance ELSE NEW.balance END"
    empty.create(WALLETS + setting(empty.engine, "ratchet", "UPDATE", "wallets", "balance", ratchet))

    refused(empty, empty.change("UPDATE wallets SET balance = 500"), "wallets.balance")


def test_an_undo_does_not_delete_what_the_application_has_added_since(empty):
    tidy = ("tidy", "AFTER DELETE ON users", "DELETE FROM drafts WHERE author = OLD.id;")
    with_triggers(empty, USERS + "CREATE TABLE drafts (id INT PRIMARY KEY, author INT);", tidy)
    applied = empty.change("INSERT INTO users VALUES (3, 'Cy')")
    empty.run("INSERT INTO drafts VALUES (1, 3)")

    refused(empty, applied, "never touched")


def test_a_trigger_that_comes_after_the_card_makes_it_ask_again(empty):
    applied = empty.create(WALLETS).change(REFUND)
    shown = empty.preview_undo(applied)
    with_triggers(empty, "", CREDIT)

    with pytest.raises(Drifted):
        empty.undo(applied, shown)
    empty.undo(applied)
    assert balance(empty) == 100


@pytest.mark.parametrize("engine", ["postgres", "sqlite"])
def test_a_soft_delete_is_undone(empty):
    skip = "RETURN NULL;" if empty.engine == "postgres" else "SELECT RAISE(IGNORE);"
    with_triggers(
        empty, USERS, ("soft", "BEFORE DELETE ON users", f"UPDATE users SET name = NULL WHERE id = OLD.id; {skip}")
    )

    undone(empty, "DELETE FROM users WHERE id = 1")
    assert "soft" in empty.preview("INSERT INTO users VALUES (3, 'Cy')").no_undo


@pytest.mark.parametrize("engine", ["postgres"])
def test_a_deferred_trigger_is_waited_for(empty):
    deferred = trigger("postgres", *CREDIT).replace("CREATE TRIGGER", "CREATE CONSTRAINT TRIGGER")
    empty.create(WALLETS + deferred.replace("FOR EACH", "INITIALLY DEFERRED FOR EACH"))

    undone(empty, REFUND)
    undone(empty, PAY)


@pytest.mark.parametrize("engine", ["mysql", "mariadb"])
def test_triggers_that_the_account_cannot_read_are_put_right_too(empty):
    plain = with_triggers(empty, WALLETS, CREDIT).account(
        "SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE TEMPORARY TABLES"
    )

    undone(plain, REFUND)
    undone(plain, PAY)
    undone(plain, "DELETE FROM payments")
    with_triggers(empty, "", DEBIT)
    undone(plain, "DELETE FROM payments")


@pytest.mark.parametrize("engine", ["postgres", "mariadb", "mysql"])
def test_a_payment_that_commits_between_any_two_steps_of_an_undo_is_kept(empty, monkeypatch):
    # In a tiny table, MySQL would rather scan, and so lock every row.
    others = ", ".join(f"({number}, 0, 0)" for number in range(2, 200))
    old = ", ".join(f"({number}, 199, 0)" for number in range(100, 300))
    with_triggers(empty, f"{WALLETS} INSERT INTO wallets VALUES {others}; INSERT INTO payments VALUES {old};", CREDIT)
    applied, paid = empty.change(REFUND), []

    def pay(wallet):
        paid.append(wallet)
        empty.run(f"INSERT INTO payments VALUES ({10 + len(paid)}, {wallet}, 1)")

    def after_a_payment(step):
        # Until the undo has locked the first wallet, that one can be paid into too. MySQL locks it on reading.
        return lambda *arguments: (pay(2 if paid or empty.is_mysql else 1), step(*arguments))[1]

    for name in ("write", "look"):
        monkeypatch.setattr(UndoTransaction, name, after_a_payment(getattr(UndoTransaction, name)))
    empty.undo(applied)

    assert (
        empty.run("SELECT balance FROM wallets WHERE id < 3 ORDER BY id") == [(100 + paid.count(1),), (paid.count(2),)]
        and len(paid) > 4
    )
    assert empty.value("SELECT COUNT(*) FROM payments") == 202 + len(paid)
