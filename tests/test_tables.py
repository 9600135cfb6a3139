"""Files as people save them."""

import io

import openpyxl
import pandas as pd
import pytest

from editsr_jax.app.cli import main
from editsr_jax.app.reading.tables import Roles, read_measurements

CLEAN = "r,mass,F\n1.5,2,0.25\n2,3.25,1000\n4,1,-3\n"
FRAME = pd.read_csv(io.StringIO(CLEAN))


def assert_reads_as_clean(path, **options):
    data = read_measurements(path, Roles(["F"]), **options)
    assert (data.X.tolist(), data.Y.T.tolist()) == (
        [[1.5, 2], [2, 3.25], [4, 1]],
        [[0.25, 1000, -3]],
    )
    assert [column.name for column in data.inputs] == ["r", "mass"]
    return data


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("", "names its columns"),
        ("1,2\n3,4\n", "names its columns"),
        (CLEAN.replace("F", "force"), "no column 'F'; its columns are 'r', 'mass', 'force'"),
        (CLEAN.replace("3.25", "heavy"), "column 'mass', line 3: 'heavy' is not a plain number"),
        (CLEAN.replace("\n2,3.25,1000", "\n\n2,3.25,1e3x"), "column 'F', line 4: '1e3x'"),
        ("r,mass,F\n1,2 kg,3\n2,3 kg,4\n3,5 kg,5\n", "column 'mass', line 2: '2 kg'"),
        ('r,F\n1,"1,250"\n2,"2,500"\n3,999\n', "'1,250' is not a plain number"),
        ("r;F\n1,5;1.25\n2,5;2.5\n3;999\n", "'1,5' is not a plain number"),
        (CLEAN.replace("mass", "r"), "two columns named 'r'"),
        (CLEAN.replace("1000", "1,000"), "line 3"),
        (CLEAN.replace("1.5,2", "1,5,2,5,7"), "line 2"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "is not a table"),
        (b"PK\3\4 and no more", "not a readable xlsx workbook"),
        (b"PAR1 and no more PAR1", "not a whole Parquet file"),
        pytest.param("r" * 200_000 + CLEAN, "is not a table", id="a huge cell"),
        pytest.param("r," * 20_000 + "F\n" + "1," * 20_000, "over 16384 columns", id="too wide"),
        ("r,F\n", "no rows below its header"),
        ("r,F\n1,2\n2,3\n", "at least 3 complete rows"),
    ],
)
def test_a_bad_table_gets_one_clear_line(write, tmp_path, capsys, content, message):
    path = tmp_path / "missing.csv" if content is None else write(content)
    assert main(["fit", str(path), "--target", "F"]) == 1
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", " , "),
        CLEAN.replace(",", ";").replace(".", ","),
        CLEAN.replace("\n", ",,\n") + ",,,,\n",
        CLEAN.replace("-", "\N{MINUS SIGN}"),
        CLEAN.encode("utf-16"),
        ("Mesuré à 20 °C\n" + CLEAN).encode("cp1252"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace("1000", '"1,000.00"').replace("-3", "(3)"),
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000,0"),
        CLEAN.replace("1000", "1 000").replace("0.25", "25%").replace("1.5", "$1.50"),
        CLEAN.replace("F\n", "f\n"),
        CLEAN + "Total,6.25,997.25\n\nSource: the notebook,,\n",
        CLEAN.replace(",", ";").replace(".", ",").replace("1000", "1.000"),
        "day,r,mass,F\n15.01.2024,1.5,2,0.25\n16.01.2024,2,3.25,1000\n1.2.2024,4,1,-3\n",
        "note,r,mass,F\nwet; cold,1.5,2,0.25\n,2,3.25,1000\n,4,1,-3\n",
        "# " + CLEAN.replace(",", " "),
        "Forces, as measured\n\n" + CLEAN,
        CLEAN.replace("\n2,", "\n\n2,"),
        ",r,mass,F\n0,1.5,2,0.25\n1,2,3.25,1000\n2,4,1,-3\n",
        "day,r,mass,F\n2020-01-02,1.5,2,0.25\n2020-01-03,2,3.25,1000\n2020-01-04,4,1,-3\n",
    ],
)
def test_tables_as_people_save_them_read_alike(write, content):
    assert_reads_as_clean(write(content))


@pytest.mark.parametrize("header", ["r [km],mass,F [N]\n", "r,mass,F\nkm,-,(N)\n"])
def test_units_come_from_the_header_or_a_line_below_it(write, header):
    data = assert_reads_as_clean(write(header + CLEAN.split("\n", 1)[1]))
    assert [column.unit for column in data.inputs + data.targets] == ["km", None, "N"]


def test_a_first_row_of_ones_is_not_taken_for_units(write):
    data = read_measurements(
        write("label,side,F\nfirst,1,1\nsecond,2,8\nthird,3,27\n"), Roles(["F"])
    )
    assert data.Y[:, 0].tolist() == [1, 8, 27] and data.targets[0].unit is None


def test_a_file_that_is_read_in_parts(write):
    rows = "1.5,2,0.25\n" * 300_000
    content = f"r,mass,F\nkm,kg,N\n{rows}r,mass,F\n2,3.25,n.d.\n4,1,(3)\nTotal,1,2\n"
    data = read_measurements(write(content), Roles(["F"]))
    assert data.X.sum(axis=0).tolist() == [450_004, 600_001] and data.Y.sum() == 74_997
    with pytest.raises(ValueError, match="line 300002: 'heavy'"):
        read_measurements(write(f"r,mass,F\n{rows}1,heavy,2\n"), Roles(["F"]))


def test_parquet(tmp_path):
    FRAME.set_index("r").to_parquet(tmp_path / "table")
    assert_reads_as_clean(tmp_path / "table")


def test_standard_input(monkeypatch, tmp_path):
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(CLEAN.encode())))
    assert_reads_as_clean(type(tmp_path)("-"))


def test_a_workbook_s_first_sheet_with_the_target_or_the_one_asked_for(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "book.xlsx") as book:
        pd.DataFrame({"Notes": ["none"]}).to_excel(book, sheet_name="About")
        FRAME.to_excel(book, sheet_name="Run 1", index=False, startrow=2, startcol=1)
        (2 * FRAME).to_excel(book, sheet_name="Run 2", index=False)
    data = assert_reads_as_clean(path)
    assert "Run 1" in data.notes[0] and [column.position for column in data.inputs] == [1, 2]
    assert read_measurements(path, Roles(["F"]), "Run 2").Y[1] == 2000


def test_a_stray_cell_far_off_in_a_workbook(tmp_path):
    FRAME.to_excel(path := tmp_path / "book.xlsx", index=False)
    book = openpyxl.load_workbook(path)
    book.active["XFD9000"].number_format = "0.0"
    book.save(path)
    assert_reads_as_clean(path)
    book.active["XFD9000"] = 1
    book.save(path)
    with pytest.raises(ValueError, match="reaches row 9000 and column 16384"):
        read_measurements(path, Roles(["F"]))


def test_rows_with_empty_or_infinite_cells_are_dropped_and_counted(write):
    data = assert_reads_as_clean(write(CLEAN + "1,,2\n1,inf,2\n#DIV/0!,1,2\n1,1,n/a\n"))
    assert "4 of 7 rows" in data.notes[0]
