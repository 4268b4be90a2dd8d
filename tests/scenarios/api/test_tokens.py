"""Making, listing and revoking tokens, and when one stops working."""

import socket
import time
from datetime import timedelta

import httpx
import pytest

from foureyes.approvals import assessing
from foureyes.approvals.tokens import InvalidToken, Tokens
from foureyes.settings import SettingsError
from foureyes.slack import directory
from tests.scenarios.api.support import ADD_TEN, API, Program, card, new_token, refusal, say
from tests.support.world import OPS


def test_a_token_is_shown_once_to_its_owner_and_kept_nowhere_even_when_it_is_pasted(small_world):
    world = small_world.start(API)
    world.model.script("It looks fine.")
    world.mention("token new from a channel")
    world.dm("token new direct")
    program = Program(world)
    shown = [each for each in world.slack.messages() if "fe_" in each.text]
    assert [each.only_for for each in shown] == [world.requester.id] * 3
    assert not any("fe_" in each.fallback for each in shown)

    world.mention(f"Why does {program.token} not work?")
    assert refusal(program.query(f"SELECT '{program.token}'")) == (422, "refused")
    assert refusal(program.change("CREATE USER x IDENTIFIED BY 'hunter2'")) == (422, "refused")
    assert program.query("SELECT 1").status_code == 200

    listed = say(world, "token list")
    assert all(name in listed for name in ("from a channel", "direct", "ci"))
    from_bot = [each.text for each in world.slack.messages() if each.from_bot and each not in shown]
    kept = f"{world.everything_stored()} {world.model.requests} {from_bot}"
    assert "from a channel" in kept
    assert program.token[3:] not in kept
    assert "hunter2" not in kept


def test_an_attached_script_that_holds_a_secret_is_kept_nowhere(small_world):
    world = small_world.start(API)
    token = new_token(world)

    for script in ("CREATE USER x IDENTIFIED BY 'hunter2'", f"UPDATE customers SET name = '{token}' WHERE id = 1"):
        world.after(lambda script=script: world.requester.mention(OPS, "sql", files={"setup.sql": script}))

    assert sum("password" in each.text for each in world.posted_in(OPS)) == 2
    assert not any(secret in world.everything_stored() for secret in ("hunter2", token[3:]))


def test_a_port_that_is_taken_is_named(small_world):
    with socket.create_server(("127.0.0.1", 0)) as taken, pytest.raises(SettingsError, match=r"server\.host"):
        small_world.start(f"{API}[server]\nport = {taken.getsockname()[1]}")


def test_without_users_there_is_no_api_and_only_they_make_tokens(small_world):
    world = small_world.start(API)
    program = Program(world)
    assert "may not" in say(world, "token new mine", world.second)
    assert "already have" in say(world, "token new CI")
    assert "None was made" in say(world, "token new <!channel> *now*")
    assert len(world.stored("SELECT * FROM foureyes_tokens")) == 1
    for headers in ({}, {"Authorization": f"Bearer fe_{'0' * 48}"}, {"Authorization": f"Basic {program.token}"}):
        for path in ("/api/v1/tools", "/api/v1/openapi.json", "/api/v1/requests/1", "/mcp"):
            assert refusal(httpx.get(f"{world.url}{path}", headers=headers)) == (401, "invalid_token")

    world.start()

    assert program.tools().status_code == program.rpc("tools/list").status_code == 404
    assert "is off" in say(world, "token new other")


def test_an_approver_revokes_anyones_token_which_cancels_what_it_asked_for(world):
    world.start(API)
    mine, laptop, theirs = Program(world), Program(world, "laptop"), Program(world, by=world.bystander)
    doomed, kept = mine.change().json()["id"], laptop.change().json()["id"]

    assert "no token" in say(world, "token revoke laptop", world.bystander)
    assert "laptop" not in say(world, "token list", world.bystander)
    assert "Several people" in say(world, "token revoke ci", world.approver)
    assert mine.tools().status_code == 200
    say(world, "token revoke ci @Requester", world.approver)

    assert [each.tools().status_code for each in (mine, laptop, theirs)] == [401, 200, 200]
    assert [laptop.get(each).json()["status"] for each in (doomed, kept)] == ["cancelled", "pending"]
    assert card(world, doomed).buttons == []
    assert any("is revoked" in each.text for each in world.posted_in(world.requester.dm_channel))
    say(world, "token revoke CI", world.bystander)
    assert theirs.tools().status_code == 401
    revoked = [(each["person"], each["requester"]) for each in world.audit("token") if each["action"] == "revoke"]
    assert revoked == [("U0APPROVER", "U0REQUESTER"), ("U0BYSTANDER", "U0BYSTANDER")]


