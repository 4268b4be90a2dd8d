"""Limits, health, metrics, logs, and backing up the store."""

import json
import re
import socket
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing
from types import SimpleNamespace
from urllib.parse import urlencode

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families
from slack_sdk.signature import SignatureVerifier
from sqlalchemy import make_url

from foureyes.approvals import audit
from foureyes.common.errors import StoreError
from foureyes.storage import usage
from tests.support.model import INPUT_TOKENS, call, held, status
from tests.support.processes import Fleet
from tests.support.servers import run_sql
from tests.support.world import ADD_TEN, TYPED_ADD_TEN


def get(world, path):
    return httpx.get(f"{world.url}{path}", timeout=30)


def measurements(world):
    families = text_string_to_metric_families(get(world, "/metrics").text)
    return Counter({(each.name, *each.labels.values()): each.value for family in families for each in family.samples})


def test_a_message_past_the_size_limit_is_refused(small_world):
    world = small_world.start("[limits]\nmessage_characters = 50")
    world.model.script("Fine.")

    assert world.mention("x" * 50).last.text == "Fine."
    assert world.mention("x" * 51).messages == []

    assert re.findall(r"\d+", world.told(world.requester).text) == ["51", "50"]
    assert len(world.model.requests) == 1


def test_work_past_one_persons_queue_limit_is_refused_while_theirs_is_stuck(small_world):
    world = small_world.start("[limits]\nqueued_per_person = 2")
    gate = threading.Event()
    world.model.respond = lambda _: held(gate, "Answered.")
    world.patient = False
    thread = world.mention("One")
    for words in ("Two", "Three"):
        world.slack.wait_delivered()
        thread.mention(words)

    world.until(lambda: "the limit of 2 queued messages" in world.slack.transcript())
    others = world.mention("help", by=world.bystander)
    world.until(lambda: others.messages)
    gate.set()
    world.idle()
    assert [each.text for each in thread.messages] == ["Answered."] * 2


def test_model_calls_past_one_persons_hourly_limit_are_refused(small_world, monkeypatch):
    monkeypatch.setattr(usage, "time", SimpleNamespace(time=lambda: hour * 3600))
    hour = 1
    world = small_world.start("[limits]\nmodel_calls_per_hour = 2")
    world.model.respond = lambda _: "Answered."

    answers = [world.mention("A question").last.text for _ in range(3)]

    assert answers[:2] == ["Answered."] * 2
    assert "2 model calls" in answers[2]
    assert len(world.model.requests) == 2
    assert world.mention("A question", by=world.bystander).last.text == "Answered."
    assert world.mention(TYPED_ADD_TEN).card.buttons == ["Approve", "Edit", "Reject", "Cancel"]
    hour = 2
    assert world.mention("A question").last.text == "Answered."


@pytest.mark.parametrize("socket_mode", [False, True])
def test_health_routes_answer_in_both_transports(small_world, socket_mode):
    world = small_world.start(socket=socket_mode)

    assert [get(world, path).status_code for path in ("/healthz", "/readyz", "/metrics")] == [200] * 3
    assert httpx.post(f"{world.url}/slack/events", timeout=30).status_code == (404 if socket_mode else 401)


@pytest.mark.parametrize(
    ("secret", "age", "code"), [(None, 0, 200), ("another secret", 0, 401), (None, 3600, 401)], ids=str
)
def test_only_a_fresh_request_with_slacks_signature_is_taken(small_world, secret, age, code):
    world = small_world.start()
    asking = {"user_id": world.requester.id, "channel_id": "C0OPS", "team_id": world.slack.team_id}
    body = urlencode({"command": "/ops", "text": TYPED_ADD_TEN, "trigger_id": "1.2.3", **asking})
    sent_at = str(int(time.time()) - age)
    signature = SignatureVerifier(secret or world.slack.signing_secret).generate_signature(timestamp=sent_at, body=body)
    headers = {"X-Slack-Request-Timestamp": sent_at, "X-Slack-Signature": signature}
    headers["Content-Type"] = "application/x-www-form-urlencoded"

    assert httpx.post(f"{world.url}/slack/events", content=body, headers=headers, timeout=30).status_code == code

    world.idle()
    assert bool(world.slack.messages()) == (code == 200)


