"""A batch that the server picks as a deadlock's victim."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from foureyes_tools.sql.batches.receipts import Receipts
from tests.tools.sql.batches.support import ROWS, Run

WAITS = "SELECT variable_value FROM information_schema.global_status WHERE variable_name = 'INNODB_{}'".format


@pytest.mark.parametrize("engine", ["mariadb"])
def test_it_backs_off_and_changes_each_row_once(shop, one_at_a_time, monkeypatch):
    run = Run(shop, "UPDATE orders SET visits = visits + 1")
    run.stretch()
    deadlocks, claim, waiting = int(shop.value(WAITS("DEADLOCKS"))), Receipts.claim, []

    with ThreadPoolExecutor() as pool, shop.admin.connect() as other, monkeypatch.context() as patch:

        def claim_and_be_waited_for(self, number):
            claim(self, number)
            waiting.append(pool.submit(other.exec_driver_sql, "SELECT 1 FROM foureyes_receipts FOR UPDATE"))
            while not int(shop.value(WAITS("ROW_LOCK_CURRENT_WAITS"))) and not waiting[0].done():
                pass

        patch.setattr(Receipts, "claim", claim_and_be_waited_for)
        other.exec_driver_sql("BEGIN")
        # The server rolls back whichever has done less.
        other.exec_driver_sql("UPDATE items SET quantity = 9")
        other.exec_driver_sql("UPDATE orders SET visits = 100 WHERE id = 5")
        assert run.stretch() is None and run.waits[-1] > 0
        waiting[0].result()
        other.exec_driver_sql("COMMIT")

    assert int(shop.value(WAITS("DEADLOCKS"))) > deadlocks
    run.finish()
    assert dict(shop.run("SELECT visits, COUNT(*) FROM orders GROUP BY visits")) == {1: ROWS - 1, 101: 1}
