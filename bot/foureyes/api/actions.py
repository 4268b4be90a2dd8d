"""All that a token can do: list tools, call one, and look at or cancel its owner's requests. Each of these blocks."""

import uuid
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy.exc import IntegrityError

from foureyes.api.errors import ApiError
from foureyes.api.replies import Call, ReadReply, RequestReply, ToolDescription
from foureyes.api.showing import Showing
from foureyes.approvals import calls, decisions, proposing
from foureyes.approvals.people import NotAllowed, Unconfirmed
from foureyes.approvals.request import Proposal, Request
from foureyes.approvals.service import Approvals
from foureyes.approvals.tokens import CHANNEL, Token
from foureyes.common.digests import digest_of
from foureyes.common.redaction import without_secrets
from foureyes.settings.loading import did_you_mean
from foureyes.settings.sections import Limits
from foureyes_graphs.prompts import ask_human
from foureyes_tools import Tool

_LONGEST_ARGUMENTS = 120_000
"""The longest script, and its reason."""
_RETRY_SECONDS = 600
"""How long after a request has ended an agent that never fetched its outcome may still be retrying the call."""


@dataclass(frozen=True)
class Requested:
    id: int
    repeated: bool


@dataclass(frozen=True)
class Actions:
    approvals: Approvals
    showing: Showing
    limits: Limits
    hidden: Mapping[str, Sequence[str]]
    """What each database keeps from models. An agent may have read any of them."""

    def tools(self, token: Token) -> list[ToolDescription]:
        access = self.approvals.access
        usable = (
            each for each in self._offered.values() if access.usable(token.owner, CHANNEL, each, [*access.databases])
        )
        described = (self._described(token, tool) for tool in usable)
        return [each for each in described if each.parameters["properties"].get("database", {}).get("enum") != []]

    def call(self, token: Token, call: Call, key: str | None, by_agent: bool) -> ReadReply | Requested:
        """An agent sends no `key`, so its retries are known by their content."""
        approvals, tool, origin = self.approvals, self._tool(token, call.tool), token.origin
        self._require_fit(call.arguments)
        arguments = tool.validate(call.arguments)
        digest = digest_of([tool.name, arguments])
        # With no rule to hold a read back, it cannot be the retry of a request.
        is_free = tool.risk == "read" and not approvals.policy.rules
        call_id, earlier = self._earlier(token, digest, key, by_agent and not is_free)
        if earlier:
            return self._repeated(token, earlier, digest)
        if not calls.needs_request(approvals, origin, token.owner, tool.name, arguments):
            found = calls.read(approvals, origin, token.owner, tool.name, arguments)
            return ReadReply(result=self.showing.result(found, tool.database_of(arguments)))
        self._require_room(token)
        proposal = Proposal(
            origin=origin,
            call_id=call_id,
            requester=token.owner,
            tool=tool.name,
            by_model=by_agent,
            sources={name: list(columns) for name, columns in self.hidden.items()},
            digest=digest,
        )
        try:
            request = proposing.propose(approvals, proposal, arguments, token=token)
        except IntegrityError:
            # Its twin was stored while this was previewed, perhaps by another replica. Proposing again finds it.
            return self._repeated(token, proposing.propose(approvals, proposal, arguments, token=token), digest)
        _require_same(request, digest)
        return Requested(request.id, repeated=False)

    def show(self, token: Token, number: int) -> RequestReply:
        self._own(token, number)
        return self.showing.request(number)

    def collect(self, token: Token, number: int) -> RequestReply:
        """Show it to a caller that knows its id, and so cannot be retrying the call that made it."""
        request, reply = self._own(token, number), self.showing.request(number)
        if reply.done and request.proposal.by_model and request.origin.token and not request.progress.collected:
            with self.approvals.requests.change() as transaction:
                stored = transaction.get(number)
                stored.progress.collected = True
                transaction.save(stored, visible=False)
        return reply

    def cancel(self, token: Token, number: int) -> RequestReply:
        if self._own(token, number).status != "cancelled":
            try:
                decisions.cancel(self.approvals, decisions.Click(token.owner, number))
            except Unconfirmed:
                raise
            except NotAllowed as refusal:
                raise ApiError("too_late", str(refusal)) from None
        return self.collect(token, number)

    @property
    def _offered(self) -> dict[str, Tool]:
        return {name: tool for name, tool in self.approvals.tools.items() if tool is not ask_human}

    def _tool(self, token: Token, name: str) -> Tool:
        # Not only among those on offer: one whose server is down says so itself.
        if (tool := self.approvals.tools.get(name)) and tool is not ask_human:
            return tool
        name = without_secrets(name)[:80]
        advice = did_you_mean(name, [each.name for each in self.tools(token)])
        raise ApiError("not_found", f"There is no tool {name}, so nothing ran. {advice}")

    def _described(self, token: Token, tool: Tool) -> ToolDescription:
        schema, access = tool.schema(), self.approvals.access
        choice: Any = schema["properties"].get("database", {})
        if callable(tool.database) and "enum" in choice:
            choice["enum"] = [name for name in choice["enum"] if access.allows(token.owner, CHANNEL, tool, name)]
        return ToolDescription(name=tool.name, description=tool.description, risk=tool.risk, parameters=schema)

    def _require_fit(self, arguments: Mapping[str, Any]) -> None:
        """Before anything is stored or audited."""
        # The default suits what people type, and a pipeline sends whole scripts.
        is_set = "message_characters" in self.limits.model_fields_set
        most = self.limits.message_characters if is_set else _LONGEST_ARGUMENTS
        if (length := sum(map(len, _texts(list(arguments.values()))))) > most:
            limit = "`limits.message_characters`" if is_set else "the limit"
            problem = f"The arguments have {length:,} characters, and {limit} is {most:,}."
            raise ApiError("too_large", f"Nothing ran. {problem} Send it in parts.")
        if any(without_secrets(text) != text for text in _texts(arguments)):
            message = (
                "The arguments hold a token or a password, which a card and the audit log would show. Nothing ran."
            )
            raise ApiError("refused", message)

    def _require_room(self, token: Token) -> None:
        with self.approvals.requests.read() as queries:
            waiting = queries.count_open_from(token.origin)
        if waiting >= self.limits.queued_per_person:
            problem = f"You have {waiting:,} open requests from tokens, which is `limits.queued_per_person`."
            raise ApiError("too_many", f"Nothing ran. {problem} Cancel some, or wait for their decisions.", 60)

    def _earlier(self, token: Token, digest: str, key: str | None, by_content: bool) -> tuple[str, Request | None]:
        """The id for this call, and the request that it has already made. Twins get the same id on any replica."""
        if key is None and not by_content:
            return f"once:{uuid.uuid4().hex}", None
        with self.approvals.requests.read() as queries:
            if key is not None:
                call_id = f"key:{digest_of(key)}"
                return call_id, queries.of_call(token.origin, call_id)
            prefix = f"same:{digest_of([token.name, digest])}:"
            last = queries.last_of_calls(token.origin, prefix)
        if last is None:
            return f"{prefix}0", None
        just_ended = self.approvals.requests.clock() - (last.progress.ended_at or 0) < _RETRY_SECONDS
        is_retry = last.is_open or (just_ended and not last.progress.collected)
        return f"{prefix}{last.id}", last if is_retry else None

    def _repeated(self, token: Token, earlier: Request, digest: str) -> Requested:
        _require_same(earlier, digest)
        return Requested(self._own(token, earlier.id).id, repeated=True)

    def _own(self, token: Token, number: int) -> Request:
        """Someone else's request looks like none at all."""
        request = self.approvals.requests.find(number)
        if request is None or request.requester != token.owner or not request.is_call:
            raise ApiError("not_found", f"You have no request {number}.")
        if tool := self.approvals.tools.get(request.tool):
            self.approvals.access.require(token.owner, CHANNEL, tool, request.database)
        elif request.origin.kind != "token":
            raise ApiError("not_found", f"Request {number} was made in Slack, with a tool that is gone. Look there.")
        return request


def _require_same(request: Request, digest: str) -> None:
    if request.proposal.digest != digest:
        problem = f"This Idempotency-Key made request {request.id}, from another tool or other arguments."
        raise ApiError("key_reused", f"{problem} Nothing ran. Use a new key for a new call.")


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, Mapping):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for each in value:
            yield from _texts(each)
    else:
        yield str(value)
