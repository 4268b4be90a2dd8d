"""The commands that need neither the graph nor a thread."""

from dataclasses import dataclass

from foureyes.approvals import decisions, freeze, undoing
from foureyes.approvals.overview import overview
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Request
from foureyes.approvals.tokens import Tokens
from foureyes.conversations.prompts import Prompt
from foureyes.conversations.service import Conversations
from foureyes.runtime.jobs import Jobs
from foureyes.settings import Settings
from foureyes.slack import blocks, lists, pending, token_commands
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Post
from foureyes.slack.cards.messages import CardMessages
from foureyes.slack.commands import Control, Form, Invocation, Mistake
from foureyes.slack.directory import Workspace
from foureyes.slack.posting import Poster
from foureyes.slack.threads import Asker, SlackThread
from foureyes.slack.token_commands import TokenCommand
from foureyes.slack.work import RedrawWaiting
from foureyes_graphs.prompts import ask_human

_LISTED_AT_MOST = 20


@dataclass(frozen=True)
class Controls:
    conversations: Conversations
    settings: Settings
    workspace: Workspace
    jobs: Jobs

    def respond(
        self,
        poster: Poster,
        key: str,
        asker: Asker,
        place: SlackThread | None,
        command: Control | Form | Mistake | TokenCommand,
    ) -> Post | None:
        """What to tell the asker. Raises `NotAllowed`."""
        match command:
            case Mistake(text):
                return blocks.notice(text)
            case Form(tool):
                self.conversations.require_usable(asker.user, asker.channel, tool.name)
                button = blocks.actions(blocks.button("Open form", "form", tool.name, "primary"))
                return blocks.notice(f"{tool.name} takes its values in a form.", (), button)
            case TokenCommand():
                tokens = Tokens(self.conversations.approvals, self.settings.api.users, self.settings.api.token_lifetime)
                poster.tell(asker, f"{key}/reply", token_commands.answer(tokens, command, asker.user, poster, key))
                return None
            case Control("help"):
                return self._help(asker)
            case Control("pending"):
                return pending.message(self.listing(asker.user))
            case Control("cancel", number):
                return self._cancel(asker, place, number, poster)
            case Control("freeze" | "unfreeze" as word):
                return self._freeze(poster, key, asker, word == "freeze")
            case Control("undo"):
                return blocks.notice("Say which request, as in `undo 12`. `pending` lists recent changes.")
        return blocks.notice(f"`{command.word}` belongs to one conversation. Mention me with it in that thread.")

    def listing(self, user: str) -> pending.Listing:
        seen, prompts = overview(self.conversations.approvals, user), self.conversations.prompts.open_by(user)
        asked: list[pending.Entry] = [*seen.asked, *prompts]
        asked.sort(key=lambda each: each.id)
        return pending.Listing(
            {"waiting": seen.waiting, "asked": asked, "recent": seen.recent},
            seen.frozen_by,
            self._card_messages.of,
            self.workspace,
            seen.to_review,
        )

    def open_in(self, place: SlackThread) -> list[Request | Prompt]:
        with self.conversations.approvals.requests.read() as queries:
            requests = queries.open_from(place.origin)
        return [*requests, *self.conversations.prompts.open_from(place.origin)]

    def undo_of_last(self, place: SlackThread) -> Invocation | None:
        """A bare `undo` in a thread means its last change."""
        with self.conversations.approvals.requests.read() as queries:
            last = queries.last_change_from(place.origin)
        last = last or self.card_above(place)
        return Invocation(undoing.TOOL, {"request": last.id}) if last else None

    def card_above(self, place: SlackThread) -> Request | None:
        """The request whose card starts this thread: in an approvals channel, or a token's in a direct message."""
        approvals, access = self.conversations.approvals, self.conversations.approvals.access
        if not place.direct and place.channel not in {
            approvals.approvals_channel(name) for name in (None, *access.databases, *access.rollouts)
        }:
            return None
        number = self._card_messages.number_shown_by(place.channel, place.thread)
        return approvals.requests.find(number) if number else None

    @property
    def _card_messages(self) -> CardMessages:
        return CardMessages(self.conversations.approvals.requests.store)

    def _help(self, asker: Asker) -> Post:
        conversations, settings = self.conversations, self.settings
        tools = [tool for tool in conversations.usable_tools(asker.user, asker.channel) if tool is not ask_human]
        databases, has_model = conversations.usable_databases(asker.user, asker.channel), bool(conversations.model)
        access = conversations.approvals.access
        databases += [
            f"{name} (a rollout)" for name in access.rollouts if set(access.databases_in(name)) <= set(databases)
        ]
        return lists.help_text(
            settings.slack.command, tools, settings.runbooks, databases, has_model, bool(settings.api.users)
        )

    def _cancel(self, asker: Asker, place: SlackThread | None, number: int | None, poster: Poster) -> Post | None:
        approvals = self.conversations.approvals
        if number is None and poster.repeat:
            # An earlier attempt may have cancelled one already, and this must not go on to another.
            with approvals.requests.read() as queries:
                number = next((each.id for each in queries.cancelled_since(asker.user, poster.since)), None)
        if (number := number if number is not None else self._only_open(asker, place)) is None:
            return blocks.notice("There is no open request to cancel here. `pending` lists yours.")
        subject, click = self.conversations.numbered(number), decisions.Click(asker.user, number)
        if isinstance(subject, Prompt):
            if not (poster.repeat and subject.state == "cancelled"):
                self.conversations.prompts.cancel(click)
        elif not (poster.repeat and subject.status == "cancelled"):
            subject = decisions.cancel(approvals, click)
        # Its own thread hears of it from the job that follows.
        if place and subject.origin == place.origin:
            return None
        if isinstance(subject, Request) and (subject.status != "cancelled" or subject.has_work):
            return blocks.notice(
                f"Request {number} is cancelled from here on. Its card says whether any of it had run."
            )
        return blocks.notice(f"Request {number} is cancelled. Nothing was changed.")

    def _only_open(self, asker: Asker, place: SlackThread | None) -> int | None:
        found = self.open_in(place) if place else []
        # Inside a thread, a bare `cancel` never reaches for a request somewhere else.
        if not found and not asker.thread:
            with self.conversations.approvals.requests.read() as queries:
                found = [*queries.open_by(asker.user, _LISTED_AT_MOST)]
            found += self.conversations.prompts.open_by(asker.user)[:_LISTED_AT_MOST]
        if len(found) > 1:
            summaries = {each.id: each.summary if isinstance(each, Prompt) else each.revision.summary for each in found}
            listed = "\n".join(f"{number}: {blocks.clip(summary, 100)}" for number, summary in summaries.items())
            raise NotAllowed(
                f"You have several open requests, so none was cancelled. Say `cancel <request>`:\n{listed}"
            )
        return found[0].id if found else None

    def _freeze(self, poster: Poster, key: str, asker: Asker, frozen: bool) -> Post:
        approvals = self.conversations.approvals
        if not freeze.set_frozen(approvals, asker.user, frozen) and not poster.repeat:
            return blocks.notice("Writes are already frozen." if frozen else "Writes are not frozen.")
        self.jobs.add(f"{key}:cards", RedrawWaiting())
        effect = (
            "❄️ Writes are frozen on every database, approved ones included, until an approver says `unfreeze`."
            if frozen
            else "Writes are unfrozen. Requests that were held ask again."
        )
        news = f"{effect} By {blocks.mention(asker.user)}."
        try:
            poster.post(approvals.policy.channel, None, key, Post(news, [blocks.section(news)]))
        except SlackRefused:
            effect += " The approvals channel could not be told."
        return blocks.notice(effect)
