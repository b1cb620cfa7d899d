"""The docstrings' examples start where docs/api.md says that they do."""

import contextlib
import re
import shutil
from pathlib import Path

import pytest
from stand_ins import HLS_XML

from trackfpga.config import methods
from trackfpga.detectors import registry


@pytest.fixture(scope="session")
def example_files(tmp_path_factory, doctest_namespace):
    page = Path(__file__).with_name("docs").joinpath("api.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page.partition("## Examples")[2], re.DOTALL))
    folder = tmp_path_factory.mktemp("examples")
    (folder / "tiny.yaml").write_text(blocks["yaml"])
    (folder / "top_csynth.xml").write_text(HLS_XML)  # for `read_report`
    with contextlib.chdir(folder):
        exec(blocks["python"], doctest_namespace)
    return folder


@pytest.fixture(autouse=True)
def example_folder(request):
    """Give each example a folder of its own, and forget what it registers."""
    if isinstance(request.node, pytest.DoctestItem):
        files, folder, patch = map(request.getfixturevalue, ("example_files", "tmp_path", "monkeypatch"))
        patch.chdir(shutil.copytree(files, folder, dirs_exist_ok=True))
        patch.setattr(methods, "_REGISTERED", {})
        patch.setattr(registry, "_KNOWN", dict(registry._KNOWN))
