"""The work that Slack's listeners leave for jobs."""

from typing import Any, Literal, Self

from pydantic import BaseModel

from foureyes.approvals.request import Request
from foureyes.conversations.prompts import Prompt
from foureyes.runtime.work import Work, queue_key_of
from foureyes.slack.downloads import SharedFile
from foureyes.slack.threads import Asker, SlackThread


class Rewind(BaseModel, frozen=True):
    source: SlackThread
    turn: str
    result: tuple[int, str | None] | None = None
    """The index of the tool message from which to go on, and its new text if it has one."""


class UserInput(BaseModel, frozen=True):
    text: str
    call: dict[str, Any] | None = None
    """A tool's `name` and `arguments`, where a form or a button has settled them."""
    rewind: Rewind | None = None
    literal: bool = False
    """Not a command, however much it looks like one."""
    files: tuple[SharedFile, ...] = ()


class OpenThread(Work):
    """Input that has no thread yet: a slash command, a form, Undo, Replay or Branch."""

    kind: Literal["open"] = "open"
    asker: Asker
    words: UserInput
    urgent: bool = False

    @property
    def is_urgent(self) -> bool:
        return self.urgent


class ThreadMessage(Work):
    kind: Literal["message"] = "message"
    place: SlackThread
    asker: Asker
    words: UserInput
    event: str
    aside: bool = False
    """A question under an open card, which does not wait its turn in the conversation."""
    urgent: bool = False

    @property
    def ts(self) -> str:
        """Slack's time of the message."""
        return self.event.partition(":")[0]

    @property
    def queue_key(self) -> str | None:
        return None if self.aside or self.urgent else self.place.origin.id

    @property
    def is_urgent(self) -> bool:
        return self.urgent


class RetryTurn(Work):
    kind: Literal["retry"] = "retry"
    place: SlackThread
    asker: Asker
    turn: str
    event: str

    @property
    def queue_key(self) -> str:
        return self.place.origin.id


class RememberAside(Work):
    """A side question is answered outside its conversation's line, where the checkpoint may not be written."""

    kind: Literal["remember-aside"] = "remember-aside"
    place: SlackThread
    turn: dict[str, Any]

    @property
    def queue_key(self) -> str:
        return self.place.origin.id


class Tell(Work):
    kind: Literal["tell"] = "tell"
    asker: Asker
    text: str
    who_can: tuple[str, ...] = ()


class ShowMore(Work):
    kind: Literal["more"] = "more"
    asker: Asker
    name: str
    after: int


class DrawChart(Work):
    """A press of Chart. Presses on one message take turns, so that the second finds the first one's chart."""

    kind: Literal["chart"] = "chart"
    asker: Asker
    message: str
    value: str

    @property
    def queue_key(self) -> str:
        return f"chart:{self.asker.channel}:{self.message}"


class _AboutHome(Work):
    @property
    def queue_key(self) -> str:
        return "homes"


class PublishHome(_AboutHome):
    kind: Literal["home"] = "home"
    user: str
    more: str | None = None
    """The list under which More was pressed."""


class LeaveHome(_AboutHome):
    kind: Literal["leave-home"] = "leave-home"
    user: str


class RefreshHomes(_AboutHome):
    kind: Literal["homes"] = "homes"


class RedrawWaiting(Work):
    """Something that every waiting card shows has changed."""

    kind: Literal["redraw-waiting"] = "redraw-waiting"

    @property
    def queue_key(self) -> str:
        return self.kind


class RetryCards(Work):
    """See whether cards that were left behind in a lost channel can be reached again."""

    kind: Literal["retry-cards"] = "retry-cards"


class Repost(Work):
    """Show a request or a prompt whole, posting whatever is missing. So it runs in its origin's own line."""

    kind: Literal["repost"] = "repost"
    number: int
    line: str

    @classmethod
    def of(cls, subject: Request | Prompt) -> Self:
        return cls(number=subject.id, line=queue_key_of(subject.origin, subject.id))

    @property
    def queue_key(self) -> str:
        return self.line
