"""Connecting to Slack in Socket Mode."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager

from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler

from foureyes.settings import SettingsError
from foureyes.slack.api import BAD_TOKEN, Api, SlackRefused, SlackUnavailable

_NEW_TOKEN = "Make an app-level token with the scope connections:write."


@contextmanager
def connected(bolt: App, app_token: str, api_url: str | None) -> Iterator[SocketModeHandler]:
    # Not Bolt's own client, whose short timeout suits only a listener that has to ack.
    api = Api(app_token, api_url, timeout=30, patience=3)
    address = _address(api, app_token)
    socket = SocketModeHandler(bolt, app_token, web_client=api.client, concurrency=16)
    try:
        socket.client.wss_uri = address
        socket.connect()  # type: ignore[no-untyped-call]
        yield socket
    finally:
        # The SDK takes seconds to notice that it has closed, and nothing needs to wait for that.
        closing = threading.Thread(target=socket.close, daemon=True)
        closing.start()
        closing.join(0.1)


def _address(api: Api, app_token: str) -> str:
    try:
        return str(api.call("apps.connections.open", app_token=app_token)["url"])
    except SlackRefused as refusal:
        cause = refusal.code
    except SlackUnavailable as error:
        if (cause := error.cause) not in BAD_TOKEN:
            raise SettingsError(f"Slack opened no connection ({cause}). Check the network, and start again.") from None
    raise SettingsError(f"Slack did not accept SLACK_APP_TOKEN ({cause}). {_NEW_TOKEN}")
