import numpy as np
import pandas as pd
import pytest

from trackfpga import read_hits
from trackfpga.config import Simulation
from trackfpga.core.errors import InputError
from trackfpga.core.table_writing import write_table
from trackfpga.detectors.panda.simulator import simulate_hits

CLEAN = """event_id,hit_id,x,z,layer_id,iso
4,0,65.9025,294.895,1,0.1
4,1,4.517813,299.39,3,0.2
1000,0,66.4075,295.769686,2,0.3
"""


@pytest.fixture(scope="module")
def hits():
    return simulate_hits(Simulation(events=20, noise=0.5), 1).loc[:, :"pz"]


def read_text(folder, text, name="hits.csv", encoding="utf-8"):
    (folder / name).write_bytes(text.encode(encoding))
    return read_hits(folder / name)


@pytest.mark.parametrize("name", ["hits.csv", "hits.csv.gz", "hits.parquet", "HITS.CSV.GZ"])
def test_a_written_table_reads_back_in_every_digit(hits, tmp_path, name):
    write_table(hits.sample(frac=1, random_state=0), tmp_path / name)
    pd.testing.assert_frame_equal(read_hits(tmp_path / name), hits, check_exact=True)


def test_single_precision_is_written_exactly(tmp_path):
    write_table(pd.DataFrame({"score": np.float32([0.1])}), tmp_path / "scores.csv")
    assert (tmp_path / "scores.csv").read_text() == "score\n0.10000000149011612\n"


@pytest.mark.parametrize(("name", "message"), [("a.xlsx", "unknown ending"), ("file/a.csv", "Cannot write")])
def test_an_output_that_cannot_be_written_is_refused(hits, tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        write_table(hits, tmp_path / name)


def test_the_geometry_supplies_what_a_table_leaves_out(hits, tmp_path):
    hits.set_index("event_id")[["x", "z", "layer_id", "iso"]].to_parquet(tmp_path / "hits.parquet")
    # Only a skewed short tube shows by its x whether it is above or below the beam.
    expected = hits.loc[:, :"iso"].assign(y=hits.y * hits.skewed)
    assert expected.y.nunique() > 5
    pd.testing.assert_frame_equal(read_hits(tmp_path / "hits.parquet"), expected, check_exact=True)


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


AS_PEOPLE_SAVE_IT = {
    "crlf": CLEAN.replace("\n", "\r\n"),
    "byte-order mark": "\ufeff" + CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "semicolons and decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "quoted decimal commas": each_line(lambda line: '"' + line.replace(",", '","').replace(".", ",") + '"'),
    "spaces": CLEAN.replace(",", " , "),
    "header case": CLEAN.upper().replace("_", " "),
    "index and extra columns": each_line(lambda line: f",{line},größe"),
    "reordered columns": each_line(lambda line: ",".join(line.split(",")[::-1])),
    "blank rows": each_line(lambda line: f"{line}\n\n,,,,,\n , , , , , \n  "),
    "title": "Run 7; x, z in cm\n\n" + CLEAN,
    "NumPy's header": "# " + CLEAN,
    "R's index": CLEAN.replace("\n4", '\n"1",4').replace("\n1000", '\n"3",1000'),
    "a comma after each row": CLEAN.replace("\n", ",\n").replace("iso,", "iso"),
    "ids as floats": CLEAN.replace("4,", "4.0,").replace("1000,", "1e3,"),
    "no last newline": CLEAN.rstrip(),
}


@pytest.mark.parametrize("form", AS_PEOPLE_SAVE_IT)
def test_tables_as_people_save_them_read_like_clean_ones(tmp_path, form):
    read = read_text(tmp_path, AS_PEOPLE_SAVE_IT[form])
    assert read.x.tolist() == [65.9025, 4.517813, 66.4075]
    pd.testing.assert_frame_equal(read, read_text(tmp_path, CLEAN), check_exact=True)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (",iso", ",radius", "has no column iso"),
        ("hit_id", "X", "more than one column x"),
        ("0.2", "NaN", "row 3, column iso: 'NaN' is not a number"),
        ("0.2", "", "row 3, column iso: '' is not a number"),
        ("0.2", "1e999", "row 3, column iso: inf is not a finite number"),
        ("0.2", "0,2", "Row #3: Expected 6 columns, got 7"),
        ("686,2,0.3\n", "", "cut short or malformed .*Row #4"),
        ("4,1,", "4.5,1,", "row 3, column event_id: 4.5 is not an integer"),
        ("1000", "1.000", "row 4, column event_id: '1.000' may have a thousands mark"),
        ("1000", str(2**64), "row 4, column event_id: .* too long"),
        ("4,1,", "4,0,", "row 3, column hit_id: 0 repeats"),
        (",3,", ",0,", "row 3, column layer_id: 0 is no layer"),
        (",3,", ",4,", "row 3, column z: 299.39 is not the z of the hit's layer"),
        ("65.9025,294.895", "659.025,2948.95", "row 2, column z: .* in cm, not mm"),
        ("65.9025", "659.025", "row 2, column x: 659.025 misses every tube"),
        ("0.3", "3", "row 4, column iso: 3 is no drift radius"),
        (CLEAN, "", "is empty"),
        (CLEAN, "\n", "has no column event_id"),
        (CLEAN, CLEAN.splitlines()[0], "no hits in"),
    ],
)
def test_a_bad_table_is_refused_with_its_place_and_cause(tmp_path, old, new, message):
    with pytest.raises(InputError, match=message) as refusal:
        read_text(tmp_path, CLEAN.replace(old, new))
    assert "hits.csv" in str(refusal.value)
    assert "\n" not in str(refusal.value)


def test_rows_are_numbered_as_in_the_file(tmp_path):
    with pytest.raises(InputError, match="row 8, column iso"):
        read_text(tmp_path, "Title\n" + CLEAN.replace("1000", "\n  \n,,\n1000").replace("0.3", "-1"))


def test_another_encoding_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match="must be UTF-8"):
        read_text(tmp_path, CLEAN, encoding="utf-16")


def test_a_gap_in_a_parquet_column_is_refused(hits, tmp_path):
    write_table(hits.assign(x=hits.x.mask(hits.index == 2)), tmp_path / "hits.parquet")
    with pytest.raises(InputError, match="row 3, column x: nan is not a finite number"):
        read_hits(tmp_path / "hits.parquet")


@pytest.mark.parametrize("name", ["hits.csv.gz", "hits.parquet"])
def test_a_cut_file_is_refused(hits, tmp_path, name):
    path = tmp_path / name
    write_table(hits, path)
    path.write_bytes(path.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut short"):
        read_hits(path)


def test_event_ids_are_raised_only_where_files_would_overlap(tmp_path):
    for name, text in {
        "1.csv": CLEAN,
        "2.csv": CLEAN,
        "3.csv": CLEAN.replace("\n4,", "\n7000,").replace("1000", "8000"),
    }.items():
        (tmp_path / name).write_text(text)
    assert read_hits(tmp_path).event_id.unique().tolist() == [4, 1000, 1001, 1997, 7000, 8000]


@pytest.mark.parametrize(
    ("names", "message"),
    [
        (["gone.csv"], "Cannot open .*gone.csv"),
        (["notes.md"], "not a known kind"),
        (["."], "holds no file"),
        ([], "No input"),
    ],
)
def test_an_input_that_names_no_hit_file_is_refused(tmp_path, names, message):
    (tmp_path / "notes.md").write_text("notes")
    with pytest.raises(InputError, match=message):
        read_hits(tmp_path / name for name in names)
