"""Time filters and graphs, training and inference against the way of Heine (2022), on one core.

The baseline merges pandas tables for each event, and sends one graph at a time through PyG. Both sides get
the same events, the same 275-parameter network and the same input scaling.
"""

import time
from collections.abc import Callable
from typing import Any

import click
import numpy as np
import pandas as pd
import torch
from tabulate import tabulate

import trackfpga
from trackfpga.config import Filters, GraphRules, Network, Simulation, Training
from trackfpga.detectors.panda.geometry import VERTICAL_LAYERS
from trackfpga.methods.interaction.network import InteractionNetwork
from trackfpga.methods.interaction.wiring import Wiring
from trackfpga.nn.metrics import edge_figures
from trackfpga.report.quantities import auc

FULL_GRAPH = GraphRules(segments=(), max_slope=1.002)
LAYER_NUMBER = {layer_id: number for number, layer_id in enumerate(VERTICAL_LAYERS, start=1)}
EPOCHS = 10


def timed(work: Callable[[], Any], repeats: int = 1) -> tuple[float, Any]:
    """Return the shortest time, and the result."""
    times = []
    for _ in range(repeats):
        started = time.perf_counter()
        result = work()
        times.append(time.perf_counter() - started)
    return min(times), result


def baseline_edges(hits: pd.DataFrame) -> int:
    """Filter the whole table at once, then build each event's graph with one merge for all its layers."""
    hits = hits[hits.skewed == 0]
    hits = hits[hits.groupby(["event_id", "particle_id"]).pz.transform("mean") >= 0.001]
    hits = hits.assign(layer=hits.layer_id.map(LAYER_NUMBER))
    total = 0
    hits = hits[["event_id", "hit_id", "x", "z", "layer", "particle_id"]].assign(before=hits.layer - 1)
    for _, event in hits.groupby("event_id"):
        event = event.drop_duplicates(["particle_id", "layer"])
        pairs = event.merge(event, left_on="layer", right_on="before")
        slopes = (pairs.x_y.to_numpy() - pairs.x_x.to_numpy()) / (pairs.z_y.to_numpy() - pairs.z_x.to_numpy())
        pairs = pairs[np.abs(slopes) <= FULL_GRAPH.max_slope]
        total += len(pairs.particle_id_x == pairs.particle_id_y)
    return total


def our_edges(hits: pd.DataFrame) -> int:
    return len(trackfpga.build_graphs(trackfpga.filter_hits(hits, Filters()), FULL_GRAPH)[0].labels)


def as_pyg(graphs: trackfpga.Graphs, scaling: trackfpga.Scaling) -> list[Any]:
    scaled = trackfpga.Graphs(
        **vars(graphs) | dict(zip(("nodes", "edges"), scaling.apply(graphs), strict=True))
    )
    return [scaled.to_pyg(place) for place in np.flatnonzero(graphs.edge_counts)]


def baseline_scores(network: InteractionNetwork, graphs: list[Any]) -> np.ndarray:
    with torch.no_grad():
        return torch.cat([network(one.x, one.edge_index, one.edge_attr).sigmoid() for one in graphs]).numpy()


def baseline_training(train: list[Any], validation: list[Any]) -> InteractionNetwork:
    """Batch 1 with Heine's tuned rates, and a pass over the validation graphs after each epoch."""
    torch.manual_seed(1)
    network = InteractionNetwork(Wiring.of(2, 2, Network(width=6)))
    optimizer = torch.optim.Adam(network.parameters(), 6.55e-4)
    schedule = torch.optim.lr_scheduler.StepLR(optimizer, 3, 0.86)
    for _ in range(EPOCHS):
        for one in train:
            optimizer.zero_grad()
            logits = network(one.x, one.edge_index, one.edge_attr)
            torch.nn.functional.binary_cross_entropy_with_logits(logits, one.y).backward()
            optimizer.step()
        schedule.step()
        baseline_scores(network, validation)
    return network


@click.command(help=__doc__)
@click.option("--events", default=8000, show_default=True)
def main(events: int) -> None:
    torch.set_num_threads(1)
    hits = trackfpga.simulate_hits(Simulation(events=events), seed=1).loc[:, :"pz"]
    few = hits[hits.event_id < 500]
    slow, edges = timed(lambda: baseline_edges(few), 3)
    if edges != our_edges(few):
        raise click.ClickException("The two builders give different graphs.")
    rates = {"filters and graphs, events": (500 / slow, events / timed(lambda: our_edges(hits), 5)[0])}

    graphs = trackfpga.build_graphs(trackfpga.filter_hits(hits, Filters()), GraphRules())[1]
    train, validation, test = map(
        graphs.of_events, trackfpga.split_events(graphs.event_id, (0.5, 0.06, 0.44), 1)
    )
    scaling = trackfpga.Scaling.fitted(train)
    singly = [as_pyg(share, scaling) for share in (train, validation, test)]
    settings = Training(epochs=EPOCHS, batch_size=64, learning_rate=0.03, starts=4, decay=0.7, decay_every=2)
    slow, theirs = timed(lambda: baseline_training(*singly[:2]))
    fast, (ours, _) = timed(
        lambda: trackfpga.train_network(
            train, validation, scaling, shape=Network(), settings=settings, seed=1
        ),
        3,
    )
    rates["training, graphs"] = EPOCHS * len(train) / slow, EPOCHS * len(train) / fast

    slow, their_scores = timed(lambda: baseline_scores(theirs, singly[2]), 3)
    fast, our_scores = timed(lambda: ours.scores(test, scaling), 5)
    rates["inference, graphs"] = len(test) / slow, len(test) / fast

    rows = [
        [f"{name} a second", f"{old:,.0f}", f"{new:,.0f}", f"{new / old:.0f}"]
        for name, (old, new) in rates.items()
    ]
    rows.append(
        [
            "AUC after that training",
            *(auc(edge_figures(test.labels, own, 0.5)) for own in (their_scores, our_scores)),
            "",
        ]
    )
    click.echo(
        tabulate(rows, ["", "baseline", "trackfpga", "ratio"], tablefmt="github", disable_numparse=True)
    )


if __name__ == "__main__":
    main()
