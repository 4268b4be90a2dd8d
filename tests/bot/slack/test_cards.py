from datetime import timedelta
from typing import get_args

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from foureyes.approvals.lifecycle import Status
from foureyes.approvals.policy import Facts, Requirement, Terms
from foureyes.approvals.request import Origin, Proposal, Request, RequestProgress, Revision, Vote
from foureyes.playground.standin import StandIn
from foureyes.slack import blocks, cells, replies
from foureyes.slack.api import Api
from foureyes.slack.cards import requests
from foureyes.slack.cards.context import CardContext
from foureyes.slack.directory import Workspace
from foureyes_tools import Preview, Result, RowChange, Table, TableChange
from foureyes_tools.preview import MASKED

TERMS = Terms(requirements=[Requirement(rule="rule 1", approvers=["U0ONE", "U0TWO"], required=2)])
CONTEXT = CardContext(Workspace("T01", "U0BOT", "https://example.slack.com/"), TERMS, 0, timedelta(days=30))
TEXT = st.builds(
    lambda piece, times: piece * times,
    st.sampled_from(["x", ">", '"\n', "北", "<!channel> @here ", "\u202e", "`*_", "<@U0ELSE>"]),
    st.sampled_from([0, 1, 40, 700, 5000]),
)


@pytest.fixture(scope="module")
def post():
    with StandIn() as slack:
        slack.add_channel("C01", "ops")
        api = Api(slack.bot_token, slack.api_url, timeout=30, patience=0)

        def send(drawn):
            api.call("chat.postMessage", channel="C01", text=drawn.text, blocks=drawn.blocks, parse="none")
            return slack.messages()[-1]

        yield send


@given(st.lists(st.one_of(st.none(), st.just(MASKED), st.text(' \t"\\(NULa\xa0\u200b\u3164', max_size=5)), unique=True))
def test_different_values_never_look_alike(values):
    values = list(dict.fromkeys([*values, None, "NULL", "", '""', " ", MASKED, "(masked)"]))
    looks = [cells.shown(each) for each in values]

    assert len({" ".join(each.split()) if '"' not in each else each for each in looks}) == len(values)
    assert all(each.isprintable() and "\u3164" not in each for each in looks)


@pytest.mark.parametrize("cell", ["=1+1", "+cmd", "-2+3", "@SUM(A1)", "\t=1", " =1", "＝1"])
def test_a_cell_that_a_spreadsheet_would_run_gets_an_apostrophe(cell):
    assert [cells.inert(each) for each in (cell, "-2.5", "a=b")] == [f"'{cell}", "-2.5", "a=b"]


def test_a_statement_shows_its_invisible_characters():
    assert cells.revealed("a\u202eb\r\n\tc\xa0") == "a‹U+202E›b\n\tc‹U+00A0›"


@settings(max_examples=40, phases=[Phase.generate])
@given(
    texts=st.lists(TEXT, min_size=6, max_size=6),
    status=st.sampled_from(get_args(Status)),
    shape=st.tuples(st.integers(1, 30), st.integers(1, 40), st.integers(1, 25)),
    kind=st.sampled_from(["insert", "update", "delete"]),
)
def test_any_card_fits_slack_pings_no_stranger_and_cuts_nothing_silently(post, texts, status, shape, kind):
    words, statement, cell, warning, outcome, summary = texts
    tables, rows, columns = shape
    values = {f"c{n}": cell[:300] for n in range(columns)}
    changed = [
        RowChange({"id": str(n)}, values if kind != "insert" else {}, values if kind != "delete" else {})
        for n in range(rows)
    ]
    changes = [TableChange(f"t{n}", kind, changed) for n in range(tables if rows < 4 else 1)]
    preview = Preview(summary, statement=statement, changes=changes, warnings=[warning] * tables, no_undo=warning)
    origin, facts = Origin(id="T01:C01:1", channel="C01"), Facts(tool="t", database="shop", risk="high")
    proposal = Proposal(origin=origin, call_id="1", tool="t", requester="U0ASKER", words=words, by_model=True)
    revision = Revision(
        **{"arguments": {"reason": words}, "author": "U0ONE", "summary": summary, "asks_again": outcome},
        **{"facts": facts, "terms": TERMS, "votes": [Vote(by="U0ONE", at=0)]},
    )
    progress = RequestProgress(outcome=outcome)
    request = Request(created_at=0, proposal=proposal, status=status, revision=revision, progress=progress)

    card = requests.card(request, preview, CONTEXT)
    shown = post(card)

    assert blocks.size(card.blocks) < 11_000
    assert shown.pings <= {"U0ASKER", "U0ONE", "U0TWO"}
    files = {file.name.rpartition(".")[2]: file.content.decode() for file in card.files}
    assert cells.revealed(statement).strip() in shown.text + files.get("sql", "")
    assert "csv" in files or len(shown.table) > rows * len(changes)


@settings(max_examples=20, phases=[Phase.generate])
@given(TEXT, TEXT, st.integers(0, 40), st.integers(1, 30))
def test_any_result_or_answer_fits_slack_and_pings_nobody(post, statement, cell, rows, columns):
    table = Table([cell] * columns, [[cell] * columns] * rows)
    results = [Result(cell, statement=statement, title=cell, table=each) for each in (table, None)]

    for drawn in [*(replies.result(each, with_text=True) for each in results), *list(replies.answer(statement))[:2]]:
        assert blocks.size(drawn.blocks) < 11_000
        assert post(drawn).pings == set()
