"""One Slack thread, as the `Chat` of a conversation."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial

from foureyes.approvals import runner
from foureyes.approvals.request import Request
from foureyes.conversations.conversation import Conversation
from foureyes.conversations.prompts import Prompt
from foureyes.conversations.service import Conversations
from foureyes.slack import answers, charts, replies
from foureyes.slack.agent_status import AgentStatus
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.cards.publisher import CardPublisher
from foureyes.slack.posting import Poster
from foureyes.slack.progress import Allowance, ProgressLine
from foureyes.slack.threads import SlackThread
from foureyes_tools import Result


class ThreadChat:
    def __init__(self, place: SlackThread, poster: Poster, cards: CardPublisher, line: ProgressLine) -> None:
        self._place, self._poster, self._line = place, poster, line
        self.cards = cards
        self._told_of_loss = False

    @property
    def repeat(self) -> bool:
        return self._poster.repeat

    def working_on(self, step: str) -> None:
        self._line.step = step

    @contextmanager
    def watching(self, request: int) -> Iterator[None]:
        self._line.redraw = partial(self.cards.show_request, request)
        try:
            yield
        finally:
            self._line.redraw = None

    def show_request(self, number: int) -> Request:
        return self.cards.show_request(number)

    def show_prompt(self, number: int) -> Prompt:
        return self.cards.show_prompt(number)

    def has_shown(self, number: int) -> bool:
        return self.cards.has_shown(number)

    def tell_ended(self, key: str, request: Request) -> None:
        self.say(key, replies.ended(request), instead=replies.ended(request))

    def result(self, key: str, result: Result, *, with_text: bool, only_for: str | None) -> None:
        if post := replies.result(result, with_text=with_text):
            self.say(key, post, only_for)
        if result.chart and result.table:
            chart = charts.asked_for(result.table, result.chart)
            charts.send(chart, partial(self.say, f"{key}/chart", only_for=only_for))

    def answer(
        self, key: str, text: str, effects: Sequence[str] = (), *, with_call: bool = False, only_for: str | None
    ) -> None:
        for number, post in enumerate(answers.posts(text, effects, with_call=with_call)):
            self.say(f"{key}/{number}", post, only_for)

    def problem(self, key: str, text: str, who_can: Sequence[str], *, minor: bool, only_for: str | None) -> None:
        self.say(key, replies.problem(text, who_can, minor=minor), only_for)

    def failure(self, key: str, text: str, *, retry: str | None) -> None:
        self.say(key, replies.failure(text, retry))

    def say(self, key: str, post: Post, only_for: str | None = None, *, instead: Post | None = None) -> None:
        """If the channel is lost, the turn goes on, and whoever waits for it gets `instead` or an explanation."""
        poster, place = self._poster, self._place
        if only_for:
            poster.deliver(poster.directory.dm(only_for), None, key, post)
            return
        try:
            poster.deliver(place.channel, place.thread, key, post)
        except SlackRefused as refusal:
            if not refusal.is_about_the_place or not poster.user or place.direct:
                raise
            # Not the message itself, because a database's rows may be confined to that channel.
            if instead or not self._told_of_loss:
                told = instead or replies.lost_channel(place.channel, refusal.code)
                poster.deliver(poster.directory.dm(poster.user), None, f"{key}/instead", told)
                self._told_of_loss = True


class Chats:
    def __init__(self, conversations: Conversations, on_change: Callable[[], None]) -> None:
        self._conversations, self._on_change = conversations, on_change
        self._allowance, self._status = Allowance(), AgentStatus()

    def cards(self, poster: Poster, *, announces: bool = True) -> CardPublisher:
        approvals, prompts = self._conversations.approvals, self._conversations.prompts
        return CardPublisher(approvals, prompts, poster, self._on_change, announces=announces)

    def advance_alone(self, number: int, poster: Poster, job: str) -> Request:
        """Run a request that has no conversation, and keep its card up to date meanwhile."""
        approvals, cards = self._conversations.approvals, self.cards(poster)
        while True:
            with self._progress(poster, None, job) as line:
                line.redraw = partial(cards.show_request, number)
                runner.advance(approvals, number)
            if not (request := cards.show_request(number)).has_work:
                return request

    @contextmanager
    def enter(self, place: SlackThread, poster: Poster, job: str) -> Iterator[tuple[Conversation, ThreadChat]]:
        with self._progress(poster, place, job) as line:
            chat = ThreadChat(place, poster, self.cards(poster), line)
            yield Conversation(self._conversations, place.origin, chat), chat

    def _progress(self, poster: Poster, place: SlackThread | None, job: str) -> ProgressLine:
        store = self._conversations.approvals.requests.store
        return ProgressLine(poster, place, job, self._allowance, self._status, store)
