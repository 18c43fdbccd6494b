"""The page as a real browser lays it out, on a phone and on paper."""

import shutil
import subprocess

import pandas as pd
import pytest

from longcast.reports.page import Report, Section, Table

sync_api = pytest.importorskip("playwright.sync_api")
pytestmark = pytest.mark.skipif(not shutil.which("chromium"), reason="chromium is not on PATH")

# The text of whatever runs past the screen's edge, or out of its own cell.
CLIPPED = """() => {
    document.querySelectorAll('details').forEach(folded => folded.open = true);
    return [...document.querySelectorAll('td, th, dt, h1, h2, p, li, .plot text')].filter(one => {
        const box = one.getBoundingClientRect();
        const overflows = one.matches('td') && one.scrollWidth > one.clientWidth + 1;
        return box.width && (box.left < 0 || box.right > innerWidth || overflows);
    }).map(one => one.textContent);
}"""


@pytest.fixture(scope="module")
def page():
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        yield browser.new_page()
        browser.close()


@pytest.fixture(scope="module")
def crowded(clinics, forecast):
    """A long horizon, with all else that page one can hold."""
    means = {f"A clinic with a long name, number {i}": 200 + 10 * i for i in range(8)}
    slots = pd.DataFrame({"location": list(means), "slots": 100})
    result = forecast(clinics(means), origin="2022-06", horizon=26, capacity=slots, simulated=True)
    result.notices.banner(
        *(f"Warning {i} runs on. " + "It has much to say about a feed. " * 4 for i in range(5))
    )
    result.change = Section("The forecast rose since the last run", ["It rose for several reasons. " * 7])
    return result


def printed(page, report, paper, folder):
    """Return each sheet's lines."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not on PATH")
    page.set_content(report.html())
    page.pdf(path=folder / "report.pdf", format=paper)
    text = subprocess.run(
        ["pdftotext", "-layout", folder / "report.pdf", "-"], capture_output=True, text=True, check=True
    )
    return [
        [line.strip() for line in sheet.splitlines() if line.strip()]
        for sheet in text.stdout.split("\f")[:-1]
    ]


@pytest.mark.parametrize("width", [390, 600, 1000])
def test_nothing_is_clipped(page, board, crowded, width):
    tables = [
        Table(["Name", *"ABCDEFGHIJKLMN"[:n]], [["Wolverhampton" * 4, *["1,234,567"] * n]])
        for n in range(1, 15)
    ]
    page.set_viewport_size({"width": width, "height": 800})
    for report in (board.report, crowded.report, Report("Tables", "Of every width", [Section("", tables)])):
        page.set_content(report.html())
        assert page.evaluate(CLIPPED) == []
        assert page.evaluate("document.documentElement.scrollWidth") == width


def test_a_long_table_keeps_its_header_in_view(page):
    page.set_viewport_size({"width": 390, "height": 600})
    page.set_content(
        Report("Title", "Headline", [Section("", [Table(["Name", "Count"], [["A", "1"]] * 100)])]).html()
    )
    page.evaluate("scrollTo(0, 1500)")
    assert page.locator("th").first.bounding_box()["y"] == pytest.approx(0, abs=1)


@pytest.mark.parametrize(("name", "paper"), [("board", "Letter"), ("crowded", "Letter"), ("crowded", "A4")])
def test_the_brief_prints_on_one_sheet_and_sheets_are_numbered(page, request, tmp_path, name, paper):
    sheets = printed(page, request.getfixturevalue(name).report, paper, tmp_path)
    assert sheets[1][0] == "Contents"
    assert [sheet[-1] for sheet in sheets] == [
        f"Page {i} of {len(sheets)}" for i in range(1, len(sheets) + 1)
    ]


def test_no_heading_is_stranded_at_the_foot_of_a_sheet(page, tmp_path):
    sections = [
        Section("Heading", [Table(["Name", "Count"], [["A", "1"]] * (3 + i % 13))]) for i in range(40)
    ]
    sheets = printed(page, Report("Title", "Headline", sections), "A4", tmp_path)
    assert len(sheets) > 8
    assert "Heading" not in [sheet[-2] for sheet in sheets]
