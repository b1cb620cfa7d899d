"""ACTS's files: as its own writers give them, and in other layouts that are made from those here."""

import json
import re
import shutil
import sys

import awkward as ak
import numpy as np
import pandas as pd
import pytest
import uproot
from support import cli, disguised, groups, trained

import trackfpga
from trackfpga import InputError, read_hits
from trackfpga.config import override
from trackfpga.config.acts import Acts
from trackfpga.detectors.acts import graphs, pairs
from trackfpga.detectors.acts.ids import BARCODE
from trackfpga.detectors.acts.learning import learn_geometry
from trackfpga.detectors.velo.simulator import toy_velo

SPLIT = [f"particle_id_{part}" for part in ("pv", "sv", "part", "gen", "subpart")]
FIRST = "event000000000-"


@pytest.fixture(scope="module")
def written(tmp_path_factory):
    pytest.importorskip("acts")
    from acts_samples import write_sample

    folder = tmp_path_factory.mktemp("acts")
    write_sample("generic", folder / "few", events=2, particles=10, seed=2)
    write_sample("generic", folder / "generic", events=10, particles=300, field=-1.5)
    write_sample("telescope", folder / "telescope", events=10, particles=60)
    return folder


@pytest.fixture
def few(written, tmp_path):
    return shutil.copytree(written / "few", tmp_path / "few")


@pytest.fixture(scope="module", params=["generic", "telescope"])
def run(request, written):
    """A sample's name, a model that is trained on it, and the hits that it has not seen."""
    folder = written / f"run-{request.param}"
    model = trained(
        folder, "acts", f"data.train={written / request.param}", "training.epochs=10", "training.batch_size=4"
    )
    return request.param, model, pd.read_parquet(folder / "holdout/hits.parquet")


def table(folder, stem):
    return pd.read_csv(folder / f"{FIRST}{stem}.csv", engine="pyarrow")


def barcodes(split):
    """Pack them with Python's integers."""
    return [a << 52 | b << 40 | c << 24 | d << 16 | e for a, b, c, d, e in split[SPLIT].to_numpy().tolist()]


def rewrite(folder, pattern, change):
    for path in folder.glob(pattern):
        change(pd.read_csv(path, dtype=str)).to_csv(path, index=False)


def test_a_folder_gives_its_measurements_with_their_truth_and_needs_no_acts(few, monkeypatch):
    monkeypatch.setitem(sys.modules, "acts", None)
    hits = read_hits(few)
    expected = (
        table(few, "measurements")
        .merge(table(few, "measurement-simhit-map"))
        .merge(table(few, "hits")[SPLIT], left_on="hit_id", right_index=True)
        .merge(table(few, "particles_simulated"))
        .merge(pd.read_csv(few / "detectors.csv")[["geometry_id", "volume_id", "layer_id"]])
    )
    first = hits[hits.event_id == 0]
    assert first.hit_id.tolist() == expected.measurement_id.tolist()
    assert first.particle_id.tolist() == barcodes(expected)
    for name in ("geometry_id", "volume_id", "layer_id", "px", "q", "global_x", "global_z"):
        assert first[name.removeprefix("global_")].tolist() == expected[name].tolist()
    assert read_hits(sorted(few.iterdir())).equals(hits)  # as a shell's pattern gives them
    described = json.loads(cli("info", few).stdout)
    assert (described["detector"], described["events"], described["particles"]) == ("acts", 2, 20)
    for name in ("hits.csv.gz", "hits.parquet"):
        cli("ingest", few, "-o", few.parent / name)
        assert read_hits(few.parent / name).equals(hits)


def test_space_points_and_simulated_hits_serve_where_they_are_named_or_alone(few):
    measured = read_hits(few)
    assert read_hits(sorted(few.glob("*-spacepoint.csv"))).equals(measured)
    true = read_hits(sorted(few.glob("*-hits.csv")))
    assert true.particle_id.equals(measured.particle_id)
    assert true.x[true.event_id == 0].tolist() == table(few, "hits").tx.tolist()
    for path in [*few.glob("*-measurement*"), *few.glob("*-spacepoint.csv"), *few.glob("*-particles*")]:
        path.unlink()
    alone = read_hits(few)
    assert alone.x.equals(true.x) and "q" not in alone
    np.testing.assert_allclose(alone.pt, true.pt, rtol=0.01)


