import json
import re
import threading
from queue import Queue

import pytest
from slack_sdk.errors import SlackApiError

from foureyes.playground.standin import NotAcked
from tests.bot.playground.blocks import FORM, actions, button, modal, rich, section
from tests.support.shared import shared_data

impatient = pytest.mark.parametrize("options", [{"deadline": 0.1, "retry_delays": (0, 0, 0)}])


def record_events(app):
    seen = []

    @app.event(re.compile(".*"))
    def record(body, request):
        seen.append({**body["event"], "id": body["event_id"], "retry": retry_number(request)})

    return seen


def retry_number(request):
    return int(request.headers.get("x-slack-retry-num", ["0"])[0])


def post_card(slack, client, *blocks):
    client.chat_postMessage(channel="COPS", text="card", blocks=[*blocks, actions(button("Edit", value="7:1"))])
    return slack.messages()[-1]


def test_a_command_returns_its_ack_and_shows_it_only_to_the_typist(slack, app, requester):
    app.command("/ops")(lambda ack, command: ack(command["text"]))
    assert requester.command("COPS", "c.id < 3 北京") == {"text": "c.id &lt; 3 北京"}
    [reply] = slack.messages("COPS")
    assert (reply.text, reply.only_for, reply.from_bot) == ("c.id < 3 北京", requester.id, True)
    assert [ack.kind for ack in slack.acks] == ["slash_commands"]
    assert slack.violations == []


def test_a_mention_arrives_twice_in_a_channel_once_in_a_dm_and_never_where_the_bot_is_absent(slack, app, requester):
    seen = record_events(app)
    slack.add_channel("CELSE", "elsewhere", bot_is_member=False)
    for channel in ("COPS", requester.dm_channel, "CELSE"):
        requester.mention(channel, "`c.id` > 1")
    slack.wait_delivered()
    assert sorted((event["channel"], event["type"]) for event in seen) == [
        ("COPS", "app_mention"),
        ("COPS", "message"),
        (requester.dm_channel, "message"),
    ]
    assert {event["text"] for event in seen} == {f"<@{slack.bot_user_id}> `<http://c.id|c.id>` &gt; 1"}
    assert len({event["id"] for event in seen}) == 3


def test_editing_a_mention_raises_it_again(slack, app, requester):
    seen = record_events(app)
    message = requester.mention("COPS", "one")
    slack.wait_delivered()
    requester.edit(message, "two")
    slack.wait_delivered()
    mention, change = sorted(seen[2:], key=lambda event: event["type"])
    assert (mention["ts"], mention["edited"]["user"]) == (message.ts, requester.id)
    assert (change["subtype"], change["previous_message"]["text"]) == ("message_changed", message.fallback)


@pytest.mark.parametrize(("how", "retries"), [({"copies": 2}, [0, 1]), ({"only_as_retry": True, "delay": 0.01}, [1])])
def test_delivery_can_repeat_an_event_or_skip_its_first_attempt(slack, app, requester, how, retries):
    seen = record_events(app)
    with slack.delivering(**how):
        requester.dm("hello")
    slack.wait_delivered()
    assert sorted(event["retry"] for event in seen) == retries
    assert len({event["id"] for event in seen}) == 1


@impatient
def test_an_unacked_event_is_retried_three_times_and_a_command_never(slack, app, requester):
    attempts = Queue()

    @app.middleware
    def crash(request):
        attempts.put(request.body.get("command") or retry_number(request))
        raise RuntimeError("no ack")

    requester.dm("hello")
    slack.wait_delivered()
    with pytest.raises(NotAcked):
        requester.command("COPS", "help")
    slack.wait_for(lambda: len(slack.violations) == 5)
    assert len(slack.lost_events) == 1
    assert len(slack.acks) == 5
    assert {attempts.get(timeout=20) for _ in range(5)} == {0, 1, 2, 3, "/ops"}


def test_with_the_bot_down_a_command_fails_and_a_retry_waits_for_it(slack, new_app, connect, requester):
    with pytest.raises(NotAcked, match="connection_failed"):
        requester.command("COPS", "help")
    assert [ack.seconds for ack in slack.acks] == [float("inf")]
    with slack.delivering(only_as_retry=True):
        requester.dm("hello")
    app = new_app()
    seen = record_events(app)
    connect(app)
    slack.wait_delivered()
    assert [event["retry"] for event in seen] == [1]
    assert slack.violations == []


def answering(text):
    return lambda ack: ack(text)


def test_replicas_share_the_payloads(new_app, connect, transport, requester):
    for name in "ab":
        app = new_app()
        app.command("/ops")(answering(name))
        connect(app, transport)
    assert sorted(requester.command("COPS", "")["text"] for _ in range(4)) == ["a", "a", "b", "b"]


@pytest.mark.parametrize("transport", ["socket"])
def test_the_bot_answers_after_a_refresh(slack, app, requester):
    app.command("/ops")(lambda ack: ack("here"))
    slack.refresh_sockets()
    assert requester.command("COPS", "") == {"text": "here"}
    assert [call.method for call in slack.calls].count("apps.connections.open") >= 2


def test_a_click_carries_the_snapshot_that_was_clicked_with_its_text_escaped(slack, app, client, approver):
    clicks = []
    app.action("edit")(lambda ack, body: (clicks.append(body), ack()))
    card = post_card(slack, client, rich("a < b", part="preformatted"))
    client.chat_update(channel="COPS", ts=card.ts, text="decided")
    approver.click(card, "Edit")
    assert clicks[0]["actions"][0]["value"] == "7:1"
    assert clicks[0]["message"]["blocks"][0]["elements"][0]["elements"][0]["text"] == "a &lt; b"
    with pytest.raises(LookupError, match="no button"):
        approver.click(slack.current(card), "Edit")


