"""A run's results, for people to read."""

from trackfpga.report.summary import Results, summary_table
from trackfpga.report.tables import cores_table, graphs_table

__all__ = ["Results", "cores_table", "graphs_table", "summary_table"]
