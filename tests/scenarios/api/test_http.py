"""The routes under /api/v1."""

import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta
from urllib.parse import urlsplit

import jsonschema
import pytest

from foureyes.api import server, service
from foureyes.api.waiting import Waits
from foureyes.approvals import tokens
from tests.scenarios.api.support import ADD_TEN, API, Program, card, cards, refusal, say
from tests.support.processes import Fleet
from tests.support.world import APPROVALS

ENDLESS = """
import time
from foureyes_tools import Preview, ToolError, guarded

@guarded()
def rebuild() -> Preview:
    return Preview("Rebuild", stoppable=True)

@rebuild.apply
def run(approved):
    while not approved.stop_requested():
        time.sleep(0.05)
    raise ToolError("It was stopped.")
"""
READS_NEED_APPROVAL = '[[approvals.rules]]\nkind = "read"\ntable = "customers"\nrequired = 1\n'


@pytest.fixture
def waiters(monkeypatch):
    """One entry for each wait that has begun."""
    begun, wait = [], Waits.until_ended
    monkeypatch.setattr(Waits, "until_ended", lambda *given: begun.append(given) or wait(*given))
    return begun


def conforms(document, path, method, response):
    replies = document["paths"][path][method]["responses"]
    schema = replies.get(str(response.status_code), replies["default"])["content"]["application/json"]["schema"]
    jsonschema.validate(response.json(), {**schema, "components": document["components"]})
    return response.json()


@pytest.mark.parametrize("socket_mode", [False, True])
def test_a_change_is_approved_in_slack_and_its_caller_and_owner_are_told(world, socket_mode):
    world.start(API, model=False, socket=socket_mode)
    program = Program(world, "deploy_job_ www.x.example")

    asked = program.change()

    assert (asked.status_code, asked.json()["status"]) == (202, "pending")
    shown = card(world, number := asked.json()["id"])
    assert all(each in shown.text for each in ("U0REQUESTER", "deploy_job_ www.x.example", ADD_TEN, "A refund", "110"))
    named = [part for block in shown.blocks for part in block.get("elements", ()) if "deploy_job" in str(part)]
    assert [part["type"] for part in named] == ["plain_text"]
    (status,) = world.posted_in(world.requester.dm_channel)
    assert "Cancel" in status.buttons
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(program.get, number, 60)
        world.approve(shown)
    ended = waiting.result().json()
    assert (ended["status"], ended["done"], ended["approved_by"]) == ("applied", True, ["U0APPROVER"])
    assert world.balances() == [110, 200, 300]
    status, news = world.posted_in(world.requester.dm_channel)
    assert "done" in news.text
    assert {each["token"] for each in world.audit() if each.get("request") == number} == {"deploy_job_ www.x.example"}
    world.approve(world.click(world.approver, card(world, number), "Undo").card, by=world.second)
    assert world.balances() == [100, 200, 300]


def test_the_caller_learns_of_an_edit_a_rejection_and_a_card_that_cannot_be_posted(small_world):
    world = small_world.start(API)
    program, stranger = Program(world), Program(world, by=world.approver)
    edited, rejected, withdrawn = (program.change().json()["id"] for _ in range(3))
    better = ADD_TEN.replace("10", "5")

    assert refusal(stranger.get(edited)) == refusal(stranger.cancel(edited)) == refusal(program.get(99))
    assert refusal(program.get(99)) == (404, "not_found")
    world.edit(card(world, edited), sql=better)
    world.approve(card(world, edited), by=world.second)
    world.reject(card(world, rejected), "Not before Monday")

    found = program.get(edited).json()
    assert (found["status"], found["statement"], found["edited_by"]) == ("applied", better, "U0APPROVER")
    assert [program.get(rejected).json()[name] for name in ("status", "outcome")] == ["rejected", "Not before Monday"]
    assert [program.cancel(withdrawn).json()["status"] for _ in range(2)] == ["cancelled"] * 2
    assert card(world, withdrawn).buttons == []
    assert refusal(program.cancel(edited)) == (409, "too_late")
    assert world.balances() == [105, 200, 300]

    world.slack.add_channel(APPROVALS, "approvals", bot_is_member=False)
    unposted = program.get(program.change().json()["id"], 60).json()
    assert (unposted["status"], "not_in_channel" in unposted["outcome"]) == ("failed", True)


