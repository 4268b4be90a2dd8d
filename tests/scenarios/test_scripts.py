"""Scripts and functions that write, through Slack."""


def test_a_query_whose_function_writes_becomes_a_request_and_its_checks_go_on_the_card(world_on):
    world = world_on("postgres")
    world.sql(
        "CREATE FUNCTION top_up(n int) RETURNS int LANGUAGE sql AS "
        "'UPDATE customers SET balance = balance + 4000 WHERE id = n RETURNING balance'",
    )
    world.start('[databases.shop]\nmasked = ["customers.email"]', model=False)
    before = world.balances()

    thread = world.mention("sql SELECT top_up(1)")
    assert world.balances() == before
    world.approve(thread.card)
    assert world.sql("SELECT balance FROM customers WHERE id = 1") == [(4100,)]

    thread = world.mention("sql BEGIN; DELETE FROM orders WHERE id = 12; SELECT name, email FROM customers; COMMIT")
    world.approve(thread.card)
    shown = str([message.blocks for message in thread.messages])
    assert "Third" in shown and "secret.example" not in shown
