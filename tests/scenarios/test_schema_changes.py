"""A schema change, from Slack to the database and back."""

import psycopg


def test_a_column_is_added_behind_an_open_transaction_and_undone(world_on):
    world = world_on("postgres")
    world.start(model=False)
    columns = "SELECT count(*) FROM information_schema.columns WHERE column_name = 'tag'"

    assert not world.mention("sql CREATE INDEX ON orders (nope)").cards

    thread = world.mention("sql ALTER TABLE orders ADD tag text")
    assert "Instant" in thread.text
    with psycopg.connect(world.shop_url.replace("+psycopg", "")) as application:
        application.execute("SELECT * FROM orders")
        blocker = f"connection {application.info.backend_pid} "
        world.patient = False
        world.approve(thread.card)
        world.until(lambda: blocker in thread.text)
        assert world.sql(columns) == [(0,)]
    world.patient = True
    world.until(lambda: world.sql(columns) == [(1,)])
    world.idle()

    world.sql("UPDATE orders SET tag = 'late' WHERE id = 12")
    undo = world.mention("undo 1")
    assert "1 value of orders.tag" in undo.text
    world.approve(undo.card)
    assert world.sql(columns) == [(0,)]
