"""Telling a command from a sentence that merely starts with the same word."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from foureyes.approvals import undoing
from foureyes.approvals.access import Rollout
from foureyes.approvals.decisions import IN_BATCHES
from foureyes.settings.loading import did_you_mean
from foureyes.slack import past_changes, token_commands
from foureyes.slack.fields import fields_of, read_all
from foureyes.slack.token_commands import TokenCommand
from foureyes_tools import Tool, ToolError
from foureyes_tools.contract import given
from foureyes_tools.sql.target import Target
from foureyes_tools.sql.tools import tool_for

_BARE = re.compile(
    r"(help|pending|history|freeze|unfreeze|step on|step off|cancel|undo)(?: (?:request )?#?(\d{1,18}))?"
)
_SQL_START = re.compile(
    r"[`(]|/\*|--|(?:select|with|insert|update|delete|replace|merge|show(?!\s+(?:me|us)\b)|explain|describe|desc|create|"
    r"alter|drop|truncate|rename|grant|revoke|set|call|analyze|optimize|vacuum|reindex|pragma|values|table|begin|start|"
    r"commit|rollback|kill|flush|lock|unlock|use|copy|load|check|checksum|repair|refresh|comment|attach|do)\b|(?-i:[A-Z]{4,}\b)",
    re.IGNORECASE,
)
_READ_START = re.compile(r"\W*(select|with|show|explain|desc|describe|values|table)\b", re.IGNORECASE)
_SENTENCE = re.compile(
    r"[?？]|[的吗呢存删]|怎么|如何|(?i:\b(?:today|tomorrow|now|save|store|please|then|delete|vs|forecast|report)\b)|"
    r"\b(?:in|is|for|at|to|and|or|was|will|of|it|like|looks|data|table|rows?|here|there|this|that|has|seems)\b"
)
_JOINS_A_NAME = re.compile(r"(?<=[^\W\d]) (?:of|on|in|at)(?: the)? (?=[A-Z])")
_PROSE = re.compile(r"^[^'\"`=*(]*(?:\b(?:how|we|the|me|my|our|please)\b[^'\"`=*(]*|\?)$")
_QUOTED = r"""(?:"([^"]*)"|'([^']*)'|[“”]([^“”]*)[“”]|[‘’]([^‘’]*)[‘’])"""
_KEEP_FIRST = re.compile(r"""(?i)((?:`?\w+`?:?\s+)??)keep\s*=\s*["'“‘]?(\w+)["'”’]?,?(?:\s+|$)""")
_KEEP_LAST = re.compile(r"(?i)\skeep=nothing$")
_KEEP_COLUMN = r"""keep\s*=(?!\s*["'“‘]?(?i:undo|nothing)\b)"""
_PLACE_WORDS = 5


@dataclass(frozen=True)
class Control:
    """A command that the bot answers itself."""

    word: str
    request: int | None = None


@dataclass(frozen=True)
class Invocation:
    """A tool call without the model."""

    name: str
    arguments: dict[str, Any]


@dataclass(frozen=True)
class Form:
    tool: Tool


@dataclass(frozen=True)
class Mistake:
    text: str


Command = Control | Invocation | Form | Mistake | TokenCommand


