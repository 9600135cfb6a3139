"""One self-contained HTML page for a model and its data."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import jinja2
import matplotlib
import numpy as np
import sympy
from markupsafe import Markup
from matplotlib.figure import Figure

from editsr_jax.app.model import Law, Model
from editsr_jax.app.output.notation import as_latex, expression
from editsr_jax.app.output.summary import summarize, tables_of
from editsr_jax.files import write_atomically

_PLOTTED_ROWS = 1000
_NAMED_GROUPS = 10
_DECADES = 300  # A positive axis that spans more than this ratio is logarithmic.
# Matplotlib's TeX has no escapes for these, so similar characters stand in.
_MATH_ESCAPES = {"\\": "\N{SET MINUS}", "{": "(", "}": ")", "$": "S", "\n": " ", "\t": " "}
_STYLE: Any = {"text.parse_math": False, "svg.fonttype": "none", "font.family": "sans-serif"}
_STYLE |= {"axes.spines.top": False, "axes.spines.right": False, "svg.hashsalt": "editsr"}


def _scale(values: np.ndarray) -> str:
    return "log" if values.min() > 0 and values.max() > _DECADES * values.min() else "linear"


def _as_svg(figure: Figure, **options: Any) -> Markup:
    svg, no_metadata = io.StringIO(), dict.fromkeys(("Date", "Creator", "Format", "Type"))
    figure.savefig(svg, format="svg", metadata=no_metadata, **options)
    return Markup(svg.getvalue()[svg.getvalue().index("<svg") :])


def _typeset(target: str, formula: sympy.Expr) -> Markup:
    """As outlines: MathML is garbled wherever the reader has no math font."""
    left, right = (as_latex(side, _MATH_ESCAPES) for side in (sympy.Symbol(target), formula))
    figure = Figure()
    figure.text(
        0,
        0,
        f"${left} = {right}$".replace(r"\frac", r"\dfrac"),
        fontsize=20,
        math_fontfamily="stix",
    )
    return _as_svg(figure, bbox_inches="tight")


@contextmanager
def _plot(plots: list[Markup], **labels: str) -> Iterator[Any]:
    figure = Figure(figsize=(3.9, 3.2), layout="constrained")
    axes = figure.subplots()
    yield axes
    axes.set(**labels)
    for axis in (axes.xaxis, axes.yaxis):
        if axis.get_scale() == "log":  # The usual labels are math text, which is switched off.
            axis.set(major_formatter="{x:g}", minor_formatter="")
    plots.append(_as_svg(figure))


def _plots(model: Model, law: Law, X: np.ndarray, y: np.ndarray, group: np.ndarray) -> list[Markup]:
    formulas, target, plots = law.equation().formulas, law.target.header, list[Markup]()
    predicted = np.zeros(len(y))
    for k, formula in enumerate(formulas):
        predicted[group == k] = formula.predict(X[group == k])
    used = formulas[0].used_columns
    is_curve = len(used) == 1
    x, x_name = (
        (X[:, used[0]], model.inputs[used[0]].header) if is_curve else (predicted, "formula")
    )
    common = {"xlabel": x_name, "xscale": _scale(x)}
    dots = {"s": 12, "c": [f"C{k % 10}" for k in group], "alpha": 0.7, "linewidths": 0}

    with _plot(plots, title="Fit", ylabel=target, yscale=_scale(y), **common) as axes:
        axes.scatter(x, y, **dots)
        line = (np.geomspace if common["xscale"] == "log" else np.linspace)(x.min(), x.max(), 300)
        if is_curve:
            sweep = line[:, None].repeat(X.shape[1], axis=1)
            curves = [axes.plot(line, formula.predict(sweep), lw=1)[0] for formula in formulas]
            if 0 < len(model.groups) <= _NAMED_GROUPS:
                axes.legend(curves, model.groups, frameon=False)
        else:
            axes.plot(line, line, color="gray", lw=1)
    with _plot(plots, title="Residuals", ylabel="measured - formula", **common) as axes:
        axes.scatter(x, y - predicted, **dots)
        axes.axhline(0, color="gray", lw=1)
    sizes, errors = np.array([(e.size, e.rmse) for e in law.answer.equations]).T
    with _plot(plots, title="Front", xlabel="size", ylabel="RMSE", yscale=_scale(errors)) as axes:
        axes.step(sizes, errors, "o-", where="post", lw=1, ms=4)
        axes.plot(sizes[law.answer.chosen], errors[law.answer.chosen], "o", ms=11, mfc="none")
    return plots


def write_report(
    model: Model, X: np.ndarray, Y: np.ndarray, labels: np.ndarray | None, path: Path
) -> None:
    """`X` has a column for each of the model's inputs, and `Y` one for each target."""
    rows = np.random.default_rng(0).permutation(len(X))[:_PLOTTED_ROWS]
    group = np.array([model.group_number(None if labels is None else labels[k]) for k in rows])
    sections = []
    for law, y in zip(model.laws, Y.T, strict=True):
        summary, formula = summarize(model, law), expression(law.equation(), model.names)
        with matplotlib.rc_context(_STYLE):
            plots = _plots(model, law, X[rows], y[rows], group)
        parts = {
            "math": _typeset(law.target.name, formula),
            "plots": plots,
            "tables": tables_of(summary),
        }
        sections.append(summary | parts)
    pages = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    page = pages.get_template("report.html").render(sections=sections, plotted=len(rows))
    write_atomically(path, page.encode())
