"""Throwaway Redis and MongoDB servers on loopback, from `make redis mongodb`."""

import shutil
import signal
import socket
import subprocess
import tempfile
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import pymongo
import pytest
import redis

from tests.support.processes import eventually
from tests.support.servers import ROOT, MissingBinary, find_program, free_port

PASSWORD = "s3cret/word"
_IN_URL = "s3cret%2Fword"


class CheckpointServer:
    """It asks for a password, and what it has acknowledged survives a kill. `start` restarts it on the same data."""

    def __init__(self):
        self.daemon = find_program(self.program, [ROOT / ".tools" / self.name / "bin"], f"make {self.name}")
        self.port, self.folder = free_port(), Path(tempfile.mkdtemp(prefix="foureyes-db-"))
        self.start()

    def start(self):
        log = self.folder / "log"
        with log.open("ab") as output:
            self.process = subprocess.Popen([self.daemon, *self.options()], cwd=self.folder, stdout=output)
        assert eventually(lambda: self.process.poll() is not None or self._is_up(), 90)
        assert self.process.poll() is None, f"{self.name} did not start:\n{log.read_text()[-2000:]}"

    def _is_up(self):
        with suppress(OSError), socket.create_connection(("127.0.0.1", self.port)):
            return True
        return False

    def kill(self):
        self.process.kill()
        self.process.wait(60)

    def destroy(self):
        self.kill()
        shutil.rmtree(self.folder)

    @contextmanager
    def down(self):
        self.kill()
        try:
            yield
        finally:
            self.start()

    @contextmanager
    def hung(self):
        self.process.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            self.process.send_signal(signal.SIGCONT)


class Redis(CheckpointServer):
    name, program = "redis", "redis-server"

    def options(self):
        place = ["--port", str(self.port), "--bind", "127.0.0.1", "--requirepass", PASSWORD]
        return [*place, "--save", "", "--appendonly", "yes", "--appendfsync", "always"]

    @property
    def url(self):
        return f"redis://:{_IN_URL}@127.0.0.1:{self.port}/0"

    def client(self):
        return closing(redis.Redis.from_url(self.url))

    def count(self):
        """Of checkpoints."""
        with self.client() as client:
            return sum(map(client.hlen, client.keys()))

    def backup(self):
        with self.client() as client:
            return {key: client.dump(key) for key in client.scan_iter()}

    def restore(self, backup=()):
        with self.client() as client:
            client.flushall()
            for key in backup:
                client.restore(key, 0, backup[key])

    def damage(self):
        with self.client() as client:
            for key in client.scan_iter():
                client.hset(key, mapping={name: value[:40] for name, value in client.hgetall(key).items()})


class MongoDB(CheckpointServer):
    name, program = "mongodb", "mongod"

    def __init__(self):
        super().__init__()
        with pymongo.MongoClient("127.0.0.1", self.port) as first:
            first.admin.command("createUser", "admin", pwd=PASSWORD, roles=["root"])
        with pymongo.MongoClient("127.0.0.1", self.port, username="admin", password=PASSWORD) as admin:
            admin.admin.command("createUser", "bot", pwd=PASSWORD, roles=[{"role": "readWrite", "db": "threads"}])

    def options(self):
        place = ["--port", str(self.port), "--bind_ip", "127.0.0.1", "--nounixsocket", "--dbpath", self.folder]
        small = ["--wiredTigerCacheSizeGB", "0.25", "--setParameter", "diagnosticDataCollectionEnabled=false"]
        return [*place, *small, "--auth"]

    @property
    def url(self):
        return f"mongodb://bot:{_IN_URL}@127.0.0.1:{self.port}/threads?authSource=admin&journal=true"

    @contextmanager
    def _collection(self):
        with pymongo.MongoClient(self.url) as client:
            yield client.threads.foureyes_checkpoints

    def count(self):
        return len(self.backup())

    def backup(self):
        with self._collection() as checkpoints:
            return list(checkpoints.find())

    def restore(self, backup=()):
        with self._collection() as checkpoints:
            checkpoints.delete_many({})
            for each in backup:
                checkpoints.insert_one(each)

    def damage(self):
        with self._collection() as checkpoints:
            checkpoints.update_many({}, {"$set": {"checkpoint": b"\x85\xa1v"}})


CHECKPOINT_SERVERS = {each.name: each for each in (Redis, MongoDB)}


@pytest.fixture(scope="session")
def checkpoint_server():
    """`checkpoint_server("redis" | "mongodb")`, started on first use and emptied at each."""
    running = {}

    def get(name):
        if name not in running:
            try:
                running[name] = CHECKPOINT_SERVERS[name]()
            except MissingBinary as missing:
                pytest.skip(str(missing))
        running[name].restore()
        return running[name]

    yield get
    for each in running.values():
        each.destroy()
