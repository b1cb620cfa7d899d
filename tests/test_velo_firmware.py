"""The tests marked `sycl` need DPC++. Their twins build the same sources with g++, against a stand-in."""

import json
import os
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest
from support import cli, simulated, trained

from trackfpga import InputError, estimate, load_model, predict, track, verify, write_project
from trackfpga.methods.triplets.sycl import running

pytestmark = pytest.mark.usefixtures("quick_figures")
SMALL = ["simulation.events=12", "training.event_ranges=null", "training.epochs=8", "triplets.hidden=[6, 5]"]
SMALL += [
    "quantization.aware.epochs=1",
    "hardware.lanes=3",
    "hardware.network_alone=true",
    "hardware.test_graphs=2",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    trained(folder := tmp_path_factory.mktemp("velo") / "my run", "velo-triplet", *SMALL)
    return folder


@pytest.fixture(params=["stand-in", pytest.param("icpx", marks=pytest.mark.sycl)])
def icpx(request, tmp_path, monkeypatch):
    if request.param == "icpx":
        return running.compiler()
    (tmp_path / "bin").mkdir()
    headers = Path(__file__).with_name("include")
    (tmp_path / "bin/icpx").write_text(f'#!/bin/sh\nshift\nexec g++ -std=c++17 -I "{headers}" "$@"\n')
    (tmp_path / "bin/icpx").chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}{os.pathsep}{os.environ['PATH']}")
    return tmp_path / "bin/icpx"


@pytest.mark.parametrize(("backend", "vectors"), [("hls", "triplets/tb_data"), ("rtl", "bench/triplets")])
def test_the_network_equals_its_integer_model_and_a_flipped_bit_fails(folder, tmp_path, backend, vectors):
    model = load_model(folder)
    hits = simulated(model, 2)
    expected = predict(model, hits, "fixed")
    pd.testing.assert_frame_equal(predict(model, hits, backend), expected, check_exact=True)
    assert expected.score.nunique() > 10
    write_project(model, backend, tmp_path, hits)
    rows = pd.read_csv(tmp_path / vectors / "rows.csv")
    rows.loc[4, "logit"] ^= 1
    rows.to_csv(tmp_path / vectors / "rows.csv", index=False)
    assert "row 5 gives" in cli("verify", tmp_path, status=1).stderr


@pytest.mark.slow
def test_a_run_takes_a_word_each_cycle_and_reports_the_papers_plots(folder, program):
    options = [part for setting in SMALL for part in ("--set", setting)]
    printed = cli(
        "run", Path(__file__).parents[1] / "configs/velo-triplet.yaml", "--out", folder, *options
    ).stdout
    synth, expected = json.loads((folder / "synth.json").read_text()), estimate(load_model(folder))
    assert (synth["interval_cycles"], synth["latency_cycles"]) == (1, expected["latency_cycles"])
    assert synth["lut"] == pytest.approx(expected["lut"], rel=0.25) and "true triplets kept" in printed
    assert {"scores", "threshold", "false_positives"} <= {
        path.stem for path in folder.glob("report/figures/*")
    }
    program("verilator")
    assert verify(folder / "rtl", "verilator")["compared"] == synth["compared"]


def test_the_oneapi_project_holds_the_same_types(folder, tmp_path):
    write_project(load_model(folder).with_settings({"hardware.hls.oneapi": True}), "hls", tmp_path)
    defines = (tmp_path / "oneapi/src/firmware/defines.h").read_text()
    assert "ac_fixed<7,0,false,AC_RND,AC_SAT>" in defines and "ac_fixed<8,5,true,AC_RND,AC_SAT>" in defines


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {
            "hardware.sycl": {"pipelines": 1, "lanes": 3, "pipe_depth": 16},
            "triplets.search.max_station_hits": 20,
        },
        {"hardware.sycl.lanes": 1, "triplets.search": {"mode": "exhaustive", "gaps": [[2, 2], [1, 3]]}},
    ],
)
def test_sycl_finds_and_scores_the_triplets_of_the_integer_model(icpx, settings):
    model = load_model("velo-triplet").with_settings(settings)
    hits = simulated(model, 2)
    for job in (predict, track):
        pd.testing.assert_frame_equal(job(model, hits, "sycl"), job(model, hits, "fixed"), check_exact=True)


def test_sycl_runs_a_network_that_was_trained_on_the_windows(icpx):
    model = load_model(Path(__file__).with_name("stored") / "format-1/velo-triplet")
    hits = simulated(model, 2)
    pd.testing.assert_frame_equal(
        predict(model, hits, "sycl"), predict(model, hits, "fixed"), check_exact=True
    )


def test_sycl_equals_the_integer_model_on_real_events(icpx, shared, tmp_path):
    files = [shared / f"data/velo/minbias/velo_event_{number}.json.gz" for number in (350, 351, 352)]
    for backend in ("fixed", "sycl"):
        cli(
            "predict",
            "--model",
            "velo-triplet",
            "--backend",
            backend,
            *files,
            "-o",
            tmp_path / f"{backend}.csv",
        )
    assert (tmp_path / "sycl.csv").read_bytes() == (tmp_path / "fixed.csv").read_bytes()


def test_shallow_pipes_stall_and_one_that_drops_words_fails(icpx, tmp_path):
    arguments = (
        "--backend",
        "sycl",
        "--out",
        tmp_path,
        "--set",
        "hardware.sycl.pipe_depth=16",
        "--set",
        "hardware.test_graphs=1",
    )
    assert re.search(r"occupancy.*stalls.*idle", cli("convert", "--model", "velo-triplet", *arguments).stderr)
    profile = pd.read_csv(tmp_path / "sycl/profile.csv", index_col="kernel")
    assert len(profile) == 16 and profile.sum(axis=1).nunique() == 1 and profile.stalled["cluster loader"] > 0
    kernels = tmp_path / "sycl/src/kernels.hpp"
    kernels.write_text(kernels.read_text().replace("in.logit >= memory.board.least_logit", "in.middle % 7"))
    assert "the triplet of hits" in cli("verify", tmp_path, status=1).stderr


def test_a_module_beyond_a_managers_memory_is_refused():
    model = load_model("velo-triplet").with_settings({"hardware.sycl.max_module_hits": 5})
    with pytest.raises(InputError, match="a manager holds 5"):
        track(model, simulated(model, 1), "sycl")


def test_without_the_compiler_the_error_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PATH", os.pathsep.join(p for p in os.get_exec_path() if not shutil.which("icpx", path=p))
    )
    error = cli("convert", "--model", "velo-triplet", "--backend", "sycl", "--out", tmp_path, status=3).stderr
    assert "dpcpp_linux-64" in error and str(kept := tmp_path / "sycl-unverified") in error
    assert (kept / "src/kernels.hpp").exists() and not (tmp_path / "sycl").exists()
