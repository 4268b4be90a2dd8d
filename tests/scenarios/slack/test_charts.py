"""Charts through Slack: asked for by the model, or with the button."""

import pytest

from foureyes.slack.charts import post_of
from tests.support.model import call
from tests.support.servers import run_sql
from tests.support.world import OPS, query

BALANCES = "SELECT name, balance FROM customers ORDER BY id"
AS_READ = "balance: First = 100, Second = 200, Third = 300"


def charted(sql, kind):
    return call("query_database", database="shop", sql=sql, chart=kind)


def charts_in(messages):
    return [each for each in messages if each.blocks and each.blocks[0]["type"] == "data_visualization"]


@pytest.mark.parametrize("engine", ["sqlite", "postgres", "mariadb"])
def test_the_model_draws_what_each_engine_returns(small_world, new_database, engine):
    url = new_database(engine)
    run_sql(
        url,
        "CREATE TABLE sales (at TIMESTAMP NULL, amount DECIMAL(12, 2))",
        """INSERT INTO sales VALUES ('2026-03-02 09:00:00', -4.25), ('2026-03-01 10:00:00', 10.5),
           ('2026-03-01 11:00:00', 1000000000), ('2026-03-03 08:00:00', NULL), ('2026-03-05 08:00:00', 0)""",
    )
    world = small_world.start(f'[databases.shop]\nurl = "{url}"')
    day = "date_trunc('day', at::timestamptz)" if engine == "postgres" else "date(at)"
    world.model.script(charted(f"SELECT {day} AS day, sum(amount) AS sold FROM sales GROUP BY 1", "line"), "About 7.")

    table, chart, _ = world.mention("Sales per day").messages

    assert (len(table.table), table.buttons) == (5, [])
    assert "(line chart)\nsold: 2026-03-01 = 1000000010.5, 2026-03-02 = -4.25, 2026-03-05 = 0\n" in chart.text
    assert "NULL or not a number: 2026-03-03" in chart.text and "from 2026-03-02 to 2026-03-05" in chart.text
    assert "A line chart" in world.results_seen()[0]


def test_the_model_can_give_no_numbers_and_hears_why_there_is_no_chart(small_world):
    world = small_world.start("[sql]\nmax_rows = 2")
    invented = call("query_database", database="shop", sql=BALANCES, chart={"type": "bar", "values": [1, 2]})
    world.model.script(invented, charted(BALANCES, "Pie"), "No chart.")

    thread = world.mention("Chart the balances")

    assert charts_in(thread.messages) == []
    assert "query_database" in world.results_seen()[0] and "chart" in world.results_seen()[0]
    assert len(world.audit("query")) == 1
    assert "cut short" in world.results_seen()[1] and "cut short" in thread.text


def test_numbers_that_the_model_writes_into_its_query_are_not_drawn(world):
    constants = "WITH t AS (SELECT 'a' AS k, round(5) AS n UNION ALL SELECT 'b', 7) SELECT * FROM t"
    world.start().model.script(charted(constants, "bar"), query(constants), "No chart.")

    asked = world.mention("Chart something")

    assert "no table" in world.results_seen()[0]
    assert charts_in(asked.messages) == [] and [each.buttons for each in asked.messages if each.table] == [[]]
    assert world.command(f"sql {constants}").last.buttons == ["Chart"]


def test_nor_are_they_drawn_when_the_query_also_reads_a_table(small_world):
    world = small_world.start()
    invented = "SELECT name, CASE id WHEN 1 THEN 40 ELSE 60 END AS n FROM customers"
    buckets = "SELECT CASE WHEN balance > 100 THEN 200 ELSE 100 END AS size, count(*) AS n FROM customers GROUP BY 1"
    world.model.script(charted(invented, "bar"), query(invented), charted(buckets, "bar"), "There.")

    asked = world.mention("Chart something")

    [chart] = charts_in(asked.messages)
    assert "n: 100 = 1, 200 = 2" in chart.text
    assert [each.buttons for each in asked.messages if each.table] == [[], []]


def test_an_attached_table_can_be_drawn(small_world):
    world = small_world.start()
    world.model.script(charted("SELECT k, n FROM sales", "bar"), "There.")

    world.after(lambda: world.requester.dm("Chart it", files={"sales.csv": b"k,n\na,1\nb,2\n"}))

    [chart] = charts_in(world.slack.messages())
    assert "n: a = 1, b = 2" in chart.text


