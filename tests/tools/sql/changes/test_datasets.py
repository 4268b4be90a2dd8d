"""Varied changes on Sakila and Chinook, with identical tables after each undo."""

import re

import pytest

from foureyes_tools import ToolError
from foureyes_tools.preview import MASKED
from foureyes_tools.sql.reading import read
from tests.support.datasets import load_chinook, load_sakila
from tests.tools.sql.changes.support import MYSQLS

CHINOOK = {
    "UPDATE Track SET UnitPrice = UnitPrice * 1.08 WHERE GenreId = 2": 130,
    "UPDATE Track SET Composer = NULL, Bytes = Bytes / 2 WHERE AlbumId = 1": 10,
    "UPDATE Customer SET Company = '', Fax = NULL WHERE Country = 'Brazil'": 5,
    "UPDATE Artist SET Name = UPPER(Name) WHERE Name LIKE 'Ant%'": 2,
    "UPDATE Employee SET ReportsTo = 1 WHERE ReportsTo = 6": 2,
    "UPDATE Invoice SET InvoiceDate = CURRENT_TIMESTAMP WHERE CustomerId = 2": 7,
    "UPDATE Invoice SET Total = 1 + (SELECT SUM(UnitPrice) FROM InvoiceLine l WHERE l.InvoiceId = Invoice.InvoiceId) "
    "WHERE InvoiceId <= 20": 20,
    "UPDATE PlaylistTrack SET PlaylistId = 2 WHERE PlaylistId = 16": 15,
    "UPDATE Album SET Title = CASE WHEN AlbumId = 1 THEN '专辑' ELSE 'a\"b' END WHERE ArtistId = 1": 2,
    "DELETE FROM InvoiceLine WHERE InvoiceId IN (SELECT InvoiceId FROM Invoice WHERE BillingCountry = 'Norway')": 38,
    "DELETE FROM PlaylistTrack WHERE PlaylistId = 5": 1477,
    "DELETE FROM Artist WHERE ArtistId NOT IN (SELECT ArtistId FROM Album)": 71,
    "DELETE FROM Employee WHERE EmployeeId > 6": 2,
    "INSERT INTO Genre VALUES (26, 'Fado'), (27, NULL)": 2,
    "INSERT INTO PlaylistTrack SELECT 2, TrackId FROM Track WHERE AlbumId = 4": 8,
    "INSERT INTO Artist VALUES (300, 'New'); INSERT INTO Album VALUES (400, 'First', 300); "
    "UPDATE Track SET AlbumId = 400 WHERE AlbumId = 3": 5,
    "DELETE FROM InvoiceLine WHERE InvoiceId IN (SELECT InvoiceId FROM Invoice WHERE CustomerId = 9); "
    "DELETE FROM Invoice WHERE CustomerId = 9; DELETE FROM Customer WHERE CustomerId = 9": 46,
    "UPDATE Customer SET SupportRepId = 4 WHERE SupportRepId = 3; DELETE FROM Employee WHERE EmployeeId = 3": 22,
}
ERASE = (
    "DELETE FROM payment WHERE customer_id = 5; DELETE FROM rental WHERE customer_id = 5; "
    "DELETE FROM customer WHERE customer_id = 5"
)
MOVE = (
    "UPDATE rental SET customer_id = 2 WHERE customer_id = 1; UPDATE payment SET customer_id = 2 WHERE customer_id = 1"
)
SAKILA = {
    "UPDATE customer SET last_name = 'SMYTH', email = NULL WHERE customer_id = 1": 1,
    "UPDATE customer SET active = 1 WHERE active = 0": 15,
    MOVE: 64,
    ERASE: 77,
    "UPDATE film SET rental_rate = rental_rate * 1.075 WHERE rating = 'G'": 178,
    "UPDATE film SET title = 'NEW TITLE', special_features = 'Trailers', release_year = 1999 WHERE film_id = 7": 1,
    "UPDATE film f JOIN film_category c USING (film_id) SET f.rating = 'R', length = 1 WHERE c.category_id = 1": 64,
    "UPDATE film_text SET description = 'x' WHERE film_id = 1": 1,
    "UPDATE address SET district = 'North' WHERE city_id = 300": 2,
    "UPDATE staff SET picture = NULL, password = 'x' WHERE staff_id = 1": 1,
    "UPDATE rental SET return_date = NOW() WHERE return_date IS NULL": 183,
    "UPDATE actor SET actor_id = 999 WHERE actor_id = 1": 20,
    "UPDATE country SET country_id = country_id + 200 WHERE country_id < 3": 6,
    "UPDATE payment SET amount = amount + 1 WHERE customer_id = 3 ORDER BY amount DESC, payment_id LIMIT 5": 5,
    "DELETE FROM rental WHERE rental_id = 76": 2,
    "DELETE FROM payment WHERE amount = 0": 24,
    "DELETE fa FROM film_actor fa JOIN actor a USING (actor_id) WHERE a.actor_id = 2": 25,
    "DELETE FROM film_actor WHERE film_id = 14; DELETE FROM film_category WHERE film_id = 14; "
    "DELETE FROM film WHERE film_id = 14": 6,
    "INSERT INTO actor (first_name, last_name) SELECT first_name, last_name FROM staff": 2,
    "INSERT INTO film (title, language_id) VALUES ('ANOTHER', 1)": 1,
    "INSERT INTO payment (customer_id, staff_id, amount, payment_date) VALUES (1, 1, 9.999, '2001-01-01')": 1,
    "INSERT INTO category (category_id, name) VALUES (1, 'Stunts'), (40, 'Noir') "
    "ON DUPLICATE KEY UPDATE name = VALUES(name)": 2,
    "REPLACE INTO film_category (film_id, category_id) VALUES (1, 6), (1, 7)": 2,
}


