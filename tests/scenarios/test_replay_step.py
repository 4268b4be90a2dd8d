"""Replay last step."""

from tests.support.model import call
from tests.support.world import ADD_TEN, change


def read(column):
    return call("query_database", database="shop", sql=f"SELECT {column} FROM customers WHERE id = 1")


def replay(world, thread):
    thread.mention("history")
    return world.click(world.requester, thread.last, "Replay last step")


def test_a_last_step_that_wrote_is_a_new_request_before_the_model_is_asked(small_world):
    world = small_world.start("[[approvals.rules]]\nrequired = 0")
    world.model.script(read("balance"), change(ADD_TEN), "Added.")
    thread = world.mention("add ten")
    asked = len(world.model.requests)

    again = replay(world, thread)

    assert (world.status(again.card), world.balances()[0], len(world.model.requests)) == ("pending", 110, asked)
    assert len(world.audit("query")) == 1


def test_a_step_whose_arguments_are_now_withheld_is_not_made_with_what_is_left(small_world):
    world = small_world.start()
    world.model.script(read("name"), read("balance"), "100.")
    thread = world.mention("look at the first")
    world.start('[databases.shop]\nmasked = ["customers.email", "customers.name"]').model.script("Ask again.")

    again = replay(world, thread)

    assert (again.last.fallback, len(world.results_seen())) == ("Ask again.", 1)
