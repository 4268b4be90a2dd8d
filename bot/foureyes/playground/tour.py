"""`foureyes demo --tour`: people act in the stand-in, and after each step the database is checked."""

import re
import sqlite3
import threading
from collections.abc import Callable, Mapping
from contextlib import closing
from textwrap import indent
from typing import Any, TypeVar

import click
from sqlalchemy import URL

from foureyes.playground import samples
from foureyes.playground.cast import APPROVER, OPS, REQUESTER
from foureyes.playground.standin import Message, NotAcked, Person, StandIn

T = TypeVar("T")

_PATIENCE = 60
_INTERRUPTED = 130
_CITIES = "SELECT city_name FROM weather ORDER BY 1"
_CUSTOMERS = "SELECT id, plan, balance FROM customers ORDER BY id"
_FLORIST = "SELECT customers.id, orders.id FROM customers JOIN orders ON customer_id = customers.id AND customer_id = 3"


class CheckFailed(Exception):
    pass


class Tour:
    def __init__(self, slack: StandIn, people: Mapping[str, Person], shop: URL, stopping: threading.Event) -> None:
        self._slack, self._shop, self._stopping = slack, str(shop.database), stopping
        self._requester, self._approver, self._second = people[REQUESTER], people[APPROVER], people[f"{APPROVER} 2"]
        self._names = {person.id: person.name for person in people.values()} | {samples.APPROVERS: "approvers"}
        self._checks = 0

    def play(self) -> int:
        """The exit code."""
        try:
            self._edit_and_approve()
            self._reject()
            self._update_and_undo()
            if self._slack.violations:
                raise CheckFailed(f"Slack would have refused this: {self._slack.violations[0]}")
        except InterruptedError:
            click.echo("\nThe tour was stopped.", err=True)
            return _INTERRUPTED
        except (CheckFailed, LookupError, NotAcked, TimeoutError) as failure:
            click.secho(f"\nThe tour failed. {failure}", fg="red", err=True)
            return 1
        click.echo(f"\nAll {self._checks} checks passed. `foureyes demo` opens the same shop in a web page.")
        return 0

    def _edit_and_approve(self) -> None:
        all_cities = [("Beijing",), ("London",), ("Shanghai",)]
        card = self._ask("Request", "call delete_weather_from_db city_name=Beijing")
        self._check("nothing is deleted before a decision", _CITIES, all_cities)

        self._step("Edit", f"{self._approver.name} changes the city to Shanghai")
        self._submit(card, "Edit", {"city_name": "Shanghai"})
        card = self._show(card, lambda now: "revision 2" in now.text and "Approve" in now.buttons)
        self._check("an edit runs nothing", _CITIES, all_cities)

        self._approve(card, self._second)
        self._check("Shanghai is gone and Beijing stays", _CITIES, all_cities[:2])

    def _reject(self) -> None:
        card = self._ask("Request", f"sql {samples.ERASE}")
        self._step("Reject", f"{self._approver.name} sees the orders that would go with the customer")
        self._submit(card, "Reject", {"reason": "Order 105 is still unpaid."})
        self._show(card, lambda now: "Rejected" in now.text)
        self._check("the customer and both orders stay", f"{_FLORIST} ORDER BY 2", [(3, 104), (3, 105)])

    def _update_and_undo(self) -> None:
        before = self._rows(_CUSTOMERS)
        after = [before[0], (2, "standard", 10), (3, "standard", 25), *before[3:]]
        card = self._ask("Update", f"sql {samples.UPGRADE}")
        self._check("the preview writes nothing", _CUSTOMERS, before)
        done = self._approve(card, self._approver)
        self._check("the two rows shown have changed, once, and no others", _CUSTOMERS, after)

        self._step("Undo", f"{self._requester.name} presses Undo, which is a request of its own")
        undo = self._new_card(lambda: self._requester.click(done, "Undo"))
        self._check("an undo waits for approval too", _CUSTOMERS, after)
        self._approve(undo, self._approver)
        self._check("every row is as it was", _CUSTOMERS, before)

    def _ask(self, title: str, command: str) -> Message:
        self._step(title, f"{self._requester.name} types /ops {command}")
        return self._new_card(lambda: self._requester.command(OPS, command))

    def _new_card(self, action: Callable[[], object]) -> Message:
        known = {message.ts for message in self._slack.messages()}
        action()
        card = self._wait(
            lambda: next((each for each in self._slack.messages() if each.ts not in known and _is_card(each)), None)
        )
        return self._show(card, _is_card)

    def _submit(self, card: Message, button: str, values: Mapping[str, str]) -> None:
        self._approver.click(card, button)
        self._wait(lambda: self._approver.modal)
        if errors := self._approver.submit(values):
            raise CheckFailed(f"The {button} form was refused: {errors}")

    def _approve(self, card: Message, person: Person) -> Message:
        self._step("Approve", f"{person.name} approves")
        person.click(card, "Approve")
        return self._show(card, lambda now: "Done." in now.text)

    def _show(self, card: Message, is_ready: Callable[[Message], bool]) -> Message:
        """Print the card once it is ready. If it is only the foot that has changed, print only that."""
        now = self._wait(lambda: latest if is_ready(latest := self._slack.current(card)) else None)
        lines = now.text.splitlines()
        if "Approve" not in now.buttons:
            lines = [line for line in lines if line not in card.text.splitlines()]
        named = re.sub(r"<(?:@|!subteam\^)(\w+)>", lambda found: f"@{self._names[found[1]]}", "\n".join(lines))
        click.echo(indent(named, "  │ "))
        return now

    def _wait(self, predicate: Callable[[], T | None]) -> T:
        found = self._slack.wait_for(predicate, _PATIENCE)
        if self._stopping.is_set():
            raise InterruptedError
        return found

    def _step(self, title: str, story: str) -> None:
        click.echo(f"\n{click.style(title, bold=True)}: {story}")

    def _check(self, claim: str, query: str, expected: list[Any]) -> None:
        if (found := self._rows(query)) != expected:
            raise CheckFailed(f"It is not true that {claim}: {query} gave {found}, not {expected}.")
        self._checks += 1
        click.secho(f"  Checked in the database: {claim}.", fg="green")

    def _rows(self, query: str) -> list[Any]:
        with closing(sqlite3.connect(self._shop, timeout=_PATIENCE)) as shop:
            return shop.execute(query).fetchall()


def _is_card(message: Message) -> bool:
    """With Undo, it has run without anyone being asked, which the next check will find."""
    return bool({"Approve", "Undo"} & set(message.buttons))
