"""Reading the settings file and the environment, and saying exactly what is wrong with them."""

import json
import os
import re
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, cast, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from foureyes.common.errors import SettingsError
from foureyes.settings.environment import read_dotenv, read_text, secrets_in
from foureyes.settings.sections import Database, Secrets, Settings, Slack

_PREFIX = "FOUREYES_"
# A message may quote a wrong value, and that value may be a URL or a token in the wrong place.
_CREDENTIAL = re.compile(r"(?<=://)\S+(?=@)|\b(?:xox[a-z]|xapp|sk)-[\w-]+")
_PLAINER = {
    "model_type": "it must be a section, under a heading in [brackets]",
    "dict_type": "it must be a section, under a heading in [brackets]",
    "string_type": "write it as text, in double quotes",
    "tuple_type": 'it must be a list, such as ["a", "b"]; a rule goes under [[approvals.rules]], with two brackets',
    "too_short": "the list is empty; add at least one entry",
}


def load(path: Path) -> tuple[Settings, Secrets]:
    written = read_file(path)
    read_dotenv(path.parent)
    return parse(written, path, os.environ), secrets_in(os.environ)


def slack_command(path: Path) -> str:
    """The one setting that the Slack app needs. The app is made first, so the rest need not be right yet."""
    written = read_file(path) if path.exists() else {}
    read_dotenv(path.parent)
    origins = _override(written, os.environ)
    try:
        return Slack.model_validate(written.get("slack", {})).command
    except ValidationError as error:
        problems = [{**problem, "loc": ("slack", *problem["loc"])} for problem in error.errors()]
        raise _needs_mending(path, [_explain(cast(ErrorDetails, each), origins) for each in problems]) from None


def databases_in(path: Path) -> dict[str, Database]:
    """Those that can be connected to already, whatever else is still to be filled in."""
    written, found = read_file(path), {}
    _override(written, os.environ)
    sections = written.get("databases")
    for name, section in sections.items() if isinstance(sections, dict) else ():
        with suppress(ValidationError, AttributeError):
            needed = {key: value for key, value in section.items() if key in ("url", "masked", "unmasked")}
            found[name] = Database.model_validate({**needed, "users": ["everyone"]}, context={"folder": path.parent})
    return found


def read_file(path: Path) -> dict[str, Any]:
    if not path.exists():
        raise SettingsError(f"There is no {path}. Run `foureyes init`, or name the file with --config.")
    text = read_text(path)
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}. {_toml_hint(text, error)}") from None


def parse(written: dict[str, Any], path: Path, environment: Mapping[str, str]) -> Settings:
    origins = _override(written, environment)
    written.setdefault("approvals", {})
    try:
        settings = Settings.model_validate(written, context={"folder": path.parent})
    except ValidationError as error:
        problems = [_explain(problem, origins) for problem in _causes(error.errors(include_input=False))]
    else:
        problems = list(_contradictions(settings))
    if problems := [*_half_separated(environment), *problems]:
        raise _needs_mending(path, problems)
    return settings


def did_you_mean(name: str, known: Iterable[str]) -> str:
    names = {each.lower(): each for each in sorted(known)}
    close = get_close_matches(name.lower(), names, n=1)
    return f"Did you mean {names[close[0]]}?" if close else f"The choices are: {', '.join(names.values()) or 'none'}."


def _needs_mending(path: Path, problems: Iterable[str]) -> SettingsError:
    lines = [f"- {_CREDENTIAL.sub('***', each)}" for each in problems]
    return SettingsError("\n".join([f"The settings in {path} need mending:", *lines]))


def _toml_hint(text: str, error: tomllib.TOMLDecodeError) -> str:
    """Judged by the line at fault alone, since a comment elsewhere may hold anything."""
    number = re.search(r"at line (\d+)", str(error))
    line = text.split("\n")[int(number[1]) - 1] if number else text.rstrip().rpartition("\n")[2]
    hints = {
        "“”‘’": 'That line holds curly quotes; use straight ones (").',
        "\xa0\u3000\u200b\ufeff": "That line holds a non-breaking or invisible space; type it again.",
        "＝，［］": "That line holds full-width punctuation; use = , [ and ].",
        "`": "That line holds backticks; remove them.",
        "\\": "Put a Windows path in single quotes, or write it with /.",
    }
    found = [hint for marks, hint in hints.items() if any(mark in line for mark in marks)]
    return " ".join(found) or 'Give each name once, as name = "text", name = 1, name = true or name = ["a", "b"].'


def _override(written: dict[str, Any], environment: Mapping[str, str]) -> dict[tuple[str, ...], str]:
    """Returns the variable behind each setting that it changed."""
    return {_put(written, name, value): name for name, value in environment.items() if _is_setting(name, value)}


def _half_separated(environment: Mapping[str, str]) -> Iterator[str]:
    """With one underscore, a variable would be passed over, and the default quietly used."""
    for name, value in environment.items():
        section, _, key = name.removeprefix(_PREFIX).lower().partition("_")
        if not name.startswith(_PREFIX) or "__" in name or value.startswith("tcp://"):
            continue
        if section in Settings.model_fields and (key in _keys_at([section]) or key.endswith("_url")):
            example = _variable_for([section, "<name>", "url"] if section == "databases" else [section, key])
            yield f"{name} is not read. Join the parts with two underscores, as in {example}."


