"""Follow a sweep's printed instructions in headless Chromium, and save what the dashboard shows.

python scripts/dashboard_screenshot.py docs/dashboard.png
"""

import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright


def shoot(link: str, token: str, target: str) -> None:
    """Raises an error unless a running trial comes to be shown by name."""
    with sync_playwright() as playwright:
        # The dashboard's page asks for web fonts. No name but loopback's resolves here.
        only_loopback = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=[only_loopback]
        )
        page = browser.new_page(viewport={"width": 1400, "height": 1350})
        page.set_default_timeout(180_000)
        page.goto(link)
        page.get_by_role("dialog").locator("input").fill(token)
        page.get_by_role("button", name="Submit").click()
        page.get_by_role("link", name="Cluster", exact=True).click()
        trials = page.get_by_text(re.compile(r"seed \d+ stage \d+/10"))
        trials.nth(1).wait_for()
        print(*trials.all_inner_texts(), sep="\n")
        page.screenshot(path=target)


def main() -> None:
    with tempfile.TemporaryDirectory() as out:
        line = ["python", "-m", "sweep.run", "--grid", "paper", "--out", out]
        with subprocess.Popen(line, stderr=subprocess.PIPE, text=True) as process:
            try:
                said = iter(process.stderr or ())
                link = next(each for each in said if "http://" in each).split()[-1]
                shoot(link, Path(next(said).split()[-1]).read_text(), sys.argv[1])
            finally:
                process.terminate()
                process.communicate()


if __name__ == "__main__":
    main()
