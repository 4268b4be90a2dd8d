"""Values that triggers keep and later rows rely on, and tables that only look like logs."""

import pytest

from foureyes_tools import ToolError
from tests.tools.sql.changes.dumps import assert_restored, dump
from tests.tools.sql.changes.ledger import add_trigger, fill, tally
from tests.tools.sql.changes.support import MYSQLS

PAY = "INSERT INTO payments (account_id, amount) VALUES (1, {})"
LARGEST = "UPDATE accounts SET balance = (SELECT MAX(amount) FROM payments WHERE account_id = accounts.id) WHERE id = 1"
RAISED = "UPDATE accounts SET balance = NEW.amount WHERE id = NEW.account_id AND balance < NEW.amount"
BLIND = "SELECT, INSERT, UPDATE, DELETE, CREATE, CREATE TEMPORARY TABLES"


def refused(database, applied):
    before = dump(database)
    with pytest.raises(ToolError, match=r"accounts\.balance"):
        database.undo(applied)
    return dump(database) == before


@pytest.mark.parametrize(
    "triggers", [{"INSERT": LARGEST, "DELETE": LARGEST}, {"INSERT": RAISED}], ids=["anew", "raised"]
)
def test_a_maximum_is_not_put_back_below_a_later_row(ledger, triggers):
    for event, body in triggers.items():
        add_trigger(ledger, f"AFTER {event} ON payments", body)
    database = ledger.account(BLIND) if ledger.engine == "mysql" else ledger
    ledger.run("UPDATE accounts SET balance = 1 WHERE id = 1")
    before = dump(ledger)
    database.undo(database.change(PAY.format(500)))
    assert dump(ledger) == before

    applied = database.change(PAY.format(500))
    ledger.run(PAY.format(300))
    assert refused(database, applied)


@pytest.mark.parametrize("engine", ["sqlite"])
def test_nor_where_the_other_rows_were_too_many_to_note(ledger):
    fill(ledger, "payments", "n, 1, 5", 2100)
    for event in ("INSERT", "DELETE"):
        add_trigger(ledger, f"AFTER {event} ON payments", LARGEST)
    applied = ledger.change(PAY.format(500))
    ledger.run(PAY.format(300))

    assert refused(ledger, applied)


def test_a_sum_is_put_back_although_other_rows_have_changed(ledger):
    add_trigger(ledger, "AFTER INSERT ON payments", "UPDATE accounts SET balance = balance + NEW.amount WHERE id = 1")
    applied = ledger.change(PAY.format(500))
    ledger.run(PAY.format(0))
    ledger.undo(applied)

    assert ledger.value("SELECT balance FROM accounts WHERE id = 1") == 100


@pytest.mark.parametrize("sql", ["UPDATE payments SET amount = 1 WHERE id = 1", PAY.format(5)])
def test_a_history_whose_rows_close_each_other_is_restored_whole(ledger, sql):
    ledger.create(
        "CREATE TABLE history (id SERIAL_KEY, payment INT, closed INT); INSERT INTO history VALUES (-1, 1, 0)"
    )
    opens = "INSERT INTO history (payment, closed) VALUES (NEW.id, 0)"
    closes = "UPDATE history SET closed = 1 WHERE payment = OLD.id"
    for event, body in {"INSERT": [opens], "UPDATE": [closes, opens], "DELETE": [closes]}.items():
        add_trigger(ledger, f"AFTER {event} ON payments", *body)
    before = dump(ledger)
    ledger.undo(ledger.change(sql))

    assert dump(ledger) == before


def test_a_row_that_only_an_insert_trigger_makes_goes_with_its_subject(ledger):
    ledger.create("CREATE TABLE shipments (id SERIAL_KEY, payment INT)")
    add_trigger(ledger, "AFTER INSERT ON payments", "INSERT INTO shipments (payment) VALUES (NEW.id)")
    add_trigger(ledger, "AFTER UPDATE ON payments", "INSERT INTO audit (amount) VALUES (NEW.amount)")
    database, before = ledger.account(BLIND) if ledger.engine == "mysql" else ledger, dump(ledger)
    database.undo(database.change(PAY.format(5)))

    assert dump(ledger) == before


@pytest.mark.parametrize("engine", MYSQLS)
@pytest.mark.parametrize("tables", [("a", "b"), ("b", "a")], ids=["parent first", "child first"])
def test_cascades_from_what_a_hidden_trigger_deletes_are_put_back(ledger, tables):
    parent, child = tables
    ledger.create(
        f"CREATE TABLE {parent} (id INT PRIMARY KEY); INSERT INTO {parent} VALUES (1), (2); CREATE TABLE {child} "
        f"(id INT PRIMARY KEY, FOREIGN KEY (id) REFERENCES {parent} (id) ON DELETE CASCADE); "
        f"INSERT INTO {child} VALUES (1), (2)"
    )
    add_trigger(ledger, "AFTER DELETE ON payments", f"DELETE FROM {parent} WHERE id = OLD.id")
    blind, before = ledger.account(BLIND), dump(ledger)

    applied = blind.change("DELETE FROM payments WHERE id = 1")
    assert tally(blind.outcome) == {(name, "delete"): 1 for name in ("payments", *tables)}
    blind.undo(applied)
    assert dump(ledger) == before


@pytest.mark.parametrize("engine", MYSQLS)
def test_a_version_number_that_a_hidden_trigger_counts_is_listed_and_no_obstacle(ledger):
    add_trigger(ledger, "BEFORE UPDATE ON accounts", "SET NEW.balance = OLD.balance + 1")
    blind, before = ledger.account(BLIND), dump(ledger, without=["balance"])

    applied = blind.change("UPDATE accounts SET owner = 'Eve' WHERE id = 1")
    card = blind.preview_undo(applied)
    outcome = blind.undo(applied, card)

    assert all("balance" in " ".join(each) for each in (card.warnings, outcome.notes))
    assert_restored(before, dump(ledger, without=["balance"]))


@pytest.mark.parametrize("engine", ["postgres"])
def test_the_first_card_knows_of_rules_and_policies_in_the_way(ledger):
    ledger.run(
        "CREATE RULE kept AS ON DELETE TO audit DO INSTEAD NOTHING",
        "ALTER TABLE payments ENABLE ROW LEVEL SECURITY",
        "CREATE POLICY reads ON payments FOR SELECT USING (true)",
        "CREATE POLICY deletes ON payments FOR DELETE USING (true)",
        "GRANT CREATE ON SCHEMA public TO PUBLIC",
    )
    writer = ledger.account("SELECT, INSERT, UPDATE, DELETE")

    assert "DELETE" in writer.preview("INSERT INTO audit (amount) VALUES (1)").no_undo
    assert "INSERT" in writer.preview("DELETE FROM payments WHERE id = 1").no_undo
    ledger.run("CREATE POLICY inserts ON payments FOR INSERT WITH CHECK (true)")
    writer.undo(writer.change("DELETE FROM payments WHERE id = 1"))
    assert ledger.value("SELECT count(*) FROM payments") == 3
