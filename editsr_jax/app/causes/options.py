"""The options of `editsr causes`."""

import argparse
from pathlib import Path

from editsr_jax.app.options import add_table
from editsr_jax.causal.settings import MECHANISMS, METHODS, REWARDS, CausalSettings

PICTURES = (".svg", ".png", ".pdf")


def check_picture(path: Path) -> None:
    if path.suffix.lower() not in PICTURES:
        raise ValueError(f"cannot draw {path}: end its name with one of {', '.join(PICTURES)}")


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = "Find which column drives which, and the law of each link."
    parser.set_defaults(run="editsr_jax.app.causes.commands:causes")
    add_table(parser)
    default = "default: %(default)s"
    add = parser.add_argument
    add("--ignore", default=[], metavar="COLUMN", action="append", help="a column to leave out")
    add("--seed", type=int, default=CausalSettings.seed, help=default)
    add("--bootstrap", type=int, default=0, metavar="N", help="rate each edge on N resamples")
    add("--laws", action="store_true", help="find each column's formula in its causes")
    add("--max-time", type=float, metavar="SECONDS", help="for each law, as in `editsr fit`")

    add = parser.add_argument_group("what you know").add_argument
    edge: dict = {"nargs": 2, "metavar": ("CAUSE", "EFFECT"), "action": "append", "default": []}
    add("--known", **edge, help="an edge that is there")
    add("--forbidden", **edge, help="an edge that is not; '*' stands for every column")
    add("--mechanisms", choices=MECHANISMS, default=CausalSettings.mechanisms, help=default)
    equal = "assume linear links and one noise variance for all columns, in their own units"
    add("--equal-variance", action="store_true", help=equal)

    add = parser.add_argument_group("the search").add_argument
    add("--method", choices=METHODS, default=CausalSettings.method, help=default)
    add("--rounds", type=int, help="restarts or iterations; default: until they stop helping")
    add("--reward", choices=REWARDS, default=CausalSettings.reward, help=default)
    add("--policy", metavar="FILE", help="from train.py; default: the shipped one")

    add = parser.add_argument_group("output").add_argument
    add("--json", action="store_true", help="print the result as JSON")
    add("--edges", type=Path, metavar="EDGES.csv", help="the list of edges")
    add("--picture", type=Path, metavar="FILE", help=f"the graph, as {', '.join(PICTURES)}")
    add("--graphml", type=Path, metavar="FILE", help="the graph, for NetworkX, Gephi and others")
