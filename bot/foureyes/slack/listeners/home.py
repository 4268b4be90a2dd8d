"""The Home tab."""

import time
from typing import Any

from slack_bolt import App

from foureyes.runtime.jobs import Jobs
from foureyes.slack.work import PublishHome


def register(app: App, jobs: Jobs) -> None:
    @app.event("app_home_opened")
    def on_home(event: dict[str, Any]) -> None:
        if event.get("tab") == "home":
            jobs.add(f"{event.get('event_ts') or time.time()}:{event['user']}:home", PublishHome(user=event["user"]))
