"""`foureyes submit`: a client of the API for pipelines. It reads no settings, and imports nothing of the bot."""

import shlex
import time
import uuid
from collections.abc import Callable
from typing import IO, Any

import httpx

from foureyes.common.errors import StartupError

EXIT_CODES = {"applied": 0, "rejected": 3, "expired": 4, "failed": 5, "cancelled": 6, "partly applied": 7, "unknown": 8}
STILL_OPEN, UNDONE = 9, 10
FIRST_CONTACT_SECONDS = 10.0
"""A wrong address should fail soon."""
_RESTART_SECONDS, _OUTAGE_SECONDS = 120, 900
_WAIT_SECONDS = 25
"""Less than the idle limit of common proxies."""
_PASSING = (429, 502, 503, 504)


def script_in(file: IO[bytes]) -> str:
    try:
        script = file.read().decode("utf-8-sig")
    except UnicodeDecodeError:
        script = "\0"
    if "\0" in script:
        raise StartupError("The script is not UTF-8 text, so no request was made. Save it again as UTF-8.")
    if not script.strip():
        raise StartupError("The script is empty, so no request was made. Name a file, or pipe one in.")
    return script


class Client:
    def __init__(self, url: str, token: str, say: Callable[[str], None], warn: Callable[[str], None]) -> None:
        url, token = url.strip().rstrip("/").removesuffix("/mcp").removesuffix("/api/v1"), token.strip()
        if not url.startswith(("http://", "https://")):
            raise StartupError("Set FOUREYES_URL to the bot's address, as in https://foureyes.example.com.")
        if not (token.startswith("fe_") and token.isascii() and token.replace("_", "").isalnum()):
            raise StartupError("Set FOUREYES_TOKEN to a token (fe_…) alone. Make one in Slack with `token new <name>`.")
        try:
            self._http = httpx.Client(base_url=f"{url}/api/v1", headers={"Authorization": f"Bearer {token}"})
        except httpx.InvalidURL as error:
            raise StartupError(f"FOUREYES_URL is not an address: {error}.") from None
        self._say, self._warn = say, warn

    def submit(self, arguments: dict[str, str], key: str | None, wait: bool, timeout: float | None) -> int:
        """Returns the exit code."""
        deadline = time.monotonic() + timeout if timeout is not None else float("inf")
        if key and not key.isprintable():
            raise StartupError("--key must be one line of text. No request was made.")
        with self._http:
            request = self._ask(arguments, (key or "").strip() or uuid.uuid4().hex)
            self._say(f"Request {request['id']}: {request['summary']}")
            if wait and not request["done"]:
                self._say("Waiting for its decision in Slack.")
                request = self._wait(request, deadline)
        if request["edited_by"]:
            self._say(f"It was edited by {request['edited_by']}, and now reads:\n{request['statement']}")
        self._say(f"Request {request['id']} is {request['status']}. {request['outcome'] or ''}".strip())
        if request["undone_by"]:
            self._say(f"It has since been undone by request {request['undone_by']}. To ask again, use a new --key.")
            return UNDONE
        return EXIT_CODES.get(request["status"], 1) if request["done"] else STILL_OPEN if wait else 0

    def _ask(self, arguments: dict[str, str], key: str) -> Any:
        """The key makes it safe to send again when no answer came."""
        call, headers = {"tool": "change_database", "arguments": arguments}, {"Idempotency-Key": key.encode()}
        try:
            return self._send("POST", "/calls", FIRST_CONTACT_SECONDS, 300, json=call, headers=headers)
        except _NoAnswer as error:
            again = (
                f" It may have made a request. Run this again with --key {shlex.quote(key)} to find out."
                * error.may_have_arrived
            )
            raise StartupError(f"{error}{again or ' No request was made.'}") from None

    def _wait(self, request: Any, deadline: float) -> Any:
        while not request["done"] and (left := deadline - time.monotonic()) > 0:
            path, wait = f"/requests/{request['id']}", min(left, _WAIT_SECONDS)
            try:
                request = self._send("GET", path, min(left, _OUTAGE_SECONDS), wait + 15, params={"wait": wait})
            except _NoAnswer as error:
                self._warn(f"{error} The request stands, and may still run.")
                break
        return request

    def _send(self, method: str, path: str, patience: float, timeout: float, **content: Any) -> Any:
        failing_since, may_have_arrived, pause = None, False, 0.1
        while True:
            try:
                response = self._http.request(method, path, timeout=httpx.Timeout(timeout, connect=5), **content)
            except httpx.TransportError as error:
                may_have_arrived |= not isinstance(error, httpx.ConnectError | httpx.ConnectTimeout)
                # The bot was there, so it is worth waiting for its restart.
                patience = max(patience, _RESTART_SECONDS) if may_have_arrived and method == "POST" else patience
                problem = f"FOUREYES_URL gave no answer ({error or type(error).__name__})."
            else:
                body = _ours(response)
                if response.is_success and "id" in body:
                    return body
                problem = body.get("message") or f"FOUREYES_URL answered with HTTP {response.status_code}."
                # A 500 that is not ours comes from a server or a proxy that is stopping.
                if response.status_code not in _PASSING and (body or response.status_code != 500):
                    raise StartupError(problem if body else f"{problem} Check it, and that `[api] users` is set.")
                may_have_arrived |= response.status_code != 429
            if failing_since is None:
                failing_since = time.monotonic()
                self._warn(f"{problem} Trying again.")
            if time.monotonic() - failing_since > patience:
                raise _NoAnswer(problem, may_have_arrived)
            time.sleep(pause := min(pause * 2, 2))


class _NoAnswer(Exception):
    def __init__(self, problem: str, may_have_arrived: bool) -> None:
        super().__init__(problem)
        self.may_have_arrived = may_have_arrived


def _ours(response: httpx.Response) -> dict[str, Any]:
    """Empty for what a proxy or another server said."""
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) and ("done" in body or {"error", "message"} <= body.keys()) else {}
