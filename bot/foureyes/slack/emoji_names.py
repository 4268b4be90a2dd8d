"""Slack sends a typed emoji as `:name:`, even inside a quoted value, where `cache:key:1` must stay as it is."""

import re
from collections import defaultdict, deque
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import emoji

# A lookahead, because two candidates can share a colon.
_NAME = re.compile(r"(?=(?P<whole>:(?P<name>[a-z0-9_+-]{1,60}):(?::skin-tone-(?P<tone>[2-6]):)?))")
_MAY_PRECEDE = re.compile(r"""[\s'"!?.,(]|[^\x00-\x7f]|$""")
_MAY_FOLLOW = re.compile(r"""[\s'"!?.,)]|[^\x00-\x7f]|:[a-z0-9_+-]+:|$""")
_SKIN_TONES = "🏻🏼🏽🏾🏿"


def restore(text: str, blocks: Sequence[Mapping[str, Any]] = ()) -> tuple[str, dict[str, str]]:
    """The text with its emoji, and the names in quotes that may have been emoji too, with what each would be.

    A message's blocks say exactly which names were emoji. A command has none, so there a name must stand alone.
    """
    certain: dict[str, deque[str | None]] = defaultdict(deque)
    for name, picture in _names_in(blocks):
        certain[name].append(picture)
    parts, start, doubtful = [], 0, {}
    for found in _NAME.finditer(text):
        at, end = found.span("whole")
        if at < start:
            continue
        if certain[found["name"]]:
            picture = certain[found["name"]].popleft()
        else:
            picture, before = _picture(found["name"], found["tone"]), text[max(at - 1, start) : at]
            if picture and not (_MAY_PRECEDE.match(before) and _MAY_FOLLOW.match(text, end)):
                if before != ":" and not found["name"].isdigit() and text.count("'", 0, at) % 2:
                    doubtful[found["whole"]] = picture
                continue
        if picture:
            parts += [text[start:at], picture]
            start = end
    return "".join([*parts, text[start:]]), doubtful


def _names_in(elements: Sequence[Mapping[str, Any]]) -> Iterator[tuple[str, str | None]]:
    """Each name in order, with its emoji. None is for one that was typed as text, or is the workspace's own."""
    for element in elements:
        if element.get("type") == "emoji":
            points = element.get("unicode") or ""
            yield element["name"], "".join(chr(int(each, 16)) for each in points.split("-") if each) or None
        elif element.get("type") == "text":
            yield from ((found["name"], None) for found in _NAME.finditer(element["text"]))
        yield from _names_in(element.get("elements", ()))


def _picture(name: str, tone: str | None) -> str | None:
    if flag := re.fullmatch(r"flag-([a-z]{2})", name):
        return "".join(chr(ord("🇦") + ord(letter) - ord("a")) for letter in flag[1])
    spellings = (emoji.emojize(f":{each}:", language="alias") for each in (name, name.replace("-", "_")))
    picture = next((each for each in spellings if not each.isascii()), None)
    if picture and tone:
        return picture[0] + _SKIN_TONES[int(tone) - 2] + picture[1:].removeprefix("\ufe0f")
    return picture
