"""The real bot in this process, between the Slack stand-in, a scripted model and real databases."""

import json
import re
import time
import tomllib
from contextlib import ExitStack
from string import Template

from sqlalchemy import MetaData, text

from foureyes.app import Bot
from foureyes.approvals import audit
from foureyes.approvals.request import Request
from foureyes.playground.standin import StandIn
from foureyes.runtime import dbos_internals
from foureyes.settings import Secrets
from foureyes.settings.loading import parse
from foureyes.slack.cards.status import STATES
from tests.support.model import FakeModel, call
from tests.support.servers import run_sql
from tests.support.weather import FakeWeather

OPS, APPROVALS = "C0OPS", "C0APPROVALS"
BEIJING, SHANGHAI, LONDON = 1816670, 1796236, 2643743
CITIES = {"Beijing", "Shanghai", "London"}

SETTINGS = """
[state]
url = "$state"
[server]
port = 0
drain = "1s"
[weather]
provider = "openweather"
base_url = "$weather"
database = "shop"
[databases.shop]
url = "$shop"
users = ["everyone"]
[approvals]
channel = "C0APPROVALS"
approvers = ["U0APPROVER", "U0SECOND"]
"""
SHOP = [
    "CREATE TABLE customers (id INTEGER PRIMARY KEY, name VARCHAR(80), email VARCHAR(80), balance INTEGER)",
    """CREATE TABLE orders (id INTEGER PRIMARY KEY, customer_id INTEGER, note VARCHAR(4000),
       FOREIGN KEY (customer_id) REFERENCES customers (id) ON DELETE CASCADE)""",
    """INSERT INTO customers VALUES (1, 'First', 'first@secret.example', 100),
       (2, 'Second', 'second@secret.example', 200), (3, 'Third', 'third@secret.example', 300)""",
    "INSERT INTO orders VALUES (10, 1, 'one'), (11, 1, 'two'), (12, 2, 'three')",
]
ADD_TEN = "UPDATE customers SET balance = balance + 10 WHERE id = 1"
TYPED_ADD_TEN = f"sql {ADD_TEN}"


def delete(city):
    return call("delete_weather_from_db", city_name=city)


def change(sql, reason="asked for"):
    return call("change_database", database="shop", sql=sql, reason=reason)


def query(sql):
    return call("query_database", database="shop", sql=sql)


def merged(base, changes):
    nested = {key: merged(base[key], value) for key, value in changes.items() if isinstance(base.get(key), dict)}
    return {**base, **changes, **nested}


def shows(card, request):
    if request.status == "pending":
        return f"{request.key}:{request.version}" in [block.get("block_id") for block in card.blocks]
    return bool(re.search(rf"(?m)^{STATES[request.status]}(\.| for )", card.text))


class Thread:
    """One Slack thread, as it is now."""

    def __init__(self, world, channel, ts):
        self.world, self.channel, self.ts = world, channel, ts

    @property
    def messages(self):
        """What the bot has posted in it for everyone."""
        found = self.world.slack.messages(self.channel, self.ts)
        return [each for each in found if each.from_bot and not each.only_for and each.ts != self.ts]

    @property
    def text(self):
        return "\n".join(each.text for each in self.messages)

    @property
    def last(self):
        return self.messages[-1]

    @property
    def cards(self):
        return [each for each in self.messages if each.fallback.startswith("Request ") and len(each.blocks) > 1]

    @property
    def card(self):
        return self.cards[-1]

    def mention(self, words, by=None):
        return self.world.after(lambda: (by or self.world.requester).mention(self.channel, words, self.ts))

    def say(self, words, by=None):
        return self.world.after(lambda: (by or self.world.requester).say(self.channel, words, self.ts))


