import logging
import os
import shutil
from pathlib import Path

import pytest
from support import small_config

from trackfpga.config import Simulation
from trackfpga.detectors.panda.simulator import simulate_hits

SHARED = Path(__file__).parents[2] / "shared"


@pytest.fixture(autouse=True)
def library_log():
    """A command takes the log for itself. Each test starts with it as a program finds it."""
    log = logging.getLogger("trackfpga")
    log.handlers = []
    log.propagate = True
    log.setLevel(logging.NOTSET)


@pytest.fixture(scope="session")
def shared():
    """The reference data and scorers, which lie beside the checkout and are not ours to ship."""
    if not (SHARED / "data").is_dir():
        pytest.skip("the reference data in ../shared is absent")
    return SHARED


@pytest.fixture(scope="session")
def panda_data(shared):
    return shared / "data" / "panda"


@pytest.fixture(scope="session")
def program():
    """Find a program that users need not have. Under CI, its absence is a failure."""

    def find(name):
        if not shutil.which(name):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{name} is not installed")
        return shutil.which(name)

    return find


@pytest.fixture(scope="session")
def opencl():
    """Likewise for an OpenCL platform."""
    from trackfpga import MissingToolError
    from trackfpga.methods.interaction.opencl.host import context

    try:
        return context()
    except MissingToolError as error:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(str(error))


@pytest.fixture(scope="session")
def hits():
    """Simulated events with truth, noise and lost hits. Do not change the table."""
    return simulate_hits(Simulation(events=60, noise=0.05, inefficiency=0.02), seed=7)


@pytest.fixture(scope="session")
def small_model(tmp_path_factory):
    """A trained model of one narrow segment, whose firmware compiles in seconds."""
    from trackfpga import Run, RunFolder, load_config, load_model

    folder = tmp_path_factory.mktemp("small")
    with RunFolder(folder / "run") as run:
        return load_model(Run(load_config(small_config(folder)), run).model)


@pytest.fixture(scope="module")
def quick_figures():
    """Reports draw each figure once, small and with no layout. test_report.py checks the real files."""

    def save_figure(figure, stem):
        figure.set_layout_engine(None)
        figure.savefig(png := stem.with_suffix(".png"), dpi=30)
        return png

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("trackfpga.report.page.save_figure", save_figure)
        yield
