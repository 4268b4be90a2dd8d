"""A tool's parameters as things that people type: the inputs of a modal, or `name=value` after `call`."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation
from functools import cache
from typing import Any, Literal

from foureyes.approvals.schedule import RUN_AT, takes_run_at
from foureyes_tools import Tool
from foureyes_tools.contract import BadArguments

FieldKind = Literal["text", "integer", "number", "boolean", "choice", "date", "moment", "json"]
_KINDS: dict[str, FieldKind] = {"string": "text", "integer": "integer", "number": "number", "boolean": "boolean"}
# What a checkpoint can hold, which is also all that a BIGINT can, signed or not.
_WHOLE = (-(2**63), 2**64 - 1)


@dataclass(frozen=True)
class Field:
    name: str
    kind: FieldKind
    required: bool
    nullable: bool = False
    default: Any = None
    choices: tuple[Any, ...] = ()
    description: str | None = None

    def written(self, value: Any) -> str:
        if value is None:
            return ""
        if self.kind == "boolean":
            return "yes" if value else "no"
        return json.dumps(value, ensure_ascii=False) if self.kind == "json" else str(value)

    def read(self, text: str) -> Any:
        """The tool's own validation does the rest. Raises `ValueError`."""
        if not text.strip():
            return None if self.nullable else text if self.kind == "text" or self.required else self.default
        if self.kind == "json":
            return json.loads(text)
        if self.kind == "choice":
            exact = (each for each in self.choices if str(each) == text.strip())
            alike = (each for each in self.choices if str(each).casefold() == text.strip().casefold())
            return next(exact, next(alike, text))
        return text if self.kind == "text" else text.strip()


@cache
def fields_of(tool: Tool) -> dict[str, Field]:
    schema = tool.parameters.model_json_schema()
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


def _is_too_large(field: Field, value: Any) -> bool:
    if field.kind == "integer" and isinstance(value, str):
        with suppress(InvalidOperation):
            return not _WHOLE[0] <= Decimal(value) <= _WHOLE[-1]
    if isinstance(value, dict | list):
        return any(_is_too_large(field, each) for each in (value.values() if isinstance(value, dict) else value))
    return isinstance(value, int) and not _WHOLE[0] <= value <= _WHOLE[-1]


def _field(name: str, part: Mapping[str, Any], schema: Mapping[str, Any]) -> Field:
    options = [
        schema["$defs"][each["$ref"].rpartition("/")[2]] if "$ref" in each else each
        for each in part.get("anyOf", [part])
    ]
    shape, *others = [each for each in options if each.get("type") != "null"] or [{}]
    choices = tuple(shape.get("enum") or ([shape["const"]] if "const" in shape else ()))
    kind = _KINDS.get(shape.get("type", ""), "json")
    if choices and not others:
        kind = "choice"
    elif shape.get("format") == "date":
        kind = "date"
    # A Decimal's schema is a number or a string. Any other mixture is typed as text.
    elif others and kind not in ("json", "number"):
        kind = "text"
    return Field(
        name,
        kind,
        required=name in schema.get("required", ()),
        nullable=any(each.get("type") == "null" for each in options),
        default=part.get("default"),
        choices=choices,
        description=part.get("description"),
    )
