import networkx
import numpy as np
import pandas as pd
import pytest
from support import cli, disguised, groups, score_fts

from trackfpga import build_graphs, evaluate, filter_hits, find_tracklets, load_model, read_hits, track
from trackfpga.config import Filters, GraphRules
from trackfpga.nn.metrics import tracklet_figures


@pytest.fixture(scope="module")
def graphs(hits):
    return build_graphs(filter_hits(hits, Filters()), GraphRules())[3]


@pytest.mark.parametrize("method", ["components", "matching"])
def test_tracklets_equal_networkx(graphs, method):
    scores = np.random.default_rng(1).integers(0, 20, len(graphs.edges)) / 20  # coarse, so that some tie
    track_id = find_tracklets(graphs, scores, threshold=0.45, method=method)
    found = pd.DataFrame(
        {"event_id": graphs.event_id[graphs.node_graph], "hit_id": graphs.hit_id, "track_id": track_id}
    )
    expected = set()
    for place, event in enumerate(graphs.event_id):
        own, chosen = scores[graphs.edge_offsets[place] :], networkx.DiGraph()
        for a, b, row in sorted(
            graphs.to_networkx(place).edges(data="row"), key=lambda e: (-own[e[2]], e[2])
        ):
            chosen.add_nodes_from([a, b])
            if own[row] >= 0.45 and (
                method == "components" or chosen.out_degree(a) == chosen.in_degree(b) == 0
            ):
                chosen.add_edge(a, b)
        expected |= {
            (event, frozenset(part))
            for part in networkx.weakly_connected_components(chosen)
            if len(part) >= 3
        }
    assert groups(found) == expected
    assert len(expected) > 100


def test_the_truth_scores_as_perfect_and_one_lump_as_a_ghost(graphs):
    perfect = tracklet_figures(graphs, graphs.particle_id)
    assert [perfect[name] for name in ("purity", "coverage", "fully_found", "ghost_rate")] == [1, 1, 1, 0]
    assert tracklet_figures(graphs, np.zeros_like(graphs.particle_id))["ghost_rate"] > 0.95
    assert np.isnan(tracklet_figures(graphs, np.full_like(graphs.particle_id, -1))["purity"])


def test_tracklets_do_not_depend_on_row_order_or_hit_ids(hits):
    # Two hits of one tube differ only in their isochrones, and those differ in the simulator.
    found = []
    for table in (disguised(hits, seed) for seed in (1, 2)):
        found.append(groups(track(load_model("panda-thesis"), table, "fixed").merge(table), "old_id"))
    assert found[0] == found[1]
    assert len(found[0]) > 600


def test_the_shipped_model_meets_its_targets_and_our_metrics_equal_the_scorer(shared, panda_data, tmp_path):
    digi, model = panda_data / "evtcomplete_digi.root", load_model("panda-thesis")
    ours = evaluate(model, read_hits(digi))
    for backend in ("torch", "fixed"):
        for command in ("predict", "track"):
            cli(
                command,
                "--model",
                "panda-thesis",
                "--backend",
                backend,
                digi,
                "-o",
                tmp_path / f"{command}.csv",
            )
        edges = score_fts(shared, "edges", tmp_path / "predict.csv")
        tracklets = score_fts(shared, "tracklets", tmp_path / "track.csv")
        for number, least in zip("123", (0.989, 0.989, 0.975), strict=True):
            own = ours[backend]["segments"][number]
            assert own["edges"]["auc"] == pytest.approx(edges[number]["auc"])
            assert edges[number]["auc"] >= least
            assert {name: own["tracklets"][name] for name in tracklets[number]} == pytest.approx(
                tracklets[number]
            )
        mean = tracklets["mean"]
        assert mean["purity"] > 0.855 and mean["coverage"] > 0.845 and mean["ghost_rate"] < 0.23
    for gap in ours["quantization"].values():
        assert abs(gap["auc_loss"]) < 0.003 and gap["score_difference"] < 0.02
