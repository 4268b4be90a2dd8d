"""An MCP server's tools as ours. Our settings alone say which of them only read."""

import hashlib
import json
import re
import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from typing import Any

from mcp import types
from pydantic import BaseModel

from foureyes_tools.contract import Arguments, BadArguments
from foureyes_tools.errors import Drifted, OutcomeUnknown, ToolError
from foureyes_tools.outside import content
from foureyes_tools.outside.connection import Connection
from foureyes_tools.outside.schemas import (
    LONGEST_DESCRIPTION,
    Json,
    JsonGuardedTool,
    JsonReadOnlyTool,
    JsonSchema,
    WithJsonSchema,
)
from foureyes_tools.outside.transports import Address
from foureyes_tools.preview import Preview, Touch
from foureyes_tools.results import Approved, Outcome, Result

_LONGEST_NAME = 64
"""What models' APIs allow."""
_LISTENER_SECONDS = 1.5
"""Slack waits three seconds for the answer to a form."""
_ANYTHING = JsonSchema({"type": "object"})
_UNKNOWN = "It may have changed something, and will not be sent again. Check there before you ask again."


@dataclass(frozen=True)
class Options:
    timeout: float = 60
    max_characters: int = 20_000
    read_only: Collection[str] = ()
    tools: Collection[str] | None = None
    """Both by the server's own names."""
    users: Sequence[str] | None = None
    identity: str = ""
    """Differs if the settings lead somewhere else. It holds no secret."""


class Server:
    def __init__(self, name: str, address: Address, options: Options, is_taken: Callable[[str], bool]) -> None:
        self.name, self.options, self._is_taken = name, options, is_taken
        self.connection = Connection(name, address, options.timeout, self._take)
        self.tools: dict[str, OutsideTool] = {}
        """Replaced whole, so that a reader needs no lock. It stays while the server is down."""
        self.listed: list[str] | None = None
        self.unusable: dict[str, str] = {}
        """Both by the server's own names."""
        self.left_out: set[str] = set()
        """The names that the tools which it lists, and we do not load, would have."""
        self.refusal: str | None = None
        """Why none of its tools may be used."""
        self.on_change: Callable[[], None] = lambda: None
        self._lock = threading.Lock()
        self._last: list[types.Tool] | None = None

    def stand_in(self, name: str) -> "OutsideTool":
        """For a tool that the server may have, before it has ever answered. An open card can then wait for it."""
        only_reads = name in self._names(self.options.read_only).values()
        return (_Read if only_reads else _Guarded)(self, name, None)

    def present(self, name: str, patience: float | None = None) -> "OutsideTool":
        """The tool as the server has it at this moment."""
        self.connection.refresh(patience)
        if self.refusal:
            raise ToolError(self.refusal)
        if (tool := self.tools.get(name)) is None:
            raise ToolError(f"The MCP server {self.name} has no tool {name} now, so nothing ran. `help` lists them.")
        return tool

    def _take(self, listed: list[types.Tool]) -> None:
        with self._lock:
            if listed == self._last:
                return
            wanted = {each.name: each for each in listed if each.name in (self.options.tools or [each.name])}
            tools: dict[str, OutsideTool] = {}
            unusable = {}
            for theirs, name in self._names(wanted).items():
                try:
                    tools[name] = (_Read if theirs in self.options.read_only else _Guarded)(self, name, wanted[theirs])
                except ValueError as error:
                    unusable[theirs] = str(error)
            self.tools, self.unusable, self._last = tools, unusable, listed
            self.listed = [each.name for each in listed]
            self.left_out = set(self._names(self.listed).values()) - set(tools)
            self.on_change()

    def _names(self, theirs: Iterable[str]) -> dict[str, str]:
        """`<server>_<tool>`, with a digest in the middle if it would be too long, or not this tool's alone."""
        plain = {each: re.sub(r"[^A-Za-z0-9_-]", "_", f"{self.name}_{each}") for each in theirs}
        names, everyones = {}, list(plain.values())
        for each, name in plain.items():
            shared = everyones.count(name) > 1 and name != f"{self.name}_{each}"
            if shared or not each.isascii() or len(name) > _LONGEST_NAME or self._is_taken(name):
                # Before the rest, or it could still start with another server's name.
                name = f"{self.name}_{_digest(each)[:6]}{name.removeprefix(self.name)}"[:_LONGEST_NAME]
            names[each] = name
        return names


