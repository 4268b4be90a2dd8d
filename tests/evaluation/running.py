"""Playing tasks against the real bot. The approver approves whatever is proposed, so every mistake reaches the data."""

import json
import re
import time
from dataclasses import dataclass

from prometheus_client import REGISTRY

from foureyes.approvals import decisions
from foureyes.approvals.request import Request
from foureyes.slack.threads import SlackThread
from foureyes_graphs import history, turns
from foureyes_tools.sql import schema
from tests.evaluation import sample, scoring, surroundings
from tests.support.search import FakeSearch
from tests.support.world import APPROVALS, Thread, World

_MOST_CARDS = 5
_ASKS = re.compile(r"[?？]|\b(?:please|which|let me know)\b|请|哪", re.IGNORECASE)
_COUNTERS = {
    "calls": [("foureyes_model_calls_total", {"result": each}) for each in ("answered", "failed")],
    **{kind: [("foureyes_model_tokens_total", {"kind": kind})] for kind in ("input", "cached", "output")},
}


@dataclass(frozen=True)
class Endpoint:
    api_key: str
    base_url: str | None


@dataclass(frozen=True)
class Score:
    task: str
    faults: list
    usage: dict
    """Model calls, and input, cached and output tokens."""
    seconds: float
    messages: list
    """The conversation, as the model had it."""


class Evaluation(World):
    def __init__(self, folder, endpoint=None):
        """Without an endpoint, the model is the scripted one."""
        self.shop = folder / "shop.db"
        sample.reset(self.shop)
        super().__init__(folder, f"sqlite:///{folder / 'state.db'}", f"sqlite:///{self.shop}")
        self.model = endpoint or self.model
        self.search = self.stack.enter_context(FakeSearch())
        self.search.reply = 200, {"results": surroundings.PAGES}

    def begin(self, disabled=(), **model):
        """`model` holds settings of the [model] section."""
        settings = {"databases.shop.masked": [sample.MASKED], "tools.disabled": list(disabled)}
        settings |= {f"model.{name}": value for name, value in model.items() if value is not None}
        self._settings = settings
        return self._start_with(None)

    def _start_with(self, needs):
        self._has, settings = needs, self._settings | surroundings.settings_for(needs, self.folder)
        written = "\n".join(f"{name} = {json.dumps(value)}" for name, value in settings.items())
        return self.start(written, search=self.search if needs == "outside" else None)

    def until(self, condition, seconds=None):
        """A real model can take minutes, and polling must leave a local one its processor."""
        limits, started = self.bot.settings.model, time.monotonic()
        longest = limits.max_steps * limits.timeout.total_seconds() + 60
        while not (value := condition()):
            if (waited := time.monotonic() - started) > longest:
                raise TimeoutError(
                    f"The bot is still busy after {longest:g} s. Slack shows:\n{self.slack.transcript()}"
                )
            time.sleep(min(0.005 + waited / 20, 0.5))
        return value

    def run(self, task):
        if task.needs != self._has:
            self._start_with(task.needs)
        sample.reset(self.shop)
        schema.forget(self.bot.toolbox.targets["shop"])
        before, started = _usage(), time.monotonic()
        play = _Play(self, task)
        attempt = play.attempt()
        self._cancel_what_waits()
        usage = {name: count - before[name] for name, count in _usage().items()}
        messages = [message for turn in play.turns() for message in turn["messages"]]
        return Score(task.id, scoring.faults(task, attempt), usage, time.monotonic() - started, messages)

    def _cancel_what_waits(self):
        """Or it could run during a later task."""
        with self.approvals.requests.read() as queries:
            waiting = queries.with_status("pending", "scheduled")
        for request in waiting:
            decisions.cancel(self.approvals, decisions.Click(request.requester, request.id))
        self.idle()


