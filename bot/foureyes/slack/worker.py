"""Doing each job that ends in Slack, and making sure that one which fails still ends in a visible error."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import cast

from foureyes.approvals import runner, timers
from foureyes.approvals.people import NotAllowed
from foureyes.approvals.request import Request
from foureyes.conversations.prompts import Prompt
from foureyes.conversations.service import Conversations
from foureyes.runtime.crashes import KeepsCrashing
from foureyes.runtime.jobs import Jobs
from foureyes.runtime.work import CallReviewers, JobAttempt, Redraw, Resume, Timer, Work
from foureyes.slack import agent_status, blocks, chart_button, pending, replies, reviewers
from foureyes.slack.api import SlackRefused, SlackUnavailable
from foureyes.slack.cards.upkeep import CardUpkeep
from foureyes.slack.chat import Chats
from foureyes.slack.commands import Control, Parser
from foureyes.slack.controls import Controls
from foureyes.slack.directory import Directory
from foureyes.slack.home import Homes
from foureyes.slack.intake import Intake
from foureyes.slack.posting import Poster
from foureyes.slack.threads import Asker, SlackThread, thread_of
from foureyes.slack.work import (
    DrawChart,
    LeaveHome,
    OpenThread,
    PublishHome,
    RedrawWaiting,
    RefreshHomes,
    RememberAside,
    Repost,
    RetryCards,
    RetryTurn,
    ShowMore,
    Tell,
    ThreadMessage,
)
from foureyes.storage.checkpoints import CheckpointsUnavailable
from foureyes_graphs.state import Turn

_POSTPONED = (
    "This conversation's history is out of reach just now. I have kept your message, and will take it up when that "
    "is back, unless you say `cancel` here first. Cards, slash commands and new threads still work."
)
_CANCEL_POSTPONED = "Your messages that are kept in this thread will not be taken up."


class SlackWorker:
    kinds: Sequence[type[Work]] = (
        *(OpenThread, ThreadMessage, RetryTurn, RememberAside, Resume, Timer, Tell, ShowMore, DrawChart, CallReviewers),
        *(Redraw, RedrawWaiting, RetryCards, Repost, PublishHome, LeaveHome, RefreshHomes),
    )
    waits_out: tuple[type[Exception], ...] = (SlackUnavailable,)

    def __init__(
        self, conversations: Conversations, controls: Controls, parser: Parser, directory: Directory, jobs: Jobs
    ) -> None:
        self._conversations, self._approvals = conversations, conversations.approvals
        self._controls, self._parser, self._directory, self._jobs = controls, parser, directory, jobs
        self._homes = Homes(self._approvals.requests.store, controls, directory, jobs)
        self._chats = Chats(conversations, self._homes.note_change)
        self.upkeep = CardUpkeep(conversations, self._chats, jobs)

    def do(self, work: Work, attempt: JobAttempt) -> None:
        poster, job = self._poster(work, attempt), attempt.job
        _clear_stale_status(work, poster)
        match work:
            case OpenThread() | ThreadMessage() | RetryTurn():
                self._take_in(work, poster, attempt)
            case RememberAside():
                with self._chats.enter(work.place, poster, job) as (conversation, _):
                    conversation.remember(cast(Turn, work.turn))
            case Resume():
                if work.check is not None:
                    runner.recheck(self._approvals, work.request, work.check)
                self._resume(self._conversations.numbered(work.request), poster, job)
            case Timer():
                self._fire(work, poster, job)
            case Redraw():
                cards, subject = self._chats.cards(poster, announces=False), self._conversations.numbered(work.request)
                if work.with_copies:
                    cards.find_copies(subject)
                cards.show(subject)
            case CallReviewers():
                reviewers.call(self._approvals, work, poster)
            case Tell():
                poster.tell(work.asker, job, blocks.notice(work.text, work.who_can))
            case RedrawWaiting():
                self._homes.note_change()
                self.upkeep.redraw_waiting(poster)
            case RetryCards():
                self.upkeep.retry(poster)
            case Repost():
                self.upkeep.repost(work.number, poster)
            case ShowMore():
                self._show_more(work, poster, job)
            case DrawChart():
                self._draw_chart(work, poster, job)
            case PublishHome():
                self._homes.open(work.user, work.more)
            case LeaveHome():
                self._homes.leave(work.user)
            case RefreshHomes():
                self._homes.refresh(poster)

    def give_up(self, work: Work, attempt: JobAttempt, error: Exception) -> None:
        poster, job = self._poster(work, attempt), attempt.job
        _clear_stale_status(work, poster)
        text = f"{_cause(error)}, and stopped. `pending` lists what has run. The log has it under job {job}."
        if isinstance(work, OpenThread | DrawChart) or (isinstance(work, ThreadMessage) and work.queue_key is None):
            poster.tell(work.asker, f"{job}/failure", replies.failure(text, None))
        elif isinstance(work, ThreadMessage | RetryTurn):
            self._abandon(work.place, work.asker, text, poster, job)
        elif isinstance(work, Resume | Timer):
            subject = self._conversations.numbered(work.request)
            if isinstance(subject, Request) and subject.is_open and subject.has_work:
                runner.abandon(self._approvals, subject.id)
            if place := thread_of(subject.origin):
                asker = Asker(user=subject.requester, channel=place.channel, thread=place.thread)
                self._abandon(place, asker, text, poster, job)
            self._chats.cards(poster).show(subject)

    def _poster(self, work: Work, attempt: JobAttempt) -> Poster:
        user = work.asker.user if isinstance(work, OpenThread | ThreadMessage | RetryTurn) else None
        return Poster(self._directory, attempt.stored_at, attempt.repeat, partial(self._jobs.patiently, self), user)

    def _take_in(self, work: OpenThread | ThreadMessage | RetryTurn, poster: Poster, attempt: JobAttempt) -> None:
        job = attempt.job
        intake = Intake(
            self._conversations, self._chats, self._controls, self._parser, self._jobs, poster, job, attempt.postponed
        )
        try:
            match work:
                case OpenThread():
                    intake.open(work)
                case ThreadMessage():
                    intake.take(work)
                case RetryTurn():
                    intake.retry(work)
        except NotAllowed as refusal:
            self._refuse(work.asker, "ask", refusal, poster, job)
        except CheckpointsUnavailable:
            if not attempt.postponed:
                cancels = isinstance(work, ThreadMessage) and self._parser.parse(work.words.text) == Control("cancel")
                poster.tell(work.asker, f"{job}/postponed", blocks.notice(_CANCEL_POSTPONED if cancels else _POSTPONED))
            raise

    def _show_more(self, work: ShowMore, poster: Poster, job: str) -> None:
        try:
            self._directory.require_member(work.asker.user)
            post = pending.more(self._controls.listing(work.asker.user), work.name, work.after)
        except NotAllowed as refusal:
            post = blocks.notice(str(refusal))
        poster.tell(work.asker, job, post)

    def _draw_chart(self, work: DrawChart, poster: Poster, job: str) -> None:
        try:
            chart_button.draw(self._approvals, work, poster, job)
        except NotAllowed as refusal:
            self._refuse(work.asker, "click", refusal, poster, job)

    def _refuse(self, asker: Asker, action: str, refusal: NotAllowed, poster: Poster, job: str) -> None:
        self._approvals.audit_refusal(asker.user, refusal, action=action)
        poster.tell(asker, f"{job}/refusal", blocks.notice(str(refusal), refusal.who_can))

    def _resume(self, subject: Request | Prompt, poster: Poster, job: str) -> Request | Prompt:
        if place := thread_of(subject.origin):
            with self._chats.enter(place, replace(poster, user=subject.requester), job) as (conversation, _):
                return conversation.resume(subject)
        return self._chats.advance_alone(subject.id, poster, job)

    def _fire(self, timer: Timer, poster: Poster, job: str) -> None:
        subject = self._conversations.numbered(timer.request)
        if not subject.is_open and not poster.repeat:
            return
        if isinstance(subject, Prompt):
            chasing = self._conversations.prompts.fire_timer(subject.id, timer.revision, timer.chasing)
        else:
            chasing = timers.fire(self._approvals.requests, subject.id, timer.revision, timer.chasing)
        subject = self._resume(self._conversations.numbered(subject.id), poster, job)
        if chasing and (subject.status == "pending" if isinstance(subject, Request) else subject.is_open):
            self._chats.cards(poster).chase(subject)

    def _abandon(self, place: SlackThread, asker: Asker, text: str, poster: Poster, job: str) -> None:
        # With nobody waiting, a lost channel raises, and the failure itself goes to the asker.
        with self._chats.enter(place, replace(poster, user=None), job) as (conversation, chat):
            paused = conversation.pause
            conversation.abandon(job)
            turn = conversation.state.get("turn")
            retry = turn["id"] if turn and turn["failed"] and not turn["command"] else None
            try:
                chat.failure(f"{job}/failure", text, retry=retry)
            except SlackRefused:
                poster.tell(asker, f"{job}/failure", replies.failure(text, None))
            if paused and "request" in paused:
                chat.cards.show(self._conversations.numbered(paused["request"]))


def _clear_stale_status(work: Work, poster: Poster) -> None:
    """A crash leaves it on, and this attempt may end without entering the thread."""
    if poster.repeat and isinstance(work, ThreadMessage | RetryTurn):
        agent_status.clear(poster, work.place)


def _cause(error: Exception) -> str:
    if isinstance(error, KeepsCrashing):
        return "The bot crashed several times while it worked on this"
    return str(error) if isinstance(error, SlackRefused) else f"I hit a fault of my own ({type(error).__name__})"
