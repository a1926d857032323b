"""What a real browser makes of a report."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.system import program

_LOOK = """() => ({
    text: document.body.innerText,
    ids: [...document.querySelectorAll("[id]")].map(element => element.id),
    image_widths: [...document.images].map(image => image.naturalWidth),
    video_widths: [...document.querySelectorAll("video")].map(video => video.videoWidth),
})"""


@contextmanager
def new_page():
    chromium = program("chromium")
    with sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium).new_page()


def inspect(path, screenshot=None):
    with new_page() as page:
        page.goto(path.as_uri())
        if screenshot:
            page.screenshot(path=screenshot, full_page=True)
        return page.evaluate(_LOOK)
