import re

from tests.support import manual
from tests.support.assets import ROOT


def test_the_settings_page_is_current():
    assert manual.PAGE.read_text() == manual.render(), "run: python -m tests.support.manual"
    assert manual.LAUNCH_ARGUMENTS.read_text() == manual.launch_arguments(), "run: python -m tests.support.manual"


def test_links_between_pages_lead_somewhere():
    pages = [ROOT / "README.md", *(ROOT / "docs").glob("*.md"), *(ROOT / "src").rglob("*.md")]
    targets = [page.parent / link for page in pages for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text())]
    assert targets and [target for target in targets if not target.exists()] == []
