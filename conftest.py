"""The docstrings' examples start where docs/python.md says that they do."""

import contextlib
import gc
import re
import shutil
from pathlib import Path

import pytest
from stand_ins import HLS_XML, mapped_core

from trackfpga.config import methods
from trackfpga.detectors import registry

SLOWEST = (
    "online manual firmware traced_firmware trigger vendor commands routing tracks velo_firmware hls_project"
)


def pytest_configure():
    gc.set_threshold(100_000)  # as the command line does, but before the imports


def pytest_collection_modifyitems(items):
    """The slowest files start first, so that no worker is left alone with one at the end."""
    places = {f"test_{name}": place for place, name in enumerate(SLOWEST.split())}
    items.sort(key=lambda item: places.get(item.path.stem, len(places)))


@pytest.fixture(scope="session")
def example_files(tmp_path_factory, doctest_namespace):
    page = Path(__file__).with_name("docs").joinpath("python.md").read_text(encoding="utf-8")
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", page.partition("## Examples")[2], re.DOTALL))
    folder = tmp_path_factory.mktemp("examples")
    (folder / "tiny.yaml").write_text(blocks["yaml"])
    (folder / "top_csynth.xml").write_text(HLS_XML)  # for `read_report`
    with contextlib.chdir(folder):
        exec(blocks["python"], doctest_namespace)
    return folder


@pytest.fixture(autouse=True)
def example_folder(request):
    """Give each example a folder of its own, and forget what it registers. Yosys has a stand-in."""
    if isinstance(request.node, pytest.DoctestItem):
        files, folder, patch = map(request.getfixturevalue, ("example_files", "tmp_path", "monkeypatch"))
        patch.chdir(shutil.copytree(files, folder, dirs_exist_ok=True))
        patch.setattr("trackfpga.hardware.figures.map_core", mapped_core)
        patch.setattr("trackfpga.workflow.studies.budget.SIMULATED_EVENTS", 50)
        patch.setattr(methods, "_REGISTERED", {})
        patch.setattr(registry, "_KNOWN", dict(registry._KNOWN))
