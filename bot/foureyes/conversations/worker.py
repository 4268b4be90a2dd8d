"""Doing each kind of job, and making sure that one which fails still ends in a visible error."""

from contextlib import suppress

from foureyes.approvals import timers
from foureyes.approvals.applying import Unsettled
from foureyes.approvals.overview import overview
from foureyes.approvals.people import NotAllowed
from foureyes.conversations.conversation import entered
from foureyes.conversations.intake import Intake
from foureyes.conversations.services import Services
from foureyes.runtime import retention
from foureyes.runtime.jobs import Attempt
from foureyes.runtime.work import Asker, Home, Message, Open, Resume, Retry, Tell, Tidy, Timer, Work
from foureyes.slack import blocks, lists, replies
from foureyes.slack.api import SlackRefused, SlackUnavailable
from foureyes.slack.posting import Poster
from foureyes_graphs.state import Incoming


class Worker:
    passing: tuple[type[Exception], ...] = (SlackUnavailable, Unsettled)

    def __init__(self, services: Services) -> None:
        self._services = services

    def do(self, work: Work, attempt: Attempt) -> None:
        poster = self._poster(attempt)
        try:
            self._dispatch(work, poster, attempt.job)
        except NotAllowed as refusal:
            if not isinstance(work, Open | Message | Retry):
                raise
            self._services.office.audit_refusal(work.asker.user, refusal, action="ask")
            poster.tell(work.asker, f"{attempt.job}/refusal", blocks.notice(str(refusal), refusal.who_can))

    def give_up(self, work: Work, attempt: Attempt, error: Exception) -> None:
        if isinstance(work, Tell | Home | Tidy):
            return
        poster, key, ledger = self._poster(attempt), f"{attempt.job}/failure", self._services.office.ledger
        cause = str(error) if isinstance(error, SlackRefused) else f"I hit a fault of my own ({type(error).__name__})"
        text = f"{cause}, and stopped. `pending` lists what has run. The log has it under job {attempt.job}."
        if isinstance(work, Resume | Timer):
            asker = Asker(user=ledger.get(work.request).requester, channel=work.place.channel, thread=work.place.thread)
        else:
            asker = work.asker
        if isinstance(work, Open) or (isinstance(work, Message) and work.aside):
            poster.tell(asker, key, replies.failure(text, None))
            return
        with entered(self._services, work.place, poster, attempt.job) as conversation:
            paused = conversation.pause
            conversation.abandon(attempt.job)
            turn = conversation.state.get("turn")
            can_retry = turn and turn["failed"] and not turn["command"]
            try:
                conversation.host.say(key, replies.failure(text, turn["id"] if turn and can_retry else None))
            except SlackRefused:
                poster.tell(asker, key, replies.failure(text, None))
            if paused and "request" in paused:
                conversation.host.drawer.draw(paused["request"])

    def _poster(self, attempt: Attempt) -> Poster:
        return Poster(self._services.directory, attempt.stored_at, attempt.repeat)

    def _dispatch(self, work: Work, poster: Poster, job: str) -> None:
        match work:
            case Open():
                Intake(self._services, poster, job).open(work)
            case Message():
                Intake(self._services, poster, job).take(work)
            case Resume() | Timer():
                self._resume(work, poster, job)
            case Retry():
                self._retry(work, poster, job)
            case Tell():
                poster.tell(work.asker, job, blocks.notice(work.text, work.who_can))
            case Home():
                self._publish_home(work.user)
            case Tidy():
                self._tidy()

    def _resume(self, work: Resume | Timer, poster: Poster, job: str) -> None:
        ledger = self._services.office.ledger
        if isinstance(work, Timer) and not poster.repeat and not ledger.get(work.request).is_open:
            return
        chasing = isinstance(work, Timer) and timers.fire(ledger, work.request, work.revision, work.chasing)
        with entered(self._services, work.place, poster, job) as conversation:
            conversation.settle()
            request = conversation.host.drawer.draw(work.request)
            if chasing and request.status == "pending":
                conversation.host.drawer.chase(request)

    def _retry(self, work: Retry, poster: Poster, job: str) -> None:
        self._services.directory.require_member(work.asker.user)
        with entered(self._services, work.place, poster, job) as conversation:
            waiting = conversation.settle()
            turn = conversation.state.get("turn")
            if conversation.state.get("event") == work.event:
                return
            if waiting or not turn or turn["id"] != work.turn or not turn["failed"]:
                raise NotAllowed(
                    "This conversation has moved on since, so nothing was retried. Ask again if you need to."
                )
            if turn["user"] != work.asker.user:
                raise NotAllowed("Only the person who asked can retry.", [turn["user"]])
            conversation.start(Incoming(kind="retry", event=work.event, user=work.asker.user))

    def _publish_home(self, user: str) -> None:
        services, seen = self._services, None
        with suppress(NotAllowed):
            services.directory.require_member(user)
            seen = overview(services.office, user)
        view = lists.home(seen, services.directory.workspace, services.settings.slack.command)
        services.directory.api.call("views.publish", user_id=user, view=view)

    def _tidy(self) -> None:
        services = self._services
        targets = dict.fromkeys([*services.catalog.targets.values(), services.catalog.weather_target])
        retention.tidy(services.office.ledger.store, services.settings.retention, services.jobs.table, targets)
