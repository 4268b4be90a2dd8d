"""The settings of MCP servers, and what the doctor says of them and of the web search."""

import json
import sys
import tomllib
from pathlib import Path

import pytest

from foureyes.settings import SettingsError
from foureyes.settings.loading import parse
from tests.bot.setup.support import ROOT, SETTINGS
from tests.support.mcp_server import TOOLS, Tickets, plain, port, url_of
from tests.support.search import FakeSearch

SHOP = {"FOUREYES_DATABASES__SHOP__URL": "sqlite:///shop.db"}


def servers(text):
    return parse(tomllib.loads(SETTINGS + text), Path("foureyes.toml"), SHOP).mcp_servers


@pytest.mark.parametrize(
    ("written", "words"),
    [
        ("read_only = ['a']", "either command or url"),
        ("command = 'python server.py'", "as a list"),
        ("command = ['a', '${KEY}']", "use env"),
        ("command = ['a']\nheaders.Authorization = 'hunter2'", "headers are for a url"),
        ("url = 'hunter2.example/mcp'", "must start with https"),
        ("url = 'https://a.example'\nheaders.Key = '${UNSET}'", "needs UNSET"),
        ("url = 'https://a.example'\nheaders.Key = 'hunter2…'", "stray character"),
        ("url = 'https://a.example'\nreadonly = ['a']", "Did you mean read_only"),
    ],
)
def test_a_mistake_is_named_and_no_value_is_quoted(written, words):
    with pytest.raises(SettingsError, match=words) as raised:
        servers(f"[mcp_servers.t]\n{written}")["t"].filled_in("t", {})

    assert "hunter2" not in str(raised.value)


def test_the_example_in_the_docs_takes_its_secrets_from_the_environment():
    example = (ROOT / "docs/outside-tools.md").read_text().split("```")[1].removeprefix("toml")
    wiki, environment = servers(example)["wiki"], {"WIKI_TOKEN": "hunter2"}

    assert wiki.filled_in("wiki", environment).headers == {"Authorization": "Bearer hunter2"}
    assert wiki.secrets(environment) == {"hunter2"}


def test_a_server_is_another_if_it_leads_elsewhere_and_not_for_a_new_key():
    def identity(written, **environment):
        server = servers(f"[mcp_servers.t]\n{written}")["t"]
        return server.identity(server.filled_in("t", environment))

    child, url = "command = ['a']\nenv = {{SITE = '{}', API_KEY = '{}'}}".format, "url = '${AT}'"
    assert identity(child("test", "old")) == identity(child("test", "new")) != identity(child("live", "old"))
    keyed = [identity(url, AT=each) for each in ("https://me:old@a.example?key=old", "https://a.example/new")]
    assert keyed[0] == keyed[1] != identity(url, AT="https://b.example/new")


def test_the_doctor_lists_the_tools_and_finds_what_is_down_or_misspelt(install):
    tickets = Tickets(install.folder).offer([*TOOLS, plain("broken", x={"type": "int"})])
    failing = [sys.executable, "-c", "import os; exit('Wrong key ' + os.environ['KEY'])"]
    with port() as listener, tickets.over_http(listener), FakeSearch() as search:
        more = f"""
        [mcp_servers.tickets]
        url = "{url_of(listener)}"
        read_only = ["search", "enviroment"]
        [mcp_servers.failing]
        command = {json.dumps(failing)}
        env.KEY = "${{FAILING_KEY}}"
        [search]
        base_url = "{search.origin}"
        [[approvals.rules]]
        tool = "tickets_craete"
        """
        report = install.doctor(more=more, FAILING_KEY="hunter2", TAVILY_API_KEY="tvly-wrong")

    expected = ["Did you mean environment?", "Did you mean tickets_create?", "Wrong key [hidden]", "TAVILY_API_KEY"]
    assert [words in each for words, each in zip(expected, report.failures, strict=True)] == [True] * 4, report.text
    assert "Run at once: tickets_search." in report.at("ok") and "broken" in report.at("warn")[0]
    assert tickets.calls == []
