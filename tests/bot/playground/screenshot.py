"""Redraws the README's picture from the real demo: `make screenshot`."""

from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import expect

from foureyes.playground import samples
from tests.bot.playground.process import Demo
from tests.support.browser import Playground, launch

PICTURE = Path(__file__).parents[3] / "docs/images/card.png"


def main():
    with TemporaryDirectory() as folder, Demo(folder, "--port", "0") as demo, launch() as browser:
        page = Playground(browser, demo.url, size=(820, 860), scale=2)
        page.type(f"/ops sql {samples.UPGRADE}")
        card = page.thread.get_by_role("article").filter(has=page.page.get_by_role("button", name="Approve"))
        expect(card.get_by_role("table")).to_be_visible()
        card.screenshot(path=PICTURE)
        demo.interrupt()
    print(f"{PICTURE.name}: {PICTURE.stat().st_size:,} bytes")


if __name__ == "__main__":
    main()
