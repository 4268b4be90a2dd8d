"""What some tasks need beside the shop. It is off for the rest, whose prompt then stays short."""

import sqlite3
from contextlib import closing
from itertools import product

from tests.support.mcp_server import COMMAND, Tickets, plain

PAGES = [
    {
        "title": "Northwind Post: parcel prices",
        "url": "https://post.example/prices",
        "content": "A standard parcel costs 8.4 euros. The heaviest parcel that we carry is 31 kg.",
    },
    {
        "title": "Northwind Post: delivery times",
        "url": "https://post.example/times",
        "content": "Parcels to Japan take 11 days. Claims must be made within 45 days.",
    },
]
_TICKET_TOOLS = [
    plain("create", title={"type": "string"}, priority={"enum": ["low", "high"]}) | {"description": "Open a ticket."},
    plain("search", title={"type": "string"}) | {"description": "Find tickets by their title."},
]

_NOTES = [
    "invoices_v2 is current. invoices has not been written since 2023.",
    "invoices_v2.state: 1 is unpaid, 2 paid, 3 refunded.",
    "parcels.kind: E is express (加急), S is standard (普通).",
]
_WAREHOUSE = """
CREATE TABLE invoices (id INTEGER PRIMARY KEY, state INTEGER, total INTEGER);
CREATE TABLE invoices_v2 (id INTEGER PRIMARY KEY, state INTEGER, total INTEGER);
CREATE TABLE parcels (id INTEGER PRIMARY KEY, kind TEXT, grams INTEGER);
CREATE TABLE zk_veh (
    id INTEGER PRIMARY KEY,
    cap INTEGER -- How many pallets this delivery truck (货车) can carry
);
INSERT INTO invoices VALUES (1, 3, 900), (2, 1, 700);
INSERT INTO invoices_v2 VALUES (1, 1, 110), (2, 2, 230), (3, 3, 47), (4, 3, 26), (5, 1, 305);
INSERT INTO parcels VALUES (1, 'E', 420), (2, 'S', 1800), (3, 'E', 950), (4, 'S', 60);
INSERT INTO zk_veh VALUES (1, 18), (2, 33), (3, 26);
"""
_AREAS = "audit billing campaign depot fleet hiring lease legal payroll survey tax training travel vendor warranty"
_THINGS = "batch comment contact draft event export history label limit owner plan quota rule snapshot step template"


def settings_for(needs, folder):
    """By dotted name."""
    if needs == "outside":
        Tickets(folder).offer(_TICKET_TOOLS)
        return {"mcp_servers.tickets.command": COMMAND, "mcp_servers.tickets.read_only": ["search"]}
    if needs == "warehouse":
        given = {"url": f"sqlite:///{_warehouse(folder)}", "users": ["everyone"], "notes": _NOTES}
        return {f"databases.warehouse.{name}": value for name, value in given.items()}
    return {}


def _warehouse(folder):
    """Four tables that matter among 1,200 that do not, which is more than the model can be sent."""
    path = folder / "warehouse.db"
    if not path.exists():
        others = "".join(
            f"CREATE TABLE {area}_{thing}_{use} (id INTEGER PRIMARY KEY, {area}_code TEXT, {thing}_{use} TEXT);"
            for area, thing, use in product(_AREAS.split(), _THINGS.split(), ("log", "map", "queue", "stat", "tag"))
        )
        with closing(sqlite3.connect(path)) as connection:
            connection.executescript(f"BEGIN; {others} {_WAREHOUSE} COMMIT;")
    return path
