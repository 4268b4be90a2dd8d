from concurrent.futures import ThreadPoolExecutor
from urllib.error import URLError

import pytest
from slack_sdk import WebClient
from slack_sdk.errors import SlackApiError

from tests.bot.playground.blocks import actions, button, mrkdwn, rich, section, table

QUIET = {"unfurl_links": False, "unfurl_media": False}


def error_of(call, **args):
    with pytest.raises(SlackApiError) as raised:
        call(**args)
    return raised.value.response["error"]


def test_tokens_and_scopes_are_checked(slack, client, requester):
    slack.scopes = ["chat:write", "commands"]
    assert client.auth_test().headers["x-oauth-scopes"] == "chat:write,commands"
    assert error_of(client.users_info, user=requester.id) == "missing_scope"
    assert error_of(WebClient("xoxb-wrong", base_url=slack.api_url).auth_test) == "invalid_auth"
    assert error_of(client.apps_connections_open, app_token=slack.bot_token) == "not_allowed_token_type"


def test_refusals_that_a_correct_bot_can_meet_are_not_violations(slack, client, requester):
    slack.add_channel("CPUBLIC", "public", bot_is_member=False)
    slack.add_channel("CPRIVATE", "private", bot_is_member=False, private=True)
    slack.add_channel("CSMALL", "small", members=[])
    assert error_of(client.chat_postMessage, channel="CPUBLIC", text="x") == "not_in_channel"
    assert error_of(client.chat_postMessage, channel="CPRIVATE", text="x") == "channel_not_found"
    assert error_of(client.chat_postEphemeral, channel="CSMALL", user=requester.id, text="x") == "user_not_in_channel"
    assert error_of(client.chat_update, channel="COPS", ts="1.000001", text="x") == "message_not_found"
    assert error_of(client.conversations_replies, channel="COPS", ts="1.000001") == "thread_not_found"
    assert error_of(client.usergroups_users_list, usergroup="SNONE") == "no_such_subteam"
    assert error_of(client.users_info, user="UNONE") == "user_not_found"
    assert error_of(client.blocks_validate, blocks=[{"type": "banner"}]) == "invalid_blocks"
    assert (slack.violations, slack.messages()) == ([], [])


def test_the_bots_own_mistakes_are_violations(slack, client, requester):
    ts = client.chat_postMessage(channel="COPS", text="x")["ts"]
    assert error_of(client.chat_postMessage, channel="COPS", text="x", blocks=[section("")]) == "invalid_blocks"
    assert error_of(client.chat_update, channel="COPS", ts=ts, text="x" * 4001) == "msg_too_long"
    assert error_of(client.reactions_add, channel="COPS", timestamp=ts, name="eyes") == "unknown_method"
    client.chat_postEphemeral(channel="COPS", user=requester.id, thread_ts=ts, text="never shown")
    assert len(slack.violations) == 4
    assert [message.text for message in slack.messages()] == ["x"]


def test_people_groups_and_channels_are_described(slack, client, requester):
    guest = slack.add_person("UGUEST", "Guest", guest=True, team="TOTHER")
    slack.add_channel("CSHARED", "partners", shared=True)
    slack.add_group("SDBA", "dba", [guest.id])
    slack.add_group("SDBA", "dba", [requester.id])
    user = client.users_info(user=guest.id)["user"]
    assert (user["is_restricted"], user["team_id"]) == (True, "TOTHER")
    assert client.conversations_info(channel="CSHARED")["channel"]["is_ext_shared"]
    assert client.usergroups_users_list(usergroup="SDBA")["users"] == [requester.id]
    assert client.conversations_open(users=[guest.id])["channel"]["id"] == guest.dm_channel
    assert client.chat_postMessage(channel=guest.id, text="x")["channel"] == guest.dm_channel


def test_an_update_keeps_metadata_and_earlier_versions(slack, client):
    metadata = {"event_type": "post", "event_payload": {"key": "k1"}}
    client.chat_postMessage(channel="COPS", text="x", blocks=[section("first")], metadata=metadata)
    [first] = slack.messages()
    client.chat_update(channel="COPS", ts=first.ts, text="second")
    assert [version.text for version in slack.versions(first)] == ["first", "second"]
    assert (
        client.conversations_history(channel="COPS", include_all_metadata=True)["messages"][0]["metadata"] == metadata
    )
    assert "event_payload" not in client.conversations_history(channel="COPS")["messages"][0]["metadata"]
    client.chat_delete(channel="COPS", ts=first.ts)
    assert (slack.messages(), slack.current(first).deleted) == ([], True)


