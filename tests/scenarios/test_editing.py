"""Edit and Reject, and the rule that a revision's author cannot run it alone."""

from foureyes_graphs import prompts
from tests.support.world import APPROVALS, CITIES, change, delete


def test_an_edit_makes_a_new_revision_that_its_editor_cannot_run_alone(world):
    world.start().store_cities()
    world.model.script(delete("Beijing"), delete("Beijing"), "Deleted London instead.")
    thread = world.mention("delete Beijing")

    world.click(world.approver, thread.card, "Edit")
    assert world.approver.modal.values == {"city_name": "Beijing"}
    assert world.submit(world.approver, {"city_name": "London"}) == {}

    assert thread.card.table[1][1] == "London"
    assert "revision 2" in thread.card.text
    assert "U0SECOND" in thread.last.pings
    assert world.request(world.approve(thread.card)).revision.voters == ["U0APPROVER"]
    assert "so far by <@U0APPROVER>" in thread.card.text
    assert world.cities() == CITIES

    world.approve(thread.card, by=world.requester)

    assert world.cities() == {"Beijing", "Shanghai"}
    edited, repeated = world.results_seen()
    assert edited.startswith(prompts.EDITED.format(arguments='{"city_name": "London"}'))
    assert repeated == prompts.DECLINED
    assert len(thread.cards) == 1


def test_an_edit_that_is_taken_back_is_not_reported_to_the_model(small_world):
    world = small_world.start().store_cities()
    world.model.script(delete("Beijing"), "Deleted.")
    thread = world.mention("delete Beijing")

    for city in ("London", "Beijing"):
        assert world.edit(thread.card, city_name=city) == {}
    world.approve(thread.card, by=world.second)

    assert world.results_seen()[0].startswith("Deleted 1 row")


def test_the_requesters_own_edit_needs_one_approver_and_clears_the_votes(small_world):
    world = small_world.start("approvals.required = 2").store_cities()
    thread = world.command("call delete_weather_from_db city_name=Beijing")
    world.approve(thread.card)

    world.edit(thread.card, by=world.requester, city_name="London")

    assert world.request(thread.card).revision.votes == []
    world.approve(thread.card, by=world.second)
    assert world.cities() == CITIES
    world.approve(thread.card)
    assert world.cities() == {"Beijing", "Shanghai"}


def test_a_requester_in_a_dm_can_approve_an_approvers_edit(small_world):
    world = small_world.start('approvals.approvers = ["U0APPROVER"]').store_cities()
    thread = world.dm("call delete_weather_from_db city_name=Beijing")
    world.edit(world.posted_in(APPROVALS)[0], city_name="London")
    world.approve(world.posted_in(APPROVALS)[0])

    assert thread.card.table[1][1] == "London"
    world.approve(thread.card, by=world.requester)

    assert world.cities() == {"Beijing", "Shanghai"}


def test_errors_appear_beside_their_fields(small_world):
    world = small_world.start('[[approvals.rules]]\ntool = "insert_weather_to_db"')
    values = "main_weather=Clear description=clear sky temperature=20 feels_like=19 temp_min=15 temp_max=25"
    thread = world.command(f"call insert_weather_to_db city_id=1816670 city_name=Beijing {values}")

    errors = world.edit(thread.card, temperature="900", city_id="0")

    assert set(errors) == {"temperature", "city_id"}
    modal = world.approver.modal
    assert (modal.types["temperature"], modal.types["description"]) == ("number_input", "plain_text_input")
    assert modal.values["description"] == "clear sky"
    assert (bool(world.submit(world.approver)), world.audit("edit")) == (True, [])
    assert world.submit(world.approver, {"temperature": "-3.5"}) == {}
    assert "-3.5" in thread.card.table[1]


def test_an_edit_whose_sql_is_wrong_keeps_the_revision_and_its_votes(world):
    world.start("approvals.required = 2")
    thread = world.command("sql UPDATE customers SET balance = 0 WHERE id = 1")
    world.approve(thread.card, by=world.second)

    world.edit(thread.card, sql="UPDATE customers SET balanse = 0 WHERE id = 2")

    told = world.told(world.approver).text
    assert (world.request(thread.card).revision.number, world.request().revision.voters) == (1, ["U0SECOND"])
    assert "SET balanse = 0 WHERE id = 2" in told
    world.approve(thread.card)
    assert world.balances() == [0, 200, 300]


def test_an_argument_too_long_for_an_input_says_so(small_world):
    world = small_world.start()
    sql = f"UPDATE orders SET note = '{'x' * 3100}' WHERE id = 10"
    thread = world.command(f"sql {sql}")

    world.click(world.approver, thread.card, "Edit")

    assert "too long" in world.approver.modal.text
    assert set(world.approver.modal.values) == {"reason", "keep", "run_at"}
    assert sql in thread.card.text


def test_a_rejected_call_gets_no_second_card_however_it_is_reworded(world):
    world.start()
    world.model.script(change("DELETE FROM orders"), change("DELETE  FROM orders;", "really"), "It was rejected.")
    thread = world.mention("clear the orders")

    world.reject(thread.card)

    assert len(thread.cards) == 1
    assert thread.last.fallback.endswith("It was rejected.")
    assert len(world.sql("SELECT id FROM orders")) == 3


def test_an_approver_whose_feedback_led_to_a_request_cannot_run_it_alone(world):
    world.start().store_cities()
    world.model.script(delete("Beijing"), delete("London"), "Deleted London.")
    thread = world.mention("delete Beijing")

    world.reject(thread.card, "delete London instead")

    assert world.results_seen() == [prompts.FEEDBACK.format(reason="delete London instead")]
    assert world.request(thread.card).revision.author == "U0APPROVER"
    assert "feedback from <@U0APPROVER>" in thread.card.text
    world.approve(thread.card)
    assert world.cities() == CITIES
    world.approve(thread.card, by=world.second)
    assert world.cities() == {"Beijing", "Shanghai"}
