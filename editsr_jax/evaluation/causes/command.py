"""The command line of `evaluate.py causes`."""

import argparse
from pathlib import Path
from statistics import fmean

from rich.console import Console

_SIZES = (30, 50, 100, 150)
CASES = [f"{k}-{g}-{n}" for g in ("ER2", "ER5", "SF2") for k in ("equal", "scaled") for n in _SIZES]
CASES += ["uniform-ER2-20", "gp-ER4-10", "laws"]
PEERS = {"equal": "dagma", "scaled": "boss", "uniform": "lingam"}


def add_to(parser: argparse.ArgumentParser) -> None:
    parser.description = "Score causal discovery on tables whose graph is known."
    parser.set_defaults(run=run)
    add = parser.add_argument
    add("--cases", nargs="+", default=CASES, metavar="CASE", help="such as scaled-ER2-30, or laws")
    add("--sachs", type=Path, metavar="FOLDER", help="also score its sachs.csv and sachs_edges.csv")
    add("--seeds", type=int, nargs="+", default=[0, 1, 2, 3, 4], help="default: %(default)s")
    add("--peers", type=Path, metavar="PYTHON", help="one that has dagma and causal-learn")
    add("--peer-seeds", type=int, metavar="N", help="run the peers on only the first N seeds")
    add("--searches", type=float, metavar="SECONDS", help="compare the searches, this long each")
    add("--out", type=Path, help="JSON lines; trials that the file already holds are not run again")


def run(options: argparse.Namespace, console: Console) -> None:
    from editsr_jax.evaluation.causes.ablation import SEARCHES
    from editsr_jax.evaluation.causes.trials import Bench, Trial

    bench = Bench(options.peers, options.sachs, options.out)
    for case in options.cases + ["sachs"] * bool(options.sachs):
        methods, kind = {"editsr": options.seeds}, case.split("-")[0]
        if options.searches:
            if kind not in ("equal", "scaled"):
                raise ValueError(f"--searches needs equal or scaled --cases, not {case!r}")
            methods = {f"{search} {options.searches:g}s": options.seeds for search in SEARCHES}
        elif options.peers and kind in PEERS:
            methods[PEERS[kind]] = options.seeds[: options.peer_seeds]
        for method, seeds in methods.items():
            if scores := [bench.scores(Trial(case, method, seed)) for seed in seeds]:
                means = ", ".join(f"{k} {fmean(s[k] for s in scores):.4g}" for k in scores[0])
                each = " ".join(f"{s['SHD']:g}" for s in scores)
                console.print(f"{case:<15} {method:<23} {means}; each SHD {each}", soft_wrap=True)
