"""Building the databases and tools from the settings."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from sqlalchemy import URL

from foureyes.approvals import undoing
from foureyes.approvals.access import DatabaseAccess, Rollout
from foureyes.approvals.policy import GUARDED_LIKE, Facts, Policy, judge
from foureyes.common.values import EVERYONE
from foureyes.settings import Secrets, Settings, SettingsError
from foureyes.settings.loading import did_you_mean
from foureyes.settings.sections import Database
from foureyes.toolbox import change_tools, own_tools
from foureyes.toolbox.find_changes import ChangeFinder
from foureyes.toolbox.servers import AllTools, named_tools
from foureyes_graphs.prompts import ask_human
from foureyes_tools import Tool, Touch, search
from foureyes_tools.sql.runbooks import runbook_tool
from foureyes_tools.sql.target import Limits, Target
from foureyes_tools.sql.tools import sql_tools
from foureyes_tools.weather import open_provider, weather_tools

_JOBS_FOR_STALLED_DATABASES = 32
"""Half of the job slots that the model cannot take."""


class Toolbox:
    """Connects to nothing. Raises `SettingsError` for a name in the settings that stands for nothing."""

    def __init__(self, settings: Settings, secrets: Secrets, folder: Path) -> None:
        self._settings = settings
        limits = _limits(settings)
        secret = secrets.slack_bot_token or ""  # Every replica has it, and the store does not.
        self.targets = {
            name: Target(
                name,
                each.url,
                each.read_url,
                each.masked,
                each.share_rows,
                _limits_of(each, settings),
                secret,
                each.replica_urls,
                unmasked=each.unmasked,
                notes=each.notes,
                reads_freely=partial(_reads_freely, settings.approvals, name),
            )
            for name, each in settings.databases.items()
        }
        self.database_access = {
            name: DatabaseAccess(each.users, each.channels, each.approvals_channel)
            for name, each in settings.databases.items()
        }
        self.rollouts = {name: Rollout(each.stages, each.approvals_channel) for name, each in settings.rollouts.items()}
        self.weather_target = self.targets.get(settings.weather.database or "") or self._own_file(folder, limits)
        self.database_access.setdefault(self.weather_target.name, DatabaseAccess([EVERYONE]))
        key = secrets.openweather_api_key
        provider = settings.weather.provider or ("openweather" if key else "open-meteo")
        if provider == "openweather" and not key:
            raise SettingsError(
                'weather.provider is "openweather", but OPENWEATHER_API_KEY is not set. Add it to .env.'
            )
        self.weather = open_provider(provider, settings.weather.base_url, key)
        self.change_finder = ChangeFinder(self.targets)
        self.tools = self._gather(secrets.tavily_api_key, folder)
        self.tool_users: dict[str, Sequence[str]] = {
            **{name: each.users for name, each in settings.runbooks.items() if each.users is not None},
            **{name: settings.tools.users[like] for name, like in GUARDED_LIKE.items() if like in settings.tools.users},
            **settings.tools.users,
        }

    def _own_file(self, folder: Path, limits: Limits) -> Target:
        state = self._settings.state.url
        beside = Path(str(state.database)).parent if state.get_backend_name() == "sqlite" else folder.resolve()
        name = "weather_file" if "weather" in self.targets else "weather"
        return Target(name, URL.create("sqlite", database=str(beside / "foureyes-weather.db")), limits=limits)

    def _gather(self, search_key: str | None, folder: Path) -> AllTools:
        settings = self._settings
        built_in = [*weather_tools(self.weather, self.weather_target), ask_human]
        built_in += [*sql_tools(self.targets), self.change_finder.tool()] if self.targets else []
        change_tools.extend(built_in, list(self.targets), self.rollouts)
        loaded = [
            tool for source in settings.tools.modules for tool in own_tools.load(source, settings.tools.read_only)
        ]
        added = [*self._runbooks(), *loaded]
        # A team's own search tool often has this name, and reads the same key.
        if search_key and all(tool.name != search.TOOL for tool in added):
            built_in.append(search.search_tool(search_key, settings.search.base_url))
        # Switching a built-in tool off frees its name for a replacement.
        replaced = {tool.name for tool in built_in if tool.name in settings.tools.disabled}
        kept = [tool for tool in built_in if not replaced & {tool.name, GUARDED_LIKE.get(tool.name)}]
        kept += [tool for tool in added if tool.name in replaced or tool.name not in settings.tools.disabled]
        tools: dict[str, Tool] = {}
        for tool in kept:
            if tools.setdefault(tool.name, tool) is not tool or tool.name == undoing.TOOL:
                raise SettingsError(f"Two tools are called {tool.name}. Rename yours.")
            if isinstance(tool.database, str):
                _require_known(f"The database of {tool.name}", [tool.database], self.database_access)
        known = [tool.name for tool in [*built_in, *added]]
        everything = AllTools(tools, known, settings, folder)
        self._check_names(everything, [search.TOOL, *known], [tool.name for tool in loaded])
        return everything

    def _runbooks(self) -> Iterator[Tool]:
        for name, runbook in self._settings.runbooks.items():
            try:
                yield runbook_tool(name, runbook, self.targets[runbook.database])
            except ValueError as error:
                raise SettingsError(f"{error}.") from None

    def _check_names(self, everything: AllTools, tools: Sequence[str], loaded: Sequence[str]) -> None:
        """A misspelt name in a rule would quietly leave something unguarded."""
        settings = self._settings
        for setting, names in named_tools(settings).items():
            # A server's are checked once it answers.
            _require_known(setting, [each for each in names if not everything.server_of(each)], tools)
        _require_known("tools.read_only", settings.tools.read_only, loaded)
        for number, rule in enumerate(settings.approvals.rules, 1):
            _require_known(f"approvals.rules[{number}].database", rule.database or (), self.database_access)


def _reads_freely(policy: Policy, database: str, table: str) -> bool:
    reading = Facts(tool="query_database", database=database, risk="read", touches=[Touch(table, ["read"])])
    return not policy.rules or judge(policy, reading).automatic


def _require_known(setting: str, names: Iterable[str], known: Iterable[str]) -> None:
    if unknown := next((name for name in names if name not in known), None):
        raise SettingsError(f"{setting}: there is no {unknown}. {did_you_mean(unknown, known)}")


def _limits_of(database: Database, settings: Settings) -> Limits:
    share = max(database.connections, _JOBS_FOR_STALLED_DATABASES // len(settings.databases))
    return replace(
        _limits(settings), connections=database.connections, share=share, max_lag=database.max_lag.total_seconds()
    )


def _limits(settings: Settings) -> Limits:
    sql = settings.sql
    return Limits(
        max_rows=sql.max_rows,
        max_bytes=sql.max_bytes,
        preview_rows=sql.preview_rows,
        read_timeout=sql.read_timeout.total_seconds(),
        lock_timeout=sql.lock_timeout.total_seconds(),
        write_timeout=sql.write_timeout.total_seconds(),
        long_timeout=sql.long_timeout.total_seconds(),
        idle_transaction_timeout=settings.state.takeover_after.total_seconds(),
    )
