"""Write tables, whole or in pieces."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from trackfpga.core.errors import InputError
from trackfpga.core.files import has_ending, whole_file


def write_table(table: pd.DataFrame, path: Path) -> None:
    with table_writer(path) as write:
        write(table)


@contextmanager
def table_writer(path: Path) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that appends rows, with every digit. The file appears if the block succeeds.

    It is CSV, CSV.gz or Parquet, as its name ends.
    """
    if not has_ending(path, ".csv", ".csv.gz", ".parquet"):
        raise InputError(f"{path} has an unknown ending. End the name in .csv, .csv.gz or .parquet.")
    writer: Any = None
    schema = None

    def write(rows: pd.DataFrame) -> None:
        nonlocal writer, schema
        # The shortest text of a float32 would read back as another float64.
        exact = rows.astype(dict.fromkeys(rows.select_dtypes("float32"), "float64"))
        # The CSV writer does not check a table against its schema.
        table = pa.Table.from_pandas(exact, schema, preserve_index=False)
        schema = table.schema
        writer = writer or stack.enter_context(_open_writer(path, file, table.schema))
        writer.write_table(table)

    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(stack.enter_context(whole_file(path)).open("wb"))
            if has_ending(path, ".gz"):
                file = stack.enter_context(pa.CompressedOutputStream(file, "gzip"))
            yield write
    except OSError as error:
        if (
            error.filename
            and path.name not in str(error.filename)
            and Path(error.filename) not in path.parents
        ):
            raise  # about a file that the caller's block reads
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


def _open_writer(path: Path, file: Any, schema: pa.Schema) -> Any:
    if has_ending(path, ".parquet"):
        return pyarrow.parquet.ParquetWriter(file, schema)
    return pyarrow.csv.CSVWriter(file, schema, write_options=pyarrow.csv.WriteOptions(quoting_header="none"))
