"""A transformer's section of the report, beside the papers."""

from collections.abc import Iterator, Mapping

from trackfpga.methods.sections import OTHER_EVENTS, loss_plots, plain_row, track_displays
from trackfpga.report.material import Material, Plot, Results, Row, held, listed
from trackfpga.report.section import BACKENDS_NOTE, ReportSection


class TransformerSection(ReportSection):
    reference = "the papers"
    results = "bytes"

    def rows(self, results: Results) -> Iterator[Row]:
        config = results.config
        metrics = results.metrics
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
            yield plain_row(
                "FitAccuracy, each hit in its likeliest class", [alone["fit_accuracy"]], ".4f", "torch"
            )
        raw = [metrics["raw_directions"]["tracks"]["fit_accuracy"]]
        yield plain_row("FitAccuracy of the hits' own directions", raw, ".4f", "no network")
        if errors := metrics["torch"].get("median_errors"):
            yield plain_row(f"median error of {', '.join(errors)}", list(errors.values()), ".4f", "torch")
        if fixed := metrics.get("fixed"):
            yield plain_row(
                "events, hits beyond capacity", list(fixed["beyond_capacity"].values()), "d", "fixed"
            )

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from track_displays(material)
        yield from loss_plots(material)

    def note(self, results: Results) -> str:
        return f"{BACKENDS_NOTE} {OTHER_EVENTS} Our generator is not REDVID, so scores do not compare."

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        return {"memory": "76%"}
