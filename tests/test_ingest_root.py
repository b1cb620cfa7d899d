import os

import awkward as ak
import pandas as pd
import pytest
import uproot

from trackfpga.config import Simulation
from trackfpga.core.errors import InputError
from trackfpga.detectors import detector
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.simulator import simulate_to_root
from trackfpga.detectors.paths import input_files
from trackfpga.detectors.reading import describe, iter_hits, read_hits

# Three entries, the second empty. The first has a noise hit, and points in another order than its hits.
HITS = {
    "fX": [[65.9025, 64.8925, 66.4075], [], [4.517813]],
    "fZ": [[294.895, 294.895, 295.769686], [], [299.39]],
    "fIsochrone": [[0.1, 0.2, 0.3], [], [0.4]],
    "fLayerID": [[1, 1, 2], [], [3]],
    "fSkew": [[0, 0, 0], [], [1]],
    "fRefIndex": [[2, -1, 0], [], [0]],
}
POINTS = {"fTrackID": [[7, 8, 0], [5], [3]], "fPz": [[1.5, 2.5, 3.5], [4.5], [-5.5]]}


def write_tree(path, branch, fields, tree="pndsim"):
    records = ak.zip(fields)
    with uproot.recreate(path) as file:
        file.mktree(tree, {branch: records.type.content}, field_name=lambda outer, inner: f"{outer}.{inner}")
        file[tree].extend({branch: records})
    return path


def write_run(folder, hits=HITS, points=POINTS, name="run", tree="pndsim"):
    if points:
        write_tree(folder / f"{name}_sim.root", "FTSPoint", points, tree)
    return write_tree(folder / f"{name}_digi.root", "FTSHit", hits, tree)


@pytest.mark.parametrize("name", ["evtcomplete", "shuffled"])
def test_pandaroot_events_equal_their_expected_table(panda_data, name):
    expected = pd.read_csv(panda_data / f"{name}_expected.csv", engine="pyarrow")
    for source in (f"{name}_digi.root", f"{name}_expected.csv"):
        pd.testing.assert_frame_equal(
            read_hits(panda_data / source)[expected.columns], expected, check_exact=True
        )


@pytest.mark.parametrize("name", ["testreco", "testrecotimebased"])
def test_other_fairroot_files_are_refused_by_name(panda_data, name):
    with pytest.raises(InputError, match=f"{name}_TGeant3.root has no branch FTSHit"):
        read_hits(panda_data / "not_fts" / f"{name}_TGeant3.root")


def test_a_file_is_time_based_only_if_it_lists_a_branch_of_the_fts(shared):
    case = shared / "cases/panda-other-branch-time-based"
    expected = pd.read_csv(case / "hits.csv")
    pd.testing.assert_frame_equal(
        read_hits(case / "run_digi.root")[expected.columns], expected, check_dtype=False
    )
    with pytest.raises(InputError, match=r"entry [0-2], branch FTSHit.f"):
        read_hits(case / "control_fts_time_based_digi.root")


def test_pandaroots_own_file_gives_momenta_charges_and_species(panda_data):
    first = read_hits(panda_data / "pandaroot/dpm_digi.root").drop_duplicates("event_id")
    assert first.pdg.tolist() == [-211, -2212, -2212] and set(first.charge) == {-1}
    momenta = (first.px**2 + first.py**2 + first.pz**2) ** 0.5
    assert momenta.tolist() == pytest.approx([1.06, 1.47, 1.47], abs=0.01)


@pytest.mark.parametrize(
    ("column", "value"), [("px", None), ("charge", 123.4), ("charge", 40), ("pdg", "mu-"), ("tube_id", 3)]
)
@pytest.mark.parametrize("name", ["t.csv", "t.parquet"])
def test_a_column_that_means_something_else_counts_as_unknown(hits, tmp_path, name, column, value):
    table = hits.head(200).assign(**{column: value})
    (table.to_csv if name == "t.csv" else table.to_parquet)(tmp_path / name)
    expected = table.assign(**{column: 0}).loc[:, :"pdg"]
    pd.testing.assert_frame_equal(read_hits(tmp_path / name), expected, check_dtype=False)


def test_a_run_may_be_named_by_its_suffix(tmp_path):
    write_tree(tmp_path / "sim_complete.root", "FTSPoint", POINTS)
    digi = write_tree(tmp_path / "digi_complete.root", "FTSHit", HITS)
    (tmp_path / "reco_complete.root").write_text("not hits")
    for given in (digi, tmp_path):
        assert read_hits(given).particle_id.tolist() == [0, -1, 7, 3]


def test_files_with_more_and_less_truth_are_read_together(tmp_path):
    simulate_to_root(Simulation(events=1), 1, tmp_path / "a")
    write_run(tmp_path, name="b")
    charges = read_hits(tmp_path).groupby("event_id").charge.agg(set)
    assert charges.tolist() == [{-1, 1}, {0}, {0}]


@pytest.mark.parametrize("shift", [-0.1, 0.1, 0.3])
@pytest.mark.parametrize("told_by", ["y", "tube_id"])
def test_a_shifted_hit_stays_on_its_tube(tmp_path, shift, told_by):
    tubes = geometry.tubes().assign(event_id=lambda own: own.layer_id, iso=0.1)
    tubes.assign(x=tubes.x + shift)[["event_id", "x", "z", "layer_id", "iso", told_by]].to_csv(
        tmp_path / "t.csv"
    )
    read = read_hits(tmp_path / "t.csv")
    assert read.y.tolist() == tubes.y.tolist()
    assert geometry.column_of(read).tolist() == tubes.column.tolist()


