"""Messages and views, each as it was at one moment."""

from dataclasses import dataclass, field
from functools import cached_property

from foureyes.playground.markup import Span, parse
from foureyes.playground.reading import Json, buttons_of, initial_value, join, lines_of, read


@dataclass(frozen=True)
class File:
    id: str
    name: str
    title: str
    data: bytes = field(repr=False)
    snippet: str | None = None
    """The type chosen for a snippet, such as `sql`. None for an upload."""

    @property
    def content(self) -> str:
        return self.data.decode()


@dataclass(frozen=True, repr=False)
class Message:
    channel: str
    ts: str
    user: str
    fallback: str = ""
    """The top-level `text`, exactly as sent."""
    thread_ts: str | None = None
    """None for a root, even one with replies."""
    from_bot: bool = False
    only_for: str | None = None
    blocks: list[Json] = field(default_factory=list, hash=False)
    metadata: Json | None = field(default=None, hash=False)
    files: list[File] = field(default_factory=list, hash=False)
    version: int = 0
    deleted: bool = False
    parsing: dict[str, bool] = field(default_factory=dict, hash=False)
    """How the top-level text is read; see `markup.parse`."""
    may_unfurl: bool = False
    through_app: bool = False
    """A person sent it with another app's user token."""

    @cached_property
    def fallback_spans(self) -> list[Span]:
        return parse(self.fallback, **self.parsing)

    @cached_property
    def text(self) -> str:
        """All visible text. Table cells are joined by ` | `, and buttons read `[Label]`."""
        return read(self.blocks) if self.blocks else join(self.fallback_spans)

    @property
    def buttons(self) -> list[str]:
        return _labels(self.blocks)

    @property
    def table(self) -> list[list[str]]:
        """The rows of the table, header included."""
        return [[cell["text"] for cell in row] for block in self.blocks for row in block.get("rows", ())]

    @property
    def pings(self) -> set[str]:
        """User and group ids, `here`, `channel` and `everyone`."""
        return set(self._targets("user", "usergroup", "broadcast"))

    @property
    def unfurls(self) -> list[str]:
        """The links that Slack would fetch to build previews."""
        return [url for url in self._targets("link") if self.may_unfurl and url.lower().startswith("http")]

    def _targets(self, *kinds: str) -> list[str]:
        lines = [self.fallback_spans, *lines_of(self.blocks)]
        return list(dict.fromkeys(span.target for line in lines for span in line if span.kind in kinds))

    def __repr__(self) -> str:
        return f"Message({self.channel} {self.ts} from {self.user}: {self.text!r})"


@dataclass(frozen=True, repr=False)
class View:
    """A modal or a Home tab."""

    id: str
    hash: str
    body: Json = field(hash=False)

    @property
    def blocks(self) -> list[Json]:
        return list(self.body["blocks"])

    @property
    def title(self) -> str:
        return str(self.body["title"]["text"]) if "title" in self.body else "Home"

    @property
    def text(self) -> str:
        return read(self.blocks)

    @property
    def buttons(self) -> list[str]:
        return _labels(self.blocks)

    @property
    def inputs(self) -> dict[str, Json]:
        return {block["block_id"]: block for block in self.blocks if block["type"] == "input"}

    @property
    def values(self) -> dict[str, str | None]:
        return {name: initial_value(block["element"]) for name, block in self.inputs.items()}

    @property
    def types(self) -> dict[str, str]:
        return {name: block["element"]["type"] for name, block in self.inputs.items()}

    def __repr__(self) -> str:
        return f"View({self.title!r}: {self.text!r})"


def _labels(blocks: list[Json]) -> list[str]:
    return [button["text"]["text"] for _, button in buttons_of(blocks)]
