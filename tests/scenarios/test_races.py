"""Clicks and events that come twice, late or at the same moment."""

from concurrent.futures import ThreadPoolExecutor

from foureyes_graphs import prompts
from tests.support.world import CITIES, OPS, delete


def at_once(*actions):
    with ThreadPoolExecutor(len(actions)) as pool:
        return [each.result() for each in [pool.submit(action) for action in actions]]


def test_a_double_click_decides_once_and_never_touches_the_next_call(world):
    world.start().store_cities()
    world.model.script([delete("Beijing"), delete("London")])
    thread = world.mention("delete Beijing and London")
    card = thread.card

    at_once(*[lambda: world.approver.click(card, "Approve")] * 2, lambda: world.second.click(card, "Approve"))
    world.idle()
    world.approve(card)

    assert world.cities() == {"Shanghai", "London"}
    assert len(world.audit("vote")) == 1
    assert world.refused(world.approver) == "approve"
    assert "Approve" in thread.card.buttons


def test_a_click_or_a_submit_on_an_old_revision_decides_nothing(world):
    world.start().store_cities()
    thread = world.command("call delete_weather_from_db city_name=Beijing")
    old = thread.card
    world.click(world.second, old, "Reject")
    world.edit(old, by=world.requester, city_name="London")

    world.approve(old)

    assert set(world.submit(world.second)) == {"reason"}
    assert [(each["action"], each["revision"]) for each in world.audit("refusal")] == [("approve", 2), ("reject", 2)]
    assert (world.refused(world.approver), world.audit("vote")) == ("approve", [])
    assert world.cities() == CITIES
    assert "Approve" in thread.card.buttons


def test_approve_racing_reject_decides_once(world):
    world.start().store_cities()
    for city in sorted(CITIES):
        world.model.script(delete(city), "Over.")
        thread = world.mention(f"delete {city}")
        world.click(world.second, thread.card, "Reject")

        at_once(lambda card=thread.card: world.approver.click(card, "Approve"), world.second.submit)
        world.idle()

        ran = city not in world.cities()
        assert world.status(thread.card) == ("applied" if ran else "rejected")
        assert [each == prompts.REJECTED for each in world.results_seen()] == [not ran]
    assert len(world.audit("vote")) == 3


def test_an_event_is_handled_once_however_it_is_delivered(world):
    world.start(socket=True)
    world.model.script("Once.", "Retried.")

    with world.slack.delivering(copies=2):
        twice = world.mention("hello")
    with world.slack.delivering(only_as_retry=True):
        retried = world.dm("hello again")

    assert (twice.text, retried.text) == ("Once.", "Retried.")


def test_an_edited_mention_is_not_asked_again(small_world):
    world = small_world.start()
    world.model.script("Hello.")
    asked = world.after(lambda: world.requester.mention(OPS, "hello"))

    world.after(lambda: world.requester.edit(asked, "hello there"))

    assert len(world.model.requests) == 1


def test_a_card_from_a_replaced_store_cannot_approve_a_new_request_with_its_number(small_world, new_database):
    world = small_world.start().store_cities()
    old = world.command("call delete_weather_from_db city_name=Beijing").card
    world.state_url = new_database("sqlite")
    world.start().command("call delete_weather_from_db city_name=London")

    world.approve(old)

    assert (world.refused(world.approver), world.audit("vote")) == ("approve", [])
    assert "replaced" in world.told(world.approver).text
    assert world.cities() == CITIES


def test_a_mention_added_by_editing_is_heard(small_world):
    world = small_world.start()
    world.model.script("Hello.")
    said = world.after(lambda: world.requester.say(OPS, "hello"))

    world.after(lambda: world.requester.edit(said, f"<@{world.slack.bot_user_id}> hello"))

    assert [each.text for each in world.posted_in(OPS)] == ["Hello."]
