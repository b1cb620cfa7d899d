import json

import numpy as np
import pandas as pd
import pytest
from support import cli, groups, small_config

from trackfpga import InputError, evaluate, fit_tracks, load_model, predict, read_hits, simulate_hits, track
from trackfpga.config import Conditions, Simulation
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.methods.kalman.metrics import track_figures
from trackfpga.methods.kalman.tracking import tracks_of

GUN = Simulation(events=120, particles=2, polar_angle=(2.5, 4.5), momentum=(2, 10), secondaries=False)


@pytest.fixture(scope="module")
def model():
    return load_model("panda-fts")


def saved(path, **columns):
    pd.DataFrame(columns).to_csv(path, index=False)
    return path


def under(model, conditions):
    return model.with_settings({"conditions": conditions.model_dump()})


def figures(model, hits):
    return track_figures(hits, tracks_of(model, hits))


def box_map(path, tesla):
    """A field that owes nothing to our dipole: uniform from z = 400 to 560."""
    z = [200, 399.9, 400, 560, 560.1, 700]
    grid = pd.MultiIndex.from_product([[-200, 200], [-70, 70], z], names=["x", "y", "z"]).to_frame()
    return saved(path, **grid, by=tesla * grid.z.between(400, 560))


def kicks(hits):
    px = hits[hits.layer_id.isin([1, 48])].pivot_table(
        "px", ["charge", "event_id", "particle_id"], "layer_id"
    )
    return (px[48] - px[1]).groupby("charge").median()


@pytest.mark.parametrize("momentum", [1.5, 4.06, 15])
def test_the_beam_momentum_sets_the_dipole_and_the_fit_follows(model, momentum):
    conditions = Conditions(beam_momentum=momentum)
    hits = simulate_hits(GUN, 1, conditions)
    # It must turn the antiproton beam by 40 mrad, towards +x.
    assert kicks(hits).tolist() == pytest.approx([0.04 * momentum, -0.04 * momentum], rel=0.02)
    right = figures(under(model, conditions), hits)
    assert right["right_charge"] == 1 and right["measured"] > 0.97
    assert 0.75 < right["pull_widths"]["q_over_p"] < 1.25
    assert figures(model, hits)["momentum_error"] == pytest.approx(abs(momentum / 8.9 - 1), abs=0.02)


def test_the_solenoid_is_halved_for_a_slow_beam():
    soft = Simulation(events=30, momentum=(0.5, 0.5), polar_angle=(8, 8), secondaries=False)

    def radius(momentum):
        first = simulate_hits(soft, 1, Conditions(beam_momentum=momentum)).query("layer_id == 1")
        return np.hypot(first.true_x, first.true_y).median()

    assert radius(3) > 1.4 * radius(3.1)


def test_a_field_map_takes_the_dipoles_place(model, tmp_path):
    conditions = Conditions(field_map=box_map(tmp_path / "map.csv", 0.5))
    hits = simulate_hits(GUN, 2, conditions)
    assert kicks(hits).tolist() == pytest.approx(np.array([1, -1]) * 0.2998 * 0.5 * 1.6, rel=0.02)
    assert figures(under(model, conditions), hits)["momentum_error"] < 0.01
    assert figures(model, hits)["measured"] < 0.1


def test_an_alignment_moves_the_wires_by_what_it_says(tmp_path):
    path = saved(tmp_path / "a.csv", layer_id=[1, 3, 5], dx=[0.1, 0, 0], dy=[0, 0.4, 0], dz=[0, 0, 0.1])
    conditions = Conditions(alignment=path, resolution=0.001)
    hits = simulate_hits(GUN, 3, conditions).merge(geometry.tubes()[["tube_id", "x_at_y0", "dxdy"]])
    wire = hits.x_at_y0 + 0.1 * (hits.layer_id == 1) + hits.dxdy * (hits.true_y - 0.4 * (hits.layer_id == 3))
    assert ((hits.true_x - wire).abs() - hits.iso).abs().max() < 0.02
    planes = setup_of(conditions).planes
    assert planes.z[planes.layer_id == 5] == pytest.approx(304.49)


def test_a_declared_alignment_restores_the_fit_and_residuals_show_an_undeclared_one(model, tmp_path):
    conditions = Conditions(alignment=saved(tmp_path / "a.csv", layer_id=[10], dx=[0.015], dy=[0], dz=[0]))
    hits = simulate_hits(GUN, 4, conditions)
    for used, expected in ((model, -0.015), (under(model, conditions), 0)):
        residuals = tracks_of(used, hits).residuals[hits.layer_id == 10, 0]
        assert np.nanmean(residuals) == pytest.approx(expected, abs=0.003)


