"""A break on real processes that are killed outright."""

import threading
from contextlib import closing, suppress

from foureyes.playground.standin import NotAcked
from tests.support.processes import Fleet
from tests.support.world import APPROVALS


def test_a_break_runs_once_and_calls_the_approvers_once_whatever_is_killed(new_store, new_database, tmp_path):
    def submit():
        # The process may freeze before it acks.
        with suppress(NotAcked):
            world.requester.submit({"reason": "Checkout is down"})

    with closing(Fleet(tmp_path, new_store("sqlite"), new_database("sqlite"))) as world:
        world.prepare(approvals={"break_glass": ["U0REQUESTER"], "required": 3}).replicas.start()
        thread = world.ask("sql UPDATE customers SET balance = balance + 1 WHERE id = 1")
        assert "too few approvers" in thread.card.text
        world.click(world.requester, thread.card, "Break glass")
        world.until(lambda: world.requester.modal)

        world.replicas.kill(world.catch("before_commit", threading.Thread(target=submit, daemon=True).start))
        assert world.balances()[0] == 100
        world.replicas.kill(world.catch("after_commit", world.replicas.launch))
        world.replicas.start()
        world.until(lambda: "Undo" in thread.card.buttons)
        world.idle()

        calls = [each for each in world.posted_in(APPROVALS) if "broke the glass on request" in each.fallback]
        reminders = "SELECT 1 FROM workflow_status WHERE status = 'DELAYED' AND workflow_uuid LIKE '%review'"
        assert (world.balances()[0], len(calls), len(world.stored(reminders))) == (101, 1, 1)
        assert "Reviewed" in thread.card.buttons
