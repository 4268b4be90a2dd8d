"""Filling a foureyes store with copies of its own real rows."""

import itertools
import json

import psycopg

from foureyes.approvals.audit import link

_FIRST_ID = 1_000_000


def fill(url, requests, entries):
    """The store must hold one open request. Returns how many open requests, timers and entries it then has."""
    with psycopg.connect(url.replace("+psycopg", ""), autocommit=True) as connection:
        _copy_open_request(connection, requests - 1)
        _extend_audit(connection, entries)
        connection.execute("VACUUM ANALYZE")
        connection.execute("CHECKPOINT")
        return connection.execute("""
            SELECT (SELECT count(*) FROM foureyes_requests WHERE status = 'pending'),
                (SELECT count(*) FROM dbos.workflow_status JOIN dbos.workflow_input USING (workflow_uuid)
                 JOIN foureyes_requests AS request ON request.origin = queue_partition_key
                 WHERE request.status = 'pending' AND workflow_status.status = 'DELAYED'),
                (SELECT count(*) FROM foureyes_audit)""").fetchone()


def _copy_open_request(connection, copies):
    """Copy `n` lives in a thread of its own, with the request's row, its timer and its checkpoints."""
    [(request, conversation)] = connection.execute("SELECT id, origin FROM foureyes_requests WHERE status = 'pending'")
    [(timer,)] = connection.execute(
        "SELECT workflow_uuid FROM dbos.workflow_status WHERE status = 'DELAYED' AND queue_partition_key = %s",
        [conversation],
    )
    thread, number = conversation.rpartition(":")[2], f"({_FIRST_ID} + n)"

    def moved(column):
        return f"replace({column}, '{thread}', (1600000000 + n) || '.000001')"

    def copy(table, where, **changed):
        names = [column.name for column in connection.execute(f"SELECT * FROM {table} LIMIT 0").description]
        values = ", ".join(changed.get(name, name) for name in names)
        connection.execute(f"INSERT INTO {table} SELECT {values} FROM {table}, generate_series(1, {copies}) n {where}")

    own = {"id": number, "origin": moved("origin"), "body": moved("body"), "fingerprint": "md5(n::text)"}
    copy("foureyes_requests", f"WHERE id = {request}", **own)
    copy("foureyes_cards", f"WHERE number = {request}", number=number)
    job, of_timer = f"replace(workflow_uuid, ':{request}.', ':' || {number} || '.')", f"WHERE workflow_uuid = '{timer}'"
    inputs = f"""regexp_replace({moved("inputs")}, '"request": ?{request}', '"request":' || {number})"""
    copy("dbos.workflow_status", of_timer, workflow_uuid=job, queue_partition_key=moved("queue_partition_key"))
    copy("dbos.workflow_input", of_timer, workflow_uuid=job, inputs=inputs)
    copy("foureyes_conversations", f"WHERE id = '{conversation}'", id=moved("id"))
    for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
        copy(table, f"WHERE thread_id = '{conversation}'", thread_id=moved("thread_id"))


def _extend_audit(connection, entries):
    """The real entries over and over, numbered and chained so that the log still verifies."""
    real = connection.execute("SELECT seq, entry, hash FROM foureyes_audit ORDER BY seq").fetchall()
    unnumbered = [json.dumps({k: v for k, v in json.loads(entry).items() if k != "seq"})[1:] for _, entry, _ in real]
    last, _, head = real[-1]
    with connection.cursor().copy("COPY foureyes_audit (seq, entry, hash) FROM STDIN") as rows:
        for seq, rest in zip(range(last + 1, entries + 1), itertools.cycle(unnumbered)):
            entry = f'{{"seq": {seq}, {rest}'
            head = link(head, entry)
            rows.write_row((seq, entry, head))
