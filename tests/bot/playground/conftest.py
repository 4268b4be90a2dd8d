import threading
from contextlib import ExitStack

import pytest
from slack_bolt import App
from slack_bolt.adapter.socket_mode import SocketModeHandler
from slack_bolt.adapter.wsgi import SlackRequestHandler
from slack_sdk import WebClient
from werkzeug.serving import make_server

from foureyes.playground.standin import StandIn
from tests.support.browser import chromium, open_playground  # noqa: F401


@pytest.fixture
def options():
    """Arguments for the stand-in, which a test can override. A loaded machine must not miss the deadline."""
    return {"deadline": 20}


@pytest.fixture
def slack(options):
    with StandIn(**options) as standin:
        standin.add_channel("COPS", "ops")
        yield standin


@pytest.fixture
def requester(slack):
    return slack.add_person("UREQUESTER", "Requester")


@pytest.fixture
def approver(slack):
    return slack.add_person("UAPPROVER", "Approver")


@pytest.fixture
def client(slack):
    return WebClient(slack.bot_token, base_url=slack.api_url, retry_handlers=[])


@pytest.fixture
def new_app(slack, client):
    return lambda: App(client=client, signing_secret=slack.signing_secret, process_before_response=True)


@pytest.fixture
def connect(slack):
    """`connect(app, transport)` attaches one more replica."""
    urls = []

    def over_socket(app):
        expected = slack.connected + 1
        handler = SocketModeHandler(app, slack.app_token)
        handler.connect()
        # Closing waits out the SDK's own sleeps, which no test needs to sit through.
        stack.callback(threading.Thread(target=handler.close, daemon=True).start)
        slack.wait_connected(expected)

    def over_http(app):
        server = make_server("127.0.0.1", 0, SlackRequestHandler(app), threaded=True)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        stack.callback(server.shutdown)
        urls.append(f"http://127.0.0.1:{server.port}/slack/events")
        slack.deliver_to(urls)

    with ExitStack() as stack:
        yield lambda app, transport="socket": {"socket": over_socket, "http": over_http}[transport](app)


@pytest.fixture(params=["socket", "http"])
def transport(request):
    return request.param


@pytest.fixture
def app(new_app, connect, transport):
    """A connected Bolt app, to which a test adds its listeners."""
    app = new_app()
    connect(app, transport)
    return app
