"""Redraws the README's picture from the real demo: `make screenshot`.

It needs the fonts Lato and Noto Color Emoji (on Debian: fonts-lato and fonts-noto-color-emoji).
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from foureyes.playground import samples
from tests.bot.playground.process import Demo
from tests.support.browser import Playground, launch

PICTURE = Path(__file__).parents[3] / "docs/images/card.png"
# The demo's requester is on call, which would add Break glass to a plain card.
WITH_NOBODY_ON_CALL = """
from foureyes import cli
from foureyes.playground import samples

samples.SETTINGS = samples.SETTINGS.replace('break_glass = ["S0ONCALL"]', "")
cli.main()
"""


def main():
    program = [sys.executable, "-c", WITH_NOBODY_ON_CALL]
    with TemporaryDirectory() as folder, Demo(folder, "--port", "0", program=program) as demo, launch() as browser:
        page = Playground(browser, demo.url, size=(820, 860), scale=2)
        page.type(f"/ops sql {samples.UPGRADE}")
        card = page.thread.get_by_role("article").filter(has=page.page.get_by_role("button", name="Approve"))
        expect(card.get_by_role("table")).to_be_visible()
        expect(card.get_by_role("button")).to_have_text(["Approve", "Edit", "Reject", "Cancel"])
        card.screenshot(path=PICTURE)
        demo.interrupt()
    print(f"{PICTURE.name}: {PICTURE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
