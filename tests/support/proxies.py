"""What stands between foureyes and a hosted database: a pooler, or a network that stops forwarding."""

import os
import selectors
import socket
import threading
from contextlib import suppress

from sqlalchemy import make_url

from tests.support.servers import Server, find_program, run_sql


def _through(url, port):
    return make_url(url).set(host="127.0.0.1", port=port).render_as_string(hide_password=False)


class PgBouncer(Server):
    """In front of a PostgreSQL server, much as it is installed. It logs in to that server as the superuser."""

    name = "pgbouncer"
    account = "postgres"

    def __init__(self, server, mode="transaction", pool_size=1):
        self.server, self.mode, self.pool_size = server, mode, pool_size
        super().__init__()

    def locate(self):
        self.program = find_program("pgbouncer", [os.environ["PATH"], "/usr/sbin"], "apt-get install pgbouncer")

    def initialise(self):
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.server.port} user=postgres\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\nauth_type = any\n"
            f"pool_mode = {self.mode}\ndefault_pool_size = {self.pool_size}\nmax_client_conn = 400\n"
            "server_login_retry = 0.2\n"
        )
        return [self.program, "--version"]

    def serve(self):
        return [self.program, self.folder / "pgbouncer.ini"]

    def through(self, url):
        return _through(url, self.port)

    @property
    def admin_url(self):
        return self.through(self.server.admin_url)

    def left_behind(self, url):
        """What the next client finds on the server connection that it is handed."""
        return run_sql(
            self.through(url),
            "SELECT name || ' = ' || setting FROM pg_settings WHERE source = 'session' "
            "AND name NOT IN ('application_name', 'client_encoding', 'DateStyle', 'TimeZone') "
            "UNION ALL SELECT relname FROM pg_class WHERE relnamespace = pg_my_temp_schema() "
            "UNION ALL SELECT statement FROM pg_prepared_statements "
            "UNION ALL SELECT locktype FROM pg_locks WHERE locktype = 'advisory' AND pid = pg_backend_pid()",
        )


class Proxy:
    """Forwards to a server's port. While it hangs, it accepts connections and forwards nothing."""

    def __init__(self, port):
        self.upstream = port
        self.accepted = self.open = self.most_open = 0
        self.hang_at = None
        """Bytes at whose sight, from a client, it starts to hang. They are still forwarded."""
        self.lose_answer_to = None
        """Bytes from a client, after which that client alone gets no more answers. It is then in `lost`."""
        self.lost = set()
        self.rewrite = lambda answer: answer
        self._flowing, self._closed, self._lock = threading.Event(), False, threading.Lock()
        self._flowing.set()
        self._listener = socket.create_server(("127.0.0.1", 0), backlog=256)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    def through(self, url):
        return _through(url, self.port)

    def hang(self):
        self._flowing.clear()

    @property
    def hangs(self):
        return not self._flowing.is_set()

    def resume(self):
        self.hang_at = None
        self._flowing.set()

    def close(self):
        self._closed = True
        self._flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                threading.Thread(target=self._forward, args=self._listener.accept()[:1], daemon=True).start()

    def _count(self, change):
        with self._lock:
            self.accepted += change > 0
            self.open += change
            self.most_open = max(self.most_open, self.open)

    def _forward(self, client):
        self._count(1)
        with suppress(OSError), client, selectors.DefaultSelector() as ready:
            self._flowing.wait()
            with socket.create_connection(("127.0.0.1", self.upstream)) as server:
                for source, sink in ((client, server), (server, client)):
                    source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                    ready.register(source, selectors.EVENT_READ, sink)
                while not self._closed and all(self._pass(key, client) for key, _ in ready.select()):
                    pass
        self._count(-1)

    def _pass(self, key, client):
        data = key.fileobj.recv(65536)
        self._flowing.wait()
        forwarded = data
        if key.fileobj is not client:
            forwarded = b"" if client in self.lost else self.rewrite(data)
        elif self.hang_at and self.hang_at in data:
            self.hang()
        elif self.lose_answer_to and self.lose_answer_to in data:
            self.lost.add(client)
        key.data.sendall(forwarded)
        return bool(data)
