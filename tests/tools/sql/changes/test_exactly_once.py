"""`balance + 10` adds exactly 10, whatever crashes."""

import json
import os
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

from foureyes_tools import OutcomeUnknown
from foureyes_tools.sql.target import Limits
from tests.support.servers import ROOT
from tests.tools.sql.changes.support import SERVERS

ADD = "UPDATE customers SET balance = balance + 10 WHERE id = 1"
BALANCE = "SELECT balance FROM customers WHERE id = 1"
PATIENT = Limits(lock_timeout=25)


@pytest.fixture(scope="module")
def client():
    command = [sys.executable, "-m", "tests.tools.sql.changes.dying_client"]
    with subprocess.Popen(command, cwd=ROOT, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        yield process


def send(client, shop, preview, moment):
    job = {"url": shop.url, "key": moment, "moment": moment, "preview": preview.to_json()}
    print(json.dumps(job), file=client.stdin, flush=True)
    return int(client.stdout.readline())


def test_killed_before_during_and_after_the_commit(shop, client):
    patient = shop.having(limits=PATIENT)
    moments = {"before the statement": {0}, "before commit": {0}, "during commit": {0, 10}, "after commit": {10}}
    for moment, added in moments.items():
        start, preview = shop.value(BALANCE), shop.preview(ADD)

        assert send(client, shop, preview, moment) in (-signal.SIGKILL, -signal.SIGALRM)
        assert shop.value(BALANCE) - start in added
        applied = patient.apply(preview, moment)

        assert patient.outcome.summary == "Updated 1 row in customers."
        assert shop.value(BALANCE) == start + 10
        assert shop.preview_undo(applied).rows == 1


@pytest.mark.parametrize("engine", SERVERS)
def test_a_frozen_client_loses_its_locks_and_cannot_commit(shop, client):
    preview = shop.preview(ADD)
    frozen = send(client, shop, preview, "frozen")
    try:
        shop.having(limits=PATIENT).apply(preview, "frozen")
    finally:
        os.kill(frozen, signal.SIGCONT)

    assert int(client.stdout.readline()) == 3, "it reports OutcomeUnknown"
    assert shop.value(BALANCE) == 110


def test_simultaneous_attempts_agree(shop):
    preview, patient = shop.preview(ADD), shop.having(limits=PATIENT)

    with ThreadPoolExecutor() as pool:
        receipts = list(pool.map(lambda _: patient.apply(preview, "key").receipt, range(4)))

    assert receipts == receipts[:1] * 4
    assert shop.value(BALANCE) == 110


@pytest.mark.parametrize("engine", SERVERS)
def test_an_attempt_in_flight_is_not_reported_as_nothing(shop):
    preview = shop.preview(ADD)

    def try_again():
        with pytest.raises(OutcomeUnknown, match="earlier attempt"):
            shop.having(limits=Limits(lock_timeout=1)).apply(preview, "key")

    shop.apply(preview, "key", confirm=try_again)
    assert shop.value(BALANCE) == 110


def test_a_withdrawn_permission_rolls_back(shop):
    def withdrawn():
        raise PermissionError("frozen")

    for sql in (ADD, "ALTER TABLE notes ADD seen INT"):
        before = shop.snapshot()
        with pytest.raises(PermissionError):
            shop.apply(shop.preview(sql), confirm=withdrawn)
        assert shop.snapshot() == before
    assert shop.value("SELECT COUNT(*) FROM foureyes_receipts") == 0