def test_history_and_replies_come_in_pages(client):
    def pages(call, **args):
        return ["".join(each["text"] for each in page["messages"]) for page in call(channel="COPS", limit=2, **args)]

    roots = [client.chat_postMessage(channel="COPS", text=text)["ts"] for text in "ABCD"]
    replies = [client.chat_postMessage(channel="COPS", text=text, thread_ts=roots[0])["ts"] for text in "wxyz"]
    assert pages(client.conversations_history) == ["DC", "BA"]
    assert pages(client.conversations_history, oldest=roots[0]) == ["DC", "B"]
    assert pages(client.conversations_replies, ts=roots[0]) == ["Awx", "Ayz"]
    assert pages(client.conversations_replies, ts=roots[0], oldest=replies[0]) == ["Axy", "Az"]


def test_a_file_lands_in_its_thread(slack, client):
    root = client.chat_postMessage(channel="COPS", text="x")["ts"]
    client.files_upload_v2(channel="COPS", thread_ts=root, filename="rows.csv", title="Rows", content="北京,1\n")
    [file] = slack.messages("COPS", root)[-1].files
    assert (file.name, file.title, file.content) == ("rows.csv", "Rows", "北京,1\n")


def test_a_message_reads_as_a_person_sees_it(slack, client):
    blocks = [
        section("*Delete* from `a_b` for <@U1>, <https://a.example|docs> &amp; <!date^0^{time}|noon>"),
        rich("a < b &amp; *c*", part="preformatted"),
        table(["id", "name"], ["1", "x"]),
        actions(button("Approve"), button("Edit")),
    ]
    client.chat_postMessage(channel="COPS", text="fallback", blocks=blocks)
    [card] = slack.messages()
    assert card.text == "Delete from a_b for <@U1>, docs & noon\na < b &amp; *c*\nid | name\n1 | x\n[Approve] [Edit]"
    assert (card.fallback, card.buttons, card.table) == ("fallback", ["Approve", "Edit"], [["id", "name"], ["1", "x"]])


@pytest.mark.parametrize(
    ("content", "pings"),
    [
        ({"text": "<!channel> <@U1> @here"}, {"channel", "U1"}),
        ({"text": "@here", "link_names": True}, {"here"}),
        ({"text": "&lt;!channel&gt;"}, set()),
        ({"text": "<!here>", "blocks": [rich("x")]}, {"here"}),
        ({"blocks": [section("@here `<!subteam^S1>`")]}, {"here", "S1"}),
        ({"blocks": [section("@here", verbatim=True)]}, set()),
        ({"blocks": [{"type": "context", "elements": [mrkdwn("*<@U1>*")]}]}, {"U1"}),
        ({"blocks": [rich("<!channel> @here"), table(["<@U1>"])]}, set()),
        ({"blocks": [rich({"type": "user", "user_id": "U1"})]}, {"U1"}),
    ],
)
def test_pings(slack, client, content, pings):
    client.chat_postMessage(channel="COPS", **{"text": "x", **content})
    assert slack.messages()[0].pings == pings


@pytest.mark.parametrize(
    ("content", "fetched"),
    [
        ({"text": "see https://a.example/?x=1&amp;y=2."}, ["https://a.example/?x=1&y=2"]),
        ({"text": "https://a.example", "parse": "none"}, []),
        ({"text": "<https://a.example>", **QUIET}, []),
        ({"text": "<https://a.example>", "unfurl_links": False}, ["https://a.example"]),
        ({"blocks": [section("c.id")]}, ["http://c.id"]),
        ({"blocks": [section("https://a.example", verbatim=True), rich("https://a.example")]}, []),
    ],
)
def test_unfurls(slack, client, content, fetched):
    client.chat_postMessage(channel="COPS", **{"text": "x", **content})
    assert slack.messages()[0].unfurls == fetched


@pytest.mark.parametrize(("how", "posts"), [(429, 0), (500, 0), ("fatal_error", 0), ("drop", 0), ("lose_reply", 2)])
def test_an_injected_fault_lasts_as_long_as_asked_and_is_no_violation(slack, client, how, posts):
    slack.fail("chat.postMessage", how, times=2)
    for _ in range(2):
        with pytest.raises((SlackApiError, ConnectionError, URLError)) as raised:
            client.chat_postMessage(channel="COPS", text="x")
    if how == 429:
        assert (raised.value.response.status_code, raised.value.response.headers["Retry-After"]) == (429, "1")
    client.chat_postMessage(channel="COPS", text="x")
    assert (len(slack.messages()), len(slack.calls), slack.violations) == (posts + 1, 3, [])


def test_concurrent_posts_are_all_kept_in_order(slack, client):
    with ThreadPoolExecutor(8) as pool:
        posts = pool.map(lambda n: client.chat_postMessage(channel="COPS", text=str(n))["ts"], range(100))
        slack.wait_for(lambda: len(slack.messages("COPS")) == 100)
    assert [message.ts for message in slack.messages("COPS")] == sorted(set(posts))


def test_a_wait_that_times_out_shows_the_transcript(slack, client):
    client.chat_postMessage(channel="COPS", text="still working")
    with pytest.raises(TimeoutError, match="#ops foureyes:\n  still working"):
        slack.wait_for(lambda: False, timeout=0)
