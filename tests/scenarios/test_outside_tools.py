"""`[mcp_servers]` through Bolt, with real servers."""

import json
import signal
import sys
from contextlib import closing, suppress

import psutil
import pytest
from jsonschema import Draft202012Validator

from foureyes import app
from tests.scenarios.api.support import Program, card
from tests.support.mcp_server import COMMAND, CREATE, TOOLS, Tickets, plain, port, url_of
from tests.support.model import call
from tests.support.processes import Fleet
from tests.support.search import FakeSearch
from tests.support.world import OPS

TOKEN = "the-servers-own-token"


@pytest.fixture
def tickets(tmp_path, monkeypatch):
    monkeypatch.setenv("TICKETS_TOKEN", TOKEN)
    made = Tickets(tmp_path).offer()
    made.token = TOKEN
    return made


@pytest.fixture
def listener():
    with port() as made:
        yield made


def by_url(listener, more=""):
    return f"""
    sql.retry_for = "100ms"
    api.users = ["U0REQUESTER"]
    [mcp_servers.tickets]
    url = "{url_of(listener)}"
    headers.Authorization = "Bearer ${{TICKETS_TOKEN}}"
    read_only = ["search"]
    {more}
    """


def offered(world):
    return {each["function"]["name"] for each in world.model.requests[-1]["tools"]}


def test_a_childs_tool_is_edited_and_runs_once_while_another_server_hangs(small_world, tickets, monkeypatch):
    monkeypatch.setattr(app, "_WAIT_FOR_MCP_SERVERS", 0.1)
    before = set(psutil.Process().children())
    with FakeSearch() as search:
        world = small_world.start(
            f"""
            mcp_servers.tickets = {{ command = {json.dumps(COMMAND)}, read_only = ["search"] }}
            mcp_servers.silent.command = {json.dumps([sys.executable, "-c", "import sys; sys.stdin.read()"])}
            """,
            search=search,
        )
        world.until(lambda: "tickets_create" in set(world.approvals.tools))
        asked = call("tickets_create", title="Disk", hours=3, labels=["ops"])
        world.model.script(call("tickets_search", title="disk"), asked)
        thread = world.mention("open a ticket unless there is one")

        assert world.results_seen() == ["search did disk"] and len(tickets.calls) == 1
        assert list(world.edit(thread.card, owner='{"id": "me"}')) == ["owner"]
        edits = {"hours": "", "priority": "high", "dry-run": "no", "owner": '{"id": 4}'}
        assert world.submit(world.approver, edits) == {}
        world.model.script(call("search_web", query="disk"))
        done = world.approve(thread.card, by=world.second)

    sent = {"title": "Disk", "labels": ["ops"], "priority": "high", "dry-run": False, "owner": {"id": 4}}
    assert tickets.calls[1:] == [["create", sent]]
    assert "create did Disk" in done.text and "Undo" not in done.buttons
    assert "Continue" in thread.card.buttons and search.queries == []
    assert "silent does not answer" in world.mention("call silent_x a=1").text
    children = set(psutil.Process().children()) - before
    world.stop()
    assert len(children) == 2 and not any(each.is_running() for each in children)


def test_a_card_outlasts_a_restart_with_its_server_down_and_then_a_new_schema(small_world, tickets, listener):
    number, settings = listener.getsockname()[1], by_url(listener)
    with tickets.over_http(listener):
        world = small_world.start(settings)
        thread = world.mention("call tickets_create title=Disk full dry-run=yes hours= priority=low")
        world.stop()

    with port(number) as again:
        world.start(settings)
        assert world.status(world.approve(thread.card)) == "pending" and "be reached" in thread.card.text
        world.click(world.approver, thread.card, "Edit")
        assert "nothing that can be edited" in world.approver.modal.text
        world.approver.close_modal()
        renamed = plain("create", title={"type": "string"}, priority={"enum": ["low"]}, team={"type": "string"})
        renamed["inputSchema"]["required"] = ["team"]
        with tickets.offer([renamed]).over_http(again):
            assert "has changed" in world.approve(thread.card).text
            assert "need an edit" in world.approve(thread.card).text
            assert world.edit(thread.card, team="ops") == {} and tickets.calls == []
            world.approve(thread.card, by=world.second)

    assert tickets.calls == [["create", {"title": "Disk full", "priority": "low", "team": "ops"}]]


