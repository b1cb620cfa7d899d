import doctest
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

from pages import with_quotes

import trackfpga

ROOT = Path(__file__).parents[1]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]


def test_the_references_equal_the_code():
    for path, text in runpy.run_path(str(ROOT / "scripts/write_references.py"))["pages"]().items():
        assert path.read_text(encoding="utf-8") == text and "| None |" not in text


def test_the_manual_builds_without_a_warning(tmp_path):
    subprocess.run(
        [sys.executable, "-m", "mkdocs", "build", "--strict", "-d", tmp_path], cwd=ROOT, check=True
    )


def test_the_script_writes_just_the_figures_that_the_pages_show(tmp_path):
    script = runpy.run_path(str(ROOT / "scripts/write_figures.py"))
    shown = re.findall(
        r"<!-- figure: (\S+) -->\n(?!<!-- end)", "".join(page.read_text("utf-8") for page in PAGES)
    )
    assert sorted([*shown, "picture"]) == sorted(script["FIGURES"] | script["TIMED"])
    script["FIGURES"]["dipole"] = ["-c 'print(6 * 7)'"]
    docs = shutil.copytree(ROOT / "docs", tmp_path / "docs")
    script["main"](["dipole", "--docs", docs, "--out", tmp_path], standalone_mode=False)
    assert "<!-- figure: dipole -->\n42\n<!-- end -->" in (docs / "simulator.md").read_text("utf-8")


def test_every_quote_equals_its_figure(tmp_path):
    assert [page.name for page, text in with_quotes(PAGES).items() if text != page.read_text("utf-8")] == []
    figure = "<!-- figure: f -->\n| | a | b |\n|-|-|-|\n| x | 1 | 2 |\n<!-- end -->\n"
    (page := tmp_path / "page.md").write_text(f"{figure}<!-- quote: f; x; b -->stale<!-- end -->")
    assert with_quotes([page])[page].endswith("-->2<!-- end -->")


def test_no_page_has_a_target_or_a_source_with_no_name():
    unnamed = re.compile(r"\b[Tt]he (thesis|paper|slides)\b|\bmet: [<>]")
    assert [page.name for page in PAGES if unnamed.search(page.read_text("utf-8"))] == []


def test_every_script_imports(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "scripts")
    assert all(runpy.run_path(str(path))["__doc__"] for path in ROOT.glob("scripts/*.py"))


def test_every_public_name_is_documented():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [
        name for name in trackfpga.__all__ if not re.search(rf"^(def|class) {name}\(", page, re.MULTILINE)
    ] == []


def test_every_public_name_has_an_example_that_runs():
    def runs(name):
        examples = doctest.DocTestParser().get_examples(getattr(trackfpga, name).__doc__ or "")
        return any(not example.options.get(doctest.SKIP) for example in examples)

    assert [name for name in trackfpga.__all__ if not runs(name)] == []


def test_no_figure_is_left_as_a_placeholder():
    assert [page for page in PAGES if re.search(r"@[A-Z_]+@", page.read_text(encoding="utf-8"))] == []


def test_links_and_named_files_exist():
    for page in PAGES:
        text = page.read_text(encoding="utf-8")
        linked = [page.parent / name for name in re.findall(r"\]\((?!http)([^)#]+)", text)]
        named = [
            ROOT / name for name in re.findall(r"\b(?:configs|scripts|tests|notebooks)/[\w/-]+\.\w+", text)
        ]
        assert [path for path in linked + named if not path.exists()] == [], page
