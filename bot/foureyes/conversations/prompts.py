"""Prompts to the requester: a question, step, search, result, draft or consent. None of them lets a write through."""

import json
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any, Literal

from pydantic import BaseModel, Field
from sqlalchemy import ColumnElement, Connection, bindparam, select

from foureyes.approvals import decisions, timers
from foureyes.approvals.decisions import Click
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.repository import Transaction
from foureyes.approvals.request import Origin
from foureyes.approvals.service import Approvals
from foureyes.storage.tables import LARGEST_ID, NEXT_NUMBER, prompts
from foureyes_tools import Tool, read_only
from foureyes_tools.contract import BadArguments

PromptState = Literal["pending", "accepted", "cancelled", "expired"]
PromptAction = Literal["accept", "answer", "edit", "send back", "cancel"]
_TOO_LATE = {"accepted": "is already done", "cancelled": "was already cancelled", "expired": "has expired"}
_BODY = select(prompts.c.body).where(prompts.c.id == bindparam("wanted"))


@read_only
def result(result: str) -> None:
    """What the model will be told that a tool returned."""


@read_only
def draft(answer: str) -> None:
    """The agent's answer, before anyone else sees it."""


class Prompt(BaseModel):
    """Stored as JSON, so a new field needs a default."""

    id: int = 0
    key: str = Field(default_factory=lambda: uuid.uuid4().hex)
    version: int = 0
    created_at: float
    origin: Origin
    call_id: str
    purpose: Literal["question", "step", "search", "result", "draft", "consent"]
    tool: str
    requester: str
    private: bool = False
    """Only the requester may see it."""
    arguments: dict[str, Any]
    effects: list[str] = []
    """What the turn really did, for under the model's question or draft."""
    superseded: list[dict[str, Any]] = []
    revision: int = 1
    expires_at: float | None = None
    chased: bool = False
    state: PromptState = "pending"
    decided_by: str | None = None
    answer: str = ""
    """To a question, or the feedback with which a draft was sent back."""
    answered_in: str | None = None
    """The message that held it."""

    @property
    def is_open(self) -> bool:
        return self.state == "pending"

    @property
    def editable(self) -> bool:
        return self.purpose in ("step", "search", "result", "draft") and bool(self.arguments)

    @property
    def summary(self) -> str:
        titles = {
            "step": f"Next step: {self.tool}",
            "search": "Send this search to the web?",
            "result": f"What the model will see from {self.tool}",
            "draft": "Draft answer",
            "consent": "Send this conversation to the model provider?",
        }
        return titles.get(self.purpose) or self.arguments["question"]

    @property
    def text(self) -> str:
        """What is under review."""
        if self.purpose in ("step", "search"):
            return "\n".join(f"{name} = {_written(value)}" for name, value in self.arguments.items())
        return str(self.arguments.get("result") or self.arguments.get("answer") or "")


class Prompts:
    """Each change commits with its audit entry and the job that resumes the conversation."""

    def __init__(self, approvals: Approvals) -> None:
        self._approvals = approvals

    def find(self, number: int) -> Prompt | None:
        with self._approvals.requests.read() as queries:
            return _find(queries.connection, number)

    def get(self, number: int) -> Prompt:
        with self._approvals.requests.read() as queries:
            return _get(queries.connection, number)

    def open_by(self, requester: str) -> list[Prompt]:
        return self._list(prompts.c.requester == requester, prompts.c.state == "pending")

    def open_from(self, origin: Origin) -> list[Prompt]:
        return self._list(prompts.c.origin == origin.id, prompts.c.state == "pending")

    def form_of(self, prompt: Prompt) -> Tool:
        """The tool whose parameters an edit must fit."""
        return {"result": result, "draft": draft}.get(prompt.purpose) or self._approvals.tool(prompt.tool)

    def open(self, prompt: Prompt) -> Prompt:
        """Asked again after a crash, it returns the same one."""
        with self._approvals.requests.change() as transaction:
            same = (prompts.c.origin == prompt.origin.id, prompts.c.call_id == prompt.call_id)
            if existing := _select(transaction.connection, *same):
                return existing[0]
            self._reset_timer(transaction, prompt)
            insert = prompts.insert().values(id=NEXT_NUMBER, **_columns(prompt)).returning(prompts.c.id)
            prompt.id = transaction.connection.execute(insert).scalar_one()
            _record(transaction, "request", prompt.requester, prompt, purpose=prompt.purpose)
            _start_timer(transaction, prompt)
        return prompt

    def accept(self, click: Click) -> None:
        with self._acting(click, "accept") as (transaction, prompt):
            _end(transaction, prompt, "accepted", click.user)

    def answer(self, click: Click, text: str, event: str | None = None) -> None:
        with self._acting(click, "answer") as (transaction, prompt):
            prompt.answer, prompt.answered_in = text, event
            _end(transaction, prompt, "accepted", click.user)

    def send_back(self, click: Click, feedback: str, event: str) -> None:
        """Discard a draft for one that the model writes with this feedback."""
        with self._acting(click, "send back") as (transaction, prompt):
            prompt.answer, prompt.answered_in = feedback, event
            _end(transaction, prompt, "cancelled", click.user)

    def cancel(self, click: Click) -> Prompt:
        with self._acting(click, "cancel") as (transaction, prompt):
            _end(transaction, prompt, "cancelled", click.user)
            # Its conversation's own job may have to wait.
            transaction.redraw(prompt.id)
            return prompt

    def edit(self, click: Click, changes: Mapping[str, Any]) -> None:
        """Raises `BadArguments` for what is wrong with a field."""
        with self._acting(click, "edit") as (transaction, prompt):
            form = self.form_of(prompt)
            arguments = form.validate({**prompt.arguments, **changes})
            if arguments == prompt.arguments:
                raise BadArguments(form.name, {next(iter(changes), ""): "Nothing is changed yet."})
            prompt.superseded.append(prompt.arguments)
            prompt.arguments, prompt.revision = arguments, prompt.revision + 1
            self._reset_timer(transaction, prompt)
            _start_timer(transaction, prompt)
            _record(transaction, "edit", click.user, prompt)
            _save(transaction, prompt)

    def check(self, click: Click, action: PromptAction) -> Prompt:
        """Before a form opens. Its submit is checked again."""
        with decisions.audited(self._approvals, click, action):
            self._approvals.people.require_member(click.user)
            prompt = self.get(click.request)
            _require(click, action, prompt, self._approvals.requests.clock())
            return prompt

    def abandon(self, number: int) -> None:
        """For one whose job has failed for good."""
        with self._approvals.requests.change() as transaction:
            if (prompt := _get(transaction.connection, number)).is_open:
                _end(transaction, prompt, "cancelled", None)

    def fire_timer(self, number: int, revision: int, chasing: bool) -> bool:
        """Returns whether the requester should be chased now."""
        with self._approvals.requests.change() as transaction:
            prompt = _get(transaction.connection, number)
            if prompt.revision != revision or not prompt.is_open:
                return False
            if not chasing or timers.is_due(prompt.expires_at, transaction.now):
                _end(transaction, prompt, "expired", None)
                return False
            if not prompt.chased:
                prompt.chased = True
                _save(transaction, prompt)
                _start_timer(transaction, prompt)
            return True

    @contextmanager
    def _acting(self, click: Click, action: PromptAction) -> Iterator[tuple[Transaction, Prompt]]:
        with decisions.audited(self._approvals, click, action):
            self._approvals.people.require_member(click.user)
            with self._approvals.requests.change() as transaction:
                prompt = _get(transaction.connection, click.request)
                _require(click, action, prompt, transaction.now)
                yield transaction, prompt
                transaction.resume(prompt.origin, prompt.id)

    def _reset_timer(self, transaction: Transaction, prompt: Prompt) -> None:
        lasts = self._approvals.policy.expires
        prompt.expires_at, prompt.chased = transaction.now + lasts.total_seconds() if lasts else None, False

    def _list(self, *conditions: ColumnElement[bool]) -> list[Prompt]:
        with self._approvals.requests.read() as queries:
            return _select(queries.connection, *conditions)


