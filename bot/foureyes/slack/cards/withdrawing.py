"""Deleting the files of earlier revisions, once an edit has asked to keep nothing."""

import re
from dataclasses import replace

from foureyes.approvals import keeping
from foureyes.approvals.request import Request
from foureyes.slack import blocks
from foureyes.slack.api import SlackRefused
from foureyes.slack.cards.writer import CardWriter
from foureyes.slack.posting import Poster

_GONE = ("file_not_found", "file_deleted")


def withdraw_files(poster: Poster, writer: CardWriter, request: Request, channel: str, thread: str | None) -> None:
    revision, message = request.revision, writer.message_in(channel)
    occasion = f"withdrawn/{len(revision.superseded)}"
    if not (message and keeping.showed_values_before(request) and writer.is_new(channel, occasion)):
        return
    # A warning can quote the values that drifted.
    with_rows = re.compile(rf"request-{request.id}(?:-revision-(\d+))?(?:\.csv|-warnings\.txt)")
    try:
        for file in list(replace(poster, since=request.created_at).own_files(channel, thread or message.ts)):
            if (named := with_rows.fullmatch(file.get("name", ""))) and int(named[1] or 1) < revision.number:
                _delete(poster, file["id"])
    except SlackRefused as refusal:
        problem = f"⚠️ Files that request {request.id} attached earlier could not be deleted ({refusal.code})."
        notice = blocks.notice(f"{problem} They hold the values of its rows, so have a workspace admin delete them.")
        writer.reply(channel, thread, f"{request.key}/{occasion}", notice)
    writer.note(channel, occasion)


def _delete(poster: Poster, file: str) -> None:
    try:
        poster.directory.api.call("files.delete", file=file)
    except SlackRefused as refusal:
        if refusal.code not in _GONE:
            raise