@pytest.mark.parametrize("vertex", [0, 3000])
def test_older_files_with_one_barcode_and_local_positions_read_alike(few, vertex):
    """From the 2,048th vertex on, a barcode is beyond int64."""
    expected = read_hits(few)

    def with_one_barcode(rows):
        whole = [str(one + (vertex << 52) + 1) for one in barcodes(rows[SPLIT].astype(int))]
        return rows.drop(columns=SPLIT).assign(particle_id=whole)

    rewrite(few, "*-hits.csv", with_one_barcode)
    rewrite(few, "*-particles_simulated.csv", with_one_barcode)
    rewrite(few, "*-measurements.csv", lambda rows: rows.drop(columns=["global_x", "global_y", "global_z"]))
    hits = read_hits(few)
    pd.testing.assert_frame_equal(
        hits.drop(columns="particle_id"), expected.drop(columns="particle_id"), atol=1e-3
    )
    assert np.array_equal(pd.factorize(hits.particle_id)[0], pd.factorize(expected.particle_id)[0])
    assert hits.particle_id.min() >= 0 if vertex else hits.particle_id.equals(expected.particle_id + 1)
    (few / "detectors.csv").unlink()
    assert read_hits(few).x.equals(read_hits(sorted(few.glob("*-spacepoint.csv"))).x)
    with pytest.raises(InputError, match=r"within modules only\. Put the detectors\.csv"):
        read_hits(few / f"{FIRST}measurements.csv")


def write_tree(path, name, branches):
    with uproot.recreate(path) as file:
        file.mktree(name, {key: ak.type(ak.Array(own)).content for key, own in branches.items()})
        file[name].extend(branches)


@pytest.mark.parametrize("layout", ["one number", "a branch for each field", "a list of fields"])
def test_root_files_read_like_the_csv_files(few, tmp_path, layout):
    """The wheel of ACTS has no ROOT writers, so these trees follow the branches that its writers name."""
    hits = read_hits(few)
    hits["particle_id"] += 1  # which a float would lose
    (folder := tmp_path / "root").mkdir()
    late_first = hits.sort_values("event_id", ascending=False, kind="stable")  # as threads finish
    ids = late_first.particle_id.to_numpy(np.uint64)
    fields = {name: (ids >> low & 2**width - 1).astype(np.uint32) for name, (low, width) in BARCODE.items()}
    event = late_first.event_id.to_numpy(np.uint32)
    module = late_first.geometry_id.to_numpy(np.uint64)

    def barcode(prefix, whole, shaped):
        if layout == "a branch for each field":
            return {prefix + name: shaped(own) for name, own in fields.items()}
        return {whole: shaped(ids)}

    simulated = barcode("barcode_", "particle_id", np.asarray)
    if layout == "a list of fields":
        simulated = {
            "barcode": ak.unflatten(np.column_stack(list(fields.values())).ravel(), np.full(len(ids), 5))
        }
    place = {f"t{axis}": late_first[axis].to_numpy() for axis in "xyz"}
    write_tree(folder / "hits.root", "hits", {"event_id": event, "geometry_id": module} | place | simulated)
    first = ~late_first.duplicated(["event_id", "particle_id"]).to_numpy()

    def by_event(values):
        return ak.unflatten(np.asarray(values)[first], np.bincount(event[first])[::-1])

    momenta = {name: by_event(late_first[name]) for name in ("px", "py", "pz", "q")}
    particles = {"event_id": np.uint32([1, 0])} | momenta | barcode("", "particle_id", by_event)
    write_tree(folder / "particles_simulation.root", "particles", particles)
    assert read_hits(folder).equals(hits)

    noise = late_first.hit_id.to_numpy() == 3
    measured = {name: late_first[name].to_numpy(np.int32) for name in ("volume_id", "layer_id")}
    measured |= {"event_nr": event, "surface_id": np.int32(module >> 8 & 0xFFFFF), "rec_loc0": 0.0 * event}
    measured |= {f"rec_g{axis}": late_first[axis].to_numpy() + 0.5 for axis in "xyz"}
    measured |= barcode("particles_", "particles", lambda own: ak.unflatten(own[~noise], 1 - noise))
    write_tree(folder / "measurements.root", "measurements", measured)
    hits[["x", "y", "z"]] += 0.5
    hits.loc[hits.hit_id == 3, ["particle_id", "px", "py", "pz", "q", "pt"]] = [-1, 0, 0, 0, 0, 0]
    assert read_hits(sorted(folder.iterdir())).equals(hits)
    (folder / "measurements.root").write_bytes((folder / "measurements.root").read_bytes()[:500])
    assert "measurements.root is cut short" in cli("info", folder, status=2).stderr


