"""Which task comes next, for each method."""

import os
import random
from collections import Counter
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain, cycle

from editsr_jax.networks.features import describe
from editsr_jax.search import tasks
from editsr_jax.search.dictionary import make_dictionary
from editsr_jax.search.objective import Candidate
from editsr_jax.search.sizes import CHAIN_BATCH
from editsr_jax.search.state import SearchState

Task = Callable[[], list[Candidate]]

# One pipeline: a method leaves some kinds of task out of the same opening and cycle.
_KINDS = {
    "full": {"algebra", "decoder", "chain", "screen", "rewrite", "relation", "bend"},
    "plain": {"algebra", "screen", "rewrite", "relation", "bend"},
    "chain": {"algebra", "decoder", "chain"},
    "decoder": {"algebra", "decoder"},
}
_OPENING = ["algebra", "screen", "relation", "decoder", *["algebra", "screen", "relation", "bend"] * 4]
_CYCLE = [{"b":"bend","l":"relation","s":"screen","r":"rewrite","a":"algebra","c":"chain","d":"decoder"}[k] for k in os.environ.get("CY","sbsrcslsbsrslsbad")]

# How much larger than a plain power product a parent may be.
_SIZE_ALLOWANCES = (0, 14, 7, 28, 10, 20, 4, 45, 14, 20, 10, 28)
_TASKS_PER_DICTIONARY = 32


def schedule(state: SearchState, method: str, rng: random.Random) -> Iterator[Task]:
    """Endless tasks. Each takes its parents from the archive as it is when the task is made."""
    engine, table = state.engine, state.table
    encoding = engine.encode(engine.params, describe(table.X, table.y))
    usual = unusual = make_dictionary(table)
    size_caps = cycle([4 + 2.5 * table.X.shape[1] + extra for extra in _SIZE_ALLOWANCES])
    started: Counter[str] = Counter()
    simplified = None

    for kind in filter(_KINDS[method].__contains__, chain(_OPENING, cycle(_CYCLE))):
        started[kind] += 1
        if started.total() % _TASKS_PER_DICTIONARY == 0:
            unusual = make_dictionary(table, rng)
        context = tasks.Context(engine, table, state.objective, rng.choice((usual, unusual)), encoding)
        common = (context, random.Random(rng.getrandbits(64)))
        if state.is_exact and state.best is not simplified:
            simplified = state.best
            yield partial(tasks.simplify, *common, simplified.node)
        elif kind == "algebra":
            yield partial(tasks.draft_by_algebra, *common, started[kind] - 1)
        elif kind == "decoder":
            yield partial(tasks.draft_by_decoder, *common)
        elif kind == "chain":
            parents = [state.archive.visit(next(size_caps), 0.1)[0].node for _ in range(CHAIN_BATCH)]
            yield partial(tasks.repair_by_chain, *common, parents, 1.0)
        elif kind == "relation":
            parent, _ = state.archive.visit(next(size_caps), 0.3)
            yield partial(tasks.draft_by_relation, *common, parent.node)
        elif kind == "bend":
            parent, _ = state.archive.visit(next(size_caps), 0.3)
            yield partial(tasks.rewrite_as_bend, *common, parent.node)
        elif kind == "rewrite":
            parent, _ = state.archive.visit(next(size_caps), 0.3)
            yield partial(tasks.rewrite_as_sum, *common, parent.node)
        else:
            parent, is_first_visit = state.archive.visit(next(size_caps))
            yield partial(tasks.edit_by_screening, *common, parent.node, is_first_visit)
