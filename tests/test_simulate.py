import numpy as np
import pandas as pd
import pytest
import uproot
from distributions import compare, of_the_gun, plot_comparison

from trackfpga.config import Conditions, Simulation
from trackfpga.detectors.panda import geometry as panda
from trackfpga.detectors.panda.simulator import (
    events,
    gun,
    simulate_hits,
    simulate_to_root,
    write_root,
)
from trackfpga.detectors.reading import describe, read_hits

PARTICLE = ["event_id", "particle_id"]


@pytest.fixture(scope="module")
def hits():
    return simulate_hits(Simulation(events=1400), seed=1)


@pytest.fixture(scope="module")
def muons(hits):
    """The muons' hits, each with the line of its wire."""
    wires = panda.tubes()[["tube_id", "x_at_y0", "dxdy", "half_length"]]
    return hits[hits.particle_id < 6].merge(wires, on="tube_id")


def test_the_seed_alone_decides_the_events():
    settings = Simulation(events=5, noise=0.1, inefficiency=0.1)
    assert simulate_hits(settings, 1).equals(simulate_hits(settings, 1))
    assert not simulate_hits(settings, 1).equals(simulate_hits(settings, 2))


def test_isochrones_measure_the_distance_to_the_wire_with_the_stated_resolution(muons):
    slope = (muons.px - muons.dxdy * muons.py) / muons.pz
    offset = muons.true_x - muons.dxdy * muons.true_y - muons.x_at_y0
    distance = offset.abs() / np.sqrt(1 + muons.dxdy**2 + slope**2)
    assert distance.max() == pytest.approx(panda.GAS_RADIUS, abs=1e-3)
    for radius, micrometres in [(0.1, 129), (0.4, 66)]:
        errors = (muons.iso - distance)[(distance - radius).abs() < 0.02]
        assert errors.std() * 1e4 == pytest.approx(micrometres, rel=0.05)


def test_hits_lie_within_their_tubes_long_or_short(muons):
    assert ((muons.true_y - muons.y).abs() <= muons.half_length + 1e-4).all()
    assert set(np.sign(muons.y)) == {-1, 0, 1}
    assert set(muons.layer_id) == set(range(1, 49))


def test_the_dipole_bends_the_two_charges_apart_by_its_field_integral(muons):
    px = muons[muons.layer_id.isin([9, 41])].pivot_table("px", PARTICLE, "layer_id")
    kick = (px[41] - px[9]).groupby("particle_id").median()
    assert kick.tolist() == pytest.approx(0.352 * np.array([1, 1, 1, -1, -1, -1]), rel=0.015)
    assert muons.groupby("particle_id").charge.mean().tolist() == [-1, -1, -1, 1, 1, 1]


def test_muons_leave_the_solenoid_radially(monkeypatch):
    monkeypatch.setattr(gun, "UPSTREAM_THICKNESS", 0)
    first = simulate_hits(Simulation(events=50, secondaries=False), 1).query("layer_id == 1")
    around_the_axis = (first.true_x * first.py - first.true_y * first.px) / np.hypot(
        first.true_x, first.true_y
    )
    # Without the fringe field's kick, a muon would keep about 0.06 GeV/c around the axis.
    assert around_the_axis.abs().max() < 0.005


def test_electrons_curl_through_the_same_tubes_and_can_be_switched_off(hits):
    electrons = hits[hits.particle_id >= 6]
    assert 0.04 < len(electrons) / len(hits) < 0.1
    assert electrons.groupby([*PARTICLE, "tube_id"]).size().max() > 5
    assert (electrons.pz < 0).any()
    assert simulate_hits(Simulation(events=100, secondaries=False), 1).particle_id.max() == 5


def test_noise_and_inefficiency_have_their_set_rates():
    clean = simulate_hits(Simulation(events=200), 1)
    faulty = simulate_hits(Simulation(events=200, noise=0.1, inefficiency=0.05), 1)
    noise = faulty[faulty.particle_id == -1]
    assert (len(faulty) - len(noise)) / len(clean) == pytest.approx(0.95, abs=0.005)
    assert len(noise) / (len(faulty) - len(noise)) == pytest.approx(0.1, abs=0.005)
    assert (noise.pz == 0).all()


@pytest.mark.parametrize(
    "aim",
    [{"particles": 0}, {"polar_angle": (80, 89)}, {"momentum": (1e-4, 1e-3)}],
    ids=str,
)
def test_a_gun_that_misses_gives_an_empty_table(aim, hits, monkeypatch):
    monkeypatch.setattr(gun, "UPSTREAM_THICKNESS", 0)
    missed = simulate_hits(Simulation(events=3, secondaries=False, noise=0.1, **aim), 1)
    pd.testing.assert_frame_equal(missed, hits.head(0))


def test_written_files_read_back_equal_with_noise_and_empty_events(tmp_path):
    hits = simulate_hits(Simulation(events=6, noise=0.2), 1).query("event_id != 2").reset_index(drop=True)
    sim, digi = write_root(hits, tmp_path / "run.v1", events=8)
    assert (
        sorted(tmp_path.iterdir())
        == [digi, sim]
        == [tmp_path / f"run.v1_{kind}.root" for kind in ("digi", "sim")]
    )
    read = read_hits(digi)
    pd.testing.assert_frame_equal(read, hits.loc[:, :"pdg"], check_exact=True)
    assert (describe(digi)["events"], describe(digi)["empty_events"]) == (8, 3)
    with uproot.open(sim) as file:
        px = np.concatenate(file["pndsim"]["FTSPoint.fPx"].array(library="np"))
    assert px.tolist() == hits.px[hits.particle_id >= 0].tolist()


def test_hits_beyond_the_last_entry_are_refused(hits, tmp_path):
    with pytest.raises(ValueError, match="from 0 to 9"):
        write_root(hits, tmp_path / "run", events=10)


def test_streaming_to_files_gives_the_events_of_simulate(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "PARTICLES_PER_CHUNK", 24)
    settings = Simulation(events=10)
    read = read_hits(simulate_to_root(settings, 3, tmp_path / "run"))
    pd.testing.assert_frame_equal(read, simulate_hits(settings, 3).loc[:, :"pdg"], check_exact=True)


def test_a_failed_simulation_leaves_no_file(tmp_path, monkeypatch):
    monkeypatch.setattr(events, "fire_tubes", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        simulate_to_root(Simulation(events=1), 1, tmp_path / "run")
    assert list(tmp_path.iterdir()) == []


def test_the_plot_has_a_panel_for_each_quantity(hits):
    few = hits[hits.event_id < 30]
    assert [axes.get_xlabel() for axes in plot_comparison(few, few, of_the_gun).axes] == list(of_the_gun(few))


def disagreements(simulated, panda_data):
    """One quantity in twenty passes `chance` by luck. Hardly any passes twice that."""
    table = compare(simulated, read_hits(panda_data / "evtcomplete_digi.root"), of_the_gun)
    return table.index[table.distance > 2 * table.chance].tolist()


def test_distributions_agree_with_pandaroot(hits, panda_data):
    assert disagreements(hits, panda_data) == []


def test_the_comparison_finds_a_dipole_that_is_a_tenth_too_weak(panda_data):
    weak = simulate_hits(Simulation(events=1400), 1, Conditions(beam_momentum=0.9 * 8.9))
    assert "dipole kick (GeV/c)" in disagreements(weak, panda_data)
