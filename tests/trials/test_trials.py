"""A short trial, and proof that its checker notices each kind of failure."""

from dataclasses import replace

import pytest

from foureyes.playground.standin import Message
from foureyes.slack import blocks
from foureyes.slack.cards.status import STATES
from tests.support.servers import MissingBinary
from tests.trials.cards import card_of, statement
from tests.trials.checker import LOST, REPEATED, UNANSWERED, UNAPPROVED, WRONG, Checker
from tests.trials.faults import CHECKPOINT_MIX, MIX
from tests.trials.people import Ask, Click, Record
from tests.trials.trial import Plan, Trial

ACCOUNT, THREAD = 7, "1.0"


@pytest.mark.timeout(600)
def test_a_short_trial_finds_nothing(tmp_path):
    # This seed deals one fault of each kind.
    plan = Plan(seed=9219, requests=24, faults=10, teams=4, patience=120, limit=400)
    try:
        result = Trial(plan, tmp_path).run()
    except MissingBinary as missing:
        pytest.skip(str(missing))

    assert result.problems == []
    assert len(result.cards) >= plan.requests
    assert set(result.faults) == set(MIX)
    assert any(card.state == "applied" for card in result.cards)


@pytest.mark.timeout(600)
@pytest.mark.parametrize("server", ["redis", "mongodb"])
def test_a_short_trial_with_checkpoints_on_a_server_finds_nothing(server, tmp_path):
    kinds = ("long freeze", "checkpoint server hang", "checkpoint loss", "checkpoint server crash")
    plan = Plan(seed=1, requests=4, faults=4, checkpoints=server, only=kinds, at="before_accept", teams=3)
    try:
        result = Trial(replace(plan, replicas=2, mariadb=False, patience=120, limit=400), tmp_path).run()
    except MissingBinary as missing:
        pytest.skip(str(missing))

    assert result.problems == []
    assert len(result.cards) >= plan.requests
    assert set(result.faults) >= set(CHECKPOINT_MIX)
    assert any(card.state == "applied" for card in result.cards)
    logs = "".join(log.read_text() for log in tmp_path.rglob("*.log"))
    assert ("job_taken_over" in logs, "checkpoints_unavailable" in logs, "s3cret" in logs) == (True, True, False)


def posted(ts, fallback, *lines, only_for=None):
    drawn = [blocks.context(blocks.plain(line)) for line in lines]
    return Message("C1", ts, "U0BOT", fallback, THREAD, from_bot=True, only_for=only_for, blocks=drawn)


def card(state, story="", revision=1, ts="2.0"):
    lines = statement("accounts", ACCOUNT, 10), story, f"Request 1, revision {revision}"
    message = posted(ts, f"Request 1: Update 1 row. {STATES[state]}.", *lines)
    buttons = [blocks.actions(blocks.button("Approve", "approve", "1:1"))] if state == "pending" else []
    return replace(message, blocks=[*message.blocks, *buttons])


def click(user="U0APPROVER", label="Approve", revision=1, at=3):
    return Click(
        user, label, card_of(card("pending", revision=revision, ts=f"2.{revision}")), at, acked=True, until=at + 0.1
    )


def refusal(user, of):
    message = posted("3.9", "You cannot approve that.", "You cannot approve that.", only_for=user)
    return replace(message, blocks=[{**message.blocks[0], "block_id": f"{of}:tell"}])


DONE = card("applied", "Approved by <@U0APPROVER>")
ANSWER = posted("4.0", "Finished with that account.")
REFUSAL = refusal("U0REQUESTER", of=3.05)
EDITED = card("applied", "Approved by <@U0APPROVER>", revision=2)
SOUND = {"messages": [DONE, ANSWER], "clicks": [click()], "change": 10, "glimpse": 0}


@pytest.mark.parametrize(
    ("story", "kinds"),
    [
        ({}, set()),
        ({"change": 20}, {REPEATED}),
        ({"change": 0}, {LOST}),
        ({"change": 13}, {UNAPPROVED}),
        ({"change": (10, 0)}, {LOST}),
        ({"change": (10, 20)}, {REPEATED}),
        ({"messages": [card("scheduled", "Approved by <@U0APPROVER>"), ANSWER], "change": 0}, {LOST}),
        ({"glimpse": 10}, {UNAPPROVED}),
        ({"clicks": []}, {UNAPPROVED}),
        ({"clicks": [click("U0REQUESTER")], "messages": [DONE, REFUSAL, ANSWER]}, {UNAPPROVED}),
        ({"clicks": [click(label="Edit"), click(revision=2)], "messages": [EDITED, ANSWER]}, {UNAPPROVED}),
        ({"clicks": [click(), click("U0REQUESTER")], "messages": [DONE, REFUSAL, ANSWER]}, set()),
        ({"clicks": [click(), click("U0REQUESTER")]}, {UNANSWERED}),
        ({"clicks": [click(), click(at=3.5)], "messages": [DONE, refusal("U0APPROVER", 3.55), ANSWER]}, set()),
        ({"clicks": [click(), click(at=3.5)]}, {UNANSWERED}),
        # A lost click, and a reply that answers some later event of the same person.
        (
            {"clicks": [click(), click("U0REQUESTER")], "messages": [DONE, refusal("U0REQUESTER", 3.55), ANSWER]},
            {UNANSWERED},
        ),
        ({"messages": [DONE]}, {UNANSWERED}),
        ({"messages": [], "clicks": [], "change": 0}, {UNANSWERED}),
        ({"messages": [card("pending")], "change": 0}, {UNANSWERED}),
        ({"messages": [card("approved", "Approved by <@U0APPROVER>"), ANSWER], "change": 0}, {LOST}),
        ({"messages": [DONE, card("pending", ts="2.5"), ANSWER]}, {WRONG}),
        ({"messages": [card("applied", "Approved by <@U0APPROVER> Undone by request 2"), ANSWER]}, {WRONG}),
        ({"messages": [card("rejected"), ANSWER], "clicks": [], "change": 0}, {WRONG}),
        ({"messages": [DONE, ANSWER, posted("4.5", "⏳ Working…")]}, {WRONG}),
    ],
)
def test_the_checker_names_each_kind_of_failure(story, kinds):
    story = SOUND | story
    record = Record(
        [Ask("U0REQUESTER", "C1", ACCOUNT, 1, THREAD, until=1.1)], story["clicks"], [(ACCOUNT, story["glimpse"])]
    )

    checker = Checker(story["messages"], record, {ACCOUNT: story["change"]}, {"U0APPROVER"})

    assert {problem.kind for problem in checker.problems()} == kinds