def test_a_long_script_can_be_scheduled_and_then_withdrawn(small_world):
    world = small_world.start(API)
    program, script = Program(world), f"-- {'x' * 30_000}\n{ADD_TEN}"
    assert refusal(program.change(script * 5)) == (413, "too_large")
    number = program.call("change_database", database="shop", sql=script, run_at="in 2 hours").json()["id"]

    world.approve(card(world, number))

    found = program.get(number).json()
    assert (found["status"], found["done"]) == ("scheduled", False)
    assert datetime.fromisoformat(found["runs_at"]) > datetime.now(UTC) + timedelta(hours=1)
    assert (program.cancel(number).json()["status"], world.balances()) == ("cancelled", [100, 200, 300])


def test_a_long_statement_shows_as_running_and_can_be_stopped(small_world):
    (small_world.folder / "mine.py").write_text(ENDLESS)
    world = small_world.start(f'{API}[tools]\nmodules = ["mine.py"]')
    program = Program(world)
    shown = card(world, number := program.call("rebuild").json()["id"])

    world.approver.click(shown, "Approve")
    world.until(lambda: "Stop" in world.slack.current(shown).buttons)

    assert program.get(number).json()["status"] == "applying"
    world.click(world.approver, world.slack.current(shown), "Stop")
    assert program.get(number).json()["status"] == "failed"


def test_a_read_is_masked_and_gives_no_rows_where_a_model_gets_none(small_world):
    closed = '[databases.closed]\nurl = "$shop"\nusers = ["everyone"]\nshare_rows = false\n'
    world = small_world.start(f'{API}{closed}[databases.shop]\nmasked = ["customers.email"]')
    program, sql = Program(world), "SELECT name, email, NULL AS absent FROM customers WHERE id = 1"

    shared, withheld = program.query(sql), program.query(sql, "closed")

    assert shared.json()["result"]["rows"] == [["First", {"masked": True}, None]]
    assert [withheld.json()["result"][name] for name in ("rows", "row_count")] == [None, 1]
    script = f"{ADD_TEN}; SELECT name, email FROM customers WHERE id = 1"
    ended = []
    for name in ("shop", "closed"):
        number = program.call("change_database", database=name, sql=script).json()["id"]
        world.approve(card(world, number))
        ended.append(program.get(number))
    assert [each.json()["checks"][0]["rows"] for each in ended] == [[["First", {"masked": True}]], None]
    assert "secret.example" not in f"{shared.text}{ended[0].text}"
    assert not any(each in f"{withheld.text}{ended[1].text}" for each in ("First", "secret.example"))


def test_a_read_that_needs_approval_gives_its_rows_to_the_caller_alone_and_under_todays_masking(small_world):
    world = small_world.start(API + READS_NEED_APPROVAL)
    program = Program(world)

    asked = program.query("SELECT email FROM customers WHERE id = 1")

    assert (asked.status_code, asked.json()["result"]) == (202, None)
    world.approve(card(world, number := asked.json()["id"]))
    assert program.get(number).json()["result"]["rows"] == [["first@secret.example"]]
    assert "secret.example" not in world.slack.transcript()
    for hiding in ('masked = ["customers.email"]', "share_rows = false"):
        world.start(f"{API}[databases.shop]\n{hiding}\n{READS_NEED_APPROVAL}")
        assert program.get(number).json()["status"] == "applied"
        assert "secret.example" not in program.get(number).text


