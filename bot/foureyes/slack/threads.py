"""Where in Slack something was said, and by whom."""

from typing import Self

from pydantic import BaseModel

from foureyes.approvals.request import Origin


class SlackThread(BaseModel, frozen=True):
    team: str
    channel: str
    thread: str

    @classmethod
    def of(cls, origin: Origin) -> Self:
        team, channel, thread = origin.id.split(":", 2)
        return cls(team=team, channel=channel, thread=thread)

    @property
    def origin(self) -> Origin:
        return Origin(id=f"{self.team}:{self.channel}:{self.thread}", channel=self.channel, private=self.direct)

    @property
    def direct(self) -> bool:
        return self.channel.startswith("D")


class Asker(BaseModel, frozen=True):
    """Someone who can be answered privately."""

    user: str
    channel: str
    thread: str | None = None
    response_url: str | None = None


def thread_of(origin: Origin) -> SlackThread | None:
    return SlackThread.of(origin) if origin.kind == "thread" else None
