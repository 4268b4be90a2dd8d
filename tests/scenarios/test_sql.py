"""Reading, changing and undoing through Slack."""

import csv
import io

from sqlalchemy import NullPool, create_engine

from tests.support.model import call
from tests.support.world import APPROVALS, CITIES, change, query


def attached(thread):
    return {file.name: file.data.decode("utf-8-sig") for each in thread.messages for file in each.files}


def test_a_usual_question_costs_two_model_calls_and_an_error_gets_another_try(world):
    world.start()
    world.model.script(query("SELECT count(*) AS n FROM customers"), "Three.")

    thread = world.mention("how many customers?")

    assert len(world.model.requests) == 2
    assert "balance" in world.model.requests[0]["messages"][0]["content"]
    assert "SELECT count(*) AS n FROM customers" in thread.messages[0].text
    assert thread.messages[0].table == [["n"], ["3"]]
    world.model.script(query("SELECT nope FROM customers"), query("SELECT 1"), "Mended.")
    thread.mention("and?")
    assert "nope" in world.results_seen()[1]
    assert thread.last.fallback == "Mended."


def test_sql_works_as_people_type_it(small_world):
    world = small_world.start(model=False)
    typed = [
        "sql SELECT c.id FROM customers c WHERE c.balance < 150 AND c.email = 'first@secret.example';",
        "sql shop `SELECT c.id FROM customers c WHERE c.name = 'First'`",
        "SQL ```\nSELECT id\nFROM customers WHERE balance <> 200 AND balance <> 300\n```",
        "sql\xa0SELECT\xa0id FROM customers WHERE name = ‘First’",
        "sql shop\n```sql\nSELECT min(id) AS id FROM customers\n```",
        'call query_database database=shop sql="SELECT id FROM customers WHERE id = 1"',
    ]

    assert [world.mention(each).last.table for each in typed] == [[["id"], ["1"]]] * len(typed)
    assert "mean shop" in world.mention("sql shopp SELECT 1 FROM customers").text


def test_a_large_result_comes_as_a_file_without_formulas_and_says_if_it_is_cut(small_world):
    world = small_world.start("sql.max_rows = 50")
    world.sql("INSERT INTO orders VALUES " + ", ".join(f"({n}, 3, '=cmd|{n}')" for n in range(100, 160)))

    thread = world.command("sql SELECT note, -id AS minus FROM orders WHERE id >= 100 ORDER BY id")

    rows = list(csv.reader(io.StringIO(attached(thread)["result.csv"])))
    assert (len(rows), rows[1]) == (51, ["'=cmd|100", "-100"])
    assert len(thread.messages[0].table) == 21
    assert "50" in thread.messages[0].text.splitlines()[-1]


def test_an_update_shows_before_and_after_and_can_be_undone(world):
    world.start()
    world.model.script(change("UPDATE customers SET balance = balance + 10", "a bonus"), "Added.")
    thread = world.mention("give everyone 10")

    card = thread.card
    assert card.table[:2] == [["id", "Column", "Before", "After"], ["1", "balance", "100", "110"]]
    for part in ("3 rows", "WHERE", "The model's reason: a bonus", "Can be undone for 30 days", "exactly once"):
        assert part in card.text
    world.approve(card)
    assert world.balances() == [110, 210, 310]

    undo = world.click(world.requester, thread.card, "Undo")

    assert undo.ts != thread.ts
    assert undo.card.table[1] == ["1", "balance", "110", "100"]
    assert undo.card.buttons == ["Approve", "Reject", "Cancel"]
    assert thread.card.buttons == []
    assert world.balances() == [110, 210, 310]
    world.approve(undo.card)
    assert world.balances() == [100, 200, 300]
    undone = world.request(thread.card).undo
    assert (undone.request, undone.status, "Undone" in thread.card.text) == (2, "applied", True)
    assert "already undone" in world.command("undo 1").text
    assert [entry["request"] for entry in world.audit("undo")] == [2]


