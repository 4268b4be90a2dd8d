"""The model, the weather service and the tools."""

from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from foureyes.common.values import counted
from foureyes.settings import Secrets, Settings
from foureyes.settings.sections import Tools
from foureyes.setup.checks import outside
from foureyes.setup.findings import Finding, failure, note, ok
from foureyes.toolbox import Toolbox
from foureyes_graphs.model import Model, ModelError
from foureyes_tools import ToolError

_LONGEST_WAIT = 30


def model(settings: Settings, secrets: Secrets) -> Iterator[Finding]:
    if not secrets.deepseek_api_key:
        yield note("DEEPSEEK_API_KEY is not set, so the bot takes commands but not plain language.")
        return
    name, timeout = settings.model.name, min(settings.model.timeout.total_seconds(), _LONGEST_WAIT)
    sent = settings.model.model_dump(include={"max_tokens", "temperature", "drop_fields", "extra_fields"})
    with closing(Model(name, secrets.deepseek_api_key, secrets.deepseek_api_base, timeout, **sent)) as client:
        try:
            client.complete([{"role": "user", "content": "Reply with the word ok."}], [])
        except ModelError as error:
            yield failure(str(error), "Check DEEPSEEK_API_KEY and DEEPSEEK_API_BASE in .env, and model.name.")
        else:
            yield ok(f"{name} answers.")


def weather(settings: Settings, secrets: Secrets, folder: Path) -> Iterator[Finding]:
    if "get_weather" in settings.tools.disabled:
        yield note("get_weather is switched off, so the weather service is not checked.")
        return
    with closing(Toolbox(_built_in_only(settings), secrets, folder).weather) as provider:
        try:
            provider.check()
        except ToolError as error:
            fix = 'Check the network, OPENWEATHER_API_KEY and [weather], or add "get_weather" to tools.disabled.'
            yield failure(str(error), fix)
        else:
            yield ok(f"{provider.title} answers.")


def tools(settings: Settings, folder: Path) -> Iterator[Finding]:
    loaded = Toolbox(_keyless(settings), Secrets(), folder).tools
    yield ok(f"{counted(len(loaded), 'tool')} loaded.")
    yield from outside.servers(loaded)


def bare_toolbox(settings: Settings, folder: Path) -> Toolbox:
    """The databases, whatever is wrong with the tools, the rules or the weather key."""
    return Toolbox(_keyless(_built_in_only(settings)), Secrets(), folder)


def _built_in_only(settings: Settings) -> Settings:
    policy = settings.approvals.model_copy(update={"rules": ()})
    return settings.model_copy(update={"tools": Tools(), "runbooks": {}, "mcp_servers": {}, "approvals": policy})


def _keyless(settings: Settings) -> Settings:
    return settings.model_copy(update={"weather": settings.weather.model_copy(update={"provider": None})})
