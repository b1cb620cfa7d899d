"""Read numeric columns from CSV and Parquet files as people save them."""

import csv
import io
import re
import zlib
from collections.abc import Collection, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet

from trackfpga.core import limits
from trackfpga.core.errors import InputError
from trackfpga.core.files import has_ending, open_unpacked

TABLE_ENDINGS = (".csv", ".csv.gz", ".tsv", ".parquet")
SEPARATORS = ",;\t"
HEADER_LINES, HEADER_CHARACTERS = 50, 1 << 17
"""The header is among the first so many lines."""
ROWS_PER_BATCH, CHARACTERS_PER_BATCH = 1 << 16, 1 << 21
NUMBER = r"^[+-]?(\d+[.,]?\d*|[.,]\d+)([eE][+-]?\d+)?$"
GROUPED_DIGITS = r"^[+-]?[1-9]\d{0,2}[.,]\d{3}$"
INTEGER = r"^[+-]?(\d{1,18}|[1-8]\d{18}|9[01]\d{17})([.,]0*)?$"
BLANKS = [*(" " * count for count in range(17)), "\t", " \t", "\t ", " \t ", "\xa0"]
ROUNDED_FROM = 1e11
"""Spreadsheets write longer numbers with an exponent, and drop their last digits."""


def read_numbers(
    path: Path,
    *,
    required: Collection[str],
    optional: Collection[str] = (),
    integers: Collection[str] = (),
    text: Collection[str] = (),
    extras: Collection[str] = (),
    unsigned: Collection[str] = (),
) -> pd.DataFrame:
    """Return the wanted columns, without blank rows. The index numbers the file's rows from 1.

    A comma or a point is the decimal mark. `integers` are int64 where all their cells are integers,
    so that long ids stay exact; in them, 1,000 and 1.000 are refused as ambiguous. The rest are float64.
    `extras` are optional too, and refuse nothing: a cell that is no finite number reads as 0.
    `unsigned` are integers of up to 64 bits, which int64 keeps bit for bit.
    """
    with _reading(path):
        read = _read_parquet if has_ending(path, ".parquet") else _read_csv
        cells = read(path, required, (*optional, *extras))
        long_ids = {name: _as_signed(cells[name]) for name in unsigned if name in cells}
        return _numbers(cells.assign(**long_ids) if long_ids else cells, path, integers, text, extras)


def iter_numbers(
    path: Path,
    *,
    required: Collection[str],
    optional: Collection[str] = (),
    integers: Collection[str] = (),
    extras: Collection[str] = (),
    sparse: Collection[str] = (),
) -> Iterator[pd.DataFrame]:
    """Yield the rows of `read_numbers` in batches, from a file of any length. Single precision stays so.

    In the `sparse` columns an empty cell reads as NaN.
    """
    with _reading(path):
        read = _parquet_batches if has_ending(path, ".parquet") else _csv_batches
        for cells in read(path, required, (*optional, *extras)):
            single = [name for name, column in cells.items() if column.dtype == pd.ArrowDtype(pa.float32())]
            numbers = _numbers(cells, path, integers, (), extras, sparse)
            yield numbers.astype(dict.fromkeys(single, np.float32))


def _numbers(
    cells: pd.DataFrame,
    path: Path,
    integers: Collection[str],
    text: Collection[str],
    extras: Collection[str],
    sparse: Collection[str] = (),
) -> pd.DataFrame:
    cells = cells.dropna(how="all", subset=cells.columns.difference(list(extras)))
    columns: dict[Any, Any] = {}
    for name, column in cells.items():
        if name in text:
            columns[name] = column.astype("string").fillna("").astype(str)
        elif name in extras:
            columns[name] = _numbers_or_zeros(column)
        elif name in sparse and column.hasnans:
            given = column.dropna()
            columns[name] = pd.Series(_to_numbers(given, path, name in integers), given.index)
        else:
            columns[name] = _to_numbers(column, path, name in integers)
    return pd.DataFrame(columns, cells.index)


def column_names(path: Path, known: Collection[str]) -> set[str]:
    """Return the names in the header, which is the line that has most of the `known` ones."""
    with _reading(path):
        if not has_ending(path, ".parquet"):
            return set(map(plain_name, _find_header(path, known)[2]))
        with path.open("rb") as stream:
            return set(map(plain_name, pyarrow.parquet.read_schema(stream).names))


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, EOFError, zlib.error, csv.Error, pa.ArrowException) as error:
        reason = " ".join(str(error).split())[:160]
        raise InputError(f"{path} is cut short or malformed ({reason}). Mend it or save it again.") from error


