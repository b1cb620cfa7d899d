"""From the files that a user names to hit tables, whatever the detector."""

from trackfpga.inputs.hits import describe, iter_hits, read_hits
from trackfpga.inputs.paths import Inputs, input_files, refuse_overwriting
from trackfpga.inputs.selection import select_by_truth

__all__ = [
    "Inputs",
    "describe",
    "input_files",
    "iter_hits",
    "read_hits",
    "refuse_overwriting",
    "select_by_truth",
]
