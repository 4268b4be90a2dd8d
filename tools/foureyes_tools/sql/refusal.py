"""How a statement is turned down before it reaches the database."""

from foureyes_tools.errors import ToolError


class Refused(ToolError):
    """foureyes will not run this statement, with or without approval."""

    def __init__(self, reason: str) -> None:
        super().__init__(f"{reason} Nothing ran.")
        self.reason = reason
