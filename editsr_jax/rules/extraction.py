"""A trained network, read back as weighted rules.

The paper keeps the transitions above a threshold, which loses much. Here the network answers for a
set of examples, and rules are chosen one by one to give the same answers: the written ones with new
weights, and short new ones.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

import numpy as np
from scipy import sparse
from scipy.optimize import minimize
from scipy.special import log_softmax, softmax

from editsr_jax.rules.lanes import Example
from editsr_jax.rules.logic import NATS_PER_VOTE, Rule, holds
from editsr_jax.rules.model import Model
from editsr_jax.rules.patterns import quote

ALWAYS = "$*"

# A new rule is one of these, with words filled in. The plainest come first, and win ties.
_SHAPES = (
    *("$* {} $*", "{} $*", "$* {}", "$* {} $* {} $*", "$* {} {} $*"),
    *("{} $* {} $*", "$* {} $* {}", "{} {} $*", "$* {} {}"),
)
_PAIRED_WORDS = 16  # Words further into a sequence are paired only with their neighbours.
_PRECISION = 0.25  # Of the prior on each weight, about its written value.
_ENOUGH_SEQUENCES = 20_000


def with_variations(sequences: list[list[str]]) -> list[list[str]]:
    """With up to three copies of each, in which a quarter of the words are swapped for others.

    The network's answers for these show which of a text's words it relies on.
    """
    rng, pool = np.random.default_rng(0), [word for words in sequences for word in words]
    copies = (3 * sequences)[: max(_ENOUGH_SEQUENCES - len(sequences), 0)]
    return sequences + [
        [pool[rng.integers(len(pool))] if rng.random() < 0.25 else word for word in words]
        for words in copies
    ]


def _candidates_in(words: Sequence[str]) -> Iterator[tuple]:
    """The number of each shape, with any words that make it match."""
    head, tail = words[:1], words[-1:]
    fillings = (
        *(zip(words), zip(head), zip(tail)),
        *(combinations(words[:_PAIRED_WORDS], 2), pairwise(words)),
        ((words[0], word) for word in words[1:]),
        ((word, words[-1]) for word in words[:-1]),
        *(pairwise(words[:2]), pairwise(words[-2:])),
    )
    return ((shape, *filling) for shape, some in enumerate(fillings) for filling in some)


def _candidates(model: Model, examples: Sequence[Example]) -> tuple[list[str], sparse.csc_array]:
    """Patterns, and [examples, patterns]: which match. `ALWAYS` and the written ones lead."""
    found: dict[tuple, list[int]] = defaultdict(list)
    for index, example in enumerate(examples):
        for candidate in {c for sequence in example for c in _candidates_in(sequence)}:
            found[candidate].append(index)
    matches = {ALWAYS: tuple(range(len(examples)))}
    for rule in (model.rules[k] for k in model.written):
        literals = model.literals(rule)
        matches[rule.text] = tuple(k for k, e in enumerate(examples) if holds(literals, e))
    seen = {*matches.values()}
    for shape, *words in sorted(c for c, rows in found.items() if rows[1:]):
        if (rows := tuple(found[shape, *words])) not in seen:
            seen.add(rows)
            matches.setdefault(_SHAPES[shape].format(*map(quote, words)), rows)
    ends = np.cumsum([0, *map(len, matches.values())])
    indices = np.fromiter((row for rows in matches.values() for row in rows), int)
    table = (np.ones(len(indices)), indices, ends)
    return [*matches], sparse.csc_array(table, (len(examples), len(matches)))


def _refit(
    matches: sparse.csc_array, wanted: np.ndarray, prior: np.ndarray, start: np.ndarray, free: tuple
) -> np.ndarray:
    """[patterns, labels]: multinomial regression on the `free` weights."""
    used, columns = np.unique(free[0], return_inverse=True)
    matches, weights = matches[:, used], start[used]
    # L-BFGS needs far fewer steps once common and rare patterns are on one scale.
    scale = 1 / np.sqrt(1 + matches.sum(axis=0)[columns] / 20)

    def objective(scaled: np.ndarray) -> tuple[float, np.ndarray]:
        weights[columns, free[1]] = scaled * scale
        logs, shift = log_softmax(matches @ weights, axis=1), scaled * scale - prior[free]
        slopes = (matches.T @ (np.exp(logs) - wanted))[columns, free[1]] + _PRECISION * shift
        return _PRECISION / 2 * shift @ shift - np.sum(wanted * logs), slopes * scale

    best = minimize(objective, start[free] / scale, jac=True, method="L-BFGS-B", tol=1e-5)
    fitted = start.copy()
    fitted[free] = best.x * scale
    return fitted


def _best_additions(
    matches: sparse.csc_array, gains: np.ndarray, count: int, least_gain: float
) -> Iterator[tuple[int, int]]:
    """Patterns and labels that gain most, without those that mostly repeat an earlier one."""
    is_covered = np.zeros(matches.shape[0], bool)
    worthy = np.flatnonzero(gains > least_gain)
    for flat in worthy[np.argsort(-gains.flat[worthy], kind="stable")[: 10 * count]]:
        pattern, label = divmod(flat, gains.shape[1])
        rows = matches.indices[matches.indptr[pattern] : matches.indptr[pattern + 1]]
        if count and is_covered[rows].mean() < 0.3:
            is_covered[rows], count = True, count - 1
            yield pattern, label


def extract(
    model: Model, examples: Sequence[Example], max_new: int, least_gain: float = 1.0
) -> list[Rule]:
    """Rules whose votes, with no priorities, come near the model's scores for `examples`.

    A new rule must promise `least_gain` nats. Of two labels, only the second gets new rules.
    """
    wanted = softmax(model.scores(examples), axis=1)
    patterns, matches = _candidates(model, examples)
    prior = np.zeros((len(patterns), model.num_labels))
    is_free = np.zeros(prior.shape, bool)
    for k in model.written:
        prior[row := patterns.index(model.rules[k].text)] += model.wiring.votes[k]
        is_free[row, model.rules[k].label] = True
    is_barred = (np.arange(model.num_labels) == 0) & (model.num_labels == 2)
    is_free, weights = is_free | (prior != 0), prior
    is_free[0] |= ~is_barred
    limit = is_free.sum() + max_new
    while True:
        weights = _refit(matches, wanted, prior, weights, np.nonzero(is_free))
        given = softmax(matches @ weights, axis=1)
        curvature = matches.T @ (given * (1 - given)) + 2 * _PRECISION
        gains = (matches.T @ (wanted - given)) ** 2 / (2 * curvature) * ~(is_free | is_barred)
        count = min(1 + (max_new - (room := limit - is_free.sum())) // 8, room)
        if not (additions := [*_best_additions(matches, gains, count, least_gain)]):
            break
        is_free[*zip(*additions, strict=True)] = True
    found = zip(*np.nonzero(is_free), weights[is_free] / NATS_PER_VOTE, strict=True)
    rules = [Rule(int(label), patterns[k], float(weight)) for k, label, weight in found]
    return sorted(rules, key=lambda rule: (rule.label, -rule.weight))
