"""Block Kit's shapes and limits, for the blocks that the page can draw. Anything else is refused."""

from collections import Counter
from collections.abc import Iterable
from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Id = Annotated[str, Field(min_length=1, max_length=255)]
Filled = Annotated[str, Field(min_length=1)]
ByType = Field(discriminator="type")


class Shape(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True)


class Plain(Shape):
    type: Literal["plain_text"]
    text: Filled
    emoji: bool = True

    def __len__(self) -> int:
        """Lets `max_length` on a text object limit its text."""
        return len(self.text)


class Mrkdwn(Shape):
    type: Literal["mrkdwn"]
    text: Filled
    verbatim: bool = False

    def __len__(self) -> int:
        return len(self.text)


Text = Annotated[Plain | Mrkdwn, ByType]
Plain24 = Annotated[Plain, Field(max_length=24)]
Plain30 = Annotated[Plain, Field(max_length=30)]
Plain75 = Annotated[Plain, Field(max_length=75)]
Plain150 = Annotated[Plain, Field(max_length=150)]
Plain2000 = Annotated[Plain, Field(max_length=2000)]
Text3000 = Annotated[Text, Field(max_length=3000)]


def _require(condition: object, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def _require_unique(name: str, values: Iterable[str | None]) -> None:
    repeated = [value for value, count in Counter(values).items() if value and count > 1]
    _require(not repeated, f"repeated {name}: {repeated}")


class Confirm(Shape):
    title: Annotated[Plain, Field(max_length=100)]
    text: Annotated[Text, Field(max_length=300)]
    confirm: Plain30
    deny: Plain30
    style: Literal["primary", "danger"] = "primary"


class Button(Shape):
    type: Literal["button"]
    text: Plain75
    action_id: Id | None = None
    value: Annotated[Filled, Field(max_length=2000)] | None = None
    url: Annotated[Filled, Field(max_length=3000)] | None = None
    style: Literal["primary", "danger"] = "primary"
    confirm: Confirm | None = None
    accessibility_label: Annotated[Filled, Field(max_length=75)] | None = None


class Control(Shape):
    action_id: Id | None = None
    placeholder: Plain150 | None = None
    focus_on_load: bool = False


class TextInput(Control):
    type: Literal["plain_text_input"]
    initial_value: Annotated[str, Field(max_length=3000)] = ""
    multiline: bool = False
    min_length: Annotated[int, Field(ge=0, le=3000)] = 0
    max_length: Annotated[int, Field(ge=1, le=3000)] = 3000


Numeral = Annotated[str, Field(pattern=r"^-?\d+(\.\d+)?$")]


class NumberInput(Control):
    type: Literal["number_input"]
    is_decimal_allowed: bool
    initial_value: Numeral = "0"
    min_value: Numeral = "0"
    max_value: Numeral = "0"

    @model_validator(mode="after")
    def _whole(self) -> Self:
        _require(self.is_decimal_allowed or "." not in self.initial_value, "initial_value must be a whole number")
        return self


class Option(Shape):
    text: Plain75
    value: Annotated[Filled, Field(max_length=150)]
    description: Plain75 | None = None


class Select(Control):
    type: Literal["static_select"]
    options: Annotated[list[Option], Field(min_length=1, max_length=100)]
    initial_option: Option | None = None

    @model_validator(mode="after")
    def _offered(self) -> Self:
        _require(self.initial_option in (None, *self.options), "initial_option must be one of the options")
        return self


class DatePicker(Control):
    type: Literal["datepicker"]
    initial_date: Annotated[str, Field(pattern=r"^\d{4}-\d\d-\d\d$")] = "1970-01-01"


class DateTimePicker(Control):
    type: Literal["datetimepicker"]
    initial_date_time: Annotated[int, Field(ge=10**9, lt=10**10)] = 10**9


class Inline(Shape):
    style: dict[Literal["bold", "italic", "strike", "code"], bool] = Field(default_factory=dict)


class RichWords(Inline):
    type: Literal["text"]
    text: Filled


class RichLink(Inline):
    type: Literal["link"]
    url: Filled
    text: Filled | None = None


class RichUser(Inline):
    type: Literal["user"]
    user_id: Id


class RichGroup(Inline):
    type: Literal["usergroup"]
    usergroup_id: Id


class RichChannel(Inline):
    type: Literal["channel"]
    channel_id: Id


class RichBroadcast(Inline):
    type: Literal["broadcast"]
    range: Literal["here", "channel", "everyone"]


class RichPart(Shape):
    type: Literal["rich_text_section", "rich_text_preformatted", "rich_text_quote"]
    elements: list[Annotated[RichWords | RichLink | RichUser | RichGroup | RichChannel | RichBroadcast, ByType]]
    border: Literal[0, 1] = 0
    language: Filled | None = None


class Block(Shape):
    block_id: Id | None = None


class Header(Block):
    type: Literal["header"]
    text: Plain150


class Divider(Block):
    type: Literal["divider"]


class Section(Block):
    type: Literal["section"]
    text: Text3000 | None = None
    fields: Annotated[list[Annotated[Text, Field(max_length=2000)]], Field(min_length=1, max_length=10)] | None = None
    accessory: Button | None = None
    expand: bool = False

    @model_validator(mode="after")
    def _filled(self) -> Self:
        _require(self.text or self.fields, "a section needs text or fields")
        return self


class Context(Block):
    type: Literal["context"]
    elements: Annotated[list[Text3000], Field(min_length=1, max_length=10)]


class Actions(Block):
    type: Literal["actions"]
    elements: Annotated[list[Button], Field(min_length=1, max_length=25)]

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        _require_unique("action_id", (button.action_id for button in self.elements))
        return self


class RichText(Block):
    type: Literal["rich_text"]
    elements: Annotated[list[RichPart], Field(min_length=1)]


class Cell(Shape):
    type: Literal["raw_text"]
    text: Filled


class Column(Shape):
    align: Literal["left", "center", "right"] = "left"
    is_wrapped: bool = False


class Table(Block):
    type: Literal["table"]
    rows: Annotated[
        list[Annotated[list[Cell], Field(min_length=1, max_length=20)]], Field(min_length=1, max_length=100)
    ]
    column_settings: Annotated[list[Column | None], Field(max_length=20)] | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        _require(len({len(row) for row in self.rows}) == 1, "all rows need the same number of cells")
        _require(sum(len(cell.text) for row in self.rows for cell in row) <= 10_000, "over 10,000 characters in cells")
        return self


Name20 = Annotated[Filled, Field(max_length=20)]
Name50 = Annotated[Filled, Field(max_length=50)]


class Point(Shape):
    label: Name20
    value: Annotated[float, Field(allow_inf_nan=False)]


class Segment(Point):
    value: Annotated[float, Field(gt=0, allow_inf_nan=False)]


class Pie(Shape):
    type: Literal["pie"]
    segments: Annotated[list[Segment], Field(min_length=1, max_length=12)]


class Series(Shape):
    name: Name20
    data: Annotated[list[Point], Field(min_length=1, max_length=20)]


class Axes(Shape):
    categories: list[Name20]
    x_label: Name50 | None = None
    y_label: Name50 | None = None


class Plot(Shape):
    type: Literal["bar", "line"]
    series: Annotated[list[Series], Field(min_length=1, max_length=12)]
    axis_config: Axes

    @model_validator(mode="after")
    def _matches(self) -> Self:
        categories = sorted(self.axis_config.categories)
        _require_unique("category", categories)
        _require_unique("series name", (each.name for each in self.series))
        for each in self.series:
            _require(sorted(point.label for point in each.data) == categories, "needs one point for each category")
        return self


class Chart(Block):
    type: Literal["data_visualization"]
    title: Name50
    chart: Annotated[Pie | Plot, ByType]


class Input(Block):
    type: Literal["input"]
    label: Plain2000
    element: Annotated[TextInput | NumberInput | Select | DatePicker | DateTimePicker, ByType]
    hint: Plain2000 | None = None
    optional: bool = False


Anywhere = Header | Divider | Section | Context | Actions | RichText


class Surface(Shape):
    @model_validator(mode="after")
    def _consistent(self) -> Self:
        blocks = vars(self)["blocks"]
        _require_unique("block_id", (block.block_id for block in blocks))
        _require(sum(isinstance(block, Table) for block in blocks) <= 1, "only one table is allowed")
        _require(sum(isinstance(block, Chart) for block in blocks) <= 2, "only two charts are allowed")
        return self


class MessageSurface(Surface):
    blocks: Annotated[list[Annotated[Anywhere | Table | Chart, ByType]], Field(max_length=50)]


class ViewSurface(Surface):
    private_metadata: Annotated[str, Field(max_length=3000)] = ""
    callback_id: Annotated[str, Field(max_length=255)] = ""
    external_id: Annotated[str, Field(max_length=255)] = ""


class Home(ViewSurface):
    type: Literal["home"]
    blocks: Annotated[list[Annotated[Anywhere | Table, ByType]], Field(max_length=100)]


class Modal(ViewSurface):
    type: Literal["modal"]
    blocks: Annotated[list[Annotated[Anywhere | Input, ByType]], Field(max_length=100)]
    title: Plain24
    submit: Plain24 | None = None
    close: Plain24 | None = None
    clear_on_close: bool = False
    notify_on_close: bool = False

    @model_validator(mode="after")
    def _can_submit(self) -> Self:
        _require(self.submit or not any(isinstance(block, Input) for block in self.blocks), "inputs need `submit`")
        return self
