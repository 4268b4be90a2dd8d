"""A read through MCP, beside the same query on a new connection."""

import time
from contextlib import closing
from statistics import median

import httpx
import pymysql
from sqlalchemy import make_url

from tests.benchmarks.bots.driver import Failed
from tests.benchmarks.bots.processes import FOUREYES
from tests.benchmarks.bots.report import Row, spread

# Each names another city, so that nothing kept from an earlier statement could answer for it.
_QUERY = "SELECT city_id, city_name, temperature FROM weather WHERE city_id <= 20 AND city_name <> 'Nowhere{}'"
_ROWS = 20
_MOST_EXTRA = 0.015


def mcp(rig):
    through, direct = [], []
    with rig.started({FOUREYES: {"kind": FOUREYES, "api": True}}) as bots:
        bot = bots[FOUREYES]
        headers = {"Authorization": f"Bearer {rig.driver.new_token(bot)}"}
        headers["Accept"] = "application/json, text/event-stream"
        with httpx.Client(base_url=bot.url, headers=headers, trust_env=False, verify=False) as client:
            for number in range(-rig.sizes.warm_up, rig.sizes.reads):
                for times, read, where in ((through, _through_mcp, client), (direct, _directly, make_url(rig.target))):
                    started = time.perf_counter()
                    rows = read(where, _QUERY.format(number))
                    times += [time.perf_counter() - started] if number >= 0 else []
                    if len(rows) != _ROWS:
                        raise Failed(f"{read.__name__} read {len(rows)} rows.")
    extra, target = median(through) - median(direct), f"at most {_MOST_EXTRA * 1000:.0f} ms more"
    cell = f"{spread(through, 1)}, against {spread(direct, 1)}"
    measure = f"A read of {_ROWS} rows through MCP, against the same query on a new connection"
    yield Row(measure, {FOUREYES: cell}, target, f"{extra * 1000:.1f} ms more", extra <= _MOST_EXTRA)


def _through_mcp(client, sql):
    call = {"name": "query_database", "arguments": {"database": "shop", "sql": sql}}
    reply = client.post("/mcp", json={"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call})
    if not reply.is_success or reply.json()["result"]["isError"]:
        raise Failed(f"The read failed: {reply.text[:300]}")
    return reply.json()["result"]["structuredContent"]["result"]["rows"]


def _directly(url, sql):
    # PyMySQL would otherwise load every certificate first, which takes longer than all the rest.
    login = {"host": url.host, "port": url.port, "user": url.username, "password": url.password or ""}
    with closing(pymysql.connect(**login, database=url.database, ssl_disabled=True)) as connection:
        cursor = connection.cursor()
        cursor.execute(sql)
        return cursor.fetchall()
