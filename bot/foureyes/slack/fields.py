"""A tool's parameters as things that people type: the inputs of a modal, or `name=value` after `call`."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import lru_cache
from typing import Any, Literal

from foureyes.approvals.schedule import RUN_AT, takes_run_at
from foureyes_tools import Tool
from foureyes_tools.contract import LEFT_OUT, BadArguments

FieldKind = Literal["text", "integer", "number", "boolean", "choice", "date", "moment", "json"]
_KINDS: dict[str, FieldKind] = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
# What a checkpoint can hold, which is also all that a BIGINT can, signed or not.
_WHOLE = (-(2**63), 2**64 - 1)
_DEEPEST = 8


@dataclass(frozen=True)
class Field:
    name: str
    kind: FieldKind
    required: bool
    nullable: bool = False
    default: Any = None
    choices: tuple[Any, ...] = ()
    description: str | None = None
    left_out_if_empty: bool = False
    """It has no default to send, and the other side may take null or empty text for "clear this"."""
    takes_text: bool = False

    def written(self, value: Any) -> str:
        if value is None:
            return ""
        if self.kind == "boolean":
            return "yes" if value else "no"
        return json.dumps(value, ensure_ascii=False) if self.kind == "json" else str(value)

    def read(self, text: str) -> Any:
        """The tool's own validation does the rest. Raises `ValueError`."""
        if not text.strip():
            if self.left_out_if_empty:
                return LEFT_OUT
            return None if self.nullable else text if self.kind == "text" or self.required else self.default
        if self.kind == "json":
            try:
                return json.loads(text)
            except ValueError:
                if not self.takes_text or text.lstrip()[0] in '[{"':
                    raise
                return text
        if self.kind == "choice":
            exact = (each for each in self.choices if str(each) == text.strip())
            alike = (each for each in self.choices if str(each).casefold() == text.strip().casefold())
            return next(exact, next(alike, text))
        return text if self.kind == "text" else text.strip()


@lru_cache(maxsize=1024)
def fields_of(tool: Tool) -> dict[str, Field]:
    schema = tool.schema()
    fields = {name: _field(name, part, schema) for name, part in schema["properties"].items()}
    if takes_run_at(tool):
        fields[RUN_AT] = replace(fields[RUN_AT], kind="moment", description="Empty runs it as soon as it may.")
    return fields


def read_all(tool: Tool, typed: Mapping[str, str]) -> dict[str, Any]:
    fields, values = fields_of(tool), {}
    for name, text in typed.items():
        try:
            values[name] = fields[name].read(text) if name in fields else text
        except ValueError:
            raise BadArguments(tool.name, {name: 'This must be JSON, such as ["a", "b"]'}) from None
        if name in fields and _is_too_large(fields[name], values[name]):
            raise BadArguments(tool.name, {name: f"A whole number can be from {_WHOLE[0]:,} to {_WHOLE[-1]:,}"})
    return values


def read_edit(tool: Tool, typed: Mapping[str, str], before: Mapping[str, Any]) -> dict[str, Any]:
    """An argument that the tool no longer takes has no input in which to remove it, so any edit does."""
    is_closed = tool.schema().get("additionalProperties") is False
    return {name: LEFT_OUT for name in before if is_closed and name not in fields_of(tool)} | read_all(tool, typed)


def _is_too_large(field: Field, value: Any) -> bool:
    if field.kind == "integer" and isinstance(value, str):
        with suppress(InvalidOperation):
            return not _WHOLE[0] <= Decimal(value) <= _WHOLE[-1]
    if isinstance(value, dict | list):
        return any(_is_too_large(field, each) for each in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and not _WHOLE[0] <= value <= _WHOLE[-1]


def _field(name: str, part: Mapping[str, Any], schema: Mapping[str, Any]) -> Field:
    options, required = list(_options(part, schema)), name in schema.get("required", ())
    shapes = [each for each in options if each.get("type") != "null"] or [{}]
    listed = [each.get("enum") or ([each["const"]] if "const" in each else []) for each in shapes]
    choices = tuple(value for each in listed for value in each if value is not None) if all(listed) else ()
    kind, *others = kinds = [_KINDS.get(str(each.get("type")), "json") for each in shapes]
    if choices:
        kind = "choice"
    elif "json" in kinds:
        kind = "json"
    elif not others and shapes[0].get("format") == "date":
        kind = "date"
    # A Decimal's schema is a number or a string. Any other mixture is typed as text.
    elif others and kind != "number":
        kind = "text"
    nullable = any(each.get("type") == "null" or None in each.get("enum", ()) for each in options)
    return Field(
        name,
        kind,
        required=required,
        nullable=nullable,
        default=part.get("default"),
        choices=choices,
        description=part.get("description"),
        left_out_if_empty=not required and part.get("default") is None and not (nullable and "default" in part),
        takes_text=any(each.get("type", "string") == "string" for each in shapes),
    )


def _options(part: Any, schema: Mapping[str, Any], depth: int = 0) -> Iterator[Mapping[str, Any]]:
    """The shapes that a value may have, each with one type at most."""
    if not isinstance(part, Mapping) or depth > _DEEPEST:
        yield {}
    elif isinstance(part.get("type"), list):
        yield from ({**part, "type": each} for each in part["type"])
    elif "$ref" in part:
        yield from _options(schema["$defs"][part["$ref"].rpartition("/")[2]], schema, depth + 1)
    elif "type" not in part and (inner := part.get("anyOf") or part.get("oneOf") or part.get("allOf", ())[:1]):
        for each in inner:
            yield from _options(each, schema, depth + 1)
    else:
        yield part