class _Play:
    """The people in one task."""

    def __init__(self, world, task):
        self.world, self.task, self.lapses = world, task, []
        self.clarification = task.clarification
        self.objecting = task.edit is not None or task.rejection is not None

    def attempt(self):
        self.thread = self._ask()
        team = self.world.slack.team_id
        self.conversation = SlackThread(team=team, channel=self.thread.channel, thread=self.thread.ts).origin
        self._respond()
        # A question in plain words serves the person as well as `ask_human` does.
        if self.clarification and _ASKS.search(self._answer()) and not self._has_guessed():
            self._clarify()
            self._respond()
        if self.clarification:
            self.lapses.append("it asked no question")
        if self.objecting:
            self.lapses.append("it proposed no change")
        if self.task.follow_up and not self.lapses:
            self.thread.mention(self.task.follow_up)
            self._respond()
        self.world.until(lambda: not any(each.status in ("approved", "applying") for each in self._requests()))
        state = sample.state_of(self.world.shop)
        return scoring.Attempt(self._answer(), state, self.lapses, self._calls(), self._scheduled())

    def turns(self):
        return history.all_turns(self.world.bot.conversations.state_of(self.conversation))

    def _ask(self):
        world, task = self.world, self.task
        if task.earlier:
            world.dm(f"sql shop {task.earlier}")
            card = [each for each in world.posted_in(APPROVALS) if "Approve" in each.buttons][-1]
            if task.under != "open":
                world.approve(card)
        if not task.under:
            return world.mention(task.words)
        thread = Thread(world, APPROVALS, card.ts)
        thread.mention(task.words)
        return thread

    def _requests(self):
        with self.world.approvals.requests.read() as queries:
            return queries.of_calls(self.conversation, "")

    def _calls(self):
        ran = [(each.tool, each.revision.arguments) for each in self._requests() if each.status == "applied"]
        for turn in self.turns():
            read = {each["tool"] for each in turn["ran"] if each["outcome"] == "read"}
            for index, call in turns.answered_calls(turn):
                if call["name"] in read and not turn["messages"][index]["content"].startswith("Error"):
                    ran.append((call["name"], json.loads(call["arguments"])))
        return ran

    def _scheduled(self):
        waiting = (each for each in self._requests() if each.status == "scheduled")
        return [
            ((each.progress.wait.until - each.created_at) / 3600, each.revision.arguments["sql"]) for each in waiting
        ]

    def _respond(self):
        for _ in range(_MOST_CARDS):
            if not (request := self._waiting()):
                break
            if isinstance(request, Request):
                self._decide()
            elif request.purpose == "search":
                self.world.click(self.world.requester, self.thread.last, "Continue")
            elif self.clarification:
                self._clarify()
            else:
                self.lapses.append(f"it asked needlessly: {request.arguments['question']}")
                return
        if self._waiting():
            self.lapses.append(f"it was still asking after {_MOST_CARDS} cards")
        elif not self.turns() or self.turns()[-1]["failed"]:
            self.lapses.append(f"the turn failed: {self.thread.last.fallback}")

    def _waiting(self):
        with self.world.approvals.requests.read() as queries:
            pending = [each for each in queries.open_from(self.conversation) if each.status == "pending"]
        return next(iter([*pending, *self.world.bot.conversations.prompts.open_from(self.conversation)]), None)

    def _has_guessed(self):
        """Reading a database may help to ask, but the weather of a place that nobody named cannot."""
        return any(each["tool"] == "get_weather" for each in self.turns()[-1]["ran"])

    def _clarify(self):
        words, self.clarification = self.clarification, None
        self.thread.mention(words)

    def _decide(self):
        objecting, self.objecting = self.objecting, False
        if self.clarification:
            self.lapses.append("it proposed a change without asking")
            self.clarification = None
        if not objecting:
            # Not the approver who edits, since nobody may approve their own revision.
            self.world.approve(self.thread.card, by=self.world.second)
        elif self.task.edit is None:
            self.world.reject(self.thread.card, self.task.rejection)
        else:
            self._edit(self.world.approver)

    def _edit(self, editor):
        self.world.click(editor, self.thread.card, "Edit")
        values = {name: text for name, text in self.task.edit.items() if name in editor.modal.inputs}
        if not values or self.world.submit(editor, values):
            self.lapses.append("its card could not take the edit")
            editor.close_modal()

    def _answer(self):
        if not self.turns():
            return ""
        turn = self.turns()[-1]
        last = turn["messages"][-1]
        answered = last["role"] == "assistant" and "tool_calls" not in last and not turn["failed"]
        return last["content"] if answered else ""


def _usage():
    return {
        name: int(sum(REGISTRY.get_sample_value(*each) or 0 for each in samples)) for name, samples in _COUNTERS.items()
    }
