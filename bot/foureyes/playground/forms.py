"""Filling in a modal: the checks that Slack's client makes, and the state that it sends."""

import re
from collections.abc import Mapping
from datetime import date, datetime
from decimal import Decimal

from foureyes.playground.reading import Json
from foureyes.playground.snapshots import View


def fill(view: View, given: Mapping[str, object]) -> tuple[Json, dict[str, str]]:
    """The view's `state.values`, and the errors that would stop it being sent."""
    inputs = view.inputs
    if unknown := given.keys() - inputs.keys():
        raise LookupError(f"The modal has no input {sorted(unknown)}. It has {list(inputs)}.")
    state, errors = {}, {}
    for name, entered in {**view.values, **given}.items():
        element = inputs[name]["element"]
        entered = int(entered.timestamp()) if isinstance(entered, datetime) else entered
        value = None if entered in (None, "") else str(entered)
        if value is None and not inputs[name].get("optional"):
            errors[name] = "Please complete this required field."
        elif value is not None and (problem := _PROBLEMS[element["type"]](element, value)):
            errors[name] = problem
        state[name] = {element["action_id"]: {"type": element["type"], **_state(element, value)}}
    return state, errors


def _state(element: Json, value: str | None) -> Json:
    if element["type"] == "static_select":
        return {"selected_option": _option(element, value)}
    if element["type"] == "datetimepicker":
        return {"selected_date_time": int(value) if value and not _moment_problem(element, value) else None}
    return {"selected_date" if element["type"] == "datepicker" else "value": value}


def _option(element: Json, value: str | None) -> Json | None:
    by_label = {option["text"]["text"]: option for option in element["options"]}
    return (by_label | {option["value"]: option for option in element["options"]}).get(value)


def _text_problem(element: Json, value: str) -> str | None:
    least, most = element.get("min_length", 0), element.get("max_length", 3000)
    if "\n" in value and not element.get("multiline"):
        return "Enter a single line."
    return None if least <= len(value) <= most else f"Enter between {least} and {most} characters."


def _number_problem(element: Json, value: str) -> str | None:
    if not re.fullmatch(r"-?\d*\.?\d+" if element["is_decimal_allowed"] else r"-?\d+", value, re.ASCII):
        return "Enter a number." if element["is_decimal_allowed"] else "Enter a whole number."
    if Decimal(value) < Decimal(element.get("min_value", value)):
        return f"Enter at least {element['min_value']}."
    if Decimal(value) > Decimal(element.get("max_value", value)):
        return f"Enter at most {element['max_value']}."
    return None


def _choice_problem(element: Json, value: str) -> str | None:
    return None if _option(element, value) else "Choose one of the options."


def _date_problem(element: Json, value: str) -> str | None:
    try:
        exact = date.fromisoformat(value).isoformat() == value
    except ValueError:
        exact = False
    return None if exact else "Choose a date."


def _moment_problem(element: Json, value: str) -> str | None:
    """It is given in seconds since 1970, or as a `datetime`."""
    return None if re.fullmatch(r"\d{1,10}", value, re.ASCII) else "Choose a date and a time."


_PROBLEMS = {
    "plain_text_input": _text_problem,
    "number_input": _number_problem,
    "static_select": _choice_problem,
    "datepicker": _date_problem,
    "datetimepicker": _moment_problem,
}
