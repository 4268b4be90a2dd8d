"""The playground's page in real Chromium.

Import both fixtures, `chromium` and `open_playground`, into a conftest. Then `open_playground(slack.page_url)` gives a
`Playground`. Assert with Playwright's `expect`, which waits.
"""

import re
import shutil
from contextlib import contextmanager

import pytest
from playwright.sync_api import expect, sync_playwright

DESKTOP = (1280, 860)
PHONE = (390, 844)
TIMEOUT_MS = 30_000


class Playground:
    def __init__(self, browser, url, size=DESKTOP, scale=1):
        viewport = dict(zip(("width", "height"), size, strict=True))
        self.page = page = browser.new_page(viewport=viewport, device_scale_factor=scale, locale="en-US")
        self.errors = []
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("console", lambda entry: "Content Security Policy" in entry.text and self.errors.append(entry.text))
        page.set_default_timeout(TIMEOUT_MS)
        self.channel = page.get_by_role("region", name="Channel")
        self.thread = page.get_by_role("region", name="Thread")
        self.home = page.get_by_role("region", name="Home")
        self.modal = page.get_by_role("dialog")
        self.confirmation = page.get_by_role("alertdialog")
        self.problem = page.get_by_role("alert")
        self.notice = page.get_by_role("note", name="Notice")
        page.goto(url)
        expect(page.get_by_role("button", pressed=True)).to_be_visible()

    def switch_to(self, name):
        button = self.page.get_by_role("group", name="People").get_by_role("button", name=name, exact=True)
        button.click()
        expect(button).to_have_attribute("aria-pressed", "true")

    def open(self, place):
        """`#ops`, `foureyes` (the DM) or `Home`."""
        self.page.get_by_role("navigation").get_by_role("button", name=place, exact=True).click()

    def open_thread(self, root_text=""):
        """The thread of the newest root with this text."""
        root = self.channel.get_by_role("article").filter(has_text=root_text).last
        root.get_by_role("button", name=re.compile(r"^(\d+ repl|Reply in thread)")).click()

    def close_thread(self):
        self.thread.get_by_role("button", name="Close thread").click()

    def type(self, text):
        """Send to the channel. On a phone, an open thread hides its composer and is closed first."""
        if self.thread.is_visible() and not self.channel.is_visible():
            self.close_thread()
        self._send(self.channel, text)

    def reply(self, text):
        self._send(self.thread, text)

    def _send(self, pane, text):
        pane.get_by_role("textbox").fill(text)
        self._acting(lambda: pane.get_by_role("textbox").press("Enter"))

    def suggest(self, text):
        self._acting(self.page.get_by_role("group", name="Suggestions").get_by_role("button", name=text).click)

    def click(self, label, within=None):
        """The newest button with this label in a message or on the Home tab."""
        scope = within or self.page.get_by_role("article").or_(self.home)
        scope.get_by_role("button", name=label, exact=True).last.click()

    def confirm(self, label):
        self.confirmation.get_by_role("button", name=label, exact=True).click()

    def field(self, label):
        return self.modal.get_by_label(label, exact=True)

    def fill(self, values):
        """Fill in the modal's inputs, by label."""
        for label, value in values.items():
            control = self.field(label)
            is_select = control.evaluate("control => control.localName") == "select"
            (control.select_option if is_select else control.fill)(str(value))

    def submit(self, values=None):
        self.fill(values or {})
        self._acting(self.modal.locator("footer .primary").click)

    def _acting(self, gesture):
        with self.page.expect_response(lambda response: response.request.method == "POST"):
            gesture()

    def screenshot(self, path):
        self.page.screenshot(path=path)


@contextmanager
def launch():
    """For scripts. Tests use the fixtures."""
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    if path is None:
        pytest.skip("Chromium is not installed (on Debian: apt-get install chromium)")
    expect.set_options(timeout=TIMEOUT_MS)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path)
        yield browser
        browser.close()


# Playwright keeps an event loop running on this thread, which must not outlive the module and meet other tests.
@pytest.fixture(scope="module")
def chromium():
    with launch() as browser:
        yield browser


@pytest.fixture
def open_playground(chromium):
    """`open_playground(url, size=DESKTOP, scale=1)`. A script error on the page fails the test."""
    opened = []

    def open_page(url, **options):
        opened.append(Playground(chromium, url, **options))
        return opened[-1]

    yield open_page
    for each in opened:
        each.page.close()
    assert [error for each in opened for error in each.errors] == []
