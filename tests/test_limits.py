"""Past a limit the refusal is clear, and comes before the memory is taken."""

import gzip
import json
import os
import resource
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from support import cli, simulated

from trackfpga import load_model, track
from trackfpga.core import limits

SPARE_BYTES = 1 << 30


@contextmanager
def capped():
    taken = int(Path("/proc/self/statm").read_text().split()[0]) * os.sysconf("SC_PAGE_SIZE")
    usual = resource.getrlimit(resource.RLIMIT_AS)
    resource.setrlimit(resource.RLIMIT_AS, (taken + SPARE_BYTES, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_AS, usual)


def refusal(*arguments):
    with capped():
        return cli(*arguments, status=2).stderr


def packed_blanks(path, size):
    path.write_bytes(gzip.compress(b"event_id,x,y,z\n") + gzip.compress(b"\n" * (1 << 24)) * (size >> 24))
    return path


def test_files_that_unpack_beyond_their_limits_are_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "TABLE_BYTES", 1 << 22)  # The rows within the real one would fill the cap.
    assert "limit for a table" in refusal("info", packed_blanks(tmp_path / "hits.csv.gz", 2 * SPARE_BYTES))
    assert "limit for an event" in refusal("info", packed_blanks(tmp_path / "1.json.gz", 2 * SPARE_BYTES))
    with zipfile.ZipFile(tmp_path / "graph.npz", "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("x.npy", bytes(limits.EVENT_FILE_BYTES + 1))
    assert "limit for an npz file" in refusal("info", tmp_path / "graph.npz")
    pd.DataFrame(np.zeros((limits.TABLE_ROWS + 1, 4), np.int8), columns=["event_id", *"xyz"]).to_parquet(
        tmp_path / "a.parquet"
    )
    assert "limit for a table" in refusal("info", tmp_path / "a.parquet")


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#" * (limits.CONFIG_BYTES + 1), "limit for a config"),
        (
            "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12)),
            "20,000 values",
        ),
        ("name: " + "[" * 5000, "nested too deeply"),
        ("simulation: {events: 1000000000}", "limit for a sample in memory"),
        ("hardware: {max_edges: 99999999}", "less than or equal to 16384"),
        ("network: {edge_units: [100000]}", "less than or equal to 1024"),
    ],
    ids=lambda text: text[:12],
)
def test_an_outsized_config_is_refused(tmp_path, text, message):
    (tmp_path / "big.yaml").write_text(text)
    assert message in refusal("run", tmp_path / "big.yaml", "--out", tmp_path / "run")


@pytest.mark.parametrize(
    ("name", "copies", "command", "message"),
    [
        ("panda-fts", 1000, "track", "the limit for panda-fts is 12,000"),
        ("redvid-encreg", 1000, "track", "a transformer takes at most 8,192"),
        ("trackml-gnn", 6000, "track", "over 10,000,000 edges"),
        ("velo-triplet", 300, "predict", "over 10,000,000 edges or triplets"),
    ],
)
def test_an_outsized_event_is_refused(tmp_path, name, copies, command, message):
    model = load_model(name)
    hits = simulated(model, 1)
    track(model, hits)  # so that compiling is not under the cap
    few = hits[hits.particle_id.isin(hits.particle_id.value_counts().drop(-1, errors="ignore").index[:2])]
    pd.concat([few] * copies).drop(columns="hit_id").to_parquet(tmp_path / "hits.parquet")
    arguments = "--model", name, "--workers", 1, tmp_path / "hits.parquet", "-o", tmp_path / "out.csv"
    if name == "velo-triplet":  # its own search keeps one triplet a hit
        arguments += "--set", "triplets.search.mode=window"
    assert message in refusal(command, *arguments) and not (tmp_path / "out.csv").exists()


@pytest.mark.parametrize("name", ["panda-thesis", "trackml-gnn", "velo-triplet", "redvid-encreg"])
def test_a_model_refuses_the_hits_of_every_other_detector_and_training_needs_truth(tmp_path, name):
    own = load_model(name).design
    for other in {"panda-thesis", "trackml-gnn", "velo-triplet", "redvid-encreg"} - {name}:
        simulated(model := load_model(other), 1).to_csv(tmp_path / "hits.csv")
        error = cli(
            "track", "--model", name, tmp_path / "hits.csv", "-o", tmp_path / "out.csv", status=2
        ).stderr
        named = f"hits.csv holds {model.design.detector} hits, but {own.detector} hits are needed"
        assert (
            "hits.csv has no column" if other == "redvid-encreg" else named
        ) in error  # x, y, z could be anyone's
    simulated(load_model(name), 5).drop(columns="particle_id").to_csv(tmp_path / "bare.csv")
    config = {"detector": own.detector, "method": own.method, "data": {"train": str(tmp_path / "bare.csv")}}
    (tmp_path / "own.yaml").write_text(json.dumps(config))
    assert (
        "bare.csv: the hits have no truth"
        in cli("train", tmp_path / "own.yaml", "--out", tmp_path, status=2).stderr
    )
    assert not (tmp_path / "out.csv").exists() and not (tmp_path / "hits").exists()
