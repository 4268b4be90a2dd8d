"""Apply records what really changed, in any table, and nothing that another writer did."""

from dataclasses import replace

import pytest
from sqlalchemy import create_engine

from foureyes_tools import Drifted
from foureyes_tools.preview import MASKED
from foureyes_tools.sql.changes.capture import Capture, base
from foureyes_tools.sql.target import Limits
from tests.support.proxies import PgBouncer
from tests.tools.sql.changes.dumps import assert_restored, dump
from tests.tools.sql.changes.ledger import add_routine, add_trigger, fill, random_number, tally, with_ledger
from tests.tools.sql.changes.support import MYSQLS, SERVERS

PAY = "INSERT INTO payments (account_id, amount) VALUES (1, 5)"
PAID = {("payments", "insert"): 1, ("accounts", "update"): 1, ("audit", "insert"): 1}


@pytest.fixture
def ledger(empty):
    return with_ledger(empty)


@pytest.fixture
def no_search(monkeypatch):
    """Every table with more than 20 rows is too large to search."""
    monkeypatch.setattr(base, "SCAN_ROWS", 20)


def undone(database, sql, logs=("audit",)):
    """What the finished card shows, of a change whose undo restores everything."""
    before, preview = dump(database), database.preview(sql)
    assert not preview.no_undo
    applied = database.apply(preview)
    outcome = database.outcome
    database.undo(applied)
    assert_restored(before, dump(database), logs)
    return outcome


def test_the_finished_card_has_the_rows_that_triggers_wrote(ledger):
    preview = ledger.preview(PAY)
    assert any("accounts, audit" in each for each in preview.warnings)

    ledger.apply(preview, "key")
    first = ledger.outcome
    ledger.apply(preview, "key")

    assert tally(first) == PAID and ledger.outcome == first
    balance = next(change for change in first.changes if change.table == "accounts")
    assert balance.by_trigger and (balance.rows[0].before, balance.rows[0].after) == (
        {"balance": "100"},
        {"balance": "105"},
    )


def test_forms_without_an_exact_preview_are_captured_and_undone(ledger, subtests):
    ledger.create("CREATE VIEW rich AS SELECT id, owner FROM accounts WHERE balance > 10")
    random = random_number(ledger)
    cases = {
        "DELETE FROM tags WHERE label = 'a'": {("tags", "delete"): 2},
        "UPDATE tags SET weight = weight + 1": {("tags", "update"): 3},
        "INSERT INTO tags VALUES ('a', 1)": {("tags", "insert"): 1},
        f"UPDATE accounts SET balance = 200 + {random} WHERE id < 3": {("accounts", "update"): 2},
        f"INSERT INTO accounts VALUES (10 + {random}, 'New', 0)": {("accounts", "insert"): 1},
        f"DELETE FROM accounts WHERE id = 3 AND {random} >= 0": {("accounts", "delete"): 1, ("payments", "delete"): 1},
    }
    if ledger.engine != "sqlite":
        add_routine(ledger, "pay", PAY)
        cases["CALL pay()"] = PAID
        cases["UPDATE rich SET owner = 'Rich'"] = {("accounts", "update"): 2}
    if ledger.is_mysql:
        two = "UPDATE accounts a JOIN payments p ON p.account_id = a.id SET owner = 'X', amount = 1 WHERE a.id = 2"
        cases[two] = {("accounts", "update"): 1, ("payments", "update"): 1}
    if ledger.engine == "postgres":
        moved = (
            "WITH gone AS (DELETE FROM payments WHERE id = 3 RETURNING amount) INSERT INTO tags SELECT 'p', * FROM gone"
        )
        cases[moved] = {("payments", "delete"): 1, ("tags", "insert"): 1}
        if int(ledger.value("SHOW server_version_num")) >= 150000:
            merge = (
                "MERGE INTO accounts USING (VALUES (2), (8)) AS given (id) ON accounts.id = given.id "
                "WHEN MATCHED THEN UPDATE SET owner = 'X' WHEN NOT MATCHED THEN INSERT VALUES (given.id, 'Y', 0)"
            )
            cases[merge] = {("accounts", "update"): 1, ("accounts", "insert"): 1}
    for sql, expected in cases.items():
        with subtests.test(sql):
            assert tally(undone(ledger, sql)) == expected


