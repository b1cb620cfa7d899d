"""The trigger's section of the report."""

from collections.abc import Iterator

from trackfpga.config import Design
from trackfpga.methods.interaction.report import TrackletsSection
from trackfpga.methods.sections import auc_rows, lost_rows
from trackfpga.report.material import Results, Row


class TriggerSection(TrackletsSection):
    results = "hits"

    def rows(self, results: Results) -> Iterator[Row]:
        yield from auc_rows(results, "edge")
        yield from self.tracklet_rows(results)
        yield from lost_rows(results.metrics["overflow"])

    def linking(self, design: Design) -> str:
        return "on the chip"

    def selection(self, results: Results) -> str:
        return "unfiltered by truth; tracklets are evaluated on the hits that the truth filters keep"
