"""A run's results, for people to read."""

from trackfpga.report.material import Material, Results
from trackfpga.report.page import write_page
from trackfpga.report.plots.canvas import save_figure
from trackfpga.report.plots.studies import front_plot, scan_plot
from trackfpga.report.studies import study_table
from trackfpga.report.summary import summary_table
from trackfpga.report.tables import cores_table, fit_table, graphs_table

__all__ = [
    "Material",
    "Results",
    "cores_table",
    "fit_table",
    "front_plot",
    "graphs_table",
    "save_figure",
    "scan_plot",
    "study_table",
    "summary_table",
    "write_page",
]
