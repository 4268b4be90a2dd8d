"""/mcp, through two publishers' clients and by hand."""

import asyncio
import json
import threading

import httpx2
import pytest
from chuk_mcp.protocol.messages import send_initialize, send_tools_call, send_tools_list
from chuk_mcp.transports.http import StreamableHTTPParameters, http_client
from mcp import Client
from mcp.client.streamable_http import streamable_http_client
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from foureyes.api import mcp_server
from tests.scenarios.api.support import ADD_TEN, API, Program, card, cards

CHANGE = {"database": "shop", "sql": ADD_TEN, "reason": "A refund"}
MORE_TOOLS = """
[tools]
modules = ["mine.py"]
users = { table_sizes = ["U0APPROVER"] }
[runbooks.credit]
database = "shop"
description = "Add credit."
sql = "UPDATE customers SET balance = balance + :amount WHERE id = 2"
parameters = { amount = "integer" }
"""
MINE = '''
from foureyes_tools import read_only

@read_only
def ping(host: str) -> str:
    """Answer."""
    return f"{host} answers"
'''


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_the_sdks_client_gets_a_change_edited_approved_and_applied(small_world, mode):
    (small_world.folder / "mine.py").write_text(MINE)
    world = small_world.start(API + MORE_TOOLS, model=False, socket=mode == "auto")
    headers, better = {"Authorization": f"Bearer {Program(world, 'laptop').token}"}, ADD_TEN.replace("10", "5")

    def decide(number):
        assert all(each in card(world, number).text for each in ("MCP", "laptop"))
        world.edit(card(world, number), sql=better)
        world.approve(card(world, number), by=world.second)

    async def agent():
        async with (
            httpx2.AsyncClient(headers=headers, timeout=90) as http,
            Client(streamable_http_client(f"{world.url}/mcp", http_client=http), mode=mode) as client,
        ):

            async def call(tool, **arguments):
                return (await client.call_tool(tool, arguments)).structured_content

            assert (client.protocol_version in HANDSHAKE_PROTOCOL_VERSIONS) == (mode == "legacy")
            tools = {each.name: each.annotations for each in (await client.list_tools()).tools}
            hints = {name: (each.read_only_hint, each.destructive_hint) for name, each in tools.items()}
            assert hints["ping"] == hints["query_database"] == hints["get_request"] == (True, False)
            assert hints["credit"] == hints["change_database"] == (False, True)
            assert hints["cancel_request"] == (False, False)
            assert not {"table_sizes", "ask_human"} & set(tools)
            assert (await call("ping", host="db"))["result"]["text"] == "db answers"
            read = await call("query_database", database="shop", sql="SELECT balance FROM customers WHERE id = 1")
            assert read["result"]["rows"] == [["100"]]
            assert (await client.call_tool("table_sizes", {"database": "shop"})).is_error

            asked = await call("change_database", **CHANGE)
            assert (asked["status"], "get_request" in asked["next"]) == ("pending", True)
            ended, _ = await asyncio.gather(call("get_request", id=asked["id"]), asyncio.to_thread(decide, asked["id"]))
            assert (ended["status"], ended["statement"], ended["edited_by"]) == ("applied", better, "U0APPROVER")
            assert (await call("cancel_request", id=(await call("credit", amount=3))["id"]))["status"] == "cancelled"

    asyncio.run(agent())
    assert world.balances() == [105, 200, 300]


def test_another_publishers_client_gets_a_change_approved_and_applied(small_world):
    world = small_world.start(API, model=False)
    server = StreamableHTTPParameters(url=f"{world.url}/mcp", bearer_token=Program(world).token)

    async def agent():
        async with http_client(server) as streams:

            async def call(tool, **arguments):
                return json.loads((await send_tools_call(*streams, tool, arguments)).content[0]["text"])

            assert (await send_initialize(*streams)).serverInfo.name == "foureyes"
            assert "change_database" in {each.name for each in (await send_tools_list(*streams)).tools}
            number = (await call("change_database", **CHANGE))["id"]
            await asyncio.to_thread(lambda: world.approve(card(world, number)))
            return await call("get_request", id=number, wait=30)

    assert asyncio.run(agent())["status"] == "applied"
    assert world.balances() == [110, 200, 300]


def test_a_retried_call_makes_no_second_request_until_the_agent_has_fetched_the_outcome(small_world):
    world = small_world.start(f'{API}[[approvals.rules]]\ntable = "customers"\nmax_rows = 1\nrequired = 0')
    agent, everyone = Program(world), {**CHANGE, "sql": "UPDATE customers SET balance = 0"}

    assert [agent.mcp("change_database", **everyone)["id"] for _ in range(2)] == [1, 1]
    world.reject(card(world, 1), "Only the first")
    assert [agent.mcp("change_database", **everyone)[name] for name in ("id", "outcome")] == [1, "Only the first"]

    assert [agent.mcp("change_database", **CHANGE)["id"] for _ in range(2)] == [2, 2]
    world.idle()
    assert (agent.mcp("change_database", **CHANGE)["repeated"], world.balances()) == (True, [110, 200, 300])
    assert agent.mcp("get_request", id=2)["status"] == "applied"
    assert agent.mcp("get_request", id=agent.mcp("change_database", **CHANGE)["id"])["id"] == 3
    world.idle()
    assert (len(cards(world)), world.balances()) == (3, [120, 200, 300])


def test_a_slow_preview_goes_on_while_the_agent_is_told_to_call_again(small_world, monkeypatch):
    world, gate = small_world.start(API), threading.Event()
    agent, tool = Program(world), world.approvals.tools["change_database"]
    monkeypatch.setattr(tool, "preview", lambda given, preview=tool.preview: gate.wait(60) and preview(given))
    calls = [CHANGE, {**CHANGE, "sql": "DELETE FROM missing"}]

    with monkeypatch.context() as impatient:
        impatient.setattr(mcp_server, "PREVIEW_SECONDS", 0.01)
        assert {agent.mcp("change_database", **each)["status"] for each in calls * 2} == {"previewing"}
    gate.set()

    good, bad = (agent.mcp("change_database", **each) for each in calls)
    assert (card(world, good["id"]), bad["error"]) == (*cards(world), "refused")
    assert len(world.audit("refusal")) == 1


def test_it_keeps_no_session_checks_origin_and_spares_the_agents_context(small_world):
    agent = Program(small_world.start(API))
    origins = (None, "http://localhost:6274", "https://evil.example", "http://localhost.evil.example", "null")

    answers = [agent.rpc("tools/list", {"Origin": each} if each else {}) for each in origins]

    assert [each.status_code for each in answers] == [200, 200, 403, 403, 403]
    hello = {"protocolVersion": "2025-03-26", "capabilities": {}, "clientInfo": {"name": "old", "version": "1"}}
    handshake = agent.rpc("initialize", {"Host": "foureyes.example.com"}, **hello)
    assert handshake.json()["result"]["protocolVersion"] == "2025-03-26"
    assert "mcp-session-id" not in handshake.headers
    assert agent.mcp("get_request", id="first")["error"] == "bad_arguments"
    many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 9000) SELECT i, i FROM n"
    found = agent.mcp("query_database", database="shop", sql=many)["result"]
    assert 100 < len(found["rows"]) < found["row_count"] == len(agent.query(many).json()["result"]["rows"]) == 9000
    assert found["cut"]
