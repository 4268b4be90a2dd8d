import time

import httpx
import pytest
from playwright.sync_api import expect

from tests.bot.playground.blocks import FORM, actions, button, mrkdwn, plain, rich, section, table
from tests.support.browser import DESKTOP, PHONE

HTML = "<img src=x onerror=alert(1)>"
STATEMENT = "UPDATE customers\nSET plan = 'team', seats = 5\nWHERE plan = 'trial' AND signed_up < '2026-01-01'"
CONFIRM = {"title": plain("Run it?"), "text": mrkdwn("Changes *3 rows*."), "confirm": plain("Run"), "deny": plain("No")}


def card():
    expiry = f"<!date^{int(time.time())}^{{date_short_pretty}} {{time}}|soon>"
    facts = ["*Database*\nshop on `db.internal`", "*Asked by*\n<@UREQUESTER> in <#COPS>"]
    return [
        {"type": "header", "text": plain("Update 3 rows in customers")},
        {"type": "section", "fields": [mrkdwn(fact, verbatim=True) for fact in facts]},
        rich({"type": "text", "text": "Move old trials to the team plan", "style": {"italic": True}}, part="quote"),
        rich(STATEMENT, part="preformatted"),
        table(
            ["id", "name", "plan", "seats", "signed_up", "city"],
            *([f"{n}", f"Customer {n}", "trial → team", "NULL → 5", f"2025-11-{n}", "北京"] for n in (14, 22, 27)),
        ),
        {"type": "divider"},
        {"type": "context", "elements": [mrkdwn(f"⏳ Needs _one_ of <!subteam^SDBA>. Expires {expiry}.")]},
        actions(button("Approve", style="primary", confirm=CONFIRM), button("Edit"), button("Reject", style="danger")),
    ]


@pytest.fixture
def submitted():
    return []


@pytest.fixture(autouse=True)
def bot(slack, client, new_app, connect, requester, approver, submitted):
    slack.add_channel("CAPPROVALS", "approvals")
    slack.add_group("SDBA", "dba", [approver])
    slack.notice = "No model is configured, so only commands work."
    slack.suggestions = ["/ops sql UPDATE customers SET plan = 'team'", "@foureyes how many trials are there?"]
    app = new_app()

    @app.command("/ops")
    def command(ack, command, say):
        root = say(f"<@{command['user_id']}> asked: {command['text']}")
        say("Approval needed", blocks=card(), thread_ts=root["ts"])
        ack()

    @app.event("message")
    def message(event, say):
        say(f"Heard {event['text']}", thread_ts=event.get("thread_ts", event["ts"]))

    @app.action("approve")
    def approve(ack, body):
        where = {"channel": body["channel"]["id"], "thread_ts": body["container"]["thread_ts"]}
        if body["user"]["id"] == requester.id:
            client.chat_postEphemeral(**where, user=requester.id, text="You cannot approve your own request.")
        else:
            client.chat_update(channel=where["channel"], ts=body["message"]["ts"], text="Applied")
        ack()

    @app.view("form")
    def save(ack, view):
        values = view["state"]["values"]
        submitted.append(values)
        narrow = "WHERE" in values["statement"]["value"]["value"]
        ack(**{} if narrow else {"response_action": "errors", "errors": {"statement": "Add a WHERE clause."}})

    @app.event("app_home_opened")
    def home(event):
        reply = slack.messages("COPS")[-1]
        link = client.chat_getPermalink(channel="COPS", message_ts=reply.ts)["permalink"]
        blocks = [section(f"Waiting for <@{event['user']}>: <{link}|request 7>") | {"accessory": button("Edit")}]
        client.views_publish(user_id=event["user"], view={"type": "home", "blocks": blocks})

    app.action("edit")(lambda ack, body: (client.views_open(trigger_id=body["trigger_id"], view=FORM), ack()))
    app.event("app_mention")(lambda: None)
    connect(app, "http")
    yield
    assert slack.violations == []


