"""Arguments that a JSON Schema describes, in place of a Python signature."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from copy import deepcopy
from typing import Any

from jsonschema import Draft4Validator, Draft7Validator, Draft202012Validator, FormatChecker, SchemaError, validators
from jsonschema.exceptions import UnknownType, ValidationError, best_match
from referencing import Registry
from referencing.exceptions import Unresolvable
from referencing.jsonschema import specification_with

from foureyes_tools.contract import Arguments, BadArguments, GuardedTool, ReadOnlyTool, Tool, given

Json = dict[str, Any]
_DRAFTS = (Draft202012Validator, Draft7Validator, Draft4Validator)
_DATA = ("const", "enum")
_BY_NAME = ("properties", "patternProperties", "dependentSchemas", "dependentRequired", "dependencies")
_FOR_REFERENCES = ("$defs", "definitions", "$id", "id", "$anchor", "$dynamicAnchor", "$dynamicRef", "$schema")
_WORDS = {"yes": True, "true": True, "on": True, "no": False, "false": False, "off": False}
_LONGEST_PROBLEM = 200
LONGEST_DESCRIPTION = 2000
_LONGEST_SCHEMA = 100_000
"""It is sent with every call of the model, whichever tool is wanted."""
_UNCHECKED = (AttributeError, LookupError, TypeError)
"""A `$ref` can lead to a part of the document that the check of the schema does not look at."""


class JsonSchema:
    """Raises `ValueError`, with the rest of a sentence that starts with the tool, for one that cannot be used."""

    def __init__(self, written: Mapping[str, Any], without_secrets: Callable[[str], str] = str) -> None:
        try:
            draft = _draft_of(written)
            whole = _with_own_definitions(written, draft, without_secrets)
            self._described = _as_one_object(whole)
        except Unresolvable:
            raise ValueError("has a $ref to something outside its own schema") from None
        except RecursionError:
            raise ValueError("has a schema that never ends") from None
        except _UNCHECKED:
            raise ValueError("has an invalid JSON Schema") from None
        if len(str(self._described)) > _LONGEST_SCHEMA:
            raise ValueError(f"has a schema of over {_LONGEST_SCHEMA:,} characters")
        # An empty registry, or the library would fetch addresses that a schema names.
        self._validator = validators.extend(draft, {"pattern": _pattern})(  # type: ignore[no-untyped-call]
            whole, registry=Registry(), format_checker=FormatChecker(["date"])
        )
        # A form would send such a default, as in "today" for a date, and be refused for it.
        for part in self._described["properties"].values():
            with suppress(RecursionError, re.error, UnknownType, *_UNCHECKED):
                if "default" in part and not self._fits(part["default"], part):
                    del part["default"]

    def described(self) -> Json:
        return deepcopy(self._described)

    def validate(self, tool: str, arguments: Arguments) -> Json:
        """No default is filled in, so the other side gets just what the card shows."""
        properties, required = self._described["properties"], self._described.get("required", ())
        unknown = [name for name in given(arguments) if name not in properties]
        if unknown and self._described.get("additionalProperties") is False:
            advice = f"It takes {', '.join(properties) or 'no arguments'}."
            raise BadArguments(tool, dict.fromkeys(unknown, "There is no such argument"), advice)
        try:
            values = {
                name: self._as_meant(value, properties.get(name, {}))
                for name, value in given(arguments).items()
                # Models send null for what they mean to leave out.
                if value is not None or name in required or self._fits(None, properties.get(name, {}))
            }
            problems = {name: text for each in self._validator.iter_errors(values) for name, text in _problems(each)}
        except (RecursionError, re.error, UnknownType, *_UNCHECKED):
            raise BadArguments(tool, {"arguments": "They cannot be checked against the tool's schema"}) from None
        problems |= {name: "JSON cannot hold this value" for name, value in values.items() if not _is_json(value)}
        if problems:
            raise BadArguments(tool, problems)
        return values

    def _as_meant(self, value: Any, part: Json) -> Any:
        """People type everything as text, and models quote numbers and objects, or fail to quote an id."""
        readings = [value]
        if isinstance(value, str):
            with suppress(ValueError):
                readings.append(json.loads(value))
            with suppress(ValueError):
                readings.append(float(value) if "." in value else int(value))
            readings.append(_WORDS.get(value.strip().lower(), value))
        elif type(value) is int:
            readings.append(str(value))
        fitting = (each for each in readings if self._fits(each, part))
        # So that 9, typed where 5 is the most, is called too large and not "no integer".
        well_typed = (each for each in readings if self._fits(each, {"type": part.get("type", [])}))
        return next(fitting, next(well_typed, value))

    def _fits(self, value: Any, part: Json) -> bool:
        return bool(self._validator.evolve(schema=part).is_valid(value))


class WithJsonSchema(Tool):
    accepts: JsonSchema

    def schema(self) -> Json:
        return self.accepts.described()

    def validate(self, arguments: Arguments) -> Json:
        return self.accepts.validate(self.name, arguments)

    def _typed(self, arguments: Arguments) -> Json:
        return self.validate(arguments)


class JsonReadOnlyTool(WithJsonSchema, ReadOnlyTool):
    pass


class JsonGuardedTool(WithJsonSchema, GuardedTool):
    pass


def _draft_of(written: Mapping[str, Any]) -> Any:
    """Many schemas name no draft, or not the one that they follow."""
    named = str(written.get("$schema")).rstrip("#")
    drafts: list[Any] = sorted(_DRAFTS, key=lambda each: each.META_SCHEMA["$schema"].rstrip("#") != named)
    for draft in drafts:
        with suppress(SchemaError):
            draft.check_schema(dict(written), format_checker=None)
            return draft
    raise ValueError("has an invalid JSON Schema")


def _with_own_definitions(written: Mapping[str, Any], draft: Any, without_secrets: Callable[[str], str]) -> Json:
    """The same schema with each `$ref` leading straight into `$defs`, which forms and OpenAPI can follow."""
    resource = specification_with(draft.META_SCHEMA["$schema"]).create_resource(written)
    resolver: Any = Registry().resolver_with_root(resource)
    names: dict[int, str] = {}
    definitions: Json = {}

    def defined(reference: str) -> str:
        target = resolver.lookup(reference).contents
        if id(target) not in names:
            name = re.sub(r"[^A-Za-z0-9_]", "_", reference.rpartition("/")[2])
            while name in names.values():
                name += "_"
            names[id(target)] = name
            definitions[name] = _as_object(copied(target))
        return f"#/$defs/{names[id(target)]}"

    def copied(part: Any) -> Any:
        if isinstance(part, list):
            return [copied(each) for each in part]
        if not isinstance(part, Mapping):
            return part
        found: Json = {}
        for keyword, value in part.items():
            if keyword == "$ref" and isinstance(value, str):
                found[keyword] = defined(value)
            elif keyword in _BY_NAME and isinstance(value, Mapping):
                found[keyword] = {name: copied(each) for name, each in value.items()}
            elif keyword in ("description", "title", "$comment") and isinstance(value, str):
                found[keyword] = without_secrets(value)[:LONGEST_DESCRIPTION]
            elif keyword in ("default", "example", "examples"):
                # A server may take its defaults from its environment.
                if without_secrets(text := json.dumps(value)) == text:
                    found[keyword] = value
            elif keyword not in _FOR_REFERENCES:
                found[keyword] = value if keyword in _DATA else copied(value)
        return found

    whole: Json = copied(written)
    return {**whole, "$defs": definitions} if definitions else whole


def _as_one_object(whole: Json) -> Json:
    """One list of properties, as a form needs. A model's API may also refuse `anyOf` and the like at the top."""
    parts = list(_parts(whole, whole, certain=True))
    options: dict[str, list[Json]] = {}
    for part, _ in parts:
        for name, shape in part.get("properties", {}).items():
            if _as_object(shape) not in options.setdefault(name, []):
                options[name].append(_as_object(shape))
    properties = {name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in options.items()}
    required = list(dict.fromkeys(name for part, certain in parts if certain for name in part.get("required", ())))
    described: Json = {"type": "object", "properties": {**properties}}
    for name in (name for part, _ in parts for name in part.get("required", ())):
        described["properties"].setdefault(name, {})
    # Most servers pass over a misspelt name in silence, and the card would show a value that has no effect.
    is_open = any(
        part.get("additionalProperties", False) is not False or "patternProperties" in part for part, _ in parts
    )
    if not is_open and any("properties" in part for part, _ in parts):
        described["additionalProperties"] = False
    return described | ({"required": required} if required else {}) | {k: whole[k] for k in ("$defs",) if k in whole}