def test_a_damaged_detector_works_once_it_is_declared(model, tmp_path):
    rng, tubes = np.random.default_rng(0), geometry.tubes()
    dead = tubes.tube_id[(tubes.chamber_id == 3) | (rng.random(len(tubes)) < 0.03)]
    shifts = dict(zip(["dx", "dy", "dz"], rng.normal(0, 0.03, (3, 48)), strict=True))
    conditions = Conditions(
        dead_tubes=saved(tmp_path / "dead.csv", tube_id=dead),
        alignment=saved(tmp_path / "a.csv", layer_id=range(1, 49), **shifts),
    )
    hits = simulate_hits(Simulation(events=60), 5, conditions)
    assert not hits.tube_id.isin(dead).any()
    assert figures(under(model, conditions), hits)["efficiency"] > 0.98
    assert figures(model, hits)["efficiency"] < 0.7


@pytest.mark.parametrize("name", ["panda-fts", "panda-thesis", "panda-trigger"])
def test_hits_of_dead_tubes_are_as_good_as_absent(name, hits, tmp_path):
    dead = hits.tube_id.isin(hits.tube_id[::9])
    model = load_model(name).with_settings(
        {"conditions.dead_tubes": saved(tmp_path / "dead.csv", tube_id=hits.tube_id[dead])}
    )
    bare = hits.drop(columns="particle_id")
    found = track(model, bare)
    assert groups(found) == groups(track(model, bare[~dead])) != groups(track(load_model(name), bare))
    assert (found.merge(hits[dead]).track_id == -1).all()


def test_a_detector_that_is_all_dead_has_no_track(model, hits, tmp_path):
    dead = saved(tmp_path / "dead.csv", tube_id=geometry.tubes().tube_id)
    assert (track(model.with_settings({"conditions.dead_tubes": dead}), hits).track_id == -1).all()


def test_the_thesis_graphs_see_aligned_hits(hits, tmp_path):
    thesis = load_model("panda-thesis")
    path = saved(tmp_path / "a.csv", layer_id=[2], dx=[0.1], dy=[0], dz=[0.05])
    moved = hits.assign(x=hits.x + 0.1 * (hits.layer_id == 2), z=hits.z + 0.05 * (hits.layer_id == 2))
    declared = predict(thesis.with_settings({"conditions.alignment": path}), hits)
    pd.testing.assert_frame_equal(declared, predict(thesis, moved), atol=1e-3)


def test_the_resolution_reaches_the_simulator_and_the_fit(model):
    conditions = Conditions(resolution=0.025)
    hits = simulate_hits(GUN, 6, conditions)
    assert figures(under(model, conditions), hits)["chi2_per_ndf"] == pytest.approx(0.9, abs=0.15)
    assert figures(model, hits)["chi2_per_ndf"] > 1.5


def test_an_assumed_field_is_warned_of_and_results_record_the_conditions(hits, tmp_path):
    hits[hits.event_id < 3].to_parquet(tmp_path / "hits.parquet")
    command = ["track", "--model", "panda-fts", tmp_path / "hits.parquet", "-o", tmp_path / "t.csv"]
    command += ["--parameters", tmp_path / "fits.csv"]
    record = tmp_path / "fits.conditions.json"
    assert "conditions.beam_momentum" in cli(*command).stderr
    assert json.loads(record.read_text()).items() >= {"beam_momentum": 8.9, "field_assumed": True}.items()
    dead = saved(tmp_path / "dead.csv", tube_id=[7])
    settings = "--set", "conditions.beam_momentum=8.9", "--set", f"conditions.dead_tubes={dead}"
    assert "Warning" not in cli(*command, *settings).stderr
    recorded = json.loads(record.read_text())
    assert not recorded["field_assumed"] and recorded["dead_tubes"]["file"] == "dead.csv"
    assert set(pd.read_csv(tmp_path / "fits.csv").beam_momentum) == {8.9}


