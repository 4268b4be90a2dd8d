"""Every setting, with its default."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    PlainValidator,
    PositiveInt,
    ValidationInfo,
    field_validator,
)
from sqlalchemy import URL
from sqlalchemy.exc import ArgumentError

from foureyes.approvals.policy import Policy
from foureyes.common.values import (
    PLACEHOLDER,
    AnyCase,
    Channel,
    Channels,
    Duration,
    DurationOrNever,
    Listed,
    Section,
    Users,
    Word,
    Words,
    matching,
)
from foureyes.settings.mcp_servers import McpServer, ServerName
from foureyes.storage.server_url import ServerUrl
from foureyes_tools.sql.runbooks import Runbook
from foureyes_tools.sql.target import Limits as TargetLimits
from foureyes_tools.sql.target import parse_url

_EXAMPLE_URL = '"mysql://account:password@host/database"'


def _database_url(text: Any, info: ValidationInfo) -> URL:
    if PLACEHOLDER in str(text):
        raise ValueError(f"{PLACEHOLDER} is a placeholder; replace it, as in {_EXAMPLE_URL}")
    try:
        url = parse_url(str(text).strip())
    except (ArgumentError, ValueError) as error:
        # The parser's own message can quote the password.
        cause = str(error) if str(error).startswith("the URL") else "the URL cannot be read"
        raise ValueError(f"{cause}; an example is {_EXAMPLE_URL}") from None
    if url.get_backend_name() == "sqlite":
        if url.database == ":memory:":
            raise ValueError("an SQLite database must be a file")
        return url.set(database=str(_beside_settings(str(url.database), info)))
    # What follows such an @ would be taken for the host or the database, and be shown in messages.
    if "@" in f"{url.host}{url.database}":
        raise ValueError("the password in the URL has an @; write it as %40")
    return url


def _beside_settings(path: str, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    return (folder / Path(path).expanduser()).resolve()


def _masked_column(name: str) -> str:
    if name.count(".") != 1 or not all(name.split(".")):
        raise ValueError(f'{name!r} is not a column; write "table.column"')
    return name


def _web_address(text: str) -> str:
    if not text.startswith(("http://", "https://")):
        raise ValueError("it must start with https:// or http://")
    return text


DatabaseUrl = Annotated[URL, PlainValidator(_database_url)]
CheckpointsUrl = Annotated[ServerUrl, PlainValidator(lambda text: ServerUrl.parse(text))]
Name = Annotated[
    str, matching(r"[A-Za-z_][A-Za-z0-9_-]{0,63}", "a name of letters, digits, _ and -, with a letter first")
]
Command = Annotated[str, matching(r"/[a-z0-9_-]{1,31}", 'a slash command in lower case, such as "/ops"')]
_DEFAULT_LIMITS = TargetLimits()


class State(Section):
    url: DatabaseUrl = Field(default="sqlite:///foureyes.db", validate_default=True)
    checkpoints: CheckpointsUrl | None = None
    previous_checkpoints: CheckpointsUrl | None = None
    takeover_after: Duration = Field(default=timedelta(seconds=30), ge=timedelta(seconds=1))

    @field_validator("url")
    @classmethod
    def _supported(cls, url: URL) -> URL:
        if url.get_backend_name() == "mysql":
            raise ValueError("foureyes keeps its own state in SQLite or PostgreSQL; MySQL goes under [databases]")
        return url


class Server(Section):
    host: Word = "127.0.0.1"
    port: int = Field(default=3000, ge=0, le=65535)
    drain: Duration = timedelta(seconds=25)


class Api(Section):
    users: Users = ()
    token_lifetime: Duration = timedelta(days=90)


class Slack(Section):
    command: Command = "/ops"


class Model(Section):
    name: Word = "deepseek-flash"
    timeout: Duration = timedelta(seconds=90)
    reply_language: Word | None = None
    max_steps: PositiveInt = 12
    max_tokens: PositiveInt = 4096
    temperature: Annotated[float, Field(ge=0, le=2)] = 0
    history_characters: PositiveInt = 60_000
    concurrency: PositiveInt = 128
    drop_fields: Annotated[tuple[Literal["max_tokens", "temperature", "thinking"], ...], Listed] = ()
    extra_fields: dict[str, JsonValue] = Field(default_factory=dict)

    @field_validator("extra_fields")
    @classmethod
    def _leaves_the_conversation_alone(cls, fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if taken := sorted(fields.keys() & {"model", "messages", "tools", "stream"}):
            raise ValueError(f"foureyes sets {' and '.join(taken)} itself; remove that")
        return fields


class Weather(Section):
    provider: Annotated[Literal["openweather", "open-meteo"], AnyCase] | None = None
    base_url: Annotated[Word, AfterValidator(_web_address)] | None = None
    database: Word | None = None


class Search(Section):
    base_url: Annotated[Word, AfterValidator(_web_address)] | None = None


class Database(Section):
    url: DatabaseUrl
    users: Users
    read_url: DatabaseUrl | None = None
    channels: Channels | None = None
    approvals_channel: Channel | None = None
    masked: Annotated[tuple[Annotated[Word, AfterValidator(_masked_column)], ...], Listed] = ()
    unmasked: Annotated[tuple[Annotated[Word, AfterValidator(_masked_column)], ...], Listed] = ()
    share_rows: bool = True
    notes: Annotated[tuple[str, ...], BeforeValidator(lambda value: [value] if isinstance(value, str) else value)] = ()
    rehearse: Literal["ask", "always", "never"] = "ask"
    connections: int = Field(default=_DEFAULT_LIMITS.connections, ge=2)
    replica_urls: Annotated[tuple[DatabaseUrl, ...], Listed] = ()
    max_lag: Duration = timedelta(seconds=_DEFAULT_LIMITS.max_lag)


class Rollout(Section):
    stages: Annotated[tuple[Annotated[Words, Field(min_length=1)], ...], Listed] = Field(min_length=1)
    approvals_channel: Channel | None = None


class Sql(Section):
    max_rows: PositiveInt = _DEFAULT_LIMITS.max_rows
    max_bytes: PositiveInt = _DEFAULT_LIMITS.max_bytes
    preview_rows: PositiveInt = _DEFAULT_LIMITS.preview_rows
    read_timeout: Duration = timedelta(seconds=_DEFAULT_LIMITS.read_timeout)
    lock_timeout: Duration = timedelta(seconds=_DEFAULT_LIMITS.lock_timeout)
    write_timeout: Duration = timedelta(seconds=_DEFAULT_LIMITS.write_timeout)
    long_timeout: Duration = timedelta(seconds=_DEFAULT_LIMITS.long_timeout)
    retry_for: Duration = timedelta(seconds=30)


class Review(Section):
    consent: bool = False
    draft_channels: Channels = ()
    held_phrases: Words = ()


class Tools(Section):
    modules: Words = ()
    disabled: Words = ()
    read_only: Words = ()
    users: dict[str, Users] = Field(default_factory=dict)

    @field_validator("modules")
    @classmethod
    def _locate_files(cls, modules: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        return tuple(str(_beside_settings(name, info)) if name.endswith(".py") else name for name in modules)


class SavedRunbook(Runbook):
    users: Users | None = None


class Limits(Section):
    message_characters: PositiveInt = 20_000
    queued_per_person: PositiveInt = 500
    model_calls_per_hour: PositiveInt = 5000
    api_calls_per_minute: PositiveInt = 600


class Retention(Section):
    conversations: DurationOrNever = timedelta(days=90)
    jobs: Duration = timedelta(days=3)
    undo: DurationOrNever = timedelta(days=30)

    @field_validator("jobs")
    @classmethod
    def _outlasts_redelivery(cls, length: timedelta) -> timedelta:
        if length < timedelta(hours=25):
            raise ValueError('Slack may resend an event for a day, and finished jobs spot that; use "25h" or more')
        return length


class Log(Section):
    level: Annotated[Literal["debug", "info", "warning", "error"], AnyCase] = "info"
    format: Annotated[Literal["json", "text"], AnyCase] = "json"


@dataclass(frozen=True)
class Secrets:
    """What comes from the environment only. Each field is its variable's name in lower case."""

    slack_bot_token: str | None = field(default=None, repr=False)
    slack_app_token: str | None = field(default=None, repr=False)
    slack_signing_secret: str | None = field(default=None, repr=False)
    deepseek_api_key: str | None = field(default=None, repr=False)
    openweather_api_key: str | None = field(default=None, repr=False)
    slack_api_url: str | None = None
    deepseek_api_base: str | None = field(default=None, repr=False)
    tavily_api_key: str | None = field(default=None, repr=False)


class Settings(Section):
    model_config = ConfigDict(validate_default=True)

    approvals: Policy
    state: State = Field(default={})  # type: ignore[assignment]
    server: Server = Server()
    slack: Slack = Slack()
    api: Api = Api()
    model: Model = Model()
    weather: Weather = Weather()
    search: Search = Search()
    databases: dict[Name, Database] = Field(default_factory=dict)
    rollouts: dict[Name, Rollout] = Field(default_factory=dict)
    sql: Sql = Sql()
    review: Review = Review()
    tools: Tools = Tools()
    mcp_servers: dict[ServerName, McpServer] = Field(default_factory=dict)
    runbooks: dict[Name, SavedRunbook] = Field(default_factory=dict)
    limits: Limits = Limits()
    retention: Retention = Retention()
    log: Log = Log()

    def passwords(self) -> Iterator[str]:
        yield from (url.password for url in self.urls() if url.password)
        for server in filter(None, (self.state.checkpoints, self.state.previous_checkpoints)):
            yield from server.passwords

    def urls(self) -> Iterator[URL]:
        yield self.state.url
        for database in self.databases.values():
            yield from filter(None, (database.url, database.read_url, *database.replica_urls))