def place_in_table(path: Path, row: int, column: str) -> str:
    return f"{path}, row {row}, column {column}"


def _read_parquet(path: Path, required: Collection[str], optional: Collection[str]) -> pd.DataFrame:
    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream)
        if file.metadata.num_rows > limits.TABLE_ROWS:
            raise InputError(f"{path} has over {limits.TABLE_ROWS:,} rows, the limit for a table. Split it.")
        header = file.schema_arrow.names
        wanted = _find_columns(path, header, required, optional)
        table = file.read([header[position] for position in wanted.values()])
    return _to_cells(table.rename_columns(list(wanted)), 1 + np.arange(len(table)))


def _parquet_batches(
    path: Path, required: Collection[str], optional: Collection[str]
) -> Iterator[pd.DataFrame]:
    with path.open("rb") as stream:
        file = pyarrow.parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
        header = file.schema_arrow.names
        wanted = _find_columns(path, header, required, optional)
        names = [header[position] for position in wanted.values()]
        row = 1
        for batch in file.iter_batches(ROWS_PER_BATCH, columns=names, use_threads=False):
            table = pa.Table.from_batches([batch]).select(names)
            yield _to_cells(table.rename_columns(list(wanted)), row + np.arange(len(table)))
            row += len(table)


def _read_csv(path: Path, required: Collection[str], optional: Collection[str]) -> pd.DataFrame:
    with open_unpacked(path) as stream:
        limited = limits.Limited(stream, limits.TABLE_BYTES, path, "a table")
        header = _find_header(path, required)
        return _parse_csv(limited, header, _find_columns(path, header[2], required, optional))


def _csv_batches(path: Path, required: Collection[str], optional: Collection[str]) -> Iterator[pd.DataFrame]:
    header_row, separator, titles = _find_header(path, required)
    wanted = _find_columns(path, titles, required, optional)
    rows_before = header_row - 1

    def in_the_file(row: re.Match) -> str:
        return str(int(row[0]) + rows_before)

    with io.TextIOWrapper(open_unpacked(path), encoding="utf-8-sig", errors="replace") as text:
        title_line = [text.readline() for _ in range(header_row)][-1]
        while lines := text.read(CHARACTERS_PER_BATCH) + text.readline(HEADER_CHARACTERS):
            try:
                cells = _parse_csv(io.BytesIO((title_line + lines).encode()), (1, separator, titles), wanted)
            except pa.ArrowInvalid as error:
                raise pa.ArrowInvalid(re.sub(r"(?<=Row #)\d+", in_the_file, str(error))) from error
            yield cells.set_axis(cells.index + rows_before)
            rows_before += lines.count("\n")


def _parse_csv(stream: Any, found: tuple[int, str, list[str]], wanted: dict[str, int]) -> pd.DataFrame:
    """`found` is the result of `_find_header`."""
    header_row, separator, header = found
    names = [str(position) for position in wanted.values()]
    skipped: list[int] = []

    def skip_if_blank(row: pyarrow.csv.InvalidRow) -> str:
        skipped.append(row.number)
        return "error" if row.number > header_row and row.text.strip(SEPARATORS + ' "') else "skip"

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
            invalid_row_handler=skip_if_blank,
        ),
        pyarrow.csv.ConvertOptions(
            include_columns=names,
            column_types=dict.fromkeys(names, pa.string()),
            null_values=BLANKS,
            strings_can_be_null=True,
        ),
    )
    rows = np.setdiff1d(header_row + np.arange(len(table) + len(skipped)), skipped, assume_unique=True)
    return _to_cells(table.rename_columns(list(wanted)), rows).loc[header_row + 1 :]


def _find_header(path: Path, required: Collection[str]) -> tuple[int, str, list[str]]:
    """Return the row, separator and cells of the line that names most of the required columns."""
    with io.TextIOWrapper(open_unpacked(path), encoding="utf-8-sig", errors="replace") as text:
        lines = text.read(HEADER_CHARACTERS).split("\n")[:HEADER_LINES]
    words = {name.partition("_")[0] for name in required}
    readings = [
        (row, separator, next(csv.reader([line], delimiter=separator)))
        for row, line in enumerate(lines, start=1)
        if row == 1 or any(word in line.lower() for word in words)  # to split every line takes long
        for separator in SEPARATORS
    ]
    row, separator, cells = max(readings, key=lambda own: len(set(required) & set(map(plain_name, own[2]))))
    below = lines[row] if row < len(lines) else ""
    if len(next(csv.reader([below], delimiter=separator))) == len(cells) + 1:
        if below.endswith(separator):
            cells.append("")
        elif re.match(rf'"\d+"{separator}', below):  # R gives its index no title
            cells.insert(0, "")
    return row, separator, cells


