"""Capture finds what a transaction changed, and only that."""

from collections import Counter

from foureyes_tools.sql import statements
from foureyes_tools.sql.changes.capture import capture_of
from foureyes_tools.sql.changes.session import connect
from tests.tools.sql.changes.ledger import with_ledger


def captured_by(database, sql, between=lambda: None):
    parsed = statements.parse(database.target, sql)
    with connect(database.target, 30) as session:
        session.begin()
        with capture_of(session, {}, parsed) as capture:
            for statement in parsed:
                session.run_original(statement.text)
            between()
            captured = capture.difference()
            assert capture.difference() == captured
        session.rollback()
    return captured


def events(captured):
    return Counter((table.name, each.event) for table, changes in captured.rows.items() for each in changes)


def test_triggers_cascades_and_keyless_copies(empty):
    with_ledger(empty)
    captured = captured_by(
        empty,
        "INSERT INTO payments (account_id, amount) VALUES (1, 5), (1, 5); DELETE FROM accounts WHERE id = 3; "
        "UPDATE tags SET label = 'z' WHERE label = 'a'",
    )
    assert events(captured) == {
        ("payments", "insert"): 2,
        ("payments", "delete"): 1,
        ("accounts", "update"): 1,
        ("accounts", "delete"): 1,
        ("audit", "insert"): 2,
        ("tags", "update"): 2,
    }
    assert [table.name for table in captured.logs] == ["audit"]
    assert captured.gap is None