class World:
    """Each action returns once the bot has nothing left to do, unless `patient` is off."""

    def __init__(self, folder, state_url, shop_url):
        self.folder, self.state_url, self.shop_url = folder, state_url, shop_url
        self.stack = ExitStack()
        self.slack = self.stack.enter_context(StandIn(deadline=20, retry_delays=(0, 0.2, 1)))
        self.model = self.stack.enter_context(FakeModel())
        self.weather = self.stack.enter_context(FakeWeather())
        self.slack.add_channel(OPS, "ops")
        self.slack.add_channel(APPROVALS, "approvals")
        self.requester = self.slack.add_person("U0REQUESTER", "Requester")
        self.approver = self.slack.add_person("U0APPROVER", "Approver")
        self.second = self.slack.add_person("U0SECOND", "Second approver")
        self.bystander = self.slack.add_person("U0BYSTANDER", "Bystander")
        self.bot, self.patient = None, True

    def start(self, settings="", *, model=True, socket=False, search=None):
        """`settings` is TOML, laid over the usual settings. Calling it again restarts the bot."""
        self.stop()
        places = {"state": self.state_url, "shop": self.shop_url, "weather": self.weather.base_url}
        written = merged(*(tomllib.loads(Template(each).safe_substitute(places)) for each in (SETTINGS, settings)))
        if search:
            written["search"] = {"base_url": search.origin}
        secrets = Secrets(
            tavily_api_key=search and search.api_key,
            slack_bot_token=self.slack.bot_token,
            slack_app_token=self.slack.app_token if socket else None,
            slack_signing_secret=self.slack.signing_secret,
            slack_api_url=self.slack.api_url,
            deepseek_api_key=self.model.api_key if model else None,
            deepseek_api_base=self.model.base_url,
            openweather_api_key=self.weather.api_key,
        )
        self.bot = Bot(parse(written, self.folder / "foureyes.toml", {}), secrets, self.folder).__enter__()
        self.url = f"http://127.0.0.1:{self.bot.port}"
        self.approvals, self.store = self.bot.conversations.approvals, self.bot.store
        self.jobs_table = dbos_internals.table(self.store.engine.dialect.name)
        self.slack.deliver_to([] if socket else f"{self.url}/slack/events")
        if socket:
            self.slack.wait_connected()
        return self

    def stop(self):
        if self.bot:
            self.bot.__exit__()
            self.bot = None

    def close(self):
        self.stop()
        self.stack.close()

    def until(self, condition, seconds=60):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"Still waiting. Slack shows:\n{self.slack.transcript()}"
            time.sleep(0.01)
        return value

    def idle(self):
        self.slack.wait_delivered()
        busy = f"SELECT count(*) FROM {self.jobs_table} WHERE status IN ('ENQUEUED', 'PENDING')"
        self.until(lambda: self.stored(busy) == [(0,)])

    def after(self, action):
        result = action()
        if self.patient:
            self.idle()
        return result

    def mention(self, words, by=None, channel=OPS):
        return Thread(self, channel, self.after(lambda: (by or self.requester).mention(channel, words)).ts)

    def dm(self, words, by=None):
        person = by or self.requester
        return Thread(self, person.dm_channel, self.after(lambda: person.dm(words)).ts)

    def command(self, words, by=None, channel=OPS):
        """The thread that the bot starts for it, if it starts one."""
        return self.opening(lambda: (by or self.requester).command(channel, words))

    def opening(self, action):
        known = {each.ts for each in self.slack.messages()}
        self.after(action)
        new = [each for each in self.slack.messages() if each.ts not in known and " asked:" in each.fallback]
        return Thread(self, new[0].channel, new[0].ts) if new else None

    def click(self, person, message, label, index=0):
        return self.opening(lambda: person.click(message, label, index))

    def approve(self, card, by=None):
        self.click(by or self.approver, card, "Approve")
        return self.slack.current(card)

    def submit(self, person, values=None):
        return self.after(lambda: person.submit(values))

    def edit(self, card, by=None, **values):
        """Returns the errors beside the modal's fields."""
        self.click(by or self.approver, card, "Edit")
        return self.submit(by or self.approver, values)

    def reject(self, card, reason=None, by=None):
        self.click(by or self.approver, card, "Reject")
        assert self.submit(by or self.approver, {"reason": reason} if reason else {}) == {}
        return self.slack.current(card)

    def told(self, person):
        """The last thing that only this person was shown."""
        return [each for each in self.slack.messages() if each.only_for == person.id][-1]

    def posted_in(self, channel):
        return [each for each in self.slack.messages(channel) if each.from_bot and not each.only_for]

    def sql(self, *statements):
        return run_sql(self.shop_url, *statements)

    def stored(self, query):
        with self.store.read() as connection:
            return [tuple(row) for row in connection.execute(text(query))]

    def store_cities(self):
        rows = {BEIJING: "Beijing", SHANGHAI: "Shanghai", LONDON: "London"}
        values = ", ".join(f"({id}, '{name}', 'Clear', 'clear sky', 20, 19, 15, 25)" for id, name in rows.items())
        self.sql(f"INSERT INTO weather VALUES {values}")
        return self

    def cities(self):
        return {name for (name,) in self.sql("SELECT city_name FROM weather")}

    def balances(self):
        return [balance for (balance,) in self.sql("SELECT balance FROM customers ORDER BY id")]

    def audit(self, event=None):
        return [entry for entry in audit.entries(self.store) if event in (None, entry["event"])]

    def request(self, of=1):
        """The stored request, by its number or its card. A card must show it as it now is."""
        number = of if isinstance(of, int) else int(re.match(r"Request (\d+):", of.fallback)[1])
        [(body,)] = self.stored(f"SELECT body FROM foureyes_requests WHERE id = {number}")
        request = Request.model_validate({**json.loads(body), "id": number})
        assert isinstance(of, int) or shows(of, request), f"It is {request.status}, and its card says:\n{of.text}"
        return request

    def status(self, of=1):
        return self.request(of).status

    def preview(self, of=1):
        return self.approvals.requests.with_preview(self.request(of).id)[1]

    def needed(self, of=1):
        """How many approvals its strictest rule asks for."""
        return max(each.required for each in self.request(of).revision.terms.requirements)

    def refused(self, person):
        """The action that the audit log says this person was last refused. They must have been told why, privately."""
        entry = [each for each in self.audit("refusal") if each["person"] == person.id][-1]
        reason, told = entry["reason"].replace("`", ""), self.told(person).text.replace("`", "")
        assert reason in told, f"The log says {reason!r}, and they were told {told!r}"
        return entry["action"]

    def everything_stored(self):
        found = []
        for schema in [None] if self.store.is_sqlite else [None, "dbos"]:
            tables = MetaData(schema=schema)
            tables.reflect(self.store.engine)
            with self.store.read() as connection:
                found += [connection.execute(table.select()).all() for table in tables.tables.values()]
        return str([tuple(row) for rows in found for row in rows])

    def results_seen(self):
        """The tool messages in the model's last request."""
        return [each["content"] for each in self.model.requests[-1]["messages"] if each["role"] == "tool"]
