"""`.env`, and the secrets that come from the environment only."""

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from io import StringIO
from pathlib import Path

from dotenv.parser import Binding, parse_stream

from foureyes.common.errors import SettingsError
from foureyes.common.values import PLACEHOLDER
from foureyes.settings.sections import Secrets

_ADDRESSES = ("SLACK_API_URL", "DEEPSEEK_API_BASE")
_UNFILLED = re.compile(rf".*({PLACEHOLDER}|…|\.\.\.)|<.*>")


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError:
        raise SettingsError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    except OSError as error:
        raise SettingsError(f"{path} cannot be read: {error.strerror}.") from None
    if "\0" in text:
        raise SettingsError(f"{path} is not UTF-8 text; it may be UTF-16. Save it again as UTF-8.")
    return text


def read_dotenv(folder: Path) -> None:
    """Into the process's environment, where a team's own tools can find their keys too."""
    # A virtual environment is often called .env.
    for file in filter(lambda each: each.exists() and not each.is_dir(), (folder / ".env", Path(".env"))):
        # The parser alone does no interpolation, so a password that holds ${…} stays as it is.
        bindings = list(parse_stream(StringIO(read_text(file))))
        for name, value in {each.key: each.value for each in bindings if each.key and each.value}.items():
            if _is_name(name):
                os.environ.setdefault(name, value)
        if lines := [str(_line_of(each)) for each in bindings if _is_broken(each)]:
            raise SettingsError(
                f"{file} cannot be read at line {' and line '.join(lines[:5])}. "
                "Write NAME=value on one line, close any quote, and start a comment with #."
            )


def secrets_in(environment: Mapping[str, str]) -> Secrets:
    found = {field.name: environment.get(field.name.upper(), "").strip() or None for field in fields(Secrets)}
    if problems := [each for name, value in found.items() if value for each in _problems(name.upper(), value)]:
        raise SettingsError("\n".join(problems))
    return Secrets(**found)


def _problems(name: str, value: str) -> Iterator[str]:
    if _UNFILLED.fullmatch(value):
        yield f"{name} is still a placeholder. Give it its real value in .env, or leave it empty."
    elif not (value.isascii() and value.isprintable()) or any(mark in value for mark in " \"'"):
        yield f"{name} holds a space, a quote or another stray character. Remove it."
    elif name in _ADDRESSES and not value.startswith(("http://", "https://")):
        yield f"{name} must start with https:// or http://."


def _is_name(name: str) -> bool:
    return bool(re.fullmatch(r"[A-Za-z_][A-Za-z0-9_.-]*", name))


def _is_broken(binding: Binding) -> bool:
    return binding.error or (binding.key is not None and (binding.value is None or not _is_name(binding.key)))


def _line_of(binding: Binding) -> int:
    """The parser counts the blank lines before an entry as part of it."""
    text = binding.original.string
    return binding.original.line + text.removesuffix(text.lstrip()).count("\n")
