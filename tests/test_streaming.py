import os
import sys
import weakref

import pandas as pd
import pytest
from distributed import LocalCluster
from support import cli

from trackfpga import executor, fit_tracks, load_model, predict, read_hits, track_files
from trackfpga.workflow.inference import streaming, tables


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    for seed in (1, 2, 3):
        cli("simulate", "--events", 25, "--seed", seed, "-o", folder / f"run{seed}")
    return folder


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(streaming, "HITS_PER_CHUNK", 1000)


def read(path):
    return pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path, engine="pyarrow")


@pytest.mark.parametrize("ending", [".csv", ".csv.gz", ".parquet"])
def test_many_files_in_chunks_equal_one_table_in_memory(files, tmp_path, ending):
    outputs = tmp_path / f"hits{ending}", tmp_path / f"tracks{ending}"
    cli("track", "--model", "panda-fts", files, "-o", outputs[0], "--parameters", outputs[1], "--workers", 3)
    for path, expected in zip(outputs, fit_tracks(load_model("panda-fts"), read_hits(files)), strict=True):
        pd.testing.assert_frame_equal(read(path), expected, check_exact=True)
    assert expected.event_id.max() == 74


def test_integer_scores_stream_with_every_digit(files, tmp_path):
    cli("predict", "--model", "panda-thesis", "--backend", "fixed", files, "-o", tmp_path / "edges.csv")
    expected = predict(load_model("panda-thesis"), read_hits(files), "fixed")
    pd.testing.assert_frame_equal(read(tmp_path / "edges.csv"), expected, check_exact=True)


def test_only_a_few_chunks_are_held_at_once(files, tmp_path, monkeypatch):
    chunks, held, cut = [], [], streaming._chunks

    def watched(*inputs):
        for chunk in cut(*inputs):
            chunks.append(weakref.ref(chunk))
            held.append(sum(alive() is not None for alive in chunks))
            yield chunk

    monkeypatch.setattr(streaming, "_chunks", watched)
    cli("track", "--model", "panda-fts", files, "-o", tmp_path / "tracks.csv", "--workers", 1)
    assert len(held) > 12 and max(held) <= 4


def test_a_bad_last_file_leaves_the_earlier_output_whole(files, tmp_path):
    (tmp_path / "cut_digi.root").write_bytes((files / "run1_digi.root").read_bytes()[:3000])
    (tmp_path / "tracks.csv").write_text("earlier")
    arguments = files, tmp_path / "cut_digi.root", "-o", tmp_path / "tracks.csv"
    assert "cut_digi.root" in cli("track", "--model", "panda-fts", *arguments, status=2).stderr
    assert (tmp_path / "tracks.csv").read_text() == "earlier"
    assert len(list(tmp_path.iterdir())) == 2


def test_dask_gives_the_table_of_one_process_though_a_worker_dies(files, tmp_path, monkeypatch):
    model, marker = load_model("panda-fts"), tmp_path / "killed"
    track_files(model, files, tmp_path / "alone.csv", parameters=tmp_path / "alone_fits.csv")

    def dying_once(job, model, hits, backend):
        if 40 in hits.event_id.values and not marker.exists():
            marker.write_text(str(os.getpid()))
            os.kill(os.getpid(), 9)
        return tables.apply(job, model, hits, backend)

    monkeypatch.setattr(streaming, "apply_and_fit", dying_once)
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, dashboard_address=None)
    with cluster, executor(dask=cluster.scheduler_address) as workers:
        track_files(
            model, files, tmp_path / "dask.csv", parameters=tmp_path / "dask_fits.csv", workers=workers
        )
    assert int(marker.read_text()) != os.getpid()
    for name in ("", "_fits"):
        assert (tmp_path / f"dask{name}.csv").read_bytes() == (tmp_path / f"alone{name}.csv").read_bytes()


def test_a_local_cluster_starts_from_the_command_line(files, tmp_path):
    for name, flags in (("alone", []), ("dask", ["--dask", "local", "--workers", 1])):
        cli("track", "--model", "panda-thesis", files, "-o", tmp_path / f"{name}.csv", *flags)
    assert (tmp_path / "dask.csv").read_bytes() == (tmp_path / "alone.csv").read_bytes()


def test_without_dask_the_error_says_how_to_get_it(files, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    errors = cli(
        "track", "--model", "panda-fts", files, "-o", tmp_path / "t.csv", "--dask", "local", status=3
    ).stderr
    assert "trackfpga[dask]" in errors
