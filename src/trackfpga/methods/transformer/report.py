"""A transformer's section of the report, beside the papers."""

from collections.abc import Iterator, Mapping

from trackfpga.methods.sections import (
    ARITHMETIC,
    OTHER_EVENTS,
    capacity_rows,
    loss_plots,
    plain_row,
    track_displays,
)
from trackfpga.report.material import Material, Plot, Results, Row, listed, verdict_on
from trackfpga.report.section import BACKENDS_NOTE, ReportSection

PUBLISHED = {"regression": ("0.97", "0.70 at 8 bits"), "classes": ("0.93", "")}


class TransformerSection(ReportSection):
    reference = "the papers"
    results = "bytes"

    def rows(self, results: Results) -> Iterator[Row]:
        config = results.config
        metrics = results.metrics
        sample = config.detector, config.redvid.shape, config.redvid.tracks
        comparable = sample == ("redvid", "linear", (10, 50))
        published = PUBLISHED[config.transformer.head]
        limits = config.targets.fit_accuracy, config.targets.integer_fit_accuracy
        for (backend, name), paper, limit in zip(ARITHMETIC.items(), published, limits, strict=True):
            if backend in metrics:
                ours = [metrics[backend]["tracks"]["fit_accuracy"]]
                verdict = verdict_on(ours, [limit], ">")
                yield Row(f"FitAccuracy, {name}", paper * comparable, listed(ours, ".4f"), verdict, backend)
        if alone := metrics["torch"].get("hit_by_hit"):
            ours = [alone["fit_accuracy"]]
            yield plain_row("FitAccuracy, each hit in its likeliest class", ours, ".4f", "torch")
        raw = [metrics["raw_directions"]["tracks"]["fit_accuracy"]]
        yield plain_row("FitAccuracy of the hits' own directions", raw, ".4f", "no network")
        if errors := metrics["torch"].get("median_errors"):
            yield plain_row(f"median error of {', '.join(errors)}", list(errors.values()), ".4f", "torch")
        yield from capacity_rows(results)

    def plots(self, material: Material) -> Iterator[Plot]:
        yield from track_displays(material)
        yield from loss_plots(material)

    def note(self, results: Results) -> str:
        return f"{BACKENDS_NOTE} {OTHER_EVENTS} Our generator is not REDVID, so scores do not compare."

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        return {"memory": "76%"}
