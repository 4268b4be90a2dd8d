"""A chart as Slack's `data_visualization` blocks. It follows its result's table, which stands if Slack refuses it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from itertools import count

from foureyes.slack import blocks, cells
from foureyes.slack.api import SlackRefused
from foureyes.slack.blocks import Block, Post
from foureyes_tools import Table
from foureyes_tools.charts import PART_LABELS, Chart, NoChart, plot
from foureyes_tools.results import ChartKind

_LABEL = 20
_TITLE = 50
_ROOM = 10_000
_EXACT_INTEGERS = 2**53
_NEARLY = 0.8


@dataclass(frozen=True)
class Drawing:
    """A chart within Slack's lengths. Posted buttons hold these, so a new field needs a default."""

    kind: ChartKind
    measured: str
    by: str
    labels: list[str]
    series: dict[str, list[int | float]]
    notes: list[str]


def asked_for(table: Table, kind: ChartKind) -> Post:
    try:
        return post_of(drawing_of(plot(table, kind)))
    except NoChart as obstacle:
        return _not_drawn(str(obstacle))


def drawing_of(chart: Chart) -> Drawing:
    whole = [" · ".join(map(cells.shown, label)) for label in chart.labels]
    labels, names = _distinct(whole), _distinct(cells.shown(each.name) for each in chart.series)
    series = {name: [_number(value) for value in each.values] for name, each in zip(names, chart.series, strict=True)}
    notes = [" ".join(cells.revealed(note).split()) for note in chart.notes]
    if labels != whole:
        notes.append("Some labels are shortened or numbered. The table has them in full.")
    measured, by = (_shortened(" ".join(cells.revealed(each).split()), _TITLE) for each in (chart.measured, chart.by))
    return Drawing(chart.kind, measured, by, labels, series, notes)


def post_of(drawing: Drawing) -> Post:
    title = f"{drawing.measured or 'Values'} by {drawing.by}" if drawing.by else drawing.measured or "Values"
    total, notes = len(drawing.labels), drawing.notes
    if total <= PART_LABELS:
        drawn = [_block(drawing, _shortened(title, _TITLE))]
    else:
        half, short = (total + 1) // 2, _shortened(title, _TITLE - len(" (1 of 2)"))
        halves = [_part(drawing, slice(half)), _part(drawing, slice(half, total))]
        parts = [_stretched(each, drawing) for each in halves]
        drawn = [_block(each, f"{short} ({number} of 2)") for number, each in enumerate(parts, 1)]
        split = f"Slack draws {PART_LABELS} points at most, so this is in two parts."
        if parts != halves:
            split += " So that their scales match, a part also marks the highest or lowest value of the other."
        if not all(_spans(each, drawing) for each in parts):
            split += " Each has its own scale."
        notes = [split, *notes]
    post = Post(
        blocks.notification(f"Chart: {title}"),
        [*drawn, *([blocks.context(blocks.plain(" ".join(notes)))] if notes else [])],
    )
    return post if blocks.size(post.blocks) <= _ROOM else _not_drawn("it is too large for one message")


def _not_drawn(why: str) -> Post:
    text = f"There is no chart, because {why}. The result above stands."
    return Post(blocks.notification(text), [blocks.context(blocks.plain(f"⚠️ {text}"))])


def send(post: Post, deliver: Callable[[Post], object]) -> None:
    try:
        deliver(post)
    except SlackRefused as refusal:
        if refusal.is_about_the_place:
            raise
        deliver(_not_drawn(f"Slack refused it ({refusal.code})"))


def _part(drawing: Drawing, part: slice) -> Drawing:
    series = {name: values[part] for name, values in drawing.series.items()}
    return replace(drawing, labels=drawing.labels[part], series=series)


def _stretched(part: Drawing, whole: Drawing) -> Drawing:
    """Slack fits each axis to its own values, so a quiet fortnight would look as busy as the other."""
    for name, extreme in (("overall highest", max), ("overall lowest", min)):
        if _reaches(part, whole, extreme):
            continue
        if part.kind == "line":
            level = [extreme(map(extreme, whole.series.values()))] * len(part.labels)
            part = replace(part, series={**part.series, _distinct([*part.series, name])[-1]: level})
        elif len(part.labels) < PART_LABELS:
            series = {each: [*values, extreme(whole.series[each])] for each, values in part.series.items()}
            part = replace(part, labels=_distinct([*part.labels, name]), series=series)
    return part


def _spans(part: Drawing, whole: Drawing) -> bool:
    return _reaches(part, whole, max) and _reaches(part, whole, min)


def _reaches(part: Drawing, whole: Drawing, extreme: Callable[[Iterable[float]], float]) -> bool:
    """Nearly enough, on an axis that includes zero."""
    own, overall = (extreme([0, *map(extreme, each.series.values())]) for each in (part, whole))
    return abs(own) >= _NEARLY * abs(overall)


def _block(drawing: Drawing, title: str) -> Block:
    labels = drawing.labels
    series = [{"name": name, "data": _points(labels, values)} for name, values in drawing.series.items()]
    if drawing.kind == "pie":
        content: Block = {"segments": series[0]["data"]}
    else:
        titles = {"x_label": drawing.by, "y_label": drawing.measured}
        axis = {"categories": labels, **{key: text for key, text in titles.items() if text}}
        content = {"series": series, "axis_config": axis}
    return {"type": "data_visualization", "title": title, "chart": {"type": drawing.kind, **content}}


def _points(labels: Sequence[str], values: Sequence[float]) -> list[Block]:
    return [{"label": label, "value": value} for label, value in zip(labels, values, strict=True)]


def _number(value: str | None) -> int | float:
    """Slack wants a value for every label. As a bar, 0 draws nothing, and the chart has a note on it."""
    number = float(value or 0)
    return int(number) if number.is_integer() and abs(number) <= _EXACT_INTEGERS else number


def _distinct(names: Iterable[str]) -> list[str]:
    """Slack matches points to labels by their text, so two must never become the same."""
    taken: list[str] = []
    for name in names:
        suffixes = ("" if number == 1 else f" #{number}" for number in count(1))
        tried = (_shortened(name, _LABEL - len(suffix)) + suffix for suffix in suffixes)
        taken.append(next(each for each in tried if each not in taken))
    return taken


def _shortened(text: str, length: int) -> str:
    """In the middle, since names often differ only at their ends. Slack may count an emoji as two characters."""
    for kept in range(min(len(text), length), 0, -1):
        short = text if kept == len(text) else f"{text[: kept - kept // 2]}…{text[len(text) - kept // 2 :]}"
        if sum(1 + (ord(char) > 0xFFFF) for char in short) <= length:
            return short
    return ""
