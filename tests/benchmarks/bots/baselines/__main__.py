"""A baseline bot: Bolt over HTTP on waitress, with the defaults of Bolt and LangGraph.

python -m tests.benchmarks.bots.baselines plain|agent PORT [LISTENER_THREADS]
"""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import waitress
from flask import Flask, request
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.types import Command
from psycopg.rows import dict_row
from psycopg_pool import ConnectionPool
from slack_bolt import App
from slack_bolt.adapter.flask import SlackRequestHandler
from slack_sdk import WebClient

from tests.benchmarks.bots.baselines.graphs import GRAPHS
from tests.benchmarks.bots.baselines.tools import chat_model, make_tools

APPROVERS = {"U0APPROVER"}


def section(text):
    return {"type": "section", "text": {"type": "plain_text", "text": text}}


def card(calls):
    shown = [section(f"{call['name']} {json.dumps(call['args'])}") for call in calls]
    buttons = [
        {"type": "button", "text": {"type": "plain_text", "text": label}, "action_id": label.lower()}
        for label in ("Approve", "Reject")
    ]
    return [*shown, {"type": "actions", "elements": buttons}]


def listen(app, graph):
    def advance(channel, thread, given):
        state = graph.invoke(given, {"configurable": {"thread_id": f"{channel}:{thread}"}})
        if paused := state.get("__interrupt__"):
            reply = {"text": "Approval needed", "blocks": card(paused[0].value["action_requests"])}
        else:
            reply = {"text": state["messages"][-1].content}
        app.client.chat_postMessage(channel=channel, thread_ts=thread, **reply)

    @app.event("app_mention")
    def on_mention(event):
        words = event["text"].partition(">")[2].strip()
        advance(event["channel"], event.get("thread_ts", event["ts"]), {"messages": [("user", words)]})

    @app.event("message")
    def on_message():
        """Slack sends a mention as a message too."""

    @app.command("/ops")
    def on_command(ack, command):
        ack()
        channel, words = command["channel_id"], command["text"]
        root = app.client.chat_postMessage(channel=channel, text=f"<@{command['user_id']}> asked: {words}")
        advance(channel, root["ts"], {"messages": [("user", words)]})

    @app.action("approve")
    @app.action("reject")
    def on_click(ack, body, action):
        ack()
        channel, user, message = body["channel"]["id"], body["user"]["id"], body["message"]
        if user not in APPROVERS:
            app.client.chat_postEphemeral(channel=channel, user=user, text="You are not an approver.")
            return
        calls, decided = message["blocks"][:-1], f"{user} chose to {action['action_id']}."
        app.client.chat_update(channel=channel, ts=message["ts"], text=decided, blocks=[*calls, section(decided)])
        decisions = [{"type": action["action_id"]} for _ in calls]
        advance(channel, message["thread_ts"], Command(resume={"decisions": decisions}))


def main(kind, port, threads=None):
    options = {"autocommit": True, "prepare_threshold": 0, "row_factory": dict_row}
    saver = PostgresSaver(ConnectionPool(os.environ["STATE_URL"], max_size=10, kwargs=options, open=True))
    saver.setup()
    app = App(
        client=WebClient(os.environ["SLACK_BOT_TOKEN"], base_url=os.environ["SLACK_API_URL"]),
        listener_executor=ThreadPoolExecutor(int(threads)) if threads else None,
    )
    listen(app, GRAPHS[kind](chat_model(), make_tools(), saver))
    flask, handler = Flask(kind), SlackRequestHandler(app)
    flask.add_url_rule("/slack/events", "slack", lambda: handler.handle(request), methods=["POST"])
    flask.add_url_rule("/readyz", "ready", lambda: "ok")
    waitress.serve(flask, host="127.0.0.1", port=int(port), threads=16, connection_limit=500, asyncore_use_poll=True)


if __name__ == "__main__":
    main(*sys.argv[1:])
