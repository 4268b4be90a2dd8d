"""The Home tab, kept up to date for those who have it open."""

import time
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

from pydantic import BaseModel
from sqlalchemy import bindparam, select

from foureyes.approvals.people import NotAllowed
from foureyes.common.digests import digest_of
from foureyes.runtime.jobs import Jobs, fresh_id
from foureyes.slack import pending
from foureyes.slack.api import SlackRefused
from foureyes.slack.controls import Controls
from foureyes.slack.directory import Directory
from foureyes.slack.posting import Poster
from foureyes.slack.work import RefreshHomes
from foureyes.storage.store import Store
from foureyes.storage.tables import home_viewers

# Slack says when Home is opened, and seldom when it is left.
_OPEN_FOR_SECONDS = 8 * 3600
# A job's time can be rounded to the second, and comes from another clock.
_CLOCK_MARGIN = 3
_VIEWERS = select(home_viewers).where(home_viewers.c.opened_at > bindparam("since"))


class _Viewer(BaseModel):
    """Stored as JSON, so a new field needs a default."""

    opened_at: float
    pages: dict[str, int] = {}
    """How many times More was pressed under each list."""
    drawn_at: float = 0
    digest: str = ""


@dataclass(frozen=True)
class Homes:
    """Its jobs share one queue key, so that an older view never covers a newer one."""

    store: Store
    controls: Controls
    directory: Directory
    jobs: Jobs

    def open(self, user: str, more: str | None) -> None:
        pages = self._viewers().get(user, _Viewer(opened_at=0)).pages if more else {}
        if more:
            pages[more] = pages.get(more, 0) + 1
        viewer = _Viewer(opened_at=time.time(), pages=pages)
        # First, so that a change made while this is drawn brings a refresh.
        self._save(user, viewer)
        self._publish(user, viewer)

    def leave(self, user: str) -> None:
        with self.store.write() as connection:
            connection.execute(home_viewers.delete().filter_by(person=user))

    def note_change(self) -> None:
        if self._viewers():
            self.jobs.add(fresh_id("homes"), RefreshHomes())

    def refresh(self, poster: Poster) -> None:
        for user, viewer in self._viewers().items():
            # An earlier job of a burst has shown this change already.
            if viewer.drawn_at <= poster.since + _CLOCK_MARGIN:
                with suppress(SlackRefused):
                    poster.patiently(partial(self._publish, user, viewer))

    def _viewers(self) -> dict[str, _Viewer]:
        with self.store.read() as connection:
            rows = connection.execute(_VIEWERS, {"since": time.time() - _OPEN_FOR_SECONDS}).all()
        return {row.person: _Viewer.model_validate_json(row.body) for row in rows}

    def _publish(self, user: str, viewer: _Viewer) -> None:
        began, listing = time.time(), None
        with suppress(NotAllowed):
            self.directory.require_member(user)
            listing = self.controls.listing(user)
        view = pending.home(listing, viewer.pages, self.controls.settings.slack.command)
        digest = digest_of(view)
        if digest != viewer.digest:
            self.directory.api.call("views.publish", user_id=user, view=view)
        self._save(user, viewer.model_copy(update={"drawn_at": began, "digest": digest}))

    def _save(self, user: str, viewer: _Viewer) -> None:
        values = {"opened_at": viewer.opened_at, "body": viewer.model_dump_json()}
        with self.store.write() as connection:
            insert = self.store.upsert(home_viewers).values(person=user, **values)
            connection.execute(insert.on_conflict_do_update(index_elements=["person"], set_=values))
