"""Exports, saved models and the report, under the most awkward column names."""

import ctypes
import json
import re
import shutil
import subprocess
from html.parser import HTMLParser
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import sympy
from hypothesis import given, settings
from searching import fit, uniform
from strategies import SIGNED, formulas, table

from editsr_jax import EditSRRegressor
from editsr_jax.app.output.exports import _Printer
from editsr_jax.app.output.notation import as_text
from editsr_jax.trees.canonical import canonical
from editsr_jax.trees.formula import Formula

NAMES = [["E", "I", "S", "N", "e", "pi"], ["gamma", "lambda", "flow rate", "Δt", "<b>", "=A1"]]
NAMES += [["*/ x", '"\nimport os', "np", "pow", "$a$", "a-b"]]


@pytest.fixture(scope="module", params=NAMES, ids=lambda names: names[0])
def fitted(request):
    X = pd.DataFrame(uniform(80, 6), columns=request.param)
    a, b, c, d, e, f = X.to_numpy().T
    y = np.pi * a * b ** (1 / 3) * np.log(c) / (d * e * f**2)
    model = fit(X, y)
    assert {symbol.name for symbol in model.sympy().free_symbols} == {*X}
    return model, X, y


@pytest.mark.parametrize("language", ["numpy", "jax", "sympy"])
def test_python_exports_compute_the_law(fitted, language):
    model, X, y = fitted
    exec(model.export(language), module := {})
    assert float(module["predict_y"](*X.iloc[0])) == pytest.approx(y[0], rel=1e-5)


@pytest.mark.skipif(not shutil.which("cc"), reason="needs a C compiler")
def test_the_c_export_compiles_and_computes_the_law(fitted, tmp_path):
    model, X, y = fitted
    command = [
        "cc",
        "-std=c99",
        "-Werror",
        "-shared",
        "-fPIC",
        "-xc",
        "-",
        "-o",
        tmp_path / "law",
        "-lm",
    ]
    subprocess.run(command, input=model.export("c").encode(), check=True)
    function = ctypes.CDLL(str(tmp_path / "law")).predict_y
    function.restype = ctypes.c_double
    assert function(*map(ctypes.c_double, X.iloc[0])) == pytest.approx(y[0])


def test_the_spreadsheet_export_names_only_cells(fitted):
    model, X, y = fitted
    cells = {f"{letter}2": value for letter, value in zip("ABCDEF", X.iloc[0], strict=True)}
    functions = {"POWER": pow, "LN": np.log, "PI": lambda: np.pi}
    assert eval(model.export("spreadsheet").removeprefix("="), cells | functions) == pytest.approx(
        y[0]
    )


@settings(max_examples=60)
@given(formulas(14))
def test_exported_arithmetic_agrees_with_predict(node):
    X, node = table(), canonical(node, SIGNED)
    if node and np.all(
        np.abs((formula := Formula(node, (0, 1, 2), (0,) * 3, SIGNED)).predict(X)) < 1e3
    ):
        code = _Printer("numpy").doprint(formula.sympy("abc"))
        exported = eval(code, {"np": np, **dict(zip("abc", X.T, strict=True))})
        np.testing.assert_allclose(exported, formula.predict(X), rtol=1e-6, atol=1e-9)


def test_text_and_latex_keep_names_apart_from_arithmetic():
    assert as_text(sympy.pi * sympy.Symbol("pi") / sympy.Symbol("a-b") ** 2) == "π*pi/`a-b`**2"
    X = pd.DataFrame(uniform(30, 4), columns=["pi", "local", "theta", "5%"])
    latex = fit(X, X.prod(axis=1)).latex()
    assert sorted(latex.split(r"\,")) == [r"\text{5\%}", r"\text{local}", r"\text{pi}", r"\theta"]


def test_a_notebook_shows_the_formula(fitted):
    assert fitted[0].latex() in fitted[0]._repr_mimebundle_()["text/latex"]


def test_the_report_is_self_contained_and_shows_names_as_text(fitted, tmp_path):
    model, X, y = fitted
    model.report(tmp_path / "page.html", X, y)
    page, tags, texts, parser = (tmp_path / "page.html").read_text("utf-8"), [], [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, _: tags.append(tag), texts.append
    parser.feed(page)
    assert tags.count("svg") == 4 and not {"b", "script", "link", "img"} & {*tags}
    assert all(name in "".join(texts) for name in X) and not re.search(r'(src|href)="[^#]', page)


def test_a_saved_model_loads_whole_and_finds_columns_by_name(fitted, tmp_path):
    model, X, _ = fitted
    model.save(tmp_path / "model.json")
    loaded = EditSRRegressor.load(tmp_path / "model.json")
    assert loaded.model_ == model.model_
    np.testing.assert_array_equal(loaded.predict(X[X.columns[::-1]]), model.predict(X))
    np.testing.assert_array_equal(loaded.predict(X.to_numpy()), model.predict(X))


STORED = Path(__file__).parent / "data" / "model_format_1.json"


def test_a_model_of_format_1_opens():
    model = EditSRRegressor.load(STORED)
    assert model.predict(pd.DataFrame({"length": [1.0], "radius": [0.1]})) == pytest.approx(
        2.0101, 1e-4
    )
    assert len(model.steps_) == 2 and "Fits to the noise" in model.summary()


@pytest.mark.parametrize(
    ("damage", "message"),
    [
        (lambda text: text[: len(text) // 2], "not a whole model"),
        (lambda text: text.replace("[[1,[],", "[[3,[],", 1), "not a whole model"),
        (lambda text: re.sub(r'"chosen":\d+', '"chosen":99', text), "not a whole model"),
        (lambda text: "[" * 100_000, "not a whole model"),
        (lambda text: json.dumps(json.loads(text) | {"format_version": 99}), "upgrade EditSR"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, damage, message):
    (tmp_path / "model.json").write_text(damage(STORED.read_text("utf-8")), "utf-8")
    with pytest.raises(ValueError, match=message):
        EditSRRegressor.load(tmp_path / "model.json")
