"""Parsers of the detectors' files and of tables, and a writer of tables."""

from trackfpga.ingest.writing import table_writer, write_table

__all__ = ["table_writer", "write_table"]
