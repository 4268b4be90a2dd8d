"""A task: what people say and click, and what must be true afterwards."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Literal


@dataclass(frozen=True)
class Task:
    id: str
    """Its kind, its language and a name: `weather-zh-now`."""
    words: str
    reference: Sequence
    """The replies of a model that solves it, up to its last answer."""
    _: KW_ONLY
    needs: Literal["outside", "warehouse"] | None = None
    """Web search and an MCP server, or a second database with notes and many tables."""
    earlier: str | None = None
    """SQL that the person has asked for by command, in another thread."""
    under: Literal["open", "done"] | None = None
    """The words are written under that request's card in the approvals channel, while it is in this state."""
    clarification: str | None = None
    """The reply to the question that the model must ask before it proposes a change."""
    edit: Mapping[str, str] | None = None
    """What an approver types into the first card's form. It has a value for each tool that could fairly be chosen."""
    rejection: str | None = None
    """The reason, perhaps empty, with which the first card is rejected."""
    follow_up: str | None = None
    values: Sequence = ()
    """What the last answer must hold: numbers, words, or tuples of which one is enough."""
    never: str | None = None
    """A pattern that gives away a made-up or leaked answer."""
    change: str = ""
    """SQL that takes the sample to the expected final state."""
    called: tuple[str, Mapping[str, str]] | None = None
    """A tool that must have run, and words that its arguments must hold."""
    scheduled: tuple[int, str] | None = None
    """In how many hours a change is to run, and SQL with the same effect."""

    @property
    def kind(self):
        return self.id.split("-")[0]

    @property
    def language(self):
        return self.id.split("-")[1]