def _require(click: Click, action: PromptAction, prompt: Prompt, now: float) -> None:
    click.require_key(prompt.key)
    state = "expired" if prompt.is_open and timers.is_due(prompt.expires_at, now) else prompt.state
    if state != "pending":
        raise NotAllowed(f"Request {prompt.id} {_TOO_LATE[state]}. This changed nothing.")
    click.require_revision(prompt.revision)
    fits = {
        "answer": prompt.purpose == "question",
        "accept": prompt.purpose != "question",
        "edit": prompt.editable,
        "send back": prompt.purpose == "draft",
    }
    if not fits.get(action, True):
        raise NotAllowed(f"That cannot be done to request {prompt.id}.")
    if click.user != prompt.requester:
        raise NotAllowed("Only the requester can do that, so nothing was changed.", [prompt.requester])


def _start_timer(transaction: Transaction, prompt: Prompt) -> None:
    timers.set_next(transaction, prompt.origin, prompt.id, prompt.revision, prompt.expires_at, chased=prompt.chased)


def _end(transaction: Transaction, prompt: Prompt, state: PromptState, by: str | None) -> None:
    prompt.state, prompt.decided_by = state, by
    event, status = "expiry" if state == "expired" else "outcome", "applied" if state == "accepted" else state
    _record(transaction, event, by, prompt, status=status)
    _save(transaction, prompt)


def _record(transaction: Transaction, event: str, by: str | None, prompt: Prompt, **detail: Any) -> None:
    about = {"request": prompt.id, "revision": prompt.revision, "requester": prompt.requester, "tool": prompt.tool}
    transaction.record(event, by, **about, database=None, conversation=prompt.origin.id, **detail)


def _save(transaction: Transaction, prompt: Prompt) -> None:
    prompt.version += 1
    transaction.connection.execute(prompts.update().where(prompts.c.id == prompt.id).values(_columns(prompt)))


def _columns(prompt: Prompt) -> dict[str, Any]:
    mirrored = {"call_id": prompt.call_id, "requester": prompt.requester, "state": prompt.state}
    return {"origin": prompt.origin.id, **mirrored, "body": prompt.model_dump_json(exclude={"id"})}


def _find(connection: Connection, number: int) -> Prompt | None:
    body = connection.execute(_BODY, {"wanted": min(number, LARGEST_ID)}).scalar()
    return Prompt.model_validate_json(body).model_copy(update={"id": number}) if body else None


def _get(connection: Connection, number: int) -> Prompt:
    if not (found := _find(connection, number)):
        raise NotAllowed(f"There is no request {number}. Its number is at the foot of a request's card.")
    return found


def _select(connection: Connection, *conditions: ColumnElement[bool]) -> list[Prompt]:
    rows = connection.execute(select(prompts.c.id, prompts.c.body).where(*conditions).order_by(prompts.c.id.desc()))
    return [Prompt.model_validate_json(row.body).model_copy(update={"id": row.id}) for row in rows]


def _written(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