def test_a_run_follows_its_tables_and_its_model_keeps_them(tmp_path):
    dead = saved(tmp_path / "dead.csv", tube_id=[50])
    command = [
        "train",
        small_config(tmp_path),
        "--out",
        tmp_path / "run",
        "--set",
        f"conditions.dead_tubes={dead}",
    ]
    command += ["--set", "simulation.events=30", "--set", "training.epochs=1"]
    cli(*command)
    assert "running" not in cli(*command).stderr
    saved(dead, tube_id=range(40, 60))
    assert "hits: running" in cli(*command).stderr
    dead.unlink()
    stored = load_model((tmp_path / "run").rename(tmp_path / "moved"))
    assert setup_of(stored.design.conditions).dead.sum() == 20


@pytest.mark.parametrize(
    ("key", "text", "message"),
    [
        ("dead_tubes", "tube_id\n5\n12225\n", r"table.csv, row 3, column tube_id: 12225 is no tube"),
        ("dead_tubes", "tube_id\n0\n", r"row 2, column tube_id: 0 is no tube"),
        ("dead_tubes", "tube_id\n5.5\n", r"row 2, column tube_id: 5.5 is not an integer"),
        ("dead_tubes", "tube\n5\n", r"has no column tube_id"),
        ("alignment", "layer_id,dx,dy,dz\n49,0,0,0\n", r"row 2, column layer_id: 49 is no layer"),
        ("alignment", "layer_id,dx,dy,dz\n1,0,0,0\n2,300,0,0\n", r"row 3, column dx: 300 .* in cm"),
        (
            "alignment",
            "layer_id,dx,dy,dz\n1,0,0,0\n1,0,0,0\n",
            r"row 3, column layer_id: 1 has a row already",
        ),
        ("alignment", "layer_id,dx,dy,dz\n1,0,0,-0.3\n", r"row 2, column dz: -0.3 .* not in mm"),
        ("field_map", "x,y,z,by\n0,0,300,6\n0,0,600,6\n", r"row 2, column by: 6 .* in T"),
        ("field_map", "x,y,z,by\n0,0,3000,1\n0,0,6000,1\n", r"row 2, column z: 3000 .* in cm"),
        ("field_map", "x,y,z,by\n0,0,3,1\n0,0,6,1\n", r"does not span the dipole"),
        ("field_map", "x,y,z,by\n0,0,300,1\n1,0,600,1\n", r"is no full grid"),
    ],
)
def test_a_bad_table_is_refused_with_its_file_and_row(tmp_path, key, text, message):
    (tmp_path / "table.csv").write_text(text)
    with pytest.raises(InputError, match=message):
        setup_of(Conditions(**{key: tmp_path / "table.csv"}))


def test_a_weak_field_in_kilogauss_is_refused(tmp_path):
    with pytest.raises(InputError, match=r"map.csv, row 4, column by: 1 is far too strong"):
        setup_of(Conditions(beam_momentum=1.5, field_map=box_map(tmp_path / "map.csv", 1.0)))


def test_tables_as_spreadsheets_save_them_read_like_clean_ones(tmp_path):
    (tmp_path / "a.csv").write_text(
        "\ufeffSurvey\r\nDZ;Layer ID;dx;dy\r\n0,01;7;-0,03;0\r\n;;;\r\n", newline=""
    )
    (tmp_path / "dead.csv").write_text("\ufefftube_id\r\n3\r\n\r\n3\r\n9\r\n", newline="")
    setup = setup_of(Conditions(alignment=tmp_path / "a.csv", dead_tubes=tmp_path / "dead.csv"))
    assert setup.shifts[6].tolist() == [-0.03, 0, 0.01]
    assert np.flatnonzero(setup.dead).tolist() == [2, 8]


@pytest.mark.parametrize("setting", ["beam_momentum=8900", "resolution=150", "alignment=absent.csv"])
def test_a_bad_setting_is_refused_before_any_output(setting, tmp_path):
    assert (
        "conditions."
        in cli("simulate", "--set", f"conditions.{setting}", "-o", tmp_path / "r", status=2).stderr
    )
    assert list(tmp_path.iterdir()) == []


def test_pandaroots_own_file_gives_three_negative_tracks(model, panda_data):
    hits = read_hits(panda_data / "pandaroot/dpm_digi.root")
    slow = model.with_settings({"conditions.beam_momentum": 1.5})
    tracks = fit_tracks(slow, hits)[1]
    assert ((tracks.q_over_p + 1 / np.array([1.06, 1.47, 1.47])).abs() < 2 * tracks.q_over_p_error).all()
    assert (tracks.q_over_p_error * tracks.p < 0.03).all()
    metrics = evaluate(slow, hits)
    assert metrics["network"]["right_charge"] == 1 and metrics["conditions"]["beam_momentum"] == 1.5
