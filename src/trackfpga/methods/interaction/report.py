"""The reports of PANDA's three methods, beside the thesis."""

from collections.abc import Iterator, Mapping

from trackfpga.methods.kalman.method import tracks_of
from trackfpga.methods.scoring import score_graphs
from trackfpga.methods.sections import BACKENDS_NOTE, Layout, score_plots
from trackfpga.report.material import Material, Plot, Results, Row, held, known, listed
from trackfpga.report.plots import displays, tracks

THESIS_HARDWARE = {
    "check": "not checked",
    "latency": "345 cycles",
    "interval": "247 cycles",
    "area": "87%, 34%",
    "minutes": "over 11 hours at 45 nodes",
}


class Tracklets(Layout):
    reference = "the thesis"

    def rows(self, results: Results) -> Iterator[Row]:
        targets, metrics = results.config.targets, results.metrics
        built, fixed = results.graphs["segments"], metrics["fixed"]
        segments = ", ".join(built)
        # The thesis has figures for its own three segments and for the full graph only.
        thesis = {
            ((1, 8), (8, 16), (16, 24)): ("0.989, 0.989, 0.984 (width 32)", "0.855, 0.845, 0.23", "0.632"),
            (): ("0.969", "0.821, 0.860, 0.36", "0.599"),
        }.get(results.config.graphs.segments, ("", "", ""))
        for name in ("nodes", "edges", "true_edges"):
            counts = listed([segment[name] for segment in built.values()], "d")
            yield Row(f"{name.replace('_', ' ')}, segments {segments}", "", counts, "", "graphs")
        for backend in ("torch", "fixed"):
            auc = [segment["edges"]["auc"] for segment in metrics[backend]["segments"].values()]
            yield Row(
                f"edge AUC, {'float' if backend == 'torch' else 'integer'}",
                thesis[0],
                listed(auc, ".4f"),
                held(auc, targets.auc, ">" * len(auc)),
                backend,
            )
        means = fixed["mean"]["tracklets"]
        quality = [means["purity"], means["coverage"], means["ghost_rate"]]
        limits = [targets.purity, targets.coverage, targets.ghost_rate]
        yield Row(
            "tracklet purity, coverage, ghosts",
            thesis[1],
            listed(quality, ".3f"),
            held(quality, limits, ">><"),
            "fixed",
        )
        yield Row(
            "fully found, of the tracklets found",
            thesis[2],
            listed([means["fully_found_of_reconstructed"]], ".3f"),
            "",
            "fixed",
        )
        yield Row(
            "fully found, of the true tracklets", "", listed([means["fully_found"]], ".3f"), "", "fixed"
        )
        lost = [
            sum(segment["beyond_capacity"][name] for segment in fixed["segments"].values())
            for name in ("graphs", "hits", "edges")
        ]
        yield Row("graphs, hits, edges beyond capacity", "5% of graphs", listed(lost, "d"), "", "fixed")
        gaps = [
            max(
                (abs(segment[name]) for segment in metrics["quantization"].values() if known(segment[name])),
                default=None,
            )
            for name in ("auc_loss", "score_difference")
        ]
        verdict = held(gaps, [targets.auc_loss, targets.score_difference], "<<")
        yield Row("fixed against torch: AUC, mean score", "", listed(gaps, ".4f"), verdict, "worst segment")

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from _edge_displays(material)
        caption = (
            "Purity is the share of a tracklet's hits from its main particle, and coverage the share of that "
            "particle's hits on it. Both are 1 for a fully found one. A ghost is under 80% pure."
        )
        design, segments = material.model.design, material.results.metrics["fixed"]["segments"]
        figure = tracks.tracklet_plot(
            segments, "on the chip" if design.method == "trigger" else design.tracking.method
        )
        yield Plot("Tracklets", "tracklets", "Tracklet quality", caption, figure)
        yield from score_plots(material)

    def note(self, results: Results) -> str:
        hardware = " Its hardware figures are HLS estimates at a 2 ns clock, which is faster than ours."
        return (
            f"{BACKENDS_NOTE} The thesis's physics figures come from other "
            f"events.{hardware * bool(results.synth)}"
        )

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        return THESIS_HARDWARE

    def selection(self, results: Results) -> str:
        return (
            "after filters that use the truth" if results.config.filters.use_truth else "unfiltered by truth"
        )