def test_a_call_whose_end_is_not_known_is_reported_so_and_never_sent_again(small_world, tickets, listener):
    with tickets.over_http(listener):
        world = small_world.start(by_url(listener, 'timeout = "2s"'))
        threads = [world.mention(f"call tickets_create title={title}") for title in ("hang", "fail", "break")]
        shown = [world.approve(each.card) for each in threads]

    assert [each["title"] for _, each in tickets.calls] == ["hang", "fail", "break"]
    assert [each["status"] for each in world.audit("outcome")] == ["unknown"] * 3
    assert "<!channel> the disk is full" in shown[1].text and "<!channel>" not in threads[1].last.fallback
    assert TOKEN not in world.slack.transcript() + json.dumps(world.audit())


def test_the_card_of_a_long_error_keeps_its_cause_and_the_advice(small_world, tickets, listener):
    with tickets.over_http(listener):
        world = small_world.start(by_url(listener))
        shown = world.approve(world.mention("call tickets_create title=trace").card)

    assert world.status(shown) == "unknown"
    assert all(each in shown.text for each in ("Traceback", "KeyError: project", "before you ask again"))


@pytest.mark.parametrize("arguments", [{}, {"hours": 3.0}], ids=str)
def test_edit_opens_with_no_arguments_or_values_that_slack_refuses(small_world, tickets, listener, arguments):
    due = {"type": "string", "format": "date", "default": "today"}
    create = plain("create", title={"type": "string"}, hours={"type": "integer"}, due=due)
    with tickets.offer([create, plain("search")]).over_http(listener):
        world = small_world.start(by_url(listener))
        world.model.script(call("tickets_create", **arguments), "Opened.")
        thread = world.mention("open one")
        assert world.edit(thread.card, title="Disk") == {}
        world.approve(thread.card, by=world.second)

    assert tickets.calls == [["create", {**arguments, "title": "Disk"}]]


def test_a_number_that_no_checkpoint_can_hold_is_refused_to_the_model(small_world, tickets, listener):
    with tickets.offer([plain("create", id={"type": "integer"}), plain("search")]).over_http(listener):
        world = small_world.start(by_url(listener))
        world.model.script(call("tickets_create", id=2**70), "It is too large.")
        thread = world.mention("open one")

    assert "too large" in world.results_seen()[0] and not thread.cards


def test_a_secret_stays_hidden_when_it_is_escaped_part_of_an_address_or_in_a_schema(small_world, tickets, monkeypatch):
    monkeypatch.setenv("PEM", 'first"line\nsecond-liné')
    monkeypatch.setenv("DATABASE", "postgresql://app:hunter%2F2@127.0.0.1/db")
    told = {"type": "string", "default": TOKEN, "examples": [TOKEN], "description": "As hunter/2 or written-out."}
    tickets.offer([plain("environment", key=told)])
    world = small_world.start(
        f"""
        [mcp_servers.tickets]
        command = {json.dumps(COMMAND)}
        read_only = ["environment"]
        env = {{ A = "${{PEM}}", B = "${{DATABASE}}", C = "${{TICKETS_TOKEN}}", D = "mysql://app:written-out@db/x" }}
        """
    )
    world.until(lambda: "tickets_environment" in set(world.approvals.tools))
    world.model.script(call("tickets_environment"), "Seen.")
    world.mention("what does it have?")

    sent = json.dumps(world.model.requests)
    assert json.loads(world.results_seen()[0])["D"] == "mysql://app:[hidden]@db/x"
    assert [each for each in ("second-lin", "hunter", "written-out", TOKEN) if each in sent] == []