def _parts(part: Any, whole: Json, *, certain: bool) -> Iterator[tuple[Json, bool]]:
    """Each schema that describes the arguments as a whole, and whether it always applies."""
    if not isinstance(part, dict):
        return
    yield part, certain
    referred = [whole["$defs"][part["$ref"].rpartition("/")[2]]] if "$ref" in part else []
    for each in (*referred, *part.get("allOf", ())):
        yield from _parts(each, whole, certain=certain)
    dependent = part.get("dependentSchemas", {}).values()
    for each in (*part.get("anyOf", ()), *part.get("oneOf", ()), part.get("then"), part.get("else"), *dependent):
        yield from _parts(each, whole, certain=False)


def _as_object(shape: Any) -> Json:
    return shape if isinstance(shape, dict) else {} if shape else {"not": {}}


def _pattern(validator: Any, pattern: str, value: Any, schema: Json) -> Iterator[ValidationError]:
    """One that only JavaScript can read, such as `\\p{L}`, is left to the other side."""
    with suppress(re.error):
        yield from Draft202012Validator.VALIDATORS["pattern"](validator, pattern, value, schema)


def _problems(error: ValidationError) -> Iterator[tuple[str, str]]:
    error = best_match([error])
    if error.absolute_path:
        name, *inside = map(str, error.absolute_path)
        # The start of a message repeats the value, and its end says what is wrong.
        text = error.message if len(error.message) <= _LONGEST_PROBLEM else f"…{error.message[-_LONGEST_PROBLEM:]}"
        yield name, f"At {'/'.join(inside)}, {text}" if inside else text
    elif error.validator == "required":
        names: Any = error.validator_value
        present: Any = error.instance
        yield from ((name, "Field required") for name in names if name not in present)
    else:
        yield "arguments", error.message[-_LONGEST_PROBLEM:]


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, TypeError):
        return False
    return True
