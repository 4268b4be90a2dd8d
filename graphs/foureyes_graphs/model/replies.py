"""Reading what the model sent, and telling a usable reply from one that must be asked for again."""

import re
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import BaseModel
from pydantic_core import from_json

from foureyes_graphs.model.errors import ModelError, TransientError

_CALL_MARKUP = re.compile(
    r"<\s*/?\s*[|｜]+\s*(?:DSML|tool[▁_ ](?:call|sep))|</?(?:tool_calls?|function_calls)>|<invoke\s+name=|<function=",
    re.IGNORECASE,
)
_QUOTE = r"""\s*(?:["']\s*)?"""
_RESULT_MARKUP = re.compile(r"</?(?:tool_response|tool_result|function_results)>", re.IGNORECASE)
_EMPTY = "The model sent an empty reply. Try again, or put it another way."

Json = Mapping[str, Any]


@dataclass(frozen=True)
class ProposedCall:
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None when the model sent anything but one JSON object."""


@dataclass(frozen=True)
class Reply:
    text: str
    calls: Sequence[ProposedCall] = ()
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0


class _Function(BaseModel):
    name: str | None = None
    arguments: Any = None


class _ToolCall(BaseModel):
    id: Any = None
    function: _Function = _Function()


class _Message(BaseModel):
    content: str | list[dict[str, Any]] | None = None
    tool_calls: list[_ToolCall] | None = None

    @property
    def text(self) -> str:
        if isinstance(self.content, list):
            return "".join(str(part.get("text", "")) for part in self.content if part.get("type") == "text").strip()
        return (self.content or "").strip()


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None


class _PromptDetails(BaseModel):
    cached_tokens: int | None = None


class Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    prompt_cache_hit_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None

    @property
    def cached(self) -> int:
        details = self.prompt_tokens_details
        return self.prompt_cache_hit_tokens or (details.cached_tokens if details else 0) or 0


class Completion(BaseModel):
    choices: Sequence[_Choice] = ()
    usage: Usage | None = None
    error: Any = None


def reply_of(completion: Completion, messages: Sequence[Json], tools: Sequence[Json]) -> Reply:
    if not completion.choices:
        raise TransientError(_EMPTY)
    choice = completion.choices[0]
    if choice.finish_reason == "length":
        raise ModelError("The model's reply was too long and was cut off, so it was not used. Ask for less at once.")
    if choice.finish_reason == "content_filter":
        raise ModelError("The model service's content filter withheld the reply. Put it another way.")
    if choice.finish_reason in ("insufficient_system_resource", "error", "abort", "aborted"):
        raise TransientError("The model service cut its reply off, so it was not used. Try again in a minute.")
    message = choice.message or _Message()
    if _leaks_a_call(message.text, tools):
        raise TransientError(
            "The model wrote a tool call as text, which is never run. Try again, or put it another way."
        )
    if not message.tool_calls and _RESULT_MARKUP.search(message.text):
        raise TransientError("The model wrote a tool's result in place of an answer. Try again, or put it another way.")
    if not message.text and not message.tool_calls:
        raise TransientError(_EMPTY)
    return Reply(message.text, _calls_of(message.tool_calls, messages) if message.tool_calls else ())


def with_usage(reply: Reply, usages: Sequence[Usage]) -> Reply:
    return replace(
        reply,
        input_tokens=sum(usage.prompt_tokens or 0 for usage in usages),
        output_tokens=sum(usage.completion_tokens or 0 for usage in usages),
        cached_tokens=sum(usage.cached for usage in usages),
    )


def _leaks_a_call(text: str, tools: Sequence[Json]) -> bool:
    """Call markup, or a tool's name with its arguments. Prose that merely names a tool passes."""
    if _CALL_MARKUP.search(text):
        return True
    names = "|".join(re.escape(name) for tool in tools if (name := tool["function"]["name"]) in text)
    shapes = (
        rf'(?<![A-Za-z_])(?:{names})\s*(?:\(\s*|```(?:json)?\s*)?\{{\s*["}}]',
        rf"\b(?:name|tool){_QUOTE}:{_QUOTE}(?:{names}){_QUOTE},{_QUOTE}"
        rf"(?:arguments|parameters|args|input){_QUOTE}:{_QUOTE}[{{\[]",
        rf"^[ \t`]*(?:functions\.)?(?:{names})\([\w\s,=]*(?:=\s*[\d-]|[\"']).*\)[ \t`;]*$",
    )
    return bool(names) and re.search("|".join(shapes), text, re.MULTILINE) is not None


def _calls_of(sent: Sequence[_ToolCall], messages: Sequence[Json]) -> tuple[ProposedCall, ...]:
    """An id must name one call in the whole conversation, and some servers number from zero in every reply."""
    used = {call["id"] for message in messages for call in message.get("tool_calls") or ()}
    calls = []
    for call in sent:
        usable = isinstance(call.id, str) and call.id and call.id not in used
        call_id = call.id if usable else f"call_{uuid.uuid4().hex[:24]}"
        used.add(call_id)
        calls.append(ProposedCall(call_id, call.function.name or "unnamed", _arguments_of(call.function.arguments)))
    return tuple(calls)


def _arguments_of(sent: object) -> dict[str, Any] | None:
    if isinstance(sent, str):
        try:
            sent = from_json(sent.strip() or "null", allow_inf_nan=False)
        except ValueError:
            return None
    if sent is None:
        return {}
    return storable(sent) if isinstance(sent, dict) else None


def storable(value: Any) -> Any:
    """A checkpoint holds no integer of over 64 bits. As text it loses nothing, and a tool reads it as a number."""
    if isinstance(value, dict):
        return {name: storable(each) for name, each in value.items()}
    if isinstance(value, list):
        return [storable(each) for each in value]
    return str(value) if isinstance(value, int) and not -(2**63) <= value < 2**64 else value
