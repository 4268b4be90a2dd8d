import pytest

from foureyes_graphs import exposure, history, turns


def turn(number, tool=None):
    call = tool and {"name": tool, "arguments": {}}
    made = turns.start({"kind": "message", "event": str(number), "user": "U1", "text": "x", "call": call})
    turns.drop_calls(made, "a result")
    return made


def after(all_turns):
    memory = history.blank()
    for each in all_turns:
        memory = history.remember(memory, each, 100)
    return memory


@pytest.mark.parametrize(
    ("tool", "private"),
    [("query_database", True), ("tickets_search", True), ("get_weather", False), ("search_web", False)],
)
def test_a_read_counts_after_its_turn_is_forgotten_and_after_a_rewind(tool, private):
    memory = after([turn(0, tool), *map(turn, range(1, 60))])
    rewound, _ = history.before({"memory": memory}, "55", 100)

    assert "0" not in [each["id"] for each in memory["turns"]]
    assert exposure.has_read(memory["turns"]) is exposure.has_read(rewound["turns"]) is private


@pytest.mark.parametrize(("length", "private"), [(5, False), (25, True)])
def test_a_conversation_stored_without_the_record_counts_once_it_may_have_forgotten_a_turn(length, private):
    memory = after(map(turn, range(length)))
    for each in memory["turns"]:
        del each["has_read"]

    assert exposure.has_read(history.remember(memory, turn(99), 100)["turns"]) is private
