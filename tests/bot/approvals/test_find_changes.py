"""Who changed this row, asked of real stores and real databases."""

import re
from dataclasses import replace
from datetime import timedelta
from types import SimpleNamespace

import pytest
from sqlalchemy import event, func, select

from foureyes.approvals import change_index, decisions, runner
from foureyes.storage.store import Store
from foureyes.storage.tables import change_index as index
from foureyes.storage.tables import flags, outcomes, requests
from foureyes.toolbox import change_tools
from foureyes.toolbox.find_changes import ChangeFinder
from foureyes_tools import OutcomeUnknown, ToolError, past
from foureyes_tools.preview import MASKED
from foureyes_tools.sql.changes import display, receipts
from foureyes_tools.sql.target import Limits, Target, parse_url
from foureyes_tools.sql.tools import sql_tools
from tests.bot.approvals.support import APPROVER, REQUESTER, Desk
from tests.scenarios.conftest import new_store  # noqa: F401
from tests.support.copies import copy_requests
from tests.support.servers import run_sql
from tests.support.world import SHOP
from tests.tools.sql.databases import ENGINES, new_account

UUID = "0b7e6f3a-1c2d-4e5f-8a9b-0c1d2e3f4a5b"
CARDS = SimpleNamespace(
    links=lambda found: {each.id: f"https://cards.example/{each.id}" for each in found}, name_of=str
)


class Shop:
    def __init__(self, store, url):
        self.store, self.url = store, url
        self.sql(*SHOP)
        self.configure()

    def configure(self, url=None, **settings):
        targets = {"shop": Target("shop", parse_url(url or self.url), **settings)}
        tools, finder = sql_tools(targets), ChangeFinder(targets)
        change_tools.extend(tools, ["shop"], {})
        self.desk, self.tool = Desk(self.store, tools), finder.tool()
        self.desk.approvals = replace(self.desk.approvals, masked={"shop": settings.get("masked", ())})
        finder.search_in(self.desk.approvals, CARDS)

    def sql(self, *statements):
        return run_sql(self.url, *statements)

    def change(self, sql, tool="change_database", **more):
        return self.finish(self.desk.approve(self.desk.propose(tool, database="shop", sql=sql, **more)))

    def undo(self, request):
        return self.finish(self.desk.approve(self.desk.undo(request)))

    def finish(self, request):
        while request.progress.in_stretches:
            runner.run_stretch(self.desk.approvals, request.id, request.progress.stretch)
            request = self.desk.advance(request)
        assert request.status == "applied", request.progress.outcome
        return request

    def find(self, table, key=None, **more):
        return self.tool.run({"database": "shop", "table": table, "key": key, **more})

    def numbers(self, table, key=None, **more):
        """A change that only may have reached it is negative."""
        return [each.request * (1 if each.certain else -1) for each in self.find(table, key, **more).changes]

    def values(self, table, key):
        return [(row.before, row.after) for each in self.find(table, key).changes for row in each.rows]

    def fill(self, rows):
        values = ", ".join(f"({100 + n}, {2 + n % 2}, 'n{n}')" for n in range(rows))
        self.sql(f"INSERT INTO orders VALUES {values}")

    def store_does(self, *statements):
        with self.store.write() as connection:
            return [found.all() if (found := connection.execute(each)).returns_rows else None for each in statements]

    def pass_retention(self):
        self.store_does(outcomes.delete(), requests.update().values(preview=None))


@pytest.fixture
def open_shop(new_store, new_database):  # noqa: F811
    stores = []

    def open_one(engine="sqlite", store="sqlite"):
        stores.append(Store(parse_url(new_store(store)), timedelta(seconds=30)))
        return Shop(stores[-1], new_database(engine) + "?ssl_disabled=true" * engine.startswith("m"))

    yield open_one
    for each in stores:
        each.close()


@pytest.fixture
def shop(open_shop):
    return open_shop()


