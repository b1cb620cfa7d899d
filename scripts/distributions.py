"""Compare the fast simulator's distributions with those of reference events, as a table and a plot.

Both sides are hit tables with truth: of collisions, or from a gun of six muons, which are particles 0 to 5.
"""

from collections.abc import Callable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy.stats import ks_2samp

from trackfpga.config import Filters, GraphRules, Simulation
from trackfpga.core.keys import PARTICLE
from trackfpga.detectors.panda.filters import filter_hits
from trackfpga.detectors.panda.species import ELECTRON
from trackfpga.methods.fitted.matching import MIN_LAYERS, MIN_PZ
from trackfpga.methods.interaction.graphs import build_graphs

MUONS = Simulation().particles
PANELS_PER_ROW = 5

Distributions = Callable[[pd.DataFrame], dict[str, pd.Series]]
"""Gives each quantity's values, indexed by their event_id. A name ends with its unit, if it has one."""


def of_collisions(hits: pd.DataFrame) -> dict[str, pd.Series]:
    """Counts are for each event that has a hit. A wanted particle is one that the finder should find."""
    particles = hits.groupby(PARTICLE).agg(
        pdg=("pdg", "first"), hits=("x", "size"), layers=("layer_id", "nunique"), pz=("pz", "mean")
    )
    wanted = (particles.pz >= MIN_PZ) & (particles.layers >= MIN_LAYERS)
    electron = particles.pdg.abs() == ELECTRON
    first = hits.query("layer_id == 1").set_index(PARTICLE)
    first = first[wanted[first.index].to_numpy()]
    tx, ty = first.px / first.pz, first.py / first.pz
    by_event = hits.set_index("event_id")
    found = {
        "hits an event": hits.groupby("event_id").size(),
        "wanted particles an event": wanted.groupby("event_id").sum(),
        "other hadrons' and muons' hits an event": (particles.hits * (~wanted & ~electron))
        .groupby("event_id")
        .sum(),
        "other electrons' hits an event": (particles.hits * (~wanted & electron)).groupby("event_id").sum(),
        "station of a hit": by_event.chamber_id,
        "x in stations 1-2 (cm)": by_event.x[by_event.chamber_id <= 2],
        "x in stations 5-6 (cm)": by_event.x[by_event.chamber_id >= 5],
        "isochrone (cm)": by_event.iso,
        "wanted: pz (GeV/c)": particles.pz[wanted],
        "wanted: layers": particles.layers[wanted],
        "wanted: angle to the beam (degrees)": np.degrees(np.arctan(np.hypot(tx, ty))),
        "wanted: miss of the target in x (cm)": (first.x - tx * first.z).abs(),
        "hits of another electron": particles.hits[~wanted & electron],
    }
    return {name: values.set_axis(values.index.get_level_values(0)) for name, values in found.items()}


def of_the_gun(hits: pd.DataFrame) -> dict[str, pd.Series]:
    hits = hits.assign(secondary=hits.particle_id >= MUONS)
    repeats = hits.duplicated(["event_id", "layer_id", "x", "y"])
    particles = hits[hits.particle_id >= 0].groupby(PARTICLE)
    particles = particles.agg(secondary=("secondary", "first"), hits=("x", "size"), pz=("pz", "mean"))
    muons, secondaries = particles[~particles.secondary], particles[particles.secondary]
    slope, slope_after = _slopes(hits, stations=(1, 2)), _slopes(hits, stations=(5, 6))
    kick = (np.sin(np.arctan(slope_after)) - np.sin(np.arctan(slope))).abs() * muons.pz
    by_event = hits.set_index("event_id")
    found = {
        "hits an event": hits.groupby("event_id").size(),
        "muons with hits an event": (~particles.secondary).groupby("event_id").sum(),
        "secondaries an event": particles.secondary.groupby("event_id").sum(),
        "secondaries' hits an event": hits.secondary.groupby(hits.event_id).sum(),
        "repeated tubes an event": repeats.groupby(hits.event_id).sum(),
        "station of a hit": by_event.chamber_id,
        "layer of a hit": by_event.layer_id,
        "x in stations 1-2 (cm)": by_event.x[by_event.chamber_id <= 2],
        "x in stations 5-6 (cm)": by_event.x[by_event.chamber_id >= 5],
        "isochrone (cm)": by_event.iso,
        "hits a muon": muons.hits,
        "muon pz (GeV/c)": muons.pz,
        "muon dx/dz in stations 1-2": slope,
        "dipole kick (GeV/c)": kick.dropna(),
        "hits a secondary": secondaries.hits,
        "secondary pz (MeV/c)": 1000 * secondaries.pz,
    }
    for segment, graphs in build_graphs(filter_hits(hits, Filters()), GraphRules()).items():
        true_edges = np.bincount(graphs.edge_graph[graphs.labels], minlength=len(graphs))
        counts = {"nodes": graphs.node_counts, "edges": graphs.edge_counts, "true edges": true_edges}
        found |= {f"{name}, segment {segment}": pd.Series(n, graphs.event_id) for name, n in counts.items()}
    return {name: values.set_axis(values.index.get_level_values(0)) for name, values in found.items()}


