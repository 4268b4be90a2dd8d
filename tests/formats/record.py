"""Record a store in today's format: `python -m tests.formats.record NUMBER`.

Run it once for each new format, and never change what an earlier release recorded.
"""

import json
import sqlite3
import subprocess
import sys
import tempfile
from contextlib import closing
from pathlib import Path

from sqlalchemy import make_url

from foureyes.slack.threads import Asker, SlackThread
from foureyes.slack.work import ThreadMessage, UserInput
from tests.support.model import call
from tests.support.servers import PostgreSQL
from tests.support.world import OPS, SHOP, World, change

SETTINGS = '[approvals]\nexpires = "never"\n[retention]\nundo = "never"\nconversations = "never"'
SHOP_FILE = "SHOP_FILE"
"""Stands for the path of the target database, which a preview names."""


def client_options(url):
    found = make_url(url)
    return ["-h", found.host, "-p", str(found.port), "-U", found.username, found.database]


def _dump_sqlite(url):
    with closing(sqlite3.connect(make_url(url).database)) as connection:
        return "\n".join(connection.iterdump()) + "\n"


def _pressing(card, action):
    [button] = [each for block in card.blocks for each in block.get("elements", ()) if each.get("action_id") == action]
    return {"ts": card.ts, "thread": card.thread_ts, "action_id": action, "value": button["value"]}


def _play(world):
    world.sql(*SHOP)
    world.start(SETTINGS)
    done = world.command("sql DELETE FROM customers WHERE id = 1")
    world.approve(done.card)
    world.model.script(change("UPDATE customers SET balance = balance + 10 WHERE id = 2"))
    waiting = world.mention("give the second customer 10")
    world.model.script(call("ask_human", question="Which city?", choices=["Paris"]))
    asked = world.mention("what is it like outside?")
    buttons = {"undo": _pressing(done.card, "undo"), "approve": _pressing(waiting.card, "approve")}
    buttons["answer"] = _pressing(asked.last, "answer:0")
    jobs, place = world.bot.jobs, SlackThread(team=world.slack.team_id, channel=OPS, thread=done.ts)
    world.stop()
    asker, words = (
        Asker(user=world.requester.id, channel=OPS, thread=done.ts),
        UserInput(text="sql SELECT 'queued' AS job"),
    )
    jobs.add(f"{done.ts}:queued", ThreadMessage(place=place, asker=asker, words=words, event=f"{done.ts}:queued"))
    return buttons


def _record(target, server):
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name).resolve()
        shop = folder / "shop.db"
        shop.touch()
        state = server.new_database() if server else f"sqlite:///{folder / 'state.db'}"
        with closing(World(folder, state, f"sqlite:///{shop}")) as world:
            buttons = _play(world)
        if server:
            command = [server.bin / "pg_dump", "--no-owner", "--no-privileges", *client_options(state)]
            lines = subprocess.run(command, check=True, capture_output=True, text=True).stdout.splitlines()
            store = "\n".join(
                line for line in lines if line and not line.startswith(("--", "\\restrict", "\\unrestrict"))
            )
        else:
            store = _dump_sqlite(state)
        target.mkdir(parents=True)
        (target / "store.sql").write_text(store.replace(str(shop), SHOP_FILE) + "\n")
        (target / "shop.sql").write_text(_dump_sqlite(world.shop_url).replace(str(shop), SHOP_FILE))
        (target / "buttons.json").write_text(json.dumps(buttons, indent=2) + "\n")


if __name__ == "__main__":
    version = Path(__file__).parent / sys.argv[1]
    _record(version / "sqlite", None)
    postgres = PostgreSQL()
    try:
        _record(version / "postgres", postgres)
    finally:
        postgres.destroy()
