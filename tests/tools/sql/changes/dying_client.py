"""Applies a request in a process of its own, and kills or freezes itself at a given moment.

It reads one job per line and forks for each, because starting Python costs more than the test.
"""

import json
import os
import signal
import sys

from foureyes_tools import Approved, OutcomeUnknown, Preview
from foureyes_tools.sql import changes
from foureyes_tools.sql.dialects.changing import ChangeSession
from foureyes_tools.sql.target import Limits, Target, parse_url


def die():
    os.kill(os.getpid(), signal.SIGKILL)


def send_commit_and_die(session):
    """The server gets the COMMIT, and nobody hears its answer."""
    if session.target.dialect == "postgres":
        session.connection.pgconn.send_query(b"COMMIT")
        session.connection.pgconn.flush()
    elif session.target.dialect == "mysql":
        session.connection._execute_command(3, "COMMIT")
    else:
        # SQLite has no server, so the kill races the commit itself.
        signal.signal(signal.SIGALRM, signal.SIG_DFL)
        signal.setitimer(signal.ITIMER_REAL, 0.0003)
        session.connection.execute("COMMIT")
    die()


def apply(job):
    run = ChangeSession.run

    def interfering(session, sql):
        if (job["moment"], sql) in (("before the statement", job["preview"]["statement"]), ("before commit", "COMMIT")):
            die()
        if sql == "COMMIT" and job["moment"] == "during commit":
            send_commit_and_die(session)
        if sql == "COMMIT" and job["moment"] == "frozen":
            print(os.getpid(), flush=True)
            os.kill(os.getpid(), signal.SIGSTOP)
        reply = run(session, sql)
        if sql == "COMMIT" and job["moment"] == "after commit":
            die()
        return reply

    ChangeSession.run = interfering
    target = Target("shop", parse_url(job["url"]), limits=Limits(idle_transaction_timeout=2))
    changes.apply(target, Approved(job["key"], Preview.from_json(job["preview"])))


def main():
    for line in sys.stdin:
        if not os.fork():
            try:
                apply(json.loads(line))
            except OutcomeUnknown:
                os._exit(3)
            os._exit(0)
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)


if __name__ == "__main__":
    main()
