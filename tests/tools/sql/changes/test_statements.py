"""Each form of statement goes through preview, apply and undo."""

import pytest

from tests.tools.sql.changes.support import counts

C, O, I, N = "customers", "orders", "items", "notes"  # noqa: E741
EVERYWHERE = {
    "UPDATE customers SET balance = balance + 10 WHERE id = 1": {(C, "update", False): 1},
    "update customers set name = 'It''s 50% :a \\\\ ?' -- why\n where id = 2;": {(C, "update", False): 1},
    "UPDATE customers AS c SET visits = 7 WHERE c.id IN (SELECT customer_id FROM orders)": {(C, "update", False): 2},
    "UPDATE customers SET visits = (SELECT COUNT(*) FROM orders WHERE customer_id = customers.id)": {
        (C, "update", False): 2
    },
    "UPDATE items SET line = line + 10 WHERE order_id = 1": {(I, "update", False): 2},
    "UPDATE orders SET id = 20 WHERE id = 2": {(O, "update", False): 1, (I, "update", True): 1},
    "UPDATE customers SET id = id + 100": {(C, "update", False): 3, (O, "update", True): 3},
    "UPDATE orders SET placed = CURRENT_TIMESTAMP WHERE placed < CURRENT_TIMESTAMP": {(O, "update", False): 3},
    "DELETE FROM orders WHERE id = 1": {(O, "delete", False): 1, (I, "delete", True): 2, (N, "update", True): 1},
    "DELETE FROM customers WHERE NOT EXISTS (SELECT 1 FROM orders o WHERE o.customer_id = customers.id)": {
        (C, "delete", False): 1
    },
    "INSERT INTO customers (name) VALUES ('A'), ('B'), ('A')": {(C, "insert", False): 3},
    "INSERT INTO items VALUES (3, 1, 1), (3, 2, 2)": {(I, "insert", False): 2},
    "INSERT INTO orders (customer_id) SELECT id FROM customers": {(O, "insert", False): 3},
    "INSERT INTO items SELECT 3, line, quantity FROM items WHERE order_id = 1": {(I, "insert", False): 2},
    "UPDATE orders SET customer_id = 2 WHERE customer_id = 1; DELETE FROM customers WHERE id = 1": {
        (O, "update", False): 2,
        (C, "delete", False): 1,
    },
    "UPDATE customers SET visits = 1 WHERE id = 1; UPDATE customers SET visits = visits + 1 WHERE visits = 1": {
        (C, "update", False): 1
    },
    "UPDATE orders SET status = 'x' WHERE id = 2; "
    "DELETE FROM items WHERE order_id IN (SELECT id FROM orders WHERE status = 'x')": {
        (O, "update", False): 1,
        (I, "delete", False): 1,
    },
    "INSERT INTO customers (name) VALUES ('New'); "
    "INSERT INTO orders (customer_id) SELECT id FROM customers WHERE name = 'New'; "
    "UPDATE customers SET visits = 1 WHERE name = 'New'": {(C, "insert", False): 1, (O, "insert", False): 1},
    "DELETE FROM customers WHERE id = 3; INSERT INTO customers (id, name) VALUES (3, 'Other')": {
        (C, "delete", False): 1,
        (C, "insert", False): 1,
    },
    "UPDATE customers SET email = NULL WHERE id = 1; UPDATE customers SET email = 'ann@example.com' WHERE id = 2; "
    "UPDATE customers SET email = 'wei@example.com' WHERE id = 1": {(C, "update", False): 2},
}
UPSERTED = {(C, "update", False): 1, (C, "insert", False): 1}
REPLACED = {(O, "update", False): 1, (I, "delete", True): 2, (N, "update", True): 1}
MYSQL = {
    "UPDATE orders o JOIN customers c ON c.id = o.customer_id SET o.status = c.name WHERE c.id = 1": {
        (O, "update", False): 2
    },
    "UPDATE orders o, customers c SET visits = 9 WHERE c.id = o.customer_id": {(C, "update", False): 2},
    "UPDATE LOW_PRIORITY {db}.customers SET {db}.customers.visits = 1 WHERE name REGEXP '^A'": {
        (C, "update", False): 1
    },
    "UPDATE customers SET visits = 3 ORDER BY balance, id LIMIT 2": {(C, "update", False): 2},
    "DELETE FROM items WHERE order_id = 2 LIMIT 1": {(I, "delete", False): 1},
    "DELETE i FROM items i JOIN orders o ON o.id = i.order_id WHERE o.status = 'paid'": {(I, "delete", False): 2},
    "DELETE i.* FROM items i WHERE i.order_id = 2": {(I, "delete", False): 1},
    "DELETE FROM items USING items JOIN notes USING (order_id)": {(I, "delete", False): 2},
    "INSERT INTO customers (name, email) VALUES ('A', 'ann@example.com'), ('B', 'b@example.com') "
    "ON DUPLICATE KEY UPDATE visits = customers.visits + 1, name = VALUES(name)": UPSERTED,
    "INSERT IGNORE INTO customers (id, name) VALUES (1, 'A'), (9, 'B')": {(C, "insert", False): 1},
    "INSERT INTO customers SET name = 'Set', id = NULL": {(C, "insert", False): 1},
    "REPLACE INTO orders (id, customer_id) VALUES (1, 2)": REPLACED,
    "INSERT INTO customers (name) VALUES ('L'); INSERT INTO orders (customer_id) VALUES (LAST_INSERT_ID())": {
        (C, "insert", False): 1,
        (O, "insert", False): 1,
    },
}
STANDARD = {
    "UPDATE orders AS o SET status = c.name FROM customers c WHERE c.id = o.customer_id AND c.id = 1 RETURNING 1": {
        (O, "update", False): 2
    },
    "UPDATE customers SET (name, visits) = ('T', 2) WHERE email IS NOT DISTINCT FROM NULL": {(C, "update", False): 1},
    "WITH old AS (SELECT id FROM orders WHERE status = 'paid') DELETE FROM items "
    "WHERE order_id IN (SELECT id FROM old)": {(I, "delete", False): 2},
    "INSERT INTO customers (name, email) VALUES ('A', 'ann@example.com'), ('B', 'b@example.com') "
    "ON CONFLICT (email) DO UPDATE SET visits = customers.visits + 1, name = excluded.name": UPSERTED,
    "INSERT INTO items AS i VALUES (1, 1, 1), (1, 3, 1) ON CONFLICT DO NOTHING": {(I, "insert", False): 1},
}
ONLY = {
    "mariadb": MYSQL,
    "mysql": {
        **MYSQL,
        "INSERT INTO items VALUES (1, 1, 4) AS new ON DUPLICATE KEY UPDATE quantity = items.quantity + new.quantity": {
            (I, "update", False): 1
        },
    },
    "postgres": {
        **STANDARD,
        "DELETE FROM ONLY public.items i USING orders o WHERE o.id = i.order_id AND o.id = 1": {
            (I, "delete", False): 2
        },
        "UPDATE public.CUSTOMERS SET visits = 1 WHERE public.customers.id = 1": {(C, "update", False): 1},
        "INSERT INTO items AS i (order_id, line, quantity) VALUES (1, 1, 4) "
        "ON CONFLICT ON CONSTRAINT items_pkey DO UPDATE SET quantity = i.quantity + 1": {(I, "update", False): 1},
    },
    "sqlite": {
        **STANDARD,
        "INSERT OR REPLACE INTO orders (id, customer_id) VALUES (1, 2)": REPLACED,
        "REPLACE INTO main.[customers] VALUES (3, 'R', NULL, 1.5, 1)": {(C, "update", False): 1},
    },
}


@pytest.mark.parametrize("group", ["everywhere", "dialect"])
def test_statements_are_previewed_applied_and_undone(shop, group, subtests):
    before = shop.snapshot()
    for sql, expected in (EVERYWHERE if group == "everywhere" else ONLY[shop.engine]).items():
        if expected is REPLACED and shop.is_mysql and shop.run("SHOW VARIABLES LIKE 'innodb_native_foreign_keys'"):
            continue  # Inexact there, as test_newer_servers.py shows.
        with subtests.test(sql):
            assert counts(shop.round_trip(sql.replace("{db}", shop.target.url.database), before)) == expected
