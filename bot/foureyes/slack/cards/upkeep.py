"""Keeping cards true when something other than their request changes: a freeze, the settings, or Slack itself."""

import hashlib
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import select

from foureyes.approvals import masking
from foureyes.approvals.request import Request
from foureyes.conversations.service import Conversations
from foureyes.runtime.jobs import Jobs, fresh_id
from foureyes.slack.cards.messages import CardMessages
from foureyes.slack.chat import Chats
from foureyes.slack.posting import Poster
from foureyes.slack.work import RedrawWaiting, Repost, RetryCards
from foureyes.storage.tables import flags

EVERY_MINUTE = "* * * * *"
_DRAWN_UNDER = "cards_drawn_under"


@dataclass(frozen=True)
class CardUpkeep:
    conversations: Conversations
    chats: Chats
    jobs: Jobs

    def catch_up(self) -> None:
        """At start-up, when the settings may be new and a lost channel may have come back unheard."""
        approvals = self.conversations.approvals
        store = approvals.requests.store
        shown = [approvals.policy.model_dump_json(), approvals.masked, approvals.rehearse, approvals.undo_for]
        digest = hashlib.sha256(repr(shown).encode()).hexdigest()
        with approvals.requests.read() as queries:
            known = queries.connection.execute(select(flags.c.value).where(flags.c.name == _DRAWN_UNDER)).scalar()
            waiting = queries.with_status("pending", "scheduled", "frozen", limit=1)
        if known != digest:
            if waiting:
                self.jobs.add(fresh_id("waiting"), RedrawWaiting())
            with store.write() as connection:
                insert = store.upsert(flags).values(name=_DRAWN_UNDER, value=digest)
                connection.execute(insert.on_conflict_do_update(index_elements=["name"], set_={"value": digest}))
        if self._messages.left_behind():
            self.jobs.add(fresh_id("cards"), RetryCards())

    def redraw_waiting(self, poster: Poster) -> None:
        """One at a time, because Slack allows about one edit a second."""
        approvals, cards = self.conversations.approvals, self.chats.cards(poster, announces=False)
        with approvals.requests.read() as queries:
            waiting = queries.with_status("pending", "scheduled", "frozen")
        for request in waiting:
            if request.status == "pending" and masking.is_outdated(approvals, request):
                self._repost_later(request.id)
            else:
                poster.patiently(partial(cards.show_request, request.id))

    def retry(self, poster: Poster) -> None:
        for channel, numbers in self._messages.left_behind().items():
            for number in numbers if poster.directory.can_write(channel) else ():
                self._repost_later(number)

    def repost(self, number: int, poster: Poster) -> None:
        self._messages.forget_left_behind(number)
        if isinstance(subject := self.conversations.numbered(number), Request):
            masking.review(self.conversations.approvals, number)
        self.chats.cards(replace(poster, repeat=True)).show(subject)

    def _repost_later(self, number: int) -> None:
        self.jobs.add(fresh_id("repost"), Repost.of(self.conversations.numbered(number)))

    @property
    def _messages(self) -> CardMessages:
        return CardMessages(self.conversations.approvals.requests.store)
