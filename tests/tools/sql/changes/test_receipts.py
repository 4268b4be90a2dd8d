"""What a receipt tells, what it hides, and that one of format 1 is still undone."""

import base64
import hashlib
import json
import threading
import zlib
from dataclasses import replace

import pytest

from foureyes_tools import Applied, Approved, OutcomeUnknown, Preview, ToolError
from foureyes_tools.sql import changes
from foureyes_tools.sql.target import Limits
from tests.tools.sql.changes.dumps import assert_restored, dump
from tests.tools.sql.changes.test_undo_triggers import (
    CREDIT,
    DEBIT,
    PAY,
    PAY_AGAIN,
    REFUND,
    WALLETS,
    balance,
    refused,
    with_triggers,
)

RENAME = "UPDATE customers SET name = 'Anne' WHERE id = 1"


def test_a_look_up_says_whether_it_ran_and_changes_nothing(shop):
    approved = Approved("one", shop.preview(RENAME))
    assert changes.find_receipt(shop.target, approved) is None
    shop.change("DELETE FROM notes")
    assert changes.find_receipt(shop.target, approved) is None
    assert shop.value("SELECT COUNT(*) FROM foureyes_receipts") == 1

    applied = shop.apply(approved.preview, "one")
    assert changes.find_receipt(shop.target, approved) == shop.outcome
    assert shop.outcome.changes and not shop.outcome.undone

    shop.undo(applied)
    assert changes.find_receipt(shop.target, approved).undone and changes.apply(shop.target, approved).undone
    assert shop.value("SELECT name FROM customers WHERE id = 1") == "Ann"


def test_a_look_up_waits_for_an_attempt_in_flight(shop):
    approved, found = Approved("one", shop.preview(RENAME)), []
    waiting = threading.Thread(target=lambda: found.append(changes.find_receipt(shop.target, approved)))

    def before_the_commit():
        waiting.start()
        with pytest.raises(OutcomeUnknown):
            changes.find_receipt(shop.having(limits=Limits(lock_timeout=0.2)).target, approved)

    outcome = changes.apply(shop.target, replace(approved, confirm=before_the_commit))
    waiting.join()

    assert found == [outcome]


@pytest.mark.parametrize("engine", ["sqlite"])
def test_a_receipt_cannot_be_read_without_the_key_in_its_request(shop):
    applied = shop.change("DELETE FROM notes")

    for part in shop.value("SELECT images FROM foureyes_receipts").split("."):
        content = base64.b64decode(part.removeprefix("v2:"))
        assert b"50% off" not in content
        with pytest.raises(zlib.error):
            zlib.decompress(content)
    with pytest.raises(ToolError, match="altered"):
        shop.preview_undo(replace(applied, preview=replace(applied.preview, plan={"images_key": "00" * 32})))
    shop.undo(applied)


def in_format_1(database, sql, before, after):
    """Run a change of one payment, and leave the receipt that the first release would have."""

    def image(values):
        prefix = "i" * (database.engine == "sqlite")
        return values and {name: f"{prefix}{n}" for name, n in zip(["id", "wallet", "amount"], values, strict=True)}

    key = f"old-{database.value('SELECT COUNT(*) FROM foureyes_receipts')}"
    entry = [0, ["public" * (database.engine == "postgres"), "payments"], image(before), image(after), [], False]
    packed = base64.b64encode(zlib.compress(json.dumps({"salt": "0", "steps": [[entry]]}).encode())).decode()
    digest = hashlib.sha256(packed.encode()).hexdigest()
    database.run(sql, f"INSERT INTO foureyes_receipts VALUES ('{key}', '2026', 'Done.', '{digest}', '{packed}', NULL)")
    return Applied(key, Preview("A change", statement=sql), {"digest": digest})


def test_a_receipt_of_format_1_comes_out_right_or_is_refused(empty):
    note = "INSERT INTO notes (what) VALUES ('payment');"
    with_triggers(empty, WALLETS + "CREATE TABLE notes (id SERIAL_KEY, what TEXT);", CREDIT, ("note", DEBIT[1], note))
    empty.change("UPDATE wallets SET largest = 1")
    before = dump(empty)

    empty.undo(in_format_1(empty, REFUND, (1, 1, 30), None))
    assert_restored(before, dump(empty), ["notes"])
    payment = in_format_1(empty, PAY, None, (3, 1, 50))
    refused(empty, payment, "older kind")

    with_triggers(empty, "", DEBIT)
    refund = in_format_1(empty, REFUND, (1, 1, 30), None)
    empty.run(PAY_AGAIN)
    empty.undo(refund)
    assert balance(empty) == 155
    empty.undo(payment)
    assert balance(empty) == 105
