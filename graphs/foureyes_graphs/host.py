"""What the graph needs from the program around it. A node may run again after a crash, and so may each of these."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from foureyes_graphs.masking import Masking
from foureyes_graphs.model import Reply
from foureyes_graphs.state import Message, Pause, Turn
from foureyes_tools import Tool


@dataclass(frozen=True)
class Options:
    max_steps: int = 12
    history_characters: int = 60_000
    reply_language: str | None = None
    held_phrases: Sequence[str] = ()
    consent: bool = False
    draft: bool = False
    aside: bool = False
    """A question under an open card: nothing may pause, so nothing may write."""


@dataclass(frozen=True)
class Briefing:
    """What one person may use here."""

    tools: Sequence[Tool]
    schemas: Mapping[str, str]


@dataclass(frozen=True)
class Checked:
    arguments: dict[str, Any]
    needs_request: bool
    sends_out: bool = False
    """Its arguments would leave the company."""
    with_files: bool = False
    """The conversation has attached files."""


@dataclass(frozen=True)
class Card:
    """A request, as the model may read it."""

    text: str
    database: str | None = None
    """Whose rows it may quote."""


class Host(Protocol):
    @property
    def options(self) -> Options: ...

    @property
    def masking(self) -> Masking: ...

    def briefing(self, user: str, questions: Sequence[str]) -> Briefing:
        """`questions` are the last ones, newest first. They choose the tables of a large schema."""

    def complete(self, user: str, messages: Sequence[Message], tools: Sequence[Mapping[str, Any]]) -> Reply:
        """Ask the model. Raises `ModelError`."""

    def check(self, turn: Turn, tool: str, arguments: Mapping[str, Any]) -> Checked:
        """Whether this person may make this call, and whether it must pause. Raises `ToolError`."""

    def read(self, key: str, turn: Turn, tool: str, arguments: Mapping[str, Any]) -> str:
        """Run a read, show people its result, and return the text for the model. Raises `ToolError`."""

    def propose(self, key: str, turn: Turn, pause: Pause) -> int:
        """Open the pause's request or prompt, and return its number. Raises `ToolError` if there is to be none."""

    def ended(self, key: str, request: int) -> None:
        """Tell the requester how a request ended, where no answer from the model will."""

    def news(self, request: int) -> str | None:
        """What has become of a request that went on without its conversation."""

    def cards(self, turn: Turn, consented: Sequence[str]) -> Sequence[Card]:
        """Those that the turn was asked under, as they are now."""

    def say(self, key: str, turn: Turn, text: str) -> None:
        """Show what the model said along with its calls."""

    def answer(self, key: str, turn: Turn, text: str) -> None: ...

    def problem(self, key: str, turn: Turn, error: Exception) -> None:
        """Show why a call did not run."""

    def fail(self, key: str, turn: Turn, text: str) -> None:
        """Show why the turn stopped, with a way to retry."""


@dataclass(frozen=True)
class Context:
    """What LangGraph hands to each node of one run."""

    host: Host