def _is_setting(name: str, value: str) -> bool:
    # Kubernetes adds variables such as FOUREYES_PORT for a service of that name.
    return name.startswith(_PREFIX) and "__" in name and bool(value.strip())


def _put(written: dict[str, Any], variable: str, value: str) -> tuple[str, ...]:
    table, path = written, []
    *sections, last = variable.removeprefix(_PREFIX).lower().split("__")
    for section in sections:
        path.append(_key_like(section, table))
        table = table.setdefault(path[-1], {})
        if not isinstance(table, dict):
            raise SettingsError(f"{variable} goes inside {'.'.join(path)}, which is not a section. Remove it.")
    path.append(_key_like(last, table))
    try:
        table[path[-1]] = json.loads(value) if value.lstrip().startswith(("[", "{")) else value.strip()
    except ValueError:
        raise SettingsError(f'{variable} is not valid JSON. Write a list as ["a", "b"] or as a,b.') from None
    return tuple(path)


def _key_like(name: str, table: Mapping[str, Any]) -> str:
    """A variable's name has neither lower case nor hyphens, and a database's name may."""
    return next((key for key in table if key.lower().replace("-", "_") == name), name)


def _causes(problems: Sequence[ErrorDetails]) -> Iterator[ErrorDetails]:
    """pydantic also calls a list too short when its only entry is wrong."""
    parents = {problem["loc"][:-1] for problem in problems}
    return (problem for problem in problems if not (problem["type"] == "too_short" and problem["loc"] in parents))


def _explain(problem: ErrorDetails, origins: Mapping[tuple[str, ...], str]) -> str:
    place = tuple(part for part in problem["loc"] if part != "[key]")
    name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    variable = next((each for path, each in origins.items() if path[: len(place)] == place[: len(path)]), None)
    if problem["type"] == "missing":
        settable = "" if any(isinstance(part, int) for part in place) else f", or set {_variable_for(place)}"
        return f"{name} is missing. Add it to the file{settable}."
    name += f" (from {variable})" if variable else ""
    if problem["type"] == "extra_forbidden":
        return f"{name} is not a setting. {_right_name(str(place[-1]), _keys_at(place[:-1]))}"
    advice = _PLAINER.get(problem["type"]) or problem["msg"].removeprefix("Value error, ").rstrip(".")
    return f"{name}: {advice}."


def _right_name(name: str, known: Iterable[str]) -> str:
    if re.search("token|secret|api_key", name, re.IGNORECASE) and not get_close_matches(name, known, cutoff=0.8):
        return "Tokens and keys go in .env, as SLACK_BOT_TOKEN, DEEPSEEK_API_KEY and so on."
    return did_you_mean(name, known)


def _variable_for(place: Sequence[str | int]) -> str:
    return _PREFIX + "__".join(map(str, place)).upper().replace("-", "_")


def _keys_at(place: Sequence[str | int]) -> Iterable[str]:
    section: type[BaseModel] = Settings
    for part in place:
        if isinstance(part, str) and part in section.model_fields:
            section = next(_sections_in(section.model_fields[part].annotation), section)
    return section.model_fields


def _sections_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for inner in get_args(annotation):
        yield from _sections_in(inner)


def _contradictions(settings: Settings) -> Iterator[str]:
    named = {"weather.database": settings.weather.database}
    named |= {f"runbooks.{name}.database": runbook.database for name, runbook in settings.runbooks.items()}
    for setting, name in named.items():
        if name and name not in settings.databases:
            yield f"{setting}: there is no [databases.{name}]. {did_you_mean(name, settings.databases)}"
    yield from _contradictions_in_rollouts(settings)
    state = settings.state.url
    for name, database in settings.databases.items():
        if (database.url.host, database.url.port, database.url.database) == (state.host, state.port, state.database):
            yield f"databases.{name}.url is the same as state.url. Give foureyes a database of its own for its state."
        if database.read_url and database.read_url.get_backend_name() != database.url.get_backend_name():
            yield f"databases.{name}.read_url is for another kind of database than its url. Make the two agree."


def _contradictions_in_rollouts(settings: Settings) -> Iterator[str]:
    for name, rollout in settings.rollouts.items():
        if name in settings.databases or name in ("weather", "weather_file"):
            yield f"rollouts.{name} has the name of a database. Rename it."
        places: dict[object, str] = {}
        for each in (each for stage in rollout.stages for each in stage):
            if each not in settings.databases:
                advice = did_you_mean(each, settings.databases)
                yield f"rollouts.{name}.stages: there is no [databases.{each}]. {advice}"
                continue
            if (url := settings.databases[each].url) in places:
                twice = f"{each} is there twice" if places[url] == each else f"{places[url]} and {each} have one url"
                yield f"rollouts.{name}.stages: {twice}, so it would be changed twice. Remove one."
            places[url] = each
    for number, rule in enumerate(settings.approvals.rules, 1):
        for name in set(rule.database or ()) & set(settings.rollouts):
            yield f"approvals.rules[{number}].database: {name} is a rollout. Name its databases instead."
