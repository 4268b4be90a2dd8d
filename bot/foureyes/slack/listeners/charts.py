"""The Chart button."""

from typing import Any

from slack_bolt import Ack, App

from foureyes.runtime.jobs import Jobs
from foureyes.slack import chart_button
from foureyes.slack.listeners.presses import asker_of
from foureyes.slack.work import DrawChart


def register(app: App, jobs: Jobs) -> None:
    @app.action(chart_button.ACTION)
    def on_chart(ack: Ack, body: dict[str, Any], action: dict[str, Any]) -> None:
        work = DrawChart(asker=asker_of(body), message=body["container"]["message_ts"], value=action.get("value", ""))
        jobs.add(f"{action['action_ts']}:{work.asker.user}:chart", work)
        ack()