@pytest.mark.parametrize("store", ["sqlite", "postgres"])
def test_a_row_has_its_changes_newest_first_whether_named_cascaded_or_undone(open_shop, store):
    shop = open_shop(store=store)
    shop.change("UPDATE orders SET note = 'late' WHERE id = 10")
    shop.desk.propose("change_database", database="shop", sql="DELETE FROM orders WHERE id = 10")
    shop.undo(shop.change("DELETE FROM customers WHERE id = 1"))
    shop.change("UPDATE orders SET note = 'other' WHERE id = 12")

    undo, cascade, update = shop.find("orders", "10").changes

    assert (update.request, update.requester, update.approvers) == (1, REQUESTER, [APPROVER])
    assert (update.statement, update.link) == (
        "UPDATE orders SET note = 'late' WHERE id = 10",
        "https://cards.example/1",
    )
    assert [(row.before, row.after) for row in update.rows] == [({"note": "one"}, {"note": "late"})]
    assert "Deleted this row, by cascade" in cascade.what and cascade.remarks == ["Undone by request 4."]
    assert (undo.statement, [row.after["note"] for row in undo.rows]) == ("undo 3", ["late"])
    assert (shop.numbers("orders"), shop.numbers("customers", "2")) == ([5, 4, 3, 1], [])
    assert all("application's own writes" in shop.find("orders", key).text for key in ("10", "99"))


def test_triggers_new_keys_and_tables_without_a_key(shop):
    shop.sql(
        "CREATE TABLE log (what TEXT, n INTEGER)",
        """CREATE TRIGGER paid AFTER UPDATE ON orders BEGIN INSERT INTO log VALUES ('order', NEW.id);
           UPDATE customers SET balance = balance - 1 WHERE id = NEW.customer_id; END""",
    )
    shop.change("UPDATE orders SET id = 77 WHERE id = 12")
    shop.change("UPDATE log SET n = 0")

    assert shop.numbers("orders", "12") == shop.numbers("orders", "77") == [1]
    assert shop.values("customers", "2") == [({"balance": "200"}, {"balance": "199"})]
    assert "by trigger" in shop.find("customers", "2").changes[0].what
    assert shop.numbers("log", "5") == [2, 1] and "has no key" in shop.find("log", "5").text


@pytest.mark.parametrize("engine", ENGINES)
def test_keys_of_each_type_are_found_as_people_type_them(open_shop, engine):
    shop, postgres = open_shop(engine), engine == "postgres"
    binary = {"postgres": "BYTEA", "sqlite": "BLOB"}.get(engine, "BINARY(16)")
    raw = f"'\\x{UUID.replace('-', '')}'" if postgres else f"x'{UUID.replace('-', '')}'"
    shop.sql(
        "CREATE TABLE parts (a INT, b VARCHAR(9), PRIMARY KEY (a, b))",
        f"CREATE TABLE ids (id {'UUID' if postgres else 'CHAR(36)'} PRIMARY KEY)",
        f"CREATE TABLE raw (id {binary} PRIMARY KEY)",
    )
    shop.change(
        f"INSERT INTO parts VALUES (7, 'Ab'); INSERT INTO ids VALUES ('{UUID}'); INSERT INTO raw VALUES ({raw})"
    )
    shop.change("INSERT INTO parts VALUES (7, '042')")
    qualified = "public.PARTS" if postgres else "shop.Parts"

    assert shop.numbers(qualified, "b='Ab', a=007") == shop.numbers("ids", UUID.upper()) == [1]
    assert shop.numbers("`raw`", UUID) == [1]
    assert (shop.numbers("parts", "7, 042"), shop.numbers("parts", "7, 42")) == ([2], [])
    assert shop.numbers("parts", "7, ab") == ([1] if engine.startswith("m") else [])


@pytest.mark.parametrize("engine", ENGINES)
def test_a_batch_is_asked_about_a_row_and_adds_no_key_to_the_store(open_shop, engine):
    shop = open_shop(engine)
    shop.fill(60)
    shop.change("UPDATE orders SET note = 'old' WHERE id >= 100 AND customer_id = 2", "change_in_batches")
    shop.change("DELETE FROM customers WHERE id = 1", "change_in_batches")

    assert shop.values("orders", "#104") == [({"note": "n4"}, {"note": "old"})]
    assert [shop.numbers("orders", key) for key in ("104", "105", "11", "9999", "x")] == [[1], [], [2], [], []]
    assert shop.store_does(select(func.count()).select_from(index))[0][0][0] <= 12
    shop.pass_retention()
    assert [shop.numbers("orders", key) for key in ("104", "105", "9999")] == [[-2, -1], [-2, -1], [-2]]


