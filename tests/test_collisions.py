import json
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pyhepmc
import pytest
from distributions import compare, of_collisions
from geant4 import read_passages
from support import cli

from trackfpga import InputError, load_model, read_hits, simulate_hits
from trackfpga.config import Conditions, Simulation
from trackfpga.detectors.panda import geometry
from trackfpga.detectors.panda.conditions import setup_of
from trackfpga.detectors.panda.simulator.gun import fire_muons
from trackfpga.detectors.panda.simulator.interactions import interact
from trackfpga.detectors.panda.simulator.particles import Particles
from trackfpga.detectors.panda.simulator.straws import fire_tubes
from trackfpga.detectors.panda.simulator.transport import Transport
from trackfpga.methods.kalman.metrics import track_figures
from trackfpga.methods.kalman.tracking import tracks_of

FAST = Conditions(beam_momentum=15)
PION_MASS = 0.13957


@pytest.fixture(scope="module")
def collisions():
    return simulate_hits(
        Simulation(events=4000, collisions=1, inefficiency=0.02, one_hit_per_tube=True), 1, FAST
    )


def beam_of(pdg, charge, mass, momentum, count=20_000):
    ids, zeros = np.arange(count), np.zeros(count)
    kind = [np.full(count, value) for value in (pdg, charge, mass, 0)]
    return Particles(ids, ids, *kind, zeros, zeros, zeros, zeros, zeros + momentum, zeros)


def after(particles, thickness, path):
    each = np.ones(len(particles))
    return interact(particles, thickness * each, path * each, np.random.default_rng(0))


def write_hepmc(path, momenta, unit=pyhepmc.Units.MEV, events=20):
    with pyhepmc.open(path, "w") as file:
        for _ in range(events):
            event, vertex = pyhepmc.GenEvent(unit, pyhepmc.Units.MM), pyhepmc.GenVertex()
            vertex.add_particle_in(pyhepmc.GenParticle((0, 0, 8900, 8949), -2212, 4))
            for pdg, *vector in momenta:
                vertex.add_particle_out(
                    pyhepmc.GenParticle((*vector, np.hypot(np.linalg.norm(vector), 139.57)), pdg, 1)
                )
            event.add_vertex(vertex)
            file.write(event)
    return path


def test_pions_decay_at_their_lifetime_into_muons_with_the_right_kinematics():
    muons = (left := after(beam_of(-211, -1, PION_MASS, 1.0), 0, 500))[left.pdg == 13]
    assert len(muons) / 20_000 == pytest.approx(1 - np.exp(-500 * PION_MASS / 780.4), rel=0.07)
    assert set(muons.charge) == {-1}
    assert np.hypot(muons.px, muons.py).max() == pytest.approx(0.0298, abs=2e-4)
    assert [muons.pz.min(), muons.pz.max()] == pytest.approx([0.57, 1.0], abs=0.01)


def test_photons_convert_and_electrons_radiate_by_the_radiation_length():
    left = after(beam_of(22, 0, 0.0, 1.0), 0.1, 1)
    assert (left.pdg == 22).sum() / 20_000 == pytest.approx(np.exp(-0.7 / 9), abs=0.005)
    assert left.charge.sum() == 0 and left.pz.sum() == pytest.approx(20_000)
    left = after(beam_of(11, -1, 0.000511, 1.0), 0.1, 1)
    assert left.pz[left.pdg == 11].mean() == pytest.approx(np.exp(-0.1), abs=0.005)


def test_collisions_have_their_species_and_a_tube_fires_once(collisions):
    assert set(collisions.pdg) >= {-2212, 211, -211, 13, -13, 11, -11}
    assert not collisions.duplicated(["event_id", "tube_id"]).any()
    assert (collisions.groupby(["event_id", "particle_id"]).pdg.nunique() == 1).all()


def test_the_seed_decides_a_mix_and_files_keep_its_truth(tmp_path):
    settings = ["--set", "simulation.collisions=0.5", "--set", "conditions.beam_momentum=15"]
    cli("simulate", "--events", 20, "--seed", 3, *settings, "-o", tmp_path / "run")
    expected = simulate_hits(Simulation(events=20, collisions=0.5), 3, FAST)
    pd.testing.assert_frame_equal(read_hits(tmp_path / "run_digi.root"), expected.loc[:, :"pdg"])
    assert set(expected.query("particle_id < 6").event_id) == set(range(0, 20, 2))


def test_a_sample_of_several_beam_momenta_is_fitted_with_each_events_own():
    hits = simulate_hits(Simulation(events=30, particles=2, beam_momenta=[4.06, 15]), 1)
    assert hits.groupby("simulated_beam_momentum").event_id.max().tolist() == [14, 29]
    assert track_figures(hits, tracks_of(load_model("panda-fts"), hits))["measured"] > 0.95


