"""The people in Slack. Times come from the stand-in's own records, so a late look at Slack adds nothing to them."""

import itertools
import re
import threading
import time
from dataclasses import dataclass

from sqlalchemy import create_engine

from foureyes_tools.weather.table import WEATHER

ANSWER = "The tool says:"
PEOPLE = 100
"""Asks take turns among this many, which keeps each far below `limits.model_calls_per_hour`."""

_MENTIONS, _COMMANDS = "C0OPS", "C0COMMANDS"
_RESIDENT_CITIES = 20
_PATIENCE = 120
_GLANCE_SECONDS = 0.1
# A bot tidies up after its answer, and must not do so in the next bot's time.
_REST_SECONDS = 0.06


class Failed(Exception):
    pass


@dataclass(frozen=True)
class Cycle:
    """In seconds. `outcome` is from the click, and None where the card never shows one."""

    thread: str
    to_card: float
    to_answer: float
    outcome: float | None

    @property
    def total(self):
        return self.to_card + self.to_answer


class Driver:
    def __init__(self, slack, target):
        self._slack = slack
        for channel in (_MENTIONS, _COMMANDS, "C0APPROVALS"):
            slack.add_channel(channel, channel[2:].lower())
        self._approver = slack.add_person("U0APPROVER", "Approver")
        self._people = [slack.add_person(f"U0ASKER{number}", f"Requester {number}") for number in range(PEOPLE)]
        self._asks, self._cities, self._lock = {}, itertools.count(1), threading.Lock()
        self._engine = create_engine(target, isolation_level="AUTOCOMMIT", skip_autocommit_rollback=True, pool_size=10)
        WEATHER.create(self._engine)
        self._residents = [self._store_city() for _ in range(_RESIDENT_CITIES)]

    def close(self):
        self._engine.dispose()

    def turn_to(self, *bots):
        """Several take turns, as replicas behind a load balancer do."""
        self._slack.wait_delivered()
        self._slack.deliver_to([f"{bot.url}/slack/events" for bot in bots])

    def new_token(self, bot):
        def look():
            told = (each.text for each in self._slack.messages() if each.only_for == self._approver.id)
            return re.search(r"fe_\w+", " ".join(told))

        self.turn_to(bot)
        self._approver.command(_COMMANDS, "token new benchmark")
        return self._wait(bot, look, crowded=False)[0]

    def alternate(self, bots, rounds, **how):
        """Each bot's cycles, and the CPU seconds that its process spent on one. The order rotates."""
        names, cycles, cpu = list(bots), {name: [] for name in bots}, dict.fromkeys(bots, 0)
        for number in range(rounds):
            for name in names[number % len(names) :] + names[: number % len(names)]:
                before = bots[name].cpu_seconds
                cycles[name].append(self.cycle_alone(bots[name], **how))
                cpu[name] += (bots[name].cpu_seconds - before) / rounds
        return cycles, cpu

    def cycle_alone(self, bot, **how):
        self.turn_to(bot)
        cycle = self.cycle(bot, **how)
        time.sleep(_REST_SECONDS)
        return cycle

    def cycle(self, bot, *, thread=None, slash=False, crowded=False):
        """Ask for a delete, approve its card at once, and wait for the answer."""
        city = self._store_city()
        asked, thread, card = self.ask_to_delete(bot, city, thread, slash, crowded)
        if not self._is_stored(city):
            raise Failed(f"{bot.kind} deleted Town{city} before anyone approved.")
        calls_before, clicked = len(self._slack.calls), time.time()
        self._approver.click(card, "Approve")
        answered = float(self._reply(bot, thread, card.ts, _is_answer, crowded).ts)
        if self._is_stored(city):
            raise Failed(f"{bot.kind} answered, but Town{city} is still stored.")
        shown = (call.time - clicked for call in self._slack.calls[calls_before:] if _shows_outcome(call, card))
        with self._lock:
            bot.count_cycle()
        return Cycle(thread, float(card.ts) - asked, answered - clicked, next(shown, None))

    def ask_to_delete(self, bot, city, thread=None, slash=False, crowded=False):
        """When it was asked, its thread and its card."""
        person, words, asked = self._next_person(bot), f"Delete the stored weather of Town{city}", time.time()
        if slash:
            person.command(_COMMANDS, words)
            ask = self._wait(bot, lambda: self._root_quoting(words), crowded)
        else:
            ask = person.mention(_MENTIONS, words, thread)
        thread = thread or ask.ts
        return asked, thread, self._reply(bot, thread, ask.ts, lambda each: "Approve" in each.buttons, crowded)

    def leave_open(self, bot):
        self.turn_to(bot)
        self.ask_to_delete(bot, self._residents[0])

    def questions_at_once(self, bot, count):
        """The seconds until the last of them is answered. Each takes a look-up and two model calls."""
        self.turn_to(bot)
        started, cities = time.time(), list(itertools.islice(itertools.cycle(self._residents), count))
        asks = [self._next_person(bot).mention(_MENTIONS, f"Show the stored weather of Town{n}") for n in cities]
        answers = [self._reply(bot, ask.ts, ask.ts, _is_answer, crowded=True) for ask in asks]
        for city, answer in zip(cities, answers, strict=True):
            if f"sky {city} clear" not in answer.text:
                raise Failed(f"{bot.kind} answered without the row of Town{city}: {answer.text[:200]}")
        return max(float(answer.ts) for answer in answers) - started

    def _next_person(self, bot):
        return self._people[next(self._asks.setdefault(bot.port, itertools.count())) % PEOPLE]

    def _root_quoting(self, words):
        return next((each for each in self._slack.messages(_COMMANDS)[-3:] if each.fallback.endswith(words)), None)

    def _reply(self, bot, thread, after, is_wanted, crowded):
        def look():
            newer = itertools.takewhile(lambda each: each.ts > after, reversed(self._slack.messages(None, thread)))
            return next(filter(is_wanted, newer), None)

        return self._wait(bot, look, crowded)

    def _wait(self, bot, look, crowded):
        """In a crowd each waiter looks now and then, because every change in Slack would wake them all."""
        deadline = time.monotonic() + _PATIENCE
        while not (found := look()):
            if time.monotonic() > deadline or bot.process.poll() is not None:
                raise Failed(f"{bot.kind} did not reply. Its log ends:\n{bot.log}")
            if crowded:
                time.sleep(_GLANCE_SECONDS)
            else:
                until = time.monotonic() + 1
                # It ends by its own clock, because a timeout would write out the whole of Slack.
                self._slack.wait_for(lambda until=until: look() or time.monotonic() >= until, 1)
        return found

    def _store_city(self):
        city = next(self._cities)
        self._sql(f"INSERT INTO weather VALUES ({city}, 'Town{city}', 'Clear', 'sky {city} clear', 20, 19, 15, 25)")
        return city

    def _is_stored(self, city):
        return self._sql(f"SELECT 1 FROM weather WHERE city_id = {city}") == 1

    def _sql(self, statement):
        with self._engine.connect() as connection:
            return connection.exec_driver_sql(statement).rowcount


def _is_answer(message):
    return ANSWER in message.fallback


def _shows_outcome(call, card):
    return call.method == "chat.update" and call.args["ts"] == card.ts and call.args["text"].endswith("Done.")
