"""A program that holds a token."""

import re

import httpx

from tests.support.world import ADD_TEN, APPROVALS

API = '[api]\nusers = ["U0REQUESTER", "U0APPROVER", "U0BYSTANDER"]\n'
_HTTP = httpx.Client(timeout=90, limits=httpx.Limits(max_connections=None, max_keepalive_connections=0))


def say(world, words, by=None):
    """The private answer to a slash command."""
    person = by or world.requester
    person.command("C0OPS", words)
    world.idle()
    return world.told(person).text


def new_token(world, name="ci", by=None):
    return re.search(r"fe_\w+", say(world, f"token new {name}", by))[0]


def cards(world):
    return [
        each for each in world.posted_in(APPROVALS) if each.fallback.startswith("Request ") and len(each.blocks) > 1
    ]


def card(world, number):
    world.idle()
    (found,) = (each for each in cards(world) if each.fallback.startswith(f"Request {number}:"))
    return found


class Program:
    def __init__(self, world, name="ci", by=None, url=None):
        self.world, self.token, self.url = world, new_token(world, name, by), url

    def send(self, method, path, headers=None, **content):
        headers = {"Authorization": f"Bearer {self.token}", **(headers or {})}
        return _HTTP.request(method, f"{self.url or self.world.url}{path}", headers=headers, **content)

    def call(self, tool, key=None, **arguments):
        headers = {"Idempotency-Key": key} if key else {}
        return self.send("POST", "/api/v1/calls", headers, json={"tool": tool, "arguments": arguments})

    def change(self, sql=ADD_TEN, key=None):
        return self.call("change_database", key, database="shop", sql=sql, reason="A refund")

    def query(self, sql, database="shop"):
        return self.call("query_database", database=database, sql=sql)

    def get(self, number, wait=0):
        return self.send("GET", f"/api/v1/requests/{number}", params={"wait": wait})

    def cancel(self, number):
        return self.send("POST", f"/api/v1/requests/{number}/cancel")

    def tools(self):
        return self.send("GET", "/api/v1/tools")

    def rpc(self, method, headers=None, **params):
        """One MCP message, with no handshake before it."""
        headers = {"Accept": "application/json, text/event-stream", **(headers or {})}
        return self.send("POST", "/mcp", headers, json={"jsonrpc": "2.0", "id": 1, "method": method, "params": params})

    def mcp(self, tool, **arguments):
        return self.rpc("tools/call", name=tool, arguments=arguments).json()["result"]["structuredContent"]


def refusal(response):
    return response.status_code, response.json()["error"]
