"""The two reasons for which masking refuses a statement."""

from typing import NoReturn

from foureyes_tools.sql.refusal import Refused


class Misuse(Refused):
    """A masked value is used in a way that could give it away."""

    def __init__(self, origin: str, use: str) -> None:
        super().__init__(
            f"{origin} is masked, so it cannot be {use}. It can be selected as it is, counted, and compared with "
            "=, <>, IN or IS NULL to a constant or to another masked column."
        )
        self.origin = origin


def untraceable(origin: str, what: str) -> NoReturn:
    raise Refused(f"{origin} is masked, and its values cannot be traced through {what}.")