def test_a_batch_is_listed_while_it_runs_and_so_is_its_undo(shop):
    shop.fill(9)
    asked = shop.desk.propose("change_in_batches", database="shop", sql="DELETE FROM orders WHERE id >= 100")
    running = shop.desk.approve(asked)
    assert shop.numbers("orders") == [-1]

    shop.undo(shop.finish(running))

    assert [shop.numbers("orders", key) for key in (None, "104", "10")] == [[2, 1], [-2, -1], []]


def test_rows_past_each_limit_are_still_found_or_said_to_be_possible(shop, monkeypatch):
    monkeypatch.setattr(display, "cut_for_outcome", lambda changes: display.cut(changes, 2))
    shop.fill(20)
    shop.change("UPDATE orders SET note = 'exact' WHERE id >= 100")
    shop.configure(limits=Limits(preview_rows=5))
    shop.change("UPDATE orders SET note = 'inexact' WHERE id >= 100")
    monkeypatch.setattr(past, "MOST_KEYS", 10)
    shop.change("UPDATE orders SET note = 'too many' WHERE id >= 100")

    assert (shop.numbers("orders", "119"), shop.numbers("orders", "10")) == ([-3, 2, 1], [])
    assert shop.values("orders", "119") == [({"note": "n19"}, {"note": "exact"})]


def test_a_schema_change_is_of_the_table_and_of_its_rows_only_if_it_takes_values(shop):
    shop.change("CREATE INDEX by_note ON orders (customer_id)")
    shop.change("ALTER TABLE orders DROP COLUMN note")
    assert (shop.numbers("orders"), shop.numbers("orders", "10")) == ([2, 1], [-2])

    shop.change("DROP TABLE orders")

    assert (shop.numbers("orders"), shop.numbers("orders", "10")) == ([3, 2, 1], [-3, -2])
    with pytest.raises(ToolError, match="Did you mean customers"):
        shop.find("custmers")


def test_only_the_steps_that_ran_are_listed(open_shop):
    shop = open_shop("mariadb")
    script = (
        "UPDATE orders SET note = 'x' WHERE id = 10; CREATE UNIQUE INDEX one ON orders (note); DELETE FROM customers"
    )
    asked = shop.desk.propose("change_database", database="shop", sql=script)
    shop.sql("UPDATE orders SET note = 'x' WHERE id = 11")

    assert shop.desk.approve(asked).status == "partly applied"

    assert (shop.numbers("orders"), shop.numbers("customers")) == ([1], [])
    assert shop.find("orders", "10").changes[0].remarks == ["The request is partly applied."]


@pytest.mark.parametrize("ran", [True, False])
def test_an_unconfirmed_change_is_possible_until_its_receipt_is_read(shop, monkeypatch, ran):
    def lose_the_reply(session, approved):
        session.run("COMMIT" if ran else "ROLLBACK")
        raise OutcomeUnknown("No reply.")

    asked = shop.desk.propose("change_database", database="shop", sql="DELETE FROM orders WHERE id = 10")
    with monkeypatch.context() as patch:
        patch.setattr(receipts, "commit", lose_the_reply)
        patch.setattr(receipts, "connect", lambda *_: (_ for _ in ()).throw(OutcomeUnknown("Down.")))
        assert shop.desk.approve(asked).status == "unconfirmed"
    assert (shop.numbers("orders", "10"), shop.numbers("orders", "11")) == ([-1], [])

    shop.desk.do(decisions.cancel, asked, by=REQUESTER)

    assert shop.numbers("orders", "10") == [1] * ran


