"""Reading the settings file and the environment, and saying exactly what is wrong with them."""

import json
import os
import tomllib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import fields
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from dotenv import load_dotenv
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from foureyes.errors import SettingsError
from foureyes.settings.sections import Secrets, Settings

_PREFIX = "FOUREYES_"


def load(path: Path) -> tuple[Settings, Secrets]:
    written = read_file(path)
    read_dotenv(path.parent)
    return parse(written, path, os.environ), secrets_in(os.environ)


def read_dotenv(folder: Path) -> None:
    """Into the process's environment, where a team's own tools can find their keys too."""
    for file in (folder / ".env", Path(".env")):
        try:
            # Without interpolation, a password that holds ${…} stays as it is.
            load_dotenv(file, encoding="utf-8-sig", interpolate=False)
        except ValueError:
            raise SettingsError(f"{file} is not UTF-8 text. Save it again as UTF-8.") from None
        except OSError as error:
            raise SettingsError(f"{file} cannot be read: {error.strerror}.") from None


def read_file(path: Path) -> dict[str, Any]:
    try:
        text = path.read_text(encoding="utf-8-sig")
        return tomllib.loads(text)
    except FileNotFoundError:
        raise SettingsError(f"There is no {path}. Run `foureyes init`, or name the file with --config.") from None
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise SettingsError(f"{path} is not valid TOML: {error}.{_toml_hint(text)}") from None


def parse(written: dict[str, Any], path: Path, environment: Mapping[str, str]) -> Settings:
    origins = {_put(written, name, value): name for name, value in environment.items() if _is_setting(name, value)}
    written.setdefault("approvals", {})
    try:
        settings = Settings.model_validate(written, context={"folder": path.parent})
    except ValidationError as error:
        problems = [_explain(problem, origins) for problem in error.errors(include_input=False)]
    else:
        problems = list(_contradictions(settings))
    if problems:
        raise SettingsError("\n".join([f"The settings in {path} need mending:", *(f"- {each}" for each in problems)]))
    return settings


def secrets_in(environment: Mapping[str, str]) -> Secrets:
    found = {field.name: environment.get(field.name.upper(), "").strip() or None for field in fields(Secrets)}
    for name, value in found.items():
        if value and not (value.isascii() and value.isprintable() and " " not in value):
            raise SettingsError(f"{name.upper()} holds a space, a curly quote or another stray character. Remove it.")
    return Secrets(**found)


def did_you_mean(name: str, known: Iterable[str]) -> str:
    names = sorted(known)
    close = get_close_matches(name.lower(), names, n=1)
    return f"Did you mean {close[0]}?" if close else f"The choices are: {', '.join(names) or 'none'}."


def _toml_hint(text: str) -> str:
    hints = {
        "\0": "It seems to be UTF-16; save it again as UTF-8.",
        "“”‘’": 'It holds curly quotes; use straight ones (").',
        "\xa0\u3000\u200b": "It holds non-breaking or invisible spaces; type those lines again.",
        "＝，［］": "It holds full-width punctuation; use = , [ and ].",
        "\\": "Put a Windows path in single quotes, or write it with /.",
    }
    return "".join(f" {hint}" for marks, hint in hints.items() if any(mark in text for mark in marks))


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


def _explain(problem: ErrorDetails, origins: Mapping[tuple[str, ...], str]) -> str:
    place = problem["loc"]
    name = "".join(f"[{part + 1}]" if isinstance(part, int) else f".{part}" for part in place).lstrip(".")
    variable = next((each for path, each in origins.items() if path[: len(place)] == place[: len(path)]), None)
    if problem["type"] == "missing":
        settable = "" if any(isinstance(part, int) for part in place) else f", or set {_variable_for(place)}"
        return f"{name} is missing. Add it to the file{settable}."
    name += f" (from {variable})" if variable else ""
    if problem["type"] == "extra_forbidden":
        return f"{name} is not a setting. {did_you_mean(str(place[-1]), _keys_at(place[:-1]))}"
    return f"{name}: {problem['msg'].removeprefix('Value error, ').rstrip('.')}."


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
    state = settings.state.url
    for name, database in settings.databases.items():
        if (database.url.host, database.url.port, database.url.database) == (state.host, state.port, state.database):
            yield f"databases.{name}.url is the same as state.url. Give foureyes a database of its own for its state."
        if database.read_url and database.read_url.get_backend_name() != database.url.get_backend_name():
            yield f"databases.{name}.read_url is for another kind of database than its url. Make the two agree."
