import json

import pytest
from playwright.sync_api import sync_playwright
from stand_ins import mapped_core
from support import cli, small_config

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]
NAME = "<b>x</b> $y$"


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    folder = tmp_path_factory.mktemp("report")
    changes = (
        f"name={NAME}",
        "hardware.backends=rtl",
        "scan.keys={hardware.lanes: [1, 2, 0]}",
        "targets.purity=0.9999",
    )
    arguments = [
        small_config(folder),
        "--out",
        folder,
        *(part for change in changes for part in ("--set", change)),
    ]
    cli("scan", *arguments)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trackfpga.hardware.figures.map_core", mapped_core)
        cli("report", *arguments)
    return folder / "report"


def test_every_figure_is_there_as_png_and_pdf(report):
    names = {
        "edges_",
        "tracklets",
        "loss",
        "scores",
        "roc",
        "false_positives",
        "threshold",
        "confusion",
        "area",
        "timing",
        "scan",
    }
    for ending, magic in ((".png", b"\x89PNG"), (".pdf", b"%PDF")):
        files = list(report.glob(f"figures/*{ending}"))
        assert {path.stem.rstrip("0123456789") for path in files} == names
        assert all(path.read_bytes().startswith(magic) for path in files)


def test_the_page_opens_alone_and_offline_with_no_error(report, tmp_path, program):
    alone = tmp_path / "report.html"
    alone.write_bytes((report / "report.html").read_bytes())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program("chromium"), args=QUIET)
        page, complaints, requests = browser.new_context(offline=True).new_page(), [], []
        page.on("console", complaints.append)
        page.on("pageerror", complaints.append)
        page.on("request", lambda request: requests.append(request.url))
        page.goto(alone.as_uri())
        assert complaints == []
        assert [url for url in requests if not url.startswith("data:")] == [alone.as_uri()]
        assert page.inner_text("h1") == NAME
        assert page.locator("b").count() == 0
        widths = page.evaluate("[...document.images].map(image => image.naturalWidth)")
        assert len(widths) == 12 and min(widths) > 1000
        assert page.inner_text(".missed").startswith("MISSED")
        luts = json.loads((report.parent / "synth.json").read_text())["lut"]
        row = page.locator("tr", has_text=f"{luts:,} (").first.inner_text()
        assert row.startswith("LUT") and row.endswith("yosys")
        assert "1 of its points failed" in page.inner_text("#scan")
