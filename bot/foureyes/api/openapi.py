"""The OpenAPI document, with the tools that one token may call."""

import json
from collections.abc import Sequence
from importlib.metadata import version
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import models_json_schema

from foureyes.api.errors import STATUSES
from foureyes.api.replies import ErrorReply, ReadReply, RequestReply, ToolDescription, ToolsReply
from foureyes.api.service import LONGEST_WAIT

Json = dict[str, Any]
_SCHEMAS = "#/components/schemas/"
_ID = {"name": "id", "in": "path", "required": True, "schema": {"type": "integer"}}
_WAIT = {
    "name": "wait",
    "in": "query",
    "description": f"Seconds to wait for it to end. More than {LONGEST_WAIT} counts as {LONGEST_WAIT}.",
    "schema": {"type": "number", "minimum": 0, "default": 0},
}
_KEY = {
    "name": "Idempotency-Key",
    "in": "header",
    "description": "The same key again returns the request that it made, and is refused for another call.",
    "schema": {"type": "string", "minLength": 1, "maxLength": 255},
}


def document(tools: Sequence[ToolDescription]) -> Json:
    replies = [(each, "serialization") for each in (ReadReply, RequestReply, ToolsReply, ErrorReply)]
    schemas = models_json_schema(replies, ref_template=f"{_SCHEMAS}{{model}}")[1]["$defs"]  # type: ignore[arg-type]
    for tool in tools:
        schemas |= _call_schemas(tool)
    calls = [{"$ref": f"{_SCHEMAS}call.{tool.name}"} for tool in tools]
    request = {"200": _reply("The request", RequestReply)}
    answers = {"200": _reply("A read that ran at once", ReadReply), "202": _reply("A request", RequestReply)}
    call = _operation("call", "Call a tool", answers, _KEY)
    call["requestBody"] = {"required": True, "content": _content({"oneOf": calls} if calls else {"not": {}})}
    listed = {"200": _reply("The tools", ToolsReply)}
    itself = {"200": {"description": "This document", "content": _content({"type": "object"})}}
    return {
        "openapi": "3.1.0",
        "info": {"title": "foureyes", "version": version("foureyes")},
        "security": [{"token": []}],
        "paths": {
            "/api/v1/calls": {"post": call},
            "/api/v1/requests/{id}": {"get": _operation("get_request", "Look at a request", request, _ID, _WAIT)},
            "/api/v1/requests/{id}/cancel": {"post": _operation("cancel_request", "Withdraw a request", request, _ID)},
            "/api/v1/tools": {"get": _operation("list_tools", "List what this token may call", listed)},
            "/api/v1/openapi.json": {"get": _operation("describe", "Describe the API", itself)},
        },
        "components": {"schemas": schemas, "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}}},
    }


def _call_schemas(tool: ToolDescription) -> Json:
    """A tool's own definitions move to the document's, under its name."""
    name = f"call.{tool.name}"
    arguments = json.loads(json.dumps(tool.parameters).replace('"#/$defs/', f'"{_SCHEMAS}{name}.'))
    parts = {f"{name}.{part}": schema for part, schema in arguments.pop("$defs", {}).items()}
    call = {
        "type": "object",
        "description": tool.description,
        "properties": {"tool": {"const": tool.name}, "arguments": arguments},
        "required": ["tool", "arguments"] if arguments.get("required") else ["tool"],
        "additionalProperties": False,
    }
    return {name: call, **parts}


def _operation(name: str, summary: str, replies: Json, *parameters: Json) -> Json:
    codes = ", ".join(f"{code} ({status})" for code, status in STATUSES.items())
    responses = {**replies, "default": _reply(f"One of these errors: {codes}", ErrorReply)}
    return {"operationId": name, "summary": summary, "parameters": list(parameters), "responses": responses}


def _reply(description: str, model: type[BaseModel]) -> Json:
    return {"description": description, "content": _content({"$ref": f"{_SCHEMAS}{model.__name__}"})}


def _content(schema: Json) -> Json:
    return {"application/json": {"schema": schema}}
