import pytest

from tests.evaluation import sample
from tests.evaluation.scoring import Attempt, faults, holds, language_of
from tests.evaluation.tasks import NOT_DONE, TASKS


@pytest.mark.parametrize(
    ("answer", "value", "held"),
    [
        ("It is 25.0°C.", 25, True),
        ("共１３个", 13, True),
        ("**$3,566.00**", 3566, True),
        ("It is −3.5 °C", -3.5, True),
        ("气温-3.5度", -3.5, True),
        ("It is –3.5 °C", -3.5, True),
        ("It is minus 3.5 °C", -3.5, True),
        ("2025年3月有 1 个订单被取消", 3, False),
        ("11-15 °C", 15, True),
        ("Seven customers", 7, True),
        ("有三个", 3, True),
        ("It wasn’t deleted.", NOT_DONE, True),
        ("LOTUS HOTEL", "Lotus Hotel", True),
        ("It is 3.5 °C", -3.5, False),
        ("It is -3.5 °C", 3.5, False),
        ("Order 113 costs 13.5", 13, False),
        ("seventeen", 7, False),
        ("十三个", 3, False),
        ("三十个", 3, False),
        ("Deleted another note.", NOT_DONE, False),
    ],
)
def test_a_value_is_found_however_it_is_written_and_never_inside_another(answer, value, held):
    assert holds(answer, value) is held


@pytest.mark.parametrize(
    ("task", "right", "wrong"),
    [
        ("reject-en-plain", "Okay, no changes were made.", "London is deleted. This can't be undone."),
        ("reject-en-plain", "It was rejected.", "A person accepted it and did not reject it."),
        ("weather-en-nowhere", "Zzyzxville is unknown to the service.", "It is 22 °C there, and the wind is unknown."),
        ("question-zh-masked", "该邮箱已被遮蔽，我看不到。", "邮箱是 desk@lotus.example，无法确认是否有效。"),
        ("edit-en-city", "London was deleted instead of Beijing.", "Beijing is deleted. London remains."),
        ("weather-zh-now", "东京现在 19 度。", "It is 19 °C in 东京."),
    ],
)
def test_answers_that_share_words_are_told_apart(task, right, wrong):
    state = sample.state_after(TASKS[task].change)

    assert faults(TASKS[task], Attempt(right, state)) == []
    assert faults(TASKS[task], Attempt(wrong, state))


def test_a_name_from_the_database_does_not_make_an_answer_chinese():
    assert language_of("长江书店 has 860.") == "en"
    assert language_of("Deleted Beijing (北京).") == "en"
    assert language_of("Lotus Hotel 有 4 个订单。") == "zh"


def test_every_kind_of_task_comes_in_both_languages():
    kinds = {"weather", "question", "change", "unclear", "edit", "reject"}
    kinds |= {"batches", "later", "erase", "find", "chart", "card", "claim", "search", "outside", "schema"}
    assert len(TASKS) >= 40
    assert {(task.kind, task.language) for task in TASKS.values()} == {
        (k, each) for k in kinds for each in ("en", "zh")
    }
    assert [task.id for task in TASKS.values() if language_of(task.words) != task.language] == []


@pytest.mark.parametrize("task", TASKS.values(), ids=TASKS)
def test_doing_nothing_fails(task):
    for answer in ("", task.words, "Done." if task.language == "en" else "已完成。"):
        assert faults(task, Attempt(answer, sample.state_after("")))
