import json
import subprocess
import sys

import numpy as np
import pytest

from editsr_jax.app.cli import main
from editsr_jax.app.tables import read_measurements
from editsr_jax.search import engine
from editsr_jax.search.state import SearchState

CLEAN = "r,mass,F\n1.5,2,0.25\n2,3.25,1000\n4,1,-3\n"


@pytest.fixture
def write(tmp_path):
    def write(content):
        path = tmp_path / "table.csv"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def cubes(write):
    rows = "".join(f"s{k},{k},{2 * k**3}\n" for k in range(1, 13))
    return str(write("label,[red]side,volume\n" + rows + "s13,,5\n"))


def test_fit_prints_the_front_and_the_law(cubes, capsys):
    assert main(["fit", cubes, "--target", "volume"]) == 0
    out, err = capsys.readouterr()
    assert out.endswith("volume = 2*[red]side**3\n") and "RMSE" in out
    assert "column 'label'" in err and "1 of 13 rows" in err


def test_json_is_all_that_a_whole_process_prints(cubes):
    command = [sys.executable, "-m", "editsr_jax", "fit", cubes, "--target", "volume", "--json"]
    result = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
    assert (result["formula"], result["rows"], result["r2"]) == ("2*[red]side**3", 12, 1)
    assert [row["equation"] for row in result["equations"] if row["chosen"]] == [result["formula"]]


def test_help_does_not_import_jax():
    code = "import sys, editsr_jax.app.cli; sys.exit('jax' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0


def test_ctrl_c_gives_the_best_so_far(write, capsys, monkeypatch):
    def interrupt(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(SearchState, "record", interrupt)
    path = write("x,y\n" + "".join(f"{k},{k**2 + np.sin(k)}\n" for k in range(1, 40)))
    assert main(["fit", str(path), "--target", "y", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["r2"] > 0.99


def test_a_damaged_cache_is_compiled_again_and_then_used(cubes, capsys, monkeypatch, tmp_path):
    monkeypatch.setenv("EDITSR_CACHE", str(tmp_path))
    engine.cache_file(engine.load_weights()[0]).write_bytes(b"half a file")
    for is_compiling in (True, False):
        monkeypatch.setattr(engine, "_loaded", {})
        assert main(["fit", cubes, "--target", "volume"]) == 0
        out, err = capsys.readouterr()
        assert ("Compiling" in err) == is_compiling and "**3" in out


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (None, "No such file"),
        ("", "names two or more columns"),
        ("1,2\n3,4\n", "names two or more columns"),
        (CLEAN.replace("F", "force"), "no column 'F'; its columns are 'r', 'mass', 'force'"),
        (CLEAN.replace("3.25", "heavy"), "column 'mass', line 3: 'heavy' is not a plain number"),
        (CLEAN.replace("\n2,3.25,1000", "\n\n2,3.25,1e3x"), "column 'F', line 4: '1e3x'"),
        ("r,mass,F\n1,2 kg,3\n2,3 kg,4\n3,5 kg,5\n", "column 'mass', line 2: '2 kg'"),
        ('r,F\n1,"1,250"\n2,"2,500"\n3,999\n', "'1,250' is not a plain number"),
        ("r;F\n1,5;1.250\n2,5;2.500\n3;999\n", "'1,5' is not a plain number"),
        (CLEAN.replace("mass", "r"), "two columns named 'r'"),
        (CLEAN.replace("1000", "1,000"), "line 3"),
        (CLEAN.replace("1.5,2", "1,5,2,5,7"), "line 2"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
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
        "Forces, as measured\n\n" + CLEAN,
        CLEAN.replace("\n2,", "\n\n2,"),
        ",r,mass,F\n0,1.5,2,0.25\n1,2,3.25,1000\n2,4,1,-3\n",
        "day,r,mass,F\n2020-01-02,1.5,2,0.25\n2020-01-03,2,3.25,1000\n2020-01-04,4,1,-3\n",
    ],
)
def test_tables_as_people_save_them_read_alike(write, content):
    X, y, names, _ = read_measurements(write(content), "F")
    assert (X.tolist(), y.tolist()) == ([[1.5, 2], [2, 3.25], [4, 1]], [0.25, 1000, -3])
    assert names == ["r", "mass"]
