"""The Home tab, and More under a list."""

import time
from typing import Any

from slack_bolt import Ack, App

from foureyes.runtime.jobs import Jobs
from foureyes.slack.listeners.presses import asker_of
from foureyes.slack.work import LeaveHome, PublishHome, ShowMore


def register(app: App, jobs: Jobs) -> None:
    @app.event("app_home_opened")
    def on_home(event: dict[str, Any]) -> None:
        work = PublishHome(user=event["user"]) if event.get("tab") == "home" else LeaveHome(user=event["user"])
        jobs.add(f"{event.get('event_ts') or time.time()}:{event['user']}:home", work)

    @app.action("more")
    def on_more(ack: Ack, body: dict[str, Any], action: dict[str, Any]) -> None:
        user, (name, _, last) = body["user"]["id"], action["value"].partition(":")
        at_home = body["container"]["type"] == "view"
        work = (
            PublishHome(user=user, more=name) if at_home else ShowMore(asker=asker_of(body), name=name, after=int(last))
        )
        jobs.add(f"{action['action_ts']}:{user}:more", work)
        ack()
