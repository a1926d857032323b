"""What a real browser makes of a report."""

import shutil

from playwright.sync_api import sync_playwright

_LOOK = """() => ({
    text: document.body.innerText,
    ids: [...document.querySelectorAll("[id]")].map(element => element.id),
    image_widths: [...document.images].map(image => image.naturalWidth),
    video_widths: [...document.querySelectorAll("video")].map(video => video.videoWidth),
})"""


def inspect(path, screenshot=None):
    with sync_playwright() as driver:
        page = driver.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        page.goto(path.as_uri())
        if screenshot:
            page.screenshot(path=screenshot, full_page=True)
        return page.evaluate(_LOOK)
