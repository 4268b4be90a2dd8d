"""Asking Slack whether it would accept what the bot draws. Nothing is posted, and the samples hold no real data."""

import time
from collections.abc import Iterator
from dataclasses import replace
from datetime import date, timedelta
from typing import Any, Literal

from foureyes.approvals.policy import Facts, Policy, judge
from foureyes.approvals.request import FinishedStep, Proposal, Request, RequestProgress, Revision, Vote
from foureyes.conversations.prompts import Prompt
from foureyes.setup.findings import Finding, failure, ok
from foureyes.slack import charts, modals
from foureyes.slack.api import Api, SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.cards import prompts, requests
from foureyes.slack.cards.context import CardContext
from foureyes.slack.directory import Workspace
from foureyes.slack.threads import SlackThread
from foureyes_tools import Preview, Table, guarded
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
    context = CardContext(
        Workspace("T0SAMPLE", "U0BOT", "https://slack.com/"), request.revision.terms, now, timedelta(days=30)
    )
    voted = request.revision.model_copy(update={"votes": [Vote(by=_APPROVER, at=now)]})
    decided = RequestProgress(decided_at=now, decided_by=_APPROVER, ended_at=now, outcome="Too wide.")
    ran = {"outcome": "Updated 3 rows.", "steps": {0: FinishedStep(summary="Updated 3 rows.", undoable=True)}}
    done = request.model_copy(
        update={"status": "applied", "revision": voted, "progress": decided.model_copy(update=ran)}
    )
    rejected = request.model_copy(update={"status": "rejected", "progress": decided})
    question = Prompt(
        id=2,
        created_at=now,
        origin=request.origin,
        call_id="question",
        purpose="question",
        tool="ask_human",
        requester=_REQUESTER,
        arguments={"question": "Which one?", "choices": ["This one", "That one"]},
    )
    inexact = replace(preview, changes=(), inexact="The table has no key.", warnings=["Triggers unknown."])
    per_day = Table(["day", "orders"], [[f"2026-12-{day:02}", str(day % 7)] for day in range(1, 32)])
    posts: dict[str, Post] = {
        "a waiting card": requests.card(request, preview, context),
        "a card with many rows": requests.card(request, _update(rows=500), context),
        "a card with no exact preview": requests.card(request, inexact, context),
        "a card with its rows attached": requests.card(request, preview, context, lean=True),
        "a finished card": requests.card(done, preview, context),
        "a rejected card": requests.card(rejected, preview, context),
        "a short card": requests.stub(request, preview, context),
        "a question": prompts.card(question, context.workspace),
        "a line chart in two parts": charts.asked_for(per_day, "line"),
        "a pie chart": charts.asked_for(replace(per_day, rows=per_day.rows[:5]), "pie"),
    }
    form = guarded(risk="high")(_sample_tool)
    views = {
        "the Edit modal": modals.edit(request, form, {}),
        "the Reject modal": modals.reject(request, {}),
        "a tool's form": modals.form(form, {}),
        "the Branch modal": modals.branch(request.proposal.words, [(1, "query_database", "3 rows")], {}),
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
    proposal = Proposal(
        origin=SlackThread(team="T0SAMPLE", channel="C0SAMPLE", thread=f"{now:.6f}").origin,
        call_id="sample",
        requester=_REQUESTER,
        tool=facts.tool,
        words="Clear the note of everyone who is overdrawn",
        by_model=True,
    )
    revision = Revision(
        arguments={"sql": _SQL, "rows": 3, "day": "2026-12-01", "speed": "slow", "notify": True},
        author=_REQUESTER,
        summary=preview.summary,
        facts=facts,
        terms=judge(Policy(channel="C0SAMPLE", approvers=(_APPROVER,)), facts),
        expires_at=now + 86400,
    )
    return Request(id=1, created_at=now, proposal=proposal, revision=revision)
