"""Each shipped model, from a simulated file to tracks. `make test-lowest` runs this."""

import pandas as pd
import pytest
from support import cli

from trackfpga import load_model
from trackfpga.nn.model import shipped_models


@pytest.mark.slow
@pytest.mark.parametrize("name", shipped_models())
def test_a_shipped_model_tracks_simulated_events(tmp_path, name):
    design = load_model(name).design
    stream = ["--set", "simulation.rate=2"] * (design.method == "online")
    made = cli("simulate", "--detector", design.detector, "--events", 5, *stream, "-o", tmp_path / "run")
    cli("track", "--model", name, made.stdout.splitlines()[-1], "-o", tmp_path / "tracks.parquet")
    assert pd.read_parquet(tmp_path / "tracks.parquet").track_id.max() > 0
