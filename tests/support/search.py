"""Tavily's search on a loopback port."""

import json

from tests.support.model import Loopback

PAGES = [
    {"title": "Opening hours", "url": "https://shop.example/hours?day=1&x=2", "content": "Open from nine."},
    {"title": "Holidays", "url": "https://calendar.example/2027", "content": "Closed on 1 January."},
]


class FakeSearch(Loopback):
    """`reply` is a status and a body, "hang up" or "trickle"."""

    def __init__(self):
        super().__init__()
        self.api_key = "tvly-fake-search-key"
        self.queries = []
        self.reply = 200, {"results": PAGES}

    def answer(self, connection, path, headers, body):
        self.queries.append(json.loads(body)["query"])
        if (path, headers.get("authorization")) != ("/search", f"Bearer {self.api_key}"):
            connection.send(401, {"detail": {"error": "Unauthorized"}})
        elif self.reply == "hang up":
            connection.hang_up()
        elif self.reply == "trickle":
            connection.wfile.write(connection.head(200, {"Content-Length": 10**6}))
            while not self.closing.wait(0.02):
                connection.wfile.write(b" ")
        elif self.reply[0] == 432:
            # Tavily's own status, for which HTTP has no phrase.
            connection.wfile.write(b"HTTP/1.1 432 \r\nContent-Length: 0\r\n\r\n")
        else:
            connection.send(*self.reply)