def test_undo_restores_children_and_a_rejected_undo_can_be_asked_for_again(world):
    world.start(model=False)
    before = world.sql("SELECT * FROM orders ORDER BY id")
    thread = world.command("sql DELETE FROM customers WHERE id = 1")
    assert "orders: delete 2 rows by cascade" in thread.card.text
    assert [row[0] for row in thread.card.table[1:]] == ["customers 1", "orders 10", "orders 11"]
    world.approve(thread.card)

    world.reject(world.command("undo 1").card)
    assert thread.card.buttons == ["Undo"]
    world.approve(world.opening(lambda: thread.mention("undo")).card)

    assert world.sql("SELECT * FROM orders ORDER BY id") == before


def test_undo_is_refused_when_a_row_has_changed_since(small_world):
    world = small_world.start()
    thread = world.command("sql UPDATE customers SET balance = 0 WHERE id < 3")
    world.approve(thread.card)
    world.sql("UPDATE customers SET balance = 7 WHERE id = 2")

    undo = world.click(world.requester, thread.card, "Undo")

    assert undo.cards == []
    assert "2" in undo.text
    assert "7" in undo.text
    assert world.balances() == [0, 7, 300]


def test_rows_that_moved_stop_the_write_and_the_card_asks_again(world):
    world.start()
    thread = world.command("sql UPDATE customers SET balance = balance * 2 WHERE balance < 250")

    for number, meanwhile in enumerate(
        ["UPDATE customers SET balance = 150 WHERE id = 1", "INSERT INTO customers VALUES (4, 'Fourth', NULL, 5)"], 2
    ):
        world.sql(meanwhile)
        untouched = world.balances()
        card = world.approve(thread.card)
        assert world.balances() == untouched
        assert (world.status(card), world.request().revision.number) == ("pending", number)
        assert world.request().revision.asks_again in card.text

    world.approve(thread.card)
    assert world.balances() == [300, 400, 300, 10]


def test_a_row_that_is_gone_by_the_click_ends_the_request(small_world):
    world = small_world.start().store_cities()
    thread = world.dm("call delete_weather_from_db city_name=Beijing")
    world.sql("DELETE FROM weather WHERE city_name = 'Beijing'")

    card = world.approve(world.posted_in(APPROVALS)[0])

    assert world.status(card) == world.status(thread.card) == "failed"
    assert world.cities() == CITIES - {"Beijing"}


def test_what_would_fail_or_change_nothing_or_is_refused_gets_no_card(small_world):
    world = small_world.start()
    for sql in (
        "DELETE FROM orders WHERE id = 99",
        "INSERT INTO orders VALUES (10, 1, 'x')",
        "DELETE FROM foureyes_receipts",
    ):
        thread = world.command(f"sql {sql}")
        assert (thread.cards, len(thread.messages)) == ([], 1)


def test_a_typed_password_goes_nowhere(small_world):
    world = small_world.start()

    thread = world.command("sql CREATE USER someone IDENTIFIED BY 'hunter2'")

    assert "password" in thread.text
    assert "hunter2" not in world.slack.transcript() + str(world.audit())


def test_long_sql_and_hostile_data_give_a_working_card_that_pings_nobody(world):
    world.start()
    world.sql("UPDATE orders SET note = '<!channel> <@U0BYSTANDER> @here' WHERE id = 10")
    sql = "UPDATE orders SET note = '<!everyone>' WHERE id = 10" + " AND id > 0" * 268
    assert len(sql) == 3000

    thread = world.command(f"sql {sql}")

    assert sql in thread.card.text
    assert thread.card.table[1][2:] == ["<!channel> <@U0BYSTANDER> @here", "<!everyone>"]
    world.approve(thread.card)
    assert world.sql("SELECT note FROM orders WHERE id = 10") == [("<!everyone>",)]
    pinged = {name for each in world.slack.messages() for old in world.slack.versions(each) for name in old.pings}
    assert pinged == {"U0REQUESTER", "U0APPROVER", "U0SECOND"}


