"""Where the DBA sits: the playground's page, the scripted model, and Sakila as its administrator sees it."""

import os
import re
from pathlib import Path

from playwright.sync_api import expect

from tests.support.browser import DESKTOP, PHONE
from tests.support.servers import run_sql

# A folder for a picture of each screen, at desktop and phone width.
PICTURES = os.environ.get("PICTURES")


class Desk:
    def __init__(self, page, model, sakila):
        self.page, self.model, self.sakila = page, model, sakila
        self.card = page.thread.locator(".card").last
        self._pictures = 0

    def sql(self, *statements):
        return run_sql(self.sakila, *statements)

    def rows(self, *tables):
        return {table: self.sql(f"SELECT * FROM {table} ORDER BY 1") for table in tables}

    def ask(self, words, by="Requester"):
        """Returns the link to the thread that answers."""
        self.page.switch_to(by)
        return self._opening(lambda: self.page.type(f"/ops {words}"))

    def fill_in(self, values):
        expect(self.page.modal).to_be_visible()
        self.look("form")
        return self._opening(lambda: self.page.submit(values), by_hand=True)

    def undo(self, link):
        self.page.page.goto(link)
        self.page.switch_to("Requester")
        return self._opening(lambda: self.page.click("Undo", self.page.thread), by_hand=True)

    def _opening(self, action, by_hand=False):
        roots = self.page.channel.locator("article:not(.ephemeral)")
        known = roots.count()
        action()
        expect(roots).to_have_count(known + 1)
        if by_hand:
            self.page.open_thread()
        expect(roots.last.get_by_role("button", expanded=True)).to_be_visible()
        return self.page.page.url

    def approve(self, by="Approver", then="Done.", confirm=False):
        expect(self.card).to_contain_text("Needs")
        self.page.switch_to(by)
        self.page.click("Approve", self.card)
        if confirm:
            self.look("confirmation")
            self.page.confirm("Approve")
        expect(self.card).to_contain_text(then)

    def see(self, *texts, where=None):
        for text in texts:
            expect(where or self.page.thread).to_contain_text(text)
        self.look(getattr(texts[0], "pattern", texts[0]))

    def assert_fits_a_phone(self):
        """The card's table needs no scrolling sideways, so an approver sees the After column."""
        self._resize(PHONE)
        hidden = self.card.locator(".scroller").evaluate("box => box.scrollWidth - box.clientWidth")
        self._resize(DESKTOP)
        assert hidden == 0

    def look(self, name):
        if not PICTURES:
            return
        self._pictures += 1
        stem = "-".join([f"{self._pictures:02}", *re.findall(r"\w+", name)])
        for width, size in {"phone": PHONE, "desktop": DESKTOP}.items():
            self._resize(size)
            self.page.screenshot(Path(PICTURES) / f"{stem[:40]}-{width}.png")

    def _resize(self, size):
        self.page.page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
