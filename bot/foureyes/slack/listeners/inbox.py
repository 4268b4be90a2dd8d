"""Putting a person's work on the queue, within their limits."""

from dataclasses import dataclass

from foureyes.approvals.people import NotAllowed
from foureyes.approvals.service import Approvals
from foureyes.runtime.jobs import Jobs, fresh_id
from foureyes.settings.sections import Limits
from foureyes.slack.threads import Asker
from foureyes.slack.work import OpenThread, RetryTurn, Tell, ThreadMessage


@dataclass(frozen=True)
class Inbox:
    jobs: Jobs
    approvals: Approvals
    limits: Limits

    def submit(self, job: str, work: OpenThread | ThreadMessage | RetryTurn) -> None:
        """A refusal takes the work's own id, so that an event delivered twice is refused once."""
        with self.jobs.arriving(job) as is_new:
            if is_new:
                self._add(job, work)

    def _add(self, job: str, work: OpenThread | ThreadMessage | RetryTurn) -> None:
        limits, asker = self.limits, work.asker
        length = 0 if isinstance(work, RetryTurn) else len(work.words.text)
        if work.is_urgent:
            self.jobs.add(job, work)
        elif length > limits.message_characters:
            problem = f"That is {length:,} characters, and the limit is {limits.message_characters:,}."
            self.jobs.add(job, Tell(asker=asker, text=f"Nothing was done. {problem} Send it in parts."))
        elif self.jobs.queued_by(asker.user) >= limits.queued_per_person:
            problem = f"You have reached the limit of {limits.queued_per_person:,} queued messages."
            self.jobs.add(job, Tell(asker=asker, text=f"Nothing was done. {problem} Send it again shortly."))
        else:
            self.jobs.add(job, work, asker.user)

    def refuse(self, asker: Asker, refusal: NotAllowed) -> None:
        self.approvals.audit_refusal(asker.user, refusal, action="click")
        self.jobs.add(fresh_id("tell"), Tell(asker=asker, text=str(refusal), who_can=tuple(refusal.who_can)))
