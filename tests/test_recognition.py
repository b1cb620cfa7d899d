"""Which detector a table is taken for, and files that differ in their columns."""

import gzip

import numpy as np
import pandas as pd
import pytest
from support import TRUTH, cli, simulated

from trackfpga import Detector, InputError, load_model, read_hits, track, track_files
from trackfpga.core import limits
from trackfpga.detectors import registry

MODELS = ["panda-thesis", "trackml-gnn", "velo-triplet", "redvid-encreg"]
STRAY_COLUMNS = [["module"], ["volume_id"], ["volume_id", "layer_id"], ["geometry_id"], ["iso", "layer_id"]]


@pytest.mark.parametrize("name", MODELS)
def test_a_column_of_another_detector_changes_nothing(tmp_path, name):
    detector = load_model(name).design.detector
    hits = simulated(load_model(name), 1)
    hits.to_parquet(path := tmp_path / "hits.parquet")
    clean = read_hits(path)
    for columns in STRAY_COLUMNS:
        hits.assign(
            **{column: np.arange(len(hits)) % 7 for column in columns if column not in hits}
        ).to_parquet(path)
        assert read_hits(path, detector).equals(clean), columns
        assert read_hits(path).equals(clean), columns


def test_a_broken_table_is_not_taken_for_that_of_a_detector_with_fewer_columns(tmp_path):
    hits = simulated(load_model("velo-triplet"), 1)
    hits.assign(module=hits.module + 60).to_csv(path := tmp_path / "hits.csv")
    for detector in (None, "velo"):
        with pytest.raises(InputError, match="is no module"):
            read_hits(path, detector)


def test_a_models_own_detector_wins(tmp_path, monkeypatch):
    class Slab(Detector):
        name = "slab"
        columns = ("x", "z")

    monkeypatch.setitem(registry._KNOWN, "slab", Slab())
    simulated(load_model("velo-triplet"), 1).to_csv(path := tmp_path / "hits.csv")
    assert list(read_hits(path, "slab")) == ["event_id", "hit_id", "x", "z", "particle_id"]
    assert "module" in read_hits(path)


@pytest.mark.parametrize("name", ["panda-thesis", "panda-trigger", "trackml-gnn"])
def test_files_with_and_without_truth_are_tracked_as_each_is_alone(tmp_path, name):
    model = load_model(name)
    hits = simulated(model, 2)
    hits[hits.event_id == 0].to_csv(tmp_path / "a.csv")
    hits[hits.event_id == 1].drop(columns=TRUTH, errors="ignore").to_csv(tmp_path / "b.csv")
    files = [tmp_path / "a.csv", tmp_path / "b.csv"]
    track_files(model, files, tmp_path / "tracks.parquet")
    alone = pd.concat([track(model, read_hits(file)) for file in files], ignore_index=True)
    assert pd.read_parquet(tmp_path / "tracks.parquet").equals(alone)
    assert (alone.groupby("event_id").track_id.max() >= 0).all()
    assert "has none" in cli("evaluate", "--model", name, *files, "--out", tmp_path / "out", status=2).stderr


def test_a_packed_table_is_unpacked_once_and_only_up_to_the_limit(tmp_path, monkeypatch):
    path = tmp_path / "hits.csv.gz"
    size = len(text := b"event_id,x,y,z\n" + b"0,1.00000000000000000000000,2,3\n" * 100_000)
    path.write_bytes(gzip.compress(text))
    unpacked = []
    read = gzip._GzipReader.read
    monkeypatch.setattr(gzip._GzipReader, "read", lambda *own: unpacked.append(read(*own)) or unpacked[-1])
    assert len(read_hits(path)) == 100_000
    assert size <= sum(map(len, unpacked)) < 1.5 * size  # the header is looked at first
    monkeypatch.setattr(limits, "TABLE_BYTES", size - 1)
    with pytest.raises(InputError, match="the limit for a table"):
        read_hits(path)
