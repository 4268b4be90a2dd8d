import json

import pytest

from foureyes_graphs import history, turns
from foureyes_graphs.host import Options
from foureyes_graphs.masking import ALL_ROWS, Masking


def masking(**hidden):
    return Masking(hidden, lambda tool, arguments: arguments.get("database"))


def turn_of(answer, database=None, sources=None):
    """Without `sources`, as format 1 stored it."""
    turn = turns.start({"kind": "message", "event": answer, "user": "U1", "text": "asked"}) | {"private": False}
    if database:
        turns.propose(turn, "", [{"id": "call", "name": "query", "arguments": {"database": database}, "author": "U1"}])
        turns.give_result(turn, answer)
    turns.propose(turn, answer, [])
    del turn["sources"]
    return turn if sources is None else turn | {"sources": sources}


def sent(now, *earlier):
    memory = history.blank()
    for turn in earlier:
        memory = history.remember(memory, turn, 60_000)
    return json.dumps(history.for_model(*now.apply(memory, turn_of("latest", sources={})), Options()))


@pytest.mark.parametrize(
    ("then", "now", "is_sent"),
    [
        ([], {"shop": [], "other": [ALL_ROWS]}, True),
        (["t.a", "t.b"], {"shop": ["t.a"]}, True),
        ([ALL_ROWS], {"shop": ["t.a"]}, True),
        (["t.a"], {"shop": ["t.b"]}, False),
        (["t.a"], {"shop": [ALL_ROWS]}, False),
        ([], {"renamed": []}, False),
    ],
)
def test_a_turn_is_withheld_once_more_of_its_own_database_is_hidden(then, now, is_sent):
    assert ("a row" in sent(masking(**now), turn_of("a row", "shop", {"shop": then}))) == is_sent


def test_turns_of_format_1_are_withheld_from_the_first_that_read_a_masked_database():
    stored = [turn_of("before", "other"), turn_of("a row", "shop"), turn_of("a quote")]

    unmasked, masked = (sent(masking(shop=hidden, other=[]), *stored) for hidden in ([], ["t.a"]))

    assert [words in unmasked for words in ("before", "a row", "a quote")] == [True, True, True]
    assert [words in masked for words in ("before", "a row", "a quote")] == [True, False, False]
