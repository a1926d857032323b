"""What a real browser makes of a page."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.system import program

PHONE = {"viewport": {"width": 375, "height": 740}, "has_touch": True, "is_mobile": True, "color_scheme": "dark"}
DESKTOP = {"viewport": {"width": 1440, "height": 900}}
_LOOK = """() => ({
    text: document.body.innerText,
    ids: [...document.querySelectorAll("[id]")].map(element => element.id),
    image_widths: [...document.images].map(image => image.naturalWidth),
    video_widths: [...document.querySelectorAll("video")].map(video => video.videoWidth),
})"""


@contextmanager
def pages():
    """Gives a function that opens an address as another person would. A script's error fails the test."""
    chromium = program("chromium")
    errors = []
    with sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=chromium)

        def open_page(address, device=DESKTOP):
            page = browser.new_context(**device).new_page()
            page.on("pageerror", errors.append)
            page.goto(address)
            return page

        yield open_page
    assert not errors


def scrolls_sideways(page):
    return page.evaluate("document.documentElement.scrollWidth") > page.viewport_size["width"]


def inspect(path):
    """On a phone, whose width it must fit."""
    with pages() as open_page:
        page = open_page(path.as_uri(), PHONE)
        assert not scrolls_sideways(page)
        return page.evaluate(_LOOK)
