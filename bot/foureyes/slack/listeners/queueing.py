"""Putting a person's work on the queue, within their limits."""

from foureyes.approvals.people import NotAllowed
from foureyes.conversations.services import Services
from foureyes.runtime.jobs import fresh_id
from foureyes.runtime.work import Asker, Message, Open, Retry, Tell


def submit(services: Services, job: str, work: Open | Message | Retry) -> None:
    """A refusal takes the work's own id, so that an event delivered twice is refused once."""
    limits, asker = services.settings.limits, work.asker
    length = 0 if isinstance(work, Retry) else len(work.words.text)
    if length > limits.message_characters:
        problem = f"That is {length:,} characters, and the limit is {limits.message_characters:,}. Send it in parts."
    elif services.jobs.queued_by(asker.user) >= limits.queued_per_person:
        problem = f"You have reached the limit of {limits.queued_per_person:,} queued messages. Send it again shortly."
    else:
        services.jobs.add(job, work, asker.user)
        return
    services.jobs.add(job, Tell(asker=asker, text=f"Nothing was done. {problem}"))


def refuse(services: Services, asker: Asker, refusal: NotAllowed) -> None:
    services.office.audit_refusal(asker.user, refusal, action="click")
    services.jobs.add(fresh_id("tell"), Tell(asker=asker, text=str(refusal), who_can=list(refusal.who_can)))
