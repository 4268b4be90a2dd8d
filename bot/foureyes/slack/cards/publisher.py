"""Making Slack show a request or a prompt as it is stored now."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial

from foureyes.approvals import quorum, runner
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes.conversations.prompts import Prompt, Prompts
from foureyes.slack import blocks
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.cards import prompts, requests
from foureyes.slack.cards.messages import CardMessage, CardMessages
from foureyes.slack.cards.status import CardContext
from foureyes.slack.posting import TOO_BIG, Poster
from foureyes.slack.threads import Asker, SlackThread, thread_of
from foureyes.storage import fence
from foureyes_tools import Preview

_NOT_EDITABLE = ("message_not_found", "edit_window_closed", "cant_update_message")


class CardPublisher:
    """One job's drawing. A card is always drawn from the store, never from what Slack echoes back.

    Only a job in the origin's own line `announces`: any other could attach a file or call people a second time.
    """

    def __init__(self, approvals: Approvals, prompts: Prompts, poster: Poster, *, announces: bool = True) -> None:
        self._approvals, self._prompts, self._poster, self._announces = approvals, prompts, poster, announces
        self._messages = CardMessages(approvals.requests.store)
        self._shown: dict[int, Request] = {}
        self._lock = threading.Lock()

    def has_shown(self, number: int) -> bool:
        return bool(self._messages.of([number]))

    def show(self, subject: Request | Prompt) -> Request | Prompt:
        return self.show_request(subject.id) if isinstance(subject, Request) else self.show_prompt(subject.id)

    def show_request(self, number: int, *, again: bool = False) -> Request:
        """Draws until the request holds still, so that a slow drawing cannot cover a newer one."""
        with self._lock:
            while True:
                with self._approvals.requests.read() as queries:
                    shown = None if again else self._shown.get(number)
                    if shown and shown.version == queries.version(number):
                        return shown
                    request, preview = queries.with_preview(number)
                    frozen = request.status == "pending" and queries.frozen_by() is not None
                with self._drawing(number) as drawing:
                    self._draw_request(drawing, request, preview, self._context(request, frozen))
                self._shown[number], again = request, False

    def show_prompt(self, number: int) -> Prompt:
        shown, workspace = None, self._poster.directory.workspace
        while (prompt := self._prompts.get(number)) != shown:
            home = SlackThread.of(prompt.origin)
            channel, thread = self._prompt_place(prompt)
            with self._drawing(number) as drawing:
                card = drawing.put_card(channel, thread, prompt.key, partial(prompts.card, prompt, workspace))
                if channel != home.channel:
                    drawing.put(home.channel, home.thread, prompt.key, prompts.stub(prompt, workspace))
                drawing.attach(channel, thread, f"revision/{prompt.revision}", prompt.key, card)
            shown = prompt
        return prompt

    def chase(self, subject: Request | Prompt) -> None:
        with self._drawing(subject.id) as drawing:
            if isinstance(subject, Prompt):
                place, number, expires_at = self._prompt_place(subject), subject.revision, subject.expires_at
                people = [subject.requester]
            else:
                revision = subject.revision
                place, number, expires_at = self._card_place(subject, drawing), revision.number, revision.expires_at
                people = [name for name in self._context(subject, False).terms.approvers if name not in revision.voters]
            news = f"still waits, and expires {blocks.when(expires_at or 0)}"
            drawing.call(*place, f"{subject.key}/{number}/chase", news, people)

    @contextmanager
    def _drawing(self, number: int) -> Iterator["_Drawing"]:
        fence.note_drawn(number)
        before = self._messages.of([number])
        drawing = _Drawing(self._poster, number, [each.model_copy(deep=True) for each in before], self._announces)
        try:
            yield drawing
        finally:
            # Even if Slack failed halfway, as a message that nobody knows of would never be updated.
            self._messages.replace(before, drawing.messages)

    def _context(self, request: Request, frozen: bool) -> CardContext:
        approvals, policy = self._approvals, self._approvals.policy
        terms = quorum.terms_for(policy, request) if request.status == "pending" else request.revision.terms
        workspace, now = self._poster.directory.workspace, approvals.requests.clock()
        return CardContext(workspace, terms, now, approvals.undo_for, frozen, policy.self_approval)

    def _prompt_place(self, prompt: Prompt) -> tuple[str, str | None]:
        home = SlackThread.of(prompt.origin)
        return (self._poster.directory.dm(prompt.requester), None) if prompt.private else (home.channel, home.thread)

    def _card_place(self, request: Request, drawing: "_Drawing") -> tuple[str, str | None]:
        home = thread_of(request.origin)
        if home and request.audience == "origin":
            return home.channel, home.thread
        # It stays where it is, even if the settings now name another channel.
        posted = (each.channel for each in drawing.messages if not home or each.channel != home.channel)
        return next(posted, self._approvals.approvals_channel(request.database)), None

    def _draw_request(self, drawing: "_Drawing", request: Request, preview: Preview, context: CardContext) -> None:
        home, revision = thread_of(request.origin), request.revision
        channel, thread = self._card_place(request, drawing)
        had_card = drawing.message_in(channel) is not None
        unremarkable = revision.terms.automatic and revision.facts.risk == "low"
        render = partial(requests.stub if unremarkable else requests.card, request, preview, context)
        try:
            card = drawing.put_card(channel, thread, request.key, render)
        except SlackRefused as refusal:
            if not home or thread or revision.restricted_rows:
                raise
            if request.status == "pending":
                fix = "Invite foureyes to the approvals channel, or correct approvals.channel, and ask again."
                runner.fail_undecided(
                    self._approvals, request.id, f"Its card could not be posted ({refusal.code}). {fix}"
                )
                return
            channel, thread = home.channel, home.thread
            card = drawing.put_card(channel, thread, request.key, render)
        occasion, message = f"revision/{revision.number}", drawing.message_in(channel)
        if home and message and channel != home.channel:
            elsewhere = replace(context, card_channel=channel, card_link=context.workspace.link(channel, message.ts))
            stub = requests.stub(request, preview, elsewhere)
            drawing.put(home.channel, home.thread, request.key, stub)
            drawing.attach(home.channel, home.thread, occasion, f"{request.key}/stub", stub)
        if request.status == "revising":
            return
        if drawing.is_new(channel, occasion) and had_card and request.status == "pending":
            why = "was edited, and needs new votes" if revision.asks_again is None else "asks again"
            drawing.call(channel, thread, f"{request.key}/{revision.number}/revision", why, context.terms.approvers)
        drawing.attach(channel, thread, occasion, request.key, card)
        self._tell_of_doubt(drawing, request, channel, thread)
        self._tell_of_failed_amendment(drawing, request, channel)

    def _tell_of_doubt(self, drawing: "_Drawing", request: Request, channel: str, thread: str | None) -> None:
        doubt, home = request.progress.doubt, thread_of(request.origin)
        if request.status != "unconfirmed" or not doubt or doubt.due:
            return
        occasion = f"unconfirmed/{request.revision.number}/{len(request.progress.steps)}"
        places = {channel: thread, **({home.channel: home.thread} if home else {})}
        for where, under in places.items():
            if drawing.is_new(where, occasion):
                news = "may or may not have run. I will say which as soon as its database answers"
                people = [request.requester, *request.revision.voters] if where == channel else [request.requester]
                drawing.call(where, under, f"{request.key}/{occasion}", news, people)
                drawing.note(where, occasion)

    def _tell_of_failed_amendment(self, drawing: "_Drawing", request: Request, channel: str) -> None:
        amendment, revision, home = request.amendment, request.revision, thread_of(request.origin)
        if not amendment or not amendment.problem or not drawing.is_new(channel, occasion := f"failed/{amendment.at}"):
            return
        changed = [str(value) for name, value in amendment.arguments.items() if value != revision.arguments.get(name)]
        typed = [blocks.rich(blocks.words("You wrote:"), blocks.code(blocks.clip("\n".join(changed), 3000)))]
        what = "Your edit was not taken" if amendment.kind == "edit" else "The rehearsal showed nothing"
        text = f"{what}, and request {request.id} stays at revision {revision.number}. {amendment.problem}"
        where = amendment.channel or channel
        asker = Asker(user=amendment.by, channel=where, thread=home.thread if home and home.channel == where else None)
        self._poster.tell(asker, f"{request.key}/{occasion}", blocks.notice(text, (), *(typed if changed else [])))
        drawing.note(channel, occasion)


class _Drawing:
    """The messages of one request or prompt, while they are brought up to date."""

    def __init__(self, poster: Poster, number: int, messages: list[CardMessage], announces: bool) -> None:
        self._poster, self._number, self._announces = poster, number, announces
        self.messages = messages
        self._lean = False

    def message_in(self, channel: str) -> CardMessage | None:
        return next((each for each in self.messages if each.channel == channel), None)

    def put_card(self, channel: str, thread: str | None, key: str, render: Callable[..., Post]) -> Post:
        try:
            return self.put(channel, thread, key, render())
        except SlackRefused as refusal:
            if refusal.code not in TOO_BIG:
                raise
            self._lean = True
            return self.put(channel, thread, key, render(lean=True))

    def put(self, channel: str, thread: str | None, key: str, post: Post) -> Post:
        lost = None
        for message in [each for each in self.messages if each.channel == channel]:
            try:
                self._poster.update(channel, message.ts, post)
            except SlackRefused as refusal:
                # It was deleted, or the workspace no longer lets it be edited, so it is posted again.
                if refusal.code not in _NOT_EDITABLE:
                    raise
                self.messages.remove(lost := message)
        if not self.message_in(channel) and (lost or self._announces):
            ts = self._poster.post(channel, thread, f"{key}/after/{lost.ts}" if lost else key, post)
            announced = lost.announced if lost else []
            self.messages.append(CardMessage(number=self._number, channel=channel, ts=ts, announced=announced))
        return post

    def is_new(self, channel: str, occasion: str) -> bool:
        here = [each for each in self.messages if each.channel == channel]
        return self._announces and bool(here) and not any(occasion in each.announced for each in here)

    def note(self, channel: str, *occasions: str) -> None:
        if message := self.message_in(channel):
            message.announced = list(dict.fromkeys([*message.announced, *occasions]))

    def attach(self, channel: str, thread: str | None, occasion: str, key: str, post: Post) -> None:
        """A lean card has files that the full one had not."""
        files = f"{occasion}/lean" if self._lean else occasion
        if (message := self.message_in(channel)) and self.is_new(channel, files):
            self._poster.attach(channel, thread or message.ts, f"{key}/{files}", post)
            self.note(channel, occasion, files)

    def call(self, channel: str, thread: str | None, key: str, news: str, people: list[str]) -> None:
        """An edited message notifies nobody, so this is a reply under the card."""
        message, text = self.message_in(channel), f"Request {self._number} {news}. {blocks.mentions(people)}"
        self._poster.post(channel, thread or (message.ts if message else None), key, Post(text, [blocks.context(text)]))
