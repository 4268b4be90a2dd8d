"""A store with many finished changes, made by copying a real one."""

from sqlalchemy import func, select

from foureyes.storage.tables import change_index, outcomes, requests


def copy_requests(store, number, copies):
    """Each copy is older than the last, and has the same index entries: of the same table and the same row."""
    with store.write() as connection:
        last = connection.execute(select(func.max(requests.c.id))).scalar()
        made = {
            requests: lambda row, new: {**row, "id": new, "call_id": f"copy {new}"},
            outcomes: lambda row, new: {**row, "request": new},
            change_index: lambda row, new: {**row, "request": new, "at": row["at"] - new},
        }
        for table, copy in made.items():
            own = table.c.id if table is requests else table.c.request
            rows = connection.execute(select(table).where(own == number)).mappings().all()
            connection.execute(table.insert(), [copy(row, last + 1 + n) for n in range(copies) for row in rows])
