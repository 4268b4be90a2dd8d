"""How a tool says that it did not do its job. People and the model see these messages, so they hold no secret."""

from foureyes_tools.preview import Preview


class ToolError(Exception):
    """The call was refused or failed, and nothing was changed."""


class Unavailable(ToolError):
    """The other side could not be reached or was busy. Nothing was changed, and trying again may work."""


class Busy(Unavailable):
    """A lock was waited for and did not come free."""


class ChangesNothing(ToolError):
    """The statements are valid, and would leave every row as it is."""


class Drifted(Exception):
    """What the preview showed no longer holds. Nothing was changed, and the card asks again."""

    def __init__(self, *args: object, preview: Preview | None = None) -> None:
        super().__init__(*args)
        self.preview = preview
        """What the card should show next, where apply has learnt something that a new preview would not."""


class OutcomeUnknown(Exception):
    """The change may or may not have happened. It is tried again only if its preview was `exactly_once`."""


class Unfinished(Exception):
    """A resumable apply has done what it can for now. It is called again, with the same key, after `seconds`."""

    def __init__(self, seconds: float = 0) -> None:
        super().__init__()
        self.seconds = seconds


def cannot_undo(reason: str) -> ToolError:
    return ToolError(f"This cannot be undone, because {reason}. Nothing was changed.")


def without_reassurance(error: ToolError) -> str:
    """Its message, to quote where "Nothing was changed" is untrue or beside the point."""
    return str(error).replace(" Nothing was changed.", "")
