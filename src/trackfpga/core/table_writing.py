"""Write tables, whole or in pieces."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from trackfpga.core.errors import InputError
from trackfpga.core.files import atomic_file, has_ending, is_pipe


def write_table(table: pd.DataFrame, path: Path) -> None:
    with table_writer(path) as write:
        write(table)


@contextmanager
def table_writer(path: Path, tree: str | None = None) -> Iterator[Callable[[pd.DataFrame], None]]:
    """Yield a function that appends rows, with every digit. The file appears if the block succeeds.

    It is CSV, CSV.gz or Parquet, as its name ends. Given the name of a `tree`, it may be ROOT too.
    A pipe with another name, such as /dev/stdout, gets CSV.
    """
    *endings, last = [".csv", ".csv.gz", *([".root"] if tree else []), ".parquet"]
    if not (has_ending(path, *endings, last) or is_pipe(path)):
        raise InputError(f"{path} has an unknown ending. End the name in {', '.join(endings)} or {last}.")
    writer: Any = None
    schema = None

    def write(rows: pd.DataFrame) -> None:
        nonlocal writer, schema
        # The shortest text of a float32 would read back as another float64.
        single = rows.select_dtypes("float32").columns
        exact = rows.astype(dict.fromkeys(single, "float64")) if len(single) else rows
        # The CSV writer does not check a table against its schema.
        table = pa.Table.from_pandas(exact, schema, preserve_index=False, nthreads=1)
        schema = table.schema
        writer = writer or stack.enter_context(_open_writer(path, file, table.schema, tree))
        writer.write_table(table)

    try:
        with ExitStack() as stack:
            file: Any = stack.enter_context(stack.enter_context(atomic_file(path)).open("w+b"))
            if has_ending(path, ".gz"):
                file = stack.enter_context(pa.CompressedOutputStream(file, "gzip"))
            yield write
    except BrokenPipeError:
        raise  # The reader has seen enough, as `head` does.
    except OSError as error:
        other = error.filename
        if other and path.name not in str(other) and Path(other) not in path.parents:
            raise  # about a file that the caller's block reads
        raise InputError(f"Cannot write {path}: {error.strerror or error}. Choose another place.") from error


def _open_writer(path: Path, file: Any, schema: pa.Schema, tree: str | None) -> Any:
    if has_ending(path, ".root"):
        return _root_writer(file, schema, tree)
    if has_ending(path, ".parquet"):
        return pyarrow.parquet.ParquetWriter(file, schema)
    options = pyarrow.csv.WriteOptions(quoting_header="none", batch_size=1 << 14)
    return pyarrow.csv.CSVWriter(file, schema, write_options=options)


@contextmanager
def _root_writer(file: Any, schema: pa.Schema, name: str | None) -> Iterator[SimpleNamespace]:
    """A flat TTree, with an entry a row."""
    import uproot  # slow to import

    with uproot.recreate(file) as root:
        tree = root.mktree(name, {field.name: field.type.to_pandas_dtype() for field in schema})

        def write_table(table: pa.Table) -> None:
            if len(table):
                tree.extend({column: table[column].to_numpy() for column in schema.names})

        yield SimpleNamespace(write_table=write_table)
