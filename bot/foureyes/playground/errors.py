"""What can go wrong between the stand-in and the bot."""


class Refusal(Exception):
    """Slack's `{"ok": false, "error": code}` for a situation that a correct bot can meet."""

    def __init__(self, code: str, detail: str = "") -> None:
        super().__init__(f"{code}: {detail}" if detail else code)
        self.code = code
        self.detail = detail


class Breach(Refusal):
    """A refusal that a correct bot never earns. It is recorded as a violation."""


class NotAcked(Exception):
    """The bot did not acknowledge in time. It may still have acted."""

    def __init__(self, kind: str, reason: str) -> None:
        super().__init__(f"The bot did not acknowledge the {kind} payload ({reason}).")
        self.reason = reason
        """Slack's word for it: `http_timeout`, `http_error` or `connection_failed`."""
