"""A DBA's first week on Sakila: twelve jobs, through `foureyes demo --config` in a real browser.

They are one test, because later jobs undo and list what earlier ones did.
"""

import csv
import io
import re
import time
from concurrent.futures import ThreadPoolExecutor

import pytest
from playwright.sync_api import expect
from sqlalchemy import NullPool, create_engine, text

from tests.bot.playground.process import Demo
from tests.scenarios.first_week.desk import Desk
from tests.scenarios.first_week.installation import create_account, install
from tests.support.datasets import load_sakila
from tests.support.model import FakeModel, call, status
from tests.support.servers import run_sql
from tests.support.weather import FakeWeather


@pytest.mark.timeout(600)
def test_twelve_jobs(new_database, tmp_path, open_playground):
    sakila = new_database("mysql")
    load_sakila(sakila)
    with FakeModel() as model, FakeWeather() as weather:
        install(tmp_path, sakila, model, weather)
        with Demo(tmp_path, "--config", "foureyes.toml", "--port", "0") as demo:
            desk = Desk(open_playground(demo.url), model, sakila)
            customers = desk.rows("customer")
            find_why_a_rental_is_overdue(desk)
            correction = correct_a_customer(desk)
            narrow_a_wide_update(desk)
            move = move_rentals_and_payments(desk)
            undo_a_correction(desk, correction, 1, customers)
            fail_to_undo_a_move(desk, move)
            kill_a_blocker(desk)
            add_an_index(desk)
            erase_a_customer(desk)
            run_a_runbook(desk)
            hand_over(desk, demo)
            work_with_the_model_down(desk, customers)
            assert demo.interrupt() == 0
    assert "[error" not in demo.said
    assert (model.rejected, model.unscripted) == ([], [])


def change(sql, reason):
    return call("change_database", database="main", sql=sql, reason=reason)


def find_why_a_rental_is_overdue(desk):
    query = """SELECT r.rental_id, f.title, r.rental_date, f.rental_duration, r.return_date, c.email
FROM rental r JOIN customer c USING (customer_id) JOIN inventory USING (inventory_id) JOIN film f USING (film_id)
WHERE r.rental_id = 11496"""
    desk.model.script(call("query_database", database="main", sql=query), "It was due in 5 days and never came back.")
    desk.ask("Why is rental 11496 overdue, and how do I reach the customer?")
    desk.see("never came back", "HYDE DOCTOR", "(masked)")
    assert "sakilacustomer.org" not in desk.page.thread.inner_text() + str(desk.model.requests)


def correct_a_customer(desk):
    sql = "UPDATE customer SET last_name = 'SMYTH' WHERE customer_id = 1"
    desk.model.script(change(sql, "The last name is misspelt."), "The name is corrected.")
    link = desk.ask("Customer 1's last name should be SMYTH")
    desk.see("Update 1 row in customer", "SMITH", "Can be undone")
    desk.assert_fits_a_phone()
    desk.approve()
    desk.see("The name is corrected.")
    assert desk.sql("SELECT last_name FROM customer WHERE customer_id = 1") == [("SMYTH",)]
    return link


def narrow_a_wide_update(desk):
    desk.ask("sql UPDATE film SET rental_rate = 1.49")
    desk.see("1,000 rows", "WHERE", where=desk.card)
    desk.page.switch_to("Approver")
    desk.page.click("Edit")
    desk.page.fill({"sql": "UPDATE film SET rental_rate = 1.49 WHERE film_id <= 3"})
    desk.look("edit")
    desk.page.submit()
    desk.see("Update 3 rows in film", "revision 2", where=desk.card)
    desk.approve(then="Approved so far")
    desk.look("one vote")
    assert desk.sql("SELECT film_id FROM film WHERE rental_rate = 1.49") == []
    desk.approve("Approver 2")
    assert desk.sql("SELECT film_id FROM film WHERE rental_rate = 1.49 ORDER BY 1") == [(1,), (2,), (3,)]


def holdings(desk, customer):
    counts = (f"(SELECT count(*) FROM {table} WHERE customer_id = {customer})" for table in ("rental", "payment"))
    return desk.sql(f"SELECT {', '.join(counts)}")[0]


def move_rentals_and_payments(desk):
    assert (holdings(desk, 2), holdings(desk, 3)) == ((27, 27), (26, 26))
    link = desk.ask(
        "sql UPDATE rental SET customer_id = 3 WHERE customer_id = 2;\n"
        "UPDATE payment SET customer_id = 3 WHERE customer_id = 2;"
    )
    desk.see("27 rows in rental", "27 rows in payment", where=desk.card)
    desk.assert_fits_a_phone()
    desk.approve()
    desk.look("moved")
    assert (holdings(desk, 2), holdings(desk, 3)) == ((0, 0), (53, 53))
    return link


def undo_a_correction(desk, link, customer, before):
    desk.undo(link)
    desk.see("Undo", "Needs 1 approval", where=desk.card)
    desk.approve()
    assert desk.sql(f"SELECT * FROM customer WHERE customer_id = {customer}") == [before["customer"][customer - 1]]
    desk.page.page.goto(link)
    desk.see("Undone")


