"""Scripts and tables that people attach in Slack."""

from tests.support.world import OPS, Thread

FIXES = "ID;Balance\r\n1;111\r\n3;333\r\n9;999\r\n"
JOIN = (
    "sql UPDATE customers SET balance = (SELECT balance FROM fixes WHERE fixes.id = customers.id) "
    "WHERE id IN (SELECT id FROM fixes)"
)


def attach(world, words, files, thread=None, by=None):
    message = world.after(lambda: (by or world.requester).mention(OPS, words, thread and thread.ts, files=files))
    return thread or Thread(world, OPS, message.ts)


def test_a_table_sets_values(world):
    world.start(model=False)
    thread = attach(world, JOIN, {"Fixes.csv": FIXES})
    world.approve(thread.card)
    assert world.balances() == [111, 200, 333]
