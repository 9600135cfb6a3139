"""Which task comes next, for each method."""

import random
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import cache, partial
from itertools import chain, cycle
from typing import NamedTuple

import jax

from editsr_jax.search import tasks
from editsr_jax.search.knowledge.limits import network_masks
from editsr_jax.search.moves.dictionary import make_dictionary
from editsr_jax.search.moves.implicit import MOST_COLUMNS
from editsr_jax.search.objective import Candidate
from editsr_jax.search.sizes import CHAIN_BATCH
from editsr_jax.search.state import SearchState
from editsr_jax.trees.node import Node


class Task(NamedTuple):
    work: Callable[[], list[Candidate]]
    record: Callable[[list[Candidate]], None]  # Takes in what the work found, on the main thread.


# One pipeline: a method leaves some kinds of task out of the same opening and cycle.
_OPENING = ["algebra", "screen", "pair", "relation", "decoder"]
_OPENING += ["algebra", "screen", "pair", "relation", "bend", "decoder", "implicit"] * 4
_CYCLE = ["screen", "implicit", "wave", "chain", "implicit", "bend", "screen", "pair", "implicit"]
_CYCLE += ["sum", "decoder", "implicit", "screen", "relation", "implicit", "screen", "decoder"]
_CYCLE += ["implicit", "bend", "screen", "implicit", "sum", "chain", "implicit", "screen", "pair"]
_CYCLE += ["implicit", "relation", "decoder", "implicit", "screen", "bend", "algebra"]
_REPAIRS = ["chain", "screen", "screen", "sum", "screen", "bend"] * 3  # Guesses come first.
_KINDS = {
    "full": {*_CYCLE},
    "plain": {*_CYCLE} - {"decoder", "chain"},
    "chain": {"algebra", "decoder", "chain"},
    "decoder": {"algebra", "decoder"},
}
_UNSMOOTHED = ("wave", "implicit")  # A sketch would hide what these look for.
_REWRITES = {
    "relation": tasks.rewrite_as_relation,
    "bend": tasks.rewrite_as_bend,
    "pair": tasks.rewrite_as_pair,
    "sum": tasks.rewrite_as_sum,
}

# How much larger than a plain power product a parent may be.
_SIZE_ALLOWANCES = (0, 14, 7, 28, 10, 20, 4, 45, 14, 20, 10, 28, 7)
_CHAIN_ROOM = 0.6  # Of those allowances. The Rectifier can do little with a long impostor.
_TASKS_PER_DICTIONARY = 32
_TASKS_PER_SKETCH = 7
# How much of a full visit each kind of work counts as.
_CHAIN_EFFORT, _REWRITE_EFFORT, _GLANCE_EFFORT = 0.3, 0.3, 0.05


def task_kinds(method: str, has_guesses: bool = False) -> Iterator[str]:
    kinds = chain(_REPAIRS * has_guesses, _OPENING, cycle(_CYCLE))
    return filter(_KINDS[method].__contains__, kinds)


def schedule(state: SearchState, kinds: Iterable[str], rng: random.Random) -> Iterator[Task]:
    """Each task takes its parents from an archive as it is when the task is made."""
    engine, table = state.engine, state.table
    dictionary_fn = partial(make_dictionary, table, state.limits.operators)
    usual = unusual = cache(dictionary_fn)
    allowances, power_product_size = cycle(_SIZE_ALLOWANCES), 4 + 2.5 * table.X.shape[1]
    started: Counter[str] = Counter()
    simplified = sketched = None
    is_narrow = table.X.shape[1] <= MOST_COLUMNS
    masks = jax.device_put(network_masks(table, state.limits))

    def visit(is_repair: bool, effort: float, room: float = 1.0) -> tuple[Node, bool]:
        if is_repair:
            guess_size = max(guess.size for guess in state.guesses)
            return state.repairs.visit(guess_size + next(allowances) / 2, effort, is_choosy)
        return state.archive.visit(power_product_size + room * next(allowances), effort, is_choosy)

    for kind in kinds:
        if kind == "implicit" and not (is_narrow and state.is_open_and_precise):
            continue
        started[kind] += 1
        if started.total() % _TASKS_PER_DICTIONARY == 0:
            unusual = cache(partial(dictionary_fn, rng.getrandbits(64)))
        dictionary, closest = rng.choice((usual, unusual)), state.archive.closest.node
        if state.objective is not sketched or started.total() % _TASKS_PER_SKETCH == 0:
            sketch, sketched = state.sketch(rng), state.objective
        # Half of the work ignores preferences, so that a wrong one hides nothing.
        is_choosy = bool(state.limits.rules) and rng.random() < 0.5
        rows = (table, state.objective) if kind in _UNSMOOTHED else sketch
        context = tasks.Context(
            engine, *rows, state.objective, dictionary, state.limits, masks, is_choosy, closest
        )
        common = (context, random.Random(rng.getrandbits(64)))
        is_repair = bool(state.guesses) and kind not in ("algebra", "decoder")
        is_repair = is_repair and (started.total() <= len(_REPAIRS) or rng.random() < 0.5)
        if state.is_exact and state.best is not simplified:
            simplified = state.best
            work = partial(tasks.simplify, *common, simplified.node)
        elif kind == "algebra":
            work = partial(tasks.draft_by_algebra, *common, started[kind] - 1)
        elif kind == "implicit":
            work = partial(tasks.rewrite_implicitly, *common, visit(is_repair, _GLANCE_EFFORT)[0])
        elif kind == "decoder":
            work = partial(tasks.draft_by_decoder, *common)
        elif kind == "chain":
            parents = [visit(is_repair, _CHAIN_EFFORT, _CHAIN_ROOM)[0] for _ in range(CHAIN_BATCH)]
            work = partial(tasks.repair_by_chain, *common, parents)
        elif kind == "wave":
            parent = visit(is_repair, 0)[0] if rng.random() < 0.5 else state.best.node
            work = partial(tasks.add_wave, *common, parent)
        elif kind == "screen":
            work = partial(tasks.edit_by_screening, *common, *visit(is_repair, 1.0))
        else:
            work = partial(_REWRITES[kind], *common, visit(is_repair, _REWRITE_EFFORT)[0])
        yield Task(work, partial(state.record, state.objective, is_repair=is_repair))