def _slopes(hits: pd.DataFrame, stations: tuple[int, int]) -> pd.Series:
    """Fit a line to the vertical wires of each muon that has all eight of them in these stations."""
    muon = hits.particle_id.between(0, MUONS - 1)
    hits = hits[muon & (hits.skewed == 0) & hits.chamber_id.isin(stations)]
    hits = hits.drop_duplicates([*PARTICLE, "layer_id"])
    hits = hits[hits.groupby(PARTICLE).x.transform("size") == 8]
    dz = hits.z - hits.groupby(PARTICLE).z.transform("mean")
    sums = hits.assign(covariance=hits.x * dz, variance=dz**2).groupby(PARTICLE).sum()
    return sums.covariance / sums.variance


def compare(simulated: pd.DataFrame, reference: pd.DataFrame, distributions: Distributions) -> pd.DataFrame:
    """Return a row for each quantity: both means and 95th percentiles, and how far the two differ.

    `distance` is the Kolmogorov-Smirnov distance of the reference from the simulation. An event's values
    are not independent, so the usual p-value does not hold. Instead the simulation is cut into samples as
    large as the reference, and `chance` is the distance that 95% of them stay within. Simulate 20 or more.
    """
    events_per_sample = reference.event_id.max() + 1
    theirs = distributions(reference)
    rows = {}
    for name, ours in distributions(simulated).items():
        samples = ours.groupby(ours.index // events_per_sample)
        # A few thousand evenly spaced quantiles describe the whole, and are much quicker to compare with.
        whole = np.sort(ours)[:: 1 + len(ours) // 5000]
        rows[name] = {
            "mean": ours.mean(),
            "reference mean": theirs[name].mean(),
            "95%": ours.quantile(0.95),
            "reference 95%": theirs[name].quantile(0.95),
            "distance": _distance(theirs[name], whole),
            "chance": np.quantile([_distance(sample, whole) for _, sample in samples], 0.95),
        }
    return pd.DataFrame.from_dict(rows, orient="index")


def _distance(sample: pd.Series, whole: np.ndarray) -> float:
    return ks_2samp(sample.to_numpy(), whole, method="asymp").statistic


def plot_comparison(simulated: pd.DataFrame, reference: pd.DataFrame, distributions: Distributions) -> Figure:
    """Return a panel of histograms for each quantity. The outermost bins hold what lies beyond them."""
    ours, theirs = distributions(simulated), distributions(reference)
    rows = -(-len(ours) // PANELS_PER_ROW)
    figure = Figure(figsize=(3 * PANELS_PER_ROW, 2.3 * rows), layout="constrained")
    for panel, (name, values) in enumerate(ours.items(), start=1):
        axes = figure.add_subplot(rows, PANELS_PER_ROW, panel)
        bins = _bins(values)
        centres = (bins[:-1] + bins[1:]) / 2
        axes.stairs(_histogram(values, bins)[0], bins, fill=True, alpha=0.45, label="fast simulator")
        axes.errorbar(centres, *_histogram(theirs[name], bins), fmt="k.", label="reference")
        axes.set_xlabel(name)
    figure.supylabel("share of entries in a bin")
    figure.legend(*figure.axes[0].get_legend_handles_labels(), loc="outside upper center", ncols=2)
    return figure


def _bins(values: pd.Series, most: int = 16) -> np.ndarray:
    low, high = values.quantile([0.01, 0.99])
    if not pd.api.types.is_integer_dtype(values):
        return np.linspace(low, high, most + 1)
    width = np.ceil((high - low + 1) / most)
    return np.arange(np.floor(low), high + width + 0.5, width) - 0.5


def _histogram(values: pd.Series, bins: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return each bin's share and its error. Events are independent, but the values within one are not."""
    event, event_ids = pd.factorize(values.index)
    counts = np.zeros((len(event_ids), len(bins) - 1))
    np.add.at(counts, (event, np.digitize(values, bins[1:-1])), 1)
    total = max(len(values), 1)
    share = counts.sum(axis=0) / total
    return share, np.linalg.norm(counts - counts.sum(axis=1, keepdims=True) * share, axis=0) / total
