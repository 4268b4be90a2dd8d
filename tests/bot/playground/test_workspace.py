"""What a real workspace does that a tidy one does not."""

import re

import pytest
from slack_bolt import App
from slack_sdk.errors import SlackApiError

from foureyes.playground.standin import StandIn


@pytest.fixture
def heard(slack, client, connect):
    """`heard()` gives the events since it was last called."""
    events = []
    app = App(
        client=client,
        signing_secret=slack.signing_secret,
        process_before_response=True,
        ignoring_self_events_enabled=False,
    )
    app.event(re.compile(".*"))(lambda event: events.append(event))
    connect(app, "http")

    def since():
        slack.wait_delivered()
        new, events[:] = sorted(events, key=lambda event: event["type"]), []
        return new

    return since


def refusal(call, **arguments):
    try:
        call(**arguments)
    except SlackApiError as error:
        return error.response["error"]


def test_nothing_marks_a_reminder_as_a_bots_but_a_persons_message_through_an_app_looks_like_one(
    slack, client, requester, heard
):
    requester.remind("COPS", f"<@{slack.bot_user_id}> hello")
    mention, _ = heard()
    assert (mention["user"], "bot_id" in mention) == ("USLACKBOT", False)
    assert client.users_info(user="USLACKBOT")["user"]["is_bot"] is False

    requester.say("COPS", "hello", through_app=True)
    (message,) = heard()
    assert message["user"] == requester.id and message["bot_id"]


def test_emoji_arrive_as_names_and_only_the_blocks_tell_them_from_typed_names(requester, heard):
    requester.dm("'a:b:c 🎉👍🏽'")
    (message,) = heard()

    assert message["text"] == "'a:b:c :tada::thumbsup::skin-tone-4:'"
    elements = message["blocks"][0]["elements"][0]["elements"]
    assert [each.get("text") or each["unicode"] for each in elements] == ["'a:b:c ", "1f389", "1f44d-1f3fd", "'"]


def test_a_group_dm_needs_its_own_scopes(slack, client, requester, approver, heard):
    group = slack.add_group_dm("C0GROUP", [requester, approver])
    requester.mention(group, "hello")
    assert [(each["type"], each["channel_type"]) for each in heard()] == [("message", "mpim")]
    assert client.conversations_info(channel=group)["channel"]["is_mpim"]

    slack.scopes = [scope for scope in slack.scopes if not scope.startswith("mpim:")]
    requester.mention(group, "hello")
    assert heard() == []
    assert refusal(client.conversations_info, channel=group) == "missing_scope"


@pytest.mark.parametrize(
    ("restriction", "refused"), [("read_only", [1, 1]), ("thread_only", [1, 0]), ("non_threadable", [0, 1])]
)
def test_a_restricted_channel_refuses_roots_or_replies(slack, client, restriction, refused):
    root = client.chat_postMessage(channel="COPS", text="root")["ts"]
    slack.add_channel("COPS", "ops", restriction=restriction)

    codes = [refusal(client.chat_postMessage, channel="COPS", text="x", thread_ts=ts) for ts in (None, root)]

    assert codes == [f"restricted_action_{restriction}_channel" if each else None for each in refused]


@pytest.mark.parametrize(
    ("loss", "code", "event"),
    [
        ({"bot_is_member": False}, "not_in_channel", "member_joined_channel"),
        ({"archived": True}, "is_archived", "channel_unarchive"),
    ],
)
def test_a_lost_channel_refuses_updates_and_its_return_is_an_event(slack, client, heard, loss, code, event):
    update = {"channel": "COPS", "ts": client.chat_postMessage(channel="COPS", text="old")["ts"], "text": "new"}
    slack.add_channel("COPS", "ops", **loss)
    assert refusal(client.chat_update, **update) == code

    slack.add_channel("COPS", "ops")

    assert [each["type"] for each in heard()] == [event]
    assert refusal(client.chat_update, **update) is None


def test_a_deleted_root_with_replies_leaves_a_tombstone(slack, client, approver, heard):
    root = client.chat_postMessage(channel="COPS", text="root")["ts"]
    client.chat_postMessage(channel="COPS", text="reply", thread_ts=root)

    for message, subtype in zip(slack.messages(), ("message_changed", "message_deleted"), strict=True):
        approver.delete(message)
        assert [(each["subtype"], each["previous_message"]["ts"]) for each in heard()] == [(subtype, message.ts)]
    assert slack.messages() == []


def test_messages_outlast_a_restart_and_their_links_follow_the_port(slack, client, tmp_path):
    file = tmp_path / "messages.jsonl"
    slack.add_channel("CGONE", "gone")
    slack.keep_messages(file)
    client.chat_postMessage(channel="CGONE", text="lost with its channel")
    root = client.chat_postMessage(channel="COPS", text="old")["ts"]
    client.chat_update(channel="COPS", ts=root, text=f"<{slack.page_url}archives/COPS|北京>")
    client.files_upload_v2(channel="COPS", thread_ts=root, filename="rows.csv", content=b"\xff\n")
    file.write_bytes(file.read_bytes() + b'\n{"url": "half a li')

    with StandIn() as later:
        later.add_channel("COPS", "ops")
        later.keep_messages(file)
        first, attached = later.messages()

    assert first.fallback == f"<{later.page_url}archives/COPS|北京>"
    assert (attached.thread_ts, attached.files[0].data) == (root, b"\xff\n")


def test_a_token_that_was_shown_is_not_kept(slack, client, tmp_path):
    slack.keep_messages(file := tmp_path / "messages.jsonl")

    client.chat_postMessage(channel="COPS", text=f"Copy it now: fe_{'a1' * 24}")

    assert "Copy it now" in file.read_text() and "a1a1" not in file.read_text()