def test_todays_masking_holds_for_values_and_statements(shop):
    shop.sql("ALTER TABLE customers ADD api_token TEXT")
    shop.configure(unmasked=["customers.api_token"])
    shop.change("UPDATE customers SET email = 'new@private.example', balance = 5 WHERE id = 1")
    shop.change("UPDATE customers SET api_token = 'private-1' WHERE id = 1")
    shop.change("INSERT INTO customers VALUES (4, 'Fourth', 'fourth@private.example', 0, NULL)")
    assert "new@private.example" in shop.find("customers").text

    shop.configure(masked=["customers.email"])

    assert not re.search("secret|private", repr(shop.find("customers")))
    assert shop.values("customers", "1")[1] == ({"email": MASKED, "balance": "100"}, {"email": MASKED, "balance": "5"})
    shop.sql("ALTER TABLE customers RENAME email TO mail")
    shop.configure(masked=["customers.mail"])
    assert not re.search("secret|private", repr(shop.find("customers")))


def test_the_model_gets_no_value_where_rows_are_not_shared(shop):
    shop.change("UPDATE orders SET note = 'private' WHERE id = 10")
    shop.configure(share_rows=False)

    found = shop.find("orders")

    assert "private" not in found.text and "'one'" not in found.text and found.changes[0].rows


def test_the_change_outlasts_its_values_and_the_index_has_none(shop):
    shop.change("UPDATE customers SET name = 'Renamed' WHERE id = 2")
    shop.change("DELETE FROM customers WHERE name = 'Third'", keep="nothing")
    assert shop.numbers("customers", "3") == [2] and "Third" not in repr(shop.find("customers"))

    shop.pass_retention()

    assert (shop.numbers("customers", "2"), shop.values("customers", "2")) == ([1], [])
    assert not {"Second", "Third", "Renamed"} & set(re.findall(r"\w+", repr(shop.store_does(select(index))[0])))


def test_the_earlier_values_of_an_erased_row_are_not_shown_again(shop):
    shop.change("UPDATE customers SET name = 'Personal' WHERE id = 3")
    shop.change("UPDATE customers SET name = 'Stays' WHERE id = 2")
    shop.change("DELETE FROM customers WHERE id = 3", keep="nothing")

    said = repr([shop.find("customers"), shop.find("customers", "3"), shop.find("customers", "3", before=3)])

    assert shop.numbers("customers", "3") == [3, 1]
    assert "Personal" not in said and "Third" not in said and "Stays" in said


def test_it_answers_without_values_while_the_database_is_down(shop):
    shop.change("UPDATE orders SET note = 'late' WHERE id = 10")
    shop.configure("sqlite:///absent/shop.db")

    assert (shop.numbers("Orders", "id=010"), shop.values("orders", "10")) == ([1], [])


def test_schemas_partitions_and_the_read_accounts_grants_on_postgres(open_shop):
    shop = open_shop("postgres")
    shop.sql(
        "CREATE SCHEMA old",
        "CREATE TABLE old.orders (id INT PRIMARY KEY)",
        'CREATE TABLE "Orders" (id INT PRIMARY KEY)',
        "CREATE TABLE events (id INT PRIMARY KEY) PARTITION BY RANGE (id)",
        "CREATE TABLE events_1 PARTITION OF events FOR VALUES FROM (0) TO (99)",
    )
    for table in ("old.orders", '"Orders"', "events", "events_1"):
        shop.change(f"INSERT INTO {table} VALUES ({10 + (table == 'events_1')})")
    shop.change("DELETE FROM orders WHERE id = 10")

    assert [shop.numbers(table, "10") for table in ("old.orders", '"Orders"', "orders")] == [[1], [2], [5]]
    assert [shop.numbers(table, key) for table in ("events", "events_1") for key in ("10", "11")] == [[3], [4]] * 2
    shop.configure(read_url=parse_url(new_account(shop.url, "SELECT (id) ON orders")))
    assert (shop.numbers("orders", "10"), shop.values("orders", "10")) == ([5], [])


