"""Asking, remembering, questions, and what happens when the model fails."""

import json

import pytest

from foureyes.approvals import runner
from foureyes.playground.standin import StandIn
from tests.support.model import call, malformed, status
from tests.support.shared import shared_data
from tests.support.world import BEIJING, OPS, Thread, change, delete, query


def save_what_was_fetched(request):
    arguments = request["messages"][-1]["content"].partition("insert_weather_to_db: ")[2].splitlines()[0]
    return call("insert_weather_to_db", **json.loads(arguments))


def spoken(request):
    return [each["content"] for each in request["messages"] if each["role"] in ("user", "assistant")]


def test_weather_is_fetched_and_saved_without_a_card(world):
    world.start()
    for place, temperature in (("Beijing", 21.5), ("北京", 8)):
        world.weather.temperature = temperature
        world.model.script(call("get_weather", location=place), save_what_was_fetched, "Saved.")

        thread = world.mention(f"What's the weather in {place}? Save it.")

        assert world.sql("SELECT city_id, temperature FROM weather") == [(BEIJING, temperature)]
        assert "OpenWeather" in thread.messages[0].text
        assert [each.buttons for each in thread.messages] == [[], ["Undo"], []]
    assert [entry["status"] for entry in world.audit("outcome")] == ["applied", "applied"]
    assert world.command("call query_weather_from_db city_name=北京").last.table[1][0] == str(BEIJING)
    assert world.weather.api_key not in world.slack.transcript() + json.dumps(world.model.requests)


def test_each_thread_has_its_own_memory_and_people_talking_are_left_alone(world):
    world.start()
    world.model.script("One.", "Other.", "Two.")
    first = world.mention("first")
    world.mention("other")

    first.say("just between us", by=world.bystander)
    world.after(lambda: world.requester.say(OPS, "lunch?"))
    first.mention("second")

    assert spoken(world.model.requests[-1]) == ["first", "One.", "second"]
    assert first.text == "One.\nTwo."


def test_commands_need_no_model(small_world):
    world = small_world.start(model=False).store_cities()

    assert world.command("help") is None
    assert "No model" in world.told(world.requester).text
    assert "New York" in world.command("weather New York").last.fallback
    assert "Springfield, Illinois" in world.command("weather Springfield").text
    assert "No model" in world.dm("weather is nice today").text
    assert "mean get_weather" in world.dm("call get_wether location=Paris").text
    thread = world.command("call delete_weather_from_db city_name=Beijing")
    world.approve(thread.card)
    assert "Beijing" not in world.cities()
    assert "U0REQUESTER" in thread.last.pings
    world.weather.down = True
    assert "OpenWeather" in world.command("weather Tokyo").text


def test_only_the_requesters_reply_answers_a_question(world):
    world.start()
    world.model.script(call("ask_human", question="Which city?"), "Thanks.")
    thread = world.mention("what's the weather?")
    assert "Which city?" in thread.last.text

    thread.say("Paris", by=world.bystander)
    assert len(world.model.requests) == 1
    with world.slack.delivering(copies=2):
        thread.say("London")

    assert world.results_seen() == ["London"]
    assert thread.last.text == "Thanks."


def test_a_top_level_dm_answers_the_only_open_question(world):
    world.start()
    world.model.script(call("ask_human", question="Which city?"), "Thanks.")
    thread = world.dm("what's the weather?")

    assert "Commands" in world.dm("help").text
    world.dm("London")

    assert world.results_seen() == ["London"]
    assert thread.last.text == "Thanks."
    world.model.script(call("ask_human", question="A?"), call("ask_human", question="B?"), "A new conversation.")
    world.command("one", channel=world.requester.dm_channel)
    world.command("two", channel=world.requester.dm_channel)
    assert world.dm("Paris").text == "A new conversation."


def test_a_question_offers_choices_as_buttons(world):
    world.start()
    world.model.script(call("ask_human", question="Which London?", choices=["England", "Ontario"]), "Cold.")
    thread = world.mention("weather for London please")
    question = thread.last

    world.click(world.bystander, question, "England")
    world.click(world.requester, question, "Ontario")

    assert world.refused(world.bystander) == "answer"
    assert world.results_seen() == ["Ontario"]
    assert world.slack.current(question).buttons == []


def test_a_model_failure_offers_retry_which_does_not_repeat_the_write(world):
    world.start().store_cities()
    world.model.script(delete("Beijing"), status(402))
    thread = world.mention("delete Beijing")
    world.approve(thread.card)
    failure = thread.last
    assert "balance" in failure.text
    assert "Request 1 stands" in failure.text

    world.click(world.bystander, failure, "Retry")
    assert (world.refused(world.bystander), len(world.model.requests)) == ("ask", 2)
    world.model.script("Deleted.")
    world.click(world.requester, failure, "Retry")
    world.click(world.requester, failure, "Retry")

    assert thread.last.fallback == "Deleted."
    assert len(thread.cards) == 1
    assert "moved on" in world.told(world.requester).text


def test_bad_calls_are_answered_and_a_turn_is_bounded(small_world):
    world = small_world.start("model.max_steps = 3")
    bad = [
        malformed("get_weather", '{"location": "Par'),
        call("nonesuch"),
        call("undo", request=1),
        call("get_weather"),
    ]
    world.model.script(bad, query("SELECT 1"), query("SELECT 2"))

    thread = world.mention("go on for ever")

    assert [each.startswith("Error") for each in world.results_seen()] == [True] * 4 + [False]
    assert (len(world.model.requests), "3 steps" in thread.last.text) == (3, True)
    assert thread.last.buttons == ["Retry"]
    world.model.script("Still here.")
    thread.mention("hello?")
    assert thread.last.text == "Still here."


