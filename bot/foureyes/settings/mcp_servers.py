"""`[mcp_servers.<name>]`, and the variables that its values name."""

import re
from collections.abc import Iterator, Mapping
from datetime import timedelta
from typing import Annotated, Any, Self
from urllib.parse import unquote

from pydantic import BeforeValidator, Field, PositiveInt, model_validator

from foureyes.common.errors import SettingsError
from foureyes.common.values import Duration, Section, Users, Words, matching

_VARIABLE = re.compile(r"\$\{([A-Za-z_][A-Za-z0-9_]*)\}")
_SOUNDS_SECRET = re.compile("auth|cookie|credential|key|pass|secret|token", re.IGNORECASE)
_PASSWORD_IN_URL = re.compile(r"://[^\s/:]*:([^\s/]+)@")
_NOT_SECRET = ("HOME", "LANG", "LOGNAME", "PATH", "TZ", "USER")
_SHORTEST_SECRET = 6


def _not_one_line(value: Any) -> Any:
    if isinstance(value, str):
        raise ValueError('write the program and its arguments as a list, such as ["python", "server.py"]')
    return value


ServerName = Annotated[
    str, matching(r"[A-Za-z_][A-Za-z0-9_-]{0,31}", "a name of up to 32 letters, digits, _ and -, with a letter first")
]


class McpServer(Section):
    command: Annotated[tuple[str, ...], BeforeValidator(_not_one_line)] = ()
    url: str | None = Field(default=None, repr=False)
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    headers: dict[str, str] = Field(default_factory=dict, repr=False)
    read_only: Words = ()
    tools: Annotated[Words, Field(min_length=1)] | None = None
    users: Users | None = None
    timeout: Duration = timedelta(seconds=60)
    max_characters: PositiveInt = 20_000

    @model_validator(mode="after")
    def _one_way_to_reach_it(self) -> Self:
        if bool(self.command) == bool(self.url):
            raise ValueError("give either command or url")
        if self.command and self.headers:
            raise ValueError("headers are for a url; give a command its secrets under env")
        if self.url and self.env:
            raise ValueError("env is for a command; give a url its secrets under headers")
        if any(_VARIABLE.search(each) for each in self.command):
            raise ValueError("other users of the host can read a command, so it takes no ${…}; use env")
        return self

    def filled_in(self, name: str, environment: Mapping[str, str]) -> Self:
        """With each `${VARIABLE}` replaced. Raises `SettingsError`."""

        def value_of(found: re.Match[str]) -> str:
            if not (value := environment.get(found[1], "").strip()):
                raise SettingsError(f"mcp_servers.{name} needs {found[1]}, which is not set. Add it to .env.")
            return value

        url = self.url and _VARIABLE.sub(value_of, self.url.strip())
        if url and not re.fullmatch(r"https?://[^\s/]+\S*", url):
            raise SettingsError(f"mcp_servers.{name}.url must start with https:// or http://, and hold no space.")
        env = {key: _VARIABLE.sub(value_of, value) for key, value in self.env.items()}
        headers = {key: _VARIABLE.sub(value_of, value).strip() for key, value in self.headers.items()}
        if odd := [key for key, value in headers.items() if not (value.isascii() and value.isprintable())]:
            raise SettingsError(f"mcp_servers.{name}.headers.{odd[0]} holds a stray character. Remove it.")
        return self.model_copy(update={"url": url, "env": env, "headers": headers})

    def identity(self, filled_in: Self) -> str:
        """Differs if the settings lead somewhere else. A new key leaves it as it is."""
        told = {key: value for key, value in (self.env | self.headers).items() if not _SOUNDS_SECRET.search(key)}
        host = filled_in.url and re.split("[/?#]", filled_in.url)[2].rpartition("@")[2]
        return repr([self.command, self.url, host, sorted(told.items())])

    def secrets(self, environment: Mapping[str, str]) -> set[str]:
        """What must not be repeated from the server's replies."""
        return {each for each in self._secrets(environment) if len(each) >= _SHORTEST_SECRET}

    def _secrets(self, environment: Mapping[str, str]) -> Iterator[str]:
        for key, value in (("url", self.url or ""), *self.env.items(), *self.headers.items()):
            # A driver's error repeats the password without the rest of its address.
            whole = _VARIABLE.sub(lambda found: environment.get(found[1], "").strip(), value)
            for password in _PASSWORD_IN_URL.findall(whole):
                yield from (password, unquote(password))
            if variables := _VARIABLE.findall(value):
                yield from (environment.get(each, "").strip() for each in variables if each not in _NOT_SECRET)
            elif _SOUNDS_SECRET.search(key):
                # "Bearer abc" is repeated without its first word as often as with it.
                yield value.strip().rpartition(" ")[2]