@pytest.mark.parametrize("engine", ["sqlite"])
def test_rows_that_replace_deletes_fire_no_trigger_and_are_captured(empty):
    empty.create(
        "CREATE TABLE names (name TEXT, size INT); CREATE UNIQUE INDEX one ON names (lower(name));"
        "CREATE TABLE codes (code TEXT PRIMARY KEY COLLATE NOCASE, size INT) WITHOUT ROWID;"
        "INSERT INTO names VALUES ('Ann', 1), ('Wei', 2); INSERT INTO codes VALUES ('a', 1), ('b', 2)"
    )
    outcome = undone(
        empty, "REPLACE INTO names VALUES ('ANN', 3); UPDATE OR REPLACE codes SET code = 'B' WHERE size = 1"
    )

    assert tally(outcome)["names", "delete"] == 1 and tally(outcome)["codes", "delete"] == 2


@pytest.mark.parametrize("engine", ["postgres"])
def test_deferred_triggers_savepoints_and_partitions(ledger):
    ledger.run(
        "CREATE TABLE totals (kind text, total int) PARTITION BY LIST (kind);"
        "CREATE TABLE open_totals PARTITION OF totals FOR VALUES IN ('open');"
        "CREATE TABLE other_totals PARTITION OF totals DEFAULT; INSERT INTO totals VALUES ('open', 0), ('other', 0);"
        """CREATE FUNCTION late() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
             BEGIN UPDATE tags SET weight = 9; RAISE 'no'; EXCEPTION WHEN OTHERS THEN NULL; END;
             BEGIN EXECUTE 'UPDATE totals SET kind = ''closed'' WHERE kind = ''open''';
             EXCEPTION WHEN OTHERS THEN NULL; END;
             RETURN NULL; END $$;"""
        "CREATE CONSTRAINT TRIGGER late AFTER INSERT ON payments INITIALLY DEFERRED "
        "FOR EACH ROW EXECUTE FUNCTION late()"
    )
    assert tally(undone(ledger, PAY)) == {**PAID, ("totals", "delete"): 1, ("totals", "insert"): 1}


@pytest.mark.parametrize("engine", ["postgres"])
def test_an_old_row_whose_lock_another_reader_shares(ledger):
    other = create_engine(ledger.url)
    with other.connect() as connection:
        connection.exec_driver_sql("SELECT * FROM tags FOR KEY SHARE")
        ledger.change("UPDATE tags SET weight = 5 WHERE label = 'b'")
    other.dispose()

    assert [(row.before, row.after) for row in ledger.outcome.changes[0].rows] == [({"weight": "2"}, {"weight": "5"})]


@pytest.mark.parametrize("engine", ["postgres"])
def test_without_the_servers_statistics(ledger):
    ledger.run(f"ALTER DATABASE {ledger.target.url.database} SET track_counts = off")

    assert tally(undone(ledger, PAY)) == PAID
    assert tally(undone(ledger, "DELETE FROM accounts WHERE id = 3")) == {
        ("accounts", "delete"): 1,
        ("payments", "delete"): 1,
    }


@pytest.mark.parametrize("engine", ["postgres"])
def test_what_cannot_be_kept_after_all_asks_again_with_the_truth(ledger, subtests):
    writer = ledger.account("ALL")
    ledger.run(
        f"GRANT CREATE ON SCHEMA public TO {writer.target.url.username}",
        "ALTER TABLE accounts ENABLE ROW LEVEL SECURITY; CREATE POLICY own ON accounts USING (id <> 1)",
    )
    add_trigger(ledger, "AFTER DELETE ON payments", "EXECUTE 'TRUNC' || 'ATE tags'")
    assert tally(undone(writer, "UPDATE accounts SET owner = 'X'")) == {("accounts", "update"): 2}
    for sql, table in ((PAY, "accounts"), ("DELETE FROM payments WHERE id = 2", "tags")):
        with subtests.test(sql):
            before, preview = dump(ledger), writer.preview(sql)
            with pytest.raises(Drifted, match=table) as raised:
                writer.apply(preview)
            assert dump(ledger) == before and table in raised.value.preview.no_undo

            assert not writer.apply(raised.value.preview).receipt
            assert dump(ledger) != before and any(table in note for note in writer.outcome.notes)


