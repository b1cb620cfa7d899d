"""Read hits from PandaRoot files and from tables, and write tables."""

from trackfpga.ingest.hits import describe, iter_hits, read_hits
from trackfpga.ingest.paths import input_files
from trackfpga.ingest.writing import refuse_overwriting, table_writer, write_table

__all__ = [
    "describe",
    "input_files",
    "iter_hits",
    "read_hits",
    "refuse_overwriting",
    "table_writer",
    "write_table",
]
