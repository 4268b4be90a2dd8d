"""Rebooking a flight, which the traveller confirms themselves once the card has shown the fare difference.

It expects TRAVEL_URL in the environment, and these tables. A traveller is a Slack member id.

    CREATE TABLE flights (code VARCHAR(12) PRIMARY KEY, route TEXT, departs TEXT, cents BIGINT, seats INTEGER);
    CREATE TABLE bookings (reference VARCHAR(12) PRIMARY KEY, traveller TEXT, flight VARCHAR(12), cents BIGINT);
    CREATE TABLE charges (request_key VARCHAR(64) PRIMARY KEY, reference VARCHAR(12), cents BIGINT);

This rule leaves the decision to whoever asked:

    [[approvals.rules]]
    name = "travellers confirm their own"
    tool = "rebook_flight"
    approvers = ["requester"]
"""

import os
from decimal import Decimal
from typing import Any

from sqlalchemy import create_engine, text
from sqlalchemy.exc import IntegrityError

from foureyes_tools import Approved, Drifted, Preview, Result, Table, ToolError, current_requester, guarded, read_only

travel = create_engine(os.environ["TRAVEL_URL"])
BOOKED = """SELECT reference, route, flight, departs, bookings.cents FROM bookings JOIN flights ON code = flight
    WHERE traveller = :traveller ORDER BY departs"""
OFFERED = """SELECT code, departs, cents FROM flights
    WHERE route = :route AND code <> :flight AND seats > 0 ORDER BY departs"""


@read_only
def my_flights() -> Result:
    """List the asker's own bookings."""
    rows = [[each.reference, each.route, each.flight, each.departs] for each in own_bookings()]
    return listed(["Booking", "Route", "Flight", "Departs"], rows)


@read_only
def other_flights(reference: str) -> Result:
    """List the flights to which a booking can be moved."""
    booking = own_booking(reference)
    rows = [[each.code, each.departs, difference(each.cents - booking.cents)] for each in offers(booking)]
    return listed(["Flight", "Departs", "Fare difference"], rows)


@guarded(risk="high", honours_key=True)
def rebook_flight(reference: str, flight: str) -> Preview:
    """Move one of the asker's bookings to another flight on its route, and charge or refund the fare difference."""
    booking = own_booking(reference)
    new = next((each for each in offers(booking) if each.code == flight.strip().upper()), None)
    if new is None:
        raise ToolError(f"{flight} is not another flight on {booking.route} with a free seat. Nothing was changed.")
    return Preview(
        f"Rebook {booking.reference} on {new.code}: {difference(new.cents - booking.cents)}",
        before={"flight": booking.flight, "departs": booking.departs, "fare": money(booking.cents)},
        after={"flight": new.code, "departs": new.departs, "fare": money(new.cents)},
        no_undo="Going back is another rebooking, at that day's fare.",
        plan={
            "reference": booking.reference,
            "old": booking.flight,
            "paid": booking.cents,
            "new": new.code,
            "fare": new.cents,
        },
    )


@rebook_flight.apply
def move(approved: Approved, reference: str, flight: str) -> str:
    """Charge what the card showed, or nothing: the fare and the last seat can go at any moment."""
    plan = {**approved.preview.plan, "key": approved.key, "traveller": approved.requester}
    done = f"{plan['reference']} is on {plan['new']}: {difference(plan['fare'] - plan['paid'])}."
    take_seat = "UPDATE flights SET seats = seats - 1 WHERE code = :new AND cents = :fare AND seats > 0"
    rebook = """UPDATE bookings SET flight = :new, cents = :fare
        WHERE reference = :reference AND traveller = :traveller AND flight = :old AND cents = :paid"""
    with travel.begin() as connection:
        try:
            charge = {**plan, "cents": plan["fare"] - plan["paid"]}
            connection.execute(text("INSERT INTO charges VALUES (:key, :reference, :cents)"), charge)
        except IntegrityError:
            # An earlier attempt committed just before a crash.
            connection.rollback()
            return done
        if any(connection.execute(text(each), plan).rowcount != 1 for each in (take_seat, rebook)):
            raise Drifted("The booking, the fare or the free seats have changed.")
        connection.execute(text("UPDATE flights SET seats = seats + 1 WHERE code = :old"), plan)
        approved.confirm()
    return done


def own_bookings() -> list[Any]:
    with travel.connect() as connection:
        return list(connection.execute(text(BOOKED), {"traveller": current_requester()}))


def own_booking(reference: str) -> Any:
    for booking in own_bookings():
        if booking.reference == reference.strip().upper():
            return booking
    raise ToolError(f"You have no booking {reference}. Nothing was changed. `call my_flights` lists yours.")


def offers(booking: Any) -> list[Any]:
    with travel.connect() as connection:
        return list(connection.execute(text(OFFERED), {"route": booking.route, "flight": booking.flight}))


def listed(columns: list[str], rows: list[list[str]]) -> Result:
    """The model reads the text, and people see the table."""
    return Result("\n".join(" | ".join(line) for line in (columns, *rows)), table=Table(columns, rows))


def money(cents: int) -> str:
    return str(Decimal(cents).scaleb(-2))


def difference(cents: int) -> str:
    return f"{money(abs(cents))} {'to pay' if cents > 0 else 'refunded'}" if cents else "same fare"
