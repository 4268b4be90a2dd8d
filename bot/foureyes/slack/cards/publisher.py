"""Making Slack show a request or a prompt as it is stored now."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial

from foureyes.approvals import decisions, freeze, masking, runner
from foureyes.approvals.queries import Queries
from foureyes.approvals.request import Request
from foureyes.approvals.service import Approvals
from foureyes.conversations.prompts import Prompt, Prompts
from foureyes.slack import blocks
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.cards import announcing, files, outcomes, prompts, requests, withdrawing
from foureyes.slack.cards.announcing import Home
from foureyes.slack.cards.context import CardContext
from foureyes.slack.cards.messages import CardMessages
from foureyes.slack.cards.writer import CardWriter
from foureyes.slack.posting import Poster
from foureyes.slack.threads import SlackThread, thread_of
from foureyes.storage import fence
from foureyes_tools import Outcome, Preview


class CardPublisher:
    """For one job. A card is always drawn from the store, never from what Slack echoes back.

    Only a job in the origin's own line `announces`: any other could attach a file or call people a second time.
    """

    def __init__(
        self, approvals: Approvals, prompts: Prompts, poster: Poster, on_change: Callable[[], None], *, announces: bool
    ) -> None:
        self._on_change = on_change
        self._approvals, self._prompts, self._poster, self._announces = approvals, prompts, poster, announces
        self._messages = CardMessages(approvals.requests.store)
        self._shown: dict[int, tuple[Request, bool]] = {}
        self._lock = threading.Lock()

    def has_shown(self, number: int) -> bool:
        return bool(self._messages.of([number]))

    def show(self, subject: Request | Prompt) -> Request | Prompt:
        return self.show_request(subject.id) if isinstance(subject, Request) else self.show_prompt(subject.id)

    def show_request(self, number: int, *, again: bool = False) -> Request:
        """Draws until the request holds still, so that a slow update cannot cover a newer one."""
        approvals = self._approvals
        with self._lock:
            while True:
                with approvals.requests.read() as queries:
                    shown, frozen = self._shown.get(number, (None, False))
                    same = (
                        shown
                        and shown.version == queries.version(number)
                        and frozen == self._freeze_applies(queries, shown)
                    )
                    if shown and same and not again:
                        return shown
                    request, preview = queries.with_preview(number)
                    frozen = self._freeze_applies(queries, request)
                    ran = queries.outcomes(number) if request.progress.steps and not request.is_open else {}
                self._draw_masked(request, preview, frozen, [outcome for _, outcome in sorted(ran.items())])
                self._shown[number], again = (request, frozen), False
                if not same:
                    self._on_change()

    def show_prompt(self, number: int) -> Prompt:
        shown, workspace = None, self._poster.directory.workspace
        while (prompt := self._prompts.get(number)) != shown:
            home = SlackThread.of(prompt.origin)
            channel, thread = self._prompt_place(prompt)
            with self._writer(number) as writer:
                card = writer.put_card(channel, thread, prompt.key, partial(prompts.card, prompt, workspace))
                if channel != home.channel:
                    writer.put(home.channel, home.thread, prompt.key, prompts.stub(prompt, workspace))
                writer.attach(channel, thread, f"revision/{prompt.revision}", prompt.key, card)
            shown = prompt
        self._on_change()
        return prompt

    def find_copies(self, subject: Request | Prompt) -> None:
        """They are kept up to date from then on."""
        home = thread_of(subject.origin)
        with self._writer(subject.id) as writer:
            for channel in {each.channel for each in writer.messages}:
                writer.find_copies(channel, home.thread if home and home.channel == channel else None, subject.key)

    def chase(self, subject: Request | Prompt) -> None:
        with self._writer(subject.id) as writer:
            if isinstance(subject, Prompt):
                place, number, expires_at = self._prompt_place(subject), subject.revision, subject.expires_at
                people = [subject.requester]
            else:
                revision = subject.revision
                place, number, expires_at = self._card_place(subject, writer), revision.number, revision.expires_at
                people = [name for name in self._context(subject).terms.approvers if name not in revision.voters]
            news = f"still waits, and expires {blocks.when(expires_at or 0)}"
            writer.call(*place, f"{subject.key}/{number}/chase", news, people)

    @contextmanager
    def _writer(self, number: int) -> Iterator[CardWriter]:
        fence.note_drawn(number)
        before = self._messages.of([number])
        writer = CardWriter(self._poster, number, [each.model_copy(deep=True) for each in before], self._announces)
        try:
            yield writer
        finally:
            # Even if Slack failed halfway, as a message that nobody knows of would never be updated.
            self._messages.replace(before, writer.messages)
            for channel in writer.unreachable:
                self._messages.note_left_behind(number, channel)

    def _context(self, request: Request) -> CardContext:
        return CardContext.of(self._approvals, request, self._poster.directory.workspace)

    def _prompt_place(self, prompt: Prompt) -> tuple[str, str | None]:
        home = SlackThread.of(prompt.origin)
        return (self._poster.directory.dm(prompt.requester), None) if prompt.private else (home.channel, home.thread)

    def _home(self, request: Request) -> Home | None:
        """None for a token whose owner can no longer be sent a direct message."""
        if place := thread_of(request.origin):
            return Home(place.channel, place.thread)
        with suppress(SlackRefused):
            return Home(self._poster.directory.dm(request.requester), None)
        return None

    def _card_place(self, request: Request, writer: CardWriter) -> tuple[str, str | None]:
        home = self._home(request)
        if home and home.thread and request.audience == "origin":
            return home.channel, home.thread
        # It stays where it is, even if the settings now name another channel.
        posted = (each.channel for each in writer.messages if not home or each.channel != home.channel)
        return next(posted, self._approvals.approvals_channel(request.database)), None

    def _freeze_applies(self, queries: Queries, request: Request) -> bool:
        """Whether a freeze would hold it if it were approved now."""
        return request.status == "pending" and freeze.stops(self._approvals, queries, request)

    def _draw_masked(self, request: Request, preview: Preview, frozen: bool, ran: Sequence[Outcome]) -> None:
        if masking.may_reveal(self._approvals, request):
            (request, preview), ran = masking.without_rows(request, preview), ()
        rehearsable = not frozen and self._approvals.may_rehearse(request, preview)
        batchable = decisions.may_run_in_batches(self._approvals, request, preview)
        context = replace(
            self._context(request), frozen=frozen, rehearsable=rehearsable, batchable=batchable, outcomes=ran
        )
        with self._writer(request.id) as writer:
            self._draw_request(writer, request, preview, replace(context, breakable=context.breakable and not frozen))

    def _draw_request(self, writer: CardWriter, request: Request, preview: Preview, context: CardContext) -> None:
        home, revision = self._home(request), request.revision
        earlier = list(writer.messages)
        if not (placed := self._put_card(writer, request, preview, context)):
            return
        channel, thread, card = placed
        message = writer.message_in(channel)
        if home and message and channel != home.channel:
            elsewhere = replace(context, card_channel=channel, card_link=context.workspace.link(channel, message.ts))
            with writer.if_reachable(home.channel):
                stub = writer.put(home.channel, home.thread, request.key, requests.stub(request, preview, elsewhere))
                _attach(writer, request, home.channel, home.thread, f"{request.key}/stub", stub)
        if request.status == "revising":
            return
        is_news = writer.is_new(channel, f"revision/{revision.number}") and revision.number > 1
        if is_news and message in earlier and request.status == "pending":
            why = _why_revised(request, preview)
            writer.call(channel, thread, f"{request.key}/{revision.number}/revision", why, context.terms.approvers)
        withdrawing.withdraw_files(self._poster, writer, request, channel, thread)
        _attach(writer, request, channel, thread, request.key, card)
        files.attach(writer, self._approvals.requests.store, request, preview, channel, thread)
        announcing.tell_news(self._poster, writer, request, channel, thread, home)

    def _put_card(
        self, writer: CardWriter, request: Request, preview: Preview, context: CardContext
    ) -> tuple[str, str | None, Post] | None:
        """Where the card is and what it holds, or None if it has no place."""
        home, revision = self._home(request), request.revision
        channel, thread = self._card_place(request, writer)
        unremarkable = revision.terms.automatic and revision.facts.risk == "low"
        render = partial(requests.stub if unremarkable else requests.card, request, preview, context)
        try:
            return channel, thread, writer.put_card(channel, thread, request.key, render)
        except SlackRefused as refusal:
            has_another_place = home and not thread and not revision.restricted_rows
            if request.status == "pending" and has_another_place:
                fix = "Invite foureyes to the approvals channel, or correct approvals.channel, and ask again."
                why = f"Its card could not be posted ({refusal.code}). {fix}"
                runner.fail_undecided(self._approvals, request.id, why)
                return None
            if request.status == "pending" or not (has_another_place or refusal.is_about_the_place):
                raise
        if home and has_another_place:
            with writer.if_reachable(home.channel):
                return home.channel, home.thread, writer.put_card(home.channel, home.thread, request.key, render)
        writer.unreachable.add(channel)
        return None


def _why_revised(request: Request, preview: Preview) -> str:
    revision = request.revision
    if revision.asks_again is not None:
        return "was rehearsed, and needs new votes" if preview.rehearsed else "asks again"
    # Either an edit or Run in batches made it, and a stored revision does not say which came last.
    if request.tool == decisions.IN_BATCHES:
        return f"is now to run in batches{' as edited' if revision.edited_by else ''}, and needs new votes"
    return "was edited, and needs new votes"


def _attach(writer: CardWriter, request: Request, channel: str, thread: str | None, key: str, post: Post) -> None:
    """A revision's files go with its first card, and those of what it did with its last."""
    late = [file for file in post.files if outcomes.FILE_MARK in file.name]
    early = replace(post, files=[file for file in post.files if file not in late])
    writer.attach(channel, thread, f"revision/{request.revision.number}", key, early)
    if late:
        writer.attach(channel, thread, "outcome", key, replace(post, files=late))
