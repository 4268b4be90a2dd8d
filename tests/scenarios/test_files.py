"""Scripts and tables that people attach in Slack."""

from playwright.sync_api import expect

from foureyes.playground import payloads
from foureyes.playground.workspace import SCOPES
from foureyes.runtime.retention import Tidy
from foureyes_tools.sql.attached import sheets
from tests.support.world import APPROVALS, OPS, Thread, change, query

FIXES = "\ufeffID;Balance\r\n1;111\r\n3;333\r\n9;999\r\n"
SET = (
    "UPDATE customers SET balance = (SELECT balance FROM fixes WHERE fixes.id = customers.id) "
    "WHERE id IN (SELECT id FROM fixes)"
)
SCRIPT = "-- Top up the first two\r\nUPDATE customers\r\nSET balance = balance + 1 WHERE id < 3;\r\n"


def attach(world, words, files, thread=None):
    message = world.after(lambda: world.requester.mention(OPS, words, thread and thread.ts, files=files))
    return thread or Thread(world, OPS, message.ts)


def sent_files(world, channel=OPS):
    return [(file.name, file.data) for message in world.posted_in(channel) for file in message.files]


def downloads(world):
    return [each for each in world.slack.calls if each.method == "files.download"]


def test_a_request_keeps_its_file_through_a_new_upload_an_edit_drift_and_a_restart(world):
    world.start(model=False)
    thread = attach(world, f"sql {SET}", {"Fixes.csv": FIXES})
    assert "1 of 3 rows" in thread.card.text
    card = thread.card

    attach(world, "", {"fixes.csv": "id,balance\n2,0\n"}, thread)
    world.edit(card, sql=f"{SET} AND id < 99")
    world.sql("UPDATE customers SET balance = 101 WHERE id = 1")
    world.start(model=False)
    asked_again = world.approve(world.slack.current(card), world.second)
    assert world.balances() == [101, 200, 300] and "1 of 3 rows" in asked_again.text
    done = world.approve(asked_again, world.second)

    assert world.balances() == [111, 200, 333]
    assert [each for each in sent_files(world) if each[0].lower() == "fixes.csv"] == [("Fixes.csv", FIXES.encode())]
    world.approve(world.click(world.requester, done, "Undo").card)
    assert world.balances() == [101, 200, 300]
    thread.mention(f"sql {SET}")
    assert world.request(thread.card).revision.repeats is None
    world.approve(thread.card)
    assert world.balances() == [101, 0, 300]
    assert "no such table" in world.mention("sql SELECT * FROM fixes").text.replace("doesn't exist", "no such table")


def test_the_model_is_told_the_columns_and_the_approver_gets_the_file(small_world):
    world = small_world.start()
    world.model.script(query("SELECT count(*) FROM fixes"), change(SET), "Done.")
    world.after(lambda: world.requester.dm("apply these", files={"fixes.csv": FIXES}))

    told = str(world.model.requests[0]["messages"])
    assert "fixes(id, balance)" in told and "333" not in told
    assert '["3"]' in world.results_seen()[0]
    assert sent_files(world, APPROVALS) == [("fixes.csv", FIXES.encode())]
    world.approve(world.posted_in(APPROVALS)[0])
    assert world.balances() == [111, 200, 333]


def test_rehearsals_batches_and_approved_reads_see_the_file(small_world):
    world = small_world.start('[[approvals.rules]]\ntable = "orders"\nkind = "read"\nrequired = 1', model=False)
    thread = attach(world, f"sql {SET} AND random() IS NOT NULL", {"fixes.csv": FIXES})
    world.click(world.approver, thread.card, "Rehearse")
    assert "1 of 3 rows" in thread.card.text and "333" in thread.card.text
    world.reject(thread.card)

    thread.mention(f"batch {SET}")
    assert "1 of 3 rows" in thread.card.text
    world.approve(thread.card)
    world.until(lambda: world.balances() == [111, 200, 333])

    thread = attach(world, "sql SELECT note FROM orders WHERE id IN (SELECT id FROM wanted)", {"wanted.tsv": "id\n12"})
    assert "three" not in thread.text and "matched" not in thread.text
    attach(world, "", {"wanted.tsv": "id\n10"}, thread)
    world.approve(thread.card)
    assert "three" in thread.text


