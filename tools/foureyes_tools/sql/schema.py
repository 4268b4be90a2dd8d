"""The schema, as the model is told it."""

from foureyes_tools.sql.target import Target

_described: dict[Target, str] = {}


def forget(target: Target) -> None:
    _described.pop(target, None)