@pytest.mark.parametrize("engine", MYSQLS)
def test_triggers_that_the_account_cannot_read(ledger, monkeypatch):
    writer = ledger.account("SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE TEMPORARY TABLES")
    assert tally(undone(writer, PAY)) == PAID

    fill(ledger, "audit (amount)", "n", 50)
    monkeypatch.setattr(base, "SCAN_ROWS", 20)
    assert tally(undone(writer, PAY)) == PAID

    fill(ledger, "accounts", "n, 'Many', 0", 50)
    assert tally(undone(writer, "UPDATE accounts SET id = 4 WHERE id = 1000")) == {("accounts", "update"): 1}
    assert tally(undone(writer, "UPDATE accounts SET balance = 50 WHERE id < 3")) == {("accounts", "update"): 1}
    with pytest.raises(Drifted) as raised:
        writer.change(PAY)
    assert raised.value.preview.no_undo


@pytest.mark.parametrize("engine", MYSQLS)
def test_a_function_that_only_a_trigger_can_see(ledger):
    ledger.run("CREATE FUNCTION weigh() RETURNS INT DETERMINISTIC BEGIN UPDATE tags SET weight = 9; RETURN 1; END")
    add_trigger(ledger, "AFTER UPDATE ON payments", "SET @done = weigh()")
    writer = ledger.account("SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE TEMPORARY TABLES, TRIGGER")

    assert tally(undone(writer, "UPDATE payments SET amount = 0 WHERE id = 1"))["tags", "update"] == 3


@pytest.mark.parametrize("engine", ["postgres"])
@pytest.mark.parametrize("pool_size", [1, 2])
def test_behind_a_pooler_a_second_connection_is_needed_for_the_undo_alone(ledger, server, pool_size):
    pooler = PgBouncer(server("postgres"), pool_size=pool_size)
    try:
        pooled = ledger.having(pooler.through(ledger.url), limits=Limits(grace=0.5))
        if pool_size == 2:
            assert tally(undone(pooled, PAY)) == PAID
            return
        with pytest.raises(Drifted, match="second connection") as raised:
            pooled.change(PAY)
        pooled.apply(raised.value.preview)
        assert ledger.value("SELECT balance FROM accounts WHERE id = 1") == 105
    finally:
        pooler.destroy()


def test_a_card_of_format_1_still_applies(ledger):
    preview = ledger.preview(PAY)
    said = "What a trigger does to other rows is not shown, and not undone."
    plan = {name: preview.plan[name] for name in ("salt", "digests")}
    old = replace(preview, plan={**plan, "triggers": [f"{each} {said}" for each in preview.plan["triggers"]]})

    ledger.undo(ledger.apply(old))

    assert tally(ledger.outcome) == PAID and ledger.value("SELECT balance FROM accounts WHERE id = 1") == 100


@pytest.mark.parametrize("engine", SERVERS)
def test_a_large_log_costs_no_undo_and_another_large_table_is_named_beforehand(ledger, no_search):
    ledger.create("CREATE TABLE lines_added (line INT)")
    add_trigger(ledger, "AFTER INSERT ON payments", "INSERT INTO lines_added VALUES (NEW.amount)")
    fill(ledger, "audit (amount)", "n", 50)
    fill(ledger, "lines_added", "n", 50)
    fill(ledger, "payments (account_id, amount)", "2, n", 50)
    outcome = undone(ledger, PAY, logs=("audit", "lines_added"))
    assert tally(outcome)["audit", "insert"] == 1
    assert tally(outcome)["lines_added", "insert"] or any("lines_added" in note for note in outcome.notes)

    fill(ledger, "accounts", "n, 'Many', 0", 50)
    preview = ledger.preview(PAY)
    assert "accounts" in preview.no_undo and "only be counted" in preview.no_undo
    ledger.apply(preview)
    assert tally(ledger.outcome)["payments", "insert"] == 1 and any("accounts" in each for each in ledger.outcome.notes)


def test_rows_that_a_statement_names_need_no_search(ledger, no_search):
    fill(ledger, "accounts", "n, 'Many', 0", 50)
    ledger.create(
        "CREATE TABLE cards (id INT PRIMARY KEY, holder INT, "
        "FOREIGN KEY (holder) REFERENCES accounts (id) ON DELETE SET NULL)"
    )
    fill(ledger, "cards", "n, n", 50)
    ledger.run("DROP TABLE payments")
    twice = "UPDATE accounts SET balance = 1 WHERE id = 1000; UPDATE accounts SET balance = 2 WHERE id = 1000"
    random = f"UPDATE accounts SET balance = 1 + {random_number(ledger)} WHERE id = 1001"

    assert tally(undone(ledger, twice)) == tally(undone(ledger, random)) == {("accounts", "update"): 1}
    small = ledger.having(limits=Limits(preview_rows=2))
    outcome = undone(small, "DELETE FROM accounts WHERE id > 1040")
    assert tally(outcome) == {("accounts", "delete"): 9, ("cards", "update"): 9}