@pytest.mark.parametrize("engine", ["mariadb", "mysql"])
def test_a_table_of_the_same_name_in_another_mysql_database_has_its_own_changes(open_shop, new_database, engine):
    shop = open_shop(engine)
    ours, theirs = parse_url(shop.url).database, f"{parse_url(new_database(engine)).database}.orders"
    shop.sql(
        f"CREATE TABLE {theirs} (id INT PRIMARY KEY, customer_id INT, note TEXT, "
        f"FOREIGN KEY (customer_id) REFERENCES {ours}.customers (id) ON DELETE CASCADE)",
        f"INSERT INTO {theirs} VALUES (10, 3, 'theirs'), (11, 1, 'theirs'), (12, 2, 'theirs')",
    )
    shop.change("DELETE FROM customers WHERE id = 3")
    shop.change("UPDATE orders SET note = 'ours' WHERE id = 10")
    shop.change("DELETE FROM customers WHERE id = 1")

    assert [shop.numbers("orders", key) for key in ("10", "11", None)] == [[3, 2], [3], [3, 2]]
    assert [shop.numbers(theirs, key) for key in ("10", "11", None)] == [[1], [3], [3, 1]]
    assert [was["note"] for was, _ in shop.values("orders", "11")] == ["two"]
    shop.sql(f"DROP TABLE {theirs}")


@pytest.mark.parametrize("engine", ENGINES)
def test_a_time_or_a_truth_in_a_key_is_found_however_it_is_written(open_shop, engine):
    shop, moment = open_shop(engine), {"postgres": "TIMESTAMPTZ", "sqlite": "DATETIME"}.get(engine, "DATETIME(3)")
    shop.sql(
        f"CREATE TABLE slots (at {moment}, open BOOLEAN, seats INT, PRIMARY KEY (at, open))",
        f"INSERT INTO slots VALUES ('2026-03-01 10:00:00{'+00' * (engine == 'postgres')}', true, 1)",
    )
    shop.change("UPDATE slots SET seats = 2")

    same = ["2026-03-01 10:00, true", "2026-03-01T10:00:00Z, 1", "open=TRUE, at='2026-03-01 18:00+08:00'"]
    others = ["2026-03-01 10:00, false", "2026-03-01 10:00:00.5, true", "0001-01-01 00:00+08:00, true"]
    assert [shop.numbers("slots", key) for key in (*same, *others)] == [[1]] * 3 + [[]] * 3


def test_older_changes_follow_page_by_page(shop):
    for number in range(12):
        shop.change(f"UPDATE customers SET balance = {number} WHERE id = 1")

    assert shop.numbers("customers", "1") == list(range(12, 2, -1))
    assert "changes shop customers 1 before 3" in shop.find("customers", "1").text
    assert shop.numbers("customers", "1", before=3) == [2, 1]


def test_requests_from_before_the_index_are_added_at_start(shop):
    shop.change("UPDATE customers SET balance = 1 WHERE id = 3")
    shop.pass_retention()
    shop.undo(shop.change("DELETE FROM customers WHERE id = 1"))
    shop.change("UPDATE orders SET note = 'x' WHERE id = 12", "change_in_batches")
    shop.store_does(index.delete(), flags.insert().values(name="unindexed_below", value="5"))

    change_index.add_earlier(shop.store)

    assert [shop.numbers("orders", key) for key in ("10", "12", None)] == [[3, 2], [4], [4, 3, 2]]
    assert shop.numbers("customers", "1") == [3, 2, -1]
    assert shop.store_does(select(flags).filter_by(name="unindexed_below")) == [[]]


def test_a_look_up_does_no_more_work_for_what_else_is_stored(shop):
    """SQLite counts the steps of its virtual machine, whatever plan it chose."""

    def work():
        steps = []
        shop.store.engine.dispose()
        count = lambda connection, _: connection.set_progress_handler(lambda: steps.append(1), 1)  # noqa: E731
        event.listen(shop.store.engine, "connect", count)
        assert shop.numbers("orders", "10")[0] == shop.numbers("orders")[0] == 1
        event.remove(shop.store.engine, "connect", count)
        return len(steps)

    shop.change("UPDATE orders SET note = 'late' WHERE id = 10")
    copy_requests(shop.store, 1, 300)
    before = work()

    copy_requests(shop.store, 1, 10_000)

    assert 0 < work() <= before
