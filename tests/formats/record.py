"""Record a store in today's format: `python -m tests.formats.record NUMBER`.

It replaces an earlier recording of that number. Raise `RELEASED` with each release of a format, so that it cannot.
"""

import json
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from unittest.mock import Mock, patch

import click
from sqlalchemy import make_url

from foureyes.approvals import tokens
from foureyes.playground.reading import buttons_of
from foureyes.slack.threads import Asker, SlackThread
from foureyes.slack.work import ThreadMessage, UserInput
from foureyes_tools.sql.batches import running
from tests.scenarios.api import support as api
from tests.support.model import call
from tests.support.servers import ROOT, PostgreSQL
from tests.support.world import OPS, SHOP, World, change

RELEASED = 2
"""The last format that a release has written."""
SETTINGS = f"""{api.API}
[approvals]
expires = "never"
break_glass = ["U0REQUESTER"]
[retention]
undo = "never"
conversations = "never"
"""
TOKEN = "fe_" + "0" * 48
SHOP_FILE = "SHOP_FILE"
"""Stands for the path of the target database, which a preview names."""
_MORE_TABLES = [
    "CREATE TABLE stock (id INTEGER PRIMARY KEY, items INTEGER NOT NULL)",
    "INSERT INTO stock VALUES (1, 0), (2, 0), (3, 0)",
    "CREATE TABLE events (id INTEGER PRIMARY KEY, hits INTEGER NOT NULL)",
    "INSERT INTO events VALUES (1, 0), (2, 0), (3, 0), (4, 0), (5, 0)",
]


def client_options(url):
    found = make_url(url)
    return ["-h", found.host, "-p", str(found.port), "-U", found.username, found.database]


def _dump_sqlite(url):
    with closing(sqlite3.connect(make_url(url).database)) as connection:
        return "\n".join(connection.iterdump()) + "\n"


def _pressing(card, action):
    [(block, button)] = [each for each in buttons_of(card.blocks) if each[1]["action_id"] == action]
    place = {"channel": card.channel, "ts": card.ts, "thread": card.thread_ts}
    return {**place, "block_id": block.get("block_id"), "action_id": action, "value": button["value"]}


def _restock(number):
    return f"UPDATE stock SET items = items + {number} WHERE id = {number}"


def _pause_a_batch(world):
    def after_one_batch(_):
        return "Waiting." if world.sql("SELECT 1 FROM events WHERE hits > 0") else None

    with (
        patch.multiple(running, FIRST_ROWS=2, MOST_ROWS=2, STRETCH_SECONDS=0),
        patch.object(running.replicas, "why_wait", after_one_batch),
    ):
        thread = world.command("batch UPDATE events SET hits = hits + 1")
        world.approve(thread.card)
        world.until(lambda: after_one_batch(None) and "Pause" in thread.card.buttons)
        world.click(world.approver, thread.card, "Pause")
        world.until(lambda: "Resume" in thread.card.buttons)
        world.idle()
    return thread.card


def _play_format_2(world):
    """Requests 4 to 7: in batches, scheduled, from a token, and with the glass broken."""
    buttons = {"resume": _pressing(_pause_a_batch(world), "resume")}
    later = world.command(f'call change_database database=shop run_at="in 2 hours" sql={_restock(1)}')
    buttons["cancel"] = _pressing(world.approve(later.card), "cancel")
    with patch.object(tokens, "secrets", Mock(token_hex=lambda _: TOKEN.removeprefix("fe_"))):
        program = api.Program(world)
    asked = program.change(_restock(2), key="recorded").json()
    buttons["approve_token"] = _pressing(api.card(world, asked["id"]), "approve")
    urgent = world.command(f"sql {_restock(3)}")
    world.click(world.requester, urgent.card, "Break glass")
    world.submit(world.requester, {"reason": "Checkout is down"})
    buttons["review"] = _pressing(urgent.card, "reviewed")
    buttons["chart"] = _pressing(world.command("sql SELECT name, balance FROM customers ORDER BY id").last, "chart")
    return buttons


def _play(world):
    world.sql(*SHOP, *_MORE_TABLES)
    world.start(SETTINGS)
    done = world.command("sql DELETE FROM customers WHERE id = 1")
    world.approve(done.card)
    world.model.script(change("UPDATE customers SET balance = balance + 10 WHERE id = 2"))
    waiting = world.mention("give the second customer 10")
    world.model.script(call("ask_human", question="Which city?", choices=["Paris"]))
    asked = world.mention("what is it like outside?")
    buttons = {"undo": _pressing(done.card, "undo"), "approve": _pressing(waiting.card, "approve")}
    buttons["answer"] = _pressing(asked.last, "answer:0")
    buttons |= _play_format_2(world)
    jobs, place = world.bot.jobs, SlackThread(team=world.slack.team_id, channel=OPS, thread=done.ts)
    world.stop()
    asker, words = (
        Asker(user=world.requester.id, channel=OPS, thread=done.ts),
        UserInput(text="sql SELECT 'queued' AS job"),
    )
    jobs.add(f"{done.ts}:queued", ThreadMessage(place=place, asker=asker, words=words, event=f"{done.ts}:queued"))
    return buttons


def _require_none(private, dump):
    """Checkpoints and other bytes are dumped in hexadecimal."""
    decoded = [bytes.fromhex(each).decode("latin-1") for each in re.findall(r"(?:X'|\\x)((?:[\da-fA-F]{2})+)", dump)]
    if found := [each for each in private if any(each in text for text in (dump, *decoded))]:
        raise click.ClickException(f"The store holds {found}, so nothing was recorded.")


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
        dumps = {"store.sql": store + "\n", "shop.sql": _dump_sqlite(world.shop_url)}
        keys = [TOKEN, world.slack.bot_token, world.slack.signing_secret, world.model.api_key, world.weather.api_key]
        target.mkdir()
        for file, dump in dumps.items():
            portable = dump.replace(str(shop), SHOP_FILE)
            _require_none([str(folder), str(ROOT), *keys], portable)
            (target / file).write_text(portable)
        (target / "buttons.json").write_text(json.dumps(buttons, indent=2) + "\n")
        (target / "recorded_at.txt").write_text(f"{datetime.now(UTC).isoformat(timespec='seconds')}\n")


@click.command()
@click.argument("number", type=click.IntRange(RELEASED + 1))
def main(number):
    postgres, version = PostgreSQL(), Path(__file__).parent / str(number)
    try:
        with tempfile.TemporaryDirectory() as fresh:
            _record(Path(fresh, "sqlite"), None)
            _record(Path(fresh, "postgres"), postgres)
            for each in Path(fresh).iterdir():
                shutil.copytree(each, version / each.name, dirs_exist_ok=True)
    finally:
        postgres.destroy()


if __name__ == "__main__":
    main()