def test_a_measurement_with_no_simulated_hit_is_noise_and_an_event_may_be_empty(few):
    rewrite(few, f"{FIRST}measurement-simhit-map.csv", lambda rows: rows[1:])
    rewrite(few, "event000000001-*", lambda rows: rows[:0])
    described = json.loads(cli("info", few).stdout)
    assert (described["events"], described["empty_events"], described["noise_hits"]) == (2, 1, 1)


@pytest.mark.parametrize(
    ("stem", "change", "message"),
    [
        ("hits", lambda rows: rows[:-1], "does not lead from"),
        ("hits", lambda rows: rows[::-1], "does not lead from"),
        ("hits", lambda rows: rows.drop(columns="particle_id_gen"), "has no column particle_id_gen"),
        ("measurements", lambda rows: pd.concat([rows, rows]), "repeats a measurement_id"),
        ("measurements", lambda rows: rows.assign(global_y="nan"), "column global_y"),
        ("measurements", lambda rows: rows.assign(geometry_id="5.04404E+17"), "has lost digits"),
        ("measurements", lambda rows: rows[[]], "has no column"),
    ],
)
def test_a_damaged_file_is_refused_by_name(few, stem, change, message):
    rewrite(few, f"{FIRST}{stem}.csv", change)
    error = cli("info", few, status=2).stderr
    assert message in error and f"{FIRST}{stem}.csv" in error


def test_training_learns_the_layers_and_the_field(run):
    name, model, _ = run
    geometry = model.design.acts.geometry
    shapes = {(own.volume_id, own.shape) for own in geometry.layers}
    if name == "telescope":
        assert (geometry.frame, geometry.field, shapes) == ("x", 0, {(1, "x")})
        assert [own.low for own in geometry.layers] == [30, 60, 90, 120, 150, 180]
        assert [link[:2] for link in geometry.links] == [(plane, plane + 1) for plane in range(5)]
    else:
        assert (geometry.frame, geometry.field) == ("cylinder", pytest.approx(-1.5, abs=0.02))
        assert {volume for volume, shape in shapes if shape == "cylinder"} == {8, 13, 17}
        assert {shape for _, shape in shapes} == {"cylinder", "z"}


def test_the_search_finds_the_pairs_that_trying_all_does(run):
    _, model, hits = run
    geometry = model.design.acts.geometry._replace(max_kink=np.inf)
    hits, points, found = graphs.find_pairs(hits[graphs.layer_of(hits, geometry.layers) >= 0], geometry)
    layer = graphs.layer_of(hits, geometry.layers)
    level = graphs.levels(geometry.frame, geometry.layers, layer, graphs.positions_of(hits))
    expected = set()
    for link in geometry.links:
        every = np.array(np.nonzero(np.outer(layer == link.sender, layer == link.receiver)))
        own = pairs.quantities(points, every, geometry.frame == "cylinder")
        inside = ((own >= link.low) & (own <= link.high)).all(axis=1)
        inside &= (link.sender != link.receiver) | (level[every[1]] > level[every[0]])
        expected |= set(zip(*every[:, inside], strict=True))
    assert set(zip(*found.ends, strict=True)) == expected and len(expected) > len(hits) / 2


