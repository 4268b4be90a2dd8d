"""Throwaway database servers on loopback, started from the binaries on this machine.

`TEST_POSTGRES=18` or `TEST_MYSQL=8.0` selects a version that `make versions` has installed in .tools.
"""

import os
import shutil
import signal
import socket
import subprocess
import tempfile
import time
import uuid
from pathlib import Path

from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import OperationalError

ROOT = Path(__file__).parents[2]
IS_ROOT = os.geteuid() == 0


class MissingBinary(Exception):
    pass


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def run_sql(url, *statements):
    """Run statements unchanged, each committed, and return the last one's rows as tuples."""
    rows = []
    with create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT").connect() as connection:
        for statement in statements:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(statement)
            rows = [tuple(row) for row in result] if result.returns_rows else []
    return rows


def find_program(program, folders, advice):
    found = shutil.which(program, path=os.pathsep.join(map(str, folders)))
    if not found:
        raise MissingBinary(f"{program} is not installed ({advice})")
    return Path(found)


class Server:
    """`start` and `stop` may be called again, to restart on the same data and port."""

    account = None
    stop_signal = signal.SIGTERM

    def __init__(self, durable=False, options=(), version=None):
        """`options` are added to the server's command line."""
        self.durable, self.options = durable, options
        self.version = version or os.environ.get(f"TEST_{self.name.upper()}")
        self.locate()
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="foureyes-db-"))
        self.data = self.folder / "data"
        # Neither server will run as root.
        self.user = self.account if IS_ROOT else None
        if self.user:
            shutil.chown(self.folder, self.user)
        subprocess.run(self.initialise(), user=self.user, cwd=self.folder, check=True, capture_output=True)
        self.start()

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen(
                [*self.serve(), *self.options], user=self.user, cwd=self.folder, stdout=output, stderr=output
            )
        deadline = time.monotonic() + 90
        while self.process.poll() is None and time.monotonic() < deadline:
            try:
                run_sql(self.admin_url, "SELECT 1")
                return
            except OperationalError:
                time.sleep(0.1)
        raise RuntimeError(f"{self.name} did not start:\n{log.read_text()[-2000:]}")

    def stop(self):
        self.process.send_signal(self.stop_signal)
        self.process.wait(60)

    def destroy(self):
        self.stop()
        shutil.rmtree(self.folder)

    def new_database(self, template=None):
        """The URL of a new database, for the superuser. It is empty, or on PostgreSQL a copy of `template`."""
        name = f"db_{uuid.uuid4().hex[:10]}"
        run_sql(self.admin_url, f"CREATE DATABASE {name}" + (f" TEMPLATE {template}" if template else ""))
        return self.url(name)


class PostgreSQL(Server):
    name = "postgres"
    account = "postgres"
    stop_signal = signal.SIGINT

    def locate(self):
        folders = [*sorted(Path("/usr/lib/postgresql").glob("*/bin"), reverse=True), os.environ["PATH"]]
        if self.version:
            folders = [ROOT / f".tools/postgresql-{self.version}/bin"]
        self.bin = find_program(
            "initdb", folders, "make versions" if self.version else "apt-get install postgresql"
        ).parent

    def initialise(self):
        return [
            self.bin / "initdb",
            "-D",
            self.data,
            *["-U", "postgres", "-A", "trust", "-E", "UTF8", "--locale=C.UTF-8", "-N"],
        ]

    def serve(self):
        speed = [] if self.durable else ["-F"]
        place = ["-D", self.data, "-p", str(self.port), "-h", "127.0.0.1", "-k", self.folder]
        return [self.bin / "postgres", *place, "-N", "400", *speed]

    def url(self, database, account="postgres"):
        return f"postgresql+psycopg://{account}@127.0.0.1:{self.port}/{database}"

    @property
    def admin_url(self):
        return self.url("postgres")


class MariaDB(Server):
    name = "mariadb"
    account = "nobody"

    def locate(self):
        folders = [os.environ["PATH"], "/usr/sbin"]
        self.daemon = find_program("mariadbd", folders, "apt-get install mariadb-server")
        self.installer = find_program("mariadb-install-db", folders, "apt-get install mariadb-server")

    def initialise(self):
        options = ["--auth-root-authentication-method=normal", "--skip-test-db", "--innodb-log-file-size=16M"]
        return [self.installer, "--no-defaults", f"--datadir={self.data}", f"--tmpdir={self.folder}", *options]

    def serve(self):
        return [
            self.daemon,
            "--no-defaults",
            f"--datadir={self.data}",
            f"--tmpdir={self.folder}",
            f"--socket={self.folder}/socket",
            f"--port={self.port}",
            "--bind-address=127.0.0.1",
            "--character-set-server=utf8mb4",
            "--max-connections=400",
            f"--innodb-flush-log-at-trx-commit={1 if self.durable else 2}",
        ]

    def url(self, database, account="root"):
        return f"mysql+pymysql://{account}@127.0.0.1:{self.port}/{database}"

    @property
    def admin_url(self):
        return self.url("mysql")


class MySQL(MariaDB):
    name = "mysql"
    # It lives in the checkout, which another account may be unable to enter.
    account = None

    def locate(self):
        folder, target = (f"mysql-{self.version}", "versions") if self.version else ("mysql", "mysql")
        self.daemon = find_program("mysqld", [ROOT / ".tools" / folder / "bin"], f"make {target}")
        self.as_root = ["--user=root"] if IS_ROOT else []

    def initialise(self):
        return [self.daemon, "--no-defaults", "--initialize-insecure", f"--datadir={self.data}", *self.as_root]

    def serve(self):
        binary_log = [] if "--log-bin" in self.options else ["--skip-log-bin"]
        return [*super().serve(), "--mysqlx=OFF", *binary_log, *self.as_root]


SERVERS = {server.name: server for server in (PostgreSQL, MariaDB, MySQL)}