def test_the_configured_temperature_reaches_the_model(small_world):
    world = small_world.start("model.temperature = 1.3")
    world.model.script("Hello.")

    world.mention("hello")

    assert world.model.requests[0]["temperature"] == 1.3


def test_a_misnamed_argument_is_answered_with_the_right_names(small_world):
    world = small_world.start()
    world.model.script([call("get_weather", city="Paris"), call("get_weather", location="")], "Sorry.")

    world.mention("weather in Paris?")

    assert [each.endswith("It takes location.") for each in world.results_seen()] == [True, False]


@pytest.mark.parametrize("disabled", [[], ["change_database"]])
def test_the_model_is_pointed_only_to_sql_tools_that_it_has(small_world, disabled):
    world = small_world.start(f"tools.disabled = {json.dumps(disabled)}")
    world.model.script("Hello.")

    world.mention("hello")

    system = world.model.requests[0]["messages"][0]["content"]
    assert "call query_database" in system
    assert ("call change_database" in system) == (not disabled)
    assert system.count("Database shop") == 1


def test_a_fault_of_the_bots_own_ends_in_an_error_and_the_thread_stays_usable(world, monkeypatch):
    world.start()
    world.model.script(query("SELECT 1"))
    with monkeypatch.context() as patch:
        patch.setattr("foureyes.slack.replies.result", lambda *_, **__: {}["a row's value"])
        thread = world.mention("count")

    assert "KeyError" in thread.last.text
    assert "a row's value" not in thread.text
    world.model.script("Recovered.")
    world.click(world.requester, thread.last, "Retry")
    assert thread.last.text == "Recovered."


def test_a_job_that_breaks_off_after_its_change_resumes_from_the_card_and_changes_nothing_again(world, monkeypatch):
    world.start()
    world.model.script(change("UPDATE customers SET balance = balance + 10 WHERE id = 1"), "Added.")
    thread = world.mention("add ten")
    paused_at = world.stored("SELECT checkpoint_id FROM checkpoints")
    apply, seen = runner.advance, []

    def break_off(*arguments):
        apply(*arguments)
        seen.append(world.stored("SELECT checkpoint_id FROM checkpoints"))
        raise RuntimeError

    monkeypatch.setattr(runner, "advance", break_off)
    world.approve(thread.card)

    assert seen == [paused_at]
    assert world.balances() == [110, 200, 300]
    assert world.results_seen()[0].startswith("Updated 1 row")
    assert thread.last.fallback == "Added."


def test_a_long_answer_is_split_and_loses_nothing(small_world):
    world, lines = small_world.start(), [f"line {number} <b> & more" for number in range(300)]
    world.model.script("\n".join(lines))

    thread = world.mention("a lot, please")

    assert len(thread.messages) > 1
    assert thread.text.split() == "\n".join(lines).split()


@pytest.mark.parametrize("private", [False, True])
def test_a_command_where_the_bot_is_absent_moves_to_a_dm(small_world, private):
    world = small_world.start()
    world.slack.add_channel("C0AWAY", "away", bot_is_member=False, private=private)

    thread = world.command("weather Paris", channel="C0AWAY")

    assert thread.channel == world.requester.dm_channel
    assert ("Paris" in thread.text, len(thread.last.table)) == (True, 2)
    assert "invited" in world.told(world.requester).text


def test_every_recorded_payload_is_acked_and_each_mention_or_dm_answered(small_world):
    world = small_world
    world.slack = world.stack.enter_context(
        StandIn("/test-feedback", team_id="T00FAKE00BB", bot_user_id="U00FAKEBOT01")
    )
    world.model.respond = lambda _: "Heard."
    world.start('slack.command = "/test-feedback"')
    unanswered, addressed = [], 0
    for file in sorted(shared_data("slack/payloads").glob("*.json")):
        for name, payload in json.loads(file.read_text()).items():
            event = payload.get("event", {})
            kind = "events_api" if event else "slash_commands" if "command" in payload else "interactive"
            before = len(world.slack.calls)
            world.slack.send_raw(kind, payload)
            world.idle()
            mention = event.get("type") == "app_mention" or "<@U00FAKEBOT01>" in event.get("text", "")
            if (mention or event.get("channel_type") == "im") and not event.get("bot_id"):
                addressed += 1
                thread = Thread(world, event["channel"], event.get("thread_ts", event["ts"]))
                if not thread.messages and len(world.slack.calls) == before:
                    unanswered.append((file.name, name))

    assert addressed > 10
    assert unanswered == []
    assert any("Heard." in each.text for each in world.slack.messages())


def test_an_answer_that_looks_like_a_command_is_still_the_answer(small_world):
    world = small_world.start()
    world.model.script(call("ask_human", question="Status?"), call("ask_human", question="Table?"), "Thanks.")
    thread = world.mention("count them")

    thread.say("pending")
    thread.say("weather")

    assert world.results_seen() == ["pending", "weather"]


def test_a_second_quick_dm_is_not_taken_into_the_questions_thread(small_world):
    world = small_world.start()
    world.model.script(call("ask_human", question="Which city?"), "Thanks.", "In private.")
    thread = world.dm("what's the weather?")
    world.slack.delay("users.info", 1)
    world.start().patient = False

    world.dm("London")
    world.slack.wait_delivered()
    world.patient = True
    second = world.dm("something private")

    assert (thread.last.text, second.text) == ("Thanks.", "In private.")