@pytest.mark.parametrize("engine", SERVERS)
def test_a_search_of_thousands_of_rows(ledger):
    ledger.create("CREATE TABLE totals (name VARCHAR(10) PRIMARY KEY, total INT)")
    add_trigger(
        ledger,
        "AFTER UPDATE ON payments",
        "UPDATE accounts SET balance = balance + 1 WHERE id IN (-7, 1, 3999)",
        "UPDATE totals SET total = 1 - total WHERE name IN ('t1000', 't1001')",
        "DELETE FROM tags WHERE weight = 2000",
    )
    fill(ledger, "accounts", "n, 'Many', 0", 3000)
    fill(ledger, "totals", "CONCAT('t', n), n % 2", 3000)
    fill(ledger, "tags", "'many', n", 3000)
    ledger.run("INSERT INTO accounts VALUES (-7, 'Low', 0)")

    ledger.change("UPDATE payments SET amount = 0 WHERE id = 1")

    assert tally(ledger.outcome) == {
        ("payments", "update"): 1,
        ("accounts", "update"): 3,
        ("totals", "update"): 2,
        ("tags", "delete"): 1,
    }


@pytest.mark.parametrize("engine", SERVERS)
def test_the_uncommitted_rows_of_another_writer_are_not_ours(ledger, monkeypatch):
    add_trigger(ledger, "AFTER INSERT ON payments", "INSERT INTO tags VALUES ('paid', NEW.amount)")
    preview, difference = ledger.preview(PAY), Capture.difference
    other = create_engine(ledger.url, isolation_level="READ COMMITTED")

    def after_another_writer(capture):
        connection.exec_driver_sql("UPDATE accounts SET balance = 0 WHERE id = 2")
        connection.exec_driver_sql("INSERT INTO accounts VALUES (9, 'New', 0)")
        connection.exec_driver_sql("INSERT INTO audit (amount) VALUES (77)")
        connection.exec_driver_sql("INSERT INTO tags VALUES ('theirs', 77)")
        return difference(capture)

    monkeypatch.setattr(Capture, "difference", after_another_writer)
    with other.connect() as connection:
        ledger.apply(preview)
    other.dispose()

    assert tally(ledger.outcome) == {**PAID, ("tags", "insert"): 1}


def test_masked_values_that_a_trigger_copies_stay_masked(ledger):
    ledger.create("CREATE TABLE history (id SERIAL_KEY, was VARCHAR(20))")
    add_trigger(ledger, "AFTER UPDATE ON accounts", "INSERT INTO history (was) VALUES (lower(OLD.owner))")
    private = ledger.having(masked=["accounts.owner"])

    private.change("UPDATE accounts SET owner = 'Anne' WHERE id = 1")

    shown = {change.table: change.rows[0].after for change in private.outcome.changes}
    assert shown == {"accounts": {"owner": MASKED}, "history": {"id": "1", "was": MASKED}}


def test_a_plain_change_opens_no_second_connection(shop, monkeypatch):
    monkeypatch.setattr(base, "second", None)
    for sql in (
        "UPDATE customers SET visits = 1 WHERE id = 1; UPDATE customers SET visits = 2 WHERE id = 1",
        "INSERT INTO orders (customer_id) VALUES (3), (3)",
        "UPDATE customers SET id = 9 WHERE id = 1",
        "DELETE FROM orders WHERE id = 1",
    ):
        preview = shop.preview(sql)
        shop.apply(preview)
        assert tally(shop.outcome) == tally(preview) and not preview.rehearsable


def test_the_record_of_a_large_change_is_cut_and_its_undo_is_whole(ledger):
    fill(ledger, "tags", "'many', n", 1200)

    outcome = undone(ledger, "DELETE FROM tags WHERE label = 'many'")

    assert tally(outcome) == {("tags", "delete"): 1000} and "1,200" in outcome.summary and "1,200" in outcome.notes[0]
