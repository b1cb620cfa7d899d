"""The trigger's section of the report, beside the thesis."""

from collections.abc import Iterator, Mapping

from trackfpga.config import Design
from trackfpga.methods.interaction.report import THESIS_HARDWARE, TrackletsSection
from trackfpga.methods.sections import ARITHMETIC, plain_row
from trackfpga.report.material import Results, Row, listed


class TriggerSection(TrackletsSection):
    results = "hits"

    def rows(self, results: Results) -> Iterator[Row]:
        metrics = results.metrics
        for backend, name in ARITHMETIC.items():
            yield plain_row(f"edge AUC, {name}", [metrics[backend]["edges"]["auc"]], ".4f", backend)
        means = metrics["fixed"]["mean"]["tracklets"]
        for name, key, thesis, side in (
            ("tracklet purity", "purity", "0.855", ">"),
            ("tracklet coverage", "coverage", "0.845", ">"),
            ("fully found, of the tracklets found", "fully_found_of_reconstructed", "0.632", ""),
            ("fully found, of the true tracklets", "fully_found", "", ">"),
            ("ghosts", "ghost_rate", "0.23", "<"),
        ):
            verdict = results.verdict(key, means[key], side)
            yield Row(name, thesis, listed([means[key]], ".3f"), verdict, "fixed")
        yield plain_row("events, hits cut by overflow", list(metrics["overflow"].values()), "d", "fixed")

    def linking(self, design: Design) -> str:
        return "on the chip"

    def published_hardware(self, results: Results) -> Mapping[str, str]:
        return THESIS_HARDWARE | {"latency": "345 cycles, scores only"}

    def selection(self, results: Results) -> str:
        return "unfiltered by truth; tracklets are evaluated on the hits that the thesis's filters keep"
