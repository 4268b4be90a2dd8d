"""The Chart button. It holds its chart, so a press reads no database and shows the very rows above it, however old."""

import hashlib
import zlib
from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from pydantic import BaseModel

from foureyes.approvals.people import NotAllowed
from foureyes.approvals.service import Approvals
from foureyes.slack import blocks, charts
from foureyes.slack.blocks import Block, Post
from foureyes.slack.charts import Drawing
from foureyes.slack.posting import Poster
from foureyes.slack.work import DrawChart
from foureyes_tools import Result
from foureyes_tools.charts import suggested

ACTION = "chart"
_LONGEST_VALUE = 2000
_LONGEST_UNPACKED = 100_000


class _Offer(BaseModel, frozen=True):
    drawing: Drawing
    tool: str
    database: str | None
    masking: str


def offer(result: Result) -> list[Block]:
    """The button, for a result that suits a chart and has none."""
    if result.chart or result.source is None or (chart := suggested(result)) is None:
        return []
    source = result.source
    held = _Offer(
        drawing=charts.drawing_of(chart), tool=source.tool, database=source.database, masking=_digest(source.masked)
    )
    value = urlsafe_b64encode(zlib.compress(held.model_dump_json().encode())).decode()
    return [blocks.actions(blocks.button("Chart", ACTION, value))] if len(value) <= _LONGEST_VALUE else []


def draw(approvals: Approvals, work: DrawChart, poster: Poster, job: str) -> None:
    """Post the chart in the result's thread, once however often it is pressed for. Raises `NotAllowed`."""
    asker = work.asker
    poster.directory.require_member(asker.user)
    held = _unpacked(work.value)
    approvals.access.require(asker.user, asker.channel, approvals.tool(held.tool), held.database)
    if held.masking != _digest(approvals.masked_in(held.database)):
        raise NotAllowed("Masking has changed since this result, so no chart was drawn. Run the query again.")
    thread, key = asker.thread or work.message, f"{work.message}/chart"
    if ts := replace(poster, since=float(work.message)).find(asker.channel, thread, key):
        link = blocks.link(poster.directory.workspace.link(asker.channel, ts, thread), "in this thread")
        text = f"That has been answered {link} already."
        poster.tell(asker, f"{job}/drawn", Post(text, [blocks.context(text)]))
    else:
        charts.send(charts.post_of(held.drawing), partial(poster.deliver, asker.channel, thread, key))


def _unpacked(value: str) -> _Offer:
    try:
        return _Offer.model_validate_json(zlib.decompressobj().decompress(urlsafe_b64decode(value), _LONGEST_UNPACKED))
    except (ValueError, zlib.error):
        raise NotAllowed("That button holds no chart, so none was drawn. Run the query again.") from None


def _digest(masked: Sequence[str]) -> str:
    return hashlib.sha256("\n".join(masked).encode()).hexdigest()[:12]
