"""A real replica of a throwaway server."""

import signal
import time
from contextlib import ExitStack, contextmanager

from sqlalchemy import make_url

from tests.support.servers import MariaDB, MySQL, PostgreSQL, run_sql

_NO_GTIDS = ["--gtid-mode=OFF", "--enforce-gtid-consistency=OFF"]
"""The default differs between versions."""


@contextmanager
def replica_of(engine):
    """The replica of a new server, which is its `primary`. Both are removed afterwards."""
    kind, options = {
        "postgres": (_Standby, []),
        "mariadb": (_MariaDBReplica, ["--log-bin", "--server-id=1"]),
        "mysql": (_MySQLReplica, ["--log-bin", "--server-id=1", *_NO_GTIDS]),
    }[engine]
    with ExitStack() as stack:
        primary = kind.primary_kind(options=options)
        primary.stop_signal = kind.stop_signal
        stack.callback(primary.destroy)
        replica = kind(primary)
        stack.callback(replica.destroy)
        yield replica


class _Replica:
    def same_database(self, url):
        """The replica's URL for a database of the primary, which it has after `catch_up`."""
        return make_url(url).set(port=self.port).render_as_string(hide_password=False)

    def catch_up(self):
        position, deadline = self._position(), time.monotonic() + 60
        while not self._has(position):
            assert time.monotonic() < deadline, "The replica did not catch up."
            time.sleep(0.05)

    @contextmanager
    def behind(self):
        """Meanwhile it receives changes and applies none, so that its lag grows from the first of them."""
        self._hold(True)
        try:
            yield
        finally:
            self._hold(False)
        self.catch_up()


class _Standby(_Replica, PostgreSQL):
    primary_kind = PostgreSQL

    def __init__(self, primary):
        self.primary = primary
        super().__init__()

    def initialise(self):
        source = ["-h", "127.0.0.1", "-p", str(self.primary.port), "-U", "postgres"]
        return [self.bin / "pg_basebackup", *source, "-D", self.data, "-R", "--no-sync", "--checkpoint=fast"]

    def _position(self):
        return run_sql(self.primary.admin_url, "SELECT pg_current_wal_lsn()::text")[0][0]

    def _has(self, position):
        return run_sql(self.admin_url, f"SELECT pg_last_wal_replay_lsn() >= '{position}'")[0][0]

    def _hold(self, held):
        run_sql(self.admin_url, f"SELECT pg_wal_replay_{'pause' if held else 'resume'}()")


class _BinaryLogReplica(_Replica):
    def __init__(self, primary):
        self.primary = primary
        super().__init__(options=["--server-id=2", "--read-only", *(_NO_GTIDS if self.name == "mysql" else [])])
        file, offset = self._position()
        place = (
            f"_HOST = '127.0.0.1', _PORT = {primary.port}, _USER = 'root', _LOG_FILE = '{file}', _LOG_POS = {offset}"
        )
        run_sql(self.admin_url, f"{self.change} {(' ' + place).replace(' _', f' {self.source}_')}", "START REPLICA")

    def _position(self):
        return run_sql(self.primary.admin_url, self.show_position)[0][:2]

    def _has(self, position):
        reached = run_sql(self.admin_url, f"SELECT {self.source}_POS_WAIT('{position[0]}', {position[1]}, 1)")[0][0]
        return reached is not None and reached >= 0

    def _hold(self, held):
        # A stopped replica would report no lag at all.
        delay = f"{self.change} {self.source}_DELAY = {3600 if held else 0}"
        run_sql(self.admin_url, "STOP REPLICA", delay, "START REPLICA")


class _MariaDBReplica(_BinaryLogReplica, MariaDB):
    primary_kind = MariaDB
    source, change, show_position = "MASTER", "CHANGE MASTER TO", "SHOW MASTER STATUS"


class _MySQLReplica(_BinaryLogReplica, MySQL):
    stop_signal = signal.SIGKILL  # A clean shutdown takes ten seconds.
    primary_kind = MySQL
    source, change = "SOURCE", "CHANGE REPLICATION SOURCE TO"

    @property
    def show_position(self):
        return "SHOW MASTER STATUS" if self.version == "8.0" else "SHOW BINARY LOG STATUS"