class OutsideTool(WithJsonSchema):
    """Raises `ValueError` for a schema that cannot be used. A stand-in has no definition."""

    def __init__(self, server: Server, name: str, definition: types.Tool | None) -> None:
        # Every step is a method here, so the contract's function and parameters are never used.
        super().__init__(_unused, BaseModel)
        self.name, self.users, self._server = name, server.options.users, server
        self._is_stand_in = definition is None
        without_secrets = server.connection.address.without_secrets
        self.accepts = JsonSchema(definition.input_schema, without_secrets) if definition else _ANYTHING
        self.their_name = definition.name if definition else name
        said = (definition.description or definition.title or "") if definition else ""
        self.description = without_secrets(said).strip()[:LONGEST_DESCRIPTION] or name
        # A description counts, since it may be all that says whether an amount is in cents.
        self.digest = _digest([server.options.identity, self.their_name, said, definition and definition.input_schema])

    def validate(self, arguments: Arguments) -> Json:
        if self._is_stand_in:
            return self._server.present(self.name, _LISTENER_SECONDS).validate(arguments)
        return super().validate(arguments)

    def preview(self, arguments: Arguments) -> Preview:
        now, reads = self._server.present(self.name), self.risk == "read"
        return Preview(
            f"Run {now.their_name} on the MCP server {self._server.name}",
            touches=[Touch(None, ["read"])] if reads else (),
            # Not an error, so that people can mend with Edit what a new schema has made wrong.
            warnings=[misfit] if (misfit := now.misfit(arguments)) else (),
            inexact=None if reads else "An outside tool cannot show what it will change.",
            no_undo=None if reads else "An outside tool has no undo.",
            plan={"definition": now.digest},
        )

    def misfit(self, arguments: Arguments) -> str | None:
        try:
            if (valid := self.validate(arguments)) == arguments:
                return None
            problems = {name: "It takes another type" for name in arguments if valid.get(name, ...) != arguments[name]}
        except BadArguments as error:
            problems = dict(error.problems)
        listed = "; ".join(f"{name}: {problem}" for name, problem in problems.items())
        return f"These arguments do not fit the tool as it is now, so they need an edit. {listed}."

    def _send(self, arguments: Arguments) -> str:
        connection = self._server.connection
        result = connection.call(self.their_name, arguments)
        text = content.text_of(result, connection.address.without_secrets, self._server.options.max_characters)
        if result.is_error:
            # A tool can fail half way, and its error does not say how far it got.
            said = f": “{_clipped(text)}”" if text else ", and gave no reason"
            raise OutcomeUnknown(f"The MCP server {self._server.name} reported an error{said}.")
        return text


class _Read(OutsideTool, JsonReadOnlyTool):
    def run(self, arguments: Arguments) -> Result:
        now = self._server.present(self.name)
        try:
            return Result(now._send(now.validate(arguments)) or "It returned nothing.")
        except OutcomeUnknown as error:
            raise ToolError(str(error)) from None


class _Guarded(OutsideTool, JsonGuardedTool):
    def check_drift(self, approved: Approved, arguments: Arguments) -> None:
        self._as_approved(approved, arguments)

    def run(self, approved: Approved, arguments: Arguments) -> Outcome:
        now = self._as_approved(approved, arguments)
        approved.confirm()
        try:
            return Outcome(now._send(arguments) or "Done.")
        except OutcomeUnknown as error:
            raise OutcomeUnknown(f"{error} {_UNKNOWN}") from None

    def _as_approved(self, approved: Approved, arguments: Arguments) -> OutsideTool:
        now = self._server.present(self.name)
        if now.digest != approved.preview.plan.get("definition"):
            raise Drifted("The tool's schema, description or server has changed since this card was drawn.")
        if now.misfit(arguments):
            raise Drifted("It was not sent.")
        return now


def _unused() -> None:
    raise NotImplementedError


def _clipped(text: str) -> str:
    """So that a card has room for what follows it. A traceback has its cause at the end."""
    return text if len(text) <= 600 else f"{text[:300]}…{text[-300:]}"


def _digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]
