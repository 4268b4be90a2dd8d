"""Real MCP servers, over stdio and loopback HTTP."""

import json
import os
import re
import signal
import sys
from concurrent.futures import ThreadPoolExecutor, as_completed
from contextlib import contextmanager

import psutil
import pytest

from foureyes_tools import Approved, Drifted, OutcomeUnknown, ToolError, Unavailable
from foureyes_tools.outside import connection, transports
from foureyes_tools.outside.server import Options, Server
from foureyes_tools.outside.transports import Address
from tests.support.mcp_server import COMMAND, CREATE, Tickets, plain, port, url_of

TOKEN = "the-servers-own-token"


@contextmanager
def client(address, **options):
    server = Server("t", address, Options(read_only=["search", "environment"], **options), "t_taken".__eq__)
    try:
        yield server
    finally:
        server.connection.close()


def run(server, **arguments):
    tool = server.present("t_create")
    return tool.run(Approved("key", tool.preview(arguments)), arguments).summary


@pytest.fixture
def tickets(tmp_path):
    return Tickets(tmp_path).offer()


@pytest.fixture
def served(tickets):
    tickets.token, listener = TOKEN, port()
    address = Address(url=url_of(listener), headers={"Authorization": f"Bearer {TOKEN}"}, secrets=[TOKEN])
    with tickets.over_http(listener, json_response=True):
        yield address


def test_results_become_text_and_only_a_refusal_says_that_nothing_ran(tickets, served, monkeypatch):
    with client(served, max_characters=200) as server:
        assert run(server, title="mixed").split("\n") == [
            "a\ufffdb",
            "[Content of the type image/png is left out.]",
            "[A link to log: file:///log]",
            "inside",
        ]
        assert run(server, title="structured") == '{"id": 7}'
        assert run(server, title="long") == "x" * 200 + "\n[Cut after 200 of 1,500,000 characters.]"
        monkeypatch.setattr(transports, "LARGEST_MESSAGE", 2**20)
        failures = {
            "refuse": (ToolError, "No such project"),
            "fail": (OutcomeUnknown, "the disk is full"),
            "mute": (OutcomeUnknown, "gave no reason"),
            "break": (OutcomeUnknown, r"Bad token \[hidden\]"),
            "long": (OutcomeUnknown, "over 1 MB"),
        }
        for title, (kind, words) in failures.items():
            with pytest.raises(kind, match=words):
                run(server, title=title)
        with pytest.raises(ToolError, match="the disk is full"):
            server.tools["t_search"].run({"title": "fail"})

    assert [each["title"] for _, each in tickets.calls] == ["mixed", "structured", "long", *failures, "fail"]


def test_every_page_is_listed_and_odd_names_stay_apart(tickets, served):
    names = ["a.b", "a_b", "files/read", "查询", "删除", "x" * 90 + "1", "x" * 90 + "2", "taken"]
    tickets.offer([*map(plain, names), CREATE, plain("broken", x={"$ref": "#/nowhere"})])
    with client(served) as server:
        server.connection.refresh()
        for tool in server.tools.values():
            if tool.their_name in names:
                tool.run(Approved("key", tool.preview({})), {})

    assert [name for name, _ in tickets.calls] == names
    assert all(re.fullmatch(r"t_[\w-]{1,62}", name, re.ASCII) for name in server.tools)
    assert server.tools["t_a_b"].their_name == "a_b" and "t_files_read" in server.tools
    assert "t_taken" not in server.tools and list(server.unusable) == ["broken"]
    assert server.tools["t_create"].risk == "high", "its own hint says that it only reads"


