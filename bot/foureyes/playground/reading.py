"""Blocks as a person reads them."""

from collections.abc import Iterable, Iterator
from typing import Any

from foureyes.playground.markup import Span, escape, parse

Json = dict[str, Any]

_MENTIONS = {"user": "<@{}>", "usergroup": "<!subteam^{}>", "channel": "<#{}>"}
_PART_STYLES = {"rich_text_section": (), "rich_text_preformatted": ("pre",), "rich_text_quote": ("quote",)}


def elements_of(block: Json) -> list[Json]:
    """The buttons and inputs of a block."""
    if block["type"] == "actions":
        return list(block["elements"])
    return [block[key] for key in ("accessory", "element") if block.get(key)]


def buttons_of(blocks: Iterable[Json]) -> list[tuple[Json, Json]]:
    """Each button with its block."""
    return [(block, element) for block in blocks for element in elements_of(block) if element["type"] == "button"]


def initial_value(element: Json) -> str | None:
    if "initial_date_time" in element:
        return str(element["initial_date_time"])
    chosen = element.get("initial_option") or {}
    value: str | None = element.get("initial_value") or element.get("initial_date") or chosen.get("value")
    return value


def spans_of(text: Json) -> list[Span]:
    """The spans of a text object, a table cell or one part of a `rich_text` block."""
    if text["type"] == "mrkdwn":
        automatic = not text.get("verbatim")
        return parse(text["text"], links=automatic, names=automatic)
    if text["type"] in _PART_STYLES:
        return [_rich_span(element, _PART_STYLES[text["type"]]) for element in text["elements"]]
    return [Span("text", text["text"])]


def _rich_span(element: Json, styles: tuple[str, ...]) -> Span:
    kind = element["type"]
    styles += tuple(style for style, on in element.get("style", {}).items() if on)
    if kind in _MENTIONS:
        return Span(kind, _MENTIONS[kind].format(element[f"{kind}_id"]), element[f"{kind}_id"], styles)
    if kind == "broadcast":
        return Span(kind, f"@{element['range']}", element["range"], styles)
    return Span(kind, element.get("text") or element["url"], element.get("url", ""), styles)


def lines_of(blocks: Iterable[Json]) -> Iterator[list[Span]]:
    for block in blocks:
        texts = [block.get("text"), *(block.get("fields") or ()), block.get("label"), block.get("hint")]
        if block["type"] in ("context", "rich_text"):
            texts += block["elements"]
        yield from (spans_of(text) for text in texts if text)
        for row in block.get("rows", ()):
            yield [Span("text", " | ".join(cell["text"] for cell in row))]
        if block["type"] == "data_visualization":
            yield from ([Span("text", line)] for line in _chart_lines(block))
        if block["type"] == "input":
            yield [Span("text", initial_value(block["element"]) or "")]
        if buttons := buttons_of([block]):
            yield [Span("text", " ".join(f"[{button['text']['text']}]" for _, button in buttons))]


def _chart_lines(block: Json) -> Iterator[str]:
    chart = block["chart"]
    yield f"{block['title']} ({chart['type']} chart)"
    for series in chart.get("series") or [{"name": "slices", "data": chart["segments"]}]:
        yield f"{series['name']}: " + ", ".join(f"{point['label']} = {point['value']}" for point in series["data"])


def join(spans: Iterable[Span]) -> str:
    return "".join(span.text for span in spans).removesuffix("\n")


def read(blocks: Iterable[Json]) -> str:
    return "\n".join(map(join, lines_of(blocks)))


def echoed(value: Any) -> Any:
    """Blocks as Slack hands them back: with entities even in text that was sent literally."""
    if isinstance(value, list):
        return [echoed(item) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get("type") in ("plain_text", "raw_text", "text"):
        return {**value, "text": escape(value["text"])}
    return {key: echoed(item) for key, item in value.items()}
