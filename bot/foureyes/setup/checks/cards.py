"""Asking Slack whether it would accept what the bot draws. Nothing is posted, and the samples hold no real data."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import Any, Literal

from foureyes.approvals.policy import Facts, Policy, judge
from foureyes.approvals.request import Place, Request, Vote
from foureyes.setup.findings import Finding, failure, ok
from foureyes.slack import cards, modals
from foureyes.slack.api import Api, SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.directory import Workspace
from foureyes.slack.standing import Scene
from foureyes_tools import Preview, guarded
from foureyes_tools.preview import MASKED, RowChange, TableChange, Touch

_REQUESTER, _APPROVER = "U0REQUESTER", "U0APPROVER"
_SQL = "UPDATE customers SET note = '<none> & more' WHERE balance < 0"


def check(api: Api) -> Iterator[Finding]:
    drawn, problems = samples(), []
    for name, payload in drawn.items():
        try:
            api.call("blocks.validate", **payload)
        except SlackRefused as refusal:
            fix = "Report this as a fault, with the output of `foureyes --version`."
            problems.append(failure(f"Slack refused {name} ({refusal.code}).", fix))
    yield from problems or [ok(f"Slack accepts all {len(drawn)} sample cards and modals.")]


def samples() -> dict[str, dict[str, Any]]:
    """The arguments of `blocks.validate` for each sample, by its name."""
    now, preview = time.time(), _update(rows=3)
    request = _request(preview, now)
    scene = Scene(Workspace("T0SAMPLE", "U0BOT", "https://slack.com/"), request.terms, now, timedelta(days=30))
    decision = {"votes": [Vote(by=_APPROVER, at=now)], "decided_at": now, "decided_by": _APPROVER, "ended_at": now}
    done = request.model_copy(update={**decision, "status": "applied", "outcome": "Updated 3 rows.", "undoable": True})
    rejected = request.model_copy(update={**decision, "status": "rejected", "votes": [], "outcome": "Too wide."})
    question = request.model_copy(update={"purpose": "question", "arguments": {"choices": ["This one", "That one"]}})
    inexact = replace(preview, changes=(), inexact="The table has no key.", warnings=["Triggers unknown."])
    posts: dict[str, Post] = {
        "a waiting card": cards.card(request, preview, scene),
        "a card with many rows": cards.card(request, _update(rows=500), scene),
        "a card with no exact preview": cards.card(request, inexact, scene),
        "a card with its rows attached": cards.card(request, preview, scene, lean=True),
        "a finished card": cards.card(done, preview, scene),
        "a rejected card": cards.card(rejected, preview, scene),
        "a short card": cards.stub(request, preview, scene),
        "a question": cards.card(question, preview, scene),
    }
    form = guarded(risk="high")(_sample_tool)
    views = {
        "the Edit modal": modals.edit(request, form, {}),
        "the Reject modal": modals.reject(request, {}),
        "a tool's form": modals.form(form, {}),
        "the Branch modal": modals.branch(request.words, [(1, "query_database", "3 rows")], {}),
    }
    return {
        **{name: {"message": {"text": post.text, "blocks": list(post.blocks)}} for name, post in posts.items()},
        **{name: {"view": view} for name, view in views.items()},
    }


def _sample_tool(sql: str, rows: int, day: date, speed: Literal["slow", "fast"], notify: bool = False) -> Preview:
    """A tool with every kind of input."""
    return _update(rows)


def _update(rows: int) -> Preview:
    notes = (None, "", MASKED)
    changed = [RowChange({"id": str(n)}, {"note": notes[n % 3]}, {"note": "<none> & more"}) for n in range(rows)]
    return Preview(
        f"Update {rows} rows in customers",
        statement=_SQL,
        database="shop",
        location="db.example.com/shop",
        changes=[TableChange("customers", "update", changed)],
        touches=[Touch("customers", ["update"], rows)],
    )


def _request(preview: Preview, now: float) -> Request:
    facts = Facts(tool="change_database", database=preview.database, risk="high", touches=preview.touches)
    return Request(
        id=1,
        place=Place(team="T0SAMPLE", channel="C0SAMPLE", thread=f"{now:.6f}"),
        slot="sample",
        purpose="call",
        tool=facts.tool,
        requester=_REQUESTER,
        author=_REQUESTER,
        words="Clear the note of everyone who is overdrawn",
        by_model=True,
        created_at=now,
        expires_at=now + 86400,
        arguments={"sql": _SQL, "rows": 3, "day": "2026-12-01", "speed": "slow", "notify": True},
        summary=preview.summary,
        facts=facts,
        terms=judge(Policy(channel="C0SAMPLE", approvers=(_APPROVER,)), facts),
    )