def test_a_job_that_runs_again_replaces_the_token_that_nobody_may_have_seen(small_world):
    tokens = Tokens(small_world.start(API).approvals, ["everyone"], timedelta(days=1))

    (_, first), (_, second) = (tokens.make("U0REQUESTER", "ci", "one job") for _ in range(2))

    assert tokens.authenticate(second).name == "ci"
    with pytest.raises(InvalidToken):
        tokens.authenticate(first)


def test_a_token_stops_when_it_expires_or_its_owner_leaves(small_world, monkeypatch):
    monkeypatch.setattr(directory, "_SECONDS", dict.fromkeys(directory._SECONDS, 0))
    world = small_world
    world.slack.add_group("S0ENGINEERS", "engineers", [world.requester, world.bystander, world.second])
    world.start('[api]\nusers = ["S0ENGINEERS"]')
    expires, leaves_list, turns_guest = (Program(world, by=each) for each in (None, world.bystander, world.second))

    world.slack.add_group("S0ENGINEERS", "engineers", [world.requester, world.second])
    world.slack.add_person("U0SECOND", "Second approver", guest=True)
    assert [each.tools().status_code for each in (expires, leaves_list, turns_guest)] == [200, 401, 401]

    world.slack.fail("users.info", 500, times=100)
    assert refusal(expires.tools()) == (503, "unavailable")
    world.slack.clear_faults()

    for days, code in ((89, 200), (91, 401)):
        monkeypatch.setattr(world.approvals.requests, "clock", lambda days=days: time.time() + days * 86400)
        assert expires.tools().status_code == code
    assert "expired" in say(world, "token list")
    expires.token = new_token(world)
    assert expires.tools().status_code == 200


def test_a_token_has_its_owners_access_and_no_database_that_is_limited_to_channels(small_world):
    others = {"staff": 'users = ["U0APPROVER"]', "confined": f'users = ["everyone"]\nchannels = ["{OPS}"]'}
    world = small_world.start(API + "".join(f'[databases.{n}]\nurl = "$shop"\n{s}\n' for n, s in others.items()))
    program = Program(world)
    world.mention(f"sql confined {ADD_TEN}")

    codes = [program.query("SELECT 1", name).status_code for name in ("shop", "staff", "confined")]

    assert codes == [200, 403, 403]
    assert refusal(program.call("change_database", database="confined", sql=ADD_TEN)) == (403, "forbidden")
    assert program.get(1).status_code == program.cancel(1).status_code == 403
    tools = {each["name"]: each for each in program.tools().json()["tools"]}
    assert tools["query_database"]["parameters"]["properties"]["database"]["enum"] == ["shop"]
    assert refusal(program.call("ask_human", question="?")) == (404, "not_found")
    assert [(each["person"], each["token"]) for each in world.audit("query")] == [("U0REQUESTER", "ci")]
    assert {each["token"] for each in world.audit("refusal")} == {"ci"}


def test_no_token_can_decide_and_its_owner_is_a_requester_like_any_other(small_world):
    world = small_world.start(API)
    program = Program(world, by=world.approver)
    number = program.change().json()["id"]

    for action in ("approve", "reject", "edit", "freeze", "break_glass", "undo"):
        assert program.send("POST", f"/api/v1/requests/{number}/{action}").status_code == 404
        assert program.call(action, request=number).status_code == 404
    world.approve(card(world, number), by=world.approver)

    assert program.get(number).json()["status"] == "pending"
    world.approve(card(world, number), by=world.second)
    assert world.balances() == [110, 200, 300]


@pytest.mark.parametrize("required", [0, 1])
def test_a_token_that_is_revoked_during_a_preview_opens_no_request(small_world, monkeypatch, required):
    world = small_world.start(f"{API}\n[[approvals.rules]]\nrequired = {required}")
    program, before, preview_of = Program(world), world.balances(), assessing.preview_of

    def replaced_meanwhile(approvals, request):
        say(world, "token revoke ci", world.requester)
        new_token(world, "ci", None)
        return preview_of(approvals, request)

    monkeypatch.setattr(assessing, "preview_of", replaced_meanwhile)

    assert refusal(program.change()) == (401, "invalid_token")
    world.idle()
    assert (world.approvals.requests.find(1), world.balances()) == (None, before)