def test_unseen_events_give_tracks_with_their_true_parameters(run):
    name, model, hits = run
    figures = trackfpga.evaluate(model, hits)["fixed"]["tracks"]
    assert figures["efficiency"] > 0.95 and figures["ghost_rate"] < 0.06
    on_tracks, fitted = trackfpga.fit_tracks(model, hits)
    truth = hits.merge(on_tracks).groupby("track_id").median().loc[fitted.track_id].reset_index()
    if name == "generic":
        assert (fitted.charge * fitted.pt / truth.q / truth.pt - 1).abs().quantile(0.9) < 0.05
        assert "tx" in trackfpga.fit_tracks(model.with_settings({"acts.field": 0}), hits)[1]
    else:
        assert (fitted.uy / fitted.ux - truth.py / truth.px).abs().quantile(0.9) < 0.002
    blind = disguised(hits)
    assert groups(trackfpga.track(model, blind).merge(blind), "old_id") == groups(on_tracks)


@pytest.mark.parametrize("run", ["generic"], indirect=True)
def test_strips_that_measure_no_z_do_not_spoil_the_fit(run):
    _, model, hits = run
    true = hits[hits.particle_id >= 0].assign(track_id=lambda own: own.particle_id)
    coarse = true.assign(z=true.z.where(true.volume_id != 17, true.z // 100 * 100 + 50))
    design = override(model.design, model.detector.learn(coarse, model.design))
    expected = model.detector.fit(true, model.design).z0
    assert (model.detector.fit(coarse, design).z0 - expected).abs().quantile(0.68) < 0.2
    assert (model.detector.fit_in_field(coarse, 2.0).z0 - expected).abs().quantile(0.68) > 1


def test_hits_of_another_geometry_are_not_passed_in_silence(run, caplog):
    _, model, hits = run
    with pytest.raises(InputError, match="on no layer that the model was trained on"):
        trackfpga.track(model, hits.assign(x=hits.x * 1000, y=hits.y * 1000, z=hits.z * 1000))
    trackfpga.track(model, hits.assign(x=hits.x + 20 * (hits.hit_id % 2)))
    assert "They go on no track" in caplog.text
    for few_hits in (hits.head(0), hits.head(1).assign(x=5000.0)):
        on_tracks, fitted = trackfpga.fit_tracks(model, few_hits)
        assert on_tracks.track_id.tolist() == [-1] * len(few_hits) and fitted.empty


def test_the_report_speaks_of_this_detector_alone(run, written, tmp_path, quick_figures):
    name, model, _ = run
    assert model.design.hardware.timed_graph != trackfpga.Config().hardware.timed_graph
    if name == "generic":
        printed = cli("report", "--model", written / "run-generic", written / "few", "--out", tmp_path).stdout
        page = re.sub(r'base64,[^"]+', "", (tmp_path / "report/report.html").read_text())
        assert "double-majority efficiency" in printed
        assert not [word for word in ("TrackML", "PANDA", "thesis", "slides") if word in page + printed]


def test_planes_with_no_layer_ids_are_told_apart_by_their_places(written):
    hits = read_hits(written / "telescope")
    unlayered = hits.assign(geometry_id=1 << 56 | hits.layer_id.to_numpy() << 8)  # as in a Gen3 geometry
    learned, expected = (learn_geometry(own, Acts()) for own in (unlayered, hits))
    assert learned == expected._replace(layers=tuple(own._replace(layer_id=0) for own in expected.layers))


def test_planes_around_colliding_beams_get_the_colliders_frame():
    hits = toy_velo(3, seed=1).query("particle_id >= 0")
    assert (
        learn_geometry(hits.assign(geometry_id=1 << 56 | (hits.module.to_numpy() + 1) << 36), Acts()).frame
        == "cylinder"
    )


def test_trackml_models_take_the_generic_detector_and_no_other(written):
    hits = read_hits(written / "few", "trackml")
    assert hits.equals(read_hits(written / "few").drop(columns="geometry_id"))
    with pytest.raises(InputError, match=r"measurements\.csv, volume_id of hit 0: 1 is no volume"):
        read_hits(written / "telescope", "trackml")
    with pytest.raises(InputError, match="holds acts hits, but velo hits are needed"):
        read_hits(written / "few", "velo")


def test_too_little_to_learn_from_is_refused(few):
    with pytest.raises(InputError, match="too few particles"):
        learn_geometry(read_hits(few), Acts(min_pt=50))