def test_which_lines_match_is_kept_from_someone_who_needs_approval_to_read_the_table(small_world):
    world = small_world.start('[[approvals.rules]]\ntable = "customers"\nkind = "read"\nrequired = 1', model=False)
    thread = attach(world, f"sql {SET} AND random() IS NOT NULL", {"fixes.csv": FIXES})

    assert "matched" not in thread.text and "1 of 3 rows" in world.posted_in(APPROVALS)[0].text


def test_a_script_is_requested_and_its_card_attaches_what_will_run(small_world):
    world = small_world.start(model=False)
    thread = attach(world, "sql", {"top-up.sql": SCRIPT})
    assert sent_files(world) == [("top-up.sql", SCRIPT.encode())]
    world.edit(thread.card, sql="UPDATE customers SET balance = 1 WHERE id = 1")
    assert sent_files(world)[1][1] == b"UPDATE customers SET balance = 1 WHERE id = 1"
    world.approve(thread.card, world.second)
    assert world.balances() == [1, 200, 300]

    words, snippet = f"<@{world.slack.bot_user_id}> sql shop", {"Untitled": "\ufeffUPDATE customers SET name = ‘x’"}
    world.after(lambda: world.requester.say(OPS, words, files=snippet, snippet="text"))
    assert sent_files(world)[-1][1] == b"UPDATE customers SET name = 'x'"
    assert world.request(attach(world, "batch", {"top-up.sql": SCRIPT}).card).tool == "change_in_batches"
    assert not attach(world, "sql DELETE FROM orders", {"top-up.sql": SCRIPT}).cards


def test_a_file_that_cannot_be_had_stops_its_message(small_world, monkeypatch):
    world = small_world.start(model=False)
    words, file_json = "sql DELETE FROM orders", payloads.file_json

    def refusal(files):
        thread = attach(world, words, files)
        assert not thread.cards
        return thread.text

    assert "10 MB" in refusal({"fixes.csv": b"1" * (sheets.MAX_BYTES + 1)})
    with monkeypatch.context() as patch:
        # The stand-in itself under another name, so that it would see a download.
        def elsewhere(space, file):
            found = file_json(space, file)
            return found | {"url_private_download": found["url_private_download"].replace("127.0.0.1", "localhost")}

        patch.setattr(payloads, "file_json", elsewhere)
        assert "in Slack" in refusal({"fixes.csv": FIXES})
    assert downloads(world) == []

    assert "no header" in refusal({"fixes.csv": FIXES, "other.csv": "1\n2\n"})
    world.slack.scopes = set(SCOPES) - {"files:read"}
    assert "files:read" in refusal({"fixes.csv": FIXES})
    assert world.stored("SELECT * FROM foureyes_files") == []


def test_a_file_is_stored_once_and_goes_with_its_last_conversation(world):
    world.start('[retention]\nconversations = "1ms"', model=False)
    attach(world, "", {"same.csv": FIXES})
    attach(world, "sql SELECT * FROM other", {"other.csv": "id\n1\n"})
    waiting = attach(world, f"sql {SET}", {"fixes.csv": FIXES})

    world.after(lambda: world.bot.jobs.add("9999999998:tidy", Tidy()))
    assert world.stored("SELECT name FROM foureyes_attachments") == [("fixes.csv",)]
    assert world.stored("SELECT count(*) FROM foureyes_files") == [(1,)]
    world.approve(waiting.card)
    world.after(lambda: world.bot.jobs.add("9999999999:tidy", Tidy()))

    assert world.balances() == [111, 200, 333]
    assert world.stored("SELECT count(*) FROM foureyes_files") == [(0,)]


def test_the_playgrounds_page_attaches_a_file(small_world, open_playground):
    world = small_world.start(model=False)
    page = open_playground(world.slack.page_url)

    with page.page.expect_file_chooser() as chooser:
        page.channel.get_by_role("button", name="Attach a file").click()
    chooser.value.set_files({"name": "fixes.csv", "mimeType": "text/csv", "buffer": FIXES.encode()})
    expect(page.channel.get_by_role("button", name="Remove fixes.csv")).to_be_visible()
    page.type(f"@foureyes sql {SET}")
    expect(page.thread).to_contain_text("1 of 3 rows")
    expect(page.channel.get_by_role("button", name="Attach a file")).to_be_visible()
    page.switch_to("Approver")
    page.click("Approve")

    world.until(lambda: world.balances() == [111, 200, 333])
