"""What a method adds to the report."""

from collections.abc import Iterator

from trackfpga.config import Design
from trackfpga.core.lazy import resolved
from trackfpga.report.material import Material, Plot, Results, Row

BACKENDS_NOTE = "The source torch is the float network, and fixed its fixed-point model."


class ReportSection:
    """A method's rows of the summary, and its plots."""

    baseline = ""
    """The heading of the column that the run stands beside, if there is one."""
    results = "scores"
    """What the firmware puts out."""

    def rows(self, results: Results) -> Iterator[Row]:
        raise NotImplementedError

    def plots(self, material: Material) -> Iterator[Plot]:
        raise NotImplementedError

    def note(self, results: Results) -> str:
        return BACKENDS_NOTE

    def selection(self, results: Results) -> str:
        """Say how far truth chose the hits."""
        data = results.config.data
        ways = [f"pT above {data.truth_min_pt:g} GeV/c"] if data.truth_min_pt else []
        ways += ["small events of {} to {} particles".format(*data.small_events)] if data.small_events else []
        if results.config.detector == "graph-files" and not ways:
            return "selected as their graphs were, perhaps by truth"
        return f"selected by truth: {', '.join(ways)}" if ways else "unfiltered by truth"


def section_of(design: Design) -> ReportSection:
    return resolved(design.spec.report)()
