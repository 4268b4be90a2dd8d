"""Schemas as servers write them: what is accepted, and what the form makes of it."""

import pytest
from jsonschema import Draft202012Validator
from pydantic import BaseModel

from foureyes.playground import blockkit
from foureyes.slack import modals
from foureyes.slack.fields import fields_of, read_all
from foureyes_tools.contract import BadArguments
from foureyes_tools.outside.schemas import JsonReadOnlyTool, JsonSchema
from tests.support.mcp_server import CREATE
from tests.support.search import FakeSearch

TEXT, WHOLE = {"type": "string"}, {"type": "integer"}


def tool_of(schema):
    tool = JsonReadOnlyTool(lambda: None, BaseModel)
    tool.accepts = JsonSchema(schema)
    return tool


def with_one(shape, **more):
    return tool_of({"type": "object", "properties": {"x": shape}, **more})


@pytest.mark.parametrize(
    ("shape", "kind", "typed", "value"),
    [
        (WHOLE, "integer", "07", 7),
        ({"type": ["number", "null"]}, "number", ".5", 0.5),
        ({"type": "number", "minimum": 0, "exclusiveMinimum": True}, "number", "2", 2),
        ({"type": "boolean"}, "boolean", "No", False),
        (TEXT, "text", "007", "007"),
        ({"type": "string", "pattern": r"^\p{L}+$"}, "text", "é", "é"),
        ({"type": "string", "format": "date"}, "date", "2027-01-02", "2027-01-02"),
        ({"enum": [1, 2, None]}, "choice", "2", 2),
        ({"oneOf": [{"const": "a", "title": "A"}, {"const": "b"}]}, "choice", "B", "b"),
        ({"allOf": [{"$ref": "#/$defs/a~1b"}]}, "choice", "on", "on"),
        ({"anyOf": [WHOLE, {"type": "boolean"}]}, "text", "3", 3),
        ({"anyOf": [TEXT, {"type": "array"}]}, "json", "one", "one"),
        ({"anyOf": [TEXT, {"type": "array"}]}, "json", '["one"]', ["one"]),
        ({"type": "array", "items": [TEXT, WHOLE]}, "json", '["a", 1]', ["a", 1]),
        ({"$ref": "#"}, "json", '{"x": {}}', {"x": {}}),
        ({"type": "object", "properties": {"$ref": TEXT, "id": WHOLE}}, "json", '{"$ref": "a"}', {"$ref": "a"}),
        (True, "json", "[1]", [1]),
    ],
)
def test_each_shape_gets_a_fitting_input_and_what_is_typed_gets_its_type(shape, kind, typed, value):
    tool = with_one(shape, **{"$defs": {"a/b": {"enum": ["on", "off"]}}})
    field, read = fields_of(tool)["x"], tool.validate(read_all(tool, {"x": typed}))

    assert (field.kind, read, type(read["x"])) == (kind, {"x": value}, type(value))
    assert tool.validate(read_all(tool, {"x": field.written(value)})) == read
    assert tool.validate(read_all(tool, {"x": " "})) == {}


@pytest.mark.parametrize(
    ("arguments", "name", "words"),
    [
        ({}, "title", "required"),
        ({"title": None}, "title", "string"),
        ({"title": "a", "hours": "41"}, "hours", "maximum"),
        ({"title": "a", "priority": "urgent"}, "priority", "low"),
        ({"title": "a", "owner": {"id": 1, "boss": {"id": "x"}}}, "owner", "At boss/id"),
        ({"title": "a", "lables": []}, "lables", "no such"),
        ({"title": "\ud800"}, "title", "JSON cannot"),
        ({"title": "a", "owner": {"id": 1, "age": float("nan")}}, "owner", "JSON cannot"),
    ],
)
def test_a_problem_is_told_beside_its_argument(arguments, name, words):
    with pytest.raises(BadArguments) as raised:
        tool_of(CREATE["inputSchema"]).validate(arguments)

    assert list(raised.value.problems) == [name] and words in raised.value.problems[name]


def test_what_a_model_quotes_or_sends_as_null_is_mended_and_no_default_is_added():
    sent = {"title": 12, "owner": '{"id": 1}', "labels": None, "hours": None}

    assert tool_of(CREATE["inputSchema"]).validate(sent) == {"title": "12", "owner": {"id": 1}, "hours": None}
    assert with_one({"type": "integer", "default": 5}).validate({}) == {}


def test_alternatives_at_the_top_become_one_form_and_are_still_enforced():
    by_id = {"properties": {"by": {"const": "id"}, "id": WHOLE}, "required": ["by", "id"]}
    by_name = {"properties": {"by": {"const": "name"}, "name": TEXT}, "required": ["by", "name"]}
    tool = tool_of({"type": "object", "oneOf": [{"$ref": "#/definitions/a"}, by_name], "definitions": {"a": by_id}})

    assert fields_of(tool)["by"].choices == ("id", "name") and "oneOf" not in tool.schema()
    assert tool.validate({"by": "id", "id": "4"}) == {"by": "id", "id": 4}
    assert Draft202012Validator(tool.schema()).is_valid({"by": "id", "id": 4})
    with pytest.raises(BadArguments):
        tool.validate({"by": "name", "id": 4})


@pytest.mark.parametrize("schema", [{}, {"properties": {}, "additionalProperties": WHOLE}])
def test_a_schema_that_asks_for_any_names_gets_them(schema):
    assert tool_of({"type": "object", **schema}).validate({"any": 1}) == {"any": 1}


def test_a_schema_that_cannot_be_used_is_refused_and_nothing_is_fetched():
    with FakeSearch() as host:
        host.answer = lambda connection, *_: host.queries.append(1) or connection.send(200, TEXT)
        for shape in ({"$ref": f"{host.origin}/a.json"}, {"$ref": "#/nowhere"}, {"type": "int"}):
            with pytest.raises(ValueError, match="has a"):
                with_one(shape)
    assert host.queries == []
    with pytest.raises(ValueError, match="never ends"):
        tool_of({"$ref": "#"})
    with pytest.raises(ValueError, match="invalid"):
        tool_of({"$ref": "#/parts", "parts": {"properties": 1}})
    with pytest.raises(BadArguments, match="cannot be checked"):
        with_one({"$ref": "#/parts"}, parts={"type": "int"}).validate({"x": 1})


def test_a_form_with_more_inputs_than_slack_holds_keeps_the_required_ones():
    names = ["", "n" * 300, *(f"$option.{n}" for n in range(150))]
    view = modals.form(tool_of({"properties": dict.fromkeys(names, TEXT), "required": names[-1:]}), {})

    blockkit.checked_view(view, "modal")
    assert names[-1] in [each.get("block_id") for each in view["blocks"]]


def test_a_default_that_the_schema_itself_refuses_is_not_offered():
    tool = with_one({**TEXT, "format": "date", "default": "today"})

    blockkit.checked_view(modals.form(tool, {}), "modal")
    assert tool.validate(read_all(tool, {"x": ""})) == {}


def test_a_schema_cannot_fill_the_prompt():
    assert len(str(with_one({**TEXT, "description": "d" * 300_000}).schema())) < 3000
    with pytest.raises(ValueError, match="characters"):
        with_one({"enum": [f"value {n}" for n in range(20_000)]})
