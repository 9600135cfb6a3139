"""The options of the `editsr` command. What does the work is imported only once it is needed."""

import argparse
import gc
import os
import pkgutil
import sys
from pathlib import Path

from editsr_jax.app.causes import options as causes_options
from editsr_jax.app.options import add_search_options, add_table
from editsr_jax.app.output.formats import FORMATS
from editsr_jax.app.texts import options as rules_options
from editsr_jax.search.settings import Settings


def _add_fit(fit: argparse.ArgumentParser) -> None:
    add_table(fit)
    column: dict = {"metavar": "COLUMN", "action": "append"}
    add = fit.add_argument
    add("--target", required=True, **column, help="the column to explain; repeat it for several")
    add("--ignore", default=[], **column, help="a column to leave out")
    add("--seed", type=int, default=Settings.seed, help="default: %(default)s")
    add_search_options(fit)

    add = fit.add_argument_group("what you know").add_argument
    start = "start from this; unknown names are constants to fit, and ? is a hole"
    add("--from", dest="guesses", metavar="FORMULA", action="append", help=start)
    add("--sigma", **column, help="the standard error of each row, for each target")
    add("--weight", metavar="COLUMN", help="the weight of each row")
    add("--group-by", metavar="COLUMN", help="one formula, with constants for each group of rows")
    add("--binary-operators", metavar="LIST", help='the only ones allowed, such as "+ - * /"')
    add("--unary-operators", metavar="LIST", help='the only ones allowed, such as "exp sqrt"')
    add("--maxsize", type=int, help="the largest size allowed")
    add("--require", **column, help="a column that must occur")
    add("--increasing", default=[], **column, help="the target never falls as this column rises")
    add("--decreasing", default=[], **column, help="the target never rises with this column")
    add("--rules", type=Path, metavar="FILE", help="what to forbid, require, prefer or avoid")

    add = fit.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the result as JSON")
    add("--save", type=Path, metavar="MODEL.json", help="for predict and export")
    add("--report", type=Path, metavar="PAGE.html", help="the formula, with plots")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="editsr", description="From a table to its law.")
    commands = parser.add_subparsers(dest="command", required=True)
    _add_fit(commands.add_parser("fit", help="find the formula for a column of a table"))
    predict = commands.add_parser("predict", help="apply a saved model to a table, and print CSV")
    export = commands.add_parser("export", help="print a saved model's formula as code")
    for command in (predict, export):
        command.add_argument("model", type=Path, help="from fit --save")
        command.add_argument(
            "--index", type=int, help="a row of the front, from 0; default: the chosen"
        )
    add_table(predict)
    export.add_argument("--to", required=True, choices=FORMATS)
    export.add_argument("--group", metavar="LABEL", help="whose constants to use, after --group-by")
    learn = commands.add_parser("learn", help="print soft rules for fit, from accepted formulas")
    learn.add_argument("formulas", type=Path, help="one on each line")
    learn.add_argument("--rules", type=Path, metavar="FILE", help="rules to start from")
    causes_options.add_to(commands.add_parser("causes", help="find which column drives which"))
    rules_options.add_to(commands.add_parser("rules", help="classify texts by trainable rules"))
    for name in ("fit", "predict", "export", "learn"):
        commands.choices[name].set_defaults(run=f"editsr_jax.app.commands:{name}")
    return parser


def main(arguments: list[str] | None = None) -> int:
    options = _parser().parse_args(arguments)
    try:
        pkgutil.resolve_name(options.run)(options)
        sys.stdout.flush()
    except BrokenPipeError:  # A reader such as `head` has all that it wants.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (ValueError, IndexError, OSError) as error:
        print(f"editsr: {error}", file=sys.stderr)
        return 1
    except MemoryError:
        print("editsr: out of memory: give it fewer rows or columns", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def run_process() -> int:
    """`main`, for a process that does nothing else."""
    # Collecting among the objects of the imported libraries, most of all at exit, costs a second.
    gc.set_threshold(100_000)
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    status = main()
    gc.freeze()
    return status
