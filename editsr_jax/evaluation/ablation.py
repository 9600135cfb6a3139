"""What each network adds: the same problems under each method, as a table and as a plot."""

from pathlib import Path
from statistics import fmean
from typing import NamedTuple

import numpy as np
from matplotlib.figure import Figure
from rich.table import Table

from editsr_jax.search.settings import METHODS

# The methods and seeds that each suite is run with.
PLAN: dict[str, dict[str, tuple[int, ...]]] = {
    "feynman": dict.fromkeys(METHODS, (0,)),
    "laws-test": {"full": (0, 1, 2), "plain": (0, 1, 2), "chain": (0,), "decoder": (0,)},
    "generated": {"chain": (0,), "decoder": (0,)},
}

_TEXTBOOKS = ("feynman", "laws-test")
_SHARES_OF_TIME = (0.1, 0.3)
_LENGTH_GROUPS = 5


class Outcome(NamedTuple):
    suite: str
    method: str
    length: int  # Of the law.
    seconds: float
    recovered: bool


def _select(outcomes: list[Outcome], method: str, *suites: str) -> list[Outcome]:
    return [outcome for outcome in outcomes if outcome.method == method and outcome.suite in suites]


def _percent(outcomes: list[Outcome], seconds: float = np.inf) -> float:
    return 100 * fmean(outcome.recovered and outcome.seconds <= seconds for outcome in outcomes)


def _comparisons(outcomes: list[Outcome], seconds: float) -> dict[str, str]:
    def percent(method: str, *suites: str) -> float:
        return _percent(_select(outcomes, method, *suites), seconds)

    def on_longest_third(method: str) -> float:
        by_length = sorted(_select(outcomes, method, "generated"), key=lambda o: -o.length)
        return _percent(by_length[: -(-len(by_length) // 3)], seconds)

    def gap(better: str, worse: str, *suites: str) -> str:
        high, low = percent(better, *suites), percent(worse, *suites)
        return f"{high - low:+.1f} ({high:.1f} - {low:.1f})"

    chain, decoder = on_longest_third("chain"), on_longest_third("decoder")
    ratio = (f"{chain / decoder:.2f}x " if decoder else "") + f"({chain:.0f} / {decoder:.0f})"
    return {
        "chain on feynman": f"{percent('chain', 'feynman'):.1f}",
        "chain over decoder, on feynman and laws-test": gap("chain", "decoder", *_TEXTBOOKS),
        "chain against decoder, on the longest third of generated": ratio,
        "full over plain, on laws-test": gap("full", "plain", "laws-test"),
        "full over plain, on feynman": gap("full", "plain", "feynman"),
    }


def tabulate(outcomes: list[Outcome], max_time: float) -> Table:
    """`outcomes` lists each method's problems in the same order."""
    limits = {f"Within {share * max_time:g} s": share * max_time for share in _SHARES_OF_TIME}
    limits[f"At the end ({max_time:g} s)"] = np.inf
    columns = [_comparisons(outcomes, seconds) for seconds in limits.values()]
    table = Table("Laws recovered, %", *limits, box=None)
    for row in columns[0]:
        table.add_row(row, *(column[row] for column in columns))
    return table


def plot(outcomes: list[Outcome], path: Path) -> None:
    figure = Figure(figsize=(10, 7), layout="constrained")
    groups = {"feynman and laws-test": _TEXTBOOKS, "generated": ("generated",)}
    times = np.geomspace(0.03, max(outcome.seconds for outcome in outcomes), 60)
    for (title, suites), (by_length, by_time) in zip(
        groups.items(), figure.subplots(2, 2), strict=True
    ):
        for number, method in enumerate(METHODS):
            # Some suites are run with more seeds. Each still counts equally.
            parts = [part for suite in suites if (part := _select(outcomes, method, suite))]
            if not parts:
                continue
            style = {"label": method, "color": f"C{number}"}
            by_time.plot(
                times, [fmean(_percent(part, t) for part in parts) for t in times], **style
            )
            lengths, recovered, weights = np.array(
                [(o.length, o.recovered, 1 / len(part)) for part in parts for o in part]
            ).T
            shares = np.linspace(0, 1, _LENGTH_GROUPS + 1)[1:-1]
            edges = np.quantile(lengths, shares, weights=weights, method="inverted_cdf")
            group = np.searchsorted(edges, lengths)
            points = [
                np.average([lengths, 100 * recovered], axis=1, weights=weights * (group == k))
                for k in np.unique(group)
            ]
            by_length.plot(*np.transpose(points), marker="o", **style)
        common = {"title": title, "ylabel": "Laws recovered, %", "ylim": (0, 102)}
        by_length.set(xlabel="Variables and functions in the law", **common)
        by_time.set(xlabel="Seconds to the answer", xscale="log", **common)
        by_time.legend(loc="lower right")
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=80)
