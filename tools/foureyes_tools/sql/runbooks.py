"""Named SQL with typed parameters, from the settings file, as a tool."""

import re
from dataclasses import replace
from datetime import date, datetime
from decimal import Decimal
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, TypeAdapter, create_model, model_validator

from foureyes_tools.contract import PARAMETER_RULES, GuardedTool, ReadOnlyTool, Tool
from foureyes_tools.errors import ToolError
from foureyes_tools.preview import Preview
from foureyes_tools.sql import changes, reading
from foureyes_tools.sql.changes.plans import preview_change
from foureyes_tools.sql.literals import bind, placeholders
from foureyes_tools.sql.routines import writes_through_functions
from foureyes_tools.sql.statements import only_reads, parse
from foureyes_tools.sql.target import Target

_TYPES: dict[str, type] = {
    "text": str,
    "integer": int,
    "decimal": Decimal,
    "boolean": bool,
    "date": date,
    "datetime": datetime,
}
_NAME = r"[A-Za-z][A-Za-z0-9_]{0,63}"
# A tool's steps take these themselves.
_RESERVED = {"approved", "applied", "self"}


class Parameter(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)

    type: Literal["text", "integer", "decimal", "boolean", "date", "datetime"] = "text"
    description: str | None = None
    choices: Annotated[list[str], Field(min_length=1)] | None = None
    default: Any = None

    @model_validator(mode="after")
    def _agree(self) -> Self:
        if self.choices and self.type != "text":
            raise ValueError(f'choices are text, so take out type = "{self.type}"')
        self.field()
        return self

    def field(self) -> tuple[Any, Any]:
        choices: Any = tuple(self.choices or ())
        annotation: Any = Literal[choices] if choices else _TYPES[self.type]
        if self.default is None:
            return annotation, Field(description=self.description)
        return annotation, Field(TypeAdapter(annotation).validate_python(self.default), description=self.description)


def _spelt_out(written: object) -> object:
    """`"integer"` is short for `{type = "integer"}`, and `["a", "b"]` for `{choices = ["a", "b"]}`."""
    if isinstance(written, str):
        return {"type": written}
    return {"choices": written} if isinstance(written, list) else written


class Runbook(BaseModel):
    """`[runbooks.<name>]` in the settings."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    database: str
    description: Annotated[str, Field(min_length=1)]
    sql: str
    parameters: dict[str, Annotated[Parameter, BeforeValidator(_spelt_out)]] = {}
    risk: Literal["low", "high"] = "high"
    """Of a change. A runbook that only reads runs at once."""


def runbook_tool(name: str, runbook: Runbook, target: Target) -> Tool:
    """Raises ValueError, with the fix, for a wrong definition.

    It connects only for a query that calls a stored function, to learn whether that writes.
    """
    _check_names(name, runbook, placeholders(target, runbook.sql))
    fields: dict[str, Any] = {key: parameter.field() for key, parameter in runbook.parameters.items()}
    parameters = create_model(name, __config__=PARAMETER_RULES, **fields)

    def sql(values: dict[str, Any]) -> str:
        return bind(target, runbook.sql, values)

    def preview(**values: Any) -> Preview:
        found = preview_change(target, sql(values))
        return replace(found, summary=f"{name}: {found.summary}")

    tool: Tool
    if _only_reads(name, runbook, target):
        tool = ReadOnlyTool(lambda **values: reading.read(target, sql(values)), parameters)
        tool.describe(lambda **values: reading.describe(target, sql(values)))
    else:
        tool = GuardedTool(preview, parameters, risk=runbook.risk)
        changes.add_steps(tool, lambda arguments: target)
    tool.name, tool.description, tool.database = name, runbook.description, target.name
    return tool


def _check_names(name: str, runbook: Runbook, used: set[str]) -> None:
    for each in (name, *runbook.parameters):
        if not re.fullmatch(_NAME, each):
            raise ValueError(f"runbooks.{name}: rename {each!r}, using letters, digits and _, with a letter first")
    for key in runbook.parameters:
        if key in _RESERVED or hasattr(BaseModel, key):
            raise ValueError(f"runbooks.{name}: the name {key} is reserved. Give that parameter another")
        if key not in used:
            raise ValueError(f"runbooks.{name}: sql does not use {key}. Write :{key} there, with no quotes around it")
    for key in sorted(used - set(runbook.parameters)):
        raise ValueError(f'runbooks.{name}: sql uses :{key}. Add it to parameters, as in {key} = "text"')


def _only_reads(name: str, runbook: Runbook, target: Target) -> bool:
    samples = {key: 1 if each.type in ("integer", "decimal") else "1" for key, each in runbook.parameters.items()}
    try:
        statements = parse(target, bind(target, runbook.sql, samples))
    except ToolError as error:
        raise ValueError(f"runbooks.{name}: its sql cannot be used. {error}") from None
    if not only_reads(statements):
        return False
    writes = [writes_through_functions(target, each) for each in statements]
    # Where the database cannot be asked, a `risk` in the settings says that a change is meant.
    if any(writes) or (None in writes and "risk" in runbook.model_fields_set):
        return False
    if len(statements) > 1:
        raise ValueError(f"runbooks.{name}: its sql only reads, so it must be one statement")
    return True