def test_a_request_is_read_edited_and_approved(slack, open_playground, submitted, tmp_path):
    page = open_playground(slack.page_url)
    expect(page.notice).to_have_text(slack.notice)
    page.suggest("/ops sql")
    expect(page.thread.locator("pre")).to_have_text(STATEMENT)
    expect(page.thread).to_contain_text("Needs one of @dba. Expires today")
    expect(page.thread).to_contain_text("@Requester in #ops")
    expect(page.thread.get_by_role("row")).to_have_count(4)
    page.click("Approve")
    page.confirm("Run")
    expect(page.thread).to_contain_text("Only visible to you")

    page.switch_to("Approver")
    expect(page.thread).not_to_contain_text("Only visible to you")
    expect(page.channel).to_contain_text("mentions you")
    page.screenshot(tmp_path / "card.png")
    page.click("Approve")
    page.confirm("No")
    page.click("Edit")
    expect(page.field("Limit")).to_have_value("3")
    page.submit({"Statement": "DELETE FROM t", "Database": "Billing", "Day": "2026-02-01"})
    expect(page.field("Statement")).to_have_accessible_description("Add a WHERE clause.")
    page.screenshot(tmp_path / "modal.png")
    page.submit({"Statement": "DELETE FROM t\nWHERE a < 2"})
    expect(page.modal).to_be_hidden()
    sent = {name: state["value"] for name, state in submitted[-1].items()}
    assert sent["statement"]["value"] == "DELETE FROM t\nWHERE a < 2"
    assert (sent["database"]["selected_option"]["value"], sent["day"]["selected_date"]) == ("billing", "2026-02-01")

    assert "chat.update" not in [call.method for call in slack.calls]
    page.click("Approve")
    page.confirm("Run")
    expect(page.thread).to_contain_text("Applied")


def test_messages_open_their_threads_and_dms_stay_private(slack, open_playground):
    page = open_playground(slack.page_url)
    page.type("@foureyes 北京?")
    expect(page.thread).to_contain_text("Heard @foureyes 北京?")
    assert slack.messages()[0].fallback == f"<@{slack.bot_user_id}> 北京?"
    page.reply("/ops help")
    expect(page.problem).to_contain_text("not supported in threads")
    expect(page.thread.get_by_role("textbox")).to_have_value("/ops help")
    page.open("foureyes")
    page.type("a secret")
    expect(page.thread).to_contain_text("Heard a secret")
    page.switch_to("Approver")
    expect(page.channel).to_contain_text("Nothing in foureyes yet")
    expect(page.thread).to_be_hidden()


def test_text_is_never_html_and_files_download(slack, client, open_playground):
    blocks = [rich(HTML), table([HTML]), section("<javascript:alert(1)|run>"), actions(button(HTML))]
    client.chat_postMessage(channel="COPS", text="x", blocks=blocks)
    client.files_upload_v2(channel="COPS", filename="北京.csv", content="a,b\n1,2\n")
    page = open_playground(slack.page_url)
    expect(page.channel.get_by_text(HTML)).to_have_count(3)
    expect(page.channel.locator("img:not(.avatar), a[href^=javascript]")).to_have_count(0)
    with page.page.expect_download() as download:
        page.channel.get_by_role("link", name="北京.csv").click()
    assert download.value.path().read_text() == "a,b\n1,2\n"


def test_on_a_phone_only_the_table_scrolls_sideways_and_links_open_threads(slack, open_playground, tmp_path):
    page = open_playground(slack.page_url, size=PHONE)
    page.type("/ops sql UPDATE customers")
    expect(page.thread.get_by_role("table")).to_be_visible()
    page.screenshot(tmp_path / "phone.png")
    too_wide = "all => all.filter(node => node.scrollWidth > node.clientWidth).map(node => node.className)"
    assert page.page.locator("html, .list, .scroller").evaluate_all(too_wide) == ["scroller"]

    page.open("Home")
    expect(page.home).to_contain_text("Waiting for @Requester")
    page.switch_to("Approver")
    expect(page.home).to_contain_text("Waiting for @Approver")
    page.click("Edit")
    page.click("Cancel", within=page.modal)
    expect(page.modal).to_be_hidden()
    page.screenshot(tmp_path / "home.png")
    link = page.home.get_by_role("link", name="request 7")
    address = link.get_attribute("href")
    link.click()
    expect(page.thread).to_contain_text("Update 3 rows")
    page.page.goto(address)
    expect(page.thread).to_contain_text("Update 3 rows")


