"""Slack's text format: what happens to typed text, and how `mrkdwn` is read."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import emoji

# A sample of the top-level domains, with those that are also common column names.
_TLDS = "com|org|net|edu|gov|io|co|cn|de|uk|dev|app|ai|me|info|id|name|email|city|date|data|phone|store|total|zip"
_ADDRESS = (
    r"(?P<url>\bhttps?://[^\s<>`|]*[^\s<>`|.,;:!?)'\"*_])"
    r"|(?<![\w.+-])(?P<email>[\w.+-]+@(?:[a-z0-9-]+\.)+[a-z]{2,})\b"
    rf"|(?<![\w.@/-])(?P<domain>(?:[a-z0-9-]+\.)+(?:{_TLDS})\b(?:/[^\s<>`|]*)?)"
)
_BROADCAST = r"(?<![\w@])@(?P<broadcast>here|channel|everyone)\b"
_PICKED = r"(?P<picked><(?:@[UW]|#C|!subteam\^S)[A-Z0-9_]+>)"
_TYPED = re.compile(f"{_PICKED}|{_ADDRESS}|{_BROADCAST}|[&<>]", re.ASCII | re.IGNORECASE)
_BARE = re.compile(f"{_ADDRESS}|{_BROADCAST}", re.ASCII | re.IGNORECASE)
_TOKEN = re.compile(r"<([^<>\s][^<>\n]*)>")
_STYLED = re.compile(
    r"<[^<>\n]+>|```\n?(?P<pre>[\s\S]+?)\n?```\n?|`(?P<code>[^`\n]+)`"
    r"|^(?:>|&gt;) ?(?P<quote>.*)\n?"
    r"|(?<![^\W_])(?P<mark>[*_~])(?P<inner>(?!\s)(?:<[^<>\n]+>|[^<\n])+?)(?<!\s)(?P=mark)(?![^\W_])",
    re.MULTILINE,
)
_SKIN_TONES = "🏻🏼🏽🏾🏿"
_MARKS = {"*": "bold", "_": "italic", "~": "strike"}


@dataclass(frozen=True)
class Span:
    """A run of text, or something live in it."""

    kind: str
    """`text`, `link`, `user`, `usergroup`, `channel`, `broadcast` or `date`."""
    text: str
    target: str = ""
    styles: tuple[str, ...] = ()


def escape(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")


def unescape(text: str) -> str:
    return text.replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&")


def mangle(typed: str) -> str:
    """A message as the bot receives it. `<@U…>` stands for a name picked from Slack's list."""
    return _TYPED.sub(_mangled, typed)


def _mangled(found: re.Match[str]) -> str:
    text = escape(found[0])
    return {
        "picked": found[0],
        "url": f"<{text}>",
        "email": f"<mailto:{text}|{text}>",
        "domain": f"<http://{text}|{text}>",
        "broadcast": f"<!{text[1:].lower()}>",
    }.get(found.lastgroup or "", text)


def as_composed(text: str) -> str:
    """Slack's composer turns a name that stands alone into its emoji as it is typed."""
    return re.sub(r"(?<![\w:]):[\w+-]+:(?![\w:])", lambda found: emoji.emojize(found[0], language="alias"), text)


def name_emoji(text: str) -> str:
    """Slack sends every emoji in a text as `:name:`, even inside quotes and backticks."""
    return emoji.replace_emoji(text, lambda found, _: emoji_name(found))


def emoji_name(found: str) -> str:
    tone = next((each for each in found if each in _SKIN_TONES), "")
    name = emoji.demojize(found.replace(tone, "") or found, language="alias")
    return f"{name}:skin-tone-{_SKIN_TONES.index(tone) + 2}:" if tone else name


def parse(text: str, *, links: bool = False, names: bool = False, markup: bool = True) -> list[Span]:
    """Read `mrkdwn`. With `links` bare addresses become links, and with `names` a bare `@here` pings."""
    spans = []
    for part, styles in _styled(text, ()) if markup else [(text, ())]:
        for position, piece in enumerate(_TOKEN.split(part)):
            if position % 2:
                spans.append(_token(piece, styles))
            else:
                spans.extend(_bare(unescape(piece), styles, links, names))
    return [span for span in spans if span.text]


def _styled(text: str, styles: tuple[str, ...]) -> Iterator[tuple[str, tuple[str, ...]]]:
    start = 0
    for found in _STYLED.finditer(text):
        if found.lastgroup is None:
            continue
        yield text[start : found.start()], styles
        start = found.end()
        if found["mark"]:
            yield from _styled(found["inner"], (*styles, _MARKS[found["mark"]]))
        elif found.lastgroup == "quote":
            yield from _styled(found["quote"] + "\n", (*styles, "quote"))
        elif found.lastgroup == "pre":
            yield found["pre"] + "\n", (*styles, "pre")
        else:
            yield found["code"], (*styles, "code")
    yield text[start:], styles


def _bare(text: str, styles: tuple[str, ...], links: bool, names: bool) -> Iterator[Span]:
    start = 0
    for found in _BARE.finditer(text) if links or names else ():
        if names if found["broadcast"] else links:
            yield Span("text", text[start : found.start()], styles=styles)
            yield _token(_mangled(found)[1:-1], styles)
            start = found.end()
    yield Span("text", text[start:], styles=styles)


def _token(token: str, styles: tuple[str, ...]) -> Span:
    target, _, label = token.partition("|")
    for prefix, kind in (("@", "user"), ("#", "channel"), ("!subteam^", "usergroup")):
        if target.startswith(prefix):
            return Span(kind, f"<{target}>", target.removeprefix(prefix), styles)
    if target in ("!here", "!channel", "!everyone"):
        return Span("broadcast", f"@{target[1:]}", target[1:], styles)
    if target.startswith("!date^"):
        return Span("date", unescape(label), target.removeprefix("!date^"), styles)
    if re.match(r"[a-z][a-z0-9+.-]*:", target, re.IGNORECASE):
        return Span("link", unescape(label or target), unescape(target), styles)
    return Span("text", unescape(f"<{token}>"), styles=styles)
