"""The `editsr` command. Heavy modules are imported only once they are needed."""

import argparse
import gc
import json
import sys
from pathlib import Path

from editsr_jax.search.settings import METHODS, Settings


def add_search_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--max-time", type=float, default=Settings.max_time, help="seconds (default: %(default)s)")
    add("--n-jobs", type=int, default=Settings.n_jobs, help="threads (default: %(default)s)")
    add("--method", choices=METHODS, default=Settings.method, help="default: %(default)s")
    add("--weights", metavar="FILE", help="from train.py; default: the shipped ones")


def search_settings(options: argparse.Namespace, seed: int) -> Settings:
    return Settings(options.max_time, options.n_jobs, options.method, seed, options.weights)


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="editsr", description="From a table to its law.")
    commands = parser.add_subparsers(dest="command", required=True)
    fit = commands.add_parser("fit", help="find the formula for one column of a table")
    fit.add_argument("file", type=Path, help="CSV or TSV, with a line of column names")
    fit.add_argument("--target", required=True, metavar="COLUMN", help="the column to explain")
    fit.add_argument("--json", action="store_true", help="print the result as JSON")
    add_search_options(fit)
    fit.add_argument("--seed", type=int, default=Settings.seed, help="default: %(default)s")
    return parser


def _fit(options: argparse.Namespace) -> None:
    from editsr_jax.app.tables import read_measurements

    settings = search_settings(options, options.seed)
    X, y, names, notes = read_measurements(options.file, options.target)
    for note in notes:
        print(note, file=sys.stderr)

    from editsr_jax.app.display import describe_front, live_progress, print_answer
    from editsr_jax.search.run import search
    from editsr_jax.trees.operators import MAX_VARIABLES

    with live_progress(names, is_shown=True) as observer:
        answer = search(X, y, settings, observer, keep_on_interrupt=True)
    front = describe_front(answer, names)
    if len(names) > MAX_VARIABLES:
        used = ", ".join(repr(names[j]) for j in answer.equations[0].formula.columns)
        notes.append(f"Searched only the columns that look most relevant: {used}.")
        print(notes[-1], file=sys.stderr)
    if options.json:
        chosen = front[answer.chosen]
        summary = {"formula": chosen["equation"], "target": options.target, "rows": len(y)}
        summary |= {key: chosen[key] for key in ("complexity", "loss", "rmse", "r2")}
        print(json.dumps(summary | {"equations": front, "notes": notes}, indent=2))
    else:
        print_answer(front, options.target)


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        _fit(options)
    except (ValueError, OSError) as error:
        print(f"editsr: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def run_process() -> int:
    """`main`, for a process that does nothing else."""
    # Collecting among the objects of the imported libraries, most of all at exit, costs a second.
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    return status