@pytest.mark.parametrize(
    ("headers", "status"),
    [({}, 200), ({"Origin": "https://other.example"}, 403), ({"Origin": "null"}, 403), ({"Host": "a.example"}, 403)],
)
def test_other_sites_cannot_drive_the_page(slack, requester, headers, status):
    action = {"person": requester.id, "channel": "COPS", "text": "hello"}
    reply = httpx.post(f"{slack.page_url}page/send", json=action, headers=headers, trust_env=False)
    slack.wait_delivered()
    assert (reply.status_code, bool(slack.messages())) == (status, status == 200)


def test_a_link_cannot_act_and_only_the_pages_own_files_are_served(slack, requester):
    with httpx.Client(base_url=slack.page_url, trust_env=False) as http:
        action = {"person": requester.id, "channel": "COPS", "text": "hello"}
        assert http.get("page/send", params=action).status_code == 404
        assert http.get("static/..%2Fpage.py").status_code == 404
    assert slack.messages() == []


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_the_channel_follows_new_messages_after_a_thread_opens_until_the_reader_scrolls_up(
    slack, client, open_playground, size
):
    for number in range(25):
        client.chat_postMessage(channel="COPS", text=f"Old {number}. {'Words that wrap in a narrow pane. ' * 3}")
    page = open_playground(slack.page_url, size=size)
    page.type("/ops sql UPDATE customers")
    expect(page.thread.get_by_role("table")).to_be_visible()
    client.chat_postMessage(channel="COPS", text="The newest")
    expect(page.page.get_by_text("The newest")).to_be_attached()
    if size == PHONE:
        page.close_thread()
    expect(page.channel.get_by_text("The newest")).to_be_in_viewport()

    page.channel.get_by_role("log").evaluate(
        "list => new Promise(done => { list.addEventListener('scroll', done); list.scrollTop = 0; })"
    )
    client.chat_postMessage(channel="COPS", text="Newer still")
    expect(page.channel.get_by_text("Newer still")).to_be_attached()
    expect(page.channel.get_by_text("Old 0.")).to_be_in_viewport()
    page.type("my own words")
    expect(page.thread).to_contain_text("Heard my own words")
    page.close_thread()
    expect(page.channel.get_by_text("my own words")).to_be_in_viewport()


def test_on_a_phone_messages_get_most_of_the_screen(slack, open_playground, tmp_path):
    slack.notice = "The shop and the stored weather are sample data. " * 5
    slack.suggestions = [f"/ops sql SELECT * FROM customers WHERE id = {number}" for number in range(8)]
    page = open_playground(slack.page_url, size=PHONE)
    page.screenshot(tmp_path / "phone.png")

    assert page.channel.get_by_role("log").bounding_box()["height"] > 0.7 * PHONE[1]
    one_line = page.notice.bounding_box()["height"]
    page.notice.click()
    assert page.notice.bounding_box()["height"] > 2 * one_line
    page.suggest("id = 7")
    expect(page.thread).to_contain_text("id = 7")


@pytest.mark.parametrize("size", [DESKTOP, PHONE])
def test_back_returns_to_the_last_place_and_half_typed_text_stays_where_it_was_typed(slack, open_playground, size):
    page = open_playground(slack.page_url, size=size)
    box, reply = page.channel.get_by_role("textbox"), page.thread.get_by_role("textbox")
    page.type("/ops sql UPDATE customers")
    reply.fill("half a reply")
    page.open("#approvals")
    box.fill("half a thought")
    page.switch_to("Approver")
    expect(box).to_have_value("")
    page.switch_to("Requester")
    page.open("Home")

    page.page.go_back()
    expect(box).to_have_value("half a thought")
    page.page.go_back()
    expect(reply).to_have_value("half a reply")
    page.page.go_back()
    expect(page.thread).to_be_hidden()
    expect(page.channel).to_contain_text("UPDATE customers")
    expect(box).to_have_value("")
    for _ in range(3):
        page.page.go_forward()
    page.page.reload()
    expect(page.home).to_contain_text("Waiting for @Requester")