def test_the_button_draws_the_rows_as_they_were_read_and_only_once(world):
    world.start(model=False)
    thread = world.command(f"sql {BALANCES}")
    [result] = thread.messages
    world.sql("UPDATE customers SET balance = 0")
    world.start(model=False)

    world.after(lambda: [person.click(result, "Chart") for person in (world.bystander, world.requester)])

    [chart] = charts_in(thread.messages)
    assert AS_READ in chart.text and len(world.audit("query")) == 1
    [told] = [each for each in world.slack.messages() if each.only_for]
    assert chart.ts.replace(".", "") in str(told.blocks)


def test_a_press_is_judged_by_the_access_and_masking_of_now(small_world):
    world = small_world.start('[databases.shop]\nusers = ["U0REQUESTER", "U0GUEST"]')
    guest = world.slack.add_person("U0GUEST", "Guest", guest=True)
    world.model.script(query(BALANCES), "There.")
    thread = world.mention("Balances?")
    result = thread.messages[0]

    for person in (world.bystander, guest):
        world.click(person, result, "Chart")
        assert world.told(person)
    world.start('[databases.shop]\nmasked = ["customers.balance"]')
    world.click(world.requester, result, "Chart")

    assert world.refused(world.requester) and "Masking" in world.told(world.requester).text
    assert charts_in(world.slack.messages()) == [] and len(world.audit("refusal")) == 3
    assert world.command(f"sql {BALANCES}").last.buttons == []


def test_the_table_stands_if_slack_refuses_the_block(small_world, monkeypatch):
    def unknown_to_slack(drawing):
        post = post_of(drawing)
        post.blocks[0]["type"] = "unheard_of"
        return post

    world = small_world.start()
    monkeypatch.setattr("foureyes.slack.charts.post_of", unknown_to_slack)
    world.model.script(charted(BALANCES, "bar"), "There.")

    asked, typed = world.mention("Chart the balances"), world.command(f"sql {BALANCES}")
    world.click(world.requester, typed.last, "Chart")

    for table, notice, *_ in (asked.messages, typed.messages):
        assert table.table[1] == ["First", "100"] and "invalid_blocks" in notice.text
    assert asked.last.text == "There."
    assert len(world.slack.violations) == 2
    world.slack.violations.clear()


def test_a_chart_is_as_private_as_its_rows(small_world):
    world = small_world.start(f'[review]\ndraft_channels = ["{OPS}"]\n[databases.shop]\nshare_rows = false')
    world.model.script(charted(BALANCES, "pie"), query(BALANCES), "There.")
    dm = world.requester.dm_channel

    world.mention("Chart the balances")
    [offered] = [each for each in world.slack.messages(dm) if "Chart" in each.buttons]
    world.click(world.requester, offered, "Chart")

    assert [each.channel for each in charts_in(world.slack.messages())] == [dm, dm]
    assert not any(word in str(world.results_seen()) for word in ("First", "pie"))


def test_a_read_that_needed_approval_is_drawn_once_it_has_it(small_world):
    world = small_world.start('[[approvals.rules]]\ntable = "customers"\nkind = "read"\nrequired = 1')
    thread = world.command(f"call query_database database=shop sql={BALANCES} chart=bar")
    assert charts_in(thread.messages) == []

    world.approve(thread.card)

    [chart] = charts_in(thread.messages)
    assert AS_READ in chart.text


@pytest.mark.parametrize(
    ("sql", "drawn"),
    [
        ("SELECT count(*), stars FROM votes GROUP BY 2", "count(*): 4 = 1, 5 = 2"),
        ("SELECT stars, size, count(*) FROM votes GROUP BY 1, 2", "count(*): 4 · 1 = 1, 5 · 2 = 1, 5 · 3 = 1"),
        ("SELECT closed, size FROM votes", "size: 2026-01-31 = 1, 2026-02-28 = 2, 2026-03-31 = 3"),
    ],
)
def test_numbers_that_rows_are_grouped_by_are_labels_and_month_ends_are_evenly_spaced(small_world, sql, drawn):
    small_world.sql(
        "CREATE TABLE votes (stars INT, size INT, closed DATE)",
        "INSERT INTO votes VALUES (4, 1, '2026-01-31'), (5, 2, '2026-02-28'), (5, 3, '2026-03-31')",
    )
    small_world.start().model.script(charted(sql, "bar"), "There.")

    [chart] = charts_in(small_world.mention("Chart the votes").messages)

    assert chart.text.splitlines()[1:] == [drawn]
