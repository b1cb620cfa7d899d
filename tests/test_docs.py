import re
import runpy
from pathlib import Path

import trackfpga

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def test_the_config_reference_equals_the_schema():
    script = runpy.run_path(str(ROOT / "scripts/write_config_reference.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["page"]()
    assert "| None |" not in script["page"]()


def test_every_public_name_is_documented():
    page = (ROOT / "docs/api.md").read_text(encoding="utf-8")
    assert [name for name in trackfpga.__all__ if not re.search(rf"`{name}\b", page)] == []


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