def plain_name(title: str) -> str:
    return re.sub(r"[\s-]+", "_", title.strip().strip('# "').lower())  # NumPy starts a header with #


def _find_columns(
    path: Path, header: list[str], required: Collection[str], optional: Collection[str]
) -> dict[str, int]:
    """Return the position of each wanted column that the header has."""
    names = [plain_name(title) for title in header]
    if missing := [name for name in required if name not in names]:
        form = " A CSV file must be UTF-8, with commas, semicolons or tabs." * (len(missing) == len(required))
        raise InputError(
            f"{path} has no column {', '.join(missing)}. Its header must name {', '.join(required)}.{form}"
        )
    wanted = {name: names.index(name) for name in (*required, *optional) if name in names}
    if repeated := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"{path} has more than one column {repeated[0]}. Rename or remove all but one.")
    return wanted


def _to_cells(table: pa.Table, rows: np.ndarray) -> pd.DataFrame:
    return table.to_pandas(types_mapper=pd.ArrowDtype, ignore_metadata=True).set_axis(rows)


def _as_signed(column: pd.Series) -> pd.Series:
    """Anything but unsigned integers stays, to be read or refused as any id is."""
    cells = pa.array(column)
    if not pd.api.types.is_float_dtype(column):
        with suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.uint64()).cast(pa.int64(), safe=False)
    return pd.Series(pd.arrays.ArrowExtensionArray(cells), column.index)


def _numbers_or_zeros(column: pd.Series) -> np.ndarray:
    cells = pa.array(column)
    if not pd.api.types.is_numeric_dtype(column):
        text = pc.utf8_trim_whitespace(cells.cast(pa.string()))
        cells = pc.if_else(pc.match_substring_regex(text, NUMBER), pc.replace_substring(text, ",", "."), "0")
    numbers = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    return np.nan_to_num(numbers, posinf=0, neginf=0)


def _plain_numbers(text: pa.Array, integer: bool) -> np.ndarray | None:
    """Return numbers as programs write them, which need no pattern. That is several times faster."""
    if integer and not pc.all(pc.ascii_is_decimal(text)).as_py():
        return None
    try:
        numbers = text.cast(pa.int64() if integer else pa.float64()).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return numbers if np.isfinite(numbers).all() else None


def _to_numbers(column: pd.Series, path: Path, integer: bool) -> np.ndarray:
    if integer and pd.api.types.is_integer_dtype(column) and not column.hasnans:
        return pa.array(column).cast(pa.int64()).to_numpy(zero_copy_only=False)
    if integer and pd.api.types.is_float_dtype(column):  # their precision tells whether ids are distinct
        return pa.array(column).to_numpy(zero_copy_only=False)
    if pd.api.types.is_numeric_dtype(column):
        return column.astype(np.float64).to_numpy()
    text = pc.utf8_trim_whitespace(pa.array(column).cast(pa.string()).fill_null(""))
    if (plain := _plain_numbers(text, integer)) is not None:
        return plain

    def refuse(bad: pa.Array, complaint: str) -> None:
        if (row := pc.index(bad, True).as_py()) >= 0:
            place = place_in_table(path, column.index[row], str(column.name))
            raise InputError(f"{place}: {text[row].as_py()[:40]!r} {complaint}")

    refuse(
        pc.invert(pc.match_substring_regex(text, NUMBER)), "is not a number. Correct it or remove the row."
    )
    if integer:
        ambiguous = pc.match_substring_regex(text, GROUPED_DIGITS)
        refuse(ambiguous, "may have a thousands mark or a decimal mark. Write ids with digits alone.")
        if pc.all(pc.match_substring_regex(text, INTEGER), min_count=0).as_py():
            digits = pc.replace_substring_regex(text, r"^\+|[.,]0*$", "")
            return digits.cast(pa.int64()).to_numpy(zero_copy_only=False)
    numbers = pc.replace_substring(text, ",", ".").cast(pa.float64())
    if integer:
        large = pc.greater_equal(pc.abs(numbers), ROUNDED_FROM)
        rounded = pc.and_(large, pc.match_substring(text, "e", ignore_case=True))
        refuse(rounded, "is an id that has lost digits. Save it with all of them, as text in a spreadsheet.")
    return numbers.to_numpy(zero_copy_only=False)