@pytest.mark.parametrize("tree", ["pndsim", "cbmsim"])
def test_truth_is_joined_by_reference_and_noise_has_none(tmp_path, tree):
    read = read_hits(write_run(tmp_path, tree=tree))
    assert read[["event_id", "hit_id", "particle_id", "pz", "skewed"]].to_numpy().tolist() == [
        [0, 0, 0, 3.5, 0],
        [0, 1, -1, 0, 0],
        [0, 2, 7, 1.5, 0],
        [2, 0, 3, -5.5, 1],
    ]
    assert read.y.tolist() == pytest.approx([0, 0, 0, 20.8])


def test_a_digi_file_alone_has_no_truth(tmp_path):
    digi = write_run(tmp_path, points=None)
    assert list(read_hits(digi))[-1] == "iso"
    assert describe(digi).items() >= {"has_truth": False, "particles": None, "hits": 4}.items()


def test_describe_counts_empty_entries_and_noise(tmp_path):
    expected = {
        "kind": "pandaroot",
        "events": 3,
        "empty_events": 1,
        "hits": 4,
        "particles": 3,
        "noise_hits": 1,
    }
    assert describe(write_run(tmp_path)).items() >= expected.items()


def test_chunks_hold_whole_events_and_none_is_empty(tmp_path, monkeypatch):
    digi = write_run(tmp_path)
    whole = read_hits(digi)
    monkeypatch.setattr(detector, "EVENTS_PER_CHUNK", 1)
    assert [chunk.event_id.tolist() for chunk in iter_hits(digi)] == [[0, 0, 0], [2]]
    pd.testing.assert_frame_equal(read_hits(digi), whole)


def test_each_pair_is_read_once_and_events_stay_distinct(tmp_path):
    for name in ("run10", "run2"):
        write_run(tmp_path, name=name)
    (tmp_path / "run2_par.root").write_text("not hits")
    files = [tmp_path / f"{name}_{kind}.root" for name in ("run2", "run10") for kind in ("digi", "sim")]
    assert input_files(tmp_path) == input_files([*files, tmp_path]) == files
    assert read_hits(tmp_path).event_id.unique().tolist() == [0, 2, 3, 5]


def test_odd_file_names_work(tmp_path):
    simulate_to_root(Simulation(events=1), 1, tmp_path / "größe 12:30")
    for path in list(tmp_path.iterdir()):
        path.rename(path.with_name(path.name.upper()))
    assert "particle_id" in read_hits(tmp_path)


def test_no_file_stays_open(tmp_path):
    digi = write_run(tmp_path)
    read_hits(digi)
    open_before = len(os.listdir("/dev/fd"))  # noqa: PTH208
    chunks = list(iter_hits(digi))
    assert (len(chunks), len(os.listdir("/dev/fd"))) == (1, open_before)  # noqa: PTH208


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"points": {name: lists[:2] for name, lists in POINTS.items()}},
            "different runs: they have 3 and 2",
        ),
        (
            {"hits": HITS | {"fRefIndex": [[2, -1, 0], [], [1]]}},
            "different runs: in entry 2, FTSHit.fRefIndex",
        ),
        (
            {"points": POINTS | {"fX": POINTS["fPz"], "fZ": POINTS["fPz"]}},
            "different runs: in entry 0, a hit",
        ),
        ({"points": {"fPz": POINTS["fPz"]}}, "run_sim.root has no branch FTSPoint.fTrackID"),
        (
            {"points": POINTS | {"fPz": [[1, 2, 3], [4], [float("nan")]]}},
            "sim.root, entry 2, branch FTSPoint.fPz",
        ),
        (
            {"hits": HITS | {"fLayerID": [[1, 1, 2], [], [49]]}},
            "digi.root, entry 2, branch FTSHit.fLayerID: 49",
        ),
        (
            {"hits": {name: ak.Array(lists)[:, :0] for name, lists in HITS.items()}},
            "no hits in .*run_digi.root",
        ),
        (
            {"hits": HITS | {"fZ": [[294.895, 294.895, 295.77], [], [329.0]]}, "points": None},
            r"(?s)fZ: 329 .*fts\.geo",
        ),
        ({"tree": "events"}, "has no tree pndsim or cbmsim"),
    ],
)
def test_a_bad_run_is_refused(tmp_path, changes, message):
    with pytest.raises(InputError, match=message):
        read_hits(write_run(tmp_path, **changes))


def test_a_sim_file_in_place_of_the_digi_file_is_explained(tmp_path):
    write_run(tmp_path)
    with pytest.raises(InputError, match=r"holds the truth .* Give the run's _digi\.root"):
        read_hits(tmp_path / "run_sim.root")


def test_runs_with_and_without_truth_do_not_mix(tmp_path):
    write_run(tmp_path, name="a")
    write_run(tmp_path, name="b", points=None)
    with pytest.raises(InputError, match=r"a_digi\.root has truth, but .*b_digi\.root has none"):
        read_hits(tmp_path)


@pytest.mark.parametrize("kind", ["sim", "digi"])
@pytest.mark.parametrize("kept", [0.001, 0.5, 0.95])
def test_a_cut_file_is_refused_in_one_line(tmp_path, kind, kept):
    _, digi = simulate_to_root(Simulation(events=50), 1, tmp_path / "run")
    cut = tmp_path / f"run_{kind}.root"
    cut.write_bytes(cut.read_bytes()[: int(kept * cut.stat().st_size)])
    with pytest.raises(InputError, match=rf"^.*run_{kind}\.root is cut short.*$"):
        read_hits(digi)
