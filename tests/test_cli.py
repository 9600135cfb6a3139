import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from editsr_jax import EditSRRegressor
from editsr_jax.app.cli import main
from editsr_jax.search.state import SearchState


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


def test_a_saved_model_is_used_without_importing_jax():
    root = Path(__file__).parents[1]
    model, table = root / "tests/data/model_format_1.json", root / "examples/pendulum.csv"
    code = (
        "import sys; from editsr_jax.app.cli import main; model, table = sys.argv[1:];"
        "failed = main(['predict', model, table]) or main(['export', model, '--to', 'c']);"
        "sys.exit(failed or 'jax' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, model, table], capture_output=True, check=True)


def test_ctrl_c_prints_and_saves_the_best_so_far(write, capsys, monkeypatch, tmp_path):
    def interrupt(*arguments, **options):
        raise KeyboardInterrupt

    monkeypatch.setattr(SearchState, "record", interrupt)
    path = write("x,y\n" + "".join(f"{k},{k**2 + np.sin(k)}\n" for k in range(1, 40)))
    assert main(["fit", str(path), "--target", "y", "--json", "--save", str(tmp_path / "m")]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["r2"] > 0.99 and result["interrupted"]
    assert EditSRRegressor.load(tmp_path / "m").predict([[30]]) == pytest.approx(900, rel=0.02)


def test_predict_applies_a_saved_model_and_counts_rows_outside_its_range(cubes, tmp_path, capsys):
    saved, new = str(tmp_path / "model.json"), tmp_path / "new.csv"
    main(["fit", cubes, "--target", "volume", "--save", saved])
    new.write_text("other,[red]side\n7,2\n7,20\n7,\n")
    capsys.readouterr()
    assert main(["predict", saved, str(new)]) == 0
    out, err = capsys.readouterr()
    assert out.split("\n")[1:] == ["2,16,0", "3,16000,1", "4,,0", ""]
    assert "1 of 3 rows are outside" in err and "1 of 3 rows have an empty" in err
    assert main(["export", saved, "--to", "spreadsheet"]) == 0
    assert capsys.readouterr().out == "=2*POWER(B2, 3)\n"


def test_what_the_user_knows_reaches_the_search(write, capsys):
    rng = np.random.default_rng(0)
    x, top = rng.uniform(0.2, 9, 60), np.repeat([2, 7], 30)
    y = top * x / (1.5 + x) + rng.normal(0, 0.02, 60)
    table = {"x [mM]": x, "rate [mM/s]": y, "error": 0.02, "cell": top, "echo": y}
    path = str(write(pd.DataFrame(table).to_csv(index=False)))
    options = "--sigma error --group-by cell --ignore echo --increasing x --require x --maxsize 12"
    options += " --unary-operators exp,sqrt --from a*x/(b+x) --max-evals 3000 --json"
    assert main(["fit", path, "--target", "rate", *options.split()]) == 0
    result = json.loads(capsys.readouterr().out)
    assert result["formula"] == "c1*x/(c2 + x)" and len(result["steps"]) == 1
    assert 0.5 < result["verdict"]["reduced_chi2"] < 1.5
    assert [(c["group"], c["unit"]) for c in result["constants"][:2]] == [
        ("2", "mM/s"),
        ("2", "mM"),
    ]


def test_several_targets_give_a_list(write, capsys):
    path = write("x,a,b\n" + "".join(f"{k},{k**2},{1 / k}\n" for k in range(1, 20)))
    assert main(["fit", str(path), "--target", "a", "--target", "b", "--json"]) == 0
    assert [law["formula"] for law in json.loads(capsys.readouterr().out)] == ["x**2", "1/x"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--save TABLE", "would be overwritten"),
        ("--report missing/page.html", "cannot write"),
        ("--require side", "no column 'side'"),
        ("--sheet one", "not an xlsx workbook"),
        ("--from a*(", "cannot read the guess"),
        ("--increasing a --decreasing a", "both increasing and decreasing"),
    ],
)
def test_a_bad_option_is_refused_in_one_line(cubes, capsys, options, message):
    assert main(["fit", cubes, "--target", "volume", *options.replace("TABLE", cubes).split()]) == 1
    out, err = capsys.readouterr()
    assert not out and message in err and err.count("\n") == 1
