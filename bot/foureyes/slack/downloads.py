"""Fetching a file that someone attached. The request carries our token, so it goes to Slack alone."""

from collections.abc import Mapping
from typing import Any, Self

import httpx
from pydantic import BaseModel

from foureyes.slack.api import Api, SlackRefused, SlackUnavailable, tls, while_unavailable
from foureyes_tools import ToolError

_FILE_HOST = httpx.URL("https://files.slack.com")
_SECONDS = 30
_ATTEMPTS = 3
_ADD_SCOPE = (
    "add `files:read` under OAuth & Permissions, Bot Token Scopes, at api.slack.com/apps, and reinstall the app"
)


class SharedFile(BaseModel, frozen=True):
    """What a message says about one of its files."""

    id: str
    name: str = ""
    size: int = 0
    url: str = ""
    filetype: str = ""
    mode: str = ""

    @classmethod
    def of(cls, file: Mapping[str, Any]) -> Self:
        given = {name: file[name] for name in cls.model_fields if file.get(name)}
        return cls(**{"id": "", **given, "url": file.get("url_private_download") or file.get("url_private") or ""})


def completed(api: Api, file: SharedFile) -> SharedFile:
    """Some events name a file by its id alone."""
    return file if file.url or file.mode == "external" else _looked_up(api, file)


def download(api: Api, file: SharedFile, most: int) -> bytes:
    """Raises `ToolError`. `most` is in bytes."""
    if file.size > most:
        raise _too_large(file, most)
    if file.mode == "external" or not _is_slack(api, file.url):
        raise ToolError(f"{file.name} is not kept in Slack, so I did not fetch it. Upload the file itself.")
    try:
        content = while_unavailable(_ATTEMPTS)(_fetch, file, str(api.client.token), most)
    except SlackUnavailable as error:
        raise ToolError(f"Slack did not send {file.name} ({error.cause}), so nothing ran. Attach it again.") from None
    if content is None:
        _looked_up(api, file)
        advice = f"Attach it again. If that fails too, {_ADD_SCOPE}."
        raise ToolError(f"Slack did not let me read {file.name}, so nothing ran. {advice}")
    return content


def _looked_up(api: Api, file: SharedFile) -> SharedFile:
    try:
        return SharedFile.of(api.call("files.info", file=file.id)["file"])
    except SlackRefused as refusal:
        if refusal.code == "missing_scope":
            problem = f"I may not read files yet, so nothing ran. Ask whoever runs foureyes to {_ADD_SCOPE}."
            raise ToolError(problem) from None
        return file


def _is_slack(api: Api, address: str) -> bool:
    try:
        url = httpx.URL(address)
    except httpx.InvalidURL:
        return False
    allowed = (_FILE_HOST, httpx.URL(api.client.base_url))
    return not url.userinfo and any((url.scheme, url.netloc) == (each.scheme, each.netloc) for each in allowed)


def _fetch(file: SharedFile, token: str, most: int) -> bytes | None:
    """None if it is withheld: Slack then redirects to its login page, or sends that page. No redirect is followed."""
    headers, content = {"Authorization": f"Bearer {token}"}, bytearray()
    try:
        with httpx.stream("GET", file.url, headers=headers, timeout=_SECONDS, verify=tls()) as reply:
            if reply.status_code == 429 or reply.is_server_error:
                raise SlackUnavailable("download", f"HTTP {reply.status_code}")
            if reply.status_code != 200 or reply.headers.get("content-type", "").startswith("text/html"):
                return None
            for piece in reply.iter_bytes():
                content += piece
                if len(content) > most:
                    raise _too_large(file, most)
    except httpx.HTTPError as error:
        raise SlackUnavailable("download", type(error).__name__) from None
    return bytes(content)


def _too_large(file: SharedFile, most: int) -> ToolError:
    limit = f"{most // 10**6} MB" if most >= 10**6 else f"{most // 1000} kB"
    return ToolError(f"{file.name} is larger than the limit of {limit}, so nothing ran. Send it in parts.")
