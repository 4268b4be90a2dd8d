"""Uploading files so that they are shared once. The SDK's helper starts afresh after a lost reply, and shares twice."""

from collections.abc import Sequence
from http.client import HTTPException
from urllib.request import Request, urlopen

from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential

from foureyes.slack.api import Api, SlackRefused, SlackUnavailable, tls
from foureyes.slack.blocks import File

_SECONDS = 60
_a_few_times = retry(
    retry=retry_if_exception_type(SlackUnavailable),
    stop=stop_after_attempt(5),
    wait=wait_exponential(0.2),
    reraise=True,
)


def upload(api: Api, channel: str, thread: str, files: Sequence[File]) -> None:
    sent = [{"id": _send(api, file), "title": file.name} for file in files]
    unsure = False

    @_a_few_times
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

    share()


@_a_few_times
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