def test_a_key_belongs_to_its_owner_and_holds_across_replicas_and_restarts(new_store, new_database, tmp_path):
    with closing(Fleet(tmp_path, new_store("postgres"), new_database("mariadb"))) as world:
        replicas = world.prepare(api={"users": ["everyone"]}, log={"level": "debug"}).replicas.start(2)
        here, there = (Program(world, name, url=each.url) for name, each in zip("ab", replicas, strict=True))
        stranger = Program(world, by=world.bystander, url=here.url)

        with ThreadPoolExecutor(8) as pool:
            twins = list(pool.map(lambda each: each.change(key="deploy-7"), [here, there] * 4))

        assert {(each.status_code, each.json()["id"]) for each in twins} == {(202, 1)}
        assert refusal(there.change(ADD_TEN.replace("10", "11"), key="deploy-7")) == (409, "key_reused")
        assert stranger.change(key="deploy-7").json()["id"] == 2
        asked = {"database": "shop", "sql": "DELETE FROM orders WHERE id = 12"}
        assert here.mcp("change_database", **asked)["id"] == 3
        here.url = there.url
        assert here.mcp("change_database", **asked)["id"] == 3
        world.idle()
        for each in replicas:
            world.replicas.kill(each)
        here.url = world.replicas.start()[0].url
        world.approve(card(world, 1))
        assert here.get(1, 60).json()["status"] == "applied"
        assert [here.change(key="deploy-7").json()[name] for name in ("id", "status")] == [1, "applied"]
        assert (len(cards(world)), world.balances()) == (3, [110, 200, 300])
    assert not any("fe_" in each.log.read_text() for each in world.replicas.all)


def test_waiting_callers_and_a_tool_that_hangs_keep_nobody_from_deciding(small_world, waiters):
    world, gate = small_world.start(API), threading.Event()
    program = Program(world)
    first, second, third = (program.change().json()["id"] for _ in range(3))
    world.approvals.tools["table_sizes"].run = lambda _, run=world.approvals.tools["table_sizes"].run: (
        gate.wait(60) and run(_)
    )

    with ThreadPoolExecutor(120) as pool:
        waiting = [pool.submit(program.get, first, 60) for _ in range(80)]
        stuck = [pool.submit(program.call, "table_sizes", database="shop") for _ in range(36)]
        world.until(lambda: len(waiters) == 80 and world.audit("query"))
        assert program.cancel(second).json()["status"] == "cancelled"
        world.approve(card(world, first))
        assert {each.result().json()["status"] for each in waiting} == {"applied"}
        assert not any(each.done() for each in stuck)
        gate.set()
        assert {each.result().status_code for each in stuck} == {200}

        left_waiting = pool.submit(program.get, third, 60)
        world.until(lambda: len(waiters) > 80)
        world.stop()
        assert left_waiting.result(10).json()["status"] == "pending"


