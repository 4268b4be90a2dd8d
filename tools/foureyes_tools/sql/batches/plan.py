"""What a card for a change in batches stores for its apply."""

import hashlib
import json
from typing import Self

from pydantic import BaseModel

from foureyes_tools.errors import ToolError
from foureyes_tools.preview import Preview
from foureyes_tools.sql import masking
from foureyes_tools.sql.changes import images
from foureyes_tools.sql.tables import Event, TableId, Values
from foureyes_tools.sql.target import Target


class Kept(BaseModel):
    """What is changed in one table in one way, and which columns its images have."""

    table: TableId
    event: Event
    cascade: bool
    columns: dict[str, str]
    """With their types. The key comes first."""
    key: list[str]
    encrypted: list[str]


class Plan(BaseModel):
    times: dict[str, str]
    """For each way in which the statement reads the clock, the literal that it gave at the first preview."""
    parts: list[Kept]
    triggers: list[str]
    keeps_images: bool
    counts: list[int]
    """For each part, the most rows that it may change."""
    first: str = ""
    last: str = ""
    """The range of keys, each as `hide` gives it."""
    widened: bool = False
    """It has asked once about rows past its range. On a table that keeps growing it would ask for ever."""
    secret: str
    salt: str | None = None
    """Set if the key is masked, so that the store alone does not give it away."""

    @classmethod
    def of(cls, shown: Preview) -> Self:
        return cls.model_validate(shown.plan["batches"])

    def stored(self) -> dict[str, object]:
        return {"batches": self.model_dump(mode="json")}

    @property
    def shape(self) -> str:
        """A digest of the parts, which names their images."""
        return hashlib.sha256(json.dumps([part.model_dump() for part in self.parts]).encode()).hexdigest()[:6]

    def hide(self, target: Target, key: Values) -> str:
        return images.encrypt(images.packed_json(list(key)), self._secret_for_keys(target))

    def reveal(self, target: Target, hidden: str) -> Values:
        if (packed := images.decrypt(hidden, self._secret_for_keys(target))) is None:
            raise ToolError(
                "Its place among the keys can no longer be read, because the store was restored or the bot's token "
                "has changed. Nothing was changed. Ask for the rest again."
            )
        return tuple(images.unpacked_json(packed))

    def _secret_for_keys(self, target: Target) -> str:
        if self.salt is None:
            return self.secret
        return hashlib.sha256(masking.digest_key(target, self.salt)).hexdigest()