def snake_case(sql):
    return re.sub(r"'[^']*'|(?<=[a-z])(?=[A-Z])", lambda match: match[0] or "_", sql)


def run_all(database, cases, subtests):
    tables = database.tables()
    everything = database.snapshot(tables)
    for sql, rows in cases.items():
        with subtests.test(sql):
            named = {name: everything[name] for name in tables if re.search(rf"(?i)\b{name}\b", sql)}
            assert database.round_trip(sql, named).rows == rows
    assert database.snapshot(tables) == everything


def read_views(sakila):
    views = [name for name, _ in sakila.run("SHOW FULL TABLES WHERE table_type = 'VIEW'")]
    # LIMIT 0 spares the server the reports, whose plans are poor until it has statistics.
    assert [read(sakila.target, f"SELECT * FROM {view} LIMIT 0").table.rows for view in views] == [[]] * 7
    table = read(sakila.target, "SELECT * FROM customer_list WHERE ID = 1").table
    masked = [name for name, cell in zip(table.columns, table.rows[0], strict=True) if cell is MASKED]
    assert masked == ["name", "phone"]


def test_chinook(empty, subtests):
    load_chinook(empty.url)
    spell = snake_case if empty.engine == "postgres" else str
    run_all(empty, {spell(sql): rows for sql, rows in CHINOOK.items()}, subtests)


@pytest.mark.parametrize("engine", MYSQLS)
def test_sakila(empty, subtests):
    load_sakila(empty.url)
    run_all(empty, SAKILA, subtests)

    with subtests.test("every view stays readable beside masked columns"):
        read_views(empty.having(masked=["customer.email", "customer.last_name", "address.phone"]))
    least = empty.account("SELECT, INSERT, UPDATE, DELETE, CREATE TEMPORARY TABLES", masked=["customer.email"])
    with subtests.test("an account that cannot read triggers"):
        run_all(least, {sql: SAKILA[sql] for sql in list(SAKILA)[:4]}, subtests)
        assert ("Triggers unknown" in " ".join(least.preview(ERASE).warnings)) == (empty.engine == "mysql")
    with subtests.test("a moved row changes before the undo"):
        moved = least.change(MOVE)
        empty.run("UPDATE rental SET customer_id = 3 WHERE rental_id = 76")
        with pytest.raises(ToolError, match=r"rental \(rental_id = 76\) now has customer_id = 3 in place of 2"):
            least.preview_undo(moved)
    with subtests.test("adding an index"):
        empty.account("SELECT, INDEX").change("CREATE INDEX by_return ON rental (return_date)")
        assert empty.run("SHOW INDEX FROM rental WHERE Key_name = 'by_return'")
