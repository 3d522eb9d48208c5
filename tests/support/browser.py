"""Chromium, and what a user does in it.

With KOPTAN_TEST_SCREENSHOTS=FOLDER, each page is also saved there: light, dark and narrow.
"""

import os
import re
import shutil
from contextlib import contextmanager
from pathlib import Path

from playwright.sync_api import expect, sync_playwright

MARKUP = "<img src=x onerror=alert(1)></pre><script>alert(2)</script>"
FLASK = {
    "requirements.txt": "flask\n",
    "app.py": "from flask import Flask\napp = Flask(__name__)\n",
}
WIDE, NARROW = {"width": 1200, "height": 760}, {"width": 375, "height": 740}
PATIENCE_MS = 30_000
# A page's own error status, the password manager's advice, and a fragment that wins over autofocus.
HARMLESS = ("Failed to load", "[DOM] ", "Autofocus processing was blocked")
CUT_OFF = """[...document.querySelectorAll("main *, header *")].filter(one =>
    one.checkVisibility() && one.scrollWidth > one.clientWidth + 1
    && getComputedStyle(one).overflowX == "hidden" && !one.matches("input, svg")
).map(one => one.outerHTML)"""


@contextmanager
def launched(*loopback_names):
    """No other name resolves, so the browser reaches nothing but loopback."""
    program = shutil.which("chromium") or shutil.which("chromium-browser")
    assert program, "the console's tests need Chromium: apt-get install chromium"
    expect.set_options(timeout=PATIENCE_MS)
    rules = [f"MAP {name} 127.0.0.1" for name in loopback_names]
    rules += ["MAP * ~NOTFOUND", "EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        flags = [f"--host-resolver-rules={', '.join(rules)}", "--no-proxy-server"]
        browser = playwright.chromium.launch(executable_path=program, args=flags)
        yield browser
        browser.close()


@contextmanager
def opened(browser, url, **options):
    """A user's tab. A script's error, a breach of the policy or a pop-up fails the test."""
    faults = []
    context = browser.new_context(base_url=url, viewport=WIDE, reduced_motion="reduce", **options)
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    page.on("console", lambda m: m.text.startswith(HARMLESS) or faults.append(m.text))
    with context:
        yield page
    assert faults == [], faults


def give_token(page, token):
    page.get_by_label("Token", exact=True).fill(token)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()
    page.wait_for_load_state()


def look(page, name):
    """The page must fit a phone with no text cut off, and each of its controls must have a name."""
    folder = os.environ.get("KOPTAN_TEST_SCREENSHOTS")
    for scheme in ("light", "dark") if folder else ():
        page.emulate_media(color_scheme=scheme)
        page.screenshot(path=Path(folder, f"{name}-{scheme}.png"), full_page=True)
    page.emulate_media(color_scheme="light")
    page.set_viewport_size(NARROW)
    assert page.evaluate("document.documentElement.scrollWidth") <= NARROW["width"], name
    assert page.evaluate(CUT_OFF) == [], name
    if folder:
        page.screenshot(path=Path(folder, f"{name}-narrow.png"), full_page=True)
    page.set_viewport_size(WIDE)
    unnamed = (
        page.locator("a, button, input, select, textarea")
        .filter(visible=True)
        .evaluate_all(
            "all => all.filter(c => !(c.ariaLabel || c.labels?.length || c.matches('a, button')"
            " && c.innerText)).map(c => c.outerHTML)"
        )
    )
    assert unnamed == []


def link(page, name):
    page.get_by_role("link", name=name, exact=True).first.click()
    page.wait_for_load_state()


def press(page, name):
    page.get_by_role("button", name=name, exact=True).last.click()


def fill(page, **values):
    for name, value in values.items():
        page.locator(f'[name="{name}"]:not([type=hidden])').fill(value)


def shows(page, text):
    expect(page.locator("body")).to_contain_text(text)


def confirm(page, name, asked=""):
    """Presses a button that asks first, and says yes."""
    press(page, name)
    expect(page.get_by_role("dialog")).to_contain_text(asked)
    page.get_by_role("dialog").get_by_role("button").last.click()


def unfold(page, *sections):
    for section in sections:
        page.locator("details:not([open]) > summary", has_text=section).click()


def refuses(page, button, field, sentence):
    """The whole answer is one plain sentence, at the field."""
    press(page, button)
    expect(page.locator("#field-error")).to_contain_text(sentence)
    expect(page.locator("[aria-invalid]")).to_have_attribute("name", field)
    said = page.locator("#field-error").inner_text()
    assert len(said) < 200 and not re.search(r"spec\.|Invalid value|felukka", said), said


def has_badge(place, word, tone):
    expect(place.locator(f".badge.{tone}", has_text=word).first).to_be_visible()
