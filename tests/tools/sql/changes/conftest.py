import functools

import pytest

from tests.tools.sql.changes.ledger import LEDGER
from tests.tools.sql.changes.support import ENGINES, Database

SHOP = """
CREATE TABLE customers (
    id SERIAL_KEY, name VARCHAR(20) NOT NULL, email VARCHAR(40) UNIQUE,
    balance DECIMAL(10, 2) NOT NULL DEFAULT 0, visits INT NOT NULL DEFAULT 0
);
CREATE TABLE orders (
    id SERIAL_KEY, customer_id INT NOT NULL, status VARCHAR(10) NOT NULL DEFAULT 'new',
    placed TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP,
    FOREIGN KEY (customer_id) REFERENCES customers (id) ON UPDATE CASCADE
);
CREATE TABLE items (
    order_id INT NOT NULL, line INT NOT NULL, quantity INT CHECK (quantity > 0), PRIMARY KEY (order_id, line),
    FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE CASCADE ON UPDATE CASCADE
);
CREATE TABLE notes (
    id INT PRIMARY KEY, order_id INT, body TEXT, FOREIGN KEY (order_id) REFERENCES orders (id) ON DELETE SET NULL
);
INSERT INTO customers (name, email, balance) VALUES
    ('Ann', 'ann@example.com', 100), ('张伟', 'wei@example.com', 50), ('Pat', NULL, 0);
INSERT INTO orders (customer_id, status, placed) VALUES
    (1, 'paid', '2026-01-01 10:00:00'), (1, 'new', '2026-01-02 10:00:00'), (2, 'new', '2026-01-03 10:00:00');
INSERT INTO items VALUES (1, 1, 2), (1, 2, 1), (2, 1, 5);
INSERT INTO notes VALUES (1, 1, '50% off');
"""


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture(scope="session")
def reused(new_database):
    """Making a PostgreSQL database, and removing its files, costs more than most tests."""
    return functools.cache(new_database)


@pytest.fixture
def empty(engine, new_database, reused):
    database = Database(engine, (reused if engine == "postgres" else new_database)(engine))
    yield database
    database.drop()


@pytest.fixture
def shop(empty):
    return empty.create(SHOP)


@pytest.fixture
def ledger(empty):
    """Without its triggers."""
    return empty.create(LEDGER)
