"""The command line of `evaluate.py rules`."""

import argparse
from pathlib import Path

from rich.console import Console

from editsr_jax.app.texts.options import add_training_options

METHODS = "rules", "tfidf", "gru", "network", "read-back"


def _run(options: argparse.Namespace, console: Console) -> None:
    # Only this benchmark needs scikit-learn's text features, which are slow to import.
    from editsr_jax.evaluation.texts.trials import run_benchmark

    run_benchmark(options, console)


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = (
        "Score rules on labelled texts, beside baselines that have the same labels."
    )
    add = parser.add_argument
    files = "train.tsv, dev.tsv, test.tsv, rules.tsv, priorities.tsv and labels.txt"
    add("folder", type=Path, help=f"holds a folder for each data set, with {files}")
    add("--only", nargs="+", metavar="NAME", help="run only these data sets")
    add("--shares", type=float, nargs="+", default=[0.01, 0.1, 1], help="of the training labels")
    add("--seeds", type=int, nargs="+", default=[0, 1, 2, 3], help="each draws its own labels")
    add("--methods", nargs="+", choices=METHODS, default=METHODS, help="default: all")
    add("--split", choices=("test", "dev"), default="test", help="what to score on")
    add("--out", type=Path, help="JSON lines; trials that the file already holds are not run again")
    add_training_options(parser)
    parser.set_defaults(run=_run)
