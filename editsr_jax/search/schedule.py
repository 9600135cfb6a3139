"""Which task comes next, for each method."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain, cycle

from editsr_jax.search import tasks
from editsr_jax.search.dictionary import make_dictionary
from editsr_jax.search.objective import Candidate
from editsr_jax.search.sizes import CHAIN_BATCH
from editsr_jax.search.state import SearchState

Task = Callable[[], list[Candidate]]

# One pipeline: a method leaves some kinds of task out of the same opening and cycle.
_OPENING = ["algebra", "screen", "relation", "decoder"]
_OPENING += ["algebra", "screen", "relation", "bend"] * 4
_CYCLE = ["screen", "bend", "screen", "sum", "chain", "screen", "relation", "screen", "decoder"]
_CYCLE += ["bend", "screen", "sum", "screen", "relation", "screen", "bend", "algebra"]
_KINDS = {
    "full": {*_CYCLE},
    "plain": {*_CYCLE} - {"decoder", "chain"},
    "chain": {"algebra", "decoder", "chain"},
    "decoder": {"algebra", "decoder"},
}
_REWRITES = {
    "relation": tasks.rewrite_as_relation,
    "bend": tasks.rewrite_as_bend,
    "sum": tasks.rewrite_as_sum,
}

# How much larger than a plain power product a parent may be.
_SIZE_ALLOWANCES = (0, 14, 7, 28, 10, 20, 4, 45, 14, 20, 10, 28, 7)
_TASKS_PER_DICTIONARY = 32
# How much of a full visit each kind of work counts as.
_CHAIN_EFFORT, _REWRITE_EFFORT = 0.3, 0.3


def task_kinds(method: str) -> Iterator[str]:
    return filter(_KINDS[method].__contains__, chain(_OPENING, cycle(_CYCLE)))


def schedule(state: SearchState, kinds: Iterable[str], rng: random.Random) -> Iterator[Task]:
    """Each task takes its parents from the archive as it is when the task is made."""
    engine, table = state.engine, state.table
    usual = unusual = cache(partial(make_dictionary, table))
    size_caps = cycle([4 + 2.5 * table.X.shape[1] + extra for extra in _SIZE_ALLOWANCES])
    started: Counter[str] = Counter()
    simplified = None

    for kind in kinds:
        started[kind] += 1
        if started.total() % _TASKS_PER_DICTIONARY == 0:
            unusual = cache(partial(make_dictionary, table, rng.getrandbits(64)))
        dictionary = rng.choice((usual, unusual))
        context = tasks.Context(
            engine, table, state.objective, dictionary, state.archive.closest.node
        )
        common = (context, random.Random(rng.getrandbits(64)))
        visit = state.archive.visit
        if state.is_exact and state.best is not simplified:
            simplified = state.best
            yield partial(tasks.simplify, context, simplified.node)
        elif kind == "algebra":
            yield partial(tasks.draft_by_algebra, *common, started[kind] - 1)
        elif kind == "decoder":
            yield partial(tasks.draft_by_decoder, *common)
        elif kind == "chain":
            parents = [visit(next(size_caps), _CHAIN_EFFORT)[0] for _ in range(CHAIN_BATCH)]
            yield partial(tasks.repair_by_chain, *common, parents)
        elif kind == "screen":
            yield partial(tasks.edit_by_screening, *common, *visit(next(size_caps), 1.0))
        else:
            yield partial(_REWRITES[kind], *common, visit(next(size_caps), _REWRITE_EFFORT)[0])