def test_a_diff_that_does_not_fit_is_attached_whole(small_world):
    world = small_world.start()
    world.sql("INSERT INTO orders VALUES " + ", ".join(f"({n}, 3, 'n')" for n in range(100, 400)))

    thread = world.command("sql UPDATE orders SET note = NULL WHERE id >= 100")

    assert "10 of 300 rows" in thread.card.text
    assert len(attached(thread)["request-1.csv"].splitlines()) == 301


def test_a_card_that_slack_finds_too_long_attaches_its_details(small_world, monkeypatch):
    # On a slow machine, the progress line would meet the fault that is meant for the card.
    monkeypatch.setattr("foureyes.slack.progress._FIRST_SECONDS", 60)
    world = small_world.start()
    world.slack.fail("chat.postMessage", "msg_blocks_too_long")

    thread = world.mention("sql UPDATE customers SET balance = 1 WHERE id = 1")

    assert set(attached(thread)) == {"request-1.sql", "request-1.csv"}
    world.approve(thread.card)
    assert world.balances()[0] == 1


def test_a_change_without_an_exact_preview_warns_and_asks_for_confirmation(world):
    world.start()

    thread = world.command("sql ALTER TABLE customers DROP COLUMN name")

    preview = world.preview(thread.card)
    assert not preview.exact
    assert all(line in thread.card.text for line in (preview.warnings[0], preview.no_undo))
    assert any("confirm" in button for block in thread.card.blocks for button in block.get("elements", ()))
    card = world.approve(thread.card)
    assert (world.status(card), card.buttons) == ("applied", [])
    assert "cannot be undone" in world.command("undo 1").text


def test_a_long_change_shows_its_time_and_can_be_stopped(world_on):
    world = world_on("postgres")
    world.sql("CREATE TABLE keyless (n INTEGER)", "INSERT INTO keyless VALUES (1)")
    thread = world.start('sql.lock_timeout = "100s"').command("sql ALTER TABLE keyless ADD COLUMN m INTEGER")
    with create_engine(world.shop_url, poolclass=NullPool).begin() as reader:
        reader.exec_driver_sql("SELECT * FROM keyless")
        world.approver.click(thread.card, "Approve")
        world.slack.wait_for(lambda: "Stop" in thread.card.buttons)
        assert "Running for" in thread.card.text
        world.click(world.requester, thread.card, "Stop")

    assert (world.status(thread.card), world.request().progress.stopped_by) == ("failed", "U0REQUESTER")
    assert "<@U0REQUESTER> pressed Stop" in thread.card.text
    assert world.sql("SELECT * FROM keyless") == [(1,)]


def test_a_locked_row_leaves_the_card_open_to_try_again(world):
    world.start('sql.lock_timeout = "1s"')
    thread = world.command("sql UPDATE customers SET balance = 5 WHERE id = 1")
    with create_engine(world.shop_url, poolclass=NullPool).connect() as other:
        other.exec_driver_sql("UPDATE customers SET name = 'Busy' WHERE id = 1")
        card = world.approve(thread.card)

    assert world.status(card) == "pending" and "lock" in world.request().revision.asks_again
    assert world.balances()[0] == 100
    world.approve(card)
    assert world.balances()[0] == 5


def test_of_500_tables_the_model_is_shown_the_one_asked_about_and_can_ask_for_another(small_world):
    world = small_world
    world.sql(*(f"CREATE TABLE table_{n} (id INTEGER PRIMARY KEY, column_of_{n} TEXT)" for n in range(500)))
    world.model.script(call("describe_tables", database="shop", tables="table_250"), "Seen.")

    world.start().mention("what is in table_499?")

    system = world.model.requests[0]["messages"][0]["content"]
    assert ("column_of_499" in system, "column_of_250" in system) == (True, False)
    assert "column_of_250" in world.results_seen()[0]
