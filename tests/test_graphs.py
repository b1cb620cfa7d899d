from dataclasses import replace
from itertools import permutations

import numpy as np
import pytest
from support import disguised

from trackfpga import Graphs, InputError, build_graphs, filter_hits, read_hits
from trackfpga.config import Filters, GraphRules
from trackfpga.core.graphs import Capacity, size_rule, truncate
from trackfpga.core.graphs.figures import graph_figures, pair_efficiency

VERTICAL = [layer for layer in range(1, 49) if (layer - 1) % 8 in (0, 1, 6, 7)]


def edge_set(graphs):
    return set(zip(graphs.event_id[graphs.edge_graph], *graphs.hit_id[graphs.edge_index], strict=True))


@pytest.fixture(scope="module")
def graphs(hits):
    return build_graphs(filter_hits(hits, Filters()), GraphRules())[2]


def test_the_filters_equal_a_loop_over_particles(hits):
    kept = set()
    for (event, particle), own in hits[hits.layer_id.isin(VERTICAL)].groupby(["event_id", "particle_id"]):
        if particle < 0:
            kept |= {(event, hit) for hit in own.hit_id}
        elif own.pz.mean() >= 0.002:
            kept |= {(event, hit) for hit in own.groupby("layer_id").hit_id.min()}
    filtered = filter_hits(hits.sample(frac=1, random_state=1), Filters(truth_min_pz=0.002))
    assert set(zip(filtered.event_id, filtered.hit_id, strict=True)) == kept
    assert len(kept) < hits.layer_id.isin(VERTICAL).sum()


@pytest.mark.parametrize("slope", [0.3, 2.0])
def test_edges_equal_brute_force(hits, slope):
    filtered = filter_hits(hits[hits.event_id < 15], Filters())
    rules = GraphRules(max_slope=slope)
    for number, built in build_graphs(filtered, rules).items():
        expected = {
            (event, a.hit_id, b.hit_id)
            for event, own in filtered[filtered.layer.between(*rules.spans[number])].groupby("event_id")
            for a, b in permutations(own.itertuples(), 2)
            if b.layer == a.layer + 1 and abs((b.x - a.x) / (b.z - a.z)) <= slope
        }
        assert edge_set(built) == expected
        assert len(built.edges) == len(expected)


def test_the_counts_on_pandaroot_events_are_the_known_ones(panda_data):
    filtered = filter_hits(read_hits(panda_data / "evtcomplete_digi.root"), Filters())
    built = build_graphs(filtered, GraphRules(segments=(), max_slope=1.002)) | build_graphs(
        filtered, GraphRules()
    )
    counts = {number: (len(own.nodes), len(own.edges), own.labels.sum()) for number, own in built.items()}
    assert counts == {
        0: (7326, 11497, 6870),
        1: (2474, 4259, 2125),
        2: (2576, 5127, 2245),
        3: (2865, 4727, 2514),
    }


def test_efficiency_counts_the_true_pairs_that_the_cut_loses(hits):
    filtered = filter_hits(hits, Filters())
    wide, narrow = (build_graphs(filtered, GraphRules(max_slope=slope))[1] for slope in (1e9, 0.3))
    assert pair_efficiency(filtered, wide, (1, 8)) == 1
    figures = graph_figures(narrow, pair_efficiency(filtered, narrow, (1, 8)))
    assert figures["efficiency"] == narrow.labels.sum() / wide.labels.sum() < 1
    assert figures["purity"] == narrow.labels.mean()


def test_row_order_and_hit_ids_do_not_shape_a_graph(hits):
    first, second = (
        build_graphs(filter_hits(disguised(hits, seed), Filters()), GraphRules())[1] for seed in (1, 2)
    )
    assert not np.array_equal(first.hit_id, second.hit_id)
    for name in ("nodes", "edges", "edge_index"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


def test_noise_makes_no_true_edge(hits):
    built = build_graphs(filter_hits(hits.assign(particle_id=-1), Filters()), GraphRules())[1]
    assert len(built.edges) > 1000
    assert not built.labels.any()


def test_a_single_hit_gives_edgeless_graphs(hits):
    built = build_graphs(filter_hits(hits[hits.layer_id == 1].head(1), Filters()), GraphRules())
    assert [own.edge_index.shape for own in built.values()] == [(2, 0)] * 3
    assert built[1].to_pyg(0).num_nodes == built[1].to_networkx(0).number_of_nodes() == 1


def test_bad_indices_are_refused(graphs):
    for index, message in [
        (graphs.edge_index.astype(float), "Give integers"),
        (graphs.edge_index + len(graphs.nodes), "outside"),
        (graphs.edge_index[::-1], "Sort it by receiver"),
    ]:
        with pytest.raises(InputError, match=message):
            replace(graphs, edge_index=index)


def test_graphs_survive_splitting_joining_and_saving(graphs, tmp_path):
    order = np.random.default_rng(0).permutation(len(graphs))
    Graphs.concatenate([graphs.take(order[:7]), graphs.take(order[7:])]).save(tmp_path / "graphs.npz")
    back = Graphs.load(tmp_path / "graphs.npz").take(np.argsort(order))
    for name, array in vars(graphs).items():
        np.testing.assert_array_equal(getattr(back, name), array)


def test_the_size_rule_is_the_smallest_size_that_holds_the_share(graphs):
    capacity = size_rule([graphs], 0.95)
    for counts, limit in ((graphs.node_counts, capacity.nodes), (graphs.edge_counts, capacity.edges)):
        assert (counts <= limit - 1).mean() < 0.95 <= (counts <= limit).mean()


def test_truncation_equals_a_loop_and_counts_its_losses(graphs):
    capacity = Capacity(35, 50)
    cut = truncate(graphs, capacity)
    expected = set()
    for one in (graphs.take(np.array([place])) for place in range(len(graphs))):
        kept = [pair for pair in one.edge_index.T if pair.max() < capacity.nodes][: capacity.edges]
        expected |= {(one.event_id[0], *one.hit_id[pair]) for pair in kept}
    assert edge_set(cut.graphs) == expected
    assert cut.lost["edges"] == len(graphs.edges) - len(expected) > 0
    assert cut.lost["hits"] == np.maximum(graphs.node_counts - capacity.nodes, 0).sum() > 0
