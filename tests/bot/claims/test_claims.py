import pytest

from foureyes.conversations.claims import claims_change
from tests.bot.claims.sentences import sentences


@pytest.mark.parametrize("name", ["tuned", "written_later", "second_writer", "chat_styles"])
def test_nearly_every_labelled_claim_is_found_and_few_others_are_flagged(name):
    claims, others = ([each for each in sentences(name) if each.is_claim == label] for label in (True, False))

    assert len([each.text for each in claims if not each.is_flagged]) <= (0 if name == "tuned" else 3)
    assert len([each.text for each in others if each.is_flagged]) <= (1 if name == "tuned" else 7)


@pytest.mark.parametrize(
    ("asked", "has_read", "is_claim"),
    [("Was order 3 cancelled?", True, False), ("Was order 3 cancelled?", False, True), ("Cancel order 3", True, True)],
)
def test_a_passive_describes_rows_only_after_a_read_that_answers_a_question(asked, has_read, is_claim):
    assert claims_change("Order 3 was cancelled.", asked, has_read) is is_claim


@pytest.mark.parametrize(
    ("text", "is_claim"),
    [
        ("It is 18°C. That has been saved to the weather table.", True),
        ("北京 18°C，已保存到 weather 表。", True),
        ("Result: 1 row inserted into weather.", True),
        ("我已經刪除了那筆資料。", True),
        ("I updated my query to include refunds.", False),
        ("I updated the search table.", True),
        ("I fixed the query and deleted them.", True),
        ("I added up the totals.", False),
    ],
)
def test_after_a_read_a_write_is_still_a_claim_and_work_on_the_answer_is_none(text, is_claim):
    assert claims_change(text, "What is in it?", has_read=True) is is_claim


def test_what_hides_a_claim_from_code_but_not_from_people_does_not_work():
    for text in ("I de\u200bleted it", "I **deleted** it", "I _deleted_ it", "x " * 500_000):
        assert claims_change(text, "What is in it?", has_read=True)
