"""Settings that hold back an outside tool, by a name that its server may not have."""

import tomllib
from pathlib import Path

import pytest

from foureyes.settings.loading import parse
from foureyes.toolbox.servers import AllTools
from foureyes_tools import Approved, ToolError
from tests.bot.setup.support import SETTINGS
from tests.bot.setup.test_outside import SHOP
from tests.support.mcp_server import TOOLS, Tickets, plain, port, url_of


@pytest.mark.parametrize(
    "guard",
    [
        '[[approvals.rules]]\ntool = "{}"\ndeny = true',
        '[tools]\ndisabled = ["{}"]',
        '[tools.users]\n{} = "U01"',
    ],
)
def test_no_tool_of_a_server_runs_while_a_guard_names_one_that_it_lacks(tmp_path, guard):
    tickets, arguments = Tickets(tmp_path).offer([*TOOLS, plain("purge")]), {"title": "a"}
    with port() as listener, tickets.over_http(listener):
        server = f'[mcp_servers.t]\nurl = "{url_of(listener)}"\nread_only = "search"\ntools = ["search", "create"]\n'
        settings = parse(tomllib.loads(SETTINGS + server + guard.format("t_purge")), Path("foureyes.toml"), SHOP)
        tools = AllTools({}, (), settings, tmp_path)
        with tools.connected(30):
            # A tool that `tools` leaves out is no misspelling.
            approved = Approved("key", tools["t_create"].preview(arguments))

            tickets.offer([*TOOLS, plain("purge_all")])
            with pytest.raises(ToolError, match="there is no t_purge"):
                tools["t_create"].run(approved, arguments)
            with pytest.raises(ToolError, match="there is no t_purge"):
                tools["t_search"].run(arguments)
            assert tickets.calls == []

            tickets.offer([*TOOLS, plain("purge")])
            assert tools["t_search"].run(arguments).text == "search did a"
