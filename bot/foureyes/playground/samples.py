"""The demo's shop: its rows, its settings and things to try on it. All of it is made up."""

import sqlite3
import tomllib
from contextlib import closing
from pathlib import Path

from sqlalchemy import URL, NullPool, create_engine

from foureyes.settings import Settings
from foureyes.settings.loading import parse
from foureyes_tools.weather.table import WEATHER

APPROVERS = "S0APPROVERS"
SETTINGS = f"""
[server]
drain = "2s"

[api]
users = ["everyone"]

[weather]
database = "shop"

[databases.shop]
url = "sqlite:///shop.db"
users = ["everyone"]
masked = ["customers.email"]

[approvals]
channel = "C0APPROVALS"
approvers = ["{APPROVERS}"]
break_glass = ["S0ONCALL"]

[[approvals.rules]]
name = "erasing a customer"
table = "customers"
kind = "delete"
required = 2
break_glass = false

[runbooks.credit_customer]
database = "shop"
description = "Add credit to a customer's balance."
sql = "UPDATE customers SET balance = balance + :amount WHERE id = :customer_id"
parameters = {{ customer_id = "integer", amount = "integer" }}
"""
_SHOP = """
CREATE TABLE customers (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, email TEXT, plan TEXT NOT NULL, balance INTEGER NOT NULL,
    password_hash TEXT DEFAULT 'sample-hash'
);
CREATE TABLE orders (
    id INTEGER PRIMARY KEY,
    customer_id INTEGER NOT NULL REFERENCES customers (id) ON DELETE CASCADE,
    item TEXT NOT NULL, total INTEGER NOT NULL, status TEXT NOT NULL, placed_on DATE NOT NULL DEFAULT CURRENT_DATE
);
INSERT INTO customers (id, name, email, plan, balance) VALUES
    (1, 'Bakery', 'bakery@shop.example', 'standard', 120),
    (2, 'Bookshop', 'bookshop@shop.example', 'trial', 0),
    (3, 'Florist', 'florist@shop.example', 'trial', 15),
    (4, 'Garage', NULL, 'premium', 640),
    (5, '茶馆', 'teahouse@shop.example', 'standard', 75);
INSERT INTO orders (id, customer_id, item, total, status) VALUES
    (101, 1, 'Paper bags', 40, 'shipped'),
    (102, 1, 'Cake boxes', 85, 'paid'),
    (103, 2, 'Gift wrap', 30, 'paid'),
    (104, 3, 'Ribbon', 12, 'shipped'),
    (105, 3, 'Vases', 96, 'unpaid'),
    (106, 4, 'Receipt rolls', 18, 'unpaid'),
    (107, 5, 'Tea tins', 150, 'shipped');
WITH RECURSIVE numbers (n) AS (SELECT 0 UNION ALL SELECT n + 1 FROM numbers WHERE n < 719)
INSERT INTO orders
SELECT 1000 + n, iif(n % 3, 1, 5), iif(n % 3, 'Paper bags', 'Tea tins'), 10 + n * 37 % 90, 'shipped',
    date('now', -(n / 12) || ' days')
FROM numbers WHERE n % 12 < 3 + n / 12 % 7 + n / 12 * 5 % 3;
"""
VISITS = 1_000_000
"""With their indexes, enough that a change in batches runs for long enough to pause."""
_VISITS = """
CREATE TABLE visits (id INTEGER PRIMARY KEY, page TEXT NOT NULL, seconds INTEGER NOT NULL, source TEXT);
CREATE INDEX by_page ON visits (source, page) WHERE source IS NOT NULL;
CREATE INDEX by_length ON visits (source, seconds) WHERE source IS NOT NULL;
WITH RECURSIVE numbers (n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < {rows})
INSERT INTO visits SELECT n, '/item/' || (n % 500), n * 7 % 300, NULL FROM numbers;
"""
# The ids are the providers' own, so saving a city's real weather replaces its sample.
_CITIES = {1816670: "Beijing", 1796236: "Shanghai", 2643743: "London"}
_NOT_WEATHER = ("Sample", "sample data, not real weather", 20, 20, 15, 25)

UPGRADE = "UPDATE customers SET plan = 'standard', balance = balance + 10 WHERE plan = 'trial'"
ERASE = "DELETE FROM customers WHERE id = 3"
FORGET = "keep=nothing DELETE FROM customers WHERE id = 2"
BACKFILL = "UPDATE visits SET source = 'web' WHERE source IS NULL"
PER_DAY = "SELECT placed_on, count(*) AS orders FROM orders WHERE placed_on >= date('now', '-13 days') GROUP BY 1"
COMMANDS = (
    "/ops sql SELECT * FROM customers",
    f"/ops sql {PER_DAY}",
    f"/ops sql {UPGRADE}",
    f"/ops sql {ERASE}",
    f"/ops sql {FORGET}",
    f"/ops batch {BACKFILL}",
    "/ops changes customers 3",
    "/ops call credit_customer",
    "/ops call delete_weather_from_db city_name=Beijing",
    "/ops weather Beijing",
    "/ops help",
)
SENTENCES = (
    "/ops Which customers have unpaid orders?",
    "/ops Orders per day this month",
    "/ops Move the trial customers to the standard plan",
    "/ops Erase the florist under GDPR",
    "/ops Set the source of all visits to web, in batches",
    "/ops What's the weather in Beijing? Save it.",
    "/ops 删除上海的天气",
    "/ops call credit_customer",
    "/ops help",
)


def create_shop(visits: int = VISITS) -> Settings:
    """Writes the database and its settings file into the current folder."""
    config = Path("foureyes.toml")
    config.write_text(SETTINGS, encoding="utf-8")
    settings = parse(tomllib.loads(SETTINGS), config, {})
    # A card shows where its database is, and a temporary folder's name would only be clutter.
    shop = settings.databases["shop"].model_copy(update={"url": URL.create("sqlite", database="shop.db")})
    with closing(sqlite3.connect("shop.db")) as connection:
        connection.executescript(_SHOP + _VISITS.format(rows=visits))
    with create_engine(shop.url, poolclass=NullPool).begin() as weather:
        WEATHER.create(weather)
        weather.execute(WEATHER.insert().values([(*city, *_NOT_WEATHER) for city in _CITIES.items()]))
    return settings.model_copy(update={"databases": {"shop": shop}})
