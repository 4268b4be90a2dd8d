"""Counting round trips between a bot and a database server, at the wire."""

import select
import socket
import threading
import time
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from sqlalchemy import make_url


class Wire(ThreadingTCPServer):
    """A relay on loopback. A round trip is counted whenever the server speaks after the client has.

    Each one is held up for `delay` seconds.
    """

    daemon_threads = True

    def __init__(self, url, delay):
        super().__init__(("127.0.0.1", 0), _Relay)
        self.upstream = ("127.0.0.1", make_url(url).port)
        self.url = str(make_url(url).set(port=self.server_address[1]))
        self.delay = delay
        self.trips = self.connections = 0
        self.lock = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.1,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class _Relay(BaseRequestHandler):
    def handle(self):
        wire, client = self.server, self.request
        with wire.lock:
            wire.connections += 1
        with suppress(OSError), socket.create_connection(wire.upstream) as server:
            for end in (client, server):
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            # Connecting counts as asking, because MariaDB speaks first.
            asked = True
            while data := (speaker := select.select([client, server], [], [])[0][0]).recv(65536):
                if asked and speaker is server:
                    with wire.lock:
                        wire.trips += 1
                    time.sleep(wire.delay)
                asked = speaker is client
                (server if asked else client).sendall(data)
