"""Lines and helices, against general-purpose fitters and against the truth."""

import numpy as np
import pandas as pd
import pytest
from scipy.optimize import least_squares
from support import cli

import trackfpga
from trackfpga import Config, Detector, InputError
from trackfpga.core.fitting import fit_helices, fit_lines

HELIX = ["d0", "z0", "phi", "theta", "q_over_p"]


def on_helix(d0, z0, phi, theta, q_over_p, path, field):
    """Integrate the Lorentz force in closed form. `path` is transverse, in mm."""
    rate = -0.299792458e-3 * field * q_over_p / np.sin(theta)
    across = 1j * d0 * np.exp(1j * phi) + np.exp(1j * phi) * np.expm1(1j * rate * path) / (1j * rate)
    return np.stack([across.real, across.imag, z0 + path / np.tan(theta)], axis=-1)


def helices(count, field, smearing=0.0):
    rng = np.random.default_rng(count)
    truth = pd.DataFrame(
        rng.uniform([-3, -99, -3.14, 0.2, 0.1], [3, 99, 3.14, 2.9, 2], (count, 5)), None, HELIX
    )
    truth["q_over_p"] *= rng.choice([-1, 1], count) * np.sin(truth.theta)
    track = np.repeat(np.arange(count), 6)
    points = on_helix(*truth.to_numpy()[track].T, np.tile([30, 70, 120, 170, 260, 360], count), field)
    hits = pd.DataFrame({"event_id": track // 7, "track_id": track % 7})
    return truth, hits, points + rng.normal(0, smearing, points.shape)


@pytest.mark.parametrize("field", [2.0, -3.8])
def test_exact_helices_give_back_their_parameters(field):
    truth, hits, points = helices(500, field)
    fitted = fit_helices(hits, points, field)
    np.testing.assert_allclose(fitted[HELIX], truth, atol=1e-6)
    np.testing.assert_allclose(fitted.charge / fitted.pt / np.cosh(fitted.eta), truth.q_over_p, atol=1e-6)
    assert fitted.residual.max() < 1e-6
    np.testing.assert_allclose(fit_helices(hits, points / 10, field, "cm").pt, fitted.pt, rtol=1e-6)


def test_a_smeared_circle_is_the_one_that_a_minimizer_finds():
    truth, hits, points = helices(12, 2.0, smearing=0.1)
    fitted = fit_helices(hits, points, 2.0)
    for own, track in zip(points.reshape(-1, 6, 3), fitted.itertuples(), strict=True):
        radius = track.pt / 0.599584916e-3
        centre = 1j * np.exp(1j * track.phi) * (track.d0 - track.charge * radius)
        across = own[:, 0] + 1j * own[:, 1]
        start = [centre.real, centre.imag, radius]
        best = least_squares(lambda c, at=across: abs(at - c[0] - 1j * c[1]) - c[2], start, xtol=1e-14)
        assert best.x[2] == pytest.approx(radius, rel=1e-4)
    assert 0.07 < fitted.residual.mean() < 0.15
    assert (fitted.z0 - truth.z0).abs().max() < 2


def test_a_helix_may_be_straight_pass_half_a_turn_or_be_too_short():
    looper = on_helix(0, 5, 1, 1, 10 * np.sin(1), np.array([30, 100, 250, 400, 600]), 2.0)
    straight = np.outer([1, 2, 3], [10.0, 0, 10])
    hits = pd.DataFrame({"event_id": 0, "track_id": [0] * 5 + [1] * 3 + [2] * 2})
    fitted = fit_helices(hits, np.vstack([looper, straight, looper[:2]]), 2.0)
    np.testing.assert_allclose(
        fitted[HELIX][:2], [[0, 5, 1, 1, 10 * np.sin(1)], [0, 0, 0, np.pi / 4, 0]], atol=1e-6
    )
    assert fitted[HELIX].iloc[2].isna().all()


@pytest.mark.parametrize("axis", [0, 1, 2])
def test_lines_are_those_of_polyfit_along_any_axis(axis):
    rng = np.random.default_rng(axis)
    depth = np.outer(rng.choice([-1, 1], 20), np.arange(1.0, 6))[..., None] * 20
    points = depth * rng.normal(0, 0.1, (20, 1, 3)) + rng.normal(0, 0.3, (20, 5, 3))
    points[..., axis] = depth[..., 0]
    hits = pd.DataFrame({"event_id": 3, "track_id": np.repeat(np.arange(20), 5)})
    fitted = fit_lines(hits, points.reshape(-1, 3))
    for own, (_, track) in zip(points, fitted.iterrows(), strict=True):
        slope, offset = np.polyfit(own[:, axis], own, 1)
        line = offset + np.outer(own[:, axis], slope)
        np.testing.assert_allclose(track[["x", "y", "z"]], line[0])
        np.testing.assert_allclose(
            track[["ux", "uy", "uz"]], (line[1] - line[0]) / np.linalg.norm(20 * slope)
        )
        np.testing.assert_allclose(track[["tx", "ty"]], slope[:2] / slope[2])
        assert track.residual == pytest.approx(np.sqrt(np.square(own - line).sum() / 5))


@pytest.mark.parametrize("fit", [fit_lines, lambda hits, points: fit_helices(hits, points, 2.0)])
def test_row_order_and_hits_on_no_track_change_no_bit(fit):
    _, hits, points = helices(30, 2.0, smearing=0.1)
    more = pd.concat([hits, hits.assign(track_id=-1)])
    order = np.random.default_rng(1).permutation(len(more))
    assert fit(more.iloc[order], np.vstack([points, -points])[order]).equals(fit(hits, points))
    assert list(fit(hits.assign(track_id=-1), points)) == list(fit(hits, points))


class Planes(Detector):
    name = "planes"
    columns = ("plane", "x")
    integers = ("plane",)


class SpacedPlanes(Planes):
    def views(self, hits):
        return [{"z (cm)": 10 * hits.plane.to_numpy(), "x (cm)": hits.x.to_numpy()}]


class PlanesInAField(Planes):
    field = 1.0


def test_a_detector_that_says_nothing_gets_a_line_in_its_own_coordinates():
    hits = pd.DataFrame({"event_id": 0, "track_id": 0, "plane": [1, 2, 3], "x": [50.0, 71, 90]})
    fitted = Planes().fit(hits, Config())
    assert list(fitted) == ["event_id", "track_id", "hits", "x", "z", "tx", "ux", "uz", "residual"]
    assert fitted.tx[0] == pytest.approx(20)
    assert SpacedPlanes().fit(hits, Config()).tx[0] == pytest.approx(2)
    with pytest.raises(InputError, match=r"no y to fit a helix to.*positions"):
        PlanesInAField().fit(hits, Config())


def test_the_command_gives_trackml_momenta(tmp_path):
    model = trackfpga.load_model("trackml-gnn")
    hits = model.detector.simulate(Config(simulation={"events": 1}))
    hits.to_csv(tmp_path / "hits.csv")
    outputs = ["-o", tmp_path / "tracks.csv", "--parameters", tmp_path / "fits.csv"]
    cli("track", "--model", "trackml-gnn", tmp_path / "hits.csv", *outputs)
    fitted = pd.read_csv(tmp_path / "fits.csv")
    truth = hits.merge(pd.read_csv(tmp_path / "tracks.csv")).groupby("track_id")[["pt", "q"]].median()
    truth = truth.loc[fitted.track_id].reset_index()
    assert len(fitted) > 150
    in_barrel = fitted.eta.abs() < 1.5  # the toys lack the fall of the field in the endcaps
    assert (fitted.pt / truth.pt)[in_barrel].median() == pytest.approx(1, abs=0.02)
    assert (fitted.charge == truth.q).mean() > 0.9
    assert not list(tmp_path.glob("*.json"))


def test_velo_tracks_get_lines():
    model = trackfpga.load_model("velo-triplet")
    on_tracks, fitted = trackfpga.fit_tracks(model, model.detector.simulate(Config(simulation={"events": 1})))
    assert fitted.hits.tolist() == np.bincount(on_tracks.query("track_id >= 0").track_id).tolist()
    assert fitted.residual.median() < 0.05


def test_a_helical_model_gives_redvids_helices():
    model = trackfpga.load_model("redvid-helical")
    hits = model.detector.simulate(Config(simulation={"events": 2}, redvid={"shape": "helical"}))
    fitted = model.detector.fit(hits.assign(track_id=hits.particle_id), model.design)
    truth = hits.groupby(["event_id", "particle_id"]).first().reset_index()
    pitch, wide = truth.pitch_coeff.abs(), fitted.slope > 0.02
    assert (fitted.side == np.sign(truth.pitch_coeff)).all() and fitted.residual.median() < 0.02
    np.testing.assert_allclose(fitted.slope, truth.radial_coeff / pitch, atol=0.003)
    np.testing.assert_allclose(fitted.twist[wide], (truth.azimuthal_coeff / pitch)[wide], atol=0.01)
    assert model.detector.fit(hits.head(0).assign(track_id=0), model.design).empty