class Trigger(Tracklets):
    results = "hits"

    def rows(self, results: Results) -> Iterator[Row]:
        metrics = results.metrics
        for backend, name in (("torch", "float"), ("fixed", "integer")):
            yield Row(f"edge AUC, {name}", "", listed([metrics[backend]["edges"]["auc"]], ".4f"), "", backend)
        means = metrics["fixed"]["mean"]["tracklets"]
        for name, key, thesis, side in (
            ("tracklet purity", "purity", "0.855", ">"),
            ("tracklet coverage", "coverage", "0.845", ">"),
            ("fully found, of the tracklets found", "fully_found_of_reconstructed", "0.632", ""),
            ("fully found, of the true tracklets", "fully_found", "", ">"),
            ("ghosts", "ghost_rate", "0.23", "<"),
        ):
            yield Row(
                name, thesis, listed([means[key]], ".3f"), results.verdict(key, means[key], side), "fixed"
            )
        yield Row(
            "events, hits cut by overflow", "", listed(list(metrics["overflow"].values()), "d"), "", "fixed"
        )

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        return THESIS_HARDWARE | {"latency": "345 cycles, scores only"}

    def selection(self, results: Results) -> str:
        return "unfiltered by truth; tracklets are judged on the hits that the thesis's filters keep"


class Kalman(Layout):
    reference = "classical baseline"

    def rows(self, results: Results) -> Iterator[Row]:
        metrics, (graph,) = results.metrics, results.graphs["segments"].values()
        yield Row("edges, true edges", "", listed([graph["edges"], graph["true_edges"]], "d"), "", "")
        auc = [metrics["edges"]["auc"]]
        yield Row("edge AUC", "", listed(auc, ".4f"), held(auc, results.config.targets.auc, ">"), "")
        for name, key, spec, side in (
            ("particles to find", "particles", "d", ""),
            ("tracks found", "tracks", "d", ""),
            ("efficiency", "efficiency", ".4f", ">"),
            ("found with no hit wrong or missing", "perfect", ".4f", ""),
            ("ghosts", "ghost_rate", ".4f", "<"),
            ("clones", "clone_rate", ".4f", "<"),
            ("median momentum error above 1 GeV/c", "momentum_error", ".4f", "<"),
        ):
            baseline, ours = (metrics[finder][key] for finder in ("classical", "network"))
            yield Row(
                name, listed([baseline], spec), listed([ours], spec), results.verdict(key, ours, side), ""
            )
        if fixed := metrics.get("fixed"):
            yield Row(
                "in integers: edge AUC, efficiency",
                "",
                listed([fixed["edges"]["auc"], fixed["network"]["efficiency"]], ".4f"),
                "",
                "",
            )

    def plots(self, material: Material) -> Iterator[Plot]:
        for event, hits in material.displayed_events:
            caption = "Each colour is one fitted track, with its momentum and the sign of its charge."
            figure = displays.track_display(hits, tracks_of(material.model, hits))
            yield Plot("Events", f"tracks_{event}", f"Event {event}: tracks", caption, figure)
        yield from _edge_displays(material)
        caption = (
            "A particle is found if one track holds 80% of its hits and is 80% pure. Bars span one sigma."
        )
        figure = tracks.efficiency_plot(material.results.metrics)
        yield Plot("Tracks", "efficiency", "Efficiency and momentum resolution", caption, figure)
        yield from score_plots(material)

    def note(self, results: Results) -> str:
        return (
            "The thesis finds no whole tracks. The baseline follows single hits from the target, "
            "with no network. A particle to find has a mean pz of 0.5 GeV/c or more, and hits in 24 layers."
        )


def _edge_displays(material: Material) -> Iterator[Plot]:
    model = material.model
    for event, hits in material.displayed_events:
        graphs = model.graphs(hits)
        scores = score_graphs(model, graphs, material.backend)
        passed = {n: scores[n].values >= own.balanced_threshold for n, own in model.segments.items()}
        caption = "A true edge joins two hits of one particle. Edges pass where purity equals efficiency."
        figure = displays.edge_display(hits, graphs, passed)
        yield Plot("Events", f"edges_{event}", f"Event {event}: edges", caption, figure)
