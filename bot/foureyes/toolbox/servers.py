"""The tools of `[mcp_servers]`, which come and change while the bot runs, beside those that do not."""

import os
import time
from collections.abc import Collection, ItemsView, Iterator, Mapping, ValuesView
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from copy import copy
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import structlog

from foureyes.approvals import undoing
from foureyes.settings import Settings
from foureyes.settings.loading import did_you_mean
from foureyes_tools import Tool

if TYPE_CHECKING:
    from foureyes_tools.outside.server import Server

_log = structlog.get_logger()
_RESERVED = (undoing.TOOL, "get_request", "cancel_request")
"""The last two are our own MCP door's."""


class AllTools(Mapping[str, Tool]):
    """Connects to nothing until `connected`. `known` also has the names of tools that are switched off."""

    def __init__(self, fixed: Mapping[str, Tool], known: Collection[str], settings: Settings, folder: Path) -> None:
        self._fixed, self._known, self._settings = dict(fixed), {*known, *_RESERVED}, settings
        self.servers = {name: self._server(name, folder) for name in settings.mcp_servers}

    def __getitem__(self, name: str) -> Tool:
        if name in self._fixed:
            return self._fixed[name]
        server = self.servers.get(self.server_of(name) or "")
        if server is None or name in self._settings.tools.disabled:
            raise KeyError(name)
        return server.stand_in(name) if server.listed is None else server.tools[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._now())

    def __len__(self) -> int:
        return len(self._now())

    # From one moment, since a tool can go between its name and its look-up.
    def values(self) -> ValuesView[Tool]:
        return self._now().values()

    def items(self) -> ItemsView[str, Tool]:
        return self._now().items()

    def without(self, name: str) -> "AllTools":
        """The same servers, and the fixed tools but for one."""
        fewer = copy(self)
        fewer._fixed = {each: tool for each, tool in self._fixed.items() if each != name}
        return fewer

    def server_of(self, name: str) -> str | None:
        """By the settings alone, so that a name means the same whichever servers are up."""
        fitting = (each for each in self._settings.mcp_servers if name.startswith(f"{each}_"))
        return None if name in self._known else max(fitting, key=len, default=None)

    @contextmanager
    def connected(self, patience: float) -> Iterator[None]:
        """Waits at most that many seconds for the servers. Leaving it ends their processes."""
        connections = [each.connection for each in self.servers.values()]
        try:
            for each in connections:
                each.start()
            deadline = time.monotonic() + patience
            for each in connections:
                each.tried.wait(max(deadline - time.monotonic(), 0))
            yield
        finally:
            with ThreadPoolExecutor(len(connections) or 1) as pool:
                list(pool.map(lambda each: each.close(), connections))

    def misnamed(self, name: str) -> Iterator[str]:
        """The settings that name a tool which this server, now that it has answered, does not have."""
        theirs, written = self.servers[name].listed or [], self._settings.mcp_servers[name]
        for setting, names in (("read_only", written.read_only), ("tools", written.tools or ())):
            for each in (each for each in names if each not in theirs):
                yield f"mcp_servers.{name}.{setting}: there is no {each}. {did_you_mean(each, theirs)}"
        yield from self._misnamed_guards(name)

    def _misnamed_guards(self, name: str) -> Iterator[str]:
        server = self.servers[name]
        known = {*server.tools, *server.left_out}
        for setting, ours in named_tools(self._settings).items():
            for each in (each for each in ours if self.server_of(each) == name and each not in known):
                yield f"{setting}: there is no {each}. {did_you_mean(each, server.tools)}"

    def _now(self) -> dict[str, Tool]:
        disabled = self._settings.tools.disabled
        # In a fixed order, so that the model's prefix cache keeps working.
        theirs = (each for server in self.servers.values() for each in sorted(server.tools.items()))
        return self._fixed | {name: tool for name, tool in theirs if name not in disabled}

    def _server(self, name: str, folder: Path) -> "Server":
        # The MCP SDK takes about a second to import.
        from foureyes_tools.outside.server import Options, Server
        from foureyes_tools.outside.transports import Address

        written = self._settings.mcp_servers[name]
        chosen = written.filled_in(name, os.environ)
        address = Address(
            chosen.command, folder.resolve(), chosen.env, chosen.url, chosen.headers, written.secrets(os.environ)
        )
        options = Options(
            timeout=chosen.timeout.total_seconds(),
            max_characters=chosen.max_characters,
            read_only=chosen.read_only,
            tools=chosen.tools,
            users=chosen.users,
            identity=written.identity(chosen),
        )
        server = Server(name, address, options, is_taken=lambda tool: self.server_of(tool) != name)
        server.on_change = partial(self._check, name)
        return server

    def _check(self, name: str) -> None:
        server = self.servers[name]
        # Any of its tools could be the one that was meant. The bot goes on, since a server's update can cause this.
        misnamed = next(self._misnamed_guards(name), None)
        server.refusal = misnamed and (
            f"The settings name a tool that the MCP server {name} does not have, so none of its tools can be used, and "
            f"nothing ran. Ask whoever runs foureyes to correct {misnamed}"
        )
        unusable = (f"{tool} {why}, so it is left out." for tool, why in server.unusable.items())
        for problem in (*unusable, *self.misnamed(name)):
            _log.warning("mcp_server_problem", server=name, problem=problem)


def named_tools(settings: Settings) -> dict[str, Collection[str]]:
    """The settings that name tools, each with its names."""
    rules = enumerate(settings.approvals.rules, 1)
    return {
        "tools.disabled": settings.tools.disabled,
        "tools.users": settings.tools.users,
        **{f"approvals.rules[{number}].tool": rule.tool or () for number, rule in rules},
    }
