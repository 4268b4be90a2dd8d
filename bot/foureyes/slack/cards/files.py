"""Giving approvers the files that a revision was made from."""

from foureyes.approvals.request import Request
from foureyes.slack.blocks import File, Post
from foureyes.slack.cards.writer import CardWriter
from foureyes.storage import attachments
from foureyes.storage.store import Store
from foureyes_tools import Preview


def attach(
    writer: CardWriter, store: Store, request: Request, preview: Preview, channel: str, thread: str | None
) -> None:
    for file in request.revision.files:
        script = None if file.description else _script(request, preview)
        occasion = f"file/{file.digest if script is None else attachments.digest_of(script)}"
        if writer.is_new(channel, occasion) and (content := script or attachments.content_of(store, file.digest)):
            edited = script and request.revision.edited_by
            name = f"revision-{request.revision.number}-{file.name}" if edited else file.name
            writer.attach(channel, thread, occasion, request.key, Post("", [], [File(name, content)]))


def _script(request: Request, preview: Preview) -> bytes:
    """As it was saved, unless more than its ends was tidied on the way to the server, such as a curly quote."""
    saved, runs = str(request.revision.arguments.get("sql")), preview.statement or ""
    return (saved if saved.strip().rstrip("; \t\r\n") == runs else runs).encode()