def test_nothing_is_sent_after_the_tool_has_changed_or_the_permission_has_gone(tickets, served):
    def withdrawn():
        raise PermissionError

    with client(served) as server:
        tool, arguments = server.present("t_create"), {"title": "a"}
        shown = tool.preview(arguments)
        with pytest.raises(PermissionError):
            tool.run(Approved("key", shown, confirm=withdrawn), arguments)
        for changed in ({**CREATE, "description": "Close all."}, plain("create", title={"type": "string"})):
            tickets.offer([changed])
            with pytest.raises(Drifted):
                tool.run(Approved("key", shown), arguments)

    assert tickets.calls == []


@pytest.mark.parametrize("legacy", [False, True])
def test_a_url_that_is_down_comes_up_loses_a_reply_and_restarts(tickets, legacy):
    tickets.legacy, listener = legacy, port()
    number = listener.getsockname()[1]
    with client(Address(url=url_of(listener))) as server, ThreadPoolExecutor() as pool:
        with pytest.raises(Unavailable, match="cannot be reached"):
            run(server, title="down")
        with tickets.over_http(listener):
            assert run(server, title="up") == "create did up"
            lost = pool.submit(run, server, title="hang")
            while len(tickets.calls) < 2 and not lost.done():
                server.connection.refresh()
        with tickets.over_http(port(number)):
            assert isinstance(lost.exception(), OutcomeUnknown)
            assert run(server, title="back") == "create did back"

    assert [each["title"] for _, each in tickets.calls] == ["up", "hang", "back"]


def test_a_wrong_token_is_named_and_a_server_that_hangs_holds_few_callers(tickets, served, monkeypatch):
    with client(Address(url=served.url)) as server, pytest.raises(Unavailable, match="HTTP 401"):
        server.connection.refresh()

    monkeypatch.setattr(connection, "MOST_CALLERS", 2)
    with ThreadPoolExecutor(3) as pool, client(served) as server:
        server.connection.refresh()
        hanging = [pool.submit(server.connection.call, "create", {"title": "hang"}) for _ in range(3)]
        assert isinstance(next(as_completed(hanging)).exception(), Unavailable)

    assert sum(isinstance(each.exception(), OutcomeUnknown) for each in hanging) == 2


def test_a_child_gets_only_its_own_variables_and_is_replaced_when_it_dies_floods_or_hangs(tickets, monkeypatch):
    monkeypatch.setenv("SLACK_BOT_TOKEN", "xoxb-ours")
    monkeypatch.setenv("BANK_URL", "mysql://ours")
    address = Address(COMMAND, tickets.folder, {"TOKEN": TOKEN}, secrets=[TOKEN])
    with client(address, timeout=1.5) as server:
        seen = json.loads(server.present("t_environment").run({}).text)
        assert seen["TOKEN"] == "[hidden]" and not {"SLACK_BOT_TOKEN", "BANK_URL"} & set(seen)

        with pytest.raises(OutcomeUnknown, match="reply was lost"):
            run(server, title="exit")
        with pytest.raises(OutcomeUnknown, match="did not answer"):
            run(server, title="hang")
        assert len(run(server, title="long")) > 20_000
        monkeypatch.setattr(transports, "LARGEST_MESSAGE", 2**20)
        with pytest.raises(OutcomeUnknown, match="over 1 MB"):
            run(server, title="long")
        assert run(server, title="蓝") == "create did 蓝"
        stopped = tickets.pid
        os.kill(stopped, signal.SIGSTOP)
        with pytest.raises(Unavailable, match="does not answer"):
            run(server, title="unheard")
        assert run(server, title="back") == "create did back"

    assert [each.get("title") for _, each in tickets.calls] == [None, "exit", "hang", "long", "long", "蓝", "back"]
    assert not psutil.pid_exists(stopped) and not psutil.pid_exists(tickets.pid)


@pytest.mark.parametrize(
    ("command", "words"),
    [(["./missing"], "could not be started"), ([sys.executable, "-c", "exit('No module')"], "has exited")],
)
def test_a_command_that_does_not_start_says_why(tmp_path, command, words):
    with client(Address(command, tmp_path)) as server, pytest.raises(Unavailable, match=words):
        server.connection.refresh()