def test_a_hepmc_file_gives_its_own_particles_in_its_own_units(tmp_path):
    path = write_hepmc(tmp_path / "events.hepmc", [(211, 200, 0, 3000), (-211, -300, 0, 5000)])
    hits = simulate_hits(Simulation(events=20, hepmc=path, secondaries=False), 1)
    assert hits.groupby("charge").pz.median().tolist() == pytest.approx([5, 3], rel=0.01)
    with pytest.raises(InputError, match=r"events\.hepmc ends after 20"):
        simulate_hits(Simulation(events=21, hepmc=path), 1)


def test_a_hepmc_file_that_cannot_serve_is_refused(tmp_path):
    write_hepmc(tmp_path / "rest.hepmc", [(211, 0, 0, 2000), (-211, 0, 0, -2000)])
    (tmp_path / "text.hepmc").write_text("no events\n")
    for name, cause in (("rest", "fixed target"), ("text", "HepMC"), ("absent", "HepMC")):
        with pytest.raises(InputError, match=rf"{name}\.hepmc.*{cause}"):
            simulate_hits(Simulation(events=1, hepmc=tmp_path / f"{name}.hepmc"), 1)


def test_collisions_resemble_geant4s_and_the_gun_does_not(collisions, panda_data):
    reference = read_passages(panda_data / "geant4/beam_15.parquet", FAST).query("event_id < 400")
    assert compare(collisions, reference, of_collisions).distance.max() < 0.25
    gun = simulate_hits(Simulation(events=400), 1, FAST)
    assert compare(gun, reference, of_collisions).distance.max() > 0.6


def test_a_pion_is_cut_from_its_muon(collisions):
    hits = collisions[collisions.event_id < 500]
    model = load_model("panda-fts").with_settings({"conditions.beam_momentum": 15})
    never = model.with_settings({"tracks.network.decay_odds": 1e30})
    cut, whole = (track_figures(hits, tracks_of(one, hits))["ghost_rate"] for one in (model, never))
    assert cut < 0.015 and cut < 0.7 * whole


def test_a_particle_that_is_deflected_between_two_planes_stays_one_track():
    model = load_model("panda-fts").with_settings({"conditions.beam_momentum": 1.5})
    setup, rng = setup_of(model.design.conditions), np.random.default_rng(0)
    settings = Simulation(particles=1, momentum=(1.4, 1.6), polar_angle=(3, 4.5))
    at = Transport(setup, rng).through_tracker(fire_muons(settings, np.arange(100), setup.solenoid, rng))
    beyond = np.maximum(setup.planes.z[at.plane] - 360.5, 0)  # midway between the planes at 354 and 367
    turn = 0.06 * np.sign(at.x)
    deflected = replace(at, x=at.x + turn * beyond, px=at.px + turn * at.pz * (beyond > 0))
    hits = fire_tubes(deflected, setup, rng).merge(geometry.tubes()[["tube_id", "layer_id", "x", "y", "z"]])
    hits = hits.assign(hit_id=hits.groupby("event_id").cumcount())
    assert track_figures(hits, tracks_of(model, hits))["efficiency"] > 0.55


@pytest.mark.parametrize(("momentum", "events"), [(1.5, 2000), (8.9, 500), (15, 300)])
def test_geant4_events_are_tracked_and_our_metrics_equal_the_scorer(shared, tmp_path, momentum, events):
    def tool(name, *arguments):
        command = [sys.executable, shared / "tools" / name, *map(str, arguments)]
        return subprocess.run(command, check=True, capture_output=True).stdout

    tool(
        "digitize_fts.py",
        shared / f"data/panda/geant4/beam_{momentum}.parquet",
        "-o",
        tmp_path / "g",
        "--events",
        events,
    )
    truth, tracks, fits = (tmp_path / name for name in ("g_truth.parquet", "tracks.csv", "fits.csv"))
    options = "--model", "panda-fts", "--set", f"conditions.beam_momentum={momentum}"
    cli("track", *options, tmp_path / "g.parquet", "-o", tracks, "--parameters", fits)
    scored = json.loads(tool("score_fits.py", truth, tracks, fits))
    assert scored["efficiency"] > 0.965 and scored["measured"] > 0.98 and scored["ghost_rate"] < 0.025
    assert scored["right_charge"] > 0.995 and scored["momentum_error"] < 0.03 / momentum + 0.003

    hits = read_hits(tmp_path / "g.parquet").merge(pd.read_parquet(truth).drop(columns=["x", "z"]))
    model = load_model("panda-fts").with_settings({"conditions.beam_momentum": momentum})
    ours = track_figures(hits, tracks_of(model, hits))
    for name in ("tracks", "efficiency", "ghost_rate", "clone_rate"):
        assert ours[name] == pytest.approx(scored[name])
    for name in (
        "measured",
        "right_charge",
        "momentum_error",
    ):  # ours take the truth at the track's first hit
        assert ours[name] == pytest.approx(scored[name], abs=0.005)
    assert 0.8 < ours["pull_widths"]["q_over_p"] < 1.2
