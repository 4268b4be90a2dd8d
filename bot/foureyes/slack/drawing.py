"""Making Slack show a request as it is stored now."""

import threading
from collections.abc import Callable
from dataclasses import replace
from functools import partial

from foureyes.approvals import quorum
from foureyes.approvals.office import Office
from foureyes.approvals.request import Copy, Request
from foureyes.runtime.work import Asker
from foureyes.slack import blocks, cards
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.posting import TOO_BIG, Poster
from foureyes.slack.standing import Scene
from foureyes.storage import fence
from foureyes.storage.store import riding_out_outages
from foureyes_tools import Preview


class Drawer:
    """One job's drawing. A card is always drawn from the store, never from what Slack echoes back."""

    def __init__(self, office: Office, poster: Poster) -> None:
        self._office = office
        self._poster = poster
        self._drawn: dict[int, Request] = {}
        self._lock = threading.Lock()

    def draw(self, request_id: int, *, again: bool = False) -> Request:
        """Draws until the request holds still, so that a slow drawing cannot cover a newer one."""
        ledger = self._office.ledger
        with self._lock:
            while True:
                with ledger.read() as reader:
                    drawn = None if again else self._drawn.get(request_id)
                    if drawn and drawn.version == reader.version(request_id):
                        return drawn
                    request, preview = reader.with_preview(request_id)
                    frozen = request.status == "pending" and reader.frozen_by() is not None
                fence.note_drawn(request_id)
                self._show(request, preview, self._scene(request, frozen))
                self._drawn[request_id], again = request, False

    def chase(self, request: Request) -> None:
        waiting = [name for name in self._scene(request, False).terms.approvers if name not in quorum.voters(request)]
        self._call(request, "chase", f"still waits, and expires {blocks.when(request.expires_at or 0)}", waiting)

    def _scene(self, request: Request, frozen: bool) -> Scene:
        office = self._office
        terms = quorum.terms_for(office.policy, request) if request.status == "pending" else request.terms
        workspace = self._poster.directory.workspace
        return Scene(workspace, terms, office.ledger.clock(), office.undo_for, frozen, office.policy.self_approval)

    def _show(self, request: Request, preview: Preview, scene: Scene) -> None:
        before, announced, told = list(request.copies), False, False
        try:
            announced = self._show_cards(request, preview, scene)
            told = self._tell_editor(request)
        finally:
            # Even if Slack failed halfway, as a copy that nobody knows of would never be updated.
            if announced or told or request.copies != before:
                self._note(request, before, announced, told)

    def _show_cards(self, request: Request, preview: Preview, scene: Scene) -> bool:
        """Returns whether it announced a revision."""
        channel, thread = self._card_place(request)
        had_card = any(copy.channel == channel for copy in request.copies)
        unremarkable = request.terms.automatic and request.facts.risk == "low" and request.purpose == "call"
        try:
            card = self._put_card(request, partial(cards.stub if unremarkable else cards.card, request, preview, scene))
        except SlackRefused as refusal:
            if channel == request.place.channel:
                raise
            self._cannot_reach(request, refusal)
            return False
        ts = next((copy.ts for copy in request.copies if copy.channel == channel), None)
        if channel != request.place.channel:
            link = scene.workspace.link(channel, ts) if ts else None
            stub = cards.stub(request, preview, replace(scene, card_link=link))
            self._put(request, request.place.channel, request.place.thread, stub)
            if request.announced < request.revision:
                self._poster.attach(request.place.channel, request.place.thread, f"{request.key}/stub", stub)
        announcing = ts is not None and request.announced < request.revision and request.status != "revising"
        if announcing:
            self._poster.attach(channel, thread or str(ts), f"{request.key}/{request.revision}", card)
            if had_card and request.status == "pending" and not request.for_requester:
                why = "was edited, and needs new votes" if request.asks_again is None else "asks again"
                self._call(request, "revision", why, scene.terms.approvers)
        return announcing

    def _card_place(self, request: Request) -> tuple[str, str | None]:
        if request.private:
            return self._poster.directory.dm(request.requester), None
        return (request.away, None) if request.away else (request.place.channel, request.place.thread)

    def _put_card(self, request: Request, render: Callable[..., Post]) -> Post:
        try:
            return self._put(request, *self._card_place(request), render())
        except SlackRefused as refusal:
            if refusal.code not in TOO_BIG:
                raise
            request.announced = 0
            return self._put(request, *self._card_place(request), render(lean=True))

    def _put(self, request: Request, channel: str, thread: str | None, post: Post) -> Post:
        key = request.key
        for copy in [copy for copy in request.copies if copy.channel == channel]:
            try:
                self._poster.update(channel, copy.ts, post)
            except SlackRefused as refusal:
                # It was deleted, or the workspace no longer lets it be edited, so it is posted again.
                if refusal.code not in ("message_not_found", "edit_window_closed", "cant_update_message"):
                    raise
                request.copies.remove(copy)
                key = f"{request.key}/after/{copy.ts}"
        if not any(copy.channel == channel for copy in request.copies):
            request.copies.append(Copy(channel=channel, ts=self._poster.post(channel, thread, key, post)))
        return post

    def _call(self, request: Request, occasion: str, news: str, people: list[str]) -> None:
        """An edited message notifies nobody, so this is a reply under the card."""
        channel, thread = self._card_place(request)
        under = thread or next((copy.ts for copy in request.copies if copy.channel == channel), None)
        text = f"Request {request.id} {news}. {blocks.mentions(people)}"
        key = f"{request.key}/{request.revision}/{occasion}"
        self._poster.post(channel, under, key, Post(text, [blocks.context(text)]))

    def _tell_editor(self, request: Request) -> bool:
        edit = request.edit
        if not edit or not edit.problem:
            return False
        changed = [str(value) for name, value in edit.arguments.items() if value != request.arguments.get(name)]
        typed = blocks.rich(blocks.words("You wrote:"), blocks.code(blocks.clip("\n".join(changed), 3000)))
        text = f"Your edit was not taken, and request {request.id} stays at revision {request.revision}. {edit.problem}"
        thread = request.place.thread if edit.channel == request.place.channel else None
        asker = Asker(user=edit.by, channel=edit.channel, thread=thread)
        self._poster.tell(asker, f"{request.key}/{request.version}/edit", blocks.notice(text, (), typed))
        return True

    @riding_out_outages
    def _note(self, drawn: Request, before: list[Copy], announced: bool, told: bool) -> None:
        # Not fenced: a card posted by a replica that has lost its job must be kept up to date too.
        with self._office.ledger.change(fenced=False) as transaction:
            request = transaction.get(drawn.id)
            gone = set(before) - set(drawn.copies)
            request.copies = [copy for copy in dict.fromkeys([*request.copies, *drawn.copies]) if copy not in gone]
            if announced:
                request.announced = max(request.announced, drawn.revision)
            if told and request.edit == drawn.edit:
                request.edit = None
            transaction.save(request, visible=False)

    def _cannot_reach(self, drawn: Request, refusal: SlackRefused) -> None:
        with self._office.ledger.change() as transaction:
            request = transaction.get(drawn.id)
            if request.private or request.guarded_rows:
                raise refusal
            request.away = None
            if request.status != "pending":
                transaction.save(request)
                return
            fix = "Invite foureyes to the approvals channel, or correct approvals.channel, and ask again."
            transaction.end(request, "failed", outcome=f"Its card could not be posted ({refusal.code}). {fix}")
