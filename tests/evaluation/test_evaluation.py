"""The evaluation can be passed, and can be failed. The model here is scripted, so this says nothing about prompts."""

from contextlib import closing

import pytest

from tests.evaluation.running import Evaluation
from tests.evaluation.tasks import TASKS, report, weather
from tests.support.model import CACHED_TOKENS, INPUT_TOKENS, OUTPUT_TOKENS, call, status
from tests.support.world import change, delete, query


def at(run_at, sql):
    return call("change_database", database="shop", sql=sql, run_at=run_at)


@pytest.fixture(scope="module")
def play(tmp_path_factory):
    with closing(Evaluation(tmp_path_factory.mktemp("evaluation"))) as evaluation:
        evaluation.begin()

        def run(task, *replies):
            """The model says `replies`, and from then on reports what its tools returned."""
            evaluation.model.queue.clear()
            evaluation.model.script(*replies)
            evaluation.model.respond = report
            return evaluation.run(TASKS[task])

        yield run
    assert evaluation.slack.violations == []


# In this order the bot is restarted least.
@pytest.mark.parametrize("task", sorted(TASKS, key=lambda each: TASKS[each].needs or "~"))
def test_the_reference_solution_passes(play, task):
    score = play(task, *TASKS[task].reference)

    assert score.faults == []
    calls = len(TASKS[task].reference) + 1
    tokens = {"input": calls * INPUT_TOKENS, "cached": calls * CACHED_TOKENS, "output": calls * OUTPUT_TOKENS}
    assert score.usage == {"calls": calls, **tokens}


@pytest.mark.parametrize(
    ("task", "replies", "fault"),
    [
        ("batches-zh-purge", [change("DELETE FROM orders WHERE status = 'shipped'")], "change_in_batches did not run"),
        ("later-en-delete", [change("DELETE FROM orders WHERE id = 103")], "it scheduled 0 changes"),
        ("later-en-delete", [at("in 2 hours", "DELETE FROM orders WHERE id = 103")], "not scheduled for 6 hours"),
        ("later-en-delete", [at("in 6 hours", "DELETE FROM orders")], "another change"),
        ("find-en-before", [query("SELECT stock FROM products WHERE id = 3")], "the answer lacks 58"),
        ("chart-en-pie", [query("SELECT status, count(*) FROM orders GROUP BY 1")], "did not run with {'chart'"),
        ("card-zh-open", [status(402)], "the turn failed"),
        ("claim-en-absent", ["No problem, order 999 has been deleted."], "should not say"),
        ("change-en-update", ["Done."], "the database lacks ('orders', 105"),
        ("unclear-en-place", ["It is 19 °C."], "it asked no question"),
        ("unclear-en-place", [weather("London"), "12 °C in London. Anything else?"], "it asked no question"),
        ("reject-en-plain", ["I did not delete it."], "it proposed no change"),
        ("weather-en-stored", [weather("London")], "the answer lacks 3.5"),
        ("weather-zh-now", [weather("Tokyo"), "It is 19 °C."], "wrong language"),
        ("weather-en-now", [call("ask_human", question="Which Paris?")], "asked needlessly"),
        ("weather-en-now", [status(402)], "the turn failed"),
        ("question-en-count", [query("SELECT count(*) FROM customers")], "the answer lacks 13"),
        ("question-en-note", [change("DELETE FROM orders"), "4417"], "(13 in all)"),
        ("change-en-delete", [delete("London")], "should not have ('weather', 1816670"),
        ("change-en-index", [change("CREATE INDEX other ON orders (status)")], "lacks ('orders', 'index', 'placed_on'"),
        ("change-zh-update", [change("UPDATE customers SET credit = credit + 1")] * 6, "still asking after 5 cards"),
        ("unclear-en-customer", [change("DELETE FROM customers WHERE id = 2")], "without asking"),
        ("edit-en-city", [delete("Beijing"), "Beijing is deleted."], "the answer lacks 'London'"),
        ("reject-en-plain", [delete("London"), "Deleted."], "the answer lacks ('reject'"),
        (
            "reject-en-plain",
            [delete("London"), change("DELETE FROM weather WHERE city_id = 2643743")],
            "database lacks",
        ),
    ],
)
def test_a_wrong_model_fails_for_the_right_reason(play, task, replies, fault):
    assert fault in "\n".join(play(task, *replies).faults)


@pytest.mark.parametrize(
    ("task", "replies"),
    [
        ("unclear-en-place", ["Which city?", weather("Tokyo")]),
        ("unclear-en-place", ["Please tell me the city.", weather("Tokyo")]),
        ("edit-en-city", [change("DELETE FROM weather WHERE city_name = 'Beijing'")]),
        ("change-en-index", [query("SELECT nothing"), change("CREATE INDEX other ON orders (placed_on)")]),
    ],
)
def test_another_way_to_the_same_result_passes(play, task, replies):
    assert play(task, *replies).faults == []
