import json

import pytest
from playwright.sync_api import sync_playwright
from stand_ins import mapped_core
from support import ROOT, cli, small_config

from trackfpga import Config, load_model, predict, simulate_hits
from trackfpga.config import Simulation
from trackfpga.methods.interaction.report import edge_displays
from trackfpga.methods.sections import score_plots
from trackfpga.report import Material, Results
from trackfpga.report.plots import displays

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


@pytest.mark.parametrize("threshold", [0.001, 0.999])
def test_displays_and_confusion_matrices_cut_where_the_tracks_do(threshold, monkeypatch):
    model = load_model("panda-thesis").with_settings({"tracking.threshold": threshold})
    hits = simulate_hits(Simulation(events=1), seed=3)
    material = Material(Results(Config(), {}, {}), model, hits, {})
    edges = predict(model, hits, "fixed").query("segment == 1")
    passing = (edges.score >= threshold).sum()
    assert passing != (edges.score >= model.segments[1].balanced_threshold).sum()

    monkeypatch.setattr(displays, "edge_display", lambda hits, graphs, passed: passed)
    assert next(edge_displays(material)).figure[1].sum() == passing
    *_, confusion = score_plots(material)
    true_passed, _, false_passed, _ = (
        int(text.get_text().split()[0]) for text in confusion.figure.axes[0].texts
    )
    assert true_passed + false_passed == passing


def test_a_report_has_no_target_but_the_users_own(report):
    assert [path.name for path in ROOT.glob("configs/**/*.yaml") if "targets:" in path.read_text()] == []
    assert (report / "summary.md").read_text().count(">=") == 1