def test_a_call_in_flight_when_the_bot_is_killed_is_not_sent_again(new_store, new_database, tickets):
    def has_ended(pid):
        with suppress(psutil.NoSuchProcess):
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        return True

    (tickets.folder / ".env").write_text(f"ITS_TOKEN={TOKEN}")
    servers = {"tickets": {"command": COMMAND, "env": {"TOKEN": "${ITS_TOKEN}"}}}
    with closing(Fleet(tickets.folder, new_store("sqlite"), new_database("sqlite"))) as world:
        (first,) = world.prepare(mcp_servers=servers, log={"level": "debug"}).replicas.start()
        world.until(lambda: first.logged("mcp_server_up"))
        thread = world.ask("call tickets_create title=hang")
        world.approve(thread.card)
        world.until(lambda: tickets.calls)
        orphan = tickets.pid
        world.replicas.kill(first)
        (second,) = world.replicas.start()
        world.until(lambda: "Outcome unknown." in thread.card.text and second.logged("mcp_server_up"))
        second.signal(signal.SIGTERM)

        assert second.exit_code() == 0 and has_ended(tickets.pid) and world.until(lambda: has_ended(orphan))
    assert len(tickets.calls) == 1 and TOKEN not in first.log.read_text() + second.log.read_text()


def test_rules_users_and_freeze_hold_for_a_server_that_comes_up_later(small_world, tickets, listener):
    more = """
    users = ["U0REQUESTER"]
    [[approvals.rules]]
    tool = "tickets_search"
    [[approvals.rules]]
    tool = "tickets_environment"
    deny = true
    [[approvals.rules]]
    tool = "tickets_create"
    required = 0
    """
    world = small_world.start(by_url(listener, more))
    with tickets.over_http(listener):
        world.until(lambda: "tickets_create" in set(world.approvals.tools))
        world.model.script("Hello.")
        world.mention("hello", by=world.bystander)
        assert "tickets_create" not in offered(world)
        assert "not use" in world.mention("call tickets_search title=a", by=world.bystander).text
        assert "(rule 2)" in world.mention("call tickets_environment").text
        assert [each["tool"] for each in world.audit("refusal")] == ["tickets_search", "tickets_environment"]

        read = world.mention("call tickets_search title=a")
        paged = plain("search", title={"type": "string"}, page={"type": "integer"})
        tickets.offer([CREATE, paged, plain("environment")])
        assert "has changed" in world.approve(read.card).text

        world.after(lambda: world.requester.command(OPS, "call tickets_create"))
        write = world.opening(lambda: world.requester.submit({"title": "From the form"}))
        world.command("freeze", by=world.approver)
        world.approve(write.card)
        assert tickets.calls == []
        world.approve(read.card)
        world.command("unfreeze", by=world.approver)
        world.approve(write.card)

    assert tickets.calls == [["search", {"title": "a"}], ["create", {"title": "From the form"}]]


def test_our_own_door_offers_them_and_no_name_hides_another(small_world, tickets, listener):
    others = "\n".join(
        f'[mcp_servers.{name}]\nurl = "{url_of(listener)}"\nheaders.Authorization = "Bearer {TOKEN}"\ntools = {only}'
        for name, only in (("get", ["weather", "request"]), ("tickets_old", ["search"]))
    )
    with tickets.offer([*TOOLS, *map(plain, ["weather", "request", "old_search"])]).over_http(listener):
        world = small_world.start(by_url(listener, others))
        program, tools = Program(world), world.approvals.tools
        document = program.send("GET", "/api/v1/openapi.json").json()
        fits = Draft202012Validator({**document, "$ref": "#/components/schemas/call.tickets_create"}).is_valid
        names = [each["name"] for each in program.rpc("tools/list").json()["result"]["tools"]]

        assert len(names) == len(set(names)) and tools["get_weather"].risk == "read"
        assert [len(each.tools) for each in tools.servers.values()] == [6, 2, 1]
        assert all(name in names for each in tools.servers.values() for name in each.tools)
        assert tools["tickets_old_search"].their_name == "search"
        assert fits({"tool": "tickets_create", "arguments": {"title": "a", "owner": {"id": 1, "boss": {"id": 2}}}})
        assert not fits({"tool": "tickets_create", "arguments": {"title": "a", "owner": {"id": 1, "boss": {}}}})
        assert program.call("tickets_search", title="a").json()["result"]["text"] == "search did a"
        assert program.call("tickets_create", titel="a").status_code in (400, 422)
        first, again = (program.call("tickets_create", key="k", title="b").json()["id"] for _ in range(2))
        world.idle()
        world.approve(card(world, first))

    assert first == again and program.get(first).json()["outcome"] == "create did b"
    assert tickets.calls == [["search", {"title": "a"}], ["create", {"title": "b"}]]