def test_limits_and_bad_input_are_refused_with_their_cause_as_the_document_says(small_world):
    limits = "[limits]\nmessage_characters = 200\nqueued_per_person = 1\napi_calls_per_minute = 25\n"
    world = small_world.start(f'{API}{limits}[[approvals.rules]]\ntable = "orders"\ndeny = true')
    program = Program(world)
    document = program.send("GET", "/api/v1/openapi.json").json()
    body = document["paths"]["/api/v1/calls"]["post"]["requestBody"]["content"]["application/json"]["schema"]
    calls = jsonschema.Draft202012Validator({**body, "components": document["components"]})
    assert calls.is_valid({"tool": "query_database", "arguments": {"database": "shop", "sql": "SELECT 1"}})
    assert not calls.is_valid({"tool": "query_database", "arguments": {"database": "shop"}})

    def post(content):
        return program.send("POST", "/api/v1/calls", content=content)

    answers = [
        (program.query("SELECT 1"), 200, "result"),
        (post(b'\xef\xbb\xbf{"tool": "table_sizes", "arguments": {"database": "shop"}}'), 200, "result"),
        (post(b"{"), 400, "JSON"),
        (post(b'{"tool": "x", "args": {}}'), 400, "args"),
        (post(b" " * 2_000_001), 413, "2,000,000"),
        (post(iter([b" " * 1_000_001] * 2)), 413, "2,000,000"),
        (program.query(f"SELECT '{'x' * 200}'"), 413, "message_characters"),
        (program.call("query_databse"), 404, "query_database"),
        (program.call("query_database", database="shop"), 422, "sql"),
        (program.query("SELECT * FROM missing"), 422, "missing"),
        (program.query(ADD_TEN), 422, ""),
        (program.change("DELETE FROM orders"), 403, "Policy forbids"),
        (program.change(key="k" * 256), 400, "255"),
        (program.change(), 202, "pending"),
        (program.change(), 429, "queued_per_person"),
    ]

    for response, status, cause in answers:
        assert (response.status_code, cause in response.text) == (status, True), response.text
        conforms(document, "/api/v1/calls", "post", response)
    conforms(document, "/api/v1/requests/{id}", "get", program.get(1))
    conforms(document, "/api/v1/tools", "get", program.tools())
    assert [program.get(*each).status_code for each in ((1, -1), (1, "nan"), ("one",), ("9" * 30,))] == [
        400,
        400,
        404,
        404,
    ]
    assert program.send("GET", "/api/v1/calls").status_code == 405
    *allowed, refused = (program.tools() for _ in range(3))
    assert ({each.status_code for each in allowed}, refusal(refused)) == ({200}, (429, "too_many"))
    assert 0 < int(refused.headers["Retry-After"]) <= 61
    assert Program(world, by=world.bystander).tools().status_code == 200
    assert world.balances() == [100, 200, 300]


def test_a_change_in_batches_is_waited_for_to_its_end(small_world):
    world = small_world.start(API)
    program, sql = Program(world), "UPDATE customers SET balance = balance + 1"

    world.approve(card(world, program.call("change_in_batches", database="shop", sql=sql).json()["id"]))

    assert (program.get(1, 60).json()["status"], world.balances()) == ("applied", [101, 201, 301])


def test_one_persons_open_calls_and_tokens_are_capped(small_world, waiters, monkeypatch):
    monkeypatch.setattr(service, "_OPEN_FOR_A_PERSON", 1)
    monkeypatch.setattr(tokens, "_MOST_FOR_A_PERSON", 1)
    world = small_world.start(API)
    program, other = Program(world), Program(world, by=world.bystander)
    assert "fe_" not in say(world, "token new second")
    shown = card(world, program.change().json()["id"])

    with ThreadPoolExecutor() as pool:
        pool.submit(program.get, 1, 60)
        world.until(lambda: waiters)
        assert (refusal(program.tools()), other.tools().status_code) == ((429, "too_many"), 200)
        world.approve(shown)

    assert program.tools().status_code == 200


def test_a_silent_connection_is_closed_but_not_one_that_waits_and_nothing_is_redirected(small_world, monkeypatch):
    monkeypatch.setattr(server, "_IDLE_CONNECTION_SECONDS", 1)
    world = small_world.start(API)
    program, address = Program(world), urlsplit(world.url)
    unfinished = (b"", b"GET /hea", b"POST /slack/events HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\nhalf")
    connections = [socket.create_connection((address.hostname, address.port), 30) for _ in unfinished]
    for connection, sent in zip(connections, unfinished, strict=True):
        connection.sendall(sent)

    assert program.get(program.change().json()["id"], 1.5).json()["status"] == "pending"

    for connection in connections:
        with connection:
            assert connection.recv(1) == b""
    assert program.send("GET", "/healthz/").status_code == 404
    assert program.send("POST", "/mcp/", json={"jsonrpc": "2.0", "id": 1, "method": "tools/list"}).status_code == 200