@dataclass(frozen=True)
class Parser:
    tools: Mapping[str, Tool]
    targets: Mapping[str, Target]
    may_connect: bool = False
    """Whether it may ask a database if a function writes. A listener has no time for that."""
    rollouts: Mapping[str, Rollout] = field(default_factory=dict)

    def parse(self, text: str) -> Command | None:
        """None for a sentence."""
        text = text.strip().lstrip("\u200b\ufeff")
        if not text:
            return Control("help")
        # A command copied from `help` keeps its backticks.
        if whole := re.fullmatch(r"(`+)\s*(\w[^`]*?)\s*\1", text):
            text = whole[2]
        if bare := _BARE.fullmatch(" ".join(text.lower().rstrip(".!?。！？").split())):
            number = int(bare[2]) if bare[2] else None
            if bare[1] == "undo" and number is not None:
                return Invocation(undoing.TOOL, {"request": number})
            return Control(bare[1], number) if number is None or bare[1] == "cancel" else None
        if about_tokens := token_commands.parse(text):
            return about_tokens
        word, rest = _first_word(text)
        readers = {"weather": self._weather, "sql": self._sql, "batch": self._batch, "call": self._call}
        readers |= {"changes": self._changes}
        return readers[word.lower()](rest) if word.lower() in readers else None

    def _weather(self, place: str) -> Command | None:
        if not place:
            return Mistake("Name a place, as in `weather Beijing`.")
        # Only lower-case words give a sentence away, because "IN" and "OR" are states.
        wordy = _SENTENCE.search(_JOINS_A_NAME.sub(" ", place)) or len(place.split()) > _PLACE_WORDS
        return None if wordy else Invocation("get_weather", {"location": place})

    def _sql(self, rest: str) -> Command | None:
        rest, keep = _without_keep(rest)
        command = self._statement(rest)
        if keep is None or not isinstance(command, Invocation):
            return command
        # Also for a read, which would show the rows: the change tool turns it down.
        return Invocation("change_database", {**command.arguments, "keep": keep})

    def _statement(self, rest: str) -> Command | None:
        first, after = _first_word(rest)
        name = next(
            (each for each in (*self.targets, *self.rollouts) if each.lower() == first.lower().rstrip(":")), None
        )
        sql = after if name else rest
        if not name and _PROSE.match(sql):
            return None
        if not name and sql and not _SQL_START.match(sql):
            if not _SQL_START.match(after) or not re.search(r"\b(from|set|into|table)\b|\d", after, re.IGNORECASE):
                return None
            return Mistake(
                f"There is no database {first}, so nothing ran. {did_you_mean(first, [*self.targets, *self.rollouts])}"
            )
        if not self.targets:
            return Mistake("No database is configured, so nothing ran. Add one under `[databases]` in the settings.")
        if not sql:
            return Mistake("Give a statement, as in `sql SELECT count(*) FROM orders`.")
        if not name and len(self.targets) > 1:
            return Mistake(f"Name the database first, as in `sql <database> SELECT …`: {', '.join(self.targets)}.")
        if name and name in self.rollouts:
            return self._rollout(name, sql)
        target = self.targets[name or next(iter(self.targets))]
        tool = tool_for(target, sql, look_up=self.may_connect)
        return Invocation(tool, {"database": target.name, "sql": sql})

    def _batch(self, rest: str) -> Command | None:
        if not rest or rest.lower().rstrip(":") in map(str.lower, self.targets):
            return Mistake("Give a statement, as in `batch DELETE FROM events WHERE year < 2020`.")
        # "batch update the prices" and "batch delete old events" are sentences.
        if not re.search(r"(?is)\b(update\b.+\bset|delete\b.*\bfrom|into|select|table)\b", rest):
            return None
        command = self._sql(rest)
        if isinstance(command, Mistake):
            return Mistake(command.text.replace("`sql <database> SELECT", "`batch <database> DELETE"))
        return Invocation(IN_BATCHES, command.arguments) if isinstance(command, Invocation) else None

    def _changes(self, rest: str) -> Command | None:
        try:
            arguments = past_changes.arguments_of(rest, self.targets, self.rollouts)
        except ToolError as error:
            return Mistake(str(error))
        return Invocation("find_changes", arguments) if arguments else None

    def _rollout(self, name: str, sql: str) -> Command:
        first = self.targets[self.rollouts[name].stages[0][0]]
        if _READ_START.match(sql) and tool_for(first, sql, look_up=self.may_connect) == "query_database":
            return Mistake(f"{name} is a rollout, which is for changes. Read one database, as in `sql {first.name} …`.")
        return Invocation("change_database", {"database": name, "sql": sql})

    def _call(self, rest: str) -> Command | None:
        name, values = _first_word(rest)
        tool = self.tools.get(name) or self.tools.get(name.lower())
        if not name:
            return Mistake("Name a tool, as in `call get_weather location=Beijing`. `help` lists the tools.")
        if tool is None:
            if not re.match(r"\w+\s*=", values) and ("_" not in name or values):
                return None
            return Mistake(f"There is no tool {name}, so nothing ran. {did_you_mean(name, self.tools)}")
        if not values and fields_of(tool):
            return Form(tool)
        try:
            return Invocation(tool.name, given(read_all(tool, _assignments(tool, values))))
        except ToolError as error:
            return Mistake(str(error))


def _without_keep(text: str) -> tuple[str, str | None]:
    """`keep=…` may stand before or after the database's name, and `keep=nothing` after the statement."""
    if (first := _KEEP_FIRST.match(text)) and first[1].strip().lower() not in ("set", "select"):
        return first[1] + text[first.end() :], first[2]
    last = _KEEP_LAST.search(text)
    return (text[: last.start()].rstrip(), "nothing") if last else (text, None)


def _first_word(text: str) -> tuple[str, str]:
    found = re.match(r"(?:`(\w+)`|([^\s`]*))\s*(.*)", text.strip(), re.DOTALL)
    assert found is not None
    return found[1] or found[2], found[3]


def _assignments(tool: Tool, text: str) -> dict[str, str]:
    """A bare value runs to the next parameter's name, so `city_name=New York` needs no quotes."""
    names = "|".join(map(re.escape, fields_of(tool))) or "(?!)"
    # SQL holds "=" of its own. Anywhere else "word=" starts the next value, so that a misspelt name is caught.
    name = rf"(?:{names}|\w+)"
    following = names if "sql" in fields_of(tool) else name
    values, at = {}, 0
    while at < len(text):
        # `keep` is a likely name for a column too.
        next_name = rf"(?!{_KEEP_COLUMN})(?:{following})" if re.match(r"sql\s*=", text[at:]) else following
        pattern = rf"(?P<name>{name})\s*=(?:\s*{_QUOTED},?(?=\s+{name}\s*=|$)|(.*?),?(?=\s+(?:{next_name})\s*=|$))\s*"
        found = re.compile(pattern, re.DOTALL).match(text, at)
        if not found or found["name"] in values:
            usage = " ".join(f"{each}=…" for each in fields_of(tool))
            raise ToolError(f"Nothing ran. Give each value once, with its name: `call {tool.name} {usage}`.")
        *quoted, bare = found.groups()[1:]
        values[found["name"]] = next((each for each in quoted if each is not None), (bare or "").strip())
        at = found.end()
    return values
