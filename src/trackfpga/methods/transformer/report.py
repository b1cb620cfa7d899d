"""The reports of the methods that put hits on whole tracks, with no fit."""

from collections.abc import Iterator, Mapping

from trackfpga.methods import method_of
from trackfpga.methods.sections import BACKENDS_NOTE, Layout, loss_plots, score_plots
from trackfpga.report.material import Material, Plot, Results, Row, held, listed
from trackfpga.report.plots import displays

OTHER_EVENTS = "The published figures come from other events."


class Edges(Layout):
    reference = "the slides"

    def rows(self, results: Results) -> Iterator[Row]:
        (graph,), on_trackml = results.graphs["segments"].values(), results.config.detector == "trackml"
        yield _plain(
            "graphs, nodes, edges", [graph[key] for key in ("graphs", "nodes", "edges")], ",d", "graphs"
        )
        yield _plain("graph purity, efficiency", [graph["purity"], graph["efficiency"]], ".3f", "graphs")
        yield _plain(
            "true edges for each hit", [graph["true_edges"] / results.graphs["hits"]], ".3f", "graphs"
        )
        yield from _auc_rows(results, "edge", "0.983" * on_trackml)
        if fixed := results.metrics.get("fixed"):
            yield _plain(
                "graphs, hits, edges beyond capacity", list(fixed["beyond_capacity"].values()), "d", "fixed"
            )
        yield _track_row(results, "double-majority efficiency", "", "efficiency", ">")
        yield _track_row(results, "tracks with no double majority", "", "ghost_rate", "<")
        yield _track_row(results, "TrackML score", "", "trackml_score", ">")

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from _displays(material)
        yield from score_plots(material)

    def note(self, results: Results) -> str:
        return f"{BACKENDS_NOTE} Tracks are judged on the hits that are nodes of a graph."

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        return {"latency": "under 200 cycles of 5 ns"} if results.config.detector == "trackml" else {}


class Triplets(Layout):
    reference = "TrackNN"

    def rows(self, results: Results) -> Iterator[Row]:
        (graph,), fewer = results.graphs["segments"].values(), results.metrics["times_fewer"]
        yield _plain("candidates an event", [graph["edges"] / results.graphs["events"]], ",.0f", "search")
        yield _plain(
            "times fewer than all with these gaps, with the paper's", list(fewer.values()), ",.0f", "search"
        )
        yield _plain("true triplets kept", [graph["efficiency"]], ".4f", "search")
        kept = list(results.metrics["true_kept"].values())
        yield _plain("true triplets among all with these gaps, with the paper's", kept, ".4f", "truth")
        yield from _auc_rows(results, "triplet", "")
        yield _track_row(results, "efficiency", "0.92", "efficiency", ">")
        yield _track_row(results, "efficiency for long tracks", "", "long_efficiency", ">")
        yield _track_row(results, "ghosts", "purity 0.97", "ghost_rate", "<")
        yield _track_row(results, "clones", "", "clone_rate", "<")

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from _displays(material)
        yield from score_plots(material, "triplet")

    def note(self, results: Results) -> str:
        return f"{BACKENDS_NOTE} {OTHER_EVENTS}"


class Transformer(Layout):
    reference, results = "the papers", "bytes"

    def rows(self, results: Results) -> Iterator[Row]:
        config, metrics = results.config, results.metrics
        comparable = (
            config.detector == "redvid"
            and config.redvid.shape == "linear"
            and config.redvid.tracks == (10, 50)
        )
        published = {"regression": ("0.97", "0.70 at 8 bits"), "classes": ("0.93", "")}[
            config.transformer.head
        ]
        limits = config.targets.fit_accuracy, config.targets.integer_fit_accuracy
        for backend, name, paper, limit in zip(
            ("torch", "fixed"), ("float", "integer"), published, limits, strict=True
        ):
            if backend in metrics:
                ours = [metrics[backend]["tracks"]["fit_accuracy"]]
                yield Row(
                    f"FitAccuracy, {name}",
                    paper * comparable,
                    listed(ours, ".4f"),
                    held(ours, [limit], ">"),
                    backend,
                )
        if alone := metrics["torch"].get("hit_by_hit"):
            yield _plain(
                "FitAccuracy, each hit in its likeliest class", [alone["fit_accuracy"]], ".4f", "torch"
            )
        raw = [metrics["raw_directions"]["tracks"]["fit_accuracy"]]
        yield _plain("FitAccuracy of the hits' own directions", raw, ".4f", "no network")
        if errors := metrics["torch"].get("median_errors"):
            yield _plain(f"median error of {', '.join(errors)}", list(errors.values()), ".4f", "torch")
        if fixed := metrics.get("fixed"):
            yield _plain(
                "events, hits beyond capacity", list(fixed["beyond_capacity"].values()), "d", "fixed"
            )

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from _displays(material)
        yield from loss_plots(material)

    def note(self, results: Results) -> str:
        return f"{BACKENDS_NOTE} {OTHER_EVENTS} Our generator is not REDVID, so scores do not compare."

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        return {"memory": "76%"}


def _plain(name: str, values: list[float], spec: str, source: str) -> Row:
    return Row(name, "", listed(values, spec), "", source)


def _auc_rows(results: Results, item: str, published: str) -> Iterator[Row]:
    metrics, targets = results.metrics, results.config.targets
    for backend, name in (("torch", "float"), ("fixed", "integer")):
        if backend in metrics:
            auc = [metrics[backend]["edges"]["auc"]]
            yield Row(
                f"{item} AUC, {name}", published, listed(auc, ".4f"), held(auc, targets.auc, ">"), backend
            )
    if gap := metrics.get("quantization"):
        gaps = [gap["auc_loss"], gap["score_difference"]]
        verdict = held(gaps, [targets.auc_loss, targets.score_difference], "<<")
        yield Row("AUC lost in integers, mean score difference", "", listed(gaps, "z.4f"), verdict, "")


def _track_row(results: Results, name: str, published: str, key: str, side: str) -> Row:
    backend = "fixed" if "fixed" in results.metrics else "torch"
    ours = results.metrics[backend]["tracks"][key]
    return Row(name, published, listed([ours], ".4f"), results.verdict(key, ours, side), backend)


def _displays(material: Material) -> Iterator[Plot]:
    model = material.model
    for event, hits in material.displayed_events:
        if views := model.detector.views(hits):
            track_id = (
                method_of(model.design).track(model, hits, material.backend).tables[0].track_id.to_numpy()
            )
            caption = "Each line joins the hits of one track that was found."
            figure = displays.hit_display(views, [track_id] * len(views))
            yield Plot("Events", f"tracks_{event}", f"Event {event}: tracks", caption, figure)
