"""Command-line options that several commands share."""

import argparse
from pathlib import Path

from editsr_jax.search.settings import DEFAULT_SECONDS, METHODS, Settings


def add_search_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("the search").add_argument
    add(
        "--max-time",
        type=float,
        help=f"seconds (default: {DEFAULT_SECONDS:g}, without --max-evals)",
    )
    add("--max-evals", type=int, help="formulas to try; the same seed then gives the same answer")
    add("--n-jobs", type=int, default=Settings.n_jobs, help="threads (default: %(default)s)")
    add("--method", choices=METHODS, default=Settings.method, help="default: %(default)s")
    add("--weights", metavar="FILE", help="from train.py; default: the shipped ones")


def search_settings(options: argparse.Namespace, seed: int) -> Settings:
    given = options.max_time, options.n_jobs, options.method, seed, options.weights
    return Settings(*given, options.max_evals)


def add_table(parser: argparse.ArgumentParser) -> None:
    kinds = "CSV, TSV, xlsx or Parquet, with column names; - for standard input"
    parser.add_argument("file", type=Path, help=kinds)
    parser.add_argument("--sheet", help="of a workbook; default: the first that has the columns")
