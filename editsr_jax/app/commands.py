"""What each `editsr` command does. A bad table is reported before JAX is imported."""

import io
import json
import re
import sys
from argparse import Namespace

import msgspec
import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow.csv import WriteOptions, write_csv

from editsr_jax.app.measurements import find_column
from editsr_jax.app.options import search_settings
from editsr_jax.app.reading.tables import Roles, as_labels, read_measurements, read_table
from editsr_jax.files import check_outputs


def _words(text: str | None) -> list[str] | None:
    return None if text is None else re.findall(r"[^\s,]+", text)


def fit(options: Namespace) -> None:
    settings = search_settings(options, options.seed)
    check_outputs([options.file, options.rules], [options.save, options.report])
    for name in {*options.increasing} & {*options.decreasing}:
        raise ValueError(f"{name!r} cannot be both increasing and decreasing")
    roles = Roles(options.target, options.sigma, options.weight, options.group_by, options.ignore)
    data = read_measurements(options.file, roles, options.sheet)

    from rich.console import Console

    from editsr_jax.app.discovery import discover, prepare
    from editsr_jax.app.hints import Hints
    from editsr_jax.app.model import save_model
    from editsr_jax.app.output.display import print_summary
    from editsr_jax.app.output.summary import summarize

    operators = _words(options.binary_operators), _words(options.unary_operators)
    monotonic = dict.fromkeys(options.increasing, 1) | dict.fromkeys(options.decreasing, -1)
    hints = Hints(
        options.guesses, *operators, options.maxsize, options.require, monotonic, options.rules
    )
    job = prepare(data, hints)
    model = discover(job, settings, shows_progress=True)
    for note in model.notes:
        print(note, file=sys.stderr)
    summaries = [summarize(model, law) for law in model.laws]
    try:
        if options.save:
            save_model(model, options.save)
        if options.report:
            from editsr_jax.app.output.report import write_report

            write_report(model, job.data.X, job.data.Y, job.data.groups, options.report)
    finally:  # A full disk costs only the files, and a closed pipe only the printout.
        if options.json:
            content = msgspec.json.encode(summaries if summaries[1:] else summaries[0])
            print(json.dumps(msgspec.json.decode(content), indent=2))
        else:
            for number, summary in enumerate(summaries):
                print(end="\n" * bool(number))
                print_summary(summary, Console())


def _print_numbers(table: pd.DataFrame) -> None:
    """As CSV. Arrow writes the rows nine times faster than pandas, but would quote every name."""
    rows = io.BytesIO()
    write_csv(pa.table(table), rows, WriteOptions(include_header=False))
    print(
        table[:0].to_csv(index=False, lineterminator="\n"), rows.getvalue().decode(), sep="", end=""
    )


def predict(options: Namespace) -> None:
    from editsr_jax.app.model import load_model

    model = load_model(options.model)
    used, group = model.used_inputs(options.index), model.group_column
    needed = [model.inputs[j] for j in used] + ([group] if group else [])
    table = read_table(options.file, [column.name for column in needed], options.sheet)
    X = np.zeros((len(table.cells), len(model.inputs)))
    for j in used:
        X[:, j] = table.numbers(model.inputs[j].among(table.columns))
    is_complete, labels = np.isfinite(X).all(axis=1), None
    if group:
        labels = as_labels(table.cells[find_column(table.columns, group.name).position])
        is_complete &= labels != ""
        labels = labels[is_complete]
    predictions = np.full((len(X), len(model.laws)), np.nan)
    predictions[is_complete] = model.predict(X[is_complete], labels, options.index)

    # The prefix also keeps a spreadsheet from reading a target's name as a formula.
    headers = [f"predicted {law.target.header}" for law in model.laws]
    output = pd.DataFrame(predictions, table.cells.index, headers)
    output["outside fitted range"] = is_outside = model.is_outside(X, options.index) * 1
    _print_numbers(output.reset_index(names="line"))
    counts = {
        "have an empty or infinite cell": np.sum(~is_complete),
        "are where the formula is undefined": np.sum(
            np.isnan(predictions[is_complete]).any(axis=1)
        ),
    }
    notes = [f"{is_outside.sum()} of {len(X)} rows are outside the fitted range."]
    notes += [f"{count} of {len(X)} rows {what}." for what, count in counts.items() if count]
    print(*table.notes, *notes, sep="\n", file=sys.stderr)


def export(options: Namespace) -> None:
    from editsr_jax.app.model import load_model
    from editsr_jax.app.output import exports

    print(exports.export(load_model(options.model), options.to, options.index, options.group))


def learn(options: Namespace) -> None:
    from editsr_jax.app.formula_preferences import learn_rules

    print(*learn_rules(options.formulas, options.rules), sep="\n")