def test_metrics_count_delays_decisions_outcomes_and_tokens(small_world):
    world = small_world.start()
    before = measurements(world)
    world.model.script(call("change_database", database="shop", sql=ADD_TEN, reason="Asked."), "Done.")

    world.approve(world.mention("Add ten").card)
    world.reject(world.mention(TYPED_ADD_TEN).card)

    added = measurements(world) - before
    assert added["foureyes_queue_delay_seconds_count",] >= 4
    assert added["foureyes_decision_seconds_count",] == 2
    assert added["foureyes_outcomes_total", "applied"] == added["foureyes_outcomes_total", "rejected"] == 1
    assert added["foureyes_model_tokens_total", "input"] == 2 * INPUT_TOKENS
    assert added["foureyes_model_calls_total", "answered"] == 2


def test_debug_logs_carry_ids_but_no_secrets_and_no_row_values(new_database, tmp_path):
    # The test servers trust local connections, so any password will do.
    store = make_url(new_database("postgres")).set(password="store-password").render_as_string(hide_password=False)
    with closing(Fleet(tmp_path, store, new_database("mariadb"))) as world:
        (replica,) = world.prepare(log={"level": "debug"}).replicas.start()
        change = "UPDATE customers SET email = 'new@secret.example' WHERE name = 'First'"
        world.model.script(
            call("query_database", database="shop", sql="SELECT * FROM customers"),
            call("query_database", database="shop", sql="SELECT 'typed@secret.example' FROM missing"),
            call("get_weather", location="London"),
            call("change_database", database="shop", sql=change, reason="For first@secret.example"),
            status(401, f"Your api key {world.model.api_key} is invalid"),
        )
        world.slack.fail("chat.postMessage", 500)
        world.slack.fail("chat.update", "drop")
        thread = world.ask("Change first@secret.example")
        world.approve(thread.card)
        world.idle()
        assert "new@secret.example" in thread.card.text
        assert world.status(thread.card) == "applied"

    log = replica.log.read_text()
    secrets = [world.slack.bot_token, world.slack.signing_secret, world.model.api_key, world.weather.api_key]
    assert [each for each in [*secrets, "store-password", "secret.example", "Third"] if each in log] == []
    about = [entry for entry in map(json.loads, log.splitlines()) if entry.get("request") == 1]
    assert [entry["event"] for entry in about if entry["event"] != "decision"] == ["request", "vote", "outcome"]
    assert {entry["conversation"] for entry in about} == {f"{world.slack.team_id}:{thread.channel}:{thread.ts}"}


def test_a_store_that_is_down_at_the_start_is_named_without_its_password(small_world):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        small_world.state_url = f"postgresql://bot:store-password@127.0.0.1:{unused.getsockname()[1]}/foureyes"

        with pytest.raises(StoreError, match=r"state\.url") as refusal:
            small_world.start()

    assert "store-password" not in str(refusal.value)


def test_a_store_from_a_newer_release_is_refused_and_left_alone(small_world):
    small_world.start().stop()
    run_sql(small_world.state_url, "UPDATE foureyes_version SET version_num = '9999'")

    with pytest.raises(StoreError, match="newer"):
        small_world.start()

    assert run_sql(small_world.state_url, "SELECT version_num FROM foureyes_version") == [("9999",)]


def test_a_backup_taken_while_the_bot_runs_restores_and_repeats_no_change(world, new_database, server, tmp_path):
    """The steps of docs/operations.md."""
    world.start()
    done, decided_since, still_open = (world.mention(TYPED_ADD_TEN.replace("id = 1", f"id = {n}")) for n in (1, 2, 3))
    world.approve(done.card)
    forgotten = decided_since.card
    if world.store.is_sqlite:
        restored = f"sqlite:///{tmp_path}/restored.db"
        run_sql(world.state_url, f"VACUUM INTO '{tmp_path}/restored.db'")
    else:
        restored, programs, dump = new_database("postgres"), server("postgres").bin, tmp_path / "foureyes.dump"
        source, copy = (url.replace("+psycopg", "") for url in (world.state_url, restored))
        subprocess.run([programs / "pg_dump", "--format=custom", f"--file={dump}", source], check=True)
        subprocess.run([programs / "pg_restore", "--no-owner", f"--dbname={copy}", dump], check=True)
    world.approve(decided_since.card)
    asked_since = world.mention(TYPED_ADD_TEN)

    world.state_url = restored
    world.start()

    assert audit.verify(world.store).problem is None
    assert world.status(world.approve(still_open.card)) == world.status(world.approve(forgotten)) == "applied"
    assert world.balances() == [110, 210, 310]
    undo = world.click(world.requester, done.card, "Undo")
    assert world.request(undo.card).id == 4
    assert "Request 4" in world.approve(asked_since.card).text
    assert (world.refused(world.approver), world.request(undo.card).revision.votes) == ("approve", [])
    assert world.balances() == [110, 210, 310]
    world.approve(undo.card)
    assert world.balances() == [100, 210, 310]
