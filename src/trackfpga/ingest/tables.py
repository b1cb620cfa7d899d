"""Read numeric columns from CSV and Parquet files as people save them."""

import csv
import gzip
import io
import re
import zlib
from collections.abc import Collection
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from trackfpga.errors import InputError
from trackfpga.ingest.paths import has_ending

SEPARATORS = ",;\t"
HEADER_LINES = 50
"""The header is among the first so many lines."""
NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
GROUPED_DIGITS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"


def read_numbers(
    path: Path, *, required: Collection[str], optional: Collection[str], whole: Collection[str]
) -> pd.DataFrame:
    """Return the wanted columns as float64, without blank rows. The index numbers the file's rows from 1.

    A comma or a point is the decimal mark. In the `whole` columns, 1,000 and 1.000 are refused as ambiguous.
    """
    try:
        read = _read_parquet if has_ending(path, ".parquet") else _read_csv
        cells = read(path, required, optional).dropna(how="all")
        return pd.DataFrame(
            {name: _to_numbers(column, path, name in whole) for name, column in cells.items()}, cells.index
        )
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
        reason = " ".join(str(error).split())[:160]
        raise InputError(f"{path} is cut short or malformed ({reason}). Mend it or save it again.") from error


def place_in_table(path: Path, row: int, column: str) -> str:
    return f"{path}, row {row}, column {column}"


def _read_parquet(path: Path, required: Collection[str], optional: Collection[str]) -> pd.DataFrame:
    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        header = file.schema_arrow.names
        wanted = _find_columns(path, header, required, optional)
        table = file.read([header[position] for position in wanted.values()])
    return _to_cells(table.rename_columns(list(wanted)), first_row=1)


def _read_csv(path: Path, required: Collection[str], optional: Collection[str]) -> pd.DataFrame:
    header_row, separator, header = _find_header(path, required)
    wanted = _find_columns(path, header, required, optional)
    names = [str(position) for position in wanted.values()]
    with _open(path) as stream:
        table = pyarrow.csv.read_csv(
            stream,
            # Without threads, an error gives the number of its row.
            pyarrow.csv.ReadOptions(
                skip_rows=header_row - 1, column_names=list(map(str, range(len(header)))), use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=False,
                invalid_row_handler=lambda row: "error" if row.text.strip(SEPARATORS + " ") else "skip",
            ),
            pyarrow.csv.ConvertOptions(
                include_columns=names,
                column_types=dict.fromkeys(names, pa.string()),
                null_values=[""],
                strings_can_be_null=True,
            ),
        )
    return _to_cells(table.slice(1).rename_columns(list(wanted)), first_row=header_row + 1)


def _open(path: Path) -> gzip.GzipFile | io.BufferedReader:
    return gzip.open(path) if has_ending(path, ".gz") else path.open("rb")


def _find_header(path: Path, required: Collection[str]) -> tuple[int, str, list[str]]:
    """Return the row, separator and cells of the line that names most of the required columns."""
    with io.TextIOWrapper(_open(path), encoding="utf-8-sig", errors="replace") as text:
        lines = list(islice(text, HEADER_LINES)) or [""]
    readings = [
        (row, separator, next(csv.reader([line], delimiter=separator)))
        for row, line in enumerate(lines, start=1)
        for separator in SEPARATORS
    ]
    return max(readings, key=lambda reading: len(set(required) & set(map(_plain_name, reading[2]))))


def _plain_name(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.strip().lower())


def _find_columns(
    path: Path, header: list[str], required: Collection[str], optional: Collection[str]
) -> dict[str, int]:
    """Return the position of each wanted column that the header has."""
    names = [_plain_name(title) for title in header]
    if missing := [name for name in required if name not in names]:
        form = " A CSV file must be UTF-8, with commas, semicolons or tabs." * (len(missing) == len(required))
        raise InputError(
            f"{path} has no column {', '.join(missing)}. Its header must name {', '.join(required)}.{form}"
        )
    wanted = {name: names.index(name) for name in (*required, *optional) if name in names}
    if repeated := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"{path} has more than one column {repeated[0]}. Rename or remove all but one.")
    return wanted


def _to_cells(table: pa.Table, first_row: int) -> pd.DataFrame:
    cells = table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True)
    return cells.set_axis(pd.RangeIndex(first_row, first_row + len(cells)))


def _to_numbers(column: pd.Series, path: Path, whole: bool) -> np.ndarray:
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(np.float64).to_numpy()
    text = pc.utf8_trim_whitespace(pa.array(column).cast(pa.string()).fill_null(""))

    def refuse(bad: pa.Array, complaint: str) -> None:
        if (row := pc.index(bad, True).as_py()) >= 0:
            place = place_in_table(path, column.index[row], str(column.name))
            raise InputError(f"{place}: {text[row].as_py()[:40]!r} {complaint}")

    refuse(
        pc.invert(pc.match_substring_regex(text, NUMBER)), "is not a number. Correct it or remove the row."
    )
    if whole:
        ambiguous = pc.match_substring_regex(text, GROUPED_DIGITS)
        refuse(ambiguous, "may have a thousands mark or a decimal mark. Write ids with digits alone.")
    return pc.replace_substring(text, ",", ".").cast(pa.float64()).to_numpy(zero_copy_only=False)
