import re
import tomllib
from pathlib import Path

from slack_sdk import WebClient

from foureyes.playground import cast
from foureyes.playground.standin import StandIn
from foureyes.settings.loading import parse

SETTINGS = """
[databases.shop]
url = "sqlite:///shop.db"
users = ["S0STAFF", "U0LEAD"]
channels = ["C0SHOP", "G0PRIVATE"]
approvals_channel = "C0SHOPCARDS"
[databases.billing]
url = "sqlite:///billing.db"
users = ["everyone"]
[approvals]
channel = "C0CARDS"
approvers = ["U0LEAD", "S0DBAS"]
[[approvals.rules]]
kind = "delete"
approvers = ["S0PRIVACY"]
required = 3
[review]
draft_channels = ["C0CUSTOMERS"]
[tools.users]
table_sizes = ["W0ONCALL"]
[runbooks.count_orders]
database = "shop"
description = "Count the orders."
sql = "SELECT count(*) FROM orders"
users = ["S0SUPPORT"]
[rollouts.all]
stages = [["shop", "billing"]]
approvals_channel = "C0ROLLOUTS"
[mcp_servers.tickets]
command = ["tickets"]
users = ["S0HELPDESK"]
"""


def test_every_id_in_the_settings_is_there_under_a_role_name():
    with StandIn() as slack:
        people = cast.populate(slack, parse(tomllib.loads(SETTINGS), Path("foureyes.toml"), {}))
        client = WebClient(slack.bot_token, base_url=slack.api_url)
        names = {person.id: name for name, person in people.items()}

        def members(group):
            return [names[user] for user in client.usergroups_users_list(usergroup=group)["users"]]

        assert next(iter(people)) == "Requester"
        assert (names["U0LEAD"], names["W0ONCALL"]) == ("Approver", "Tool user")
        assert members("S0STAFF") == ["Requester"]
        assert members("S0DBAS") == ["Approver 2", "Approver 3", "Approver 4"]
        assert members("S0PRIVACY") == ["Rule 1 approver", "Rule 1 approver 2", "Rule 1 approver 3"]
        assert members("S0SUPPORT") == ["Runbook user"]
        assert members("S0HELPDESK") == ["MCP user"]
        channels = [
            client.conversations_info(channel=each)["channel"]["name"] for each in re.findall(r"[CG]0\w+", SETTINGS)
        ]
        assert channels == ["shop", "shop-2", "shop-approvals", "approvals", "drafts", "all-approvals"]
