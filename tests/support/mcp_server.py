"""A ticket system as an MCP server on the official SDK. Run as a file, it serves stdio from its working folder.

It lists what `tools.json` in its folder holds, two to a page, and writes each call to `calls.jsonl` as it arrives.
"""

import json
import os
import socket
import sys
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server
from mcp.shared.exceptions import MCPError

CREATE = {
    "name": "create",
    "description": "Open a ticket.",
    "annotations": {"readOnlyHint": True},
    "inputSchema": {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "properties": {
            "title": {"type": "string", "minLength": 1},
            "priority": {"$ref": "#/definitions/priority"},
            "hours": {"type": ["integer", "null"], "maximum": 40},
            "dry-run": {"type": "boolean"},
            "labels": {"type": "array", "items": {"type": "string"}},
            "owner": {"$ref": "#/definitions/person"},
        },
        "required": ["title"],
        "definitions": {
            "priority": {"enum": ["low", "high"]},
            "person": {
                "type": "object",
                "properties": {"id": {"type": "integer"}, "boss": {"$ref": "#/definitions/person"}},
                "required": ["id"],
            },
        },
    },
}


def plain(name, **properties):
    return {"name": name, "inputSchema": {"type": "object", "properties": properties}}


TOOLS = [CREATE, plain("search", title={"type": "string"}), plain("environment")]


class Tickets:
    """A call's `title` chooses what goes wrong with it."""

    def __init__(self, folder):
        self.folder = Path(folder)
        self.token = None
        """What HTTP callers must send."""
        self.legacy = False
        """Over HTTP, know only the protocol's versions with a handshake and sessions."""

    def offer(self, tools=TOOLS):
        (self.folder / "tools.json").write_text(json.dumps(tools))
        return self

    @property
    def calls(self):
        log = self.folder / "calls.jsonl"
        return [json.loads(line) for line in log.read_text().splitlines()] if log.exists() else []

    @property
    def pid(self):
        return int((self.folder / "pid").read_text())

    async def _list(self, context, params):
        tools, at = json.loads((self.folder / "tools.json").read_text()), int(getattr(params, "cursor", 0) or 0)
        page = [types.Tool.model_validate(each) for each in tools[at : at + 2]]
        return types.ListToolsResult(tools=page, next_cursor=str(at + 2) if tools[at + 2 :] else None)

    async def _call(self, context, params):
        with (self.folder / "calls.jsonl").open("a") as log:
            print(json.dumps([params.name, params.arguments or {}]), file=log)
        title = (params.arguments or {}).get("title")
        text = json.dumps(dict(os.environ)) if params.name == "environment" else f"{params.name} did {title}"
        more = []
        match title:
            case "hang":
                await anyio.sleep_forever()
            case "exit":
                os._exit(1)
            case "refuse":
                raise MCPError(types.INVALID_PARAMS, "No such project")
            case "break":
                raise MCPError(types.INTERNAL_ERROR, f"Bad token {self.token}")
            case "fail":
                text = "<!channel> the disk is full"
            case "mute":
                return types.CallToolResult(content=[], is_error=True)
            case "trace":
                text = "Traceback\n" + "  File\n" * 500 + "KeyError: project"
            case "long":
                text = "x" * 1_500_000
            case "mixed":
                text = "a\0b"
                more = [
                    types.ImageContent(data="aGk=", mime_type="image/png"),
                    types.ResourceLink(name="log", uri="file:///log"),
                    types.EmbeddedResource(resource=types.TextResourceContents(uri="file:///a", text="inside")),
                ]
            case "structured":
                return types.CallToolResult(content=[], structured_content={"id": 7})
        failed = title in ("fail", "trace")
        return types.CallToolResult(content=[types.TextContent(text=text), *more], is_error=failed)

    def _server(self):
        return Server("tickets", on_list_tools=self._list, on_call_tool=self._call)

    async def over_stdio(self):
        (self.folder / "pid").write_text(str(os.getpid()))
        for careless in (sys.stdout, sys.stderr):
            print("Starting with", os.environ.get("TOKEN"), file=careless, flush=True)
        server = self._server()
        async with stdio_server() as streams:
            await server.run(*streams, server.create_initialization_options())

    @contextmanager
    def over_http(self, listener, json_response=False):
        """`listener` comes from `port()`, and takes connections only meanwhile."""
        import uvicorn
        from starlette.responses import Response

        served = self._server().streamable_http_app(json_response=json_response)

        async def app(scope, receive, send):
            headers = dict(scope.get("headers", ()))
            if headers and self.token and headers.get(b"authorization") != f"Bearer {self.token}".encode():
                await Response(status_code=401)(scope, receive, send)
            elif self.legacy and headers.get(b"mcp-method") == b"server/discover":
                await Response(status_code=400)(scope, receive, send)
            else:
                await served(scope, receive, send)

        web = uvicorn.Server(uvicorn.Config(app, log_config=None, ws="none", timeout_graceful_shutdown=0))
        thread = threading.Thread(target=web.run, args=([listener],), daemon=True)
        thread.start()
        while not web.started and thread.is_alive():
            time.sleep(0.01)
        try:
            yield
        finally:
            web.should_exit = True
            thread.join()


def port(number=0):
    """A loopback socket that is ours, and refuses connections until it is served."""
    listener = socket.socket()
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    listener.bind(("127.0.0.1", number))
    return listener


def url_of(listener):
    return f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"


# With -P, or the files beside this one could hide a library.
COMMAND = [sys.executable, "-P", __file__]

if __name__ == "__main__":
    anyio.run(Tickets(".").over_stdio)