def test_a_click_on_an_ephemeral_has_no_message_and_only_its_reader_can_make_it(
    slack, app, client, requester, approver
):
    clicks = []
    app.action("edit")(lambda ack, body, respond: (clicks.append(body), respond(delete_original=True), ack()))
    client.chat_postEphemeral(channel="COPS", user=approver.id, text="x", blocks=[actions(button("Edit"))])
    [note] = slack.messages()
    with pytest.raises(LookupError, match="cannot see"):
        requester.click(note, "Edit")
    approver.click(note, "Edit")
    assert "message" not in clicks[0]
    assert slack.messages() == []


def test_a_response_url_works_five_times_even_where_the_bot_is_absent(slack, app, requester):
    slack.add_channel("CELSE", "elsewhere", bot_is_member=False)
    statuses = []
    app.command("/ops")(lambda ack, respond: (statuses.extend(respond("hi").status_code for _ in range(6)), ack()))
    requester.command("CELSE", "")
    assert statuses == [200] * 5 + [404]
    assert len(slack.messages("CELSE")) == 5
    assert slack.violations == ["response_url: used_url"]


def test_a_modal_keeps_its_prefill_shows_errors_updates_and_closes(slack, app, client, approver):
    app.action("edit")(lambda ack, body: (client.views_open(trigger_id=body["trigger_id"], view=FORM), ack()))
    answers = [
        {"response_action": "errors", "errors": {"statement": "Too wide."}},
        {"response_action": "update", "view": modal(section("Sure?"))},
        {},
    ]
    states = []
    app.view("form")(lambda ack, view: (states.append(view["state"]["values"]), ack(**answers.pop(0))))
    approver.click(post_card(slack, client), "Edit")
    assert approver.modal.types["limit"] == "number_input"
    assert approver.modal.values["database"] == "shop"

    wrong = {"statement": "", "limit": "1.5", "database": "other", "day": "31/01/2026"}
    assert approver.submit(wrong).keys() == wrong.keys()
    assert states == []
    assert approver.submit({"limit": 5, "database": "billing"}) == {"statement": "Too wide."}
    sent = {name: state["value"] for name, state in states[0].items()}
    assert (sent["statement"]["value"], sent["limit"]["value"]) == ("DELETE FROM t WHERE a < 1", "5")
    assert (sent["database"]["selected_option"]["value"], sent["day"]["selected_date"]) == ("billing", "2026-01-31")
    assert sent["note"]["value"] is None
    assert (approver.submit({}), approver.modal.text) == ({}, "Sure?")
    assert (approver.submit({}), approver.modal) == ({}, None)
    assert slack.violations == []


def trigger_for(app, person):
    triggers, arrived = [], threading.Event()
    app.command("/ops")(lambda ack, command: (triggers.append(command["trigger_id"]), arrived.set(), ack()))
    try:
        person.command("COPS", "")
    except NotAcked:
        assert arrived.wait(20)
    return triggers[0]


@pytest.mark.parametrize("transport", ["http"])
def test_a_trigger_works_once(slack, app, client, requester):
    trigger = trigger_for(app, requester)
    client.views_open(trigger_id=trigger, view=FORM)
    with pytest.raises(SlackApiError, match="exchanged_trigger_id"):
        client.views_open(trigger_id=trigger, view=FORM)
    assert slack.violations == ["views.open: exchanged_trigger_id"]


@impatient
@pytest.mark.parametrize("transport", ["http"])
@pytest.mark.parametrize("injected", [False, True])
def test_an_expired_trigger_is_a_violation_unless_a_delay_was_injected(slack, app, client, requester, injected):
    trigger = trigger_for(app, requester)
    if injected:
        slack.delay("views.open", 0.11)
    else:
        threading.Event().wait(0.11)
    with pytest.raises(SlackApiError, match="expired_trigger_id"):
        client.views_open(trigger_id=trigger, view=FORM)
    assert ("views.open: expired_trigger_id" in slack.violations) is not injected


def test_the_home_tab_is_drawn_afresh_and_its_buttons_work(app, client, approver):
    visits, clicks = [], []

    @app.event("app_home_opened")
    def draw(event):
        visits.append(event)
        blocks = [section(f"Visit {len(visits)}"), actions(button("Undo"))]
        client.views_publish(user_id=event["user"], view={"type": "home", "blocks": blocks})

    app.action("undo")(lambda ack, body: (clicks.append(body["container"]["type"]), ack()))
    assert approver.open_home().text == "Visit 1\n[Undo]"
    home = approver.open_home()
    approver.click(home, "Undo")
    assert (home.text, clicks) == ("Visit 2\n[Undo]", ["view"])


def test_recorded_payloads_can_be_answered(slack, app):
    recorded = json.loads(shared_data("slack/payloads/modals.json").read_text())
    app.event("app_mention")(lambda event, say: say("hello", thread_ts=event["ts"]))
    app.action("feedback")(lambda ack, respond: (respond("thanks", replace_original=False), ack()))
    slack.send_raw("events_api", recorded["mention"])
    slack.send_raw("interactive", recorded["action"])
    assert {"hello", "thanks"} <= {message.text for message in slack.messages("C00FAKECHAN2")}


def test_every_recorded_payload_reaches_the_bot(slack, app):
    received = []
    app.middleware(lambda ack, body: (received.append(body), ack())[1])
    files = sorted(shared_data("slack/payloads").glob("*.json"))
    recorded = [payload for file in files for payload in json.loads(file.read_text()).values()]
    for payload in recorded:
        slack.send_raw(
            "events_api" if "event" in payload else "slash_commands" if "command" in payload else "interactive", payload
        )
    assert len(received) == len(recorded) > 20
    assert all(body.get("response_url", slack.page_url).startswith(slack.page_url) for body in received)
