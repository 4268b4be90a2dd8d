"""Uploading files so that they are shared once. The SDK's helper starts afresh after a lost reply, and shares twice."""

from collections.abc import Sequence
from http.client import HTTPException
from urllib.request import Request, urlopen

from foureyes.slack.api import Api, SlackRefused, SlackUnavailable, tls, while_unavailable
from foureyes.slack.blocks import File

_SECONDS = 60
_ATTEMPTS = 5


def upload(api: Api, channel: str, thread: str, files: Sequence[File]) -> None:
    sent = [{"id": while_unavailable(_ATTEMPTS)(_send, api, file), "title": file.name} for file in files]
    unsure = False

    def share() -> None:
        nonlocal unsure
        try:
            api.call("files.completeUploadExternal", repeatable=False, files=sent, channel_id=channel, thread_ts=thread)
        except SlackUnavailable:
            unsure = True
            raise
        except SlackRefused as refusal:
            # Slack completes an upload only once, so this refusal shows that the earlier attempt worked.
            if not unsure or refusal.is_about_the_place:
                raise

    while_unavailable(_ATTEMPTS)(share)


def _send(api: Api, file: File) -> str:
    """Nobody sees the file yet, so a second copy does no harm."""
    place = api.call("files.getUploadURLExternal", repeatable=False, filename=file.name, length=len(file.content))
    url = place["upload_url"]
    request = Request(url, file.content, {"Content-Type": "application/octet-stream"})
    try:
        urlopen(request, timeout=_SECONDS, context=tls() if url.startswith("https") else None).close()
    except (OSError, HTTPException) as error:
        raise SlackUnavailable("upload", type(error).__name__) from None
    return str(place["file_id"])
