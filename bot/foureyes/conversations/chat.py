"""What a conversation needs from the door that it came through."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Protocol

from foureyes.approvals.request import Request
from foureyes.conversations.prompts import Prompt
from foureyes_tools import Result


class Chat(Protocol):
    """One thread, for one job. A `key` names a message, so that a repeated job does not send it again.

    With `only_for`, that person alone is shown it.
    """

    @property
    def repeat(self) -> bool:
        """An earlier attempt at the job may have done part of the work."""

    def working_on(self, step: str) -> None: ...

    def watching(self, request: int) -> AbstractContextManager[None]:
        """Keep the request's card up to date while the runner has it."""

    def show_request(self, number: int) -> Request:
        """Returns it as it was shown."""

    def show_prompt(self, number: int) -> Prompt: ...

    def has_shown(self, number: int) -> bool: ...

    def tell_ended(self, key: str, request: Request) -> None: ...

    def result(self, key: str, result: Result, *, with_text: bool, only_for: str | None) -> None: ...

    def answer(
        self, key: str, text: str, effects: Sequence[str] = (), *, with_call: bool = False, only_for: str | None
    ) -> None:
        """The model's words, and under them what the turn really did. `with_call` where they do not end the turn."""

    def problem(self, key: str, text: str, who_can: Sequence[str], *, minor: bool, only_for: str | None) -> None:
        """`minor` where the model will try again or explain."""

    def failure(self, key: str, text: str, *, retry: str | None) -> None:
        """`retry` is the turn to offer again."""
