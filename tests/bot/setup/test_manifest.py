import json
import re

import jsonschema
import pytest

from foureyes.setup.manifest import AGENT_SCOPE, EVENTS, SCOPES
from tests.bot.setup.support import ROOT, foureyes
from tests.support.model import call
from tests.support.shared import shared_data
from tests.support.world import APPROVALS, OPS

HISTORY = {"channels:history", "groups:history", "im:history", "mpim:history"}
# From Slack's reference. A direct message is never looked up with conversations.info, so im:read is not needed.
NEEDS = {
    "agents.sessions.setStatus": {"chat:write", AGENT_SCOPE},
    "auth.test": set(),
    "chat.delete": {"chat:write"},
    "chat.postEphemeral": {"chat:write"},
    "chat.postMessage": {"chat:write"},
    "chat.update": {"chat:write"},
    "conversations.history": HISTORY,
    "conversations.info": {"channels:read", "groups:read", "mpim:read"},
    "conversations.open": {"im:write"},
    "conversations.replies": HISTORY,
    "files.completeUploadExternal": {"files:write"},
    "files.delete": {"files:write"},
    "files.getUploadURLExternal": {"files:write"},
    "files.info": {"files:read"},
    "usergroups.users.list": {"usergroups:read"},
    "users.info": {"users:read"},
    "views.open": set(),
    "views.publish": set(),
    "views.update": set(),
}


def printed(*options):
    return json.loads(foureyes("manifest", *options).output)


def in_source(pattern):
    files = [file for file in (ROOT / "bot/foureyes").rglob("*.py") if not {"playground", "setup"} & {*file.parts[-3:]}]
    return {found for file in files for found in re.findall(pattern, file.read_text())}


@pytest.mark.parametrize("options", [[], ["--url", "https://bot.example.com"]])
def test_it_passes_slacks_schema(folder, options):
    schema = json.loads(shared_data("slack/manifest.schema.json").read_text())

    jsonschema.validate(printed(*options), schema)


def test_the_scopes_and_events_are_those_that_the_code_uses():
    methods = in_source(r'"((?:agents|auth|chat|conversations|files|pins|reactions|usergroups|users|views)\.[\w.]+)"')

    assert {"commands", "app_mentions:read"}.union(*(NEEDS[method] for method in methods)) == {*SCOPES, AGENT_SCOPE}
    assert in_source(r'app\.event\("(\w+)"') == {event.partition(".")[0] for event in EVENTS}


def test_the_bot_works_with_those_scopes_alone(folder, small_world):
    world, slack = small_world, small_world.slack
    slack.scopes = printed()["oauth_config"]["scopes"]["bot"]
    slack.add_channel(APPROVALS, "approvals", private=True)
    slack.add_group("S0DBAS", "dbas", [world.approver])
    world.start('[approvals]\napprovers = ["S0DBAS"]')

    for channel in (OPS, APPROVALS):
        slack.fail("chat.postMessage", "lose_reply")
        thread = world.command("sql shop UPDATE customers SET balance = balance + 1", channel=channel)
        world.approve(thread.card)
    world.dm(f"sql shop UPDATE orders SET note = '{'x' * 3900}' WHERE id = 10")
    world.model.script(call("ask_human", question="Which one?"), "Noted.")
    slack.fail("chat.postMessage", "lose_reply")
    asking = world.mention("Look one up")
    asking.say("The first")

    assert world.balances() == [102, 202, 302]
    assert len([each for each in slack.messages() if " asked:" in each.fallback]) == 2
    assert any(message.files for message in slack.messages(APPROVALS))
    assert asking.last.text == "Noted."
    assert {"conversations.history", "conversations.replies"} <= {each.method for each in slack.calls}


@pytest.mark.parametrize(
    "url", ["https://x.example/bot", "https://x.example/bot/", "https://x.example/bot/slack/events"]
)
def test_a_url_switches_every_delivery_to_http(folder, url):
    assert printed()["settings"]["socket_mode_enabled"] is True

    app = printed("--url", url)

    assert app["settings"]["socket_mode_enabled"] is False
    urls = [app["settings"][part]["request_url"] for part in ("event_subscriptions", "interactivity")]
    assert [*urls, app["features"]["slash_commands"][0]["url"]] == ["https://x.example/bot/slack/events"] * 3


@pytest.mark.parametrize("url", ["x.example", "http://x.example", "https://", "https://[", "https://a:b@x.example"])
def test_an_address_that_slack_cannot_use_is_refused(folder, url):
    result = foureyes("manifest", "--url", url)

    assert result.exit_code == 1 and "public HTTPS address" in result.output


def test_the_command_comes_from_settings_that_are_not_finished_yet(folder):
    (folder / "foureyes.toml").write_text('[approvals]\nchannel = "FILL_IN"\n[slack]\ncommand = "/db"')
    assert printed()["features"]["slash_commands"][0]["command"] == "/db"

    (folder / ".env").write_text("FOUREYES_SLACK__COMMAND=DB")
    assert "slack.command (from FOUREYES_SLACK__COMMAND)" in foureyes("manifest").output
    assert "There is no other.toml" in foureyes("manifest", "--config", "other.toml").output
