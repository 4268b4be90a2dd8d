"""Split format 1's request into a request, a prompt and the Slack messages that show them."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

from foureyes.common.errors import StoreError

revision = "0002"
down_revision = "0001"

Json = dict[str, Any]
_PAGE = 1000
_PROMPT_STATES = {"pending": "pending", "revising": "pending", "applied": "accepted", "expired": "expired"}
_RUNNING_REPLICAS = """
    SELECT count(*) FROM foureyes_replicas
    WHERE seen_at > extract(epoch FROM clock_timestamp()) - 5
        OR id IN (SELECT application_name FROM pg_stat_activity)"""


def upgrade() -> None:
    # An older replica would go on taking jobs that it can no longer read, and leave their requests stranded.
    connection = op.get_bind()
    if connection.dialect.name == "postgresql" and connection.exec_driver_sql(_RUNNING_REPLICAS).scalar():
        raise StoreError(
            "An older foureyes is still running on this store, which was left as it is. "
            "This upgrade rewrites the requests: stop every replica, and then start the new release."
        )
    op.drop_index("foureyes_requests_slot", "foureyes_requests")
    op.alter_column("foureyes_requests", "conversation", new_column_name="origin")
    op.alter_column("foureyes_requests", "slot", new_column_name="call_id")
    op.create_index("foureyes_requests_call", "foureyes_requests", ["origin", "call_id"], unique=True)
    op.create_table("foureyes_outcomes", _key("request", sa.BigInteger()), _key("step", sa.Integer()), *_texts("body"))
    prompts = op.create_table(
        "foureyes_prompts", _key("id", sa.BigInteger()), *_texts("origin", "call_id", "requester", "state", "body")
    )
    op.create_index("foureyes_prompts_call", "foureyes_prompts", ["origin", "call_id"], unique=True)
    op.create_index("foureyes_prompts_requester", "foureyes_prompts", ["requester", "state"])
    message = [_key("number", sa.BigInteger()), _key("channel", sa.Text()), _key("ts", sa.Text())]
    cards = op.create_table("foureyes_cards", *message, *_texts("body"))
    op.create_index("foureyes_cards_message", "foureyes_cards", ["channel", "ts"])
    op.create_table("foureyes_stale_cards", _key("number", sa.BigInteger()), _key("channel", sa.Text()))
    opened_at = sa.Column("opened_at", sa.Double, nullable=False)
    op.create_table("foureyes_home_viewers", _key("person", sa.Text()), opened_at, *_texts("body"))
    times = [sa.Column(name, sa.Double, nullable=False) for name in ("created_at", "expires_at")]
    op.create_table("foureyes_tokens", _key("hash", sa.Text()), *_texts("owner", "name", "made_by"), *times)
    op.create_index("foureyes_requests_ended", "foureyes_requests", ["ended_at"])
    attachment = [_key("origin", sa.Text()), _key("added_at", sa.Double()), _key("name", sa.Text())]
    op.create_table("foureyes_attachments", *attachment, *_texts("digest", "description"))
    op.create_table("foureyes_files", _key("digest", sa.Text()), sa.Column("content", sa.LargeBinary, nullable=False))
    _convert_rows(prompts, cards)


def _convert_rows(prompts: sa.Table, cards: sa.Table) -> None:
    connection, last = op.get_bind(), 0
    page = sa.text(f"SELECT id, body FROM foureyes_requests WHERE id > :last ORDER BY id LIMIT {_PAGE}")
    update = sa.text("UPDATE foureyes_requests SET status = :status, body = :body WHERE id = :id")
    while rows := [(row.id, json.loads(row.body)) for row in connection.execute(page, {"last": last})]:
        last = rows[-1][0]
        reviewed = [(number, old) for number, old in rows if old["purpose"] in ("call", "held")]
        batches: list[tuple[Any, list[Json]]] = [
            (update, [_request_row(number, old) for number, old in reviewed]),
            (prompts.insert(), [_prompt_row(n, old) for n, old in rows if old["purpose"] not in ("call", "held")]),
            (cards.insert(), [row for number, old in rows for row in _card_rows(number, old)]),
        ]
        for statement, values in batches:
            if values:
                connection.execute(statement, values)
    op.execute("DELETE FROM foureyes_requests WHERE purpose NOT IN ('call', 'held')")


def _request_row(number: int, old: Json) -> Json:
    status, undo, edit = _status(old["status"]), old["undo"], old["edit"]
    ran = status == "applied" and old["facts"]["risk"] != "read"
    step = {"summary": old["outcome"], **_same(old, "receipt", "undoable")}
    step["undone_by"] = undo[0] if undo and undo[1] == "applied" else None
    body = {
        **_same(old, "key", "version", "created_at"),
        "proposal": {
            "origin": _origin(old["place"]),
            "call_id": old["slot"],
            **_same(old, "requester", "tool", "purpose", "words", "by_model", "rewound", "undoes"),
        },
        "status": status,
        "audience": "approvers" if old["away"] else "origin",
        "revision": {
            "number": old["revision"],
            **_same(old, "arguments", "author", "edited_by", "superseded", "asks_again", "summary", "facts"),
            **_same(old, "fingerprint", "undoable", "repeats", "terms", "not_automatic", "automatic_rows"),
            **_same(old, "votes", "expires_at", "chased"),
            "receipt_key": old["key"],
            "reverses": [0] if old["undoes"] else [],
            "restricted_rows": old.get("guarded_rows", False),
        },
        "amendment": edit and {"kind": "edit", "at": old["created_at"], **edit},
        "progress": {
            **_same(old, "decided_at", "decided_by", "started_at", "stopped_by", "ended_at", "outcome", "audit_hash"),
            "steps": {"0": step} if ran else {},
        },
        "undo": undo and {"request": undo[0], "status": _status(undo[1]), "origin": _origin(undo[2])},
    }
    return {"id": number, "status": status, "body": json.dumps(body)}


def _prompt_row(number: int, old: Json) -> Json:
    origin, state = _origin(old["place"]), _PROMPT_STATES.get(old["status"], "cancelled")
    body = {
        **_same(old, "key", "version", "purpose", "tool", "requester", "private", "created_at", "revision"),
        **_same(old, "arguments", "superseded", "expires_at", "chased", "decided_by", "answered_in"),
        **{"origin": origin, "call_id": old["slot"], "state": state, "answer": old["outcome"]},
    }
    if old["status"] == "revising" and old["edit"]:
        body |= {"arguments": old["edit"]["arguments"], "superseded": [*old["superseded"], old["arguments"]]}
    columns = {"origin": origin["id"], "call_id": old["slot"], "requester": old["requester"], "state": state}
    return {"id": number, **columns, "body": json.dumps(body)}


def _card_rows(number: int, old: Json) -> list[Json]:
    body = json.dumps({"announced": [f"revision/{old['announced']}"] if old["announced"] else []})
    return [{"number": number, **copy, "body": body} for copy in old["copies"]]


def _origin(place: Json) -> Json:
    conversation, channel = f"{place['team']}:{place['channel']}:{place['thread']}", place["channel"]
    return {"kind": "thread", "id": conversation, "channel": channel, "private": channel.startswith("D")}


def _status(old: str) -> str:
    return "frozen" if old == "held" else old


def _same(old: Json, *names: str) -> Json:
    return {name: old[name] for name in names if name in old}


def _key(name: str, kind: sa.types.TypeEngine[Any]) -> sa.Column[Any]:
    return sa.Column(name, kind, primary_key=True, autoincrement=False)


def _texts(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]
