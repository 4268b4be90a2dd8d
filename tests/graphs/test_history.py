from itertools import pairwise
from pathlib import Path

from hypothesis import given, settings
from hypothesis import strategies as st

from foureyes_graphs import history, turns
from foureyes_graphs.graph import mermaid
from foureyes_graphs.host import Options
from tests.support.model import history_fault

BUDGET = 5000


def turn(number, calls, length):
    made = turns.start({"kind": "message", "event": str(number), "user": "U01", "text": f"turn {number}"})
    made["private"] = False
    turns.propose(
        made, "", [{"id": f"{number}.{n}", "name": "t", "arguments": {}, "author": "U01"} for n in range(calls)]
    )
    turns.drop_calls(made, "r" * length)
    return made


def prompts_for(shapes):
    memory = history.blank()
    for number, shape in enumerate(shapes):
        current = turn(number, *shape)
        yield memory, history.for_model(memory, current, Options(history_characters=BUDGET)), current
        memory = history.remember(memory, current, BUDGET)


@settings(max_examples=50)
@given(st.lists(st.tuples(st.integers(0, 3), st.sampled_from([1, 200, 2000, 6000])), max_size=60))
def test_what_is_sent_is_bounded_and_never_splits_a_call_from_its_result(shapes):
    for number, (memory, sent, current) in enumerate(prompts_for(shapes)):
        earlier = sent[: -len(current["messages"])]
        assert history_fault(sent) is None
        assert sum(len(each["content"]) for each in earlier) <= BUDGET
        assert sum(len(each["content"]) for each in sent) <= 2 * BUDGET + 1200
        assert min(number, history.OFFERED_TURNS) <= len(memory["turns"]) <= 40


def test_the_prompts_prefix_changes_on_few_turns():
    sent = [messages for _, messages, _ in prompts_for([(1, 200)] * 300)]

    changed = sum(later[: len(earlier)] != earlier for earlier, later in pairwise(sent))

    assert 0 < changed <= 30


def test_the_docs_show_the_real_graph():
    assert mermaid().expandtabs(4) in (Path(__file__).parents[2] / "docs" / "architecture.md").read_text()