def fail_to_undo_a_move(desk, link):
    desk.sql("UPDATE payment SET customer_id = 4 WHERE payment_id = 33")
    before = desk.rows("rental", "payment")
    desk.undo(link)
    desk.see("cannot be undone", "payment_id = 33")
    expect(desk.page.thread.get_by_role("button", name="Approve")).to_have_count(0)
    assert desk.rows("rental", "payment") == before


def kill_a_blocker(desk):
    application = create_account(desk.sakila, "app", "SELECT, UPDATE ON {db}.*")
    rename = "UPDATE actor SET first_name = '{}' WHERE actor_id = 1"
    with ThreadPoolExecutor() as pool, create_engine(application, poolclass=NullPool).connect() as blocker:
        number = blocker.scalar(text("SELECT CONNECTION_ID()"))
        blocker.execute(text(rename.format("STUCK")))
        waiter = pool.submit(run_sql, application, "SET innodb_lock_wait_timeout = 300", rename.format("FREED"))
        while not waiter.done() and not desk.sql("SELECT * FROM performance_schema.data_lock_waits"):
            time.sleep(0.05)

        desk.ask("call blocking_queries database=main")
        desk.see("Blocked connections")
        expect(desk.page.thread.get_by_role("cell", name=str(number), exact=True).first).to_be_visible()
        desk.ask(f"call kill_connection database=main connection_id={number}")
        desk.see(f"End connection {number}", "rolled back", where=desk.card)
        desk.approve()
        waiter.result(60)
        blocker.invalidate()
    assert desk.sql("SELECT first_name FROM actor WHERE actor_id = 1") == [("FREED",)]


def add_an_index(desk):
    desk.ask("sql CREATE INDEX idx_return_date ON rental (return_date)")
    desk.see("CREATE INDEX", "Can be undone", where=desk.card)
    desk.approve(confirm=True)
    desk.look("indexed")
    assert len(desk.sql("SHOW INDEX FROM rental WHERE key_name = 'idx_return_date'")) == 1


def erase_a_customer(desk):
    desk.ask("sql DELETE FROM customer WHERE customer_id = 5")
    desk.see("This would fail", "payment")
    desk.ask("sql " + "\n".join(f"DELETE FROM {t} WHERE customer_id = 5;" for t in ("payment", "rental", "customer")))
    desk.see("38 rows from payment", "38 rows from rental", "1 row from customer", "Needs 2 approvals")
    assert "sakilacustomer.org" not in desk.card.inner_text()
    desk.approve(then="Approved so far")
    assert holdings(desk, 5) == (38, 38)
    desk.approve("Approver 2")
    desk.look("erased")
    assert (holdings(desk, 5), desk.sql("SELECT * FROM customer WHERE customer_id = 5")) == ((0, 0), [])


def run_a_runbook(desk):
    desk.page.switch_to("Runbook user")
    desk.page.type("/ops help")
    desk.page.close_thread()
    desk.see("reactivate_customer", "Commands", where=desk.page.channel.locator(".ephemeral"))
    desk.page.suggest("call reactivate_customer")
    desk.fill_in({"customer_id": 16})
    desk.see("active", "Needs 1 approval", where=desk.card)
    assert desk.sql("SELECT active FROM customer WHERE customer_id = 16") == [(0,)]
    desk.approve()
    assert desk.sql("SELECT active FROM customer WHERE customer_id = 16") == [(1,)]


def hand_over(desk, demo):
    desk.ask("sql UPDATE staff SET active = 0 WHERE staff_id = 2")
    expect(desk.card).to_contain_text("Needs 1 approval")
    desk.page.switch_to("Approver 2")
    desk.page.close_thread()
    desk.page.type("/ops pending")
    waiting = re.compile(r"Waiting for you\s*👀 Request \d+\s+Update 1 row in staff")
    desk.see(waiting, where=desk.page.channel)
    desk.page.open("Home")
    desk.see(waiting, where=desk.page.home)
    desk.page.open("#ops")

    log = list(csv.DictReader(io.StringIO(demo.export_audit_log("--since", "7d"))))
    applied = {entry["request"]: entry["tool"] for entry in log if entry["status"] == "applied"}
    assert len(applied) == 8
    assert {"kill_connection", "reactivate_customer"} < set(applied.values())
    assert "sakilacustomer.org" not in str(log)


def work_with_the_model_down(desk, customers):
    desk.model.respond = lambda request: status(503, retry_after="0")
    desk.ask("Customer 7's first name should be MARIE")
    desk.see("Retry")
    asked = len(desk.model.requests)

    link = desk.ask("sql UPDATE customer SET first_name = 'MARIE' WHERE customer_id = 7")
    desk.approve()
    assert desk.sql("SELECT first_name FROM customer WHERE customer_id = 7") == [("MARIE",)]
    undo_a_correction(desk, link, 7, customers)

    link = desk.ask("sql UPDATE payment SET customer_id = 2 WHERE payment_id IN (33, 34)")
    desk.approve()
    fail_to_undo_a_move(desk, link)
    assert len(desk.model.requests) == asked
